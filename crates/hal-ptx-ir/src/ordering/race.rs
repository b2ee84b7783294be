//! The rule for what is a race.

use super::Tool;
use super::access::{Marks, Stamp, Strength};
use super::clock::HappensBefore;
use super::shadow::{Cell, History};
use crate::report::PtxBugClass;
use crate::semantics::Mask;

/// How two accesses that nothing orders conflict.
///
/// These pairs are no race of any kind:
///
/// - Two strong accesses, unless both are `volatile` or the scope of one leaves out the other's thread.
/// - A strong access and any other, if the later thread has observed the earlier access through a flag.
/// - A load with `.nc`, and a later store by the same thread.
/// - Two `volatile` accesses by different instructions in one warp, before sm_70.
/// - A store of the value that is there already, and any earlier access.
/// - A read by a thread that has itself stored the value that is there, and any earlier store.
///
/// The kinds before `Lockstep` are always faults. The others are in code that often works, so each tool
/// says whether it [reports](Tool::reports) them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RaceKind {
    /// A data race, as the PTX ISA defines it.
    Data,
    /// The earlier access is an asynchronous copy that is in flight. Even its own thread races with it.
    InFlight,
    /// The earlier access is the reading of a transfer that is in flight.
    Pinned,
    /// A data race that an acquire would have prevented, since the later thread has read the right flag.
    Unacquired,
    /// Two atomics, of which one has a scope that leaves out the other's thread.
    NarrowScope,
    /// A load with `.nc`, and a write. No ordering helps, since the load's cache never hears of writes.
    NonCoherent,
    /// A generic write and an access through the async proxy, with no proxy fence between them.
    Proxy,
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

impl<T: Tool> Race<T> {
    /// The rules that it breaks, each with what is missing, in words that end a message.
    pub fn verdicts(
        &self,
        is_global: bool,
    ) -> impl Iterator<Item = (PtxBugClass, &'static str)> + use<T> {
        use PtxBugClass::{AsyncCopy, GlobalRace, MissingBarrierSync, NonCoherentLoad, ProxyFence};

        let race = if is_global { GlobalRace } else { MissingBarrierSync };
        let verdict = match self.kind {
            RaceKind::InFlight if self.earlier.cluster != self.later.cluster => {
                (race, "which has not been waited for")
            }
            RaceKind::InFlight | RaceKind::Pinned => (AsyncCopy, "which has not been waited for"),
            RaceKind::Unacquired => (race, "and the flag between them is read with no acquire"),
            RaceKind::NarrowScope => (race, "and the scope of one leaves out the other"),
            RaceKind::NonCoherent => {
                (NonCoherentLoad, "though the load is for memory that the launch never writes")
            }
            RaceKind::Proxy => (ProxyFence, "with no `fence.proxy.async` between them"),
            RaceKind::Data
            | RaceKind::Lockstep
            | RaceKind::WarpSynchronous
            | RaceKind::Volatile
            | RaceKind::CompareAndSwap
            | RaceKind::RedundantStore => (race, "with nothing to order them"),
        };
        // A copy that only another thread has waited for is still in flight for this one.
        let is_early = verdict.0 == race && self.earlier.is_landed_copy() && !self.later_writes;
        [verdict]
            .into_iter()
            .chain(is_early.then_some((AsyncCopy, "and no barrier follows its wait")))
    }
}

/// Whether two accesses would be atomic with respect to each other, were their scopes wide enough.
#[inline(always)]
fn are_atomic(a: Strength, b: Strength) -> bool {
    a.is_strong() && b.is_strong() && (a.is_atomic() || b.is_atomic())
}

/// Whether the scope of each includes every thread, so that it need not be looked at.
#[inline(always)]
fn are_device_wide<T: Tool>(a: &Stamp<T>, b: &Stamp<T>) -> bool {
    !(a.marks | b.marks).intersects(Marks::BLOCK_SCOPE | Marks::CLUSTER_SCOPE)
}

/// What a warp knows to have happened, at the time of one access.
pub(super) struct Viewpoint<'a> {
    pub(super) cluster: u32,
    pub(super) epoch: u32,
    pub(super) order: &'a HappensBefore,
    pub(super) is_shared: bool,
    pub(super) is_lockstep: bool,
    /// The lanes of the access, if it is a `volatile` one to an array in shared memory.
    pub(super) warp_synchronous_lanes: Mask,
}

impl Viewpoint<'_> {
    /// A quick test that rules most stamps out: those from before the epoch, and those that an
    /// earlier cluster left in the cells of shared memory.
    #[inline(always)]
    pub(super) fn can_race<T: Tool>(&self, earlier: &Stamp<T>) -> bool {
        if earlier.cluster == self.cluster {
            earlier.time >= self.epoch
        } else {
            !self.is_shared && earlier.time != 0
        }
    }

    /// No barrier completes a copy, so one in flight races whenever it was started.
    #[inline(always)]
    pub(super) fn is_in_flight<T: Tool>(&self, earlier: &Stamp<T>) -> bool {
        earlier.is_in_flight() && (earlier.cluster == self.cluster || !self.is_shared)
    }

    /// Whether a history has any access that could race.
    #[inline(always)]
    pub(super) fn has_candidates<T: Tool>(&self, history: &History<T>) -> bool {
        // Within one cluster, the runner-up is never from a later epoch than the latest.
        self.can_race(&history.latest) || (!self.is_shared && self.can_race(&history.runner_up))
    }

    /// The kind of race between two accesses, if they race. At least one of them writes.
    #[inline(never)]
    fn classify<T: Tool>(
        &self,
        earlier: &Stamp<T>,
        later: &Stamp<T>,
        both_write: bool,
    ) -> Option<RaceKind> {
        use Strength::{CompareAndSwap, Volatile, Weak};

        let thread = usize::from(later.thread);
        let is_atomic = are_atomic(earlier.strength, later.strength);
        let scope = earlier.marks.scope().min(later.marks.scope());
        if is_atomic && self.order.distance(earlier, thread) <= scope {
            return None;
        }
        let is_one_warp = earlier.is_in_same_warp(later);
        let is_in_step = self.is_lockstep && is_one_warp && earlier.site != later.site;
        let kind = match (earlier.strength, later.strength) {
            _ if is_atomic => RaceKind::NarrowScope,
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
        if !T::reports(kind) || self.order.precedes(earlier, thread) {
            None
        } else if !self.order.is_observed(earlier, thread) {
            Some(kind)
        } else {
            // A strong read goes past the cache that an acquire would empty, and a write cannot overtake
            // the strong one that its thread has seen.
            (earlier.strength == Weak && later.strength == Weak).then_some(RaceKind::Unacquired)
        }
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
                && !(are_atomic(earlier.strength, later.strength)
                    && are_device_wide(earlier, later))
                && let Some(kind) = self.classify(earlier, later, earlier_writes && later_writes)
            {
                return Some(race(kind, *earlier));
            }
        }
        None
    }

    /// The read of a cell that races with a write to it.
    pub(super) fn find_race_of_write<T: Tool>(
        &self,
        cell: &Cell<T>,
        write: &Stamp<T>,
    ) -> Option<Race<T>> {
        let reads = [cell.reads.latest, cell.reads.runner_up];
        let non_coherent = reads.into_iter().find(|read| {
            let is_own = read.cluster == write.cluster && read.thread == write.thread;
            read.marks.contains(Marks::NON_COHERENT) && !is_own
        });
        let Some(earlier) = non_coherent.filter(|_| !self.is_shared) else {
            return self.find_race(&cell.reads, false, write, true);
        };
        let kind = RaceKind::NonCoherent;
        Some(Race { kind, earlier, earlier_writes: false, later: *write, later_writes: true })
    }

    /// The write to a cell that races with a read of it.
    #[inline(always)]
    pub(super) fn find_race_of_read<T: Tool>(
        &self,
        cell: &Cell<T>,
        read: &Stamp<T>,
    ) -> Option<Race<T>> {
        let latest = &cell.writes.latest;
        if !self.is_shared && read.marks.contains(Marks::NON_COHERENT) && latest.time != 0 {
            let kind = RaceKind::NonCoherent;
            let (earlier, later) = (*latest, *read);
            return Some(Race { kind, earlier, earlier_writes: true, later, later_writes: false });
        }
        let race = self.find_race(&cell.writes, true, read, false)?;
        if race.kind == RaceKind::InFlight {
            Some(race)
        } else if latest.is_in_same_warp(read) && cell.writers >> read.lane() & 1 != 0 {
            // The thread reads the value that it stored, whichever of the stores comes last.
            None
        } else if latest.marks.contains(Marks::REDUNDANT) {
            let kind = RaceKind::RedundantStore;
            T::reports(kind).then_some(Race { kind, ..race })
        } else {
            Some(race)
        }
    }
}
