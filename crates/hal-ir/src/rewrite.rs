//! The loop that most passes share: rebuilding a kernel one statement at a time, and the code that they build with.

use std::mem;

use foldhash::HashMap;

use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{
    Address, Axis, Block, Builtin, FunctionId, Intrinsic, IntrinsicOp, Kernel, Loop, MemoryId,
    Space, Statement, SubgroupOp, Type, Value, walk_blocks_mut, walk_mut,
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

    /// Runs one of two pieces of code, which give values of the same types, and returns those.
    pub(crate) fn choose(
        &mut self,
        condition: Value,
        accept: impl FnOnce(&mut Self) -> Vec<Value>,
        reject: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        if let Some(holds) = condition.as_bool() {
            return if holds { accept(self) } else { reject(self) };
        }
        let mut places = Vec::new();
        let accept = self.nested(|code| {
            let values = accept(code);
            places = code.keep(&values);
        });
        let reject = self.nested(|code| {
            let values = reject(code);
            code.assign(&places, &values);
        });
        self.push(Statement::If { condition, accept, reject });
        self.recall(&places)
    }

    /// Runs some code where a condition holds.
    pub(crate) fn when(&mut self, condition: Value, accept: impl FnOnce(&mut Self)) {
        self.either(condition, accept, |_| {});
    }

    /// Runs one of two pieces of code.
    pub(crate) fn either(
        &mut self,
        condition: Value,
        accept: impl FnOnce(&mut Self),
        reject: impl FnOnce(&mut Self),
    ) {
        self.choose(
            condition,
            |code| {
                accept(code);
                Vec::new()
            },
            |code| {
                reject(code);
                Vec::new()
            },
        );
    }

    /// Puts values into new locals, and returns those with their types.
    pub(crate) fn keep(&mut self, values: &[Value]) -> Vec<(Address, Type)> {
        let places: Vec<_> =
            values.iter().map(|it| (self.add_local("part", it.ty), it.ty)).collect();
        self.assign(&places, values);
        places
    }

    pub(crate) fn assign(&mut self, places: &[(Address, Type)], values: &[Value]) {
        for ((place, _), &value) in places.iter().zip(values) {
            self.store(place.clone(), value);
        }
    }

    pub(crate) fn recall(&mut self, places: &[(Address, Type)]) -> Vec<Value> {
        places.iter().map(|(place, ty)| self.load(*ty, place.clone())).collect()
    }

    /// Runs some code for each `u32` from `start`, in steps, that is below `end`.
    pub(crate) fn count(
        &mut self,
        start: Value,
        end: u32,
        step: u32,
        body: impl FnOnce(&mut Self, Value),
    ) {
        let counter = self.keep(&[start]);
        let body = self.nested(|code| {
            let index = code.recall(&counter)[0];
            let condition = code.less(index, Value::uint(end));
            code.push(Statement::If {
                condition,
                accept: Vec::new(),
                reject: vec![Statement::Break],
            });
            body(code, index);
            let next = code.add(index, Value::uint(step));
            code.assign(&counter, &[next]);
        });
        self.push(Statement::Loop(Loop { body, ..Loop::default() }));
    }

    /// The same, in a loop that stays as it is.
    pub(crate) fn count_cold(
        &mut self,
        start: Value,
        end: u32,
        step: u32,
        body: impl FnOnce(&mut Self, Value),
    ) {
        self.count(start, end, step, body);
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
