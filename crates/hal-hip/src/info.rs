//! What the runtime reports of a device.

use std::ffi::c_int;

use cubecl_hip_sys::hipDeviceProp_tR0600;
use hal_streams::text;

macro_rules! info {
    ($native:ident; $($(#[$doc:meta])* $field:ident: $type:ty = $value:expr;)*) => {
        /// The properties of a HIP device, from `Description::details`.
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize))]
        #[non_exhaustive]
        pub struct HipDeviceInfo {
            $($(#[$doc])* pub $field: $type,)*
            /// The runtime's number for it, after `HIP_VISIBLE_DEVICES`.
            pub ordinal: u32,
            /// The runtime's version, such as `(6, 3)`.
            pub runtime_version: (u32, u32),
        }

        impl HipDeviceInfo {
            pub(crate) fn new($native: &hipDeviceProp_tR0600, ordinal: u32, runtime_version: (u32, u32)) -> Self {
                Self { $($field: $value,)* ordinal, runtime_version }
            }
        }
    };
}

/// Some releases give an unlimited count as -1.
fn count(value: c_int) -> u32 {
    value.cast_unsigned()
}

info! {
    it;
    /// The device's name.
    name: String = text(&it.name);
    /// What it is compiled for, such as `gfx90a:sramecc+:xnack-`.
    architecture: String = text(&it.gcnArchName);
    /// Its memory.
    memory_bytes: u64 = it.totalGlobalMem as u64;
    /// Its compute units, or on RDNA its workgroup processors.
    multiprocessors: u32 = count(it.multiProcessorCount);
    /// Their highest clock.
    clock_khz: u32 = count(it.clockRate);
    /// The memory's highest clock.
    memory_clock_khz: u32 = count(it.memoryClockRate);
    /// The width of the memory bus.
    memory_bus_bits: u32 = count(it.memoryBusWidth);
    /// The second-level cache.
    l2_cache_bytes: u32 = count(it.l2CacheSize);
    /// Threads in a wavefront: 32 or 64.
    wavefront_size: u32 = count(it.warpSize);
    /// Threads in a block, in all.
    max_block_threads: u32 = count(it.maxThreadsPerBlock);
    /// Threads in a block, along each axis.
    max_block_size: [u32; 3] = it.maxThreadsDim.map(count);
    /// Blocks in a grid, along each axis.
    max_grid_size: [u32; 3] = it.maxGridSize.map(count);
    /// A block's shared memory, static and dynamic together.
    max_shared_bytes: u64 = it.sharedMemPerBlock as u64;
    /// A block's 32-bit registers.
    max_block_registers: u32 = count(it.regsPerBlock);
    /// Threads that one multiprocessor holds at once.
    multiprocessor_threads: u32 = count(it.maxThreadsPerMultiProcessor);
    /// Its shared memory.
    multiprocessor_shared_bytes: u64 = it.maxSharedMemoryPerMultiProcessor as u64;
    /// Its PCI domain, bus and device.
    pci_address: [u32; 3] = [it.pciDomainID, it.pciBusID, it.pciDeviceID].map(count);
    /// Whether it shares the host's memory.
    integrated: bool = it.integrated != 0;
    /// Whether its memory corrects errors.
    ecc: bool = it.ECCEnabled != 0;
    /// Whether the host can map all of its memory.
    large_bar: bool = it.isLargeBar != 0;
    /// Whether the host may touch managed memory while kernels run.
    concurrent_managed_access: bool = it.managedMemory != 0 && it.concurrentManagedAccess != 0;
    /// Whether it has stream-ordered pools.
    memory_pools: bool = it.memoryPoolsSupported != 0;
}
