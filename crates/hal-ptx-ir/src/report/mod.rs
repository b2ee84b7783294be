//! The findings that users see, and the rules that they break.
//!
//! `hal-ptx` re-exports all of these, so they are a stable interface.

mod bug;
mod rule;

pub use bug::{PtxBug, Related, Severity, SourceLine};
pub use rule::{Category, Explanation, PtxBugClass};
