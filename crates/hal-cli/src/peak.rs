//! `hal peak`.

use std::time::{Duration, Instant};

use hal_core::{BackendError, Description, Device, ErrorKind, Features, Grid, Pod, Program};
use serde_json::json;

use crate::devices::backends;
use crate::failure::{Failure, Result};
use crate::output::print;

/// Work grows until it takes this long, so that starting it counts for little.
const LONG_ENOUGH: Duration = Duration::from_millis(50);
const REPEATS: usize = 3;
/// More than a cache holds.
const MAX_BYTES: u64 = 256 << 20;

/// Measures a device's bandwidth, arithmetic and launch latency.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hal peak --device vulkan")]
pub(crate) struct Options {
    /// BACKEND or BACKEND:INDEX [default: the best device]
    #[arg(long, value_name = "ID")]
    device: Option<String>,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
}

fn least_time(
    device: &Device,
    mut work: impl FnMut() -> hal_core::Result<()>,
) -> hal_core::Result<Duration> {
    (0..REPEATS).try_fold(Duration::MAX, |shortest, _| {
        device.wait()?;
        let start = Instant::now();
        work().and_then(|()| device.wait()).map(|()| shortest.min(start.elapsed()))
    })
}

/// Billions of units a second. `work` is given a size, which doubles up to `max_size`, and says how many
/// units that is.
fn rate(
    device: &Device,
    max_size: usize,
    mut work: impl FnMut(usize) -> hal_core::Result<f64>,
) -> hal_core::Result<f64> {
    let mut size = 1;
    let mut units = 0.0;
    loop {
        let time = least_time(device, || work(size).map(|count| units = count))?;
        if time >= LONG_ENOUGH || size >= max_size {
            return Ok(units / time.as_secs_f64() / 1e9);
        }
        size = (2 * size).min(max_size);
    }
}

fn require(is_right: bool, what: &str) -> hal_core::Result<()> {
    if is_right {
        Ok(())
    } else {
        Err(BackendError::new(ErrorKind::InvalidProgram, format!("{what} gave a wrong result")))
    }
}

fn program(device: &Device, real: &str) -> hal_core::Result<Program> {
    hal_wgsl::compile(device, &format!("alias Real = {real};\n{}", include_str!("peak.wgsl")))
}

/// Of a kernel's reads and writes together, of uploads, and of downloads.
fn bandwidths(device: &Device) -> hal_core::Result<[f64; 3]> {
    let bytes = MAX_BYTES.min(device.limits().max_binding_bytes).min(device.free_bytes()? / 4);
    let data: Vec<_> = (0..(bytes / 16) as u32).map(|index| [index; 4]).collect();
    let queue = device.queue();
    let source = device.zeros(data.len())?;
    let sink = device.zeros(data.len())?;
    let mut found = vec![[1; 4]; data.len()];
    let copy = program(device, "f32")?.kernel("copy")?;
    let times = [
        least_time(device, || queue.write(&source, &data))?,
        least_time(device, || queue.launch(&copy, Grid::threads(data.len()), (&source, &sink)))?,
        least_time(device, || queue.read_into(&sink, &mut found))?,
    ];
    require(found == data, "a copy")?;
    let [upload, copy, download] = times.map(|time| bytes as f64 / time.as_secs_f64() / 1e9);
    Ok([2.0 * copy, upload, download])
}

fn gflops<T: Pod + PartialEq + From<u16>>(device: &Device, real: &str) -> hal_core::Result<f64> {
    const ROUNDS: u16 = 256;
    const MAX_GROUPS: usize = 1 << 16;

    let kernel = program(device, real)?.kernel("multiply_and_add")?;
    let queue = device.queue();
    let results = device.zeros::<T>(128 * MAX_GROUPS)?;
    let mut used = 0;
    let rate = rate(device, MAX_GROUPS, |groups| {
        used = 128 * groups;
        queue.fill(&results.slice(..used)?, 1.into())?;
        queue.launch(&kernel, Grid::groups(groups), (&results, u32::from(ROUNDS)))?;
        Ok(used as f64 * f64::from(ROUNDS) * 128.0)
    })?;
    let expected = T::from(120 + 64 * ROUNDS);
    require(
        queue.read(&results.slice(..used)?)?.iter().all(|sum| *sum == expected),
        "the arithmetic",
    )
    .map(|()| rate)
}

/// In microseconds: for each of many that depend on each other, and for one with a read of its result.
fn latencies(device: &Device) -> hal_core::Result<[f64; 2]> {
    let copy = program(device, "f32")?.kernel("copy")?;
    let queue = device.queue();
    let buffers = [device.upload(&[[7u32; 4]])?, device.zeros(1)?];
    let launch = |turn: usize| {
        queue.launch(&copy, Grid::groups(1), (&buffers[turn % 2], &buffers[1 - turn % 2]))
    };
    let chained = least_time(device, || (0..1000).try_for_each(launch))? / 1000;
    let round_trip = |turn| {
        launch(turn)
            .and_then(|()| require(queue.read(&buffers[1 - turn % 2])? == [[7; 4]], "a launch"))
    };
    let alone = least_time(device, || (0..100).try_for_each(round_trip))? / 100;
    Ok([chained, alone].map(|time| time.as_secs_f64() * 1e6))
}

/// Only OpenCL says enough of a device for this.
fn estimated_gflops(_description: &Description) -> Option<f64> {
    #[cfg(feature = "opencl")]
    return _description.details().map(hal_opencl::OpenClDeviceInfo::estimated_gflops);
    #[cfg(not(feature = "opencl"))]
    None
}

/// Its key in JSON, what it is of, its unit, and its value if the device has one.
type Figure = (&'static str, &'static str, &'static str, Option<f64>);

fn measure(device: &Device) -> hal_core::Result<[Figure; 8]> {
    let [memory, upload, download] = bandwidths(device)?;
    let [chained, round_trip] = latencies(device)?;
    let doubles = device
        .features()
        .contains(Features::F64)
        .then(|| gflops::<f64>(device, "f64"))
        .transpose()?;
    Ok([
        ("memory_gb_per_s", "a kernel's reads and writes", "GB/s", Some(memory)),
        ("upload_gb_per_s", "upload", "GB/s", Some(upload)),
        ("download_gb_per_s", "download", "GB/s", Some(download)),
        ("f32_gflops", "f32", "GFLOPS", Some(gflops::<f32>(device, "f32")?)),
        (
            "estimated_f32_gflops",
            "f32, as estimated",
            "GFLOPS",
            estimated_gflops(device.description()),
        ),
        ("f64_gflops", "f64", "GFLOPS", doubles),
        ("launch_us", "a launch among many", "µs", Some(chained)),
        ("round_trip_us", "launch, wait and read", "µs", Some(round_trip)),
    ])
}

pub(crate) fn peak(options: &Options) -> Result<()> {
    let device =
        options.device.as_ref().map_or_else(|| backends().open_best(), |id| backends().open(id));
    let device = device.map_err(Failure::no_device)?;
    let figures = measure(&device).map_err(Failure::fault)?;
    if options.json {
        let mut json = json!({"id": device.id(), "name": device.name()});
        for (key, _, _, figure) in figures {
            json[key] = figure.into();
        }
        return print(format_args!("{json:#}"));
    }
    print(format_args!("{} ({})", device.id(), device.name()))?;
    let mut known =
        figures.into_iter().filter_map(|(_, what, unit, figure)| Some((what, unit, figure?)));
    known.try_for_each(|(what, unit, figure)| {
        print(format_args!("  {what:<28}{figure:>10.1} {unit}"))
    })
}
