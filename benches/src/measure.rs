//! Clocks, and taking turns.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::Result;
use cpu_time::ThreadTime;

/// The CPU time that Linux has counted for the threads that the layer started.
fn layer_threads_time() -> Duration {
    let of_thread = |entry: fs::DirEntry| {
        let read = |name| fs::read_to_string(entry.path().join(name)).ok();
        read("comm").filter(|name| name.starts_with("hal-watcher"))?;
        read("schedstat")?.split(' ').next()?.parse::<u64>().ok()
    };
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    Duration::from_nanos(threads.filter_map(of_thread).sum())
}

/// The CPU time of this thread and of the layer's own. Time to completion is the driver's, and cannot
/// tell layers apart.
pub fn cpu_time(work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let others = layer_threads_time();
    let start = ThreadTime::now();
    work().map(|()| start.elapsed() + layer_threads_time().saturating_sub(others))
}

pub fn wall_time(work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let start = Instant::now();
    work().map(|()| start.elapsed())
}

/// Each contender's least cost over some rounds. Who goes first rotates, so that none is favoured.
pub fn interleave<const N: usize>(
    rounds: usize,
    contenders: [&mut dyn FnMut() -> Result<Duration>; N],
) -> Result<[Duration; N]> {
    let mut shortest = [Duration::MAX; N];
    for round in 0..rounds {
        for turn in (0..N).map(|turn| (round + turn) % N) {
            shortest[turn] = shortest[turn].min(contenders[turn]()?);
        }
    }
    Ok(shortest)
}

/// Lets a peer poll before it sleeps for as long as `hal-vulkan` does, which shortens a round trip.
pub fn poll_briefly(mut is_done: impl FnMut() -> Result<bool>) -> Result<bool> {
    let start = Instant::now();
    while start.elapsed() < Duration::from_micros(200) {
        if is_done()? {
            return Ok(true);
        }
        std::thread::yield_now();
    }
    Ok(false)
}
