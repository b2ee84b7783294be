//! What a WGSL expression becomes.

use std::rc::Rc;

use hal_ir::{Scalar, Value};

use super::path::Path;
use crate::types::Type;

/// A value with more scalars than this is kept in memory and moved by loops, unless it is constant.
pub(super) const MAX_LOOSE_SCALARS: u64 = 64;

/// A value as its scalars, in the order of its type.
#[derive(Clone, Debug)]
pub(super) struct Numbers {
    pub(super) ty: Rc<Type>,
    pub(super) values: Rc<[Value]>,
}

impl Numbers {
    /// A vector, or a scalar if there is one value.
    pub(super) fn vector(values: Vec<Value>) -> Self {
        Self { ty: Type::vector(values[0].scalar(), values.len()), values: values.into() }
    }

    pub(super) fn zeros(ty: &Rc<Type>) -> Self {
        let mut values = Vec::new();
        ty.for_each_scalar(&mut |scalar| values.push(Value::zero(scalar)));
        Self { ty: ty.clone(), values: values.into() }
    }

    pub(super) fn scalar(&self) -> Scalar {
        self.values[0].scalar()
    }

    /// One component, where a scalar stands for a vector of itself.
    pub(super) fn component(&self, index: usize) -> Value {
        self.values[index.min(self.values.len() - 1)]
    }

    pub(super) fn is_constant(&self) -> bool {
        self.values.iter().all(|value| value.is_constant())
    }
}

/// A place of a known type. In a variable, the address names the place's first leaf.
#[derive(Clone, Debug)]
pub(super) struct Pointer {
    pub(super) ty: Rc<Type>,
    pub(super) address: Path,
}

#[derive(Clone, Debug)]
pub(super) enum Item {
    Numbers(Numbers),
    /// A large value, in memory that nothing changes while the value is in scope.
    Stored(Pointer),
    /// A large value that is all zeros.
    Zeros(Rc<Type>),
    Pointer(Pointer),
    /// A texture or a sampler, by its index in the signature.
    Handle(usize),
}

impl Item {
    pub(super) fn scalar(value: Value) -> Self {
        Self::Numbers(Numbers::vector(vec![value]))
    }

    pub(super) fn zeros(ty: &Rc<Type>) -> Self {
        if ty.scalars > MAX_LOOSE_SCALARS {
            Self::Zeros(ty.clone())
        } else {
            Self::Numbers(Numbers::zeros(ty))
        }
    }
}
