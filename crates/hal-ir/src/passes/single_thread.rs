//! Simplifying a kernel whose workgroups have one thread, as those for CPUs often do.
//!
//! Such a thread has nobody to wait for, and nobody else sees its workgroup memory. Atomics there are slow on a CPU,
//! and PoCL 3 ends the process on some loops with barriers in so small a workgroup.

use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{AtomicOp, Builtin, Kernel, Op, Ordering, Statement, Value};
use crate::rewrite::rewrite;

pub(super) fn run(kernel: &mut Kernel) {
    if kernel.threads() > 1 {
        return;
    }
    rewrite(kernel, |code, statement| match statement {
        Statement::Compute { result, op: Op::Builtin(Builtin::LocalId(_)), .. } => {
            code.replace(result, Value::uint(0));
        }
        Statement::Barrier(barrier) if !barrier.orders_storage && !barrier.orders_images => {}
        Statement::Atomic { result, op, ordering: Ordering::Relaxed, address, operands }
            if code.kernel.memory(address.memory).is_workgroup()
                && result.scalar().is_integer() =>
        {
            let old = code.load(result.ty, address.clone());
            let new = match op {
                AtomicOp::Load => None,
                AtomicOp::Store | AtomicOp::Exchange => Some(operands[0]),
                AtomicOp::CompareExchange => {
                    let is_expected = code.equal(old, operands[0]);
                    Some(code.select(is_expected, operands[1], old))
                }
                AtomicOp::Add => Some(code.add(old, operands[0])),
                AtomicOp::And => Some(code.and(old, operands[0])),
                AtomicOp::Or => Some(code.or(old, operands[0])),
                AtomicOp::Xor => Some(code.binary(Op::Xor, old, operands[0])),
                AtomicOp::Min => Some(code.min(old, operands[0])),
                AtomicOp::Max => Some(code.max(old, operands[0])),
            };
            if let Some(new) = new {
                code.store(address, new);
            }
            code.replace(result, old);
        }
        other => code.push(other),
    });
}

#[cfg(test)]
mod tests {
    use super::super::testing::{check, check_unchanged};
    use super::run;

    fn counting(threads: u32) -> String {
        format!(
            "
            block({threads}, 1, 1)
            @count = workgroup u32[1]
            fn main() {{
                %thread: u32 = local_id.x
                barrier workgroup
                %old: u32 = atomic.max @count[0] align 4, %thread
            }}"
        )
    }

    #[test]
    fn one_thread_needs_no_barrier_and_no_atomic() {
        check(
            run,
            &counting(1),
            "
            @count = workgroup u32[1]
            fn main() {
                %old: u32 = load @count[0] align 4
                %0: u32 = max %old, 0u32
                store @count[0] align 4, %0
            }",
        );
        check_unchanged(run, &counting(2));
    }
}
