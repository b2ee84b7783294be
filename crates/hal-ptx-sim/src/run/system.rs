//! The functions that a driver gives kernels: `printf`, `malloc`, `free` and `assert`.

use hal_ptx_ir::PtxBugClass::OutOfBounds;
use hal_ptx_ir::finding::quoted;
use hal_ptx_ir::semantics::{Mask, lanes};

use super::executor::Executor;
use crate::decode::op::{Call, SystemCall};
use crate::finding::RunResult;
use crate::memory::Heap;
use crate::sanitize::Origin;

/// A longer string is cut.
const MAX_STRING_BYTES: u64 = 1 << 20;

impl Executor<'_> {
    pub(super) fn system_call(
        &mut self,
        function: SystemCall,
        call: &Call,
        active: Mask,
    ) -> RunResult {
        if !matches!(function, SystemCall::ReportIndex) {
            self.count_change();
        }
        for lane in lanes(active) {
            let argument = |index: usize| {
                call.arguments.get(index).map_or(0, |&storage| self.read_storage(storage, lane))
            };
            let [first, second, third] = [0, 1, 2].map(argument);
            let result = match function {
                SystemCall::Printf => self.printf(lane, first, second)?,
                SystemCall::Malloc => {
                    self.context.machine.heap.malloc(first, self.sanitizer.is_some())
                }
                SystemCall::Free => {
                    self.free(lane, first)?;
                    0
                }
                SystemCall::ReportIndex => {
                    // Other lanes would repeat the finding.
                    return self.report_index(lane, first, second as u32, third as u32);
                }
                SystemCall::AssertFail => {
                    let condition = quoted(&self.read_string(lane, first)?);
                    let file = self.read_string(lane, second)?;
                    let source = quoted(&format!("{file}:{}", third as u32));
                    return Err(self
                        .abort(lane, format_args!("fails the assertion {condition} of {source}")));
                }
            };
            for &storage in &call.results {
                self.write_storage(storage, lane, result);
                self.set_origin_of_storage(storage, lane, Origin::DEFINED);
            }
        }
        Ok(())
    }

    fn free(&mut self, lane: usize, address: u64) -> RunResult {
        if address != 0 && !self.context.machine.heap.free(address) {
            let does = format_args!("frees {address:#x}, which is no block from `malloc`,");
            return Err(self.fault(OutOfBounds, lane, does));
        }
        self.cluster.allocations.remove(&Heap::region_of(address));
        Ok(())
    }

    /// Reads the C string at a generic address.
    pub(super) fn read_string(&mut self, lane: usize, address: u64) -> RunResult<String> {
        let mut bytes = Vec::new();
        for offset in 0..MAX_STRING_BYTES {
            match self.read_generic(lane, address.wrapping_add(offset), 1)? {
                0 => break,
                byte => bytes.push(byte as u8),
            }
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
