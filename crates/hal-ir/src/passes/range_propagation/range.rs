//! Interval arithmetic: the values that an integer or a `bool` can have, and what operations make of them.

use crate::ir::{Op, Scalar, Value};

/// An interval that includes both its ends, and is never empty. The range of a float means nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Range {
    pub(super) min: i128,
    pub(super) max: i128,
}

impl Range {
    pub(super) const fn new(min: i128, max: i128) -> Self {
        Self { min, max }
    }

    /// Every value of a type.
    pub(super) fn full(scalar: Scalar) -> Self {
        Self::new(scalar.min_value(), scalar.max_value())
    }

    /// What is known of a value from itself alone: a constant's number, or else its type.
    pub(super) fn of_value(value: Value) -> Self {
        value.as_int().map_or(Self::full(value.scalar()), |number| Self::new(number, number))
    }

    /// Its one value, if it has just one.
    pub(super) fn single(self) -> Option<i128> {
        (self.min == self.max).then_some(self.min)
    }

    pub(super) fn contains(self, other: Self) -> bool {
        self.min <= other.min && other.max <= self.max
    }

    pub(super) fn union(self, other: Self) -> Self {
        Self::new(self.min.min(other.min), self.max.max(other.max))
    }

    /// Ranges with nothing in common meet only in code that never runs, and then `self` stays as it is.
    pub(super) fn intersection(self, other: Self) -> Self {
        let common = Self::new(self.min.max(other.min), self.max.min(other.max));
        if common.min <= common.max { common } else { self }
    }

    /// Jumps to the type's limit at each end that `other` passes, so that a loop's ranges settle soon.
    pub(super) fn widened(self, other: Self, scalar: Scalar) -> Self {
        Self::new(
            if other.min < self.min { scalar.min_value() } else { self.min },
            if other.max > self.max { scalar.max_value() } else { self.max },
        )
    }

    /// The results of an operation on integers or `bool`s. One that may wrap can give anything.
    pub(super) fn of_operation(op: Op, scalar: Scalar, operands: &[Self]) -> Self {
        let full = Self::full(scalar);
        Self::without_wrapping(op, scalar, operands)
            .filter(|&range| full.contains(range))
            .unwrap_or(full)
    }

    /// The same, as if the result had any number of bits.
    fn without_wrapping(op: Op, scalar: Scalar, operands: &[Self]) -> Option<Self> {
        match (op, operands) {
            (Op::Convert | Op::Bitcast, &[same]) => Some(same),
            (Op::Not, &[a]) if scalar == Scalar::Bool => Some(Self::new(1 - a.max, 1 - a.min)),
            (Op::Negate, &[a]) => Some(Self::new(-a.max, -a.min)),
            (Op::LeadingZeros | Op::CountOnes, _) => Some(Self::new(0, 32)),
            (Op::Select, &[_, a, b]) => Some(a.union(b)),
            (_, &[a, b]) => Self::of_binary(op, a, b),
            _ => None,
        }
    }

    fn of_binary(op: Op, a: Self, b: Self) -> Option<Self> {
        // An operation that is monotonic in each operand has its extremes at the corners.
        let corners = |apply: fn(i128, i128) -> Option<i128>| {
            let results = [
                apply(a.min, b.min)?,
                apply(a.min, b.max)?,
                apply(a.max, b.min)?,
                apply(a.max, b.max)?,
            ];
            Some(Self::new(*results.iter().min()?, *results.iter().max()?))
        };
        let truth = |always: bool, never: bool| Some(Self::new(always.into(), (!never).into()));
        let are_equal = a == b && a.single().is_some();
        let are_disjoint = a.max < b.min || b.max < a.min;
        let is_shift_count = Self::new(0, 63).contains(b);
        match op {
            Op::Add => corners(i128::checked_add),
            Op::Subtract => corners(i128::checked_sub),
            Op::Multiply => corners(i128::checked_mul),
            Op::Divide if b.min > 0 => corners(i128::checked_div),
            Op::ShiftLeft if is_shift_count => corners(|a, b| a.checked_mul(1 << b)),
            Op::ShiftRight if is_shift_count => corners(|a, b| Some(a >> b)),
            Op::Min => corners(|a, b| Some(a.min(b))),
            Op::Max => corners(|a, b| Some(a.max(b))),
            Op::Less => truth(a.max < b.min, a.min >= b.max),
            Op::LessEqual => truth(a.max <= b.min, a.min > b.max),
            Op::Equal => truth(are_equal, are_disjoint),
            Op::NotEqual => truth(are_disjoint, are_equal),
            Op::Remainder if a.min >= 0 && b.min > 0 => Some(Self::new(0, a.max.min(b.max - 1))),
            Op::And => {
                let masks = [a, b].into_iter().filter(|operand| operand.min >= 0);
                Some(Self::new(0, masks.map(|mask| mask.max).min()?))
            }
            Op::Or | Op::Xor if a.min >= 0 && b.min >= 0 => {
                let all_bits = (a.max.max(b.max) as u128 + 1).next_power_of_two() - 1;
                Some(Self::new(0, all_bits as i128))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fold::fold;

    #[test]
    fn every_result_lies_in_the_range_that_was_worked_out() {
        use Op::*;
        let types = [Scalar::I32, Scalar::U32, Scalar::I64, Scalar::U64];
        let ops = [
            Add, Subtract, Multiply, Divide, Remainder, And, Or, Xor, Min, Max, ShiftLeft,
            ShiftRight, Less, LessEqual, Equal, NotEqual, Negate, Not, Convert,
        ];
        let mut random = fastrand::Rng::with_seed(9);
        let mut narrower = 0;
        for _ in 0..200_000 {
            let of = types[random.usize(..4)];
            let op = ops[random.usize(..ops.len())];
            let mut operand = |scalar: Scalar, max_bits: u32| {
                let mut numbers = [(); 3].map(|()| {
                    let number = random.i128(..) >> (128 - random.u32(1..=max_bits));
                    let number = if max_bits < 8 { number & 31 } else { number };
                    Value::int(scalar, number).as_int().unwrap()
                });
                numbers.sort();
                (Range::new(numbers[0], numbers[2]), Value::int(scalar, numbers[random.usize(..3)]))
            };
            let first = operand(of, 66);
            let (scalar, operands) = match op {
                ShiftLeft | ShiftRight => (of, vec![first, operand(Scalar::U32, 6)]),
                Less | LessEqual | Equal | NotEqual => (Scalar::Bool, vec![first, operand(of, 8)]),
                Negate | Not => (of, vec![first]),
                Convert => (types[random.usize(..4)], vec![first]),
                _ => (of, vec![first, operand(of, 66)]),
            };
            let (ranges, values): (Vec<_>, Vec<_>) = operands.into_iter().unzip();
            let Some(result) = fold(op, scalar.into(), &values) else { continue };
            let range = Range::of_operation(op, scalar, &ranges);
            assert!(range.contains(Range::of_value(result)), "{op:?} of {ranges:?} is {range:?}");
            narrower += usize::from(range != Range::full(scalar));
        }
        assert!(narrower > 50_000, "only {narrower} ranges said anything");
    }
}
