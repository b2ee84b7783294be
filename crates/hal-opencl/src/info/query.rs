//! Asking the driver for each property.

use hal_core::{Pod, Result};
use opencl3::device::*;

use super::{Bits, DeviceType, OpenClDeviceInfo};
use crate::convert::{self, Checked};

/// A device to put queries to.
#[derive(Clone, Copy)]
pub(crate) struct Query(pub(crate) cl_device_id);

impl Query {
    pub(crate) fn bytes(self, name: cl_device_info) -> Result<Vec<u8>> {
        get_device_data(self.0, name).checked(&format!("clGetDeviceInfo({name:#06x})"))
    }

    pub(crate) fn value<T: Pod>(self, name: cl_device_info) -> Result<T> {
        convert::value(self.bytes(name)?).checked(&format!("reading device query {name:#06x}"))
    }

    fn flag(self, name: cl_device_info) -> Result<bool> {
        Ok(self.value::<u32>(name)? != 0)
    }

    fn text(self, name: cl_device_info) -> Result<String> {
        self.bytes(name).map(convert::text)
    }

    pub(crate) fn info(self) -> Result<OpenClDeviceInfo> {
        let image_support = self.flag(CL_DEVICE_IMAGE_SUPPORT)?;
        let image_limit = |name| image_support.then(|| self.value(name)).transpose();
        let mut info = OpenClDeviceInfo {
            device_id: self.0.expose_provenance(),
            name: self.text(CL_DEVICE_NAME)?,
            vendor: self.text(CL_DEVICE_VENDOR)?,
            vendor_id: self.value(CL_DEVICE_VENDOR_ID)?,
            r#type: DeviceType::from_bits_retain(self.value(CL_DEVICE_TYPE)?),
            driver_version: self.text(CL_DRIVER_VERSION)?,
            opencl_version: self.text(CL_DEVICE_VERSION)?,
            profile: self.text(CL_DEVICE_PROFILE)?,
            extensions: self
                .text(CL_DEVICE_EXTENSIONS)?
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" "),
            available: self.flag(CL_DEVICE_AVAILABLE)?,
            compiler_available: self.flag(CL_DEVICE_COMPILER_AVAILABLE)?,
            endian_little: self.flag(CL_DEVICE_ENDIAN_LITTLE)?,
            error_correction_support: self.flag(CL_DEVICE_ERROR_CORRECTION_SUPPORT)?,
            address_bits: self.value(CL_DEVICE_ADDRESS_BITS)?,
            max_compute_units: self.value(CL_DEVICE_MAX_COMPUTE_UNITS)?,
            max_clock_frequency: self.value(CL_DEVICE_MAX_CLOCK_FREQUENCY)?,
            max_work_item_dimensions: self.value(CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS)?,
            max_work_item_sizes: convert::sizes(self.bytes(CL_DEVICE_MAX_WORK_ITEM_SIZES)?),
            max_work_group_size: self.value(CL_DEVICE_MAX_WORK_GROUP_SIZE)?,
            global_memory_size: self.value(CL_DEVICE_GLOBAL_MEM_SIZE)?,
            global_memory_cache_size: self.value(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE)?,
            global_memory_cache_line_size: self.value(CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE)?,
            local_memory_size: self.value(CL_DEVICE_LOCAL_MEM_SIZE)?,
            max_memory_allocation_size: self.value(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?,
            max_constant_buffer_size: self.value(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE)?,
            max_constant_args: self.value(CL_DEVICE_MAX_CONSTANT_ARGS)?,
            max_parameter_size: self.value(CL_DEVICE_MAX_PARAMETER_SIZE)?,
            memory_base_address_alignment: Bits(self.value(CL_DEVICE_MEM_BASE_ADDR_ALIGN)?),
            min_data_type_alignment_size: self.value(CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE).ok(),
            image_support,
            max_image_2d_width: image_limit(CL_DEVICE_IMAGE2D_MAX_WIDTH)?,
            max_image_2d_height: image_limit(CL_DEVICE_IMAGE2D_MAX_HEIGHT)?,
            max_image_3d_width: image_limit(CL_DEVICE_IMAGE3D_MAX_WIDTH)?,
            max_image_3d_height: image_limit(CL_DEVICE_IMAGE3D_MAX_HEIGHT)?,
            max_image_3d_depth: image_limit(CL_DEVICE_IMAGE3D_MAX_DEPTH)?,
            profiling_timer_resolution: self.value(CL_DEVICE_PROFILING_TIMER_RESOLUTION)?,
            single_fp_config: self.value(CL_DEVICE_SINGLE_FP_CONFIG)?,
            double_fp_config: self.value(CL_DEVICE_DOUBLE_FP_CONFIG).ok(),
            half_fp_config: self.value(CL_DEVICE_HALF_FP_CONFIG).ok(),
            host_unified_memory: self.flag(CL_DEVICE_HOST_UNIFIED_MEMORY).ok(),
            ..OpenClDeviceInfo::default()
        };
        if info.has_extension("cl_khr_device_uuid") {
            info.uuid = self.value(CL_DEVICE_UUID_KHR).ok();
        }
        if info.version() >= Some((3, 0)) {
            // Each `cl_name_version` is a 4-byte version and a 64-byte name.
            let entries = self.bytes(CL_DEVICE_OPENCL_C_FEATURES).unwrap_or_default();
            info.opencl_c_features =
                entries.chunks_exact(68).map(|entry| convert::text(entry[4..].to_vec())).collect();
        }
        info.estimated_lanes_per_compute_unit = self.lanes(&info).max(1);
        Ok(info)
    }

    fn lanes(self, info: &OpenClDeviceInfo) -> u32 {
        const NVIDIA: u32 = 0x10de;
        const AMD: u32 = 0x1002;
        const INTEL: u32 = 0x8086;
        let number = |name| self.value::<u32>(name).ok();
        let vector_width = number(CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT).unwrap_or(1);
        if info.r#type.contains(DeviceType::CPU) {
            return vector_width;
        }
        match info.vendor_id {
            NVIDIA => match number(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV)
                .zip(number(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV))
            {
                Some((3, _)) => 192,
                Some((6 | 8, 0) | (7, _)) => 64,
                _ => 128,
            },
            AMD => number(CL_DEVICE_SIMD_PER_COMPUTE_UNIT_AMD)
                .zip(number(CL_DEVICE_SIMD_WIDTH_AMD))
                .map_or(64, |(units, width)| units.saturating_mul(width).max(64)),
            INTEL => 8,
            _ => vector_width,
        }
    }
}
