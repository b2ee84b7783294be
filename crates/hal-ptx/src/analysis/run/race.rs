//! Decides how sure a race or a hazard is that the model of ordering has found, and words it.

use hal_ptx_ir::ordering::{Actor, Hazard, HazardKind, Race, RaceKind};
use hal_ptx_ir::semantics::WARP_SIZE;

use super::Run;
use super::alignment::{nearest_pointer, offset_from_pointer};
use super::report::{Candidate, Confidence, Message};
use super::tool::Analyzer;
use super::value::Taint;
use crate::analysis::log::Subject;
use crate::analysis::trial::Trial;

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

/// Where a race is.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Shared { area: usize, offset: u64 },
    Global(u64),
}

impl Run<'_> {
    /// `None` if the trial or an earlier fault is to blame.
    fn confidence_of_race(&mut self, race: &Race<Analyzer>) -> Option<Confidence> {
        use RaceKind::*;

        let Race { earlier, later, .. } = race;
        let mut guessed = earlier.data.guessed | later.data.guessed;
        let is_asynchronous = matches!(race.kind, InFlight | Pinned | Proxy);
        if is_asynchronous {
            // These are races whichever threads take part.
            guessed -= Taint::THREAD;
        }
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
            InFlight | Proxy if race.later_writes => Confidence::Possible,
            Lockstep | WarpSynchronous | Volatile | RedundantStore => Confidence::Possible,
            InFlight | Pinned | Proxy | NonCoherent => Confidence::Certain,
            Data | Unacquired | NarrowScope | CompareAndSwap => {
                // The shape of the block decides which threads share a warp, and which elements overlap.
                let is_within_warp =
                    earlier.is_in_same_warp(later) && self.geometry.block_threads > WARP_SIZE;
                let is_overlap = both_write && (earlier.data.is_indexed || later.data.is_indexed);
                self.certain_unless_shape(is_within_warp || is_overlap)
            }
        })
    }

    /// The same for global memory. A launch may have one block, or pass one buffer for two pointers, so most
    /// of these are at most warnings.
    fn confidence_of_global_race(&self, race: &Race<Analyzer>) -> Option<Confidence> {
        let Trial::Grid(grid) = self.config.trial else { return None };
        let Race { earlier, later, .. } = race;
        let guessed = earlier.data.guessed | later.data.guessed;
        let block_of = |thread: u16| self.geometry.locate(thread.into()).0;
        let is_one_block =
            earlier.cluster == later.cluster && block_of(earlier.thread) == block_of(later.thread);
        let is_exact = !guessed.contains(Taint::ARGUMENT);
        let is_far_fetched = earlier.data.is_chosen_by_data
            || later.data.is_chosen_by_data
            || !(is_exact || grid.has_distinct_arguments);
        if race.kind == RaceKind::NonCoherent {
            let is_sure = is_one_block && guessed.is_empty();
            let confidence = if is_sure {
                self.certain_unless_shape(earlier.thread != later.thread)
            } else {
                Confidence::Possible
            };
            return (!is_far_fetched).then_some(confidence);
        }
        // Threads of a block of the wrong shape overlap where those of the right one do not.
        let is_indexed = earlier.data.is_indexed || later.data.is_indexed;
        let may_be_misfit = self.config.is_shape_guessed && (is_indexed || is_one_block);
        let is_idiom = matches!(race.kind, RaceKind::Volatile | RaceKind::CompareAndSwap);
        let is_doubtful =
            is_far_fetched || may_be_misfit || is_idiom || (is_one_block && !guessed.is_empty());
        let is_blind = self.caveats.has_broken_synchronisation || self.caveats.has_unseen_flags;
        (!is_doubtful && !is_blind).then_some(Confidence::Possible)
    }

    /// The subject of a race, and the offset and the name that its message has.
    fn describe_place(&self, place: Place) -> (Subject, i64, String) {
        let in_area =
            |area, offset: u64| (self.area_subject(area), offset as i64, self.area_name(area));
        match place {
            Place::Shared { area, offset } => in_area(area, offset),
            Place::Global(address) => match self.layout.find(address) {
                Some(hit) => {
                    in_area(hit.area, address.wrapping_sub(self.layout.areas[hit.area].start))
                }
                None => {
                    let pointer = nearest_pointer(address);
                    (
                        Subject::Pointer(pointer as u32),
                        offset_from_pointer(address),
                        self.pointer_name(pointer),
                    )
                }
            },
        }
    }

    #[cold]
    pub(super) fn report_race(&mut self, race: &Race<Analyzer>, place: Place) {
        let is_global = matches!(place, Place::Global(_));
        let confidence = match place {
            Place::Global(_) => self.confidence_of_global_race(race),
            Place::Shared { area, offset } => {
                // The nearest copy of unknown size may have replaced what the earlier access wrote.
                let nearest = self.unsized_copies.range((area, 0)..(area, offset)).next_back();
                let may_be_stale = race.kind == RaceKind::Proxy
                    && nearest.is_some_and(|(_, &time)| time > race.earlier.time);
                let limit = if may_be_stale { Confidence::Possible } else { Confidence::Certain };
                self.confidence_of_race(race).map(|confidence| confidence.min(limit))
            }
        };
        let Some(confidence) = confidence else { return };
        let Race { earlier, later, .. } = race;
        let (subject, offset, name) = self.describe_place(place);
        for (class, missing) in race.verdicts(is_global) {
            let candidate = Candidate { class, subject, site: later.site, confidence };
            let word = |run: &Self| {
                let this = run.thread_name(later.thread.into());
                let other = run.thread_name_in(earlier.cluster, earlier.thread.into());
                let does = later.verb(race.later_writes);
                let other_does = earlier.verb(race.earlier_writes);
                let line = run.program.line(later.site);
                let other_line = run.program.line(earlier.site);
                let text = format!(
                    "{this} {does} offset {offset} of {name} at line {line}, and {other} {other_does} it \
                     at line {other_line}, {missing}"
                );
                let label = format!("{other} {other_does} it here");
                Message::new(text).with_related_unless(earlier.site, later.site, label)
            };
            if is_global {
                self.report_global(candidate, word)
            } else {
                self.report(candidate, word)
            }
        }
    }

    fn confidence_of_hazard(&self, hazard: &Hazard<Analyzer>) -> Option<Confidence> {
        // The warps of a pipeline count their phases apart, so a steered branch puts them out of step.
        let is_out_of_step = self.caveats.has_broken_synchronisation
            || (self.caveats.has_steered && self.is_pipeline);
        // A caller may have initialised an `mbarrier`, or may wait for a copy.
        if is_out_of_step || (self.is_lone_function() && hazard.kind != HazardKind::BusyRegister) {
            return None;
        }
        let other = hazard.other.unwrap_or(hazard.actor);
        let guessed = hazard.actor.data.guessed | other.data.guessed;
        if guessed.is_guessed() || self.caveats.skipped_synchronisation.is_some() {
            return Some(Confidence::InputDependent);
        }
        Some(match hazard.kind {
            HazardKind::BusyRegister => Confidence::Certain,
            _ if !guessed.is_empty() => Confidence::InputDependent,
            // A larger block might have initialised it.
            HazardKind::DeadMbarrier => self.certain_unless_shape(true),
            _ => Confidence::Certain,
        })
    }

    /// Reports the hazards that the model has found since the last call.
    pub(super) fn report_hazards(&mut self) {
        for hazard in self.ordering.take_hazards() {
            let Some(confidence) = self.confidence_of_hazard(&hazard) else { continue };
            let site = hazard.actor.site;
            // One mistake shows at each register of a product, and at each use of an `mbarrier`.
            let subject = Subject::Instruction(hazard.other.map_or(site, |other| other.site));
            let candidate = Candidate { class: hazard.class(), subject, site, confidence };
            let word = |run: &Self| {
                let name = |it: &Actor<Analyzer>| {
                    [run.thread_name(it.thread), format!("line {}", run.program.line(it.site))]
                };
                let (text, label) = hazard.describe(name);
                Message::new(text).with_related_unless(
                    hazard.other.map_or(site, |other| other.site),
                    site,
                    label,
                )
            };
            if hazard.kind == HazardKind::StaleTensorMap {
                self.report_global(candidate, word);
            } else {
                self.report(candidate, word);
            }
            self.caveats.has_broken_synchronisation |= hazard.kind == HazardKind::DeadMbarrier;
        }
    }
}
