//! Atomic expansion: making the float atomics that a target lacks from integer ones on the same bits.

use foldhash::HashSet;

use crate::capabilities::Capabilities;
use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{
    Address, AtomicOp, Kernel, Loop, MemoryId, Ordering, Scalar, Statement, Storage, Value,
};
use crate::rewrite::{Rewriter, rewrite};

pub(super) fn run(kernel: &mut Kernel, target: &Capabilities) {
    let is_lacking = |kernel: &Kernel, scalar: Scalar, memory: MemoryId| match scalar {
        Scalar::F64 => !target.has_double_atomics,
        Scalar::F32 => !target.has_workgroup_float_atomics && kernel.memory(memory).is_workgroup(),
        _ => false,
    };
    let mut retyped = HashSet::default();
    kernel.walk(|statement| {
        if let Statement::Atomic { result, address, .. } = statement
            && is_lacking(kernel, result.scalar(), address.memory)
        {
            retyped.insert(address.memory);
        }
    });
    if retyped.is_empty() {
        return;
    }
    // A binding can be accessed with any type once it claims none. A variable has just one, so that changes.
    for memory in &retyped {
        match &mut kernel.memories[memory.0].storage {
            Storage::Binding(binding) => binding.element = None,
            Storage::Variable(variable) => {
                variable.element = variable.element.with_scalar(variable.scalar().unsigned());
            }
            Storage::Image(_) => {}
        }
    }
    rewrite(kernel, |code, statement| {
        let holds_bits = |address: &Address| {
            retyped.contains(&address.memory) && code.kernel.memory(address.memory).is_workgroup()
        };
        match statement {
            Statement::Atomic { result, op, ordering, address, operands }
                if is_lacking(code.kernel, result.scalar(), address.memory) =>
            {
                let old = match (op, &operands[..]) {
                    (AtomicOp::Add, &[amount]) => add(code, ordering, &address, amount),
                    _ => {
                        let operands = operands.iter().map(|&it| to_bits(code, it)).collect();
                        atomic(code, op, ordering, &address, result.scalar().unsigned(), operands)
                    }
                };
                if op != AtomicOp::Store {
                    let old = code.bitcast(old, result.scalar());
                    code.replace(result, old);
                }
            }
            Statement::Load { result, address } if holds_bits(&address) => {
                let bits = code.load(result.ty.with_scalar(result.scalar().unsigned()), address);
                let loaded = code.bitcast(bits, result.scalar());
                code.replace(result, loaded);
            }
            Statement::Store { address, value } if holds_bits(&address) => {
                let bits = to_bits(code, value);
                code.store(address, bits);
            }
            other => code.push(other),
        }
    });
}

fn to_bits(code: &mut Rewriter<'_>, value: Value) -> Value {
    match value.bits() {
        Some(known) => Value::from_bits(value.scalar().unsigned(), known),
        None => code.bitcast(value, value.scalar().unsigned()),
    }
}

fn atomic(
    code: &mut Rewriter<'_>,
    op: AtomicOp,
    ordering: Ordering,
    address: &Address,
    word: Scalar,
    operands: Vec<Value>,
) -> Value {
    let result = code.fresh(word);
    code.push(Statement::Atomic { result, op, ordering, address: address.clone(), operands });
    result
}

/// Retries until no other thread has come between, and gives the old bits. Where the guard is false each atomic
/// gives zero, so the first try ends the loop.
fn add(code: &mut Rewriter<'_>, ordering: Ordering, address: &Address, amount: Value) -> Value {
    let word = amount.scalar().unsigned();
    let seen = code.add_local("seen", word);
    let first = atomic(code, AtomicOp::Load, Ordering::Relaxed, address, word, Vec::new());
    code.store(seen.clone(), first);
    let body = code.nested(|code| {
        let expected = code.load(word, seen.clone());
        let old = code.bitcast(expected, amount.scalar());
        let sum = code.add(old, amount);
        let wanted = to_bits(code, sum);
        let found = atomic(
            code,
            AtomicOp::CompareExchange,
            ordering,
            address,
            word,
            vec![expected, wanted],
        );
        code.store(seen.clone(), found);
        let is_done = code.equal(found, expected);
        code.push(Statement::break_if(is_done));
    });
    code.push(Statement::Loop(Loop { body, ..Loop::default() }));
    code.load(word, seen)
}

#[cfg(test)]
mod tests {
    use hal_core::Format;

    use super::super::testing::{capabilities, check, check_unchanged};
    use super::run;

    const SUM: &str = "
        @sum = workgroup f32[1]
        fn main() {
            store @sum[0] align 4, 0.0f32
            %0: f32 = atomic.add @sum[0] align 4, 2.0f32
        }";

    #[test]
    fn a_sum_in_workgroup_memory_becomes_a_loop_on_its_bits() {
        check(
            |kernel| run(kernel, &capabilities(Format::SpirV)),
            SUM,
            "
            @sum = workgroup u32[1]
            @seen = private u32[1]
            fn main() locals(@seen) {
                store @sum[0] align 4, 0u32
                %0: u32 = atomic.load @sum[0] align 4
                store @seen[0] align 4, %0
                loop {
                    %1: u32 = load @seen[0] align 4
                    %2: f32 = bitcast %1
                    %3: f32 = add %2, 2.0f32
                    %4: u32 = bitcast %3
                    %5: u32 = atomic.compare_exchange @sum[0] align 4, %1, %4
                    store @seen[0] align 4, %5
                    %6: bool = equal %5, %1
                    if %6 {
                        break
                    }
                }
                %7: u32 = load @seen[0] align 4
                %8: f32 = bitcast %7
            }",
        );
    }

    #[test]
    fn a_target_keeps_the_atomics_that_it_has() {
        check_unchanged(|kernel| run(kernel, &capabilities(Format::Ptx)), SUM);
    }
}
