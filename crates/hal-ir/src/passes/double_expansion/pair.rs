//! Double-double arithmetic, for the steps that need more than 53 bits.
//!
//! Each product whose rounding matters here is used twice, so contraction leaves it alone.

use std::ops::{Add, Mul};

use super::real::Real;

/// The sum of two numbers, of which `low` is below the last place of `high`.
#[derive(Clone, Copy)]
pub(super) struct Pair<'a> {
    pub(super) high: Real<'a>,
    pub(super) low: Real<'a>,
}

impl<'a> Pair<'a> {
    /// The exact sum, by Knuth's method.
    pub(super) fn sum(a: Real<'a>, b: Real<'a>) -> Self {
        let high = a + b;
        let from_b = high - a;
        Self { high, low: (a - (high - from_b)) + (b - from_b) }
    }

    /// The exact product, by Dekker's method. Each factor is below 2⁹⁹⁶.
    pub(super) fn product(a: Real<'a>, b: Real<'a>) -> Self {
        let high = a * b;
        let [a, b] = [a, b].map(Self::halves);
        Self { high, low: a.high * b.high - high + a.high * b.low + a.low * b.high + a.low * b.low }
    }

    /// A number as two that each have at most 26 bits.
    fn halves(x: Real<'a>) -> Self {
        let scaled = x * f64::from((1 << 27) + 1);
        let high = scaled - (scaled - x);
        Self { high, low: x - high }
    }

    /// The exact sum, where `small` is no larger than `large`.
    pub(super) fn ordered_sum(large: Real<'a>, small: Real<'a>) -> Self {
        let high = large + small;
        Self { high, low: small - (high - large) }
    }
}

impl Add for Pair<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let Self { high, low } = Self::sum(self.high, other.high);
        Self::ordered_sum(high, low + self.low + other.low)
    }
}

impl Mul for Pair<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let Self { high, low } = Self::product(self.high, other.high);
        Self::ordered_sum(high, low + self.high * other.low + self.low * other.high)
    }
}
