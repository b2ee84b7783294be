//! What a launch costs the host, beside each API's raw binding and beside wgpu.

pub mod first;
mod ours;
mod ring;
pub mod scaling;
mod with_ash;
mod with_cudarc;
mod with_opencl3;
mod with_wgpu;

use anyhow::Result;
use hal_core::{Device, Format};

use self::ours::Ours;
use self::ring::{Contender, LAUNCHES, OPENCL_C, PTX, Ring};
use crate::instructions::{self, Count};
use crate::measure::interleave;
use crate::report::{Report, Unit, setting};
use crate::wgpu_device::Wgpu;
use crate::{Child, open};

const ROUNDS: usize = 60;
const ROUND_TRIPS: u32 = 50;

pub fn vulkan(report: &mut Report) -> Result<()> {
    let Some(device) = report.device("vulkan") else { return Ok(()) };
    let mut ours = Ring::new(Ours::wgsl(&device)?);
    let mut replayed = Ring::new(Ours::wgsl(&device)?.recorded()?);
    let mut ash = Ring::new(with_ash::Peer::new(&device)?);
    let mut wgpu = Ring::new(with_wgpu::Peer::new(Wgpu::open(Some(device.name()))?));

    let [launch, replay, in_ash, in_wgpu] = interleave(
        ROUNDS,
        [&mut || ours.launches(), &mut || replayed.launches(), &mut || ash.launches(), &mut || {
            wgpu.launches()
        }],
    )?;
    report.add_times("vulkan.launch/ash", [launch, in_ash], LAUNCHES);
    report.add_times("vulkan.launch/wgpu", [launch, in_wgpu], LAUNCHES);
    report.add_times("vulkan.replay/wgpu", [replay, in_wgpu], LAUNCHES);

    let polling = Wgpu { polls: true, ..Wgpu::open(Some(device.name()))? };
    let mut polling = Ring::new(with_wgpu::Peer::new(polling));
    let [trip, in_ash, in_wgpu, polled] = interleave(
        ROUNDS,
        [
            &mut || ours.round_trips(ROUND_TRIPS),
            &mut || ash.round_trips(ROUND_TRIPS),
            &mut || wgpu.round_trips(ROUND_TRIPS),
            &mut || polling.round_trips(ROUND_TRIPS),
        ],
    )?;
    report.add_times("vulkan.round_trip/ash", [trip, in_ash], ROUND_TRIPS);
    report.add_times("vulkan.round_trip/wgpu", [trip, in_wgpu], ROUND_TRIPS);
    report.add_times("vulkan.round_trip/wgpu_polling", [trip, polled], ROUND_TRIPS);
    Ok(())
}

fn add_times(
    report: &mut Report,
    [backend, peer]: [&str; 2],
    ours: Ours,
    theirs: impl Contender,
) -> Result<()> {
    let mut ours = Ring::new(ours);
    let mut theirs = Ring::new(theirs);
    let times = interleave(ROUNDS, [&mut || ours.launches(), &mut || theirs.launches()])?;
    report.add_times(&format!("{backend}.launch_time/{peer}"), times, LAUNCHES);
    let times = interleave(
        ROUNDS,
        [&mut || ours.round_trips(ROUND_TRIPS), &mut || theirs.round_trips(ROUND_TRIPS)],
    )?;
    report.add_times(&format!("{backend}.round_trip/{peer}"), times, ROUND_TRIPS);
    Ok(())
}

fn add_counts(report: &mut Report, name: &str, counts: [Count; 2]) {
    let each = |count: Count| (count.all - count.in_cuda) as f64 / f64::from(LAUNCHES);
    report.add(name, Unit::Instructions, counts.map(each));
}

fn opencl_contenders(device: &Device) -> Result<(Ours, with_opencl3::Peer)> {
    Ok((Ours::native(device, Format::OpenClC, OPENCL_C)?, with_opencl3::Peer::new(device)?))
}

pub fn opencl(report: &mut Report) -> Result<()> {
    let Some(device) = report.device("opencl") else { return Ok(()) };
    let (ours, theirs) = opencl_contenders(&device)?;
    add_times(report, ["opencl", "opencl3"], ours, theirs)?;
    let Some(valgrind) = setting("HAL_VALGRIND") else { return Ok(()) };
    let [ours, wgsl, theirs] = instructions::count(&valgrind, Child::CountOpenCl)?;
    add_counts(report, "opencl.launch/opencl3", [ours, theirs]);
    add_counts(report, "opencl.launch_wgsl/opencl3", [wgsl, theirs]);
    Ok(())
}

pub fn count_opencl() -> Result<()> {
    let device = open("opencl")?;
    let (ours, theirs) = opencl_contenders(&device)?;
    Ring::new(ours).count()?;
    Ring::new(Ours::wgsl(&device)?).count()?;
    Ring::new(theirs).count()
}

pub fn cuda(report: &mut Report) -> Result<()> {
    let Some(device) = report.device("cuda") else { return Ok(()) };
    if !hal_peers::is_stand_in(&device) {
        let ours = Ours::native(&device, Format::Ptx, PTX)?;
        add_times(report, ["cuda", "cudarc"], ours, with_cudarc::Peer::new(&device, false)?)?;
    }
    let Some(valgrind) = setting("HAL_VALGRIND") else { return Ok(()) };
    let [ours, wgsl, theirs, on_stream] = instructions::count(&valgrind, Child::CountCuda)?;
    add_counts(report, "cuda.launch/cudarc", [ours, theirs]);
    add_counts(report, "cuda.launch_wgsl/cudarc", [wgsl, theirs]);
    add_counts(report, "cuda.launch/cudarc_own_stream", [ours, on_stream]);
    Ok(())
}

pub fn count_cuda() -> Result<()> {
    let device = open("cuda")?;
    Ring::new(Ours::native(&device, Format::Ptx, PTX)?).count()?;
    Ring::new(Ours::wgsl(&device)?).count()?;
    Ring::new(with_cudarc::Peer::new(&device, false)?).count()?;
    Ring::new(with_cudarc::Peer::new(&device, true)?).count()
}
