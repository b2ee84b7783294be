//! What a device's images and samplers can do.

use std::ffi::{c_int, c_uint};

use cudarc::driver::sys::CUdevice_attribute as Attribute;
use hal_core::{ImageLimits, NativeSampling, Result};
use hal_streams::{MAX_WIDTH, query};

use crate::loader::Driver;

/// What the samplers of a CUDA device do by themselves.
pub const NATIVE_SAMPLING: NativeSampling = NativeSampling::all();

/// Each limit is the smallest of those for sampling, levels, gathering and surfaces, so that any image
/// serves them all.
pub(crate) fn image_limits(driver: &Driver, device: c_int) -> Result<ImageLimits> {
    use Attribute::*;
    let smallest = |attributes: &[Attribute]| {
        attributes.iter().try_fold(MAX_WIDTH, |smallest, &attribute| {
            // SAFETY: the device is one that the driver gave.
            query(|out| unsafe { driver.own.device_attribute(out, attribute as c_uint, device) })
                .map(|limit: c_int| limit.unsigned_abs().min(smallest))
        })
    };
    let mut limits = ImageLimits::default();
    limits.max_image_1d = smallest(&[
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_WIDTH,
    ])?;
    limits.max_image_2d = [
        smallest(&[
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_WIDTH,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_WIDTH,
        ])?,
        smallest(&[
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_HEIGHT,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_HEIGHT,
        ])?,
    ];
    limits.max_image_3d = [
        smallest(&[
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_WIDTH,
        ])?,
        smallest(&[
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_HEIGHT,
        ])?,
        smallest(&[
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_DEPTH,
        ])?,
    ];
    limits.max_image_2d_array = [
        smallest(&[
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_WIDTH,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_WIDTH,
        ])?,
        smallest(&[
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_HEIGHT,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_HEIGHT,
        ])?,
        smallest(&[
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_LAYERS,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_LAYERS,
        ])?,
    ];
    // CUDA states no limit on the bias. This is the one that the same GPUs give Vulkan.
    limits.native = NATIVE_SAMPLING;
    limits.max_native_anisotropy = 16;
    limits.max_native_level_bias = 15;
    Ok(limits)
}
