//! Asynchronous copies into shared memory.
//!
//! A tool records a copy's write with [`Write::Copy`](super::Write::Copy), which leaves its cells in
//! flight, and then hands over a [`Transfer`]. That lands when its thread waits for its group, or when
//! any thread waits for the phase of an `mbarrier` that tracks it.

use super::access::WriteMarks;
use super::{Block, Tool};
use crate::semantics::{Mask, WARP_SIZE, lanes};

/// One thread's asynchronous copy.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// The index in its block of the thread that started it.
    pub thread: usize,
    /// The region of shared memory that it goes to.
    pub region: usize,
    /// The address in that region.
    pub address: u64,
    /// How many bytes it writes.
    pub bytes: u32,
}

/// A transfer that has been started.
#[derive(Clone, Copy, Debug)]
pub(super) struct InFlight {
    pub(super) transfer: Transfer,
    /// For `cp.async`, how many groups its thread had committed before. Bulk copies are in no group.
    pub(super) group: Option<u32>,
}

/// The `cp.async` groups of a warp's lanes.
#[derive(Debug, Default)]
pub(super) struct CopyGroups {
    /// The copies that no `mbarrier` tracks.
    in_flight: Vec<InFlight>,
    /// How many groups each lane has committed. The counts wrap.
    committed: [u32; WARP_SIZE],
}

impl CopyGroups {
    pub(super) fn clear(&mut self) {
        self.in_flight.clear();
    }

    /// Removes the copies of some lanes, for an `mbarrier` to track.
    pub(super) fn take(&mut self, lanes: Mask) -> impl Iterator<Item = InFlight> {
        let is_taken =
            move |copy: &mut InFlight| lanes >> (copy.transfer.thread % WARP_SIZE) & 1 != 0;
        self.in_flight.extract_if(.., is_taken)
    }
}

impl<T: Tool> Block<T> {
    /// Adds a `cp.async` to its thread's open group.
    #[inline]
    pub fn start_copy(&mut self, transfer: Transfer) {
        let copies = &mut self.warps[transfer.thread / WARP_SIZE].copies;
        let group = Some(copies.committed[transfer.thread % WARP_SIZE]);
        copies.in_flight.push(InFlight { transfer, group });
    }

    /// How many of a warp's copies are in flight and tracked by no `mbarrier`.
    pub fn copies_in_flight(&self, warp: usize) -> usize {
        self.warps[warp].copies.in_flight.len()
    }

    /// Runs `cp.async.commit_group`.
    pub fn commit_copies(&mut self, warp: usize, mask: Mask) {
        let committed = &mut self.warps[warp].copies.committed;
        for lane in lanes(mask) {
            committed[lane] = committed[lane].wrapping_add(1);
        }
    }

    /// Runs `cp.async.wait_group`, which lands all committed groups but the `newest` few. Returns the
    /// copies that have landed.
    pub fn wait_for_copies(&mut self, warp: usize, lanes: Mask, newest: u32) -> Vec<Transfer> {
        let CopyGroups { in_flight, committed } = &mut self.warps[warp].copies;
        let is_due = |copy: &mut InFlight| {
            let lane = copy.transfer.thread % WARP_SIZE;
            copy.transfer.thread / WARP_SIZE == warp
                && lanes >> lane & 1 != 0
                && copy.group.is_some_and(|group| committed[lane].wrapping_sub(group) > newest)
        };
        // A copy that an `mbarrier` tracks is still in its group too.
        let tracked = self.mbarriers.values_mut().flat_map(|mbarrier| mbarrier.copy_lists());
        let mut due = Vec::new();
        for list in tracked.chain([in_flight]) {
            due.extend(list.extract_if(.., is_due).map(|copy| copy.transfer));
        }
        for &transfer in &due {
            self.land(transfer, transfer.thread);
        }
        due
    }

    /// Makes a copy count as a store that `waiter` has just made.
    pub(super) fn land(&mut self, transfer: Transfer, waiter: usize) {
        let block = self.id;
        let now = self.order.now();
        let memory = self.shared(transfer.region);
        memory.last_write = now;
        let (cells, cell_bits) = memory.shadow.cells(transfer.address, transfer.bytes);
        for cell in cells.iter_mut().filter(|cell| cell.writes.latest.is_in_flight()) {
            let stamp = &mut cell.writes.latest;
            if usize::from(stamp.thread) != waiter {
                let is_same_warp = stamp.warp() == waiter / WARP_SIZE;
                cell.writers = if is_same_warp { cell.writers } else { 0 };
                stamp.thread = waiter as u16;
            }
            stamp.time = now;
            stamp.marks = (stamp.marks & WriteMarks::HAS_VALUE) | WriteMarks::LANDED;
            if cell.is_clean(block) {
                memory.clean_bytes += u64::from(cell_bits / 8);
            }
        }
    }
}
