//! `cp.async` and `mbarrier`. A copy is made at once, and the sanitizer sees to it that no thread
//! counts on that.

use hal_ptx_ir::ir::{Opcode, Space};
use hal_ptx_ir::ordering::{MbarrierOp, partition};
use hal_ptx_ir::semantics::{Mask, first_lane, lanes};

use super::executor::Executor;
use super::window::Intent;
use crate::decode::op::{AsyncCopy, Mbarrier};
use crate::finding::RunResult;
use crate::row::Row;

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
        while self.next_window(&mut cursor, Intent::write(Space::Shared, copy.bytes))? {
            if self.sanitizer.is_some() {
                self.check_copy_destination(&cursor, words);
            }
            for (skip, word) in (0..).step_by(4).zip(words) {
                cursor.scatter(skip, 4, word);
            }
            self.note_change(&cursor);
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

    pub(super) fn mbarrier(&mut self, mbarrier: &Mbarrier, active: Mask) -> RunResult {
        let form = &mbarrier.form;
        let is_wait = matches!(form.opcode, Opcode::MbarrierTestWait | Opcode::MbarrierTryWait);
        let update = MbarrierOp::of(form);
        let warp = self.warp.index;
        let operands = *self.row(mbarrier.operand);
        let mut cursor = self.open_access(&mbarrier.address, active);
        if is_wait {
            self.warp.spin.note_poll(cursor.address(first_lane(active)));
        }
        while self.next_window(&mut cursor, Intent::write(mbarrier.address.space, 8))? {
            let ordering = &mut self.block.ordering;
            let mut results = Row::default();
            for (address, mask) in partition(cursor.lanes, |lane| cursor.shadow_address(lane)) {
                if let Some(update) = update {
                    ordering.update_mbarrier(warp, mask, address, update, &operands, &mut results);
                } else if is_wait {
                    for lane in
                        lanes(ordering.test_mbarrier(warp, mask, address, form, &operands).passed)
                    {
                        results[lane] = 1;
                    }
                }
            }
            self.set(mbarrier.result, cursor.lanes, &results);
            if update.is_some() {
                self.note_change(&cursor);
            }
        }
        Ok(())
    }
}
