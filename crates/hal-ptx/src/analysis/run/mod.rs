//! One run of one cluster, or of the few clusters of a grid.
//!
//! This file has the state of a run and its scheduler. Each of the others adds to [`Run`] the methods
//! for one family of instructions, or for one rule.

mod access;
mod alignment;
mod asynchronous;
mod atomic;
mod barrier;
mod call;
mod cluster;
mod collective;
mod compute;
mod control;
mod grid;
mod inputs;
mod layout;
mod matrix;
mod mbarrier;
mod memory;
mod private;
mod race;
mod report;
mod shadow;
mod shared;
mod special;
mod speed;
mod state;
mod tool;
mod trap;
mod undefined;
mod value;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use hal_ptx_ir::ir::{Opcode, Site};
use hal_ptx_ir::ordering::{self, Geometry, Waiter};
use hal_ptx_ir::semantics::WARP_SIZE;
use hal_ptx_ir::signature::threads_of;

use self::state::{ControlDependence, Flow, Frame, Group, Op, Status, Warp};
use self::tool::Analyzer;
use self::value::{Provenance, Taint};
use super::config::Config;
use super::coverage::Coverage;
use super::log::Log;
use super::program::Program;
use super::routine::Routine;
use super::shape::Fit;
use super::survey::{Does, Traits};
use super::trial::Trial;

/// After this many rounds in which all warps poll and nothing changes, they count as stuck.
const MAX_IDLE_ROUNDS: u32 = 200;
/// The same for the polls of global memory by each warp.
const MAX_IDLE_POLLS: u32 = 32;
/// After this many idle rounds, every copy that they may be waiting for has been started.
const ROUNDS_BEFORE_LANDING: u32 = 1;
/// The work of setting up a run.
const STARTUP_WORK: u64 = 16;

/// How a run ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Termination {
    Finished,
    Trapped(Site),
    Stuck,
    OutOfBudget,
    /// A loop that cannot be cut short has had too many iterations, perhaps because the grid is small.
    PipelineTooLong {
        is_over_grid: bool,
    },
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
    /// Whether other values of the module's variables could have.
    pub(super) depends_on_initializers: bool,
    /// Whether an argument was in an address of global memory that was followed.
    pub(super) has_guessed_global: bool,
    /// Each test of the block's shape alone, with each answer that it has had.
    pub(super) shape_tests: HashSet<(Site, bool)>,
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
    /// Whether threads may have synchronised through global memory in a way that was not followed.
    has_unseen_flags: bool,
    has_guessed_global: bool,
    has_read_initializer: bool,
}

impl Caveats {
    /// Those that still hold when the next cluster of a grid starts.
    fn for_next_cluster(&self) -> Self {
        let &Self { has_unseen_flags, has_guessed_global, .. } = self;
        Self { has_unseen_flags, has_guessed_global, ..Self::default() }
    }
}

struct Run<'a> {
    program: &'a Program<'a>,
    /// The kernel, or the function that is run as one.
    kernel: &'a Routine<'a>,
    config: Config,
    geometry: Geometry,
    /// Whether the kernel waits for an `mbarrier`, has any fence, and calls any function that may trap.
    is_pipeline: bool,
    has_fences: bool,
    may_call_trap: bool,
    coverage: &'a mut Coverage,

    warps: Vec<Warp>,
    frames: Vec<Frame<'a>>,
    free_frames: Vec<usize>,
    /// Room for the sources of one instruction.
    scratch: [[u64; WARP_SIZE]; 4],
    layout: layout::Layout,
    /// The barriers, and the shadow of shared memory. Its regions are the areas of `layout`.
    ordering: ordering::Cluster<Analyzer>,
    grid: ordering::Grid<Analyzer>,
    /// The area and the offset of each pointer argument, in the order of their numbers.
    pointers: Vec<(usize, u64)>,
    /// This counts whatever a polling thread could be waiting for.
    changes: u64,
    /// How many polls of global memory have been repeated since that last changed.
    idle_polls: u32,
    work: u64,

    /// For each barrier, the first two warps that met there at different instructions.
    barrier_mismatches: HashMap<u8, [Waiter<Analyzer>; 2]>,
    undefined_reads: Vec<undefined::UndefinedRead>,
    /// The widest access so far through each pointer argument.
    widest_accesses: HashMap<u64, alignment::PointerAccess>,
    /// The offset that each access to a local array had the first time.
    local_offsets: HashMap<Site, u64>,
    /// The guards that have been searched for a trap.
    checked_guards: HashSet<Site>,
    shape_tests: HashSet<(Site, bool)>,
    /// When a copy of unknown size last went to each offset of each area.
    unsized_copies: BTreeMap<(usize, u64), u32>,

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
    traits: &Traits,
    config: Config,
    coverage: &'a mut Coverage,
) -> Outcome {
    let geometry = Geometry {
        blocks: threads_of(config.cluster) as usize,
        block_threads: threads_of(config.shape) as usize,
        is_lockstep: program.module.architecture.is_lockstep(),
    };
    let mut run = Run {
        program,
        kernel,
        config,
        geometry,
        is_pipeline: traits.does.contains(Does::WAIT_FOR_MBARRIER),
        has_fences: traits.does.contains(Does::FENCE),
        may_call_trap: traits.does.contains(Does::TRAP | Does::WAIT_AT_BARRIER),
        coverage,
        warps: Vec::new(),
        frames: Vec::new(),
        free_frames: Vec::new(),
        scratch: [[0; WARP_SIZE]; 4],
        layout: layout::Layout::new(traits.does.contains(Does::USE_DESCRIPTORS)),
        ordering: ordering::Cluster::new(geometry),
        grid: ordering::Grid::sparse(),
        pointers: Vec::new(),
        changes: 0,
        idle_polls: 0,
        work: STARTUP_WORK,
        barrier_mismatches: HashMap::default(),
        undefined_reads: Vec::new(),
        widest_accesses: HashMap::default(),
        local_offsets: HashMap::default(),
        checked_guards: HashSet::default(),
        shape_tests: HashSet::default(),
        unsized_copies: BTreeMap::new(),
        caveats: Caveats::default(),
        fit: Fit::default(),
        log: Log::default(),
        not_modelled: None,
    };
    let result = match config.trial {
        Trial::Grid(grid) => run.run_grid(threads_of(grid.clusters), grid.is_reversed),
        _ => run.start().and_then(|()| run.schedule()),
    };
    let termination = result.err().unwrap_or(Termination::Finished);
    run.report_hazards();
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
        depends_on_initializers: run.caveats.has_read_initializer,
        has_guessed_global: run.caveats.has_guessed_global,
        shape_tests: run.shape_tests,
    }
}

impl<'a> Run<'a> {
    /// Whether a device function is run by itself, with nothing known of its callers.
    fn is_lone_function(&self) -> bool {
        !self.kernel.function.is_kernel
    }

    fn follows_global_memory(&self) -> bool {
        matches!(self.config.trial, Trial::Grid(_))
    }

    /// Whether an instruction's results must be computed. Stores of equal values to global memory do not race,
    /// so a run that follows that needs them all.
    #[inline]
    fn is_needed(&self, op: &Op) -> bool {
        op.step.is_needed || self.follows_global_memory()
    }

    fn start(&mut self) -> StepResult {
        self.idle_polls = 0;
        self.warps.clear();
        self.frames.clear();
        self.free_frames.clear();
        // A caller may have filled shared memory.
        self.caveats.has_unseen_writes = self.is_lone_function();
        let argument = self.config.size().into();
        for warp in 0..self.geometry.warps() {
            let mask = self.geometry.launched_lanes(warp);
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
                self.report_hazards();
                self.resolve_waits(warp)?;
            }
            self.charge(self.warps.len() as u64)?;

            let can_run = self.wake_groups();
            idle_rounds = if self.changes == changes_before { idle_rounds + 1 } else { 0 };
            if idle_rounds > ROUNDS_BEFORE_LANDING && self.ordering.complete_unsized_phase() {
                idle_rounds = 0;
            }
            // Threads that poll together meet at a barrier each time, so their rounds are not idle.
            let has_polled_in_vain = self.idle_polls > MAX_IDLE_POLLS * self.warps.len() as u32;
            if idle_rounds == MAX_IDLE_ROUNDS || has_polled_in_vain {
                return Err(Termination::Stuck);
            }
            if !can_run && idle_rounds > 0 {
                self.break_deadlock()?;
            }
        }
        self.ordering.take_bulk_stores();
        Ok(())
    }

    /// Makes the groups ready that may try again, and returns whether any group is ready.
    fn wake_groups(&mut self) -> bool {
        let progress = self.ordering.progress();
        let mut can_run = false;
        for warp in &mut self.warps {
            let is_unblocked = warp.blocked_since.take_if(|since| *since != progress).is_some();
            for group in &mut warp.groups {
                if group.status == Status::Yielded
                    || (group.status == Status::Blocked && is_unblocked)
                {
                    group.status = Status::Ready;
                }
                can_run |= group.status == Status::Ready;
            }
        }
        can_run
    }

    /// Makes lanes run their instruction again once the cluster has made progress.
    fn block(&mut self, op: &Op) -> Flow {
        self.suspend(op.group, Status::Blocked);
        self.warps[op.group.warp].blocked_since.get_or_insert(self.ordering.progress());
        Flow::Suspend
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
            if !self.frames[group.frame].choices.is_empty() {
                self.close_choices(group);
            }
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

        if let Some(used) = &op.step.product_registers {
            self.work += (op.inputs.len() + op.outputs.len()) as u64 / 8;
            self.ordering.use_registers(op.actor(Taint::empty()), used);
        }
        let computes = op.step.computation.is_some();
        match op.step.form.opcode {
            Mov if computes && op.inputs.len() + op.outputs.len() > 2 => self.move_vector(op),
            _ if computes => self.compute(op),
            Cvta | CvtaTo | Isspacep => self.convert_address(op),
            Ld | Ldu => return self.load(op),
            St => self.store(op)?,
            Atom | Red => return self.atomic(op),
            Mapa => self.map_address(op),
            Getctarank => self.rank_of_address(op),
            Mma | WmmaLoad | WmmaMma | WmmaStore | Ldmatrix | Stmatrix | Movmatrix | WgmmaMma
            | WgmmaCommit | WgmmaWait => return self.matrix(op),
            StBulk => self.fill(op)?,
            Call => return self.call(op),
            Trap => return Err(Termination::Trapped(op.site)),
            Bar | Barrier => return Ok(self.reach_barrier(op)),
            BarrierCluster => return Ok(self.cluster_barrier(op)),
            BarWarp | Shfl | Vote | Match | Redux | Elect | Activemask => {
                return Ok(self.reach_collective(op));
            }
            Fence | Membar => self.fence(op, ordering::Fence::of(op.step.form)),
            FenceProxy | MembarProxy => self.fence_proxy(op),
            TensormapReplace => self.replace_map_field(op)?,
            TensormapCopy => self.copy_tensor_map(op)?,
            CpAsync => self.start_copy(op)?,
            CpAsyncBulk | CpAsyncBulkTensor | CpReduceBulk | CpReduceBulkTensor => {
                self.start_bulk_copies(op)?
            }
            StAsync | RedAsync => self.start_async_stores(op)?,
            CpAsyncBulkCommit => self.ordering.commit_bulk_stores(op.group.warp, op.mask()),
            CpAsyncBulkWait => self.wait_for_bulk_stores(op),
            CpAsyncCommit | CpAsyncWait | CpAsyncWaitAll => self.commit_or_wait(op),
            MbarrierTestWait | MbarrierTryWait => return Ok(self.test_mbarrier(op)),
            _ => match ordering::MbarrierOp::of(op.step.form) {
                Some(operation) => self.update_mbarrier(op, operation),
                None => self.skip_unmodelled(op),
            },
        }
        Ok(Flow::Continue)
    }
}
