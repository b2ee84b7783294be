//! Guards, branches and loops, and the say that inputs have in them.

use hal_ptx_ir::ir::Opcode;

use super::state::{Control, Group, Op, Region, Status, Written};
use super::value::{Marks, Mask, Taint, Value, WARP_SIZE, lanes, lanes_where};
use super::{Progress, Run};
use crate::analysis::coverage::Seen;
use crate::analysis::routine::Term;

/// The say of a condition with this taint, which is true for `ayes` of `mask`.
fn say(taint: Taint, ayes: Mask, mask: Mask) -> Control {
    if !taint.intersects(Taint::INPUT) {
        return Control::default();
    }
    let selects = taint.is_guessed() && taint.contains(Taint::THREAD);
    let guards_the_grid =
        (ayes == 0 || ayes == mask) && taint.contains(Taint::BLOCK) && !taint.contains(Taint::DATA);
    Control {
        taint: taint & (Taint::INPUT | Taint::THREAD),
        selects,
        singles_out: selects && !guards_the_grid,
        repeats: false,
    }
}

impl<'a> Run<'a> {
    /// The lanes whose guard is true, and its say.
    fn test_guard(&mut self, op: &Op) -> (Mask, Control) {
        let Some(guard) = &op.step.guard else { return (op.mask(), Control::default()) };
        let (ayes, taint) = self.truths(op, guard);
        (ayes, self.heed(say(taint, ayes, op.mask())))
    }

    fn heed(&mut self, control: Control) -> Control {
        self.doubts.heeded |= control.taint;
        self.doubts.has_decided |= control.taint.is_guessed();
        control
    }

    /// Narrows an instruction to the lanes that execute it.
    #[inline]
    pub(super) fn apply_guard(&mut self, op: &mut Op) {
        if op.step.guard.is_none() {
            return;
        }
        let (ayes, control) = self.test_guard(op);
        if control.taint.is_guessed()
            && ayes != op.mask()
            && matches!(op.step.form.opcode, Opcode::Bar | Opcode::Barrier | Opcode::BarWarp)
        {
            self.doubts.skipped_synchronisation = Some(self.order.now());
            self.warps[op.group.warp].exits = self.warps[op.group.warp].exits.and(control);
        }
        (op.group.mask, op.group.control, op.guard) =
            (ayes, op.group.control.and(control), control.taint);
        for &slot in op.outputs {
            self.frames[op.group.frame].registers[slot as usize].marks.taint |= control.taint;
        }
    }

    pub(super) fn control_of(&mut self, group: Group) -> Control {
        let frame = &self.frames[group.frame];
        self.work += frame.regions.len() as u64 / 8;
        let regions = frame.regions.iter().filter(|region| region.lanes & group.mask != 0);
        regions
            .fold(frame.caller.map(|caller| caller.control).unwrap_or_default(), |all, region| {
                all.and(region.control)
            })
    }

    /// Moves lanes to the start of a block.
    pub(super) fn enter(&mut self, group: Group, from: Option<u32>, to: u32) {
        if group.mask == 0 {
            return;
        }
        let frame = &mut self.frames[group.frame];
        let (routine, flow) = (frame.routine, &frame.routine.flow);
        let block = flow.block(to);
        let mut turn = 2 * block.rank;
        if let Some(id) = block.innermost_loop.filter(|&id| flow.loops[id as usize].header == to) {
            let goes_round = from.is_some_and(|from| flow.is_in_loop(from, id));
            let trips = &mut frame.trips[id as usize];
            lanes(group.mask).for_each(|lane| {
                trips[lane] = if goes_round { trips[lane].saturating_add(1) } else { 0 }
            });
            if goes_round {
                // The lanes that are still in the body go first.
                turn = 2 * flow.loops[id as usize].last_rank + 1;
            }
        }
        let seen = &mut self.coverage.of(routine)[to as usize];
        *seen = Seen::Fixed.max(*seen);
        self.park(Group { block: to, index: block.start, turn, ..group }, Status::Ready);
    }

    pub(super) fn branch(&mut self, op: Op<'a>) -> Progress {
        let group = op.group;
        let flow = &self.frames[group.frame].routine.flow;
        let successors = &flow.block(group.block).successors;
        let (mut ayes, mut control) = self.test_guard(&op);
        let next = successors.last().copied().unwrap_or(flow.exit());
        if op.step.form.opcode == Opcode::Brx {
            let targets = &successors[..successors.len() - usize::from(op.step.guard.is_some())];
            let index = self.consume(
                &Op { group: Group { mask: ayes, ..group }, ..op },
                &op.inputs[0],
                "a condition",
            );
            control = control.and(self.heed(say(index.marks.taint, 1, 3)));
            let steered = self.steered(group, control);
            self.open_region(group, control);
            for lane in lanes(ayes) {
                let target = steered
                    .or(targets.get(index.lanes[lane] as usize % targets.len().max(1)).copied());
                self.enter(
                    Group { mask: 1 << lane, ..group },
                    Some(group.block),
                    target.unwrap_or(next),
                );
            }
            self.charge(ayes.count_ones().into())?;
        } else {
            let target = successors[0];
            if op.step.guard.is_some() {
                (ayes, control) = self.overrule(&op, [target, next], ayes, control);
                self.open_region(group, control);
            }
            let taken = Group { mask: ayes, control: group.control.and(control), ..group };
            match op.step.form.opcode {
                Opcode::Exit => self.exit(taken),
                _ => self.enter(taken, Some(group.block), target),
            }
        }
        self.enter(Group { mask: group.mask & !ayes, ..group }, Some(group.block), next);
        Ok(())
    }

    /// Notes who decides a branch. Gives where this run is steered from it, if anywhere.
    fn steered(&mut self, group: Group, control: Control) -> Option<u32> {
        if control.taint.is_empty() {
            return None;
        }
        let routine = self.frames[group.frame].routine;
        let seen = &mut self.coverage.of(routine)[group.block as usize];
        *seen = (*seen).max(if control.taint.contains(Taint::THREAD) {
            Seen::Selective
        } else {
            Seen::Steerable
        });
        let target = (*seen == Seen::Steerable)
            .then(|| self.coverage.steering.get(&(routine.id, group.block)).copied())?;
        self.doubts.has_steered |= target.is_some();
        target
    }

    /// Steers a branch if the run is to, and leaves a loop that has gone round often enough.
    fn overrule(
        &mut self,
        op: &Op,
        [target, next]: [u32; 2],
        mut ayes: Mask,
        mut control: Control,
    ) -> (Mask, Control) {
        let group = op.group;
        if let Some(steered) = self.steered(group, control) {
            ayes = if steered == target { group.mask } else { 0 };
            // Later branches on the same predicate must agree with this one.
            if let Some(Term::Register(slot) | Term::Not(slot)) =
                op.step.guard.map(|guard| guard.term)
            {
                let is_negated =
                    matches!(op.step.guard.map(|guard| guard.term), Some(Term::Not(_)));
                self.write(
                    op,
                    slot,
                    &Value::uniform(
                        u64::from((ayes != 0) != is_negated),
                        Marks::tainted(control.taint),
                    ),
                );
            }
        }
        let frame = &self.frames[group.frame];
        let flow = &frame.routine.flow;
        let Some(id) = flow.block(group.block).innermost_loop else { return (ayes, control) };
        let target_stays = flow.is_in_loop(target, id);
        if target_stays == flow.is_in_loop(next, id)
            || !(control.taint.intersects(Taint::INPUT) || self.plan.cuts_all_loops)
        {
            return (ayes, control);
        }
        let trips = &frame.trips[id as usize];
        let staying = if target_stays { ayes } else { group.mask & !ayes };
        let limit = if self.plan.cuts_all_loops { 2 } else { self.plan.trial.trips() };
        let weary = lanes_where(staying, |lane| trips[lane] >= limit);
        control.repeats = control.taint.is_guessed()
            && staying != 0
            && (target_stays || lanes(staying).any(|lane| trips[lane] > 0));
        if weary != 0 {
            self.doubts.has_cut_loop = true;
            self.doubts.has_steered |= !control.taint.intersects(Taint::INPUT);
            control.taint |= Taint::ARGUMENT;
        }
        (ayes ^ weary, control)
    }

    /// Lets the other threads run if these lanes are in a loop, where they may be waiting for them.
    /// That loop goes on for as long as it takes.
    pub(super) fn give_way(&mut self, op: &Op) -> bool {
        let mut calls =
            std::iter::successors(Some(op.group), |group| self.frames[group.frame].caller);
        let around = |group: Group| {
            Some((
                group.frame,
                self.frames[group.frame].routine.flow.block(group.block).innermost_loop?,
            ))
        };
        let Some((frame, id)) = calls.find_map(around) else { return false };
        if self.plan.cuts_all_loops {
            self.frames[frame].trips[id as usize] = [0; WARP_SIZE];
        }
        self.park(Group { index: op.group.index + 1, ..op.group }, Status::Yielded);
        true
    }

    fn open_region(&mut self, group: Group, control: Control) {
        if !control.taint.is_guessed() {
            return;
        }
        let frame = &mut self.frames[group.frame];
        let (routine, block) = (frame.routine, frame.routine.flow.block(group.block));
        let ranks = &routine.synchronising_ranks;
        let next_rank = ranks.get(ranks.partition_point(|&rank| rank <= block.rank));
        let may_synchronise =
            next_rank.is_some_and(|&rank| rank < routine.flow.block(block.post_dominator).rank);
        let synchronisations = may_synchronise.then_some(self.warps[group.warp].synchronisations);
        match frame.regions.iter_mut().rfind(|region| region.join == block.post_dominator) {
            Some(region) => {
                (region.lanes, region.control) =
                    (region.lanes | group.mask, region.control.and(control));
                region.synchronisations = synchronisations.or(region.synchronisations);
            }
            None => {
                let journal_start = frame.journal.len();
                frame.regions.push(Region {
                    join: block.post_dominator,
                    lanes: group.mask,
                    control,
                    journal_start,
                    synchronisations,
                });
            }
        }
    }

    /// At a join, what was written on the way takes on the taint of the conditions that led there.
    pub(super) fn close_regions(&mut self, group: Group) {
        let (frame, warp) = (&mut self.frames[group.frame], &mut self.warps[group.warp]);
        let Some(index) = frame.regions.iter().rposition(|region| region.join == group.block)
        else {
            return;
        };
        let region = &mut frame.regions[index];
        if region.lanes & group.mask == 0 {
            return;
        }
        self.work += (frame.journal.len() - region.journal_start) as u64 / 16;
        for &written in &frame.journal[region.journal_start..] {
            let marks = match written {
                Written::Register(slot) => Some(&mut frame.registers[slot as usize].marks),
                Written::Private(word) => warp.private.get_mut(&word).map(|word| &mut word.marks),
            };
            marks.into_iter().for_each(|marks| marks.taint |= region.control.taint);
        }
        if region.synchronisations == Some(warp.synchronisations) {
            self.doubts.skipped_synchronisation = Some(self.order.now());
            warp.exits = warp.exits.and(region.control);
        }
        region.lanes &= !group.mask & frame.lanes;
        if region.lanes == 0 {
            frame.regions.remove(index);
        }
        if frame.regions.is_empty() {
            frame.journal.clear();
        }
    }
}
