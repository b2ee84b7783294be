//! Creating buffers, and moving their contents.

use std::hint::black_box;

use anyhow::{Result, ensure};
use hal_core::{Backends, Device};
use hal_vulkan::VulkanOptions;
use wgpu::BufferUsages as Usage;

use crate::measure::{cpu_time, interleave, wall_time};
use crate::report::Report;
use crate::wgpu_device::Wgpu;

pub fn vulkan(report: &mut Report) -> Result<()> {
    const ALLOCATIONS: u32 = 200;

    let Some(device) = report.device("vulkan") else { return Ok(()) };
    let wgpu = Wgpu::open(Some(device.name()))?;
    let usage = Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST;
    let repeat =
        |create: &dyn Fn() -> Result<()>| cpu_time(|| (0..ALLOCATIONS).try_for_each(|_| create()));
    let ours = || Ok(black_box(device.zeros::<u8>(4096)).map(drop)?);
    let theirs = || {
        drop(black_box(wgpu.buffer(4096, usage)));
        Ok(())
    };
    let times = interleave(40, [&mut || repeat(&ours), &mut || repeat(&theirs)])?;
    report.add_times("vulkan.alloc/wgpu", times, ALLOCATIONS);

    transfers(report, "vulkan.", &device)?;
    let staged = Backends::new().with(VulkanOptions::new().force_staging()).open("vulkan")?;
    transfers(report, "vulkan.staged_", &staged)
}

fn transfers(report: &mut Report, prefix: &str, device: &Device) -> Result<()> {
    let data: Vec<u32> = (0..16 << 20).collect();
    let mut read = vec![1; data.len()];
    let mut copied = vec![1; data.len()];
    let queue = device.queue();
    let buffer = device.zeros::<u32>(data.len())?;
    let [upload, download, memcpy] = interleave(
        30,
        [
            &mut || wall_time(|| Ok(queue.write(&buffer, &data).and_then(|()| queue.wait())?)),
            &mut || wall_time(|| Ok(queue.read_into(&buffer, &mut read)?)),
            &mut || {
                wall_time(|| {
                    black_box(&mut copied).copy_from_slice(&data);
                    Ok(())
                })
            },
        ],
    )?;
    ensure!(read == data && copied == data, "a transfer changed the data");
    report.add_times(&format!("{prefix}upload/memcpy"), [upload, memcpy], 1);
    report.add_times(&format!("{prefix}download/memcpy"), [download, memcpy], 1);
    Ok(())
}
