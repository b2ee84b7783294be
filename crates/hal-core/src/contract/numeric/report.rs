//! The two ways in which a function reports a number that does not fit.

use std::fmt::Display;

use crate::contract::error::BackendError;

#[cold]
pub(super) fn refusal(
    problem: impl Display,
    remedy: &str,
    label: &str,
    backend: &str,
) -> BackendError {
    let message = format!("{label} {problem}");
    BackendError::invalid_program(message, format_args!("{remedy} for {backend} {label}"))
}

#[cold]
pub(super) fn substitute<T: Display>(value: T, problem: &str, label: &str, backend: &str) -> T {
    tracing::error!(backend, label, "{backend} {label} {problem}; using {value}");
    value
}

pub(super) fn saturate_u32(value: u128, label: &str, backend: &str) -> u32 {
    u32::try_from(value).unwrap_or_else(|_| substitute(u32::MAX, "overflows u32", label, backend))
}

pub(super) fn saturate_u64(value: u128, label: &str, backend: &str) -> u64 {
    u64::try_from(value).unwrap_or_else(|_| substitute(u64::MAX, "overflows u64", label, backend))
}
