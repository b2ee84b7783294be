//! The shapes of a device's cooperative matrices.

use std::sync::Mutex;

use ash::{khr, vk};
use hal_core::driver::lock;
use hal_core::{MatrixShape, Result, Scalar};
use spirv::Capability;

use crate::convert::Checked;
use crate::features::Enabled;
use crate::loader::Instance;

fn scalar_of(component: vk::ComponentTypeKHR) -> Option<Scalar> {
    Some(match component {
        vk::ComponentTypeKHR::FLOAT16 => Scalar::F16,
        vk::ComponentTypeKHR::FLOAT32 => Scalar::F32,
        vk::ComponentTypeKHR::FLOAT64 => Scalar::F64,
        vk::ComponentTypeKHR::SINT8 => Scalar::I8,
        vk::ComponentTypeKHR::UINT8 => Scalar::U8,
        vk::ComponentTypeKHR::SINT32 => Scalar::I32,
        vk::ComponentTypeKHR::UINT32 => Scalar::U32,
        _ => return None,
    })
}

/// The shape of a product by one subgroup, if it has factors of one type and a sum that wraps.
fn shape_of(product: &vk::CooperativeMatrixPropertiesKHR<'_>) -> Option<MatrixShape> {
    let shape = MatrixShape {
        factor: scalar_of(product.a_type)?,
        result: scalar_of(product.result_type)?,
        m: product.m_size.try_into().ok()?,
        n: product.n_size.try_into().ok()?,
        k: product.k_size.try_into().ok()?,
    };
    let is_plain = product.scope == vk::ScopeKHR::SUBGROUP
        && product.saturating_accumulation == vk::FALSE
        && product.a_type == product.b_type
        && product.c_type == product.result_type;
    is_plain.then_some(shape)
}

/// A target is `Copy`, so each different list is kept for as long as the process runs.
fn intern(shapes: Vec<MatrixShape>) -> &'static [MatrixShape] {
    static KNOWN: Mutex<Vec<&'static [MatrixShape]>> = Mutex::new(Vec::new());

    let mut known = lock(&KNOWN);
    match known.iter().find(|list| **list == shapes) {
        Some(list) => list,
        None => known.push_mut(shapes.leak()),
    }
}

/// The shapes that compute kernels may use, with those that the driver prefers first.
pub(crate) fn shapes(
    instance: &Instance,
    device: vk::PhysicalDevice,
    enabled: &Enabled,
) -> Result<&'static [MatrixShape]> {
    let needed = [
        Capability::CooperativeMatrixKHR,
        Capability::VulkanMemoryModel,
        Capability::VulkanMemoryModelDeviceScope,
    ];
    if !needed.into_iter().all(|capability| enabled.allows(capability)) {
        return Ok(&[]);
    }
    let mut stages = vk::PhysicalDeviceCooperativeMatrixPropertiesKHR::default();
    let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut stages);
    let extension = khr::cooperative_matrix::Instance::new(&instance.entry, &instance.raw);
    // SAFETY: the device belongs to the instance, and has the extension.
    let products = unsafe {
        instance.raw.get_physical_device_properties2(device, &mut chain);
        extension.get_physical_device_cooperative_matrix_properties(device)
    };
    let products = products.checked("vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR")?;
    if !stages.cooperative_matrix_supported_stages.contains(vk::ShaderStageFlags::COMPUTE) {
        return Ok(&[]);
    }
    Ok(intern(products.iter().filter_map(shape_of).collect()))
}
