//! What the executor counts for a profile. Without one, none of this has any effect.

use hal_ptx_ir::ir::Space;
use hal_ptx_ir::ordering::Extent;
use hal_ptx_ir::semantics::Mask;
use hal_ptx_ir::semantics::traffic::{SECTOR_BYTES, bank_turns, distinct};

use super::executor::Executor;
use super::window::{Cursor, Intent, Piece};
use crate::decode::op::Kind;
use crate::profile::{Counts, Work};
use crate::row::{Row, Slot};

impl Executor<'_> {
    fn counts(&mut self) -> Option<&mut Counts> {
        self.counts.as_mut()?.get_mut(self.pc as usize)
    }

    /// Counts the instruction that some lanes have reached, whose own guard is given.
    pub(super) fn count_instruction(
        &mut self,
        work: Work,
        guard: Option<(Slot, bool)>,
        present: Mask,
    ) {
        let active = present & guard.map_or(Mask::MAX, |guard| self.lanes_passing(guard));
        let live = self.cluster.ordering.live_lanes(self.warp.index);
        let Some(counts) = self.counts() else { return };
        let threads = u64::from(active.count_ones());
        counts.instructions += 1;
        counts.divergent_instructions += u64::from(present != live);
        match work {
            _ if active == 0 => {}
            Work::Branch => counts.divergent_branches += u64::from(active != present),
            Work::Barrier => counts.barriers += 1,
            Work::Matrix(operations) => counts.matrix_operations += operations,
            Work::Float(operations) => counts.float_operations += operations * threads,
            Work::Integer(operations) => counts.integer_operations += operations * threads,
            Work::Other => {}
        }
    }

    /// Counts a jump through a table whose lanes part.
    pub(super) fn count_divergent_switch(&mut self) {
        if let Some(counts) = self.counts() {
            counts.divergent_branches += 1;
        }
    }

    /// Counts the access of a cursor's lanes.
    #[inline(always)]
    pub(super) fn count_access(&mut self, cursor: &Cursor, intent: Intent) {
        if self.counts.is_some() {
            self.count_request(cursor, intent);
        }
    }

    #[inline(never)]
    fn count_request(&mut self, cursor: &Cursor, intent: Intent) {
        let is_atomic = matches!(self.context.code.ops[self.pc as usize].kind, Kind::Atomic(_));
        let Some(counts) = self.counts() else { return };
        let addresses = Row::from_fn(|lane| cursor.address(lane));
        match cursor.window.space.storage() {
            Space::Global => {
                let traffic = match (is_atomic, intent.writes) {
                    (true, _) => &mut counts.global_atomics,
                    (false, true) => &mut counts.global_stores,
                    (false, false) => &mut counts.global_loads,
                };
                // An access is aligned to its size, so it lies in one sector and overlaps no other in part.
                traffic.requests.add_request(intent.align);
                traffic.bytes +=
                    intent.bytes * distinct(cursor.lanes, |lane| addresses[lane]).len() as u64;
                traffic.sectors +=
                    distinct(cursor.lanes, |lane| addresses[lane] / SECTOR_BYTES).len() as u64;
            }
            Space::Shared => {
                let turns = bank_turns(cursor.lanes, &addresses, intent.bytes as u32);
                counts.shared.requests.add_request(intent.bytes);
                counts.shared.bank_conflicts +=
                    turns.map(|turns| u64::from(turns - 1)).sum::<u64>();
            }
            // The arguments of calls stay in registers on a GPU.
            Space::Local if intent.space != Space::Param => counts.local_requests += 1,
            _ => {}
        }
    }

    /// Counts what a bulk copy reads, or else what it writes.
    pub(super) fn count_pieces(&mut self, pieces: &[Piece], writes: bool) {
        let (Some(counts), Some(first)) = (self.counts(), pieces.first()) else { return };
        if first.window.space != Space::Global {
            counts.shared.requests.bulk += 1;
            return;
        }
        let traffic = if writes { &mut counts.global_stores } else { &mut counts.global_loads };
        traffic.requests.bulk += 1;
        let mut next_sector = 0;
        for Extent { address, bytes, .. } in Extent::merge(pieces.iter().map(Piece::extent)) {
            let end_sector = (address + u64::from(bytes)).div_ceil(SECTOR_BYTES);
            traffic.bytes += u64::from(bytes);
            traffic.sectors += end_sector - next_sector.max(address / SECTOR_BYTES);
            next_sector = end_sector;
        }
    }
}
