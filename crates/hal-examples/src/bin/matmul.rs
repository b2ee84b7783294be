//! A product of `f16` matrices by `hal-matmul`, on the matrix units where there are any. An argument sets the size,
//! which is 1024 without one.

use anyhow::Result;
use hal_core::{Device, Features};
use hal_examples::{check_everywhere, random_numbers};
use hal_matmul::{Factor, Matmul, Matrix, Output};
use hal_peers::{Cublas, device_times};
use half::f16;

/// The product of two row-major `n` by `n` matrices.
fn multiply<T: Factor>(device: &Device, a: &[T], b: &[T], n: usize) -> Result<Vec<f32>>
where
    f32: Output<T>,
{
    let matmul = Matmul::<T>::new(device)?;
    match matmul.matrix_shapes().first() {
        Some(shape) => println!("{} uses matrix units: {shape}", device.id()),
        None => println!("{} uses no matrix units", device.id()),
    }

    let a = device.upload(a)?;
    let b = device.upload(b)?;
    let c = device.zeros::<f32>(n * n)?;
    let queue = device.queue();
    let ours = || {
        let [a, b] = [&a, &b].map(|buffer| Matrix::new(buffer, [n, n]));
        Ok(matmul.multiply(&queue, &a, &b, &Matrix::new(&c, [n, n]))?)
    };
    ours()?;
    let product = queue.read(&c)?;

    if device.adapter().backend() == "cuda" {
        if let Some(cublas) = Cublas::open(device.queue())? {
            let theirs = || cublas.multiply([&a, &b], &c, [n; 3]);
            let [ours, theirs] = device_times([(&queue, &ours), (&queue, &theirs)])?;
            let share = 100.0 * theirs.div_duration_f64(ours);
            println!("{} runs it at {share:.0}% of the speed of cuBLAS", device.id());
        } else {
            println!("cuBLAS is not on the library path, so there is nothing to compare with");
        }
    }
    Ok(product)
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
        if device.features().contains(Features::F16) {
            return multiply(device, &a, &b, n);
        }
        println!("{} has no f16, so it gets the same numbers as f32", device.id());
        let [a, b] = [&a, &b].map(|halves| Vec::from_iter(halves.iter().map(|it| it.to_f32())));
        multiply(device, &a, &b, n)
    })
}
