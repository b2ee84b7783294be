//! Checking before a loop that its indices will stay in bounds.
//!
//! Each index gets a ceiling, worked out from what the loop does not change. Where all ceilings are below
//! their lengths, a copy of the loop runs without those checks; elsewhere the loop runs as it was.

use std::collections::{HashMap, HashSet};

use super::Simplifier;
use super::contents::Contents;
use super::facts::Recipe;
use super::range::Range;
use crate::ir::{Address, Block, Op, Scalar, Statement, Value, count, fold, walk, walk_mut};

/// How far an index is followed back.
const MOST_DEPTH: u32 = 5;
/// A loop with more statements than this for each check gains too little to be doubled.
const MOST_STATEMENTS_PER_CHECK: usize = 32;

/// What is gathered for the innermost loop.
pub(super) struct Hoist {
    /// The values from this number on belong to the loop.
    first: usize,
    /// Code for before the loop.
    checks: Block,
    /// A comparison in the loop, and a value of `checks` that implies it.
    proofs: Vec<(Value, Value)>,
    /// The comparisons that guard an access.
    guards: HashSet<Value>,
}

impl Hoist {
    pub(super) fn new(first: usize) -> Self {
        Self { first, checks: Vec::new(), proofs: Vec::new(), guards: HashSet::new() }
    }

    pub(super) fn mark(&self) -> usize {
        self.proofs.len()
    }

    pub(super) fn forget(&mut self, mark: usize) {
        self.proofs.truncate(mark);
    }
}

/// Works out one proof. All that it computes is defined for any operands, as it may run where the
/// loop's own code would not.
struct Prover<'a, 'b> {
    simplifier: &'a mut Simplifier<'b>,
    first: usize,
    code: Block,
    /// That no ceiling so far has wrapped.
    is_sound: Value,
}

impl Prover<'_, '_> {
    fn compute(&mut self, op: Op, ty: Scalar, operands: &[Value]) -> Value {
        fold(op, ty, operands).unwrap_or_else(|| {
            let result = self.simplifier.kernel.new_value(ty);
            self.code.push(Statement::Compute { result, op, operands: operands.to_vec() });
            result
        })
    }

    fn require(&mut self, op: Op, operands: [Value; 2]) {
        let holds = self.compute(op, Scalar::Bool, &operands);
        self.is_sound = self.compute(Op::And, Scalar::Bool, &[self.is_sound, holds]);
    }

    /// A value as it is before the loop, if the loop does not change it. A float is not worked out again, since
    /// one copy may be fused and the other not.
    fn invariant(&mut self, value: Value, depth: u32) -> Option<Value> {
        use Op::*;
        if value.index().is_none_or(|index| index < self.first) {
            return Some(value);
        }
        let (depth, recipe) = (depth.checked_sub(1)?, self.simplifier.facts.recipe(value)?.clone());
        match recipe {
            Recipe::Compute(
                op @ (Length(_) | Builtin(_) | Add | Subtract | Multiply | Min | Max | Bitcast),
                ty,
                operands,
            ) if !ty.is_float() => {
                let operands = operands.iter().map(|&operand| self.invariant(operand, depth));
                let operands = operands.collect::<Option<Vec<_>>>()?;
                Some(self.compute(op, ty, &operands))
            }
            Recipe::Load(memory, offset, ty, _) => {
                let lane =
                    self.simplifier.facts.made(&recipe)?.iter().position(|&it| it == value)?;
                let address = Address {
                    offset: offset + lane as u64 * ty.bytes(),
                    ..Address::start_of(memory)
                };
                let result = self.simplifier.kernel.new_value(ty);
                self.code.push(Statement::Load { results: vec![result], address });
                Some(result)
            }
            Recipe::Compute(..) => None,
        }
    }

    fn unsigned(&mut self, value: Value) -> Option<Value> {
        let is_word = matches!(value.ty, Scalar::I32 | Scalar::U32);
        is_word.then(|| self.compute(Op::Bitcast, Scalar::U32, &[value]))
    }

    /// A `u32` from before the loop that the bits of a 32-bit integer, read as one, never pass.
    fn ceiling(&mut self, value: Value, depth: u32) -> Option<Value> {
        if let Some(same) = self.invariant(value, depth) {
            return self.unsigned(same);
        }
        let (depth, facts) = (depth.checked_sub(1)?, &self.simplifier.facts);
        let (range, limits) = (facts.range(value), facts.limits(value).collect::<Vec<_>>());
        for limit in limits.into_iter().filter(|_| range.least >= 0) {
            if let Some(above) = self.invariant(limit.value, depth).and_then(|it| self.unsigned(it))
            {
                // This wraps only if nothing can be below the limit, and the code is then not reached.
                return Some(self.compute(
                    Op::Subtract,
                    Scalar::U32,
                    &[above, Value::uint(limit.is_strict.into())],
                ));
            }
        }
        let is_bounded = range.least >= 0 && range.most < Range::all(Scalar::I32).most;
        self.ceiling_of_parts(value, depth).or(is_bounded.then(|| Value::uint(range.most as u32)))
    }

    /// A sum or a product that wraps only gets less, so that of the ceilings holds if it does not wrap.
    fn ceiling_of_parts(&mut self, value: Value, depth: u32) -> Option<Value> {
        let facts = &self.simplifier.facts;
        match facts.operation(value)? {
            (Op::Bitcast, &[source]) if !source.ty.is_float() => self.ceiling(source, depth),
            (Op::Subtract, &[a, b])
                if facts.is_below(value, a, false) && facts.range(value).least >= 0 =>
            {
                let least = Value::uint(u32::try_from(facts.range(b).least).ok()?);
                let a = self.ceiling(a, depth)?;
                Some(self.compute(Op::Subtract, Scalar::U32, &[a, least]))
            }
            (op @ (Op::Add | Op::Multiply), &[a, b]) => {
                let (a, b) = (self.ceiling(a, depth)?, self.ceiling(b, depth)?);
                let result = self.compute(op, Scalar::U32, &[a, b]);
                if op == Op::Add {
                    self.require(Op::LessEqual, [a, result]);
                } else {
                    let zeros = [a, b].map(|it| self.compute(Op::LeadingZeros, Scalar::U32, &[it]));
                    let zeros = self.compute(Op::Add, Scalar::U32, &zeros);
                    self.require(Op::LessEqual, [Value::uint(32), zeros]);
                }
                Some(result)
            }
            _ => None,
        }
    }

    fn prove_below(&mut self, index: Value, length: Value) -> Option<Value> {
        let (length, ceiling) =
            (self.invariant(length, MOST_DEPTH)?, self.ceiling(index, MOST_DEPTH)?);
        self.require(Op::Less, [ceiling, length]);
        Some(self.is_sound).filter(|&proof| proof != Value::bool(false))
    }
}

impl Simplifier<'_> {
    /// Looks for a proof of a new value, if it may be a bounds check. That rests on what is known here.
    pub(super) fn note_comparison(&mut self, comparison: Value) {
        let (Some(hoist), Some((Op::Less, &[index, length]))) =
            (&self.hoist, self.facts.operation(comparison))
        else {
            return;
        };
        let is_length = length.index().is_none()
            || matches!(self.facts.operation(length), Some((Op::Length(_), _)));
        if index.ty != Scalar::U32 || !is_length {
            return;
        }
        let first = hoist.first;
        let mut prover =
            Prover { simplifier: self, first, code: Vec::new(), is_sound: Value::bool(true) };
        let (proof, code) = (prover.prove_below(index, length), prover.code);
        if let Some((hoist, proof)) = self.hoist.as_mut().zip(proof) {
            hoist.checks.extend(code);
            hoist.proofs.push((comparison, proof));
        }
    }

    pub(super) fn note_guard(&mut self, guard: Value) {
        if self.hoist.as_mut().is_some_and(|hoist| hoist.guards.insert(guard))
            && let Some((Op::And, &[a, b])) = self.facts.operation(guard)
        {
            [a, b].into_iter().for_each(|part| self.note_guard(part));
        }
    }

    /// Adds a loop that has been written, given what its variables hold at first.
    pub(super) fn add_loop(
        &mut self,
        statement: Statement,
        hoist: Option<Hoist>,
        start: &Contents,
    ) {
        let Some(Hoist { checks, mut proofs, guards, .. }) = hoist.filter(|_| may_part(&statement))
        else {
            return self.block.push(statement);
        };
        proofs.retain(|(comparison, _)| guards.contains(comparison));
        let (mut unchecked, checked) = (
            vec![self.in_strides(&statement, start).unwrap_or_else(|| statement.clone())],
            vec![statement],
        );
        if count(&checked) > proofs.len() * MOST_STATEMENTS_PER_CHECK {
            return self.block.extend(unchecked);
        }
        let mut prover =
            Prover { simplifier: self, first: 0, code: checks, is_sound: Value::bool(true) };
        let all = proofs.iter().fold(Value::bool(true), |all, &(_, proof)| {
            prover.compute(Op::And, Scalar::Bool, &[all, proof])
        });
        let (checks, proofs) = (prover.code, proofs.into_iter().collect::<HashMap<_, _>>());
        walk_mut(&mut unchecked, &mut |statement| {
            if let Statement::Compute { result, op, operands } = statement
                && proofs.contains_key(result)
            {
                (*op, *operands) = (Op::Not, vec![Value::bool(false)]);
            }
        });
        self.block.extend(checks);
        self.block.push(Statement::If { condition: all, accept: unchecked, reject: checked });
    }
}

/// Whether it is an innermost loop whose threads need not stay together.
fn may_part(repeat: &Statement) -> bool {
    use Statement::*;
    let mut may = true;
    for block in repeat.blocks() {
        walk(block, &mut |it| {
            may &= !matches!(it, Loop { .. } | Barrier(_) | Subgroup { .. } | Call { .. })
        });
    }
    may
}
