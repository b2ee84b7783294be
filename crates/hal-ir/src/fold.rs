//! Constant folding: operations whose result is a constant, or one of their operands.

use crate::ir::{Op, Scalar, Type, Value};

/// The result of an operation, if that needs no statement. Floats are left alone, so that the device
/// rounds each operation.
pub fn fold(op: Op, ty: Type, operands: &[Value]) -> Option<Value> {
    let Type::Scalar(scalar) = ty else { return None };
    match (op, operands) {
        (Op::Convert | Op::Bitcast, &[same]) if same.ty == ty => Some(same),
        (Op::Convert | Op::Bitcast, &[value]) if !scalar.is_float() => {
            Some(Value::int(scalar, value.as_int()?))
        }
        (Op::Not, &[value]) if scalar == Scalar::Bool => Some(Value::bool(!value.as_bool()?)),
        (Op::Not, &[value]) => Some(Value::int(scalar, !value.as_int()?)),
        (Op::Negate, &[value]) => Some(Value::int(scalar, -value.as_int()?)),
        (Op::Select, &[condition, accept, reject]) => {
            Some(if condition.as_bool()? { accept } else { reject })
        }
        (_, &[left, right]) if !left.scalar().is_float() => match (left.as_int(), right.as_int()) {
            (Some(a), Some(b)) => Some(Value::int(scalar, of_constants(op, a, b)?)),
            _ => by_identity(op, left, right),
        },
        _ => None,
    }
}

fn of_constants(op: Op, a: i128, b: i128) -> Option<i128> {
    Some(match op {
        Op::Add => a + b,
        Op::Subtract => a - b,
        Op::Multiply => a.wrapping_mul(b),
        Op::Divide => a.checked_div(b)?,
        Op::Remainder => a.checked_rem(b)?,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Min => a.min(b),
        Op::Max => a.max(b),
        Op::Equal => (a == b).into(),
        Op::NotEqual => (a != b).into(),
        Op::Less => (a < b).into(),
        Op::LessEqual => (a <= b).into(),
        Op::ShiftLeft if (0..64).contains(&b) => a << b,
        Op::ShiftRight if (0..64).contains(&b) => a >> b,
        _ => return None,
    })
}

/// Applies identities such as `x + 0 = x` and `x * 0 = 0`.
fn by_identity(op: Op, left: Value, right: Value) -> Option<Value> {
    use Op::{Add, And, Divide, Multiply, Or, ShiftLeft, ShiftRight, Subtract, Xor};
    let is_logical = left.ty == Scalar::Bool;
    match (op, left.as_int(), right.as_int()) {
        (And | Multiply, Some(0), _) => Some(left),
        (And | Multiply, _, Some(0)) => Some(right),
        (Add | Or | Xor, Some(0), _) | (Multiply, Some(1), _) => Some(right),
        (Add | Subtract | Or | Xor | ShiftLeft | ShiftRight, _, Some(0)) => Some(left),
        (Multiply | Divide, _, Some(1)) => Some(left),
        (And, Some(1), _) | (Or, _, Some(1)) if is_logical => Some(right),
        (And, _, Some(1)) | (Or, Some(1), _) if is_logical => Some(left),
        _ => None,
    }
}
