//! Scalar types, and the automatic conversions between them.

use std::fmt;

use hal_ir::Scalar;

/// The variants are in the order in which overload resolution prefers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::VariantArray)]
pub(crate) enum ScalarType {
    AbstractInt,
    I32,
    U32,
    AbstractFloat,
    F32,
    F16,
    I64,
    U64,
    F64,
    Bool,
    I8,
    U8,
    I16,
    U16,
    Bf16,
}

impl ScalarType {
    /// The IR's type that holds its values. An abstract number has 64 bits.
    pub(crate) fn ir(self) -> Scalar {
        match self {
            Self::Bool => Scalar::Bool,
            Self::I8 => Scalar::I8,
            Self::U8 => Scalar::U8,
            Self::I16 => Scalar::I16,
            Self::U16 => Scalar::U16,
            Self::Bf16 => Scalar::Bf16,
            Self::I32 => Scalar::I32,
            Self::U32 => Scalar::U32,
            Self::I64 | Self::AbstractInt => Scalar::I64,
            Self::U64 => Scalar::U64,
            Self::F16 => Scalar::F16,
            Self::F32 => Scalar::F32,
            Self::F64 | Self::AbstractFloat => Scalar::F64,
        }
    }

    /// The type that the host knows it as, if it has a layout there.
    pub(crate) fn for_host(self) -> Option<hal_core::Scalar> {
        self.ir().for_host().filter(|_| !self.is_abstract())
    }

    /// Whether it has no arithmetic, and is only moved and converted.
    pub(crate) fn is_narrow(self) -> bool {
        self.ir().is_narrow()
    }

    /// The type in which its values are computed with.
    pub(crate) fn computed(self) -> Self {
        if self.is_narrow() { self.ir().widened().into() } else { self }
    }

    pub(crate) fn is_abstract(self) -> bool {
        matches!(self, Self::AbstractInt | Self::AbstractFloat)
    }

    pub(crate) fn is_float(self) -> bool {
        self.ir().is_float()
    }

    pub(crate) fn is_integer(self) -> bool {
        self.ir().is_integer()
    }

    /// The type that an abstract number takes where nothing asks for another.
    pub(crate) fn concrete(self) -> Self {
        match self {
            Self::AbstractInt => Self::I32,
            Self::AbstractFloat => Self::F32,
            concrete => concrete,
        }
    }

    pub(crate) fn converts_to(self, target: Self) -> bool {
        match self {
            Self::AbstractInt => target != Self::Bool,
            Self::AbstractFloat => target.is_float(),
            concrete => concrete == target,
        }
    }
}

impl From<Scalar> for ScalarType {
    fn from(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Bool => Self::Bool,
            Scalar::I8 => Self::I8,
            Scalar::U8 => Self::U8,
            Scalar::I16 => Self::I16,
            Scalar::U16 => Self::U16,
            Scalar::Bf16 => Self::Bf16,
            Scalar::I32 => Self::I32,
            Scalar::U32 => Self::U32,
            Scalar::I64 => Self::I64,
            Scalar::U64 => Self::U64,
            Scalar::F16 => Self::F16,
            Scalar::F32 => Self::F32,
            Scalar::F64 => Self::F64,
        }
    }
}

/// An abstract type has no name in the source, so it shows as rustc shows the type of a bare literal.
impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AbstractInt => f.write_str("{integer}"),
            Self::AbstractFloat => f.write_str("{float}"),
            concrete => f.write_str(&format!("{concrete:?}").to_ascii_lowercase()),
        }
    }
}
