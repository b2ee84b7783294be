//! Where each lane of a block is, and what it holds.

use foldhash::HashMap;
use hal_ptx_ir::ir::Site;
use hal_ptx_ir::ir::VariableId;

use super::asynchronous::Copies;
use super::value::{Mask, Register, Taint, WARP_SIZE};
use crate::analysis::routine::{Input, Routine, Slot, Step};

/// What lanes wait for, at the instruction where they stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    Ready,
    /// They have polled, and let the others go first. They stand after the poll.
    Yielded,
    /// The other lanes of their member masks.
    Collective,
    /// The rest of their warp, to arrive at this barrier.
    Arriving(u8),
    /// The other warps.
    Arrived(u8),
}

/// Lanes of one warp that are at the same instruction of the same call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Group {
    pub(super) warp: usize,
    pub(super) frame: usize,
    pub(super) block: u32,
    pub(super) index: u32,
    pub(super) mask: Mask,
    /// Of the ready groups in the deepest call, the lowest runs first.
    pub(super) turn: u32,
    pub(super) status: Status,
    pub(super) control: Control,
}

/// How inputs had a say in lanes getting to where they are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Control {
    /// Of all the conditions on the way.
    pub(super) taint: Taint,
    /// Whether inputs chose among the threads.
    pub(super) selects: bool,
    /// The same, but for a guard on the global index that let the whole warp through.
    pub(super) singles_out: bool,
    /// Whether inputs have kept a loop going.
    pub(super) repeats: bool,
}

impl Control {
    pub(super) fn and(self, other: Self) -> Self {
        Self {
            taint: self.taint | other.taint,
            selects: self.selects || other.selects,
            singles_out: self.singles_out || other.singles_out,
            repeats: self.repeats || other.repeats,
        }
    }
}

/// The code between a branch that inputs decided and its join.
#[derive(Clone, Copy, Debug)]
pub(super) struct Region {
    pub(super) join: u32,
    pub(super) lanes: Mask,
    pub(super) control: Control,
    /// How long the frame's journal was at the branch.
    pub(super) journal_start: usize,
    /// If there is synchronisation inside, how often the warp had synchronised at the branch.
    pub(super) synchronisations: Option<u32>,
}

/// Something that was written inside a region, and is tainted on leaving it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Written {
    Register(Slot),
    Private(u32),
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
    pub(super) regions: Vec<Region>,
    pub(super) journal: Vec<Written>,
    /// By loop, how often each lane has gone round.
    pub(super) trips: Vec<[u16; WARP_SIZE]>,
}

/// Four bytes of each lane's local or parameter memory.
#[derive(Clone)]
pub(super) struct PrivateWord {
    pub(super) lanes: [u32; WARP_SIZE],
    pub(super) marks: super::value::Marks,
}

#[derive(Default)]
pub(super) struct Warp {
    /// The lanes that the block has.
    pub(super) present: Mask,
    /// Those that have not exited.
    pub(super) living: Mask,
    /// All but the one that is running.
    pub(super) groups: Vec<Group>,
    /// The member mask of each lane that waits at a collective.
    pub(super) members: [Mask; WARP_SIZE],
    /// By address over 4.
    pub(super) private: HashMap<u32, PrivateWord>,
    pub(super) copies: Copies,
    /// The lanes that have executed a fence.
    pub(super) fenced: Mask,
    pub(super) synchronisations: u32,
    /// Each lane's last store since it synchronised, and the kernel's own instruction at the time.
    pub(super) last_effect: [Option<(Site, u32)>; WARP_SIZE],
    /// How inputs had a say in the exits so far.
    pub(super) exits: Control,
}

/// An instruction as a group executes it.
#[derive(Clone, Copy)]
pub(super) struct Op<'a> {
    /// With only the lanes that the guard lets through, and the guard's say.
    pub(super) group: Group,
    pub(super) site: Site,
    pub(super) step: &'a Step<'a>,
    pub(super) inputs: &'a [Input],
    pub(super) outputs: &'a [Slot],
    /// Of the guard, if inputs decide it.
    pub(super) guard: Taint,
}

impl Op<'_> {
    pub(super) fn mask(&self) -> Mask {
        self.group.mask
    }

    pub(super) fn thread(&self, lane: usize) -> usize {
        self.group.warp * WARP_SIZE + lane
    }
}
