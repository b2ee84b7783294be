//! The shadow of shared memory, and the reads of it that need not be recorded yet.
//!
//! Most reads of shared memory are of a tile that was filled before the last barrier, and that
//! nothing writes until after the next. Such a read cannot race with an earlier write, so it is only
//! put on a list. If a write does come in the same epoch, the list is recorded in the cells first.

use std::ops::Range;

use super::access::{Access, Stamp};
use super::shadow::{Cell, Shadow};
use super::{Cluster, Tool};
use crate::semantics::tensor_map::CHUNK_BYTES;
use crate::semantics::{Mask, WARP_SIZE, lanes};

/// A longer list is recorded even if no write comes, which bounds its memory.
const MAX_DEFERRED_READS: usize = 4096;

#[derive(Debug)]
struct DeferredRead<T: Tool> {
    /// The stamp of lane 0.
    stamp: Stamp<T>,
    lanes: Mask,
    bytes: u32,
    addresses: [u32; WARP_SIZE],
}

/// The indices of the chunks that some bytes are in.
fn chunks_of(address: u64, bytes: u32) -> Range<usize> {
    (address / CHUNK_BYTES) as usize..(address + u64::from(bytes)).div_ceil(CHUNK_BYTES) as usize
}

/// The shadow of one region of shared memory, whose addresses start at 0.
#[derive(Debug)]
pub struct SharedMemory<T: Tool> {
    pub(super) shadow: Shadow<T>,
    /// The rank of the block that it belongs to.
    pub(super) block: usize,
    /// Its size, or `u64::MAX` if that is not known.
    bytes: u64,
    /// How many bytes are in clean cells. Once all are, a read need not look at its cells.
    pub(super) clean_bytes: u64,
    pub(super) last_write: u32,
    deferred: Vec<DeferredRead<T>>,
    /// For each chunk, how many transfers in flight have it as a source.
    pins: Vec<u32>,
    /// The sum of those.
    pin_count: u64,
}

impl<T: Tool> SharedMemory<T> {
    /// A region for one variable, which has this size if that is known. It takes accesses of any size.
    pub fn contiguous(bytes: Option<u64>) -> Self {
        Self::new(Shadow::contiguous(), bytes.unwrap_or(u64::MAX))
    }

    /// A region for all of a block's variables. Narrow accesses to one make only its neighbours'
    /// cells narrow. An access to it has at most 4,096 bytes, and is aligned to its size.
    pub fn paged(bytes: u64) -> Self {
        Self::new(Shadow::paged(), bytes)
    }

    fn new(shadow: Shadow<T>, bytes: u64) -> Self {
        Self {
            shadow,
            block: 0,
            bytes,
            clean_bytes: 0,
            last_write: 0,
            deferred: Vec::new(),
            pins: Vec::new(),
            pin_count: 0,
        }
    }

    /// Makes it a region of the block with this rank, and not of the first.
    #[must_use]
    pub fn of_block(self, block: usize) -> Self {
        Self { block, ..self }
    }

    /// The cells stay as they are, since each says which cluster wrote it.
    pub(super) fn restart(&mut self) {
        self.clean_bytes = 0;
        self.last_write = 0;
        self.deferred.clear();
        self.pins.clear();
        self.pin_count = 0;
    }

    /// Adds a transfer to those that read some bytes, or with a `change` of -1 takes one away.
    pub(super) fn change_pins(&mut self, address: u64, bytes: u32, change: i32) {
        let chunks = chunks_of(address, bytes);
        self.pins.resize(self.pins.len().max(chunks.end), 0);
        for count in &mut self.pins[chunks] {
            *count = count.saturating_add_signed(change);
            self.pin_count = self.pin_count.saturating_add_signed(change.into());
        }
    }

    #[inline]
    pub(super) fn has_pins(&self) -> bool {
        self.pin_count != 0
    }

    /// The first of some bytes that a transfer in flight reads.
    pub(super) fn first_pinned(&self, address: u64, bytes: u32) -> Option<u64> {
        let is_pinned = |&chunk: &usize| self.pins.get(chunk).is_some_and(|&count| count != 0);
        let chunk = chunks_of(address, bytes).find(is_pinned)?;
        Some(address.max(chunk as u64 * CHUNK_BYTES))
    }

    /// The cells that a contiguous region has so far.
    pub fn cells(&self) -> &[Cell<T>] {
        &self.shadow.first_page().cells
    }

    /// The bytes that each of those stands for.
    pub fn cell_bytes(&self) -> u32 {
        self.shadow.first_page().cell_bytes()
    }

    /// Makes cells in a contiguous region for accesses of `bytes` that reach up to `end`, and returns how
    /// many that took. An access does so by itself; this is for a tool that accounts for its work.
    #[inline]
    pub fn reserve(&mut self, bytes: u32, end: u64) -> usize {
        let page = self.shadow.first_page_mut();
        let before = page.cells.len();
        page.reserve(bytes, end);
        page.cells.len() - before
    }

    /// Records the deferred reads that a write could still race with, and forgets the rest.
    #[inline]
    pub(super) fn record_deferred_reads(&mut self, epoch: u32) {
        if self.deferred.last().is_some_and(|read| read.stamp.time >= epoch) {
            self.record_reads_of_epoch(epoch);
        }
        self.deferred.clear();
    }

    #[inline(never)]
    fn record_reads_of_epoch(&mut self, epoch: u32) {
        for read in self.deferred.iter().filter(|read| read.stamp.time >= epoch) {
            let can_race =
                |earlier: &Stamp<T>| earlier.cluster == read.stamp.cluster && earlier.time >= epoch;
            for lane in lanes(read.lanes) {
                let (cells, _) = self.shadow.cells(read.addresses[lane].into(), read.bytes);
                for cell in cells {
                    cell.reads.push(read.stamp.for_lane(lane), can_race);
                }
            }
        }
    }

    #[inline(never)]
    fn reads_only_clean_cells(&mut self, access: &Access<'_, T>, cluster: u32) -> bool {
        lanes(access.lanes).all(|lane| {
            let cells = self.shadow.existing_cells(access.address(lane), access.bytes);
            cells.is_some_and(|cells| cells.iter().all(|cell| cell.is_clean(cluster)))
        })
    }
}

impl<T: Tool> Cluster<T> {
    /// The region with this index. Until the tool replaces it, it is contiguous and of unknown size.
    #[inline(always)]
    pub fn shared(&mut self, region: usize) -> &mut SharedMemory<T> {
        if region >= self.shared.len() {
            self.add_regions(region + 1);
        }
        &mut self.shared[region]
    }

    #[cold]
    fn add_regions(&mut self, count: usize) {
        self.shared.resize_with(count, || SharedMemory::contiguous(None));
    }

    /// A quick way to make a read whose values the tool does not need from the cells.
    ///
    /// It succeeds if all that is read is defined, and was written before the last barrier for the
    /// whole block. Otherwise it does nothing, and the tool must call [`Cluster::read`].
    #[inline(always)]
    pub fn try_defer_read(&mut self, region: usize, access: &Access<'_, T>) -> bool {
        let cluster = self.id;
        let epoch = self.order.epoch();
        let stamp = access.stamp(cluster, self.order.now());
        let memory = self.shared(region);
        if memory.last_write >= epoch {
            return false;
        }
        if memory.clean_bytes < memory.bytes && !memory.reads_only_clean_cells(access, cluster) {
            return false;
        }
        let is_stale = memory.deferred.last().is_some_and(|read| read.stamp.time < epoch);
        if is_stale || memory.deferred.len() == MAX_DEFERRED_READS {
            memory.record_deferred_reads(epoch);
        }
        let mut addresses = [0; WARP_SIZE];
        for (address, offset) in addresses.iter_mut().zip(access.offsets) {
            *address = access.base.wrapping_add(*offset) as u32;
        }
        memory.deferred.push(DeferredRead {
            stamp,
            lanes: access.lanes,
            bytes: access.bytes,
            addresses,
        });
        true
    }
}
