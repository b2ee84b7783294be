//! What an analysis gives.

use hal_core::BackendError;
use hal_ptx_ir::{PtxBug, PtxBugClass, Severity};

/// How far one kernel or function was analysed.
///
/// A kernel with no findings is clean only if it was fully analysed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelReport {
    /// Its name.
    pub name: String,
    /// Why it was not fully analysed, if it was not.
    pub not_analysed: Option<String>,
    /// The block that it was run with.
    pub block: Option<[u32; 3]>,
    /// Whether neither its directives nor the options gave that block.
    pub is_block_guessed: bool,
    /// The cluster that it was run with, if it uses clusters.
    pub cluster: Option<[u32; 3]>,
}

impl KernelReport {
    /// The report on a kernel or function that was not run at all.
    pub(crate) fn skipped(name: &str, why: impl Into<String>) -> Self {
        Self {
            name: name.to_owned(),
            not_analysed: Some(why.into()),
            block: None,
            is_block_guessed: false,
            cluster: None,
        }
    }
}

/// All that was found in one module.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PtxValidationResult {
    /// The findings by line, with those about the whole file last.
    pub bugs: Vec<PtxBug>,
    /// The names of the kernels that the module defines, in order.
    pub kernel_names: Vec<String>,
    /// The same kernels, and how far each was analysed.
    pub kernels: Vec<KernelReport>,
    /// The device functions that were analysed by themselves, since nothing in the module calls them.
    pub functions: Vec<KernelReport>,
    /// How many lines the module has.
    pub lines_analyzed: usize,
}

impl PtxValidationResult {
    /// Succeeds only if there is no finding of any severity.
    ///
    /// # Errors
    ///
    /// `InvalidProgram`. Its log has each finding, after `name` and the finding's line.
    pub fn into_result(self, name: &str) -> hal_core::Result<()> {
        let Some(first) = self.bugs.first() else { return Ok(()) };
        let entry = |bug: &PtxBug| format!("{name}:{bug}\n    {}\n", bug.instruction);
        let log: String = self.bugs.iter().map(entry).collect();
        let message = format!("{name} did not pass the PTX checks");
        let remedy = format!("see `hal check --explain {}`", first.class.rule());
        Err(BackendError::invalid_program(message, remedy).with_log(log))
    }

    /// Whether no finding is an error.
    pub fn is_valid(&self) -> bool {
        self.bugs.iter().all(|bug| bug.severity != Severity::Error)
    }

    /// How many findings break this rule.
    pub fn bug_count(&self, class: &PtxBugClass) -> usize {
        self.bugs.iter().filter(|bug| bug.class == *class).count()
    }

    /// Whether any finding breaks this rule.
    pub fn has_bug(&self, class: &PtxBugClass) -> bool {
        self.bugs.iter().any(|bug| bug.class == *class)
    }
}
