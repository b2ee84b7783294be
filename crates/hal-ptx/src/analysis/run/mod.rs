//! One run of one block.
//!
//! This file has the state of a run and its scheduler. Each of the others adds to [`Run`] the methods
//! for one family of instructions, or for one rule.

mod access;
mod alignment;
mod asynchronous;
mod barrier;
mod call;
mod collective;
mod compute;
mod control;
mod layout;
mod matrix;
mod memory;
mod private;
mod race;
mod report;
mod shared;
mod speed;
mod state;
mod tool;
mod undefined;
mod value;

use std::cmp::Reverse;

use foldhash::HashMap;
use hal_ptx_ir::ir::{Opcode, Site};
use hal_ptx_ir::ordering::{self, Waiter};
use hal_ptx_ir::semantics::WARP_SIZE;
use hal_ptx_ir::signature::threads_of;

use self::state::{ControlDependence, Flow, Frame, Group, Op, Status, Warp};
use self::tool::Analyzer;
use self::value::{Provenance, Taint};
use super::coverage::Coverage;
use super::log::Log;
use super::program::Program;
use super::routine::Routine;
use super::shape::{Fit, Shape};
use super::trial::Trial;

/// After this many rounds in which all warps poll and nothing changes, they count as stuck.
const MAX_IDLE_ROUNDS: u32 = 200;
/// The work of setting up a run.
const STARTUP_WORK: u64 = 16;

#[derive(Clone, Copy)]
pub(super) struct Config {
    pub(super) shape: Shape,
    pub(super) is_shape_guessed: bool,
    pub(super) trial: Trial,
    /// Whether even loops that depend on no input are cut short.
    pub(super) cuts_all_loops: bool,
    pub(super) max_work: u64,
}

/// How a run ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Termination {
    Finished,
    Trapped(Site),
    Stuck,
    OutOfBudget,
}

pub(super) struct Outcome {
    pub(super) log: Log,
    pub(super) termination: Termination,
    pub(super) work: u64,
    pub(super) fit: Fit,
    /// The first thing that the run met and that is not modelled.
    pub(super) not_modelled: Option<String>,
    /// Whether other arguments or data could have taken another course.
    pub(super) depends_on_inputs: bool,
    /// Whether another block could have.
    pub(super) depends_on_block_index: bool,
}

impl Outcome {
    pub(super) fn is_out_of_budget(&self) -> bool {
        self.termination == Termination::OutOfBudget
    }
}

/// What has happened in a run that makes its later findings less sure.
#[derive(Default)]
struct Caveats {
    /// The taint of all the conditions and checked addresses so far.
    influences: Taint,
    /// Whether the trial's values have decided any condition.
    has_guessed_branch: bool,
    /// The last time at which the trial's values led a warp past some synchronisation.
    skipped_synchronisation: Option<u32>,
    /// Whether a branch was made to go against its condition.
    has_steered: bool,
    has_cut_loop: bool,
    /// Whether shared memory may have been written in a way that was not followed.
    has_unseen_writes: bool,
    /// Whether the trial's arguments evidently break what the kernel expects of them.
    has_implausible_inputs: bool,
    /// Whether synchronisation has gone wrong, so that further races would only be its consequences.
    has_broken_synchronisation: bool,
}

struct Run<'a> {
    program: &'a Program<'a>,
    /// The kernel, or the function that is run as one.
    kernel: &'a Routine<'a>,
    config: Config,
    threads: usize,
    coverage: &'a mut Coverage,

    warps: Vec<Warp>,
    frames: Vec<Frame<'a>>,
    free_frames: Vec<usize>,
    /// Room for the sources of one instruction.
    scratch: [[u64; WARP_SIZE]; 4],
    layout: layout::Layout,
    /// The barriers, and the shadow of shared memory. Its regions are the areas of `layout`.
    ordering: ordering::Block<Analyzer>,
    /// This counts whatever a polling thread could be waiting for.
    changes: u64,
    work: u64,

    /// For each barrier, the first two warps that met there at different instructions.
    barrier_mismatches: HashMap<u8, [Waiter<Analyzer>; 2]>,
    undefined_reads: Vec<undefined::UndefinedRead>,
    /// The widest access so far through each pointer argument.
    widest_accesses: HashMap<u64, alignment::PointerAccess>,
    /// The offset that each access to a local array had the first time.
    local_offsets: HashMap<Site, u64>,

    caveats: Caveats,
    fit: Fit,
    log: Log,
    not_modelled: Option<String>,
}

/// The result of a step, whose error ends the run.
type StepResult<T = ()> = Result<T, Termination>;

pub(super) fn run<'a>(
    program: &'a Program<'a>,
    kernel: &'a Routine<'a>,
    config: Config,
    coverage: &'a mut Coverage,
) -> Outcome {
    let threads = threads_of(config.shape) as usize;
    let mut run = Run {
        program,
        kernel,
        config,
        threads,
        coverage,
        warps: Vec::new(),
        frames: Vec::new(),
        free_frames: Vec::new(),
        scratch: [[0; WARP_SIZE]; 4],
        layout: layout::Layout::default(),
        ordering: ordering::Block::new(threads, program.module.architecture.is_lockstep()),
        changes: 0,
        work: STARTUP_WORK,
        barrier_mismatches: HashMap::default(),
        undefined_reads: Vec::new(),
        widest_accesses: HashMap::default(),
        local_offsets: HashMap::default(),
        caveats: Caveats::default(),
        fit: Fit::default(),
        log: Log::default(),
        not_modelled: None,
    };
    let termination = match run.start().and_then(|()| run.schedule()) {
        Ok(()) => Termination::Finished,
        Err(termination) => termination,
    };
    run.measure_fit();
    run.discard_spurious_findings();
    Outcome {
        log: run.log,
        termination,
        work: run.work,
        fit: run.fit,
        not_modelled: run.not_modelled,
        depends_on_inputs: run.caveats.influences.is_guessed(),
        depends_on_block_index: run.caveats.influences.contains(Taint::BLOCK),
    }
}

impl<'a> Run<'a> {
    /// Whether a device function is run by itself, with nothing known of its callers.
    fn is_lone_function(&self) -> bool {
        !self.kernel.function.is_kernel
    }

    fn start(&mut self) -> StepResult {
        // A caller may have filled shared memory.
        self.caveats.has_unseen_writes = self.is_lone_function();
        let argument = self.config.trial.size(self.threads as u32);
        for warp in 0..self.threads.div_ceil(WARP_SIZE) {
            let mask = self.ordering.launched_lanes(warp);
            self.warps.push(Warp::default());
            let frame = self.open_frame(self.kernel, None, mask)?;
            for slot in self.kernel.parameter_slots() {
                let register = &mut self.frames[frame].registers[slot as usize];
                register.set_scalar(argument, Provenance::tainted(Taint::FROM_CALLER), mask, mask);
            }
            let group = Group {
                warp,
                frame,
                block: 0,
                index: 0,
                mask,
                priority: 0,
                status: Status::Ready,
                control: ControlDependence::default(),
            };
            self.enter_block(group, None, 0);
        }
        Ok(())
    }

    /// Counts work, and ends the run if that passes its budget.
    #[inline]
    fn charge(&mut self, work: u64) -> StepResult {
        self.work += work;
        if self.work > self.config.max_work { Err(Termination::OutOfBudget) } else { Ok(()) }
    }

    /// The work of one release or acquire, which visits every thread.
    fn clock_work(&self) -> u64 {
        self.warps.len() as u64 / 2
    }

    /// Runs each warp in turn as far as it can go, until all have exited.
    fn schedule(&mut self) -> StepResult {
        let mut idle_rounds = 0;
        while !self.ordering.has_finished() {
            let changes_before = self.changes;
            for warp in 0..self.warps.len() {
                while let Some(group) = self.take_next_group(warp) {
                    self.charge(1)?;
                    self.run_basic_block(group)?;
                }
                self.resolve_waits(warp)?;
            }
            self.charge(self.warps.len() as u64)?;

            let mut can_run = false;
            for group in self.warps.iter_mut().flat_map(|warp| &mut warp.groups) {
                if matches!(group.status, Status::Ready | Status::Yielded) {
                    group.status = Status::Ready;
                    can_run = true;
                }
            }
            idle_rounds = if self.changes == changes_before { idle_rounds + 1 } else { 0 };
            if idle_rounds == MAX_IDLE_ROUNDS {
                return Err(Termination::Stuck);
            }
            if !can_run && idle_rounds > 0 {
                self.break_deadlock()?;
            }
        }
        Ok(())
    }

    /// Takes the warp's next ready group, merged with those that are at the same instruction.
    fn take_next_group(&mut self, warp: usize) -> Option<Group> {
        let groups = &mut self.warps[warp].groups;
        let ready = groups.iter().filter(|group| group.status == Status::Ready);
        let mut next = *ready.min_by_key(|group| {
            (Reverse(self.frames[group.frame].depth), group.priority, group.index)
        })?;
        groups.retain(|group| {
            let merges = group.status == Status::Ready
                && group.frame == next.frame
                && group.index == next.index;
            if merges {
                next.mask |= group.mask;
            }
            !merges
        });
        Some(next)
    }

    /// Hands lanes back to the scheduler.
    fn suspend(&mut self, group: Group, status: Status) {
        if group.mask != 0 {
            self.warps[group.warp].groups.push(Group { status, ..group });
        }
    }

    /// Makes lanes ready to run the instruction after theirs.
    fn resume(&mut self, group: Group) {
        self.suspend(Group { index: group.index + 1, ..group }, Status::Ready);
    }

    fn routine(&self, group: Group) -> &'a Routine<'a> {
        self.frames[group.frame].routine
    }

    /// The instruction that a group is at, with its guard not yet applied.
    fn op(&self, group: Group) -> Op<'a> {
        let routine = self.routine(group);
        let step = &routine.steps[group.index as usize];
        Op {
            group,
            site: Site { function: routine.id.0, index: group.index },
            step,
            inputs: routine.inputs(step),
            outputs: routine.outputs(step),
            guard_taint: Taint::empty(),
        }
    }

    /// Runs a group to the end of its basic block, or until it has to wait.
    fn run_basic_block(&mut self, mut group: Group) -> StepResult {
        use Opcode::{Bra, Brx, Exit, Ret};

        let cfg = &self.routine(group).cfg;
        let block = cfg.block(group.block);
        if group.index == block.start {
            self.close_region(group);
        }
        group.control = self.control_dependence(group);
        if group.block == cfg.exit() {
            return self.leave_frame(group);
        }
        self.charge((block.end - group.index).into())?;
        while group.index < block.end {
            let mut op = self.op(group);
            if matches!(op.step.form.opcode, Bra | Brx | Ret | Exit) {
                return self.branch(&op);
            }
            self.apply_guard(&mut op);
            if op.mask() != 0 && self.execute(&op)? == Flow::Suspend {
                self.resume(Group { mask: group.mask & !op.mask(), ..group });
                return Ok(());
            }
            group.index += 1;
        }
        if let Some(&next) = block.successors.last() {
            self.enter_block(group, Some(group.block), next);
        }
        Ok(())
    }

    #[inline]
    fn execute(&mut self, op: &Op<'a>) -> StepResult<Flow> {
        use Opcode::*;
        let computes = op.step.computation.is_some();
        match op.step.form.opcode {
            Mov if computes && op.inputs.len() + op.outputs.len() > 2 => self.move_vector(op),
            _ if computes => self.compute(op),
            Cvta | CvtaTo | Isspacep => self.convert_address(op),
            Ld | Ldu => return self.load(op),
            St => self.store(op)?,
            Atom | Red => return self.atomic(op),
            Ldmatrix | Stmatrix | WmmaLoad | WmmaStore | StBulk => self.move_rows(op)?,
            Call => return self.call(op),
            Trap => return Err(Termination::Trapped(op.site)),
            Bar | Barrier | BarrierCluster => return Ok(self.reach_barrier(op)),
            BarWarp | Shfl | Vote | Match | Redux | Elect | Activemask => {
                return Ok(self.reach_collective(op));
            }
            Fence | Membar => self.fence(op),
            CpAsync | CpAsyncBulk => self.start_copy(op)?,
            CpAsyncBulkTensor => self.start_tensor_copy(op),
            CpAsyncCommit | CpAsyncWait | CpAsyncWaitAll => self.commit_or_wait(op),
            MbarrierTestWait | MbarrierTryWait => return Ok(self.test_mbarrier(op)),
            _ => match ordering::MbarrierOp::of(op.step.form) {
                Some(operation) => {
                    self.update_mbarrier(op, operation, &op.inputs[0], op.inputs.get(1))
                }
                None => self.skip_unmodelled(op),
            },
        }
        Ok(Flow::Continue)
    }
}
