//! Texture and surface instructions, on objects that a kernel has in registers.

use hal_core::ImageKind;
use hal_ptx_ir::ir::{Base, Form, Operand, Type};

use super::op::Kind;
use super::operand::Slots;
use super::{Body, Decoded};
use crate::row::Slot;

/// What a surface instruction does outside the surface.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BoundaryMode {
    Trap,
    Clamp,
    Zero,
}

#[derive(Clone, Copy)]
pub(crate) enum Query {
    /// Along an axis, of which the third may be the layers.
    Size(usize),
    Levels,
    HasNormalizedCoords,
}

#[derive(Clone, Copy)]
pub(crate) enum TextureOperation {
    /// `values` has the level, or two gradients, or nothing.
    Sample,
    /// At integers. `values` may have the level.
    Fetch,
    Gather(usize),
    /// `values` may have the level.
    Query(Query),
    /// Of elements of so many bytes, where x counts bytes.
    Load(u32, BoundaryMode),
    Store(u32, BoundaryMode),
    /// Of channels, which take on the surface's format.
    StoreFormatted(BoundaryMode),
}

pub(crate) struct TextureAccess {
    pub(crate) operation: TextureOperation,
    pub(crate) is_surface: bool,
    /// `None` for a question.
    pub(crate) kind: Option<ImageKind>,
    pub(crate) object: Slot,
    /// The object itself, unless the instruction names another.
    pub(crate) sampler: Slot,
    /// The layer comes first.
    pub(crate) coordinates: Slots,
    pub(crate) values: Slots,
    pub(crate) offset: Slots,
    pub(crate) results: Slots,
    /// The type of each of them.
    pub(crate) ty: Type,
    /// What is told that the texels are resident.
    pub(crate) residency: Slot,
}

impl Body<'_, '_> {
    fn object(&mut self, operand: &Operand) -> Decoded<Slot> {
        match *operand {
            Operand::Register(register) | Operand::Address(Base::Register(register), 0) => {
                self.register(register)
            }
            _ => Err(self.refuse(
                "the simulator takes textures and surfaces as objects, not as references".into(),
            )),
        }
    }

    pub(super) fn texture(
        &mut self,
        form: &Form,
        outputs: &[Operand],
        inputs: &[Operand],
    ) -> Decoded<Kind> {
        let words: Vec<_> = form.mnemonic.split('.').collect();
        let find = |choices: &[&str]| choices.iter().position(|choice| words.contains(choice));
        let kind = find(&["1d", "2d", "3d", "a2d"])
            .map(|at| [ImageKind::D1, ImageKind::D2, ImageKind::D3, ImageKind::D2Array][at]);
        let outside = [BoundaryMode::Trap, BoundaryMode::Clamp, BoundaryMode::Zero]
            [find(&["trap", "clamp", "zero"]).unwrap_or(0)];
        let operation = match (words[0], kind) {
            ("txq" | "suq", _) => TextureOperation::Query(
                match find(&[
                    "width",
                    "height",
                    "depth",
                    "array_size",
                    "num_mipmap_levels",
                    "normalized_coords",
                ]) {
                    Some(axis @ ..4) => Query::Size(axis.min(2)),
                    Some(4) => Query::Levels,
                    Some(_) => Query::HasNormalizedCoords,
                    None => return Err(self.left_out()),
                },
            ),
            (_, None) => return Err(self.left_out()),
            ("tld4", _) => TextureOperation::Gather(find(&["r", "g", "b", "a"]).unwrap_or(0)),
            ("tex", _) if form.types.last() == Some(&Type::F32) => TextureOperation::Sample,
            ("tex", _) if words.contains(&"grad") => return Err(self.left_out()),
            ("tex", _) => TextureOperation::Fetch,
            ("suld", _) => TextureOperation::Load(form.ty().bytes(), outside),
            _ if words.contains(&"p") => TextureOperation::StoreFormatted(outside),
            _ => TextureOperation::Store(form.ty().bytes(), outside),
        };
        let Some((place, rest)) = inputs.split_first() else { return Err(self.left_out()) };
        let parts = if let Operand::Tuple(list) = *place {
            self.function.list(list)
        } else {
            std::slice::from_ref(place)
        };
        let (objects, coordinates) =
            parts.split_at(parts.len().saturating_sub(kind.is_some().into()));
        let (Some(object), Some(sampler)) = (objects.first(), objects.last()) else {
            return Err(self.left_out());
        };
        let (object, sampler, coordinates) =
            (self.object(object)?, self.object(sampler)?, self.rows(coordinates)?);

        let is_surface = words[0].starts_with("su");
        let count =
            if is_surface { rest.len() } else { find(&["level", "grad"]).map_or(0, |at| at + 1) };
        let (values, offset) = rest.split_at(count.min(rest.len()));
        let is_depth =
            |it: &Operand| matches!(it, Operand::Register(register) if register.ty == Type::F32);
        if offset.len() > 1
            || offset.iter().any(|it| {
                is_depth(it) || (!matches!(it, Operand::Vector(_)) && kind != Some(ImageKind::D1))
            })
        {
            return Err(self.refuse("the simulator has no depth textures to compare with".into()));
        }
        let (texel, residency) = match *outputs {
            [Operand::Pair(both)] => self.function.list(both).split_at(1),
            _ => (outputs, &[][..]),
        };
        let texturing = TextureAccess {
            operation,
            is_surface,
            kind,
            object,
            sampler,
            coordinates,
            values: self.rows(values)?,
            offset: self.rows(offset)?,
            results: self.rows(texel)?,
            ty: form.types.first().copied().unwrap_or(Type::B32),
            residency: self.rows(residency)?.first().copied().unwrap_or(Slot::SINK),
        };
        Ok(Kind::Texture(texturing.into()))
    }
}
