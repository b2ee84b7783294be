//! The loop that most passes share: rebuilding a kernel one statement at a time.

use std::mem;

use foldhash::HashMap;

use crate::emit::Emit;
use crate::ir::{Address, Block, FunctionId, Kernel, Scalar, Space, Statement, Value};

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
        let mut rewriter = Rewriter {
            kernel,
            function: FunctionId(index),
            block: Vec::new(),
            replacements: HashMap::default(),
        };
        kernel.functions[index].body = rewriter.rewrite_block(old, &mut rule);
    }
}

impl Rewriter<'_> {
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

    /// Gives the function a private variable of one scalar, and returns its address.
    pub(crate) fn add_local(&mut self, name: &str, scalar: Scalar) -> Address {
        let memory = self.kernel.add_variable(name, Space::Private, scalar.into(), 1);
        self.kernel.functions[self.function.0].locals.insert(memory);
        Address::fixed(memory, 0, scalar)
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
