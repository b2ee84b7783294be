//! Making a tensor map of a buffer.

use bytemuck::Pod;

use super::buffer::Buffer;
use crate::contract::error::bail;
use crate::{Result, TensorAxis, TensorElement, TensorMap, TensorMapDesc};

/// What a tensor's address, its strides and the rows of its boxes are multiples of.
const ALIGN: u64 = 16;

impl<T: Pod> Buffer<T> {
    /// A map of the tensor that starts at the first element, for `cp.async.bulk.tensor` in a native kernel.
    /// A launch that uses it lists the buffer with [`Arg::reached`](crate::Arg::reached).
    ///
    /// # Errors
    ///
    /// `Unsupported` unless the device is the embedded one, or an NVIDIA GPU from sm_90 on.
    /// `InvalidArgument` if the description is not as its fields say, or the tensor is not all in the buffer.
    pub fn tensor_map(&self, desc: &TensorMapDesc) -> Result<TensorMap> {
        let address = self.device_address()?;
        self.device().run("tensor_map", || {
            let needed = check(desc)?;
            let bytes = self.view.bytes;
            if needed > bytes {
                bail!(
                    InvalidArgument,
                    "the tensor spans {needed} bytes, and the buffer has {bytes}"
                );
            } else if !address.is_multiple_of(ALIGN) {
                bail!(InvalidArgument, "the buffer does not start at a multiple of {ALIGN} bytes");
            }
            self.device().shared.driver.create_tensor_map(address, desc)
        })
    }
}

/// Returns how many bytes the tensor spans.
fn check(desc: &TensorMapDesc) -> Result<u64> {
    use TensorElement::{Bf16, F16, F32, F64, Tf32};

    let &TensorMapDesc { element, ref axes, swizzle_bytes, fills_with_nan } = desc;
    let Some((last, outer)) = axes.split_last().filter(|_| axes.len() <= 5) else {
        bail!(InvalidArgument, "a tensor has 1 to 5 axes, not {}", axes.len());
    };
    let mut span = element.bytes();
    for (index, &TensorAxis { size, stride_bytes, box_size, step }) in axes.iter().enumerate() {
        if size == 0 {
            bail!(InvalidArgument, "the tensor has no elements along axis {index}");
        } else if !(1..=256).contains(&box_size) {
            bail!(InvalidArgument, "a box spans 1 to 256 elements along each axis, not {box_size}");
        } else if !(1..=8).contains(&step) {
            bail!(InvalidArgument, "a box takes steps of 1 to 8 elements, not {step}");
        }
        span = span.saturating_add(stride_bytes.saturating_mul(u64::from(size - 1)));
    }
    let mut strides = outer.iter().map(|axis| axis.stride_bytes);
    let row_bytes = u64::from(last.box_size) * element.bytes();
    if let Some(stride) = strides.find(|&it| !it.is_multiple_of(ALIGN) || it >> 40 != 0) {
        bail!(InvalidArgument, "the stride of {stride} bytes is no multiple of {ALIGN} below 2^40");
    } else if last.stride_bytes != element.bytes() || last.step != 1 {
        bail!(InvalidArgument, "along the last axis, the elements and a box have no gaps");
    } else if !row_bytes.is_multiple_of(ALIGN) {
        bail!(
            InvalidArgument,
            "a box's rows have {row_bytes} bytes, which is no multiple of {ALIGN}"
        );
    } else if ![0, 32, 64, 128].contains(&swizzle_bytes) {
        bail!(InvalidArgument, "a swizzle has 0, 32, 64 or 128 bytes, not {swizzle_bytes}");
    } else if swizzle_bytes != 0 && row_bytes > swizzle_bytes.into() {
        bail!(InvalidArgument, "a box's rows of {row_bytes} bytes are wider than its swizzle");
    } else if fills_with_nan && !matches!(element, F16 | Bf16 | F32 | Tf32 | F64) {
        bail!(InvalidArgument, "only floats can be filled with NaN");
    }
    Ok(span)
}
