//! How much code and memory a kernel takes, with all its calls inlined as drivers inline them.

use std::slice;

use foldhash::{HashMap, HashSet};

use super::waits::Waits;
use crate::ir::{
    Function, Kernel, MemoryId, Scalar, Scope, Statement, Value, Variable, size, walk,
};

/// Adds up what `own` says of each function, once for each time that the function would be inlined.
fn inlined_total(kernel: &Kernel, own: impl Fn(&Function) -> u64) -> u64 {
    let mut totals = Vec::<u64>::new();
    for function in &kernel.functions {
        let mut total = own(function);
        walk(&function.body, &mut |statement| {
            if let Statement::Call { function, .. } = statement {
                total = total.saturating_add(totals[function.0]);
            }
        });
        totals.push(total);
    }
    totals.pop().unwrap_or(0)
}

pub(crate) fn inlined_size(kernel: &Kernel) -> u64 {
    inlined_total(kernel, |function| size(&function.body) as u64)
}

/// No register or stack slot is smaller than a word.
fn held_bytes(scalar: Scalar) -> u64 {
    scalar.bytes().max(4)
}

/// The bytes of a thread's variables, where each call has its own.
pub(crate) fn private_bytes(kernel: &Kernel) -> u64 {
    inlined_total(kernel, |function| {
        let locals = function.locals.iter().filter_map(|&local| kernel.memory(local).variable());
        // The lanes of a subgroup, of which there are at least four, share a fragment.
        let held =
            |local: &Variable| local.scalars() / if local.element.is_fragment() { 4 } else { 1 };
        locals.map(|local| held(local) * held_bytes(local.scalar())).sum()
    })
}

/// The bytes of workgroup memory.
pub(crate) fn shared_bytes(kernel: &Kernel) -> u64 {
    let bytes = |variable: &Variable| variable.bytes().next_multiple_of(4);
    let shared = kernel.memories.iter().filter(|memory| memory.is_workgroup());
    shared.filter_map(|memory| memory.variable()).map(bytes).sum()
}

/// An estimate of the bytes that are live across barriers.
///
/// A CPU driver runs a group's threads one after another from each barrier to the next. So it keeps a copy of
/// each such value for every thread, beside the private variables.
pub(crate) fn bytes_across_barriers(kernel: &Kernel) -> u64 {
    let waits = Waits::new(kernel, &[Scope::Subgroup, Scope::Workgroup]);
    if !waits.in_kernel() {
        return 0;
    }
    inlined_total(kernel, |function| {
        let mut liveness = Liveness::default();
        walk(&function.body, &mut |statement| liveness.visit(kernel, &waits, statement));
        liveness.bytes
    })
}

/// Reads one function. A *region* is the code between two barriers, in the order of the text.
#[derive(Default)]
struct Liveness {
    region: u32,
    /// The region of each result. Parameters are absent, and count as defined in region zero.
    defined_in: HashMap<Value, u32>,
    live: HashSet<Value>,
    /// A variable that is kept in registers becomes a new value in each region that sets it.
    versions: HashSet<Version>,
    bytes: u64,
}

#[derive(PartialEq, Eq, Hash)]
struct Version {
    region: u32,
    variable: MemoryId,
    offset: u64,
}

impl Liveness {
    fn count(&mut self, value: Value) {
        self.bytes += u64::from(value.ty.components()) * held_bytes(value.scalar());
    }

    fn visit(&mut self, kernel: &Kernel, waits: &Waits, statement: &Statement) {
        // In a loop, the barrier of one trip comes before all of the next trip.
        if matches!(statement, Statement::Loop(_)) && waits.in_block(slice::from_ref(statement)) {
            self.region += 1;
        }
        for operand in statement.operands().filter(|operand| !operand.is_constant()) {
            let is_older = self.defined_in.get(&operand).copied().unwrap_or(0) < self.region;
            if is_older && self.live.insert(operand) {
                self.count(operand);
            }
        }
        if let Statement::Store { address, value } = statement
            && address.terms.is_empty()
            && kernel.memory(address.memory).is_private()
        {
            let version =
                Version { region: self.region, variable: address.memory, offset: address.offset };
            if self.versions.insert(version) {
                self.count(*value);
            }
        }
        if waits.at(statement) {
            self.region += 1;
        }
        self.defined_in.extend(statement.results().iter().map(|&result| (result, self.region)));
    }
}
