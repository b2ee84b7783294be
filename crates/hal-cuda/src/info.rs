//! What the driver reports of a device.

use std::ffi::{c_int, c_uint};

use cudarc::driver::sys::CUdevice_attribute as Attribute;
use hal_core::Result;
use hal_streams::{query, text};

use crate::loader::Driver;

/// A field's type, made from the attributes' values.
trait FromAttributes<const N: usize> {
    fn from_attributes(values: [u32; N]) -> Self;
}

impl FromAttributes<1> for u32 {
    fn from_attributes([value]: [u32; 1]) -> Self {
        value
    }
}

impl FromAttributes<1> for u64 {
    fn from_attributes([value]: [u32; 1]) -> Self {
        value.into()
    }
}

impl FromAttributes<1> for bool {
    fn from_attributes([value]: [u32; 1]) -> Self {
        value != 0
    }
}

impl FromAttributes<2> for (u32, u32) {
    fn from_attributes(values: [u32; 2]) -> Self {
        values.into()
    }
}

impl FromAttributes<3> for [u32; 3] {
    fn from_attributes(values: [u32; 3]) -> Self {
        values
    }
}

macro_rules! info {
    ($($(#[$doc:meta])* $field:ident: $type:ty = $($attribute:ident),+;)*) => {
        /// The properties of a CUDA device, from `Description::details`.
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize))]
        #[non_exhaustive]
        pub struct CudaDeviceInfo {
            /// The device's name.
            pub name: String,
            /// The driver's number for it, after `CUDA_VISIBLE_DEVICES`.
            pub ordinal: u32,
            /// Its memory.
            pub memory_bytes: u64,
            /// The newest CUDA that the driver serves, such as `(12, 4)`.
            pub driver_version: (u32, u32),
            /// That of NVRTC, if one was found that compiles for this device.
            pub nvrtc_version: Option<(u32, u32)>,
            $($(#[$doc])* pub $field: $type,)*
        }

        impl CudaDeviceInfo {
            pub(crate) fn read(driver: &Driver, device: c_int, ordinal: u32) -> Result<Self> {
                let calls = &driver.own;
                let mut name = [0; 256];
                let attribute = |attribute: Attribute| {
                    // SAFETY: the device is one that the driver gave.
                    query(|out| unsafe { calls.device_attribute(out, attribute as c_uint, device) })
                        .map(c_int::unsigned_abs)
                };
                // SAFETY: the same, and the name has the room that is stated.
                let memory_bytes = unsafe {
                    calls.device_name(name.as_mut_ptr(), name.len() as c_int, device)?;
                    query(|out| calls.device_memory(out, device))? as u64
                };
                Ok(Self {
                    name: text(&name),
                    ordinal,
                    memory_bytes,
                    driver_version: driver.version,
                    nvrtc_version: None,
                    $($field: FromAttributes::from_attributes([$(attribute(Attribute::$attribute)?),+]),)*
                })
            }
        }
    };
}

info! {
    /// Its architecture, such as `(9, 0)`.
    compute_capability: (u32, u32) =
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR;
    /// Its streaming multiprocessors.
    multiprocessors: u32 = CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
    /// Their usual clock.
    clock_khz: u32 = CU_DEVICE_ATTRIBUTE_CLOCK_RATE;
    /// The memory's highest clock.
    memory_clock_khz: u32 = CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE;
    /// The width of the memory bus.
    memory_bus_bits: u32 = CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH;
    /// The second-level cache.
    l2_cache_bytes: u32 = CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE;
    /// The room for `__constant__` variables.
    constant_bytes: u32 = CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY;
    /// Threads in a warp.
    warp_size: u32 = CU_DEVICE_ATTRIBUTE_WARP_SIZE;
    /// Threads in a block, in all.
    max_block_threads: u32 = CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
    /// Threads in a block, along each axis.
    max_block_size: [u32; 3] = CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z;
    /// Blocks in a grid, along each axis.
    max_grid_size: [u32; 3] = CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z;
    /// The shared memory that a kernel may declare.
    max_static_shared_bytes: u64 = CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK;
    /// A block's shared memory, static and dynamic together.
    max_shared_bytes: u64 = CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
    /// A block's 32-bit registers.
    max_block_registers: u32 = CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK;
    /// Threads that one multiprocessor holds at once.
    multiprocessor_threads: u32 = CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR;
    /// Blocks that it holds at once.
    multiprocessor_blocks: u32 = CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR;
    /// Its 32-bit registers.
    multiprocessor_registers: u32 = CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR;
    /// Its shared memory.
    multiprocessor_shared_bytes: u64 = CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR;
    /// How many copies can overlap a kernel.
    copy_engines: u32 = CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT;
    /// Its PCI domain, bus and device.
    pci_address: [u32; 3] = CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID,
        CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID;
    /// Whether it shares the host's memory.
    integrated: bool = CU_DEVICE_ATTRIBUTE_INTEGRATED;
    /// Whether its memory corrects errors.
    ecc: bool = CU_DEVICE_ATTRIBUTE_ECC_ENABLED;
    /// Whether a watchdog ends long kernels, as it does where the GPU drives a display.
    kernel_timeout: bool = CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT;
    /// Whether it has one address space with the host.
    unified_addressing: bool = CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING;
    /// Whether the host may touch managed memory while kernels run.
    concurrent_managed_access: bool = CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS;
    /// Whether it has stream-ordered pools.
    memory_pools: bool = CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED;
}
