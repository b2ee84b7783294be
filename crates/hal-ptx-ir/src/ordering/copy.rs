//! The groups in which a thread waits for its asynchronous copies.
//!
//! A `cp.async` lands when its thread waits for its group, or when any thread waits for the phase of an
//! `mbarrier` that tracks it. A bulk store to global memory has groups of its own, and can be waited for in
//! two steps: until it has read its source, and until it has written.

use super::hazard::HazardKind;
use super::transfer::Transfer;
use super::{Cluster, Grid, Tool};
use crate::semantics::{Mask, WARP_SIZE, lanes};

/// A copy that has been started.
#[derive(Debug)]
pub(super) struct InFlight<T: Tool> {
    pub(super) transfer: Transfer<T>,
    /// How many groups its thread had committed before. A copy that signals an `mbarrier` itself is in none.
    pub(super) group: Option<u32>,
}

/// The groups of a warp's lanes, for one kind of copy.
#[derive(Debug, Default)]
pub(super) struct CopyGroups<T: Tool> {
    /// The copies that no `mbarrier` tracks.
    in_flight: Vec<InFlight<T>>,
    /// How many groups each lane has committed. The counts wrap.
    committed: [u32; WARP_SIZE],
}

impl<T: Tool> CopyGroups<T> {
    pub(super) fn clear(&mut self) {
        self.in_flight.clear();
    }

    pub(super) fn transfers(&self) -> impl Iterator<Item = &Transfer<T>> {
        self.in_flight.iter().map(|copy| &copy.transfer)
    }

    /// Removes the copies of some lanes, for an `mbarrier` to track.
    pub(super) fn take(&mut self, lanes: Mask) -> impl Iterator<Item = InFlight<T>> {
        let is_taken = move |copy: &mut InFlight<T>| {
            lanes >> (copy.transfer.actor.thread % WARP_SIZE) & 1 != 0
        };
        self.in_flight.extract_if(.., is_taken)
    }

    /// Takes back a copy whose `mbarrier` is gone.
    pub(super) fn give_back(&mut self, copy: InFlight<T>) {
        self.in_flight.push(copy);
    }

    fn start(&mut self, transfer: Transfer<T>) {
        let group = Some(self.committed[transfer.actor.thread % WARP_SIZE]);
        self.in_flight.push(InFlight { transfer, group });
    }

    fn commit(&mut self, mask: Mask) {
        for lane in lanes(mask) {
            self.committed[lane] = self.committed[lane].wrapping_add(1);
        }
    }

    /// A test for the copies of some lanes that are in a committed group, but not in the `newest` few.
    fn due(
        &self,
        warp: usize,
        lanes: Mask,
        newest: u32,
    ) -> impl Fn(&mut InFlight<T>) -> bool + use<T> {
        let committed = self.committed;
        move |copy| {
            let thread = copy.transfer.actor.thread;
            let age = |group: u32| committed[thread % WARP_SIZE].wrapping_sub(group);
            thread / WARP_SIZE == warp
                && lanes >> (thread % WARP_SIZE) & 1 != 0
                && copy.group.is_some_and(|group| age(group) > newest)
        }
    }
}

impl<T: Tool> Cluster<T> {
    /// Adds a `cp.async` to its thread's open group.
    #[inline]
    pub fn start_copy(&mut self, transfer: Transfer<T>) {
        self.warps[transfer.actor.thread / WARP_SIZE].copies.start(transfer);
    }

    /// How many of a warp's copies are in flight and tracked by no `mbarrier`.
    pub fn copies_in_flight(&self, warp: usize) -> usize {
        let warp = &self.warps[warp];
        warp.copies.in_flight.len() + warp.bulk_stores.in_flight.len()
    }

    /// Runs `cp.async.commit_group`.
    pub fn commit_copies(&mut self, warp: usize, mask: Mask) {
        self.warps[warp].copies.commit(mask);
    }

    /// Runs `cp.async.wait_group`, which lands all committed groups but the `newest` few. Returns the
    /// copies that have landed.
    pub fn wait_for_copies(&mut self, warp: usize, lanes: Mask, newest: u32) -> Vec<Transfer<T>> {
        let copies = &mut self.warps[warp].copies;
        let is_due = copies.due(warp, lanes, newest);
        // A copy that an `mbarrier` tracks is still in its group too.
        let tracked = self.mbarriers.values_mut().flat_map(|mbarrier| mbarrier.copy_lists());
        let mut due = Vec::new();
        for list in tracked.chain([&mut copies.in_flight]) {
            due.extend(list.extract_if(.., &is_due).map(|copy| copy.transfer));
        }
        for transfer in &mut due {
            self.land(transfer, transfer.actor.thread, None);
        }
        due
    }

    /// Adds a bulk store to its thread's open group.
    pub fn start_bulk_store(&mut self, transfer: Transfer<T>) {
        self.pin(&transfer.sources);
        self.warps[transfer.actor.thread / WARP_SIZE].bulk_stores.start(transfer);
    }

    /// Runs `cp.async.bulk.commit_group`.
    pub fn commit_bulk_stores(&mut self, warp: usize, mask: Mask) {
        self.warps[warp].bulk_stores.commit(mask);
    }

    /// Runs `cp.async.bulk.wait_group.read`, and calls `read` for each store that now reads its source.
    pub fn drain_bulk_stores(
        &mut self,
        warp: usize,
        lanes: Mask,
        newest: u32,
        mut read: impl FnMut(&mut T::Payload),
    ) {
        let stores = &mut self.warps[warp].bulk_stores;
        let is_due = stores.due(warp, lanes, newest);
        for mut store in stores.in_flight.extract_if(.., is_due).collect::<Vec<_>>() {
            let waiter = store.transfer.actor.thread;
            self.unpin(&mut store.transfer, waiter);
            read(&mut store.transfer.payload);
            self.warps[warp].drained_stores.push(store);
        }
    }

    /// Runs the rest of a `cp.async.bulk.wait_group` that has no `.read`. Returns the stores that have landed.
    pub fn land_bulk_stores(
        &mut self,
        mut grid: Option<&mut Grid<T>>,
        warp: usize,
        lanes: Mask,
        newest: u32,
    ) -> Vec<Transfer<T>> {
        let is_due = self.warps[warp].bulk_stores.due(warp, lanes, newest);
        let due = self.warps[warp].drained_stores.extract_if(.., is_due);
        let mut due: Vec<_> = due.map(|store| store.transfer).collect();
        for transfer in &mut due {
            self.land(transfer, transfer.actor.thread, grid.as_deref_mut());
        }
        due
    }

    /// Takes the bulk stores that are left when all threads have exited, in their order. They still complete,
    /// but nothing in the launch can count on that, so their cells stay in flight.
    pub fn take_bulk_stores(&mut self) -> Vec<Transfer<T>> {
        let mut left = Vec::new();
        for warp in &mut self.warps {
            left.append(&mut warp.drained_stores);
            left.append(&mut warp.bulk_stores.in_flight);
        }
        for store in left.iter().filter(|store| !store.transfer.sources.is_empty()) {
            self.add_hazard(HazardKind::AbandonedCopy, store.transfer.actor, None);
        }
        left.into_iter().map(|store| store.transfer).collect()
    }
}
