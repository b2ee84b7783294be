//! The device functions that are run by themselves, since no run of a kernel would reach them.

use hal_ptx_ir::ir::{FunctionId, Linkage, Module, Symbol};

/// The functions that a function names, other than itself.
fn callees(module: &Module, id: FunctionId) -> impl Iterator<Item = FunctionId> {
    let named = module.function(id).references.iter().filter_map(|&symbol| match symbol {
        Symbol::Function(callee) => Some(module.definition(callee)),
        _ => None,
    });
    named.filter(move |&callee| callee != id)
}

fn mark_reachable(module: &Module, root: FunctionId, is_reached: &mut [bool]) {
    let mut worklist = vec![root];
    while let Some(id) = worklist.pop() {
        if !is_reached[id.0 as usize] {
            is_reached[id.0 as usize] = true;
            worklist.extend(callees(module, id));
        }
    }
}

/// A small set of functions that reach all the code which is there for other modules to call, in the
/// order of the module.
///
/// In a module with kernels only `.visible` functions count. The rest is dead code that a compiler
/// left behind.
pub(super) fn uncalled_functions(module: &Module) -> Vec<FunctionId> {
    let mut is_reached = vec![false; module.functions.len()];
    for (id, _) in module.kernels() {
        mark_reachable(module, id, &mut is_reached);
    }
    let has_kernels = module.kernels().next().is_some();
    let mut candidates: Vec<_> = (0..module.functions.len() as u32)
        .map(FunctionId)
        .filter(|&id| {
            let function = module.function(id);
            function.is_defined && (!has_kernels || function.linkage == Linkage::Visible)
        })
        .collect();
    let mut is_called = vec![false; module.functions.len()];
    for callee in candidates.iter().flat_map(|&id| callees(module, id)) {
        is_called[callee.0 as usize] = true;
    }
    // Callers go first, so a function that is called becomes a root only if it is in a cycle.
    candidates.sort_by_key(|id| is_called[id.0 as usize]);
    let mut roots = Vec::new();
    for id in candidates {
        if !is_reached[id.0 as usize] {
            roots.push(id);
            mark_reachable(module, id, &mut is_reached);
        }
    }
    roots.sort();
    roots
}
