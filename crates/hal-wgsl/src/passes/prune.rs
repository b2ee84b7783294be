//! Removing what nothing uses, such as the components of a vector that are never read.

use std::collections::HashSet;

use crate::ir::{Block, ImageOp, Kernel, Space, Statement, Value, walk, walk_mut};

/// Also removes the functions that nothing calls, and the stores to variables that nothing reads.
pub(super) fn remove_dead(kernel: &mut Kernel) {
    remove_uncalled(kernel);
    remove_unused(kernel);
    let mut read = HashSet::new();
    kernel.walk(|statement| {
        if let Statement::Load { address, .. } = statement {
            read.insert(address.memory);
        }
    });
    let is_dead = |statement: &Statement| match statement {
        Statement::Store { address, .. } if !read.contains(&address.memory) => kernel.memories
            [address.memory.0]
            .variable()
            .is_some_and(|it| it.space == Space::Private),
        _ => false,
    };
    for function in &mut kernel.functions {
        function.body.retain(|statement| !is_dead(statement));
        walk_mut(&mut function.body, &mut |statement| {
            statement.blocks_mut().into_iter().for_each(|block| block.retain(|it| !is_dead(it)));
        });
    }
    kernel.functions.iter_mut().for_each(|function| remove_last_returns(&mut function.body));
    remove_unused(kernel);
}

/// naga ends each way through a function with a `return`.
fn remove_last_returns(block: &mut Block) {
    block.pop_if(|last| matches!(last, Statement::Return(values) if values.is_empty()));
    if let Some(last @ Statement::If { .. }) = block.last_mut() {
        last.blocks_mut().into_iter().for_each(remove_last_returns);
    }
}

fn remove_uncalled(kernel: &mut Kernel) {
    let mut is_called = vec![false; kernel.functions.len()];
    is_called.last_mut().into_iter().for_each(|entry| *entry = true);
    for (index, caller) in kernel.functions.iter().enumerate().rev() {
        if is_called[index] {
            walk(&caller.body, &mut |statement| {
                if let Statement::Call { function, .. } = statement {
                    is_called[*function] = true;
                }
            });
        }
    }
    let mut positions = Vec::new();
    for (mut caller, is_called) in std::mem::take(&mut kernel.functions).into_iter().zip(is_called)
    {
        positions.push(kernel.functions.len());
        walk_mut(&mut caller.body, &mut |statement| {
            if let Statement::Call { function, .. } = statement {
                *function = positions[*function];
            }
        });
        kernel.functions.extend(is_called.then_some(caller));
    }
}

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
