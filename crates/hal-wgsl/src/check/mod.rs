//! Type checking, which also evaluates all that is known: from syntax trees to the typed tree.
//!
//! A module is checked once as it stands. A kernel that uses overrides is checked again with their values, which
//! finds what WebGPU calls pipeline-creation errors and leaves the lowering no override to know of.

mod access;
mod buffer;
mod builtin;
mod call;
mod construct;
mod conversion;
mod declaration;
mod expression;
mod function;
mod interface;
mod matrix;
mod meaning;
mod name;
mod print;
mod statement;
mod texture;
mod types;
mod variable;

use std::collections::HashMap;

use hal_ir::Value;

use self::conversion::Conversions;
use self::function::Body;
use crate::diagnostic::{Checked, Diagnostics, Severity, error};
use crate::link::{DeclarationId, Linked};
use crate::source::{FileId, Span};
use crate::syntax::ast::Extension;
use crate::tree::Program;

/// The values that a kernel is created with.
pub(crate) type OverrideValues = HashMap<DeclarationId, Value>;

struct Checker<'a> {
    linked: &'a Linked,
    /// This is absent when the module is checked as it stands.
    override_values: Option<&'a OverrideValues>,
    diagnostics: &'a mut Diagnostics,
    program: Program,
    /// The file of the declaration that is being checked.
    file: FileId,
    body: Body,
    /// Whether `&&` or `||` is known to skip this expression, so that it cannot fail to evaluate.
    is_skipped: bool,
    conversions: Conversions,
    /// How many scalars the composite constants have had in all.
    evaluated_scalars: u64,
    override_ids: HashMap<u32, Span>,
}

/// Checks some declarations, each of which comes after those that it uses.
pub(crate) fn check(
    linked: &Linked,
    declarations: &[DeclarationId],
    override_values: Option<&OverrideValues>,
    diagnostics: &mut Diagnostics,
) -> Program {
    let mut checker = Checker {
        linked,
        override_values,
        diagnostics,
        program: Program::default(),
        file: FileId::ROOT,
        body: Body::default(),
        is_skipped: false,
        conversions: Conversions::default(),
        evaluated_scalars: 0,
        override_ids: HashMap::new(),
    };
    for &id in declarations {
        if checker.diagnostics.is_full() {
            break;
        }
        checker.file = id.file();
        checker.body = Body::default();
        let outcome = checker.declaration(id);
        if let Some(declaration) = checker.diagnostics.recover(outcome) {
            checker.program.declarations.insert(id, declaration);
        }
    }
    checker.program
}

impl<'a> Checker<'a> {
    fn text(&self, span: Span) -> &'a str {
        self.linked.sources.text(span)
    }

    fn is_enabled(&self, extension: Extension) -> bool {
        self.linked.unit(self.file).syntax.extensions.contains(&extension)
    }

    /// Refuses the text at `span` unless its file enables an extension.
    fn require(&self, extension: Extension, span: Span) -> Checked {
        if self.is_enabled(extension) {
            return Ok(());
        }
        let message = format!("`{}` needs the extension `{extension}`", self.text(span));
        Err(error(span, message).help(format!("put `enable {extension};` at the top of the file")))
    }

    /// Kernels that are written for wgpu have no `enable subgroups`, so its absence is only a warning, and is
    /// given once.
    fn note_subgroups(&mut self, span: Span) {
        if let Err(missing) = self.require(Extension::Subgroups, span)
            && !self.program.uses_subgroups
        {
            self.diagnostics.report(missing.with_severity(Severity::Warning));
        }
        self.program.uses_subgroups = true;
    }
}
