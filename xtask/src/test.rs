//! `cargo xtask test`.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::install::Package::{Apt, Conda};
use crate::install::{or_skip, prefix};
use crate::profile::Profile;
use crate::shell::{BUILD_PROGRAMS, cargo, root, run, target_dir};
use crate::{loading, ptx, stand_in};

const CARGO_DENY: &str = "cargo-deny";

pub(crate) fn everything() -> Result<()> {
    let has_drivers = or_skip(
        "the tests on lavapipe and PoCL",
        &[Profile::Lavapipe.needs(), Profile::Pocl.needs()].concat(),
    )?;
    let judges = [Apt("python3-numpy"), Apt("clinfo"), Apt("spirv-tools"), Apt("glslang-tools")];
    let has_judges = or_skip("the tests against NumPy, clinfo, spirv-val and glslang", &judges)?;

    lints()?;
    let mut tests = cargo("test --workspace --locked --no-fail-fast --features hal-cli/hip");
    let has_assembler = or_skip("the comparisons with ptxas", ptx::ASSEMBLER)?;
    tests.envs(has_assembler.then(|| ("HAL_PTXAS", ptx::ptxas())));
    let has_compilers = or_skip(
        "the kernels from NVRTC and clang",
        &[&ptx::CUDA_COMPILER[..], &[ptx::CLANG]].concat(),
    )?;
    if has_compilers {
        tests.envs(ptx::compiler_environment()?);
    }
    let has_vendors = has_compilers && or_skip("the tests of CUDA and HIP", loading::NEEDS)?;
    if has_vendors {
        stand_in::prepare()?;
        tests.envs(stand_in::cuda_environment()?).envs(stand_in::hip_environment()?);
        tests.env("HAL_TEST_REAL_CUDA", loading::real_driver());
        tests.env("HAL_CACHE_DIR", target_dir().join("kernel-cache"));
    }
    if has_drivers && has_judges && has_assembler && has_vendors {
        tests.env("HAL_TEST_SKIP_NOTHING", "1");
    }
    run(&mut tests)?;
    for folder in ["labelled", "reported"] {
        ptx::corpus::run(&ptx::fixtures().join(folder))?;
    }
    if has_assembler {
        ptx::mutants::confirm_expectations()?;
        ptx::mutants::run(&Default::default())?;
    }
    if has_vendors {
        loading::check()?;
    }
    crate::conformance::run(&Default::default())?;
    negative_control(Profile::LavapipeValidation, "dropped-barrier")?;
    negative_control(Profile::Oclgrind, "wild-write")
}

fn lints() -> Result<()> {
    ptx::reference::check()?;
    for manifest in ["Cargo.toml", "benches/Cargo.toml"] {
        run(&mut cargo(&format!("fmt --all --check --manifest-path {manifest}")))?;
        run(&mut cargo(&format!(
            "clippy --workspace --all-targets --locked --manifest-path {manifest} -- -D warnings"
        )))?;
    }
    for (package, feature) in [
        ("hal-wgsl", "spirv"),
        ("hal-wgsl", "opencl"),
        ("hal-wgsl", "ptx"),
        ("hal-wgsl", "hip"),
        ("hal-gpt2", "text"),
        ("hal-cli", "cuda"),
        ("hal-cli", "hip"),
        ("hal-cli", "sim"),
        ("hal-cli", "vulkan"),
        ("hal-cli", "opencl"),
    ] {
        run(&mut cargo(&format!(
            "clippy --package {package} --no-default-features --features {feature} -- -D warnings"
        )))?;
    }
    let tree = cargo("tree --package hal-sort --edges normal --locked").output()?.stdout;
    let tree = String::from_utf8_lossy(&tree);
    ensure!(
        tree.contains("hal-core") && !tree.contains("naga"),
        "bundled kernels need no compiler:\n{tree}"
    );
    run(cargo("doc --workspace --no-deps --locked").env("RUSTDOCFLAGS", "-D warnings"))?;
    if or_skip("the licence check", &[Conda(CARGO_DENY)])? {
        // The fourth check, of advisories, needs the internet.
        run(Command::new(prefix(CARGO_DENY).join("bin/cargo-deny"))
            .args(["check", "bans", "licenses", "sources"])
            .current_dir(root()))?;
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
