//! Whether a launch costs more beside many buffers, or beside another thread.

use std::sync::Barrier;
use std::thread;

use anyhow::{Result, anyhow};
use hal_core::Grid;

use super::ROUNDS;
use super::ours::Ours;
use super::ring::{LAUNCHES, Ring, WGSL, WORDS};
use crate::measure::interleave;
use crate::report::Report;

const CROWD: usize = 100_000;

pub fn vulkan(report: &mut Report) -> Result<()> {
    let Some(device) = report.device("vulkan") else { return Ok(()) };
    let crowded = crate::open("vulkan")?;
    let crowd = (0..CROWD).map(|_| crowded.zeros::<u32>(WORDS)).collect::<Result<Vec<_>, _>>()?;
    // Each has been used, so whatever tracks or caches them has seen them all.
    let queue = crowded.queue();
    let kernel = hal_wgsl::compile(&crowded, WGSL)?.kernel("count")?;
    for [before, after] in crowd.as_chunks().0 {
        queue.launch(&kernel, Grid::groups(1), (before, after))?;
    }
    queue.wait()?;
    let mut alone = Ring::new(Ours::wgsl(&device)?);
    let mut among = Ring::new(Ours::wgsl(&crowded)?);
    let times = interleave(ROUNDS, [&mut || among.launches(), &mut || alone.launches()])?;
    report.add_times("vulkan.many_buffers/few", times, LAUNCHES);

    // A second device shares nothing of ours, but loads the processor just as much.
    let mut rings = [&device, &device, &device, &crowded].map(|it| Ours::wgsl(it).map(Ring::new));
    let [Ok(a), Ok(b), Ok(c), Ok(d)] = &mut rings else { return Err(anyhow!("no ring was made")) };
    let both = |timed: &mut Ring<Ours>, other: &mut Ring<Ours>| {
        let start = Barrier::new(2);
        let run = |ring: &mut Ring<Ours>| ring.launches_after(|| _ = start.wait());
        thread::scope(|scope| {
            let other = scope.spawn(|| run(other));
            let time = run(timed)?;
            Ok(time + other.join().map_err(|_| anyhow!("a thread panicked"))??)
        })
    };
    let times = interleave(ROUNDS, [&mut || both(a, b), &mut || both(c, d)])?;
    report.add_times("vulkan.two_queues/two_devices", times, 2 * LAUNCHES);
    Ok(())
}
