//! What is known of values at a point: their expressions, their ranges, and which is below which.

use foldhash::HashMap;

use super::range::Range;
use crate::analysis::invariants::Expression;
use crate::ir::{Op, Value};

/// How many of a value's upper bounds are consulted, the latest first.
const MAX_BOUNDS: usize = 4;
/// How many parts of one condition are learnt from.
const MAX_CONDITION_PARTS: u32 = 32;

/// Whether a comparison excludes equality.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Relation {
    Below,
    AtMost,
}

impl Relation {
    /// The relation that `Less` or `LessEqual` tests.
    pub(super) fn of(op: Op) -> Option<Self> {
        match op {
            Op::Less => Some(Self::Below),
            Op::LessEqual => Some(Self::AtMost),
            _ => None,
        }
    }

    /// The relation of `b` to `a` where `a` does not have this one to `b`.
    pub(super) fn converse(self) -> Self {
        if self == Self::Below { Self::AtMost } else { Self::Below }
    }

    /// The least that the greater side exceeds the other by.
    pub(super) fn gap(self) -> u32 {
        u32::from(self == Self::Below)
    }
}

/// A value that another is known to be below, or at most equal to.
#[derive(Clone, Copy)]
pub(super) struct UpperBound {
    pub(super) value: Value,
    pub(super) relation: Relation,
}

/// How to take back one fact.
enum Undo {
    Range { value: Value, before: Range },
    Available(Expression),
    UpperBound(Value),
}

/// A state of [`Facts`] to return to.
#[derive(Clone, Copy)]
pub(super) struct Checkpoint(usize);

#[derive(Default)]
pub(super) struct Facts {
    ranges: HashMap<Value, Range>,
    /// How each value is made. That stays true everywhere, so it is never taken back.
    expressions: HashMap<Value, Expression>,
    /// The value in scope that each expression has.
    available: HashMap<Expression, Value>,
    upper_bounds: HashMap<Value, Vec<UpperBound>>,
    undo_log: Vec<Undo>,
}

impl Facts {
    pub(super) fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.undo_log.len())
    }

    /// Forgets all that was learnt since a checkpoint, as when a block ends.
    pub(super) fn roll_back(&mut self, checkpoint: Checkpoint) {
        for undo in self.undo_log.drain(checkpoint.0..).rev() {
            match undo {
                Undo::Range { value, before } => _ = self.ranges.insert(value, before),
                Undo::Available(expression) => _ = self.available.remove(&expression),
                Undo::UpperBound(value) => _ = self.upper_bounds.entry(value).or_default().pop(),
            }
        }
    }

    pub(super) fn range(&self, value: Value) -> Range {
        self.ranges.get(&value).copied().unwrap_or_else(|| Range::of_value(value))
    }

    /// Learns that a value lies in a range.
    pub(super) fn narrow(&mut self, value: Value, range: Range) {
        let before = self.range(value);
        let after = before.intersection(range);
        if after != before && !value.is_constant() && !value.scalar().is_float() {
            self.ranges.insert(value, after);
            self.undo_log.push(Undo::Range { value, before });
        }
    }

    pub(super) fn expression(&self, value: Value) -> Option<&Expression> {
        self.expressions.get(&value)
    }

    /// The operation that computes a value, and its operands.
    pub(super) fn operation(&self, value: Value) -> Option<(Op, &[Value])> {
        let Expression::Compute { op, operands, .. } = self.expression(value)? else { return None };
        Some((*op, operands))
    }

    pub(super) fn available(&self, expression: &Expression) -> Option<Value> {
        self.available.get(expression).copied()
    }

    pub(super) fn define(&mut self, value: Value, expression: Expression) {
        self.expressions.insert(value, expression.clone());
        self.available.insert(expression.clone(), value);
        self.undo_log.push(Undo::Available(expression));
    }

    /// The integer that a value is a bitcast of, if the two are the same number. Otherwise it is the value itself.
    fn uncast(&self, value: Value) -> Value {
        match self.operation(value) {
            Some((Op::Bitcast, &[source])) if !source.scalar().is_float() => {
                let signed = if source.scalar().is_signed() { source } else { value };
                if self.range(signed).min >= 0 { source } else { value }
            }
            _ => value,
        }
    }

    /// The latest few, which compare with the value as numbers, whatever their types.
    pub(super) fn upper_bounds(&self, value: Value) -> impl Iterator<Item = UpperBound> {
        let of = |value| self.upper_bounds.get(&value).into_iter().flatten().rev().take(MAX_BOUNDS);
        let source = Some(self.uncast(value)).filter(|&source| source != value);
        of(value).chain(source.into_iter().flat_map(of)).copied()
    }

    /// Whether a chain of one or two upper bounds shows that `low` has a relation to `high`.
    pub(super) fn proves(&self, low: Value, relation: Relation, high: Value) -> bool {
        let reaches = |bound: UpperBound, gap_so_far: u32| {
            self.uncast(bound.value) == self.uncast(high)
                && gap_so_far + bound.relation.gap() >= relation.gap()
        };
        self.upper_bounds(low).any(|first| {
            reaches(first, 0)
                || self
                    .upper_bounds(first.value)
                    .any(|second| reaches(second, first.relation.gap()))
        })
    }

    /// Learns that `low` has a relation to `high`.
    pub(super) fn relate(&mut self, low: Value, relation: Relation, high: Value) {
        let gap = i128::from(relation.gap());
        let min = self.range(low).min;
        let max = self.range(high).max;
        self.narrow(low, Range::new(min, max - gap));
        self.narrow(high, Range::new(min + gap, max));
        self.upper_bounds.entry(low).or_default().push(UpperBound { value: high, relation });
        self.undo_log.push(Undo::UpperBound(low));
    }

    /// Learns what follows from a condition having a truth.
    pub(super) fn assume(&mut self, condition: Value, holds: bool) {
        let mut parts_left = MAX_CONDITION_PARTS;
        self.assume_part(condition, holds, &mut parts_left);
    }

    fn assume_part(&mut self, condition: Value, holds: bool, parts_left: &mut u32) {
        if *parts_left == 0 || self.range(condition).single().is_some() {
            return;
        }
        *parts_left -= 1;
        self.narrow(condition, Range::of_value(Value::bool(holds)));
        match self.operation(condition) {
            Some((Op::Not, &[inner])) => self.assume_part(inner, !holds, parts_left),
            Some((op, &[a, b])) if !a.scalar().is_float() => match (op, holds, Relation::of(op)) {
                (Op::And, true, _) | (Op::Or, false, _) => {
                    self.assume_part(a, holds, parts_left);
                    self.assume_part(b, holds, parts_left);
                }
                (_, true, Some(relation)) => self.relate(a, relation, b),
                (_, false, Some(relation)) => self.relate(b, relation.converse(), a),
                (Op::Equal, true, _) | (Op::NotEqual, false, _) => {
                    self.relate(a, Relation::AtMost, b);
                    self.relate(b, Relation::AtMost, a);
                }
                (Op::Equal, false, _) | (Op::NotEqual, true, _) => {
                    self.exclude(a, b);
                    self.exclude(b, a);
                }
                _ => {}
            },
            _ => {}
        }
    }

    /// Learns that two values differ. That says something only if `other` is one end of the range of `value`.
    fn exclude(&mut self, value: Value, other: Value) {
        let Some(number) = self.range(other).single() else { return };
        let Range { min, max } = self.range(value);
        self.narrow(
            value,
            Range::new(min + i128::from(min == number), max - i128::from(max == number)),
        );
    }
}
