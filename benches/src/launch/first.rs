//! From the start of a process to its first result, with the kernel in WGSL.

use anyhow::{Result, ensure};
use hal_core::{Backends, Grid};
use wgpu::BufferUsages as Usage;

use super::ring::{WGSL, WORDS};
use crate::Child;
use crate::measure::{interleave, wall_time};
use crate::report::Report;
use crate::wgpu_device::Wgpu;

pub fn vulkan(report: &mut Report) -> Result<()> {
    if report.device("vulkan").is_none() {
        return Ok(());
    }
    let start = |child: Child| wall_time(|| crate::output_of(&mut child.command(None)?).map(drop));
    let times = interleave(40, [&mut || start(Child::FirstOurs), &mut || start(Child::FirstWgpu)])?;
    report.add_times("vulkan.first_result/wgpu", times, 1);
    Ok(())
}

/// Ends the process at once, so that tearing down is not timed.
fn finish(words: &[u32]) -> Result<()> {
    ensure!(words == [1; WORDS], "the first result is wrong");
    std::process::exit(0)
}

pub fn ours() -> Result<()> {
    let device = Backends::new().with(hal_vulkan::Vulkan).open("vulkan")?;
    let kernel = hal_wgsl::compile(&device, WGSL)?.kernel("count")?;
    let queue = device.queue();
    let before = device.zeros::<u32>(WORDS)?;
    let after = device.zeros(WORDS)?;
    queue.launch(&kernel, Grid::groups(1), (&before, &after))?;
    finish(&queue.read(&after)?)
}

pub fn wgpu() -> Result<()> {
    let wgpu = Wgpu::open(None)?;
    let pipeline = wgpu.pipeline(WGSL);
    let usages =
        [Usage::STORAGE, Usage::STORAGE | Usage::COPY_SRC, Usage::MAP_READ | Usage::COPY_DST];
    let [before, after, readback] = usages.map(|usage| wgpu.buffer(4 * WORDS as u64, usage));
    let mut encoder = wgpu.device.create_command_encoder(&Default::default());
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, &wgpu.group(&pipeline, [&before, &after]), &[]);
    pass.dispatch_workgroups(1, 1, 1);
    drop(pass);
    wgpu.read(encoder, [&after, &readback], finish)?
}
