//! Brings warps to barriers, and words what the model of ordering finds wrong there.

use hal_ptx_ir::PtxBugClass::DivergentBarrier;
use hal_ptx_ir::ir::Modifier;
use hal_ptx_ir::ordering::{Arrival, Completion, Deadlock, Starvation, Waiter, named_barrier};
use hal_ptx_ir::semantics::{Mask, WARP_SIZE, first_lane};
use smallvec::SmallVec;

use super::cluster::Cluster;
use super::executor::Executor;
use super::warp::{Group, Status};
use crate::decode::Executable;
use crate::decode::op::{Barrier, Kind};
use crate::finding::{Finding, RunResult};
use crate::row::Row;
use crate::sanitize::{Sanitizer, Simulator};

fn barrier_at(code: &Executable, pc: u32) -> Option<&Barrier> {
    match &code.ops[pc as usize].kind {
        Kind::Barrier(barrier) => Some(barrier),
        _ => None,
    }
}

impl Executor<'_> {
    pub(super) fn reach_barrier(&mut self, barrier: &Barrier, active: Mask) {
        self.require_defined(barrier.id, active, "a barrier's number");
        let id = named_barrier(self.row(barrier.id)[first_lane(active)]);
        self.warp.add(self.group(active, Status::Arriving(id)));
    }

    /// Reads the operands of a group that is at a barrier. The group then waits there, unless its
    /// instruction is an `.arrive`.
    fn arrive<'c>(&mut self, group: Group, id: u8, barrier: &'c Barrier) -> Arrival<'c, Simulator> {
        self.move_to(group);
        let thread_count =
            barrier.count.map(|count| self.row(count)[first_lane(group.mask)] as u32);
        let mut votes = 0;
        if let Some((_, predicate)) = barrier.reduction {
            self.require_defined(predicate, group.mask, "a barrier's vote");
            votes = self.row(predicate).truths();
        }
        if barrier.form.has(Modifier::Arrive) {
            self.warp.resume(group);
        } else {
            self.warp.add(Group { status: Status::Arrived(id), ..group });
        }
        if let Some(shadow) = &mut self.warp.shadow {
            shadow.last_stores.clear(group.mask);
        }
        Arrival {
            lanes: group.mask,
            barrier: id,
            form: &barrier.form,
            site: group.pc,
            thread_count: thread_count.map(u64::from),
            votes,
            data: (),
        }
    }
}

impl Cluster<'_> {
    /// Decides what becomes of a warp at the end of its turn.
    pub(super) fn resolve_waits(
        &mut self,
        warp: usize,
        mut sanitizer: Option<&mut Sanitizer>,
    ) -> RunResult {
        if self.warps[warp].can_run() {
            return Ok(());
        }
        if self.warps[warp].blocked_since.is_none() {
            self.executor(warp, None).check_stalled_collective()?;
        }
        let groups = &self.warps[warp].groups;
        let is_arriving = |group: &Group| matches!(group.status, Status::Arriving(_));
        if !groups.is_empty() && groups.iter().all(is_arriving) {
            self.arrive(warp, sanitizer.as_deref_mut())?;
        }
        // If the warp has exited instead, any barrier may have been waiting only for that.
        let rank = self.warps[warp].rank;
        for barrier in self.state.ordering.barriers_in_use(rank) {
            if let Some(completion) = self.state.ordering.try_complete(rank, barrier) {
                self.release_waiters(&completion, sanitizer.as_deref_mut());
            }
        }
        Ok(())
    }

    /// Lets a warp arrive whose live lanes are all at a barrier.
    fn arrive(&mut self, warp: usize, mut sanitizer: Option<&mut Sanitizer>) -> RunResult {
        let code = self.context.code;
        let mut executor = self.executor(warp, sanitizer.as_deref_mut());
        let mut parts = SmallVec::<[_; 2]>::new();
        for &group in &std::mem::take(&mut executor.warp.groups) {
            if let Status::Arriving(id) = group.status
                && let Some(barrier) = barrier_at(code, group.pc)
            {
                parts.push(executor.arrive(group, id, barrier));
            }
        }
        let Some(divergence) = self.state.ordering.arrive(warp, &parts) else { return Ok(()) };
        if divergence.is_deadlock {
            return Err(self.describe_mismatch(divergence.waiters, "deadlock: ").into());
        }
        if let Some(sanitizer) = sanitizer {
            sanitizer
                .findings
                .add_divergent_barrier(self.describe_mismatch(divergence.waiters, ""));
        }
        Ok(())
    }

    fn release_waiters(
        &mut self,
        completion: &Completion<Simulator>,
        sanitizer: Option<&mut Sanitizer>,
    ) {
        if let Some(sanitizer) = sanitizer
            && let Some(finding) = self.check_attendance(completion, sanitizer)
        {
            sanitizer.findings.add_divergent_barrier(finding);
        }
        let code = self.context.code;
        for arrival in &completion.arrivals {
            let mut executor = self.executor(arrival.warp(), None);
            for &group in &executor.warp.take(Status::Arrived(completion.barrier)) {
                if let Some(Barrier { form, reduction: Some((to, _)), .. }) =
                    barrier_at(code, group.pc)
                {
                    executor.move_to(group);
                    executor.set(*to, group.mask, &Row::splat(completion.reduction(form)));
                }
                executor.warp.resume(group);
            }
        }
    }

    /// Finds warps that met at different instructions, or a thread that skipped the barrier.
    fn check_attendance(
        &mut self,
        completion: &Completion<Simulator>,
        sanitizer: &mut Sanitizer,
    ) -> Option<Finding> {
        if let Some(waiters) = completion.mismatch() {
            return Some(self.describe_mismatch(waiters, ""));
        }
        let waiter = completion.aligned_waiter()?;
        self.state.ordering.absentees(completion).into_iter().find_map(|(warp, exited)| {
            let (lane, store) =
                self.executor(warp, Some(sanitizer)).find_skipping_lane(waiter.site, exited)?;
            let this = self.thread_name(waiter.thread);
            let that = self.thread_name(warp * WARP_SIZE + lane);
            let here = self.context.location(waiter.site);
            let there = self.context.location(store);
            let message = format!(
                "{this} waits at the barrier at {here}, which {that} skips to go on at {there}"
            );
            let finding = Finding::new(DivergentBarrier, waiter.site, message);
            Some(finding.with_related(store, format!("{that} goes on here")))
        })
    }

    /// The finding for two threads that wait at different instructions.
    fn describe_mismatch(&self, mut waiters: [Waiter<Simulator>; 2], prefix: &str) -> Finding {
        // The earlier barrier is most likely the one that is skipped.
        waiters.sort_by_key(|waiter| waiter.site);
        let [earlier, later] = waiters;
        let this = self.thread_name(earlier.thread);
        let that = self.thread_name(later.thread);
        let here = self.context.location(earlier.site);
        let there = self.context.location(later.site);
        let message =
            format!("{prefix}{this} waits at the barrier at {here}, while {that} waits at {there}");
        Finding::new(DivergentBarrier, earlier.site, message)
            .with_related(later.site, format!("{that} waits here"))
    }

    /// Called when no thread can run. It ends the launch, unless a barrier lacks only exited warps.
    pub(super) fn break_deadlock(&mut self, sanitizer: Option<&mut Sanitizer>) -> RunResult {
        match self.state.ordering.break_deadlock() {
            Some(Deadlock::Resolved(completion)) => self.release_waiters(&completion, sanitizer),
            Some(Deadlock::Starved(starvation)) => {
                return Err(self.describe_starvation(&starvation).into());
            }
            None => return Err(self.describe_blocked()),
        }
        Ok(())
    }

    fn describe_starvation(&self, starvation: &Starvation<Simulator>) -> Finding {
        let &Starvation { waiter, expected_threads, elsewhere, .. } = starvation;
        if let Some(other) = elsewhere {
            return self.describe_mismatch([waiter, other], "deadlock: ");
        }
        let thread = self.thread_name(waiter.thread);
        let location = self.context.location(waiter.site);
        let arrived = starvation.arrived_threads();
        let message = format!(
            "deadlock: {thread} waits at {location} for {expected_threads} threads, and only {arrived} come"
        );
        Finding::new(DivergentBarrier, waiter.site, message)
    }
}
