//! Calls of the texture functions.

use std::ops::RangeInclusive;

use super::Checker;
use super::call::Call;
use crate::builtin::{Role, TextureFunction};
use crate::diagnostic::{Checked, error};
use crate::tree::{Expression, ExpressionKind as Kind, Stage};
use crate::types::{ScalarType, Type};

impl Checker<'_> {
    pub(super) fn texture_call(
        &mut self,
        function: TextureFunction,
        call: &Call<'_>,
    ) -> Checked<Expression> {
        let name = self.text(call.callee.span);
        let arguments = self.values(call.arguments)?;
        let texture = arguments.iter().find_map(|argument| match argument.ty {
            Type::Texture(texture) => Some(texture),
            _ => None,
        });
        let texture =
            texture.ok_or_else(|| error(call.span, format!("`{name}` needs a texture")))?;
        let signature = function.signature(texture);
        let signature = signature
            .ok_or_else(|| error(call.span, format!("`{name}` cannot take a `{texture}`")))?;

        let most = signature.parameters.len();
        let least = most - usize::from(signature.ends_optional);
        if !(least..=most).contains(&arguments.len()) {
            let roles: Vec<_> =
                signature.parameters.iter().map(|(role, _)| role.to_string()).collect();
            let optional =
                if signature.ends_optional { ", of which the last is optional" } else { "" };
            let message =
                format!("`{name}` of a `{texture}` takes ({}){optional}", roles.join(", "));
            return Err(error(call.span, message));
        }
        let mut operands = Vec::new();
        let mut roles = Vec::new();
        for (argument, (role, ty)) in arguments.into_iter().zip(signature.parameters) {
            operands.push(self.texture_argument(argument, role, ty)?);
            roles.push(role);
        }
        if function.needs_fragment() {
            self.body.needs_fragment.get_or_insert(call.span);
        }
        Ok(Expression::runtime(
            Kind::Texture(function, roles),
            operands,
            signature.result,
            call.span,
        ))
    }

    fn texture_argument(
        &mut self,
        argument: Expression,
        role: Role,
        mut ty: Type,
    ) -> Checked<Expression> {
        let takes_either_sign =
            ty.leaf() == Some(ScalarType::I32) && !matches!(role, Role::Offset | Role::Value);
        if takes_either_sign && argument.ty.leaf() == Some(ScalarType::U32) {
            ty = ty.with_leaf(ScalarType::U32);
        }
        let argument = self.convert(argument, &ty)?;
        match role {
            Role::Component => self.require_constant_in(&argument, 0..=3)?,
            Role::Offset => self.require_constant_in(&argument, -8..=7)?,
            _ => {}
        }
        Ok(argument)
    }

    fn require_constant_in(&self, argument: &Expression, range: RangeInclusive<i128>) -> Checked {
        self.require_stage(argument, Stage::Const)?;
        let values = argument.numbers().map(|numbers| numbers.values).unwrap_or_default();
        if values.iter().filter_map(|value| value.as_int()).all(|value| range.contains(&value)) {
            return Ok(());
        }
        Err(error(argument.span, format!("this must be from {} to {}", range.start(), range.end())))
    }
}
