//! Inlining: putting short functions into their callers, where more is known of their arguments.

use foldhash::HashMap;

use crate::analysis::captures::Captures;
use crate::emit::Emit;
use crate::ir::{Function, FunctionId, Kernel, MemoryId, Statement, Value, any, size, walk_mut};
use crate::rewrite::{Rewriter, rewrite};

const MAX_CALLEE_SIZE: usize = 256;
/// How many statements a kernel may gain in all.
const MAX_GROWTH: usize = 1 << 15;

pub(super) fn run(kernel: &mut Kernel) {
    // Inlining adds only locals to a function, so what it captures stays as it is here.
    let captures = Captures::new(kernel);
    let mut sizes = HashMap::<usize, Option<usize>>::default();
    let mut room = MAX_GROWTH;
    rewrite(kernel, |rewriter, statement| {
        if let Statement::Call { results, function, arguments } = &statement
            && let Some(size) = *sizes
                .entry(function.0)
                .or_insert_with(|| inlinable_size(rewriter.kernel.function(*function), &captures))
            && size <= room
        {
            room -= size;
            inline(rewriter, *function, arguments, results);
        } else {
            rewriter.push(statement);
        }
    });
}

/// The size of a function that is short, and that returns only at its end.
fn inlinable_size(callee: &Function, captures: &Captures) -> Option<usize> {
    let [work @ .., Statement::Return(_)] = &callee.body[..] else { return None };
    let prevents = |statement: &Statement| match statement {
        Statement::Return(_) => true,
        // That function would go on using the variable, and not the caller's copy of it.
        Statement::Call { function, .. } => {
            captures.of(*function).iter().any(|memory| callee.locals.contains(memory))
        }
        _ => false,
    };
    // A copy must be in the loop that calls it, to overlap with a product there and to leave its invariants outside.
    let copies = any(work, &Statement::is_async_copy);
    Some(size(work)).filter(|&size| (size <= MAX_CALLEE_SIZE || copies) && !any(work, &prevents))
}

fn inline(
    rewriter: &mut Rewriter<'_>,
    function: FunctionId,
    arguments: &[Value],
    results: &[Value],
) {
    let Function { params, locals, mut body, .. } = rewriter.kernel.function(function).clone();
    let copies: HashMap<_, _> =
        locals.into_iter().map(|local| (local, copy_local(rewriter, local))).collect();
    walk_mut(&mut body, &mut |statement| {
        for address in statement.addresses_mut() {
            address.memory = copies.get(&address.memory).copied().unwrap_or(address.memory);
        }
    });
    let mut values = params.into_iter().zip(arguments.iter().copied()).collect();
    rewriter.kernel.renumber(&mut body, &mut values);
    for statement in body {
        if let Statement::Return(returned) = statement {
            for (&result, value) in results.iter().zip(returned) {
                rewriter.replace(result, value);
            }
        } else {
            rewriter.push(statement);
        }
    }
}

fn copy_local(rewriter: &mut Rewriter<'_>, local: MemoryId) -> MemoryId {
    let caller = rewriter.function();
    let original = rewriter.kernel.memory(local).clone();
    let copy = rewriter.kernel.add_memory(&original.name, original.storage);
    rewriter.kernel.functions[caller.0].locals.insert(copy);
    copy
}

#[cfg(test)]
mod tests {
    use super::super::testing::{check, check_unchanged};
    use super::run;

    #[test]
    fn each_call_gets_its_own_values_and_locals() {
        check(
            run,
            "
            @out = storage(read_write) argument(0) bytes(4)
            @kept = private u32[1]
            fn twice(%n: u32) -> (u32) locals(@kept) {
                store @kept[0] align 4, %n
                %sum: u32 = add %n, %n
                return %sum
            }
            fn main() {
                %0: u32 = call twice(1u32)
                %1: u32 = call twice(%0)
                store @out[0] align 4, %1
            }",
            "
            @out = storage(read_write) argument(0) bytes(4)
            @kept = private u32[1]
            @kept.2 = private u32[1]
            @kept.3 = private u32[1]
            fn twice(%n: u32) -> (u32) locals(@kept) {
                store @kept[0] align 4, %n
                %sum: u32 = add %n, %n
                return %sum
            }
            fn main() locals(@kept.2, @kept.3) {
                store @kept.2[0] align 4, 1u32
                %sum: u32 = add 1u32, 1u32
                store @kept.3[0] align 4, %sum
                %sum.2: u32 = add %sum, %sum
                store @out[0] align 4, %sum.2
            }",
        );
    }

    #[test]
    fn a_function_that_returns_early_stays_a_call() {
        check_unchanged(
            run,
            "
            fn sign(%is_negative: bool) -> (i32) {
                if %is_negative { return -1i32 }
                return 1i32
            }
            fn main() { %0: i32 = call sign(true) }",
        );
    }
}
