//! The values of constant expressions: their literals and their operators.
//!
//! The rules are those of "Constant Expression Evaluation" in the PTX ISA, and are close to C's.

use super::lexer::TokenKind::{self, Doubled, Punct, WithEquals};

#[derive(Clone, Copy)]
pub(super) enum Value {
    /// An `.s64` or a `.u64`.
    Int {
        bits: i64,
        is_unsigned: bool,
    },
    Double(f64),
    /// The bits of an exact `f32`, which takes part in no arithmetic.
    Single(u32),
}

/// Why an operator gives no value.
#[derive(Debug, thiserror::Error)]
pub(super) enum EvaluationError {
    #[error("this operator does not take this operand")]
    WrongOperand,
    #[error("this operator does not take these operands")]
    WrongOperands,
    #[error("this divides by zero")]
    DivisionByZero,
}

impl Value {
    pub(super) fn signed(bits: i64) -> Self {
        Self::Int { bits, is_unsigned: false }
    }

    fn unsigned(bits: i64) -> Self {
        Self::Int { bits, is_unsigned: true }
    }

    fn boolean(holds: bool) -> Self {
        Self::signed(holds.into())
    }

    /// Reads a number in any of its notations.
    pub(super) fn from_literal(text: &str) -> Option<Self> {
        if let Some(value) = small_decimal(text) {
            return Some(Self::signed(value));
        }
        match text.as_bytes() {
            [b'0', b'x' | b'X', ..] => integer_literal(&text[2..], 16),
            [b'0', b'b' | b'B', ..] => integer_literal(&text[2..], 2),
            [b'0', b'f' | b'F', digits @ ..] if digits.len() == 8 => {
                u32::from_str_radix(&text[2..], 16).ok().map(Self::Single)
            }
            [b'0', b'd' | b'D', digits @ ..] if digits.len() == 16 => {
                u64::from_str_radix(&text[2..], 16).ok().map(f64::from_bits).map(Self::Double)
            }
            _ if text.contains(['.', 'e', 'E']) => text.parse().ok().map(Self::Double),
            [b'0', ..] => integer_literal(text, 8),
            _ => integer_literal(text, 10),
        }
    }
}

/// Reads a decimal integer that cannot overflow. This is quick, since a table may have millions.
#[inline]
pub(super) fn small_decimal(text: &str) -> Option<i64> {
    let is_octal = text.len() > 1 && text.starts_with('0');
    if text.len() > 18 || is_octal {
        return None;
    }
    text.bytes().try_fold(0, |value, digit| {
        digit.is_ascii_digit().then(|| value * 10 + i64::from(digit - b'0'))
    })
}

/// Reads digits, and perhaps the suffix `U`.
fn integer_literal(text: &str, radix: u32) -> Option<Value> {
    let has_suffix = text.ends_with('U');
    let digits = text.strip_suffix('U').unwrap_or(text);
    if digits.is_empty() {
        return None;
    }
    let mut value = 0u128;
    for digit in digits.chars() {
        value = value.wrapping_mul(radix.into()).wrapping_add(digit.to_digit(radix)?.into());
        // The assembler drops the high bits, unless a decimal has more digits than any `u64`.
        if radix == 10 && value >= 10u128.pow(20) {
            return None;
        }
    }
    let bits = value as i64;
    Some(Value::Int { bits, is_unsigned: has_suffix || bits < 0 })
}

#[derive(Clone, Copy)]
pub(super) enum UnaryOperator {
    Plus,
    Minus,
    LogicalNot,
    Complement,
    /// `(.s64)` or `(.u64)`.
    Cast {
        is_unsigned: bool,
    },
}

impl UnaryOperator {
    pub(super) fn apply(self, operand: Value) -> Result<Value, EvaluationError> {
        Ok(match (self, operand) {
            (Self::Plus, Value::Int { .. } | Value::Double(_)) => operand,
            (Self::Minus, Value::Int { bits, is_unsigned }) => {
                Value::Int { bits: bits.wrapping_neg(), is_unsigned }
            }
            (Self::Minus, Value::Double(value)) => Value::Double(-value),
            (Self::LogicalNot, Value::Int { bits, .. }) => Value::boolean(bits == 0),
            (Self::Complement, Value::Int { bits, .. }) => Value::unsigned(!bits),
            (Self::Cast { is_unsigned }, Value::Int { bits, .. }) => {
                Value::Int { bits, is_unsigned }
            }
            _ => return Err(EvaluationError::WrongOperand),
        })
    }
}

/// How tightly a binary operator binds, from 1. It is `None` for any other token.
#[inline]
pub(super) fn precedence(operator: TokenKind) -> Option<u8> {
    Some(match operator {
        Punct(b'*' | b'/' | b'%') => 10,
        Punct(b'+' | b'-') => 9,
        Doubled(b'<' | b'>') => 8,
        Punct(b'<' | b'>') | WithEquals(b'<' | b'>') => 7,
        Doubled(b'=') | WithEquals(b'!') => 6,
        Punct(b'&') => 5,
        Punct(b'^') => 4,
        Punct(b'|') => 3,
        Doubled(b'&') => 2,
        Doubled(b'|') => 1,
        _ => return None,
    })
}

/// Applies a binary operator. Both operands must be integers, or both doubles.
pub(super) fn apply_binary(
    operator: TokenKind,
    left: Value,
    right: Value,
) -> Result<Value, EvaluationError> {
    if let (Value::Double(a), Value::Double(b)) = (left, right) {
        return Ok(Value::Double(match operator {
            Punct(b'*') => a * b,
            Punct(b'/') => a / b,
            Punct(b'+') => a + b,
            Punct(b'-') => a - b,
            _ => return compare(operator, a, b),
        }));
    }
    let Value::Int { bits: a, is_unsigned: is_left_unsigned } = left else {
        return Err(EvaluationError::WrongOperands);
    };
    let Value::Int { bits: b, is_unsigned: is_right_unsigned } = right else {
        return Err(EvaluationError::WrongOperands);
    };
    let is_unsigned = is_left_unsigned || is_right_unsigned;
    Ok(match operator {
        Punct(b'/' | b'%') if b == 0 => return Err(EvaluationError::DivisionByZero),
        Punct(b'*') => Value::Int { bits: a.wrapping_mul(b), is_unsigned },
        Punct(b'/') if is_unsigned => Value::unsigned((a as u64 / b as u64) as i64),
        Punct(b'/') => Value::signed(a.wrapping_div(b)),
        // Unlike in C, a remainder reads its operands as unsigned, and is signed itself.
        Punct(b'%') => Value::signed((a as u64 % b as u64) as i64),
        Punct(b'+') => Value::Int { bits: a.wrapping_add(b), is_unsigned },
        Punct(b'-') => Value::Int { bits: a.wrapping_sub(b), is_unsigned },
        Doubled(b'<') => {
            Value::Int { bits: a.wrapping_shl(b as u32), is_unsigned: is_left_unsigned }
        }
        Doubled(b'>') if is_left_unsigned => {
            Value::unsigned((a as u64).wrapping_shr(b as u32) as i64)
        }
        Doubled(b'>') => Value::signed(a.wrapping_shr(b as u32)),
        Punct(b'&') => Value::unsigned(a & b),
        Punct(b'^') => Value::unsigned(a ^ b),
        Punct(b'|') => Value::unsigned(a | b),
        Doubled(b'&') => Value::boolean(a != 0 && b != 0),
        Doubled(b'|') => Value::boolean(a != 0 || b != 0),
        _ if is_unsigned => compare(operator, a as u64, b as u64)?,
        _ => compare(operator, a, b)?,
    })
}

fn compare<T: PartialOrd>(operator: TokenKind, a: T, b: T) -> Result<Value, EvaluationError> {
    Ok(Value::boolean(match operator {
        Punct(b'<') => a < b,
        Punct(b'>') => a > b,
        WithEquals(b'<') => a <= b,
        WithEquals(b'>') => a >= b,
        Doubled(b'=') => a == b,
        WithEquals(b'!') => a != b,
        _ => return Err(EvaluationError::WrongOperands),
    }))
}
