//! The rule for what is a race.

use super::Tool;
use super::access::{Stamp, Strength, WriteMarks};
use super::clock::HappensBefore;
use super::flag::GridFlags;
use super::shadow::{Cell, History};
use crate::semantics::Mask;

/// How two accesses that nothing orders conflict.
///
/// These pairs are no race of any kind:
///
/// - Two strong accesses, unless both are `volatile`.
/// - Two `volatile` accesses by different instructions in one warp, before sm_70.
/// - A store of the value that is there already, and any earlier access.
/// - A read by a thread that has itself stored the value that is there, and any earlier store.
///
/// The first two kinds are always faults. The others are in code that often works, so each tool
/// says whether it [reports](Tool::reports) them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RaceKind {
    /// A data race, as the PTX ISA defines it.
    Data,
    /// The earlier access is an asynchronous copy that is in flight. Even its own thread races with it.
    InFlight,
    /// A data race between different instructions in one warp, on a target that runs warps in step.
    Lockstep,
    /// Lanes of a warp exchange data through a `volatile` array in shared memory. That counts on their
    /// running in step, which they do not from sm_70 on.
    WarpSynchronous,
    /// Any other two `volatile` accesses. The ISA defines their result, but not which comes first.
    Volatile,
    /// A weak read and a compare-and-swap. The usual loop of compare-and-swaps starts with such a
    /// read, whose value is only a first guess.
    CompareAndSwap,
    /// A read, and an earlier store of the value that was there already. Whether the read is sure to
    /// see that value depends on what came before both.
    RedundantStore,
}

/// Two accesses that race.
#[derive(Clone, Copy, Debug)]
pub struct Race<T: Tool> {
    /// How they conflict.
    pub kind: RaceKind,
    /// The access that was in shadow memory.
    pub earlier: Stamp<T>,
    /// Whether that is a write.
    pub earlier_writes: bool,
    /// The access that is being made.
    pub later: Stamp<T>,
    /// Whether that is a write.
    pub later_writes: bool,
}

/// Whether two accesses are atomic with respect to each other, so that they need no ordering.
#[inline(always)]
fn are_atomic(a: Strength, b: Strength) -> bool {
    a.is_strong() && b.is_strong() && (a.is_atomic() || b.is_atomic())
}

/// What a warp knows to have happened, at the time of one access.
pub(super) struct Viewpoint<'a> {
    pub(super) block: u32,
    pub(super) epoch: u32,
    pub(super) order: &'a HappensBefore,
    pub(super) is_shared: bool,
    pub(super) is_lockstep: bool,
    /// What other blocks have published, if the warp has acquired that.
    pub(super) published: Option<&'a GridFlags>,
    /// The lanes of the access, if it is a `volatile` one to an array in shared memory.
    pub(super) warp_synchronous_lanes: Mask,
}

impl Viewpoint<'_> {
    /// A quick test that rules most stamps out: those from before the epoch, and those that an
    /// earlier block left in the cells of shared memory.
    #[inline(always)]
    pub(super) fn can_race<T: Tool>(&self, earlier: &Stamp<T>) -> bool {
        if earlier.block == self.block {
            earlier.time >= self.epoch
        } else {
            !self.is_shared && earlier.time != 0
        }
    }

    /// No barrier completes a copy, so one in flight races whenever it was started.
    #[inline(always)]
    pub(super) fn is_in_flight<T: Tool>(&self, earlier: &Stamp<T>) -> bool {
        earlier.is_in_flight() && earlier.block == self.block
    }

    /// Whether a history has any access that could race.
    #[inline(always)]
    pub(super) fn has_candidates<T: Tool>(&self, history: &History<T>) -> bool {
        // Within one block, the runner-up is never from a later epoch than the latest.
        self.can_race(&history.latest) || (!self.is_shared && self.can_race(&history.runner_up))
    }

    #[inline(always)]
    fn happens_before<T: Tool>(&self, earlier: &Stamp<T>, later: &Stamp<T>) -> bool {
        if earlier.block == self.block {
            let is_strong = earlier.strength.is_strong();
            self.order.precedes(earlier.thread.into(), earlier.time, is_strong, later.thread.into())
        } else {
            self.published.is_some_and(|published| published.covers(earlier))
        }
    }

    /// The kind of race between two accesses, if they race. At least one of them writes, and
    /// they are not atomic with each other.
    #[inline(never)]
    fn classify<T: Tool>(
        &self,
        earlier: &Stamp<T>,
        later: &Stamp<T>,
        both_write: bool,
    ) -> Option<RaceKind> {
        use Strength::{CompareAndSwap, Volatile, Weak};

        let is_one_warp = earlier.is_in_same_warp(later);
        let is_in_step = self.is_lockstep && is_one_warp && earlier.site != later.site;
        let kind = match (earlier.strength, later.strength) {
            (Volatile, Volatile) if is_in_step => return None,
            (Volatile, Volatile) => {
                if is_one_warp && self.warp_synchronous_lanes >> earlier.lane() & 1 != 0 {
                    RaceKind::WarpSynchronous
                } else {
                    RaceKind::Volatile
                }
            }
            (CompareAndSwap, Weak) | (Weak, CompareAndSwap) if !both_write => {
                RaceKind::CompareAndSwap
            }
            _ if is_in_step => RaceKind::Lockstep,
            _ => RaceKind::Data,
        };
        (T::reports(kind) && !self.happens_before(earlier, later)).then_some(kind)
    }

    /// The latest access of a history that races with `later`.
    #[inline(always)]
    pub(super) fn find_race<T: Tool>(
        &self,
        history: &History<T>,
        earlier_writes: bool,
        later: &Stamp<T>,
        later_writes: bool,
    ) -> Option<Race<T>> {
        let race =
            |kind, earlier| Race { kind, earlier, earlier_writes, later: *later, later_writes };
        let latest = &history.latest;
        // Lanes that start copies to one place together race as two stores do.
        let is_simultaneous = || {
            latest.site == later.site
                && latest.time == later.time
                && latest.is_in_same_warp(later)
                && latest.lane() < later.lane()
        };
        if earlier_writes && self.is_in_flight(latest) && !is_simultaneous() {
            return Some(race(RaceKind::InFlight, *latest));
        }
        for earlier in [latest, &history.runner_up] {
            if self.can_race(earlier)
                && !are_atomic(earlier.strength, later.strength)
                && let Some(kind) = self.classify(earlier, later, earlier_writes && later_writes)
            {
                return Some(race(kind, *earlier));
            }
        }
        None
    }

    /// The write to a cell that races with a read of it.
    #[inline(always)]
    pub(super) fn find_race_of_read<T: Tool>(
        &self,
        cell: &Cell<T>,
        read: &Stamp<T>,
    ) -> Option<Race<T>> {
        let race = self.find_race(&cell.writes, true, read, false)?;
        let latest = &cell.writes.latest;
        if race.kind == RaceKind::InFlight {
            Some(race)
        } else if latest.is_in_same_warp(read) && cell.writers >> read.lane() & 1 != 0 {
            // The thread reads the value that it stored, whichever of the stores comes last.
            None
        } else if latest.marks.contains(WriteMarks::REDUNDANT) {
            let kind = RaceKind::RedundantStore;
            T::reports(kind).then_some(Race { kind, ..race })
        } else {
            Some(race)
        }
    }
}
