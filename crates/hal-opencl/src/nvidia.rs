//! Where NVIDIA's driver reports limits that are not its real ones.

use hal_core::KernelLimits;

use crate::OpenClDeviceInfo;
use crate::convert::narrow;

/// The driver adds a byte to each kernel's local memory, and padding after that to align the kernel's own.
/// So one that asks for all that the device advertises does not compile.
const RESERVED_LOCAL_BYTES: u64 = 16;
/// It gives this as a kernel's largest block, although it runs larger ones.
const REPORTED_BLOCK_THREADS: u32 = 256;

pub(crate) fn is_vendor_of(device: &OpenClDeviceInfo) -> bool {
    device.vendor_id == 0x10de
}

/// The local memory that a kernel can have for itself, on any device.
pub(crate) fn usable_local_bytes(device: &OpenClDeviceInfo) -> u64 {
    let reserved = if is_vendor_of(device) { RESERVED_LOCAL_BYTES } else { 0 };
    device.local_memory_size.saturating_sub(reserved)
}

/// A kernel's limits on any device, given what its driver reports.
pub(crate) fn real_limits(device: &OpenClDeviceInfo, reported: KernelLimits) -> KernelLimits {
    let mut limits = reported;
    if !is_vendor_of(device) {
        return limits;
    }
    // The compiler fits a kernel's registers to the block size that it requires. Without one, only the
    // reported size is sure to run.
    if let Some(block) = reported.block
        && reported.max_block_threads == REPORTED_BLOCK_THREADS
    {
        let threads = block.into_iter().fold(1, u32::saturating_mul);
        limits.max_block_threads =
            threads.max(REPORTED_BLOCK_THREADS).min(narrow(device.max_work_group_size));
    }
    // The driver's own bytes are in its count, and already left out of the device's limit.
    limits.shared_bytes = match reported.shared_bytes {
        1 => 0,
        bytes if bytes <= device.local_memory_size => bytes.min(usable_local_bytes(device)),
        bytes => bytes,
    };
    limits
}
