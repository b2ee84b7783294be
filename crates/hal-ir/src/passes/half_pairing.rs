//! Superword packing: making one operation on `f16x2` of two neighbouring ones on `f16`.
//!
//! A front end spells an operation on its own vectors lane after lane, so neighbours are the ones to pair.

use foldhash::HashMap;

use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{Block, Kernel, Math, Op, Scalar, Statement, Type, Value};
use crate::rewrite::{Rewriter, rewrite_blocks};

const PAIR: Type = Type::Vector(Scalar::F16, 2);

pub(super) fn run(kernel: &mut Kernel) {
    rewrite_blocks(kernel, pair_up);
}

fn as_packable(statement: &Statement) -> Option<(Value, Op, &[Value])> {
    use Op::{Add, Multiply, MultiplyAdd, Subtract};
    match *statement {
        Statement::Compute { result, op, ref operands } if result.ty == Scalar::F16 => {
            let is_packable =
                matches!(op, Add | Subtract | Multiply | MultiplyAdd | Op::Math(Math::Fma));
            is_packable.then_some((result, op, operands))
        }
        _ => None,
    }
}

fn pair_up(code: &mut Rewriter<'_>, old: Block) {
    // The vector that each two results are the lanes of.
    let mut pairs = HashMap::<[Value; 2], Value>::default();
    let mut statements = old.into_iter().peekable();
    while let Some(first) = statements.next() {
        let both = as_packable(&first).zip(statements.peek().and_then(as_packable));
        let both = both
            .filter(|((low, op, _), (_, other_op, uses))| op == other_op && !uses.contains(low));
        let Some(((low, op, lows), (high, _, highs))) = both else {
            code.push(first);
            continue;
        };
        let pack = |(&low, &high): (&Value, &Value)| {
            pairs.get(&[low, high]).copied().unwrap_or_else(|| code.construct(&[low, high]))
        };
        let operands: Vec<_> = lows.iter().zip(highs).map(pack).collect();
        let pair = code.compute(op, PAIR, &operands);
        code.kernel_mut().inherit_name(low, pair);
        pairs.insert([low, high], pair);
        for (lane, result) in (0..).zip([low, high]) {
            code.push(Statement::Compute { result, op: Op::Extract(lane), operands: vec![pair] });
        }
        statements.next();
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use super::run;

    #[test]
    fn independent_neighbours_are_paired_and_a_chain_is_not() {
        check(
            run,
            "
            fn f(%a: f16, %b: f16) -> (f16) {
                %c: f16 = add %a, 1.0f16
                %d: f16 = add %b, 2.0f16
                %e: f16 = multiply %c, %d
                %g: f16 = multiply %e, %e
                return %g
            }
            fn main() {}",
            "
            fn f(%a: f16, %b: f16) -> (f16) {
                %0: f16x2 = construct %a, %b
                %1: f16x2 = construct 1.0f16, 2.0f16
                %c: f16x2 = add %0, %1
                %c.2: f16 = extract.0 %c
                %d: f16 = extract.1 %c
                %e: f16 = multiply %c.2, %d
                %g: f16 = multiply %e, %e
                return %g
            }
            fn main() {}",
        );
    }
}
