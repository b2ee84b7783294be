//! Tensor maps, held to the rules that `cuda.h` gives for them.

use std::ffi::c_uint;
use std::slice;

use hal_core::{TensorElement, TensorMap, TensorMapDesc};

use crate::context::current;
use crate::device::{architecture, machine};
use crate::memory::find;
use crate::outcome::{INVALID_VALUE, give, misuse, require};

/// By their values in `CUtensorMapDataType`.
const ELEMENTS: [TensorElement; 13] = {
    use TensorElement::*;
    [U8, U16, U32, I32, U64, I64, F16, F32, F64, Bf16, F32, Tf32, Tf32]
};

exports!(
    fn cuTensorMapEncodeTiled(
        out: *mut TensorMap,
        element: c_uint,
        rank: c_uint,
        address: u64,
        sizes: *const u64,
        strides: *const u64,
        box_sizes: *const u32,
        steps: *const u32,
        interleave: c_uint,
        swizzle: c_uint,
        promotion: c_uint,
        fill: c_uint,
    ) {
        require(architecture(current()?) >= 90, "the device has no tensor maps")?;
        require(out.is_aligned(), "the map is not aligned to 64")?;
        require((1..=5).contains(&rank), "the rank is not 1 to 5")?;
        require(interleave == 0, "interleaved layouts are not stood in for")?;
        require(swizzle <= 3 && promotion <= 3 && fill <= 1, "a mode is unknown")?;
        require(fill == 0 || element >= 6, "integers cannot be filled with NaN")?;
        let element = ELEMENTS.get(element as usize);
        let &element = element.ok_or_else(|| misuse(INVALID_VALUE, "the type is unknown"))?;
        let found = find(address).filter(|_| address.is_multiple_of(16));
        let (allocation, offset) = found
            .ok_or_else(|| misuse(INVALID_VALUE, "the address is misaligned or in no memory"))?;

        let rank = rank as usize;
        let mut desc = TensorMapDesc::new(element, &vec![(1, 1); rank]);
        let outer_strides = slice::from_raw_parts(strides, rank - 1);
        for (index, axis) in desc.axes.iter_mut().rev().enumerate() {
            axis.size = u32::try_from(*sizes.add(index)).unwrap_or(0);
            axis.box_size = *box_sizes.add(index);
            axis.step = *steps.add(index);
            axis.stride_bytes =
                index.checked_sub(1).map_or(element.bytes(), |it| outer_strides[it]);
            require(axis.size != 0, "a size is out of range")?;
            require((1..=256).contains(&axis.box_size), "a box's size is out of range")?;
            require((1..=8).contains(&axis.step), "an element stride is out of range")?;
        }
        let is_stride = |&stride: &u64| stride.is_multiple_of(16) && stride < 1 << 40;
        require(outer_strides.iter().all(is_stride), "a stride is misaligned or too large")?;
        let row_bytes = u64::from(*box_sizes) * element.bytes();
        require(row_bytes.is_multiple_of(16), "a box's rows are no multiple of 16 bytes")?;
        require(swizzle == 0 || row_bytes <= 16 << swizzle, "a box is wider than its swizzle")?;
        desc.swizzle_bytes = if swizzle == 0 { 0 } else { 16 << swizzle };
        desc.fills_with_nan = fill == 1;
        let map = machine()?.create_tensor_map(allocation.address + offset as u64, &desc);
        give(out, map.map_err(|error| misuse(INVALID_VALUE, error))?)
    }
);
