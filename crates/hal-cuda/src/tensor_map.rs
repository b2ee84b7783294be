//! Making tensor maps.

use std::ffi::c_uint;

use cudarc::driver::sys::CUtensorMapDataType as DataType;
use hal_core::{Result, TensorAxis, TensorElement, TensorMap, TensorMapDesc, Zeroable};
use hal_streams::unsupported;

use crate::cluster::FIRST_CAPABILITY;
use crate::device::CudaDevice;

fn data_type(element: TensorElement) -> Result<DataType> {
    Ok(match element {
        TensorElement::U8 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT8,
        TensorElement::U16 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT16,
        TensorElement::U32 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT32,
        TensorElement::I32 => DataType::CU_TENSOR_MAP_DATA_TYPE_INT32,
        TensorElement::U64 => DataType::CU_TENSOR_MAP_DATA_TYPE_UINT64,
        TensorElement::I64 => DataType::CU_TENSOR_MAP_DATA_TYPE_INT64,
        TensorElement::F16 => DataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
        TensorElement::Bf16 => DataType::CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
        TensorElement::F32 => DataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        TensorElement::Tf32 => DataType::CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
        TensorElement::F64 => DataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
        _ => return Err(unsupported(format!("{element:?} is unknown to this backend"))),
    })
}

/// The device is current, and core has checked the description.
pub(crate) fn create(device: &CudaDevice, address: u64, desc: &TensorMapDesc) -> Result<TensorMap> {
    /// A box is not interleaved, and fetches no more into the L2 cache than it needs.
    const NONE: c_uint = 0;

    if device.info.compute_capability < FIRST_CAPABILITY {
        return Err(unsupported("the device has no tensor maps, which came with sm_90"));
    }
    // The driver lists the fastest axis first, and takes no stride for that one.
    fn list<T>(desc: &TensorMapDesc, field: impl Fn(&TensorAxis) -> T) -> Vec<T> {
        desc.axes.iter().rev().map(field).collect()
    }
    let sizes = list(desc, |axis| u64::from(axis.size));
    let strides = list(desc, |axis| axis.stride_bytes);
    let box_sizes = list(desc, |axis| axis.box_size);
    let steps = list(desc, |axis| axis.step);
    let swizzle = (desc.swizzle_bytes / 16).checked_ilog2().unwrap_or(0);
    let mut map = TensorMap::zeroed();
    // SAFETY: the map is aligned to 64, and each list is as long as the rank asks.
    unsafe {
        device.driver.own.encode_tensor_map(
            &mut map,
            data_type(desc.element)? as c_uint,
            sizes.len() as c_uint,
            address,
            sizes.as_ptr(),
            strides.as_ptr().wrapping_add(1),
            box_sizes.as_ptr(),
            steps.as_ptr(),
            NONE,
            swizzle,
            NONE,
            desc.fills_with_nan.into(),
        )
    }?;
    Ok(map)
}
