//! Which lane last used each byte range of an allocation, and when.

use std::mem;
use std::ops::Range;

use smallvec::{SmallVec, smallvec};

/// Past this many spans, neighbours are merged. That can add an ordering but never lose one, and it
/// bounds the cost of a command on an arena with any number of views.
const MAX_SPANS: usize = 2048;

/// One lane's latest ticks on a span. Zero means never.
#[derive(Clone, Copy, Default)]
pub(super) struct Stamp {
    pub(super) lane: u32,
    used: u64,
    written: u64,
}

impl Stamp {
    /// Adds a later use by its lane, and returns the tick that the use must follow.
    #[inline(always)]
    pub(super) fn take(&mut self, write: bool, tick: u64) -> u64 {
        let used = mem::replace(&mut self.used, tick);
        if !write {
            return self.written;
        }
        self.written = tick;
        used
    }
}

#[derive(Clone)]
struct Span {
    end: u64,
    stamps: SmallVec<[Stamp; 1]>,
}

impl Span {
    #[inline]
    fn add(&mut self, new: Stamp) {
        match self.stamps.iter_mut().find(|stamp| stamp.lane == new.lane) {
            Some(stamp) => {
                stamp.used = stamp.used.max(new.used);
                stamp.written = stamp.written.max(new.written);
            }
            None => self.stamps.push(new),
        }
    }
}

/// Spans that tile an allocation, in order.
pub(crate) struct Uses(SmallVec<[Span; 1]>);

impl Uses {
    pub(crate) fn new(bytes: u64) -> Self {
        Self(smallvec![Span { end: bytes, stamps: SmallVec::new() }])
    }

    /// Calls `found` with the lane and tick of each use that an access to `range` must follow.
    #[inline]
    pub(crate) fn conflicts(
        &self,
        range: Range<u64>,
        write: bool,
        mut found: impl FnMut(u32, u64),
    ) {
        let first = self.0.partition_point(|span| span.end <= range.start);
        for span in &self.0[first..] {
            for stamp in &span.stamps {
                found(stamp.lane, if write { stamp.used } else { stamp.written });
            }
            if span.end >= range.end {
                break;
            }
        }
    }

    /// Stamps an access that has been ordered after all of its conflicts.
    #[inline]
    pub(crate) fn record(&mut self, range: Range<u64>, write: bool, lane: u32, tick: u64) {
        let stamp = Stamp { lane, used: tick, written: if write { tick } else { 0 } };
        match &mut self.0[..] {
            [whole] if range == (0..whole.end) => whole.add(stamp),
            _ => self.record_part(range, stamp),
        }
    }

    /// Its one stamp, if one lane has used it, and only as a whole.
    pub(super) fn only_stamp(&self) -> Option<Stamp> {
        let [whole] = &self.0[..] else { return None };
        whole.stamps.first().copied().filter(|_| whole.stamps.len() == 1)
    }

    pub(super) fn record_whole(&mut self, stamp: Stamp) {
        self.0.iter_mut().for_each(|span| span.add(stamp));
    }

    fn record_part(&mut self, range: Range<u64>, stamp: Stamp) {
        let covered = self.split_at(range.start)..self.split_at(range.end);
        if stamp.written == 0 {
            self.0[covered].iter_mut().for_each(|span| span.add(stamp));
        } else {
            // Whatever follows this write follows all that it replaced.
            self.0[covered.end - 1].stamps = smallvec![stamp];
            self.0.drain(covered.start..covered.end - 1);
        }
        if self.0.len() > MAX_SPANS {
            self.0 = self.0.chunks(2).filter_map(merge).collect();
        }
    }

    /// Makes a span start at `offset`, and returns its index.
    fn split_at(&mut self, offset: u64) -> usize {
        let index = self.0.partition_point(|span| span.end <= offset);
        let start = index.checked_sub(1).map_or(0, |before| self.0[before].end);
        if start == offset {
            return index;
        }
        let front = Span { end: offset, stamps: self.0[index].stamps.clone() };
        self.0.insert(index, front);
        index + 1
    }
}

fn merge(neighbours: &[Span]) -> Option<Span> {
    let (last, others) = neighbours.split_last()?;
    let mut merged = last.clone();
    others.iter().flat_map(|span| &span.stamps).for_each(|&stamp| merged.add(stamp));
    Some(merged)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn latest_conflict(uses: &Uses, range: Range<u64>, write: bool) -> u64 {
        let mut latest = 0;
        uses.conflicts(range, write, |_, tick| latest = latest.max(tick));
        latest
    }

    /// Runs random accesses beside a per-byte model, and gives each pair of answers to `check`.
    fn compare_with_model(bytes: u64, longest: u64, check: impl Fn(u64, u64)) -> Uses {
        let mut random = fastrand::Rng::with_seed(bytes);
        let mut uses = Uses::new(bytes);
        let mut model = vec![(0, 0); bytes as usize];
        for tick in 1..6000 {
            let start = random.u64(..bytes);
            let range = start..(start + random.u64(1..=longest)).min(bytes);
            let write = random.bool();
            let cells = &mut model[range.start as usize..range.end as usize];
            let exact = cells.iter().map(|&(used, written)| if write { used } else { written });
            check(latest_conflict(&uses, range.clone(), write), exact.max().unwrap());
            cells.iter_mut().for_each(|cell| *cell = (tick, if write { tick } else { cell.1 }));
            uses.record(range, write, random.u32(..3), tick);
        }
        uses
    }

    #[test]
    fn few_views_are_tracked_exactly() {
        compare_with_model(64, 64, |found, exact| assert_eq!(found, exact));
    }

    #[test]
    fn a_streak_agrees_with_recording_each_use() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut streaked, mut general) = (Uses::new(8), Uses::new(8));
        streaked.record(0..8, false, 0, 1);
        general.record(0..8, false, 0, 1);
        let mut stamp = streaked.only_stamp().unwrap();
        for tick in 2..200 {
            let write = random.bool();
            assert_eq!(stamp.take(write, tick), latest_conflict(&general, 0..8, write));
            general.record(0..8, write, 0, tick);
        }
        streaked.record_whole(stamp);
        for write in [false, true] {
            assert_eq!(
                latest_conflict(&streaked, 0..8, write),
                latest_conflict(&general, 0..8, write)
            );
        }
        streaked.record(0..8, false, 1, 200);
        general.record(0..4, false, 0, 200);
        assert!(streaked.only_stamp().is_none() && general.only_stamp().is_none());
    }

    #[test]
    fn many_views_stay_bounded_and_lose_no_conflict() {
        let uses = compare_with_model(100_000, 8, |found, exact| assert!(found >= exact));
        assert!(uses.0.len() <= MAX_SPANS);
    }
}
