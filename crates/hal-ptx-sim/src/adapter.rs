//! What the device says of itself. Its limits are those of a recent NVIDIA GPU.

use hal_core::{
    AcceleratorClass, Capabilities, ComputeLimits, ContextDesc, Description, DeviceClass,
    DeviceIdentity, DeviceInfo, DeviceLimits, Features, Format, Result, Target, driver,
};
use hal_ptx_ir::semantics::WARP_SIZE;
use hal_ptx_ir::signature::{MAX_BLOCK_THREADS, MAX_CLUSTER_BLOCKS};

use crate::device::SimDevice;
use crate::limits::{MAX_ALLOCATION_BYTES, MAX_SHARED_BYTES};
use crate::memory::HostMemory;
use crate::options::SimOptions;
use crate::texture::NATIVE_SAMPLING;

/// The newest one all of whose matrix instructions are run.
const USUAL_ARCHITECTURE: u32 = 90;

pub(crate) struct SimAdapter {
    description: Description,
    options: SimOptions,
}

impl SimAdapter {
    pub(crate) fn new(options: SimOptions) -> Self {
        let name = if options.sanitize { "PTX simulator with sanitizer" } else { "PTX simulator" };
        let mut target = Target::new(Format::Ptx, features(), compute_limits());
        target.reports_bounds = options.sanitize;
        target.architecture = options.architecture.unwrap_or(USUAL_ARCHITECTURE);
        target.matrix_shapes = hal_core::driver::nvidia_matrix_shapes(target.architecture);
        let mut description = Description::new(name.into(), DeviceClass::Embedded, info(), target);
        description.memory_bytes = HostMemory::query().total_bytes;
        description.driver = concat!("hal-ptx-sim ", env!("CARGO_PKG_VERSION")).into();
        description.max_cluster_blocks = MAX_CLUSTER_BLOCKS;
        let images = &mut description.images;
        images.max_image_1d = 32_768;
        images.max_image_2d = [32_768; 2];
        images.max_image_3d = [16_384; 3];
        images.max_image_2d_array = [32_768, 32_768, 2048];
        images.native = NATIVE_SAMPLING;
        images.max_native_anisotropy = 16;
        images.max_native_level_bias = 15;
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

fn info() -> DeviceInfo {
    DeviceInfo {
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
    }
}

fn compute_limits() -> ComputeLimits {
    let mut limits = ComputeLimits::default();
    limits.max_block_size = [1024, 1024, 64];
    limits.max_block_threads = MAX_BLOCK_THREADS;
    limits.max_groups = [i32::MAX as u32, 65_535, 65_535];
    limits.max_shared_bytes = MAX_SHARED_BYTES;
    limits.max_binding_bytes = MAX_ALLOCATION_BYTES;
    limits.max_uniform_bytes = MAX_ALLOCATION_BYTES;
    limits.max_immediate_bytes = 2048;
    limits.binding_alignment = 16;
    limits.min_subgroup_size = WARP_SIZE as u32;
    limits.max_subgroup_size = WARP_SIZE as u32;
    limits
}

fn features() -> Features {
    Features::F16
        | Features::F64
        | Features::I64
        | Features::NARROW_TYPES
        | Features::ATOMIC_ORDERINGS
        | Features::SUBGROUPS
        | Features::F32_ATOMIC_ADD
        | Features::I64_ATOMICS
        | Features::TIMESTAMPS
        | Features::DEVICE_ADDRESSES
        | Features::TEXTURES
        | Features::STORAGE_IMAGES_3D
        | Features::READ_WRITE_IMAGES
}
