//! Dead code elimination: removing the statements and the parameters whose values nothing uses.

use crate::ir::{Block, Kernel, Statement, Value, walk_mut};

pub(super) fn run(kernel: &mut Kernel) {
    let mut is_used = vec![false; kernel.value_count()];
    // For each function so far, this says whether it keeps each parameter.
    let mut kept_params = Vec::<Vec<bool>>::new();
    for function in &mut kernel.functions {
        // A value that is only handed on, such as a built-in in a struct, must not ask for a feature.
        walk_mut(&mut function.body, &mut |statement| {
            if let Statement::Call { function, arguments, .. } = statement {
                let mut kept = kept_params[function.0].iter();
                arguments.retain(|_| kept.next() == Some(&true));
            }
        });
        sweep(&mut function.body, &mut is_used);
        let is_kept = |param: &Value| param.index().is_some_and(|index| is_used[index]);
        kept_params.push(function.params.iter().map(is_kept).collect());
        function.params.retain(is_kept);
    }
}

/// Uses follow definitions, so one sweep from the end sees all of a value's uses first.
fn sweep(block: &mut Block, is_used: &mut [bool]) {
    block.reverse();
    block.retain_mut(|statement| {
        let mut results = statement.results().iter().filter_map(|result| result.index());
        if statement.effects().is_removable() && !results.any(|index| is_used[index]) {
            return false;
        }
        for index in statement.operands().filter_map(Value::index) {
            is_used[index] = true;
        }
        for inner in statement.blocks_mut().into_iter().rev() {
            sweep(inner, is_used);
        }
        true
    });
    block.reverse();
}

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use super::run;

    #[test]
    fn unused_values_and_parameters_go_but_effects_stay() {
        check(
            run,
            "
            @out = storage(read_write) argument(0) bytes(8)
            fn put(%unused: u32, %value: u32) {
                store @out[0] align 4, %value
            }
            fn main() {
                %lane: u32 = subgroup_lane
                %old: u32 = load @out[0] align 4
                %twice: u32 = add %old, %old
                %count: u32 = atomic.load @out[4] align 4
                call put(%lane, 7u32)
            }",
            "
            @out = storage(read_write) argument(0) bytes(8)
            fn put(%value: u32) {
                store @out[0] align 4, %value
            }
            fn main() {
                %count: u32 = atomic.load @out[4] align 4
                call put(7u32)
            }",
        );
    }
}
