//! Clocks, and taking turns.

use std::time::{Duration, Instant};

use anyhow::Result;
use cpu_time::ThreadTime;

/// The calling thread's CPU time. Time to completion is the driver's, and cannot tell layers apart.
pub fn cpu_time(work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let start = ThreadTime::now();
    work().map(|()| start.elapsed())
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
    let mut least = [Duration::MAX; N];
    for round in 0..rounds {
        for turn in (0..N).map(|turn| (round + turn) % N) {
            least[turn] = least[turn].min(contenders[turn]()?);
        }
    }
    Ok(least)
}
