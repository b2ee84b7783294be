//! The one answer to what a statement reads, writes and waits for.
//!
//! Passes ask here before they move, copy or drop a statement. No `match` in this file has a wildcard, so a
//! new statement or operation does not compile until its effects are stated.

use super::image::ImageOp;
use super::memory::MemoryId;
use super::op::{AtomicOp, Op};
use super::statement::{FunctionId, Scope, Statement};
use super::types::Type;

/// The memory that a statement may read, or may write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Footprint {
    /// It touches none.
    Nothing,
    /// It touches some part of this memory.
    Memory(MemoryId),
    /// It touches whatever this function captures.
    Callee(FunctionId),
}

/// The other threads that must reach a statement together with this one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// The thread runs it alone.
    Nobody,
    /// The threads of this scope take part.
    For(Scope),
    /// It waits for whoever this function waits for.
    Callee(FunctionId),
}

/// What a statement does besides giving results. The statements in its blocks have their own effects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effects {
    /// The memory that its results may depend on.
    pub reads: Footprint,
    /// The memory that it may change.
    pub writes: Footprint,
    /// The threads that it waits for.
    pub waits: Wait,
    /// Whether it takes part in an order that others can see, as atomics, barriers and reports do.
    pub synchronizes: bool,
    /// Whether it decides which statement runs next.
    pub branches: bool,
}

impl Effects {
    /// The effects of a statement whose results depend on its operands alone.
    pub const PURE: Self = Self {
        reads: Footprint::Nothing,
        writes: Footprint::Nothing,
        waits: Wait::Nobody,
        synchronizes: false,
        branches: false,
    };

    /// Whether the statement can go if nothing uses its results.
    pub fn is_removable(self) -> bool {
        Self { reads: Footprint::Nothing, ..self } == Self::PURE
    }
}

impl Statement {
    /// What it reads, writes and waits for.
    pub fn effects(&self) -> Effects {
        let pure = Effects::PURE;
        match self {
            Self::Compute { op, .. } => Effects { waits: wait_of(*op), ..pure },
            Self::Load { result, address } => Effects {
                reads: Footprint::Memory(address.memory),
                waits: wait_of_access(result.ty),
                ..pure
            },
            Self::Store { address, value } => Effects {
                writes: Footprint::Memory(address.memory),
                waits: wait_of_access(value.ty),
                ..pure
            },
            Self::Atomic { op, address, .. } => of_atomic(*op, Footprint::Memory(address.memory)),
            Self::Subgroup { .. } => Effects { waits: Wait::For(Scope::Subgroup), ..pure },
            Self::Image { op, image, .. } => of_image(*op, Footprint::Memory(*image)),
            Self::Barrier(barrier) => {
                Effects { waits: Wait::For(barrier.scope), synchronizes: true, ..pure }
            }
            Self::Report(_) => Effects { synchronizes: true, ..pure },
            Self::Call { function, .. } => Effects {
                reads: Footprint::Callee(*function),
                writes: Footprint::Callee(*function),
                waits: Wait::Callee(*function),
                synchronizes: true,
                branches: false,
            },
            Self::If { .. }
            | Self::Switch { .. }
            | Self::Loop(_)
            | Self::Break
            | Self::Continue
            | Self::Return(_) => Effects { branches: true, ..pure },
        }
    }
}

fn wait_of(op: Op) -> Wait {
    use Op::*;
    match op {
        MatrixMultiplyAdd => Wait::For(Scope::Subgroup),
        Builtin(_) | Length(_) | Construct | Extract(_) | Splat | Negate | Not | And | Or | Xor
        | Add | Subtract | Multiply | MultiplyAdd | Divide | Remainder | ShiftLeft | ShiftRight
        | Equal | NotEqual | Less | LessEqual | Min | Max | Select | Convert | Bitcast
        | LeadingZeros | CountOnes | ReverseBits | PackHalves | UnpackLowHalf | Ldexp
        | FrexpFraction | FrexpExponent | Math(_) => Wait::Nobody,
    }
}

/// The lanes of a subgroup share the work of moving a fragment.
fn wait_of_access(ty: Type) -> Wait {
    match ty {
        Type::Scalar(_) | Type::Vector(..) => Wait::Nobody,
        Type::Fragment(_) => Wait::For(Scope::Subgroup),
    }
}

fn of_atomic(op: AtomicOp, memory: Footprint) -> Effects {
    use AtomicOp::*;
    let atomic = Effects { synchronizes: true, ..Effects::PURE };
    match op {
        Load => Effects { reads: memory, ..atomic },
        Store => Effects { writes: memory, ..atomic },
        Exchange | CompareExchange | Add | And | Or | Xor | Min | Max => {
            Effects { reads: memory, writes: memory, ..atomic }
        }
    }
}

fn of_image(op: ImageOp, image: Footprint) -> Effects {
    match op {
        ImageOp::Sample | ImageOp::Gather(_) | ImageOp::Fetch | ImageOp::Read => {
            Effects { reads: image, ..Effects::PURE }
        }
        ImageOp::Write => Effects { writes: image, ..Effects::PURE },
    }
}
