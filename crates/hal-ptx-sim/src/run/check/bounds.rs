//! Words an index that translated code has found to be out of bounds.

use hal_ptx_ir::PtxBugClass::OutOfBounds;

use crate::finding::{Finding, RunResult};
use crate::run::executor::Executor;

impl Executor<'_> {
    /// `action` is the address of a string that says what the thread does.
    pub(in crate::run) fn report_index(
        &mut self,
        lane: usize,
        action: u64,
        index: u32,
        length: u32,
    ) -> RunResult {
        if !self.sanitizer.as_mut().is_some_and(|it| it.warnings.is_first_at(self.pc)) {
            return Ok(());
        }
        let action = self.read_string(lane, action)?.replace(char::is_control, "\u{fffd}");
        let subject =
            format!("{} at {}", action.split_once(' ').map_or("", |(_, it)| it), self.location());
        // An index this large is nearly always a negative number, or a difference that has wrapped round.
        let signed = index.cast_signed();
        let index = if signed < 0 { format!("{index} ({signed})") } else { index.to_string() };
        let message = format!(
            "{} {action} at {}, where the index is {index} and the length {length}",
            self.thread_name(lane),
            self.location(),
        );
        if let Some(sanitizer) = &mut self.sanitizer {
            sanitizer.warnings.add(subject, Finding::new(OutOfBounds, self.pc, message));
        }
        Ok(())
    }
}
