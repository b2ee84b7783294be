//! The memory that each function uses besides its own locals.

use std::collections::BTreeSet;
use std::slice;

use crate::ir::{
    Footprint, Function, FunctionId, Intrinsic, IntrinsicOp, Kernel, MemoryId, Statement, walk,
};

/// What each function captures, itself or through its callees, in the order of the ids.
#[derive(Default)]
pub(crate) struct Captures(Vec<Vec<MemoryId>>);

impl Captures {
    pub(crate) fn new(kernel: &Kernel) -> Self {
        let mut captures = Self::default();
        for function in &kernel.functions {
            let used = captures.used_by(function);
            captures.0.push(used.difference(&function.locals).copied().collect());
        }
        captures
    }

    /// All memory that a function or its callees name, its own locals included.
    pub(crate) fn used_by(&self, function: &Function) -> BTreeSet<MemoryId> {
        let mut used = BTreeSet::new();
        walk(&function.body, &mut |statement| match statement {
            Statement::Call { function, .. }
            | Statement::Intrinsic(Intrinsic { op: IntrinsicOp::MapElements(function), .. }) => {
                used.extend(self.of(*function))
            }
            _ => used.extend(statement.memories()),
        });
        used
    }

    pub(crate) fn of(&self, function: FunctionId) -> &[MemoryId] {
        &self.0[function.0]
    }

    /// The memory that any function captures, and that more than one function may therefore use.
    pub(crate) fn all(&self) -> BTreeSet<MemoryId> {
        self.0.iter().flatten().copied().collect()
    }

    /// The memories that a footprint stands for.
    pub(crate) fn resolve<'a>(&'a self, footprint: &'a Footprint) -> &'a [MemoryId] {
        match footprint {
            Footprint::Nothing => &[],
            Footprint::Memory(memory) => slice::from_ref(memory),
            Footprint::Memories(memories) => memories,
            Footprint::Callee(function) => self.of(*function),
        }
    }
}
