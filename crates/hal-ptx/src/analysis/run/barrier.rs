//! Brings warps to barriers, and words what the model of ordering finds wrong there.

use hal_ptx_ir::PtxBugClass::DivergentBarrier;
use hal_ptx_ir::ir::{Modifier, Site};
use hal_ptx_ir::ordering::{Arrival, Completion, Deadlock, Starvation, Waiter, named_barrier};
use hal_ptx_ir::semantics::{Mask, WARP_SIZE, first_lane};
use smallvec::SmallVec;

use super::report::{Candidate, Confidence, Message};
use super::state::{ControlDependence, Flow, Group, Op, Status, StoreSite};
use super::tool::{Analyzer, WaiterData};
use super::value::{Provenance, Taint, Value};
use super::{Run, StepResult, Termination};
use crate::analysis::log::Subject;

impl<'a> Run<'a> {
    pub(super) fn reach_barrier(&mut self, op: &Op<'a>) -> Flow {
        let mut group = op.group;
        let number = self.read_defined(op, &op.inputs[0], "a barrier's number");
        group.control.selects_threads |= number.taint().is_guessed();
        self.suspend(group, Status::Arriving(named_barrier(number.lanes[op.first_lane()])));
        Flow::Suspend
    }

    /// Decides what becomes of a warp that has run as far as it can.
    pub(super) fn resolve_waits(&mut self, warp: usize) -> StepResult {
        let groups = &self.warps[warp].groups;
        let is_running_or_arrived = |group: &Group| {
            matches!(
                group.status,
                Status::Ready | Status::Yielded | Status::Blocked | Status::Arrived(_)
            )
        };
        if groups.iter().any(is_running_or_arrived) {
            return Ok(());
        }
        if groups.iter().any(|group| group.status == Status::AtCollective) {
            self.break_stalled_collective(warp);
            return Ok(());
        }
        if let Some(Status::Arriving(barrier)) = groups.first().map(|group| group.status) {
            self.arrive(warp, barrier);
        } else {
            // The warp has exited, so no barrier waits for it any longer.
            for barrier in self.ordering.barriers_in_use(self.geometry.block_of(warp)) {
                self.try_complete_barrier(warp, barrier);
            }
        }
        self.charge(2)
    }

    /// Lets a warp arrive whose live lanes are all at a barrier. Its first group is at `barrier`.
    fn arrive(&mut self, warp: usize, barrier: u8) {
        let groups = std::mem::take(&mut self.warps[warp].groups);
        let mut parts: SmallVec<[_; 2]> = groups.iter().map(|&group| self.arrival(group)).collect();
        parts[0].data.vote_taint = parts.iter().map(|part| part.data.vote_taint).collect();
        let leader = self.op(groups[0]);
        // The inputs are the barrier's number, the count if there is one, and the predicate of `.red`.
        let has_count = leader.inputs.len() > 1 + usize::from(leader.step.form.has(Modifier::Red));
        if has_count {
            let count = self.read_defined(&leader, &leader.inputs[1], "a barrier's count");
            parts[0].thread_count = Some(count.lanes[leader.first_lane()]);
            parts[0].data.group.control.selects_threads |= count.taint().is_guessed();
        }
        if parts[0].thread_count.is_some_and(|count| count != 0) {
            self.work += self.clock_work();
        }

        if let Some(divergence) = self.ordering.arrive(warp, &parts) {
            self.report_mismatch(divergence.waiters, Confidence::Certain, "of the same warp");
            self.caveats.has_broken_synchronisation = true;
        }
        for (group, part) in groups.into_iter().zip(&parts) {
            if part.form.has(Modifier::Arrive) {
                self.resume(group);
            } else {
                self.suspend(group, Status::Arrived(barrier));
            }
        }
        self.warps[warp].synchronisations += 1;
        self.warps[warp].last_stores.clear(self.ordering.live_lanes(warp));
        self.changes += 1;
        self.try_complete_barrier(warp, barrier);
    }

    /// Describes a group that is at a barrier, but for its thread count.
    fn arrival(&mut self, group: Group) -> Arrival<'a, Analyzer> {
        let op = self.op(group);
        let mut arrival = Arrival::<Analyzer> {
            lanes: group.mask,
            barrier: if let Status::Arriving(barrier) = group.status { barrier } else { 0 },
            form: op.step.form,
            site: op.site,
            thread_count: None,
            votes: 0,
            data: WaiterData { group, vote_taint: Taint::empty() },
        };
        if op.step.form.has(Modifier::Red)
            && let Some(predicate) = op.inputs.last()
        {
            let votes = self.read(&op, predicate);
            arrival.votes = votes.true_lanes();
            arrival.data.vote_taint = votes.taint();
        }
        arrival
    }

    /// Completes a barrier of a warp's block, if all have come.
    fn try_complete_barrier(&mut self, warp: usize, barrier: u8) {
        if let Some(completion) = self.ordering.try_complete(self.geometry.block_of(warp), barrier)
        {
            self.release_waiters(&completion);
        }
    }

    fn release_waiters(&mut self, completion: &Completion<Analyzer>) {
        self.check_attendance(completion);
        let mut taint: Taint = completion.arrivals.iter().map(|it| it.data.vote_taint).collect();
        if completion.is_block_wide {
            // All threads get the same result.
            taint -= Taint::THREAD;
        }
        let status = Status::Arrived(completion.barrier);
        for arrival in &completion.arrivals {
            let groups = &mut self.warps[arrival.warp()].groups;
            let waiting: SmallVec<[Group; 2]> =
                groups.extract_if(.., |group| group.status == status).collect();
            for group in waiting {
                let op = self.op(group);
                if let Some(&slot) = op.outputs.first() {
                    let result = completion.reduction(op.step.form);
                    self.write(&op, slot, &Value::uniform(result, Provenance::tainted(taint)));
                }
                self.resume(group);
            }
        }
        self.changes += 1;
    }

    /// Reports warps that met at different instructions, and threads that never came.
    fn check_attendance(&mut self, completion: &Completion<Analyzer>) {
        if let Some(waiters) = completion.mismatch() {
            let first = *self.barrier_mismatches.entry(completion.barrier).or_insert(waiters);
            // Code that gives warps different jobs relies on this, so it is only a warning so far.
            self.report_mismatch(first, Confidence::Possible, "of another warp");
        }
        let absentees = self.ordering.absentees(completion);
        if absentees.is_empty() || self.caveats.has_broken_synchronisation {
            return;
        }
        // Warps that met at different instructions, and then ran out of partners, had lost count.
        if let Some(&waiters) = self.barrier_mismatches.get(&completion.barrier) {
            self.report_mismatch(waiters, Confidence::Certain, "of another warp");
            self.caveats.has_broken_synchronisation = true;
            return;
        }
        let first = completion.arrivals[0];
        if !self.log.accepts(DivergentBarrier, Subject::Instruction(first.site), false) {
            return;
        }
        let of_absentees = absentees.iter().map(|&(warp, _)| self.warps[warp].skips);
        let of_arrivals = completion.arrivals.iter().map(|arrival| arrival.data.group.control);
        let control =
            of_absentees.chain(of_arrivals).fold(Default::default(), ControlDependence::join);

        if let Some(waiter) = completion.aligned_waiter() {
            for &(warp, exited) in &absentees {
                if let Some((lane, store)) =
                    self.find_skipping_lane(waiter.data.group, warp, exited)
                {
                    return self.report_skip(waiter, warp * WARP_SIZE + lane, store, control);
                }
            }
        }
        let (warp, exited) = absentees[0];
        self.report_early_exit(first, warp * WARP_SIZE + first_lane(exited), control);
    }

    fn report_skip(
        &mut self,
        waiter: Waiter<Analyzer>,
        skipper: usize,
        store: Site,
        control: ControlDependence,
    ) {
        let confidence = Confidence::Certain.under(control);
        self.report(Candidate::at(DivergentBarrier, waiter.site, confidence), |run| {
            let waiter = run.thread_name(waiter.thread);
            let skipper = run.thread_name(skipper);
            let line = run.program.line(store);
            let text = format!(
                "{waiter} waits at this barrier, which {skipper} skips to go on at line {line}"
            );
            Message::new(text).with_related(store, format!("{skipper} goes on here"))
        });
    }

    fn report_early_exit(
        &mut self,
        waiter: Waiter<Analyzer>,
        exited: usize,
        control: ControlDependence,
    ) {
        let target = self.program.module.architecture;
        // A kernel that tests its arguments to exit is meant to be launched so that some threads do.
        let is_certain = target.is_lockstep()
            && !self.config.is_shape_guessed
            && !control.taint.contains(Taint::DATA)
            && !self.caveats.has_steered;
        let candidate =
            Candidate::at(DivergentBarrier, waiter.site, Confidence::Possible.under(control));
        self.report_as(candidate, is_certain, |run| {
            let waiter = run.thread_name(waiter.thread);
            let exited = run.thread_name(exited);
            let mut text = format!("{waiter} waits at this barrier after {exited} has exited");
            if target.is_lockstep() {
                text += &format!(", which {target} does not allow");
            }
            Message::new(text)
        });
    }

    /// Reports two threads that wait at different instructions. `relation` says what their warps are.
    fn report_mismatch(
        &mut self,
        waiters: [Waiter<Analyzer>; 2],
        confidence: Confidence,
        relation: &str,
    ) {
        if self.caveats.has_broken_synchronisation {
            return;
        }
        let control_of = |waiter: Waiter<Analyzer>| {
            waiter.data.group.control.join(self.warps[waiter.warp()].skips)
        };
        let [a, b] = waiters;
        let confidence = confidence.under(control_of(a).join(control_of(b)));
        // The earlier barrier is most likely the one that is skipped.
        let [earlier, later] = if a.site < b.site { [a, b] } else { [b, a] };
        let candidate = Candidate {
            class: DivergentBarrier,
            subject: Subject::Kernel,
            site: earlier.site,
            confidence,
        };
        self.report(candidate, |run| {
            let this = run.thread_name(earlier.thread);
            let that = run.thread_name(later.thread);
            let here = run.program.line(earlier.site);
            let there = run.program.line(later.site);
            let text = format!(
                "{this} waits at the barrier at line {here}, while {that}, {relation}, waits at line {there}"
            );
            Message::new(text).with_related(later.site, format!("{that} waits here"))
        });
    }

    /// The kernel's own instruction that a group is at, or was called from.
    fn kernel_index(&self, mut group: Group) -> u32 {
        while let Some(caller) = self.frames[group.frame].caller {
            group = caller;
        }
        group.index
    }

    /// Remembers a store, to tell lanes that skip a barrier and go on from those that just exit.
    pub(super) fn note_store(&mut self, op: &Op) {
        let store = StoreSite { site: op.site, kernel_index: self.kernel_index(op.group) };
        self.warps[op.group.warp].last_stores.record(op.mask(), store);
    }

    /// Finds one of a warp's `exited` lanes that stored something in code which `waiting` is yet to
    /// run. Returns the lane and its store.
    pub(super) fn find_skipping_lane(
        &mut self,
        waiting: Group,
        warp: usize,
        exited: Mask,
    ) -> Option<(usize, Site)> {
        let (lane, store) = self.warps[warp].last_stores.of(exited).next()?;
        // Two places in one call are compared in that function, and any others in the kernel.
        let routine = self.routine(waiting);
        let kernel_index = self.kernel_index(waiting);
        let is_same_call =
            store.site.function == routine.id.0 && store.kernel_index == kernel_index;
        let cfg = if is_same_call { &routine.cfg } else { &self.kernel.cfg };
        let wait_index = if is_same_call { waiting.index } else { kernel_index };
        let store_index = if is_same_call { store.site.index } else { store.kernel_index };

        self.work += cfg.blocks.len() as u64;
        let wait_block = cfg.block_of(wait_index);
        let store_block = cfg.block_of(store_index);
        let comes_after = if wait_block == store_block {
            wait_index < store_index && cfg.block(wait_block).innermost_loop.is_none()
        } else {
            cfg.reaches(wait_block, store_block) && !cfg.reaches(store_block, wait_block)
        };
        comes_after.then_some((lane, store.site))
    }

    /// Called when no thread can run. It ends the run, unless a barrier lacks only exited warps.
    pub(super) fn break_deadlock(&mut self) -> StepResult {
        match self.ordering.break_deadlock() {
            Some(Deadlock::Resolved(completion)) => {
                self.release_waiters(&completion);
                return Ok(());
            }
            Some(Deadlock::Starved(starvation)) => {
                // A deadlock speaks against this shape of block more than all its accesses can.
                self.fit.bad_accesses += self.fit.accesses + 1;
                // A loop that was cut short might have sent the missing arrivals.
                if !self.caveats.has_broken_synchronisation && !self.caveats.has_cut_loop {
                    self.report_starvation(&starvation);
                }
            }
            None => {}
        }
        Err(Termination::Stuck)
    }

    fn report_starvation(&mut self, starvation: &Starvation<Analyzer>) {
        let &Starvation { barrier, waiter, expected_threads, elsewhere, .. } = starvation;
        let mut control = ControlDependence::default();
        for arrival in &starvation.arrivals {
            control = control.join(arrival.data.group.control);
        }
        for warp in &self.warps {
            let waiting = warp.groups.first().map(|group| group.control).unwrap_or_default();
            control = control.join(waiting).join(warp.skips);
        }
        // Where the missing warps have exited, the hardware may or may not count them.
        let exceeds_block = expected_threads > (self.geometry.block_warps() * WARP_SIZE) as u64;
        let confidence = if elsewhere.is_some() || exceeds_block {
            Confidence::Certain
        } else {
            Confidence::Possible
        };
        let candidate = Candidate {
            class: DivergentBarrier,
            subject: Subject::Kernel,
            site: waiter.site,
            confidence: confidence.under(control),
        };
        self.report(candidate, |run| {
            let this = run.thread_name(waiter.thread);
            let arrived = starvation.arrived_threads();
            let text = format!(
                "{this} waits at barrier {barrier} for {expected_threads} threads, and only {arrived} come"
            );
            let Some(other) = elsewhere else { return Message::new(text) };
            let that = run.thread_name(other.thread);
            let line = run.program.line(other.site);
            Message::new(format!("{text}: {that} waits for another at line {line}"))
                .with_related(other.site, format!("{that} waits here"))
        });
    }
}
