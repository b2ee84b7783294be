//! What can be checked only once the whole module has been read.

use foldhash::HashSet;

use crate::finding::{Diagnostic, Finding, quoted};
use crate::ir::{Architecture, FeatureSet, Linkage, Module, Space, Version};
use crate::layout::{self, Packing};
use crate::report::PtxBugClass::{Limit, Undeclared};

/// The driver provides these functions, whether or not they are declared `.extern`.
const SYSTEM_CALLS: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];

const MAX_CONSTANT_BYTES: u64 = 64 << 10;

/// The errors of a module in which each statement is valid by itself.
pub(crate) fn check_module(module: &Module) -> Vec<Finding> {
    let mut errors = Vec::new();
    check_definitions(module, &mut errors);
    check_constant_size(module, &mut errors);
    check_kernel_sizes(module, &mut errors);
    errors
}

fn check_definitions(module: &Module, errors: &mut Vec<Finding>) {
    let definitions = module.functions.iter().filter(|function| function.is_defined);
    let defined: HashSet<_> = definitions.map(|function| &function.name).collect();
    for function in &module.functions {
        let is_provided = function.linkage == Linkage::Extern
            || function.alias.is_some()
            || SYSTEM_CALLS.contains(&&*function.name)
            || defined.contains(&function.name);
        // A function with no name is what remains of one that was skipped as unknown.
        if !is_provided && !function.name.is_empty() {
            let name = quoted(&function.name);
            let message = format!("{name} is declared, but is neither defined nor `.extern`");
            errors.push(Finding::error(Diagnostic::new(Undeclared, message), function.span, None));
        }
    }
}

fn check_constant_size(module: &Module, errors: &mut Vec<Finding>) {
    let mut packing = Packing::default();
    for variable in &module.variables {
        if variable.space != Space::Const || variable.linkage == Linkage::Extern {
            continue;
        }
        packing.push(variable);
        let bytes = packing.bytes;
        if bytes > MAX_CONSTANT_BYTES {
            let message = format!(
                "with this, the module has {bytes} bytes of `.const`; the limit is {MAX_CONSTANT_BYTES}"
            );
            errors.push(Finding::error(Diagnostic::new(Limit, message), variable.span, None));
            return;
        }
    }
}

fn check_kernel_sizes(module: &Module, errors: &mut Vec<Finding>) {
    for (id, kernel) in module.kernels() {
        let mut check = |what: &str, bytes: u64, limit: u64, remedy: &str| {
            if bytes > limit {
                let message = format!(
                    "the kernel has {bytes} bytes of {what}, and the limit is {limit}: {remedy}"
                );
                errors.push(Finding::error(Diagnostic::new(Limit, message), kernel.span, Some(id)));
            }
        };
        check(
            "parameters",
            layout::parameters(module, kernel).bytes,
            max_parameter_bytes(module),
            "pass a pointer to them",
        );
        check(
            "static shared memory",
            layout::static_shared_bytes(module, id),
            max_static_shared_bytes(module.architecture),
            "make it `.extern`, and give the size at launch",
        );
    }
}

fn max_parameter_bytes(module: &Module) -> u64 {
    if module.version >= Version(8, 1) && module.architecture.number >= 70 { 32764 } else { 4352 }
}

/// Only a target with an `a` or an `f` may declare all the shared memory that its hardware has.
fn max_static_shared_bytes(target: Architecture) -> u64 {
    match target.number {
        _ if target.features == FeatureSet::Baseline => 48 << 10,
        120..=129 => 99 << 10,
        90..=106 | 110 => 227 << 10,
        // The limit of this architecture is not known, so nothing is refused.
        _ => u64::MAX,
    }
}
