//! Barriers, and the threads that fail to reach them.

use hal_ptx_ir::PtxBugClass::DivergentBarrier;
use hal_ptx_ir::ir::{Modifier, Opcode, Site};
use hal_ptx_ir::semantics::order::Clock;
use smallvec::SmallVec;

use super::report::{Claim, Sureness};
use super::state::{Control, Group, Op, Status};
use super::value::{Marks, Mask, Taint, Value, WARP_SIZE, first_lane, lanes};
use super::{Ending, Progress, Run};
use crate::analysis::log::Subject;

/// The block's sixteen, and the cluster's.
pub(super) const BARRIERS: usize = 17;
const CLUSTER: u8 = 16;

/// A barrier between two completions.
#[derive(Default)]
pub(super) struct Barrier {
    /// One group of each warp that has arrived.
    arrivals: Vec<(Group, Site)>,
    /// The threads that it waits for, unless that is all of them.
    count: Option<u64>,
    released: Clock,
    /// For `.red`: how many predicates were true, of how many.
    ayes: u64,
    voters: u64,
    taint: Taint,
    /// The first two warps that met at different instructions, in an earlier completion.
    mismatch: Option<[(Group, Site); 2]>,
}

impl<'a> Run<'a> {
    fn is_aligned(&self, op: &Op) -> bool {
        op.step.form.opcode == Opcode::Bar
            || op.step.form.has(Modifier::Aligned)
            || self.library.module.architecture.is_lockstep()
    }

    /// Gives whether the lanes go straight on.
    pub(super) fn reach_barrier(&mut self, op: &Op<'a>) -> bool {
        let mut group = op.group;
        let id = match op.step.form.opcode {
            // As far as one block can tell, the wait alone is a barrier for all its threads.
            Opcode::BarrierCluster if op.step.form.has(Modifier::Arrive) => return true,
            Opcode::BarrierCluster => CLUSTER,
            _ => {
                let id = self.consume(op, &op.inputs[0], "a barrier's number");
                group.control.selects |= id.marks.taint.is_guessed();
                id.lanes[first_lane(op.mask())] as u8 % CLUSTER
            }
        };
        self.park(group, Status::Arriving(id));
        false
    }

    /// Called when no lane of a warp is ready.
    pub(super) fn settle(&mut self, warp: usize) -> Progress {
        let groups = &self.warps[warp].groups;
        if groups.iter().any(|group| {
            matches!(group.status, Status::Ready | Status::Yielded | Status::Arrived(_))
        }) {
            return Ok(());
        }
        if groups.iter().any(|group| group.status == Status::Collective) {
            self.break_collective(warp);
            return Ok(());
        }
        match groups.first().map(|group| group.status) {
            Some(Status::Arriving(id)) => self.arrive(warp, id),
            _ => (0..=CLUSTER).for_each(|id| self.try_completing(id)),
        }
        self.charge(2)
    }

    /// Every living lane of the warp is at a barrier.
    fn arrive(&mut self, warp: usize, id: u8) {
        let ops: SmallVec<[Op; 2]> = std::mem::take(&mut self.warps[warp].groups)
            .into_iter()
            .map(|group| self.op(group))
            .collect();
        let leader = ops[0];
        let disagrees = |op: &&Op| {
            op.group.status != leader.group.status
                || (op.site != leader.site && (self.is_aligned(op) || self.is_aligned(&leader)))
        };
        if let Some(other) = ops.iter().find(disagrees) {
            self.report_split(
                [(leader.group, leader.site), (other.group, other.site)],
                Sureness::Certain,
                "of the same warp",
            );
            self.doubts.is_derailed = true;
        }
        let reduces = leader.step.form.has(Modifier::Red);
        let count = leader.inputs.get(1).filter(|_| leader.inputs.len() > 1 + usize::from(reduces));
        let count = count.map(|count| self.consume(&leader, count, "a barrier's count"));
        let mut group = leader.group;
        group.control.selects |= count.is_some_and(|count| count.marks.taint.is_guessed());
        for op in &ops {
            if let Some(predicate) = op.inputs.last().filter(|_| op.step.form.has(Modifier::Red)) {
                let (votes, barrier) =
                    (self.read(op, predicate), &mut self.barriers[usize::from(id)]);
                barrier.ayes += u64::from((votes.truths() & op.mask()).count_ones());
                (barrier.voters, barrier.taint) = (
                    barrier.voters + u64::from(op.mask().count_ones()),
                    barrier.taint | votes.marks.taint,
                );
            }
            match op.step.form.has(Modifier::Arrive) {
                true => self.resume(op.group),
                false => self.park(op.group, Status::Arrived(id)),
            }
        }
        let barrier = &mut self.barriers[usize::from(id)];
        barrier.count =
            count.map(|count| count.lanes[first_lane(leader.mask())]).filter(|&count| count != 0);
        barrier.arrivals.push((group, leader.site));
        if barrier.count.is_some() {
            self.order.release(warp, Mask::MAX, &mut barrier.released);
            self.work += self.warps.len() as u64 / 2;
        }
        let state = &mut self.warps[warp];
        state.synchronisations += 1;
        lanes(state.living).for_each(|lane| state.last_effect[lane] = None);
        self.changes += 1;
        self.try_completing(id);
    }

    fn try_completing(&mut self, id: u8) {
        let barrier = &self.barriers[usize::from(id)];
        let living = || self.warps.iter().filter(|warp| warp.living != 0).count();
        let needed =
            barrier.count.map_or_else(living, |count| count.div_ceil(WARP_SIZE as u64) as usize);
        if !barrier.arrivals.is_empty() && barrier.arrivals.len() >= needed {
            self.complete_barrier(id, barrier.count.is_none());
        }
    }

    /// `is_for_all` if every warp of the block was meant to take part.
    fn complete_barrier(&mut self, id: u8, is_for_all: bool) {
        let mut barrier = std::mem::take(&mut self.barriers[usize::from(id)]);
        self.check_attendance(&mut barrier, is_for_all);
        self.barriers[usize::from(id)].mismatch = barrier.mismatch;
        if is_for_all {
            self.order.synchronise_block();
        }
        for &(Group { warp, .. }, _) in &barrier.arrivals {
            let waiting: SmallVec<[Group; 2]> = self.warps[warp]
                .groups
                .extract_if(.., |group| group.status == Status::Arrived(id))
                .collect();
            if !waiting.is_empty() && !is_for_all {
                self.order.acquire(warp, &barrier.released);
            }
            for op in waiting.into_iter().map(|group| self.op(group)).collect::<SmallVec<[Op; 2]>>()
            {
                let result = match op.step.form.which(&[Modifier::And, Modifier::Or]) {
                    Some(Modifier::And) => (barrier.ayes == barrier.voters).into(),
                    Some(_) => (barrier.ayes > 0).into(),
                    None => barrier.ayes,
                };
                let taint = if is_for_all { barrier.taint - Taint::THREAD } else { barrier.taint };
                op.outputs.first().inspect(|&&slot| {
                    self.write(&op, slot, &Value::uniform(result, Marks::tainted(taint)))
                });
                self.resume(op.group);
            }
        }
        self.changes += 1;
    }

    /// Reports warps that met at different instructions, and threads that never came.
    fn check_attendance(&mut self, barrier: &mut Barrier, is_for_all: bool) {
        let (group, site) = barrier.arrivals[0];
        let waits_aligned = |&(group, _): &(Group, Site)| {
            self.warps[group.warp].groups.first().is_some_and(|&group| {
                matches!(group.status, Status::Arrived(_)) && self.is_aligned(&self.op(group))
            })
        };
        let is_aligned = waits_aligned(&(group, site));
        let other = barrier.arrivals.iter().find(|(_, other)| *other != site);
        if let Some(&other) = other.filter(|other| is_for_all && waits_aligned(other) && is_aligned)
        {
            // The hardware only counts warps, and code that gives warps different jobs relies on that.
            self.report_split(
                *barrier.mismatch.get_or_insert([(group, site), other]),
                Sureness::Possible,
                "of another warp",
            );
        }
        let takes_part = |warp: &usize| {
            is_for_all || barrier.arrivals.iter().any(|(group, _)| group.warp == *warp)
        };
        let gone = |warp: usize| self.warps[warp].present & !self.warps[warp].living;
        let deserted: SmallVec<[usize; 4]> =
            (0..self.warps.len()).filter(takes_part).filter(|&warp| gone(warp) != 0).collect();
        let Some(&warp) = deserted.first().filter(|_| !self.doubts.is_derailed) else { return };
        let exited = warp * WARP_SIZE + first_lane(gone(warp));
        if let Some(pair) = barrier.mismatch {
            self.report_split(pair, Sureness::Certain, "of another warp");
            self.doubts.is_derailed = true;
            return;
        }
        let control = deserted
            .iter()
            .fold(group.control, |control, &warp| control.and(self.warps[warp].exits));
        let control =
            barrier.arrivals.iter().fold(control, |control, (group, _)| control.and(group.control));
        let claim = |sureness| Claim {
            class: DivergentBarrier,
            subject: Subject::Instruction(site),
            site,
            sureness,
        };
        let waiter = group.warp * WARP_SIZE + first_lane(group.mask);
        if !self.log.wants(DivergentBarrier, Subject::Instruction(site), false) {
            return;
        }
        let skipper = deserted.iter().filter(|_| is_aligned).find_map(|&warp| {
            let gone = self.warps[warp].present & !self.warps[warp].living;
            self.went_on(group, warp, gone).map(|(lane, site)| (warp * WARP_SIZE + lane, site))
        });
        if let Some((thread, later)) = skipper {
            return self.report(claim(sureness(control, Sureness::Certain)), |run| {
                let (waiter, skipper, line) = (run.thread_name(waiter), run.thread_name(thread), run.library.line(later));
                (format!("{waiter} waits at this barrier, which {skipper} skips to go on at line {line}"), Some((later, format!("{skipper} goes on here"))))
            });
        }
        // A kernel that tests its arguments to exit means to be launched so that some threads do.
        let target = self.library.module.architecture;
        let is_certain = target.is_lockstep()
            && !self.plan.is_shape_guessed
            && !control.taint.contains(Taint::DATA)
            && !self.doubts.has_steered;
        self.record(claim(sureness(control, Sureness::Possible)), is_certain, |run| {
            let why = if target.is_lockstep() {
                format!(", which {target} does not allow")
            } else {
                String::new()
            };
            (
                format!(
                    "{} waits at this barrier after {} has exited{why}",
                    run.thread_name(waiter),
                    run.thread_name(exited)
                ),
                None,
            )
        });
    }

    fn report_split(
        &mut self,
        [(group, site), (other_group, other)]: [(Group, Site); 2],
        most: Sureness,
        relation: &str,
    ) {
        if self.doubts.is_derailed {
            return;
        }
        let exits = self.warps[group.warp].exits.and(self.warps[other_group.warp].exits);
        let sureness = sureness(group.control.and(other_group.control).and(exits), most);
        // The earlier barrier is most likely the one that is skipped.
        let [(group, site), (other_group, other)] = if site < other {
            [(group, site), (other_group, other)]
        } else {
            [(other_group, other), (group, site)]
        };
        self.report(Claim { class: DivergentBarrier, subject: Subject::Kernel, site, sureness }, |run| {
            let [this, that] = [group, other_group].map(|group| run.thread_name(group.warp * WARP_SIZE + first_lane(group.mask)));
            let message = format!("{this} waits at the barrier at line {}, while {that}, {relation}, waits at line {}", run.library.line(site), run.library.line(other));
            (message, Some((other, format!("{that} waits here"))))
        });
    }

    /// The kernel's own instruction that a group is at, or is called from.
    pub(super) fn kernel_instruction(&self, mut group: Group) -> u32 {
        while let Some(caller) = self.frames[group.frame].caller {
            group = caller;
        }
        group.index
    }

    /// One of the `exited` lanes that did not just exit, but stored something further on in the
    /// code that `waiting` is yet to run.
    pub(super) fn went_on(
        &mut self,
        waiting: Group,
        warp: usize,
        exited: Mask,
    ) -> Option<(usize, Site)> {
        let lane = lanes(exited).find(|&lane| self.warps[warp].last_effect[lane].is_some())?;
        let (site, mut later) = self.warps[warp].last_effect[lane]?;
        let (mut routine, mut here) = (self.frames[waiting.frame].routine, waiting.index);
        if site.function == routine.id.0 && self.kernel_instruction(waiting) == later {
            later = site.index;
        } else {
            (routine, here) = (self.kernel, self.kernel_instruction(waiting));
        }
        self.work += routine.flow.blocks.len() as u64;
        let [from, to] = [here, later].map(|index| routine.flow.block_of(index));
        let follows = match from == to {
            true => here < later && routine.flow.block(from).innermost_loop.is_none(),
            false => routine.flow.reaches(from, to) && !routine.flow.reaches(to, from),
        };
        follows.then_some((lane, site))
    }

    /// Nothing can move. Lets a barrier go that lacks only exited warps, or ends the run.
    pub(super) fn break_deadlock(&mut self) -> Progress {
        let waiting: Vec<_> =
            self.warps.iter().filter_map(|warp| warp.groups.first().copied()).collect();
        let Some(group @ Group { status: Status::Arrived(id), .. }) = waiting.first().copied()
        else {
            return Err(Ending::Stuck);
        };
        let (barrier, site) = (&self.barriers[usize::from(id)], self.op(group).site);
        let exited = self.warps.iter().filter(|warp| warp.living == 0).count();
        let (arrived, count) =
            (barrier.arrivals.len() * WARP_SIZE, barrier.count.unwrap_or(self.threads as u64));
        let elsewhere = waiting
            .iter()
            .find(|other| other.status != group.status)
            .map(|&other| (other, self.op(other).site));
        if elsewhere.is_none() && count == (self.warps.len() * WARP_SIZE) as u64 && exited > 0 {
            self.complete_barrier(id, true);
            return Ok(());
        }
        let arrivals = barrier.arrivals.iter().map(|(group, _)| group.control);
        let control = arrivals
            .chain(waiting.iter().map(|group| group.control))
            .chain(self.warps.iter().map(|warp| warp.exits))
            .fold(Control::default(), Control::and);
        // Warps that have exited may or may not count, and a loop that was cut may have had more to send.
        let most = if elsewhere.is_some() || count > (self.warps.len() * WARP_SIZE) as u64 {
            Sureness::Certain
        } else {
            Sureness::Possible
        };
        self.fit.strays += self.fit.accesses + 1;
        if !self.doubts.is_derailed && !self.doubts.has_cut_loop {
            self.report(
                Claim {
                    class: DivergentBarrier,
                    subject: Subject::Kernel,
                    site,
                    sureness: sureness(control, most),
                },
                |run| {
                    let waits = format!(
                        "{} waits at barrier {id} for {count} threads, and only {arrived} come",
                        run.thread_name(group.warp * WARP_SIZE + first_lane(group.mask))
                    );
                    let Some((other, other_site)) = elsewhere else { return (waits, None) };
                    let that = run.thread_name(other.warp * WARP_SIZE + first_lane(other.mask));
                    (
                        format!(
                            "{waits}: {that} waits for another at line {}",
                            run.library.line(other_site)
                        ),
                        Some((other_site, format!("{that} waits here"))),
                    )
                },
            );
        }
        Err(Ending::Stuck)
    }
}

fn sureness(control: Control, most: Sureness) -> Sureness {
    if control.selects { Sureness::OnInputs } else { most }
}
