//! Waiting for work that may never end: as a device closes, and as the process does.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, Once, Weak};
use std::time::{Duration, Instant};

use super::timeline::Timeline;
use crate::runtime::support::{background, lock};

/// Work is taken to be endless once no batch has finished for this long.
pub(crate) const STALL_TIMEOUT: Duration = Duration::from_secs(2);
/// How long one timeline is waited for before the next has its turn.
const TIME_SLICE: Duration = Duration::from_millis(10);

/// The timelines of every device.
static TIMELINES: Mutex<Vec<Weak<Timeline>>> = Mutex::new(Vec::new());

/// Waits for the work that has been started, and calls `on_progress` whenever some has finished. A timeline
/// that stalls is marked, so that nothing waits for it again.
pub(crate) fn wait_while_progressing(timelines: &[Arc<Timeline>], mut on_progress: impl FnMut()) {
    // Work that another thread starts meanwhile does not count, since that could go on for ever.
    let goals: Vec<_> = timelines.iter().map(|timeline| (timeline, timeline.submitted())).collect();
    let completed = || -> u64 {
        goals.iter().map(|&(timeline, tick)| timeline.progress.completed().min(tick)).sum()
    };
    let is_unfinished = |&(timeline, tick): &(&Arc<Timeline>, u64)| {
        timeline.progress.completed() < tick && !timeline.is_stalled.load(Ordering::Relaxed)
    };
    let mut seen = completed();
    let mut last_progress = Instant::now();
    while goals.iter().any(is_unfinished) {
        for (timeline, tick) in goals.iter().copied().filter(is_unfinished) {
            let has_failed = timeline.wait_timeout_untraced(tick, TIME_SLICE).is_err();
            if completed() > seen {
                seen = completed();
                last_progress = Instant::now();
                on_progress();
            } else if has_failed || last_progress.elapsed() > STALL_TIMEOUT {
                timeline.is_stalled.store(true, Ordering::Relaxed);
            }
        }
    }
}

/// Has the end of the process wait for a timeline's work. A driver that runs on the CPU crashes if its exit
/// handlers run while its threads are between two pieces of work.
pub(super) fn wait_at_exit_for(timeline: &Arc<Timeline>) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        background::before_exit(|| {
            let timelines: Vec<_> = lock(&TIMELINES).iter().filter_map(Weak::upgrade).collect();
            wait_while_progressing(&timelines, || {});
        });
    });
    let mut timelines = lock(&TIMELINES);
    timelines.retain(|timeline| timeline.strong_count() > 0);
    timelines.push(Arc::downgrade(timeline));
}
