//! What the least Vulkan program takes to build, and its size.

use std::collections::HashSet;
use std::fs::{self, File};
use std::process::Command;

use anyhow::{Result, ensure};
use hal_core::KernelOptions;

use crate::measure::wall_time;
use crate::output_of;
use crate::report::{Report, Unit};

const WGSL: &str = "
    @group(0) @binding(0) var<storage, read_write> word: u32;
    @compute @workgroup_size(1) fn main() { word = 42; }";

/// The nanoseconds of a clean build, the crates that it depends on, and its stripped bytes.
fn costs(package: &str, kernel: &[u8]) -> Result<[f64; 3]> {
    let folder = tempfile::tempdir()?;
    let cargo = |arguments: &str| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(arguments.split(' ')).args(["--locked", "--package", package]);
        cargo.env("CARGO_TARGET_DIR", folder.path()).env("CARGO_PROFILE_RELEASE_STRIP", "true");
        output_of(cargo.current_dir(env!("CARGO_MANIFEST_DIR")))
    };
    let tree = cargo("tree --edges normal,build --prefix none")?;
    let crates: HashSet<_> =
        tree.lines().skip(1).map(|line| line.trim_end_matches(" (*)")).collect();
    let time = wall_time(|| cargo("build --release").map(drop))?;

    let program = folder.path().join("release").join(package);
    let input = folder.path().join("kernel");
    fs::write(&input, kernel)?;
    let printed = output_of(Command::new(&program).stdin(File::open(input)?))?;
    ensure!(printed.trim() == "42", "{package} printed {printed}");
    Ok([time.as_nanos() as f64, crates.len() as f64, fs::metadata(program)?.len() as f64])
}

pub fn smallest(report: &mut Report) -> Result<()> {
    let Some(device) = report.device("vulkan") else { return Ok(()) };
    let module = hal_wgsl::Module::parse("word", WGSL)?;
    let spirv = module.to_code(&device.description().target, &["main"], &KernelOptions::new())?;
    let both = [costs("smallest-hal", &spirv.bytes)?, costs("smallest-wgpu", WGSL.as_bytes())?];
    let rows = [("time", Unit::Nanoseconds), ("crates", Unit::Crates), ("size", Unit::Bytes)];
    for (index, (name, unit)) in rows.into_iter().enumerate() {
        report.add(&format!("build.{name}/wgpu"), unit, both.map(|costs| costs[index]));
    }
    Ok(())
}
