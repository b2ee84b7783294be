//! The embedded device beside OpenCL on the CPU, on a tiled matrix product.

use std::time::Duration;

use anyhow::{Result, ensure};
use hal_core::{Backends, Buffer, Code, Device, Format, Grid};
use hal_ptx_sim::SimOptions;

use crate::measure::{interleave, wall_time};
use crate::report::{Report, setting, skip};
use crate::{Child, output_of};

const SIDE: usize = 256;
const SIZE: [u32; 3] = [SIDE as u32; 3];

/// Small integers, whose product is exact whatever the order of the sum.
fn matrix(step: usize) -> Vec<f32> {
    (0..SIDE * SIDE).map(|index| (index * step % 13) as f32 - 6.0).collect()
}

/// Something to time, which checks its result.
fn timer(
    device: Device,
    launch: impl Fn([&Buffer<f32>; 3]) -> hal_core::Result<()>,
) -> Result<impl FnMut() -> Result<Duration>> {
    let [a, b] = [5, 7].map(matrix);
    let cell =
        |at: usize| (0..SIDE).map(|k| a[at / SIDE * SIDE + k] * b[k * SIDE + at % SIDE]).sum();
    let expected: Vec<f32> = (0..SIDE * SIDE).map(cell).collect();
    let a = device.upload(&a)?;
    let b = device.upload(&b)?;
    let c = device.zeros(SIDE * SIDE)?;
    Ok(move || {
        let queue = c.device().queue();
        queue.fill(&c, 0.0).and_then(|()| queue.wait())?;
        let time = wall_time(|| Ok(launch([&a, &b, &c]).and_then(|()| queue.wait())?))?;
        ensure!(queue.read(&c)? == expected, "the product on {} is wrong", c.device().id());
        Ok(time)
    })
}

fn ours(options: SimOptions) -> Result<impl FnMut() -> Result<Duration>> {
    let device = Backends::new().with(options).open("sim")?;
    let source = include_str!("../../crates/hal-examples/kernels/matmul.wgsl");
    let kernel = hal_wgsl::compile(&device, source)?.kernel("matmul")?;
    timer(device, move |[a, b, c]| {
        kernel.device().queue().launch(&kernel, Grid::threads([SIDE; 2]), (a, b, c, SIZE))
    })
}

/// The same algorithm in OpenCL C, which has no bounds checks.
fn theirs(device: &Device) -> Result<impl FnMut() -> Result<Duration>> {
    let code =
        Code::new(Format::OpenClC, include_str!("../../crates/hal-examples/kernels/matmul.cl"));
    // SAFETY: it is source.
    let kernel = unsafe { device.load(&code) }?.kernel("matmul")?;
    timer(device.clone(), move |[a, b, c]| {
        let queue = kernel.device().queue();
        let grid = Grid::threads([SIDE; 2]);
        // SAFETY: each matrix has the size that the kernel is told.
        unsafe { queue.launch_native(&kernel, grid, (a, b, c, SIZE)) }
    })
}

pub fn beside_pocl(report: &mut Report) -> Result<()> {
    let Some(device) = report.device("opencl") else { return Ok(()) };
    if !device.description().driver.contains("PoCL") {
        skip("the OpenCL device is not PoCL");
        return Ok(());
    }
    let times = interleave(30, [&mut ours(SimOptions::new())?, &mut theirs(&device)?])?;
    report.add_times("sim.run/pocl", times, 1);
    Ok(())
}

/// Oclgrind takes half a minute, so it runs once, in a process of its own between our runs.
pub fn beside_oclgrind(report: &mut Report) -> Result<()> {
    let Some(vendors) = setting("HAL_OCLGRIND") else { return Ok(()) };
    let mut sanitized = ours(SimOptions::new().sanitize())?;
    let [before] = interleave(5, [&mut sanitized])?;
    let mut child = Child::Oclgrind.command(None)?;
    let output = output_of(child.env("OCL_ICD_VENDORS", vendors).env("OCLGRIND_DATA_RACES", "1"))?;
    let [after] = interleave(5, [&mut sanitized])?;
    let times = [before.min(after), Duration::from_nanos(output.trim().parse()?)];
    report.add_times("sim.sanitize/oclgrind", times, 1);
    Ok(())
}

/// Times one product, and prints the nanoseconds.
pub fn on_oclgrind() -> Result<()> {
    let device = crate::open("opencl")?;
    ensure!(device.name().contains("Oclgrind"), "{} is not Oclgrind", device.name());
    println!("{}", theirs(&device)?()?.as_nanos());
    Ok(())
}
