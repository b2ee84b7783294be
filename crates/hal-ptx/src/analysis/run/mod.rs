//! One run of one block.

mod access;
mod alignment;
mod asynchronous;
mod barrier;
mod call;
mod collective;
mod compute;
mod control;
mod layout;
mod memory;
mod private;
mod race;
mod report;
mod rows;
mod shadow;
mod shared;
mod speed;
mod state;
mod value;

use std::cmp::Reverse;

use foldhash::HashMap;
use hal_ptx_ir::ir::Opcode;
use hal_ptx_ir::ir::Site;
use hal_ptx_ir::semantics::order;
use hal_ptx_ir::signature::threads_of;

use super::coverage::Coverage;
use super::library::Library;
use super::log::Log;
use super::routine::Routine;
use super::shape::{Fit, Shape};
use super::trial::Trial;
use state::{Control, Frame, Group, Op, Status, Warp};
use value::{Marks, Mask, Taint, WARP_SIZE};

/// How often all warps may poll with nothing changing, before they count as stuck.
const IDLE_ROUNDS: u32 = 200;

#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub(super) shape: Shape,
    pub(super) is_shape_guessed: bool,
    pub(super) trial: Trial,
    /// Whether even loops that no input has a say in are cut short.
    pub(super) cuts_all_loops: bool,
    /// The most work to do.
    pub(super) allowance: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    Finished,
    Trapped(Site),
    Stuck,
    OutOfBudget,
}

pub(super) struct Outcome {
    pub(super) log: Log,
    pub(super) ending: Ending,
    pub(super) work: u64,
    pub(super) fit: Fit,
    /// The first thing met that is not modelled.
    pub(super) gap: Option<String>,
    /// Whether other arguments or data, or another block, could take another course.
    pub(super) heeds_inputs: bool,
    pub(super) heeds_block_index: bool,
}

/// What has happened in a run that makes later findings less sure.
#[derive(Default)]
struct Doubts {
    /// The taints of all the conditions and checked addresses.
    heeded: Taint,
    /// Whether inputs have decided any condition.
    has_decided: bool,
    /// When inputs last led a warp past some synchronisation.
    skipped_synchronisation: Option<u32>,
    /// Whether a branch was made to go against its condition.
    has_steered: bool,
    has_cut_loop: bool,
    /// Whether any shared memory may have been written unseen.
    has_unseen_writes: bool,
    /// Whether the trial's arguments evidently break what the kernel expects of them.
    is_implausible: bool,
    /// Whether synchronisation has gone wrong, so that further races would only be echoes.
    is_derailed: bool,
}

struct Run<'a> {
    library: &'a Library<'a>,
    kernel: &'a Routine<'a>,
    plan: Plan,
    threads: usize,
    coverage: &'a mut Coverage,
    warps: Vec<Warp>,
    frames: Vec<Frame<'a>>,
    free_frames: Vec<usize>,
    /// Room for an instruction's sources.
    sources: [[u64; WARP_SIZE]; 4],
    layout: layout::Layout,
    order: order::Order,
    barriers: [barrier::Barrier; barrier::BARRIERS],
    mbarriers: HashMap<u64, asynchronous::Mbarrier>,
    /// What threads have released through each word of shared memory.
    flags: HashMap<u64, order::Clock>,
    undefined: Vec<report::Undefined>,
    pointers: HashMap<u64, alignment::Pointer>,
    local_offsets: HashMap<Site, u64>,
    /// Counts whatever a polling thread could be waiting for.
    changes: u64,
    work: u64,
    doubts: Doubts,
    fit: Fit,
    log: Log,
    gap: Option<String>,
}

/// A step either lets the run go on, or ends it.
type Progress<T = ()> = Result<T, Ending>;

pub(super) fn run<'a>(
    library: &'a Library<'a>,
    kernel: &'a Routine<'a>,
    plan: Plan,
    coverage: &'a mut Coverage,
) -> Outcome {
    let threads = threads_of(plan.shape) as usize;
    let mut run = Run {
        library,
        kernel,
        plan,
        threads,
        coverage,
        warps: Vec::new(),
        frames: Vec::new(),
        free_frames: Vec::new(),
        sources: [[0; WARP_SIZE]; 4],
        layout: layout::Layout::default(),
        order: order::Order::new(threads.div_ceil(WARP_SIZE)),
        barriers: Default::default(),
        mbarriers: HashMap::default(),
        flags: HashMap::default(),
        undefined: Vec::new(),
        pointers: HashMap::default(),
        local_offsets: HashMap::default(),
        changes: 0,
        work: 16,
        doubts: Doubts::default(),
        fit: Fit::default(),
        log: Log::default(),
        gap: None,
    };
    let ending = run.start().and_then(|()| run.schedule()).err().unwrap_or(Ending::Finished);
    run.measure_fit();
    run.discard_echoes();
    Outcome {
        ending,
        work: run.work,
        fit: run.fit,
        heeds_inputs: run.doubts.heeded.is_guessed(),
        heeds_block_index: run.doubts.heeded.contains(Taint::BLOCK),
        log: run.log,
        gap: run.gap,
    }
}

impl<'a> Run<'a> {
    /// Whether a device function is run by itself, with nothing known of its callers.
    fn is_lone_function(&self) -> bool {
        !self.kernel.function.is_kernel
    }

    fn start(&mut self) -> Progress {
        // A caller may have filled shared memory.
        self.doubts.has_unseen_writes = self.is_lone_function();
        for warp in 0..self.threads.div_ceil(WARP_SIZE) {
            let mask = Mask::MAX >> (WARP_SIZE - (self.threads - warp * WARP_SIZE).min(WARP_SIZE));
            self.warps.push(Warp { present: mask, living: mask, ..Warp::default() });
            let frame = self.open_frame(self.kernel, None, mask)?;
            let argument = self.plan.trial.size(self.threads as u32);
            for slot in self.kernel.parameter_slots() {
                let register = &mut self.frames[frame].registers[slot as usize];
                register.set_scalar(argument, Marks::tainted(Taint::FROM_CALLER), mask, mask);
            }
            self.enter(
                Group {
                    warp,
                    frame,
                    block: 0,
                    index: 0,
                    mask,
                    turn: 0,
                    status: Status::Ready,
                    control: Control::default(),
                },
                None,
                0,
            );
        }
        Ok(())
    }

    #[inline]
    fn charge(&mut self, work: u64) -> Progress {
        self.work += work;
        if self.work > self.plan.allowance { Err(Ending::OutOfBudget) } else { Ok(()) }
    }

    /// Runs each warp in turn as far as it can go, until all have exited.
    fn schedule(&mut self) -> Progress {
        let mut idle_rounds = 0;
        while self.warps.iter().any(|warp| warp.living != 0) {
            let changes = self.changes;
            for warp in 0..self.warps.len() {
                while let Some(group) = self.take_next_group(warp) {
                    self.charge(1)?;
                    self.run_block(group)?;
                }
                self.settle(warp)?;
            }
            self.charge(self.warps.len() as u64)?;
            let groups = self.warps.iter_mut().flat_map(|warp| &mut warp.groups);
            let mut can_go_on = false;
            for group in
                groups.filter(|group| matches!(group.status, Status::Ready | Status::Yielded))
            {
                (group.status, can_go_on) = (Status::Ready, true);
            }
            idle_rounds = if changes == self.changes { idle_rounds + 1 } else { 0 };
            if idle_rounds == IDLE_ROUNDS {
                return Err(Ending::Stuck);
            }
            if !can_go_on && idle_rounds > 0 {
                self.break_deadlock()?;
            }
        }
        Ok(())
    }

    /// The warp's next ready group, joined by those that stand at the same place.
    fn take_next_group(&mut self, warp: usize) -> Option<Group> {
        let groups = &mut self.warps[warp].groups;
        let ready = groups.iter().filter(|group| group.status == Status::Ready);
        let mut next = *ready.min_by_key(|group| {
            (Reverse(self.frames[group.frame].depth), group.turn, group.index)
        })?;
        groups.retain(|group| {
            let is_same =
                (group.status, group.frame, group.index) == (Status::Ready, next.frame, next.index);
            next.mask |= if is_same { group.mask } else { 0 };
            !is_same
        });
        Some(next)
    }

    fn park(&mut self, group: Group, status: Status) {
        if group.mask != 0 {
            self.warps[group.warp].groups.push(Group { status, ..group });
        }
    }

    /// Lets lanes go on after the instruction where they stand.
    fn resume(&mut self, group: Group) {
        self.park(Group { index: group.index + 1, ..group }, Status::Ready);
    }

    fn op(&self, group: Group) -> Op<'a> {
        let routine = self.frames[group.frame].routine;
        let step = &routine.steps[group.index as usize];
        let site = Site { function: routine.id.0, index: group.index };
        Op {
            group,
            site,
            step,
            inputs: routine.inputs(step),
            outputs: routine.outputs(step),
            guard: Taint::empty(),
        }
    }

    /// Runs a group to the end of its basic block, or until it has to wait.
    fn run_block(&mut self, mut group: Group) -> Progress {
        let flow = &self.frames[group.frame].routine.flow;
        let block = flow.block(group.block);
        if group.index == block.start {
            self.close_regions(group);
        }
        group.control = self.control_of(group);
        if group.block == flow.exit() {
            return self.leave_frame(group);
        }
        self.charge((block.end - group.index).into())?;
        while group.index < block.end {
            let mut op = self.op(group);
            if matches!(op.step.form.opcode, Opcode::Bra | Opcode::Brx | Opcode::Ret | Opcode::Exit)
            {
                return self.branch(op);
            }
            self.apply_guard(&mut op);
            if op.mask() != 0 && !self.execute(&op)? {
                self.resume(Group { mask: group.mask & !op.mask(), ..group });
                return Ok(());
            }
            group.index += 1;
        }
        block.successors.last().inspect(|&&next| self.enter(group, Some(group.block), next));
        Ok(())
    }

    /// Gives whether the lanes go straight on. If not, they have been parked.
    #[inline]
    fn execute(&mut self, op: &Op<'a>) -> Progress<bool> {
        use Opcode::*;
        match op.step.form.opcode {
            Mov if op.step.meaning.is_some() && op.inputs.len() + op.outputs.len() > 2 => {
                self.move_parts(op)
            }
            _ if op.step.meaning.is_some() => self.compute(op),
            Cvta | CvtaTo | Isspacep => self.convert_address(op),
            Ld | Ldu => return self.load(op),
            St => self.store(op)?,
            Atom | Red => return self.atomic(op),
            Ldmatrix | Stmatrix | WmmaLoad | WmmaStore | StBulk => self.move_rows(op)?,
            Call => return self.call(op),
            Trap => return Err(Ending::Trapped(op.site)),
            Bar | Barrier | BarrierCluster => return Ok(self.reach_barrier(op)),
            BarWarp | Shfl | Vote | Match | Redux | Elect | Activemask => {
                return Ok(self.reach_collective(op));
            }
            Fence | Membar => self.warps[op.group.warp].fenced |= op.mask(),
            CpAsync | CpAsyncBulk => self.start_copy(op)?,
            CpAsyncCommit | CpAsyncWait | CpAsyncWaitAll => self.advance_copies(op),
            MbarrierInit | MbarrierArrive | MbarrierArriveDrop | MbarrierExpectTx
            | MbarrierCompleteTx => self.signal(op),
            CpAsyncMbarrier | CpAsyncBulkTensor => self.signal(op),
            MbarrierTestWait | MbarrierTryWait => return Ok(self.test_phase(op)),
            _ => self.unmodelled(op),
        }
        Ok(true)
    }
}
