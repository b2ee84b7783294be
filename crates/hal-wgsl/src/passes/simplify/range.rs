//! The values that an integer or a `bool` can have, and what operations make of them.

use crate::ir::{Op, Scalar, Value};

/// Inclusive, and never empty. That of a float means nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Range {
    pub(super) least: i128,
    pub(super) most: i128,
}

impl Range {
    pub(super) const fn new(least: i128, most: i128) -> Self {
        Self { least, most }
    }

    pub(super) fn all(ty: Scalar) -> Self {
        let (least, most) = if ty == Scalar::Bool { (0, 1) } else { ty.range() };
        Self::new(least, most)
    }

    pub(super) fn of_constant(value: Value) -> Self {
        value.as_int().map_or(Self::all(value.ty), |number| Self::new(number, number))
    }

    /// Its one value, if it has just one.
    pub(super) fn single(self) -> Option<i128> {
        (self.least == self.most).then_some(self.least)
    }

    pub(super) fn contains(self, other: Self) -> bool {
        self.least <= other.least && other.most <= self.most
    }

    pub(super) fn union(self, other: Self) -> Self {
        Self::new(self.least.min(other.least), self.most.max(other.most))
    }

    /// Ranges with nothing in common meet only in code that never runs, which learns nothing.
    pub(super) fn within(self, other: Self) -> Self {
        let common = Self::new(self.least.max(other.least), self.most.min(other.most));
        if common.least <= common.most { common } else { self }
    }

    /// Goes to the type's limit at each end that `other` passes, so that a loop settles soon.
    pub(super) fn widened(self, other: Self, ty: Scalar) -> Self {
        let all = Self::all(ty);
        Self::new(
            if other.least < self.least { all.least } else { self.least },
            if other.most > self.most { all.most } else { self.most },
        )
    }

    /// The results of an operation on integers or `bool`s.
    pub(super) fn of(op: Op, ty: Scalar, operands: &[Self]) -> Self {
        let all = Self::all(ty);
        Self::unwrapped(op, ty, operands).filter(|&range| all.contains(range)).unwrap_or(all)
    }

    /// The same, as if the result had any number of bits.
    pub(super) fn unwrapped(op: Op, ty: Scalar, operands: &[Self]) -> Option<Self> {
        match (op, operands) {
            (Op::Convert | Op::Bitcast, &[same]) => Some(same),
            (Op::Not, &[a]) if ty == Scalar::Bool => Some(Self::new(1 - a.most, 1 - a.least)),
            (Op::Negate, &[a]) => Some(Self::new(-a.most, -a.least)),
            (Op::LeadingZeros | Op::CountOnes, _) => Some(Self::new(0, 32)),
            (Op::Select, &[_, a, b]) => Some(a.union(b)),
            (_, &[a, b]) => a.combined(op, b),
            _ => None,
        }
    }

    fn combined(self, op: Op, b: Self) -> Option<Self> {
        let a = self;
        // For what only rises or only falls with each operand.
        let corners = |of: fn(i128, i128) -> Option<i128>| {
            let all = [
                of(a.least, b.least)?,
                of(a.least, b.most)?,
                of(a.most, b.least)?,
                of(a.most, b.most)?,
            ];
            Some(Self::new(*all.iter().min()?, *all.iter().max()?))
        };
        let truth = |always: bool, never: bool| Some(Self::new(always.into(), (!never).into()));
        let (are_same, are_apart) =
            (a == b && a.single().is_some(), a.most < b.least || b.most < a.least);
        let is_count = Self::new(0, 63).contains(b);
        match op {
            Op::Add => corners(i128::checked_add),
            Op::Subtract => corners(i128::checked_sub),
            Op::Multiply => corners(i128::checked_mul),
            Op::Divide if b.least > 0 => corners(i128::checked_div),
            Op::ShiftLeft if is_count => corners(|a, b| a.checked_mul(1 << b)),
            Op::ShiftRight if is_count => corners(|a, b| Some(a >> b)),
            Op::Min => corners(|a, b| Some(a.min(b))),
            Op::Max => corners(|a, b| Some(a.max(b))),
            Op::Less => truth(a.most < b.least, a.least >= b.most),
            Op::LessEqual => truth(a.most <= b.least, a.least > b.most),
            Op::Equal => truth(are_same, are_apart),
            Op::NotEqual => truth(are_apart, are_same),
            Op::Remainder if a.least >= 0 && b.least > 0 => {
                Some(Self::new(0, a.most.min(b.most - 1)))
            }
            Op::And => Some(Self::new(
                0,
                [a, b].iter().filter(|it| it.least >= 0).map(|it| it.most).min()?,
            )),
            Op::Or | Op::Xor if a.least >= 0 && b.least >= 0 => {
                Some(Self::new(0, (a.most.max(b.most) as u128 + 1).next_power_of_two() as i128 - 1))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::fold;

    #[test]
    fn every_result_lies_in_the_range_that_was_worked_out() {
        use Op::*;
        let mut random = fastrand::Rng::with_seed(9);
        let mut narrower = 0;
        for _ in 0..200_000 {
            let types = [Scalar::I32, Scalar::U32, Scalar::I64, Scalar::U64];
            let of = types[random.usize(..4)];
            let ops = [
                Add, Subtract, Multiply, Divide, Remainder, And, Or, Xor, Min, Max, ShiftLeft,
                ShiftRight, Less, LessEqual, Equal, NotEqual, Negate, Not, Convert,
            ];
            let op = ops[random.usize(..ops.len())];
            let mut operand = |ty: Scalar, most_bits: u32| {
                let mut numbers = [(); 3].map(|()| {
                    let number = random.i128(..) >> (128 - random.u32(1..=most_bits));
                    Value::int(ty, if most_bits < 8 { number & 31 } else { number })
                        .as_int()
                        .unwrap()
                });
                numbers.sort();
                (Range::new(numbers[0], numbers[2]), Value::int(ty, numbers[random.usize(..3)]))
            };
            let first = operand(of, 66);
            let (ty, operands) = match op {
                ShiftLeft | ShiftRight => (of, vec![first, operand(Scalar::U32, 6)]),
                Less | LessEqual | Equal | NotEqual => (Scalar::Bool, vec![first, operand(of, 8)]),
                Negate | Not => (of, vec![first]),
                Convert => (types[random.usize(..4)], vec![first]),
                _ => (of, vec![first, operand(of, 66)]),
            };
            let (ranges, values): (Vec<_>, Vec<_>) = operands.into_iter().unzip();
            let Some(result) = fold(op, ty, &values) else { continue };
            let range = Range::of(op, ty, &ranges);
            assert!(
                range.contains(Range::of_constant(result)),
                "{op:?} of {ranges:?} is {range:?}"
            );
            narrower += usize::from(range != Range::all(ty));
        }
        assert!(narrower > 50_000, "only {narrower} ranges said anything");
    }
}
