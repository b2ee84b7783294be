//! Dead store elimination across a barrier, for the zeros that workgroup memory starts with.
//!
//! The front end zeroes workgroup memory before the entry point's first barrier. A kernel that fills a tile and
//! then waits at a second barrier needs none of those zeros, nor then the first barrier.

use foldhash::HashSet;

use crate::analysis::captures::Captures;
use crate::ir::{Footprint, Kernel, MemoryId, Scope, Statement, Term, Type, Wait, walk};

/// What a store writes. Each thread computes the same address from it each time.
#[derive(PartialEq, Eq, Hash)]
struct Target<'a> {
    memory: MemoryId,
    offset: u64,
    terms: &'a [Term],
    ty: Type,
}

pub(super) fn run(kernel: &mut Kernel) {
    let dead = dead_positions(kernel).unwrap_or_default();
    if let Some(entry) = kernel.functions.last_mut() {
        let mut positions = 0..;
        entry.body.retain(|_| positions.next().is_some_and(|position| !dead.contains(&position)));
    }
}

/// The positions of the statements that can go from the entry point's own block.
fn dead_positions(kernel: &Kernel) -> Option<HashSet<usize>> {
    let body = &kernel.functions.last()?.body;
    let mut barriers = (0..body.len())
        .filter(|&at| matches!(body[at], Statement::Barrier(it) if it.scope == Scope::Workgroup));
    let first = barriers.next()?;
    let second = barriers.next()?;

    // Before the second barrier, no thread may leave, and none may look at the memory.
    let captures = Captures::new(kernel);
    let mut observed = HashSet::default();
    let mut may_leave = false;
    walk(&body[..second], &mut |statement| {
        let effects = statement.effects();
        may_leave |= matches!(statement, Statement::Return(_));
        observed.extend(captures.resolve(&effects.reads).iter().copied());
        if effects.synchronizes {
            observed.extend(captures.resolve(&effects.writes).iter().copied());
        }
    });
    let overwritten: HashSet<_> =
        body[first..second].iter().filter_map(|statement| target(kernel, statement)).collect();
    let is_dead = |target: Target<'_>| {
        !may_leave && !observed.contains(&target.memory) && overwritten.contains(&target)
    };
    let mut dead: HashSet<_> =
        (0..first).filter(|&at| target(kernel, &body[at]).is_some_and(is_dead)).collect();

    if (0..first).all(|at| dead.contains(&at) || is_thread_local(kernel, &body[at])) {
        dead.insert(first);
    }
    Some(dead)
}

/// The target of a store to workgroup memory that always happens.
fn target<'a>(kernel: &Kernel, statement: &'a Statement) -> Option<Target<'a>> {
    let Statement::Store { address, value } = statement else { return None };
    let is_certain = kernel.memory(address.memory).is_workgroup() && address.guard.is_none();
    is_certain.then_some(Target {
        memory: address.memory,
        offset: address.offset,
        terms: &address.terms,
        ty: value.ty,
    })
}

/// Whether a barrier after the statement would order nothing of it.
fn is_thread_local(kernel: &Kernel, statement: &Statement) -> bool {
    let is_unshared = |footprint| match footprint {
        Footprint::Nothing => true,
        Footprint::Memory(memory) => !kernel.memory(memory).is_shared(),
        Footprint::Memories(_) | Footprint::Callee(_) => false,
    };
    let effects = statement.effects();
    is_unshared(effects.reads)
        && is_unshared(effects.writes)
        && effects.waits == Wait::Nobody
        && !effects.branches
}

#[cfg(test)]
mod tests {
    use super::super::testing::{check, check_unchanged};
    use super::run;

    #[test]
    fn zeros_that_are_overwritten_go_with_their_barrier() {
        check(
            run,
            "
            block(64, 1, 1)
            @tile = workgroup u32[64]
            fn main() {
                %t: u32 = local_id.x
                store @tile[%t * 4] align 4, 0u32
                barrier workgroup
                store @tile[%t * 4] align 4, %t
                barrier workgroup
            }",
            "
            block(64, 1, 1)
            @tile = workgroup u32[64]
            fn main() {
                %t: u32 = local_id.x
                store @tile[%t * 4] align 4, %t
                barrier workgroup
            }",
        );
    }

    #[test]
    fn zeros_that_a_thread_may_read_stay() {
        check_unchanged(
            run,
            "
            block(64, 1, 1)
            @tile = workgroup u32[64]
            fn main() {
                %t: u32 = local_id.x
                store @tile[%t * 4] align 4, 0u32
                barrier workgroup
                %first: u32 = load @tile[0] align 4
                store @tile[%t * 4] align 4, %first
                barrier workgroup
            }",
        );
    }
}
