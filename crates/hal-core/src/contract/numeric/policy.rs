//! The module's functions, bound to one backend's name.

use std::time::Instant;

use crate::contract::error::Result;

/// The functions of [`numeric`](crate::numeric), with a backend's name for their messages.
///
/// ```
/// use hal_core::BackendNumericPolicy;
///
/// const NUMERIC: BackendNumericPolicy = BackendNumericPolicy::new("toy");
/// assert_eq!(NUMERIC.align_up_u64(300, 256, 0, "buffer size"), Ok(512));
/// assert!(NUMERIC.align_up_u64(u64::MAX, 256, 0, "buffer size").is_err());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BackendNumericPolicy {
    backend: &'static str,
}

macro_rules! labelled {
    ($($name:ident($($arg:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[doc = concat!("See [`", stringify!($name), "`](super::", stringify!($name), ").")]
        #[inline]
        pub fn $name(self, $($arg: $type,)* label: &str) -> $result {
            super::$name($($arg,)* label, self.backend)
        }
    )*};
}

impl BackendNumericPolicy {
    /// A policy whose messages name `backend`.
    pub const fn new(backend: &'static str) -> Self {
        Self { backend }
    }

    /// The name in its messages.
    pub const fn backend(self) -> &'static str {
        self.backend
    }

    labelled! {
        usize_to_u64(value: usize) -> Result<u64>;
        u128_to_u64(value: u128) -> Result<u64>;
        elapsed_nanos_u64(started: Instant) -> Result<u64>;
        rounded_f64_to_u64(value: f64) -> Result<u64>;
        ratio_basis_points_u64(part: u64, whole: u64, denominator_zero_value: u32) -> u32;
        ratio_basis_points_u64_wide(part: u64, whole: u64, denominator_zero_value: u64) -> u64;
        ratio_parts_per_million_u64(part: u64, whole: u64, denominator_zero_value: u32) -> u32;
        compose_basis_points_u32(left: u32, right: u32) -> u32;
        scale_u64_by_basis_points_round_clamped(
            base: u64, scale_bps: u32, zero_scale_value: u64, max_scale_bps: u32
        ) -> u64;
        scale_u64_by_basis_points_floor_min(base: u64, scale_bps: u32, min_value: u64) -> u64;
        finite_f64_to_u32_trunc(value: f64) -> u32;
        finite_f64_to_u32_round(value: f64) -> u32;
        finite_f64_ratio_basis_points_trunc(
            numerator: f64, denominator: f64,
            invalid_numerator_value: u32, invalid_denominator_value: u32
        ) -> u32;
        finite_f64_ratio_basis_points_round(
            numerator: f64, denominator: f64,
            invalid_numerator_value: u32, invalid_denominator_value: u32
        ) -> u32;
        finite_f64_unit_basis_points_trunc(value: f64, invalid_value: u32) -> u32;
        align_up_u64(value: u64, alignment: u64, min_value: u64) -> Result<u64>;
        align_up_usize(value: usize, alignment: usize, min_value: usize) -> Result<usize>;
    }

    /// See [`checked_ceil_div_u64`](super::checked_ceil_div_u64).
    #[inline]
    pub fn checked_ceil_div_u64(self, value: u64, divisor: u64) -> Option<u64> {
        super::checked_ceil_div_u64(value, divisor)
    }

    /// See [`checked_dim_product_u64`](super::checked_dim_product_u64).
    #[inline]
    pub fn checked_dim_product_u64(self, dims: [u32; 3]) -> Option<u64> {
        super::checked_dim_product_u64(dims)
    }

    /// See [`checked_dim_product_u32`](super::checked_dim_product_u32).
    #[inline]
    pub fn checked_dim_product_u32(self, dims: [u32; 3]) -> Option<u32> {
        super::checked_dim_product_u32(dims)
    }
}
