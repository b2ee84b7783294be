//! Removing what nothing uses, such as the components of a vector that are never read.

use crate::ir::{Block, ImageOp, Kernel, Statement, Value, walk_mut};

pub(super) fn remove_unused(kernel: &mut Kernel) {
    let mut used = vec![false; kernel.value_names.len()];
    // For each function so far, whether it uses each parameter.
    let mut needs = Vec::<Vec<bool>>::new();
    for function in &mut kernel.functions {
        // What is only handed on, such as a struct of built-ins, must not ask for a feature.
        walk_mut(&mut function.body, &mut |statement| {
            if let Statement::Call { function, arguments, .. } = statement {
                let mut needed = needs[*function].iter();
                arguments.retain(|_| needed.next() == Some(&true));
            }
        });
        prune(&mut function.body, &mut used);
        let is_used = |param: &Value| param.index().is_none_or(|index| used[index]);
        needs.push(function.params.iter().map(is_used).collect());
        function.params.retain(is_used);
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
