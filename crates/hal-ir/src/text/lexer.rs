//! Splitting text into tokens, and reading the smallest pieces of the grammar from them.

use std::str::FromStr;

use super::ParseError;
use super::mnemonics::Mnemonic;
use crate::ir::{Fragment, Role, Scalar, Scope, Type};

pub(super) type Parsed<T = ()> = Result<T, ParseError>;

/// A token is a word, a quoted string, `->`, or any other single character. `//` starts a comment.
pub(super) struct Lexer<'a> {
    /// The text from the next token on.
    rest: &'a str,
    line: usize,
    /// The line of the token that was taken last.
    previous_line: usize,
}

fn is_word_letter(letter: char) -> bool {
    letter.is_alphanumeric() || "_.-%@".contains(letter)
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let mut lexer = Self { rest: text, line: 1, previous_line: 0 };
        lexer.skip_space();
        lexer
    }

    fn skip_space(&mut self) {
        loop {
            let trimmed = self.rest.trim_start();
            self.line += self.rest[..self.rest.len() - trimmed.len()].matches('\n').count();
            self.rest = trimmed;
            if !trimmed.starts_with("//") {
                return;
            }
            self.rest = trimmed.trim_start_matches(|letter| letter != '\n');
        }
    }

    /// The next token, which is empty at the end of the text.
    pub(super) fn peek(&self) -> &'a str {
        let rest = self.rest;
        let length = match rest.chars().next() {
            None => 0,
            Some('"') => rest[1..].find('"').map_or(1, |end| end + 2),
            Some('-') if rest.starts_with("->") => 2,
            Some(first) if is_word_letter(first) => {
                rest.find(|it| !is_word_letter(it)).unwrap_or(rest.len())
            }
            Some(first) => first.len_utf8(),
        };
        &rest[..length]
    }

    fn advance(&mut self) {
        self.rest = &self.rest[self.peek().len()..];
        self.previous_line = self.line;
        self.skip_space();
    }

    /// Whether the statement has more to it. One ends with its line, or at a closing brace.
    pub(super) fn continues_statement(&self) -> bool {
        self.line == self.previous_line && !matches!(self.peek(), "}" | "")
    }

    pub(super) fn error(&self, expected: &str) -> ParseError {
        ParseError { line: self.line, expected: expected.to_owned(), found: self.peek().to_owned() }
    }

    /// Takes the next token if `read` makes something of it.
    pub(super) fn try_take<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let taken = read(self.peek())?;
        self.advance();
        Some(taken)
    }

    /// The same for a token that must be there.
    pub(super) fn take<T>(
        &mut self,
        expected: &str,
        read: impl FnOnce(&'a str) -> Option<T>,
    ) -> Parsed<T> {
        self.try_take(read).ok_or_else(|| self.error(expected))
    }

    pub(super) fn accept(&mut self, token: &str) -> bool {
        self.try_take(|next| (next == token).then_some(())).is_some()
    }

    pub(super) fn expect(&mut self, token: &str) -> Parsed {
        if self.accept(token) { Ok(()) } else { Err(self.error(&format!("`{token}`"))) }
    }

    pub(super) fn number<T: FromStr>(&mut self) -> Parsed<T> {
        self.take("a number", |word| word.parse().ok())
    }

    pub(super) fn string(&mut self) -> Parsed<String> {
        self.take("a quoted string", |word| {
            Some(word.strip_prefix('"')?.strip_suffix('"')?.to_owned())
        })
    }

    pub(super) fn mnemonic<T: Mnemonic>(&mut self, expected: &str) -> Parsed<T> {
        self.take(expected, T::from_word)
    }

    /// Reads a comma and then a number.
    pub(super) fn next_number<T: FromStr>(&mut self) -> Parsed<T> {
        self.expect(",")?;
        self.number()
    }

    pub(super) fn parenthesized<T>(
        &mut self,
        inside: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        self.expect("(")?;
        let parsed = inside(self)?;
        self.expect(")")?;
        Ok(parsed)
    }

    /// Reads `name(inside)`, if the next token is that name.
    pub(super) fn attribute<T>(
        &mut self,
        name: &str,
        inside: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<Option<T>> {
        self.accept(name).then(|| self.parenthesized(inside)).transpose()
    }

    /// Reads items with commas between them. There may be none if a closing parenthesis comes next.
    pub(super) fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while self.peek() != ")" && (items.is_empty() || self.accept(",")) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub(super) fn ty(&mut self) -> Parsed<Type> {
        let Some(role) = self.try_take(Role::from_word) else {
            return self.take("a type", |word| match word.split_once('x') {
                Some((scalar, lanes)) => {
                    Some(Type::Vector(Scalar::from_word(scalar)?, lanes.parse().ok()?))
                }
                None => Scalar::from_word(word).map(Type::Scalar),
            });
        };
        self.expect("<")?;
        let scalar = self.mnemonic("a scalar type")?;
        let rows = self.next_number()?;
        let columns = self.next_number()?;
        let scope = if self.accept(",") { self.mnemonic("a scope")? } else { Scope::Subgroup };
        self.expect(">")?;
        Ok(Type::Fragment(Fragment { scope, role, scalar, rows, columns }))
    }
}
