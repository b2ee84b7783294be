//! Divergence analysis: finding a barrier that only some threads of a workgroup reach.
//!
//! On OpenCL and CUDA such a barrier is undefined, and gives wrong results or a hang. A value is *divergent*
//! if it may differ between the threads of a workgroup, and so is a point that only some of them may reach.
//! What all threads read from one place in shared memory counts as the same for all.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::{mem, ptr};

use crate::error::Error;
use crate::ir::{
    Address, AtomicOp, Block, Builtin, FunctionId, Kernel, Location, Loop, MemoryId, Op, Scope,
    Statement, Value,
};

/// After this many steps the analysis gives up, and refuses the kernel.
const MAX_STEPS: u64 = 1 << 24;
/// A variable with more elements than this is tracked as a whole.
const MAX_TRACKED_ELEMENTS: u64 = 64;

/// Refuses a kernel with a workgroup barrier at a divergent point.
pub(crate) fn check(kernel: &Kernel) -> Result<(), Error> {
    let mut last_barrier = None;
    kernel.walk(|statement| {
        if let Statement::Barrier(barrier) = statement
            && barrier.scope == Scope::Workgroup
        {
            last_barrier = Some(barrier.location);
        }
    });
    let (Some(entry), Some(last_barrier)) = (kernel.functions.last(), last_barrier) else {
        return Ok(());
    };
    let mut analysis =
        Analysis { kernel, divergent: vec![false; kernel.value_count()], steps: 0, fault: None };
    analysis.block(&entry.body, State::default(), &mut Frame::default());
    if let Some(location) = analysis.fault {
        return Err(Error::DivergentBarrier(location));
    }
    if analysis.steps > MAX_STEPS {
        return Err(Error::DivergenceLimit { location: last_barrier, max_steps: MAX_STEPS });
    }
    Ok(())
}

/// What may differ between threads at a point. A point that nothing reaches has no state.
#[derive(Clone, Default, PartialEq)]
struct State {
    /// Whether the threads may disagree on having got here.
    is_divergent: bool,
    /// The divergent elements of private variables, each with its position.
    elements: BTreeSet<(MemoryId, u64)>,
}

/// Adds another way into a point.
fn join(into: &mut Option<State>, other: Option<State>) {
    match (into.as_mut(), other) {
        (Some(state), Some(other)) => {
            state.is_divergent |= other.is_divergent;
            state.elements.extend(other.elements);
        }
        (None, other) => *into = other,
        (Some(_), None) => {}
    }
}

/// Whether some threads may have taken a jump while others did not.
fn is_divergent(jump: &Option<State>) -> bool {
    jump.as_ref().is_some_and(|state| state.is_divergent)
}

/// The states in which each kind of jump has been taken.
#[derive(Default)]
struct Jumps {
    breaks: Option<State>,
    continues: Option<State>,
    returns: Option<State>,
}

/// What is gathered during one call of a function.
#[derive(Default)]
struct Frame {
    jumps: Jumps,
    /// Whether each result is divergent.
    results: Vec<bool>,
    /// The state that each loop's head has reached, so that an inner loop does not start over.
    heads: HashMap<*const Loop, State>,
}

struct Analysis<'a> {
    kernel: &'a Kernel,
    /// Whether each value is divergent, by its number.
    divergent: Vec<bool>,
    steps: u64,
    fault: Option<Location>,
}

impl Analysis<'_> {
    fn varies(&self, value: Value) -> bool {
        value.index().is_some_and(|index| self.divergent[index])
    }

    fn set(&mut self, value: Value, varies: bool) {
        if let Some(index) = value.index() {
            self.divergent[index] = varies;
        }
    }

    /// The positions in a private variable that an access may touch, and whether it surely touches them.
    fn positions(&self, address: &Address) -> (Range<u64>, bool) {
        let memory = self.kernel.memory(address.memory);
        match memory.variable().filter(|_| memory.is_private()) {
            None => (0..0, false),
            Some(variable) if variable.length > MAX_TRACKED_ELEMENTS => (0..1, false),
            Some(variable) if address.terms.is_empty() => {
                let position = address.offset / variable.element.bytes();
                (position..position + 1, address.guard.is_none())
            }
            Some(variable) => (0..variable.length, false),
        }
    }

    fn block(&mut self, block: &Block, mut state: State, frame: &mut Frame) -> Option<State> {
        for statement in block {
            self.steps += statement.cost() as u64;
            if self.steps > MAX_STEPS || self.fault.is_some() {
                return None;
            }
            state = self.statement(statement, state, frame)?;
        }
        Some(state)
    }

    /// Follows a block from a copy of a state, under a condition that may be divergent.
    fn branch(
        &mut self,
        block: &Block,
        state: &State,
        varies: bool,
        frame: &mut Frame,
    ) -> Option<State> {
        self.steps += state.elements.len() as u64;
        let is_divergent = state.is_divergent || varies;
        self.block(block, State { is_divergent, ..state.clone() }, frame)
    }

    fn statement(
        &mut self,
        statement: &Statement,
        mut state: State,
        frame: &mut Frame,
    ) -> Option<State> {
        use Builtin::{LocalId, SubgroupId, SubgroupLane};
        let mut varies = statement.operands().any(|operand| self.varies(operand));
        match statement {
            Statement::Compute { op: Op::Builtin(builtin), .. } => {
                varies = matches!(builtin, LocalId(_) | SubgroupLane | SubgroupId);
            }
            Statement::Compute { .. }
            | Statement::Image { .. }
            | Statement::Atomic { op: AtomicOp::Load, .. } => {}
            Statement::Atomic { .. } | Statement::Subgroup { .. } => varies = true,
            Statement::Load { address, .. } => {
                let (mut positions, _) = self.positions(address);
                varies |=
                    positions.any(|position| state.elements.contains(&(address.memory, position)));
            }
            Statement::Store { address, .. } => {
                let (positions, is_certain) = self.positions(address);
                if varies || state.is_divergent {
                    state.elements.extend(positions.map(|position| (address.memory, position)));
                } else if is_certain {
                    state.elements.remove(&(address.memory, positions.start));
                }
            }
            Statement::Barrier(barrier) => {
                if barrier.scope == Scope::Workgroup && state.is_divergent {
                    self.fault = Some(barrier.location);
                }
            }
            Statement::Call { results, function, arguments } => {
                return self.call(*function, arguments, results, state);
            }
            Statement::If { .. } | Statement::Switch { .. } => {
                return self.choice(statement, &state, varies, frame);
            }
            Statement::Loop(repeat) => return self.repeat(repeat, state, frame),
            Statement::Break => {
                join(&mut frame.jumps.breaks, Some(state));
                return None;
            }
            Statement::Continue => {
                join(&mut frame.jumps.continues, Some(state));
                return None;
            }
            Statement::Return(values) => {
                frame.results.resize(values.len(), false);
                for (result, &value) in frame.results.iter_mut().zip(values) {
                    *result |= state.is_divergent || self.varies(value);
                }
                join(&mut frame.jumps.returns, Some(state));
                return None;
            }
        }
        for &result in statement.results() {
            self.set(result, varies);
        }
        Some(state)
    }

    /// Threads meet again after an `if` or a `switch`, unless some have jumped out of it.
    fn choice(
        &mut self,
        statement: &Statement,
        state: &State,
        varies: bool,
        frame: &mut Frame,
    ) -> Option<State> {
        let earlier = mem::take(&mut frame.jumps);
        let mut after = None;
        for block in statement.blocks() {
            join(&mut after, self.branch(block, state, varies, frame));
        }
        let Jumps { breaks, continues, returns } = &mut frame.jumps;
        if let Statement::Switch { .. } = statement {
            join(&mut after, breaks.take());
        }
        let have_parted = is_divergent(breaks) || is_divergent(continues) || is_divergent(returns);
        join(breaks, earlier.breaks);
        join(continues, earlier.continues);
        join(returns, earlier.returns);
        Some(State { is_divergent: state.is_divergent || have_parted, ..after? })
    }

    /// Goes round a loop until the state at its head stops growing.
    fn repeat(&mut self, repeat: &Loop, state: State, frame: &mut Frame) -> Option<State> {
        let outer = mem::take(&mut frame.jumps);
        let was_divergent = state.is_divergent;
        let mut head = frame.heads.remove(&ptr::from_ref(repeat));
        join(&mut head, Some(state));
        while let Some(start) = head.clone() {
            let mut end = self.branch(&repeat.body, &start, false, frame);
            join(&mut end, frame.jumps.continues.take());
            let mut end = end.and_then(|end| self.block(&repeat.continuing, end, frame));
            if let (Some(end), Some(condition)) = (&mut end, repeat.exit_if) {
                end.is_divergent |= self.varies(condition);
                join(&mut frame.jumps.breaks, Some(end.clone()));
            }
            join(&mut head, end);
            if head.as_ref() == Some(&start) {
                frame.heads.insert(repeat, start);
                break;
            }
        }
        // All threads that break meet again after the loop, but those that return do not come.
        let inner = mem::replace(&mut frame.jumps, outer);
        let have_parted = is_divergent(&inner.returns);
        join(&mut frame.jumps.returns, inner.returns);
        Some(State { is_divergent: was_divergent || have_parted, ..inner.breaks? })
    }

    fn call(
        &mut self,
        function: FunctionId,
        arguments: &[Value],
        results: &[Value],
        state: State,
    ) -> Option<State> {
        let callee = self.kernel.function(function);
        let was_divergent = state.is_divergent;
        for (&param, &argument) in callee.params.iter().zip(arguments) {
            self.set(param, self.varies(argument));
        }
        let mut frame = Frame::default();
        let mut after = self.block(&callee.body, state, &mut frame);
        join(&mut after, frame.jumps.returns);
        for (&result, varies) in results.iter().zip(frame.results) {
            self.set(result, varies);
        }
        // The next call starts with new locals.
        let mut elements = after?.elements;
        elements.retain(|(memory, _)| !callee.locals.contains(memory));
        Some(State { is_divergent: was_divergent, elements })
    }
}
