//! What the device says of itself. Its limits are those of a recent NVIDIA GPU.

use hal_core::{
    AcceleratorClass, Capabilities, ComputeLimits, ContextDesc, Description, DeviceClass,
    DeviceIdentity, DeviceInfo, DeviceLimits, Features, Format, Result, Target, driver,
};

use crate::SimOptions;
use crate::device::SimDevice;
use crate::limits::MAX_SHARED_BYTES;
use crate::memory::MAX_ALLOCATION_BYTES;

pub(crate) struct SimAdapter {
    description: Description,
    options: SimOptions,
}

impl SimAdapter {
    pub(crate) fn new(options: SimOptions) -> Self {
        let info = DeviceInfo {
            identity: DeviceIdentity { class: AcceleratorClass::OTHER, ..Default::default() },
            capabilities: Capabilities::MEMORY_DOMAINS | Capabilities::EVENT_CANCELLATION,
            limits: DeviceLimits {
                max_contexts: u32::MAX,
                max_buffers_per_context: 1 << 24,
                max_programs_per_context: u32::MAX,
                max_queues_per_context: 1024,
                max_events_per_context: u32::MAX,
                max_bindings_per_submission: 1024,
                max_buffer_bytes: MAX_ALLOCATION_BYTES,
                max_artifact_bytes: 256 << 20,
            },
        };
        let mut limits = ComputeLimits::default();
        (limits.max_block_size, limits.max_block_threads) = ([1024, 1024, 64], 1024);
        limits.max_groups = [i32::MAX as u32, 65_535, 65_535];
        limits.max_shared_bytes = MAX_SHARED_BYTES;
        limits.max_binding_bytes = MAX_ALLOCATION_BYTES;
        limits.max_uniform_bytes = MAX_ALLOCATION_BYTES;
        limits.max_immediate_bytes = 2048;
        limits.binding_alignment = 16;
        (limits.min_subgroup_size, limits.max_subgroup_size) = (32, 32);
        let features = Features::F16
            | Features::F64
            | Features::I64
            | Features::SUBGROUPS
            | Features::F32_ATOMIC_ADD
            | Features::I64_ATOMICS
            | Features::TIMESTAMPS
            | Features::DEVICE_ADDRESSES
            | Features::TEXTURES
            | Features::STORAGE_IMAGES_3D
            | Features::READ_WRITE_IMAGES;

        let name = if options.sanitize { "PTX simulator with sanitizer" } else { "PTX simulator" };
        let target = Target::new(Format::Ptx, features, limits);
        let mut description = Description::new(name.into(), DeviceClass::Embedded, info, target);
        let images = &mut description.images;
        (images.max_image_1d, images.max_image_2d) = (32_768, [32_768; 2]);
        (images.max_image_3d, images.max_image_2d_array) = ([16_384; 3], [32_768, 32_768, 2048]);
        (images.native, images.max_native_anisotropy, images.max_native_level_bias) =
            (crate::NATIVE_SAMPLING, 16, 15);
        description.memory_bytes = host_memory().0;
        description.driver = concat!("hal-ptx-sim ", env!("CARGO_PKG_VERSION")).into();
        Self { description, options }
    }
}

// SAFETY: every access of a kernel is checked as it runs, so no limit guards memory.
unsafe impl driver::Adapter for SimAdapter {
    fn description(&self) -> &Description {
        &self.description
    }

    fn open(&self, _: ContextDesc) -> Result<Box<dyn driver::Device>> {
        Ok(Box::new(SimDevice::new(self.options.clone())))
    }
}

/// The host's bytes in all, and those that are free, within a container's limit.
pub(crate) fn host_memory() -> (u64, u64) {
    let mut host = sysinfo::System::new();
    host.refresh_memory();
    let most = host.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    (host.total_memory().min(most), host.available_memory().min(most))
}
