//! The syntax, forms and semantics of PTX, and the types of findings.
//!
//! **This crate is not for users.** `hal-ptx` and `hal-ptx-sim` pin its exact version, and programs
//! should depend on them.

#![forbid(unsafe_code)]
#![allow(missing_docs)]

pub mod cfg;
pub mod finding;
mod forms;
pub mod ir;
pub mod limits;
pub mod listing;
pub mod parse;
mod report;
pub mod semantics;
pub mod signature;
pub mod source;
mod validate;

pub use report::{Category, Explanation, PtxBug, PtxBugClass, Related, Severity, SourceLine};
pub use signature::KernelSignature;
