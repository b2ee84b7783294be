//! Timing on the device.

use std::time::Duration;

use anyhow::Result;
use hal_core::{Device, Queue};

const ROUNDS: usize = 5;
/// Work that is shorter than this is repeated within a round, to hide the start of the first launch.
const LONG: Duration = Duration::from_millis(10);
const REPEATS: u32 = 20;

/// Whether it is the CUDA driver of the tests, whose times say nothing.
pub fn is_stand_in(device: &Device) -> bool {
    device.name().contains("stand-in")
}

/// The work of one side, with the queue that it goes to.
type Contender<'a> = (&'a Queue, &'a dyn Fn() -> Result<()>);

fn mean_time((queue, run): Contender<'_>, repeats: u32) -> Result<Duration> {
    let start = queue.timestamp()?;
    (0..repeats).try_for_each(|_| run())?;
    let end = queue.timestamp()?;
    end.wait()?;
    Ok(end.duration_since(&start)? / repeats)
}

/// Each side's least time for one run, over rounds in which they take turns. The first run of each only warms it up.
pub fn device_times<const N: usize>(contenders: [Contender<'_>; N]) -> Result<[Duration; N]> {
    let mut least = [Duration::ZERO; N];
    for (time, contender) in least.iter_mut().zip(contenders) {
        *time = mean_time(contender, 1)?;
    }
    let rounds = if is_stand_in(contenders[0].0.device()) { 0 } else { ROUNDS };
    for round in 0..rounds {
        for (time, contender) in least.iter_mut().zip(contenders) {
            let repeats = if round > 0 && *time < LONG { REPEATS } else { 1 };
            let mean = mean_time(contender, repeats)?;
            *time = if round == 0 { mean } else { mean.min(*time) };
        }
    }
    Ok(least)
}
