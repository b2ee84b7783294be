//! The shape of a launch.

use crate::contract::error::{bail, check_limit};
use crate::numeric::checked_dim_product_u64;
use crate::{BackendError, ComputeLimits, ErrorKind, KernelLimits, Result};

/// The largest block that is chosen for a kernel and launch that name none.
const DEFAULT_BLOCK_THREADS: u32 = 256;

/// A size in one to three dimensions: an integer, or an array of them.
pub trait Extent: sealed::Sealed {
    /// The size along x, y and z. A missing axis is 1, and a negative one `u64::MAX`, which every
    /// launch refuses.
    fn extent(self) -> [u64; 3];
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! extents {
    ($($type:ty),*) => {$(
        impl sealed::Sealed for $type {}
        impl<const N: usize> sealed::Sealed for [$type; N] {}

        impl Extent for $type {
            #[inline]
            fn extent(self) -> [u64; 3] {
                [self].extent()
            }
        }

        impl<const N: usize> Extent for [$type; N] {
            #[inline]
            fn extent(self) -> [u64; 3] {
                const { assert!(N >= 1 && N <= 3, "a grid has one to three dimensions") };
                std::array::from_fn(|axis| {
                    self.get(axis).map_or(1, |&size| u64::try_from(size).unwrap_or(u64::MAX))
                })
            }
        }
    )*};
}
extents!(i32, u32, u64, usize);

/// How many threads a launch runs. A grid with a zero in it runs none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    size: [u64; 3],
    in_threads: bool,
    block: Option<[u64; 3]>,
    pub(crate) cluster: Option<[u64; 3]>,
    pub(crate) shared_bytes: u64,
}

impl Grid {
    /// At least this many threads, rounded up to whole blocks.
    ///
    /// If neither the kernel nor [`block`](Self::block) gives a block size, one is chosen that
    /// divides the grid, so that exactly these threads run.
    #[inline]
    pub fn threads(size: impl Extent) -> Self {
        Self { size: size.extent(), in_threads: true, block: None, cluster: None, shared_bytes: 0 }
    }

    /// This many blocks (workgroups).
    #[inline]
    pub fn groups(size: impl Extent) -> Self {
        Self { in_threads: false, ..Self::threads(size) }
    }

    /// Sets the block size. If the kernel fixes its own, they must agree.
    #[must_use]
    pub fn block(self, size: impl Extent) -> Self {
        Self { block: Some(size.extent()), ..self }
    }

    /// Runs a native kernel's blocks in clusters of this size, which must divide the grid. The blocks of a
    /// cluster run together, and reach each other's shared memory. If the kernel fixes its own, they must agree.
    #[must_use]
    pub fn cluster(self, size: impl Extent) -> Self {
        Self { cluster: Some(size.extent()), ..self }
    }

    /// Sets the dynamic shared memory of a CUDA or HIP kernel.
    #[must_use]
    pub fn shared_bytes(self, bytes: u64) -> Self {
        Self { shared_bytes: bytes, ..self }
    }

    /// How many threads were asked for along each axis. A grid of groups asks for all that they have.
    #[inline(always)]
    pub(crate) fn asked_threads(self) -> [u64; 3] {
        if self.in_threads { self.size } else { [u64::MAX; 3] }
    }

    /// The groups and the block, checked against the kernel and the device.
    #[inline(always)]
    pub(crate) fn resolve(
        self,
        kernel: &KernelLimits,
        device: &ComputeLimits,
    ) -> Result<([u32; 3], [u32; 3])> {
        let block = match (self.block, kernel.block) {
            (None, Some(fixed)) => fixed,
            (Some(asked), _) => check_asked_block(asked, kernel, device)?,
            (None, None) if self.in_threads => dividing_block(self.size, kernel, device),
            (None, None) => {
                bail!(InvalidArgument, "the kernel fixes no block size, so the grid must give one")
            }
        };
        let groups = |axis: usize| {
            let size = self.size[axis];
            let count = if self.in_threads { size.div_ceil(block[axis].into()) } else { size };
            u32::try_from(count).map_err(|_| too_many_groups(size, count))
        };
        Ok(([groups(0)?, groups(1)?, groups(2)?], block))
    }
}

fn check_asked_block(
    asked: [u64; 3],
    kernel: &KernelLimits,
    device: &ComputeLimits,
) -> Result<[u32; 3]> {
    match kernel.block {
        Some(fixed) if fixed.map(u64::from) != asked => {
            bail!(Incompatible, "the block {asked:?} differs from the kernel's own {fixed:?}")
        }
        Some(fixed) => Ok(fixed),
        None => check_block(asked, kernel.max_block_threads, device),
    }
}

/// The largest compact block that divides the grid, so that no surplus thread runs.
fn dividing_block(threads: [u64; 3], kernel: &KernelLimits, device: &ComputeLimits) -> [u32; 3] {
    let mut budget = DEFAULT_BLOCK_THREADS.min(kernel.max_block_threads).max(1);
    std::array::from_fn(|axis| {
        let has_later_axes = threads[axis + 1..].iter().any(|&size| size > 1);
        let share = if has_later_axes { budget.isqrt() } else { budget };
        let size = threads[axis].max(1);
        let max_side = size.min(share.min(device.max_block_size[axis]).into()) as u32;
        let side = (1..=max_side).rfind(|&side| size.is_multiple_of(side.into())).unwrap_or(1);
        budget /= side;
        side
    })
}

#[cold]
fn too_many_groups(size: u64, groups: u64) -> BackendError {
    if size == u64::MAX {
        let message = "the grid has a negative or overflowed size";
        return BackendError::new(ErrorKind::InvalidArgument, message);
    }
    let what = "the number of groups along an axis";
    BackendError::over_limit(what, "32-bit group ids", groups, u32::MAX.into())
}

/// Holds a block to the device's limits, and to a kernel's `max_threads`.
pub(crate) fn check_block(
    block: [u64; 3],
    max_threads: u32,
    device: &ComputeLimits,
) -> Result<[u32; 3]> {
    if block.contains(&0) {
        bail!(InvalidArgument, "the block {block:?} has no threads");
    }
    let sides = ["the block's width", "the block's height", "the block's depth"];
    for ((what, side), allowed) in sides.into_iter().zip(block).zip(device.max_block_size) {
        check_limit(what, "max_block_size", side, allowed.into())?;
    }
    let block = block.map(|side| side as u32);
    let threads = checked_dim_product_u64(block).unwrap_or(u64::MAX);
    let allowed = max_threads.min(device.max_block_threads).into();
    check_limit("the number of threads in the block", "max_block_threads", threads, allowed)?;
    Ok(block)
}
