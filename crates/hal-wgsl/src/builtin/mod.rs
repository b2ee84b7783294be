//! The built-in functions: their names and their signatures.

mod matrix;
mod overload;
mod subgroup;
pub(crate) mod table;
mod texture;

use strum::{EnumString, VariantNames};

pub(crate) use self::matrix::MatrixFunction;
pub(crate) use self::overload::{Overload, resolve};
pub(crate) use self::subgroup::SubgroupFunction;
pub(crate) use self::texture::{Role, TextureFunction};
use crate::operation::NumericFunction;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "camelCase")]
#[allow(clippy::enum_variant_names)]
pub(crate) enum AtomicFunction {
    AtomicLoad,
    AtomicStore,
    AtomicAdd,
    AtomicSub,
    AtomicMin,
    AtomicMax,
    AtomicAnd,
    AtomicOr,
    AtomicXor,
    AtomicExchange,
    AtomicCompareExchangeWeak,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "camelCase")]
#[allow(clippy::enum_variant_names)]
pub(crate) enum BarrierFunction {
    WorkgroupBarrier,
    StorageBarrier,
    TextureBarrier,
    /// This is not standard, but wgpu has it.
    SubgroupBarrier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "camelCase")]
#[rustfmt::skip]
pub(crate) enum Derivative {
    Dpdx, DpdxCoarse, DpdxFine,
    Dpdy, DpdyCoarse, DpdyFine,
    Fwidth, FwidthCoarse, FwidthFine,
}

/// The functions that each have a typing rule of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "camelCase")]
pub(crate) enum SpecialFunction {
    Bitcast,
    ArrayLength,
    WorkgroupUniformLoad,
    BufferLength,
    BufferView,
    BufferArrayView,
    DebugPrintf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Builtin {
    Numeric(NumericFunction),
    Atomic(AtomicFunction),
    Barrier(BarrierFunction),
    Subgroup(SubgroupFunction),
    Matrix(MatrixFunction),
    Texture(TextureFunction),
    Derivative(Derivative),
    Special(SpecialFunction),
}

impl Builtin {
    pub(crate) fn named(name: &str) -> Option<Self> {
        (name.parse().map(Self::Numeric))
            .or_else(|_| name.parse().map(Self::Atomic))
            .or_else(|_| name.parse().map(Self::Barrier))
            .or_else(|_| name.parse().map(Self::Subgroup))
            .or_else(|_| name.parse().map(Self::Matrix))
            .or_else(|_| name.parse().map(Self::Texture))
            .or_else(|_| name.parse().map(Self::Derivative))
            .or_else(|_| name.parse().map(Self::Special))
            .ok()
    }

    pub(crate) fn names() -> impl Iterator<Item = &'static str> {
        let families = [
            NumericFunction::VARIANTS,
            AtomicFunction::VARIANTS,
            BarrierFunction::VARIANTS,
            SubgroupFunction::VARIANTS,
            MatrixFunction::VARIANTS,
            TextureFunction::VARIANTS,
            Derivative::VARIANTS,
            SpecialFunction::VARIANTS,
        ];
        families.into_iter().flatten().copied()
    }
}
