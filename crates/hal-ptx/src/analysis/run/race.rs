//! Weighing and wording two accesses that nothing orders.

use hal_ptx_ir::PtxBugClass::{AsyncCopy, MissingBarrierSync};

use super::Run;
use super::report::{Claim, Sureness};
use super::shadow::{Stamp, Strength};
use super::state::Op;
use super::value::{Taint, Value, WARP_SIZE};
use crate::analysis::log::Subject;

/// Two accesses that nothing orders.
#[derive(Clone, Copy)]
pub(super) struct Conflict {
    pub(super) earlier: Stamp,
    pub(super) earlier_writes: bool,
    pub(super) is_in_flight: bool,
    pub(super) lane: usize,
}

impl Conflict {
    /// Higher is the better witness.
    fn weight(&self, stamp: Stamp) -> impl Ord + use<> {
        let is_other_warp =
            usize::from(self.earlier.thread) / WARP_SIZE != usize::from(stamp.thread) / WARP_SIZE;
        (
            self.is_in_flight,
            self.earlier.doubt.is_empty(),
            self.earlier.strength == Strength::Plain,
            is_other_warp,
        )
    }

    #[cold]
    pub(super) fn offer(self, best: &mut Option<Self>, stamp: Stamp) {
        if best.is_none_or(|best| self.weight(stamp) > best.weight(stamp)) {
            *best = Some(self);
        }
    }
}

impl Run<'_> {
    /// How sure a race is. `None` if it is none, or the trial is to blame for it.
    fn sureness_of_race(
        &mut self,
        earlier: Stamp,
        later: Stamp,
        both_write: bool,
    ) -> Option<Sureness> {
        let doubt = earlier.doubt | later.doubt;
        let weakest = earlier.strength.min(later.strength);
        let is_one_warp =
            usize::from(earlier.thread) / WARP_SIZE == usize::from(later.thread) / WARP_SIZE;
        let is_in_step = self.library.module.architecture.is_lockstep()
            && is_one_warp
            && earlier.site != later.site;
        if both_write && doubt.is_guessed() {
            // Indices that should differ collide in random data, or with the wrong stride.
            self.doubts.is_implausible |= !doubt.contains(Taint::DATA);
            return (doubt.contains(Taint::DATA) && !self.plan.trial.is_large())
                .then_some(Sureness::OnInputs);
        }
        Some(match () {
            () if self.doubts.is_derailed || (is_in_step && weakest >= Strength::Volatile) => {
                return None;
            }
            () if !doubt.is_empty()
                || self.doubts.skipped_synchronisation >= Some(earlier.time) =>
            {
                Sureness::OnInputs
            }
            () if is_in_step || weakest >= Strength::Volatile => Sureness::Possible,
            // Which threads share a warp, and which elements overlap, is up to the block's shape.
            () => self.unless_block_decides(
                (is_one_warp && self.threads > WARP_SIZE)
                    || (both_write && (earlier.is_indexed || later.is_indexed)),
            ),
        })
    }

    #[cold]
    pub(super) fn report_conflict(
        &mut self,
        op: &Op,
        area: usize,
        offsets: &Value,
        first_stamp: Stamp,
        writes: bool,
        conflict: Conflict,
    ) {
        let Conflict { earlier, earlier_writes, is_in_flight, lane } = conflict;
        let stamp = Stamp { thread: op.thread(lane) as u16, ..first_stamp };
        let Some(mut sureness) = self.sureness_of_race(earlier, stamp, writes && earlier_writes)
        else {
            return;
        };
        if is_in_flight && writes {
            sureness = sureness.min(Sureness::Possible);
        }
        let verb = |writes: bool, stamp: Stamp| match (writes, stamp.strength) {
            (true, Strength::Atomic) => "atomically writes",
            (false, Strength::Atomic) => "atomically reads",
            (true, _) => "writes",
            (false, _) => "reads",
        };
        // A copy that only another thread has waited for is both a race, and still in flight for this one.
        let classes = [
            (!is_in_flight).then_some(MissingBarrierSync),
            (is_in_flight || (earlier.is_copy && !writes)).then_some(AsyncCopy),
        ];
        for class in classes.into_iter().flatten() {
            let claim = Claim {
                class,
                subject: Subject::Variable(self.area_key(area)),
                site: op.site,
                sureness,
            };
            self.report(claim, |run| {
                let (this, other) =
                    (run.thread_name(stamp.thread.into()), run.thread_name(earlier.thread.into()));
                let (line, other_line) =
                    (run.library.line(op.site), run.library.line(earlier.site));
                let access = format!(
                    "{this} {} offset {} of {} at line {line}",
                    verb(writes, stamp),
                    offsets.lanes[lane],
                    run.area_name(area)
                );
                let part = if class == AsyncCopy {
                    "starts a copy to"
                } else {
                    verb(earlier_writes, earlier)
                };
                let lack = match class {
                    AsyncCopy if is_in_flight => "which has not been waited for",
                    AsyncCopy => "and no barrier follows its wait for that",
                    _ => "with nothing to order them",
                };
                let message =
                    format!("{access}, and {other} {part} it at line {other_line}, {lack}");
                (
                    message,
                    (earlier.site != op.site)
                        .then(|| (earlier.site, format!("{other} {part} it here"))),
                )
            });
        }
    }
}
