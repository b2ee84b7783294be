//! Judging `hal-ptx`: against labelled files, and against NVIDIA's assembler.

pub(crate) mod corpus;
pub(crate) mod mutants;
pub(crate) mod reference;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use hal_ptx::{Category, PtxValidationResult};

use crate::install::{Package, prefix};
use crate::shell::root;

const NVCC: &str = "nvidia-cuda-nvcc==13.5.37";
const NVDISASM: &str = "nvidia-cuda-nvdisasm==13.5.37";

/// What brings `ptxas` and `nvdisasm`.
pub(crate) const ASSEMBLER: &[Package] = &[Package::Pip(NVCC), Package::Pip(NVDISASM)];

/// Where the tests find those.
pub(crate) fn assembler_environment() -> [(&'static str, OsString); 2] {
    let nvdisasm = prefix(NVDISASM).join("nvidia/cu13/bin/nvdisasm");
    [("HAL_PTXAS", ptxas().into()), ("HAL_NVDISASM", nvdisasm.into())]
}

pub(crate) fn ptxas() -> PathBuf {
    prefix(NVCC).join("nvidia/cu13/bin/ptxas")
}

// A later NVRTC writes PTX that a 13.0 driver refuses.
const NVRTC: &str = "nvidia-cuda-nvrtc==13.0.88";
const HEADERS: [&str; 3] =
    ["nvidia-cuda-runtime==13.0.96", "nvidia-cuda-crt==13.0.88", "nvidia-cuda-cccl==13.0.85"];

/// NVRTC, and the headers that it can use.
pub(crate) const CUDA_COMPILER: [Package; 4] = [
    Package::Pip(NVRTC),
    Package::Pip(HEADERS[0]),
    Package::Pip(HEADERS[1]),
    Package::Pip(HEADERS[2]),
];

/// What turns CUDA C++ into a program for the host, and into other PTX.
pub(crate) const CLANG: Package = Package::Apt("clang-15");

pub(crate) fn nvrtc_folder() -> PathBuf {
    prefix(NVRTC).join("nvidia/cu13/lib")
}

pub(crate) fn header_folders() -> [PathBuf; 3] {
    HEADERS.map(|package| prefix(package).join("nvidia/cu13/include"))
}

/// Where the tests find those.
pub(crate) fn compiler_environment() -> Result<[(&'static str, OsString); 2]> {
    Ok([
        ("HAL_NVRTC", nvrtc_folder().into()),
        ("HAL_CUDA_INCLUDE", std::env::join_paths(header_folders())?),
    ])
}

/// The project's own PTX.
pub(crate) fn fixtures() -> PathBuf {
    root().join("crates/hal-ptx/tests/data")
}

/// Judges `hal-ptx` on the project's own files, and by the assembler if that is installed.
pub(crate) fn check(has_assembler: bool) -> Result<()> {
    for folder in ["labelled", "reported"] {
        corpus::run(&fixtures().join(folder))?;
    }
    if has_assembler {
        mutants::confirm_expectations()?;
        mutants::run(&Default::default())?;
    }
    Ok(())
}

fn is_refused(result: &PtxValidationResult) -> bool {
    result.bugs.iter().any(|bug| bug.class.category() == Category::Invalid)
}

/// The first error that `ptxas` has for a module, when it compiles it for its own target.
fn assembler_error(ptx: &str, scratch: &Path) -> Result<Option<String>> {
    let code = ptx.lines().map(|line| line.split("//").next().unwrap_or_default());
    let mut words = code.flat_map(|line| line.split([' ', '\t', ',']));
    let target = words.find(|word| word.starts_with("sm_")).unwrap_or_default();
    let number = target.trim_start_matches("sm_").trim_end_matches(['a', 'f']).parse();
    // It has dropped the older machines, but compiles their PTX for the newer ones.
    let machine = if number.is_ok_and(|number: u32| number >= 75) { target } else { "sm_75" };
    let input = scratch.join("module.ptx");
    std::fs::write(&input, ptx)?;
    let mut command = Command::new(ptxas());
    let needs_linking = [".extern", ".unified"].iter().any(|word| ptx.contains(word));
    if needs_linking {
        command.arg("--compile-only");
    }
    command.args(["-O0", "-arch", machine, "-o"]).arg(scratch.join("module.o")).arg(&input);
    let output = command.output().context("cannot run ptxas")?;
    let log = String::from_utf8_lossy(&output.stderr);
    let error = log.lines().find(|line| line.contains("error") || line.contains("fatal"));
    let error =
        error.map_or("it crashed", |line| line.split_once("; ").map_or(line, |(_, rest)| rest));
    Ok((!output.status.success()).then(|| error.to_owned()))
}
