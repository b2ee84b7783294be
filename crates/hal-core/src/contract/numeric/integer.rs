//! Integer arithmetic. Products are formed in 128 bits, so they are exact.

use std::time::Instant;

use super::report::{refusal, saturate_u32, saturate_u64};
use crate::contract::error::Result;

/// The basis points in a whole.
pub const BASIS_POINTS_DENOMINATOR: u32 = 10_000;

const WHOLE: u128 = BASIS_POINTS_DENOMINATOR as u128;

/// The same value as a `u64`.
pub fn usize_to_u64(value: usize, label: &str, backend: &str) -> Result<u64> {
    u128_to_u64(value as u128, label, backend)
}

/// The same value as a `u64`, or an error if it does not fit.
pub fn u128_to_u64(value: u128, label: &str, backend: &str) -> Result<u64> {
    u64::try_from(value).map_err(|_| {
        refusal(format_args!("is {value}, beyond 64 bits"), "use a smaller value", label, backend)
    })
}

/// The nanoseconds since `started`; zero if it lies in the future.
pub fn elapsed_nanos_u64(started: Instant, label: &str, backend: &str) -> Result<u64> {
    u128_to_u64(started.elapsed().as_nanos(), label, backend)
}

fn ratio(part: u64, whole: u64, scale: u128) -> Option<u128> {
    (u128::from(part) * scale).checked_div(whole.into())
}

/// `part / whole` in basis points, rounded down. Overflow logs and saturates.
pub fn ratio_basis_points_u64(
    part: u64,
    whole: u64,
    denominator_zero_value: u32,
    label: &str,
    backend: &str,
) -> u32 {
    ratio(part, whole, WHOLE).map_or(denominator_zero_value, |v| saturate_u32(v, label, backend))
}

/// [`ratio_basis_points_u64`] with a 64-bit result.
pub fn ratio_basis_points_u64_wide(
    part: u64,
    whole: u64,
    denominator_zero_value: u64,
    label: &str,
    backend: &str,
) -> u64 {
    ratio(part, whole, WHOLE).map_or(denominator_zero_value, |v| saturate_u64(v, label, backend))
}

/// `part / whole` in millionths, rounded down. Overflow logs and saturates.
pub fn ratio_parts_per_million_u64(
    part: u64,
    whole: u64,
    denominator_zero_value: u32,
    label: &str,
    backend: &str,
) -> u32 {
    ratio(part, whole, 1_000_000)
        .map_or(denominator_zero_value, |value| saturate_u32(value, label, backend))
}

/// The product of two factors in basis points, rounded down. Overflow logs and saturates.
pub fn compose_basis_points_u32(left: u32, right: u32, label: &str, backend: &str) -> u32 {
    saturate_u32(weighted_u64_by_basis_points_u128(left.into(), right), label, backend)
}

/// The product of two factors in basis points, rounded down; `None` on overflow.
pub fn checked_compose_basis_points_u64(left: u64, right: u64) -> Option<u64> {
    u64::try_from(u128::from(left) * u128::from(right) / WHOLE).ok()
}

/// `value` scaled by basis points, rounded down.
pub fn weighted_u64_by_basis_points_u128(value: u64, basis_points: u32) -> u128 {
    u128::from(value) * u128::from(basis_points) / WHOLE
}

/// `base` scaled by basis points, with ties rounded up. Overflow logs and saturates.
///
/// A scale of zero gives `zero_scale_value`. The scale is capped at `max_scale_bps`, unless that
/// is zero.
pub fn scale_u64_by_basis_points_round_clamped(
    base: u64,
    scale_bps: u32,
    zero_scale_value: u64,
    max_scale_bps: u32,
    label: &str,
    backend: &str,
) -> u64 {
    let scale = match (scale_bps, max_scale_bps) {
        (0, _) => return zero_scale_value,
        (scale, 0) => scale,
        (scale, max) => scale.min(max),
    };
    saturate_u64((u128::from(base) * u128::from(scale) + WHOLE / 2) / WHOLE, label, backend)
}

/// `base` scaled by basis points, rounded down, and at least `min_value`. Overflow logs and
/// saturates.
pub fn scale_u64_by_basis_points_floor_min(
    base: u64,
    scale_bps: u32,
    min_value: u64,
    label: &str,
    backend: &str,
) -> u64 {
    saturate_u64(weighted_u64_by_basis_points_u128(base, scale_bps), label, backend).max(min_value)
}

/// `value / divisor`, rounded up; `None` for a divisor of zero.
#[inline]
pub fn checked_ceil_div_u64(value: u64, divisor: u64) -> Option<u64> {
    (divisor != 0).then(|| value.div_ceil(divisor))
}

/// The product of three dimensions; `None` if it does not fit.
#[inline]
pub fn checked_dim_product_u64(dims: [u32; 3]) -> Option<u64> {
    (u64::from(dims[0]) * u64::from(dims[1])).checked_mul(dims[2].into())
}

/// The product of three dimensions; `None` if it does not fit.
#[inline]
pub fn checked_dim_product_u32(dims: [u32; 3]) -> Option<u32> {
    checked_dim_product_u64(dims)?.try_into().ok()
}

macro_rules! align_up {
    ($name:ident, $type:ty) => {
        /// The least multiple of `alignment` that is at least `value` and `min_value`.
        ///
        /// It is an error if `alignment` is zero or the result does not fit.
        pub fn $name(
            value: $type,
            alignment: $type,
            min_value: $type,
            label: &str,
            backend: &str,
        ) -> Result<$type> {
            let value = value.max(min_value);
            value.checked_next_multiple_of(alignment).ok_or_else(|| {
                let remedy = if alignment == 0 {
                    "use an alignment above zero"
                } else {
                    "use a smaller value"
                };
                let problem = format!("of {value} cannot be padded to a multiple of {alignment}");
                refusal(problem, remedy, label, backend)
            })
        }
    };
}
align_up!(align_up_u64, u64);
align_up!(align_up_usize, usize);
