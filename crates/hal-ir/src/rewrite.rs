//! The loop that most passes share: rebuilding a kernel one statement at a time, and the code that they build with.

use std::mem;

use foldhash::HashMap;

use crate::compute::Compute;
use crate::control::Control;
use crate::emit::Emit;
use crate::ir::{
    Address, Axis, Block, Builtin, FunctionId, Intrinsic, IntrinsicOp, Kernel, MemoryId, Space,
    Statement, SubgroupOp, Type, Value, walk_blocks_mut, walk_mut,
};

/// Rebuilds one function. A pass pushes whatever stands for each old statement.
pub(crate) struct Rewriter<'a> {
    /// The function's body is missing from it meanwhile. Earlier functions are already rewritten.
    pub(crate) kernel: &'a mut Kernel,
    function: FunctionId,
    block: Block,
    replacements: HashMap<Value, Value>,
}

/// Hands each statement to `rule`, after its operands have been replaced and its blocks rewritten.
pub(crate) fn rewrite(kernel: &mut Kernel, mut rule: impl FnMut(&mut Rewriter<'_>, Statement)) {
    for index in 0..kernel.functions.len() {
        let old = mem::take(&mut kernel.functions[index].body);
        let mut rewriter = Rewriter::new(kernel, FunctionId(index));
        kernel.functions[index].body = rewriter.rewrite_block(old, &mut rule);
    }
}

/// Hands each block to `rule`, innermost first. What that replaces is replaced once all have been rewritten.
pub(crate) fn rewrite_blocks(kernel: &mut Kernel, mut rule: impl FnMut(&mut Rewriter<'_>, Block)) {
    for index in 0..kernel.functions.len() {
        let mut body = mem::take(&mut kernel.functions[index].body);
        let mut rewriter = Rewriter::new(kernel, FunctionId(index));
        walk_blocks_mut(&mut body, &mut |block| {
            *block = rewriter.nested(|rewriter| rule(rewriter, mem::take(block)));
        });
        let replacements = rewriter.replacements;
        walk_mut(&mut body, &mut |statement| {
            statement.map_operands(|old| replacements.get(&old).copied().unwrap_or(old));
        });
        kernel.functions[index].body = body;
    }
}

impl<'a> Rewriter<'a> {
    fn new(kernel: &'a mut Kernel, function: FunctionId) -> Self {
        Self { kernel, function, block: Vec::new(), replacements: HashMap::default() }
    }

    fn rewrite_block(&mut self, old: Block, rule: &mut impl FnMut(&mut Self, Statement)) -> Block {
        self.nested(|rewriter| {
            for mut statement in old {
                for inner in statement.blocks_mut() {
                    *inner = rewriter.rewrite_block(mem::take(inner), rule);
                }
                statement
                    .map_operands(|old| rewriter.replacements.get(&old).copied().unwrap_or(old));
                rule(rewriter, statement);
            }
        })
    }

    /// Makes all later uses of `old` use `new`, which also takes over its name.
    pub(crate) fn replace(&mut self, old: Value, new: Value) {
        self.kernel.inherit_name(old, new);
        self.replacements.insert(old, new);
    }

    /// The function that is being rewritten.
    pub(crate) fn function(&self) -> FunctionId {
        self.function
    }

    /// Gives the function a private variable of one scalar or fragment, and returns its address.
    pub(crate) fn add_local(&mut self, name: &str, ty: impl Into<Type>) -> Address {
        let ty = ty.into();
        Address::fixed(self.add_array(name, ty, 1), 0, ty.scalar())
    }

    /// Gives the function a private array.
    pub(crate) fn add_array(&mut self, name: &str, element: Type, length: u64) -> MemoryId {
        let memory = self.kernel.add_variable(name, Space::Private, element, length);
        self.kernel.functions[self.function.0].locals.insert(memory);
        memory
    }

    /// Runs [`Control::count`] in a loop that stays as it is.
    pub(crate) fn count_cold(
        &mut self,
        start: Value,
        end: u32,
        step: u32,
        body: impl FnOnce(&mut Self, Value),
    ) {
        self.count(start, Value::uint(end), step, body);
        if let Some(Statement::Loop(repeat)) = self.block.last_mut() {
            repeat.is_cold = true;
        }
    }

    /// The thread's position in its workgroup, counted along all axes.
    pub(crate) fn thread_index(&mut self) -> Value {
        let block = self.kernel.block;
        let axes = Axis::ALL.into_iter().rev().filter(|&axis| block[axis as usize] > 1);
        axes.fold(Value::uint(0), |outer, axis| {
            let before = self.mul(outer, Value::uint(block[axis as usize]));
            let id = self.builtin(Builtin::LocalId(axis));
            self.add(before, id)
        })
    }

    /// Emits a native intrinsic, and returns its results.
    pub(crate) fn intrinsic(
        &mut self,
        op: IntrinsicOp,
        types: &[Type],
        addresses: Vec<Address>,
        operands: Vec<Value>,
    ) -> Vec<Value> {
        let results: Vec<_> = types.iter().map(|&ty| self.fresh(ty)).collect();
        self.push(Statement::Intrinsic(Intrinsic {
            op,
            results: results.clone(),
            addresses,
            operands,
        }));
        results
    }

    /// Emits an operation among the lanes of a subgroup, whose result has the type of its first operand.
    pub(crate) fn subgroup(&mut self, op: SubgroupOp, operands: &[Value]) -> Value {
        if operands[0].is_constant() {
            return operands[0];
        }
        let result = self.fresh(operands[0].ty);
        self.push(Statement::Subgroup { result, op, operands: operands.to_vec() });
        result
    }
}

impl Control for Rewriter<'_> {
    fn new_local(&mut self, name: &str, ty: Type) -> Address {
        self.add_local(name, ty)
    }
}

impl Emit for Rewriter<'_> {
    fn kernel_mut(&mut self) -> &mut Kernel {
        self.kernel
    }

    fn block_mut(&mut self) -> &mut Block {
        &mut self.block
    }
}

/// A block that is built apart from any function, such as code that a pass may yet decide against.
pub(crate) struct Draft<'a> {
    kernel: &'a mut Kernel,
    pub(crate) block: Block,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(kernel: &'a mut Kernel) -> Self {
        Self { kernel, block: Vec::new() }
    }
}

impl Emit for Draft<'_> {
    fn kernel_mut(&mut self) -> &mut Kernel {
        self.kernel
    }

    fn block_mut(&mut self) -> &mut Block {
        &mut self.block
    }
}
