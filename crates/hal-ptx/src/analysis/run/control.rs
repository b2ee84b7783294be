//! Guards, branches and loops, and how inputs influence them.

use hal_ptx_ir::ir::Opcode;
use hal_ptx_ir::semantics::{Mask, WARP_SIZE, lanes, lanes_where};

use super::state::{ControlDependence, Flow, Group, Op, Region, Status, Written};
use super::value::{Provenance, Taint, Value};
use super::{Run, StepResult, Termination};
use crate::analysis::coverage::Visit;
use crate::analysis::routine::Term;

/// When every loop is cut short, it is after this many iterations.
const MIN_ITERATIONS: u16 = 2;
/// A loop that works a pipeline may have this many, which lets its stages come round a few times.
const MAX_PIPELINE_ITERATIONS: u16 = 20;
/// A loop that does nothing but wait has at most this many basic blocks.
const MAX_SPIN_BLOCKS: u32 = 4;

/// A condition that has been evaluated.
#[derive(Clone, Copy)]
struct Decision {
    /// The lanes for which it is true.
    taken: Mask,
    control: ControlDependence,
}

/// The dependence on a condition with this taint. `is_unanimous` if all lanes answered it alike.
fn dependence_on(taint: Taint, is_unanimous: bool) -> ControlDependence {
    if !taint.intersects(Taint::INPUT) {
        return ControlDependence::default();
    }
    let selects_threads = taint.is_guessed() && taint.contains(Taint::THREAD);
    let is_grid_bounds_check =
        is_unanimous && taint.contains(Taint::BLOCK) && !taint.contains(Taint::DATA);
    ControlDependence {
        taint: taint & (Taint::INPUT | Taint::THREAD | Taint::GRID),
        selects_threads,
        singles_out_threads: selects_threads && !is_grid_bounds_check,
        extends_loop: false,
    }
}

impl<'a> Run<'a> {
    fn evaluate_guard(&mut self, op: &Op) -> Decision {
        let Some(guard) = &op.step.guard else {
            return Decision { taken: op.mask(), control: ControlDependence::default() };
        };
        let (taken, taint) = self.read_predicate(op, guard);
        if self.geometry.is_lockstep && taint.contains(Taint::THREAD) && self.may_call_trap {
            self.check_divergent_trap(op);
        }
        let control = dependence_on(taint, taken == 0 || taken == op.mask());
        self.note_condition(control);
        Decision { taken, control }
    }

    fn note_condition(&mut self, control: ControlDependence) {
        self.caveats.influences |= control.taint;
        self.caveats.has_guessed_branch |= control.taint.is_guessed();
    }

    /// Notes that the trial's values have led lanes past some synchronisation.
    fn note_skipped_synchronisation(&mut self, warp: usize, control: ControlDependence) {
        self.caveats.skipped_synchronisation = Some(self.ordering.now());
        let skips = &mut self.warps[warp].skips;
        *skips = skips.join(control);
    }

    /// Narrows an instruction to the lanes that execute it.
    #[inline]
    pub(super) fn apply_guard(&mut self, op: &mut Op) {
        if op.step.guard.is_none() {
            return;
        }
        let Decision { taken, control } = self.evaluate_guard(op);
        if control.taint.is_guessed()
            && taken != op.mask()
            && matches!(op.step.form.opcode, Opcode::Bar | Opcode::Barrier | Opcode::BarWarp)
        {
            self.note_skipped_synchronisation(op.group.warp, control);
        }
        op.group.mask = taken;
        op.group.control = op.group.control.join(control);
        op.guard_taint = control.taint;
        // Whether a register keeps its old value depends on the guard too.
        for &slot in op.outputs {
            self.frames[op.group.frame].registers[slot as usize].provenance.taint |= control.taint;
        }
    }

    /// The dependence of a group on the call and the regions that it is in.
    pub(super) fn control_dependence(&mut self, group: Group) -> ControlDependence {
        let frame = &self.frames[group.frame];
        self.work += frame.regions.len() as u64 / 8;
        let of_caller = frame.caller.map(|caller| caller.control).unwrap_or_default();
        let regions = frame.regions.iter().filter(|region| region.lanes & group.mask != 0);
        regions.fold(of_caller, |all, region| all.join(region.control))
    }

    /// Moves lanes to the start of a basic block.
    pub(super) fn enter_block(&mut self, group: Group, from: Option<u32>, to: u32) {
        if group.mask == 0 {
            return;
        }
        let routine = self.routine(group);
        let cfg = &routine.cfg;
        let block = cfg.block(to);
        let mut priority = 2 * block.rank;
        if let Some(id) = block.innermost_loop.filter(|&id| cfg.loops[id as usize].header == to) {
            let is_back_edge = from.is_some_and(|from| cfg.is_in_loop(from, id));
            let iterations = &mut self.frames[group.frame].iterations[id as usize];
            for lane in lanes(group.mask) {
                iterations[lane] =
                    if is_back_edge { iterations[lane].saturating_add(1) } else { 0 };
            }
            if is_back_edge {
                // Lanes that are still in the body go first, so all start the next iteration together.
                priority = 2 * cfg.loops[id as usize].last_rank + 1;
            }
        }
        self.coverage.record(routine, to, Visit::Reached);
        self.suspend(Group { block: to, index: block.start, priority, ..group }, Status::Ready);
    }

    /// Runs the `bra`, `brx`, `ret` or `exit` that ends a basic block.
    pub(super) fn branch(&mut self, op: &Op<'a>) -> StepResult {
        let group = op.group;
        let cfg = &self.routine(group).cfg;
        let successors = &cfg.block(group.block).successors;
        let fallthrough = successors.last().copied().unwrap_or(cfg.exit());
        let mut decision = self.evaluate_guard(op);
        if op.step.form.opcode == Opcode::Brx {
            let targets = &successors[..successors.len() - usize::from(op.step.guard.is_some())];
            self.branch_by_table(op, decision, targets, fallthrough)?;
        } else {
            let target = successors[0];
            if op.step.guard.is_some() {
                self.steer_branch(op, target, &mut decision);
                self.limit_iterations(group, target, fallthrough, &mut decision)?;
                self.open_region(group, decision.control);
            }
            let control = group.control.join(decision.control);
            let taken = Group { mask: decision.taken, control, ..group };
            if op.step.form.opcode == Opcode::Exit {
                self.exit(taken);
            } else {
                self.enter_block(taken, Some(group.block), target);
            }
        }
        let not_taken = Group { mask: group.mask & !decision.taken, ..group };
        self.enter_block(not_taken, Some(group.block), fallthrough);
        Ok(())
    }

    fn branch_by_table(
        &mut self,
        op: &Op,
        guard: Decision,
        targets: &[u32],
        fallthrough: u32,
    ) -> StepResult {
        let group = op.group;
        let index = self.read_defined(&op.with_mask(guard.taken), &op.inputs[0], "a condition");
        let on_index = dependence_on(index.taint(), false);
        self.note_condition(on_index);
        let control = guard.control.join(on_index);
        let steered = self.steered_successor(group, control);
        self.open_region(group, control);
        for lane in lanes(guard.taken) {
            // A made-up index may be outside the table.
            let entry = index.lanes[lane] as usize % targets.len().max(1);
            let target = steered.or(targets.get(entry).copied()).unwrap_or(fallthrough);
            self.enter_block(Group { mask: 1 << lane, ..group }, Some(group.block), target);
        }
        self.charge(guard.taken.count_ones().into())
    }

    /// Records how inputs decide a branch. Returns where this run is steered from it, if anywhere.
    fn steered_successor(&mut self, group: Group, control: ControlDependence) -> Option<u32> {
        if control.taint.is_empty() {
            return None;
        }
        let routine = self.routine(group);
        let visit = if control.taint.contains(Taint::THREAD) {
            Visit::DivergentBranch
        } else {
            Visit::UniformBranch
        };
        if self.coverage.record(routine, group.block, visit) != Visit::UniformBranch {
            return None;
        }
        let successor = self.coverage.steered_successor(routine, group.block)?;
        self.caveats.has_steered = true;
        Some(successor)
    }

    /// Overrides the guard of a branch to `target`, if this run is steered from it.
    fn steer_branch(&mut self, op: &Op, target: u32, decision: &mut Decision) {
        let Some(successor) = self.steered_successor(op.group, decision.control) else { return };
        let is_taken = successor == target;
        decision.taken = if is_taken { op.mask() } else { 0 };
        // Later branches on the same predicate must agree with this one.
        let (slot, predicate) = match op.step.guard.map(|guard| guard.term) {
            Some(Term::Register(slot)) => (slot, is_taken),
            Some(Term::Not(slot)) => (slot, !is_taken),
            _ => return,
        };
        let provenance = Provenance::tainted(decision.control.taint);
        self.write(op, slot, &Value::uniform(predicate.into(), provenance));
    }

    /// If a branch can leave a loop, makes the lanes do so that have had enough iterations.
    fn limit_iterations(
        &mut self,
        group: Group,
        target: u32,
        fallthrough: u32,
        Decision { taken, control }: &mut Decision,
    ) -> StepResult {
        let cfg = &self.routine(group).cfg;
        let Some(id) = cfg.block(group.block).innermost_loop else { return Ok(()) };
        let target_stays = cfg.is_in_loop(target, id);
        let is_loop_exit = target_stays != cfg.is_in_loop(fallthrough, id);
        let depends_on_inputs = control.taint.intersects(Taint::INPUT);
        if !is_loop_exit || !(depends_on_inputs || self.config.cuts_all_loops) {
            return Ok(());
        }
        let iterations = &self.frames[group.frame].iterations[id as usize];
        let staying = if target_stays { *taken } else { group.mask & !*taken };
        // The trial of a grid does not look at shared memory, so it may leave copies in flight.
        let is_pipeline = self.is_pipeline
            && !self.follows_global_memory()
            && self.routine(group).pipeline_loops[id as usize];
        let polls = self.routine(group).polling_loops[id as usize];
        // Each tile of a persistent kernel is much like the last, and takes long.
        let is_slow_over_grid = control.taint.contains(Taint::GRID)
            && !self.config.scale.has_wide_grid
            && self.work > self.config.max_work / 8;
        let limit = if self.config.cuts_all_loops || (is_pipeline && is_slow_over_grid) {
            MIN_ITERATIONS
        } else if is_pipeline {
            MAX_PIPELINE_ITERATIONS
        } else {
            self.config.trial.max_iterations(polls)
        };
        let cut = lanes_where(staying, |lane| iterations[lane] >= limit);
        // A test at the top of a loop does not extend it when it lets the first iteration run.
        control.extends_loop = control.taint.is_guessed()
            && staying != 0
            && (target_stays || lanes(staying).any(|lane| iterations[lane] > 0));
        if cut != 0 {
            if is_pipeline && !self.config.cuts_all_loops && !control.taint.contains(Taint::DATA) {
                return Err(Termination::PipelineTooLong {
                    is_over_grid: control.taint.contains(Taint::GRID),
                });
            }
            self.caveats.has_cut_loop = true;
            self.caveats.has_steered |= !depends_on_inputs || is_pipeline;
            // The loop might have waited for more flags.
            self.caveats.has_unseen_flags |= polls && self.warps[group.warp].last_poll.is_some();
            control.taint |= Taint::ARGUMENT;
            *taken ^= cut;
        }
        Ok(())
    }

    /// Lets other threads run first if these lanes are in a loop, where they may be waiting for them.
    /// If they surely are, the loop is not cut short.
    pub(super) fn yield_in_loop(&mut self, op: &Op, is_waiting: bool) -> Flow {
        let mut call_stack =
            std::iter::successors(Some(op.group), |group| self.frames[group.frame].caller);
        let enclosing_loop = call_stack.find_map(|group| {
            Some((group.frame, self.routine(group).cfg.block(group.block).innermost_loop?))
        });
        let Some((frame, id)) = enclosing_loop else { return Flow::Continue };
        let cfg = &self.frames[frame].routine.cfg;
        // A single test in a longer loop is only a look ahead.
        let is_spin_loop = || {
            cfg.loops[id as usize].last_rank - cfg.block(cfg.loops[id as usize].header).rank
                < MAX_SPIN_BLOCKS
        };
        if self.config.cuts_all_loops || (is_waiting && is_spin_loop()) {
            self.frames[frame].iterations[id as usize] = [0; WARP_SIZE];
        }
        self.suspend(Group { index: op.group.index + 1, ..op.group }, Status::Yielded);
        Flow::Suspend
    }

    /// Starts a region at the branch that a group is at, if the trial's values decide it.
    fn open_region(&mut self, group: Group, control: ControlDependence) {
        if !control.taint.is_guessed() {
            return;
        }
        let routine = self.routine(group);
        let block = routine.cfg.block(group.block);
        let end = block.post_dominator;
        let synchronisations =
            routine.may_synchronise_after(block).then_some(self.warps[group.warp].synchronisations);
        let frame = &mut self.frames[group.frame];
        if let Some(region) = frame.regions.iter_mut().rfind(|region| region.end == end) {
            region.lanes |= group.mask;
            region.control = region.control.join(control);
            region.synchronisations = synchronisations.or(region.synchronisations);
        } else {
            let first_write = frame.writes.len();
            frame.regions.push(Region {
                end,
                lanes: group.mask,
                control,
                first_write,
                synchronisations,
            });
        }
    }

    /// Ends the region, if there is one, that ends where a group is. What was written in it takes on
    /// the taint of its conditions: after `if (n > 0) x = 1;`, `x` depends on `n`.
    pub(super) fn close_region(&mut self, group: Group) {
        let frame = &mut self.frames[group.frame];
        let warp = &mut self.warps[group.warp];
        let Some(index) = frame.regions.iter().rposition(|region| region.end == group.block) else {
            return;
        };
        let region = frame.regions[index];
        if region.lanes & group.mask == 0 {
            return;
        }
        let writes = &frame.writes[region.first_write..];
        self.work += writes.len() as u64 / 16;
        for &written in writes {
            match written {
                Written::Register(slot) => {
                    frame.registers[slot as usize].provenance.taint |= region.control.taint;
                }
                Written::Private(word) => {
                    if let Some(word) = warp.private.get_mut(&word) {
                        word.provenance.taint |= region.control.taint;
                    }
                }
            }
        }
        frame.regions[index].lanes &= !group.mask & frame.lanes;
        if frame.regions[index].lanes == 0 {
            frame.regions.remove(index);
        }
        if frame.regions.is_empty() {
            frame.writes.clear();
        }
        if region.synchronisations == Some(warp.synchronisations) {
            self.note_skipped_synchronisation(group.warp, region.control);
        }
    }
}
