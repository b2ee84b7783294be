//! The types of factors, sums and results.

use std::fmt::Debug;

use hal_core::{Bundle, Pod, include_bundle};
use half::f16;

pub trait Sealed {
    const IS_FLOAT: bool = true;

    fn from_small(number: i16) -> Self;
}

/// A type that matrices here are made of.
pub trait Number: Pod + PartialEq + Debug + Sealed {}

/// The kernels for one type of factor.
#[derive(Clone, Copy, Debug)]
pub struct Bundles {
    pub(crate) units: Bundle<'static>,
    pub(crate) registers: Bundle<'static>,
    pub(crate) vector: Bundle<'static>,
    pub(crate) splits: Bundle<'static>,
}

pub trait Bundled {
    const BUNDLES: Bundles;
}

/// What A and B are made of: `f16` and `f32`, and with their Cargo features `bf16`, `i8` and `f64`.
pub trait Factor: Number + Bundled {
    /// What products are summed in, and the type of alpha, beta and the bias.
    type Sum: Output<Self>;
}

/// What C may be made of for factors of the type `T`: their sum's type, or for `f16` and `bf16` their own.
pub trait Output<T>: Number {}

macro_rules! number {
    ($type:ty, $from_small:expr $(, $is_float:literal)?) => {
        impl Number for $type {}

        impl Sealed for $type {
            $(const IS_FLOAT: bool = $is_float;)?

            fn from_small(number: i16) -> Self {
                $from_small(number)
            }
        }
    };
}

macro_rules! factor {
    ($type:ty, $name:literal, $sum:ty $(, $narrow:ty)?) => {
        impl Factor for $type {
            type Sum = $sum;
        }

        impl Output<$type> for $sum {}
        $(impl Output<$type> for $narrow {})?

        impl Bundled for $type {
            const BUNDLES: Bundles = Bundles {
                units: include_bundle!($name, "-units"),
                registers: include_bundle!($name, "-registers"),
                vector: include_bundle!($name, "-vector"),
                splits: include_bundle!($name, "-splits"),
            };
        }
    };
}

number!(f16, |it: i16| f16::from_f32(it.into()));
number!(half::bf16, |it: i16| half::bf16::from_f32(it.into()));
number!(f32, f32::from);
number!(f64, f64::from);
number!(i8, |it| it as i8, false);
number!(i32, i32::from, false);

factor!(f16, "f16", f32, f16);
factor!(f32, "f32", f32);
#[cfg(feature = "bf16")]
factor!(half::bf16, "bf16", f32, half::bf16);
#[cfg(feature = "i8")]
factor!(i8, "i8", i32);
#[cfg(feature = "f64")]
factor!(f64, "f64", f64);
