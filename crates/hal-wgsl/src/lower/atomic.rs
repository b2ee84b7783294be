//! The atomic built-in functions.

use hal_ir::{AtomicOp, Compute, Op, Ordering, Scalar};

use super::builder::Builder;
use super::item::{Item, Pointer};
use crate::builtin::AtomicFunction;
use crate::operation::Numbers;
use crate::types::Type;

impl Builder {
    pub(super) fn atomic_function(
        &mut self,
        function: AtomicFunction,
        ordering: Ordering,
        pointer: &Pointer,
        arguments: &[Numbers],
        result: &Type,
    ) -> Item {
        use AtomicFunction::*;
        let scalar = pointer.ty.layout().only_scalar.map_or(Scalar::U32, |scalar| scalar.ir());
        let mut operands: Vec<_> = arguments.iter().map(|argument| argument.component(0)).collect();
        if function == AtomicSub {
            operands[0] = self.unary(Op::Negate, operands[0]);
        }
        let op = match function {
            AtomicLoad => AtomicOp::Load,
            AtomicStore => AtomicOp::Store,
            AtomicAdd | AtomicSub => AtomicOp::Add,
            AtomicMin => AtomicOp::Min,
            AtomicMax => AtomicOp::Max,
            AtomicAnd => AtomicOp::And,
            AtomicOr => AtomicOp::Or,
            AtomicXor => AtomicOp::Xor,
            AtomicExchange => AtomicOp::Exchange,
            AtomicCompareExchangeWeak => AtomicOp::CompareExchange,
        };
        let old = self.ordered_atomic(op, ordering, &pointer.address, scalar, &operands);
        match function {
            AtomicStore => Item::Nothing,
            // Out of bounds this is true for an expected zero, so the usual retry loop ends.
            AtomicCompareExchangeWeak => {
                Item::Numbers(Numbers::new(result, [old, self.equal(old, operands[0])]))
            }
            _ => Item::scalar(old),
        }
    }
}
