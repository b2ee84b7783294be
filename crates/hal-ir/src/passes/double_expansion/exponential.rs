//! Exponentials, logarithms, and the functions that are made of them.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::pair::Pair;
use super::real::{Real, factorial};

/// The first 32 bits of `ln 2`, which any exponent can multiply exactly, and the rest of it.
const LN_2_HIGH: f64 = 2_977_044_471.0 / 4_294_967_296.0;
const LN_2_LOW: f64 = 1.9082149292705877e-10;
/// What the `f64` nearest to two thirds lacks.
const TWO_THIRDS_LOW: f64 = 3.700743415417188e-17;
/// Beyond this magnitude every exponential has overflowed or vanished.
const MAX_EXPONENT: f64 = 1100.0;
/// Beyond this magnitude, `exp(-x)` is lost beside `exp(x)`.
const ONE_SIDED: f64 = 20.0;

/// The number `(1 + excess) * 2^twos`.
#[derive(Clone, Copy)]
struct Exponential<'a> {
    excess: Real<'a>,
    twos: Real<'a>,
}

impl<'a> Exponential<'a> {
    /// `exp(rest) * 2^twos`, where `rest` is within half of `ln 2`.
    fn reduced(rest: Real<'a>, twos: Real<'a>) -> Self {
        let tail = rest.polynomial(12, |power| 1.0 / factorial(power + 2));
        Self { excess: rest + rest * rest * tail, twos }
    }

    /// `exp(x + correction)`, where the correction is tiny.
    fn of(x: Real<'a>, correction: Real<'a>) -> Self {
        let x = x.limited(MAX_EXPONENT);
        let twos = (x * LOG2_E).round();
        Self::reduced((x - twos * LN_2_HIGH) + (correction - twos * LN_2_LOW), twos)
    }

    fn plain(x: Real<'a>) -> Self {
        Self::of(x, x.constant(0.0))
    }

    /// The power of two is applied in two steps, since it may itself be out of range.
    fn value(self) -> Real<'a> {
        let first = (self.twos * 0.5).round();
        (1.0 + self.excess) * first.power_of_two() * (self.twos - first).power_of_two()
    }

    fn halved(self) -> Real<'a> {
        Self { twos: self.twos - 1.0, ..self }.value()
    }

    /// It is right only while the value is far from overflowing.
    fn minus_one(self) -> Real<'a> {
        let scale = self.twos.limited(1000.0).power_of_two();
        scale * self.excess + (scale - 1.0)
    }
}

pub(super) fn exp(x: Real<'_>) -> Real<'_> {
    Exponential::plain(x).value()
}

pub(super) fn exp2(x: Real<'_>) -> Real<'_> {
    let x = x.limited(MAX_EXPONENT);
    let twos = x.round();
    Exponential::reduced((x - twos) * LN_2, twos).value()
}

pub(super) fn sinh(x: Real<'_>) -> Real<'_> {
    let size = x.abs();
    let rising = Exponential::plain(size);
    let above_one = rising.minus_one();
    let near = 0.5 * (above_one + above_one / (above_one + 1.0));
    size.is_below(ONE_SIDED).select(near, rising.halved()).with_sign_of(x)
}

pub(super) fn cosh(x: Real<'_>) -> Real<'_> {
    let half = Exponential::plain(x.abs()).halved();
    half + 0.25 / half
}

pub(super) fn tanh(x: Real<'_>) -> Real<'_> {
    let above_one = Exponential::plain(2.0 * x.abs().limited(ONE_SIDED)).minus_one();
    (above_one / (above_one + 2.0)).with_sign_of(x)
}

/// A positive and finite number as `fraction * 2^twos`, with the fraction between `√½` and `√2`.
struct Factors<'a> {
    fraction: Real<'a>,
    twos: Real<'a>,
}

/// The series of `2 atanh(s) / s` in `s²`, from some term on.
fn atanh_series(square: Real<'_>, first: u32) -> Real<'_> {
    square.polynomial(11, |power| 2.0 / f64::from(2 * (first + power) + 1))
}

impl<'a> Factors<'a> {
    fn of(x: Real<'a>) -> Self {
        const LIFT: i32 = 64;

        // Some drivers take a subnormal number apart wrongly.
        let is_subnormal = x.is_below(f64::MIN_POSITIVE);
        let (fraction, twos) = is_subnormal.select(x * 2f64.powi(LIFT), x).frexp();
        let is_small = fraction.is_below(FRAC_1_SQRT_2);
        Self {
            fraction: is_small.select(fraction + fraction, fraction),
            twos: twos - is_subnormal.select(f64::from(LIFT), 0.0) - is_small.select(1.0, 0.0),
        }
    }

    /// This is `2 atanh(s)` for `s = f / (2 + f)`. Its first term is rewritten as `f - s f`, in which `f` is exact.
    fn log_of_fraction(&self) -> Real<'a> {
        let f = self.fraction - 1.0;
        let s = f / (2.0 + f);
        let square = s * s;
        f - s * (f - square * atanh_series(square, 1))
    }

    /// The logarithm of the whole number, to about 65 bits.
    fn precise_log(&self) -> Pair<'a> {
        let f = self.fraction - 1.0;
        let divisor = Pair::sum(self.fraction, f.constant(1.0));
        let high = f / divisor.high;
        let taken = Pair::product(high, divisor.high);
        let s =
            Pair { high, low: (f - taken.high - taken.low - high * divisor.low) / divisor.high };
        let square = s * s;
        let later_terms = square.high * atanh_series(square.high, 2) + TWO_THIRDS_LOW;
        let tail = square * s * Pair::ordered_sum(f.constant(2.0 / 3.0), later_terms);
        let of_fraction = Pair { high: s.high + s.high, low: s.low + s.low } + tail;
        Pair { high: self.twos * LN_2_HIGH, low: self.twos * LN_2_LOW } + of_fraction
    }
}

/// A logarithm of `x`, given what it is if `x` is positive and finite.
fn with_limits_of_log<'a>(ordinary: Real<'a>, x: Real<'a>) -> Real<'a> {
    let unless_positive = x.equals(0.0).select(f64::NEG_INFINITY, f64::NAN);
    x.is_above(0.0).select(x.is_below(f64::INFINITY).select(ordinary, x), unless_positive)
}

pub(super) fn log(x: Real<'_>) -> Real<'_> {
    let factors = Factors::of(x);
    let small = factors.log_of_fraction() + factors.twos * LN_2_LOW;
    with_limits_of_log(factors.twos * LN_2_HIGH + small, x)
}

pub(super) fn log2(x: Real<'_>) -> Real<'_> {
    let factors = Factors::of(x);
    with_limits_of_log(factors.twos + factors.log_of_fraction() * LOG2_E, x)
}

/// `log(1 + x)`, with a correction for what the sum rounds away.
fn log1p(x: Real<'_>) -> Real<'_> {
    let sum = 1.0 + x;
    log(sum) + sum.is_below(f64::INFINITY).select((x - (sum - 1.0)) / sum, 0.0)
}

/// `log(1 + excess)`, where that argument is nearly `2 x` for a large `x`. The excess may overflow by then.
fn log_near_double<'a>(excess: Real<'a>, x: Real<'a>) -> Real<'a> {
    let is_huge = x.is_above(1e18);
    log1p(is_huge.select(x, excess)) + is_huge.select(LN_2, 0.0)
}

pub(super) fn asinh(x: Real<'_>) -> Real<'_> {
    let size = x.abs();
    let square = size * size;
    log_near_double(size + square / (1.0 + (1.0 + square).sqrt()), size).with_sign_of(x)
}

pub(super) fn acosh(x: Real<'_>) -> Real<'_> {
    let above_one = x - 1.0;
    let result = log_near_double(above_one + (above_one * (x + 1.0)).sqrt(), x);
    x.is_below(1.0).select(f64::NAN, result)
}

pub(super) fn atanh(x: Real<'_>) -> Real<'_> {
    let size = x.abs();
    (0.5 * log1p((size + size) / (1.0 - size))).with_sign_of(x)
}

/// Its special cases are those of C, so a negative number has whole powers.
pub(super) fn pow<'a>(x: Real<'a>, y: Real<'a>) -> Real<'a> {
    let size = x.abs();
    let exponent =
        Factors::of(size).precise_log() * Pair { high: y.limited(1e30), low: y.constant(0.0) };
    let ordinary = Exponential::of(exponent.high, exponent.low.limited(1e-9)).value();
    let rises = y.is_above(0.0);
    let of_zero = rises.select(0.0, f64::INFINITY);
    let of_infinity = rises.select(f64::INFINITY, 0.0);
    let magnitude =
        size.equals(0.0).select(of_zero, size.equals(f64::INFINITY).select(of_infinity, ordinary));

    let is_even = (y * 0.5).round().equals(y * 0.5);
    let of_fraction = size.equals(0.0).or(size.equals(f64::INFINITY)).select(magnitude, f64::NAN);
    let of_negative =
        y.round().equals(y).select(is_even.select(magnitude, -magnitude), of_fraction);
    let power = x.is_negative().select(of_negative, magnitude).unless_nan(x).unless_nan(y);
    y.equals(0.0).or(x.equals(1.0)).select(1.0, power)
}
