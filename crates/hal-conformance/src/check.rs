//! How a case fails: with a message, never a panic.

use std::fmt::Debug;
use std::panic::Location;

use hal_core::{BackendError, ErrorKind};

pub(crate) struct Failure(pub(crate) String);

pub(crate) type Checked<T = ()> = Result<T, Failure>;

impl Failure {
    #[track_caller]
    pub(crate) fn here(message: String) -> Self {
        let place = Location::caller();
        let file = place.file().rsplit(['/', '\\']).next().unwrap_or_default();
        Self(format!("{message} (at {file}:{})", place.line()))
    }
}

impl From<BackendError> for Failure {
    #[track_caller]
    fn from(error: BackendError) -> Self {
        Self::here(format!("{error:?}"))
    }
}

macro_rules! check {
    ($condition:expr) => { check!($condition, "not so: {}", stringify!($condition)) };
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::check::Failure::here(format!($($message)+)));
        }
    };
}

#[track_caller]
pub(crate) fn equal<T: PartialEq + Debug>(found: T, expected: T) -> Checked {
    check!(found == expected, "found {found:?}, not {expected:?}");
    Ok(())
}

/// Compares two lists, and names the first difference.
#[track_caller]
pub(crate) fn same<T: PartialEq + Debug>(found: &[T], expected: &[T]) -> Checked {
    check!(found.len() == expected.len(), "found {} elements, not {}", found.len(), expected.len());
    if found != expected
        && let Some(index) =
            found.iter().zip(expected).position(|(found, expected)| found != expected)
    {
        return Err(Failure::here(format!(
            "element {index} is {:?}, not {:?}",
            found[index], expected[index]
        )));
    }
    Ok(())
}

/// Expects an error of `kind` whose text has `cause` in it.
#[track_caller]
pub(crate) fn refused<T>(result: hal_core::Result<T>, kind: ErrorKind, cause: &str) -> Checked {
    let Err(error) = result else {
        return Err(Failure::here(format!("it was accepted, and should give {kind:?}")));
    };
    check!(
        error.kind() == kind && error.to_string().contains(cause),
        "found {error:?}, not {kind:?} with `{cause}`"
    );
    Ok(())
}
