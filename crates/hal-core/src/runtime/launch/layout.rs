//! Whether a buffer's elements line up with those of the array that it is given for.

use crate::contract::error::bail;
use crate::{Arg, Param, Result};

/// How the array in a binding is laid out.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    stride: u64,
    /// The size of the binding's fixed part.
    fixed_bytes: u64,
    padded_vec3: bool,
}

impl Layout {
    pub(super) fn of(param: &Param) -> Option<Self> {
        let stride = param.stride?;
        Some(Self { stride, fixed_bytes: param.bytes.unwrap_or(0), padded_vec3: param.padded_vec3 })
    }

    #[inline(always)]
    pub(super) fn fits(self, arg: &Arg<'_>) -> bool {
        let element = arg.element_bytes as u64;
        // Twelve bytes divide the 48 of a `mat3x3f`, and yet its columns are 16 apart.
        let is_packed_vec3 = arg.scalar.is_some_and(|scalar| element == 3 * scalar.bytes());
        if is_packed_vec3 && self.padded_vec3 {
            return false;
        }
        // One Rust struct may hold a header and all of the array that follows it.
        let is_whole_binding = || {
            let array_bytes = element.saturating_sub(self.fixed_bytes);
            array_bytes > 0 && array_bytes.is_multiple_of(self.stride)
        };
        self.stride.is_multiple_of(element)
            || element.is_multiple_of(self.stride)
            || is_whole_binding()
    }
}

pub(super) fn check(arg: &Arg<'_>, param: &Param) -> Result<()> {
    let Some(layout) = Layout::of(param).filter(|layout| !layout.fits(arg)) else { return Ok(()) };
    let padding =
        if layout.padded_vec3 { ", with each vector of three padded to four" } else { "" };
    bail!(
        Incompatible,
        "the buffer's elements have {} bytes, and the binding's have a stride of {} bytes{padding}; \
         pad them as WGSL does, or cast the buffer if that is meant",
        arg.element_bytes,
        layout.stride
    )
}
