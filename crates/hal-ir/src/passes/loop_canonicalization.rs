//! Loop canonicalization: a loop with no `continue` becomes a body alone, whose exits are all plain breaks.
//!
//! That is the form that the later passes unroll and predicate.

use std::mem;

use crate::ir::{Kernel, Statement, continues, walk_mut};

pub(super) fn run(kernel: &mut Kernel) {
    for function in &mut kernel.functions {
        walk_mut(&mut function.body, &mut |statement| {
            if let Statement::Loop(repeat) = statement
                && !continues(&repeat.body)
            {
                let continuing = mem::take(&mut repeat.continuing);
                let exit = repeat.exit_if.take().map(Statement::break_if);
                if !repeat.body.last().is_some_and(Statement::is_terminator) {
                    repeat.body.extend(continuing.into_iter().chain(exit));
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{check, check_unchanged};
    use super::run;

    #[test]
    fn the_continuing_block_joins_the_body() {
        check(
            run,
            "
            @flag = workgroup u32[1]
            fn main() {
                loop {
                    %seen: u32 = atomic.load @flag[0] align 4
                } continuing {
                    %is_set: bool = equal %seen, 1u32
                } until %is_set
            }",
            "
            @flag = workgroup u32[1]
            fn main() {
                loop {
                    %seen: u32 = atomic.load @flag[0] align 4
                    %is_set: bool = equal %seen, 1u32
                    if %is_set {
                        break
                    }
                }
            }",
        );
    }

    #[test]
    fn it_stays_apart_where_a_continue_goes_to_it() {
        check_unchanged(
            run,
            "
            fn f(%skips: bool) {
                loop {
                    if %skips { continue }
                    break
                } continuing {
                    barrier subgroup
                }
            }
            fn main() {}",
        );
    }
}
