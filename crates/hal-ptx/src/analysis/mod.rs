//! The `bug` and `speed` rules.
//!
//! One block of each kernel is run, warp by warp, with its real thread ids. Arguments and global
//! memory get the values of a [`Trial`](trial::Trial), and whatever is computed from them is
//! tainted. What goes wrong with no tainted value having a say is an error; the rest is a warning.
//!
//! A device function that nothing calls is run like a kernel, as if the whole block had called it.

mod budget;
mod coverage;
mod kernel;
mod library;
mod lint;
mod log;
mod roots;
mod routine;
mod run;
mod shape;
mod trial;

use foldhash::HashSet;
use hal_ptx_ir::PtxBugClass;
use hal_ptx_ir::finding::{Finding, quoted};
use hal_ptx_ir::ir::{Function, FunctionId, Module, Version};
use hal_ptx_ir::source::Source;

use crate::KernelReport;
use budget::Budget;
use library::Library;

/// How far each kernel, and each function that nothing calls, was analysed.
pub(crate) struct Reports {
    pub(crate) kernels: Vec<KernelReport>,
    pub(crate) functions: Vec<KernelReport>,
}

impl Reports {
    pub(crate) fn skipped(module: &Module, why: &str) -> Self {
        let skipped = |id| KernelReport::skipped(&module.function(id).name, why);
        Self {
            kernels: module.kernels().map(|(id, _)| skipped(id)).collect(),
            functions: roots::uncalled_functions(module).into_iter().map(skipped).collect(),
        }
    }
}

/// Analyses a valid module.
pub(crate) fn analyse(
    module: &Module,
    source: &Source,
    block: Option<[u32; 3]>,
    findings: &mut Vec<Finding>,
) -> Reports {
    findings.extend(lint::non_ascii(&source.text));
    let semantics = library::semantics(module);
    let mut library = Library::new(module, source, &semantics);
    let axes = shape::axes_read(module);
    let mut budget = Budget::new(module, module.kernels().count());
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
                .all(|finding| finding.diagnostic.class != PtxBugClass::UninitRegister)
            {
                findings.extend(lint::never_written(library, routine));
            }
            report
        })
    };
    let kernels = module.kernels().map(analyse_kernel).collect();

    // They have a budget of their own, so that they take nothing from the kernels.
    let roots = roots::uncalled_functions(module);
    let mut budget = Budget::new(module, roots.len());
    let first = findings.len();
    let analyse_function = |id| {
        let function = module.function(id);
        let Some(routine) = library.routine(id) else {
            return KernelReport::skipped(&function.name, why_unfit(&library, id));
        };
        let shapes = shape::candidates(module, &axes, id, block);
        budget
            .spend(function, |budget| kernel::analyse(&library, routine, &shapes, budget, findings))
    };
    let functions = roots.into_iter().map(analyse_function).collect();
    remove_repeated_lints(findings, first);
    Reports { kernels, functions }
}

/// Drops the lint of a function's unwritten register, if a run from `first` on has reported one.
fn remove_repeated_lints(findings: &mut Vec<Finding>, first: usize) {
    let is_uninit = |finding: &Finding| finding.diagnostic.class == PtxBugClass::UninitRegister;
    let of_runs = findings.split_off(first);
    let shown: HashSet<_> =
        of_runs.iter().filter(|it| is_uninit(it)).map(|it| it.function).collect();
    findings.retain(|finding| !(is_uninit(finding) && shown.contains(&finding.function)));
    findings.extend(of_runs);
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
