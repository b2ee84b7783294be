//! Entry points, and the attributes of their inputs and outputs.

use std::collections::HashSet;

use strum::VariantNames;

use super::Checker;
use crate::diagnostic::{Checked, ensure, error};
use crate::source::Span;
use crate::syntax::ast::{self, Attribute, AttributeName, Attributes, Extension};
use crate::tree::{EntryPoint, Parameter, Stage};
use crate::types::{BuiltinValue, Count, ScalarType, Type};

fn has_type_of(builtin: BuiltinValue, ty: &Type) -> Result<(), Type> {
    use BuiltinValue::*;
    let float = Type::Scalar(ScalarType::F32);
    let wanted = match builtin {
        LocalInvocationId | GlobalInvocationId | WorkgroupId | NumWorkgroups => {
            Type::Vector(ScalarType::U32, 3)
        }
        Position => Type::Vector(ScalarType::F32, 4),
        FrontFacing => Type::BOOL,
        FragDepth => float,
        ClipDistances => {
            let count = ty.sequence().and_then(|it| it.count).unwrap_or(1);
            Type::array(float, Count::Fixed(count.min(8)))
        }
        _ => Type::U32,
    };
    if *ty == wanted { Ok(()) } else { Err(wanted) }
}

impl Checker<'_> {
    /// Checks the attributes of a member, a parameter or a result, and gives its built-in value.
    pub(super) fn io_attributes(
        &mut self,
        attributes: &Attributes,
        ty: &Type,
    ) -> Checked<Option<BuiltinValue>> {
        let builtin = attributes.get(AttributeName::Builtin);
        let builtin = builtin.map(|attribute| self.builtin_value(attribute, ty)).transpose()?;
        let has_location = self.attribute_number(attributes, AttributeName::Location)?.is_some();
        let blend_source = self.attribute_number(attributes, AttributeName::BlendSrc)?;
        for attribute in &attributes.0 {
            let &Attribute { name, span, .. } = attribute;
            match name {
                AttributeName::Location => {
                    let is_numeric = ty.lanes().is_some_and(|(it, _)| it != ScalarType::Bool);
                    ensure(is_numeric, span, "a location holds a number or a vector of numbers")?;
                    ensure(builtin.is_none(), span, "a built-in value has no location")?;
                }
                AttributeName::Invariant => {
                    let is_position = builtin == Some(BuiltinValue::Position);
                    ensure(is_position, span, "only `position` can be invariant")?;
                }
                AttributeName::BlendSrc => {
                    self.require(Extension::DualSourceBlending, span)?;
                    ensure(blend_source < Some(2), span, "`@blend_src` takes 0 or 1")?;
                    ensure(has_location, span, "`@blend_src` needs a `@location`")?;
                }
                AttributeName::Interpolate => {
                    ensure(has_location, span, "`@interpolate` needs a `@location`")?;
                    self.interpolation(attribute)?;
                }
                _ => {}
            }
        }
        Ok(builtin)
    }

    fn interpolation(&self, attribute: &Attribute) -> Checked {
        let words: Vec<_> = attribute.words.iter().map(|&word| self.text(word)).collect();
        let is_known = matches!(
            words[..],
            ["perspective" | "linear" | "flat"]
                | ["perspective" | "linear", "center" | "centroid" | "sample"]
                | ["flat", "first" | "either"]
        );
        ensure(is_known, attribute.span, "there is no such interpolation")
    }

    fn builtin_value(&mut self, attribute: &Attribute, ty: &Type) -> Checked<BuiltinValue> {
        use BuiltinValue::*;
        let word = attribute.words[0];
        let text = self.text(word);
        let builtin = text.parse().map_err(|_| {
            error(word, format!("there is no built-in value `{text}`"))
                .suggest(text, BuiltinValue::VARIANTS.iter().copied())
        })?;
        if let Some(&mode) = attribute.words.get(1) {
            let is_depth_mode =
                builtin == FragDepth && matches!(self.text(mode), "less" | "greater");
            ensure(is_depth_mode, mode, "only `frag_depth` takes a mode, `less` or `greater`")?;
        }
        match builtin {
            SubgroupInvocationId | SubgroupSize | SubgroupId | NumSubgroups => {
                self.note_subgroups(word);
            }
            ClipDistances => self.require(Extension::ClipDistances, word)?,
            PrimitiveIndex => self.require(Extension::PrimitiveIndex, word)?,
            _ => {}
        }
        has_type_of(builtin, ty)
            .map_err(|wanted| error(word, format!("`{text}` is a `{wanted}`, and not a `{ty}`")))?;
        Ok(builtin)
    }

    /// What kind of entry point a function is, if it is one.
    pub(super) fn entry_point(
        &mut self,
        function: &ast::Function,
        attributes: &Attributes,
        parameters: &[Parameter],
    ) -> Checked<Option<EntryPoint>> {
        use AttributeName::{Compute, Fragment, Vertex, WorkgroupSize};
        let mut stages =
            attributes.0.iter().filter(|it| matches!(it.name, Compute | Vertex | Fragment));
        let stage = stages.next();
        if let Some(second) = stages.next() {
            return Err(error(second.span, "a function has only one stage"));
        }
        let size = attributes.get(WorkgroupSize);
        if let Some(stage) = stage.filter(|stage| stage.name == Compute) {
            let size =
                size.ok_or_else(|| error(stage.span, "a kernel needs a `@workgroup_size`"))?;
            if let Some(result) = &function.result {
                return Err(error(result.span, "a kernel returns nothing; write to a buffer"));
            }
            let mut seen = HashSet::new();
            for (parameter, written) in parameters.iter().zip(&function.parameters) {
                compute_input(parameter, written.name, &mut seen)?;
            }
            return Ok(Some(EntryPoint::Compute { workgroup_size: self.workgroup_size(size)? }));
        }
        if let Some(size) = size {
            return Err(error(size.span, "only a `@compute` function has a workgroup size"));
        }
        let of_parameters = function.parameters.iter().flat_map(|it| &it.attributes.0);
        match of_parameters.chain(&function.result_attributes.0).next() {
            Some(Attribute { name, span, .. }) if stage.is_none() => {
                Err(error(*span, format!("`@{name}` is only for an entry point")))
            }
            _ => Ok(stage.map(|_| EntryPoint::Render)),
        }
    }

    fn workgroup_size(&mut self, attribute: &Attribute) -> Checked<[u32; 3]> {
        let sides = self.values(&attribute.arguments)?;
        let ty = self.common_type(&sides)?.concrete();
        let mut size = [1; 3];
        for (threads, side) in size.iter_mut().zip(sides) {
            let side = self.convert(side, &ty)?;
            let side = self.index_type(side)?;
            self.require_stage(&side, Stage::Override)?;
            let known = side.as_int().unwrap_or(1);
            if known <= 0 {
                let message =
                    format!("a side of a workgroup must be above zero, but this is {known}");
                return Err(error(side.span, message));
            }
            *threads = known as u32;
        }
        Ok(size)
    }
}

/// A kernel's parameter is a built-in value, or a struct of those.
fn compute_input(parameter: &Parameter, span: Span, seen: &mut HashSet<BuiltinValue>) -> Checked {
    let builtins = match &parameter.ty {
        Type::Struct(structure) => structure.members.iter().map(|member| member.builtin).collect(),
        _ => vec![parameter.builtin],
    };
    for builtin in builtins {
        let Some(builtin) = builtin else {
            return Err(error(span, "each input of a kernel needs a `@builtin`")
                .help("pass data in a `var<uniform>` or a `var<storage>`"));
        };
        if !builtin.is_compute_input() {
            return Err(error(span, format!("a kernel has no `{builtin}`")));
        }
        if !seen.insert(builtin) {
            return Err(error(span, format!("the kernel takes `{builtin}` twice")));
        }
    }
    Ok(())
}
