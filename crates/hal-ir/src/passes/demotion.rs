//! Demotion to memory: the values that a loop's `continuing` block takes from its body pass through variables.
//!
//! A `continue` may jump over their definitions, and in C the two blocks are separate scopes.

use std::mem;

use foldhash::{HashMap, HashSet};

use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{Kernel, Loop, Statement, Value, walk, walk_mut};
use crate::rewrite::{Rewriter, rewrite};

pub(super) fn run(kernel: &mut Kernel) {
    rewrite(kernel, |rewriter, mut statement| {
        if let Statement::Loop(repeat) = &mut statement {
            demote(rewriter, repeat);
        }
        rewriter.push(statement);
    });
}

fn demote(rewriter: &mut Rewriter<'_>, repeat: &mut Loop) {
    let mut needed: HashSet<Value> = repeat.exit_if.into_iter().collect();
    walk(&repeat.continuing, &mut |statement| needed.extend(statement.operands()));

    let mut resets = Vec::new();
    let mut reloads = Vec::new();
    let mut reloaded = HashMap::default();
    for statement in mem::take(&mut repeat.body) {
        let mut crossing = statement.results().to_vec();
        crossing.retain(|result| needed.contains(result));
        repeat.body.push(statement);
        for value in crossing {
            // Each lane of a vector gets a variable of its own.
            let mut variables = Vec::new();
            repeat.body.extend(rewriter.nested(|rewriter| {
                for lane in rewriter.lanes(value) {
                    let variable = rewriter.add_local("carried", lane.scalar());
                    rewriter.store(variable.clone(), lane);
                    variables.push(variable);
                }
            }));
            reloads.extend(rewriter.nested(|rewriter| {
                let lanes: Vec<_> =
                    variables.iter().map(|it| rewriter.load(value.scalar(), it.clone())).collect();
                reloaded.insert(value, rewriter.construct(&lanes));
            }));
            // A trip that continues early must not read a variable that has no contents.
            let zero = Value::zero(value.scalar());
            resets.extend(
                variables.into_iter().map(|address| Statement::Store { address, value: zero }),
            );
        }
    }

    let replacement = |value| reloaded.get(&value).copied().unwrap_or(value);
    walk_mut(&mut repeat.continuing, &mut |statement| statement.map_operands(replacement));
    repeat.exit_if = repeat.exit_if.map(replacement);
    repeat.body.splice(..0, resets);
    repeat.continuing.splice(..0, reloads);
}

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use super::run;

    #[test]
    fn a_value_of_the_body_reaches_the_continuing_block_through_a_variable() {
        check(
            run,
            "
            @flag = workgroup u32[1]
            fn f(%skips: bool) {
                loop {
                    %seen: u32 = atomic.load @flag[0] align 4
                    if %skips { continue }
                } continuing {
                    %is_set: bool = equal %seen, 1u32
                } until %is_set
            }
            fn main() {}",
            "
            @flag = workgroup u32[1]
            @carried = private u32[1]
            fn f(%skips: bool) locals(@carried) {
                loop {
                    store @carried[0] align 4, 0u32
                    %seen: u32 = atomic.load @flag[0] align 4
                    store @carried[0] align 4, %seen
                    if %skips {
                        continue
                    }
                } continuing {
                    %0: u32 = load @carried[0] align 4
                    %is_set: bool = equal %0, 1u32
                } until %is_set
            }
            fn main() {}",
        );
    }
}
