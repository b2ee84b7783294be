//! Numbers and constant expressions.

use super::lexer::Kind;
use super::{Parsed, Parser};
use crate::PtxBugClass::InvalidSyntax;
use crate::finding::quoted;
use crate::ir::Constant;

#[derive(Clone, Copy)]
enum Value {
    /// With whether it is unsigned.
    Int(i64, bool),
    Double(f64),
    /// An exact `f32`, which takes part in no arithmetic.
    Single(u32),
}

/// The commonest kind of number, of which tables have millions.
#[inline]
fn small_decimal(text: &str) -> Option<i64> {
    let is_plain = text.len() <= 18 && (text.len() == 1 || !text.starts_with('0'));
    text.bytes().try_fold(is_plain.then_some(0)?, |value, digit| {
        digit.is_ascii_digit().then(|| value * 10 + i64::from(digit - b'0'))
    })
}

fn literal(text: &str) -> Option<Value> {
    if let Some(value) = small_decimal(text) {
        return Some(Value::Int(value, false));
    }
    let (digits, is_unsigned) =
        text.strip_suffix('U').map_or((text, false), |digits| (digits, true));
    let integer = |digits: &str, radix: u32| {
        let mut value = 0u128;
        for digit in digits.chars() {
            value = value.wrapping_mul(radix.into()).wrapping_add(digit.to_digit(radix)?.into());
            // The assembler drops the high bits, unless a decimal has more digits than any u64.
            (radix != 10 || value < 10u128.pow(20)).then_some(())?;
        }
        let value = value as i64;
        (!digits.is_empty()).then_some(Value::Int(value, is_unsigned || value < 0))
    };
    match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => integer(&digits[2..], 16),
        [b'0', b'b' | b'B', ..] => integer(&digits[2..], 2),
        [b'0', b'f' | b'F', ..] if text.len() == 10 => {
            u32::from_str_radix(&text[2..], 16).ok().map(Value::Single)
        }
        [b'0', b'd' | b'D', ..] if text.len() == 18 => {
            u64::from_str_radix(&text[2..], 16).ok().map(|bits| Value::Double(f64::from_bits(bits)))
        }
        bytes if bytes.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E')) => {
            text.parse().ok().map(Value::Double)
        }
        [b'0', ..] => integer(digits, 8),
        _ => integer(digits, 10),
    }
}

/// How tightly a binary operator binds.
#[inline]
fn precedence(operator: Kind) -> Option<u8> {
    Some(match operator {
        Kind::Symbol(b'*' | b'/' | b'%') => 10,
        Kind::Symbol(b'+' | b'-') => 9,
        Kind::Doubled(b'<') | Kind::Doubled(b'>') => 8,
        Kind::Symbol(b'<' | b'>') | Kind::WithEquals(b'<' | b'>') => 7,
        Kind::Doubled(b'=') | Kind::WithEquals(b'!') => 6,
        Kind::Symbol(b'&') => 5,
        Kind::Symbol(b'^') => 4,
        Kind::Symbol(b'|') => 3,
        Kind::Doubled(b'&') => 2,
        Kind::Doubled(b'|') => 1,
        _ => return None,
    })
}

fn truth(holds: bool) -> Value {
    Value::Int(holds.into(), false)
}

fn compare<T: PartialOrd>(operator: Kind, a: T, b: T) -> Option<Value> {
    Some(truth(match operator {
        Kind::Symbol(b'<') => a < b,
        Kind::Symbol(b'>') => a > b,
        Kind::WithEquals(b'<') => a <= b,
        Kind::WithEquals(b'>') => a >= b,
        Kind::Doubled(b'=') => a == b,
        Kind::WithEquals(b'!') => a != b,
        _ => return None,
    }))
}

fn apply(operator: Kind, left: Value, right: Value) -> Result<Value, &'static str> {
    const MISMATCH: &str = "this operator does not take these operands";
    let (a, b, is_left_unsigned, is_unsigned) = match (left, right) {
        (Value::Int(a, left), Value::Int(b, right)) => (a, b, left, left || right),
        (Value::Double(a), Value::Double(b)) => {
            return Ok(Value::Double(match operator {
                Kind::Symbol(b'*') => a * b,
                Kind::Symbol(b'/') => a / b,
                Kind::Symbol(b'+') => a + b,
                Kind::Symbol(b'-') => a - b,
                _ => return compare(operator, a, b).ok_or(MISMATCH),
            }));
        }
        _ => return Err(MISMATCH),
    };
    Ok(match operator {
        Kind::Symbol(b'/' | b'%') if b == 0 => return Err("this divides by zero"),
        Kind::Symbol(b'*') => Value::Int(a.wrapping_mul(b), is_unsigned),
        Kind::Symbol(b'/') if is_unsigned => Value::Int((a as u64 / b as u64) as i64, true),
        Kind::Symbol(b'/') => Value::Int(a.wrapping_div(b), false),
        Kind::Symbol(b'%') => Value::Int((a as u64 % b as u64) as i64, false),
        Kind::Symbol(b'+') => Value::Int(a.wrapping_add(b), is_unsigned),
        Kind::Symbol(b'-') => Value::Int(a.wrapping_sub(b), is_unsigned),
        Kind::Doubled(b'<') => Value::Int(a.wrapping_shl(b as u32), is_left_unsigned),
        Kind::Doubled(b'>') if is_left_unsigned => {
            Value::Int((a as u64).wrapping_shr(b as u32) as i64, true)
        }
        Kind::Doubled(b'>') => Value::Int(a.wrapping_shr(b as u32), false),
        Kind::Symbol(b'&') => Value::Int(a & b, true),
        Kind::Symbol(b'^') => Value::Int(a ^ b, true),
        Kind::Symbol(b'|') => Value::Int(a | b, true),
        Kind::Doubled(b'&') => truth(a != 0 && b != 0),
        Kind::Doubled(b'|') => truth(a != 0 || b != 0),
        _ if is_unsigned => compare(operator, a as u64, b as u64).ok_or(MISMATCH)?,
        _ => compare(operator, a, b).ok_or(MISMATCH)?,
    })
}

impl Parser<'_> {
    #[inline]
    pub(super) fn constant(&mut self) -> Parsed<Constant> {
        if self.token.kind == Kind::Number
            && self.lexer.is_at_separator()
            && let Some(value) = small_decimal(self.text())
        {
            self.advance();
            return Ok(Constant::Int(value));
        }
        Ok(match self.conditional()? {
            Value::Int(value, _) => Constant::Int(value),
            Value::Double(value) => Constant::Double(value),
            Value::Single(bits) => Constant::Single(bits),
        })
    }

    pub(super) fn integer(&mut self) -> Parsed<i64> {
        let start = self.token.span;
        match self.conditional()? {
            Value::Int(value, _) => Ok(value),
            _ => Err(self.error(InvalidSyntax, self.since(start), "expected an integer")),
        }
    }

    /// A plain number, where no expression may stand.
    pub(super) fn natural(&mut self) -> Parsed<u64> {
        match (self.token.kind, literal(self.text())) {
            (Kind::Number, Some(Value::Int(value, _))) => {
                self.advance();
                Ok(value as u64)
            }
            _ => Err(self.expected("a whole number")),
        }
    }

    fn conditional(&mut self) -> Parsed<Value> {
        let condition = self.binary(1)?;
        let Value::Int(holds, _) = condition else { return Ok(condition) };
        if !self.eat(b'?') {
            return Ok(condition);
        }
        let then = self.nested(Self::conditional)?;
        self.expect(b':')?;
        let otherwise = self.nested(Self::conditional)?;
        Ok(if holds != 0 { then } else { otherwise })
    }

    fn binary(&mut self, loosest: u8) -> Parsed<Value> {
        let mut left = self.unary()?;
        while let Some(level) = precedence(self.token.kind).filter(|&level| level >= loosest) {
            let operator = self.advance();
            let right = self.binary(level + 1)?;
            left = apply(operator.kind, left, right)
                .map_err(|why| self.error(InvalidSyntax, operator.span, why))?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed<Value> {
        let token = self.token;
        let operator = match token.kind {
            Kind::Number => {
                let text = self.text();
                self.advance();
                return literal(text).ok_or_else(|| {
                    self.error(
                        InvalidSyntax,
                        token.span,
                        format!("{} is not a number", quoted(text)),
                    )
                });
            }
            Kind::Name if self.text() == "WARP_SZ" => {
                self.advance();
                return Ok(Value::Int(32, false));
            }
            Kind::Symbol(operator @ (b'+' | b'-' | b'!' | b'~' | b'(')) => operator,
            _ => return Err(self.expected("a constant")),
        };
        self.advance();
        let cast = ["s64", "u64"].into_iter().position(|ty| operator == b'(' && self.eat_word(ty));
        if operator == b'(' && cast.is_none() {
            let value = self.nested(Self::conditional)?;
            return self.expect(b')').map(|()| value);
        }
        cast.map_or(Ok(()), |_| self.expect(b')'))?;
        Ok(match (operator, self.nested(Self::unary)?) {
            (b'(', Value::Int(value, _)) => Value::Int(value, cast == Some(1)),
            (b'+', value @ (Value::Int(..) | Value::Double(_))) => value,
            (b'-', Value::Int(value, is_unsigned)) => Value::Int(value.wrapping_neg(), is_unsigned),
            (b'-', Value::Double(value)) => Value::Double(-value),
            (b'!', Value::Int(value, _)) => truth(value == 0),
            (b'~', Value::Int(value, _)) => Value::Int(!value, true),
            _ => {
                return Err(self.error(
                    InvalidSyntax,
                    token.span,
                    "this operator does not take this operand",
                ));
            }
        })
    }
}
