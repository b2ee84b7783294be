//! Where each lane of a block is, and what it holds.

use foldhash::HashMap;
use hal_ptx_ir::ir::{Site, VariableId};
use hal_ptx_ir::ordering::LastStores;
use hal_ptx_ir::semantics::{Mask, WARP_SIZE, first_lane};

use super::value::{Provenance, Register, Taint};
use crate::analysis::routine::{Input, Routine, Slot, Step};

/// What the lanes of a group are waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    Ready,
    /// They let the others run first, after a poll or at an instruction that needs the whole warp.
    Yielded,
    /// They are at an instruction with a member mask, and wait for the other members.
    AtCollective,
    /// They are at this barrier, and wait for the rest of their warp.
    Arriving(u8),
    /// Their warp has arrived at this barrier, and waits for the other warps.
    Arrived(u8),
    /// They run their instruction again once some other thread has arrived, committed or exited.
    Blocked,
}

/// Lanes of one warp that are at the same instruction of the same call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Group {
    pub(super) warp: usize,
    pub(super) frame: usize,
    /// The basic block, and the instruction's index in its function.
    pub(super) block: u32,
    pub(super) index: u32,
    pub(super) mask: Mask,
    /// Of the ready groups in the deepest call, the one with the lowest number here runs first.
    pub(super) priority: u32,
    pub(super) status: Status,
    pub(super) control: ControlDependence,
}

/// How inputs influenced the branches that brought lanes to where they are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct ControlDependence {
    /// The taint of all the conditions on the way.
    pub(super) taint: Taint,
    /// Whether the trial's values decided which threads came this way.
    pub(super) selects_threads: bool,
    /// The same, not counting a test such as `global_index < n` that the whole warp answered alike.
    pub(super) singles_out_threads: bool,
    /// Whether the trial's values have kept a loop going.
    pub(super) extends_loop: bool,
}

impl ControlDependence {
    pub(super) fn join(self, other: Self) -> Self {
        Self {
            taint: self.taint | other.taint,
            selects_threads: self.selects_threads || other.selects_threads,
            singles_out_threads: self.singles_out_threads || other.singles_out_threads,
            extends_loop: self.extends_loop || other.extends_loop,
        }
    }
}

/// The code between a branch that the trial's values decided and its post-dominator.
#[derive(Clone, Copy, Debug)]
pub(super) struct Region {
    /// The basic block at which it ends.
    pub(super) end: u32,
    /// The lanes that are inside.
    pub(super) lanes: Mask,
    pub(super) control: ControlDependence,
    /// How long the frame's list of writes was at the branch.
    pub(super) first_write: usize,
    /// If there is synchronisation inside, how often the warp had synchronised at the branch.
    pub(super) synchronisations: Option<u32>,
}

/// Something that was written inside a region, and takes on its taint at the end.
#[derive(Clone, Copy, Debug)]
pub(super) enum Written {
    Register(Slot),
    /// The word of private memory with this index.
    Private(u32),
}

/// Registers whose values an undefined condition is choosing.
pub(super) struct OpenChoice {
    /// The instruction by which they have been chosen.
    pub(super) join: u32,
    pub(super) slots: Vec<Slot>,
    pub(super) condition: Provenance,
}

/// One call of a function by some lanes of a warp.
pub(super) struct Frame<'a> {
    pub(super) routine: &'a Routine<'a>,
    /// The calling group, at its call.
    pub(super) caller: Option<Group>,
    pub(super) depth: u32,
    /// The lanes that have not left it.
    pub(super) lanes: Mask,
    pub(super) registers: Vec<Register>,
    /// The parameters that stand for the caller's variables, with their addresses.
    pub(super) aliases: HashMap<VariableId, u64>,
    /// The regions that some lanes are in, and what has been written since the first of them began.
    pub(super) regions: Vec<Region>,
    pub(super) writes: Vec<Written>,
    pub(super) choices: Vec<OpenChoice>,
    /// For each loop, how many iterations each lane has finished.
    pub(super) iterations: Vec<[u16; WARP_SIZE]>,
}

impl Frame<'_> {
    #[inline]
    pub(super) fn note_write(&mut self, written: Written) {
        if !self.regions.is_empty() {
            self.writes.push(written);
        }
    }
}

/// Four bytes of each lane's local or parameter memory.
#[derive(Clone, Default)]
pub(super) struct PrivateWord {
    pub(super) lanes: [u32; WARP_SIZE],
    pub(super) provenance: Provenance,
}

/// Where a store was made.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct StoreSite {
    pub(super) site: Site,
    /// The kernel's own instruction at the time, which is the store or a call that led to it.
    pub(super) kernel_index: u32,
}

#[derive(Default)]
pub(super) struct Warp {
    /// All its groups but the one that is running.
    pub(super) groups: Vec<Group>,
    /// By address divided by 4.
    pub(super) private: HashMap<u32, PrivateWord>,
    /// How many synchronising instructions it has run.
    pub(super) synchronisations: u32,
    pub(super) last_stores: LastStores<StoreSite>,
    /// How inputs have influenced its lanes in exiting, or in skipping synchronisation.
    pub(super) skips: ControlDependence,
    /// If some lanes are blocked, the cluster's progress when the first of them were.
    pub(super) blocked_since: Option<u64>,
    /// The address of its last poll of global memory.
    pub(super) last_poll: Option<u64>,
}

/// An instruction, as a group executes it.
#[derive(Clone, Copy)]
pub(super) struct Op<'a> {
    /// The lanes that the guard lets through. Its control dependence includes the guard.
    pub(super) group: Group,
    pub(super) site: Site,
    pub(super) step: &'a Step<'a>,
    pub(super) inputs: &'a [Input],
    pub(super) outputs: &'a [Slot],
    /// The taint of the guard, if inputs decide it.
    pub(super) guard_taint: Taint,
}

impl Op<'_> {
    #[inline]
    pub(super) fn mask(&self) -> Mask {
        self.group.mask
    }

    #[inline]
    pub(super) fn first_lane(&self) -> usize {
        first_lane(self.group.mask)
    }

    /// For a wait, how many of the newest groups it lets be.
    pub(super) fn pending_groups(&self) -> u32 {
        self.inputs.first().map_or(0, |count| count.offset.min(u32::MAX.into()) as u32)
    }

    /// A lane's index in the cluster.
    #[inline]
    pub(super) fn thread(&self, lane: usize) -> usize {
        self.group.warp * WARP_SIZE + lane
    }

    /// The same instruction for other lanes.
    #[inline]
    pub(super) fn with_mask(&self, mask: Mask) -> Self {
        Self { group: Group { mask, ..self.group }, ..*self }
    }
}

/// What becomes of the lanes that have executed an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    /// They go straight on to the next one.
    Continue,
    /// They have been put among their warp's groups, and the scheduler takes them from there.
    Suspend,
}
