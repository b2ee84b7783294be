//! Which code waits for other threads, itself or through what it calls.

use crate::ir::{Kernel, Loop, Scope, Statement, Wait, any};

/// For each function, whether it waits for the threads of any of some scopes.
pub(crate) struct Waits {
    scopes: &'static [Scope],
    functions: Vec<bool>,
}

impl Waits {
    pub(crate) fn new(kernel: &Kernel, scopes: &'static [Scope]) -> Self {
        let mut waits = Self { scopes, functions: Vec::new() };
        for function in &kernel.functions {
            waits.functions.push(waits.in_block(&function.body));
        }
        waits
    }

    /// Whether the statement itself waits, whatever the blocks inside it do.
    pub(crate) fn at(&self, statement: &Statement) -> bool {
        match statement.effects().waits {
            Wait::Nobody => false,
            Wait::For(scope) => self.scopes.contains(&scope),
            Wait::Callee(function) => self.functions[function.0],
        }
    }

    pub(crate) fn in_block(&self, block: &[Statement]) -> bool {
        any(block, &|statement| self.at(statement))
    }

    pub(crate) fn in_kernel(&self) -> bool {
        self.functions.last() == Some(&true)
    }
}

/// Whether a loop may get a second version, with each thread choosing for itself which of the two it runs.
///
/// Threads that wait for each other must stay in one copy. Only an innermost loop qualifies, so that a nest
/// does not double at each level.
pub(crate) fn can_version(repeat: &Loop) -> bool {
    let forbids = |statement: &Statement| {
        matches!(statement, Statement::Loop(_)) || statement.effects().waits != Wait::Nobody
    };
    !any(&repeat.body, &forbids) && !any(&repeat.continuing, &forbids)
}
