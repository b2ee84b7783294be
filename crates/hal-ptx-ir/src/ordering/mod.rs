//! How the threads of a kernel synchronise, and which of their accesses race.
//!
//! This is the only model of those rules. A *tool*, which is the analyzer or the embedded device,
//! schedules threads and computes values. It tells a [`Block`] what its threads do, and the block
//! answers who may go on and what went wrong. The tool then decides how to word that.
//!
//! # Terms
//!
//! | Term | Meaning |
//! |---|---|
//! | Time | A counter for each block, which every synchronisation advances. |
//! | Happens before | An access happens before another if one thread made both, or if a chain of releases and acquires leads from the first thread to the second. |
//! | Clock | A vector clock: for each thread, the time before which its accesses are known to have happened. |
//! | Release, acquire | A release adds what a thread knows to a clock. An acquire adds a clock to what a warp knows. |
//! | Epoch | The time since the last barrier for the whole block. Whatever came before it happens before everything that the block does now. |
//! | Strong | An access that is atomic or `volatile`, as in the PTX ISA. All others are *weak*. |
//! | Flag | A word that is written strongly after a fence. Whoever reads it strongly acquires what came before that fence. |
//! | Shadow memory | A *cell* for each word of memory, with the *stamps* of its recent reads and writes. |
//! | In flight | The state of an asynchronous copy from its start until some thread has waited for it. It then *lands*, and counts as a store by that thread. |
//! | Race | Two accesses to one cell, of which at least one writes, and neither happens before the other. [`RaceKind`] has the exceptions and the doubtful cases. |
//!
//! # What orders accesses, and where a new rule goes
//!
//! | Subject | File |
//! |---|---|
//! | Named barriers: arrivals, reductions, divergence and deadlock | `barrier.rs` |
//! | `bar.warp.sync`, shuffles and votes: who waits for whom | `collective.rs` |
//! | `mbarrier` objects: phases, transaction counts and lifetimes | `mbarrier.rs` |
//! | Asynchronous copies, and the waits that complete them | `copy.rs` |
//! | Fences, flags and scopes, within a block and between blocks | `flag.rs` |
//! | What an instruction promises about its access, and what a stamp keeps of that | `access.rs` |
//! | Whether two stamps race, and how | `race.rs` |
//! | Checking an access and recording it | `detector.rs`, over `shadow.rs` and `shared.rs` |
//! | Time and clocks | `clock.rs` |
//!
//! A new way to synchronise is a release and an acquire on a `Clock` that its object
//! owns, and the race detector needs no change. A new reason why two accesses conflict, such as a
//! narrow scope or another proxy, is a field of [`Stamp`], a variant of [`RaceKind`] and a case in
//! `race.rs`. Each tool matches on that enum exhaustively, so neither compiles until it
//! has words for the new kind. State that outlives a block belongs in [`Grid`].
//!
//! # Approximations
//!
//! Each of these can hide a race, and none can make one up:
//!
//! - When one lane acquires, its whole warp does. When one writes a flag, that releases what any of them
//!   has fenced.
//! - A cell keeps two reads and two writes, not all of them.
//! - A strong read acquires at once, though the ISA also asks for `.acquire` or a fence after it.
//! - Flags in global memory are not told apart, and a block tells only so many in shared memory apart.

mod access;
mod barrier;
mod clock;
mod collective;
mod copy;
mod detector;
mod flag;
mod mbarrier;
mod race;
mod shadow;
mod shared;
#[cfg(test)]
mod tests;

use std::fmt::Debug;

use foldhash::HashMap;

pub use self::access::{Access, Operation, Scope, Stamp, Strength};
pub use self::barrier::{
    Arrival, CLUSTER_BARRIER, Completion, Deadlock, Divergence, LastStores, Starvation, Waiter,
    named_barrier,
};
pub use self::collective::{Rendezvous, Stall, lanes_outside_own_mask};
pub use self::copy::Transfer;
pub use self::detector::{Effect, Observer, Write};
pub use self::mbarrier::{MbarrierOp, PhaseTest};
pub use self::race::{Race, RaceKind};
pub use self::shadow::{Cell, Span};
pub use self::shared::SharedMemory;
use crate::semantics::{Mask, WARP_SIZE, first_lane, lanes_where};

/// What a tool has the model keep for it. The model only stores and compares these.
pub trait Tool: Copy + Debug + Default {
    /// Identifies an instruction.
    type Site: Copy + Debug + Default + Eq;
    /// What the tool wants to know about an access, should it turn out to race.
    type AccessData: Copy + Debug + Default;
    /// What the tool wants to know about the value in a cell.
    type CellData: Copy + Debug + Default;
    /// What the tool wants to know about a warp that has arrived at a barrier.
    type WaiterData: Copy + Debug;

    /// Whether the tool reports races of this kind. The detector looks past the others.
    fn reports(kind: RaceKind) -> bool;

    /// Whether a cell that has been written holds a defined value.
    fn is_defined(data: &Self::CellData) -> bool;
}

/// The synchronisation of one block of threads, and the shadow of its shared memory.
#[derive(Debug)]
pub struct Block<T: Tool> {
    /// Tells its stamps from those of other blocks.
    id: u32,
    threads: usize,
    /// Whether the lanes of a warp run in step, as they do before sm_70.
    is_lockstep: bool,
    warps: Vec<Warp>,
    /// How many warps have a lane that has not exited.
    live_warps: usize,
    order: clock::HappensBefore,
    barriers: barrier::Barriers<T>,
    /// By address.
    mbarriers: HashMap<u64, mbarrier::Mbarrier>,
    flags: flag::Flags,
    /// By region. Regions are the tool's own division of shared memory, and do not overlap.
    shared: Vec<SharedMemory<T>>,
}

#[derive(Debug, Default)]
struct Warp {
    /// The lanes that have not exited.
    live: Mask,
    rendezvous: Vec<collective::Pending>,
    copies: copy::CopyGroups,
}

/// What the blocks of a launch have in common.
#[derive(Debug)]
pub struct Grid<T: Tool> {
    shadow: shadow::Shadow<T>,
    flags: flag::GridFlags,
}

/// The memory that an access goes to.
#[derive(Debug)]
pub enum Memory<'a, T: Tool> {
    /// The region of the block's shared memory that has this index.
    Shared(usize),
    /// Global memory, whose shadow the grid has.
    Global(&'a mut Grid<T>),
}

impl<T: Tool> Default for Grid<T> {
    fn default() -> Self {
        Self { shadow: shadow::Shadow::paged(), flags: flag::GridFlags::default() }
    }
}

impl<T: Tool> Block<T> {
    /// A block whose threads are about to start.
    pub fn new(threads: usize, is_lockstep: bool) -> Self {
        let order = clock::HappensBefore::new(threads.div_ceil(WARP_SIZE));
        Self::with_order(threads, is_lockstep, order)
    }

    /// A block that only runs its barriers, for a tool that does not look for races.
    pub fn without_race_detection(threads: usize, is_lockstep: bool) -> Self {
        Self::with_order(threads, is_lockstep, clock::HappensBefore::disabled())
    }

    fn with_order(threads: usize, is_lockstep: bool, order: clock::HappensBefore) -> Self {
        let mut block = Self {
            id: 0,
            threads,
            is_lockstep,
            warps: (0..threads.div_ceil(WARP_SIZE)).map(|_| Warp::default()).collect(),
            live_warps: 0,
            order,
            barriers: barrier::Barriers::default(),
            mbarriers: HashMap::default(),
            flags: flag::Flags::default(),
            shared: Vec::new(),
        };
        block.restart(0);
        block
    }

    /// Makes this another block of the same launch, and keeps what it has allocated.
    pub fn restart(&mut self, id: u32) {
        self.id = id;
        self.live_warps = self.warps.len();
        for index in 0..self.warps.len() {
            let live = self.launched_lanes(index);
            let warp = &mut self.warps[index];
            warp.live = live;
            warp.rendezvous.clear();
            warp.copies.clear();
        }
        self.order.restart();
        self.barriers.clear();
        self.mbarriers.clear();
        self.flags = flag::Flags::default();
        for region in &mut self.shared {
            region.restart();
        }
    }

    /// The current time.
    pub fn now(&self) -> u32 {
        self.order.now()
    }

    /// The lanes that a warp starts with. The last warp of a block may lack some.
    #[inline]
    pub fn launched_lanes(&self, warp: usize) -> Mask {
        Mask::MAX >> ((warp + 1) * WARP_SIZE).saturating_sub(self.threads)
    }

    /// The lanes of a warp that have not exited.
    #[inline]
    pub fn live_lanes(&self, warp: usize) -> Mask {
        self.warps[warp].live
    }

    #[inline]
    fn exited_lanes(&self, warp: usize) -> Mask {
        self.launched_lanes(warp) & !self.live_lanes(warp)
    }

    /// Whether every thread has exited.
    #[inline]
    pub fn has_finished(&self) -> bool {
        self.live_warps == 0
    }

    /// Ends some lanes. Barriers and collectives that waited only for them can now complete.
    pub fn exit(&mut self, warp: usize, lanes: Mask) {
        let live = &mut self.warps[warp].live;
        if *live != 0 && *live & !lanes == 0 {
            self.live_warps -= 1;
        }
        *live &= !lanes;
    }
}

/// Groups lanes by a key, such as the address that each uses, in the order of their lowest lanes.
#[inline]
pub fn partition<K: Copy + PartialEq>(
    mut remaining: Mask,
    key_of: impl Fn(usize) -> K,
) -> impl Iterator<Item = (K, Mask)> {
    std::iter::from_fn(move || {
        if remaining == 0 {
            return None;
        }
        let key = key_of(first_lane(remaining));
        let group = lanes_where(remaining, |lane| key_of(lane) == key);
        remaining &= !group;
        Some((key, group))
    })
}
