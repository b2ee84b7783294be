//! A tiled matrix product. An argument sets the size, which is 1024 without one.

use hal_core::{Device, Grid, KernelOptions, Result};
use hal_examples::{check_everywhere, random_numbers};

/// The product of two row-major `n` by `n` matrices, on any device.
fn multiply(device: &Device, a: &[f32], b: &[f32], n: u32) -> Result<Vec<f32>> {
    let tile = if device.limits().max_block_threads >= 256 { 16 } else { 8 };
    let program = hal_wgsl::compile(device, include_str!("../../kernels/matmul.wgsl"))?;
    let matmul = program.kernel_with("matmul", &KernelOptions::new().set("TILE", tile))?;
    let a = device.upload(a)?;
    let b = device.upload(b)?;
    let c = device.zeros::<f32>(a.len())?;
    let queue = device.queue();
    queue.launch(&matmul, Grid::threads([n, n]), (&a, &b, &c, [n, n, n]))?;
    queue.read(&c)
}

fn main() -> anyhow::Result<()> {
    let size: std::num::NonZeroU16 =
        std::env::args().nth(1).as_deref().unwrap_or("1024").parse()?;
    let n = usize::from(size.get());
    let a = random_numbers(n * n, 1);
    let b = random_numbers(n * n, 2);
    let mut expected = vec![0.0; n * n];
    for (sums, a_row) in expected.chunks_mut(n).zip(a.chunks(n)) {
        for (&factor, b_row) in a_row.iter().zip(b.chunks(n)) {
            sums.iter_mut()
                .zip(b_row)
                .for_each(|(sum, &b)| *sum += f64::from(factor) * f64::from(b));
        }
    }
    check_everywhere(&format!("a {n}x{n} product"), &expected, 1e-6 * n as f64, |device| {
        Ok(multiply(device, &a, &b, n as u32)?)
    })
}
