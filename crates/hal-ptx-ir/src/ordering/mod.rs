//! How the threads of a kernel synchronise, and which of their accesses race.
//!
//! This is the only model of those rules. A *tool*, which is the analyzer or the embedded device,
//! schedules threads and computes values. It tells a [`Cluster`] what its threads do, and the cluster
//! answers who may go on and what went wrong. The tool then decides whether to report that.
//!
//! # Terms
//!
//! | Term | Meaning |
//! |---|---|
//! | Cluster | The blocks that run together. In most launches each block is a cluster of its own. Warps and threads are numbered through the whole cluster, and each block starts a new warp. |
//! | Time | A counter for each cluster, which every synchronisation advances. |
//! | Happens before | An access happens before another if one thread made both, or if a chain of releases and acquires leads from the first thread to the second. |
//! | Clock | A vector clock: for each thread, the time before which its accesses are known to have happened. |
//! | Release, acquire | A release adds what a thread knows to a clock. An acquire adds a clock to what a warp knows. |
//! | Epoch | In a cluster of one block, the time since its last barrier. Whatever came before it happens before everything that the block does now. |
//! | Strong | An access that is atomic or `volatile`, as in the PTX ISA. All others are *weak*. |
//! | Flag | A word that is written strongly after a fence. Whoever reads it strongly *observes* what came before that fence, and acquires that with `.acquire` or a later fence. |
//! | Publication | What one cluster has released to a flag in global memory. |
//! | Shadow memory | A *cell* for each word of memory, with the *stamps* of its recent reads and writes. |
//! | Transfer | An asynchronous copy, or the reading that a `wgmma` does. |
//! | In flight | The state of a transfer from its start until some thread has waited for it. It then *lands*, and counts as accesses by that thread. Until then its sources are *pinned*. |
//! | Proxy | A way to memory that is not ordered with the ordinary, *generic* one. Bulk copies and `wgmma` use the *async* proxy. |
//! | Race | Two accesses to one cell, of which at least one writes, and neither happens before the other. [`RaceKind`] has the exceptions and the doubtful cases. |
//! | Hazard | Any other use of something that is not ready, or is gone. [`HazardKind`] lists them. |
//!
//! # What orders accesses, and where a new rule goes
//!
//! | Subject | File |
//! |---|---|
//! | Named barriers: arrivals, reductions, divergence and deadlock | `barrier.rs` |
//! | `bar.warp.sync`, shuffles and votes: who waits for whom | `collective.rs` |
//! | The cluster's barrier, and when one block may reach into another | `peers.rs` |
//! | `mbarrier` objects: phases, transaction counts and lifetimes | `mbarrier.rs` |
//! | Asynchronous copies, and the waits that complete them | `copy.rs` |
//! | `wgmma`: its groups, and the registers that it holds | `warpgroup.rs`, `registers.rs` |
//! | What a transfer does to shadow memory, and proxy fences | `transfer.rs` |
//! | Fences, flags and scopes | `flag.rs`, and `publication.rs` between clusters |
//! | What an instruction promises about its access, and what a stamp keeps of that | `access.rs` |
//! | Whether two stamps race, and how | `race.rs` |
//! | Checking an access and recording it | `detector.rs`, over `shadow.rs` and `shared.rs` |
//! | Time and clocks | `clock.rs` |
//!
//! A new way to synchronise is a release and an acquire on a `Clock` that its object owns, and the race
//! detector needs no change. A new reason why two accesses conflict is a mark of a [`Stamp`], a variant of
//! [`RaceKind`] and a case in `race.rs`. State that outlives a cluster belongs in [`Grid`].
//!
//! # Approximations
//!
//! Each of these can hide a race, and none can make one up:
//!
//! - When one lane acquires, its whole warp does. When one writes a flag, that releases what any of them
//!   has fenced. Through global memory, a warp's lanes are not told apart at all.
//! - A cell keeps two reads and two writes, not all of them.
//! - A cluster tells only so many flags in shared memory apart.
//! - A transfer reads global memory when it starts. Until a reduction lands, it counts as made when it started.
//! - The scope of an operation on an `mbarrier` is not looked at.

mod access;
mod barrier;
mod clock;
mod collective;
mod copy;
mod detector;
mod flag;
mod hazard;
mod mbarrier;
mod peers;
mod publication;
mod race;
mod registers;
mod shadow;
mod shared;
#[cfg(test)]
mod tests;
mod transfer;
mod warpgroup;

use std::fmt::Debug;
use std::ops::Range;

use foldhash::HashMap;

pub use self::access::{Access, Promise, Scope, Stamp, Strength};
pub use self::barrier::{
    Arrival, Completion, Deadlock, Divergence, LastStores, Starvation, Waiter, named_barrier,
};
pub use self::collective::{Rendezvous, Stall, lanes_outside_own_mask};
pub use self::detector::{Effect, Observer, Write};
pub use self::flag::{Fence, FlagUse, Operation};
pub use self::hazard::{Actor, Hazard, HazardKind};
pub use self::mbarrier::{MbarrierOp, MbarrierUse, PhaseTest};
pub use self::race::{Race, RaceKind};
pub use self::registers::{ProductRegisters, RegisterUse};
pub use self::shadow::{Cell, Span};
pub use self::shared::SharedMemory;
pub use self::transfer::{Extent, ExtentRace, Inspection, ProxyFence, Transfer};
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
    /// What the tool wants back when a copy lands, such as its bytes.
    type Payload: Debug;

    /// Whether the tool reports races of this kind. The detector looks past the others.
    fn reports(kind: RaceKind) -> bool;

    /// Whether a cell that has been written holds a defined value.
    fn is_defined(data: &Self::CellData) -> bool;
}

/// The threads of a cluster.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    /// How many blocks it has.
    pub blocks: usize,
    /// How many threads each of those has.
    pub block_threads: usize,
    /// Whether the lanes of a warp run in step, as they do before sm_70.
    pub is_lockstep: bool,
}

impl Geometry {
    /// How many warps a block has.
    #[inline]
    pub fn block_warps(self) -> usize {
        self.block_threads.div_ceil(WARP_SIZE)
    }

    /// How many warps the cluster has.
    #[inline]
    pub fn warps(self) -> usize {
        self.blocks * self.block_warps()
    }

    /// The rank of the block that a warp is in.
    #[inline]
    pub fn block_of(self, warp: usize) -> usize {
        if self.blocks == 1 { 0 } else { warp / self.block_warps() }
    }

    /// The warps of the block with this rank.
    pub fn warps_of(self, block: usize) -> Range<usize> {
        block * self.block_warps()..(block + 1) * self.block_warps()
    }

    /// The rank of a thread's block, and the thread's index in that.
    pub fn locate(self, thread: usize) -> (usize, usize) {
        let stride = self.block_warps() * WARP_SIZE;
        (thread / stride, thread % stride)
    }

    /// The lanes that a warp starts with. The last warp of a block may lack some.
    #[inline]
    pub fn launched_lanes(self, warp: usize) -> Mask {
        let end = (warp % self.block_warps() + 1) * WARP_SIZE;
        Mask::MAX >> end.saturating_sub(self.block_threads)
    }
}

/// The synchronisation of one cluster of blocks, and the shadow of their shared memory.
#[derive(Debug)]
pub struct Cluster<T: Tool> {
    /// Tells its stamps from those of other clusters.
    id: u32,
    geometry: Geometry,
    warps: Vec<Warp<T>>,
    /// By rank.
    blocks: Vec<Block<T>>,
    order: clock::HappensBefore,
    peers: peers::Peers<T>,
    /// By region and address.
    mbarriers: HashMap<(usize, u64), mbarrier::Mbarrier<T>>,
    /// By their first warp.
    warpgroups: HashMap<usize, warpgroup::Warpgroup<T>>,
    flags: flag::Flags,
    /// When each tensor map in global memory was last acquired, by its address.
    acquired_maps: HashMap<u64, u32>,
    /// By region. Regions are the tool's own division of shared memory, and do not overlap.
    shared: Vec<SharedMemory<T>>,
    /// Those that the tool has not taken yet.
    hazards: Vec<Hazard<T>>,
    /// This counts whatever a warp may be blocked on: arrivals, commits and exits.
    progress: u64,
}

#[derive(Debug, Default)]
struct Block<T: Tool> {
    /// How many of its warps have a lane that has not exited.
    live_warps: usize,
    barriers: barrier::Barriers<T>,
}

#[derive(Debug, Default)]
struct Warp<T: Tool> {
    /// The lanes that have not exited.
    live: Mask,
    rendezvous: Vec<collective::Pending>,
    copies: copy::CopyGroups<T>,
    bulk_stores: copy::CopyGroups<T>,
    /// The bulk stores that have read their sources, and have not been waited for in full.
    drained_stores: Vec<copy::InFlight<T>>,
    products: warpgroup::Products<T>,
}

/// What the clusters of a launch have in common.
#[derive(Debug)]
pub struct Grid<T: Tool> {
    shadow: shadow::Shadow<T>,
    /// By their addresses, divided by 4.
    flags: HashMap<u64, publication::GlobalFlag>,
    /// Whether any thread has run a proxy fence for global memory.
    has_proxy_fence: bool,
}

/// The memory that an access goes to.
#[derive(Debug)]
pub enum Memory<'a, T: Tool> {
    /// The region of the cluster's shared memory that has this index.
    Shared(usize),
    /// Global memory, whose shadow the grid has.
    Global(&'a mut Grid<T>),
}

impl<T: Tool> Default for Grid<T> {
    fn default() -> Self {
        Self::with_shadow(shadow::Shadow::paged())
    }
}

impl<T: Tool> Grid<T> {
    /// A grid for a tool whose addresses lie far apart, and which makes few accesses.
    pub fn sparse() -> Self {
        Self::with_shadow(shadow::Shadow::sparse())
    }

    fn with_shadow(shadow: shadow::Shadow<T>) -> Self {
        Self { shadow, flags: HashMap::default(), has_proxy_fence: false }
    }

    /// How many pages its shadow has, as a measure of the work that it has taken.
    pub fn pages(&self) -> usize {
        self.shadow.page_count()
    }
}

impl<T: Tool> Cluster<T> {
    /// A cluster whose threads are about to start.
    pub fn new(geometry: Geometry) -> Self {
        Self::with_order(geometry, clock::HappensBefore::new(geometry))
    }

    /// A cluster that only runs its barriers and its copies, for a tool that does not look for races.
    pub fn without_race_detection(geometry: Geometry) -> Self {
        Self::with_order(geometry, clock::HappensBefore::disabled(geometry))
    }

    fn with_order(geometry: Geometry, order: clock::HappensBefore) -> Self {
        let mut cluster = Self {
            id: 0,
            geometry,
            warps: (0..geometry.warps()).map(|_| Warp::default()).collect(),
            blocks: (0..geometry.blocks).map(|_| Block::default()).collect(),
            order,
            peers: peers::Peers::default(),
            mbarriers: HashMap::default(),
            warpgroups: HashMap::default(),
            flags: flag::Flags::default(),
            acquired_maps: HashMap::default(),
            shared: Vec::new(),
            hazards: Vec::new(),
            progress: 0,
        };
        cluster.restart(0);
        cluster
    }

    /// Makes this another cluster of the same launch, and keeps what it has allocated.
    pub fn restart(&mut self, id: u32) {
        self.id = id;
        for (index, warp) in self.warps.iter_mut().enumerate() {
            warp.live = self.geometry.launched_lanes(index);
            warp.rendezvous.clear();
            warp.copies.clear();
            warp.bulk_stores.clear();
            warp.drained_stores.clear();
            warp.products.clear();
        }
        for block in &mut self.blocks {
            block.live_warps = self.geometry.block_warps();
            block.barriers.clear();
        }
        self.order.restart(id);
        self.peers = peers::Peers::default();
        self.mbarriers.clear();
        self.warpgroups.clear();
        self.flags = flag::Flags::default();
        self.acquired_maps.clear();
        for region in &mut self.shared {
            region.restart();
        }
    }

    /// The id that its stamps have.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// The current time.
    pub fn now(&self) -> u32 {
        self.order.now()
    }

    /// A count that rises whenever a warp that was told to wait may be able to go on.
    #[inline]
    pub fn progress(&self) -> u64 {
        self.progress
    }

    /// The lanes of a warp that have not exited.
    #[inline]
    pub fn live_lanes(&self, warp: usize) -> Mask {
        self.warps[warp].live
    }

    #[inline]
    fn exited_lanes(&self, warp: usize) -> Mask {
        self.geometry.launched_lanes(warp) & !self.live_lanes(warp)
    }

    /// Whether every thread has exited.
    #[inline]
    pub fn has_finished(&self) -> bool {
        self.blocks.iter().all(|block| block.live_warps == 0)
    }

    /// Ends some lanes. Barriers and collectives that waited only for them can now complete.
    pub fn exit(&mut self, warp: usize, lanes: Mask) {
        let live = &mut self.warps[warp].live;
        if *live != 0 && *live & !lanes == 0 {
            self.blocks[self.geometry.block_of(warp)].live_warps -= 1;
        }
        *live &= !lanes;
        self.progress += 1;
        self.leave_peers(warp, lanes);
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
