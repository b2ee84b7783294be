//! Math expansion: composing the functions that a target with no maths library lacks.
//!
//! What such a target has is `exp2`, `log2`, and a `sin` and a `cos` that are accurate only near zero.

use std::f64::consts::{FRAC_PI_2, LN_2, LOG2_E, PI, TAU};

use crate::compute::Compute;
use crate::emit::Emit;
use crate::error::Error;
use crate::ir::{Kernel, MAX_INLINED_STATEMENTS, Math, Op, Scalar, Statement, Value};
use crate::rewrite::{Rewriter, rewrite};

/// `atan(x) / x` in powers of `x²`, within 2e-8 from 0 to 1.
const ATAN: [f64; 9] = [
    1.0,
    -0.333_331_527,
    0.199_937_728,
    -0.142_110_551,
    0.106_660_035,
    -0.075_522_116_4,
    0.043_211_826_5,
    -0.016_367_905,
    0.002_920_686_03,
];

/// Taylor series of `f(x) / x` in powers of `x²`, for where the closed forms cancel.
const SINH: [f64; 4] = [1.0, 1.0 / 6.0, 1.0 / 120.0, 1.0 / 5040.0];
const TANH: [f64; 5] = [1.0, -1.0 / 3.0, 2.0 / 15.0, -17.0 / 315.0, 62.0 / 2835.0];
const ASINH: [f64; 5] = [1.0, -1.0 / 6.0, 3.0 / 40.0, -15.0 / 336.0, 105.0 / 3456.0];
const ATANH: [f64; 6] = [1.0, 1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0, 1.0 / 11.0];
/// The series are used below this magnitude.
const SERIES_BELOW: f64 = 0.25;

pub(super) fn run(kernel: &mut Kernel) -> Result<(), Error> {
    expand_all(kernel, expand)
}

/// Replaces each operation that `expand` gives a value for. One can become hundreds of statements, so this gives
/// up as soon as the kernel is too large.
pub(super) fn expand_all(
    kernel: &mut Kernel,
    expand: fn(&mut Rewriter<'_>, Op, &[Value]) -> Option<Value>,
) -> Result<(), Error> {
    let max_values = kernel.value_count() + MAX_INLINED_STATEMENTS as usize;
    rewrite(kernel, |rewriter, statement| {
        if let Statement::Compute { result, op, operands } = &statement
            && rewriter.kernel.value_count() <= max_values
            && let Some(value) = expand(rewriter, *op, operands)
        {
            rewriter.replace(*result, value);
        } else {
            rewriter.push(statement);
        }
    });
    if kernel.value_count() > max_values { Err(Error::TooLarge) } else { Ok(()) }
}

fn float(value: f64) -> Value {
    Value::number(Scalar::F32, value)
}

/// Emits nothing, and returns `None`, for what the target has itself.
fn expand(code: &mut Rewriter<'_>, op: Op, operands: &[Value]) -> Option<Value> {
    Some(match (op, operands) {
        (Op::Ldexp, &[x, exponent]) => ldexp(code, x, exponent),
        (Op::FrexpFraction, &[x]) => frexp(code, x).fraction,
        (Op::FrexpExponent, &[x]) => frexp(code, x).exponent,
        (Op::Math(Math::Pow), &[x, y]) => {
            let logarithm = code.math(Math::Log2, x);
            let exponent = code.mul(y, logarithm);
            let power = code.math(Math::Exp2, exponent);
            let is_zeroth = code.equal(y, float(0.0));
            code.select(is_zeroth, float(1.0), power)
        }
        (Op::Math(Math::Atan2), &[y, x]) => atan2(code, y, x),
        (Op::Math(function), &[x]) => return expand_unary(code, function, x),
        _ => return None,
    })
}

fn expand_unary(code: &mut Rewriter<'_>, function: Math, x: Value) -> Option<Value> {
    Some(match function {
        Math::Exp => scaled_exp(code, x, 0.0),
        Math::Log => {
            let binary = code.math(Math::Log2, x);
            code.mul(binary, float(LN_2))
        }
        Math::Sin | Math::Cos => {
            let reduced = reduce_angle(code, x);
            code.math(function, reduced)
        }
        Math::Tan => {
            let reduced = reduce_angle(code, x);
            let sine = code.math(Math::Sin, reduced);
            let cosine = code.math(Math::Cos, reduced);
            code.binary(Op::Divide, sine, cosine)
        }
        Math::Atan => atan2(code, x, float(1.0)),
        Math::Asin | Math::Acos => {
            let negated = code.unary(Op::Negate, x);
            let square = fma(code, negated, x, float(1.0));
            let side = code.math(Math::Sqrt, square);
            if function == Math::Asin { atan2(code, x, side) } else { atan2(code, side, x) }
        }
        Math::Cosh => combine_exponentials(code, Op::Add, x),
        Math::Sinh => {
            odd_function(code, x, &SINH, |code, x| combine_exponentials(code, Op::Subtract, x))
        }
        Math::Tanh => odd_function(code, x, &TANH, |code, x| {
            let exponent = code.mul(x, float(-2.0));
            let small = scaled_exp(code, exponent, 0.0);
            quotient_about_one(code, small)
        }),
        Math::Asinh => odd_function(code, x, &ASINH, |code, x| log_with_root(code, x, 1.0)),
        Math::Acosh => log_with_root(code, x, -1.0),
        Math::Atanh => odd_function(code, x, &ATANH, |code, x| {
            let ratio = quotient_about_one(code, x);
            let binary = code.math(Math::Log2, ratio);
            code.mul(binary, float(-LN_2 / 2.0))
        }),
        _ => return None,
    })
}

fn fma(code: &mut Rewriter<'_>, a: Value, b: Value, c: Value) -> Value {
    code.compute(Op::Math(Math::Fma), a.ty, &[a, b, c])
}

/// Computes `exp(x) * 2^twos`.
fn scaled_exp(code: &mut Rewriter<'_>, x: Value, twos: f64) -> Value {
    let exponent = fma(code, x, float(LOG2_E), float(twos));
    code.math(Math::Exp2, exponent)
}

/// Adds or subtracts `exp(x) / 2` and `exp(-x) / 2`. Halving within the exponent keeps a result that fits from
/// overflowing on the way.
fn combine_exponentials(code: &mut Rewriter<'_>, op: Op, x: Value) -> Value {
    let negated = code.unary(Op::Negate, x);
    let rising = scaled_exp(code, x, -1.0);
    let falling = scaled_exp(code, negated, -1.0);
    code.binary(op, rising, falling)
}

/// Computes `(1 - x) / (1 + x)`.
fn quotient_about_one(code: &mut Rewriter<'_>, x: Value) -> Value {
    let less = code.sub(float(1.0), x);
    let more = code.add(float(1.0), x);
    code.binary(Op::Divide, less, more)
}

/// Computes `log(x + sqrt(x² + addend))`. Where the square would overflow, that is `log(x) + log(2)`.
fn log_with_root(code: &mut Rewriter<'_>, x: Value, addend: f64) -> Value {
    let square = fma(code, x, x, float(addend));
    let root = code.math(Math::Sqrt, square);
    let sum = code.add(x, root);
    let is_huge = code.less(float(1e9), x);
    let argument = code.select(is_huge, x, sum);
    let correction = code.select(is_huge, float(LN_2), float(0.0));
    let binary = code.math(Math::Log2, argument);
    fma(code, binary, float(LN_2), correction)
}

/// Takes whole turns off an angle. A turn is taken in two parts, since one `f32` holds too little of it.
fn reduce_angle(code: &mut Rewriter<'_>, x: Value) -> Value {
    let turns = code.mul(x, float(1.0 / TAU));
    let whole = code.math(Math::RoundEven, turns);
    let high = f64::from(TAU as f32);
    [-high, high - TAU].into_iter().fold(x, |rest, part| fma(code, whole, float(part), rest))
}

/// Computes `x` times a polynomial in `x²`.
fn odd_polynomial(code: &mut Rewriter<'_>, x: Value, coefficients: &[f64]) -> Value {
    let square = code.mul(x, x);
    let terms = coefficients.iter().rev().map(|&coefficient| float(coefficient));
    let factor = terms.reduce(|sum, term| fma(code, sum, square, term));
    code.mul(x, factor.unwrap_or(float(1.0)))
}

/// Gives a value that is not negative the sign of another.
fn copy_sign(code: &mut Rewriter<'_>, magnitude: Value, from: Value) -> Value {
    let magnitude = code.bitcast(magnitude, Scalar::U32);
    let from = code.bitcast(from, Scalar::U32);
    let sign = code.and(from, Value::uint(1 << 31));
    let bits = code.or(magnitude, sign);
    code.bitcast(bits, Scalar::F32)
}

/// Computes an odd function from its series near zero, and elsewhere from its closed form for positive values.
fn odd_function(
    code: &mut Rewriter<'_>,
    x: Value,
    series: &[f64],
    closed_form: impl FnOnce(&mut Rewriter<'_>, Value) -> Value,
) -> Value {
    let size = code.math(Math::Abs, x);
    let near = odd_polynomial(code, size, series);
    let far = closed_form(code, size);
    let is_near = code.less(size, float(SERIES_BELOW));
    let magnitude = code.select(is_near, near, far);
    copy_sign(code, magnitude, x)
}

/// Finds the angle in the first octant, and mirrors it out from there.
fn atan2(code: &mut Rewriter<'_>, y: Value, x: Value) -> Value {
    let rise = code.math(Math::Abs, y);
    let run = code.math(Math::Abs, x);
    let is_steep = code.less(run, rise);
    let shorter = code.select(is_steep, run, rise);
    let longer = code.select(is_steep, rise, run);
    let ratio = code.binary(Op::Divide, shorter, longer);
    let is_flat = code.equal(shorter, float(0.0));
    let slope = code.select(is_flat, float(0.0), ratio);
    let mut angle = odd_polynomial(code, slope, &ATAN);
    let is_behind = code.less(x, float(0.0));
    for (is_mirrored, axis) in [(is_steep, FRAC_PI_2), (is_behind, PI)] {
        let mirrored = code.sub(float(axis), angle);
        angle = code.select(is_mirrored, mirrored, angle);
    }
    copy_sign(code, angle, y)
}

/// How the bits of an `f32` or an `f64` are laid out.
struct FloatLayout {
    fraction_bits: u32,
    bias: i128,
}

impl FloatLayout {
    fn of(scalar: Scalar) -> Self {
        if scalar == Scalar::F64 {
            Self { fraction_bits: 52, bias: 1023 }
        } else {
            Self { fraction_bits: 23, bias: 127 }
        }
    }
}

/// Converts an integer that both types can hold.
fn convert_integer(code: &mut Rewriter<'_>, value: Value, to: Scalar) -> Value {
    let op = if value.ty.bytes() == to.bytes() { Op::Bitcast } else { Op::Convert };
    code.compute(op, to, &[value])
}

/// Multiplies by three powers of two in turn, so that each is a normal float.
fn ldexp(code: &mut Rewriter<'_>, x: Value, exponent: Value) -> Value {
    let FloatLayout { fraction_bits, bias } = FloatLayout::of(x.scalar());
    let limit = (3 * (bias - 1)) as f64;
    let mut rest = code.clamp_to(exponent, -limit, limit);
    let mut product = x;
    for parts_left in [3, 2, 1] {
        let part = code.binary(Op::Divide, rest, Value::int(Scalar::I32, parts_left));
        rest = code.sub(rest, part);
        let biased = code.add(part, Value::int(Scalar::I32, bias));
        let field = convert_integer(code, biased, x.scalar().unsigned());
        let bits = code.shift_by(Op::ShiftLeft, field, fraction_bits);
        let factor = code.bitcast(bits, x.scalar());
        product = code.mul(product, factor);
    }
    product
}

struct Frexp {
    fraction: Value,
    exponent: Value,
}

/// Zero, infinity and NaN are their own fraction, with an exponent of zero.
fn frexp(code: &mut Rewriter<'_>, x: Value) -> Frexp {
    /// Multiplying by two to this power makes any subnormal number normal.
    const LIFT: i128 = 64;

    let FloatLayout { fraction_bits, bias } = FloatLayout::of(x.scalar());
    let word = x.scalar().unsigned();
    let number = |value: f64| Value::number(x.scalar(), value);
    let size = code.math(Math::Abs, x);
    let is_subnormal = code.less(size, number(2f64.powi(1 - bias as i32)));
    let lifted = code.mul(x, number(2f64.powi(LIFT as i32)));
    let normal = code.select(is_subnormal, lifted, x);
    let bits = code.bitcast(normal, word);
    let exponent_mask = (2 * bias + 1) << fraction_bits;

    let rest = code.and(bits, Value::int(word, !exponent_mask));
    let fraction = code.or(rest, Value::int(word, (bias - 1) << fraction_bits));
    let fraction = code.bitcast(fraction, x.scalar());

    let biased = code.and(bits, Value::int(word, exponent_mask));
    let biased = code.shift_by(Op::ShiftRight, biased, fraction_bits);
    let biased = convert_integer(code, biased, Scalar::I32);
    let lifted_excess = Value::int(Scalar::I32, bias - 1 + LIFT);
    let excess = code.select(is_subnormal, lifted_excess, Value::int(Scalar::I32, bias - 1));
    let exponent = code.sub(biased, excess);

    let is_nonzero = code.less(number(0.0), size);
    let is_finite = code.less(size, number(f64::INFINITY));
    let is_ordinary = code.and(is_nonzero, is_finite);
    Frexp {
        fraction: code.select(is_ordinary, fraction, x),
        exponent: code.select(is_ordinary, exponent, Value::zero(Scalar::I32)),
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use super::run;

    #[test]
    fn natural_logarithms_and_powers_come_from_binary_ones() {
        check(
            run,
            "
            fn f(%x: f32) -> (f32) {
                %logarithm: f32 = log %x
                %root: f32 = sqrt %logarithm
                %power: f32 = exp %root
                return %power
            }
            fn main() {}",
            "
            fn f(%x: f32) -> (f32) {
                %0: f32 = log2 %x
                %logarithm: f32 = multiply %0, 0.6931472f32
                %root: f32 = sqrt %logarithm
                %1: f32 = fma %root, 1.442695f32, 0.0f32
                %power: f32 = exp2 %1
                return %power
            }
            fn main() {}",
        );
    }
}
