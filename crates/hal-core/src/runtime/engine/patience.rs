//! Waiting for work that may never end: as a device closes, and as the process does.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, Once, Weak};
use std::time::{Duration, Instant};

use super::Lane;
use crate::driver::{background, lock};

/// Work is taken to be endless once no batch has finished for this long.
pub(super) const PATIENCE: Duration = Duration::from_secs(2);
/// How long one lane is waited for before the next has its turn.
const TURN: Duration = Duration::from_millis(10);

/// The lanes of every device.
static LANES: Mutex<Vec<Weak<Lane>>> = Mutex::new(Vec::new());

/// Waits for the work that has been started, and calls `on_progress` whenever some has finished. Lanes that
/// outlast the patience are marked, so that nothing waits for them again.
pub(super) fn wait_while_progressing(lanes: &[Arc<Lane>], mut on_progress: impl FnMut()) {
    // Work that another thread starts meanwhile does not count, since that could go on for ever.
    let goals: Vec<_> = lanes.iter().map(|lane| (lane, lane.sealed())).collect();
    let completed =
        || -> u64 { goals.iter().map(|&(lane, tick)| lane.progress.completed().min(tick)).sum() };
    let is_unfinished = |&(lane, tick): &(&Arc<Lane>, u64)| {
        lane.progress.completed() < tick && !lane.is_stalled.load(Ordering::Relaxed)
    };
    let mut seen = completed();
    let mut last_progress = Instant::now();
    while goals.iter().any(is_unfinished) {
        for (lane, tick) in goals.iter().copied().filter(is_unfinished) {
            let has_failed = lane.wait_untraced(tick, TURN).is_err();
            if completed() > seen {
                seen = completed();
                last_progress = Instant::now();
                on_progress();
            } else if has_failed || last_progress.elapsed() > PATIENCE {
                lane.is_stalled.store(true, Ordering::Relaxed);
            }
        }
    }
}

/// Has the end of the process wait for a lane's work. A driver that runs on the CPU crashes if its exit
/// handlers run while its threads are between two pieces of work.
pub(super) fn wait_at_exit_for(lane: &Arc<Lane>) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        background::before_exit(|| {
            let lanes: Vec<_> = lock(&LANES).iter().filter_map(Weak::upgrade).collect();
            wait_while_progressing(&lanes, || {});
        });
    });
    let mut lanes = lock(&LANES);
    lanes.retain(|lane| lane.strong_count() > 0);
    lanes.push(Arc::downgrade(lane));
}
