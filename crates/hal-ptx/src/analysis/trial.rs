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
    /// The large problem, after the host has given the module's variables other values.
    SetVariables,
    /// All the blocks of a small grid. Only this one follows global memory, and it looks at nothing else.
    Grid(GridTrial),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct GridTrial {
    /// How many clusters it has along each axis.
    pub(super) clusters: [u32; 3],
    /// Whether the last runs first.
    pub(super) is_reversed: bool,
    /// Whether each integer argument has a value of its own. Equal strides make different elements meet.
    pub(super) has_distinct_arguments: bool,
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
pub(super) fn float_bits(ty: Type, value: f32) -> Option<u64> {
    match ty {
        Type::F32 => Some(value.to_bits().into()),
        Type::F64 => Some(f64::from(value).to_bits()),
        _ => None,
    }
}

impl Trial {
    pub(super) fn is_large(self) -> bool {
        !matches!(self, Self::Small | Self::Ragged)
    }

    /// After this many iterations a loop is left, if only its inputs would have it go on. In a grid, one that
    /// `polls` may have to see the flag of every block.
    pub(super) fn max_iterations(self, polls: bool) -> u16 {
        match self {
            Self::Small => 8,
            Self::Grid(_) if polls => 8,
            Self::Grid(_) => 1,
            _ => 4,
        }
    }

    /// What global memory holds at an address. In a variable, that is an offset below a number for the variable.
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
