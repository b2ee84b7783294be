//! Running the workspace's tests with nextest, with the drivers and tools that they need.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::install::Package::{Apt, Conda, Crate};
use crate::install::{or_skip, prefix, require};
use crate::profile::Profile;
use crate::shell::{WORKSPACE, cargo, in_root, run, target_dir};
use crate::{loading, ptx, stand_in};

const NEXTEST: &str = "cargo-nextest";

/// The one on the `PATH`, or else conda-forge's, or else one built from crates.io.
fn find_or_install_nextest() -> Result<PathBuf> {
    if let Ok(installed) = which::which(NEXTEST) {
        return Ok(installed);
    }
    if let Err(error) = require(&[Conda(NEXTEST)]) {
        eprintln!("{error:#}, so it is built from its source");
        require(&[Crate(NEXTEST)]).context("the tests need nextest")?;
    }
    Ok(prefix(NEXTEST).join("bin").join(NEXTEST))
}

/// What has been installed for the tests.
pub(crate) struct Runner {
    nextest: PathBuf,
    pub(crate) has_assembler: bool,
    has_compilers: bool,
    pub(crate) has_vendors: bool,
    has_everything: bool,
}

impl Runner {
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
        Ok(Self {
            nextest: find_or_install_nextest()?,
            has_assembler,
            has_compilers,
            has_vendors,
            has_everything: has_drivers && has_judges && has_assembler && has_vendors,
        })
    }

    /// Builds the programs, the stand-ins and the tests, in one run of cargo.
    pub(crate) fn build(&self) -> Result<()> {
        run(&mut cargo(&format!("build {WORKSPACE} --lib --bins --tests")))?;
        if self.has_vendors { stand_in::prepare() } else { Ok(()) }
    }

    /// The variables that tell the tests what is installed.
    fn environment(&self) -> Result<stand_in::Variables> {
        let mut variables = Vec::new();
        if self.has_assembler {
            variables.extend(ptx::assembler_environment());
        }
        if self.has_compilers {
            variables.extend(ptx::compiler_environment()?);
        }
        if self.has_vendors {
            variables.extend(stand_in::cuda_environment()?);
            variables.extend(stand_in::hip_environment()?);
            variables.push(("HAL_TEST_REAL_CUDA", loading::real_driver().into()));
            variables.push(("HAL_CACHE_DIR", target_dir().join("kernel-cache").into()));
        }
        if self.has_everything {
            variables.push(("HAL_TEST_SKIP_NOTHING", "1".into()));
        }
        Ok(variables)
    }

    /// `cargo nextest run` on the workspace, for [`run`](Self::run). No argument has a space in it.
    pub(crate) fn tests(&self, arguments: &str) -> Command {
        in_root(&self.nextest, &format!("nextest run {WORKSPACE} --no-tests=fail {arguments}"))
    }

    /// nextest cannot run these.
    pub(crate) fn doctests(&self) -> Command {
        cargo(&format!("test {WORKSPACE} --quiet --doc --no-fail-fast"))
    }

    /// Runs tests, and then says which of them were skipped, and why. Such a test passes, and
    /// neither nextest nor rustdoc shows the output of one that does.
    pub(crate) fn run(&self, tests: &mut Command) -> Result<()> {
        let skip_log = tempfile::NamedTempFile::new()?;
        let outcome =
            run(tests.envs(self.environment()?).env("HAL_TEST_SKIP_LOG", skip_log.path()));
        for notice in fs::read_to_string(&skip_log)?.lines().collect::<BTreeSet<_>>() {
            eprintln!("{notice}");
        }
        outcome
    }
}
