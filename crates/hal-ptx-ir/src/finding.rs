//! Findings as the parser and the analyses make them, before they have lines and columns.

use crate::ir::{DebugLoc, FunctionId, Module, Site, Span};
use crate::{PtxBug, PtxBugClass, Severity, SourceLine};

/// What is wrong, but not yet where.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub class: PtxBugClass,
    pub message: String,
}

impl Diagnostic {
    pub fn new(class: PtxBugClass, message: impl Into<String>) -> Self {
        Self { class, message: message.into() }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Location {
    pub span: Span,
    pub debug_loc: Option<DebugLoc>,
}

impl Location {
    pub fn of(module: &Module, site: Site) -> Self {
        let function = module.function(FunctionId(site.function));
        let instruction = function.instructions.get(site.index as usize);
        let span = instruction.map_or(function.span, |instruction| instruction.span);
        Self { span, debug_loc: function.debug_loc(site.index) }
    }

    pub fn source_line(self, module: &Module) -> Option<SourceLine> {
        let mark = self.debug_loc?;
        Some(SourceLine { file: module.files.get(&mark.file)?.clone(), line: mark.line as usize })
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub diagnostic: Diagnostic,
    pub severity: Severity,
    pub location: Location,
    /// The kernel that it was found by running, or else the function that it is in.
    pub function: Option<FunctionId>,
    /// The other instruction involved, and its part.
    pub related: Option<(Location, String)>,
}

impl Finding {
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

/// The user's text in backticks: short, on one line, and with nothing that a terminal would obey.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 120;
    let end = text.floor_char_boundary(LONGEST);
    let words: Vec<_> = text[..end].split_whitespace().collect();
    let shown = words.join(" ").replace(char::is_control, "\u{fffd}");
    format!("`{shown}{}`", if end < text.len() { "…" } else { "" })
}

pub fn about_file(Diagnostic { class, message }: Diagnostic) -> PtxBug {
    PtxBug {
        class,
        severity: Severity::Error,
        message,
        kernel: None,
        line: 0,
        column: 0,
        instruction: String::new(),
        highlight: 0..0,
        source: None,
        related: Vec::new(),
    }
}
