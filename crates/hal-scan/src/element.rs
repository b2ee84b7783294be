//! The built-in types and operators.

use std::fmt::Debug;

use hal_core::{Bundle, Pod, include_bundle};

/// A built-in operator. Integers wrap around.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operator {
    /// Its identity is zero.
    Sum,
    /// Its identity is one.
    Product,
    /// Its identity is the type's greatest value, or infinity. It passes over NaN.
    Min,
    /// Its identity is the type's least value, or minus infinity. It passes over NaN.
    Max,
    /// Of the bits of integers. Its identity has all of them set.
    And,
    /// Of the bits of integers. Its identity is zero.
    Or,
    /// Of the bits of integers. Its identity is zero.
    Xor,
}

/// An operator on one type.
#[derive(Clone, Copy, Debug)]
pub struct Monoid<T> {
    /// Its number in `integers.wgsl` or `floats.wgsl`.
    pub(crate) number: u32,
    pub(crate) identity: T,
    pub(crate) combine: fn(T, T) -> T,
}

pub trait Sealed: Sized {
    const BUNDLE: Bundle<'static>;

    /// `None` if the type has no such operator.
    fn monoid(operator: Operator) -> Option<Monoid<Self>>;

    fn from_small(number: i8) -> Self;
}

/// What the built-in operators take: `u32`, `i32` and `f32`, and with their Cargo features `u64`, `i64` and `f64`.
pub trait Element: Pod + PartialEq + Debug + Sealed {}

macro_rules! element {
    ($type:ty, $bundle:literal, $monoid:expr) => {
        impl Element for $type {}

        impl Sealed for $type {
            const BUNDLE: Bundle<'static> = include_bundle!($bundle);

            fn monoid(operator: Operator) -> Option<Monoid<Self>> {
                $monoid(operator)
            }

            fn from_small(number: i8) -> Self {
                number as Self
            }
        }
    };
}

macro_rules! integer {
    ($type:ty, $bundle:literal) => {
        element!($type, $bundle, |operator| {
            let [min, max] = if Self::MIN == 0 { [2, 3] } else { [7, 8] };
            Some(match operator {
                Operator::Sum => Monoid { number: 0, identity: 0, combine: Self::wrapping_add },
                Operator::Product => Monoid { number: 1, identity: 1, combine: Self::wrapping_mul },
                Operator::Min => Monoid { number: min, identity: Self::MAX, combine: Self::min },
                Operator::Max => Monoid { number: max, identity: Self::MIN, combine: Self::max },
                Operator::And => Monoid { number: 4, identity: !0, combine: |a, b| a & b },
                Operator::Or => Monoid { number: 5, identity: 0, combine: |a, b| a | b },
                Operator::Xor => Monoid { number: 6, identity: 0, combine: |a, b| a ^ b },
            })
        });
    };
}

macro_rules! float {
    ($type:ty, $bundle:literal) => {
        element!($type, $bundle, |operator| {
            Some(match operator {
                Operator::Sum => Monoid { number: 0, identity: 0.0, combine: |a, b| a + b },
                Operator::Product => Monoid { number: 1, identity: 1.0, combine: |a, b| a * b },
                Operator::Min => Monoid { number: 2, identity: Self::INFINITY, combine: Self::min },
                Operator::Max => {
                    Monoid { number: 3, identity: Self::NEG_INFINITY, combine: Self::max }
                }
                Operator::And | Operator::Or | Operator::Xor => return None,
            })
        });
    };
}

integer!(u32, "u32");
integer!(i32, "u32");
float!(f32, "f32");
#[cfg(feature = "i64")]
integer!(u64, "u64");
#[cfg(feature = "i64")]
integer!(i64, "u64");
#[cfg(feature = "f64")]
float!(f64, "f64");
