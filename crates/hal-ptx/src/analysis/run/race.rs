//! Decides how sure a race is that the model of ordering has found, and words it.

use hal_ptx_ir::PtxBugClass::{self, AsyncCopy, MissingBarrierSync};
use hal_ptx_ir::ordering::{Race, RaceKind, Stamp};
use hal_ptx_ir::semantics::WARP_SIZE;

use super::Run;
use super::report::{Candidate, Confidence, Message};
use super::tool::Analyzer;
use super::value::{Taint, Value};

/// Of the races that one access is in, the one that makes the best witness.
#[derive(Default)]
pub(super) struct BestRace(pub(super) Option<Race<Analyzer>>);

impl BestRace {
    #[cold]
    pub(super) fn offer(&mut self, race: Race<Analyzer>) {
        let merit = |race: &Race<Analyzer>| {
            let earlier = &race.earlier;
            let is_in_flight = race.kind == RaceKind::InFlight;
            let is_exact = earlier.data.guessed.is_empty();
            (
                is_in_flight,
                is_exact,
                !earlier.strength.is_strong(),
                !earlier.is_in_same_warp(&race.later),
            )
        };
        if self.0.is_none_or(|best| merit(&race) > merit(&best)) {
            self.0 = Some(race);
        }
    }
}

fn verb(stamp: &Stamp<Analyzer>, writes: bool) -> &'static str {
    match (stamp.strength.is_atomic(), writes) {
        (true, true) => "atomically writes",
        (true, false) => "atomically reads",
        (false, true) => "writes",
        (false, false) => "reads",
    }
}

impl Run<'_> {
    /// `None` if the trial or an earlier fault is to blame.
    fn confidence_of_race(&mut self, race: &Race<Analyzer>) -> Option<Confidence> {
        let Race { earlier, later, .. } = race;
        let guessed = earlier.data.guessed | later.data.guessed;
        let both_write = race.earlier_writes && race.later_writes;
        if both_write && guessed.is_guessed() {
            // Indices that should differ collide in random data, or with the wrong stride. Only the
            // small trials have data that is a permutation.
            let is_from_data = guessed.contains(Taint::DATA);
            self.caveats.has_implausible_inputs |= !is_from_data;
            return (is_from_data && !self.config.trial.is_large())
                .then_some(Confidence::InputDependent);
        }
        if self.caveats.has_broken_synchronisation {
            return None;
        }
        if !guessed.is_empty() || self.caveats.skipped_synchronisation >= Some(earlier.time) {
            return Some(Confidence::InputDependent);
        }
        Some(match race.kind {
            RaceKind::InFlight if race.later_writes => Confidence::Possible,
            RaceKind::Lockstep
            | RaceKind::WarpSynchronous
            | RaceKind::Volatile
            | RaceKind::RedundantStore => Confidence::Possible,
            RaceKind::Data | RaceKind::InFlight | RaceKind::CompareAndSwap => {
                // The shape of the block decides which threads share a warp, and which elements overlap.
                let is_within_warp = earlier.is_in_same_warp(later) && self.threads > WARP_SIZE;
                let is_overlap = both_write && (earlier.data.is_indexed || later.data.is_indexed);
                self.certain_unless_shape(is_within_warp || is_overlap)
            }
        })
    }

    /// Reports a race of an access at these `offsets` in an area.
    #[cold]
    pub(super) fn report_race(&mut self, race: &Race<Analyzer>, area: usize, offsets: &Value) {
        let Some(confidence) = self.confidence_of_race(race) else { return };
        let Race { earlier, later, .. } = race;
        let subject = self.area_subject(area);
        let mut report = |class: PtxBugClass, other_does: &str, missing: &str| {
            self.report(Candidate { class, subject, site: later.site, confidence }, |run| {
                let this = run.thread_name(later.thread.into());
                let other = run.thread_name(earlier.thread.into());
                let does = verb(later, race.later_writes);
                let offset = offsets.lanes[later.lane()];
                let name = run.area_name(area);
                let line = run.program.line(later.site);
                let other_line = run.program.line(earlier.site);
                let text = format!(
                    "{this} {does} offset {offset} of {name} at line {line}, and {other} {other_does} it \
                     at line {other_line}, {missing}"
                );
                let label = format!("{other} {other_does} it here");
                Message::new(text).with_related_unless(earlier.site, later.site, label)
            });
        };
        if race.kind == RaceKind::InFlight {
            return report(AsyncCopy, "starts a copy to", "which has not been waited for");
        }
        report(
            MissingBarrierSync,
            verb(earlier, race.earlier_writes),
            "with nothing to order them",
        );
        // A copy that only another thread has waited for is still in flight for this one.
        if earlier.is_landed_copy() && !race.later_writes {
            report(AsyncCopy, "starts a copy to", "and no barrier follows its wait for that");
        }
    }
}
