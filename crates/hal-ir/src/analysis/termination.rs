//! Termination analysis: recognising the loops that an induction variable must end.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::slice;

use foldhash::HashMap;

use crate::ir::{Footprint, Kernel, Loop, MemoryId, Op, Scalar, Statement, Value, continues, walk};

pub(crate) enum Termination {
    /// Each trip steps an induction variable once and tests it, in a way that must end the loop.
    Certain,
    /// Each trip adds `step` to an induction variable once, and the loop ends when that passes `bound`.
    /// Whether it ever does depends on both.
    Strided {
        bound: Value,
        step: Value,
    },
    Unknown,
}

/// `captured` is the memory that functions other than the loop's own may change.
pub(crate) fn analyze(
    kernel: &Kernel,
    captured: &BTreeSet<MemoryId>,
    repeat: &Loop,
) -> Termination {
    let trip = Trip::new(kernel, captured, repeat);
    let steps = trip.steps(repeat);
    let mut termination = Termination::Unknown;
    for test in trip.statements.iter().filter_map(|statement| trip.loop_test(statement)) {
        let readings = [(Side::Left, test.left, test.right), (Side::Right, test.right, test.left)];
        for (side, counter, bound) in readings {
            let step = trip.variable_of(counter).and_then(|variable| steps.get(&variable));
            let Some(step) = step else { continue };
            if exits(test.op, bound, side)
                .is_some_and(|exits| step.reaches(&exits, counter.scalar()))
            {
                return Termination::Certain;
            }
            if side == Side::Left
                && step.op == Op::Add
                && matches!(test.op, Op::Less | Op::LessEqual)
            {
                termination = Termination::Strided { bound, step: step.right };
            }
        }
    }
    termination
}

/// An operation on two values.
#[derive(Clone, Copy)]
struct Binary {
    op: Op,
    left: Value,
    right: Value,
}

/// The side of a comparison that the induction variable is on.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Left,
    Right,
}

/// The statements that run on every trip that goes round again.
struct Trip<'a> {
    kernel: &'a Kernel,
    captured: &'a BTreeSet<MemoryId>,
    statements: Vec<&'a Statement>,
    definitions: HashMap<Value, &'a Statement>,
}

impl<'a> Trip<'a> {
    fn new(kernel: &'a Kernel, captured: &'a BTreeSet<MemoryId>, repeat: &'a Loop) -> Self {
        let unskipped = repeat.body.iter().take_while(|it| !continues(slice::from_ref(it)));
        let statements: Vec<_> = unskipped.chain(&repeat.continuing).collect();
        let definitions = statements
            .iter()
            .filter_map(|&statement| Some((*statement.results().first()?, statement)))
            .collect();
        Self { kernel, captured, statements, definitions }
    }

    fn binary(&self, value: Value) -> Option<Binary> {
        let Statement::Compute { op, operands, .. } = self.definitions.get(&value)? else {
            return None;
        };
        let [left, right] = operands[..] else { return None };
        Some(Binary { op: *op, left, right })
    }

    /// The variable that `value` is loaded from, if that is one integer that no call can change.
    fn variable_of(&self, value: Value) -> Option<MemoryId> {
        let Statement::Load { address, .. } = self.definitions.get(&value)? else { return None };
        let memory = self.kernel.memory(address.memory);
        let is_candidate = memory.is_private()
            && memory.variable()?.length == 1
            && !value.scalar().is_float()
            && address.guard.is_none()
            && !self.captured.contains(&address.memory);
        is_candidate.then_some(address.memory)
    }

    /// The induction variables, each with the one operation by which the loop changes it.
    fn steps(&self, repeat: &Loop) -> HashMap<MemoryId, Binary> {
        let mut writes = HashMap::<MemoryId, usize>::default();
        for block in [&repeat.body, &repeat.continuing] {
            walk(block, &mut |statement| {
                if let Footprint::Memory(memory) = statement.effects().writes {
                    *writes.entry(memory).or_default() += 1;
                }
            });
        }
        let step = |statement: &&Statement| {
            let Statement::Store { address, value } = statement else { return None };
            let step = self.binary(*value)?;
            let is_only_change = self.variable_of(step.left)? == address.memory
                && address.guard.is_none()
                && writes[&address.memory] == 1;
            is_only_change.then_some((address.memory, step))
        };
        self.statements.iter().filter_map(step).collect()
    }

    /// The comparison under which a statement lets the loop go on, if it leaves the loop otherwise.
    fn loop_test(&self, statement: &Statement) -> Option<Binary> {
        let Statement::If { condition, accept, reject } = statement else { return None };
        let leaves =
            |block: &[Statement]| matches!(block, [Statement::Break | Statement::Return(_)]);
        let test @ Binary { op, left, right } = self.binary(*condition)?;
        match op {
            _ if leaves(reject) => Some(test),
            _ if !leaves(accept) => None,
            Op::Less => Some(Binary { op: Op::LessEqual, left: right, right: left }),
            Op::LessEqual => Some(Binary { op: Op::Less, left: right, right: left }),
            Op::Equal => Some(Binary { op: Op::NotEqual, left, right }),
            _ => None,
        }
    }
}

/// A run of the induction variable's values that fail the test `op`, whatever the bound turns out to be.
fn exits(op: Op, bound: Value, side: Side) -> Option<RangeInclusive<i128>> {
    let min = bound.scalar().min_value();
    let max = bound.scalar().max_value();
    let slack = i128::from(op == Op::LessEqual);
    match (op, side) {
        (Op::Less | Op::LessEqual, Side::Left) => Some(bound.as_int().unwrap_or(max) + slack..=max),
        (Op::Less | Op::LessEqual, Side::Right) => {
            Some(min..=bound.as_int().unwrap_or(min) - slack)
        }
        (Op::NotEqual, _) => bound.as_int().map(|bound| bound..=bound),
        _ => None,
    }
}

impl Binary {
    /// Whether repeating this step takes a variable from any start into a run of values.
    fn reaches(&self, run: &RangeInclusive<i128>, scalar: Scalar) -> bool {
        let Some(amount) = self.right.as_int() else { return false };
        match self.op {
            // The variable wraps, so it visits one value of every run as long as the step's lowest set bit.
            Op::Add | Op::Subtract => {
                amount != 0 && run.end() - run.start() + 1 >= 1 << amount.trailing_zeros()
            }
            // Shifting ends at zero, or at -1 for a negative number.
            Op::ShiftRight => {
                amount > 0 && run.contains(&0) && (run.contains(&-1) || !scalar.is_signed())
            }
            Op::Divide => amount > 1 && run.contains(&0),
            _ => false,
        }
    }
}
