//! Dead store elimination: removing the stores to private variables that nothing reads.

use foldhash::HashSet;

use crate::ir::{Footprint, Kernel, Statement, walk_blocks_mut};

pub(super) fn run(kernel: &mut Kernel) {
    let private = kernel.memories().filter(|(_, memory)| memory.is_private());
    let mut unread: HashSet<_> = private.map(|(id, _)| id).collect();
    // What a callee reads is found in the callee's own statements.
    kernel.walk(|statement| {
        if let Footprint::Memory(memory) = statement.effects().reads {
            unread.remove(&memory);
        }
    });
    let is_dead = |statement: &Statement| matches!(statement, Statement::Store { address, .. } if unread.contains(&address.memory));
    for function in &mut kernel.functions {
        walk_blocks_mut(&mut function.body, &mut |block| block.retain(|it| !is_dead(it)));
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use super::run;

    #[test]
    fn only_stores_to_unread_private_variables_go() {
        check(
            run,
            "
            @unread = private u32[1]
            @read = private u32[1]
            @shared = workgroup u32[1]
            fn main() locals(@unread, @read) {
                store @unread[0] align 4, 1u32
                store @read[0] align 4, 2u32
                %value: u32 = load @read[0] align 4
                store @shared[0] align 4, %value
            }",
            "
            @unread = private u32[1]
            @read = private u32[1]
            @shared = workgroup u32[1]
            fn main() locals(@unread, @read) {
                store @read[0] align 4, 2u32
                %value: u32 = load @read[0] align 4
                store @shared[0] align 4, %value
            }",
        );
    }
}
