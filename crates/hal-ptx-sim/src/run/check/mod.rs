//! What the executor does for the sanitizer. Without one, none of this has any effect.

mod bounds;
mod memory;
mod race;
mod transfer;
mod undefined;

use hal_ptx_ir::PtxBugClass::{self, WarpMask};
use hal_ptx_ir::ordering::Fence;
use hal_ptx_ir::semantics::Mask;

use super::executor::Executor;
use crate::finding::Finding;

impl Executor<'_> {
    /// Notes that something has changed which a loop could be waiting for.
    #[inline]
    pub(super) fn count_change(&mut self) {
        if let Some(sanitizer) = &mut self.sanitizer {
            sanitizer.changes += 1;
        }
    }

    pub(super) fn record_fence(&mut self, fence: Fence, active: Mask) {
        if self.sanitizer.is_some() {
            self.cluster.ordering.fence(self.warp.index, active, fence);
        }
    }

    /// Finds one of the `exited` lanes that stored something in code which comes after the operation
    /// `pc`. Returns the lane and its store.
    pub(super) fn find_skipping_lane(&mut self, pc: u32, exited: Mask) -> Option<(usize, u32)> {
        let reachability = &mut self.sanitizer.as_mut()?.reachability;
        let mut stores = self.warp.shadow.as_ref()?.last_stores.of(exited);
        stores.find(|&(_, store)| reachability.strictly_precedes(self.context.code, pc, store))
    }

    /// Reports a member of this collective that has not just exited, but has skipped it and gone on.
    pub(super) fn check_exited_members(&mut self, members: Mask, exited: Mask) {
        let Some((lane, store)) = self.find_skipping_lane(self.pc, exited) else { return };
        if !self.accepts_finding(WarpMask, store) {
            return;
        }
        let thread = self.thread_name(lane);
        let here = self.location();
        let there = self.context.location(store);
        let message = format!(
            "the mask {members:#010x} at {here} names {thread}, which skips it to go on at {there}"
        );
        let finding = Finding::new(WarpMask, self.pc, message);
        self.add_finding(finding.with_related(store, format!("{thread} goes on here")), None);
    }

    /// Whether a finding about this operation and another would be new.
    fn accepts_finding(&self, class: PtxBugClass, other_pc: u32) -> bool {
        self.sanitizer.as_ref().is_some_and(|it| it.findings.accepts(class, self.pc, other_pc))
    }

    /// `variable` is the address of the variable or buffer that it is about.
    fn add_finding(&mut self, finding: Finding, variable: Option<u64>) {
        if let Some(sanitizer) = &mut self.sanitizer {
            sanitizer.findings.add(finding, variable);
        }
    }
}
