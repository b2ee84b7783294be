//! The overloads of the operators, and of the built-in functions that take only numbers.

use super::overload::Class::{self, *};
use super::overload::Size::{self, C, N, R};
use super::overload::{Component, Overload, Pattern, Shape};
use super::subgroup::SubgroupFunction;
use crate::operation::{BinaryOperator, NumericFunction, UnaryOperator};
use crate::types::ScalarType::{self, Bool, F32, I32, U32};
use crate::types::StructKind;

/// A scalar or a vector of `T`.
const LANES: Pattern = Pattern(Shape::Lanes, Component::T);
const SCALAR: Pattern = Pattern(Shape::Scalar, Component::T);
const VECTOR: Pattern = vector(N);
const MATRIX: Pattern = matrix(C, R);
const VEC2: Pattern = vector(Size::Is(2));
const VEC3: Pattern = vector(Size::Is(3));
const VEC4: Pattern = vector(Size::Is(4));
const WORD: Pattern = Pattern(Shape::Scalar, Component::Is(U32));
const FLAG: Pattern = Pattern(Shape::Scalar, Component::Is(Bool));
const INDEX: Pattern = Pattern(Shape::Scalar, Component::Index);

const fn vector(size: Size) -> Pattern {
    Pattern(Shape::Vector(size), Component::T)
}

const fn matrix(columns: Size, rows: Size) -> Pattern {
    Pattern(Shape::Matrix(columns, rows), Component::T)
}

const fn lanes_of(scalar: ScalarType) -> Pattern {
    Pattern(Shape::Lanes, Component::Is(scalar))
}

const fn result(kind: StructKind) -> Pattern {
    Pattern(Shape::Result(kind), Component::T)
}

const fn overload(class: Class, parameters: &'static [Pattern], result: Pattern) -> Overload {
    Overload { class, parameters, result }
}

/// Each entry is the class of `T`, the parameters and the result.
macro_rules! overloads {
    ($($class:expr => ($($parameter:expr),*) -> $result:expr);+ $(;)?) => {
        const { &[$(overload($class, const { &[$($parameter),*] }, $result)),+] }
    };
}

pub(crate) fn of_unary(operator: UnaryOperator) -> &'static [Overload] {
    match operator {
        UnaryOperator::Negate => overloads!(Signed => (LANES) -> LANES),
        UnaryOperator::Not => overloads!(Only(Bool) => (LANES) -> LANES),
        UnaryOperator::Complement => overloads!(Integer => (LANES) -> LANES),
    }
}

pub(crate) fn of_binary(operator: BinaryOperator) -> &'static [Overload] {
    use BinaryOperator::*;
    match operator {
        Add | Subtract => overloads! {
            Number => (LANES, LANES) -> LANES;
            Number => (VECTOR, SCALAR) -> VECTOR;
            Number => (SCALAR, VECTOR) -> VECTOR;
            Float => (MATRIX, MATRIX) -> MATRIX;
        },
        Multiply => overloads! {
            Number => (LANES, LANES) -> LANES;
            Number => (VECTOR, SCALAR) -> VECTOR;
            Number => (SCALAR, VECTOR) -> VECTOR;
            Float => (MATRIX, SCALAR) -> MATRIX;
            Float => (SCALAR, MATRIX) -> MATRIX;
            Float => (MATRIX, vector(C)) -> vector(R);
            Float => (vector(R), MATRIX) -> vector(C);
            Float => (matrix(N, R), matrix(C, N)) -> MATRIX;
        },
        Divide | Remainder => overloads! {
            Number => (LANES, LANES) -> LANES;
            Number => (VECTOR, SCALAR) -> VECTOR;
            Number => (SCALAR, VECTOR) -> VECTOR;
        },
        Equal | NotEqual => overloads!(Any => (LANES, LANES) -> lanes_of(Bool)),
        Less | LessEqual | Greater | GreaterEqual => {
            overloads!(Number => (LANES, LANES) -> lanes_of(Bool))
        }
        And | Or => overloads!(IntegerOrBool => (LANES, LANES) -> LANES),
        Xor => overloads!(Integer => (LANES, LANES) -> LANES),
        ShiftLeft | ShiftRight => overloads!(Integer => (LANES, lanes_of(U32)) -> LANES),
    }
}

pub(crate) fn of_numeric(function: NumericFunction) -> &'static [Overload] {
    use NumericFunction as F;
    match function {
        F::All | F::Any => overloads!(Only(Bool) => (LANES) -> SCALAR),
        F::Select => overloads! {
            Any => (LANES, LANES, FLAG) -> LANES;
            Any => (VECTOR, VECTOR, Pattern(VECTOR.0, FLAG.1)) -> VECTOR;
        },
        F::Abs => overloads!(Number => (LANES) -> LANES),
        F::Sign => overloads!(Signed => (LANES) -> LANES),
        F::Min | F::Max => overloads!(Number => (LANES, LANES) -> LANES),
        F::Clamp => overloads!(Number => (LANES, LANES, LANES) -> LANES),
        F::Saturate
        | F::Ceil
        | F::Floor
        | F::Round
        | F::Trunc
        | F::Fract
        | F::Sqrt
        | F::InverseSqrt
        | F::Exp
        | F::Exp2
        | F::Log
        | F::Log2
        | F::Degrees
        | F::Radians
        | F::Sin
        | F::Cos
        | F::Tan
        | F::Asin
        | F::Acos
        | F::Atan
        | F::Sinh
        | F::Cosh
        | F::Tanh
        | F::Asinh
        | F::Acosh
        | F::Atanh => {
            overloads!(Float => (LANES) -> LANES)
        }
        F::Step | F::Pow | F::Atan2 => overloads!(Float => (LANES, LANES) -> LANES),
        F::Smoothstep | F::Fma => overloads!(Float => (LANES, LANES, LANES) -> LANES),
        F::Mix => overloads! {
            Float => (LANES, LANES, LANES) -> LANES;
            Float => (VECTOR, VECTOR, SCALAR) -> VECTOR;
        },
        F::Modf => overloads!(Float => (LANES) -> result(StructKind::Modf)),
        F::Frexp => overloads!(Float => (LANES) -> result(StructKind::Frexp)),
        F::Ldexp => overloads!(Float => (LANES, Pattern(LANES.0, Component::Exponent)) -> LANES),
        F::QuantizeToF16 => overloads!(Only(F32) => (LANES) -> LANES),
        F::Dot => overloads!(Number => (VECTOR, VECTOR) -> SCALAR),
        F::Cross => overloads!(Float => (VEC3, VEC3) -> VEC3),
        F::Length => overloads!(Float => (LANES) -> SCALAR),
        F::Distance => overloads!(Float => (LANES, LANES) -> SCALAR),
        F::Normalize => overloads!(Float => (VECTOR) -> VECTOR),
        F::FaceForward => overloads!(Float => (VECTOR, VECTOR, VECTOR) -> VECTOR),
        F::Reflect => overloads!(Float => (VECTOR, VECTOR) -> VECTOR),
        F::Refract => overloads!(Float => (VECTOR, VECTOR, SCALAR) -> VECTOR),
        F::Transpose => overloads!(Float => (MATRIX) -> matrix(R, C)),
        F::Determinant => overloads!(Float => (matrix(N, N)) -> SCALAR),
        F::CountLeadingZeros
        | F::CountTrailingZeros
        | F::CountOneBits
        | F::FirstLeadingBit
        | F::FirstTrailingBit
        | F::ReverseBits => {
            overloads!(ConcreteInteger => (LANES) -> LANES)
        }
        F::ExtractBits => overloads!(ConcreteInteger => (LANES, WORD, WORD) -> LANES),
        F::InsertBits => overloads!(ConcreteInteger => (LANES, LANES, WORD, WORD) -> LANES),
        F::Dot4I8Packed => overloads!(Only(I32) => (WORD, WORD) -> SCALAR),
        F::Dot4U8Packed => overloads!(Only(U32) => (WORD, WORD) -> SCALAR),
        F::Pack4x8snorm | F::Pack4x8unorm => overloads!(Only(F32) => (VEC4) -> WORD),
        F::Pack2x16snorm | F::Pack2x16unorm | F::Pack2x16float => {
            overloads!(Only(F32) => (VEC2) -> WORD)
        }
        F::Pack4xI8 | F::Pack4xI8Clamp => overloads!(Only(I32) => (VEC4) -> WORD),
        F::Pack4xU8 | F::Pack4xU8Clamp => overloads!(Only(U32) => (VEC4) -> WORD),
        F::Unpack4x8snorm | F::Unpack4x8unorm => overloads!(Only(F32) => (WORD) -> VEC4),
        F::Unpack2x16snorm | F::Unpack2x16unorm | F::Unpack2x16float => {
            overloads!(Only(F32) => (WORD) -> VEC2)
        }
        F::Unpack4xI8 => overloads!(Only(I32) => (WORD) -> VEC4),
        F::Unpack4xU8 => overloads!(Only(U32) => (WORD) -> VEC4),
    }
}

pub(crate) fn of_derivative() -> &'static [Overload] {
    overloads!(Only(F32) => (LANES) -> LANES)
}

pub(crate) fn of_subgroup(function: SubgroupFunction) -> &'static [Overload] {
    use SubgroupFunction as F;
    match function {
        F::Elect => overloads!(Only(Bool) => () -> FLAG),
        F::All | F::Any => overloads!(Only(Bool) => (FLAG) -> FLAG),
        F::Ballot => overloads!(Only(U32) => (FLAG) -> VEC4),
        F::And | F::Or | F::Xor => overloads!(Integer => (LANES) -> LANES),
        F::Add
        | F::InclusiveAdd
        | F::ExclusiveAdd
        | F::Mul
        | F::InclusiveMul
        | F::ExclusiveMul
        | F::Min
        | F::Max
        | F::BroadcastFirst
        | F::QuadSwapX
        | F::QuadSwapY
        | F::QuadSwapDiagonal => {
            overloads!(Number => (LANES) -> LANES)
        }
        F::Broadcast | F::Shuffle | F::QuadBroadcast => {
            overloads!(Number => (LANES, INDEX) -> LANES)
        }
        F::ShuffleUp | F::ShuffleDown | F::ShuffleXor => {
            overloads!(Number => (LANES, WORD) -> LANES)
        }
    }
}
