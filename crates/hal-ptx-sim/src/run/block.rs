//! A block of threads, whose warps take turns.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use hal_ptx_ir::PtxBugClass::DivergentBarrier;
use hal_ptx_ir::semantics::{Mask, WARP_SIZE, first_lane};

use super::Context;
use super::barrier::{BARRIERS, Barrier};
use super::report::{Finding, Ran, Stop};
use super::warp::{Group, Run, Warp};
use crate::memory::{Allocation, Bytes};
use crate::sanitize::{BlockShadow, Sanitizer};

/// What shared memory starts as. A GPU leaves the last block's data there, and never zeros.
const POISON: u8 = 0xcd;

/// What the warps of a block have in common.
pub(crate) struct Commons {
    /// Its place in the grid, with x running fastest.
    pub(crate) number: u64,
    pub(crate) shared: Bytes,
    /// The allocations that it has reached, by their stretch of addresses.
    pub(crate) reached: HashMap<usize, Arc<Allocation>>,
    pub(crate) shadow: Option<Box<BlockShadow>>,
}

pub(super) struct Block<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) warps: Vec<Warp>,
    pub(super) commons: Commons,
    pub(super) barriers: [Barrier; BARRIERS],
}

/// How a block stands when each warp has had a turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Round {
    Busy,
    /// Some thread is polling memory.
    Waiting,
    Last,
}

impl<'a> Block<'a> {
    pub(super) fn new(context: &'a Context<'a>) -> Ran<Self> {
        let (sanitizes, count) =
            (context.machine.options.sanitize, context.threads.div_ceil(WARP_SIZE));
        let warp = |index: usize| {
            let present = Mask::MAX >> ((index + 1) * WARP_SIZE).saturating_sub(context.threads);
            Warp::new(index, present, sanitizes)
        };
        let commons = Commons {
            number: 0,
            shared: Bytes::zeroed(context.shared_bytes, 16)?,
            reached: HashMap::default(),
            shadow: sanitizes.then(|| Box::new(BlockShadow::new(count))),
        };
        let warps = (0..count).map(warp).collect::<Result<_, _>>()?;
        Ok(Self { context, warps, commons, barriers: Default::default() })
    }

    pub(super) fn restart(&mut self, number: u64) -> Ran {
        self.commons.number = number;
        self.commons.shared.as_mut_slice().fill(POISON);
        self.commons.reached.retain(|_, allocation| allocation.name.is_none());
        self.commons.shadow.iter_mut().for_each(|shadow| shadow.restart());
        self.barriers.iter_mut().for_each(Barrier::clear);
        self.warps.iter_mut().try_for_each(|warp| warp.restart(&self.context.code.routines[0]))
    }

    /// One warp, about to run or to be looked at.
    pub(super) fn run<'r>(
        &'r mut self,
        warp: usize,
        sanitizer: Option<&'r mut Sanitizer>,
    ) -> Run<'r> {
        let (context, warp, commons) = (self.context, &mut self.warps[warp], &mut self.commons);
        Run { context, warp, commons, sanitizer, pc: 0, frame: 0 }
    }

    pub(super) fn round(&mut self, mut sanitizer: Option<&mut Sanitizer>) -> Ran<Round> {
        let (mut has_run, mut is_waiting) = (false, false);
        for warp in 0..self.warps.len() {
            if self.warps[warp].can_run() {
                has_run = true;
                is_waiting |= self.run(warp, sanitizer.as_deref_mut()).turn()?;
                self.settle(warp, sanitizer.as_deref_mut())?;
            }
        }
        if self.warps.iter().all(|warp| warp.living == 0) {
            return Ok(Round::Last);
        }
        if !has_run {
            self.break_deadlock(sanitizer)?;
        }
        Ok(if is_waiting { Round::Waiting } else { Round::Busy })
    }

    /// The threads that stand first in each group, with their group.
    pub(super) fn groups(&self) -> impl Iterator<Item = (usize, Group)> + Clone {
        self.warps.iter().flat_map(|warp| {
            warp.groups
                .iter()
                .map(|&group| (warp.index * WARP_SIZE + first_lane(group.mask), group))
        })
    }

    pub(super) fn thread_name(&self, thread: usize) -> String {
        self.context.thread_name(self.commons.number, thread)
    }

    /// A thread that is running, if any is.
    fn foremost(&self) -> (String, u32) {
        let is_parked = |&(_, group): &(_, Group)| !group.status.can_run();
        let (thread, group) = self.groups().min_by_key(is_parked).unwrap_or_default();
        (self.thread_name(thread), group.pc)
    }

    pub(super) fn overdue(&self, limit: Duration) -> Box<Stop> {
        let (thread, pc) = self.foremost();
        let place = self.context.place(pc);
        Box::new(Stop::Other(format!(
            "it passed the time limit of {limit:?}, with {thread} at {place}"
        )))
    }

    pub(super) fn endless(&self) -> Box<Stop> {
        let (thread, pc) = self.foremost();
        let place = self.context.place(pc);
        let message = format!(
            "deadlock: {thread} loops at {place}, and no thread will ever change what it reads"
        );
        let finding = Finding::new(DivergentBarrier, pc, message);
        match self.groups().find(|(_, group)| !group.status.can_run()) {
            Some((other, group)) => {
                let (other, place) = (self.thread_name(other), self.context.place(group.pc));
                let message = format!("{}, while {other} waits at {place}", finding.message);
                Finding { message, ..finding }.with(group.pc, format!("{other} waits here")).into()
            }
            None => finding.into(),
        }
    }

    /// All that decides what it does next, apart from memory.
    pub(super) fn hash_state(&self, hasher: &mut impl Hasher) {
        self.commons.number.hash(hasher);
        self.warps.iter().for_each(|warp| (&warp.groups, &warp.rows, warp.pace).hash(hasher));
    }
}
