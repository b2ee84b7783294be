//! Reporting errors, up to a limit.

use super::lexer::Kind;
use super::{Abandoned, Parser};
use crate::PtxBugClass;
use crate::finding::{Diagnostic, Finding, quoted};
use crate::forms::Requirement;
use crate::ir::{Span, Version};
use crate::limits::{MAX_ERRORS, MAX_NESTING};

impl Parser<'_> {
    #[cold]
    pub(super) fn error(
        &mut self,
        class: PtxBugClass,
        span: Span,
        message: impl Into<String>,
    ) -> Abandoned {
        if self.errors.len() == MAX_ERRORS {
            return self.give_up(span, format!("stopped after {MAX_ERRORS} errors"));
        }
        if !self.has_given_up {
            self.errors.push(Finding::error(
                Diagnostic::new(class, message),
                span,
                self.function_id,
            ));
        }
        Abandoned
    }

    /// Ends the parse with one last error.
    fn give_up(&mut self, span: Span, message: String) -> Abandoned {
        if !std::mem::replace(&mut self.has_given_up, true) {
            self.errors.push(Finding::error(
                Diagnostic::new(PtxBugClass::Limit, message),
                span,
                self.function_id,
            ));
            self.lexer.finish();
            self.advance();
        }
        Abandoned
    }

    pub(super) fn too_deep(&mut self) -> Abandoned {
        self.give_up(self.token.span, format!("this is nested more than {MAX_NESTING} deep"))
    }

    #[cold]
    pub(super) fn expected(&mut self, what: &str) -> Abandoned {
        let (mut span, text) = (self.token.span, self.text());
        let message = match self.token.kind {
            Kind::End => {
                span = Span { start: self.previous_end, end: self.previous_end };
                format!("expected {what}, but the file ends")
            }
            Kind::Unterminated if text.starts_with('"') => "this string never ends".to_owned(),
            Kind::Unterminated => "this comment never ends".to_owned(),
            Kind::Symbol(128..) => {
                let code = text.chars().next().map_or(0, u32::from);
                format!("expected {what}, found U+{code:04X}: only comments may go beyond ASCII")
            }
            _ => format!("expected {what}, found {}", quoted(text)),
        };
        self.error(PtxBugClass::InvalidSyntax, span, message)
    }

    /// Passes over what a file newer than the table of forms may rightly have.
    pub(super) fn excuse(&mut self, span: Span) -> bool {
        let is_newer = self.module.version > Version::NEWEST;
        if is_newer {
            let first = if self.function_id.is_some() {
                &mut self.function.unknown
            } else {
                &mut self.unknown
            };
            first.get_or_insert(span);
        }
        is_newer
    }

    pub(super) fn unknown_directive(&mut self, wanted: &str) -> Abandoned {
        if self.token.kind == Kind::Word && self.excuse(self.token.span) {
            Abandoned
        } else {
            self.expected(wanted)
        }
    }

    /// Checks the current token against a [`Requirement`].
    pub(super) fn require(&mut self, requirement: &str) {
        self.require_at(self.token.span, requirement);
    }

    pub(super) fn require_at(&mut self, span: Span, requirement: &str) {
        let (version, target) = (self.module.version, self.module.architecture);
        let unmet = Requirement::parse(requirement)
            .and_then(|needs| needs.unmet(self.slice(span), version, target));
        if let Some(why) = unmet {
            self.error(PtxBugClass::Target, span, why);
        }
    }
}
