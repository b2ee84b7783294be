//! Findings as the parser and the analyses make them, before they have lines and columns.

use crate::ir::{FunctionId, Module, Site, SourceMark, Span};
use crate::{PtxBugClass, Severity, SourceLine};

/// What is wrong, but not yet where.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub(crate) class: PtxBugClass,
    pub(crate) message: String,
}

impl Fault {
    pub(crate) fn new(class: PtxBugClass, message: impl Into<String>) -> Self {
        Self { class, message: message.into() }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub(crate) span: Span,
    pub(crate) mark: Option<SourceMark>,
}

impl Place {
    pub(crate) fn of(module: &Module, site: Site) -> Self {
        let function = module.function(FunctionId(site.function));
        let instruction = function.instructions.get(site.index as usize);
        let span = instruction.map_or(function.span, |instruction| instruction.span);
        Self { span, mark: function.source_mark(site.index) }
    }

    pub(crate) fn source_line(self, module: &Module) -> Option<SourceLine> {
        let mark = self.mark?;
        Some(SourceLine { file: module.files.get(&mark.file)?.clone(), line: mark.line as usize })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub(crate) fault: Fault,
    pub(crate) severity: Severity,
    pub(crate) place: Place,
    /// The kernel that it was found by running, or else the function that it is in.
    pub(crate) function: Option<FunctionId>,
    /// The other instruction involved, and its part.
    pub(crate) related: Option<(Place, String)>,
}

impl Finding {
    pub(crate) fn error(fault: Fault, span: Span, function: Option<FunctionId>) -> Self {
        Self {
            fault,
            severity: Severity::Error,
            place: Place { span, mark: None },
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
