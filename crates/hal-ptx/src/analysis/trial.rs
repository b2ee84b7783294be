//! The arguments and data that a block is run with, as the real ones are not known.

use hal_ptx_ir::ir::{Class, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trial {
    /// The first block of a large, round problem, with random data. Only this one proves errors.
    Large,
    /// Every size is 4, and each element of a buffer holds its index.
    Small,
    /// The same data, and an odd size that ends inside the block.
    Ragged,
    /// As `Large`, for the second block.
    Later,
}

/// Pointer arguments lie this far apart, above every variable.
pub(super) const POINTER_SHIFT: u32 = 40;

/// A well-mixed function of its input.
#[inline]
pub(super) fn scramble(value: u64) -> u64 {
    let value = (value ^ value >> 31).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ value >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    value ^ value >> 32
}

fn float(ty: Type, value: f32) -> Option<u64> {
    match ty {
        Type::F32 => Some(value.to_bits().into()),
        Type::F64 => Some(f64::from(value).to_bits()),
        _ => None,
    }
}

impl Trial {
    pub(super) fn is_large(self) -> bool {
        matches!(self, Self::Large | Self::Later)
    }

    /// The value of every integer argument.
    pub(super) fn size(self, threads: u32) -> u64 {
        match self {
            Self::Large | Self::Later => 16384,
            Self::Small => 4,
            Self::Ragged => u64::from(threads * 3 / 4) | 3,
        }
    }

    /// The value of an argument that is not a pointer.
    pub(super) fn argument(self, ty: Type, threads: u32) -> u64 {
        match ty.bits() {
            // Flags.
            8 => self.is_large().into(),
            _ => {
                float(ty, if self == Self::Small { 0.0 } else { 1.5 }).unwrap_or(self.size(threads))
            }
        }
    }

    pub(super) fn block_index(self) -> u64 {
        (self == Self::Later).into()
    }

    pub(super) fn grid_size(self) -> u64 {
        if self.is_large() { 4 } else { 1 }
    }

    /// How often a loop goes round before it is left, if its inputs would have it go on.
    pub(super) fn trips(self) -> u16 {
        if self == Self::Small { 8 } else { 4 }
    }

    /// What global memory holds.
    #[inline]
    pub(super) fn data(self, address: u64, ty: Type) -> u64 {
        let index = u64::from(address as u32 / ty.bytes());
        let random = scramble(address);
        match ty.class() {
            Class::Float if self.is_large() => {
                float(ty, (random as i32 >> 8) as f32 / (1 << 22) as f32).unwrap_or(random)
            }
            Class::Float => float(ty, index as f32).unwrap_or(index),
            _ => ty.extend(if self.is_large() { random } else { index }),
        }
    }
}
