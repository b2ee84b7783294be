//! Calls, against the parameters of what they call.

use std::hash::BuildHasher;

use foldhash::HashSet;

use super::mismatch::{Checked, Mismatch, check_type};
use super::operand::constant_fits;
use super::statement::{InstructionError, Statement};
use crate::finding::{Diagnostic, Finding, quoted};
use crate::forms::SlotFlags;
use crate::ir::{
    Base, Class, Constant, Function, FunctionId, Module, Opcode, Operand, Parameter, Symbol, Type,
    Variable,
};
use crate::report::PtxBugClass::{self, StateSpace, TypeMismatch};

// These are the indices of the operands in `call (results), target, (arguments), prototype`.
const RESULTS: usize = 0;
const TARGET: usize = 1;
const ARGUMENTS: usize = 2;
const PROTOTYPE: usize = 3;

/// Computes [`Function::parameter_key`].
pub(crate) fn parameter_key(module: &Module, function: &Function) -> u64 {
    let describe = |parameter: &Parameter| match *parameter {
        Parameter::Variable(id) => {
            let variable = module.variable(id);
            (variable.ty, variable.bytes, Some(variable.align))
        }
        Parameter::Registers(first, count) => (first.ty, Some(count.into()), None),
    };
    let inputs: Vec<_> = function.inputs.iter().map(describe).collect();
    let results: Vec<_> = function.results.iter().map(describe).collect();
    foldhash::quality::FixedState::default().hash_one((inputs, results))
}

/// Finds the first load from a call's `.param` that no call has as its result.
///
/// `kernel` is the function that has just been read, so its variables are the module's last.
pub(crate) fn check_result_loads(
    module: &Module,
    kernel: &Function,
    id: FunctionId,
) -> Option<Finding> {
    let mut own = module.variables.iter().rev().take_while(|variable| variable.owner >= Some(id));
    // An instruction that was skipped as unknown may be what writes the parameter.
    if kernel.unknown.is_some() || !own.any(Variable::is_call_parameter) {
        return None;
    }
    let mut results = HashSet::default();
    for call in kernel.instructions.iter().filter(|it| module.form(it).opcode == Opcode::Call) {
        let Some(&Operand::Arguments(list)) = kernel.operands_of(call).get(RESULTS) else {
            continue;
        };
        for result in kernel.list(list) {
            if let Operand::Variable(variable) = *result {
                results.insert(variable);
            }
        }
    }
    let load = kernel.instructions.iter().find(|it| match *kernel.operands_of(it) {
        [_, Operand::Address(Base::Variable(variable), _)] => {
            module.variable(variable).is_call_parameter() && !results.contains(&variable)
        }
        _ => false,
    })?;
    let message = "this loads a `.param` that is the result of no call";
    Some(Finding::error(Diagnostic::new(PtxBugClass::Operand, message), load.span, Some(id)))
}

/// What a formal parameter takes.
struct Formal<'a> {
    ty: Type,
    /// How many registers it is, if it is a `.reg`. Otherwise it is 1.
    vector: u32,
    /// Its declaration, if it is a `.param`.
    variable: Option<&'a Variable>,
}

impl<'a> Formal<'a> {
    fn of(module: &'a Module, parameter: Parameter) -> Self {
        match parameter {
            Parameter::Variable(id) => {
                let variable = module.variable(id);
                Self { ty: variable.ty, vector: 1, variable: Some(variable) }
            }
            Parameter::Registers(first, vector) => Self { ty: first.ty, vector, variable: None },
        }
    }

    fn is_array(&self) -> bool {
        self.variable.is_some_and(|variable| variable.is_array)
    }
}

impl Statement<'_> {
    /// Checks a call, and rounds its constant arguments to the types of the parameters.
    pub(super) fn check_call(
        &self,
        operands: &[Operand],
        members: &mut [Operand],
    ) -> Result<(), InstructionError> {
        let (&[Operand::Arguments(results), target, Operand::Arguments(arguments)]
        | &[Operand::Arguments(results), target, Operand::Arguments(arguments), _]) = operands
        else {
            let message = "a call is written `call (results), function, (arguments)`";
            return Err(self.error_at_mnemonic(PtxBugClass::Operand, message));
        };
        let callee = self.module.function(self.callee(target, operands.get(PROTOTYPE))?);
        self.check_list(RESULTS, &mut members[results.range()], callee)?;
        self.check_list(ARGUMENTS, &mut members[arguments.range()], callee)
    }

    /// The function that is called, or for an indirect call, one with the same parameters.
    fn callee(
        &self,
        target: Operand,
        prototype: Option<&Operand>,
    ) -> Result<FunctionId, InstructionError> {
        let expected = |index, what| Err(self.explain(index, Mismatch::Expected(what)));
        let Some(&prototype) = prototype else {
            return match target {
                Operand::Function(id) if !self.module.function(id).is_kernel => Ok(id),
                Operand::Register(_) => {
                    expected(TARGET, "a `.func`, unless a prototype follows the arguments,")
                }
                _ => expected(TARGET, "a `.func`"),
            };
        };
        let Operand::Register(pointer) = target else {
            return expected(TARGET, "a register, as a prototype follows,");
        };
        if !pointer.ty.is_integer() {
            return expected(TARGET, "a function's address");
        }
        match prototype {
            Operand::Prototype(id) => Ok(id),
            Operand::Variable(table) => {
                let first = self.module.variable(table).initializer.addresses.first();
                match first.map(|address| address.symbol) {
                    Some(Symbol::Function(id)) => Ok(id),
                    _ => expected(PROTOTYPE, "an array of functions"),
                }
            }
            _ => expected(PROTOTYPE, "a `.callprototype`, `.calltargets` or an array of functions"),
        }
    }

    /// Checks the list of results or of arguments, as `index` says.
    fn check_list(
        &self,
        index: usize,
        actuals: &mut [Operand],
        callee: &Function,
    ) -> Result<(), InstructionError> {
        let is_result = index == RESULTS;
        let formals = if is_result { &callee.results } else { &callee.inputs };
        if actuals.len() != formals.len() {
            let noun = if is_result { "result" } else { "argument" };
            let message = format!(
                "{} has {} {noun}s, and this call has {}",
                quoted(&callee.name),
                formals.len(),
                actuals.len()
            );
            return Err(self.error_at_operand(index, PtxBugClass::Operand, message));
        }
        for (actual, &formal) in actuals.iter_mut().zip(formals) {
            self.check_argument(actual, &Formal::of(self.module, formal), is_result)
                .map_err(|mismatch| self.explain(index, mismatch))?;
        }
        Ok(())
    }

    fn check_argument(
        &self,
        actual: &mut Operand,
        formal: &Formal,
        is_result: bool,
    ) -> Checked<'static> {
        match *actual {
            Operand::Variable(id) => check_variable_argument(self.module.variable(id), formal),
            Operand::Sink if is_result => Ok(()),
            _ if formal.is_array() => {
                Err(Mismatch::Other(StateSpace, "an array is passed in a `.param` variable"))
            }
            Operand::Register(register) if formal.vector == 1 => {
                check_type(register.ty, formal.ty, SlotFlags::empty())
            }
            Operand::Vector(list) if list.len == formal.vector => Ok(()),
            Operand::Constant(constant) if !is_result => {
                let is_float_as_bits =
                    !matches!(constant, Constant::Int(_)) && formal.ty.class() == Class::Bits;
                if !constant_fits(constant, formal.ty) && !is_float_as_bits {
                    return Err(Mismatch::Constant(formal.ty));
                }
                *actual = Operand::Constant(constant.rounded_to(formal.ty));
                Ok(())
            }
            _ => Err(Mismatch::Expected("registers, constants or `.param` variables")),
        }
    }
}

fn check_variable_argument(actual: &Variable, formal: &Formal) -> Checked<'static> {
    if !actual.is_call_parameter() {
        let reason = "a call takes registers, constants, and `.param` variables declared for it";
        return Err(Mismatch::Other(StateSpace, reason));
    }
    // A formal array with no length takes an array of any size.
    let wanted_bytes = formal.variable.and_then(|variable| variable.bytes);
    let is_same_size = wanted_bytes.is_none() || actual.bytes == wanted_bytes;
    if actual.is_array != formal.is_array() || !is_same_size {
        let reason = "a size differs from that of the function's parameter";
        return Err(Mismatch::Other(TypeMismatch, reason));
    }
    if formal.variable.is_some_and(|variable| variable.align != actual.align) {
        let reason = "an alignment differs from that of the function's parameter";
        return Err(Mismatch::Other(TypeMismatch, reason));
    }
    if formal.is_array() { Ok(()) } else { check_type(actual.ty, formal.ty, SlotFlags::empty()) }
}
