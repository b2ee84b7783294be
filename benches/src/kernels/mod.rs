//! How fast the code is that WGSL becomes, on eight kernels.

mod set;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use bytemuck::cast_slice;
use hal_core::{
    Arg, Buffer, Code, Device, DeviceClass, Format, Grid, KernelOptions, NativeProgram,
};
use hal_cuda::CudaDeviceInfo;
use wgpu::BufferUsages as Usage;

use self::set::Job;
use crate::measure::{interleave, wall_time};
use crate::report::{Report, Unit, setting};
use crate::wgpu_device::Wgpu;
use crate::{output_of, sass};

const ROUNDS: usize = 25;

/// Runs a job on fresh output, checks that, and gives the time from the launch to its end.
type Timer<'a> = Box<dyn FnMut() -> Result<Duration> + 'a>;

fn timer<'a>(
    device: &Device,
    job: &'a Job,
    launch: impl Fn(Grid, &[Arg<'_>]) -> hal_core::Result<()> + 'a,
) -> Result<Timer<'a>> {
    let upload = |words: &Vec<u32>| device.upload::<u8>(cast_slice(words));
    let inputs: Vec<Buffer<u8>> = job.inputs.iter().map(upload).collect::<Result<_, _>>()?;
    let queue = device.queue();
    let output = upload(&job.output)?;
    Ok(Box::new(move || {
        queue.write(&output, cast_slice(&job.output)).and_then(|()| queue.wait())?;
        let last = [Arg::buffer(&output), Arg::bytes(cast_slice(&job.value))];
        let args: Vec<_> = inputs.iter().map(Arg::read_only).chain(last).collect();
        let grid = Grid::groups(job.groups).block(job.block);
        let time = wall_time(|| Ok(launch(grid, &args).and_then(|()| queue.wait())?))?;
        job.check(&queue.read(&output.cast()?)?).map(|()| time)
    }))
}

fn ours<'a>(device: &Device, job: &'a Job) -> Result<Timer<'a>> {
    let queue = device.queue();
    let kernel = hal_wgsl::compile(device, job.wgsl)?.kernel(job.name)?;
    timer(device, job, move |grid, args| queue.launch(&kernel, grid, args))
}

fn native<'a>(program: &NativeProgram, job: &'a Job) -> Result<Timer<'a>> {
    let kernel = program.kernel(job.name)?;
    let device = kernel.device().clone();
    let queue = kernel.device().queue();
    // SAFETY: the job's buffers have the sizes that its value gives.
    timer(&device, job, move |grid, args| unsafe { queue.launch_native(&kernel, grid, args) })
}

fn in_wgpu<'a>(wgpu: &'a Wgpu, job: &'a Job) -> Result<Timer<'a>> {
    let upload = |words: &Vec<u32>| {
        let usage = Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST;
        let buffer = wgpu.buffer(4 * words.len() as u64, usage);
        wgpu.queue.write_buffer(&buffer, 0, cast_slice(words));
        buffer
    };
    let inputs = job.inputs.iter().map(upload).collect::<Vec<_>>();
    let output = upload(&job.output);
    let readback = wgpu.buffer(output.size(), Usage::MAP_READ | Usage::COPY_DST);
    let pipeline = wgpu.pipeline(job.wgsl);
    let group = wgpu.group(&pipeline, inputs.iter().chain([&output]));
    let encoder = || wgpu.device.create_command_encoder(&Default::default());
    Ok(Box::new(move || {
        wgpu.queue.write_buffer(&output, 0, cast_slice(&job.output));
        wgpu.queue.submit([]);
        wgpu.wait()?;
        let mut commands = encoder();
        let mut pass = commands.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.set_immediates(0, cast_slice(&job.value));
        pass.dispatch_workgroups(job.groups[0], job.groups[1], 1);
        drop(pass);
        let commands = commands.finish();
        let time = wall_time(|| {
            wgpu.queue.submit([commands]);
            wgpu.wait()
        })?;
        wgpu.read(encoder(), [&output, &readback], |words| job.check(words))?.map(|()| time)
    }))
}

/// Adds a row for each kernel, and one for their geometric mean.
fn add_set(
    report: &mut Report,
    ([work, peer], unit): ([&str; 2], Unit),
    scale: usize,
    mut costs: impl FnMut(&Job) -> Result<[f64; 2]>,
) -> Result<()> {
    let mut all = Vec::new();
    for job in set::jobs(scale) {
        let costs = all.push_mut(costs(&job).context(job.name)?);
        report.add(&format!("{work}.{}/{peer}", job.name), unit, *costs);
    }
    let mean =
        |side: usize| (all.iter().map(|it| it[side].ln()).sum::<f64>() / all.len() as f64).exp();
    report.add(&format!("{work}/{peer}"), unit, [mean(0), mean(1)]);
    Ok(())
}

fn time_set(
    report: &mut Report,
    names: [&str; 2],
    device: &Device,
    race: impl Fn(&Job, Timer<'_>) -> Result<[Duration; 2]>,
) -> Result<()> {
    let is_gpu = device.description().class > DeviceClass::Cpu && !hal_peers::is_stand_in(device);
    add_set(report, (names, Unit::Nanoseconds), if is_gpu { 4 } else { 1 }, |job| {
        Ok(race(job, ours(device, job)?)?.map(|time| time.as_nanos() as f64))
    })
}

fn time_beside_native(
    report: &mut Report,
    names: [&str; 2],
    device: &Device,
    code: &Code,
) -> Result<()> {
    // SAFETY: it is source, or what NVIDIA's compiler made of it.
    let program = unsafe { device.load(code) }?;
    time_set(report, names, device, |job, mut ours| {
        interleave(ROUNDS, [&mut *ours, &mut *native(&program, job)?])
    })
}

pub fn vulkan(report: &mut Report) -> Result<()> {
    let Some(device) = report.device("vulkan") else { return Ok(()) };
    let wgpu = Wgpu::open(Some(device.name()))?;
    time_set(report, ["wgsl.vulkan", "wgpu"], &device, |job, mut ours| {
        interleave(ROUNDS, [&mut *ours, &mut *in_wgpu(&wgpu, job)?])
    })
}

pub fn opencl(report: &mut Report) -> Result<()> {
    let Some(device) = report.device("opencl") else { return Ok(()) };
    let code = Code::new(Format::OpenClC, include_str!("../../kernels/native.cl"));
    time_beside_native(report, ["wgsl.opencl", "native"], &device, &code)
}

/// Kernel time on an NVIDIA GPU. Without one, machine instructions, and the results from `sim`.
pub fn ptx(report: &mut Report) -> Result<()> {
    const NAMES: [&str; 2] = ["wgsl.ptx", "nvcc"];

    let Some(folder) = setting("HAL_NVCC_OUTPUT") else { return Ok(()) };
    let compiled = |extension| Path::new(&folder).join("native").with_extension(extension);
    let their_ptx = Code::new(Format::Ptx, fs::read(compiled("ptx"))?);
    if let Some(gpu) = report.device("cuda").filter(|device| !hal_peers::is_stand_in(device)) {
        // A driver that is older than the compiler takes its cubin, but not its PTX.
        let cubin = Code::new(Format::Cubin, fs::read(compiled("cubin"))?);
        let is_sm_90 = gpu
            .description()
            .details::<CudaDeviceInfo>()
            .is_some_and(|it| it.compute_capability == (9, 0));
        return time_beside_native(report, NAMES, &gpu, if is_sm_90 { &cubin } else { &their_ptx });
    }
    let Some(tools) = setting("HAL_CUDA_TOOLS") else { return Ok(()) };
    let tool = |name| Command::new(Path::new(&tools).join(name));
    let listing = |cubin: &Path| output_of(tool("nvdisasm").arg("--print-code").arg(cubin));
    let sim = crate::open("sim")?;
    let theirs = listing(&compiled("cubin"))?;
    // SAFETY: the embedded device checks all code.
    let program = unsafe { sim.load(&their_ptx) }?;
    add_set(report, (NAMES, Unit::Instructions), 1, |job| {
        interleave(1, [&mut *ours(&sim, job)?, &mut *native(&program, job)?])?;
        let module = hal_wgsl::Module::parse(job.name, job.wgsl)?;
        let code = module.to_code(&sim.description().target, &[job.name], &KernelOptions::new())?;
        let [ptx, cubin] =
            ["ptx", "cubin"].map(|it| compiled(it).with_file_name(job.name).with_extension(it));
        fs::write(&ptx, code.bytes)?;
        output_of(tool("ptxas").args(["-arch", "sm_90", "-o"]).args([&cubin, &ptx]))?;
        let count = |listing: &str| sass::Kernel::parse(listing, job.name)?.per_element(job.marker);
        Ok([count(&listing(&cubin)?)?, count(&theirs)?])
    })
}
