//! Holding a kernel to the device's limits. A pipeline beyond one is undefined behaviour, not an error.

use ash::vk;
use hal_core::{BackendError, ParamKind, Result};

use crate::reflect::{Interface, Resource};

/// Refuses a `requested` amount of `what` that is above the limit of this `name`.
pub(crate) fn check(
    what: &str,
    name: &'static str,
    requested: u64,
    allowed: impl Into<u64>,
) -> Result<()> {
    let allowed = allowed.into();
    if requested > allowed {
        return Err(BackendError::over_limit(what, name, requested, allowed));
    }
    Ok(())
}

pub(crate) fn check_resources(
    resources: &[&Resource],
    limits: &vk::PhysicalDeviceLimits,
) -> Result<()> {
    /// Drivers size a layout by its highest binding number.
    const MAX_BINDING_NUMBER: u32 = 65_535;

    use ParamKind::*;
    let check_count = |things: &str, kinds: &[ParamKind], name, allowed: u32| {
        let count = resources.iter().filter(|it| kinds.contains(&it.param.kind)).count();
        check(&format!("the number of {things}"), name, count as u64, allowed)
    };
    check_count(
        "storage buffers",
        &[Buffer],
        "maxPerStageDescriptorStorageBuffers",
        limits.max_per_stage_descriptor_storage_buffers,
    )?;
    check_count(
        "uniforms",
        &[Uniform],
        "maxPerStageDescriptorUniformBuffers",
        limits.max_per_stage_descriptor_uniform_buffers,
    )?;
    check_count(
        "samplers",
        &[Sampler, Texture],
        "maxPerStageDescriptorSamplers",
        limits.max_per_stage_descriptor_samplers,
    )?;
    check_count(
        "images",
        &[Image, Texture],
        "maxPerStageDescriptorSampledImages",
        limits.max_per_stage_descriptor_sampled_images,
    )?;
    check_count(
        "storage images",
        &[StorageImage],
        "maxPerStageDescriptorStorageImages",
        limits.max_per_stage_descriptor_storage_images,
    )?;
    let bound = resources.iter().filter(|it| !matches!(it.param.kind, Value | Sampler)).count();
    check(
        "the number of buffers and images",
        "maxPerStageResources",
        bound as u64,
        limits.max_per_stage_resources,
    )?;
    for Resource { set, binding, param } in resources {
        if param.kind == ParamKind::Value {
            let bytes = param.bytes.unwrap_or(0);
            check(
                "the size of the push constants",
                "max_immediate_bytes",
                bytes,
                limits.max_push_constants_size,
            )?;
        } else {
            let sets = u64::from(*set) + 1;
            check(
                "the number of descriptor sets",
                "maxBoundDescriptorSets",
                sets,
                limits.max_bound_descriptor_sets,
            )?;
            check("a binding number", "binding numbers", (*binding).into(), MAX_BINDING_NUMBER)?;
        }
    }
    Ok(())
}

pub(crate) fn check_block(interface: &Interface, limits: &vk::PhysicalDeviceLimits) -> Result<()> {
    for (side, allowed) in interface.block.into_iter().zip(limits.max_compute_work_group_size) {
        check("a side of the block", "max_block_size", side.into(), allowed)?;
    }
    let threads = crate::NUMERIC.checked_dim_product_u64(interface.block).unwrap_or(u64::MAX);
    check(
        "the number of threads in the block",
        "max_block_threads",
        threads,
        limits.max_compute_work_group_invocations,
    )?;
    check(
        "the kernel's workgroup memory in bytes",
        "max_shared_bytes",
        interface.shared_bytes,
        limits.max_compute_shared_memory_size,
    )
}
