//! Signatures with type parameters, and overload resolution.

use std::fmt;

use strum::VariantArray;

use crate::types::{ScalarType, StructKind, Type};

/// The scalar types that a signature's `T` can be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Any,
    Number,
    Signed,
    Integer,
    IntegerOrBool,
    ConcreteInteger,
    Float,
    Only(ScalarType),
}

/// A number of components, columns or rows. Each letter stands for one number throughout a signature.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Size {
    N,
    C,
    R,
    Is(u8),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Scalar,
    /// It is a scalar, or a vector of `N`.
    Lanes,
    Vector(Size),
    Matrix(Size, Size),
    /// It is the struct that `frexp` or `modf` returns for such lanes.
    Result(StructKind),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Component {
    T,
    Is(ScalarType),
    /// It is `i32` or `u32`.
    Index,
    /// It is `i32`, or abstract if `T` is.
    Exponent,
}

#[derive(Clone, Copy)]
pub(super) struct Pattern(pub(super) Shape, pub(super) Component);

#[derive(Clone, Copy)]
pub(crate) struct Overload {
    pub(super) class: Class,
    pub(super) parameters: &'static [Pattern],
    pub(super) result: Pattern,
}

/// An overload with types in place of its parameters.
pub(crate) struct Signature {
    pub(crate) parameters: Vec<Type>,
    pub(crate) result: Type,
}

/// What `N`, `C` and `R` have turned out to be.
#[derive(Default)]
struct Sizes([Option<u8>; 3]);

impl Sizes {
    fn slot(&mut self, size: Size) -> Result<&mut Option<u8>, u8> {
        match size {
            Size::N => Ok(&mut self.0[0]),
            Size::C => Ok(&mut self.0[1]),
            Size::R => Ok(&mut self.0[2]),
            Size::Is(fixed) => Err(fixed),
        }
    }

    fn bind(&mut self, size: Size, actual: u8) -> bool {
        self.slot(size).map_or_else(|fixed| fixed, |slot| *slot.get_or_insert(actual)) == actual
    }

    fn get(&mut self, size: Size) -> u8 {
        self.slot(size).map_or_else(|fixed| fixed, |slot| slot.unwrap_or(1))
    }

    fn fit(&mut self, shape: Shape, ty: &Type) -> bool {
        match (shape, ty) {
            (Shape::Scalar, Type::Scalar(_)) => true,
            (Shape::Lanes, Type::Scalar(_)) => self.bind(Size::N, 1),
            (Shape::Lanes, &Type::Vector(_, lanes)) => self.bind(Size::N, lanes),
            (Shape::Vector(size), &Type::Vector(_, lanes)) => self.bind(size, lanes),
            (Shape::Matrix(across, down), &Type::Matrix { columns, rows, .. }) => {
                self.bind(across, columns) && self.bind(down, rows)
            }
            _ => false,
        }
    }

    fn build(&mut self, shape: Shape, scalar: ScalarType) -> Type {
        match shape {
            Shape::Scalar => Type::Scalar(scalar),
            Shape::Lanes => Type::with_lanes(scalar, self.get(Size::N)),
            Shape::Vector(size) => Type::Vector(scalar, self.get(size)),
            Shape::Matrix(columns, rows) => {
                Type::Matrix { scalar, columns: self.get(columns), rows: self.get(rows) }
            }
            Shape::Result(kind) => Type::builtin_result(kind, &self.build(Shape::Lanes, scalar)),
        }
    }
}

impl Class {
    fn contains(self, scalar: ScalarType) -> bool {
        match self {
            _ if scalar.is_narrow() => false,
            Self::Any => true,
            Self::Number => scalar != ScalarType::Bool,
            Self::Signed => scalar.is_float() || scalar.ir().is_signed(),
            Self::Integer => scalar.is_integer(),
            Self::IntegerOrBool => !scalar.is_float(),
            Self::ConcreteInteger => scalar.is_integer() && !scalar.is_abstract(),
            Self::Float => scalar.is_float(),
            Self::Only(only) => scalar == only,
        }
    }
}

impl Component {
    /// The type that it asks of an argument whose own components are `given`.
    fn resolve(self, t: ScalarType, given: ScalarType) -> ScalarType {
        match self {
            Self::T => t,
            Self::Is(scalar) => scalar,
            Self::Index if given == ScalarType::U32 => given,
            Self::Exponent if t.is_abstract() => ScalarType::AbstractInt,
            Self::Index | Self::Exponent => ScalarType::I32,
        }
    }
}

impl Overload {
    fn instantiate(&self, arguments: &[&Type], may_be_abstract: bool) -> Option<Signature> {
        let mut sizes = Sizes::default();
        let pairs = || self.parameters.iter().zip(arguments);
        if arguments.len() != self.parameters.len()
            || !pairs().all(|(pattern, ty)| sizes.fit(pattern.0, ty))
        {
            return None;
        }
        let suits = |&t: &ScalarType| {
            let converts = |(pattern, ty): (&Pattern, &&Type)| {
                ty.leaf().is_some_and(|given| given.converts_to(pattern.1.resolve(t, given)))
            };
            self.class.contains(t) && (may_be_abstract || !t.is_abstract()) && pairs().all(converts)
        };
        let t = ScalarType::VARIANTS.iter().copied().find(suits)?;
        let mut build = |pattern: &Pattern, given: Option<ScalarType>| {
            sizes.build(pattern.0, pattern.1.resolve(t, given.unwrap_or(t)))
        };
        let parameters = pairs().map(|(pattern, ty)| build(pattern, ty.leaf())).collect();
        Some(Signature { parameters, result: build(&self.result, None) })
    }
}

/// Finds the signature that the arguments convert to best. Only a const-expression `may_be_abstract`.
pub(crate) fn resolve(
    overloads: &[Overload],
    arguments: &[&Type],
    may_be_abstract: bool,
) -> Option<Signature> {
    // The overloads of one name differ in their shapes, so at most one fits.
    overloads.iter().find_map(|overload| overload.instantiate(arguments, may_be_abstract))
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::N => f.write_str("N"),
            Self::C => f.write_str("C"),
            Self::R => f.write_str("R"),
            Self::Is(fixed) => fixed.fmt(f),
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scalar = match self.1 {
            Component::T => "T".to_owned(),
            Component::Is(scalar) => scalar.to_string(),
            Component::Index => "i32 or u32".to_owned(),
            Component::Exponent => "i32".to_owned(),
        };
        match self.0 {
            Shape::Scalar => f.write_str(&scalar),
            Shape::Lanes | Shape::Result(_) => write!(f, "{scalar} or vecN<{scalar}>"),
            Shape::Vector(size) => write!(f, "vec{size}<{scalar}>"),
            Shape::Matrix(columns, rows) => write!(f, "mat{columns}x{rows}<{scalar}>"),
        }
    }
}

/// Shows what it takes, such as `(vecN<T>, vecN<T>), where T is a number`.
impl fmt::Display for Overload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters: Vec<_> = self.parameters.iter().map(Pattern::to_string).collect();
        write!(f, "({})", parameters.join(", "))?;
        let class = match self.class {
            _ if self.parameters.iter().all(|pattern| pattern.1 != Component::T) => return Ok(()),
            Class::Only(scalar) => return write!(f, ", where T is {scalar}"),
            Class::Any => "any scalar",
            Class::Number => "a number",
            Class::Signed => "a float or a signed integer",
            Class::Integer | Class::ConcreteInteger => "an integer",
            Class::IntegerOrBool => "an integer or bool",
            Class::Float => "a float",
        };
        write!(f, ", where T is {class}")
    }
}
