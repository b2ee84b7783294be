//! Contraction: making one operation of a float product and the sum that alone uses it.
//!
//! Writers forbid drivers to contract for themselves, since they would also take a product that the kernel
//! needs rounded, as in Dekker's split.

use std::mem;

use foldhash::HashMap;

use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{Block, Kernel, Op, Statement, Value, walk_blocks_mut};
use crate::rewrite::Draft;

/// Which products may be contracted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    /// Only those that the source does not name may. Before variables are forwarded and calls inlined, this
    /// contracts only within one expression, as C does.
    Expression,
    /// All may.
    Anywhere,
}

/// The products that it contracts are left for dead code elimination.
pub(super) fn run(kernel: &mut Kernel, reach: Reach) {
    let uses = kernel.use_counts();
    let may_contract = |kernel: &Kernel, product: Value| {
        product.ty.is_scalar()
            && product.scalar().is_float()
            && product.index().is_some_and(|index| uses[index] == 1)
            && (reach == Reach::Anywhere || kernel.value_name(product).is_none())
    };
    for index in 0..kernel.functions.len() {
        let mut body = mem::take(&mut kernel.functions[index].body);
        walk_blocks_mut(&mut body, &mut |block| contract(kernel, block, may_contract));
        kernel.functions[index].body = body;
    }
}

/// A product in another block is left alone, since contracting it could move it into a loop.
fn contract(kernel: &mut Kernel, block: &mut Block, may_contract: impl Fn(&Kernel, Value) -> bool) {
    let mut factors = HashMap::<Value, [Value; 2]>::default();
    // A dot product of bytes is exact, and adds for nothing.
    let mut dots = HashMap::<Value, [Value; 2]>::default();
    let mut new = Draft::new(kernel);
    for mut statement in mem::take(block) {
        if let Statement::Compute { result, op, operands } = &mut statement
            && let [left, right] = operands[..]
        {
            let fused = match (*op, factors.get(&left), factors.get(&right)) {
                (Op::Add, _, Some(&[a, b])) => Some([a, b, left]),
                (Op::Add, Some(&[a, b]), _) => Some([a, b, right]),
                (Op::Subtract, _, Some(&[a, b])) => Some([new.unary(Op::Negate, a), b, left]),
                (Op::Subtract, Some(&[a, b]), _) => Some([a, b, new.unary(Op::Negate, right)]),
                _ => None,
            };
            if let Some(fused) = fused {
                *op = Op::MultiplyAdd;
                *operands = fused.into();
            } else if *op == Op::Multiply && may_contract(new.kernel_mut(), *result) {
                factors.insert(*result, [left, right]);
            }
        }
        if let Statement::Compute { result, op, operands } = &mut statement {
            match (*op, &operands[..]) {
                (Op::DotBytes, &[a, b, sum]) if sum.bits() == Some(0) => {
                    _ = dots.insert(*result, [a, b])
                }
                (Op::Add, &[left, right]) => {
                    let dot = |dot, sum| dots.get(&dot).map(|&[a, b]| vec![a, b, sum]);
                    if let Some(fused) = dot(right, left).or_else(|| dot(left, right)) {
                        *op = Op::DotBytes;
                        *operands = fused;
                    }
                }
                _ => {}
            }
        }
        new.push(statement);
    }
    *block = new.block;
}

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use super::{Reach, run};

    const TWO_PRODUCTS: &str = "
        fn f(%a: f32, %b: f32) -> (f32) {
            %rounded: f32 = multiply %a, %a
            %0: f32 = multiply %a, %b
            %1: f32 = subtract %b, %0
            %2: f32 = add %rounded, %1
            return %2
        }
        fn main() {}";

    #[test]
    fn a_sum_joins_a_dot_product_of_bytes() {
        let kernel = |sum| {
            format!(
                "fn f(%a: u32) -> (u32) {{\n%0: u32 = dot_bytes %a, %a, 0u32\n%1: u32 = {sum}\nreturn %1\n}}\nfn main() {{}}"
            )
        };
        check(
            |kernel| run(kernel, Reach::Expression),
            &kernel("add 7u32, %0"),
            &kernel("dot_bytes %a, %a, 7u32"),
        );
    }

    #[test]
    fn a_named_product_keeps_its_rounding() {
        check(
            |kernel| run(kernel, Reach::Expression),
            TWO_PRODUCTS,
            "
            fn f(%a: f32, %b: f32) -> (f32) {
                %rounded: f32 = multiply %a, %a
                %0: f32 = multiply %a, %b
                %1: f32 = negate %a
                %2: f32 = multiply_add %1, %b, %b
                %3: f32 = add %rounded, %2
                return %3
            }
            fn main() {}",
        );
    }

    #[test]
    fn fast_math_contracts_a_named_product_too() {
        check(
            |kernel| run(kernel, Reach::Anywhere),
            TWO_PRODUCTS,
            "
            fn f(%a: f32, %b: f32) -> (f32) {
                %rounded: f32 = multiply %a, %a
                %0: f32 = multiply %a, %b
                %1: f32 = negate %a
                %2: f32 = multiply_add %1, %b, %b
                %3: f32 = multiply_add %a, %a, %2
                return %3
            }
            fn main() {}",
        );
    }
}
