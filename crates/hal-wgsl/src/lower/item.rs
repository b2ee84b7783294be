//! What a WGSL expression becomes.

use hal_ir::Value;

use super::path::Path;
use crate::operation::{MAX_LOOSE_SCALARS, Numbers};
use crate::types::Type;

/// A place of a known type. In a variable, the address names the place's first leaf.
#[derive(Clone, Debug)]
pub(super) struct Pointer {
    pub(super) ty: Type,
    pub(super) address: Path,
}

#[derive(Clone, Debug)]
pub(super) enum Item {
    Numbers(Numbers),
    /// A large value, in memory that nothing changes while the value is in scope.
    Stored(Pointer),
    /// A large value that is all zeros.
    Zeros(Type),
    Pointer(Pointer),
    /// A texture or a sampler, by its index in the signature.
    Handle(usize),
    /// What a call of a function with no result gives.
    Nothing,
}

impl Item {
    pub(super) fn scalar(value: Value) -> Self {
        Self::Numbers(Numbers::vector(vec![value]))
    }

    pub(super) fn zeros(ty: &Type) -> Self {
        if ty.scalars() > MAX_LOOSE_SCALARS {
            Self::Zeros(ty.clone())
        } else {
            Self::Numbers(Numbers::zeros(ty))
        }
    }
}
