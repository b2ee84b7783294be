//! Calls, and those of the user's own functions.

use super::Checker;
use super::meaning::Meaning;
use crate::diagnostic::{Checked, Diagnostic, error};
use crate::link::DeclarationId;
use crate::source::Span;
use crate::syntax::ast;
use crate::tree::{Expression, ExpressionKind as Kind};
use crate::types::{Count, Type};

/// A call as it is written.
pub(super) struct Call<'e> {
    pub(super) callee: &'e ast::Expression,
    pub(super) arguments: &'e [ast::Expression],
    pub(super) severities: ast::Severities,
    pub(super) span: Span,
}

/// Whether an argument points to a buffer that a parameter may take as a smaller or a runtime-sized one.
fn shrinks_to(argument: &Type, parameter: &Type) -> bool {
    let (Type::Pointer(from), Type::Pointer(to)) = (argument, parameter) else { return false };
    let fits = match (&from.store, &to.store) {
        (Type::Buffer(_), Type::Buffer(Count::Runtime)) => true,
        (Type::Buffer(Count::Fixed(has)), Type::Buffer(Count::Fixed(wants))) => wants <= has,
        _ => false,
    };
    fits && from.space == to.space && from.access == to.access
}

impl Checker<'_> {
    pub(super) fn call(&mut self, written: &ast::Expression) -> Checked<Expression> {
        let (&ast::ExpressionKind::Call(severities), [callee, arguments @ ..]) =
            (&written.kind, &written.operands[..])
        else {
            return Err(Diagnostic::follow_up());
        };
        let call = Call { callee, arguments, severities, span: written.span };
        match self.meaning(callee)? {
            Meaning::Function(id) => self.user_call(id, &call),
            Meaning::Builtin(builtin) => self.builtin_call(builtin, &call),
            Meaning::Type(Type::Fragment(fragment)) if !arguments.is_empty() => {
                self.construct_fragment(fragment, &call)
            }
            Meaning::Type(ty) => {
                let arguments = self.values(arguments)?;
                self.construct(ty, arguments, call.span)
            }
            Meaning::Generator(generator) => {
                let arguments = self.values(arguments)?;
                let ty = self.infer(generator, &arguments, call.span)?;
                self.construct(ty, arguments, call.span)
            }
            value @ Meaning::Value(_) => Err(self.misplaced(&value, callee.span, "a function")),
        }
    }

    /// A call whose result, if it has one, is dropped.
    pub(super) fn call_statement(&mut self, written: &ast::Expression) -> Checked<Expression> {
        let call = self.call(written)?;
        let must_use = match call.kind {
            Kind::Call(id) => self.program.function(id).is_some_and(|function| function.must_use),
            Kind::Atomic(..) => false,
            _ => call.ty != Type::Void,
        };
        if must_use {
            let unused = error(written.span, "the result of this call must be used");
            return Err(unused.help("to drop it, put `_ =` before the call"));
        }
        Ok(call)
    }

    /// Checks the arguments of a call that takes so many.
    pub(super) fn arguments(&mut self, call: &Call<'_>, wanted: usize) -> Checked<Vec<Expression>> {
        let arguments = self.values(call.arguments)?;
        if arguments.len() != wanted {
            let plural = if wanted == 1 { "" } else { "s" };
            let name = self.text(call.callee.span);
            let message = format!(
                "`{name}` takes {wanted} argument{plural}, but is given {}",
                arguments.len()
            );
            return Err(error(call.span, message));
        }
        Ok(arguments)
    }

    fn user_call(&mut self, id: DeclarationId, call: &Call<'_>) -> Checked<Expression> {
        let function = self.program.function(id).ok_or_else(Diagnostic::follow_up)?;
        if function.entry_point.is_some() {
            return Err(error(call.callee.span, "an entry point cannot be called"));
        }
        let name = function.name;
        let result = function.result.clone();
        let declared = function.parameters.iter().zip(&function.locals);
        let parameters: Vec<_> = declared.map(|(it, local)| (it.ty.clone(), local.name)).collect();
        self.body.needs_fragment = self.body.needs_fragment.or(function.needs_fragment);

        let arguments = self.arguments(call, parameters.len());
        let arguments = arguments.map_err(|wrong| wrong.label(name, "it is declared here"))?;
        let mut operands = Vec::new();
        for (argument, (ty, parameter)) in arguments.into_iter().zip(parameters) {
            operands.push(if shrinks_to(&argument.ty, &ty) {
                argument
            } else {
                let converted = self.convert(argument, &ty);
                converted.map_err(|wrong| wrong.label(parameter, "it is for this parameter"))?
            });
        }
        Ok(Expression::runtime(Kind::Call(id), operands, result, call.span))
    }
}
