//! Writing a function again with what is known at each point, which removes the bounds checks that
//! cannot fail.
//!
//! Values are reused and variables forwarded, so a kernel's own `if i < arrayLength(&x)` and the check on
//! `x[i]` become one. Every conclusion follows from the code alone: none assumes anything of the
//! arguments, of the grid, or of memory that another thread can write.

mod contents;
mod facts;
mod flow;
mod hoist;
mod memory;
mod range;
mod unroll;

use std::collections::{HashMap, HashSet};

use self::contents::Contents;
use self::facts::{Facts, Recipe};
use self::flow::Jumps;
use self::hoist::Hoist;
use self::range::Range;
use crate::ir::{Block, Builtin, Kernel, Op, Scalar, Statement, Value, count, fold};

/// The steps that a kernel may take: so many, and so many more for each statement.
const BUDGET: (usize, usize) = (1 << 19, 16);

/// What takes the code next. An assembler unrolls little, and takes long code in its stride. A compiler
/// unrolls for itself, and some take seconds over a few hundred branches and accesses.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Consumer {
    Assembler,
    Compiler,
}

/// The budget has run out.
struct Exhausted;

type Outcome<T = ()> = Result<T, Exhausted>;

struct Simplifier<'a> {
    kernel: &'a mut Kernel,
    /// Whether to unroll and hoist, which make the code longer, and for whom.
    expands: Option<Consumer>,
    budget: usize,
    /// What each old value has become.
    renamed: HashMap<Value, Value>,
    facts: Facts,
    /// `None` where nothing reaches.
    contents: Option<Contents>,
    block: Block,
    /// Those of the innermost loop or switch, and of the innermost loop.
    breaks: Jumps,
    continues: Jumps,
    hoist: Option<Hoist>,
    /// By each old loop's body: what its head came to last time, and whether it would not unroll.
    heads: HashMap<*const Block, Contents>,
    rolled: HashSet<*const Block>,
}

/// Returns false, and changes no code, if it would take too long. After expanding, a value may be defined
/// in each copy of a loop's body until this has run again without that.
pub(super) fn run(kernel: &mut Kernel, expands: Option<Consumer>) -> bool {
    let functions = kernel.functions.clone();
    let statements: usize = functions.iter().map(|function| count(&function.body)).sum();
    let mut simplifier = Simplifier {
        kernel,
        expands,
        budget: BUDGET.0 + BUDGET.1 * statements,
        renamed: HashMap::new(),
        facts: Facts::default(),
        contents: None,
        block: Vec::new(),
        breaks: Jumps::default(),
        continues: Jumps::default(),
        hoist: None,
        heads: HashMap::new(),
        rolled: HashSet::new(),
    };
    let bodies = functions
        .iter()
        .map(|it| Ok(simplifier.scope(&it.body, Some(Contents::default()), None)?.0));
    let Ok(bodies) = bodies.collect::<Outcome<Vec<_>>>() else { return false };
    for (function, mut body) in kernel.functions.iter_mut().zip(bodies) {
        // Writers do not work out that an end cannot be reached.
        if !function.results.is_empty() && !body.last().is_some_and(Statement::leaves_block) {
            body.push(Statement::Return(
                function.results.iter().copied().map(Value::zero).collect(),
            ));
        }
        function.body = body;
    }
    true
}

impl Simplifier<'_> {
    fn spend(&mut self, steps: usize) -> Outcome {
        self.budget = self.budget.checked_sub(steps).ok_or(Exhausted)?;
        Ok(())
    }

    fn value(&self, old: Value) -> Value {
        self.renamed.get(&old).copied().unwrap_or(old)
    }

    /// A condition, as a constant if it is known here.
    fn condition(&self, old: Value) -> Value {
        let new = self.value(old);
        self.facts.range(new).single().map_or(new, |truth| Value::bool(truth != 0))
    }

    /// Makes an old value stand for a new one, which gets its name if it has none.
    fn rename(&mut self, old: Value, new: Value) {
        if let Some((from, to)) = old.index().zip(new.index()).filter(|(from, to)| from < to) {
            let names = &mut self.kernel.value_names;
            names[to] = names[to].take().or_else(|| names[from].clone());
        }
        self.renamed.insert(old, new);
    }

    /// Adds a statement whose operands are new already, and returns its new results.
    fn emit(&mut self, mut statement: Statement) -> Vec<Value> {
        for result in statement.results_mut() {
            let new = self.kernel.new_value(result.ty);
            self.rename(std::mem::replace(result, new), new);
        }
        self.block.push_mut(statement).results().to_vec()
    }

    fn statements(&mut self, block: &[Statement]) -> Outcome {
        block.iter().try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, old: &Statement) -> Outcome {
        if self.contents.is_none() {
            return Ok(());
        }
        self.spend(1)?;
        if !old.blocks().is_empty() || old.leaves_block() {
            return self.flow(old);
        }
        let mut new = old.clone();
        new.operands_mut().into_iter().for_each(|operand| *operand = self.value(*operand));
        match new {
            Statement::Compute { result, op, operands } => {
                let value = self.compute(op, result.ty, operands);
                self.rename(result, value);
            }
            Statement::Call { function, .. } => {
                let captures = &self.kernel.functions[function].captures;
                if let Some(contents) = &mut self.contents {
                    captures.iter().for_each(|&memory| contents.forget(memory));
                }
                self.spend(captures.len())?;
                self.emit(new);
            }
            _ if new.address().is_some() => self.access(new),
            _ => drop(self.emit(new)),
        }
        Ok(())
    }

    fn compute(&mut self, op: Op, ty: Scalar, mut operands: Vec<Value>) -> Value {
        for operand in operands.iter_mut().filter(|operand| operand.ty == Scalar::Bool) {
            *operand = self.condition(*operand);
        }
        if let Some(value) = fold(op, ty, &operands).or_else(|| self.shortcut(op, ty, &operands)) {
            return value;
        }
        let range = self.range_of(op, ty, &operands);
        // A number that is constant only on this path must stay a value: its guard may be older.
        if let Some(truth) = range.single().filter(|_| ty == Scalar::Bool) {
            return Value::bool(truth != 0);
        }
        let recipe = Recipe::Compute(op, ty, operands.clone());
        let result = self.facts.made(&recipe).map(|made| made[0]).unwrap_or_else(|| {
            let result = self.kernel.new_value(ty);
            self.facts.note_made(recipe, &[result]);
            self.block.push(Statement::Compute { result, op, operands: operands.clone() });
            self.note_comparison(result);
            result
        });
        self.facts.narrow(result, range);
        self.note_limits(result, op, &operands);
        result
    }

    fn range_of(&self, op: Op, ty: Scalar, operands: &[Value]) -> Range {
        let truth = |holds| Range::of_constant(Value::bool(holds));
        match (op, operands) {
            (Op::Builtin(Builtin::LocalId(axis)), _) => {
                Range::new(0, i128::from(self.kernel.block[axis as usize]) - 1)
            }
            _ if ty.is_float() || operands.iter().any(|it| it.ty.is_float()) => Range::all(ty),
            (Op::Less | Op::LessEqual, &[a, b]) if self.facts.is_below(a, b, op == Op::Less) => {
                truth(true)
            }
            (Op::Less | Op::LessEqual, &[a, b]) if self.facts.is_below(b, a, op != Op::Less) => {
                truth(false)
            }
            _ => Range::of(
                op,
                ty,
                &operands.iter().map(|&it| self.facts.range(it)).collect::<Vec<_>>(),
            ),
        }
    }

    /// An operand, or a simpler operation, that gives the same result here.
    fn shortcut(&mut self, op: Op, ty: Scalar, operands: &[Value]) -> Option<Value> {
        let is_within = |value, most| Range::new(0, most).contains(self.facts.range(value));
        match (op, operands) {
            (Op::Select, &[_, accept, reject]) if accept == reject => Some(accept),
            (Op::Select, &[condition, accept, reject]) if ty == Scalar::Bool => {
                let (op, is_negated, other) = match (accept.as_int(), reject.as_int()) {
                    (Some(1), _) => (Op::Or, false, reject),
                    (Some(0), _) => (Op::And, true, reject),
                    (_, Some(1)) => (Op::Or, true, accept),
                    (_, Some(0)) => (Op::And, false, accept),
                    _ => return None,
                };
                let condition =
                    if is_negated { self.compute(Op::Not, ty, vec![condition]) } else { condition };
                Some(self.compute(op, ty, vec![condition, other]))
            }
            (Op::Not, &[value]) => match self.facts.operation(value)? {
                (Op::Not, &[inner]) => Some(inner),
                _ => None,
            },
            (Op::And, &[value, mask]) => {
                let mask =
                    mask.as_int().filter(|&mask| mask > 0 && (mask + 1).count_ones() == 1)?;
                is_within(value, mask).then_some(value)
            }
            _ => None,
        }
    }

    /// Notes the operands that a result cannot pass.
    fn note_limits(&mut self, result: Value, op: Op, operands: &[Value]) {
        let (&[a, b], false) = (operands, result.ty.is_float()) else { return };
        let [of_a, of_b] = [a, b].map(|it| self.facts.range(it));
        let are_natural = of_a.least >= 0 && of_b.least >= 0;
        match op {
            Op::Min => [a, b].into_iter().for_each(|it| self.facts.note_below(result, it, false)),
            Op::Subtract
                if are_natural && (of_a.least >= of_b.most || self.facts.is_below(b, a, false)) =>
            {
                self.facts.narrow(result, Range::new(0, of_a.most));
                self.facts.note_below(result, a, of_b.least > 0);
            }
            Op::ShiftRight | Op::Divide if are_natural => self.facts.note_below(result, a, false),
            _ => {}
        }
    }
}
