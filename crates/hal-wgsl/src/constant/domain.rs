//! The operands that WGSL refuses as soon as they are known, even if the other operands are not.

use hal_ir::{Scalar, Value};

use crate::operation::{BinaryOperator as B, NumericFunction as F, Operation};
use crate::types::ScalarType;

/// Checks one component of each operand, where it is known. The operation computes in `scalar`.
pub(super) fn check(
    operation: Operation,
    scalar: ScalarType,
    operands: &[Option<Value>],
) -> Result<(), String> {
    let integer = |at: usize| operands.get(at).copied().flatten()?.as_int();
    let float = |at: usize| operands.get(at).copied().flatten()?.as_float();
    let width = i128::from(scalar.ir().bits());
    let is_signed = scalar.ir().is_signed();
    let fault = match operation {
        Operation::Binary(B::Divide | B::Remainder) => match (integer(0), integer(1)) {
            (_, Some(0)) => "this divides by zero".into(),
            (Some(dividend), Some(-1)) if is_signed && dividend == scalar.ir().min_value() => {
                format!("dividing {dividend} by -1 overflows")
            }
            _ => return Ok(()),
        },
        Operation::Binary(shift @ (B::ShiftLeft | B::ShiftRight)) => match (integer(0), integer(1))
        {
            (_, Some(count)) if count >= width && !scalar.is_abstract() => {
                format!("the shift count {count} is not below the {width} bits of `{scalar}`")
            }
            (Some(value), Some(count))
                if shift == B::ShiftLeft && loses_bits(scalar, value, count) =>
            {
                format!("shifting {value} left by {count} overflows `{scalar}`")
            }
            _ => return Ok(()),
        },
        Operation::Function(F::Clamp) => {
            let is_reversed = integer(1).zip(integer(2)).is_some_and(|(low, high)| low > high)
                || float(1).zip(float(2)).is_some_and(|(low, high)| low > high);
            if !is_reversed {
                return Ok(());
            }
            "the lower bound of `clamp` is above its upper bound".into()
        }
        Operation::Function(F::Smoothstep) if float(0).is_some() && float(0) == float(1) => {
            "the edges of `smoothstep` are equal".into()
        }
        Operation::Function(F::ExtractBits | F::InsertBits) => {
            match (integer(operands.len() - 2), integer(operands.len() - 1)) {
                (Some(offset), Some(count)) if offset + count > width => {
                    format!("{count} bits from bit {offset} on pass the {width} of `{scalar}`")
                }
                _ => return Ok(()),
            }
        }
        Operation::Function(F::Ldexp) => match integer(1) {
            Some(exponent) if exponent > max_exponent(scalar.ir()) => {
                format!("the exponent {exponent} is too large for `{scalar}`")
            }
            _ => return Ok(()),
        },
        Operation::Function(F::Pow) => match (float(0), float(1)) {
            (Some(base), Some(exponent)) if base < 0.0 || (base == 0.0 && exponent <= 0.0) => {
                format!("`pow` is not defined for {base} to the power of {exponent}")
            }
            _ => return Ok(()),
        },
        _ => return Ok(()),
    };
    Err(fault)
}

fn loses_bits(scalar: ScalarType, value: i128, count: i128) -> bool {
    let range = scalar.ir().min_value()..=scalar.ir().max_value();
    value != 0 && (count >= 64 || !range.contains(&(value << count)))
}

fn max_exponent(scalar: Scalar) -> i128 {
    match scalar {
        Scalar::F16 => 16,
        Scalar::F32 => 128,
        _ => 1024,
    }
}
