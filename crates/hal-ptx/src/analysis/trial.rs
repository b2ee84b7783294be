//! The arguments and data that a block is run with, as the real ones are not known.

use hal_ptx_ir::ir::{Class, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trial {
    /// The first block of a large, round problem, with random data. Only this one proves errors.
    Large,
    /// Every size is 4, and each element of a buffer holds its index.
    Small,
    /// The data of `Small`, with an odd size that ends inside the block.
    Ragged,
    /// The second block of the large problem.
    SecondBlock,
}

/// Pointer arguments are multiples of 2 to this power, which is above every variable.
pub(super) const POINTER_SHIFT: u32 = 40;

/// A hash, which stands in for random data and gives the same for the same input.
#[inline]
pub(super) fn hash(value: u64) -> u64 {
    let value = (value ^ value >> 31).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ value >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    value ^ value >> 32
}

/// The bits of a number, if the type is `.f32` or `.f64`.
fn float_bits(ty: Type, value: f32) -> Option<u64> {
    match ty {
        Type::F32 => Some(value.to_bits().into()),
        Type::F64 => Some(f64::from(value).to_bits()),
        _ => None,
    }
}

impl Trial {
    pub(super) fn is_large(self) -> bool {
        matches!(self, Self::Large | Self::SecondBlock)
    }

    /// The value of every integer argument, for a block of so many threads.
    pub(super) fn size(self, threads: u32) -> u64 {
        match self {
            Self::Large | Self::SecondBlock => 16384,
            Self::Small => 4,
            Self::Ragged => u64::from(threads * 3 / 4) | 3,
        }
    }

    /// The value of an argument that is not a pointer.
    pub(super) fn argument(self, ty: Type, threads: u32) -> u64 {
        // An argument of one byte is nearly always a `bool`.
        if ty.bits() == 8 {
            return self.is_large().into();
        }
        let float = if self == Self::Small { 0.0 } else { 1.5 };
        float_bits(ty, float).unwrap_or(self.size(threads))
    }

    pub(super) fn block_index(self) -> u64 {
        (self == Self::SecondBlock).into()
    }

    pub(super) fn grid_size(self) -> u64 {
        if self.is_large() { 4 } else { 1 }
    }

    /// After this many iterations a loop is left, if only its inputs would have it go on.
    pub(super) fn max_iterations(self) -> u16 {
        if self == Self::Small { 8 } else { 4 }
    }

    /// What global memory holds at an address.
    #[inline]
    pub(super) fn data(self, address: u64, ty: Type) -> u64 {
        let index = u64::from(address as u32 / ty.bytes());
        let random = hash(address);
        match ty.class() {
            Class::Float if self.is_large() => {
                let between_minus_2_and_2 = (random as i32 >> 8) as f32 / (1 << 22) as f32;
                float_bits(ty, between_minus_2_and_2).unwrap_or(random)
            }
            Class::Float => float_bits(ty, index as f32).unwrap_or(index),
            _ => ty.extend(if self.is_large() { random } else { index }),
        }
    }
}
