//! A valid module together with its text, for the crates that run it.

use hal_core::{BackendError, ErrorKind, Result};

use crate::finding::{Diagnostic, Finding, Location, about_file};
use crate::ir::{FunctionId, Module, Site};
use crate::parse::{self, Bodies};
use crate::source::Source;
use crate::{PtxBug, PtxBugClass, Severity, SourceLine};

pub struct Listing {
    pub module: Module,
    source: Source<'static>,
}

impl std::fmt::Debug for Listing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Listing").finish_non_exhaustive()
    }
}

/// The module, or `InvalidProgram` with the first finding as its message and the rest in its log.
pub fn read<'a>(name: &str, ptx: &'a [u8], bodies: Bodies) -> Result<(Module, Source<'a>)> {
    let refusal = |bugs: Vec<PtxBug>| {
        let quote = |it: &PtxBug| it.instruction.replace(char::is_control, " ");
        let all: String =
            bugs.iter().map(|it| format!("{name}:{it}\n    {}\n", quote(it))).collect();
        let (first, rest) = all.split_once('\n').unwrap_or_default();
        BackendError::new(ErrorKind::InvalidProgram, first).with_log(rest)
    };
    let source = Source::new(ptx).map_err(|fault| refusal(vec![about_file(fault)]))?;
    let (module, errors) = parse::parse(&source.text, bodies);
    if errors.is_empty() {
        return Ok((module, source));
    }
    Err(refusal(errors.into_iter().map(|error| source.publish(&module, error)).collect()))
}

impl Listing {
    pub fn new(name: &str, ptx: &[u8]) -> Result<Self> {
        read(name, ptx, Bodies::Keep)
            .map(|(module, source)| Self { module, source: source.into_owned() })
    }

    pub fn line(&self, span: crate::ir::Span) -> usize {
        self.source.line(span)
    }

    /// The instruction's line, and the line that it was compiled from.
    pub fn lines(&self, site: Site) -> (usize, Option<SourceLine>) {
        let place = Location::of(&self.module, site);
        (self.line(place.span), place.source_line(&self.module))
    }

    /// An error that running `kernel` has shown.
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
        self.source.publish(&self.module, finding)
    }
}
