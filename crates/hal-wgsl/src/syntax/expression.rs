//! Expressions. WGSL gives some operators no precedence over others, and wants parentheses between those.

use hal_ir::Value;

use super::Parser;
use super::ast::{Expression, ExpressionKind as Kind, Path};
use super::lexer::TokenKind;
use super::literal::{self, Fault};
use super::words;
use crate::diagnostic::{Checked, Diagnostic, error, over_limit};
use crate::operation::{BinaryOperator, UnaryOperator};
use crate::source::Span;
use crate::types::ScalarType;

/// Each operator of a chain counts as a level, as each pair of brackets does.
const MAX_DEPTH: u32 = 8192;

fn too_deep(span: Span) -> Diagnostic {
    let message =
        format!("an expression is longer or deeper than the limit of {MAX_DEPTH} levels; split it");
    over_limit(span, message)
}

impl Parser<'_> {
    /// Makes the expression that runs from `start` to the last token taken.
    fn node(&self, kind: Kind, start: Span, operands: Vec<Expression>) -> Checked<Expression> {
        let height = operands.iter().map(|operand| operand.height + 1).max().unwrap_or(0);
        if height > MAX_DEPTH {
            return Err(too_deep(self.previous()));
        }
        Ok(Expression { kind, operands, span: start.to(self.previous()), height })
    }

    fn binary(&self, kind: Kind, left: Expression, right: Expression) -> Checked<Expression> {
        self.node(kind, left.span, vec![left, right])
    }

    /// Takes the next token if it is one of these operators.
    fn accept_operator(&mut self, marks: &[&str]) -> Option<Kind> {
        let mark = self.peek();
        let operator: BinaryOperator = marks.contains(&mark).then(|| mark.parse().ok())??;
        self.advance();
        Some(Kind::Binary(operator))
    }

    /// Takes the first half of `--`, which in an expression is two minus signs.
    fn accept_half_of_decrement(&mut self) -> bool {
        let is_there = self.peek() == "--";
        self.tokens[self.position].span.start += u32::from(is_there);
        is_there
    }

    pub(super) fn expression(&mut self) -> Checked<Expression> {
        let mut left = self.unary()?;
        if let mark @ ("&" | "|" | "^") = self.peek() {
            while let Some(operator) = self.accept_operator(&[mark]) {
                let right = self.unary()?;
                left = self.binary(operator, left, right)?;
            }
        } else {
            left = self.comparison(left)?;
            if let mark @ ("&&" | "||") = self.peek() {
                while self.accept(mark) {
                    let first = self.unary()?;
                    let right = self.comparison(first)?;
                    left = self.binary(Kind::ShortCircuit(mark == "||"), left, right)?;
                }
            }
        }
        let mark = self.peek();
        if matches!(mark, "&&" | "||") || mark.parse::<BinaryOperator>().is_ok() {
            let message = format!("`{mark}` cannot follow the operator before it");
            return Err(error(self.token().span, message)
                .label(left.span, "put parentheses around this, or around what follows"));
        }
        Ok(left)
    }

    /// This and the next two continue from the `first` operand, which is already parsed.
    fn comparison(&mut self, first: Expression) -> Checked<Expression> {
        let left = self.shift_or_sum(first)?;
        let Some(operator) = self.accept_operator(&["<", ">", "<=", ">=", "==", "!="]) else {
            return Ok(left);
        };
        let first = self.unary()?;
        let right = self.shift_or_sum(first)?;
        self.binary(operator, left, right)
    }

    fn shift_or_sum(&mut self, first: Expression) -> Checked<Expression> {
        if let Some(operator) = self.accept_operator(&["<<", ">>"]) {
            let count = self.unary()?;
            return self.binary(operator, first, count);
        }
        let mut left = self.product(first)?;
        loop {
            let operator = match self.accept_operator(&["+", "-"]) {
                Some(operator) => operator,
                None if self.accept_half_of_decrement() => Kind::Binary(BinaryOperator::Subtract),
                None => return Ok(left),
            };
            let first = self.unary()?;
            let right = self.product(first)?;
            left = self.binary(operator, left, right)?;
        }
    }

    fn product(&mut self, first: Expression) -> Checked<Expression> {
        let mut left = first;
        while let Some(operator) = self.accept_operator(&["*", "/", "%"]) {
            let right = self.unary()?;
            left = self.binary(operator, left, right)?;
        }
        Ok(left)
    }

    /// Every recursion of the expression parser passes through here, so this is where its depth is limited.
    pub(super) fn unary(&mut self) -> Checked<Expression> {
        let start = self.token().span;
        if self.nesting.expressions == MAX_DEPTH {
            return Err(too_deep(start));
        }
        self.nesting.expressions += 1;
        let prefix = match self.peek() {
            "-" | "--" => Some(Kind::Unary(UnaryOperator::Negate)),
            "!" => Some(Kind::Unary(UnaryOperator::Not)),
            "~" => Some(Kind::Unary(UnaryOperator::Complement)),
            "&" => Some(Kind::AddressOf),
            "*" => Some(Kind::Indirection),
            _ => None,
        };
        let expression = if let Some(prefix) = prefix {
            if !self.accept_half_of_decrement() {
                self.advance();
            }
            let operand = self.unary()?;
            self.node(prefix, start, vec![operand])?
        } else {
            self.postfix()?
        };
        self.nesting.expressions -= 1;
        Ok(expression)
    }

    fn postfix(&mut self) -> Checked<Expression> {
        let mut base = self.primary()?;
        loop {
            base = if self.accept("[") {
                let index = self.expression()?;
                self.expect("]")?;
                self.binary(Kind::Index, base, index)?
            } else if self.accept(".") {
                let member = self.word()?;
                self.node(Kind::Member(member), base.span, vec![base])?
            } else {
                return Ok(base);
            };
        }
    }

    fn primary(&mut self) -> Checked<Expression> {
        let start = self.token().span;
        let text = self.text(start);
        let literal = match self.token().kind {
            TokenKind::Number => self.number()?,
            TokenKind::String => Kind::String(literal::string(text).ok_or_else(|| {
                error(start, r#"the only escapes in a string are \n, \t, \" and \\"#)
            })?),
            TokenKind::Word if matches!(text, "true" | "false") => {
                Kind::Literal(ScalarType::Bool, Value::bool(text == "true"))
            }
            TokenKind::Word if !words::is_keyword(text) => return self.name_or_call(),
            _ if self.accept("(") => {
                let mut inner = self.expression()?;
                self.expect(")")?;
                inner.span = start.to(self.previous());
                return Ok(inner);
            }
            _ => return Err(self.expected("an expression")),
        };
        self.advance();
        self.node(literal, start, Vec::new())
    }

    fn number(&self) -> Checked<Kind> {
        let span = self.token().span;
        let text = self.text(span);
        let message = match literal::number(text) {
            Ok((ty, value)) => return Ok(Kind::Literal(ty, value)),
            Err(Fault::Malformed) => format!("`{text}` is not a valid number"),
            Err(Fault::OutOfRange(ty)) => format!("`{text}` does not fit in `{ty}`"),
            Err(Fault::Inexact(ty)) => format!("`{ty}` cannot hold `{text}` exactly"),
        };
        Err(error(span, message))
    }

    fn name_or_call(&mut self) -> Checked<Expression> {
        let name = self.templated_name()?;
        if !self.accept("(") {
            return Ok(name);
        }
        let start = name.span;
        let mut operands = self.list(")", Self::expression)?;
        operands.insert(0, name);
        self.node(Kind::Call(self.severities), start, operands)
    }

    /// Parses a name with its modules and its template arguments, which is also how a type is written.
    pub(super) fn templated_name(&mut self) -> Checked<Expression> {
        let start = self.token().span;
        let mut modules = Vec::new();
        self.module_segments(&mut modules)?;
        let name = self.name()?;
        let kind = match self.scopes.find(self.text(name)).filter(|_| modules.is_empty()) {
            Some(local) => Kind::Local(local),
            None => {
                self.module.paths.push(Path { modules, name });
                Kind::Global(self.module.paths.len() - 1)
            }
        };
        let arguments = self.template_list()?;
        self.node(kind, start, arguments)
    }

    /// Parses a template list, if there is one.
    pub(super) fn template_list(&mut self) -> Checked<Vec<Expression>> {
        let mut arguments = Vec::new();
        if !self.accept_kind(TokenKind::TemplateStart) {
            return Ok(arguments);
        }
        loop {
            arguments.push(self.expression()?);
            let has_comma = self.accept(",");
            if self.accept_kind(TokenKind::TemplateEnd) {
                return Ok(arguments);
            }
            if !has_comma {
                return Err(self.expected("`,` or `>`"));
            }
        }
    }
}
