//! Conversions from floats.

use super::integer::BASIS_POINTS_DENOMINATOR;
use super::report::{refusal, saturate_u32, substitute};
use crate::contract::error::Result;

/// `value` rounded, with ties away from zero. It is an error if that is not a `u64`.
pub fn rounded_f64_to_u64(value: f64, label: &str, backend: &str) -> Result<u64> {
    const TWO_TO_THE_64: f64 = u64::MAX as f64;
    let rounded = value.round();
    if !(0.0..TWO_TO_THE_64).contains(&rounded) {
        let remedy = "use a finite value from 0 up to 2^64";
        return Err(refusal(format_args!("is {value}, which is no u64"), remedy, label, backend));
    }
    Ok(rounded as u64)
}

/// `value` rounded towards zero; zero if it is negative.
///
/// Negative infinity logs and gives zero. NaN and overflow log and give `u32::MAX`.
pub fn finite_f64_to_u32_trunc(value: f64, label: &str, backend: &str) -> u32 {
    if value.is_finite() {
        saturate_u32(value as u128, label, backend)
    } else {
        substitute(if value < 0.0 { 0 } else { u32::MAX }, "is not finite", label, backend)
    }
}

/// [`finite_f64_to_u32_trunc`], after rounding with ties away from zero.
pub fn finite_f64_to_u32_round(value: f64, label: &str, backend: &str) -> u32 {
    finite_f64_to_u32_trunc(value.round(), label, backend)
}

/// A positive float's significand, with its top bit at 2^63, and its exponent. The exponent is biased,
/// so only the difference between two has a meaning.
fn decompose(value: f64) -> (u128, i32) {
    let field = (value.to_bits() >> 52) as i32;
    let fraction = value.to_bits() & ((1 << 52) - 1);
    let significand = if field == 0 { fraction } else { fraction | 1 << 52 };
    let shift = significand.leading_zeros();
    (u128::from(significand) << shift, field.max(1) - shift as i32)
}

/// The exact ratio in half basis points, rounded down, or else the caller's substitute.
fn half_basis_points(
    (numerator, invalid_numerator): (f64, u32),
    (denominator, invalid_denominator): (f64, u32),
    label: &str,
    backend: &str,
) -> Result<u128, u32> {
    if !numerator.is_finite() {
        return Err(substitute(invalid_numerator, "has no finite numerator", label, backend));
    }
    if !denominator.is_finite() || denominator <= 0.0 {
        let problem = "has no finite, positive denominator";
        return Err(substitute(invalid_denominator, problem, label, backend));
    }
    if numerator <= 0.0 {
        return Ok(0);
    }
    let (top, top_exponent) = decompose(numerator);
    let (bottom, bottom_exponent) = decompose(denominator);
    let top = top * 2 * u128::from(BASIS_POINTS_DENOMINATOR);
    // The significands are within a factor of two, so beyond 2^±40 the result is zero or too large.
    let shift = (top_exponent - bottom_exponent).clamp(-40, 40);
    Ok((top << shift.max(0)) / (bottom << (-shift).max(0)))
}

/// The exact value of `numerator / denominator` in basis points, rounded down; zero if negative.
///
/// A numerator that is not finite, or a denominator that is not finite and positive, logs and gives
/// the matching substitute. Overflow logs and saturates.
pub fn finite_f64_ratio_basis_points_trunc(
    numerator: f64,
    denominator: f64,
    invalid_numerator_value: u32,
    invalid_denominator_value: u32,
    label: &str,
    backend: &str,
) -> u32 {
    let top = (numerator, invalid_numerator_value);
    half_basis_points(top, (denominator, invalid_denominator_value), label, backend)
        .map_or_else(|invalid| invalid, |halves| saturate_u32(halves / 2, label, backend))
}

/// [`finite_f64_ratio_basis_points_trunc`], but rounded to nearest with ties up.
pub fn finite_f64_ratio_basis_points_round(
    numerator: f64,
    denominator: f64,
    invalid_numerator_value: u32,
    invalid_denominator_value: u32,
    label: &str,
    backend: &str,
) -> u32 {
    let top = (numerator, invalid_numerator_value);
    half_basis_points(top, (denominator, invalid_denominator_value), label, backend)
        .map_or_else(|invalid| invalid, |halves| saturate_u32(halves.div_ceil(2), label, backend))
}

/// `value` in basis points, rounded down as the decimal that it prints as: `0.57` gives 5700.
///
/// A negative value gives zero. One that is not finite logs and gives `invalid_value`. Overflow
/// logs and saturates.
pub fn finite_f64_unit_basis_points_trunc(
    value: f64,
    invalid_value: u32,
    label: &str,
    backend: &str,
) -> u32 {
    if !value.is_finite() {
        return substitute(invalid_value, "is not finite", label, backend);
    }
    let whole = f64::from(BASIS_POINTS_DENOMINATOR);
    let nearest = (value * whole).round();
    // Division rounds just as parsing the decimal does, so equality means "is that decimal".
    let points = if nearest / whole <= value { nearest } else { nearest - 1.0 };
    saturate_u32(points as u128, label, backend)
}
