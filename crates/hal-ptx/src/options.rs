//! The options of one analysis.

use hal_ptx_ir::{Category, PtxBugClass};

/// The options of [`PtxAnalyzer::analyze_with`](crate::PtxAnalyzer::analyze_with).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PtxOptions {
    /// The block size of the kernels whose directives allow it.
    pub block: Option<[u32; 3]>,
    /// The cluster size of the kernels that use clusters and do not declare one.
    pub cluster: Option<[u32; 3]>,
    /// The one category to look for. What makes a module invalid is reported in any case.
    pub only: Option<Category>,
    /// The rules that are not reported.
    pub allowed: Vec<PtxBugClass>,
    /// Whether a module with no kernel is an error.
    pub require_kernel: bool,
}

impl PtxOptions {
    /// Options that look for every rule, with block sizes that are declared or guessed.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the block size. No kernel is analysed with a block of no threads, or of over 1,024.
    #[must_use]
    pub fn block(self, block: [u32; 3]) -> Self {
        Self { block: Some(block), ..self }
    }

    /// Sets the cluster size, in blocks. No kernel is analysed with a cluster of none, or of over 16.
    #[must_use]
    pub fn cluster(self, cluster: [u32; 3]) -> Self {
        Self { cluster: Some(cluster), ..self }
    }

    /// Looks for one category. [`Category::Invalid`] skips the deeper analyses.
    #[must_use]
    pub fn only(self, category: Category) -> Self {
        Self { only: Some(category), ..self }
    }

    /// Leaves a rule out.
    #[must_use]
    pub fn allow(mut self, class: PtxBugClass) -> Self {
        self.allowed.push(class);
        self
    }

    /// Makes a module with no kernel an error.
    #[must_use]
    pub fn require_kernel(self) -> Self {
        Self { require_kernel: true, ..self }
    }

    /// Whether findings under this rule are reported.
    pub(crate) fn includes(&self, class: PtxBugClass) -> bool {
        let category = class.category();
        let is_looked_for =
            category == Category::Invalid || self.only.is_none_or(|only| only == category);
        is_looked_for && !self.allowed.contains(&class)
    }
}
