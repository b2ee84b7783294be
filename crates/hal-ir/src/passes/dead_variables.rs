//! Dead variable elimination: dropping the locals that no statement names, so that they take no memory.

use crate::analysis::captures::Captures;
use crate::ir::Kernel;

pub(super) fn run(kernel: &mut Kernel) {
    let captures = Captures::new(kernel);
    for function in &mut kernel.functions {
        let used = captures.used_by(function);
        function.locals.retain(|local| used.contains(local));
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use super::run;

    #[test]
    fn a_local_that_only_a_callee_uses_stays() {
        check(
            run,
            "
            @unused = private u32[64]
            @lent = private u32[1]
            fn set() { store @lent[0] align 4, 1u32 }
            fn main() locals(@unused, @lent) { call set() }",
            "
            @unused = private u32[64]
            @lent = private u32[1]
            fn set() {
                store @lent[0] align 4, 1u32
            }
            fn main() locals(@lent) {
                call set()
            }",
        );
    }
}
