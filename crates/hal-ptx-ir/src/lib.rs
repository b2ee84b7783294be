//! The syntax, forms and semantics of PTX, and the types of findings.
//!
//! **This crate is not for users.** It has no stable interface: `hal-ptx` and `hal-ptx-sim` pin its
//! exact version, and programs should depend on them. Those two share it, so that the analyzer and
//! the embedded device read a kernel in the same way. It knows nothing of trial values or devices.
//!
//! # Map
//!
//! A file goes from bytes to a module in one pass:
//!
//! ```text
//! bytes -> source -> parse -> ir::Module -> cfg, signature, semantics
//!                      |
//!                      +-> forms, validate -> finding -> PtxBug
//! ```
//!
//! | Module | Its job |
//! |---|---|
//! | [`ir`] | The parsed module. Its page defines the terms that the rest use. |
//! | [`source`] | Normalises a file's bytes, and finds lines and columns. |
//! | [`parse`] | Reads the text, resolves names, and recovers from errors. |
//! | `forms` | The table of all mnemonics, with the operands, version and target of each. |
//! | `validate` | Checks operands against that table, and the module against the assembler's limits. |
//! | [`listing`] | A valid module together with its text, for whoever runs it. |
//! | [`mod@cfg`] | Basic blocks, loops, and the order in which lanes reconverge. |
//! | [`choice`] | Branches that only choose between values, where an undefined condition does no harm. |
//! | `layout`, [`signature`] | The sizes of parameters and of shared memory, and what a kernel takes. |
//! | [`semantics`] | What each instruction computes. |
//! | [`ordering`] | Barriers, what happens before what, and races. Its page says where a new rule of those goes. |
//! | [`finding`] | A diagnostic before it has a line. |
//! | `report`, [`limits`] | What `hal-ptx` re-exports: the findings, their rules, and the limits. |
//!
//! The items at the root of this crate, and [`limits`], are part of the stable interface of
//! `hal-ptx`. Its `api.txt` lists them.
//!
//! # Adding an instruction
//!
//! 1. Add a row to one of the `.forms` files in `src/forms`, whose notation `table.rs` and `slot.rs`
//!    describe. That is all that validation needs. Add a valid and an invalid case to `hal-ptx`'s
//!    `tests/data/verdicts.tsv`, whose verdicts are checked against `ptxas`.
//! 2. If the analyzer or the embedded device must tell it from other instructions, give it an
//!    [`Opcode`](ir::Opcode), and add any [`Modifier`](ir::Modifier) that changes its result.
//! 3. If it only computes from registers, give it a closure in [`semantics`]. Both users then run it
//!    with no change. Add its edge values to `hal-ptx-sim`'s `tests/data/instructions.txt`.
//! 4. If it touches memory or other threads, handle it in `hal-ptx`'s `analysis`, and in
//!    `hal-ptx-sim`'s `decode` and `run`. Until then, the embedded device refuses a kernel that has it.
//!
//! When the table has all of a new version of PTX, raise [`Version::NEWEST`](ir::Version::NEWEST).
//!
//! # Adding a rule
//!
//! Add a line to `report/rule.rs`, and a page with a faulty and a fixed example to `report/rules`.
//! A test checks that the example breaks that rule and no other.

#![forbid(unsafe_code)]

pub mod cfg;
pub mod choice;
pub mod finding;
mod forms;
pub mod ir;
mod layout;
pub mod limits;
pub mod listing;
pub mod ordering;
pub mod parse;
mod report;
pub mod semantics;
pub mod signature;
pub mod source;
mod validate;

pub use report::{Category, Explanation, PtxBug, PtxBugClass, Related, Severity, SourceLine};
pub use signature::KernelSignature;
