//! The instruction that is being checked.

use crate::finding::Diagnostic;
use crate::ir::{Form, Module, Span};
use crate::report::PtxBugClass;

/// An instruction that has just been read, apart from its operands.
pub(crate) struct Statement<'a> {
    /// The module as far as it has been read.
    pub(crate) module: &'a Module,
    pub(crate) source: &'a str,
    pub(crate) form: &'a Form,
    pub(crate) is_guarded: bool,
    pub(crate) mnemonic_span: Span,
    pub(crate) operand_spans: &'a [Span],
}

/// Why an instruction is invalid, and which part of it is to blame.
#[derive(Debug, thiserror::Error)]
#[error("{diagnostic}")]
pub(crate) struct InstructionError {
    pub(crate) diagnostic: Diagnostic,
    pub(crate) span: Span,
}

impl Statement<'_> {
    #[cold]
    pub(super) fn error_at_mnemonic(
        &self,
        class: PtxBugClass,
        message: impl Into<String>,
    ) -> InstructionError {
        InstructionError { diagnostic: Diagnostic::new(class, message), span: self.mnemonic_span }
    }

    #[cold]
    pub(super) fn error_at_operand(
        &self,
        index: usize,
        class: PtxBugClass,
        message: String,
    ) -> InstructionError {
        let diagnostic = Diagnostic::new(class, message);
        InstructionError { diagnostic, span: self.operand_spans[index] }
    }
}
