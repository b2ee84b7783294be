//! Statements.

use super::Parser;
use super::ast::{
    AttributeName, Block, Case, ExpressionKind, Loop, Statement, StatementKind as Kind,
};
use super::attribute::allow_only;
use super::lexer::TokenKind;
use crate::diagnostic::{Checked, ensure, error, over_limit};
use crate::operation::BinaryOperator;

const MAX_BRACES: u32 = 255;
/// The limit is on one chain together with the chains around it.
const MAX_ELSE_CLAUSES: u32 = 512;

impl Parser<'_> {
    /// Parses `{`, then the `contents`, and then `}`.
    pub(super) fn braced<T>(
        &mut self,
        contents: impl FnOnce(&mut Self) -> Checked<T>,
    ) -> Checked<T> {
        self.filtered(|parser, attributes| {
            allow_only(&attributes, &[AttributeName::Diagnostic], "a block")?;
            parser.expect("{")?;
            let open = parser.previous();
            if parser.nesting.braces == MAX_BRACES {
                let message = format!("braces nest deeper than the limit of {MAX_BRACES}");
                return Err(over_limit(open, message));
            }
            parser.nesting.braces += 1;
            let parsed = contents(parser)?;
            parser.nesting.braces -= 1;
            if !parser.accept("}") {
                return Err(parser.expected("`}`").label(open, "this is still open"));
            }
            Ok(parsed)
        })
    }

    fn scoped<T>(&mut self, parse: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        let outside = self.scopes.open();
        let parsed = parse(self)?;
        self.scopes.close_to(outside);
        Ok(parsed)
    }

    fn block(&mut self) -> Checked<Block> {
        self.scoped(|parser| parser.braced(Self::statements))
    }

    /// Parses statements up to something that ends a block.
    pub(super) fn statements(&mut self) -> Checked<Block> {
        let mut statements = Vec::new();
        while !self.is_at_end()
            && !matches!((self.peek(), self.peek_at(1)), ("}" | "continuing", _) | ("break", "if"))
        {
            if !self.accept(";") {
                statements.extend(self.or_skip(Self::statement));
            }
        }
        Ok(statements)
    }

    fn statement(&mut self) -> Checked<Statement> {
        self.filtered(|parser, attributes| {
            let span = parser.token().span;
            let keyword = parser.peek();
            let is_compound = matches!(keyword, "{" | "if" | "switch" | "loop" | "for" | "while");
            let allowed = is_compound.then_some(AttributeName::Diagnostic);
            allow_only(&attributes, allowed.as_slice(), "this statement")?;
            let kind = match keyword {
                "{" => Kind::Block(parser.block()?),
                "if" => parser.if_statement()?,
                "switch" => parser.switch()?,
                "loop" => parser.loop_statement()?,
                "for" => parser.scoped(Self::for_statement)?,
                "while" => parser.while_statement()?,
                _ => {
                    let kind = parser.plain_statement()?;
                    parser.expect(";")?;
                    kind
                }
            };
            Ok(Statement { kind, span })
        })
    }

    /// Parses a statement that a semicolon ends, without that.
    fn plain_statement(&mut self) -> Checked<Kind> {
        Ok(if self.accept("break") {
            Kind::Break
        } else if self.accept("continue") {
            Kind::Continue
        } else if self.accept("discard") {
            Kind::Discard
        } else if self.accept("return") {
            Kind::Return((self.peek() != ";").then(|| self.expression()).transpose()?)
        } else if self.accept("const_assert") {
            Kind::Assertion(self.expression()?)
        } else {
            self.declaration_or_update()?
        })
    }

    fn declaration_or_update(&mut self) -> Checked<Kind> {
        let keyword = self.peek();
        let kind = match keyword {
            "const" => Kind::Const,
            "let" => Kind::Let,
            "var" => Kind::Var,
            _ => return self.update(),
        };
        self.advance();
        let binding = self.binding(keyword)?;
        let local = self.scopes.declare(self.text(binding.name), binding.name)?;
        Ok(kind(local, binding))
    }

    /// Parses an assignment, an increment, a decrement or a call.
    fn update(&mut self) -> Checked<Kind> {
        if self.accept("_") {
            self.expect("=")?;
            return Ok(Kind::Phony(self.expression()?));
        }
        let starts_with_name = self.token().kind == TokenKind::Word;
        if !starts_with_name && !matches!(self.peek(), "(" | "*" | "&") {
            return Err(self.expected("a statement"));
        }
        let target = self.unary()?;
        let operator = match self.peek() {
            "++" | "--" => {
                let is_increment = self.peek() == "++";
                self.advance();
                let step =
                    if is_increment { BinaryOperator::Add } else { BinaryOperator::Subtract };
                return Ok(Kind::Step(target, step));
            }
            "=" => None,
            mark @ ("+=" | "-=" | "*=" | "/=" | "%=" | "&=" | "|=" | "^=" | "<<=" | ">>=") => {
                mark.trim_end_matches('=').parse().ok()
            }
            _ if starts_with_name && matches!(target.kind, ExpressionKind::Call(_)) => {
                return Ok(Kind::Call(target));
            }
            _ => {
                let keywords = ["let", "var", "const", "return", "if", "for", "while", "loop"];
                let expected = self.expected("an assignment or a call");
                return Err(expected.suggest(self.text(target.span), keywords));
            }
        };
        self.advance();
        Ok(Kind::Assign { target, operator, value: self.expression()? })
    }

    fn if_statement(&mut self) -> Checked<Kind> {
        self.expect("if")?;
        let condition = self.expression()?;
        let accept = self.block()?;
        if !self.accept("else") {
            return Ok(Kind::If { condition, accept, reject: Vec::new() });
        }
        if self.nesting.else_clauses == MAX_ELSE_CLAUSES {
            let message = format!(
                "a chain has more than the limit of {MAX_ELSE_CLAUSES} `else` clauses; use `switch`"
            );
            return Err(over_limit(self.previous(), message));
        }
        self.nesting.else_clauses += 1;
        let span = self.token().span;
        let reject = if self.peek() == "if" {
            vec![Statement { kind: self.if_statement()?, span }]
        } else {
            self.block()?
        };
        self.nesting.else_clauses -= 1;
        Ok(Kind::If { condition, accept, reject })
    }

    fn switch(&mut self) -> Checked<Kind> {
        let keyword = self.advance();
        let selector = self.expression()?;
        let mut defaults = Vec::new();
        let cases = self.braced(|parser| {
            let mut cases = Vec::new();
            while parser.peek() != "}" {
                let earlier_defaults = defaults.len();
                let mut selectors = Vec::new();
                let is_list = parser.accept("case");
                if !is_list && parser.peek() != "default" {
                    return Err(parser.expected("`case` or `default`"));
                }
                loop {
                    if parser.accept("default") {
                        defaults.push(parser.previous());
                    } else {
                        selectors.push(parser.expression()?);
                    }
                    if !is_list || !parser.accept(",") || matches!(parser.peek(), ":" | "{" | "@") {
                        break;
                    }
                }
                parser.accept(":");
                let is_default = defaults.len() > earlier_defaults;
                cases.push(Case { selectors, is_default, body: parser.block()? });
            }
            Ok(cases)
        })?;
        if let [first, second, ..] = defaults[..] {
            return Err(error(second, "a `switch` has only one `default`")
                .label(first, "the first is here"));
        }
        ensure(!defaults.is_empty(), keyword, "this `switch` needs a `default`")?;
        Ok(Kind::Switch { selector, cases })
    }

    fn loop_statement(&mut self) -> Checked<Kind> {
        self.expect("loop")?;
        let mut repeat = Box::<Loop>::default();
        self.scoped(|parser| {
            parser.braced(|parser| {
                repeat.body = parser.statements()?;
                if !parser.accept("continuing") {
                    return Ok(());
                }
                parser.scoped(|parser| parser.braced(|parser| parser.continuing(&mut repeat)))
            })
        })?;
        Ok(Kind::Loop(repeat))
    }

    fn continuing(&mut self, repeat: &mut Loop) -> Checked {
        repeat.continuing = self.statements()?;
        if self.accept("break") {
            self.expect("if")?;
            repeat.break_if = Some(self.expression()?);
            self.expect(";")?;
        }
        Ok(())
    }

    /// Parses a part of the header of a `for` unless it is empty, and then the mark that ends it.
    fn header_part<T>(
        &mut self,
        end: &str,
        parse: impl FnOnce(&mut Self) -> Checked<T>,
    ) -> Checked<Option<T>> {
        let part = (self.peek() != end).then(|| parse(self)).transpose()?;
        self.expect(end)?;
        Ok(part)
    }

    fn for_statement(&mut self) -> Checked<Kind> {
        let span = self.advance();
        let statement = |kind| Statement { kind, span };
        self.expect("(")?;
        let initializer = self.header_part(";", Self::declaration_or_update)?;
        let condition = self.header_part(";", Self::expression)?;
        let continuing = self.header_part(")", Self::update)?.into_iter().map(statement).collect();
        let repeat = Loop { condition, body: self.block()?, continuing, break_if: None };
        let parts = initializer.into_iter().chain([Kind::Loop(Box::new(repeat))]);
        Ok(Kind::Block(parts.map(statement).collect()))
    }

    fn while_statement(&mut self) -> Checked<Kind> {
        self.expect("while")?;
        let condition = Some(self.expression()?);
        Ok(Kind::Loop(Box::new(Loop { condition, body: self.block()?, ..Loop::default() })))
    }
}
