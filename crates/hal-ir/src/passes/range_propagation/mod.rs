//! Value range propagation, which removes the bounds checks that cannot fail.
//!
//! The pass writes each function again, in order, with what is known at each point. Several textbook
//! optimizations share that one walk, since each feeds the others:
//!
//! | File | What it adds |
//! |---|---|
//! | `range`, `facts` | The range of each integer, and which value is below which |
//! | `values` | Constant folding and value numbering |
//! | `variables`, `memory` | Store-to-load forwarding, and dropping the guards that must hold |
//! | `flow` | Learning from branches, and widening at the heads of loops |
//! | `unrolling`, `predication` | Loop unrolling and loop predication, which make code longer and so are optional |
//!
//! So a kernel's own `if i < arrayLength(&x)` and the check on `x[i]` become one. Every conclusion follows from
//! the code alone: none assumes anything of the arguments, of the grid, or of memory that another thread can write.

mod facts;
mod flow;
mod memory;
mod predication;
mod range;
mod unrolling;
mod values;
mod variables;

use foldhash::{HashMap, HashSet};

use self::facts::Facts;
use self::flow::JumpTarget;
use self::predication::Predication;
use self::variables::Variables;
use crate::analysis::captures::Captures;
use crate::analysis::features::native_shapes;
use crate::capabilities::Consumer;
use crate::ir::{Block, Kernel, Loop, Statement, SubgroupOp, Value, size};

/// Any kernel may take this many steps.
const BASE_BUDGET: usize = 1 << 19;
/// It may take this many more for each of its statements.
const BUDGET_PER_STATEMENT: usize = 16;

/// The pass has used up its steps.
#[derive(Debug)]
pub(super) struct OverBudget;

type Budgeted<T = ()> = Result<T, OverBudget>;

struct Propagator<'a> {
    kernel: &'a mut Kernel,
    captures: Captures,
    /// Who loops are unrolled and predicated for, if they are.
    expand_for: Option<Consumer>,
    uses_matrix_units: bool,
    steps_left: usize,
    /// What each old value has become.
    replacements: HashMap<Value, Value>,
    facts: Facts,
    /// What the private variables hold here, or `None` if nothing reaches this point.
    variables: Option<Variables>,
    /// The new block that is open.
    block: Block,
    break_target: JumpTarget,
    continue_target: JumpTarget,
    /// What has been gathered to predicate the innermost loop.
    predication: Option<Predication>,
    /// What the variables held at each old loop's head, the last time that it was written.
    loop_heads: HashMap<*const Loop, Variables>,
    /// The old loops that have failed to unroll, and so are not tried again.
    rolled_loops: HashSet<*const Loop>,
}

/// Changes no code if it would take too long. With `expand_for`, it also unrolls and predicates loops, and
/// leaves work for a second run without that.
pub(super) fn run(kernel: &mut Kernel, expand_for: Option<Consumer>) -> Budgeted {
    let old_bodies: Vec<_> =
        kernel.functions.iter().map(|function| function.body.clone()).collect();
    let statements: usize = old_bodies.iter().map(|body| size(body)).sum();
    let mut propagator = Propagator {
        captures: Captures::new(kernel),
        uses_matrix_units: !native_shapes(kernel).is_empty(),
        kernel,
        expand_for,
        steps_left: BASE_BUDGET + BUDGET_PER_STATEMENT * statements,
        replacements: HashMap::default(),
        facts: Facts::default(),
        variables: None,
        block: Vec::new(),
        break_target: JumpTarget::default(),
        continue_target: JumpTarget::default(),
        predication: None,
        loop_heads: HashMap::default(),
        rolled_loops: HashSet::default(),
    };
    let mut new_bodies = Vec::new();
    for body in &old_bodies {
        let scope = propagator.scope(Some(Variables::default()), |it| it.statements(body))?;
        new_bodies.push(scope.block);
    }
    for (function, mut body) in kernel.functions.iter_mut().zip(new_bodies) {
        // Writers do not work out that the end of a function cannot be reached.
        if !function.results.is_empty() && !body.last().is_some_and(Statement::is_terminator) {
            body.push(Statement::Return(
                function.results.iter().copied().map(Value::zero).collect(),
            ));
        }
        function.body = body;
    }
    Ok(())
}

impl Propagator<'_> {
    fn spend(&mut self, steps: usize) -> Budgeted {
        self.steps_left = self.steps_left.checked_sub(steps).ok_or(OverBudget)?;
        Ok(())
    }

    /// What an old value has become.
    fn value(&self, old: Value) -> Value {
        self.replacements.get(&old).copied().unwrap_or(old)
    }

    /// The same for a `bool`, which is a constant if its truth is known here.
    fn condition(&self, old: Value) -> Value {
        let new = self.value(old);
        self.facts.range(new).single().map_or(new, |truth| Value::bool(truth != 0))
    }

    /// Makes a new value stand for an old one. A parameter keeps its own name.
    fn replace(&mut self, old: Value, new: Value) {
        if old.index() < new.index() {
            self.kernel.inherit_name(old, new);
        }
        self.replacements.insert(old, new);
    }

    /// Adds a statement whose operands are new already, and gives it new results.
    fn emit(&mut self, mut statement: Statement) {
        for result in statement.results_mut() {
            let new = self.kernel.new_value(result.ty);
            self.replace(*result, new);
            *result = new;
        }
        self.block.push(statement);
    }

    fn statements(&mut self, block: &[Statement]) -> Budgeted {
        block.iter().try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, old: &Statement) -> Budgeted {
        let Some(variables) = &mut self.variables else { return Ok(()) };
        let effects = old.effects();
        if effects.branches {
            self.spend(1)?;
            return self.control_flow(old);
        }
        // An access to an address knows better which elements it changes.
        let written =
            if old.address().is_some() { &[] } else { self.captures.resolve(&effects.writes) };
        for &memory in written {
            variables.forget(memory);
        }
        self.spend(old.cost() + written.len())?;

        let mut new = old.clone();
        new.map_operands(|operand| self.value(operand));
        if let Statement::Compute { result, op, operands } = new {
            let value = self.compute(op, result.ty, operands);
            self.replace(result, value);
        } else if new.address().is_some() {
            self.access(new);
        } else if let Statement::Subgroup {
            result,
            op: SubgroupOp::All | SubgroupOp::Any,
            operands,
        } = &new
            && let vote = self.condition(operands[0])
            && vote.is_constant()
        {
            self.replace(*result, vote);
        } else {
            self.emit(new);
        }
        Ok(())
    }
}

/// Runs the pass and then removes what it has left unused, which keeps the tests short.
#[cfg(test)]
fn run_and_sweep(expand_for: Option<Consumer>) -> impl FnOnce(&mut Kernel) {
    move |kernel| {
        if expand_for.is_some() {
            run(kernel, expand_for).unwrap();
            crate::verify::verify(kernel).unwrap();
        }
        run(kernel, None).unwrap();
        super::dead_code::run(kernel);
        super::dead_stores::run(kernel);
        super::dead_code::run(kernel);
    }
}
