//! WGSL's types.

mod builtin_value;
mod layout;
mod matrix;
mod scalar;
mod texture;
mod view;

use std::collections::HashMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use hal_ir::Fragment;

pub(crate) use self::builtin_value::BuiltinValue;
pub(crate) use self::layout::{Contents, Layout};
pub(crate) use self::matrix::{FRAGMENT_KINDS, Majorness, Tile};
pub(crate) use self::scalar::ScalarType;
pub(crate) use self::texture::{Dimension, TexelFormat, Texture, TextureClass};
pub(crate) use self::view::{Access, AddressSpace};
use crate::source::Span;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    Scalar(ScalarType),
    Vector(ScalarType, u8),
    Matrix {
        scalar: ScalarType,
        columns: u8,
        rows: u8,
    },
    /// A matrix that a subgroup or a workgroup holds together.
    Fragment(Fragment),
    Tile(Tile),
    Atomic(ScalarType),
    Array(Arc<Array>),
    Struct(Arc<Struct>),
    /// So many bytes with no type of their own.
    Buffer(Count),
    Pointer(Arc<View>),
    Reference(Arc<View>),
    Texture(Texture),
    Sampler {
        is_comparison: bool,
    },
    /// What a call of a function with no result gives.
    Void,
}

/// The length of an array, or the size of a buffer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Count {
    Fixed(u32),
    Runtime,
    /// It is not known until the kernel is created. The span is the name in an override's declaration, or
    /// else the whole expression, which makes the type differ from every other.
    Override(Span, Arc<str>),
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Array {
    pub(crate) element: Type,
    pub(crate) count: Count,
    layout: Layout,
}

/// Where a struct comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StructKind {
    Declared(Span),
    Frexp,
    Modf,
    CompareExchange,
}

#[derive(Debug)]
pub(crate) struct Struct {
    pub(crate) name: String,
    pub(crate) kind: StructKind,
    pub(crate) members: Vec<Member>,
    positions: HashMap<String, usize>,
    layout: Layout,
}

#[derive(Debug)]
pub(crate) struct Member {
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(crate) builtin: Option<BuiltinValue>,
    pub(crate) offset: u64,
    /// How many scalars and leaves the earlier members have.
    pub(crate) first_scalar: u64,
    pub(crate) first_leaf: u64,
}

/// What a pointer or a reference leads to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct View {
    pub(crate) space: AddressSpace,
    pub(crate) access: Access,
    pub(crate) store: Type,
}

/// A vector, a matrix or an array, seen as what can be indexed.
pub(crate) struct Sequence {
    pub(crate) element: Type,
    /// This is absent if it is not known yet.
    pub(crate) count: Option<u32>,
}

impl Struct {
    pub(crate) fn new(name: &str, kind: StructKind) -> Self {
        let name = name.to_owned();
        Self { name, kind, members: Vec::new(), positions: HashMap::new(), layout: Layout::EMPTY }
    }

    /// Adds a member. Its `layout` is that of its type, as `@align` and `@size` have changed it.
    pub(crate) fn push(
        &mut self,
        name: &str,
        ty: Type,
        layout: Layout,
        builtin: Option<BuiltinValue>,
    ) {
        let first_scalar = self.layout.scalars;
        let first_leaf = self.layout.leaves;
        let offset = self.layout.append(layout);
        self.positions.insert(name.to_owned(), self.members.len());
        let name = name.to_owned();
        self.members.push(Member { name, ty, builtin, offset, first_scalar, first_leaf });
    }

    pub(crate) fn finish(mut self) -> Type {
        if self.layout.runtime_stride.is_none() {
            self.layout.size = self.layout.stride();
        }
        Type::Struct(Arc::new(self))
    }

    pub(crate) fn position(&self, member: &str) -> Option<usize> {
        self.positions.get(member).copied()
    }
}

impl PartialEq for Struct {
    fn eq(&self, other: &Self) -> bool {
        // A built-in function's result is named for the type of its members.
        self.kind == other.kind && self.name == other.name
    }
}

impl Eq for Struct {}

impl Hash for Struct {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl Type {
    pub(crate) const BOOL: Self = Self::Scalar(ScalarType::Bool);
    pub(crate) const U32: Self = Self::Scalar(ScalarType::U32);

    /// A vector, or the scalar itself for one lane.
    pub(crate) fn with_lanes(scalar: ScalarType, lanes: u8) -> Self {
        if lanes == 1 { Self::Scalar(scalar) } else { Self::Vector(scalar, lanes) }
    }

    pub(crate) fn array(element: Self, count: Count) -> Self {
        let inner = element.layout().with(Contents::ARRAY);
        let layout = match count {
            Count::Fixed(count) => inner.repeated(count),
            Count::Override(..) => inner.repeated(1).with(Contents::OVERRIDE_SIZE),
            Count::Runtime => Layout {
                runtime_stride: Some(inner.stride()),
                ..inner.repeated(0).with(Contents::RUNTIME_SIZE)
            },
        };
        Self::Array(Arc::new(Array { element, count, layout }))
    }

    /// The struct that a built-in function returns for an argument of type `of`.
    pub(crate) fn builtin_result(kind: StructKind, of: &Self) -> Self {
        let (function, members) = match kind {
            StructKind::Frexp => {
                let exponent =
                    if of.is_abstract() { ScalarType::AbstractInt } else { ScalarType::I32 };
                ("frexp", [("fract", of.clone()), ("exp", of.with_leaf(exponent))])
            }
            StructKind::Modf => ("modf", [("fract", of.clone()), ("whole", of.clone())]),
            StructKind::CompareExchange | StructKind::Declared(_) => {
                ("atomic_compare_exchange", [("old_value", of.clone()), ("exchanged", Self::BOOL)])
            }
        };
        let mut result = Struct::new(&format!("__{function}_result<{of}>"), kind);
        for (name, ty) in members {
            let layout = ty.layout();
            result.push(name, ty, layout, None);
        }
        result.finish()
    }

    pub(crate) fn layout(&self) -> Layout {
        let opaque = Layout::EMPTY.with(Contents::OPAQUE);
        match *self {
            Self::Scalar(scalar) => Layout::vector(scalar, 1),
            Self::Vector(scalar, lanes) => Layout::vector(scalar, lanes),
            Self::Matrix { scalar, columns, rows } => {
                Layout::vector(scalar, rows).repeated(columns.into())
            }
            Self::Fragment(fragment) => Layout::fragment(fragment),
            Self::Tile(tile) => Layout::tile(tile),
            Self::Atomic(scalar) => Layout::vector(scalar, 1).with(Contents::ATOMIC),
            Self::Array(ref array) => array.layout,
            Self::Struct(ref structure) => structure.layout,
            Self::Buffer(Count::Fixed(bytes)) => Layout { size: bytes.into(), ..opaque },
            Self::Buffer(Count::Runtime) => opaque.with(Contents::RUNTIME_SIZE),
            Self::Buffer(Count::Override(..)) => opaque.with(Contents::OVERRIDE_SIZE),
            Self::Pointer(_)
            | Self::Reference(_)
            | Self::Texture(_)
            | Self::Sampler { .. }
            | Self::Void => opaque,
        }
    }

    pub(crate) fn scalars(&self) -> u64 {
        self.layout().scalars
    }

    /// Whether it has any of these at some depth.
    pub(crate) fn has(&self, contents: Contents) -> bool {
        self.layout().contents.intersects(contents)
    }

    pub(crate) fn is_handle(&self) -> bool {
        matches!(self, Self::Texture(_) | Self::Sampler { .. })
    }

    /// The component type and the width of a scalar or a vector.
    pub(crate) fn lanes(&self) -> Option<(ScalarType, u8)> {
        match *self {
            Self::Scalar(scalar) => Some((scalar, 1)),
            Self::Vector(scalar, lanes) => Some((scalar, lanes)),
            _ => None,
        }
    }

    pub(crate) fn fragment(&self) -> Option<Fragment> {
        if let Self::Fragment(fragment) = *self { Some(fragment) } else { None }
    }

    pub(crate) fn view(&self) -> Option<&Arc<View>> {
        match self {
            Self::Pointer(view) | Self::Reference(view) => Some(view),
            _ => None,
        }
    }

    pub(crate) fn sequence(&self) -> Option<Sequence> {
        let (element, count) = match *self {
            Self::Vector(scalar, lanes) => (Self::Scalar(scalar), Some(lanes.into())),
            Self::Matrix { scalar, columns, rows } => {
                (Self::Vector(scalar, rows), Some(columns.into()))
            }
            Self::Array(ref array) => (array.element.clone(), array.count.fixed()),
            _ => return None,
        };
        Some(Sequence { element, count })
    }

    /// The scalar type that an automatic conversion would change.
    pub(crate) fn leaf(&self) -> Option<ScalarType> {
        match self {
            Self::Scalar(scalar) | Self::Vector(scalar, _) | Self::Matrix { scalar, .. } => {
                Some(*scalar)
            }
            Self::Array(array) => array.element.leaf(),
            Self::Struct(result) if matches!(result.kind, StructKind::Frexp | StructKind::Modf) => {
                result.members[0].ty.leaf()
            }
            _ => None,
        }
    }

    /// The same shape around another [`leaf`](Self::leaf).
    pub(crate) fn with_leaf(&self, leaf: ScalarType) -> Self {
        match *self {
            _ if self.leaf().is_none_or(|own| own == leaf) => self.clone(),
            Self::Vector(_, lanes) => Self::Vector(leaf, lanes),
            Self::Matrix { columns, rows, .. } => Self::Matrix { scalar: leaf, columns, rows },
            Self::Array(ref array) => {
                Self::array(array.element.with_leaf(leaf), array.count.clone())
            }
            Self::Struct(ref result) => {
                Self::builtin_result(result.kind, &result.members[0].ty.with_leaf(leaf))
            }
            _ => Self::Scalar(leaf),
        }
    }

    pub(crate) fn is_abstract(&self) -> bool {
        self.leaf().is_some_and(ScalarType::is_abstract)
    }

    pub(crate) fn concrete(&self) -> Self {
        self.leaf().map_or_else(|| self.clone(), |leaf| self.with_leaf(leaf.concrete()))
    }

    pub(crate) fn converts_to(&self, target: &Self) -> bool {
        match self.leaf().zip(target.leaf()) {
            Some((from, to)) => from.converts_to(to) && self.with_leaf(to) == *target,
            None => self == target,
        }
    }

    /// The IR's type of each scalar or fragment of a value, in order.
    pub(crate) fn value_types(&self) -> Vec<hal_ir::Type> {
        let layout = self.layout();
        match (self, layout.only_scalar) {
            (_, Some(only)) => vec![only.ir().into(); layout.scalars as usize],
            (&Self::Fragment(fragment), _) => vec![fragment.into()],
            (Self::Array(array), _) => {
                array.element.value_types().repeat(array.count.fixed().unwrap_or(0) as usize)
            }
            (Self::Struct(structure), _) => {
                structure.members.iter().flat_map(|member| member.ty.value_types()).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Count {
    pub(crate) fn fixed(&self) -> Option<u32> {
        if let Self::Fixed(count) = *self { Some(count) } else { None }
    }
}

/// Shows a type as a user would write it. A reference shows as what it refers to.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => scalar.fmt(f),
            Self::Vector(scalar, lanes) => write!(f, "vec{lanes}<{scalar}>"),
            Self::Matrix { scalar, columns, rows } => write!(f, "mat{columns}x{rows}<{scalar}>"),
            &Self::Fragment(Fragment { scope, role, scalar, rows, columns }) => {
                let kind =
                    FRAGMENT_KINDS.into_iter().find(|kind| (kind.1, kind.2) == (scope, role));
                write!(
                    f,
                    "{}<{}, {columns}, {rows}>",
                    kind.map_or("", |kind| kind.0),
                    ScalarType::from(scalar)
                )
            }
            Self::Tile(Tile { scalar, rows, columns }) => {
                write!(f, "workgroup_tile<{scalar}, {columns}, {rows}>")
            }
            Self::Atomic(scalar) => write!(f, "atomic<{scalar}>"),
            Self::Array(array) => match &array.count {
                Count::Fixed(count) => write!(f, "array<{}, {count}>", array.element),
                Count::Override(_, count) => write!(f, "array<{}, {count}>", array.element),
                Count::Runtime => write!(f, "array<{}>", array.element),
            },
            Self::Struct(structure) => f.write_str(&structure.name),
            Self::Buffer(Count::Fixed(bytes)) => write!(f, "buffer<{bytes}>"),
            Self::Buffer(Count::Override(_, bytes)) => write!(f, "buffer<{bytes}>"),
            Self::Buffer(Count::Runtime) => f.write_str("buffer"),
            Self::Pointer(view) if view.access == view.space.default_access() => {
                write!(f, "ptr<{}, {}>", view.space, view.store)
            }
            Self::Pointer(view) => {
                write!(f, "ptr<{}, {}, {}>", view.space, view.store, view.access)
            }
            Self::Reference(view) => view.store.fmt(f),
            Self::Texture(texture) => texture.fmt(f),
            Self::Sampler { is_comparison: false } => f.write_str("sampler"),
            Self::Sampler { is_comparison: true } => f.write_str("sampler_comparison"),
            Self::Void => f.write_str("no value"),
        }
    }
}
