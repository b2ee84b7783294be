//! One number of any type, and which types can hold it.

use std::fmt;
use std::ops::RangeInclusive;

use hal_core::Scalar::{self, *};
use half::{bf16, f16};

const SCALARS: [Scalar; 12] = [I8, I16, I32, I64, U8, U16, U32, U64, Bf16, F16, F32, F64];

pub(crate) fn scalar_named(name: &str) -> Option<Scalar> {
    SCALARS.into_iter().find(|scalar| scalar.to_string() == name)
}

/// The integers that a type holds with none missing between them.
fn integers(scalar: Scalar) -> RangeInclusive<i128> {
    let bits = 8 * scalar.bytes();
    match scalar {
        Bf16 => -(1 << 8)..=1 << 8,
        F16 => -(1 << 11)..=1 << 11,
        F32 => -(1 << 24)..=1 << 24,
        F64 => -(1 << 53)..=1 << 53,
        I8 | I16 | I32 | I64 => -(1 << (bits - 1))..=(1 << (bits - 1)) - 1,
        _ => 0..=(1 << bits) - 1,
    }
}

/// Whether `wide` holds every value of `narrow` exactly.
pub(crate) fn holds_every(wide: Scalar, narrow: Scalar) -> bool {
    let outer = integers(wide);
    let inner = integers(narrow);
    (wide.is_float() || !narrow.is_float())
        && (wide, narrow) != (F16, Bf16)
        && outer.contains(inner.start())
        && outer.contains(inner.end())
}

/// Rounds to an odd `f32` where bits are lost, so that rounding that again gives the nearest float of 16 bits. The
/// `half` crate drops the low bits of an `f64` first, and so can miss it.
fn round_to_odd(value: f64) -> f32 {
    let single = value as f32;
    if f64::from(single) == value || single.to_bits() & 1 == 1 || !single.is_finite() {
        return single;
    }
    if f64::from(single) < value { single.next_up() } else { single.next_down() }
}

/// Which numbers may become the nearest float of a type.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rounding {
    FloatsOnly,
    IntegersToo,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    /// From the little-endian bytes of one `scalar`.
    pub(super) fn read(scalar: Scalar, bytes: &[u8]) -> Self {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let unused = 64 - 8 * scalar.bytes();
        match scalar {
            Bf16 => Self::Float(bf16::from_bits(bits as u16).into()),
            F16 => Self::Float(f16::from_bits(bits as u16).into()),
            F32 => Self::Float(f32::from_bits(bits as u32).into()),
            F64 => Self::Float(f64::from_bits(bits)),
            I8 | I16 | I32 | I64 => Self::Integer(((bits << unused) as i64 >> unused).into()),
            _ => Self::Integer(bits.into()),
        }
    }

    pub(super) fn to_f64(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }

    /// Its bits as a `scalar`, unless it would change by more than `rounding` allows.
    pub(crate) fn to_bits(self, scalar: Scalar, rounding: Rounding) -> Option<u64> {
        let value = self.to_f64();
        if !scalar.is_float() {
            let integer = match self {
                Self::Integer(integer) => integer,
                Self::Float(float) => (float.fract() == 0.0).then_some(float as i128)?,
            };
            return integers(scalar).contains(&integer).then_some(integer as u64);
        }
        let (bits, rounded) = match scalar {
            Bf16 => {
                let short = bf16::from_f32(round_to_odd(value));
                (short.to_bits().into(), short.into())
            }
            F16 => {
                let half = f16::from_f32(round_to_odd(value));
                (half.to_bits().into(), half.into())
            }
            F32 => {
                let single = value as f32;
                (single.to_bits().into(), single.into())
            }
            _ => (value.to_bits(), value),
        };
        let overflows = rounded.is_infinite() && value.is_finite();
        let changes_integer = matches!(self, Self::Integer(integer) if rounded as i128 != integer);
        (!overflows && (!changes_integer || rounding == Rounding::IntegersToo)).then_some(bits)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Float(float) => write!(f, "{float:?}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Number::{Float, Integer};
    use super::*;

    #[test]
    fn a_number_keeps_its_value_or_is_refused() {
        let just_above_a_tie = 1.0 + 2f64.powi(-11) + 2f64.powi(-40);
        for (number, scalar, expected) in [
            (Integer(-1), I32, Some(u64::MAX)),
            (Integer(-1), U32, None),
            (Integer(1 << 31), I32, None),
            (Integer(1 << 31), U32, Some(1 << 31)),
            (Integer(1 << 24), F32, Some(0x4b80_0000)),
            (Integer((1 << 24) + 1), F32, None),
            (Integer(u64::MAX.into()), F64, None),
            (Integer(2049), F16, None),
            (Float(3.0), U8, Some(3)),
            (Float(2.5), I32, None),
            (Float(f64::NAN), I32, None),
            (Float(f64::INFINITY), U64, None),
            (Float(2f64.powi(64)), U64, None),
            (Float(0.1), F32, Some(0x3dcc_cccd)),
            (Float(1e39), F32, None),
            (Float(f64::NEG_INFINITY), F32, Some(0xff80_0000)),
            (Float(65_520.0), F16, None),
            (Float(just_above_a_tie), F16, Some(0x3c01)),
        ] {
            assert_eq!(
                number.to_bits(scalar, Rounding::FloatsOnly),
                expected,
                "{number} as {scalar}"
            );
        }
    }

    #[test]
    fn only_wider_types_hold_every_value() {
        let holders = |narrow| SCALARS.into_iter().filter(move |&wide| holds_every(wide, narrow));
        assert!(holders(U32).eq([I64, U32, U64, F64]));
        assert!(holders(I32).eq([I32, I64, F64]));
        assert!(holders(F32).eq([F32, F64]));
    }
}
