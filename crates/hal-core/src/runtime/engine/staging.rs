//! Reused host memory for transfers.

use std::mem::MaybeUninit;
use std::ptr;
use std::sync::{Arc, Mutex, Weak};

use super::quota::{Permit, Quota};
use super::sink::KeepAlive;
use crate::Result;
use crate::contract::driver::{Device, Direction, Staging, StagingRange};
use crate::runtime::support::lock;

/// The size of a pooled block, and so of the pieces that a transfer is cut into.
pub(super) const BLOCK_BYTES: usize = 2 << 20;
/// How many idle blocks are kept for each direction.
const MAX_SPARE_BLOCKS: usize = 32;
/// Pieces start at multiples of this, which suits every copy engine and cache line.
const PIECE_ALIGNMENT: usize = 256;

/// Staging memory with its place in the pool's count of bytes.
#[derive(Clone)]
struct Counted {
    staging: Arc<dyn Staging>,
    _permit: Arc<Permit>,
}

pub(crate) struct StagingPool {
    driver: Arc<dyn Device>,
    /// The idle blocks of each direction.
    spare: [Mutex<Vec<Counted>>; 2],
    bytes: Quota,
}

/// Staging memory that goes back to its pool when the last piece of it is dropped.
struct Block {
    memory: Counted,
    direction: Direction,
    pool: Weak<StagingPool>,
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.upgrade() {
            let mut spare = lock(&pool.spare[self.direction as usize]);
            if spare.len() < MAX_SPARE_BLOCKS {
                spare.push(self.memory.clone());
            }
        }
    }
}

impl StagingPool {
    pub(crate) fn new(driver: Arc<dyn Device>) -> Self {
        Self { driver, spare: Default::default(), bytes: Quota::new("staging bytes", u64::MAX) }
    }

    fn allocate(&self, bytes: usize, direction: Direction) -> Result<Counted> {
        let staging = self.driver.allocate_staging(bytes, direction)?;
        Ok(Counted { staging, _permit: Arc::new(self.bytes.take(bytes as u64)?) })
    }

    /// A piece with memory of its own, for data that a recording keeps.
    pub(crate) fn dedicated(&self, bytes: usize) -> Result<StagingSlice> {
        let direction = Direction::Upload;
        let block =
            Block { memory: self.allocate(bytes, direction)?, direction, pool: Weak::new() };
        Ok(StagingSlice { block: Arc::new(block), offset: 0, bytes })
    }

    pub(crate) fn reserved_bytes(&self) -> u64 {
        self.bytes.used()
    }

    pub(crate) fn trim(&self) {
        for spare in &self.spare {
            lock(spare).clear();
        }
    }
}

/// Cuts pieces from one block after another.
pub(super) struct StagingBelt {
    pool: Arc<StagingPool>,
    direction: Direction,
    current: Option<Arc<Block>>,
    cursor: usize,
}

impl StagingBelt {
    pub(super) fn new(pool: Arc<StagingPool>, direction: Direction) -> Self {
        Self { pool, direction, current: None, cursor: 0 }
    }

    /// A piece of at most [`BLOCK_BYTES`].
    pub(super) fn take(&mut self, bytes: usize) -> Result<StagingSlice> {
        // With no piece of the block left alive, all of it is free again.
        if self.current.as_mut().and_then(Arc::get_mut).is_some() {
            self.cursor = 0;
        }
        let block = match &self.current {
            Some(block) if self.cursor + bytes <= BLOCK_BYTES => block.clone(),
            _ => {
                let Self { pool, direction, .. } = self;
                let spare = lock(&pool.spare[*direction as usize]).pop();
                let memory = spare.map_or_else(|| pool.allocate(BLOCK_BYTES, *direction), Ok)?;
                let block = Block { memory, direction: *direction, pool: Arc::downgrade(pool) };
                self.cursor = 0;
                self.current.insert(Arc::new(block)).clone()
            }
        };
        let offset = self.cursor;
        self.cursor += bytes.next_multiple_of(PIECE_ALIGNMENT);
        Ok(StagingSlice { block, offset, bytes })
    }

    pub(super) fn release(&mut self) {
        self.current = None;
    }
}

/// A range of staging memory that nothing else was given.
pub(crate) struct StagingSlice {
    block: Arc<Block>,
    offset: usize,
    pub(crate) bytes: usize,
}

impl StagingSlice {
    pub(crate) fn range(&self) -> StagingRange<'_> {
        StagingRange { staging: &self.block.memory.staging, offset: self.offset }
    }

    pub(crate) fn keep_alive(&self) -> KeepAlive {
        self.block.clone()
    }

    /// Fills the piece, before any command names it.
    pub(crate) fn store(&mut self, data: &[u8]) -> Result<()> {
        let staging = &self.block.memory.staging;
        let bytes = self.bytes.min(data.len());
        // SAFETY: the range lies in the block and belongs to this piece alone.
        unsafe {
            let target = staging.pointer().as_ptr().add(self.offset);
            ptr::copy_nonoverlapping(data.as_ptr(), target, bytes);
        }
        staging.synchronize(self.offset, bytes)
    }

    /// Copies the piece to the start of `out`.
    ///
    /// # Safety
    ///
    /// The download into it has completed.
    pub(crate) unsafe fn load(&self, out: &mut [MaybeUninit<u8>]) -> Result<()> {
        let staging = &self.block.memory.staging;
        let bytes = self.bytes.min(out.len());
        staging.synchronize(self.offset, bytes)?;
        // SAFETY: the range lies in the block, and the device is done with it.
        unsafe {
            let source = staging.pointer().as_ptr().add(self.offset);
            ptr::copy_nonoverlapping(source, out.as_mut_ptr().cast(), bytes);
        }
        Ok(())
    }
}
