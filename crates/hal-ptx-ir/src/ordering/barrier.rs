//! Named barriers: `bar` and `barrier`, with `.sync`, `.arrive` or `.red`.
//!
//! A warp arrives once all its live lanes are at a barrier, and counts as 32 threads. A barrier with
//! no thread count waits for every warp that has not exited.

use super::clock::Clock;
use super::{Block, Cluster, Tool};
use crate::ir::{Form, Modifier, Opcode};
use crate::semantics::{Mask, WARP_SIZE, first_lane, lanes};

/// How many barriers a block has.
const BARRIERS: usize = 16;

/// The barrier that an instruction's first operand selects.
#[inline]
pub fn named_barrier(operand: u64) -> u8 {
    operand as u8 % BARRIERS as u8
}

/// Lanes of a warp that are at one barrier instruction.
#[derive(Clone, Copy, Debug)]
pub struct Arrival<'a, T: Tool> {
    /// The lanes that are at the instruction.
    pub lanes: Mask,
    /// The barrier that they name.
    pub barrier: u8,
    /// The instruction's opcode and modifiers.
    pub form: &'a Form,
    /// The instruction.
    pub site: T::Site,
    /// The operand that counts threads, if there is one.
    pub thread_count: Option<u64>,
    /// For `.red`, the lanes whose predicate is true.
    pub votes: Mask,
    /// What the tool wants back with the waiter.
    pub data: T::WaiterData,
}

/// A warp at a barrier, or the part of one that is at one instruction.
#[derive(Clone, Copy, Debug)]
pub struct Waiter<T: Tool> {
    /// Its first thread.
    pub thread: usize,
    /// The instruction that it is at.
    pub site: T::Site,
    /// What the tool gave with its arrival.
    pub data: T::WaiterData,
    /// Whether the instruction promises that all threads execute this very one.
    is_aligned: bool,
    /// This is false after `.arrive`.
    waits: bool,
}

impl<T: Tool> Waiter<T> {
    /// Its warp's index in the cluster.
    #[inline]
    pub fn warp(&self) -> usize {
        self.thread / WARP_SIZE
    }

    fn waits_aligned(&self) -> bool {
        self.waits && self.is_aligned
    }
}

/// Lanes of one warp that have come to barrier instructions which do not go together.
#[derive(Clone, Copy, Debug)]
pub struct Divergence<T: Tool> {
    /// The warp's first part, and one that disagrees with it.
    pub waiters: [Waiter<T>; 2],
    /// Whether they name different barriers, so that the warp can never arrive. If not, they are at
    /// different instructions although one of those is aligned.
    pub is_deadlock: bool,
}

/// A barrier that has completed. The tool lets the lanes that wait at it go on.
#[derive(Debug)]
pub struct Completion<T: Tool> {
    /// The barrier's number.
    pub barrier: u8,
    /// One for each warp, in the order in which they arrived. It is never empty.
    pub arrivals: Vec<Waiter<T>>,
    /// Whether every warp of the block was meant to take part.
    pub is_block_wide: bool,
    /// The rank of that block.
    block: usize,
    votes: u32,
    voters: u32,
}

impl<T: Tool> Completion<T> {
    /// The result of an instruction with `.red`.
    pub fn reduction(&self, form: &Form) -> u64 {
        if form.has(Modifier::And) {
            (self.votes == self.voters).into()
        } else if form.has(Modifier::Or) {
            (self.votes > 0).into()
        } else {
            self.votes.into()
        }
    }

    /// The first warp that waited at an aligned instruction, which no participant may skip.
    pub fn aligned_waiter(&self) -> Option<Waiter<T>> {
        self.arrivals.iter().copied().find(Waiter::waits_aligned)
    }

    /// Two warps that met at different aligned instructions, though the barrier is for the whole block.
    /// The ISA leaves that undefined. The hardware only counts warps, so it usually works.
    pub fn mismatch(&self) -> Option<[Waiter<T>; 2]> {
        let first = self.aligned_waiter().filter(|_| self.is_block_wide)?;
        let differs = |other: &&Waiter<T>| other.site != first.site && other.waits_aligned();
        Some([first, *self.arrivals.iter().find(differs)?])
    }
}

/// A barrier that can never complete.
#[derive(Debug)]
pub struct Starvation<T: Tool> {
    /// The barrier's number.
    pub barrier: u8,
    /// The first warp that waits at it.
    pub waiter: Waiter<T>,
    /// All the warps that have arrived.
    pub arrivals: Vec<Waiter<T>>,
    /// How many threads it waits for.
    pub expected_threads: u64,
    /// The first warp that waits at another barrier.
    pub elsewhere: Option<Waiter<T>>,
}

impl<T: Tool> Starvation<T> {
    /// How many threads have arrived, counting whole warps.
    pub fn arrived_threads(&self) -> usize {
        self.arrivals.len() * WARP_SIZE
    }
}

/// What becomes of a block in which no thread can run.
#[derive(Debug)]
pub enum Deadlock<T: Tool> {
    /// The barrier counts the whole block and lacked only warps that have exited, so it completes.
    /// It does not order what those warps did, since they never arrived.
    Resolved(Completion<T>),
    /// The block can never go on.
    Starved(Starvation<T>),
}

/// A barrier between two completions.
#[derive(Debug, Default)]
struct Barrier<T: Tool> {
    arrivals: Vec<Waiter<T>>,
    /// The threads that it waits for, unless that is all of them.
    thread_count: Option<u64>,
    /// For `.red`: how many predicates were true, and how many there were.
    votes: u32,
    voters: u32,
    /// What the arrivals have released. A barrier for the whole cluster starts a new epoch instead.
    released: Clock,
}

#[derive(Debug, Default)]
pub(super) struct Barriers<T: Tool> {
    all: [Barrier<T>; BARRIERS],
    /// A bit for each barrier that some warp has arrived at.
    in_use: u32,
}

impl<T: Tool> Barriers<T> {
    pub(super) fn clear(&mut self) {
        for barrier in lanes(std::mem::take(&mut self.in_use)) {
            self.all[barrier] = Barrier::default();
        }
    }
}

impl<T: Tool> Cluster<T> {
    fn waiter(&self, warp: usize, arrival: &Arrival<'_, T>) -> Waiter<T> {
        let form = arrival.form;
        Waiter {
            thread: warp * WARP_SIZE + first_lane(arrival.lanes),
            site: arrival.site,
            data: arrival.data,
            // Before sm_70 every barrier is aligned, whatever it says.
            is_aligned: form.opcode == Opcode::Bar
                || form.has(Modifier::Aligned)
                || self.geometry.is_lockstep,
            waits: !form.has(Modifier::Arrive),
        }
    }

    /// Lets a warp arrive, given where all its live lanes are. The tool then calls
    /// [`Cluster::try_complete`].
    ///
    /// If the parts disagree, that is returned, and the first part decides for the warp.
    pub fn arrive(&mut self, warp: usize, parts: &[Arrival<'_, T>]) -> Option<Divergence<T>> {
        let (leader, others) = parts.split_first()?;
        let mut waiter = self.waiter(warp, leader);
        let divergence = self.find_divergence(warp, leader, others);
        waiter.waits |= others.iter().any(|part| !part.form.has(Modifier::Arrive));

        let Block { live_warps, barriers } = &mut self.blocks[self.geometry.block_of(warp)];
        barriers.in_use |= 1 << leader.barrier;
        let barrier = &mut barriers.all[usize::from(leader.barrier)];
        if barrier.arrivals.is_empty() {
            barrier.arrivals.reserve_exact(*live_warps);
        }
        barrier.arrivals.push(waiter);
        barrier.thread_count = leader.thread_count.filter(|&count| count != 0);
        for part in parts.iter().filter(|part| part.form.has(Modifier::Red)) {
            barrier.votes += (part.votes & part.lanes).count_ones();
            barrier.voters += part.lanes.count_ones();
        }
        if barrier.thread_count.is_some() || self.geometry.blocks > 1 {
            self.order.release(warp, Mask::MAX, &mut barrier.released);
        }
        divergence
    }

    fn find_divergence(
        &self,
        warp: usize,
        leader: &Arrival<'_, T>,
        others: &[Arrival<'_, T>],
    ) -> Option<Divergence<T>> {
        let breaks_alignment = |other: &&Arrival<'_, T>| {
            other.site != leader.site
                && (self.waiter(warp, leader).is_aligned || self.waiter(warp, other).is_aligned)
        };
        let at_other_barrier = others.iter().find(|other| other.barrier != leader.barrier);
        let other = at_other_barrier.or_else(|| others.iter().find(breaks_alignment))?;
        Some(Divergence {
            waiters: [self.waiter(warp, leader), self.waiter(warp, other)],
            is_deadlock: at_other_barrier.is_some(),
        })
    }

    /// The barriers of a block that some warp has arrived at. Any of them may complete when a warp exits.
    #[inline]
    pub fn barriers_in_use(&self, block: usize) -> impl Iterator<Item = u8> + use<T> {
        lanes(self.blocks[block].barriers.in_use).map(|barrier| barrier as u8)
    }

    /// Completes a barrier of a block, if all the warps that it waits for have arrived.
    #[inline]
    pub fn try_complete(&mut self, block: usize, id: u8) -> Option<Completion<T>> {
        let Block { live_warps, barriers } = &self.blocks[block];
        let barrier = &barriers.all[usize::from(id)];
        let expected_warps = match barrier.thread_count {
            Some(count) => count.div_ceil(WARP_SIZE as u64),
            None => *live_warps as u64,
        };
        if (barrier.arrivals.len() as u64) < expected_warps.max(1) {
            return None;
        }
        let is_block_wide = barrier.thread_count.is_none();
        Some(self.complete(block, id, is_block_wide))
    }

    fn complete(&mut self, block: usize, id: u8, is_block_wide: bool) -> Completion<T> {
        let barriers = &mut self.blocks[block].barriers;
        barriers.in_use &= !(1 << id);
        let Barrier { arrivals, thread_count, votes, voters, mut released } =
            std::mem::take(&mut barriers.all[usize::from(id)]);
        if thread_count.is_none() && self.geometry.blocks == 1 {
            self.order.start_epoch();
        } else {
            // As with an epoch, a barrier that waits for no count also orders the warps that have exited.
            for warp in self.geometry.warps_of(block) {
                if thread_count.is_none() && self.live_lanes(warp) == 0 {
                    self.order.release(warp, Mask::MAX, &mut released);
                }
            }
            for waiter in arrivals.iter().filter(|waiter| waiter.waits) {
                self.order.acquire(waiter.warp(), &released);
            }
        }
        Completion { barrier: id, arrivals, is_block_wide, block, votes, voters }
    }

    /// The warps that were to take part in a completion and have exited lanes, with those lanes.
    ///
    /// From sm_70 on, a thread may exit ahead of a barrier. It may not skip an aligned one and go on
    /// to the code after it, which [`LastStores`] helps to tell.
    pub fn absentees(&self, completion: &Completion<T>) -> Vec<(usize, Mask)> {
        let takes_part = |warp: usize| {
            completion.is_block_wide || completion.arrivals.iter().any(|it| it.warp() == warp)
        };
        let exited =
            self.geometry.warps_of(completion.block).map(|warp| (warp, self.exited_lanes(warp)));
        exited.filter(|&(warp, lanes)| lanes != 0 && takes_part(warp)).collect()
    }

    /// Decides what happens when no thread can run. `None` if none of them waits at a barrier.
    pub fn break_deadlock(&mut self) -> Option<Deadlock<T>> {
        (0..self.blocks.len()).find_map(|block| self.break_deadlock_in(block))
    }

    fn break_deadlock_in(&mut self, block: usize) -> Option<Deadlock<T>> {
        let Block { live_warps, barriers } = &self.blocks[block];
        let waiters = self.barriers_in_use(block).flat_map(|id| {
            let arrivals = &barriers.all[usize::from(id)].arrivals;
            arrivals.iter().filter(|waiter| waiter.waits).map(move |&waiter| (id, waiter))
        });
        let mut waiters: Vec<_> = waiters.collect();
        waiters.sort_by_key(|(_, waiter)| waiter.thread);
        let &(id, waiter) = waiters.first()?;
        let elsewhere = waiters.iter().find(|&&(other, _)| other != id).map(|&(_, other)| other);

        let barrier = &barriers.all[usize::from(id)];
        let expected_threads = barrier.thread_count.unwrap_or(self.geometry.block_threads as u64);
        let warps = self.geometry.block_warps();
        let counts_all = expected_threads.div_ceil(WARP_SIZE as u64) == warps as u64;
        let lacks_only_exited = barrier.arrivals.len() >= *live_warps && *live_warps < warps;
        if elsewhere.is_none() && counts_all && lacks_only_exited {
            return Some(Deadlock::Resolved(self.complete(block, id, true)));
        }
        let arrivals = barrier.arrivals.clone();
        Some(Deadlock::Starved(Starvation {
            barrier: id,
            waiter,
            arrivals,
            expected_threads,
            elsewhere,
        }))
    }
}

/// Where each lane of a warp last stored to memory, since it was at a barrier.
///
/// A lane that has exited skipped a barrier if its last store comes after that barrier in the code.
/// Each tool answers that from its own form of the control flow.
#[derive(Clone, Debug, Default)]
pub struct LastStores<Site> {
    lanes: Mask,
    sites: [Site; WARP_SIZE],
}

impl<Site: Copy> LastStores<Site> {
    /// Notes a store by some lanes.
    #[inline]
    pub fn record(&mut self, mask: Mask, site: Site) {
        self.lanes |= mask;
        if mask == Mask::MAX {
            self.sites.fill(site);
        } else {
            for lane in lanes(mask) {
                self.sites[lane] = site;
            }
        }
    }

    /// Forgets the stores of lanes that have come to a barrier.
    #[inline]
    pub fn clear(&mut self, mask: Mask) {
        self.lanes &= !mask;
    }

    /// Those of some lanes that have stored, with the site of each.
    pub fn of(&self, mask: Mask) -> impl Iterator<Item = (usize, Site)> {
        lanes(mask & self.lanes).map(|lane| (lane, self.sites[lane]))
    }
}
