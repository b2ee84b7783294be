//! Leaving out the zeros of workgroup memory that the kernel replaces before any thread can read them.

use std::collections::{HashMap, HashSet};

use crate::ir::{Address, Kernel, MemoryId, Space, Statement, Value, walk};

/// Where a store starts, which each thread has its own value of, and how many scalars it has.
type Place = (MemoryId, u64, Vec<(Value, u64)>, usize);

fn place(address: &Address, lanes: usize) -> Option<Place> {
    address.guard.is_none().then(|| (address.memory, address.offset, address.terms.clone(), lanes))
}

pub(super) fn remove_needless(kernel: &mut Kernel) {
    let is_shared =
        |memory| kernel.memory(memory).variable().is_some_and(|it| it.space == Space::Workgroup);
    let Some(body) = kernel.functions.last().map(|entry| &entry.body) else { return };
    // The lowering puts a barrier after the clearing, and none before it.
    let mut barriers =
        (0..body.len()).filter(|&at| matches!(body[at], Statement::Barrier(it) if it.whole_group));
    let (Some(first), Some(second)) = (barriers.next(), barriers.next()) else { return };
    let store = |at: usize| match &body[at] {
        Statement::Store { address, values } if is_shared(address.memory) => {
            Some((place(address, values.len())?, at))
        }
        _ => None,
    };

    // Between the two, every thread must make each store, and none may look at that memory.
    let (mut seen, mut may_leave) = (HashSet::new(), false);
    walk(&body[..second], &mut |statement| match statement {
        Statement::Return(_) => may_leave = true,
        Statement::Call { function, .. } => seen.extend(&kernel.functions[*function].captures),
        Statement::Store { .. } => {}
        _ => seen.extend(statement.memory()),
    });
    let replaced: HashMap<_, _> = (first..second).filter_map(store).collect();
    let is_needless = |(place, _): &(Place, usize)| {
        !may_leave && !seen.contains(&place.0) && replaced.contains_key(place)
    };
    let mut needless: HashSet<_> =
        (0..first).filter_map(store).filter(is_needless).map(|(_, at)| at).collect();

    let orders_nothing = |at: usize| match &body[at] {
        Statement::Compute { .. } => true,
        statement => {
            needless.contains(&at)
                || statement.address().is_some_and(|it| kernel.is_threads_own(it.memory))
        }
    };
    if (0..first).all(orders_nothing) {
        needless.insert(first);
    }
    let mut positions = 0..;
    if let Some(entry) = kernel.functions.last_mut() {
        entry.body.retain(|_| positions.next().is_some_and(|at| !needless.contains(&at)));
    }
}
