//! A value of any constructible type, as its scalars.

use std::sync::Arc;

use hal_ir::Value;

use crate::types::Type;

/// A value with more scalars than this is kept in memory and moved by loops, unless it is constant.
pub(crate) const MAX_LOOSE_SCALARS: u64 = 64;

/// The scalars are in the order of the type. They may be constants or results.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Numbers {
    pub(crate) ty: Type,
    pub(crate) values: Arc<[Value]>,
}

impl Numbers {
    pub(crate) fn new(ty: &Type, values: impl Into<Arc<[Value]>>) -> Self {
        Self { ty: ty.clone(), values: values.into() }
    }

    /// A vector, or a scalar if there is one value.
    pub(crate) fn vector(values: Vec<Value>) -> Self {
        Self::new(&Type::with_lanes(values[0].scalar().into(), values.len() as u8), values)
    }

    pub(crate) fn zeros(ty: &Type) -> Self {
        let zeros = ty.value_types().into_iter().map(Value::zeros);
        Self { ty: ty.clone(), values: zeros.collect() }
    }

    /// One component, where a scalar stands for a vector of itself.
    pub(crate) fn component(&self, index: usize) -> Value {
        self.values[index.min(self.values.len() - 1)]
    }

    /// The member or the element at a position, or `None` if there is none.
    pub(crate) fn part(&self, position: usize) -> Option<Self> {
        let (ty, first) = if let Type::Struct(structure) = &self.ty {
            let member = structure.members.get(position)?;
            (member.ty.clone(), member.first_scalar as usize)
        } else {
            let element = self.ty.sequence()?.element;
            let first = position.checked_mul(element.scalars() as usize)?;
            (element, first)
        };
        let values = self.values.get(first..)?.get(..ty.scalars() as usize)?;
        Some(Self::new(&ty, values))
    }

    pub(crate) fn is_constant(&self) -> bool {
        self.values.iter().all(|value| value.is_constant())
    }
}
