//! Values: constants, and the results of statements.

use super::types::{Scalar, Type};

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// It is a scalar with these bits, zero-extended, or a fragment all of whose elements have them.
    Constant(u64),
    /// It is the result or the parameter with this number. Numbers grow as values are created.
    Result(u32),
}

/// An operand or a result. It carries its type, so no table is needed to read a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Value {
    pub ty: Type,
    pub source: Source,
}

impl Value {
    /// A constant with the given bits.
    pub fn from_bits(scalar: Scalar, bits: u64) -> Self {
        Self { ty: scalar.into(), source: Source::Constant(bits) }
    }

    /// An integer constant, wrapped to its type.
    pub fn int(scalar: Scalar, value: i128) -> Self {
        let mask = u64::MAX >> (64 - scalar.bits());
        Self::from_bits(scalar, value as u64 & mask)
    }

    /// A `u32` constant.
    pub const fn uint(value: u32) -> Self {
        Self { ty: Type::Scalar(Scalar::U32), source: Source::Constant(value as u64) }
    }

    /// A `bool` constant.
    pub fn bool(value: bool) -> Self {
        Self::int(Scalar::Bool, value.into())
    }

    /// A constant of any number type, rounded or truncated to it.
    pub fn number(scalar: Scalar, value: f64) -> Self {
        match scalar {
            Scalar::F16 => Self::from_bits(scalar, half::f16::from_f64(value).to_bits().into()),
            Scalar::Bf16 => Self::from_bits(scalar, half::bf16::from_f64(value).to_bits().into()),
            Scalar::F32 => Self::from_bits(scalar, (value as f32).to_bits().into()),
            Scalar::F64 => Self::from_bits(scalar, value.to_bits()),
            _ => Self::int(scalar, value as i128),
        }
    }

    /// Zero, or `false`.
    pub fn zero(scalar: Scalar) -> Self {
        Self::from_bits(scalar, 0)
    }

    /// The zero of a scalar or of a fragment.
    pub fn zeros(ty: Type) -> Self {
        Self { ty, source: Source::Constant(0) }
    }

    /// The type of each of its components.
    pub fn scalar(self) -> Scalar {
        self.ty.scalar()
    }

    /// The bits of a constant.
    pub fn bits(self) -> Option<u64> {
        match self.source {
            Source::Constant(bits) => Some(bits),
            Source::Result(_) => None,
        }
    }

    /// The number that an integer or `bool` constant stands for.
    pub fn as_int(self) -> Option<i128> {
        let bits = self.bits()?;
        let scalar = self.scalar();
        let spare_bits = 64 - scalar.bits();
        let signed = (bits << spare_bits) as i64 >> spare_bits;
        (!scalar.is_float()).then(|| if scalar.is_signed() { signed.into() } else { bits.into() })
    }

    /// The number that a float constant stands for.
    pub fn as_float(self) -> Option<f64> {
        let bits = self.bits()?;
        match self.scalar() {
            Scalar::F16 => Some(half::f16::from_bits(bits as u16).into()),
            Scalar::F32 => Some(f32::from_bits(bits as u32).into()),
            Scalar::F64 => Some(f64::from_bits(bits)),
            Scalar::Bf16 => Some(half::bf16::from_bits(bits as u16).into()),
            _ => None,
        }
    }

    /// The truth of a `bool` constant.
    pub fn as_bool(self) -> Option<bool> {
        self.bits().map(|bits| bits != 0)
    }

    /// Whether it is a constant.
    pub fn is_constant(self) -> bool {
        self.bits().is_some()
    }

    /// The number of a result.
    pub fn index(self) -> Option<usize> {
        match self.source {
            Source::Result(index) => Some(index as usize),
            Source::Constant(_) => None,
        }
    }
}
