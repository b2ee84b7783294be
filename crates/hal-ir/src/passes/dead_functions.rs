//! Dead function elimination: removing the functions that the entry point no longer reaches.

use std::mem;

use crate::ir::{FunctionId, Kernel, Statement, walk, walk_mut};

pub(super) fn run(kernel: &mut Kernel) {
    let mut is_reached = vec![false; kernel.functions.len()];
    if let Some(entry) = is_reached.last_mut() {
        *entry = true;
    }
    // Callers come after their callees, so going backwards sees all calls of a function before its body.
    for (index, caller) in kernel.functions.iter().enumerate().rev() {
        if is_reached[index] {
            walk(&caller.body, &mut |statement| {
                if let Statement::Call { function, .. } = statement {
                    is_reached[function.0] = true;
                }
            });
        }
    }
    let mut new_ids = Vec::new();
    for (mut caller, is_reached) in mem::take(&mut kernel.functions).into_iter().zip(is_reached) {
        new_ids.push(FunctionId(kernel.functions.len()));
        if is_reached {
            walk_mut(&mut caller.body, &mut |statement| {
                if let Statement::Call { function, .. } = statement {
                    *function = new_ids[function.0];
                }
            });
            kernel.functions.push(caller);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use super::run;

    #[test]
    fn a_function_that_only_dead_ones_call_goes_too() {
        check(
            run,
            "
            fn leaf() {}
            fn unused() { call leaf() }
            fn used() {}
            fn main() { call used() }",
            "
            fn used() {}
            fn main() {
                call used()
            }",
        );
    }
}
