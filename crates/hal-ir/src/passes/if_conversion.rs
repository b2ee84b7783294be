//! If-conversion: replacing a branch that only sets one `bool` by a select.
//!
//! That is what `&&` and `||` come as. Once they are plain operations, range propagation learns from each of
//! their sides.

use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{Address, Kernel, Op, Scalar, Statement, Value, size};
use crate::rewrite::rewrite;

/// How many statements may run that the branch would have skipped.
const MAX_SPECULATED: usize = 8;

/// One side of a branch, which does some work and then stores a value.
struct Arm<'a> {
    work: &'a [Statement],
    address: &'a Address,
    value: Value,
}

pub(super) fn run(kernel: &mut Kernel) {
    rewrite(kernel, |rewriter, statement| {
        if let Statement::If { condition, accept, reject } = &statement
            && let Some(accept) = arm(rewriter.kernel, accept)
            && let Some(reject) = arm(rewriter.kernel, reject)
            && accept.address.memory == reject.address.memory
            && size(accept.work) + size(reject.work) <= MAX_SPECULATED
        {
            for speculated in accept.work.iter().chain(reject.work) {
                rewriter.push(speculated.clone());
            }
            let chosen = rewriter.select(*condition, accept.value, reject.value);
            rewriter.store(Address::fixed(accept.address.memory, 0, Scalar::Bool), chosen);
        } else {
            rewriter.push(statement);
        }
    });
}

fn arm<'a>(kernel: &Kernel, block: &'a [Statement]) -> Option<Arm<'a>> {
    let [work @ .., Statement::Store { address, value }] = block else { return None };
    let memory = kernel.memory(address.memory);
    let sets_flag = value.ty == Scalar::Bool
        && memory.is_private()
        && memory.variable()?.length == 1
        && address.guard.is_none();
    let suits = sets_flag && work.iter().all(|statement| can_speculate(kernel, statement));
    suits.then_some(Arm { work, address, value: *value })
}

/// Whether a statement is cheap, and defined whatever its operands are.
fn can_speculate(kernel: &Kernel, statement: &Statement) -> bool {
    use Op::*;
    match statement {
        Statement::Compute { op, .. } => {
            op.is_comparison()
                || matches!(op, Length(_) | Extract(_) | Bitcast | Not | And | Or | Xor)
                || matches!(op, Add | Subtract | Multiply | MultiplyAdd)
        }
        Statement::Load { address, .. } => {
            address.is_fixed() && !kernel.memory(address.memory).is_shared()
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{check, check_unchanged};
    use super::run;

    #[test]
    fn a_short_circuit_becomes_a_select() {
        check(
            run,
            "
            @both = private bool[1]
            fn f(%first: bool, %n: u32) locals(@both) {
                if %first {
                    %second: bool = less %n, 64u32
                    store @both[0] align 4, %second
                } else {
                    store @both[0] align 4, false
                }
            }
            fn main() {}",
            "
            @both = private bool[1]
            fn f(%first: bool, %n: u32) locals(@both) {
                %second: bool = less %n, 64u32
                %0: bool = select %first, %second, false
                store @both[0] align 4, %0
            }
            fn main() {}",
        );
    }

    #[test]
    fn a_division_stays_behind_its_test() {
        check_unchanged(
            run,
            "
            @both = private bool[1]
            fn f(%is_positive: bool, %n: u32) locals(@both) {
                if %is_positive {
                    %share: u32 = divide 64u32, %n
                    %second: bool = less %share, 4u32
                    store @both[0] align 4, %second
                } else {
                    store @both[0] align 4, false
                }
            }
            fn main() {}",
        );
    }
}
