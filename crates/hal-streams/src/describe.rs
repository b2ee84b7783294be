//! What the devices of both APIs have in common.

use hal_core::{
    Capabilities, ComputeLimits, Description, DeviceClass, DeviceIdentity, DeviceInfo,
    DeviceLimits, Features, Format, ImageLimits, Target,
};

/// Adds images to a description.
pub fn describe_images(description: &mut Description, limits: ImageLimits) {
    description.images = limits;
    description.target.features |=
        Features::TEXTURES | Features::STORAGE_IMAGES_3D | Features::READ_WRITE_IMAGES;
}

/// `limits` has those of the block, the grid, shared memory and subgroups. The rest are set here.
pub fn describe(
    name: String,
    identity: DeviceIdentity,
    is_integrated: bool,
    memory_bytes: u64,
    (format, mut limits): (Format, ComputeLimits),
) -> Description {
    let max_buffer_bytes = memory_bytes.min(isize::MAX as u64) & !3;
    let objects = DeviceLimits {
        max_contexts: u32::MAX,
        max_buffers_per_context: u32::MAX,
        max_programs_per_context: u32::MAX,
        max_queues_per_context: u32::MAX,
        max_events_per_context: u32::MAX,
        // A parameter may be a single byte, and the driver's compiler holds their total.
        max_bindings_per_submission: 4096,
        max_buffer_bytes,
        max_artifact_bytes: 1 << 30,
    };
    let info = DeviceInfo { identity, capabilities: Capabilities::MEMORY_DOMAINS, limits: objects };
    limits.max_binding_bytes = max_buffer_bytes;
    limits.max_uniform_bytes = max_buffer_bytes;
    // Half of the 4 KiB that every device takes as parameters.
    limits.max_immediate_bytes = 2048;
    limits.binding_alignment = 16;
    let features = Features::F16
        | Features::F64
        | Features::I64
        | Features::NARROW_TYPES
        | Features::ATOMIC_ORDERINGS
        | Features::SUBGROUPS
        | Features::F32_ATOMIC_ADD
        | Features::I64_ATOMICS
        | Features::TIMESTAMPS
        | Features::DEVICE_ADDRESSES;
    let class = if is_integrated { DeviceClass::IntegratedGpu } else { DeviceClass::DiscreteGpu };
    let mut description =
        Description::new(name, class, info, Target::new(format, features, limits));
    description.memory_bytes = memory_bytes;
    description.vendor_api = true;
    description
}
