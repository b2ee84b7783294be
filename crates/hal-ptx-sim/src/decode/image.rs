//! Instructions that access an image, through a texture or a surface object in a register.

use std::slice;

use hal_core::ImageKind;
use hal_ptx_ir::ir::{Base, Form, Operand, Type};

use super::texture::{BoundaryMode, Query, TextureAccess, TextureOperation};
use super::{Decoded, FunctionDecoder};
use crate::row::Slot;

/// The value that goes with the first of the modifiers that the form has.
fn by_modifier<T: Copy>(form: &Form, cases: &[(&str, T)]) -> Option<T> {
    cases.iter().find(|(modifier, _)| form.has_component(modifier)).map(|&(_, value)| value)
}

/// The geometry that an instruction names, unless it is one that the device lacks.
fn geometry(form: &Form) -> Option<ImageKind> {
    use ImageKind::{D1, D2, D2Array, D3};

    by_modifier(form, &[("1d", D1), ("2d", D2), ("3d", D3), ("a2d", D2Array)])
}

/// What an instruction does, or `None` if the device cannot do that.
fn operation(form: &Form) -> Option<TextureOperation> {
    if matches!(form.stem(), "txq" | "suq") {
        let queries = [
            ("width", Query::Size(0)),
            ("height", Query::Size(1)),
            ("depth", Query::Size(2)),
            ("array_size", Query::Size(2)),
            ("num_mipmap_levels", Query::Levels),
            ("normalized_coords", Query::HasNormalizedCoords),
        ];
        return by_modifier(form, &queries).map(TextureOperation::Query);
    }
    geometry(form)?;
    let boundary =
        by_modifier(form, &[("clamp", BoundaryMode::Clamp), ("zero", BoundaryMode::Zero)]);
    let boundary = boundary.unwrap_or(BoundaryMode::Trap);
    Some(match form.stem() {
        "tld4" => {
            let channel = by_modifier(form, &[("r", 0), ("g", 1), ("b", 2), ("a", 3)]);
            TextureOperation::Gather(channel.unwrap_or(0))
        }
        // The last type is that of the coordinates.
        "tex" if form.source_type() == Type::F32 => TextureOperation::Sample,
        "tex" if form.has_component("grad") => return None,
        "tex" => TextureOperation::Fetch,
        "suld" => TextureOperation::Load(form.ty().bytes(), boundary),
        _ if form.has_component("p") => TextureOperation::StoreFormatted(boundary),
        _ => TextureOperation::Store(form.ty().bytes(), boundary),
    })
}

/// Whether a texture instruction's optional operands are at most an offset. Anything else among them
/// is a depth to compare with.
fn is_only_offset(optional: &[Operand], kind: Option<ImageKind>) -> bool {
    match optional {
        [] | [Operand::Vector(_)] => true,
        [Operand::Register(register)] if register.ty == Type::F32 => false,
        // In one dimension an offset may be a scalar.
        [_] => kind == Some(ImageKind::D1),
        _ => false,
    }
}

impl FunctionDecoder<'_, '_> {
    pub(super) fn image_access(
        &mut self,
        form: &Form,
        outputs: &[Operand],
        inputs: &[Operand],
    ) -> Decoded<TextureAccess> {
        let operation = operation(form).ok_or_else(|| self.unsupported())?;
        let kind = geometry(form);
        let is_surface = form.stem().starts_with("su");

        // The first source is `[object, sampler, coordinates]`, where only the object is always given.
        let [image, rest @ ..] = inputs else { return Err(self.unsupported()) };
        let members = match *image {
            Operand::Tuple(list) => self.function.list(list),
            _ => slice::from_ref(image),
        };
        let handle_count = members.len().saturating_sub(kind.is_some().into());
        let (handles, coordinates) = members.split_at(handle_count);
        let (Some(object), Some(sampler)) = (handles.first(), handles.last()) else {
            return Err(self.unsupported());
        };
        let object = self.handle(object)?;
        let sampler = self.handle(sampler)?;
        let coordinates = self.slots(coordinates)?;

        let value_count = if is_surface {
            rest.len()
        } else {
            by_modifier(form, &[("level", 1), ("grad", 2)]).unwrap_or(0)
        };
        let (values, optional) = rest.split_at(value_count.min(rest.len()));
        if !is_only_offset(optional, kind) {
            return Err(self.error("the simulator has no depth textures to compare with"));
        }
        let (results, residency) = match *outputs {
            [Operand::Pair(pair)] => self.function.list(pair).split_at(1),
            _ => (outputs, &[][..]),
        };
        Ok(TextureAccess {
            operation,
            is_surface,
            kind,
            object,
            sampler,
            coordinates,
            values: self.slots(values)?,
            offset: self.slots(optional)?,
            results: self.slots(results)?,
            ty: form.ty(),
            residency: self.slots(residency)?.first().copied().unwrap_or(Slot::SINK),
        })
    }

    fn handle(&mut self, operand: &Operand) -> Decoded<Slot> {
        match *operand {
            Operand::Register(register) | Operand::Address(Base::Register(register), 0) => {
                self.register(register)
            }
            _ => Err(self
                .error("the simulator takes textures and surfaces as objects, not as references")),
        }
    }
}
