//! The `bug` and `speed` rules.
//!
//! One cluster of each kernel, which is mostly one block, is run warp by warp, with its real thread
//! ids. Arguments and global memory get the values of a [`Trial`](trial::Trial), and whatever is
//! computed from them is tainted. A fault that no tainted value has influenced is an error, and any other is a warning.
//!
//! A device function that nothing calls is run like a kernel, as if the whole block had called it.
//!
//! From the bottom up: `routine`, `program` and `survey` prepare the code, `run` executes it once, and `kernel`
//! chooses the runs and combines what they find. Barriers and races are those of
//! [`hal_ptx_ir::ordering`].

mod budget;
mod config;
mod coverage;
mod kernel;
mod lint;
mod log;
mod program;
mod roots;
mod routine;
mod run;
mod shape;
mod survey;
mod trial;

use foldhash::HashSet;
use hal_ptx_ir::PtxBugClass;
use hal_ptx_ir::finding::Finding;
use hal_ptx_ir::ir::{FunctionId, Module};
use hal_ptx_ir::source::Source;

use self::budget::Budget;
use self::program::Program;
use self::routine::FormSemantics;
use self::survey::Survey;
use crate::{KernelReport, PtxOptions};

/// How far each kernel, and each function that nothing calls, was analysed.
pub(crate) struct Reports {
    pub(crate) kernels: Vec<KernelReport>,
    pub(crate) functions: Vec<KernelReport>,
}

impl Reports {
    /// The reports of a module that was not analysed at all.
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
    options: &PtxOptions,
    findings: &mut Vec<Finding>,
) -> Reports {
    findings.extend(lint::non_ascii(&source.text));
    let semantics: Vec<_> = module.forms.iter().map(FormSemantics::of).collect();
    let mut program = Program::new(module, source, &semantics);
    let survey = Survey::new(module);
    let lints = program.device_functions().filter_map(|it| lint::never_written(&program, it));
    findings.extend(lints);

    let mut budget = Budget::new(module, module.kernels().count());
    let mut kernels = Vec::new();
    for (id, _) in module.kernels() {
        kernels.push(program.with_kernel(id, |program| {
            let first = findings.len();
            let report = analyse_root(program, id, &survey, options, &mut budget, findings);
            // The lint has no witness, so it gives way to what a run has found.
            if !findings[first..].iter().any(is_uninit_register)
                && let Some(routine) = program.routine(id)
            {
                findings.extend(lint::never_written(program, routine));
            }
            report
        }));
    }

    // Functions have a budget of their own, so that they take nothing from the kernels.
    let roots = roots::uncalled_functions(module);
    let mut budget = Budget::new(module, roots.len());
    let mut from_runs = Vec::new();
    let functions = roots
        .into_iter()
        .map(|id| analyse_root(&program, id, &survey, options, &mut budget, &mut from_runs))
        .collect();
    let with_witness: HashSet<_> =
        from_runs.iter().filter(|it| is_uninit_register(it)).map(|it| it.function).collect();
    findings.retain(|it| !(is_uninit_register(it) && with_witness.contains(&it.function)));
    findings.extend(from_runs);
    Reports { kernels, functions }
}

/// Analyses a kernel, or a function that is run as one.
fn analyse_root(
    program: &Program,
    id: FunctionId,
    survey: &Survey,
    options: &PtxOptions,
    budget: &mut Budget,
    findings: &mut Vec<Finding>,
) -> KernelReport {
    let function = program.module.function(id);
    let Some(routine) = program.routine(id) else {
        return KernelReport::skipped(&function.name, program.why_not_runnable(id));
    };
    let traits = survey.traits_of(id);
    budget.spend(function, |allowance| {
        kernel::analyse(program, routine, &traits, options, allowance, findings)
    })
}

fn is_uninit_register(finding: &Finding) -> bool {
    finding.diagnostic.class == PtxBugClass::UninitRegister
}
