//! Double expansion: composing the transcendental functions of `f64`, which only C's libraries have.
//!
//! Each reduces its argument and sums a Taylor series, and is within four units in the last place. They use
//! no 64-bit integers, which a device may lack, and no `fma`, which Vulkan need not fuse.

mod exponential;
mod pair;
mod real;
mod trigonometric;

use std::cell::RefCell;

use self::real::Real;
use super::math_expansion::expand_all;
use crate::compute::Compute;
use crate::error::Error;
use crate::ir::{Kernel, Math, Op, Scalar, Value};
use crate::rewrite::Rewriter;

pub(super) fn run(kernel: &mut Kernel) -> Result<(), Error> {
    expand_all(kernel, expand)
}

fn expand(code: &mut Rewriter<'_>, op: Op, operands: &[Value]) -> Option<Value> {
    let Op::Math(function) = op else { return None };
    if operands.first()?.ty != Scalar::F64 {
        return None;
    }
    let code = RefCell::new(code);
    let emit =
        |op, scalar: Scalar, operands: &[Value]| code.borrow_mut().compute(op, scalar, operands);
    let x = Real::new(&emit, *operands.first()?);
    let y = Real::new(&emit, *operands.last()?);
    let result = match function {
        Math::Exp => exponential::exp(x),
        Math::Exp2 => exponential::exp2(x),
        Math::Log => exponential::log(x),
        Math::Log2 => exponential::log2(x),
        Math::Pow => return Some(exponential::pow(x, y).value),
        Math::Sinh => exponential::sinh(x),
        Math::Cosh => exponential::cosh(x),
        Math::Tanh => exponential::tanh(x),
        Math::Asinh => exponential::asinh(x),
        Math::Acosh => exponential::acosh(x),
        Math::Atanh => exponential::atanh(x),
        Math::Sin => trigonometric::sin(x),
        Math::Cos => trigonometric::cos(x),
        Math::Tan => trigonometric::tan(x),
        Math::Asin => trigonometric::asin(x),
        Math::Acos => trigonometric::acos(x),
        Math::Atan => trigonometric::atan2(x, x.constant(1.0)),
        Math::Atan2 => trigonometric::atan2(x, y),
        _ => return None,
    };
    Some(result.unless_nan(x).value)
}

#[cfg(test)]
mod tests {
    use super::super::testing::check_unchanged;
    use super::*;
    use crate::ir::Statement;
    use crate::verify::verify;

    #[test]
    fn no_transcendental_function_of_doubles_is_left() {
        let mut kernel: Kernel = "
            fn f(%x: f64) -> (f64) {
                %0: f64 = sin %x
                %1: f64 = pow %0, %x
                return %1
            }
            fn main() {}"
            .parse()
            .unwrap();
        run(&mut kernel).unwrap();
        verify(&kernel).unwrap();
        kernel.walk(|statement| {
            assert!(!matches!(statement, Statement::Compute { op: Op::Math(it), .. } if it.is_transcendental()));
            assert!(statement.results().iter().all(|it| !matches!(it.scalar(), Scalar::I64 | Scalar::U64)));
        });
    }

    #[test]
    fn single_precision_and_square_roots_stay() {
        check_unchanged(
            run,
            "
            fn f(%x: f32, %y: f64) -> (f32, f64) {
                %0: f32 = sin %x
                %1: f64 = sqrt %y
                return %0, %1
            }
            fn main() {}",
        );
    }
}
