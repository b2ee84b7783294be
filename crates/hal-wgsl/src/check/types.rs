//! Types as they are written, and the predeclared ones.

use std::mem;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::Checker;
use super::meaning::{Generator, Meaning};
use crate::diagnostic::{Checked, ensure, error, over_limit};
use crate::source::Span;
use crate::syntax::ast::{self, Extension};
use crate::tree::{ExpressionKind, Stage};
use crate::types::ScalarType::{
    self, Bf16, Bool, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64,
};
use crate::types::{Contents, Count, Dimension, Texture, TextureClass, Type};

/// The specification asks for 15.
const MAX_TYPE_DEPTH: u32 = 255;
const MAX_TYPE_BYTES: u64 = u32::MAX as u64;

const SCALARS: [(&str, ScalarType); 13] = [
    ("f32", F32),
    ("u32", U32),
    ("i32", I32),
    ("bool", Bool),
    ("f16", F16),
    ("f64", F64),
    ("u64", U64),
    ("i64", I64),
    ("bf16", Bf16),
    ("i8", I8),
    ("u8", U8),
    ("i16", I16),
    ("u16", U16),
];

/// The common predeclared types, for suggestions.
pub(super) fn type_names() -> Vec<String> {
    let sizes = 2..=4;
    let vectors = sizes.clone().map(|lanes| format!("vec{lanes}"));
    let matrices = sizes
        .clone()
        .flat_map(|columns| sizes.clone().map(move |rows| format!("mat{columns}x{rows}")));
    let shapes: Vec<_> = vectors.chain(matrices).collect();
    let aliases =
        shapes.iter().flat_map(|shape| ["", "f", "u", "i", "h"].map(|it| shape.clone() + it));
    let others = ["array", "atomic", "ptr", "sampler", "texture_2d", "texture_storage_2d"];
    SCALARS
        .map(|(name, _)| name)
        .into_iter()
        .chain(others)
        .map(str::to_owned)
        .chain(aliases)
        .collect()
}

/// Reads a name such as `vec3` or `mat2x4f`, where the last letter stands for a component type.
fn vector_or_matrix(name: &str) -> Option<(Generator, Option<ScalarType>)> {
    let (generator, suffix) = match name.as_bytes() {
        [b'v', b'e', b'c', lanes @ b'2'..=b'4', suffix @ ..] => {
            (Generator::Vector(lanes - b'0'), suffix)
        }
        [b'm', b'a', b't', columns @ b'2'..=b'4', b'x', rows @ b'2'..=b'4', suffix @ ..] => {
            (Generator::Matrix { columns: columns - b'0', rows: rows - b'0' }, suffix)
        }
        _ => return None,
    };
    let scalar = match (suffix, generator) {
        (b"", _) => None,
        (b"f", _) => Some(F32),
        (b"h", _) => Some(F16),
        (b"i", Generator::Vector(_)) => Some(I32),
        (b"u", Generator::Vector(_)) => Some(U32),
        _ => return None,
    };
    Some((generator, scalar))
}

/// Refuses a type that passes the limits on types.
pub(super) fn within_limits(ty: Type, span: Span) -> Checked<Type> {
    let layout = ty.layout();
    if layout.depth > MAX_TYPE_DEPTH {
        return Err(over_limit(
            span,
            format!("types nest deeper than the limit of {MAX_TYPE_DEPTH}"),
        ));
    }
    if layout.size > MAX_TYPE_BYTES {
        return Err(over_limit(
            span,
            format!("this type passes the limit of {MAX_TYPE_BYTES} bytes"),
        ));
    }
    Ok(ty)
}

impl Checker<'_> {
    pub(super) fn ty(&mut self, written: &ast::Expression) -> Checked<Type> {
        match self.meaning(written)? {
            Meaning::Type(ty) => Ok(ty),
            other => Err(self.misplaced(&other, written.span, "a type")),
        }
    }

    /// Whether values of a type can be made, loaded, stored and passed.
    pub(super) fn is_constructible(&self, ty: &Type) -> bool {
        !ty.has(Contents::ATOMIC | Contents::RUNTIME_SIZE | Contents::OPAQUE | Contents::TILE)
            && (!ty.has(Contents::OVERRIDE_SIZE) || self.is_enabled(Extension::OverrideSizedArrays))
    }

    /// Refuses a type that is not constructible. The message goes on from "`T` cannot".
    pub(super) fn require_constructible(&self, ty: &Type, span: Span, cannot: &str) -> Checked {
        if self.is_constructible(ty) {
            return Ok(());
        }
        let refusal = error(span, format!("`{ty}` cannot {cannot}"));
        Err(if ty.has(Contents::OPAQUE) {
            refusal
        } else if ty.has(Contents::TILE) {
            refusal.help(
                "a tile lives in `workgroup`, and only functions such as `workgroupCopy` reach it",
            )
        } else if ty.has(Contents::ATOMIC) {
            refusal.help("atomics live in `storage` or `workgroup`, and only functions such as `atomicLoad` reach them")
        } else if ty.has(Contents::RUNTIME_SIZE) {
            refusal
                .help("a runtime-sized array lives in `storage`, and only its elements are values")
        } else {
            refusal.help("`enable override_sized_arrays;` lets an override size any array")
        })
    }

    /// Refuses what cannot be an element or a member, apart from a runtime-sized array.
    pub(super) fn require_part(&self, ty: &Type, span: Span) -> Checked {
        let is_unsized =
            ty.has(Contents::OVERRIDE_SIZE) && !self.is_enabled(Extension::OverrideSizedArrays);
        if ty.has(Contents::OPAQUE) || is_unsized {
            return self.require_constructible(ty, span, "be a part of another type");
        }
        Ok(())
    }

    /// The template arguments of `name`, of which it must have so many.
    pub(super) fn template<'e>(
        &self,
        name: &'e ast::Expression,
        count: RangeInclusive<usize>,
    ) -> Checked<&'e [ast::Expression]> {
        let given = name.operands.len();
        if count.contains(&given) {
            return Ok(&name.operands);
        }
        let (least, most) = count.into_inner();
        let wanted = if least == most { least.to_string() } else { format!("{least} to {most}") };
        let plural = if most == 1 { "" } else { "s" };
        Err(error(
            name.span,
            format!("this takes {wanted} template argument{plural}, but has {given}"),
        ))
    }

    /// The scalar type that is the only template argument of `name`.
    fn scalar_argument(
        &mut self,
        name: &ast::Expression,
        is_allowed: fn(ScalarType) -> bool,
        wanted: &str,
    ) -> Checked<ScalarType> {
        let argument = &self.template(name, 1..=1)?[0];
        match self.ty(argument)? {
            Type::Scalar(scalar) if is_allowed(scalar) => Ok(scalar),
            other => Err(error(argument.span, format!("expected {wanted}, but found `{other}`"))),
        }
    }

    /// What `name` means if its `word` is a predeclared type or type generator.
    pub(super) fn predeclared_type(
        &mut self,
        word: Span,
        name: &ast::Expression,
    ) -> Checked<Option<Meaning>> {
        let text = self.text(word);
        let has_template = !name.operands.is_empty();
        let ty = if let Some((_, scalar)) = SCALARS.into_iter().find(|&(known, _)| known == text) {
            self.no_template(name)?;
            if scalar.is_narrow() {
                self.require(Extension::NarrowTypes, word)?;
            }
            Type::Scalar(scalar)
        } else if let Some(ty) = self.matrix_type(word, name)? {
            ty
        } else if let Some((generator, abbreviated)) = vector_or_matrix(text) {
            if abbreviated.is_none() && !has_template {
                return Ok(Some(Meaning::Generator(generator)));
            }
            self.vector_or_matrix_type(generator, abbreviated, name)?
        } else {
            match text {
                "array" if !has_template => return Ok(Some(Meaning::Generator(Generator::Array))),
                "array" => self.array_type(name)?,
                "atomic" => {
                    let is_allowed =
                        |scalar: ScalarType| scalar != Bool && scalar.ir().bytes() >= 4;
                    Type::Atomic(self.scalar_argument(
                        name,
                        is_allowed,
                        "a number of 32 or 64 bits",
                    )?)
                }
                "buffer" => self.buffer_type(name)?,
                "ptr" => self.pointer_type(name)?,
                "sampler" | "sampler_comparison" => {
                    self.no_template(name)?;
                    Type::Sampler { is_comparison: text != "sampler" }
                }
                _ => match self.texture_type(text, name)? {
                    Some(texture) => Type::Texture(texture),
                    None => return Ok(None),
                },
            }
        };
        if ty.leaf() == Some(F16) && !has_template {
            self.require(Extension::F16, word)?;
        }
        Ok(Some(Meaning::Type(ty)))
    }

    fn vector_or_matrix_type(
        &mut self,
        generator: Generator,
        abbreviated: Option<ScalarType>,
        name: &ast::Expression,
    ) -> Checked<Type> {
        let scalar = match (abbreviated, generator) {
            (Some(scalar), _) => self.no_template(name).map(|()| scalar)?,
            (None, Generator::Matrix { .. }) => {
                self.scalar_argument(name, |it| it.is_float() && it != Bf16, "a float type")?
            }
            (None, _) => self.scalar_argument(name, |_| true, "a scalar type")?,
        };
        Ok(match generator {
            Generator::Matrix { columns, rows } => Type::Matrix { scalar, columns, rows },
            Generator::Vector(lanes) => Type::Vector(scalar, lanes),
            Generator::Array => Type::Scalar(scalar),
        })
    }

    fn array_type(&mut self, name: &ast::Expression) -> Checked<Type> {
        let arguments = self.template(name, 1..=2)?;
        let element = self.ty(&arguments[0])?;
        self.require_part(&element, arguments[0].span)?;
        let is_sized = !element.has(Contents::RUNTIME_SIZE);
        ensure(is_sized, arguments[0].span, "the elements of an array must have a fixed size")?;
        let count = arguments.get(1).map_or(Ok(Count::Runtime), |count| self.count(count))?;
        within_limits(Type::array(element, count), name.span)
    }

    /// The length of an array or the size of a buffer. It is evaluated even where values are skipped.
    pub(super) fn count(&mut self, written: &ast::Expression) -> Checked<Count> {
        let was_skipped = mem::replace(&mut self.is_skipped, false);
        let count = self.early_integer(written, Stage::Override);
        self.is_skipped = was_skipped;
        let count = count?;
        if let Some(known) = count.as_int() {
            let positive = u32::try_from(known).ok().filter(|&known| known > 0);
            let refusal =
                || error(written.span, format!("a size must be above zero, but this is {known}"));
            return positive.map(Count::Fixed).ok_or_else(refusal);
        }
        let identity = match (&count.kind, &written.kind) {
            (ExpressionKind::Override, &ast::ExpressionKind::Global(path)) => {
                self.linked.unit(self.file).targets[path].map(|id| self.linked.declaration(id).name)
            }
            _ => None,
        };
        let identity = identity.unwrap_or(written.span);
        Ok(Count::Override(identity, self.text(identity).into()))
    }

    fn pointer_type(&mut self, name: &ast::Expression) -> Checked<Type> {
        let arguments = self.template(name, 2..=3)?;
        let store = self.ty(&arguments[1])?;
        let view = self.view(&arguments[0], arguments.get(2), store)?;
        self.check_pointee(&view, arguments[1].span)?;
        Ok(Type::Pointer(Arc::new(view)))
    }

    fn texture_type(&mut self, text: &str, name: &ast::Expression) -> Checked<Option<Texture>> {
        let Some(rest) = text.strip_prefix("texture_") else { return Ok(None) };
        let (prefix, dimension) = match rest {
            "external" => (rest, "2d"),
            _ => rest
                .find(|it: char| it.is_ascii_digit() || it == 'c')
                .map_or(("", ""), |at| rest.split_at(at)),
        };
        let Ok(dimension) = dimension.parse::<Dimension>() else { return Ok(None) };
        let mut sampled = || {
            self.scalar_argument(name, |it| matches!(it, F32 | I32 | U32), "`f32`, `i32` or `u32`")
        };
        let class = match (prefix, dimension) {
            ("", _) => TextureClass::Sampled(sampled()?),
            ("multisampled_", Dimension::D2) => TextureClass::Multisampled(sampled()?),
            ("storage_", _) if !dimension.is_cube() => {
                let arguments = self.template(name, 2..=2)?;
                let format = self.enumerant(&arguments[0], "a texel format")?;
                TextureClass::Storage(format, self.enumerant(&arguments[1], "an access mode")?)
            }
            ("depth_", Dimension::D1 | Dimension::D3) => return Ok(None),
            ("depth_", _) => self.no_template(name).map(|()| TextureClass::Depth)?,
            ("depth_multisampled_", Dimension::D2) => {
                self.no_template(name).map(|()| TextureClass::DepthMultisampled)?
            }
            ("external", _) => self.no_template(name).map(|()| TextureClass::External)?,
            _ => return Ok(None),
        };
        Ok(Some(Texture { dimension, class }))
    }
}
