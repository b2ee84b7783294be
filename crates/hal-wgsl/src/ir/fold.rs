//! Operations whose result is a constant, or one of their operands.

use super::{Op, Scalar, Value};

/// Floats are left alone, so that each is rounded by the device.
pub(crate) fn fold(op: Op, ty: Scalar, operands: &[Value]) -> Option<Value> {
    match (op, operands) {
        (Op::Convert | Op::Bitcast, &[same]) if same.ty == ty => Some(same),
        (Op::Convert | Op::Bitcast, &[value]) if !ty.is_float() => {
            Some(Value::int(ty, value.as_int()?))
        }
        (Op::Not, &[value]) if ty == Scalar::Bool => Some(Value::bool(value.as_int()? == 0)),
        (Op::Not, &[value]) => Some(Value::int(ty, !value.as_int()?)),
        (Op::Negate, &[value]) => Some(Value::int(ty, -value.as_int()?)),
        (Op::Select, &[condition, accept, reject]) => {
            Some(if condition.as_int()? != 0 { accept } else { reject })
        }
        (_, &[left, right]) if !left.ty.is_float() => match left.as_int().zip(right.as_int()) {
            Some((a, b)) => Some(Value::int(ty, of_constants(op, a, b)?)),
            None => of_one_constant(op, left, right),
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

fn of_one_constant(op: Op, left: Value, right: Value) -> Option<Value> {
    let is_logical = left.ty == Scalar::Bool;
    match (op, left.as_int(), right.as_int()) {
        (Op::And | Op::Multiply, Some(0), _) => Some(left),
        (Op::And | Op::Multiply, _, Some(0)) => Some(right),
        (Op::Add | Op::Or | Op::Xor, Some(0), _) | (Op::Multiply, Some(1), _) => Some(right),
        (
            Op::Add | Op::Subtract | Op::Or | Op::Xor | Op::ShiftLeft | Op::ShiftRight,
            _,
            Some(0),
        )
        | (Op::Multiply | Op::Divide, _, Some(1)) => Some(left),
        (Op::And, Some(1), _) | (Op::Or, _, Some(1)) if is_logical => Some(right),
        (Op::And, _, Some(1)) | (Op::Or, Some(1), _) if is_logical => Some(left),
        _ => None,
    }
}
