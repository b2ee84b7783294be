//! The `bug` and `speed` rules.
//!
//! One block of each kernel is run, warp by warp, with its real thread ids. Arguments and global
//! memory get the values of a [`Trial`](trial::Trial), and whatever is computed from them is
//! tainted. What goes wrong with no tainted value having a say is an error; the rest is a warning.

mod budget;
mod coverage;
mod kernel;
mod library;
mod lint;
mod log;
mod routine;
mod run;
mod shape;
mod trial;

use crate::finding::{Finding, quoted};
use crate::ir::{Function, FunctionId, Module, Version};
use crate::source::Source;
use crate::{KernelReport, PtxBugClass};
use budget::Budget;
use library::Library;

/// Analyses each kernel of a valid module.
pub(crate) fn analyse(
    module: &Module,
    source: &Source,
    block: Option<[u32; 3]>,
    findings: &mut Vec<Finding>,
) -> Vec<KernelReport> {
    findings.extend(lint::non_ascii(&source.text));
    let semantics = library::semantics(module);
    let mut library = Library::new(module, source, &semantics);
    let (axes, mut budget) = (shape::axes_read(module), Budget::new(module));
    let routines = (0..module.functions.len() as u32)
        .map(FunctionId)
        .filter(|&id| module.definition(id) == id);
    findings.extend(routines.filter_map(|id| lint::never_written(&library, library.routine(id)?)));
    let analyse_kernel = |(id, function): (_, &Function)| {
        library.with_kernel(id, |library| {
            let Some(routine) = library.routine(id) else {
                return KernelReport::skipped(&function.name, why_unfit(library, id));
            };
            let (shapes, first) = (shape::candidates(module, &axes, id, block), findings.len());
            let report = budget.spend(function, |budget| {
                kernel::analyse(library, routine, &shapes, budget, findings)
            });
            if findings[first..]
                .iter()
                .all(|finding| finding.fault.class != PtxBugClass::UninitRegister)
            {
                findings.extend(lint::never_written(library, routine));
            }
            report
        })
    };
    module.kernels().map(analyse_kernel).collect()
}

/// Why a function has no routine.
fn why_unfit(library: &Library, id: FunctionId) -> String {
    let function = library.module.function(library.module.definition(id));
    match function.unknown {
        Some(span) => {
            let (text, line) = (quoted(library.source.slice(span)), library.source.line(span));
            format!(
                "{text} at line {line} is unknown to PTX {}, the newest that the analyzer has",
                Version::NEWEST
            )
        }
        None if function.is_defined => {
            format!("the control flow of {} is too tangled", quoted(&function.name))
        }
        None => format!("it calls {}, which is not in this module", quoted(&function.name)),
    }
}
