//! `cp.async` and `mbarrier`. A copy reads global memory when it starts, and writes nothing until some
//! thread has waited for it.

use hal_ptx_ir::ir::{Opcode, Space};
use hal_ptx_ir::ordering::{MbarrierOp, MbarrierUse, Transfer, partition};
use hal_ptx_ir::semantics::{Mask, first_lane, lanes};
use smallvec::{SmallVec, smallvec};

use super::executor::Executor;
use super::window::{Intent, Piece, Window};
use crate::decode::op::{AsyncCopy, Mbarrier};
use crate::finding::RunResult;
use crate::memory::Delivery;
use crate::row::Row;
use crate::sanitize::Simulator;

/// The words of each lane's `cp.async`, which has at most 16 bytes.
type CopiedWords = [Row; 4];

impl Executor<'_> {
    pub(super) fn copy(&mut self, copy: &AsyncCopy, active: Mask) -> RunResult {
        self.require_defined(copy.read, active, "a copy's size");
        let sizes = *self.row(copy.read);
        let mut words = CopiedWords::default();
        for (bytes, mask) in partition(active, |lane| u64::from(sizes[lane] as u32).min(copy.bytes))
        {
            self.read_copy_source(copy, mask, bytes, &mut words)?;
        }
        let words = &words[..copy.bytes as usize / 4];
        let mut cursor = self.open_access(&copy.to, active);
        let intent = Intent::write(Space::Shared, copy.bytes);
        while self.next_window(&mut cursor, intent)? {
            self.count_access(&cursor, intent);
            let sanitizes = self.sanitizer.is_some();
            if sanitizes {
                self.check_copy_destination(&cursor, words);
            }
            for lane in lanes(cursor.lanes) {
                let piece = Piece::of_lane(&cursor, lane, intent);
                let data =
                    words.iter().flat_map(|word| (word[lane] as u32).to_le_bytes()).collect();
                let transfer = Transfer {
                    actor: self.actor(lane),
                    sources: Vec::new(),
                    destinations: if sanitizes {
                        smallvec![piece.extent()]
                    } else {
                        SmallVec::new()
                    },
                    payload: Delivery {
                        data,
                        destinations: smallvec![piece.host()],
                        ..Delivery::default()
                    },
                };
                self.cluster.ordering.start_copy(transfer);
            }
        }
        Ok(())
    }

    /// Reads the first `bytes` of some lanes' copies. The rest of their words stay zero.
    fn read_copy_source(
        &mut self,
        copy: &AsyncCopy,
        mask: Mask,
        bytes: u64,
        words: &mut CopiedWords,
    ) -> RunResult {
        let mut cursor = self.open_access(&copy.from, mask);
        if bytes == 0 {
            return Ok(());
        }
        let intent = Intent { space: Space::Global, bytes, align: copy.bytes, writes: false };
        let element_bytes = if bytes.is_multiple_of(4) { 4 } else { 1 };
        let mut element = Row::default();
        while self.next_window(&mut cursor, intent)? {
            self.count_access(&cursor, intent);
            for skip in (0..bytes).step_by(element_bytes as usize) {
                cursor.gather(skip, element_bytes, &mut element);
                for lane in lanes(cursor.lanes) {
                    words[skip as usize / 4][lane] |= element[lane] << (skip % 4 * 8);
                }
                if self.sanitizer.is_some() {
                    self.check_copy_source(&cursor, skip, element_bytes);
                }
            }
        }
        Ok(())
    }

    /// Writes the bytes of copies that have been waited for.
    pub(super) fn land(&mut self, transfers: Vec<Transfer<Simulator>>) {
        for transfer in transfers {
            transfer.payload.land();
            self.warp.spin.note_change();
            self.count_change();
        }
    }

    /// The use that some lanes make of the object at an offset of a window.
    pub(super) fn mbarrier_use(
        &self,
        window: Window,
        offset: u64,
        lanes: Mask,
    ) -> MbarrierUse<Simulator> {
        let actor = self.actor(first_lane(lanes));
        MbarrierUse { region: window.rank, address: window.shadow_start + offset, actor, lanes }
    }

    pub(super) fn mbarrier(&mut self, mbarrier: &Mbarrier, active: Mask) -> RunResult {
        let form = &mbarrier.form;
        let is_wait = matches!(form.opcode, Opcode::MbarrierTestWait | Opcode::MbarrierTryWait);
        let update = MbarrierOp::of(form);
        let operands = *self.row(mbarrier.operand);
        let mut cursor = self.open_access(&mbarrier.address, active);
        if is_wait {
            self.warp.spin.note_poll(cursor.address(first_lane(active)));
        }
        // A generic address must be one of shared memory too.
        let space = if mbarrier.address.space == Space::Shared {
            Space::Shared
        } else {
            Space::SharedCluster
        };
        while self.next_window(&mut cursor, Intent::write(space, 8))? {
            let mut results = Row::default();
            for (offset, mask) in partition(cursor.lanes, |lane| cursor.offsets[lane]) {
                let user = self.mbarrier_use(cursor.window, offset, mask);
                if let Some(update) = update {
                    self.cluster.ordering.update_mbarrier(user, update, &operands, &mut results);
                    self.note_change(&cursor);
                } else if is_wait {
                    let test = self.cluster.ordering.test_mbarrier(user, form, &operands);
                    results.assign(test.passed, &Row::splat(1));
                    self.land(test.landed);
                }
            }
            self.set(mbarrier.result, cursor.lanes, &results);
        }
        Ok(())
    }
}
