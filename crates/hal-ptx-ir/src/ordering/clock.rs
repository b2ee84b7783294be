//! The happens-before relation among the threads of one cluster, and what they know of other clusters.
//!
//! A full vector clock for each thread would cost 4 MiB a block, so the common cases are kept
//! apart: one time for barriers of the whole block, and one for each warp's own barriers.

use super::access::{Scope, Stamp};
use super::publication::Publications;
use super::{Geometry, Tool};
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
    /// For shared and for global memory, such times for the writes that a proxy fence has followed.
    proxy_times: [Vec<u32>; 2],
    /// What has come through flags in global memory.
    pub(super) published: Publications,
    /// What has been observed there, and needs a fence with the scope of the device to be acquired.
    pub(super) observed: Publications,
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
    /// Makes it cover all that `other` does.
    #[inline]
    pub(super) fn join(&mut self, other: &Self) {
        join_times(&mut self.times, &other.times);
        join_times(&mut self.strong_times, &other.strong_times);
        self.join_lasting(other);
    }

    fn has_lasting_parts(&self) -> bool {
        !(self.proxy_times.iter().all(Vec::is_empty)
            && self.published.is_empty()
            && self.observed.is_empty())
    }

    /// Joins only the parts that a new epoch does not imply.
    #[inline]
    fn join_lasting(&mut self, other: &Self) {
        for (times, others) in self.proxy_times.iter_mut().zip(&other.proxy_times) {
            join_times(times, others);
        }
        self.published.join(&other.published);
        self.observed.join(&other.observed);
    }

    /// Makes it cover the strong accesses that each warp made before its time in `times`.
    pub(super) fn cover_strong_accesses(&mut self, times: &[u32]) {
        join_times(&mut self.strong_times, times);
    }

    #[inline]
    fn covers<T: Tool>(&self, earlier: &Stamp<T>, distance: Scope) -> bool {
        let covers = |times: &[u32], index: usize| {
            distance != Scope::Device && times.get(index).is_some_and(|&known| earlier.time < known)
        };
        covers(&self.times, earlier.thread.into())
            || (earlier.strength.is_strong() && covers(&self.strong_times, earlier.warp()))
            || is_published(earlier, &self.published, distance)
    }
}

/// Whether some publications release an access to a thread that is so far from it.
#[inline]
fn is_published<T: Tool>(access: &Stamp<T>, publications: &Publications, distance: Scope) -> bool {
    publications.get(access.cluster).is_some_and(|publication| {
        let times = publication.times.get(access.warp());
        times.is_some_and(|times| access.time < times[distance as usize])
            || (access.strength.is_strong() && access.time < publication.strong_time)
    })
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
    /// What they have observed of their own cluster, which any fence acquires.
    observed: Clock,
}

#[derive(Debug)]
pub(super) struct HappensBefore {
    cluster: u32,
    geometry: Geometry,
    now: u32,
    /// When the whole cluster last synchronised, if it is one block.
    epoch: u32,
    /// This is empty if the relation is not tracked, and every release and acquire then does nothing.
    warps: Vec<WarpView>,
    /// Whether some warp may know more than the next epoch implies.
    has_lasting_knowledge: bool,
}

impl HappensBefore {
    pub(super) fn new(geometry: Geometry) -> Self {
        Self { warps: vec![WarpView::default(); geometry.warps()], ..Self::disabled(geometry) }
    }

    /// Time starts at 1, so that a stamp with time 0 stands for no access.
    pub(super) fn disabled(geometry: Geometry) -> Self {
        Self {
            cluster: 0,
            geometry,
            now: 1,
            epoch: 1,
            warps: Vec::new(),
            has_lasting_knowledge: false,
        }
    }

    pub(super) fn restart(&mut self, cluster: u32) {
        self.cluster = cluster;
        self.now = 1;
        self.epoch = 1;
        self.warps.fill_with(WarpView::default);
        self.has_lasting_knowledge = false;
    }

    #[inline]
    pub(super) fn is_tracked(&self) -> bool {
        !self.warps.is_empty()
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

    /// The narrowest scope that has both the thread of an access and a thread of this cluster.
    #[inline]
    pub(super) fn distance<T: Tool>(&self, earlier: &Stamp<T>, thread: usize) -> Scope {
        let block_of = |warp: usize| self.geometry.block_of(warp);
        if earlier.cluster != self.cluster {
            Scope::Device
        } else if block_of(earlier.warp()) != block_of(thread / WARP_SIZE) {
            Scope::Cluster
        } else {
            Scope::Block
        }
    }

    /// Whether an access happens before what `thread` does now. It does if the relation is not tracked.
    #[inline]
    pub(super) fn precedes<T: Tool>(&self, earlier: &Stamp<T>, thread: usize) -> bool {
        let Some(view) = self.warps.get(thread / WARP_SIZE) else { return true };
        let time = earlier.time;
        let is_ordered_in_warp = || {
            let partial = view.partial_syncs.as_ref();
            earlier.lane() == thread % WARP_SIZE
                || time < view.last_full_sync
                || partial.is_some_and(|known| time < known[thread % WARP_SIZE][earlier.lane()])
        };
        let is_ordered_here = earlier.cluster == self.cluster
            && (time < self.epoch
                || (earlier.warp() == thread / WARP_SIZE && is_ordered_in_warp()));
        is_ordered_here || view.acquired.covers(earlier, self.distance(earlier, thread))
    }

    /// Whether an access would happen before what `thread` does now, if that had acquired all that it has
    /// observed.
    pub(super) fn is_observed<T: Tool>(&self, earlier: &Stamp<T>, thread: usize) -> bool {
        let view = &self.warps[thread / WARP_SIZE];
        let distance = self.distance(earlier, thread);
        view.observed.covers(earlier, distance)
            || is_published(earlier, &view.acquired.observed, distance)
    }

    /// For each warp of the cluster, the time before which some access of it is known to `warp`.
    pub(super) fn known_times(&self, warp: usize) -> impl Iterator<Item = u32> {
        let Clock { times, published, .. } = &self.warps[warp].acquired;
        let own = published.get(self.cluster);
        (0..self.warps.len()).map(move |other| {
            let lanes = times.get(other * WARP_SIZE..(other + 1) * WARP_SIZE).unwrap_or_default();
            let is_same_block = self.geometry.block_of(other) == self.geometry.block_of(warp);
            let distance = if is_same_block { Scope::Block } else { Scope::Cluster };
            let through_flags = own.map_or(0, |own| own.times[other][distance as usize]);
            let least = if other == warp { self.now } else { self.epoch.max(through_flags) };
            lanes.iter().copied().fold(least, u32::max)
        })
    }

    /// What a warp has acquired, for a flag to add to or to pass on.
    pub(super) fn acquired(&mut self, warp: usize) -> &mut Clock {
        self.has_lasting_knowledge = true;
        &mut self.warps[warp].acquired
    }

    /// What a warp has only observed of its own cluster.
    pub(super) fn observed(&mut self, warp: usize) -> &mut Clock {
        self.has_lasting_knowledge = true;
        &mut self.warps[warp].observed
    }

    /// Acquires what a warp has observed within a scope.
    pub(super) fn acquire_observed(&mut self, warp: usize, scope: Scope) {
        let WarpView { acquired, observed, .. } = &mut self.warps[warp];
        acquired.join(&std::mem::take(observed));
        if scope == Scope::Device {
            acquired.published.join(&std::mem::take(&mut acquired.observed));
        }
    }

    /// Lets the async proxy see the writes that some lanes know of, in global memory or else in shared.
    pub(super) fn fence_proxy(&mut self, warp: usize, mask: Mask, is_global: bool) {
        if !self.is_tracked() {
            return;
        }
        let mut known = Clock::default();
        self.release(warp, mask, &mut known);
        for time in &mut known.times {
            *time = self.epoch.max(*time);
        }
        join_times(&mut self.acquired(warp).proxy_times[usize::from(is_global)], &known.times);
    }

    /// Whether a proxy fence comes between a write of this cluster and what `thread` does now.
    pub(super) fn is_proxy_fenced<T: Tool>(
        &self,
        write: &Stamp<T>,
        thread: usize,
        is_global: bool,
    ) -> bool {
        let times = &self.warps[thread / WARP_SIZE].acquired.proxy_times[usize::from(is_global)];
        times.get(usize::from(write.thread)).is_some_and(|&fenced| write.time < fenced)
    }

    /// Orders all that the cluster has done before all that it does next.
    #[inline]
    pub(super) fn start_epoch(&mut self) {
        self.epoch = self.tick();
        if std::mem::take(&mut self.has_lasting_knowledge) {
            self.pool_lasting_knowledge();
        }
    }

    #[cold]
    fn pool_lasting_knowledge(&mut self) {
        let mut acquired = Clock::default();
        let mut observed = Clock::default();
        for view in &self.warps {
            acquired.join_lasting(&view.acquired);
            observed.join_lasting(&view.observed);
        }
        for view in &mut self.warps {
            view.acquired.clone_from(&acquired);
            view.observed.clone_from(&observed);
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

    #[inline]
    pub(super) fn acquire(&mut self, warp: usize, clock: &Clock) {
        if let Some(view) = self.warps.get_mut(warp) {
            view.acquired.join(clock);
            self.has_lasting_knowledge |= clock.has_lasting_parts();
        }
    }
}
