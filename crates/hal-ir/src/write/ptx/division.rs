//! Unsigned division by a constant, for which `ptxas` would compute a reciprocal at run time.

use super::Writer;
use crate::ir::{Op, Scalar};

/// A quotient is the upper word of a product, shifted right. This is Granlund and Montgomery's method.
#[derive(Clone, Copy)]
struct Reciprocal {
    /// It may have 33 bits.
    multiplier: u64,
    shift: u32,
}

impl Reciprocal {
    /// That of a divisor which is no power of two.
    fn of(divisor: u32) -> Self {
        let divisor = u128::from(divisor);
        let with_shift = |shift: u32| Self {
            multiplier: (1u128 << (32 + shift)).div_ceil(divisor) as u64,
            shift,
        };
        let least = with_shift(divisor.ilog2());
        let excess = u128::from(least.multiplier) * divisor - (1 << (32 + least.shift));
        if excess <= 1 << least.shift { least } else { with_shift(least.shift + 1) }
    }
}

impl Writer<'_> {
    /// Computes [`Op::Divide`] or [`Op::Remainder`] of a `u32`, by a divisor above zero.
    pub(super) fn divide_by_constant(&mut self, op: Op, dividend: &str, divisor: u32) -> String {
        let mut apply =
            |opcode: &str, left: &str, right: &str| self.pure(Scalar::U32, opcode, &[left, right]);
        if divisor.is_power_of_two() {
            let (opcode, operand) = if op == Op::Divide {
                ("shr.u32", divisor.ilog2())
            } else {
                ("and.b32", divisor - 1)
            };
            return apply(opcode, dividend, &operand.to_string());
        }
        let Reciprocal { multiplier, mut shift } = Reciprocal::of(divisor);
        let mut upper = apply("mul.hi.u32", dividend, &format!("{:#x}", multiplier as u32));
        if multiplier > u32::MAX.into() {
            // The 33rd bit adds the dividend itself. Halving first keeps that sum within a word.
            let rest = apply("sub.u32", dividend, &upper);
            let half = apply("shr.u32", &rest, "1");
            upper = apply("add.u32", &half, &upper);
            shift -= 1;
        }
        let quotient = apply("shr.u32", &upper, &shift.to_string());
        if op == Op::Divide {
            return quotient;
        }
        let taken = apply("mul.lo.u32", &quotient, &divisor.to_string());
        apply("sub.u32", dividend, &taken)
    }
}

#[cfg(test)]
mod tests {
    use super::Reciprocal;

    #[test]
    fn the_quotient_is_exact_on_both_sides_of_the_last_multiple() {
        let large = [641, 6_700_417, (1 << 31) - 1, (1 << 31) + 1, u32::MAX - 1, u32::MAX];
        for divisor in (3..5000).chain(large).filter(|it: &u32| !it.is_power_of_two()) {
            let Reciprocal { multiplier, shift } = Reciprocal::of(divisor);
            let last = u32::MAX / divisor * divisor;
            for dividend in [0, divisor - 1, divisor, last - 1, last, u32::MAX] {
                let quotient = (u128::from(dividend) * u128::from(multiplier)) >> (32 + shift);
                assert_eq!(quotient, (dividend / divisor).into(), "{dividend} / {divisor}");
            }
        }
    }
}
