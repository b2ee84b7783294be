//! Findings as the parser and the analyses make them, before they have lines and columns.
//!
//! [`Source::to_bug`](crate::source::Source::to_bug) turns a [`Finding`] into the [`PtxBug`] that
//! users see.

use crate::ir::{DebugLoc, FunctionId, Module, Site, Span};
use crate::report::{PtxBug, PtxBugClass, Severity, SourceLine};

/// What is wrong, without where.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Diagnostic {
    /// The rule that is broken.
    pub class: PtxBugClass,
    /// What the user is told.
    pub message: String,
}

impl Diagnostic {
    /// A diagnostic under this rule.
    pub fn new(class: PtxBugClass, message: impl Into<String>) -> Self {
        Self { class, message: message.into() }
    }

    /// This as an error about the whole file, which has no line.
    pub fn into_file_error(self) -> PtxBug {
        PtxBug {
            class: self.class,
            severity: Severity::Error,
            message: self.message,
            kernel: None,
            line: 0,
            column: 0,
            instruction: String::new(),
            highlight: 0..0,
            source: None,
            related: Vec::new(),
        }
    }
}

/// Where something is in the PTX, and in the source that the PTX was compiled from.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    /// Its text in the PTX.
    pub span: Span,
    /// The `.loc` that holds there.
    pub debug_loc: Option<DebugLoc>,
}

impl Location {
    /// The location of an instruction. A site past the last instruction stands for the function.
    pub fn of(module: &Module, site: Site) -> Self {
        let function = module.function(FunctionId(site.function));
        let instruction = function.instructions.get(site.index as usize);
        let span = instruction.map_or(function.span, |instruction| instruction.span);
        Self { span, debug_loc: function.debug_loc(site.index) }
    }

    /// The line that it was compiled from, if the module has both the `.loc` and its `.file`.
    pub fn source_line(self, module: &Module) -> Option<SourceLine> {
        let debug_loc = self.debug_loc?;
        let file = module.files.get(&debug_loc.file)?.clone();
        Some(SourceLine { file, line: debug_loc.line as usize })
    }
}

/// A diagnostic with its severity and its location.
#[derive(Clone, Debug)]
pub struct Finding {
    /// What is wrong.
    pub diagnostic: Diagnostic,
    /// How sure and how serious it is.
    pub severity: Severity,
    /// Where it is.
    pub location: Location,
    /// The kernel whose run showed it, or else the function that it is in.
    pub function: Option<FunctionId>,
    /// The other instruction that is involved, and what its part is.
    pub related: Option<(Location, String)>,
}

impl Finding {
    /// An error that makes the module invalid.
    pub fn error(diagnostic: Diagnostic, span: Span, function: Option<FunctionId>) -> Self {
        Self {
            diagnostic,
            severity: Severity::Error,
            location: Location { span, debug_loc: None },
            function,
            related: None,
        }
    }
}

/// Puts the user's text in backticks for a message. The result is short, is on one line, and has no
/// control character that a terminal would obey.
pub fn quoted(text: &str) -> String {
    const MAX_BYTES: usize = 120;

    let end = text.floor_char_boundary(MAX_BYTES);
    let words: Vec<_> = text[..end].split_whitespace().collect();
    let shown = words.join(" ").replace(char::is_control, "\u{fffd}");
    let ellipsis = if end < text.len() { "…" } else { "" };
    format!("`{shown}{ellipsis}`")
}
