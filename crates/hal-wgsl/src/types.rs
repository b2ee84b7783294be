//! WGSL's data types, laid out as its specification says.

use std::rc::Rc;

use hal_ir::Scalar;
use naga::{ArraySize, Handle, ScalarKind, TypeInner};

use crate::front::{MemberLayouts, constant_u32};

/// The specification's own limit on the nesting of composite types is 15.
const MAX_DEPTH: u32 = 255;

#[derive(Debug)]
pub(crate) struct Type {
    pub(crate) shape: Shape,
    /// In a buffer, with no element in a runtime-sized array.
    pub(crate) size: u64,
    align: u64,
    depth: u32,
    /// How many scalars a value has.
    pub(crate) scalars: u64,
    /// How many flat arrays a variable is split into: one for each path through its structs.
    pub(crate) leaves: u64,
    /// The only scalar that it is made of, if there is just one.
    pub(crate) only_scalar: Option<Scalar>,
    /// The width of the vectors that it is made of, if it is all vectors of one width; else 1.
    pub(crate) lanes: u32,
}

#[derive(Debug)]
pub(crate) enum Shape {
    Scalar(Scalar),
    Atomic(Scalar),
    /// A vector, a matrix (of its columns) or an array. A runtime-sized array has no count.
    Sequence {
        element: Rc<Type>,
        count: Option<u32>,
        stride: u64,
    },
    Struct(Vec<Member>),
}

#[derive(Debug)]
pub(crate) struct Member {
    pub(crate) name: String,
    pub(crate) ty: Rc<Type>,
    pub(crate) offset: u64,
    /// How many scalars and leaves the earlier members have.
    pub(crate) first_scalar: u64,
    pub(crate) first_leaf: u64,
}

/// A member as it is declared: its name, its type, and any `@align` and `@size`.
type Field = (String, Rc<Type>, Option<u64>, Option<u64>);

fn round_up(value: u64, multiple: u64) -> u64 {
    value.checked_next_multiple_of(multiple).unwrap_or(u64::MAX)
}

impl Type {
    fn leaf(shape: Shape, scalar: Scalar) -> Rc<Self> {
        let size = scalar.bytes();
        Rc::new(Self {
            shape,
            size,
            align: size,
            depth: 0,
            scalars: 1,
            leaves: 1,
            only_scalar: Some(scalar),
            lanes: 1,
        })
    }

    pub(crate) fn scalar(scalar: Scalar) -> Rc<Self> {
        Self::leaf(Shape::Scalar(scalar), scalar)
    }

    /// A vector, or the scalar itself for a count of one.
    pub(crate) fn vector(scalar: Scalar, count: usize) -> Rc<Self> {
        if count == 1 {
            return Self::scalar(scalar);
        }
        let mut vector = Self::sequence(Self::scalar(scalar), Some(count as u32));
        (vector.align, vector.lanes) =
            (scalar.bytes() * count.next_power_of_two() as u64, count as u32);
        Rc::new(vector)
    }

    pub(crate) fn matrix(scalar: Scalar, columns: usize, rows: usize) -> Rc<Self> {
        Rc::new(Self::sequence(Self::vector(scalar, rows), Some(columns as u32)))
    }

    fn sequence(element: Rc<Self>, count: Option<u32>) -> Self {
        let stride = round_up(element.size, element.align);
        let length = u64::from(count.unwrap_or(0));
        Self {
            size: stride.saturating_mul(length),
            depth: element.depth + 1,
            scalars: element.scalars.saturating_mul(length),
            shape: Shape::Sequence { element: element.clone(), count, stride },
            ..*element
        }
    }

    fn structure(fields: Vec<Field>) -> Rc<Self> {
        let (only_scalar, lanes) =
            fields.first().map_or((None, 1), |first| (first.1.only_scalar, first.1.lanes));
        let shape = Shape::Struct(Vec::new());
        let mut whole =
            Self { shape, size: 0, align: 1, depth: 0, scalars: 0, leaves: 0, only_scalar, lanes };
        let mut members = Vec::new();
        for (name, ty, align, size) in fields {
            let align = align.unwrap_or(ty.align);
            let offset = round_up(whole.size, align);
            members.push(Member {
                name,
                ty: ty.clone(),
                offset,
                first_scalar: whole.scalars,
                first_leaf: whole.leaves,
            });
            whole.size = offset.saturating_add(size.unwrap_or(ty.size));
            whole.align = whole.align.max(align);
            whole.depth = whole.depth.max(ty.depth + 1);
            whole.scalars = whole.scalars.saturating_add(ty.scalars);
            whole.leaves = whole.leaves.saturating_add(ty.leaves);
            whole.only_scalar = whole.only_scalar.filter(|&scalar| Some(scalar) == ty.only_scalar);
            whole.lanes = if whole.lanes == ty.lanes { ty.lanes } else { 1 };
        }
        whole.shape = Shape::Struct(members);
        if whole.runtime_stride().is_none() {
            whole.size = round_up(whole.size, whole.align);
        }
        Rc::new(whole)
    }

    /// The result of a built-in that returns two things.
    pub(crate) fn pair(first: Rc<Self>, second: Rc<Self>) -> Rc<Self> {
        Self::structure([first, second].map(|ty| (String::new(), ty, None, None)).into())
    }

    /// What it is an array of, unless it mixes scalar types. That is a vector if it is all vectors of two
    /// or of four 32-bit numbers.
    pub(crate) fn element(&self) -> Option<hal_ir::Type> {
        let scalar = self.only_scalar?;
        let is_word = scalar.bytes() == 4 && scalar != Scalar::Bool;
        let lanes = if is_word && matches!(self.lanes, 2 | 4) { self.lanes as u8 } else { 1 };
        Some(hal_ir::Type::with_lanes(scalar, lanes))
    }

    /// The stride of the runtime-sized array that it ends with, which starts at its `size`.
    pub(crate) fn runtime_stride(&self) -> Option<u64> {
        match &self.shape {
            Shape::Sequence { count: None, stride, .. } => Some(*stride),
            Shape::Struct(members) => members.last()?.ty.runtime_stride(),
            _ => None,
        }
    }

    /// The stride of the array or matrix that it is, that it only wraps, or that it ends with at run time.
    pub(crate) fn stride(&self) -> Option<u64> {
        match &self.shape {
            Shape::Sequence { stride, .. } if !self.is_vector() => Some(*stride),
            Shape::Struct(members) if members.len() == 1 => members[0].ty.stride(),
            _ => self.runtime_stride(),
        }
    }

    fn is_vector(&self) -> bool {
        self.depth == 1 && self.lanes > 1
    }

    /// Whether it is nothing but vectors of three, one after another, each in the room of four.
    pub(crate) fn is_padded_vec3(&self) -> bool {
        let Some(scalar) = self.only_scalar.filter(|_| self.lanes == 3) else { return false };
        let is_dense = |ty: &Self| ty.is_vector() || ty.is_padded_vec3();
        match &self.shape {
            Shape::Sequence { element, .. } => !self.is_vector() && is_dense(element),
            Shape::Struct(members) => {
                let padded_bytes = self.scalars / 3 * 4 * scalar.bytes();
                self.size == padded_bytes && members.iter().all(|member| is_dense(&member.ty))
            }
            Shape::Scalar(_) | Shape::Atomic(_) => false,
        }
    }

    /// A matrix's columns and rows. Only to be asked of what arithmetic takes.
    pub(crate) fn matrix_size(&self) -> Option<(usize, usize)> {
        match &self.shape {
            Shape::Sequence { element, count, .. } if element.depth == 1 => {
                Some(((*count)? as usize, element.scalars as usize))
            }
            _ => None,
        }
    }

    /// Calls `visit` with the type of each scalar of a value, in order.
    pub(crate) fn for_each_scalar(&self, visit: &mut impl FnMut(Scalar)) {
        match &self.shape {
            Shape::Scalar(scalar) | Shape::Atomic(scalar) => visit(*scalar),
            Shape::Sequence { element, count, .. } => {
                (0..count.unwrap_or(0)).for_each(|_| element.for_each_scalar(visit))
            }
            Shape::Struct(members) => {
                members.iter().for_each(|member| member.ty.for_each_scalar(visit))
            }
        }
    }

    /// Calls `visit` with the name, scalar and length of each flat array of a variable, in order.
    pub(crate) fn for_each_leaf(
        &self,
        name: &str,
        repeats: u64,
        visit: &mut impl FnMut(&str, Scalar, u64),
    ) {
        /// Longer names help no reader, and would make deep types cost more than their size.
        const MAX_NAME_BYTES: usize = 48;

        match &self.shape {
            Shape::Scalar(scalar) | Shape::Atomic(scalar) => visit(name, *scalar, repeats),
            Shape::Sequence { element, count, .. } => {
                element.for_each_leaf(name, repeats * u64::from(count.unwrap_or(0)), visit)
            }
            Shape::Struct(members) => {
                for member in members {
                    let name = format!("{name}_{}", member.name);
                    member.ty.for_each_leaf(
                        &name[..name.floor_char_boundary(MAX_NAME_BYTES)],
                        repeats,
                        visit,
                    );
                }
            }
        }
    }
}

pub(crate) fn scalar(scalar: naga::Scalar) -> Result<Scalar, Unrepresentable> {
    Ok(match (scalar.kind, scalar.width) {
        (ScalarKind::Bool, _) => Scalar::Bool,
        (ScalarKind::Sint, 4) => Scalar::I32,
        (ScalarKind::Uint, 4) => Scalar::U32,
        (ScalarKind::Sint, 8) => Scalar::I64,
        (ScalarKind::Uint, 8) => Scalar::U64,
        (ScalarKind::Float, 2) => Scalar::F16,
        (ScalarKind::Float, 4) => Scalar::F32,
        (ScalarKind::Float, 8) => Scalar::F64,
        _ => return Err("16-bit integers"),
    })
}

/// What a type is, in the plural, when no kernel can use it.
pub(crate) type Unrepresentable = &'static str;

/// The types of one naga module.
pub(crate) struct Types(Vec<Result<Rc<Type>, Unrepresentable>>);

impl Types {
    pub(crate) fn new(module: &naga::Module, layouts: &MemberLayouts) -> Self {
        let mut types = Self(Vec::new());
        // naga lists each type after those that it is made of.
        for (_, ty) in module.types.iter() {
            let converted = types.convert(module, ty, layouts);
            types.0.push(converted.and_then(|ty| {
                if ty.depth > MAX_DEPTH { Err("types nested more than 255 deep") } else { Ok(ty) }
            }));
        }
        types
    }

    pub(crate) fn get(&self, handle: Handle<naga::Type>) -> Result<Rc<Type>, Unrepresentable> {
        self.0[handle.index()].clone()
    }

    fn convert(
        &self,
        module: &naga::Module,
        ty: &naga::Type,
        layouts: &MemberLayouts,
    ) -> Result<Rc<Type>, Unrepresentable> {
        Ok(match ty.inner {
            TypeInner::Scalar(of) => Type::scalar(scalar(of)?),
            TypeInner::Atomic(of) => Type::leaf(Shape::Atomic(scalar(of)?), scalar(of)?),
            TypeInner::Vector { size, scalar: of } => Type::vector(scalar(of)?, size as usize),
            TypeInner::Matrix { columns, rows, scalar: of } => {
                Type::matrix(scalar(of)?, columns as usize, rows as usize)
            }
            TypeInner::Array { base, size, .. } => {
                let count = match size {
                    ArraySize::Constant(count) => Some(count.get()),
                    ArraySize::Dynamic => None,
                    ArraySize::Pending(length) => {
                        let count = module.overrides[length]
                            .init
                            .and_then(|value| constant_u32(module, value));
                        Some(
                            count
                                .filter(|&count: &u32| count > 0)
                                .ok_or("arrays whose length is not above zero")?,
                        )
                    }
                };
                Rc::new(Type::sequence(self.get(base)?, count))
            }
            TypeInner::Struct { ref members, .. } => {
                let field = |member: &naga::StructMember| {
                    let name = member.name.clone().unwrap_or_default();
                    let [align, size] = ["align", "size"]
                        .map(|attribute| layouts.get(ty.name.as_deref()?, &name, attribute));
                    let inner = self.get(member.ty)?;
                    // naga checks these against its own layout, which can be too small.
                    if align.is_some_and(|align| align < inner.align)
                        || size.is_some_and(|size| size < inner.size)
                    {
                        return Err(
                            "members whose `@align` or `@size` is below that of their type",
                        );
                    }
                    Ok((name, inner, align, size))
                };
                Type::structure(members.iter().map(field).collect::<Result<_, _>>()?)
            }
            TypeInner::Image { .. } | TypeInner::Sampler { .. } => {
                return Err("textures and samplers as data");
            }
            TypeInner::BindingArray { .. } => return Err("binding arrays"),
            _ => return Err("ray tracing and cooperative matrix types"),
        })
    }
}
