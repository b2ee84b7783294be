//! Removing each `return` that a function would reach its end without. Front ends close every path with one.

use crate::ir::{Block, Kernel, Statement};

pub(super) fn run(kernel: &mut Kernel) {
    for function in &mut kernel.functions {
        remove_from_tail(&mut function.body);
    }
}

fn remove_from_tail(block: &mut Block) {
    block.pop_if(|last| matches!(last, Statement::Return(values) if values.is_empty()));
    if let Some(Statement::If { accept, reject, .. }) = block.last_mut() {
        remove_from_tail(accept);
        remove_from_tail(reject);
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use super::run;

    #[test]
    fn only_returns_at_the_very_end_go() {
        check(
            run,
            "
            fn leave(%early: bool, %late: bool) {
                if %early { return }
                if %late {
                    barrier subgroup
                    return
                }
                return
            }
            fn main() {}",
            "
            fn leave(%early: bool, %late: bool) {
                if %early {
                    return
                }
                if %late {
                    barrier subgroup
                }
            }
            fn main() {}",
        );
    }
}
