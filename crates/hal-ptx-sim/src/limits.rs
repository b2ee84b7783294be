//! The device's limits on memory and registers.

/// The most shared memory that a block may have, which is what an H100 allows.
pub(crate) const MAX_SHARED_BYTES: u64 = 227 << 10;

/// The most local memory that a thread may have, over all its calls.
pub(crate) const MAX_LOCAL_BYTES: u64 = 512 << 10;

/// The most rows of registers that a warp may have, over all its calls.
pub(crate) const MAX_ROWS: usize = 1 << 17;

/// The most bytes in one buffer or image level.
pub(crate) const MAX_ALLOCATION_BYTES: u64 = if usize::BITS < 64 { 1 << 30 } else { 1 << 35 };
