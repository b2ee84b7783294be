//! What operators, conversions and numeric built-in functions mean, in the scalar operations of the IR.
//!
//! This is written once, over [`Compute`]. The lowering emits those operations and the constant evaluator
//! performs them, so a constant cannot mean something else than the same expression does at run time.

mod arithmetic;
mod bits;
mod function;
mod math;
mod numbers;
mod operator;

use hal_ir::{Compute, Op, Value};

pub(crate) use self::arithmetic::Arithmetic;
pub(crate) use self::function::NumericFunction;
use self::math::Numeric;
pub(crate) use self::numbers::{MAX_LOOSE_SCALARS, Numbers};
pub(crate) use self::operator::{BinaryOperator, UnaryOperator};
use crate::types::Type;

/// Something whose result depends on the values of its operands alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Unary(UnaryOperator),
    Binary(BinaryOperator),
    /// It converts each component, or makes a vector of one scalar.
    Convert,
    Bitcast,
    Function(NumericFunction),
}

impl Operation {
    /// Gives `None` unless the operands and the `result` have the types of some overload.
    pub(crate) fn apply(
        self,
        code: &mut impl Compute,
        operands: &[Numbers],
        result: &Type,
    ) -> Option<Numbers> {
        let components = 0..result.scalars() as usize;
        let mut values: Vec<Value> = match (self, operands) {
            (Self::Unary(operator), [operand]) => {
                let op = if operator == UnaryOperator::Negate { Op::Negate } else { Op::Not };
                operand.values.iter().map(|&value| code.unary(op, value)).collect()
            }
            (Self::Binary(operator), [left, right]) => {
                let is_product = operator == BinaryOperator::Multiply;
                let product = is_product.then(|| code.matrix_product(left, right)).flatten();
                let each = |at| code.operator(operator, left.component(at), right.component(at));
                product.unwrap_or_else(|| components.map(each).collect())
            }
            (Self::Convert, [operand]) => components.map(|at| operand.component(at)).collect(),
            (Self::Bitcast, [operand]) => code.reinterpret(&operand.values, result.leaf()?.ir()),
            (Self::Function(function), _) => code.numeric_function(function, operands)?,
            _ => return None,
        };
        // This does the work of `Convert`, and also widens the exponent of an abstract `frexp`.
        for (value, ty) in values.iter_mut().zip(result.value_types()) {
            *value = code.convert(*value, ty.scalar());
        }
        Some(Numbers::new(result, values))
    }
}
