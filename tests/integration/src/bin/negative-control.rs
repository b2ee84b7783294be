//! Runs a small program with the named fault in it, for a checking driver to find: `none`,
//! `dropped-barrier` or `wild-write`.

use hal_core::{Arg, Code, Format, Grid, KernelOptions, Result};

const COPY: &str = "
    @group(0) @binding(0) var<storage> source: array<u32>;
    @group(0) @binding(1) var<storage, read_write> sink: array<u32>;
    @compute @workgroup_size(1) fn main() { sink[0] = source[0]; }";

fn main() -> Result<()> {
    let fault = std::env::args().nth(1).unwrap_or_default();
    let device = hal_tests::backends().open_best()?;
    let queue = device.queue();
    let target = device.description().target;
    let code = match target.format {
        Format::SpirV => hal_wgsl::Module::parse("copy", COPY)?.to_code(
            &target,
            &["main"],
            &KernelOptions::new(),
        )?,
        _ => Code::new(
            Format::OpenClC,
            "kernel void copy(global uint *source, global uint *sink) { sink[AT] = source[0]; }",
        )
        .define("AT", u32::from(fault == "wild-write")),
    };
    let [a, b, c] = [device.upload(&[1u32])?, device.upload(&[2])?, device.upload(&[3])?];
    device.wait()?;
    // Calling a written buffer read-only makes core leave out the barrier after it.
    let written = if fault == "dropped-barrier" { Arg::read_only(&b) } else { Arg::buffer(&b) };
    // SAFETY: with no fault, each kernel touches one word of each buffer. With one, this runs only
    // under a driver that checks for it.
    unsafe {
        let program = device.load(&code)?;
        let copy = program.kernel(&program.kernel_names()[0])?;
        queue.launch_native(&copy, Grid::threads(1), (Arg::read_only(&a), written))?;
        queue.launch_native(&copy, Grid::threads(1), (Arg::read_only(&b), &c))?;
    }
    queue.wait()
}
