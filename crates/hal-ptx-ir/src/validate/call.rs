//! Calls, against the parameters of what they call.

use std::hash::BuildHasher;

use super::operand::constant_fits;
use super::{Checked, Mismatch, Site};
use crate::PtxBugClass::{self, StateSpace, TypeMismatch};
use crate::finding::{Diagnostic, quoted};
use crate::forms::{Allows, is_compatible};
use crate::ir::{
    Class, Constant, Function, Module, Operand, Parameter, Role, Space, Span, Symbol, Type,
};

/// Equal for two functions that can be called alike.
pub(crate) fn parameter_key(module: &Module, function: &Function) -> u64 {
    let describe = |parameter: &Parameter| match *parameter {
        Parameter::Variable(id) => {
            let variable = module.variable(id);
            (variable.ty, variable.bytes, Some(variable.align))
        }
        Parameter::Registers(first, count) => (first.ty, Some(count.into()), None),
    };
    let lists = [&function.inputs, &function.results]
        .map(|list| list.iter().map(describe).collect::<Vec<_>>());
    foldhash::quality::FixedState::default().hash_one(lists)
}

pub(super) fn check(
    site: &Site,
    operands: &[Operand],
    lists: &mut [Operand],
) -> Result<(), (Diagnostic, Span)> {
    let wanted = |index: usize, what| Err(site.explain(index, Mismatch::Wanted(what)));
    let (&[Operand::Arguments(results), target, Operand::Arguments(inputs)], extra @ ([] | [_])) =
        operands.split_at(operands.len().min(3))
    else {
        let message = "a call is written `call (results), function, (arguments)`";
        return Err((Diagnostic::new(PtxBugClass::Operand, message), site.mnemonic));
    };
    let callee = match (target, extra.first()) {
        (Operand::Function(id), None) if !site.module.function(id).is_kernel => id,
        (Operand::Register(register), Some(_)) if !register.ty.is_integer() => {
            return wanted(1, "a function's address");
        }
        (Operand::Register(_), Some(&Operand::Prototype(id))) => id,
        (Operand::Register(_), Some(&Operand::Variable(table))) => {
            match site
                .module
                .variable(table)
                .initializer
                .addresses
                .first()
                .map(|address| address.symbol)
            {
                Some(Symbol::Function(id)) => id,
                _ => return wanted(3, "an array of functions"),
            }
        }
        (Operand::Register(_), Some(_)) => {
            return wanted(3, "a `.callprototype`, `.calltargets` or an array of functions");
        }
        (Operand::Register(_), None) => {
            return wanted(1, "a `.func`, unless a prototype follows the arguments,");
        }
        (_, None) => return wanted(1, "a `.func`"),
        (_, Some(_)) => return wanted(1, "a register, as a prototype follows,"),
    };
    let callee = site.module.function(callee);
    for (index, list, formals, noun) in
        [(0, results, &callee.results, "result"), (2, inputs, &callee.inputs, "argument")]
    {
        if list.len as usize != formals.len() {
            let message = format!(
                "{} has {} {noun}s, and this call has {}",
                quoted(&callee.name),
                formals.len(),
                list.len
            );
            return Err((Diagnostic::new(PtxBugClass::Operand, message), site.spans[index]));
        }
        for (actual, formal) in lists[list.start as usize..].iter_mut().zip(formals) {
            site.check_argument(actual, *formal, index == 0)
                .map_err(|mismatch| site.explain(index, mismatch))?;
        }
    }
    Ok(())
}

impl Site<'_> {
    fn check_argument(
        &self,
        actual: &mut Operand,
        formal: Parameter,
        is_result: bool,
    ) -> Checked<'static> {
        let (wanted, vector, declared) = match formal {
            Parameter::Variable(id) => {
                (self.module.variable(id).ty, 1, Some(self.module.variable(id)))
            }
            Parameter::Registers(first, count) => (first.ty, count, None),
        };
        let is_array = declared.is_some_and(|formal| formal.is_array);
        let typed = |has: Type| {
            if is_compatible(has, wanted, Allows::empty()) {
                Ok(())
            } else {
                Err(Mismatch::Type(has, wanted))
            }
        };
        match *actual {
            Operand::Variable(id) => {
                let variable = self.module.variable(id);
                if variable.space != Space::Param || variable.role != Role::Plain {
                    return Err(Mismatch::Other(
                        StateSpace,
                        "a call takes registers, constants, and `.param` variables declared for it",
                    ));
                }
                let same_size = declared.is_none_or(|formal| {
                    formal.bytes.is_none_or(|bytes| variable.bytes == Some(bytes))
                });
                if variable.is_array != is_array || !same_size {
                    return Err(Mismatch::Other(
                        TypeMismatch,
                        "a size differs from that of the function's parameter",
                    ));
                }
                if declared.is_some_and(|formal| formal.align != variable.align) {
                    return Err(Mismatch::Other(
                        TypeMismatch,
                        "an alignment differs from that of the function's parameter",
                    ));
                }
                if is_array { Ok(()) } else { typed(variable.ty) }
            }
            Operand::Sink if is_result => Ok(()),
            _ if is_array => {
                Err(Mismatch::Other(StateSpace, "an array is passed in a `.param` variable"))
            }
            Operand::Register(register) if vector == 1 => typed(register.ty),
            Operand::Vector(list) if list.len == vector => Ok(()),
            Operand::Constant(constant) if !is_result => {
                let is_float_as_bits =
                    !matches!(constant, Constant::Int(_)) && wanted.class() == Class::Bits;
                *actual = Operand::Constant(constant.rounded_to(wanted));
                if constant_fits(constant, wanted) || is_float_as_bits {
                    Ok(())
                } else {
                    Err(Mismatch::Constant(wanted))
                }
            }
            _ => Err(Mismatch::Wanted("registers, constants or `.param` variables")),
        }
    }
}
