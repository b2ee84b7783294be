//! What happens to a kernel between the lowering and a writer.

mod features;
mod fuse;
mod loops;
mod prune;
mod termination;
mod uniformity;

use std::collections::BTreeSet;

use hal_core::{ErrorKind, Format, Result, Target};

pub(crate) use self::features::features_of;
pub(crate) use self::loops::continues;
use crate::front::Source;
use crate::ir::{Kernel, Statement, Storage, walk};

pub(crate) fn run(kernel: &mut Kernel, source: &Source, target: &Target) -> Result<()> {
    prune::remove_unused(kernel);
    features::check(kernel, target)?;
    if let Some(span) = uniformity::divergent_barrier(kernel) {
        let message = "only some threads of the workgroup may reach this barrier; \
                       move it out of the branch, or after the `return`, that depends on the thread";
        return Err(source.error(ErrorKind::InvalidProgram, span, message));
    }
    if target.format == Format::Ptx {
        fuse::products_into_sums(kernel);
    }
    find_captures(kernel);
    // PTX gives an endless loop its plain meaning.
    loops::normalize(kernel, target.format != Format::Ptx);
    mark_coherent(kernel);
    Ok(())
}

fn find_captures(kernel: &mut Kernel) {
    for index in 0..kernel.functions.len() {
        let mut used = BTreeSet::new();
        walk(&kernel.functions[index].body, &mut |statement| match statement {
            Statement::Call { function, .. } => used.extend(&kernel.functions[*function].captures),
            _ => used.extend(statement.memory()),
        });
        let function = &mut kernel.functions[index];
        function.locals.retain(|local| used.remove(local));
        function.captures = used.into_iter().collect();
    }
}

/// A storage barrier only shares what is written past a processor's own cache.
fn mark_coherent(kernel: &mut Kernel) {
    let mut shares_storage = false;
    kernel.walk(|statement| {
        shares_storage |= matches!(statement, Statement::Barrier(barrier) if barrier.orders_storage)
    });
    for memory in &mut kernel.memories {
        if let Storage::Binding(binding) = &mut memory.storage {
            binding.coherent |= shares_storage;
        }
    }
}
