//! Loop invariants: values of a loop that can be computed once more, before it.

use foldhash::HashMap;

use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{Address, Block, Kernel, MemoryId, Op, Statement, Type, Value, walk};
use crate::rewrite::Draft;

/// How far [`Definitions::hoist`] follows a value back.
const MAX_DEPTH: u32 = 6;

/// How a value is made, if that does not depend on when. Two values with the same expression are equal.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Expression {
    Compute {
        op: Op,
        ty: Type,
        operands: Vec<Value>,
    },
    /// A load from a fixed place of a binding that cannot change during a launch.
    Load {
        memory: MemoryId,
        offset: u64,
        ty: Type,
    },
}

impl Expression {
    pub(crate) fn of(kernel: &Kernel, statement: &Statement) -> Option<Self> {
        match statement {
            Statement::Compute { result, op, operands } => {
                Some(Self::Compute { op: *op, ty: result.ty, operands: operands.clone() })
            }
            Statement::Load { result, address }
                if address.is_fixed() && kernel.memory(address.memory).is_invariant_binding() =>
            {
                Some(Self::Load { memory: address.memory, offset: address.offset, ty: result.ty })
            }
            _ => None,
        }
    }
}

/// What a pass knows of the values of one loop.
pub(crate) trait LoopValues {
    /// Whether the loop defines the value.
    fn is_inside(&self, value: Value) -> bool;

    fn expression(&self, value: Value) -> Option<&Expression>;

    /// Emits code for before the loop that gives `value`, if that is the same on every trip. Operands are
    /// followed back through at most `depth` operations.
    ///
    /// The code is defined for any operands, since it may run where the loop's own code would not. It has no
    /// float arithmetic, since a driver could fuse one copy of that and not the other.
    fn recompute(&self, before: &mut impl Emit, value: Value, depth: u32) -> Option<Value> {
        use Op::{Add, And, Bitcast, Builtin, Extract, Length, Less, Max, Min, Multiply, Subtract};
        if !self.is_inside(value) {
            return Some(value);
        }
        let depth = depth.checked_sub(1)?;
        let scalar = value.scalar();
        match self.expression(value)? {
            &Expression::Load { memory, offset, ty } if ty.is_scalar() => {
                Some(before.load(scalar, Address::fixed(memory, offset, scalar)))
            }
            Expression::Compute { op: Extract(lane), operands, .. } => {
                let &Expression::Load { memory, offset, .. } = self.expression(operands[0])? else {
                    return None;
                };
                let offset = offset + u64::from(*lane) * scalar.bytes();
                Some(before.load(scalar, Address::fixed(memory, offset, scalar)))
            }
            Expression::Compute {
                op:
                    op @ (Length(_) | Builtin(_) | Add | Subtract | Multiply | Min | Max | Bitcast | And
                    | Less),
                operands,
                ..
            } if !scalar.is_float() && !operands.iter().any(|it| it.scalar().is_float()) => {
                let operands =
                    operands.iter().map(|&operand| self.recompute(before, operand, depth));
                let operands: Vec<_> = operands.collect::<Option<_>>()?;
                Some(before.compute(*op, value.ty, &operands))
            }
            _ => None,
        }
    }
}

/// The expression of each value that some blocks define, where it has one.
pub(crate) struct Definitions(HashMap<Value, Option<Expression>>);

impl Definitions {
    pub(crate) fn of(kernel: &Kernel, blocks: &[&Block]) -> Self {
        let mut expressions = HashMap::default();
        for block in blocks {
            walk(block, &mut |statement| {
                for &result in statement.results() {
                    expressions.insert(result, Expression::of(kernel, statement));
                }
            });
        }
        Self(expressions)
    }

    /// Emits code for before the blocks that gives each of some values. If one cannot be had there, it emits nothing.
    pub(crate) fn hoist<const N: usize>(
        &self,
        before: &mut impl Emit,
        mut values: [Value; N],
    ) -> Option<[Value; N]> {
        let mut draft = Draft::new(before.kernel_mut());
        for value in &mut values {
            *value = self.recompute(&mut draft, *value, MAX_DEPTH)?;
        }
        let code = draft.block;
        before.block_mut().extend(code);
        Some(values)
    }
}

impl LoopValues for Definitions {
    fn is_inside(&self, value: Value) -> bool {
        self.0.contains_key(&value)
    }

    fn expression(&self, value: Value) -> Option<&Expression> {
        self.0.get(&value)?.as_ref()
    }
}
