//! The resources of one kernel must not share a binding.

use std::collections::HashMap;

use super::budget::Budget;
use crate::diagnostic::{Checked, Diagnostics, error};
use crate::link::Linked;
use crate::tree::Program;
use crate::types::AddressSpace;

pub(super) fn check(
    linked: &Linked,
    program: &Program,
    budget: &mut Budget,
    diagnostics: &mut Diagnostics,
) -> Checked {
    for &id in &linked.order {
        let Some(kernel) = program.function(id).filter(|it| it.workgroup_size().is_some()) else {
            continue;
        };
        let used = linked.closure(id);
        budget
            .spend(used.iter().map(|&id| linked.declaration(id).paths.len()).sum(), kernel.name)?;
        // An immediate has no binding, and so collides with any other immediate.
        let mut taken = HashMap::new();
        for variable in used.into_iter().filter_map(|id| program.variable(id)) {
            let is_parameter =
                variable.binding.is_some() || variable.view.space == AddressSpace::Immediate;
            let Some(other) =
                is_parameter.then(|| taken.insert(variable.binding, variable.name)).flatten()
            else {
                continue;
            };
            let message = match variable.binding {
                Some((group, binding)) => {
                    format!("two resources of a kernel have group {group} and binding {binding}")
                }
                None => "a kernel can use only one immediate".to_owned(),
            };
            let collision = error(variable.name, message).label(other, "this is the other");
            diagnostics.report(collision.label(kernel.name, "this kernel uses both"));
        }
    }
    Ok(())
}
