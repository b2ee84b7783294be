//! The blocks that run together, whose warps take turns. In most launches that is one block.

use std::hash::{Hash, Hasher};
use std::time::Duration;

use hal_ptx_ir::PtxBugClass::DivergentBarrier;
use hal_ptx_ir::semantics::{WARP_SIZE, first_lane};

use super::context::Context;
use super::executor::Executor;
use super::state::ClusterState;
use super::warp::{Group, Status, Warp};
use crate::finding::{Abort, Finding, RunResult};
use crate::profile::Counts;
use crate::sanitize::Sanitizer;

pub(super) struct Cluster<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) warps: Vec<Warp>,
    pub(super) state: ClusterState,
}

/// How a cluster stands once each of its warps has had a turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Round {
    Busy,
    /// Some thread is polling global memory.
    Polling,
    Finished,
}

impl<'a> Cluster<'a> {
    /// Allocates a cluster, which [`Cluster::restart`] then makes ready to run.
    pub(super) fn new(context: &'a Context<'a>) -> RunResult<Self> {
        let sanitizes = context.machine.options.sanitize;
        let warps = (0..context.geometry.warps())
            .map(|index| Warp::new(index, context.geometry.block_of(index), sanitizes));
        Ok(Self {
            context,
            warps: warps.collect::<RunResult<_>>()?,
            state: ClusterState::new(context)?,
        })
    }

    /// Makes this the cluster with a number, at the start of the kernel.
    pub(super) fn restart(&mut self, number: u64) -> RunResult {
        self.state.restart(number);
        for warp in &mut self.warps {
            let lanes = self.context.geometry.launched_lanes(warp.index);
            warp.restart(&self.context.code.routines[0], lanes)?;
        }
        Ok(())
    }

    /// An executor for one warp, to run it or to look at it.
    pub(super) fn executor<'r>(
        &'r mut self,
        warp: usize,
        sanitizer: Option<&'r mut Sanitizer>,
    ) -> Executor<'r> {
        Executor {
            context: self.context,
            cluster: &mut self.state,
            warp: &mut self.warps[warp],
            sanitizer,
            counts: None,
            pc: 0,
            frame: 0,
        }
    }

    /// Gives a turn to each warp that can run. `counts` has those of each operation, for a profile.
    pub(super) fn run_round(
        &mut self,
        mut sanitizer: Option<&mut Sanitizer>,
        mut counts: Option<&mut [Counts]>,
    ) -> RunResult<Round> {
        let mut has_run = false;
        let mut is_polling = false;
        for warp in 0..self.warps.len() {
            self.warps[warp].unblock(self.state.ordering.progress());
            if self.warps[warp].can_run() {
                has_run = true;
                let executor = self.executor(warp, sanitizer.as_deref_mut());
                let mut executor = Executor { counts: counts.as_deref_mut(), ..executor };
                let turn = executor.run_turn();
                // A hazard may be the cause of a fault that follows it.
                executor.report_hazards().and(turn)?;
                is_polling |= self.warps[warp].is_polling;
                self.resolve_waits(warp, sanitizer.as_deref_mut())?;
            }
        }
        if self.state.ordering.has_finished() {
            for store in self.state.ordering.take_bulk_stores() {
                store.payload.land();
            }
            self.executor(0, sanitizer).report_hazards()?;
            return Ok(Round::Finished);
        }
        if !has_run {
            self.break_deadlock(sanitizer)?;
        }
        Ok(if is_polling { Round::Polling } else { Round::Busy })
    }

    pub(super) fn thread_name(&self, thread: usize) -> String {
        self.context.thread_name(self.state.number, thread)
    }

    /// Each group of the cluster, with the first of its threads.
    fn groups(&self) -> impl Iterator<Item = (usize, Group)> {
        self.warps.iter().flat_map(|warp| {
            warp.groups
                .iter()
                .map(|&group| (warp.index * WARP_SIZE + first_lane(group.mask), group))
        })
    }

    /// The name and the operation of a thread that is running, or else of one that waits.
    fn sample_thread(&self) -> (String, u32) {
        let running_first = self.groups().min_by_key(|(_, group)| !group.status.can_run());
        let (thread, group) = running_first.unwrap_or_default();
        (self.thread_name(thread), group.pc)
    }

    pub(super) fn describe_timeout(&self, limit: Duration) -> Box<Abort> {
        let (thread, pc) = self.sample_thread();
        let location = self.context.location(pc);
        let message = format!("it passed the time limit of {limit:?}, with {thread} at {location}");
        Box::new(Abort::Other(message))
    }

    /// The deadlock in which no thread can run, and none is at a barrier of its block.
    pub(super) fn describe_blocked(&self) -> Box<Abort> {
        let blocked = self.groups().find(|(_, group)| group.status == Status::Blocked);
        let (thread, Group { pc, .. }) = blocked.unwrap_or_default();
        let thread = self.thread_name(thread);
        let location = self.context.location(pc);
        let message = format!("deadlock: {thread} waits at {location} for threads that never come");
        Finding::new(DivergentBarrier, pc, message).into()
    }

    pub(super) fn describe_livelock(&self) -> Box<Abort> {
        let (thread, pc) = self.sample_thread();
        let location = self.context.location(pc);
        let message = format!(
            "deadlock: {thread} loops at {location}, and no thread will ever change what it reads"
        );
        let Some((waiter, group)) = self.groups().find(|(_, group)| !group.status.can_run()) else {
            return Finding::new(DivergentBarrier, pc, message).into();
        };
        let waiter = self.thread_name(waiter);
        let message =
            format!("{message}, while {waiter} waits at {}", self.context.location(group.pc));
        let finding = Finding::new(DivergentBarrier, pc, message);
        finding.with_related(group.pc, format!("{waiter} waits here")).into()
    }

    /// Hashes all that decides what the cluster does next, apart from memory.
    pub(super) fn hash_state(&self, hasher: &mut impl Hasher) {
        self.state.number.hash(hasher);
        for warp in &self.warps {
            (&warp.groups, &warp.rows, warp.spin).hash(hasher);
        }
    }
}
