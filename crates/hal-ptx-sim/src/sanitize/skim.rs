//! Reads of shared memory that cannot race with anything so far, and are only noted.

use hal_ptx_ir::semantics::WARP_SIZE;

use super::shadow::Stamp;
use super::{BlockShadow, Origin};
use crate::decode::op::Access;
use crate::run::Run;

/// So many are entered in the cells, write or no write.
const MOST_SKIMS: usize = 4096;

/// A whole warp's read.
pub(super) struct Skim {
    /// That of lane 0.
    stamp: Stamp,
    bytes: u32,
    /// In all of the block's shared memory.
    offsets: [u32; WARP_SIZE],
}

impl BlockShadow {
    /// Enters the reads that a write could still race with.
    #[inline]
    pub(super) fn enter_skims(&mut self) {
        let floor = self.order.floor();
        for Skim { stamp, bytes, offsets } in self.skims.iter().filter(|it| it.stamp.time >= floor)
        {
            let matters = |it: &Stamp| it.block == stamp.block && it.time >= floor;
            for (thread, &offset) in (stamp.thread..).zip(offsets) {
                for cell in self.shared.cells(offset.into(), *bytes) {
                    cell.reads.add(Stamp { thread, ..*stamp }, matters);
                }
            }
        }
        self.skims.clear();
    }
}

impl Run<'_> {
    /// Notes a read at `start` plus each offset, if all that it reads is settled and defined.
    #[inline(always)]
    pub(crate) fn skim(&mut self, access: &Access, start: u64, offsets: &[u64; WARP_SIZE]) -> bool {
        let (block, bytes) = (self.commons.number as u32, 4 * access.values.len() as u32);
        let has_address = self.undefined(access.address.base, u32::MAX).lanes == 0;
        let Some(shadow) = &mut self.commons.shadow else { return true };
        if !has_address || shadow.last_write >= shadow.order.floor() || shadow.in_flight > 0 {
            return false;
        }
        let mut is_defined = |offset: &u64| {
            let cells = shadow.shared.cells(start + offset, bytes);
            cells.iter().all(|cell| cell.origin_in(block) == Origin::DEFINED)
        };
        if shadow.defined_bytes < self.context.shared_bytes && !offsets.iter().all(&mut is_defined)
        {
            return false;
        }
        let is_stale =
            shadow.skims.last().is_some_and(|last| last.stamp.time < shadow.order.floor());
        if is_stale || shadow.skims.len() == MOST_SKIMS {
            shadow.enter_skims();
        }
        let (time, thread) = (shadow.order.now(), (self.warp.index * WARP_SIZE) as u16);
        let stamp = Stamp { block, time, pc: self.pc, thread, ..Stamp::default() };
        let mut skim = Skim { stamp, bytes, offsets: [0; WARP_SIZE] };
        for (to, offset) in skim.offsets.iter_mut().zip(offsets) {
            *to = (start + offset) as u32;
        }
        shadow.skims.push(skim);
        true
    }
}
