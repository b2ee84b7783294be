//! Loop-invariant code motion, for the loops that copy tiles.
//!
//! A copy tests its window and then branches, and `ptxas` moves nothing out of a branch. Most of that test, and most
//! of each address, is the same on every trip. Sums and conjunctions are regrouped to bring those parts together.

use std::mem;

use foldhash::{HashMap, HashSet};

use crate::analysis::invariants::Expression;
use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{Block, Kernel, Op, Scalar, Statement, Value, Wait, any, walk};
use crate::rewrite::{Draft, rewrite};

pub(super) fn run(kernel: &mut Kernel) {
    rewrite(kernel, |code, mut statement| {
        if let Statement::Loop(repeat) = &mut statement
            && !repeat.is_cold
            && any(&repeat.body, &Statement::is_async_copy)
        {
            let mut varying = HashSet::default();
            walk(&repeat.body, &mut |inner| varying.extend(inner.results()));
            let mut hoister =
                Hoister { before: Draft::new(code.kernel), varying, parts: HashMap::default() };
            hoister.hoist_from(&mut repeat.body);
            let hoisted = hoister.before.block;
            code.block_mut().extend(hoisted);
        }
        code.push(statement);
    });
}

/// Whether a block is the way for edges. What that needs is not worth a register.
fn is_for_edges(block: &Block) -> bool {
    block.iter().any(|statement| matches!(statement, Statement::Loop(repeat) if repeat.is_cold))
}

/// A sum or a conjunction, as one operand from before the loop and one from inside it.
#[derive(Clone, Copy)]
struct Parts {
    invariant: Value,
    varying: Value,
}

struct Hoister<'a> {
    before: Draft<'a>,
    /// The values that are still defined in the loop.
    varying: HashSet<Value>,
    parts: HashMap<Value, Parts>,
}

impl Hoister<'_> {
    fn hoist_from(&mut self, block: &mut Block) {
        for mut statement in mem::take(block) {
            if self.is_invariant(&statement) {
                for result in statement.results() {
                    self.varying.remove(result);
                }
                self.before.push(statement);
                continue;
            }
            match &mut statement {
                Statement::If { accept, reject, .. } => {
                    for arm in [accept, reject].into_iter().filter(|arm| !is_for_edges(arm)) {
                        self.hoist_from(arm);
                    }
                }
                Statement::Compute { result, op, operands }
                    if matches!(
                        (*op, result.scalar()),
                        (Op::Add, Scalar::U32) | (Op::And, Scalar::Bool)
                    ) && result.ty.is_scalar() =>
                {
                    self.regroup(*result, *op, operands, block);
                }
                _ => {}
            }
            block.push(statement);
        }
    }

    /// Whether a statement may run before the loop. It must be defined for any operands, which a division is not.
    fn is_invariant(&mut self, statement: &Statement) -> bool {
        let is_movable = match Expression::of(self.before.kernel_mut(), statement) {
            Some(Expression::Load { .. }) => true,
            Some(Expression::Compute { op: Op::Divide | Op::Remainder, operands, .. }) => {
                operands[1].as_int().is_some_and(|divisor| divisor > 0)
            }
            Some(Expression::Compute { ty, operands, .. }) => {
                let is_plain = |scalar: Scalar| !scalar.is_float();
                ty.is_scalar()
                    && is_plain(ty.scalar())
                    && operands.iter().all(|it| is_plain(it.scalar()))
            }
            None => false,
        };
        is_movable
            && statement.effects().waits == Wait::Nobody
            && statement.operands().all(|operand| !self.varying.contains(&operand))
    }

    /// Rewrites `(a + x) + (b + y)` as `(a + b) + (x + y)`, where only `x` and `y` vary. The inner sum goes to `block`.
    fn regroup(&mut self, result: Value, op: Op, operands: &mut Vec<Value>, block: &mut Block) {
        let mut invariants = Vec::new();
        let mut varying = Vec::new();
        for &operand in operands.iter() {
            // A constant stays where it is, since an address can take it for nothing.
            if operand.is_constant() {
                return;
            } else if let Some(parts) = self.parts.get(&operand) {
                invariants.push(parts.invariant);
                varying.push(parts.varying);
            } else if self.varying.contains(&operand) {
                varying.push(operand);
            } else {
                invariants.push(operand);
            }
        }
        let Some(invariant) = invariants.into_iter().reduce(|a, b| self.before.binary(op, a, b))
        else {
            return;
        };
        let mut inside = Draft::new(self.before.kernel_mut());
        let Some(varying) = varying.into_iter().reduce(|a, b| inside.binary(op, a, b)) else {
            return;
        };
        block.extend(inside.block);
        self.varying.insert(varying);
        self.parts.insert(result, Parts { invariant, varying });
        *operands = vec![invariant, varying];
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use super::run;

    fn kernel(before: &str, inside: &str) -> String {
        format!(
            "
            @x = storage(read) argument(0) stride(4) element(u32)
            @tile = workgroup u32[64]
            @i = private u32[1]
            fn f(%start: u32, %n: u32, %is_whole: bool) locals(@i) {{
                {before}
                loop {{
                    %i: u32 = load @i[0] align 4
                    %first: u32 = add %start, %i
                    if %is_whole {{
                        {inside}
                        copy_async @tile[0] align 4, @x[%at * 4] align 4, 4u32
                    }}
                    break
                }}
            }}
            fn main() {{}}"
        )
    }

    #[test]
    fn what_a_branch_computes_of_an_address_leaves_the_loop_as_one_sum() {
        check(
            run,
            &kernel("", "%skipped: u32 = multiply %n, 3u32\n%at: u32 = add %first, %skipped"),
            &kernel(
                "%skipped: u32 = multiply %n, 3u32\n%0: u32 = add %start, %skipped",
                "%at: u32 = add %0, %i",
            ),
        );
    }
}
