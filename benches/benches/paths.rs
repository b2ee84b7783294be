//! Our own paths on each device, to compare one version of the code with the next.

use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::{Criterion, criterion_group, criterion_main};
use hal_core::translate::{Translator, Variant};
use hal_core::{Backends, Commands, Device, Grid, KernelOptions, Result};

const SAXPY: &str = include_str!("../kernels/saxpy.wgsl");
const SHA256: &str = include_str!("../kernels/sha256.wgsl");

/// Commands between two waits, which are not timed.
const BATCH: u64 = 500;

fn on_device(criterion: &mut Criterion, device: &Device) -> Result<()> {
    let queue = device.queue();
    let kernel = hal_wgsl::compile(device, SAXPY)?.kernel("saxpy")?;
    let x = device.upload(&[1.0f32; 64])?;
    let y = device.zeros::<f32>(64)?;
    let launch =
        |to: &Commands| to.launch(&kernel, Grid::groups(1), (&x, &y, [64, 1f32.to_bits()]));
    let recording = device.record(|commands| (0..10).try_for_each(|_| launch(commands)))?;
    let module = hal_wgsl::Module::parse("sha256", SHA256)?;
    let target = device.description().target;
    let options = KernelOptions::new();

    let paths: [(&str, &dyn Fn() -> Result<()>); 7] = [
        ("launch", &|| launch(&queue)),
        ("replay_ten", &|| queue.replay(&recording)),
        ("record_ten", &|| device.record(|to| (0..10).try_for_each(|_| launch(to))).map(drop)),
        ("write", &|| queue.write(&x, &[1.0; 64])),
        ("round_trip", &|| launch(&queue).and_then(|()| queue.read_into(&y, &mut [0.0; 64]))),
        ("allocate", &|| black_box(device.zeros::<u8>(4096)).map(drop)),
        ("translate", &|| module.translate(&target, "sha256", &options, Variant::Fast).map(drop)),
    ];
    let mut group = criterion.benchmark_group(device.id());
    group.warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
    for (name, path) in paths {
        let batch = |count: u64| {
            let start = Instant::now();
            (0..count).try_for_each(|_| path()).expect(name);
            let time = start.elapsed();
            queue.wait().map(|()| time).expect(name)
        };
        let all =
            |count| (0..count).step_by(BATCH as usize).map(|at| batch(BATCH.min(count - at))).sum();
        group.sample_size(20).bench_function(name, |bencher| bencher.iter_custom(all));
    }
    Ok(())
}

fn paths(criterion: &mut Criterion) {
    let backends = Backends::new().with(hal_cuda::Cuda).with(hal_vulkan::Vulkan);
    let backends = backends.with(hal_opencl::OpenCl).with(hal_ptx_sim::Sim);
    for backend in ["cuda", "vulkan", "opencl", "sim"] {
        match backends.open(backend) {
            Ok(device) => on_device(criterion, &device).expect(backend),
            Err(error) => eprintln!("SKIPPED: {error}"),
        }
    }
}

criterion_group!(benches, paths);
criterion_main!(benches);
