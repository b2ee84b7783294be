//! Holding a launch's grid and workgroup memory to its kernel and device.

use crate::Result;
use crate::contract::error::{bail, check_limit};
use crate::runtime::device::Device;
use crate::runtime::grid::Grid;
use crate::runtime::kernel::KernelShared;

/// A grid that needs more native launches than this is refused.
const MAX_NATIVE_LAUNCHES: u64 = 1 << 20;

/// A [`Grid`] as it is for one kernel.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) groups: [u32; 3],
    pub(super) block: [u32; 3],
    pub(super) cluster: Option<[u32; 3]>,
    pub(super) shared_bytes: u64,
    pub(super) asked_threads: [u64; 3],
}

impl Shape {
    /// This is the first step of a launch, so it also refuses a lost device, and a kernel of another.
    #[inline(always)]
    pub(super) fn new(device: &Device, kernel: &KernelShared, grid: Grid) -> Result<Self> {
        device.shared.status.check()?;
        device.check_owns(&kernel.device, "kernel")?;
        let (groups, block) = grid.resolve(&kernel.limits, device.limits())?;
        let asked = grid.cluster.or(kernel.limits.cluster.map(|fixed| fixed.map(u64::from)));
        Ok(Self {
            groups,
            block,
            cluster: asked.map(|asked| check_cluster(kernel, asked, groups)).transpose()?,
            shared_bytes: grid.shared_bytes,
            asked_threads: grid.asked_threads(),
        })
    }
}

#[cold]
fn check_cluster(kernel: &KernelShared, asked: [u64; 3], groups: [u32; 3]) -> Result<[u32; 3]> {
    let allowed = kernel.device.description().max_cluster_blocks;
    if !kernel.is_native() {
        bail!(Unsupported, "only a native kernel runs in clusters");
    } else if allowed == 0 {
        bail!(Unsupported, "the device has no clusters");
    } else if let Some(fixed) = kernel.limits.cluster.filter(|it| it.map(u64::from) != asked) {
        bail!(Incompatible, "the cluster {asked:?} differs from the kernel's own {fixed:?}");
    } else if asked.contains(&0) {
        bail!(InvalidArgument, "the cluster {asked:?} has no blocks");
    }
    let blocks = asked.into_iter().fold(1, u64::saturating_mul);
    check_limit("the number of blocks in a cluster", "max_cluster_blocks", blocks, allowed.into())?;
    let cluster = asked.map(|side| side as u32);
    if !(0..3).all(|axis| groups[axis].is_multiple_of(cluster[axis])) {
        bail!(
            InvalidArgument,
            "the grid of {groups:?} blocks is not whole clusters of {cluster:?}"
        );
    }
    Ok(cluster)
}

/// Checks the workgroup memory that a launch adds to the kernel's own, by its grid and by its arguments.
#[cold]
pub(super) fn check_shared_memory(
    kernel: &KernelShared,
    dynamic_bytes: u64,
    local_bytes: u64,
) -> Result<()> {
    let takes_dynamic = kernel.is_native() && kernel.primary.driver.takes_dynamic_shared_memory();
    if dynamic_bytes > 0 && !takes_dynamic {
        bail!(
            Unsupported,
            "it has no dynamic shared memory; a parameter for local memory takes `Arg::local` instead"
        );
    }
    let total =
        kernel.limits.shared_bytes.saturating_add(dynamic_bytes).saturating_add(local_bytes);
    let allowed = kernel.device.limits().max_shared_bytes;
    check_limit("the block's workgroup memory in bytes", "max_shared_bytes", total, allowed)
}

/// How many native launches a grid takes.
pub(super) enum GridSize {
    Empty,
    OneLaunch,
    SeveralLaunches,
}

#[inline(always)]
pub(super) fn grid_size(
    kernel: &KernelShared,
    groups: [u32; 3],
    block: [u32; 3],
) -> Result<GridSize> {
    // Zero wraps round, and so fails the test too.
    let is_ordinary =
        |axis: usize| groups[axis].wrapping_sub(1) < kernel.max_unchecked_groups[axis];
    if (0..3).all(is_ordinary) {
        Ok(GridSize::OneLaunch)
    } else {
        unusual_grid_size(kernel, groups, block)
    }
}

#[cold]
fn unusual_grid_size(kernel: &KernelShared, groups: [u32; 3], block: [u32; 3]) -> Result<GridSize> {
    if groups.contains(&0) {
        return Ok(GridSize::Empty);
    }
    let mut launches = 1u64;
    for axis in 0..3 {
        let count = u64::from(groups[axis]);
        let max = u64::from(kernel.device.limits().max_groups[axis]);
        if kernel.is_native() {
            // Native code cannot be told where its part of a grid starts.
            check_limit("the number of groups along an axis", "max_groups", count, max)?;
        } else {
            let threads = count * u64::from(block[axis]);
            check_limit(
                "the number of threads along an axis",
                "32-bit thread ids",
                threads,
                1 << 32,
            )?;
        }
        launches = launches.saturating_mul(count.div_ceil(max.max(1)));
    }
    let what = "the number of native launches that the grid needs";
    check_limit(what, "grid parts", launches, MAX_NATIVE_LAUNCHES)?;
    Ok(if launches == 1 { GridSize::OneLaunch } else { GridSize::SeveralLaunches })
}
