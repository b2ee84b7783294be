//! Termination analysis: recognising the loops that an induction variable must end.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::{ptr, slice};

use foldhash::HashMap;

use crate::ir::{
    Address, Footprint, Kernel, Loop, MemoryId, Op, Scalar, Statement, Value, continues,
    leaves_loop, walk,
};

/// How a loop counts up: each trip adds `step` to an induction variable once, and compares that with `bound`.
pub(crate) struct Stride {
    /// The place of the variable.
    pub(crate) variable: Address,
    /// What the test has read from there.
    pub(crate) counter: Value,
    /// `Less` or `LessEqual`. The loop goes on while the counter has this relation to the bound.
    pub(crate) op: Op,
    pub(crate) bound: Value,
    pub(crate) step: Value,
    /// The position in the body of the `if` that ends the loop, if nothing else can end it.
    pub(crate) only_exit: Option<usize>,
}

/// Whether each trip steps an induction variable once and tests it, in a way that must end the loop.
///
/// `captured` is the memory that functions other than the loop's own may change.
pub(crate) fn must_end(kernel: &Kernel, captured: &BTreeSet<MemoryId>, repeat: &Loop) -> bool {
    Trip::new(kernel, captured, repeat).inductions(repeat).iter().any(|induction| {
        let Induction { test, side, step, .. } = induction;
        let bound = if *side == Side::Left { test.right } else { test.left };
        exits(test.op, bound, *side).is_some_and(|exits| step.reaches(&exits, bound.scalar()))
    })
}

/// The stride of a loop that counts up. Whether such a loop ends depends on its bound and its step.
pub(crate) fn stride(
    kernel: &Kernel,
    captured: &BTreeSet<MemoryId>,
    repeat: &Loop,
) -> Option<Stride> {
    let inductions = Trip::new(kernel, captured, repeat).inductions(repeat);
    let Induction { exit, variable, test, step, .. } = inductions.into_iter().rfind(|it| {
        it.side == Side::Left
            && it.step.op == Op::Add
            && matches!(it.test.op, Op::Less | Op::LessEqual)
    })?;
    let mut ways_out =
        repeat.body.iter().enumerate().filter(|(_, it)| leaves_loop(slice::from_ref(it)));
    let only_exit = match (ways_out.next(), ways_out.next(), repeat.exit_if) {
        (Some((position, only)), None, None) if ptr::eq(only, exit) => {
            let leaving_arms = exit.blocks().into_iter().filter(|arm| leaves_loop(arm)).count();
            (leaving_arms == 1).then_some(position)
        }
        _ => None,
    };
    Some(Stride {
        variable: variable.clone(),
        counter: test.left,
        op: test.op,
        bound: test.right,
        step: step.right,
        only_exit,
    })
}

/// An induction variable, with a test of it that lets the loop go on.
struct Induction<'a> {
    /// The statement that leaves the loop where the test fails.
    exit: &'a Statement,
    variable: &'a Address,
    test: Binary,
    side: Side,
    step: Binary,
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
    fn variable_of(&self, value: Value) -> Option<&'a Address> {
        let Statement::Load { address, .. } = self.definitions.get(&value)? else { return None };
        let memory = self.kernel.memory(address.memory);
        let is_candidate = memory.is_private()
            && memory.variable()?.length == 1
            && !value.scalar().is_float()
            && address.guard.is_none()
            && !self.captured.contains(&address.memory);
        is_candidate.then_some(address)
    }

    fn inductions(&self, repeat: &Loop) -> Vec<Induction<'a>> {
        let steps = self.steps(repeat);
        let mut inductions = Vec::new();
        for &exit in &self.statements {
            let Some(test) = self.loop_test(exit) else { continue };
            for (side, counter) in [(Side::Left, test.left), (Side::Right, test.right)] {
                if let Some(variable) = self.variable_of(counter)
                    && let Some(&step) = steps.get(&variable.memory)
                {
                    inductions.push(Induction { exit, variable, test, side, step });
                }
            }
        }
        inductions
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
            let is_only_change = self.variable_of(step.left)?.memory == address.memory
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
