//! What a name means where it is used.

use std::str::FromStr;

use strum::VariantNames;

use super::Checker;
use super::meaning::Meaning;
use super::types::type_names;
use crate::builtin::Builtin;
use crate::diagnostic::{Checked, Diagnostic, error};
use crate::link::DeclarationId;
use crate::source::Span;
use crate::syntax::ast::{self, ExpressionKind as Syntax};
use crate::tree::{Declaration, Expression, ExpressionKind as Kind, Override, Stage};
use crate::types::Type;

impl<'a> Checker<'a> {
    pub(super) fn meaning(&mut self, name: &ast::Expression) -> Checked<Meaning> {
        let meaning = match name.kind {
            Syntax::Local(local) => Meaning::Value(self.body.use_local(local, name.span)?),
            Syntax::Global(path) => match self.linked.unit(self.file).targets[path] {
                Some(id) => self.declared(id, name.span)?,
                None => {
                    let word = self.linked.unit(self.file).syntax.paths[path].name;
                    return self.predeclared(word, name);
                }
            },
            _ => return self.expression(name).map(Meaning::Value),
        };
        self.no_template(name)?;
        Ok(meaning)
    }

    pub(super) fn no_template(&self, name: &ast::Expression) -> Checked {
        match name.operands.first() {
            Some(first) => Err(error(first.span, "this name takes no template arguments")),
            None => Ok(()),
        }
    }

    fn declared(&self, id: DeclarationId, span: Span) -> Checked<Meaning> {
        let declaration = self.program.declarations.get(&id).ok_or_else(Diagnostic::follow_up)?;
        let mut value = match declaration {
            Declaration::Type(ty) => return Ok(Meaning::Type(ty.clone())),
            Declaration::Function(_) => return Ok(Meaning::Function(id)),
            Declaration::Assertion => return Err(Diagnostic::follow_up()),
            Declaration::Const(value) => value.clone(),
            Declaration::Override(Override { ty, value, .. }) => {
                let mut value = match value.as_ref().filter(|_| self.override_values.is_some()) {
                    Some(known) => known.clone(),
                    None => Expression::new(Kind::Override, Vec::new(), ty.clone(), span),
                };
                value.stage = Stage::Override;
                value
            }
            Declaration::Variable(variable) => {
                let store = &variable.view.store;
                let reference = Type::Reference(variable.view.clone());
                let ty = if store.is_handle() { store.clone() } else { reference };
                Expression::runtime(Kind::Global(id), Vec::new(), ty, span)
            }
        };
        value.span = span;
        Ok(Meaning::Value(value))
    }

    fn predeclared(&mut self, word: Span, name: &ast::Expression) -> Checked<Meaning> {
        if let Some(meaning) = self.predeclared_type(word, name)? {
            return Ok(meaning);
        }
        let text = self.text(word);
        if let Some(builtin) = Builtin::named(text) {
            return Ok(Meaning::Builtin(builtin));
        }
        let syntax = &self.linked.unit(self.file).syntax;
        let declared = syntax.declarations.iter().map(|declaration| declaration.name);
        let imported = syntax.imports.iter().filter_map(|import| import.alias);
        let users = self.body.declared_names().chain(declared).chain(imported);
        let types = type_names();
        let candidates = users
            .map(|name| self.text(name))
            .chain(types.iter().map(String::as_str))
            .chain(Builtin::names().map(|name| -> &str { name }));
        Err(error(word, format!("`{text}` is not declared here")).suggest(text, candidates))
    }

    /// The predeclared enumerant that a template argument names.
    pub(super) fn enumerant<T: FromStr + VariantNames>(
        &self,
        argument: &ast::Expression,
        what: &str,
    ) -> Checked<T> {
        let unit = self.linked.unit(self.file);
        let word = match argument.kind {
            Syntax::Global(path)
                if unit.targets[path].is_none() && argument.operands.is_empty() =>
            {
                self.text(unit.syntax.paths[path].name)
            }
            _ => "",
        };
        word.parse().map_err(|_| {
            error(
                argument.span,
                format!("expected {what}, but found `{}`", self.text(argument.span)),
            )
            .suggest(word, T::VARIANTS.iter().copied())
            .help(format!("the choices are: {}", T::VARIANTS.join(", ")))
        })
    }

    /// The error for a name that means something else than what is `wanted` there.
    pub(super) fn misplaced(&self, meaning: &Meaning, span: Span, wanted: &str) -> Diagnostic {
        let found = match meaning {
            Meaning::Value(_) => "a value",
            Meaning::Type(_) => "a type",
            Meaning::Generator(_) => "a type without its template arguments",
            Meaning::Function(_) | Meaning::Builtin(_) => "a function",
        };
        error(span, format!("expected {wanted}, but `{}` is {found}", self.text(span)))
    }
}
