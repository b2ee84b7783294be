//! Fences, and the flags through which threads signal each other.
//!
//! ```text
//! st [data], 1;                 wait: ld.volatile r, [flag]; ...
//! membar.cta;                   ld r, [data];
//! st.volatile [flag], 1;
//! ```
//!
//! The fence releases the store to `data` into a clock of its warp. The strong write attaches that
//! clock to the flag, and the strong read acquires it from there.
//!
//! Flags in global memory have no clocks of their own, as there may be millions of them. Reading any
//! one acquires all that the block has fenced, and all that other blocks have *published*, which they
//! do by writing a flag after a fence with the scope of the device.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::access::{Access, Operation, Scope, Stamp};
use super::clock::Clock;
use super::{Block, Memory, Tool};
use crate::semantics::{Mask, WARP_SIZE, lanes};
use crate::signature::MAX_BLOCK_THREADS;

/// A block tells this many flags in shared memory apart, which bounds the clocks that it keeps.
const MAX_SHARED_FLAGS: usize = 256;

const MAX_WARPS: usize = MAX_BLOCK_THREADS as usize / WARP_SIZE;

/// For each warp of a block, the time before which its accesses are published.
type Publication = Box<[u32]>;

/// A warp's fence.
#[derive(Clone, Debug, Default)]
struct Fence {
    /// This is 0 for a warp that has had none.
    time: u32,
    /// What has come before it, or before an earlier fence of the warp. Flags share the clock, since
    /// a copy for each would make every atomic of a histogram cost as much as a barrier.
    released: Rc<Clock>,
}

/// A warp's latest write to a flag in shared memory.
#[derive(Debug)]
struct Release {
    warp: usize,
    /// The fence that came before the write.
    fence: Fence,
    /// A time just after the write.
    time: u32,
}

#[derive(Debug, Default)]
struct WarpFences {
    latest: Fence,
    /// For each warp, the time of the latest of its fences that this warp has acquired.
    acquired: [u32; MAX_WARPS],
}

/// The fences and flags of one block.
#[derive(Debug, Default)]
pub(super) struct Flags {
    /// By warp. It is empty until the first fence.
    warps: Vec<WarpFences>,
    /// What has come before a fence of any warp.
    fenced: Clock,
    /// What the next write to a flag in global memory will publish.
    unpublished: Option<Publication>,
    /// What has been released to each flag in shared memory, by its region and word.
    shared: HashMap<(usize, u64), Vec<Release>>,
    /// The same for all the flags that have found no room there.
    overflow: Vec<Release>,
}

impl Flags {
    fn release_shared(&mut self, warp: usize, flag: (usize, u64), time: u32) {
        let is_full = self.shared.len() == MAX_SHARED_FLAGS;
        let releases = match self.shared.entry(flag) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(_) if is_full => &mut self.overflow,
            Entry::Vacant(entry) => entry.insert(Vec::new()),
        };
        let release = Release { warp, fence: self.warps[warp].latest.clone(), time };
        // A warp mostly writes a flag several times running, so the search starts at the newest.
        match releases.iter_mut().rfind(|earlier| earlier.warp == warp) {
            Some(earlier) => *earlier = release,
            None => releases.push(release),
        }
    }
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

/// The words that the lanes of an access cover, each as its address divided by 4.
fn accessed_words<T: Tool>(access: &Access<'_, T>) -> impl Iterator<Item = u64> {
    lanes(access.lanes).flat_map(|lane| {
        let first = access.address(lane) / 4;
        first..first + u64::from(access.bytes.div_ceil(4))
    })
}

fn acquires(operation: Operation) -> bool {
    matches!(operation, Operation::Load | Operation::ReadModifyWrite)
}

impl<T: Tool> Block<T> {
    /// Runs a fence. An instruction with `.release` is a fence and then a strong write.
    pub fn fence(&mut self, warp: usize, lanes: Mask, scope: Scope) {
        let flags = &mut self.flags;
        flags.warps.resize_with(self.warps.len(), WarpFences::default);
        let fence = &mut flags.warps[warp].latest;
        fence.time = self.order.now();
        self.order.release(warp, lanes, Rc::make_mut(&mut fence.released));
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
    /// Returns how many flags in shared memory it had to look up, as a measure of the work.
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
        let Some(fences) = self.flags.warps.get(access.warp) else { return 0 };
        let acquires = acquires(operation) && !self.flags.shared.is_empty();
        // What came before a fence of an earlier epoch is known to the whole block already.
        let releases = operation != Operation::Load && fences.latest.time >= self.order.epoch();
        if !acquires && !releases {
            return 0;
        }
        // Neighbouring lanes mostly use the same flag.
        let mut flags = SmallVec::<[u64; WARP_SIZE]>::new();
        for word in accessed_words(access) {
            if flags.last() != Some(&word) {
                flags.push(word);
            }
        }
        if acquires {
            self.acquire_shared_flags(access.warp, region, &flags);
        }
        if releases {
            let time = self.order.tick();
            for &word in &flags {
                self.flags.release_shared(access.warp, (region, word), time);
            }
        }
        flags.len()
    }

    fn acquire_shared_flags(&mut self, warp: usize, region: usize, words: &[u64]) {
        let flags = &mut self.flags;
        let acquired = &mut flags.warps[warp].acquired;
        let mut write_times = [0; MAX_WARPS];
        for &word in words {
            for release in flags.shared.get(&(region, word)).unwrap_or(&flags.overflow) {
                write_times[release.warp] = release.time.max(write_times[release.warp]);
                if acquired[release.warp] < release.fence.time {
                    acquired[release.warp] = release.fence.time;
                    self.order.acquire(warp, &release.fence.released);
                }
            }
        }
        self.order.acquire_strong_accesses(warp, &write_times[..self.warps.len()]);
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
        if acquires(operation) && accessed_words(access).any(|word| grid.words.contains(&word)) {
            self.order.acquire(access.warp, &self.flags.fenced);
            self.order.acquire_grid(access.warp);
        }
        if operation != Operation::Load && has_fenced {
            grid.words.extend(accessed_words(access));
            if let Some(publication) = self.flags.unpublished.take() {
                grid.published.insert(self.id, publication);
            }
        } else if operation == Operation::Store {
            // An atomic passes on what the word carried, and a store does not.
            for word in accessed_words(access) {
                grid.words.remove(&word);
            }
        }
    }
}
