//! Workgroup linearization: making a workgroup one row of threads, from which its local ids are worked out.
//!
//! Vulkan does not say which threads of a workgroup share a subgroup. lavapipe forms them within each row, so they
//! are short where the rows are, and it gives them ids that disagree with that. Its count of them also leaves out
//! a last one that is not full.

use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{Axis, Builtin, Kernel, Op, Statement, Value};
use crate::rewrite::rewrite;

pub(super) fn run(kernel: &mut Kernel) {
    let block = kernel.block;
    let threads = block.iter().product();
    kernel.block = [threads, 1, 1];
    rewrite(kernel, |code, statement| match statement {
        Statement::Compute { result, op: Op::Builtin(Builtin::LocalId(axis)), .. }
            if block[0] < threads =>
        {
            let index = code.builtin(Builtin::LocalId(Axis::X));
            let stride = block[..axis as usize].iter().product();
            let steps = code.binary(Op::Divide, index, Value::uint(stride));
            let id = code.binary(Op::Remainder, steps, Value::uint(block[axis as usize]));
            code.replace(result, id);
        }
        Statement::Compute { result, op: Op::Builtin(Builtin::SubgroupCount), .. } => {
            let size = code.builtin(Builtin::SubgroupSize);
            let last = code.binary(Op::Divide, Value::uint(threads - 1), size);
            let least = code.add(last, Value::uint(1));
            let told = code.builtin(Builtin::SubgroupCount);
            let count = code.max(told, least);
            code.replace(result, count);
        }
        other => code.push(other),
    });
}

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use super::run;

    #[test]
    fn the_ids_come_from_the_position_in_one_row() {
        check(
            run,
            "
            block(4, 3, 2)
            fn main() {
                %y: u32 = local_id.y
            }",
            "
            block(24, 1, 1)
            fn main() {
                %0: u32 = local_id.x
                %1: u32 = divide %0, 4u32
                %y: u32 = remainder %1, 3u32
            }",
        );
    }
}
