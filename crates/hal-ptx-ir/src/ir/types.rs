//! Data types and constants.

use std::fmt;

use super::keyword::keywords;

/// How a type's bits are read, which decides the registers that it goes with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// `.pred`.
    Predicate,
    /// Untyped bits, such as `.b32`.
    Bits,
    /// An unsigned integer.
    Unsigned,
    /// A signed integer.
    Signed,
    /// A floating-point type that a register may have.
    Float,
    /// A type that only instructions have, such as `.bf16`. Its values live in `.bN` registers.
    Encoded,
    /// A texture, a sampler or a surface.
    Opaque,
}

/// Defines [`Type`] from each type's class, keyword and size in bits.
macro_rules! types {
    ($($class:ident: $($variant:ident = $keyword:literal $bits:literal),*;)*) => {
        keywords! {
            /// The type of an instruction, a register or a variable.
            Type { $($($variant = $keyword,)*)* }
        }

        impl Type {
            /// Its size in bits.
            #[inline]
            pub const fn bits(self) -> u32 {
                const BITS: &[u8] = &[$($($bits,)*)*];
                BITS[self as usize] as u32
            }

            /// How its bits are read.
            #[inline]
            pub const fn class(self) -> Class {
                match self { $($(Self::$variant)|* => Class::$class,)* }
            }
        }
    };
}

types! {
    Predicate: Pred = "pred" 1;
    Bits: B8 = "b8" 8, B16 = "b16" 16, B32 = "b32" 32, B64 = "b64" 64, B128 = "b128" 128;
    Unsigned: U8 = "u8" 8, U16 = "u16" 16, U32 = "u32" 32, U64 = "u64" 64;
    Signed: S8 = "s8" 8, S16 = "s16" 16, S32 = "s32" 32, S64 = "s64" 64;
    Float: F16 = "f16" 16, F16x2 = "f16x2" 32, F32 = "f32" 32, F64 = "f64" 64;
    Encoded: Bf16 = "bf16" 16, Bf16x2 = "bf16x2" 32, Tf32 = "tf32" 32, F32x2 = "f32x2" 64,
        U16x2 = "u16x2" 32, S16x2 = "s16x2" 32, U8x4 = "u8x4" 32, S8x4 = "s8x4" 32,
        E4m3 = "e4m3" 8, E5m2 = "e5m2" 8, E3m2 = "e3m2" 8, E2m3 = "e2m3" 8, E2m1 = "e2m1" 4,
        E4m3x2 = "e4m3x2" 16, E5m2x2 = "e5m2x2" 16, E3m2x2 = "e3m2x2" 16, E2m3x2 = "e2m3x2" 16,
        E2m1x2 = "e2m1x2" 8, E4m3x4 = "e4m3x4" 32, E5m2x4 = "e5m2x4" 32, E3m2x4 = "e3m2x4" 32,
        E2m3x4 = "e2m3x4" 32, E2m1x4 = "e2m1x4" 16, Ue8m0 = "ue8m0" 8, Ue4m3 = "ue4m3" 8,
        Ue8m0x2 = "ue8m0x2" 16, Ue5m3x2 = "ue5m3x2" 16, S2f6x2 = "s2f6x2" 16,
        B1 = "b1" 1, U2 = "u2" 2, S2 = "s2" 2, U4 = "u4" 4, S4 = "s4" 4;
    Opaque: Texref = "texref" 64, Samplerref = "samplerref" 64, Surfref = "surfref" 64;
}

impl Type {
    /// Its size in bytes, rounded up.
    #[inline]
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// A mask of the bits that a value of this type takes, or all 64 for a wider type.
    #[inline]
    pub const fn mask(self) -> u64 {
        if self.bits() >= 64 { u64::MAX } else { (1 << self.bits()) - 1 }
    }

    /// Whether this is an `.s` type.
    #[inline]
    pub const fn is_signed(self) -> bool {
        matches!(self.class(), Class::Signed)
    }

    /// Whether this is a `.b`, `.u` or `.s` type.
    #[inline]
    pub const fn is_integer(self) -> bool {
        matches!(self.class(), Class::Bits | Class::Unsigned | Class::Signed)
    }

    /// Sign-extends or zero-extends a value of this type to 64 bits.
    #[inline]
    pub const fn extend(self, value: u64) -> u64 {
        let unused_bits = 64u32.saturating_sub(self.bits());
        if self.is_signed() {
            ((value << unused_bits) as i64 >> unused_bits) as u64
        } else {
            value & self.mask()
        }
    }

    /// The type of the same class with `bits` bits, if there is one.
    pub fn resized(self, bits: u32) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|other| other.class() == self.class() && other.bits() == bits)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, ".{}", self.keyword())
    }
}

/// The value of a constant expression.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant {
    /// An integer of either sign.
    Int(i64),
    /// The bits of an `f32`, which keeps the payload of a NaN.
    Single(u32),
    /// An `f64`, which is what a decimal fraction is.
    Double(f64),
}

impl Constant {
    /// Its bits, as a register would hold them.
    #[inline]
    pub fn bits(self) -> u64 {
        match self {
            Self::Int(value) => value as u64,
            Self::Single(bits) => bits.into(),
            Self::Double(value) => value.to_bits(),
        }
    }

    /// Converts a float to the precision of `ty`. An integer stays as it is.
    #[inline]
    pub fn rounded_to(self, ty: Type) -> Self {
        match (self, ty.bits()) {
            (Self::Double(value), 32) => Self::Single((value as f32).to_bits()),
            (Self::Single(bits), 64) => Self::Double(f32::from_bits(bits).into()),
            _ => self,
        }
    }
}
