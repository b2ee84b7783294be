//! Which timeline last used each byte range of an allocation, and when.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

/// Past this many spans, neighbours are merged. That can add an ordering but never lose one, and it
/// bounds the cost of a command on an arena with any number of views.
const MAX_SPANS: usize = 2048;

/// One timeline's latest ticks on a span. Zero means never.
#[derive(Clone, Copy, Default)]
pub(super) struct LastUse {
    pub(super) timeline: u32,
    /// The last read or write.
    pub(super) used: u64,
    pub(super) written: u64,
}

impl LastUse {
    /// The tick that a new access must follow: a write follows every use, and a read only writes.
    #[inline]
    fn conflict(&self, write: bool) -> u64 {
        if write { self.used } else { self.written }
    }
}

/// A range of bytes that have all had the same uses. It starts where the one before it ends.
#[derive(Clone)]
struct Span {
    end: u64,
    /// At most one for each timeline.
    uses: SmallVec<[LastUse; 1]>,
}

impl Span {
    #[inline]
    fn add(&mut self, new: LastUse) {
        match self.uses.iter_mut().find(|known| known.timeline == new.timeline) {
            Some(known) => {
                known.used = known.used.max(new.used);
                known.written = known.written.max(new.written);
            }
            None => self.uses.push(new),
        }
    }
}

/// The last uses of every byte of one allocation.
pub(crate) struct HazardTracker {
    /// They tile the allocation, in order.
    spans: SmallVec<[Span; 1]>,
}

impl HazardTracker {
    pub(crate) fn new(bytes: u64) -> Self {
        Self { spans: smallvec![Span { end: bytes, uses: SmallVec::new() }] }
    }

    /// Calls `found` with the timeline and tick of each use that an access to `range` must follow.
    #[inline]
    pub(crate) fn conflicts(
        &self,
        range: Range<u64>,
        write: bool,
        mut found: impl FnMut(u32, u64),
    ) {
        let first = self.spans.partition_point(|span| span.end <= range.start);
        for span in &self.spans[first..] {
            for last in &span.uses {
                found(last.timeline, last.conflict(write));
            }
            if span.end >= range.end {
                break;
            }
        }
    }

    /// Records an access that has been ordered after all of its conflicts.
    #[inline]
    pub(crate) fn record(&mut self, range: Range<u64>, write: bool, timeline: u32, tick: u64) {
        let new = LastUse { timeline, used: tick, written: if write { tick } else { 0 } };
        match &mut self.spans[..] {
            [whole] if range == (0..whole.end) => whole.add(new),
            _ => self.record_part(range, new),
        }
    }

    /// The one entry, if only one timeline has used the allocation, and only as a whole.
    pub(super) fn sole_use(&self) -> Option<LastUse> {
        let [whole] = &self.spans[..] else { return None };
        let [sole] = whole.uses[..] else { return None };
        Some(sole)
    }

    pub(super) fn record_whole(&mut self, new: LastUse) {
        for span in &mut self.spans {
            span.add(new);
        }
    }

    fn record_part(&mut self, range: Range<u64>, new: LastUse) {
        let covered = self.split_at(range.start)..self.split_at(range.end);
        if new.written == 0 {
            for span in &mut self.spans[covered] {
                span.add(new);
            }
        } else {
            // Whatever follows this write also follows all earlier uses, so those can be forgotten.
            self.spans[covered.end - 1].uses = smallvec![new];
            self.spans.drain(covered.start..covered.end - 1);
        }
        if self.spans.len() > MAX_SPANS {
            self.spans = self.spans.chunks(2).filter_map(merge).collect();
        }
    }

    /// Makes a span start at `offset`, and returns its index.
    fn split_at(&mut self, offset: u64) -> usize {
        let index = self.spans.partition_point(|span| span.end <= offset);
        let start = index.checked_sub(1).map_or(0, |before| self.spans[before].end);
        if start == offset {
            return index;
        }
        let front = Span { end: offset, uses: self.spans[index].uses.clone() };
        self.spans.insert(index, front);
        index + 1
    }
}

fn merge(neighbours: &[Span]) -> Option<Span> {
    let (last, others) = neighbours.split_last()?;
    let mut merged = last.clone();
    for &other in others.iter().flat_map(|span| &span.uses) {
        merged.add(other);
    }
    Some(merged)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::engine::use_cache::UseCache;

    fn latest_conflict(uses: &HazardTracker, range: Range<u64>, write: bool) -> u64 {
        let mut latest = 0;
        uses.conflicts(range, write, |_, tick| latest = latest.max(tick));
        latest
    }

    /// Runs random accesses beside a per-byte model, and gives each pair of answers to `check`.
    fn compare_with_model(bytes: u64, longest: u64, check: impl Fn(u64, u64)) -> HazardTracker {
        let mut random = fastrand::Rng::with_seed(bytes);
        let mut uses = HazardTracker::new(bytes);
        let mut model = vec![(0, 0); bytes as usize];
        for tick in 1..6000 {
            let start = random.u64(..bytes);
            let range = start..(start + random.u64(1..=longest)).min(bytes);
            let write = random.bool();
            let cells = &mut model[range.start as usize..range.end as usize];
            let exact = cells.iter().map(|&(used, written)| if write { used } else { written });
            check(latest_conflict(&uses, range.clone(), write), exact.max().unwrap());
            for (used, written) in cells {
                *used = tick;
                if write {
                    *written = tick;
                }
            }
            uses.record(range, write, random.u32(..3), tick);
        }
        uses
    }

    #[test]
    fn few_views_are_tracked_exactly() {
        compare_with_model(64, 64, |found, exact| assert_eq!(found, exact));
    }

    #[test]
    fn a_cached_use_agrees_with_recording_each_use() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut cached = HazardTracker::new(8);
        let mut general = HazardTracker::new(8);
        cached.record(0..8, false, 0, 1);
        general.record(0..8, false, 0, 1);
        let cache = UseCache::default();
        cache.start(1, true, cached.sole_use().unwrap());
        for tick in 2..200 {
            let write = random.bool();
            assert_eq!(cache.record(1, write, tick), Some(latest_conflict(&general, 0..8, write)));
            general.record(0..8, write, 0, tick);
        }
        cached.record_whole(cache.last_use(0));
        for write in [false, true] {
            assert_eq!(
                latest_conflict(&cached, 0..8, write),
                latest_conflict(&general, 0..8, write)
            );
        }
        cached.record(0..8, false, 1, 200);
        general.record(0..4, false, 0, 200);
        assert!(cached.sole_use().is_none() && general.sole_use().is_none());
    }

    #[test]
    fn many_views_stay_bounded_and_lose_no_conflict() {
        let uses = compare_with_model(100_000, 8, |found, exact| assert!(found >= exact));
        assert!(uses.spans.len() <= MAX_SPANS);
    }
}
