//! Functions, and what is known of the one whose body is being checked.

use std::mem;
use std::ops::Range;

use super::Checker;
use crate::diagnostic::{Checked, Diagnostic, ensure, error};
use crate::source::Span;
use crate::syntax::ast::{self, AttributeName, Attributes};
use crate::tree::{
    Behavior, EntryPoint, Expression, ExpressionKind, Function, Local, LocalId, Origin, Parameter,
    Root,
};
use crate::types::Type;

/// A statement that a jump may leave.
#[derive(Clone, Copy)]
pub(super) enum Enclosing {
    Switch,
    /// It has the first `continue` so far, and the number of locals that were declared before that.
    LoopBody(Option<(Span, usize)>),
    Continuing,
}

/// Locals of a loop's body that a `continue` skips, so that the `continuing` block cannot use them.
pub(super) struct Skipped {
    pub(super) locals: Range<usize>,
    pub(super) jump: Span,
}

#[derive(Default)]
pub(super) struct Body {
    pub(super) result: Option<Type>,
    pub(super) locals: Vec<Local>,
    /// What the name of each local so far stands for. A local with an error has nothing.
    values: Vec<Option<Expression>>,
    pub(super) enclosing: Vec<Enclosing>,
    pub(super) skipped: Vec<Skipped>,
    pub(super) needs_fragment: Option<Span>,
    /// Whether a statement has been left out, so that its behavior is not known.
    pub(super) has_errors: bool,
}

impl Body {
    pub(super) fn declared(&self) -> usize {
        self.values.len()
    }

    pub(super) fn declared_names(&self) -> impl Iterator<Item = Span> {
        self.locals[..self.declared()].iter().rev().map(|local| local.name)
    }

    /// Takes note of a declaration that is about to be checked, and may fail.
    pub(super) fn reserve(&mut self, local: LocalId) {
        self.values.resize(local.0 + 1, None);
    }

    pub(super) fn define_constant(&mut self, local: LocalId, value: Expression) {
        self.values[local.0] = Some(value);
    }

    /// Defines a parameter, a `let` or a `var`. A view that has no `origin` elsewhere is its own root.
    pub(super) fn define(&mut self, local: LocalId, ty: Type, origin: Option<Origin>) {
        let own = ty.view().map(|_| Origin { root: Root::Local(local), is_whole: true });
        let Local { name, origin: known } = &mut self.locals[local.0];
        *known = origin.or(own);
        self.values[local.0] =
            Some(Expression::runtime(ExpressionKind::Local(local), Vec::new(), ty, *name));
    }

    pub(super) fn use_local(&self, local: LocalId, span: Span) -> Checked<Expression> {
        if let Some(skipped) = self.skipped.iter().find(|it| it.locals.contains(&local.0)) {
            return Err(error(
                skipped.jump,
                "this `continue` skips a declaration that `continuing` uses",
            )
            .label(self.locals[local.0].name, "it skips this")
            .label(span, "which is used here"));
        }
        let mut value =
            self.values.get(local.0).cloned().flatten().ok_or_else(Diagnostic::follow_up)?;
        value.span = span;
        Ok(value)
    }
}

impl Checker<'_> {
    pub(super) fn function(
        &mut self,
        name: Span,
        function: &ast::Function,
        attributes: &Attributes,
    ) -> Checked<Function> {
        let parameters = function.parameters.iter().map(|parameter| self.parameter(parameter));
        let parameters: Vec<_> = parameters.collect::<Checked<_>>()?;
        let result =
            function.result.as_ref().map(|written| self.result_type(written)).transpose()?;
        if let Some(result) = &result {
            self.io_attributes(&function.result_attributes, result)?;
        }
        let must_use = attributes.get(AttributeName::MustUse);
        if let Some(attribute) = must_use {
            ensure(result.is_some(), attribute.span, "`@must_use` needs a function with a result")?;
        }
        let entry_point = self.entry_point(function, attributes, &parameters);
        let entry_point = self.diagnostics.recover(entry_point).flatten();

        self.body.result.clone_from(&result);
        self.body.locals =
            function.locals.iter().map(|&name| Local { name, origin: None }).collect();
        for (position, parameter) in parameters.iter().enumerate() {
            self.body.reserve(LocalId(position));
            self.body.define(LocalId(position), parameter.ty.clone(), None);
        }
        let body = self.block(&function.body);
        if result.is_some() && body.behavior.contains(Behavior::NEXT) && !self.body.has_errors {
            let message = format!("`{}` can reach its end without a `return`", self.text(name));
            self.diagnostics.report(error(name, message));
        }
        let needs_fragment = self.body.needs_fragment;
        if let (Some(EntryPoint::Compute { .. }), Some(span)) = (entry_point, needs_fragment) {
            let misplaced = error(span, "only a fragment shader can do this");
            self.diagnostics.report(misplaced.label(name, "this kernel reaches it"));
        }
        let side_effect = self.side_effect_in(&body);
        Ok(Function {
            name,
            parameters,
            result: result.unwrap_or(Type::Void),
            locals: mem::take(&mut self.body.locals),
            body,
            entry_point,
            must_use: must_use.is_some(),
            needs_fragment,
            side_effect,
        })
    }

    fn parameter(&mut self, written: &ast::Field) -> Checked<Parameter> {
        let ty = self.ty(&written.ty)?;
        self.require_passable(&ty, written.ty.span, "be a parameter; pass a pointer")?;
        Ok(Parameter { builtin: self.io_attributes(&written.attributes, &ty)?, ty })
    }

    /// Refuses a type that no parameter or `let` can have. The message goes on from "`T` cannot".
    pub(super) fn require_passable(&self, ty: &Type, span: Span, cannot: &str) -> Checked {
        if ty.is_handle() || matches!(ty, Type::Pointer(_)) {
            return Ok(());
        }
        self.require_constructible(ty, span, cannot)
    }

    fn result_type(&mut self, written: &ast::Expression) -> Checked<Type> {
        let ty = self.ty(written)?;
        self.require_constructible(&ty, written.span, "be returned")?;
        Ok(ty)
    }
}
