//! `cargo xtask test`.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use crate::install::Package::{Apt, Conda};
use crate::install::{or_skip, prefix};
use crate::profile::Profile;
use crate::shell::{BUILD_PROGRAMS, cargo, root, run, side_by_side, target_dir};
use crate::{api, bundle, loading, package, ptx, stand_in, workspace};

const CARGO_DENY: &str = "cargo-deny";

/// What is installed, and the variables that tell the tests so.
pub(crate) struct Tiers {
    has_assembler: bool,
    has_vendors: bool,
    variables: stand_in::Variables,
}

impl Tiers {
    pub(crate) fn install() -> Result<Self> {
        let drivers =
            [Profile::Lavapipe, Profile::Swiftshader, Profile::Pocl].map(Profile::needs).concat();
        let has_drivers = or_skip("the tests on lavapipe, SwiftShader and PoCL", &drivers)?;
        let judges =
            [Apt("python3-numpy"), Apt("clinfo"), Apt("spirv-tools"), Apt("glslang-tools")];
        let has_judges =
            or_skip("the tests against NumPy, clinfo, spirv-val and glslang", &judges)?;
        let has_assembler = or_skip("the comparisons with ptxas", ptx::ASSEMBLER)?;
        let compilers = [&ptx::CUDA_COMPILER[..], &[ptx::CLANG]].concat();
        let has_compilers = or_skip("the kernels from NVRTC and clang", &compilers)?;
        let has_vendors = has_compilers && or_skip("the tests of CUDA and HIP", loading::NEEDS)?;

        let mut variables = Vec::new();
        if has_assembler {
            variables.extend(ptx::assembler_environment());
        }
        if has_compilers {
            variables.extend(ptx::compiler_environment()?);
        }
        if has_vendors {
            stand_in::prepare()?;
            variables.extend(
                stand_in::cuda_environment()?.into_iter().chain(stand_in::hip_environment()?),
            );
            variables.push(("HAL_TEST_REAL_CUDA", loading::real_driver().into()));
            variables.push(("HAL_CACHE_DIR", target_dir().join("kernel-cache").into()));
        }
        if has_drivers && has_judges && has_assembler && has_vendors {
            variables.push(("HAL_TEST_SKIP_NOTHING", "1".into()));
        }
        Ok(Self { has_assembler, has_vendors, variables })
    }

    /// `cargo test` on the workspace, with further arguments.
    pub(crate) fn tests(&self, arguments: &str) -> Command {
        let mut tests = cargo("test --workspace --locked --no-fail-fast --features hal-cli/hip");
        tests.args(arguments.split_whitespace()).envs(self.variables.iter().cloned());
        tests
    }
}

pub(crate) fn everything() -> Result<()> {
    lints()?;
    let tiers @ Tiers { has_assembler, has_vendors, .. } = Tiers::install()?;
    run(&mut tiers.tests("--no-run"))?;
    // Much of each side is one thread, so together they fill two cores.
    side_by_side(
        || workspace::lint_each_feature_alone().and_then(|()| lint("benches/Cargo.toml", "")),
        || run(&mut tiers.tests("")),
    )?;
    side_by_side(
        || if has_vendors { loading::check() } else { Ok(()) },
        || check_ptx(has_assembler),
    )?;
    bundle::check_script()?;
    crate::conformance::run(&Default::default())?;
    negative_control(Profile::LavapipeValidation, "dropped-barrier")?;
    negative_control(Profile::Oclgrind, "wild-write")
}

fn check_ptx(has_assembler: bool) -> Result<()> {
    for folder in ["labelled", "reported"] {
        ptx::corpus::run(&ptx::fixtures().join(folder))?;
    }
    if has_assembler {
        ptx::mutants::confirm_expectations()?;
        ptx::mutants::run(&Default::default())?;
    }
    Ok(())
}

fn lint(manifest: &str, features: &str) -> Result<()> {
    run(&mut cargo(&format!("fmt --all --check --manifest-path {manifest}")))?;
    run(&mut cargo(&format!(
        "clippy --quiet --workspace --all-targets --locked --manifest-path {manifest} --features={features} -- -D warnings"
    )))
}

fn lints() -> Result<()> {
    ptx::reference::check()?;
    lint("Cargo.toml", "hal-gpt2/text")?;
    workspace::check_trees()?;
    crate::cycles::check(None)?;
    scenarios_have_their_tests()?;
    package::make_packages()?;
    api::check()?;
    if or_skip("the licence check", &[Conda(CARGO_DENY)])? {
        // The fourth check, of advisories, needs the internet.
        run(Command::new(prefix(CARGO_DENY).join("bin/cargo-deny"))
            .args(["check", "bans", "licenses", "sources"])
            .current_dir(root()))?;
    }
    Ok(())
}

/// Each name in the last column of the page is a function of ours.
fn scenarios_have_their_tests() -> Result<()> {
    let mut code = String::new();
    for folder in ["crates", "tests", "xtask/src", "benches/src"] {
        for entry in WalkDir::new(root().join(folder)) {
            let path = entry?.into_path();
            if path.extension().is_some_and(|extension| extension == "rs") {
                code += &fs::read_to_string(path)?;
            }
        }
    }
    let page = fs::read_to_string(root().join("docs/scenarios.md"))?;
    for row in page.lines().filter(|line| line.starts_with("| ") && !line.ends_with("Tests |")) {
        let names: Vec<_> =
            row.rsplit(" | ").next().unwrap_or_default().split('`').skip(1).step_by(2).collect();
        let exists = |name: &&str| {
            code.contains(&format!("fn {}(", name.rsplit(['.', ':']).next().unwrap_or_default()))
        };
        ensure!(!names.is_empty() && names.iter().all(exists), "a test is missing: {row}");
    }
    Ok(())
}

/// A checking driver's silence means something only if it speaks up about a real fault.
fn negative_control(profile: Profile, fault: &str) -> Result<()> {
    if !or_skip(&format!("the negative control of {}", profile.name()), profile.needs())? {
        return Ok(());
    }
    run(&mut cargo(BUILD_PROGRAMS))?;
    let complains = |argument: &str| {
        let output = Command::new(crate::shell::target_dir().join("debug/negative-control"))
            .arg(argument)
            .envs(profile.environment()?)
            .output()?;
        let text =
            String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "the negative control did not run:\n{text}");
        Ok(profile.complaints().iter().any(|complaint| text.contains(complaint)))
    };
    ensure!(!complains("none")?, "{} complains of a correct program", profile.name());
    ensure!(complains(fault)?, "{} did not notice a {fault}", profile.name());
    eprintln!("{} notices a {fault}, and passes the same program without it", profile.name());
    Ok(())
}
