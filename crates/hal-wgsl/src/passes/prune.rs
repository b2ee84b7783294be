//! Removing what nothing uses, such as the components of a vector that are never read.

use crate::ir::{Block, ImageOp, Kernel, Statement};

pub(super) fn remove_unused(kernel: &mut Kernel) {
    let mut used = vec![false; kernel.value_names.len()];
    for function in &mut kernel.functions {
        prune(&mut function.body, &mut used);
    }
}

/// Uses follow definitions, so one pass from the end sees all of a value's uses first.
fn prune(block: &mut Block, used: &mut [bool]) {
    block.reverse();
    block.retain_mut(|statement| {
        let is_pure = match statement {
            Statement::Image { op, .. } => *op != ImageOp::Write,
            _ => matches!(statement, Statement::Compute { .. } | Statement::Load { .. }),
        };
        if is_pure
            && !statement
                .results()
                .iter()
                .filter_map(|result| result.index())
                .any(|index| used[index])
        {
            return false;
        }
        statement
            .operands()
            .into_iter()
            .filter_map(|operand| operand.index())
            .for_each(|index| used[index] = true);
        statement.blocks_mut().into_iter().rev().for_each(|inner| prune(inner, used));
        true
    });
    block.reverse();
}
