//! What is known of values at a point: where they come from, their ranges, and which is below which.

use std::collections::HashMap;

use super::range::Range;
use crate::ir::{MemoryId, Op, Scalar, Value};

/// How a value that depends on nothing else is made. Two with one recipe are equal.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Recipe {
    Compute(Op, Scalar, Vec<Value>),
    /// So many scalars at an offset in memory that no launch changes.
    Load(MemoryId, u64, Scalar, usize),
}

/// A value that another does not pass, and does not reach if `is_strict`.
#[derive(Clone, Copy)]
pub(super) struct Limit {
    pub(super) value: Value,
    pub(super) is_strict: bool,
}

enum Undo {
    Range(Value, Range),
    Made(Recipe),
    Limit(Value),
}

#[derive(Default)]
pub(super) struct Facts {
    ranges: HashMap<Value, Range>,
    recipes: HashMap<Value, Recipe>,
    made: HashMap<Recipe, Vec<Value>>,
    limits: HashMap<Value, Vec<Limit>>,
    trail: Vec<Undo>,
}

impl Facts {
    /// A point to [`forget`](Self::forget) back to, when a block ends.
    pub(super) fn mark(&self) -> usize {
        self.trail.len()
    }

    pub(super) fn forget(&mut self, mark: usize) {
        for undo in self.trail.drain(mark..).rev() {
            match undo {
                Undo::Range(value, range) => drop(self.ranges.insert(value, range)),
                Undo::Made(recipe) => drop(self.made.remove(&recipe)),
                Undo::Limit(value) => drop(self.limits.entry(value).or_default().pop()),
            }
        }
    }

    pub(super) fn range(&self, value: Value) -> Range {
        self.ranges.get(&value).copied().unwrap_or_else(|| Range::of_constant(value))
    }

    pub(super) fn narrow(&mut self, value: Value, range: Range) {
        let (before, after) = (self.range(value), self.range(value).within(range));
        if after != before && value.index().is_some() && !value.ty.is_float() {
            self.ranges.insert(value, after);
            self.trail.push(Undo::Range(value, before));
        }
    }

    pub(super) fn recipe(&self, value: Value) -> Option<&Recipe> {
        self.recipes.get(&value)
    }

    pub(super) fn operation(&self, value: Value) -> Option<(Op, &[Value])> {
        let Recipe::Compute(op, _, operands) = self.recipe(value)? else { return None };
        Some((*op, operands))
    }

    pub(super) fn made(&self, recipe: &Recipe) -> Option<&[Value]> {
        self.made.get(recipe).map(Vec::as_slice)
    }

    pub(super) fn note_made(&mut self, recipe: Recipe, results: &[Value]) {
        self.recipes.extend(results.iter().map(|&result| (result, recipe.clone())));
        self.made.insert(recipe.clone(), results.to_vec());
        self.trail.push(Undo::Made(recipe));
    }

    /// The value that one was cast from, if that is the same number.
    fn uncast(&self, value: Value) -> Value {
        match self.operation(value) {
            Some((Op::Bitcast, &[source])) if !source.ty.is_float() => {
                let signed = if source.ty.is_signed() { source } else { value };
                if self.range(signed).least >= 0 { source } else { value }
            }
            _ => value,
        }
    }

    /// The latest few, latest first. They compare as numbers, whatever their types.
    pub(super) fn limits(&self, value: Value) -> impl Iterator<Item = Limit> {
        const LOOKED_AT: usize = 4;

        let of = |value| self.limits.get(&value).into_iter().flatten().rev().take(LOOKED_AT);
        let source = Some(self.uncast(value)).filter(|&source| source != value);
        of(value).chain(source.into_iter().flat_map(of)).copied()
    }

    pub(super) fn is_below(&self, low: Value, high: Value, is_strict: bool) -> bool {
        let reaches = |limit: Limit, was_strict: bool| {
            self.uncast(limit.value) == self.uncast(high)
                && (!is_strict || was_strict || limit.is_strict)
        };
        self.limits(low).any(|first| {
            reaches(first, false)
                || self.limits(first.value).any(|next| reaches(next, first.is_strict))
        })
    }

    pub(super) fn note_below(&mut self, low: Value, high: Value, is_strict: bool) {
        let (gap, a, b) = (i128::from(is_strict), self.range(low), self.range(high));
        self.narrow(low, Range::new(a.least, b.most - gap));
        self.narrow(high, Range::new(a.least + gap, b.most));
        self.limits.entry(low).or_default().push(Limit { value: high, is_strict });
        self.trail.push(Undo::Limit(low));
    }

    /// Learns what follows from a condition, in a few steps however it is made up.
    pub(super) fn assume(&mut self, condition: Value, holds: bool) {
        self.learn(condition, holds, &mut 32);
    }

    fn learn(&mut self, condition: Value, holds: bool, steps: &mut u32) {
        if *steps == 0 || self.range(condition).single().is_some() {
            return;
        }
        *steps -= 1;
        self.narrow(condition, Range::of_constant(Value::bool(holds)));
        match self.operation(condition) {
            Some((Op::Not, &[inner])) => self.learn(inner, !holds, steps),
            Some((op, &[a, b])) if !a.ty.is_float() => match (op, holds) {
                (Op::And, true) | (Op::Or, false) => {
                    [a, b].into_iter().for_each(|it| self.learn(it, holds, steps))
                }
                (Op::Less | Op::LessEqual, true) => self.note_below(a, b, op == Op::Less),
                (Op::Less | Op::LessEqual, false) => self.note_below(b, a, op != Op::Less),
                (Op::Equal, true) | (Op::NotEqual, false) => {
                    self.note_below(a, b, false);
                    self.note_below(b, a, false);
                }
                (Op::Equal, false) | (Op::NotEqual, true) => {
                    self.exclude(a, b);
                    self.exclude(b, a);
                }
                _ => {}
            },
            _ => {}
        }
    }

    fn exclude(&mut self, value: Value, other: Value) {
        if let (Range { least, most }, Some(number)) =
            (self.range(value), self.range(other).single())
        {
            self.narrow(
                value,
                Range::new(least + i128::from(least == number), most - i128::from(most == number)),
            );
        }
    }
}
