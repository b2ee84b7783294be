//! Expansion of the conversions of `bf16` into operations on its bits, which are the upper half of an `f32`'s.

use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{Kernel, Op, Scalar, Statement, Value};
use crate::rewrite::{Rewriter, rewrite};

const QUIET_NAN: u32 = 0x7fff;

/// If the target rounds for itself, only widening is expanded, since that is a shift everywhere.
pub(super) fn run(kernel: &mut Kernel, target_rounds: bool) {
    rewrite(kernel, |code, statement| match statement {
        Statement::Compute { result, op: Op::Convert, ref operands }
            if operands[0].ty == Scalar::Bf16 =>
        {
            let bits = code.bits_of(operands[0]);
            let bits = code.shift_by(Op::ShiftLeft, bits, 16);
            let wide = code.bitcast(bits, Scalar::F32);
            code.replace(result, wide);
        }
        Statement::Compute { result, op: Op::Convert, ref operands }
            if result.ty == Scalar::Bf16 && !target_rounds =>
        {
            let rounded = round(code, operands[0]);
            code.replace(result, rounded);
        }
        other => code.push(other),
    });
}

/// Rounds to the nearest, and to even from halfway. A carry out of the fraction gives the next exponent.
fn round(code: &mut Rewriter<'_>, wide: Value) -> Value {
    let bits = code.bits_of(wide);
    let upper = code.shift_by(Op::ShiftRight, bits, 16);
    let is_odd = code.and(upper, Value::uint(1));
    let bias = code.add(is_odd, Value::uint(0x7fff));
    let biased = code.add(bits, bias);
    let rounded = code.shift_by(Op::ShiftRight, biased, 16);
    let magnitude = code.and(bits, Value::uint(0x7fff_ffff));
    let is_nan = code.less(Value::uint(f32::INFINITY.to_bits()), magnitude);
    let result = code.select(is_nan, Value::uint(QUIET_NAN), rounded);
    code.with_bits(result, Scalar::Bf16)
}

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use super::run;

    #[test]
    fn widening_is_a_shift_and_rounding_is_left_to_a_target_that_has_it() {
        check(
            |kernel| run(kernel, true),
            "
            fn f(%narrow: bf16) -> (bf16) {
                %wide: f32 = convert %narrow
                %again: bf16 = convert %wide
                return %again
            }
            fn main() {}",
            "
            fn f(%narrow: bf16) -> (bf16) {
                %0: u16 = bitcast %narrow
                %1: u32 = convert %0
                %2: u32 = shift_left %1, 16u32
                %wide: f32 = bitcast %2
                %again: bf16 = convert %wide
                return %again
            }
            fn main() {}",
        );
    }
}
