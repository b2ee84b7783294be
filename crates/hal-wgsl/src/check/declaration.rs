//! Declarations at module scope, other than variables and functions.

use super::Checker;
use super::types::within_limits;
use crate::diagnostic::{Checked, Diagnostic, ensure, error};
use crate::link::DeclarationId;
use crate::operation::Numbers;
use crate::source::Span;
use crate::syntax::ast::{self, AttributeName, Attributes, DeclarationKind};
use crate::tree::{Declaration, Expression, Override, Stage};
use crate::types::{Contents, Layout, Struct, StructKind, Type};

const MAX_OVERRIDE_ID: u32 = 65_535;

impl Checker<'_> {
    pub(super) fn declaration(&mut self, id: DeclarationId) -> Checked<Declaration> {
        let ast::Declaration { kind, name, attributes, .. } = self.linked.declaration(id);
        Ok(match kind {
            DeclarationKind::Const(binding) => Declaration::Const(self.constant(binding)?),
            DeclarationKind::Override(binding) => {
                Declaration::Override(self.override_declaration(id, binding, attributes)?)
            }
            DeclarationKind::Var(binding) => {
                Declaration::Variable(self.module_variable(binding, attributes)?)
            }
            DeclarationKind::Alias(written) => Declaration::Type(self.ty(written)?),
            DeclarationKind::Struct(members) => Declaration::Type(self.structure(*name, members)?),
            DeclarationKind::Function(function) => {
                Declaration::Function(self.function(*name, function, attributes)?)
            }
            DeclarationKind::Assertion(condition) => {
                self.assertion(condition)?;
                Declaration::Assertion
            }
        })
    }

    /// The concrete type of a `let`, a `var` or an `override`, and its initializer in that type.
    pub(super) fn typed_initializer(
        &mut self,
        binding: &ast::Binding,
    ) -> Checked<(Type, Option<Expression>)> {
        let declared = binding.ty.as_ref().map(|written| self.ty(written)).transpose()?;
        let Some(written) = &binding.initializer else {
            return Ok((declared.ok_or_else(Diagnostic::follow_up)?, None));
        };
        let value = self.value(written)?;
        let ty = declared.unwrap_or_else(|| value.ty.concrete());
        let value = self.convert(value, &ty)?;
        Ok((ty, Some(value)))
    }

    pub(super) fn constant(&mut self, binding: &ast::Binding) -> Checked<Expression> {
        let value = match &binding.initializer {
            Some(written) if binding.ty.is_none() => Some(self.value(written)?),
            _ => self.typed_initializer(binding)?.1,
        };
        let value = value.ok_or_else(Diagnostic::follow_up)?;
        self.require_stage(&value, Stage::Const)?;
        Ok(value)
    }

    pub(super) fn assertion(&mut self, written: &ast::Expression) -> Checked {
        let condition = self.value_of(written, &Type::BOOL)?;
        self.require_stage(&condition, Stage::Const)?;
        ensure(condition.as_int() == Some(1), written.span, "this assertion is false")
    }

    fn override_declaration(
        &mut self,
        declaration: DeclarationId,
        binding: &ast::Binding,
        attributes: &Attributes,
    ) -> Checked<Override> {
        let id = self.attribute_number(attributes, AttributeName::Id)?;
        if let Some(id) = id {
            if id > MAX_OVERRIDE_ID {
                return Err(error(binding.name, format!("the id {id} is above {MAX_OVERRIDE_ID}")));
            }
            if let Some(other) = self.override_ids.insert(id, binding.name) {
                let twice = error(binding.name, format!("two overrides have the id {id}"));
                return Err(twice.label(other, "this is the other"));
            }
        }
        if let Some(&given) = self.override_values.and_then(|values| values.get(&declaration)) {
            let value =
                Expression::constant(Numbers::vector(vec![given]), Stage::Override, binding.name);
            return Ok(Override { ty: value.ty.clone(), id, value: Some(value) });
        }
        let (ty, value) = self.typed_initializer(binding)?;
        if let Some(narrow) = ty.leaf().filter(|leaf| leaf.is_narrow()) {
            let refusal = error(binding.name, format!("an override cannot be a `{narrow}`"));
            return Err(
                refusal.help(format!("make it a `{}`, and convert that", narrow.computed()))
            );
        }
        if !matches!(ty, Type::Scalar(_)) {
            return Err(error(
                binding.name,
                format!("an override must be a scalar, and not `{ty}`"),
            ));
        }
        value.iter().try_for_each(|value| self.require_stage(value, Stage::Override))?;
        Ok(Override { ty, id, value })
    }

    /// The value of an attribute that takes one constant which is not negative, if the attribute is there.
    pub(super) fn attribute_number(
        &mut self,
        attributes: &Attributes,
        name: AttributeName,
    ) -> Checked<Option<u32>> {
        let Some(written) = attributes.get(name).and_then(|it| it.arguments.first()) else {
            return Ok(None);
        };
        let value = self.early_integer(written, Stage::Const)?;
        let number = value.as_int().and_then(|number| u32::try_from(number).ok());
        ensure(number.is_some(), written.span, "this must not be negative")?;
        Ok(number)
    }

    fn structure(&mut self, name: Span, members: &[ast::Field]) -> Checked<Type> {
        let mut structure = Struct::new(self.text(name), StructKind::Declared(name));
        for (position, member) in members.iter().enumerate() {
            let text = self.text(member.name);
            if let Some(earlier) = structure.position(text) {
                return Err(error(member.name, format!("the member `{text}` is declared twice"))
                    .label(members[earlier].name, "it is first declared here"));
            }
            let ty = self.ty(&member.ty)?;
            self.require_part(&ty, member.ty.span)?;
            let may_be_unsized = position + 1 == members.len() && matches!(ty, Type::Array(_));
            ensure(
                may_be_unsized || !ty.has(Contents::RUNTIME_SIZE),
                member.ty.span,
                "only an array that is the last member can be runtime-sized",
            )?;
            let layout = self.member_layout(member, &ty)?;
            let builtin = self.io_attributes(&member.attributes, &ty)?;
            structure.push(text, ty, layout, builtin);
        }
        within_limits(structure.finish(), name)
    }

    fn member_layout(&mut self, member: &ast::Field, ty: &Type) -> Checked<Layout> {
        let mut layout = ty.layout();
        let refuse = |message: String| Err(error(member.name, message));
        if let Some(align) = self.attribute_number(&member.attributes, AttributeName::Align)? {
            if !align.is_power_of_two() {
                return refuse(format!("the alignment {align} is not a power of two"));
            }
            if u64::from(align) < layout.align {
                return refuse(format!(
                    "`{ty}` needs an alignment of {}, not {align}",
                    layout.align
                ));
            }
            layout.align = align.into();
        }
        if let Some(size) = self.attribute_number(&member.attributes, AttributeName::Size)? {
            if ty.has(Contents::RUNTIME_SIZE) {
                return refuse("a runtime-sized array cannot have `@size`".into());
            }
            if u64::from(size) < layout.size {
                return refuse(format!(
                    "`{ty}` takes {} bytes, which is more than {size}",
                    layout.size
                ));
            }
            layout.size = size.into();
        }
        Ok(layout)
    }
}
