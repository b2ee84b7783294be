//! How deep a kernel's control flow can nest, once Mesa has inlined and restructured it.
//!
//! Mesa moves the code that follows a `return`, a `break` or a `continue` into the other side of its
//! branch. So each such jump counts as one level, until the end of what it leaves.

use std::collections::HashMap;

use spirv::{Op, Word};

use super::editor::{Function, Module};

/// An upper bound on each kind of nesting.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Depth {
    pub(super) branches: u32,
    pub(super) loops: u32,
}

/// A selection, a switch or a loop that has started.
struct Construct {
    merge: Word,
    /// Only a loop has this.
    continue_target: Option<Word>,
    is_switch: bool,
    levels: u32,
}

/// The depth of a function with its calls. Each part stops growing once it has passed `limit`.
pub(super) fn of_function(module: &Module, id: Word, limit: u32) -> Depth {
    // Callees may come before or after their callers, so this goes round until nothing changes.
    let mut depths = HashMap::<Word, Depth>::new();
    loop {
        let mut has_changed = false;
        for function in &module.functions {
            let Depth { branches, loops } = measure(function, &depths);
            let known = depths.entry(function.id).or_default();
            let depth = Depth {
                branches: branches.clamp(known.branches, limit + 1),
                loops: loops.clamp(known.loops, limit + 1),
            };
            has_changed |= std::mem::replace(known, depth) != depth;
        }
        if !has_changed {
            return depths.get(&id).copied().unwrap_or_default();
        }
    }
}

fn measure(function: &Function, callees: &HashMap<Word, Depth>) -> Depth {
    let mut open = Vec::<Construct>::new();
    let mut here = Depth::default();
    let mut deepest = Depth::default();
    for block in &function.blocks {
        if let Some(position) = open.iter().rposition(|it| it.merge == block.label) {
            for ended in open.drain(position..) {
                here.branches -= ended.levels;
                here.loops -= u32::from(ended.continue_target.is_some());
            }
        }
        let is_switch = block.body.last().is_some_and(|it| it.op == Op::Switch);
        for instruction in &block.body {
            let mut callee = Depth::default();
            let mut targets: &[Word] = &[];
            match (instruction.op, &instruction.operands[..]) {
                (Op::FunctionCall, [_, _, id, ..]) => {
                    callee = callees.get(id).copied().unwrap_or_default();
                }
                (Op::SelectionMerge, &[merge, ..]) => {
                    open.push(Construct { merge, continue_target: None, is_switch, levels: 1 });
                    here.branches += 1;
                }
                (Op::LoopMerge, &[merge, target, ..]) => {
                    open.push(Construct {
                        merge,
                        continue_target: Some(target),
                        is_switch,
                        levels: 1,
                    });
                    here.branches += 1;
                    here.loops += 1;
                }
                (Op::Return | Op::ReturnValue, _) => here.branches += 1,
                (Op::Branch, all) => targets = all,
                (Op::BranchConditional, all) => targets = all.get(1..3).unwrap_or_default(),
                _ => {}
            }
            for &target in targets {
                if let Some(left) = open.iter_mut().rfind(|it| it.is_left_for(target)) {
                    left.levels += 1;
                    here.branches += 1;
                }
            }
            deepest.branches = deepest.branches.max(here.branches + callee.branches);
            deepest.loops = deepest.loops.max(here.loops + callee.loops);
        }
    }
    deepest
}

impl Construct {
    /// Whether a branch to `target` is a `break` or a `continue` of this construct.
    fn is_left_for(&self, target: Word) -> bool {
        let can_break = self.is_switch || self.continue_target.is_some();
        self.continue_target == Some(target) || (can_break && self.merge == target)
    }
}
