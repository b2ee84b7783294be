//! Putting short functions into their callers, where more is known of their arguments.

use std::collections::HashMap;
use std::mem;

use crate::ir::{Block, Function, Kernel, MemoryId, Op, Statement, Value, count, walk, walk_mut};

const MOST_STATEMENTS: usize = 256;
/// How many statements a kernel may gain.
const MOST_GROWTH: usize = 1 << 15;

pub(super) fn short_functions(kernel: &mut Kernel) {
    let (mut done, mut room) = (Vec::<Function>::new(), MOST_GROWTH);
    for mut function in mem::take(&mut kernel.functions) {
        Inliner { kernel, callees: &done, locals: &mut function.locals, room: &mut room }
            .block(&mut function.body);
        done.push(function);
    }
    kernel.functions = done;
}

struct Inliner<'a> {
    kernel: &'a mut Kernel,
    callees: &'a [Function],
    locals: &'a mut Vec<MemoryId>,
    room: &'a mut usize,
}

impl Inliner<'_> {
    fn block(&mut self, block: &mut Block) {
        for mut statement in mem::take(block) {
            statement.blocks_mut().into_iter().for_each(|inner| self.block(inner));
            match self.expansion(&statement) {
                Some(statements) => block.extend(statements),
                None => block.push(statement),
            }
        }
    }

    /// The code of a call to a function that returns only at its end.
    fn expansion(&mut self, call: &Statement) -> Option<Block> {
        let Statement::Call { results, function, arguments } = call else { return None };
        let callee = &self.callees[*function];
        let [work @ .., Statement::Return(_)] = &callee.body[..] else { return None };
        let mut must_stay = false;
        let size = Some(work.len()).filter(|&it| it <= MOST_STATEMENTS).map(|_| count(work))?;
        walk(work, &mut |statement| {
            must_stay |= match statement {
                Statement::Return(_) => true,
                // That function would go on using the variable, and not its copy.
                Statement::Call { function, .. } => callee
                    .locals
                    .iter()
                    .any(|local| self.callees[*function].captures.binary_search(local).is_ok()),
                _ => false,
            }
        });
        *self.room =
            self.room.checked_sub(size).filter(|_| size <= MOST_STATEMENTS && !must_stay)?;

        let mut values: HashMap<Value, Value> =
            callee.params.iter().copied().zip(arguments.iter().copied()).collect();
        let memories: HashMap<_, _> =
            callee.locals.iter().map(|&local| (local, self.copy_of(local))).collect();
        let mut body = callee.body.clone();
        self.kernel.renumber(&mut body, &mut values);
        walk_mut(&mut body, &mut |statement| {
            if let Some(address) = statement.address_mut() {
                address.memory = *memories.get(&address.memory).unwrap_or(&address.memory);
            }
        });
        let Some(Statement::Return(returned)) = body.pop() else { return None };
        // Simplifying folds this choice away.
        let copy = |(&result, value)| Statement::Compute {
            result,
            op: Op::Select,
            operands: vec![Value::bool(true), value, value],
        };
        body.extend(results.iter().zip(returned).map(copy));
        Some(body)
    }

    fn copy_of(&mut self, local: MemoryId) -> MemoryId {
        self.kernel.memories.push(self.kernel.memory(local).clone());
        *self.locals.push_mut(MemoryId(self.kernel.memories.len() - 1))
    }
}
