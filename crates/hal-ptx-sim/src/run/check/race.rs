//! Words a race that the model of ordering has found.

use hal_ptx_ir::PtxBugClass::{self, AsyncCopy, MissingBarrierSync};
use hal_ptx_ir::ordering::{Race, RaceKind, Stamp};

use crate::finding::Finding;
use crate::run::executor::Executor;
use crate::run::window::Cursor;
use crate::sanitize::Simulator;

fn verb(stamp: &Stamp<Simulator>, writes: bool) -> &'static str {
    if stamp.is_in_flight() || stamp.is_landed_copy() {
        "starts a copy to"
    } else if !writes {
        "reads"
    } else if stamp.strength.is_atomic() {
        "atomically writes"
    } else {
        "writes"
    }
}

impl Executor<'_> {
    /// Reports a race of the element that lies `skip` bytes into the cursor's access.
    #[cold]
    pub(super) fn report_race(&mut self, race: &Race<Simulator>, cursor: &Cursor, skip: u64) {
        let Race { earlier, later, .. } = race;
        let mut report = |class: PtxBugClass, missing: &str| {
            if !self.accepts_finding(class, earlier.site) {
                return;
            }
            let this = self.thread_name(later.lane());
            let does = verb(later, race.later_writes);
            let offset = cursor.offsets[later.lane()] + skip;
            let name = self.window_name(cursor.window);
            let here = self.location();
            let that = self.context.thread_name(earlier.block.into(), earlier.thread.into());
            let did = verb(earlier, race.earlier_writes);
            let there = self.context.location(earlier.site);
            let message = format!(
                "{this} {does} offset {offset} of {name} at {here}, and {that} {did} it at {there}, {missing}"
            );
            let finding = Finding::new(class, self.pc, message);
            let finding = finding.with_related(earlier.site, format!("{that} {did} it here"));
            self.add_finding(finding, Some(cursor.window.start));
        };
        match race.kind {
            RaceKind::InFlight => report(AsyncCopy, "which has not been waited for"),
            RaceKind::Data
            | RaceKind::Lockstep
            | RaceKind::WarpSynchronous
            | RaceKind::Volatile
            | RaceKind::CompareAndSwap
            | RaceKind::RedundantStore => {
                report(MissingBarrierSync, "with nothing to order them");
                // A copy that only another thread has waited for is still in flight for this one.
                if earlier.is_landed_copy() && !race.later_writes {
                    report(AsyncCopy, "and no barrier follows its wait");
                }
            }
        }
    }
}
