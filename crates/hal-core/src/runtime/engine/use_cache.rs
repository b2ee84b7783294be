//! Repeated uses of a whole allocation within one batch, which need not lock it.
//!
//! Other timelines and the host can only wait for whole batches, and must first have the open one started. So
//! once the hazard tracker has one read by a batch, they need not hear of its further reads; and once it has a
//! write, they need not hear of any further use. Only the timeline itself needs the exact ticks, to place its
//! barriers. It keeps them here, and moves them to the tracker when it next takes the lock.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::hazards::LastUse;

/// The fields are atomic only so that they can be shared. The ticks are touched by one timeline, under the lock
/// of its stream, and any thread that invalidates the cache then waits for the batch if it conflicts with it.
#[derive(Default)]
pub(super) struct UseCache {
    /// The open batch that may add reads, and the one that may add writes. Zero is no batch.
    read_batch: AtomicU64,
    write_batch: AtomicU64,
    used: AtomicU64,
    written: AtomicU64,
}

impl UseCache {
    /// Starts from the tracker's entry, to which `batch` has just added a read or a write.
    pub(super) fn start(&self, batch: u64, write: bool, last: LastUse) {
        self.used.store(last.used, Relaxed);
        self.written.store(last.written, Relaxed);
        self.read_batch.store(batch, Relaxed);
        self.write_batch.store(if write { batch } else { 0 }, Relaxed);
    }

    /// Sends every later use to the tracker. The ticks stay, for their timeline to collect.
    pub(super) fn invalidate(&self) {
        self.read_batch.store(0, Relaxed);
        self.write_batch.store(0, Relaxed);
    }

    /// Adds a use, if the cache covers it, and returns the tick that the use must follow.
    #[inline]
    pub(super) fn record(&self, batch: u64, write: bool, tick: u64) -> Option<u64> {
        let (covered, conflict) =
            if write { (&self.write_batch, &self.used) } else { (&self.read_batch, &self.written) };
        if covered.load(Relaxed) != batch {
            return None;
        }
        let conflict = conflict.load(Relaxed);
        self.used.store(tick, Relaxed);
        if write {
            self.written.store(tick, Relaxed);
        }
        Some(conflict)
    }

    /// The ticks, for the timeline that they are of.
    pub(super) fn last_use(&self, timeline: u32) -> LastUse {
        LastUse { timeline, used: self.used.load(Relaxed), written: self.written.load(Relaxed) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_covers_one_batch_and_a_write_only_after_a_write() {
        let cache = UseCache::default();
        assert_eq!(cache.record(1, false, 1), None);
        cache.start(1, false, LastUse { timeline: 0, used: 5, written: 2 });
        assert_eq!(cache.record(1, false, 6), Some(2));
        assert_eq!(cache.record(1, true, 7), None);
        assert_eq!(cache.record(2, false, 7), None);
        cache.start(1, true, LastUse { timeline: 0, used: 7, written: 7 });
        assert_eq!(cache.record(1, false, 8), Some(7));
        assert_eq!(cache.record(1, true, 9), Some(8));
        cache.invalidate();
        assert_eq!([false, true].map(|write| cache.record(1, write, 10)), [None; 2]);
        assert_eq!([cache.last_use(0).used, cache.last_use(0).written], [9, 9]);
    }
}
