//! The one answer to what a statement reads, writes and waits for.
//!
//! Passes ask here before they move, copy or drop a statement. No `match` in this file has a wildcard, so a
//! new statement or operation does not compile until its effects are stated.

use super::function_id::FunctionId;
use super::image::ImageOp;
use super::intrinsic::{Intrinsic, IntrinsicOp};
use super::memory::MemoryId;
use super::op::{AtomicOp, Op};
use super::statement::Statement;
use super::types::Scope;

/// The memory that a statement may read, or may write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Footprint {
    /// It touches none.
    Nothing,
    /// It touches some part of this memory.
    Memory(MemoryId),
    /// It touches some parts of these two.
    Memories([MemoryId; 2]),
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
            Self::Load { address, .. } => {
                Effects { reads: Footprint::Memory(address.memory), ..pure }
            }
            Self::Store { address, .. } => {
                Effects { writes: Footprint::Memory(address.memory), ..pure }
            }
            Self::Intrinsic(intrinsic) => of_intrinsic(intrinsic),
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
        Builtin(_) | Length(_) | Construct | Extract(_) | Splat | DotBytes | Negate | Not | And
        | Or | Xor | Add | Subtract | Multiply | MultiplyAdd | Divide | Remainder | ShiftLeft
        | ShiftRight | Equal | NotEqual | Less | LessEqual | Min | Max | Select | Convert
        | Bitcast | LeadingZeros | CountOnes | ReverseBits | PackHalves | UnpackLowHalf | Ldexp
        | FrexpFraction | FrexpExponent | Math(_) => Wait::Nobody,
    }
}

fn of_intrinsic(intrinsic: &Intrinsic) -> Effects {
    use IntrinsicOp::*;

    let Intrinsic { op, results, addresses, operands } = intrinsic;
    let memory = |index: usize| {
        addresses.get(index).map_or(Footprint::Nothing, |it| Footprint::Memory(it.memory))
    };
    let fragment = results.iter().chain(operands).find_map(|value| value.ty.fragment());
    let holders = Wait::For(fragment.map_or(Scope::Subgroup, |it| it.scope));
    let together = Effects { waits: holders, ..Effects::PURE };
    let ordered = Effects { synchronizes: true, ..Effects::PURE };
    match op {
        LoadMatrix | LoadBlocks | LoadFragment => Effects { reads: memory(0), ..together },
        StoreMatrix | StoreFragment => Effects { writes: memory(0), ..together },
        MapElements(function) => Effects { reads: Footprint::Callee(*function), ..together },
        ReduceRows(_) | UnitProduct(_) => together,
        MultiplyTiles | WarpgroupProduct(_) => {
            let reads = match &addresses[..] {
                [left, right, ..] => Footprint::Memories([left.memory, right.memory]),
                _ => Footprint::Nothing,
            };
            Effects { reads, waits: Wait::For(Scope::Workgroup), ..Effects::PURE }
        }
        CopyWindow | CopyAsync => Effects { writes: memory(0), reads: memory(1), ..ordered },
        CommitCopies | WaitForCopies | FenceTiles => ordered,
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
