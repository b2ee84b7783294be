//! Fences, and the flags through which threads signal each other.
//!
//! ```text
//! st [data], 1;                 wait: ld.volatile r, [flag]; ...
//! membar.cta;                   ld r, [data];
//! st.volatile [flag], 1;
//! ```
//!
//! The fence releases the store to `data` into a clock of its warp. The strong write copies that clock
//! to the flag, and the strong read acquires it from there.
//!
//! Flags in global memory have no clocks of their own, as there may be millions of them. Reading any
//! one acquires all that the block has fenced, and all that other blocks have *published*, which they
//! do by writing a flag after a fence with the scope of the device.

use foldhash::{HashMap, HashSet};

use super::access::{Access, Operation, Scope, Stamp};
use super::clock::Clock;
use super::{Block, Memory, Tool, partition};
use crate::semantics::{Mask, lanes};

/// A block gives this many flags in shared memory a clock each. Further ones are not told apart.
const MAX_SHARED_FLAGS: usize = 256;

/// For each warp of a block, the time before which its accesses are published.
type Publication = Box<[u32]>;

/// A warp's latest fence.
#[derive(Debug, Default)]
struct Fence {
    /// This is 0 if the warp has had none.
    time: u32,
    /// What has come before it, or before an earlier one.
    released: Clock,
}

/// The fences and flags of one block.
#[derive(Debug, Default)]
pub(super) struct Flags {
    /// By warp. It is empty until the first fence.
    last_fences: Vec<Fence>,
    /// What has come before a fence of any warp.
    fenced: Clock,
    /// What the next write to a flag in global memory will publish.
    unpublished: Option<Publication>,
    /// What has been released to each flag in shared memory, by its region and word.
    shared: HashMap<(usize, u64), Clock>,
    /// Whether some flag has found no room there.
    has_overflowed: bool,
}

/// The flags in global memory.
#[derive(Debug, Default)]
pub(super) struct GridFlags {
    /// Each is an address divided by 4.
    words: HashSet<u64>,
    /// By block.
    published: HashMap<u32, Publication>,
}

impl GridFlags {
    /// Whether the block that made an access has published it.
    pub(super) fn covers<T: Tool>(&self, stamp: &Stamp<T>) -> bool {
        let times = self.published.get(&stamp.block);
        times.and_then(|times| times.get(stamp.warp())).is_some_and(|&time| stamp.time < time)
    }
}

/// The words that an access covers.
fn words(address: u64, bytes: u32) -> std::ops::Range<u64> {
    address / 4..address / 4 + u64::from(bytes.div_ceil(4))
}

fn acquires(operation: Operation) -> bool {
    matches!(operation, Operation::Load | Operation::ReadModifyWrite)
}

impl<T: Tool> Block<T> {
    /// Runs a fence. An instruction with `.release` is a fence and then a strong write.
    pub fn fence(&mut self, warp: usize, lanes: Mask, scope: Scope) {
        let flags = &mut self.flags;
        flags.last_fences.resize_with(self.warps.len(), Fence::default);
        let fence = &mut flags.last_fences[warp];
        fence.time = self.order.now();
        self.order.release(warp, lanes, &mut fence.released);
        self.order.release(warp, lanes, &mut flags.fenced);
        if scope == Scope::Device {
            let epoch = self.order.epoch();
            flags.unpublished =
                Some(flags.fenced.warp_times().map(|time| time.max(epoch)).collect());
        }
    }

    /// Acquires from the flags that an access reads, and releases to those that it writes. A tool
    /// calls this after it has recorded the access; a weak one does neither.
    ///
    /// Returns how many addresses in shared memory it had to look up, as a measure of the work.
    #[inline]
    pub fn use_flags(
        &mut self,
        memory: &mut Memory<'_, T>,
        access: &Access<'_, T>,
        operation: Operation,
    ) -> usize {
        if !access.strength.is_strong() {
            return 0;
        }
        match memory {
            Memory::Shared(region) => self.use_shared_flags(*region, access, operation),
            Memory::Global(grid) => {
                self.use_global_flags(&mut grid.flags, access, operation);
                0
            }
        }
    }

    fn use_shared_flags(
        &mut self,
        region: usize,
        access: &Access<'_, T>,
        operation: Operation,
    ) -> usize {
        let flags = &mut self.flags;
        let acquires = acquires(operation) && !flags.shared.is_empty();
        // What came before a fence of an earlier epoch is known to the whole block already.
        let fence = flags.last_fences.get(access.warp);
        let released = fence
            .filter(|fence| operation != Operation::Load && fence.time >= self.order.epoch())
            .map(|fence| &fence.released);
        if !acquires && released.is_none() {
            return 0;
        }
        let mut addresses = 0;
        for (address, lanes) in partition(access.lanes, |lane| access.address(lane)) {
            addresses += 1;
            for word in words(address, access.bytes) {
                let key = (region, word);
                let own_clock = flags.shared.get(&key);
                let has_room = own_clock.is_some() || flags.shared.len() < MAX_SHARED_FLAGS;
                let clock = own_clock.or(flags.has_overflowed.then_some(&flags.fenced));
                if acquires && let Some(clock) = clock {
                    self.order.acquire(access.warp, clock);
                }
                let Some(released) = released else { continue };
                if has_room {
                    let clock = flags.shared.entry(key).or_default();
                    clock.join(released);
                    self.order.release_strong_accesses(access.warp, lanes, clock);
                } else {
                    flags.has_overflowed = true;
                }
            }
        }
        addresses
    }

    fn use_global_flags(
        &mut self,
        grid: &mut GridFlags,
        access: &Access<'_, T>,
        operation: Operation,
    ) {
        let has_fenced = !self.flags.fenced.is_empty();
        if !has_fenced && grid.words.is_empty() {
            return;
        }
        let accessed =
            || lanes(access.lanes).flat_map(|lane| words(access.address(lane), access.bytes));
        if acquires(operation) && accessed().any(|word| grid.words.contains(&word)) {
            self.order.acquire(access.warp, &self.flags.fenced);
            self.order.acquire_grid(access.warp);
        }
        if operation != Operation::Load && has_fenced {
            grid.words.extend(accessed());
            if let Some(publication) = self.flags.unpublished.take() {
                grid.published.insert(self.id, publication);
            }
        } else if operation == Operation::Store {
            // An atomic passes on what the word carried, and a store does not.
            for word in accessed() {
                grid.words.remove(&word);
            }
        }
    }
}
