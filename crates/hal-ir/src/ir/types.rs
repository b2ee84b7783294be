//! The three kinds of type: scalars, packed vectors and matrix fragments.

/// One number, or a truth value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum Scalar {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    Bf16,
    F16,
    F32,
    F64,
}

impl Scalar {
    /// The size in memory, where a `bool` takes a word.
    pub fn bytes(self) -> u64 {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::Bf16 | Self::F16 => 2,
            Self::Bool | Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// The same size in bits.
    pub fn bits(self) -> u32 {
        8 * self.bytes() as u32
    }

    /// Whether it is a floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, Self::Bf16 | Self::F16 | Self::F32 | Self::F64)
    }

    /// Whether it is an integer type, which `bool` is not.
    pub fn is_integer(self) -> bool {
        !self.is_float() && self != Self::Bool
    }

    /// Whether it is a signed integer type.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether it has no arithmetic, and is only moved, and converted to and from its [`widened`](Self::widened) type.
    pub fn is_narrow(self) -> bool {
        matches!(self, Self::I8 | Self::U8 | Self::I16 | Self::U16 | Self::Bf16)
    }

    /// The type of at least 32 bits that holds all its values.
    pub fn widened(self) -> Self {
        match self {
            Self::I8 | Self::I16 => Self::I32,
            Self::U8 | Self::U16 => Self::U32,
            Self::Bf16 | Self::F16 => Self::F32,
            wide => wide,
        }
    }

    /// The type that the host knows it as. It has no `bool`.
    pub fn for_host(self) -> Option<hal_core::Scalar> {
        macro_rules! same_names {
            ($($name:ident)*) => { match self { Self::Bool => None, $(Self::$name => Some(hal_core::Scalar::$name),)* } };
        }
        same_names!(I8 U8 I16 U16 I32 U32 I64 U64 Bf16 F16 F32 F64)
    }

    /// The unsigned integer type of 32 or 64 bits that holds its bits.
    pub fn unsigned(self) -> Self {
        if self.bytes() == 8 { Self::U64 } else { Self::U32 }
    }

    /// The least value of an integer type or of `bool`.
    pub fn min_value(self) -> i128 {
        if self.is_signed() { -(1 << (self.bits() - 1)) } else { 0 }
    }

    /// The greatest value of an integer type or of `bool`.
    pub fn max_value(self) -> i128 {
        if self == Self::Bool { 1 } else { self.min_value() + (1 << self.bits()) - 1 }
    }
}

/// A set of threads that can wait for one another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Scope {
    Subgroup,
    Workgroup,
}

/// The place that a fragment takes in `accumulator + left * right`. Matrix units lay out each differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Role {
    Left,
    Right,
    Accumulator,
}

/// A matrix that some threads hold together. Which thread has which element is the target's business.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Fragment {
    pub scope: Scope,
    pub role: Role,
    pub scalar: Scalar,
    pub rows: u16,
    pub columns: u16,
}

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// One number, or a truth value.
    Scalar(Scalar),
    /// Lanes that the hardware treats as one, such as the result of a 128-bit load. It has two to four, or else
    /// 8 or 16 in at most 128 bits.
    Vector(Scalar, u8),
    /// A matrix whose layout belongs to the target.
    Fragment(Fragment),
}

impl Type {
    /// A vector, or the scalar itself for one lane.
    pub fn with_lanes(scalar: Scalar, lanes: u8) -> Self {
        if lanes == 1 { Self::Scalar(scalar) } else { Self::Vector(scalar, lanes) }
    }

    /// The type of each of its components.
    pub fn scalar(self) -> Scalar {
        match self {
            Self::Scalar(scalar) | Self::Vector(scalar, _) => scalar,
            Self::Fragment(fragment) => fragment.scalar,
        }
    }

    /// The same shape with components of another type.
    pub fn with_scalar(self, scalar: Scalar) -> Self {
        match self {
            Self::Scalar(_) => Self::Scalar(scalar),
            Self::Vector(_, lanes) => Self::Vector(scalar, lanes),
            Self::Fragment(fragment) => Self::Fragment(Fragment { scalar, ..fragment }),
        }
    }

    /// How many scalars it has: one, the lanes of a vector, or the elements of a fragment.
    pub fn components(self) -> u32 {
        match self {
            Self::Scalar(_) => 1,
            Self::Vector(_, lanes) => lanes.into(),
            Self::Fragment(fragment) => u32::from(fragment.rows) * u32::from(fragment.columns),
        }
    }

    /// The size in memory, where the components follow one another with no gaps.
    pub fn bytes(self) -> u64 {
        u64::from(self.components()) * self.scalar().bytes()
    }

    /// Whether it is neither a vector nor a fragment.
    pub fn is_scalar(self) -> bool {
        matches!(self, Self::Scalar(_))
    }

    /// The fragment that it is, if it is one.
    pub fn fragment(self) -> Option<Fragment> {
        if let Self::Fragment(fragment) = self { Some(fragment) } else { None }
    }

    /// Whether it is a matrix fragment.
    pub fn is_fragment(self) -> bool {
        matches!(self, Self::Fragment(_))
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl From<Fragment> for Type {
    fn from(fragment: Fragment) -> Self {
        Self::Fragment(fragment)
    }
}

impl PartialEq<Scalar> for Type {
    fn eq(&self, scalar: &Scalar) -> bool {
        *self == Self::Scalar(*scalar)
    }
}
