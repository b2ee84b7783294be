//! A device's global addresses.
//!
//! They are divided into regions that are far larger than any allocation, and each allocation starts
//! a region of its own. So an address tells which allocation it came from, even if it is out of bounds.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Weak};

use foldhash::HashMap;
use hal_core::Result;
use hal_core::driver::lock;

use super::bytes::{Bytes, MIN_ALIGNMENT};
use super::written::WrittenBytes;
use crate::limits::MAX_ALLOCATION_BYTES;

/// A region has this many address bits, so that no 32-bit index reaches the next allocation.
const REGION_BITS: u32 = 37;

/// An address up to this far below an allocation still counts as an overrun of that one.
const UNDERRUN_BYTES: u64 = 1 << (REGION_BITS - 2);

const _: () = assert!(MAX_ALLOCATION_BYTES + UNDERRUN_BYTES < 1 << REGION_BITS);

/// This many freed regions wait before one is used again, so that a stale address stays invalid.
const QUARANTINE_LENGTH: usize = 1024;

/// A buffer, a module's variable, or a block that a kernel got from `malloc`.
pub(crate) struct Allocation {
    /// The global address of its first byte.
    pub(crate) address: u64,
    pub(crate) len: u64,
    pub(crate) bytes: Bytes,
    /// What messages call it. A buffer has no name, and is called after the argument that it is.
    pub(crate) name: Option<String>,
    /// Whether the host has asked for its address, and so may have passed that to any kernel.
    pub(crate) is_exposed: AtomicBool,
    /// This is `None` without the sanitizer, and where some writes cannot be seen.
    written: Option<WrittenBytes>,
    heap: Arc<Heap>,
}

impl Allocation {
    pub(super) fn tracks_writes(&self) -> bool {
        self.written.is_some()
    }

    pub(crate) fn mark_written(&self, range: Range<u64>) {
        if let Some(written) = &self.written
            && self.may_be_unwritten()
        {
            written.insert(range);
        }
    }

    /// Whether it is known that some byte has not been written.
    pub(crate) fn may_be_unwritten(&self) -> bool {
        self.written.as_ref().is_some_and(|written| written.count() < self.len)
    }

    /// Whether it is known that no byte of the range has been written.
    pub(crate) fn is_unwritten(&self, range: Range<u64>) -> bool {
        self.written.as_ref().is_some_and(|written| !written.contains_any(range))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        lock(&self.heap.regions).release(Heap::region_of(self.address));
    }
}

/// Regions are numbered from 1, since the addresses below the first hold the other state spaces.
#[derive(Default)]
struct Regions {
    /// The allocation in each region, from region 1 on.
    owners: Vec<Weak<Allocation>>,
    /// The free regions, with the one that was freed longest ago first.
    quarantine: VecDeque<usize>,
}

impl Regions {
    fn reserve(&mut self) -> usize {
        if self.quarantine.len() > QUARANTINE_LENGTH
            && let Some(region) = self.quarantine.pop_front()
        {
            return region;
        }
        self.owners.push(Weak::new());
        self.owners.len()
    }

    fn release(&mut self, region: usize) {
        self.owners[region - 1] = Weak::new();
        self.quarantine.push_back(region);
    }
}

/// The allocations of one device.
#[derive(Default)]
pub(crate) struct Heap {
    regions: Mutex<Regions>,
    /// The blocks that kernels have got from `malloc` and not freed, by their addresses.
    malloc_blocks: Mutex<HashMap<u64, Arc<Allocation>>>,
}

impl Heap {
    /// The region of the allocation that an address is in or near.
    pub(crate) fn region_of(address: u64) -> usize {
        (address.saturating_add(UNDERRUN_BYTES) >> REGION_BITS) as usize
    }

    /// Gives global addresses to the first `len` of some bytes.
    pub(crate) fn allocate(
        self: &Arc<Self>,
        bytes: Bytes,
        len: u64,
        name: Option<String>,
        tracks_writes: bool,
    ) -> Result<Arc<Allocation>> {
        let written = if tracks_writes { Some(WrittenBytes::new(len)?) } else { None };
        let mut regions = lock(&self.regions);
        let region = regions.reserve();
        let allocation = Arc::new(Allocation {
            address: (region as u64) << REGION_BITS,
            len,
            bytes,
            name,
            is_exposed: AtomicBool::new(false),
            written,
            heap: self.clone(),
        });
        regions.owners[region - 1] = Arc::downgrade(&allocation);
        Ok(allocation)
    }

    /// The live allocation in a region.
    pub(crate) fn find(&self, region: usize) -> Option<Arc<Allocation>> {
        lock(&self.regions).owners.get(region.checked_sub(1)?)?.upgrade()
    }

    /// A kernel's `malloc`. It gives a null address if the host has no memory.
    pub(crate) fn malloc(self: &Arc<Self>, len: u64, tracks_writes: bool) -> u64 {
        let Ok(bytes) = Bytes::zeroed(len, MIN_ALIGNMENT) else { return 0 };
        let name = Some("a block from `malloc`".to_owned());
        let Ok(allocation) = self.allocate(bytes, len, name, tracks_writes) else { return 0 };
        let address = allocation.address;
        lock(&self.malloc_blocks).insert(address, allocation);
        address
    }

    /// A kernel's `free`. It says whether the address was that of a live block from `malloc`.
    pub(crate) fn free(&self, address: u64) -> bool {
        lock(&self.malloc_blocks).remove(&address).is_some()
    }

    /// Frees the blocks that kernels have left. They and the heap would keep each other alive.
    pub(crate) fn free_all(&self) {
        lock(&self.malloc_blocks).clear();
    }
}
