//! The happens-before relation among the threads of one block.
//!
//! A full vector clock for each thread would cost 4 MiB a block, so the common cases are kept
//! apart: one time for barriers of the whole block, and one for each warp's own barriers.

use crate::semantics::{Mask, WARP_SIZE, lanes};

/// A time for each lane of a warp.
type LaneTimes = [u32; WARP_SIZE];

/// A vector clock. Each list is empty until something is added to it, and then has its full length.
#[derive(Clone, Debug, Default)]
pub(super) struct Clock {
    /// For each thread, the time before which the clock covers its accesses.
    times: Vec<u32>,
    /// For each warp, such a time for strong accesses alone. The write to a flag comes after its fence,
    /// so `times` does not cover it, and yet it happens before whatever follows a read of that flag.
    strong_times: Vec<u32>,
    /// Whether it also covers all that other blocks have published.
    covers_grid: bool,
}

/// Raises each of `times` to the one beside it in `others`.
fn raise(times: &mut [u32], others: &[u32]) {
    for (time, &other) in times.iter_mut().zip(others) {
        *time = other.max(*time);
    }
}

#[inline]
fn join_times(times: &mut Vec<u32>, others: &[u32]) {
    if times.is_empty() {
        times.extend_from_slice(others);
    } else {
        raise(times, others);
    }
}

impl Clock {
    pub(super) fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    /// Makes it cover all that `other` does.
    #[inline]
    pub(super) fn join(&mut self, other: &Self) {
        join_times(&mut self.times, &other.times);
        join_times(&mut self.strong_times, &other.strong_times);
        self.covers_grid |= other.covers_grid;
    }

    /// For each warp, the latest time of any of its lanes.
    pub(super) fn warp_times(&self) -> impl Iterator<Item = u32> {
        self.times.chunks(WARP_SIZE).map(|warp| warp.iter().copied().fold(0, u32::max))
    }
}

/// What the lanes of one warp know to have happened.
#[derive(Clone, Debug, Default)]
struct WarpView {
    /// When all its lanes last synchronised with each other.
    last_full_sync: u32,
    /// For each lane, what it has learnt of the others since then, if only some have synchronised.
    partial_syncs: Option<Box<[LaneTimes; WARP_SIZE]>>,
    /// What any of its lanes has acquired.
    acquired: Clock,
}

#[derive(Debug)]
pub(super) struct HappensBefore {
    now: u32,
    /// When the whole block last synchronised.
    epoch: u32,
    /// This is empty if the relation is not tracked, and every release and acquire then does nothing.
    warps: Vec<WarpView>,
}

impl HappensBefore {
    /// Time starts at 1, so that a stamp with time 0 stands for no access.
    pub(super) fn new(warps: usize) -> Self {
        Self { now: 1, epoch: 1, warps: vec![WarpView::default(); warps] }
    }

    pub(super) fn disabled() -> Self {
        Self::new(0)
    }

    pub(super) fn restart(&mut self) {
        self.now = 1;
        self.epoch = 1;
        self.warps.fill_with(WarpView::default);
    }

    #[inline]
    pub(super) fn now(&self) -> u32 {
        self.now
    }

    #[inline]
    pub(super) fn epoch(&self) -> u32 {
        self.epoch
    }

    /// Advances time, and returns the new time.
    #[inline]
    pub(super) fn tick(&mut self) -> u32 {
        self.now = self.now.saturating_add(1);
        self.now
    }

    /// Whether an access that `earlier` made at `time` happens before what `thread` does now.
    #[inline]
    pub(super) fn precedes(
        &self,
        earlier: usize,
        time: u32,
        is_strong: bool,
        thread: usize,
    ) -> bool {
        if time < self.epoch || earlier == thread {
            return true;
        }
        let view = &self.warps[thread / WARP_SIZE];
        let is_ordered_in_warp = || {
            let partial = view.partial_syncs.as_ref();
            time < view.last_full_sync
                || partial
                    .is_some_and(|known| time < known[thread % WARP_SIZE][earlier % WARP_SIZE])
        };
        let covers =
            |times: &[u32], index: usize| times.get(index).is_some_and(|&known| time < known);
        (earlier / WARP_SIZE == thread / WARP_SIZE && is_ordered_in_warp())
            || covers(&view.acquired.times, earlier)
            || (is_strong && covers(&view.acquired.strong_times, earlier / WARP_SIZE))
    }

    /// Whether a warp has acquired what other blocks have published.
    #[inline]
    pub(super) fn has_acquired_grid(&self, warp: usize) -> bool {
        self.warps.get(warp).is_some_and(|view| view.acquired.covers_grid)
    }

    pub(super) fn acquire_grid(&mut self, warp: usize) {
        if let Some(view) = self.warps.get_mut(warp) {
            view.acquired.covers_grid = true;
        }
    }

    /// Starts a new epoch.
    #[inline]
    pub(super) fn synchronise_block(&mut self) {
        self.epoch = self.tick();
        if self.warps.iter().any(|view| view.acquired.covers_grid) {
            for view in &mut self.warps {
                view.acquired.covers_grid = true;
            }
        }
    }

    /// Orders what some lanes of a warp have done before what any of them does next.
    #[inline]
    pub(super) fn synchronise_lanes(&mut self, warp: usize, mask: Mask) {
        if self.warps.is_empty() {
            return;
        }
        if mask == Mask::MAX {
            self.warps[warp].last_full_sync = self.tick();
            self.warps[warp].partial_syncs = None;
            return;
        }
        let known = self.pool_knowledge(warp, mask);
        let partial_syncs = self.warps[warp].partial_syncs.get_or_insert_default();
        for lane in lanes(mask) {
            partial_syncs[lane] = known;
        }
    }

    /// What some lanes together know of each lane of their warp, up to a new time.
    fn pool_knowledge(&mut self, warp: usize, mask: Mask) -> LaneTimes {
        let now = self.tick();
        let view = &self.warps[warp];
        let mut known = [view.last_full_sync; WARP_SIZE];
        if let Some(partial_syncs) = &view.partial_syncs {
            for lane in lanes(mask) {
                raise(&mut known, &partial_syncs[lane]);
            }
        }
        for lane in lanes(mask) {
            known[lane] = now;
        }
        known
    }

    /// Adds to a clock what some lanes have done, and all that they know to have happened.
    pub(super) fn release(&mut self, warp: usize, mask: Mask, clock: &mut Clock) {
        if self.warps.is_empty() {
            return;
        }
        let known = self.pool_knowledge(warp, mask);
        clock.times.resize(self.warps.len() * WARP_SIZE, 0);
        clock.join(&self.warps[warp].acquired);
        raise(&mut clock.times[warp * WARP_SIZE..], &known);
    }

    /// Lets a warp know of the strong accesses that each warp made before its time in `times`.
    pub(super) fn acquire_strong_accesses(&mut self, warp: usize, times: &[u32]) {
        if let Some(view) = self.warps.get_mut(warp) {
            join_times(&mut view.acquired.strong_times, times);
        }
    }

    #[inline]
    pub(super) fn acquire(&mut self, warp: usize, clock: &Clock) {
        if let Some(view) = self.warps.get_mut(warp) {
            view.acquired.join(clock);
        }
    }
}
