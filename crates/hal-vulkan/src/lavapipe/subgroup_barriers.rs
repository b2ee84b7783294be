//! Replacing each barrier of a subgroup by its ordering of memory alone.
//!
//! lavapipe suspends a subgroup at any control barrier, and ends the workgroup once one subgroup has finished. The
//! lanes of a subgroup are those of one vector, and so never need to wait for one another.

use std::collections::HashSet;

use spirv::{Op, Scope, Word};

use super::editor::Module;

/// Returns whether there were any.
pub(super) fn remove(module: &mut Module) -> bool {
    const SUBGROUP: Word = Scope::Subgroup as Word;

    let scopes: HashSet<_> = module
        .globals
        .iter()
        .filter_map(|global| match (global.op, &global.operands[..]) {
            (Op::Constant, &[_, id, SUBGROUP]) => Some(id),
            _ => None,
        })
        .collect();
    let blocks = module.functions.iter_mut().flat_map(|function| &mut function.blocks);
    let mut has_changed = false;
    for instruction in blocks.flat_map(|block| &mut block.body) {
        if instruction.op == Op::ControlBarrier
            && instruction.operands.first().is_some_and(|it| scopes.contains(it))
        {
            instruction.op = Op::MemoryBarrier;
            instruction.operands.remove(0);
            has_changed = true;
        }
    }
    has_changed
}
