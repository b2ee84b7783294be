//! Appending statements to a block, for front ends and for passes.

use std::mem;

use crate::fold::fold;
use crate::ir::{Address, Block, Builtin, Kernel, Math, Op, Scalar, Statement, Type, Value};

macro_rules! binary_ops {
    ($($method:ident => $op:ident),*) => {$(
        #[doc = concat!("Emits [`Op::", stringify!($op), "`].")]
        fn $method(&mut self, left: Value, right: Value) -> Value {
            self.binary(Op::$op, left, right)
        }
    )*};
}

/// Something that has an open block. Operations whose result is known are folded, and add no statement.
pub trait Emit: Sized {
    /// The kernel that numbers the new values.
    fn kernel_mut(&mut self) -> &mut Kernel;

    /// The open block.
    fn block_mut(&mut self) -> &mut Block;

    /// Appends a statement.
    fn push(&mut self, statement: Statement) {
        self.block_mut().push(statement);
    }

    /// Runs `build` with a new block open, and returns that block.
    fn nested(&mut self, build: impl FnOnce(&mut Self)) -> Block {
        let outer = mem::take(self.block_mut());
        build(self);
        mem::replace(self.block_mut(), outer)
    }

    /// A value for a statement that is about to be pushed.
    fn fresh(&mut self, ty: impl Into<Type>) -> Value {
        self.kernel_mut().new_value(ty)
    }

    /// Emits an operation, unless it folds.
    fn compute(&mut self, op: Op, ty: impl Into<Type>, operands: &[Value]) -> Value {
        let ty = ty.into();
        fold(op, ty, operands).unwrap_or_else(|| {
            let result = self.fresh(ty);
            self.push(Statement::Compute { result, op, operands: operands.to_vec() });
            result
        })
    }

    /// Emits an operation whose result has the type of its operand.
    fn unary(&mut self, op: Op, operand: Value) -> Value {
        self.compute(op, operand.ty, &[operand])
    }

    /// Emits a comparison, or an operation whose result has the type of `left`.
    fn binary(&mut self, op: Op, left: Value, right: Value) -> Value {
        let ty = if op.is_comparison() { left.ty.with_scalar(Scalar::Bool) } else { left.ty };
        self.compute(op, ty, &[left, right])
    }

    binary_ops!(add => Add, sub => Subtract, mul => Multiply, and => And, or => Or);
    binary_ops!(min => Min, max => Max, equal => Equal, less => Less, less_equal => LessEqual);

    /// Shifts by a constant count, which is below the width.
    fn shift_by(&mut self, op: Op, value: Value, count: u32) -> Value {
        self.binary(op, value, Value::uint(count))
    }

    /// Emits [`Op::Select`].
    fn select(&mut self, condition: Value, accept: Value, reject: Value) -> Value {
        self.compute(Op::Select, accept.ty, &[condition, accept, reject])
    }

    /// Keeps a value between two others.
    fn clamp(&mut self, value: Value, low: Value, high: Value) -> Value {
        let raised = self.max(value, low);
        self.min(raised, high)
    }

    /// Keeps a scalar between two constants.
    fn clamp_to(&mut self, value: Value, low: f64, high: f64) -> Value {
        let scalar = value.scalar();
        self.clamp(value, Value::number(scalar, low), Value::number(scalar, high))
    }

    /// Applies a function of one float.
    fn math(&mut self, function: Math, operand: Value) -> Value {
        self.unary(Op::Math(function), operand)
    }

    /// Emits [`Op::Bitcast`].
    fn bitcast(&mut self, value: Value, scalar: Scalar) -> Value {
        self.compute(Op::Bitcast, value.ty.with_scalar(scalar), &[value])
    }

    /// Emits [`Op::Builtin`].
    fn builtin(&mut self, builtin: Builtin) -> Value {
        self.compute(Op::Builtin(builtin), Scalar::U32, &[])
    }

    /// Makes a vector of two to four scalars. One scalar stays as it is.
    fn construct(&mut self, lanes: &[Value]) -> Value {
        if let [only] = *lanes {
            return only;
        }
        self.compute(Op::Construct, Type::Vector(lanes[0].scalar(), lanes.len() as u8), lanes)
    }

    /// Takes each lane of a vector. A scalar is its own only lane.
    fn lanes(&mut self, value: Value) -> Vec<Value> {
        let Type::Vector(scalar, lanes) = value.ty else { return vec![value] };
        (0..lanes).map(|lane| self.compute(Op::Extract(lane), scalar, &[value])).collect()
    }

    /// Emits a load.
    fn load(&mut self, ty: impl Into<Type>, address: Address) -> Value {
        let result = self.fresh(ty);
        self.push(Statement::Load { result, address });
        result
    }

    /// Emits a store.
    fn store(&mut self, address: Address, value: Value) {
        self.push(Statement::Store { address, value });
    }
}
