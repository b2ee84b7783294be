//! Sorts random keys with `hal-sort`: `sort [COUNT]`, ten million by default.

use std::time::Instant;

use anyhow::{Context, Result, ensure};

fn main() -> Result<()> {
    let count = std::env::args()
        .nth(1)
        .map_or(Ok(10_000_000), |count| count.parse())
        .context("the argument is a count")?;
    let mut random = fastrand::Rng::with_seed(8);
    let keys: Vec<_> = (0..count).map(|_: usize| random.u32(..)).collect();
    let mut expected = keys.clone();
    expected.sort_unstable();
    for device in hal_examples::devices()? {
        let sorter = hal_sort::Sorter::new(&device)?;
        let buffer = device.upload(&keys)?;
        let queue = device.queue();
        let start = Instant::now();
        sorter.sort(&queue, &buffer)?;
        queue.wait()?;
        let seconds = start.elapsed().as_secs_f64();
        let id = device.id();
        ensure!(queue.read(&buffer)? == expected, "the keys are out of order on {id}");
        println!(
            "a sort of {count} keys on {id} ({}) agrees with the CPU, after {seconds:.2} s",
            device.name()
        );
    }
    Ok(())
}
