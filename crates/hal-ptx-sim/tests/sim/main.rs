//! The embedded device, through its public API.

#![allow(clippy::panic, clippy::unwrap_used)]

mod bounds;
mod bulk;
mod clusters;
mod compiled;
mod doubles;
mod faults;
mod fuzz;
mod instructions;
mod matrix;
mod memory_model;
mod nvrtc;
mod profile;
mod progress;
mod sanitizer;
mod wgsl;

use std::path::{Path, PathBuf};
use std::time::Duration;

use hal_core::{Args, Backends, Code, Device, Format, Grid, NativeKernel, Result};
use hal_ptx_sim::SimOptions;

fn open(sanitize: bool) -> Device {
    let mut options = SimOptions::new().time_limit(Duration::from_secs(120));
    options.sanitize = sanitize;
    Backends::new().with(options).open("sim").unwrap()
}

/// One without the sanitizer, and one with it.
fn both() -> [Device; 2] {
    [false, true].map(open)
}

fn data(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(path)
}

/// The analyzer's labelled kernels, which serve here too.
fn fixture(path: &str) -> String {
    std::fs::read_to_string(data("../../../hal-ptx/tests/data").join(path)).unwrap()
}

/// A module whose kernel `k` has `out` pointing to its one argument, and `t` as its thread.
/// Its declarations are on line 2, and its body starts on line 4.
fn module(declarations: &str, body: &str) -> String {
    format!(
        ".version 8.8 .target sm_100a .address_size 64
         {declarations}
         .entry k(.param .u64 data) {{ .reg .pred p, q; .reg .b32 t, b, r, s; .reg .b64 out, d, e; ld.param.u64 out, [data]; mov.u32 t, %tid.x; mov.u32 b, %ctaid.x;
         {body}
         }}"
    )
}

fn load(device: &Device, ptx: &str, name: &str) -> Result<NativeKernel> {
    // SAFETY: the simulator checks whatever it is given.
    unsafe { device.load(&Code::new(Format::Ptx, ptx).named("k.ptx")) }?.kernel(name)
}

fn launch(kernel: &NativeKernel, grid: Grid, args: impl Args) -> Result<()> {
    // SAFETY: the simulator checks each access, and nothing else uses the device meanwhile.
    unsafe { kernel.device().queue().launch_native(kernel, grid, args) }
}

/// Runs the kernel of a [`module`] on so many zeroed words, and gives them.
fn run(device: &Device, ptx: &str, [groups, block]: [u32; 2], words: usize) -> Result<Vec<u32>> {
    let out = device.zeros::<u32>(words)?;
    launch(&load(device, ptx, "k")?, Grid::groups(groups).block(block), &out)?;
    device.queue().read(&out)
}

/// The rules of what was found, each once.
fn rules(device: &Device) -> Vec<&'static str> {
    let mut rules: Vec<_> =
        hal_ptx_sim::findings(device).unwrap().iter().map(|bug| bug.class.rule()).collect();
    rules.dedup();
    rules
}
