//! Statements, and the parts that each is made of.
//!
//! No `match` here has a wildcard, so a new kind of statement does not compile until it says what its
//! results, operands and blocks are.

use std::slice;

use super::address::{Address, Location};
use super::function_id::FunctionId;
use super::image::ImageOp;
use super::intrinsic::{Intrinsic, IntrinsicOp};
use super::memory::MemoryId;
use super::op::{AtomicOp, Op, Ordering, SubgroupOp};
use super::types::Scope;
use super::value::Value;

/// A point that the threads of a scope all reach before any goes on. It always orders workgroup memory.
#[derive(Clone, Copy, Debug)]
pub struct Barrier {
    /// The threads that meet.
    pub scope: Scope,
    /// Whether it also orders their accesses to storage bindings.
    pub orders_storage: bool,
    /// Whether it also orders their accesses to images.
    pub orders_images: bool,
    /// The source text that it comes from.
    pub location: Location,
}

/// Tells the sanitizer of an index that is out of bounds. Only a target that asks for those has a spelling of it.
#[derive(Clone, Debug)]
pub struct BoundsReport {
    /// The index and then the length, as `u32`.
    pub operands: [Value; 2],
    /// What the thread does, such as ``reads `a[i]` ``.
    pub action: String,
    /// The source text that does it.
    pub location: Location,
}

/// Statements that run in order. The values that they define go out of scope at its end.
pub type Block = Vec<Statement>;

/// One arm of a switch.
#[derive(Clone, Debug)]
pub struct Case {
    /// The constants that select it.
    pub values: Vec<Value>,
    /// Whether all constants that no case lists select it too.
    pub is_default: bool,
    /// What it does. It does not fall through.
    pub body: Block,
}

/// A loop, which goes round until something leaves it.
#[derive(Clone, Debug, Default)]
pub struct Loop {
    /// What each trip starts with.
    pub body: Block,
    /// What runs after the body ends or continues. It has no jump that leaves it.
    pub continuing: Block,
    /// A `bool` that ends the loop after `continuing`, whose values it may be one of.
    pub exit_if: Option<Value>,
    /// Whether it runs so rarely that it is not worth unrolling or doubling.
    pub is_cold: bool,
}

/// One step of a function.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Statement {
    /// Computes a value from others.
    Compute { result: Value, op: Op, operands: Vec<Value> },
    /// Reads a value of any type. Only a private variable holds a fragment.
    Load { result: Value, address: Address },
    /// Writes such a value.
    Store { address: Address, value: Value },
    /// Changes a scalar in one step, and gives what was there before.
    Atomic {
        result: Value,
        op: AtomicOp,
        ordering: Ordering,
        address: Address,
        operands: Vec<Value>,
    },
    /// Exchanges scalars among the lanes of a subgroup.
    Subgroup { result: Value, op: SubgroupOp, operands: Vec<Value> },
    /// Reads or writes an image. Only a write has no result.
    Image { result: Option<Value>, op: ImageOp, image: MemoryId, operands: Vec<Value> },
    /// Works on matrices, or copies asynchronously.
    Intrinsic(Intrinsic),
    /// Waits for other threads.
    Barrier(Barrier),
    /// Reports an index.
    Report(BoundsReport),
    /// Calls an earlier function of the kernel.
    Call { results: Vec<Value>, function: FunctionId, arguments: Vec<Value> },
    /// Runs one of two blocks.
    If { condition: Value, accept: Block, reject: Block },
    /// Runs one of its cases, exactly one of which is the default.
    Switch { selector: Value, cases: Vec<Case> },
    /// Repeats a block.
    Loop(Loop),
    /// Leaves the innermost loop or switch.
    Break,
    /// Goes to the innermost loop's `continuing` block.
    Continue,
    /// Leaves the function with its results.
    Return(Vec<Value>),
}

impl Statement {
    /// A statement that leaves the innermost loop or switch where `condition` holds.
    pub fn break_if(condition: Value) -> Self {
        Self::If { condition, accept: vec![Self::Break], reject: Vec::new() }
    }

    /// The condition of a statement that does nothing but break, and the truth for which it breaks.
    pub fn break_condition(&self) -> Option<(Value, bool)> {
        let Self::If { condition, accept, reject } = self else { return None };
        match (&accept[..], &reject[..]) {
            ([Self::Break], []) => Some((*condition, true)),
            ([], [Self::Break]) => Some((*condition, false)),
            _ => None,
        }
    }

    /// Whether nothing after it in its block runs.
    pub fn is_terminator(&self) -> bool {
        matches!(self, Self::Break | Self::Continue | Self::Return(_))
    }

    /// Whether it starts a native asynchronous copy.
    pub fn is_async_copy(&self) -> bool {
        matches!(self, Self::Intrinsic(Intrinsic { op: IntrinsicOp::CopyAsync, .. }))
    }

    /// What it adds to the size of code. Naming the lanes of a vector takes no instruction, so that is free.
    pub fn cost(&self) -> usize {
        usize::from(!matches!(self, Self::Compute { op: Op::Construct | Op::Extract(_), .. }))
    }

    /// The memories that it names, whether or not it touches the contents.
    pub fn memories(&self) -> impl Iterator<Item = MemoryId> {
        let unaddressed = match self {
            Self::Compute { op: Op::Length(memory), .. } | Self::Image { image: memory, .. } => {
                Some(*memory)
            }
            _ => None,
        };
        self.addresses().iter().map(|address| address.memory).chain(unaddressed)
    }

    /// The values that it defines.
    pub fn results(&self) -> &[Value] {
        match self {
            Self::Compute { result, .. }
            | Self::Load { result, .. }
            | Self::Atomic { result, .. }
            | Self::Subgroup { result, .. } => slice::from_ref(result),
            Self::Image { result, .. } => result.as_slice(),
            Self::Call { results, .. } | Self::Intrinsic(Intrinsic { results, .. }) => results,
            Self::Store { .. }
            | Self::Barrier(_)
            | Self::Report(_)
            | Self::If { .. }
            | Self::Switch { .. }
            | Self::Loop(_)
            | Self::Break
            | Self::Continue
            | Self::Return(_) => &[],
        }
    }

    /// The same, to change.
    pub fn results_mut(&mut self) -> &mut [Value] {
        match self {
            Self::Compute { result, .. }
            | Self::Load { result, .. }
            | Self::Atomic { result, .. }
            | Self::Subgroup { result, .. } => slice::from_mut(result),
            Self::Image { result, .. } => result.as_mut_slice(),
            Self::Call { results, .. } | Self::Intrinsic(Intrinsic { results, .. }) => results,
            Self::Store { .. }
            | Self::Barrier(_)
            | Self::Report(_)
            | Self::If { .. }
            | Self::Switch { .. }
            | Self::Loop(_)
            | Self::Break
            | Self::Continue
            | Self::Return(_) => &mut [],
        }
    }

    /// The places that it reads or writes.
    pub fn addresses(&self) -> &[Address] {
        match self {
            Self::Load { address, .. }
            | Self::Store { address, .. }
            | Self::Atomic { address, .. } => slice::from_ref(address),
            Self::Intrinsic(intrinsic) => &intrinsic.addresses,
            Self::Compute { .. }
            | Self::Subgroup { .. }
            | Self::Image { .. }
            | Self::Barrier(_)
            | Self::Report(_)
            | Self::Call { .. }
            | Self::If { .. }
            | Self::Switch { .. }
            | Self::Loop(_)
            | Self::Break
            | Self::Continue
            | Self::Return(_) => &[],
        }
    }

    /// The same, to change.
    pub fn addresses_mut(&mut self) -> &mut [Address] {
        match self {
            Self::Load { address, .. }
            | Self::Store { address, .. }
            | Self::Atomic { address, .. } => slice::from_mut(address),
            Self::Intrinsic(intrinsic) => &mut intrinsic.addresses,
            Self::Compute { .. }
            | Self::Subgroup { .. }
            | Self::Image { .. }
            | Self::Barrier(_)
            | Self::Report(_)
            | Self::Call { .. }
            | Self::If { .. }
            | Self::Switch { .. }
            | Self::Loop(_)
            | Self::Break
            | Self::Continue
            | Self::Return(_) => &mut [],
        }
    }

    /// The place of a load, a store or an atomic.
    pub fn address(&self) -> Option<&Address> {
        self.addresses().first().filter(|_| !matches!(self, Self::Intrinsic(_)))
    }

    /// The values that it uses, those of its address first. The statements in its blocks have their own.
    pub fn operands(&self) -> impl Iterator<Item = Value> {
        let values: &[Value] = match self {
            Self::Compute { operands: values, .. }
            | Self::Atomic { operands: values, .. }
            | Self::Subgroup { operands: values, .. }
            | Self::Image { operands: values, .. }
            | Self::Intrinsic(Intrinsic { operands: values, .. })
            | Self::Call { arguments: values, .. }
            | Self::Return(values) => values,
            Self::Store { value, .. }
            | Self::If { condition: value, .. }
            | Self::Switch { selector: value, .. } => slice::from_ref(value),
            Self::Report(report) => &report.operands,
            Self::Loop(repeat) => repeat.exit_if.as_slice(),
            Self::Load { .. } | Self::Barrier(_) | Self::Break | Self::Continue => &[],
        };
        self.addresses().iter().flat_map(Address::operands).chain(values.iter().copied())
    }

    /// Replaces each of those values.
    pub fn map_operands(&mut self, mut replacement: impl FnMut(Value) -> Value) {
        for operand in self.addresses_mut().iter_mut().flat_map(Address::operands_mut) {
            *operand = replacement(*operand);
        }
        let values: &mut [Value] = match self {
            Self::Compute { operands: values, .. }
            | Self::Atomic { operands: values, .. }
            | Self::Subgroup { operands: values, .. }
            | Self::Image { operands: values, .. }
            | Self::Intrinsic(Intrinsic { operands: values, .. })
            | Self::Call { arguments: values, .. }
            | Self::Return(values) => values,
            Self::Store { value, .. }
            | Self::If { condition: value, .. }
            | Self::Switch { selector: value, .. } => slice::from_mut(value),
            Self::Report(report) => &mut report.operands,
            Self::Loop(repeat) => repeat.exit_if.as_mut_slice(),
            Self::Load { .. } | Self::Barrier(_) | Self::Break | Self::Continue => &mut [],
        };
        for operand in values {
            *operand = replacement(*operand);
        }
    }

    /// The blocks inside it, in the order of the text.
    pub fn blocks(&self) -> Vec<&Block> {
        match self {
            Self::If { accept, reject, .. } => vec![accept, reject],
            Self::Switch { cases, .. } => cases.iter().map(|case| &case.body).collect(),
            Self::Loop(repeat) => vec![&repeat.body, &repeat.continuing],
            Self::Load { .. }
            | Self::Store { .. }
            | Self::Atomic { .. }
            | Self::Break
            | Self::Continue
            | Self::Return(_)
            | Self::Compute { .. }
            | Self::Subgroup { .. }
            | Self::Image { .. }
            | Self::Barrier(_)
            | Self::Report(_)
            | Self::Intrinsic(_)
            | Self::Call { .. } => Vec::new(),
        }
    }

    /// The same, to change.
    pub fn blocks_mut(&mut self) -> Vec<&mut Block> {
        match self {
            Self::If { accept, reject, .. } => vec![accept, reject],
            Self::Switch { cases, .. } => cases.iter_mut().map(|case| &mut case.body).collect(),
            Self::Loop(repeat) => vec![&mut repeat.body, &mut repeat.continuing],
            Self::Load { .. }
            | Self::Store { .. }
            | Self::Atomic { .. }
            | Self::Break
            | Self::Continue
            | Self::Return(_)
            | Self::Compute { .. }
            | Self::Subgroup { .. }
            | Self::Image { .. }
            | Self::Barrier(_)
            | Self::Report(_)
            | Self::Intrinsic(_)
            | Self::Call { .. } => Vec::new(),
        }
    }
}
