//! Size, grid and time arithmetic that never wraps and never panics.
//!
//! A function either returns [`BackendError::InvalidProgram`],
//! or logs one `tracing` error and returns a stated substitute. `label` and `backend` only name the
//! quantity in those messages. A basis point is one ten-thousandth.

mod float;
mod integer;
mod policy;

pub use float::*;
pub use integer::*;
pub use policy::BackendNumericPolicy;

use std::fmt::Display;

use crate::BackendError;

/// The basis points in a whole.
pub const BASIS_POINTS_DENOMINATOR: u32 = 10_000;

#[cold]
fn refusal(problem: impl Display, remedy: &str, label: &str, backend: &str) -> BackendError {
    let message = format!("{label} {problem}");
    BackendError::invalid_program(message, format_args!("{remedy} for {backend} {label}"))
}

#[cold]
fn substitute<T: Display>(value: T, problem: &str, label: &str, backend: &str) -> T {
    tracing::error!(backend, label, "{backend} {label} {problem}; using {value}");
    value
}

fn saturate_u32(value: u128, label: &str, backend: &str) -> u32 {
    u32::try_from(value).unwrap_or_else(|_| substitute(u32::MAX, "overflows u32", label, backend))
}

fn saturate_u64(value: u128, label: &str, backend: &str) -> u64 {
    u64::try_from(value).unwrap_or_else(|_| substitute(u64::MAX, "overflows u64", label, backend))
}
