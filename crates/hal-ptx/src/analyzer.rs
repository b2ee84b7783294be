//! The entry point: validates a module, and then analyses its kernels.

use std::path::Path;
use std::{env, fs};

use hal_core::{BackendError, ErrorKind};
use hal_ptx_ir::finding::Diagnostic;
use hal_ptx_ir::parse::{Bodies, parse};
use hal_ptx_ir::source::Source;
use hal_ptx_ir::{Category, PtxBugClass, Severity};

use crate::analysis::{self, Reports};
use crate::options::PtxOptions;
use crate::result::PtxValidationResult;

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

    /// Analyses a module for a test or a build script, and fails if there is anything to report.
    ///
    /// # Errors
    ///
    /// `InvalidProgram`. Its log has each finding, after `name` and the finding's line.
    ///
    /// ```
    /// let ptx = ".version 8.0\n.target sm_80\n.entry k() { .reg .u32 a; add.f32 a, a, a; }";
    /// let error = hal_ptx::PtxAnalyzer::new().check("k.ptx", ptx).unwrap_err();
    /// assert!(error.to_string().contains("k.ptx:3:"));
    /// ```
    pub fn check(&self, name: &str, ptx: impl AsRef<[u8]>) -> hal_core::Result<()> {
        self.analyze_with(ptx, &PtxOptions::new()).into_result(name)
    }

    /// Does what [`check`](Self::check) does, for a file. In a build script, it also tells Cargo to
    /// run the script again when the file changes.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if the file cannot be read, and otherwise as for [`check`](Self::check).
    pub fn check_file(&self, path: impl AsRef<Path>) -> hal_core::Result<()> {
        let name = path.as_ref().to_string_lossy();
        // Cargo sets this variable only for build scripts.
        if env::var_os("CARGO_CFG_TARGET_OS").is_some() {
            println!("cargo::rerun-if-changed={name}");
        }
        let unreadable =
            |error| BackendError::new(ErrorKind::InvalidArgument, format!("{name}: {error}"));
        self.check(&name, fs::read(&path).map_err(unreadable)?)
    }

    /// Does what [`analyze`](Self::analyze) does, with options, on text or on a file's bytes.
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
        let mut result = match Source::new(ptx.as_ref()) {
            Ok(source) => analyze_source(&source, options),
            Err(diagnostic) => PtxValidationResult {
                bugs: vec![diagnostic.into_file_error()],
                ..PtxValidationResult::default()
            },
        };
        result.bugs.retain(|bug| {
            (self.strict || bug.severity == Severity::Error) && options.includes(bug.class)
        });
        result
    }
}

/// Gives every finding, whatever its severity and its rule.
fn analyze_source(source: &Source, options: &PtxOptions) -> PtxValidationResult {
    let only_validates = options.only == Some(Category::Invalid);
    let bodies = if only_validates { Bodies::Discard } else { Bodies::Keep };
    let (module, mut findings) = parse(&source.text, bodies);
    let is_valid = findings.is_empty();
    let Reports { kernels, functions } = if !is_valid {
        Reports::skipped(&module, "the module is invalid")
    } else if only_validates {
        Reports::skipped(&module, "only validity was checked")
    } else {
        analysis::analyse(&module, source, options, &mut findings)
    };
    findings.sort_by_key(|finding| finding.location.span.start);
    let mut bugs: Vec<_> =
        findings.into_iter().map(|finding| source.to_bug(&module, finding)).collect();
    if options.require_kernel && is_valid && kernels.is_empty() {
        let message = "the module defines no `.entry`";
        bugs.push(Diagnostic::new(PtxBugClass::MissingEntryPoint, message).into_file_error());
    }
    PtxValidationResult {
        bugs,
        kernel_names: kernels.iter().map(|kernel| kernel.name.clone()).collect(),
        kernels,
        functions,
        lines_analyzed: source.line_count(),
    }
}
