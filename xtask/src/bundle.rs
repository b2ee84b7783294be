//! `cargo xtask bundle`: all that runs on a GPU, for a Linux machine that has no Rust.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::install::require;
use crate::profile::Profile;
use crate::shell::{cargo, root, run, target_dir};

const MAX_BYTES: u64 = 60 << 20;
const PROGRAMS: &[&str] = &["hal", "matmul", "sort", "cg", "cublas", "hal_hip_sim"];
const TESTS: &[&str] =
    &["vendors", "raw", "adopt", "allocations", "model", "load", "random_wgsl", "tiny"];

/// Builds in release mode, and copies each program and library that is named to `folder`.
fn build(arguments: &str, names: &[&str], folder: &Path) -> Result<()> {
    let mut command = cargo(&format!("build --release --locked --message-format json {arguments}"));
    let output = command.stderr(std::io::stderr()).output()?;
    ensure!(output.status.success(), "`cargo build {arguments}` failed");
    for message in
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>()
    {
        let message = message?;
        let Some(name) = message["target"]["name"].as_str().filter(|it| names.contains(it)) else {
            continue;
        };
        if let Some(file) = message["executable"].as_str().or(message["filenames"][0].as_str()) {
            run(Command::new("strip").arg(file).arg("-o").arg(folder.join(name)))?;
        }
    }
    Ok(())
}

pub(crate) fn make() -> Result<()> {
    let folder = target_dir().join("bundle");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    let tests: String = TESTS.iter().map(|test| format!(" --test {test}")).collect();
    let targets = format!("--workspace --exclude xtask --features hal-cli/hip --lib --bins{tests}");
    build(&targets, &[PROGRAMS, TESTS].concat(), &folder)?;
    build("--manifest-path benches/Cargo.toml", &["hal-benches"], &folder)?;
    require(crate::bench::NVCC)?;
    crate::bench::compile_peers(&folder.join("nvcc"))?;
    fs::copy(root().join("xtask/src/run-bundle.sh"), folder.join("run.sh"))?;

    // hiprtc and NVRTC are too large to go along, so the HIP stand-in takes their answers instead.
    require(Profile::HipSim.needs())?;
    Profile::HipSim.prepare()?;
    let mut conform = Command::new(folder.join("hal"));
    conform.arg("conform").envs(Profile::HipSim.environment()?).env("HAL_CACHE_BYTES", "0");
    run(conform.env("HAL_STAND_IN_SOURCES", folder.join("sources")).stdout(std::io::stderr()))?;

    let archive = folder.with_extension("tar.xz");
    run(Command::new("tar").arg("-cJf").arg(&archive).arg("-C").arg(target_dir()).arg("bundle"))?;
    let bytes = fs::metadata(&archive)?.len();
    ensure!(bytes < MAX_BYTES, "the bundle has {bytes} bytes, above the limit of {MAX_BYTES}");
    println!(
        "{} ({} MiB): unpack it on the machine, and run its run.sh",
        archive.display(),
        bytes >> 20
    );
    Ok(())
}
