//! The verifier, which checks the rules on the crate's front page. It runs after each pass in tests, so a
//! pass that breaks a rule is named at once, and not found later through a driver's crash.

mod intrinsics;
mod memory;
mod operations;
#[cfg(test)]
mod tests;

use foldhash::HashSet;

use crate::analysis::captures::Captures;
use crate::ir::{Case, Function, FunctionId, Kernel, Loop, Scalar, Statement, Type, Value};
use crate::text::statement_heading;

/// A broken rule of the IR.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {rule}")]
pub struct Violation {
    place: String,
    rule: Rule,
}

/// The rule that is broken, as a sentence.
type Rule = &'static str;

fn require(holds: bool, rule: Rule) -> Result<(), Rule> {
    if holds { Ok(()) } else { Err(rule) }
}

fn check_type(ty: Type) -> Result<(), Rule> {
    match ty {
        Type::Scalar(_) => Ok(()),
        Type::Vector(_, lanes) => {
            let is_packed = matches!(lanes, 8 | 16) && ty.bytes() <= 16;
            require(
                (2..=4).contains(&lanes) || is_packed,
                "a vector has two to four lanes, or is packed",
            )
        }
        Type::Fragment(_) => {
            require(ty.components() > 0 && ty.scalar() != Scalar::Bool, "a fragment has numbers")
        }
    }
}

/// Finds the first rule that a kernel breaks.
pub fn verify(kernel: &Kernel) -> Result<(), Violation> {
    for (id, memory) in kernel.memories() {
        memory::check_declaration(kernel, id)
            .map_err(|rule| Violation { place: format!("@{}", memory.name), rule })?;
    }
    let mut verifier = Verifier {
        kernel,
        function: FunctionId(0),
        states: vec![State::Undefined; kernel.value_count()],
        scope: Vec::new(),
    };
    for (index, function) in kernel.functions.iter().enumerate() {
        verifier.function = FunctionId(index);
        verifier.function(function)?;
    }
    check_kernel(kernel).map_err(|rule| Violation { place: "the kernel".into(), rule })
}

/// Checks the rules about the kernel as a whole, once its statements are known to name only what exists.
fn check_kernel(kernel: &Kernel) -> Result<(), Rule> {
    let entry = kernel.functions.last().ok_or("a kernel has an entry point")?;
    require(
        entry.params.is_empty() && entry.results.is_empty(),
        "the entry point takes and returns nothing",
    )?;
    require(!kernel.block.contains(&0), "a workgroup has threads")?;
    let mut owned = HashSet::default();
    for &local in kernel.functions.iter().flat_map(|function| &function.locals) {
        let is_private = kernel.memories.get(local.0).is_some_and(|memory| memory.is_private());
        require(
            is_private && owned.insert(local),
            "a local is a private variable of one function",
        )?;
    }
    let captures = Captures::new(kernel);
    let outside = captures.of(FunctionId(kernel.functions.len() - 1));
    require(
        !outside.iter().any(|&memory| kernel.memory(memory).is_private()),
        "a private variable is used only during a call of the function that has it as a local",
    )
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Undefined,
    InScope(Type),
    OutOfScope,
}

/// The jumps that a statement may make.
#[derive(Clone, Copy)]
struct Jumps {
    may_break: bool,
    may_continue: bool,
    may_return: bool,
}

struct Verifier<'a> {
    kernel: &'a Kernel,
    function: FunctionId,
    /// The state of each value, by its number.
    states: Vec<State>,
    /// The numbers of the values in scope, in the order of their definitions.
    scope: Vec<usize>,
}

impl Verifier<'_> {
    fn function(&mut self, function: &Function) -> Result<(), Violation> {
        let violation = |rule| Violation { place: format!("fn {}", function.name), rule };
        for &param in &function.params {
            require(param.ty.is_scalar(), "a function takes scalars").map_err(violation)?;
            self.define(param).map_err(violation)?;
        }
        self.block(
            &function.body,
            Jumps { may_break: false, may_continue: false, may_return: true },
        )?;
        self.close_scope(0);
        let ends_well = function.results.is_empty()
            || function.body.last().is_some_and(Statement::is_terminator);
        require(ends_well, "a function with results ends with a return").map_err(violation)
    }

    fn define(&mut self, value: Value) -> Result<(), Rule> {
        check_type(value.ty)?;
        let index =
            value.index().filter(|&index| self.states.get(index) == Some(&State::Undefined));
        let index = index.ok_or("each value is defined once")?;
        self.states[index] = State::InScope(value.ty);
        self.scope.push(index);
        Ok(())
    }

    fn check_use(&self, value: Value) -> Result<(), Rule> {
        match value.index() {
            Some(index) => require(
                self.states.get(index) == Some(&State::InScope(value.ty)),
                "a value is used in its scope, with the type of its definition",
            ),
            None => require(
                !matches!(value.ty, Type::Vector(..)),
                "a constant is a scalar or a fragment",
            ),
        }
    }

    fn close_scope(&mut self, start: usize) {
        for index in self.scope.drain(start..) {
            self.states[index] = State::OutOfScope;
        }
    }

    fn at(&self, statement: &Statement, rule: Rule) -> Violation {
        let function = &self.kernel.function(self.function).name;
        Violation {
            place: format!("fn {function}, `{}`", statement_heading(self.kernel, statement)),
            rule,
        }
    }

    /// Leaves the block's values in scope, for the caller to close.
    fn block(&mut self, block: &[Statement], jumps: Jumps) -> Result<(), Violation> {
        for (position, statement) in block.iter().enumerate() {
            if statement.is_terminator() && position + 1 < block.len() {
                return Err(self.at(statement, "a jump ends its block"));
            }
            if let Statement::Loop(repeat) = statement {
                self.repeat(statement, repeat, jumps)?;
                continue;
            }
            self.statement(statement, jumps).map_err(|rule| self.at(statement, rule))?;
            let may_break = jumps.may_break || matches!(statement, Statement::Switch { .. });
            for inner in statement.blocks() {
                let start = self.scope.len();
                self.block(inner, Jumps { may_break, ..jumps })?;
                self.close_scope(start);
            }
        }
        Ok(())
    }

    /// The values of the body are still in scope in `continuing`, and both in the exit condition.
    fn repeat(
        &mut self,
        statement: &Statement,
        repeat: &Loop,
        outer: Jumps,
    ) -> Result<(), Violation> {
        let start = self.scope.len();
        self.block(&repeat.body, Jumps { may_break: true, may_continue: true, ..outer })?;
        self.block(
            &repeat.continuing,
            Jumps { may_break: false, may_continue: false, may_return: false },
        )?;
        self.statement(statement, outer).map_err(|rule| self.at(statement, rule))?;
        self.close_scope(start);
        Ok(())
    }

    /// Checks a statement apart from its blocks, and defines its results.
    fn statement(&mut self, statement: &Statement, jumps: Jumps) -> Result<(), Rule> {
        statement.operands().try_for_each(|operand| self.check_use(operand))?;
        statement.results().iter().try_for_each(|&result| self.define(result))?;
        let kernel = self.kernel;
        require(
            statement.memories().all(|id| id.0 < kernel.memories.len()),
            "a memory is declared",
        )?;
        let is_bool = |condition: &Value| condition.ty == Scalar::Bool;
        match statement {
            Statement::Compute { result, op, operands } => {
                operations::check_compute(kernel, *op, result.ty, operands)
            }
            Statement::Load { result, address } => memory::check_load(kernel, address, result.ty),
            Statement::Store { address, value } => memory::check_store(kernel, address, value.ty),
            Statement::Atomic { result, op, address, operands, .. } => {
                memory::check_atomic(kernel, *op, address, result.ty, operands)
            }
            Statement::Subgroup { result, op, operands } => {
                operations::check_subgroup(*op, result.ty, operands)
            }
            Statement::Image { result, op, image, operands } => {
                memory::check_image(kernel.memory(*image), *op, *result, operands)
            }
            Statement::Intrinsic(intrinsic) => intrinsics::check(kernel, self.function, intrinsic),
            Statement::Barrier(_) => Ok(()),
            Statement::Report(report) => require(
                report.operands.iter().all(|it| it.ty == Scalar::U32),
                "an index and a length are `u32`",
            ),
            Statement::Call { results, function, arguments } => {
                require(function.0 < self.function.0, "a function calls only earlier ones")?;
                let callee = kernel.function(*function);
                let params = callee.params.iter().map(|param| param.scalar());
                require(have_types(arguments, params), "a call passes what its callee takes")?;
                require(
                    have_types(results, callee.results.iter().copied()),
                    "a call gives what its callee returns",
                )
            }
            Statement::If { condition, .. } => {
                require(is_bool(condition), "a condition is a `bool`")
            }
            Statement::Switch { selector, cases } => check_switch(*selector, cases),
            Statement::Loop(repeat) => {
                require(repeat.exit_if.iter().all(is_bool), "a condition is a `bool`")
            }
            Statement::Break => {
                require(jumps.may_break, "a break is in a loop's body or in a switch")
            }
            Statement::Continue => require(jumps.may_continue, "a continue is in a loop's body"),
            Statement::Return(values) => {
                require(jumps.may_return, "a continuing block does not return")?;
                let results = kernel.function(self.function).results.iter().copied();
                require(have_types(values, results), "a return gives the function's results")
            }
        }
    }
}

fn have_types(values: &[Value], scalars: impl Iterator<Item = Scalar>) -> bool {
    values.iter().map(|value| value.ty).eq(scalars.map(Type::Scalar))
}

fn check_switch(selector: Value, cases: &[Case]) -> Result<(), Rule> {
    require(
        selector.ty == Scalar::I32 || selector.ty == Scalar::U32,
        "a selector is a 32-bit integer",
    )?;
    require(cases.iter().filter(|case| case.is_default).count() == 1, "a switch has one default")?;
    let mut seen = HashSet::default();
    let mut labels = cases.iter().flat_map(|case| &case.values);
    require(
        labels.all(|label| label.is_constant() && label.ty == selector.ty && seen.insert(label)),
        "cases are distinct constants of the selector's type",
    )
}
