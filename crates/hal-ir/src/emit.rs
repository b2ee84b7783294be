//! Appending statements to a block, for front ends and for passes.

use std::mem;

use crate::compute::Compute;
use crate::fold::fold;
use crate::ir::{Address, Block, Kernel, Op, Statement, Type, Value};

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

impl<T: Emit> Compute for T {
    /// Emits an operation, unless it folds.
    fn compute(&mut self, op: Op, ty: impl Into<Type>, operands: &[Value]) -> Value {
        let ty = ty.into();
        fold(op, ty, operands).unwrap_or_else(|| {
            let result = self.fresh(ty);
            self.push(Statement::Compute { result, op, operands: operands.to_vec() });
            result
        })
    }
}
