//! From text to a syntax tree. The parser also resolves the names of locals, since it sees their scopes.

pub(crate) mod ast;
mod attribute;
mod declaration;
mod directive;
mod expression;
mod import;
mod lexer;
mod literal;
mod scopes;
mod statement;
mod words;

use self::lexer::{Token, TokenKind};
use self::scopes::Scopes;
use crate::diagnostic::{Checked, Diagnostic, Diagnostics, Severity, error};
use crate::source::{FileId, Sources, Span};

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token>,
    position: usize,
    diagnostics: &'a mut Diagnostics,
    module: ast::Module,
    scopes: Scopes<'a>,
    nesting: Nesting,
    /// What the filters around this place make of `subgroup_uniformity`.
    severities: ast::Severities,
}

/// How deep the parser is in each thing that later stages recurse over.
#[derive(Clone, Copy, Default)]
struct Nesting {
    expressions: u32,
    braces: u32,
    else_clauses: u32,
}

/// Parses a file, and leaves out each statement and declaration that it reports an error in.
pub(crate) fn parse(sources: &Sources, file: FileId, diagnostics: &mut Diagnostics) -> ast::Module {
    let text = &sources.file(file).text;
    let Some(tokens) = diagnostics.recover(lexer::tokenize(file, text)) else {
        return ast::Module::default();
    };
    let mut parser = Parser {
        text,
        tokens,
        position: 0,
        diagnostics,
        module: ast::Module::default(),
        scopes: Scopes::default(),
        nesting: Nesting::default(),
        // The standard's default is an error, but such calls are well defined on every backend.
        severities: ast::Severities { subgroup: Severity::Warning, matrix: Severity::Error },
    };
    while parser.is_at_import() {
        parser.or_skip(Parser::import);
    }
    parser.directives();
    while !parser.is_at_end() {
        if !parser.accept(";") {
            let declaration = parser.or_skip(Parser::declaration);
            parser.module.declarations.extend(declaration);
        }
    }
    parser.module
}

impl<'a> Parser<'a> {
    fn token_at(&self, ahead: usize) -> Token {
        self.tokens[(self.position + ahead).min(self.tokens.len() - 1)]
    }

    fn token(&self) -> Token {
        self.token_at(0)
    }

    fn text(&self, span: Span) -> &'a str {
        &self.text[span.range()]
    }

    /// The text of a token that is a word or a mark, and otherwise nothing.
    fn peek_at(&self, ahead: usize) -> &'a str {
        match self.token_at(ahead) {
            Token { kind: TokenKind::Word | TokenKind::Mark, span } => self.text(span),
            _ => "",
        }
    }

    fn peek(&self) -> &'a str {
        self.peek_at(0)
    }

    fn is_at_end(&self) -> bool {
        self.token().kind == TokenKind::End
    }

    fn advance(&mut self) -> Span {
        let span = self.token().span;
        self.position += usize::from(!self.is_at_end());
        span
    }

    /// The span of the last token that was taken.
    fn previous(&self) -> Span {
        self.tokens[self.position.saturating_sub(1)].span
    }

    fn accept(&mut self, text: &str) -> bool {
        let is_there = self.peek() == text;
        self.position += usize::from(is_there);
        is_there
    }

    fn accept_kind(&mut self, kind: TokenKind) -> bool {
        let is_there = self.token().kind == kind;
        self.position += usize::from(is_there);
        is_there
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let Token { kind, span } = self.token();
        if kind == TokenKind::End {
            return error(span, format!("expected {what}, but the file ends"));
        }
        error(span, format!("expected {what}, but found `{}`", self.text(span)))
    }

    fn expect(&mut self, text: &str) -> Checked {
        if self.accept(text) {
            return Ok(());
        }
        let expected = self.expected(&format!("`{text}`"));
        // What is missing often belongs at the end of the line before.
        Err(expected.label(self.previous(), format!("`{text}` should follow this")))
    }

    /// Any word that is no keyword, such as the name of a module.
    fn word(&mut self) -> Checked<Span> {
        let text = self.peek();
        if self.token().kind != TokenKind::Word || text == "_" || words::is_keyword(text) {
            return Err(self.expected("a name"));
        }
        Ok(self.advance())
    }

    fn name(&mut self) -> Checked<Span> {
        let span = self.word()?;
        match self.text(span) {
            name if words::is_reserved(name) => {
                Err(error(span, format!("`{name}` is a reserved word, and cannot be a name")))
            }
            name if name.starts_with("__") => {
                Err(error(span, format!("the name `{name}` starts with two underscores")))
            }
            _ => Ok(span),
        }
    }

    /// Items with commas between them and perhaps after the last, and then the mark that closes them.
    fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Checked<T>,
    ) -> Checked<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept(close) {
            items.push(item(self)?);
            if !self.accept(",") && self.peek() != close {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    /// The same, with at least one item.
    fn nonempty_list<T>(
        &mut self,
        close: &str,
        what: &str,
        item: impl FnMut(&mut Self) -> Checked<T>,
    ) -> Checked<Vec<T>> {
        if self.peek() == close {
            return Err(self.expected(what));
        }
        self.list(close, item)
    }

    /// Parses a statement or a declaration. After an error it skips that, so that later errors are found too.
    fn or_skip<T>(&mut self, parse: impl FnOnce(&mut Self) -> Checked<T>) -> Option<T> {
        let start = self.position;
        let nesting = self.nesting;
        let scopes = self.scopes.depth();
        let outcome = parse(self);
        self.nesting = nesting;
        let Err(diagnostic) = outcome else { return outcome.ok() };
        self.scopes.close_to(scopes);
        if !self.diagnostics.is_full() {
            self.diagnostics.report(diagnostic);
            self.position = start;
            self.skip_statement();
        }
        if self.diagnostics.is_full() {
            self.position = self.tokens.len() - 1;
        }
        None
    }

    fn skip_statement(&mut self) {
        let mut braces = 0usize;
        // The header of a `for` has semicolons of its own.
        let mut needs_body = false;
        while !self.is_at_end() {
            let text = self.peek();
            self.advance();
            match text {
                "for" => needs_body = true,
                "{" => braces += 1,
                "}" => braces = braces.saturating_sub(1),
                _ => {}
            }
            let has_ended = (text == ";" && !needs_body) || (text == "}" && self.peek() != "else");
            if braces == 0 && (has_ended || self.peek() == "}") {
                return;
            }
        }
    }
}
