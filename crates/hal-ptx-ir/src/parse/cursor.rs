//! Looking at the next token, and consuming it.

use super::lexer::{Token, TokenKind};
use super::{Parsed, Parser};
use crate::ir::Span;
use crate::limits::MAX_NESTING;
use crate::report::PtxBugClass::InvalidSyntax;

impl<'a> Parser<'a> {
    /// Consumes the next token, and gives it.
    #[inline(always)]
    pub(super) fn advance(&mut self) -> Token {
        // The fields are moved one by one, because loading a whole token that was just stored in
        // pieces stalls the processor.
        let Token { kind, span } = self.token;
        let next = self.lexer.next();
        self.previous_end = span.end;
        self.token.kind = next.kind;
        self.token.span = next.span;
        Token { kind, span }
    }

    /// The token after the next one.
    pub(super) fn peek_second(&self) -> Token {
        self.lexer.clone().next()
    }

    #[inline]
    pub(super) fn slice(&self, span: Span) -> &'a str {
        &self.source[span.range()]
    }

    /// The text of the next token.
    #[inline]
    pub(super) fn text(&self) -> &'a str {
        self.slice(self.token.span)
    }

    /// The text that has been consumed.
    pub(super) fn consumed(&self) -> &'a str {
        &self.source[..self.previous_end as usize]
    }

    /// The next token without its point if it is a `.keyword`, and otherwise the empty string.
    #[inline]
    pub(super) fn keyword(&self) -> &'a str {
        if self.token.kind == TokenKind::Keyword { &self.text()[1..] } else { "" }
    }

    /// The span from the start of `first` to the end of the last consumed token.
    #[inline]
    pub(super) fn since(&self, first: Span) -> Span {
        Span { start: first.start, end: self.previous_end.max(first.start) }
    }

    /// Whether a line ends between the last consumed token and the next one.
    pub(super) fn is_first_on_line(&self) -> bool {
        self.slice(Span { start: self.previous_end, end: self.token.span.start }).contains('\n')
    }

    /// Whether the next token is this punctuation.
    #[inline]
    pub(super) fn at(&self, punctuation: u8) -> bool {
        self.token.kind == TokenKind::Punct(punctuation)
    }

    #[inline]
    pub(super) fn at_end(&self) -> bool {
        self.token.kind == TokenKind::End
    }

    /// Whether a token is an identifier other than `WARP_SZ`, which is a constant.
    #[inline]
    pub(super) fn is_symbol(&self, token: Token) -> bool {
        token.kind == TokenKind::Identifier && self.slice(token.span) != "WARP_SZ"
    }

    /// Consumes the next token if it is this punctuation, and says whether it was.
    #[inline]
    pub(super) fn eat(&mut self, punctuation: u8) -> bool {
        let is_found = self.at(punctuation);
        if is_found {
            self.advance();
        }
        is_found
    }

    /// Consumes the next token if it is this keyword, and says whether it was.
    pub(super) fn eat_keyword(&mut self, keyword: &str) -> bool {
        let is_found = self.keyword() == keyword;
        if is_found {
            self.advance();
        }
        is_found
    }

    #[inline(always)]
    pub(super) fn expect(&mut self, punctuation: u8) -> Parsed {
        if self.eat(punctuation) { Ok(()) } else { Err(self.missing(punctuation)) }
    }

    #[inline]
    pub(super) fn identifier(&mut self) -> Parsed<(&'a str, Span)> {
        if self.token.kind != TokenKind::Identifier {
            return Err(self.expected("a name"));
        }
        let name = self.text();
        Ok((name, self.advance().span))
    }

    /// Reads a string, and gives it without its quotes.
    pub(super) fn string(&mut self) -> Parsed<&'a str> {
        if self.token.kind != TokenKind::String {
            return Err(self.expected("a string"));
        }
        let text = self.text();
        let span = self.advance().span;
        if !text.is_ascii() {
            self.error(InvalidSyntax, span, "a string may hold only ASCII characters");
        }
        Ok(text.trim_matches('"'))
    }

    /// Reads one item or more, with commas between them.
    #[inline]
    pub(super) fn comma_separated(&mut self, mut item: impl FnMut(&mut Self) -> Parsed) -> Parsed {
        item(self)?;
        while self.eat(b',') {
            item(self)?;
        }
        Ok(())
    }

    /// Runs a rule that may recurse, unless that would go too deep for the stack.
    pub(super) fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting == MAX_NESTING {
            return Err(self.too_deep());
        }
        self.nesting += 1;
        // After an error, `recover` resets the count.
        let value = rule(self)?;
        self.nesting -= 1;
        Ok(value)
    }
}
