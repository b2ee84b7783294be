//! Validates NVIDIA PTX as its assembler does, and finds the bugs that the assembler lets through:
//! races, missing waits and fences, divergent barriers, wrong warp masks, bad addresses and
//! undefined values. It needs no GPU and no toolkit.
//!
//! ```
//! use hal_ptx::{PtxAnalyzer, PtxBugClass};
//!
//! let ptx = "
//!     .version 8.0
//!     .target sm_80
//!     .entry last() .reqntid 64 {
//!         .shared .u32 winner;
//!         .reg .u32 t;
//!         mov.u32 t, %tid.x;
//!         st.shared.u32 [winner], t;
//!     }";
//! let result = PtxAnalyzer::new().analyze(ptx);
//! assert_eq!(result.bugs[0].class.rule(), "shared-race");
//! assert_eq!(result.bugs[0].line, 8);
//! ```
//!
//! Each kernel is run for one block or a few, with real thread ids and a few choices of arguments and data.
//! What goes wrong whatever those choices are is an error, and the rest is a warning. So no finding
//! is no proof: see also [`KernelReport::not_analysed`].
//!
//! | To | Use |
//! |---|---|
//! | Get every finding | [`PtxAnalyzer::analyze`], or [`PtxAnalyzer::analyze_with`] and [`PtxOptions`] |
//! | Fail a test or a build on a finding | [`PtxAnalyzer::check`], [`PtxAnalyzer::check_file`] |
//! | Learn why a rule matters | [`PtxBugClass::explain`] |
//! | Learn what a module's kernels take | [`signatures`] |
//! | Learn how large a file may be | [`limits`] |
//!
//! # For contributors
//!
//! The parser, the validation, the semantics of instructions and the types of findings are in
//! `hal-ptx-ir`, whose opening page says how to add an instruction or a rule. Here, `analyzer` calls
//! that parser and then `analysis`, which has the trial runs behind the `bug` and `speed` rules.

#![forbid(unsafe_code)]

mod analysis;
mod analyzer;
mod options;
mod result;
mod signature;

pub use analyzer::PtxAnalyzer;
pub use hal_core;
pub use hal_ptx_ir::{
    Category, Explanation, KernelSignature, PtxBug, PtxBugClass, Related, Severity, SourceLine,
    limits,
};
pub use options::PtxOptions;
pub use result::{KernelReport, PtxValidationResult};
pub use signature::signatures;
