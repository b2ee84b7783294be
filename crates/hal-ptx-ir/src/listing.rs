//! A valid module together with its text, for whoever runs it and must point at its lines.

use std::fmt;

use hal_core::{BackendError, ErrorKind, Result};

use crate::finding::{Diagnostic, Finding, Location};
use crate::ir::{FunctionId, Module, Site, Span};
use crate::parse::{self, Bodies};
use crate::report::{PtxBug, PtxBugClass, Severity, SourceLine};
use crate::source::Source;

/// A valid module and its text.
pub struct Listing {
    /// The module, with the bodies of its functions.
    pub module: Module,
    source: Source<'static>,
}

impl fmt::Debug for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listing").finish_non_exhaustive()
    }
}

impl Listing {
    /// Parses and validates the file that messages will call `name`.
    ///
    /// # Errors
    ///
    /// As for [`parse_valid`].
    pub fn new(name: &str, ptx: &[u8]) -> Result<Self> {
        let (module, source) = parse_valid(name, ptx, Bodies::Keep)?;
        Ok(Self { module, source: source.into_owned() })
    }

    /// The line that `span` starts on, from 1.
    pub fn line(&self, span: Span) -> usize {
        self.source.line(span)
    }

    /// An instruction's line in the PTX, and the line that it was compiled from.
    pub fn lines(&self, site: Site) -> (usize, Option<SourceLine>) {
        let location = Location::of(&self.module, site);
        (self.line(location.span), location.source_line(&self.module))
    }

    /// An error that running `kernel` has shown. Each site comes with what is said about it.
    pub fn bug(
        &self,
        kernel: FunctionId,
        class: PtxBugClass,
        (site, message): (Site, String),
        related: Option<(Site, String)>,
    ) -> PtxBug {
        let finding = Finding {
            diagnostic: Diagnostic::new(class, message),
            severity: Severity::Error,
            location: Location::of(&self.module, site),
            function: Some(kernel),
            related: related.map(|(site, part)| (Location::of(&self.module, site), part)),
        };
        self.source.to_bug(&self.module, finding)
    }
}

/// Parses a file that must be valid.
///
/// # Errors
///
/// `InvalidProgram`, with the first finding as its message and the rest in its log. Each finding
/// starts with `name`.
pub fn parse_valid<'a>(name: &str, ptx: &'a [u8], bodies: Bodies) -> Result<(Module, Source<'a>)> {
    let source = Source::new(ptx)
        .map_err(|diagnostic| invalid_program(name, [diagnostic.into_file_error()]))?;
    let (module, errors) = parse::parse(&source.text, bodies);
    if !errors.is_empty() {
        let bugs = errors.into_iter().map(|error| source.to_bug(&module, error));
        return Err(invalid_program(name, bugs));
    }
    Ok((module, source))
}

fn invalid_program(name: &str, bugs: impl IntoIterator<Item = PtxBug>) -> BackendError {
    let mut text = String::new();
    for bug in bugs {
        let instruction = bug.instruction.replace(char::is_control, " ");
        text += &format!("{name}:{bug}\n    {instruction}\n");
    }
    let (message, log) = text.split_once('\n').unwrap_or_default();
    BackendError::new(ErrorKind::InvalidProgram, message).with_log(log)
}
