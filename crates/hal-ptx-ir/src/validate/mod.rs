//! What the assembler checks beyond syntax and mnemonics.
//!
//! The parser calls [`check_instruction`] on each instruction as soon as it has read it, so that the
//! bodies of a file that is only validated need not be kept. The rest waits for the end of a kernel
//! or of the module.

mod address;
mod call;
mod instruction;
mod mismatch;
mod module;
mod operand;
mod statement;

pub(crate) use call::{check_result_loads, parameter_key};
pub(crate) use instruction::check_instruction;
pub(crate) use module::check_module;
pub(crate) use statement::Statement;
