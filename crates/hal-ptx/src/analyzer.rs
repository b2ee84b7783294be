//! The entry point.

use std::path::Path;
use std::{env, fs};

use hal_core::{BackendError, ErrorKind};
use hal_ptx_ir::finding::{Diagnostic, about_file};
use hal_ptx_ir::parse::Bodies;
use hal_ptx_ir::source::Source;
use hal_ptx_ir::{Category, PtxBugClass, Severity, parse};

use crate::analysis::Reports;
use crate::{PtxValidationResult, analysis};

/// Checks PTX modules.
///
/// ```
/// use hal_ptx::{PtxAnalyzer, PtxBugClass};
///
/// let ptx = ".version 8.0\n.target sm_80\n.entry k() { .reg .u32 a; add.f32 a, a, a; }";
/// let result = PtxAnalyzer::default().analyze(ptx);
/// assert!(!result.is_valid() && result.has_bug(&PtxBugClass::TypeMismatch));
/// assert_eq!((result.bugs[0].line, result.kernel_names), (3, vec!["k".to_owned()]));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PtxAnalyzer {
    /// Whether warnings and notes are reported as well as errors.
    pub strict: bool,
}

/// What [`PtxAnalyzer::analyze_with`] may be told besides.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PtxOptions {
    /// The block size of the kernels whose directives allow it.
    pub block: Option<[u32; 3]>,
    /// The one category to look for. What makes a module invalid is reported in any case.
    pub only: Option<Category>,
    /// Rules that are not reported.
    pub allowed: Vec<PtxBugClass>,
    /// Whether a module with no kernel is an error.
    pub require_kernel: bool,
}

impl PtxOptions {
    /// Every rule, and block sizes that are declared or guessed.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the block size. Kernels are not analysed with one of no threads, or above 1,024.
    #[must_use]
    pub fn block(self, block: [u32; 3]) -> Self {
        Self { block: Some(block), ..self }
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
}

impl PtxAnalyzer {
    /// An analyzer that reports only errors.
    pub const fn new() -> Self {
        Self { strict: false }
    }

    /// An analyzer that also reports what may go wrong, and what is slow.
    pub const fn strict() -> Self {
        Self { strict: true }
    }

    /// Validates a module and analyses its kernels. Whatever the text, it gives a result.
    pub fn analyze(&self, ptx: &str) -> PtxValidationResult {
        self.analyze_with(ptx, &PtxOptions::new())
    }

    /// Fails with every finding that it reports, each after `name` and its line: for a test or a build script.
    ///
    /// ```
    /// let ptx = ".version 8.0\n.target sm_80\n.entry k() { .reg .u32 a; add.f32 a, a, a; }";
    /// let error = hal_ptx::PtxAnalyzer::new().check("k.ptx", ptx).unwrap_err();
    /// assert!(error.to_string().contains("k.ptx:3:"));
    /// ```
    pub fn check(&self, name: &str, ptx: impl AsRef<[u8]>) -> hal_core::Result<()> {
        self.analyze_with(ptx, &PtxOptions::new()).into_result(name)
    }

    /// The same for a file. In a build script, Cargo is told to run that again when the file changes.
    pub fn check_file(&self, path: impl AsRef<Path>) -> hal_core::Result<()> {
        let name = path.as_ref().to_string_lossy();
        if env::var_os("CARGO_CFG_TARGET_OS").is_some() {
            println!("cargo::rerun-if-changed={name}");
        }
        let unreadable =
            |error| BackendError::new(ErrorKind::InvalidArgument, format!("{name}: {error}"));
        self.check(&name, fs::read(&path).map_err(unreadable)?)
    }

    /// Like [`analyze`](Self::analyze) with options, on text or on a file's bytes.
    ///
    /// ```
    /// use hal_ptx::{PtxAnalyzer, PtxBugClass, PtxOptions};
    ///
    /// let ptx = "
    ///     .version 8.0
    ///     .target sm_80
    ///     .entry fill() {
    ///         .shared .u32 tile[64];
    ///         .reg .u32 t, a;
    ///         mov.u32 t, %tid.x;
    ///         mov.u32 a, tile;
    ///         mad.lo.u32 a, t, 4, a;
    ///         st.shared.u32 [a], t;
    ///     }";
    /// let with = |threads| PtxAnalyzer::new().analyze_with(ptx, &PtxOptions::new().block([threads, 1, 1]));
    /// assert!(with(64).is_valid());
    /// assert!(with(65).has_bug(&PtxBugClass::OutOfBounds));
    /// ```
    pub fn analyze_with(&self, ptx: impl AsRef<[u8]>, options: &PtxOptions) -> PtxValidationResult {
        let mut result = Source::new(ptx.as_ref()).map_or_else(
            |fault| PtxValidationResult { bugs: vec![about_file(fault)], ..Default::default() },
            |source| examine(&source, options),
        );
        result.bugs.retain(|bug| {
            let category = bug.class.category();
            (self.strict || bug.severity == Severity::Error)
                && !options.allowed.contains(&bug.class)
                && (category == Category::Invalid
                    || options.only.is_none_or(|only| only == category))
        });
        result
    }
}

fn examine(source: &Source, options: &PtxOptions) -> PtxValidationResult {
    let bodies =
        if options.only == Some(Category::Invalid) { Bodies::Discard } else { Bodies::Keep };
    let (module, mut findings) = parse::parse(&source.text, bodies);
    let is_valid = findings.is_empty();
    let obstacle = match options.only {
        _ if !is_valid => Some("the module is invalid"),
        Some(Category::Invalid) => Some("only validity was checked"),
        _ => None,
    };
    let Reports { kernels, functions } = match obstacle {
        None => analysis::analyse(&module, source, options.block, &mut findings),
        Some(why) => Reports::skipped(&module, why),
    };
    findings.sort_by_key(|finding| finding.location.span.start);
    let mut bugs: Vec<_> =
        findings.into_iter().map(|finding| source.publish(&module, finding)).collect();
    if options.require_kernel && is_valid && kernels.is_empty() {
        bugs.push(about_file(Diagnostic::new(
            PtxBugClass::MissingEntryPoint,
            "the module defines no `.entry`",
        )));
    }
    PtxValidationResult {
        bugs,
        kernel_names: kernels.iter().map(|kernel| kernel.name.clone()).collect(),
        kernels,
        functions,
        lines_analyzed: source.line_count(),
    }
}
