//! Constant expressions, which are evaluated as they are read.

use super::lexer::TokenKind;
use super::value::{self, UnaryOperator, Value};
use super::{Parsed, Parser};
use crate::finding::quoted;
use crate::ir::Constant;
use crate::report::PtxBugClass::InvalidSyntax;

impl Parser<'_> {
    /// Reads an expression of any type.
    #[inline]
    pub(super) fn constant(&mut self) -> Parsed<Constant> {
        // Most constants are one small number, which needs no descent through the grammar.
        if self.token.kind == TokenKind::Number
            && self.lexer.is_at_separator()
            && let Some(value) = value::small_decimal(self.text())
        {
            self.advance();
            return Ok(Constant::Int(value));
        }
        Ok(match self.conditional()? {
            Value::Int { bits, .. } => Constant::Int(bits),
            Value::Double(value) => Constant::Double(value),
            Value::Single(bits) => Constant::Single(bits),
        })
    }

    /// Reads an expression whose value is an integer.
    pub(super) fn integer(&mut self) -> Parsed<i64> {
        let start = self.token.span;
        match self.conditional()? {
            Value::Int { bits, .. } => Ok(bits),
            _ => Err(self.error(InvalidSyntax, self.since(start), "expected an integer")),
        }
    }

    /// Reads one integer with no sign, where no expression may stand.
    pub(super) fn integer_literal(&mut self) -> Parsed<u64> {
        if self.token.kind == TokenKind::Number
            && let Some(Value::Int { bits, .. }) = Value::from_literal(self.text())
        {
            self.advance();
            return Ok(bits as u64);
        }
        Err(self.expected("a whole number"))
    }

    /// The same for a count. One that does not fit is `u32::MAX`, which is above every limit.
    pub(super) fn saturated_integer_literal(&mut self) -> Parsed<u32> {
        Ok(self.integer_literal()?.try_into().unwrap_or(u32::MAX))
    }

    /// Reads a whole expression, which may be `condition ? a : b`.
    fn conditional(&mut self) -> Parsed<Value> {
        let first = self.binary(1)?;
        let Value::Int { bits: condition, .. } = first else { return Ok(first) };
        if !self.eat(b'?') {
            return Ok(first);
        }
        let if_true = self.nested(Self::conditional)?;
        self.expect(b':')?;
        let if_false = self.nested(Self::conditional)?;
        Ok(if condition != 0 { if_true } else { if_false })
    }

    /// Reads the operators that bind at least as tightly as `min_precedence`, by precedence climbing.
    fn binary(&mut self, min_precedence: u8) -> Parsed<Value> {
        let mut left = self.unary()?;
        while let Some(precedence) = value::precedence(self.token.kind)
            && precedence >= min_precedence
        {
            let operator = self.advance();
            let right = self.binary(precedence + 1)?;
            left = value::apply_binary(operator.kind, left, right)
                .map_err(|error| self.error(InvalidSyntax, operator.span, error.to_string()))?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed<Value> {
        let TokenKind::Punct(character @ (b'+' | b'-' | b'!' | b'~' | b'(')) = self.token.kind
        else {
            return self.primary();
        };
        let span = self.advance().span;
        let operator = match character {
            b'+' => UnaryOperator::Plus,
            b'-' => UnaryOperator::Minus,
            b'!' => UnaryOperator::LogicalNot,
            b'~' => UnaryOperator::Complement,
            _ if matches!(self.keyword(), "s64" | "u64") => {
                let is_unsigned = self.keyword() == "u64";
                self.advance();
                self.expect(b')')?;
                UnaryOperator::Cast { is_unsigned }
            }
            _ => {
                let value = self.nested(Self::conditional)?;
                self.expect(b')')?;
                return Ok(value);
            }
        };
        let operand = self.nested(Self::unary)?;
        operator.apply(operand).map_err(|error| self.error(InvalidSyntax, span, error.to_string()))
    }

    fn primary(&mut self) -> Parsed<Value> {
        let text = self.text();
        if text == "WARP_SZ" {
            self.advance();
            return Ok(Value::signed(32));
        }
        if self.token.kind != TokenKind::Number {
            return Err(self.expected("a constant"));
        }
        let span = self.advance().span;
        Value::from_literal(text).ok_or_else(|| {
            self.error(InvalidSyntax, span, format!("{} is not a number", quoted(text)))
        })
    }
}
