//! A product of `f16` matrices, on the matrix units where there are any. An argument sets the size, which is 1024
//! without one.

mod cublas;

use anyhow::Result;
use hal_core::{Device, Features, Grid, KernelOptions};
use hal_examples::{check_everywhere, random_numbers};
use half::f16;

/// The product of two row-major `n` by `n` matrices, on any device that has `f16`.
fn multiply(device: &Device, a: &[f16], b: &[f16], n: u32) -> Result<Vec<f32>> {
    let is_roomy =
        device.limits().max_shared_bytes >= 96 << 10 && !device.matrix_shapes().is_empty();
    let [tile, depth, threads] = if is_roomy { [128, 64, 256] } else { [64, 32, 128] };
    let options =
        KernelOptions::new().set("TILE", tile).set("DEPTH", depth).set("THREADS", threads);
    let program = hal_wgsl::compile(device, include_str!("../../../kernels/gemm.wgsl"))?;
    let gemm = program.kernel_with("gemm", &options)?;
    match gemm.matrix_shapes().first() {
        Some(shape) => println!("{} uses matrix units: {shape}", device.id()),
        None => println!("{} uses no matrix units", device.id()),
    }

    let a = device.upload(a)?;
    let b = device.upload(b)?;
    let c = device.zeros::<f32>(a.len())?;
    let queue = device.queue();
    let launch =
        || Ok(queue.launch(&gemm, Grid::groups([n.div_ceil(tile); 2]), (&a, &b, &c, [n, n, n]))?);
    launch()?;
    let product = queue.read(&c)?;
    if device.adapter().backend() == "cuda" {
        cublas::compare(&queue, launch, [&a, &b], &c, n)?;
    }
    Ok(product)
}

/// The same on a device that has no `f16`, with a plain tiled kernel.
fn multiply_singles(device: &Device, a: &[f16], b: &[f16], n: u32) -> Result<Vec<f32>> {
    println!("{} has no f16, and uses no matrix units", device.id());
    let program = hal_wgsl::compile(device, include_str!("../../../kernels/matmul.wgsl"))?;
    let matmul = program.kernel_with("matmul", &KernelOptions::new().set("TILE", 8))?;
    let upload =
        |halves: &[f16]| device.upload(&Vec::from_iter(halves.iter().map(|it| it.to_f32())));
    let c = device.zeros::<f32>(a.len())?;
    let queue = device.queue();
    queue.launch(&matmul, Grid::threads([n, n]), (&upload(a)?, &upload(b)?, &c, [n, n, n]))?;
    Ok(queue.read(&c)?)
}

fn main() -> Result<()> {
    let size: std::num::NonZeroU16 =
        std::env::args().nth(1).as_deref().unwrap_or("1024").parse()?;
    let n = usize::from(size.get());
    let [a, b] = [1, 2]
        .map(|seed| Vec::from_iter(random_numbers(n * n, seed).into_iter().map(f16::from_f32)));
    let wide_b: Vec<_> = b.iter().map(|it| it.to_f64()).collect();
    let mut expected = vec![0.0; n * n];
    for (sums, a_row) in expected.chunks_mut(n).zip(a.chunks(n)) {
        for (factor, b_row) in a_row.iter().map(|it| it.to_f64()).zip(wide_b.chunks(n)) {
            sums.iter_mut().zip(b_row).for_each(|(sum, b)| *sum += factor * b);
        }
    }
    check_everywhere(&format!("a {n}x{n} product"), &expected, 1e-6 * n as f64, |device| {
        let multiply =
            if device.features().contains(Features::F16) { multiply } else { multiply_singles };
        multiply(device, &a, &b, n as u32)
    })
}
