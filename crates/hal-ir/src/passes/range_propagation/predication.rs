//! Loop predication: checking once, before a loop, that its indices will stay in bounds.
//!
//! Each index gets an upper bound that is computed from what the loop does not change. In
//! `for (i = 0; i < n; i++) { x[row + i] }` that is `row + (n - 1)`. Where every such bound is below its array's
//! length, a version of the loop runs without those checks. Elsewhere the loop runs as it was.

use foldhash::{HashMap, HashSet};

use super::Propagator;
use super::facts::{Facts, Relation};
use super::variables::Variables;
use crate::analysis::invariants::{Expression, LoopValues};
use crate::analysis::waits::can_version;
use crate::compute::Compute;
use crate::ir::{Block, Loop, Op, Scalar, Statement, Value, size, walk_mut};
use crate::rewrite::Draft;

/// How far an index is followed back.
const MAX_DEPTH: u32 = 5;
/// A loop with more statements than this for each check that it would lose gains too little to be doubled.
const MAX_SIZE_PER_CHECK: usize = 32;

/// A comparison in the loop, and a `bool` from before the loop that implies it on every trip.
pub(super) struct Proof {
    comparison: Value,
    premise: Value,
}

/// What is gathered while the innermost loop is written.
pub(super) struct Predication {
    /// The values from this number on belong to the loop.
    first_value: usize,
    /// The code that computes the premises, which goes before the loop.
    preheader: Block,
    pub(super) proofs: Vec<Proof>,
    /// The comparisons that guard an access. Only those are worth a second version.
    guards: HashSet<Value>,
}

impl Predication {
    pub(super) fn new(first_value: usize) -> Self {
        Self { first_value, preheader: Vec::new(), proofs: Vec::new(), guards: HashSet::default() }
    }
}

#[derive(Clone, Copy)]
struct LoopFacts<'a> {
    facts: &'a Facts,
    first_value: usize,
}

impl LoopValues for LoopFacts<'_> {
    fn is_inside(&self, value: Value) -> bool {
        value.index().is_some_and(|index| index >= self.first_value)
    }

    fn expression(&self, value: Value) -> Option<&Expression> {
        self.facts.expression(value)
    }
}

/// Works out the premise of one proof.
struct Prover<'a> {
    inside: LoopFacts<'a>,
    code: Draft<'a>,
    /// This `bool` holds if everything required so far does, such as that no upper bound has wrapped around.
    premise: Value,
}

impl Prover<'_> {
    fn require(&mut self, op: Op, left: Value, right: Value) {
        let holds = self.code.binary(op, left, right);
        self.premise = self.code.and(self.premise, holds);
    }

    /// A 32-bit integer that the loop does not change, computed before it and read as a `u32`.
    fn invariant(&mut self, value: Value, depth: u32) -> Option<Value> {
        let value = self.inside.recompute(&mut self.code, value, depth)?;
        matches!(value.scalar(), Scalar::I32 | Scalar::U32)
            .then(|| self.code.bitcast(value, Scalar::U32))
    }

    /// A `u32` from before the loop that a 32-bit integer, read as a `u32`, never exceeds.
    fn upper_bound(&mut self, value: Value, depth: u32) -> Option<Value> {
        if let Some(same) = self.invariant(value, depth) {
            return Some(same);
        }
        let depth = depth.checked_sub(1)?;
        let facts = self.inside.facts;
        let range = facts.range(value);
        for bound in facts.upper_bounds(value).filter(|_| range.min >= 0) {
            if let Some(limit) = self.invariant(bound.value, depth) {
                // This wraps only if nothing can be below the limit, and then the code is not reached.
                return Some(self.code.sub(limit, Value::uint(bound.relation.gap())));
            }
        }
        let has_small_range = range.min >= 0 && range.max < Scalar::I32.max_value();
        self.upper_bound_from_operands(value, depth)
            .or(has_small_range.then(|| Value::uint(range.max as u32)))
    }

    /// A sum or a product that wraps only gets smaller. So the sum or the product of the operands' upper bounds
    /// is an upper bound, provided that it does not wrap itself.
    fn upper_bound_from_operands(&mut self, value: Value, depth: u32) -> Option<Value> {
        let facts = self.inside.facts;
        match facts.operation(value)? {
            (Op::Bitcast, &[source]) if !source.scalar().is_float() => {
                self.upper_bound(source, depth)
            }
            (Op::Subtract, &[a, b])
                if facts.proves(value, Relation::AtMost, a) && facts.range(value).min >= 0 =>
            {
                let min_taken = Value::uint(u32::try_from(facts.range(b).min).ok()?);
                let a = self.upper_bound(a, depth)?;
                Some(self.code.sub(a, min_taken))
            }
            (op @ (Op::Add | Op::Multiply), &[a, b]) => {
                let a = self.upper_bound(a, depth)?;
                let b = self.upper_bound(b, depth)?;
                let result = self.code.binary(op, a, b);
                if op == Op::Add {
                    self.require(Op::LessEqual, a, result);
                } else {
                    // A product fits if its factors have at most 32 significant bits between them.
                    let zeros_of_a = self.code.unary(Op::LeadingZeros, a);
                    let zeros_of_b = self.code.unary(Op::LeadingZeros, b);
                    let zeros = self.code.add(zeros_of_a, zeros_of_b);
                    self.require(Op::LessEqual, Value::uint(32), zeros);
                }
                Some(result)
            }
            _ => None,
        }
    }

    fn prove_below(&mut self, index: Value, length: Value) -> Option<Value> {
        let length = self.invariant(length, MAX_DEPTH)?;
        let upper_bound = self.upper_bound(index, MAX_DEPTH)?;
        self.require(Op::Less, upper_bound, length);
        Some(self.premise).filter(|&premise| premise != Value::bool(false))
    }
}

impl Propagator<'_> {
    /// Tries to prove a new value, if it looks like a bounds check. That must be done here, where the facts hold.
    pub(super) fn look_for_proof(&mut self, comparison: Value) {
        let Some(predication) = &mut self.predication else { return };
        let Some((Op::Less, &[index, length])) = self.facts.operation(comparison) else { return };
        let is_length = length.is_constant()
            || matches!(self.facts.operation(length), Some((Op::Length(_), _)));
        if index.ty != Scalar::U32 || !is_length {
            return;
        }
        let mut prover = Prover {
            inside: LoopFacts { facts: &self.facts, first_value: predication.first_value },
            code: Draft::new(self.kernel),
            premise: Value::bool(true),
        };
        if let Some(premise) = prover.prove_below(index, length) {
            predication.preheader.extend(prover.code.block);
            predication.proofs.push(Proof { comparison, premise });
        }
    }

    /// Notes that a `bool` guards an access, and with it each side of a conjunction.
    pub(super) fn note_guard(&mut self, guard: Value) {
        let is_new = self.predication.as_mut().is_some_and(|it| it.guards.insert(guard));
        if is_new && let Some((Op::And, &[a, b])) = self.facts.operation(guard) {
            self.note_guard(a);
            self.note_guard(b);
        }
    }

    /// Adds a loop that has been written, in two versions if that pays. `start` is what the variables hold before it.
    pub(super) fn push_loop(
        &mut self,
        repeat: Loop,
        predication: Option<Predication>,
        start: &Variables,
    ) {
        let Some(Predication { preheader, mut proofs, guards, .. }) =
            predication.filter(|_| can_version(&repeat))
        else {
            return self.block.push(Statement::Loop(repeat));
        };
        proofs.retain(|proof| guards.contains(&proof.comparison));
        let unrolled = self.unroll_partly(&repeat, start).unwrap_or_else(|| repeat.clone());
        let mut fast = vec![Statement::Loop(unrolled)];
        let checked = vec![Statement::Loop(repeat)];
        if size(&checked) > proofs.len() * MAX_SIZE_PER_CHECK {
            self.kernel.renumber(&mut fast, &mut HashMap::default());
            return self.block.extend(fast);
        }

        let proven: HashSet<_> = proofs.iter().map(|proof| proof.comparison).collect();
        walk_mut(&mut fast, &mut |statement| {
            statement.map_operands(|it| if proven.contains(&it) { Value::bool(true) } else { it });
        });
        self.kernel.renumber(&mut fast, &mut HashMap::default());

        let mut code = Draft::new(self.kernel);
        code.block = preheader;
        let condition =
            proofs.iter().fold(Value::bool(true), |all, proof| code.and(all, proof.premise));
        self.block.extend(code.block);
        self.block.push(Statement::If { condition, accept: fast, reject: checked });
    }
}

#[cfg(test)]
mod tests {
    use super::super::run_and_sweep;
    use crate::capabilities::Consumer;
    use crate::passes::testing::check;

    #[test]
    fn a_loop_gets_a_version_without_its_check() {
        check(
            run_and_sweep(Some(Consumer::Compiler)),
            "
            @x = storage(read_write) argument(0) stride(4) element(u32)
            @i = private u32[1]
            fn fill(%n: u32) locals(@i) {
                store @i[0] align 4, 0u32
                loop {
                    %i: u32 = load @i[0] align 4
                    %goes_on: bool = less %i, %n
                    if %goes_on {} else { break }
                    %length: u32 = length @x
                    %is_inside: bool = less %i, %length
                    store @x[%i * 4] align 4 when %is_inside, 7u32
                    %next: u32 = add %i, 1u32
                    store @i[0] align 4, %next
                }
            }
            fn main() {}",
            "
            @x = storage(read_write) argument(0) stride(4) element(u32)
            @i = private u32[1]
            fn fill(%n: u32) locals(@i) {
                store @i[0] align 4, 0u32
                %length: u32 = length @x
                %0: u32 = subtract %n, 1u32
                %1: bool = less %0, %length
                if %1 {
                    loop {
                        %i: u32 = load @i[0] align 4
                        %goes_on: bool = less %i, %n
                        if %goes_on {} else {
                            break
                        }
                        store @x[%i * 4] align 4, 7u32
                        %next: u32 = add %i, 1u32
                        store @i[0] align 4, %next
                    }
                } else {
                    loop {
                        %i.2: u32 = load @i[0] align 4
                        %goes_on.2: bool = less %i.2, %n
                        if %goes_on.2 {} else {
                            break
                        }
                        %is_inside: bool = less %i.2, %length
                        store @x[%i.2 * 4] align 4 when %is_inside, 7u32
                        %next.2: u32 = add %i.2, 1u32
                        store @i[0] align 4, %next.2
                    }
                }
            }
            fn main() {}",
        );
    }
}
