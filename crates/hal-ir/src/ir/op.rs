//! The operations that statements perform.

use super::memory::MemoryId;

/// An axis of a block or of a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum Axis {
    X,
    Y,
    Z,
}

impl Axis {
    /// The axes in order, so that `Axis::ALL[axis as usize]` is `axis`.
    pub const ALL: [Self; 3] = [Self::X, Self::Y, Self::Z];

    /// Its lower-case letter.
    pub fn letter(self) -> char {
        ['x', 'y', 'z'][self as usize]
    }
}

/// What a thread can ask about itself. Each answer is a `u32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Builtin {
    /// The thread's position in its workgroup.
    LocalId(Axis),
    /// The workgroup's position in the native launch.
    GroupId(Axis),
    /// How many workgroups the native launch has.
    GroupCount(Axis),
    /// How many lanes a full subgroup has.
    SubgroupSize,
    /// The thread's position in its subgroup.
    SubgroupLane,
    /// The subgroup's position in its workgroup.
    SubgroupId,
    /// How many subgroups a workgroup has.
    SubgroupCount,
}

/// A function of floats. Its operands and its result have one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum Math {
    Abs,
    Floor,
    Ceil,
    Trunc,
    RoundEven,
    Sqrt,
    InverseSqrt,
    Fma,
    // The rest are transcendental, and do not take `f16`.
    Exp,
    Exp2,
    Log,
    Log2,
    Pow,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Atan2,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
}

impl Math {
    /// How many operands it takes.
    pub fn arity(self) -> usize {
        match self {
            Self::Fma => 3,
            Self::Pow | Self::Atan2 => 2,
            _ => 1,
        }
    }

    /// Whether it is one of those that do not take `f16`.
    pub fn is_transcendental(self) -> bool {
        self >= Self::Exp
    }
}

/// An operation that computes a value from its operands. Integer arithmetic wraps.
///
/// Those from [`Negate`](Self::Negate) on are *element-wise*: given vectors or fragments of one shape, they
/// work on each component.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Op {
    /// Takes no operands.
    Builtin(Builtin),
    /// Counts the elements of a binding's runtime-sized array, up to `u32::MAX`.
    Length(MemoryId),
    /// Makes a vector from its lanes.
    Construct,
    /// Takes one lane of a vector.
    Extract(u8),
    /// Makes a vector or a fragment whose components all equal a scalar.
    Splat,
    /// Computes `left * right + accumulator` from three fragments, in the accumulator's type.
    MatrixMultiplyAdd,
    /// Adds the products of the four bytes of two words to a third. The result's type says whether they are signed.
    DotBytes,
    /// Negates a number.
    Negate,
    /// Inverts the bits of an integer, or a `bool`.
    Not,
    /// Is bitwise for integers and logical for `bool`.
    And,
    /// Is bitwise for integers and logical for `bool`.
    Or,
    /// Is bitwise for integers and logical for `bool`.
    Xor,
    /// Adds two numbers.
    Add,
    /// Subtracts the second number from the first.
    Subtract,
    /// Multiplies two numbers.
    Multiply,
    /// Adds a third float to the product of two. The target may round the product or not.
    MultiplyAdd,
    /// An integer divisor must not be zero, nor make the quotient overflow.
    Divide,
    /// Takes integers that [`Divide`](Self::Divide) takes. The result has the sign of the dividend.
    Remainder,
    /// The count is a `u32`, and must be below the width.
    ShiftLeft,
    /// Takes such a count, and keeps the sign of a signed integer.
    ShiftRight,
    /// Is false if either float is NaN.
    Equal,
    /// Is true if either float is NaN.
    NotEqual,
    /// Is false if either float is NaN.
    Less,
    /// Is false if either float is NaN.
    LessEqual,
    /// Gives the other operand if one float is NaN.
    Min,
    /// Gives the other operand if one float is NaN.
    Max,
    /// Takes a condition, the value if it holds, and the value if not.
    Select,
    /// Converts between number types. A float that becomes an integer must be within its range.
    Convert,
    /// Reads bits as another type of that size, which is not `f16`. A word and a vector that fills one go too.
    Bitcast,
    /// Counts the leading zeros of a `u32`.
    LeadingZeros,
    /// Counts the set bits of a `u32`.
    CountOnes,
    /// Reverses the bits of a `u32`.
    ReverseBits,
    /// Puts two `f16`, or two `f32` rounded to that, into the low and the high half of a `u32`.
    PackHalves,
    /// Reads the low half of a `u32` as an `f16`, and gives that or the equal `f32`.
    UnpackLowHalf,
    /// Multiplies an `f32` or an `f64` by two to the power of an `i32`.
    Ldexp,
    /// Gives the fraction of an `f32` or an `f64`, as C's `frexp` does.
    FrexpFraction,
    /// Gives the `i32` exponent that goes with that fraction.
    FrexpExponent,
    /// Applies a function of floats.
    Math(Math),
}

impl Op {
    /// Whether it works on each component of a vector or a fragment.
    pub fn is_element_wise(self) -> bool {
        self >= Self::Negate
    }

    /// Whether its result is the `bool` that says how two operands compare.
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual | Self::Less | Self::LessEqual)
    }
}

/// What an atomic operation orders besides itself, for all threads that can reach its memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Ordering {
    #[default]
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
}

impl Ordering {
    /// Whether later accesses see what came before the release that it reads.
    pub fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::AcquireRelease)
    }

    /// Whether earlier accesses are seen by whoever acquires what it writes.
    pub fn releases(self) -> bool {
        matches!(self, Self::Release | Self::AcquireRelease)
    }
}

/// An atomic operation. It takes one operand, unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum AtomicOp {
    /// Takes no operand.
    Load,
    /// Its result must not be used.
    Store,
    Exchange,
    /// Takes the expected value and the new one.
    CompareExchange,
    Add,
    And,
    Or,
    Xor,
    Min,
    Max,
}

/// Which lanes' values go into each lane's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scan {
    /// All lanes do.
    Reduce,
    /// The lane itself and those below it do.
    Inclusive,
    /// Only the lanes below it do. This takes `Add` and `Multiply` alone.
    Exclusive,
}

/// An associative operation that a subgroup can combine its values with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Combiner {
    Add,
    Multiply,
    Min,
    Max,
    And,
    Or,
    Xor,
}

impl Combiner {
    /// The operation on two values.
    pub fn op(self) -> Op {
        match self {
            Self::Add => Op::Add,
            Self::Multiply => Op::Multiply,
            Self::Min => Op::Min,
            Self::Max => Op::Max,
            Self::And => Op::And,
            Self::Or => Op::Or,
            Self::Xor => Op::Xor,
        }
    }
}

/// An operation among the lanes of a subgroup that reach it together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SubgroupOp {
    /// Gives a `u32x4` with a bit set for each lane whose condition holds.
    Ballot,
    /// Says whether the condition holds in all lanes.
    All,
    /// Says whether the condition holds in any lane.
    Any,
    /// Reduces or scans the lanes' values.
    Combine(Combiner, Scan),
    /// Gives the value of the lowest lane.
    BroadcastFirst,
    /// Gives the value of the lane that a second operand names. That is a `u32` below the subgroup's size.
    Shuffle,
    /// Reads the lane whose number differs in the bits of such an operand.
    ShuffleXor,
    /// Reads the lane that is lower by such an operand.
    ShuffleUp,
    /// Reads the lane that is higher by such an operand.
    ShuffleDown,
}
