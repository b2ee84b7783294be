//! Reporting errors, up to a limit, and recovering from them.

use super::lexer::TokenKind;
use super::{Abandoned, Parser};
use crate::finding::{Diagnostic, Finding, quoted};
use crate::forms::Requirement;
use crate::ir::{Span, Version};
use crate::limits::{MAX_ERRORS, MAX_NESTING};
use crate::report::PtxBugClass::{self, InvalidSyntax, Limit, Target};

impl Parser<'_> {
    /// Reports an error. The caller returns the result to abandon the statement, or drops it to go on.
    #[cold]
    pub(super) fn error(
        &mut self,
        class: PtxBugClass,
        span: Span,
        message: impl Into<String>,
    ) -> Abandoned {
        self.report(Diagnostic::new(class, message), span)
    }

    /// The same for a diagnostic that is already made.
    #[cold]
    pub(super) fn report(&mut self, diagnostic: Diagnostic, span: Span) -> Abandoned {
        if self.errors.len() == MAX_ERRORS {
            return self.give_up(span, format!("stopped after {MAX_ERRORS} errors"));
        }
        if !self.has_given_up {
            self.errors.push(Finding::error(diagnostic, span, self.function_id));
        }
        Abandoned
    }

    pub(super) fn too_deep(&mut self) -> Abandoned {
        self.give_up(self.token.span, format!("this is nested more than {MAX_NESTING} deep"))
    }

    /// Ends the parse with one last error, by moving to the end of the file.
    fn give_up(&mut self, span: Span, message: String) -> Abandoned {
        if !self.has_given_up {
            self.has_given_up = true;
            self.errors.push(Finding::error(
                Diagnostic::new(Limit, message),
                span,
                self.function_id,
            ));
            self.lexer.skip_to_end();
            self.advance();
        }
        Abandoned
    }

    /// Reports that the next token is not `what`.
    #[cold]
    pub(super) fn expected(&mut self, what: &str) -> Abandoned {
        let text = self.text();
        let span = if self.at_end() { Span::empty_at(self.previous_end) } else { self.token.span };
        let message = match self.token.kind {
            TokenKind::End => format!("expected {what}, but the file ends"),
            TokenKind::Unterminated if text.starts_with('"') => "this string never ends".to_owned(),
            TokenKind::Unterminated => "this comment never ends".to_owned(),
            TokenKind::Punct(byte) if !byte.is_ascii() => {
                let code = text.chars().next().map_or(0, u32::from);
                format!("expected {what}, found U+{code:04X}: only comments may go beyond ASCII")
            }
            _ => format!("expected {what}, found {}", quoted(text)),
        };
        self.error(InvalidSyntax, span, message)
    }

    /// Reports that the next token is not this punctuation.
    #[cold]
    pub(super) fn missing(&mut self, punctuation: u8) -> Abandoned {
        // A forgotten `;` is blamed on its own line, and not on the next statement.
        if punctuation == b';' && self.is_first_on_line() {
            let end = Span::empty_at(self.previous_end);
            return self.error(InvalidSyntax, end, "expected `;` at the end of this statement");
        }
        self.expected(&format!("`{}`", char::from(punctuation)))
    }

    /// Says whether something unknown may be skipped without an error, and if so records it.
    ///
    /// It may be in a module that is newer than the table of forms, since it may well be valid there.
    pub(super) fn tolerate_unknown(&mut self, span: Span) -> bool {
        if self.module.version <= Version::NEWEST {
            return false;
        }
        if self.function_id.is_some() {
            self.function.unknown.get_or_insert(span);
        } else {
            self.unknown.get_or_insert(span);
        }
        true
    }

    /// Like [`expected`](Self::expected), where a newer version may have added a directive.
    pub(super) fn unknown_directive(&mut self, what: &str) -> Abandoned {
        if self.token.kind == TokenKind::Keyword && self.tolerate_unknown(self.token.span) {
            Abandoned
        } else {
            self.expected(what)
        }
    }

    /// Reports the next token unless the module meets a [`Requirement`], such as `7.8/90`.
    pub(super) fn require(&mut self, requirement: &str) {
        self.require_at(self.token.span, requirement);
    }

    /// The same for the feature that is written at `span`.
    pub(super) fn require_at(&mut self, span: Span, requirement: &str) {
        let reason = Requirement::parse(requirement).and_then(|requirement| {
            requirement.why_unmet(self.slice(span), self.module.version, self.module.architecture)
        });
        if let Some(reason) = reason {
            self.error(Target, span, reason);
        }
    }

    /// Skips the rest of the abandoned statement that began at the offset `start`.
    ///
    /// That ends after its `;` or its closing brace, or before a line on which `starts_statement`.
    pub(super) fn recover(&mut self, start: u32, starts_statement: fn(&Self) -> bool) {
        self.nesting = 0;
        let is_in_function = self.function_id.is_some();
        let mut open_braces = 0usize;
        while !self.at_end() {
            let has_moved = self.token.span.start > start;
            if open_braces == 0 && has_moved && starts_statement(self) && self.is_first_on_line() {
                return;
            }
            match self.advance().kind {
                TokenKind::Punct(b'{') => open_braces += 1,
                // At module scope, this ends a function's body or an initializer.
                TokenKind::Punct(b'}') if open_braces == 1 && !is_in_function => {
                    self.eat(b';');
                    return;
                }
                TokenKind::Punct(b'}') => open_braces = open_braces.saturating_sub(1),
                // In a function, an open brace is that of a vector, which holds no `;`.
                TokenKind::Punct(b';') if open_braces == 0 || is_in_function => return,
                _ => {}
            }
        }
    }
}
