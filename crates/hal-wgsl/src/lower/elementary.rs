//! The maths library of a target that has none, from its `exp2`, `log2`, `sin` and `cos`.

use std::f64::consts::{FRAC_PI_2, LN_2, LOG2_E, PI, TAU};

use super::builder::Builder;
use crate::ir::{Math, Op, Scalar, Value};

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
const SERIES_BELOW: f64 = 0.25;

fn float(value: f64) -> Value {
    Value::number(Scalar::F32, value)
}

/// The bits of a float's fraction, and its exponent's bias.
fn layout(ty: Scalar) -> (u32, i128) {
    if ty == Scalar::F64 { (52, 1023) } else { (23, 127) }
}

impl Builder {
    /// `None` for what the target has itself.
    pub(super) fn elementary(&mut self, op: Op, operands: &[Value]) -> Option<Value> {
        Some(match (op, operands) {
            (Op::Ldexp, &[x, exponent]) => self.scale(x, exponent),
            (Op::FrexpFraction, &[x]) => self.split(x).0,
            (Op::FrexpExponent, &[x]) => self.split(x).1,
            (Op::Math(Math::Pow), &[x, y]) => {
                let logarithm = self.math(Math::Log2, x);
                let exponent = self.mul(y, logarithm);
                let (power, is_zeroth) =
                    (self.math(Math::Exp2, exponent), self.equal(y, float(0.0)));
                self.select(is_zeroth, float(1.0), power)
            }
            (Op::Math(Math::Atan2), &[y, x]) => self.angle(y, x),
            (Op::Math(function), &[x]) => return self.of_one(function, x),
            _ => return None,
        })
    }

    fn of_one(&mut self, function: Math, x: Value) -> Option<Value> {
        Some(match function {
            Math::Exp => self.exp_times(x, 0.0),
            Math::Log => {
                let binary = self.math(Math::Log2, x);
                self.mul(binary, float(LN_2))
            }
            Math::Sin | Math::Cos => {
                let near = self.within_a_turn(x);
                self.emit(Op::Math(function), x.ty, &[near])
            }
            Math::Tan => {
                let [sine, cosine] = [Math::Sin, Math::Cos].map(|part| self.math(part, x));
                self.divide(sine, cosine)
            }
            Math::Atan => self.angle(x, float(1.0)),
            Math::Asin | Math::Acos => {
                let negated = self.unary(Op::Negate, x);
                let square = self.fma(negated, x, float(1.0));
                let side = self.math(Math::Sqrt, square);
                if function == Math::Asin { self.angle(x, side) } else { self.angle(side, x) }
            }
            Math::Cosh => {
                let (rising, falling) = self.half_exponentials(x);
                self.add(rising, falling)
            }
            Math::Sinh => self.odd(x, &SINH, |builder, x| {
                let (rising, falling) = builder.half_exponentials(x);
                builder.sub(rising, falling)
            }),
            Math::Tanh => self.odd(x, &TANH, |builder, x| {
                let exponent = builder.mul(x, float(-2.0));
                let small = builder.exp_times(exponent, 0.0);
                builder.quotient_about_one(small)
            }),
            Math::Asinh => self.odd(x, &ASINH, |builder, x| builder.log_with_root(x, 1.0)),
            Math::Acosh => self.log_with_root(x, -1.0),
            Math::Atanh => self.odd(x, &ATANH, |builder, x| {
                let ratio = builder.quotient_about_one(x);
                let binary = builder.math(Math::Log2, ratio);
                builder.mul(binary, float(-LN_2 / 2.0))
            }),
            _ => return None,
        })
    }

    fn fma(&mut self, a: Value, b: Value, c: Value) -> Value {
        self.compute(Op::Math(Math::Fma), a.ty, &[a, b, c])
    }

    /// `exp(x) * 2^twos`.
    fn exp_times(&mut self, x: Value, twos: f64) -> Value {
        let exponent = self.fma(x, float(LOG2_E), float(twos));
        self.math(Math::Exp2, exponent)
    }

    /// Halving within the exponent keeps a sum that fits from overflowing.
    fn half_exponentials(&mut self, x: Value) -> (Value, Value) {
        let negated = self.unary(Op::Negate, x);
        (self.exp_times(x, -1.0), self.exp_times(negated, -1.0))
    }

    /// `(1 - x) / (1 + x)`.
    fn quotient_about_one(&mut self, x: Value) -> Value {
        let (less, more) = (self.sub(float(1.0), x), self.add(float(1.0), x));
        self.divide(less, more)
    }

    /// `log(x + sqrt(x² + addend))`, also where the square overflows.
    fn log_with_root(&mut self, x: Value, addend: f64) -> Value {
        let square = self.fma(x, x, float(addend));
        let root = self.math(Math::Sqrt, square);
        let (sum, is_huge) = (self.add(x, root), self.less(float(1e9), x));
        let (argument, twos) =
            (self.select(is_huge, x, sum), self.select(is_huge, float(LN_2), float(0.0)));
        let binary = self.math(Math::Log2, argument);
        self.fma(binary, float(LN_2), twos)
    }

    /// The hardware's sine is accurate only near zero. A turn is taken off in two parts.
    fn within_a_turn(&mut self, x: Value) -> Value {
        let turns = self.mul(x, float(1.0 / TAU));
        let (whole, high) = (self.math(Math::RoundEven, turns), f64::from(TAU as f32));
        [-high, high - TAU].into_iter().fold(x, |rest, part| self.fma(whole, float(part), rest))
    }

    /// `x` times a polynomial in `x²`.
    fn series(&mut self, x: Value, coefficients: &[f64]) -> Value {
        let square = self.mul(x, x);
        let terms = coefficients.iter().rev().map(|&coefficient| float(coefficient));
        let factor = terms.reduce(|sum, term| self.fma(sum, square, term));
        self.mul(x, factor.unwrap_or(float(1.0)))
    }

    /// A value that is not negative, with the sign of another.
    fn with_sign(&mut self, magnitude: Value, of: Value) -> Value {
        let [magnitude, of] = [magnitude, of].map(|value| self.bitcast(value, Scalar::U32));
        let sign = self.and(of, Value::uint(1 << 31));
        let bits = self.or(magnitude, sign);
        self.bitcast(bits, Scalar::F32)
    }

    /// An odd function, from its series and from its closed form for positive values.
    fn odd(
        &mut self,
        x: Value,
        coefficients: &[f64],
        closed: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let size = self.math(Math::Abs, x);
        let (near, far) = (self.series(size, coefficients), closed(self, size));
        let is_near = self.less(size, float(SERIES_BELOW));
        let magnitude = self.select(is_near, near, far);
        self.with_sign(magnitude, x)
    }

    /// `atan2`, mirrored out of the first octant.
    fn angle(&mut self, y: Value, x: Value) -> Value {
        let [rise, run] = [y, x].map(|side| self.math(Math::Abs, side));
        let is_steep = self.less(run, rise);
        let (shorter, longer) =
            (self.select(is_steep, run, rise), self.select(is_steep, rise, run));
        let (ratio, is_flat) = (self.divide(shorter, longer), self.equal(shorter, float(0.0)));
        let slope = self.select(is_flat, float(0.0), ratio);
        let (mut angle, is_behind) = (self.series(slope, &ATAN), self.less(x, float(0.0)));
        for (is_mirrored, axis) in [(is_steep, FRAC_PI_2), (is_behind, PI)] {
            let mirrored = self.sub(float(axis), angle);
            angle = self.select(is_mirrored, mirrored, angle);
        }
        self.with_sign(angle, y)
    }

    /// `x * 2^exponent`, by three factors that are each a normal float.
    fn scale(&mut self, x: Value, exponent: Value) -> Value {
        let (fraction_bits, bias) = layout(x.ty);
        let most = (3 * (bias - 1)) as f64;
        let (mut rest, mut product) = (self.clamp_to(exponent, -most, most), x);
        for parts in [3, 2, 1] {
            let part = self.binary(Op::Divide, rest, Value::int(Scalar::I32, parts));
            rest = self.sub(rest, part);
            let biased = self.add(part, Value::int(Scalar::I32, bias));
            let field = self.convert(biased, x.ty.unsigned());
            let bits = self.shift_by(Op::ShiftLeft, field, fraction_bits);
            let factor = self.bitcast(bits, x.ty);
            product = self.mul(product, factor);
        }
        product
    }

    /// `frexp`. Zero, infinity and NaN are their own fraction.
    fn split(&mut self, x: Value) -> (Value, Value) {
        const LIFT: i128 = 64;

        let ((fraction_bits, bias), word) = (layout(x.ty), x.ty.unsigned());
        let number = |value: f64| Value::number(x.ty, value);
        let size = self.math(Math::Abs, x);
        let is_subnormal = self.less(size, number(2f64.powi(1 - bias as i32)));
        let lifted = self.mul(x, number(2f64.powi(LIFT as i32)));
        let normal = self.select(is_subnormal, lifted, x);
        let (bits, field) = (self.bitcast(normal, word), (2 * bias + 1) << fraction_bits);

        let rest = self.and(bits, Value::int(word, !field));
        let fraction = self.or(rest, Value::int(word, (bias - 1) << fraction_bits));
        let fraction = self.bitcast(fraction, x.ty);

        let biased = self.and(bits, Value::int(word, field));
        let biased = self.shift_by(Op::ShiftRight, biased, fraction_bits);
        let biased = self.convert(biased, Scalar::I32);
        let [lifted_by, usual] = [bias - 1 + LIFT, bias - 1].map(|by| Value::int(Scalar::I32, by));
        let excess = self.select(is_subnormal, lifted_by, usual);
        let exponent = self.sub(biased, excess);

        let (is_nonzero, is_finite) =
            (self.less(number(0.0), size), self.less(size, number(f64::INFINITY)));
        let is_ordinary = self.and(is_nonzero, is_finite);
        (
            self.select(is_ordinary, fraction, x),
            self.select(is_ordinary, exponent, Value::zero(Scalar::I32)),
        )
    }
}
