//! Scalar types, and values of them.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Scalar {
    Bool,
    I32,
    U32,
    I64,
    U64,
    F16,
    F32,
    F64,
}

impl Scalar {
    /// The size in memory, where a `bool` takes a word.
    pub(crate) fn bytes(self) -> u64 {
        match self {
            Self::F16 => 2,
            Self::Bool | Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub(crate) fn bits(self) -> u32 {
        8 * self.bytes() as u32
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    pub(crate) fn is_signed(self) -> bool {
        matches!(self, Self::I32 | Self::I64)
    }

    /// The unsigned integer of the same size.
    pub(crate) fn unsigned(self) -> Self {
        if self.bytes() == 8 { Self::U64 } else { Self::U32 }
    }

    /// The least and the greatest value of an integer type.
    pub(crate) fn range(self) -> (i128, i128) {
        let span = 1i128 << self.bits();
        if self.is_signed() { (-span / 2, span / 2 - 1) } else { (0, span - 1) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    /// These bits, zero-extended.
    Constant(u64),
    /// The result with this number.
    Result(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Value {
    pub(crate) ty: Scalar,
    pub(crate) source: Source,
}

impl Value {
    /// An integer wrapped to `ty`, or a `bool`.
    pub(crate) fn int(ty: Scalar, value: i128) -> Self {
        Self { ty, source: Source::Constant(value as u64 & (u64::MAX >> (64 - ty.bits()))) }
    }

    pub(crate) fn uint(value: u32) -> Self {
        Self::int(Scalar::U32, value.into())
    }

    pub(crate) fn bool(value: bool) -> Self {
        Self::int(Scalar::Bool, value.into())
    }

    /// A number of any type.
    pub(crate) fn number(ty: Scalar, value: f64) -> Self {
        let bits = match ty {
            Scalar::F16 => half::f16::from_f64(value).to_bits().into(),
            Scalar::F32 => (value as f32).to_bits().into(),
            Scalar::F64 => value.to_bits(),
            _ => return Self::int(ty, value as i128),
        };
        Self { ty, source: Source::Constant(bits) }
    }

    pub(crate) fn zero(ty: Scalar) -> Self {
        Self::int(ty, 0)
    }

    /// The value of an integer or `bool` constant.
    pub(crate) fn as_int(self) -> Option<i128> {
        match (self.source, self.ty) {
            (Source::Constant(bits), Scalar::I32) => Some((bits as i32).into()),
            (Source::Constant(bits), Scalar::I64) => Some((bits as i64).into()),
            (Source::Constant(bits), ty) if !ty.is_float() => Some(bits.into()),
            _ => None,
        }
    }

    /// The number of a result.
    pub(crate) fn index(self) -> Option<usize> {
        match self.source {
            Source::Result(index) => Some(index as usize),
            Source::Constant(_) => None,
        }
    }
}
