//! A warpgroup's product, which runs beside the statements that follow it, such as the copies for a later step.

use std::slice;

use foldhash::HashSet;

use crate::ir::{Intrinsic, IntrinsicOp, Kernel, MemoryId, Statement, Value, Wait, any, jumps_out};

/// A product that has been started, and not yet waited for.
pub(super) struct InFlight<'a> {
    /// Nothing may touch their registers until the wait.
    sums: HashSet<Value>,
    /// The stores of those to variables, which must follow the wait, and the variables.
    pub(super) postponed: Vec<&'a Statement>,
    stale: HashSet<MemoryId>,
}

impl<'a> InFlight<'a> {
    pub(super) fn started_by(statement: &Statement) -> Option<Self> {
        let Statement::Intrinsic(Intrinsic {
            op: IntrinsicOp::WarpgroupProduct(_), results, ..
        }) = statement
        else {
            return None;
        };
        Some(Self {
            sums: results.iter().copied().collect(),
            postponed: Vec::new(),
            stale: HashSet::default(),
        })
    }

    /// Takes a statement for after the wait, if all it does is to put a sum into a variable.
    pub(super) fn postpones(&mut self, kernel: &Kernel, statement: &'a Statement) -> bool {
        let Statement::Store { address, value } = statement else { return false };
        let is_plain = self.sums.contains(value)
            && address.is_fixed()
            && kernel.memory(address.memory).is_private();
        if is_plain {
            self.stale.insert(address.memory);
            self.postponed.push(statement);
        }
        is_plain
    }

    /// Whether a statement may come before the wait. It must not need the sums, leave its block, or tell other
    /// threads that the tiles are free.
    pub(super) fn can_overlap(&self, statement: &Statement) -> bool {
        let interferes = |inner: &Statement| {
            inner.effects().waits != Wait::Nobody
                || matches!(inner, Statement::Return(_) | Statement::Atomic { .. })
                || inner.operands().any(|operand| self.sums.contains(&operand))
                || inner.memories().any(|memory| self.stale.contains(&memory))
        };
        let statement = slice::from_ref(statement);
        !jumps_out(statement) && !any(statement, &interferes)
    }
}
