//! The trigonometric functions and their inverses.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, PI, SQRT_2, TAU};

use super::pair::Pair;
use super::real::{Real, factorial};

/// What `FRAC_PI_2` lacks, in two further parts.
const FRAC_PI_2_REST: [f64; 2] = [6.123233995736766e-17, -1.4973849048591698e-33];
/// Up to this angle the count of quarter turns is exact. Beyond it, neighbouring angles are degrees apart.
const MAX_EXACT_ANGLE: f64 = (1u64 << 48) as f64;

fn alternating(power: u32) -> f64 {
    if power.is_multiple_of(2) { 1.0 } else { -1.0 }
}

/// An angle, as whole quarter turns and a rest within about an eighth of a turn.
struct Angle<'a> {
    quarters: Real<'a>,
    rest: Real<'a>,
}

impl<'a> Angle<'a> {
    fn of(x: Real<'a>) -> Self {
        let turns = x / TAU;
        let x = x.abs().is_below(MAX_EXACT_ANGLE).select(x, (turns - turns.round()) * TAU);
        let quarters = (x * FRAC_2_PI).round();
        let [first, second] =
            [FRAC_PI_2, FRAC_PI_2_REST[0]].map(|part| Pair::product(-quarters, x.constant(part)));
        let Pair { high, low } = Pair::sum(x + first.high, first.low) + second;
        Self { quarters, rest: high + (low - quarters * FRAC_PI_2_REST[1]) }
    }

    /// The sine and the cosine of the rest.
    fn of_rest(&self) -> (Real<'a>, Real<'a>) {
        let square = self.rest * self.rest;
        let sine_tail = square.polynomial(8, |power| alternating(power) / factorial(2 * power + 3));
        let cosine_tail =
            square.polynomial(9, |power| alternating(power) / factorial(2 * power + 2));
        (self.rest - self.rest * square * sine_tail, 1.0 - square * cosine_tail)
    }

    /// The sine of the angle that is so many quarter turns further on.
    fn sine(&self, further: f64) -> Real<'a> {
        let (sine, cosine) = self.of_rest();
        let quarters = self.quarters + further;
        let quadrant = quarters - 4.0 * (quarters * 0.25).round();
        let of_even = quadrant.equals(0.0).select(sine, -sine);
        quadrant.abs().equals(1.0).select(quadrant * cosine, of_even)
    }
}

pub(super) fn sin(x: Real<'_>) -> Real<'_> {
    Angle::of(x.abs()).sine(0.0).with_sign_of(x)
}

pub(super) fn cos(x: Real<'_>) -> Real<'_> {
    Angle::of(x.abs()).sine(1.0)
}

pub(super) fn tan(x: Real<'_>) -> Real<'_> {
    let angle = Angle::of(x.abs());
    let (sine, cosine) = angle.of_rest();
    let halves = angle.quarters * 0.5;
    let is_even = halves.round().equals(halves);
    (is_even.select(sine, -cosine) / is_even.select(cosine, sine)).with_sign_of(x)
}

/// The arctangent of a slope from 0 to 1. A steeper half is measured from the diagonal, so the series is short.
fn atan_in_octant(slope: Real<'_>) -> Real<'_> {
    let is_steep = slope.is_above(SQRT_2 - 1.0);
    let t = is_steep.select((slope - 1.0) / (slope + 1.0), slope);
    let square = t * t;
    let tail = square.polynomial(20, |power| alternating(power) / f64::from(2 * power + 3));
    is_steep.select(FRAC_PI_4, 0.0)
        + (t - (t * square * tail - is_steep.select(FRAC_PI_2_REST[0] / 2.0, 0.0)))
}

/// Finds the angle in the first octant, and mirrors it out from there.
pub(super) fn atan2<'a>(y: Real<'a>, x: Real<'a>) -> Real<'a> {
    let [rise, run] = [y.abs(), x.abs()];
    let is_steep = run.is_below(rise);
    let ratio = is_steep.select(run, rise) / is_steep.select(rise, run);
    // Two zeros, or two infinities, have no ratio.
    let slope = rise.equals(run).select(rise.equals(0.0).select(0.0, 1.0), ratio);
    let in_octant = atan_in_octant(slope);
    let in_quadrant = is_steep.select(FRAC_PI_2 - (in_octant - FRAC_PI_2_REST[0]), in_octant);
    let in_half = x.is_negative().select(PI - (in_quadrant - 2.0 * FRAC_PI_2_REST[0]), in_quadrant);
    y.is_negative().select(-in_half, in_half)
}

/// The other side of a right triangle whose hypotenuse is 1.
fn other_side(x: Real<'_>) -> Real<'_> {
    ((1.0 - x) * (1.0 + x)).sqrt()
}

pub(super) fn asin(x: Real<'_>) -> Real<'_> {
    atan2(x, other_side(x))
}

pub(super) fn acos(x: Real<'_>) -> Real<'_> {
    atan2(other_side(x), x)
}
