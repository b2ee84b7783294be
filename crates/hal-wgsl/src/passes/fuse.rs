//! Making one operation of a product and the sum that alone uses it, as WGSL allows.
//!
//! `ptxas` would do so itself. Doing it here makes the embedded device round as a GPU does.

use std::collections::HashMap;

use crate::ir::{Block, Kernel, Math, Op, Statement, Value};

pub(super) fn products_into_sums(kernel: &mut Kernel) {
    let mut uses = HashMap::<Value, u32>::new();
    kernel.walk(|statement| {
        statement.operands().into_iter().for_each(|&operand| *uses.entry(operand).or_default() += 1)
    });
    kernel.functions.iter_mut().for_each(|function| fuse(&mut function.body, &uses));
    super::prune::remove_unused(kernel);
}

fn fuse(block: &mut Block, uses: &HashMap<Value, u32>) {
    let mut products = HashMap::new();
    for statement in block {
        statement.blocks_mut().into_iter().for_each(|inner| fuse(inner, uses));
        let Statement::Compute { result, op, operands } = statement else { continue };
        match (*op, &operands[..]) {
            (Op::Multiply, &[a, b]) if result.ty.is_float() && uses.get(result) == Some(&1) => {
                products.insert(*result, [a, b]);
            }
            (Op::Add, &[left, right]) => {
                let mut sides = [(right, left), (left, right)].into_iter();
                let found =
                    sides.find_map(|(product, addend)| Some((*products.get(&product)?, addend)));
                if let Some(([a, b], addend)) = found {
                    (*op, *operands) = (Op::Math(Math::Fma), vec![a, b, addend]);
                }
            }
            _ => {}
        }
    }
}
