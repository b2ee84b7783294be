//! Marking bindings as coherent where a barrier or an atomic orders storage, since that shares only what is
//! written past a processor's own cache.

use crate::ir::{Kernel, Ordering, Statement, Storage, any};

pub(super) fn run(kernel: &mut Kernel) {
    let orders_storage = |statement: &Statement| match statement {
        Statement::Barrier(barrier) => barrier.orders_storage,
        Statement::Atomic { ordering, .. } => *ordering != Ordering::Relaxed,
        _ => false,
    };
    if !kernel.functions.iter().any(|function| any(&function.body, &orders_storage)) {
        return;
    }
    for memory in &mut kernel.memories {
        if let Storage::Binding(binding) = &mut memory.storage {
            binding.coherent = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{check, check_unchanged};
    use super::run;

    #[test]
    fn only_a_storage_barrier_makes_bindings_coherent() {
        check(
            run,
            "
            @out = storage(read_write) argument(0) bytes(4)
            fn main() { barrier workgroup orders(storage) }",
            "
            @out = storage(read_write) argument(0) bytes(4) coherent
            fn main() {
                barrier workgroup orders(storage)
            }",
        );
        check_unchanged(
            run,
            "
            @out = storage(read_write) argument(0) bytes(4)
            fn main() { barrier workgroup }",
        );
    }
}
