//! Errors and warnings, and how they are shown in their source.

use codespan_reporting::diagnostic::{self as codespan, Label};
use codespan_reporting::files::SimpleFiles;
use codespan_reporting::term::{self, Chars, Config};
use hal_core::{BackendError, ErrorKind};

use crate::source::{Sources, Span};

/// How many errors, and how many warnings, are shown for one module.
const MAX_DIAGNOSTICS: usize = 20;
/// Quoting a generated line of any length would bury the message.
const MAX_EXCERPT_BYTES: usize = 4096;
/// Names beyond this length get no suggestion, since comparing them takes quadratic time.
const MAX_SUGGESTED_BYTES: usize = 64;

pub(crate) type Checked<T = ()> = Result<T, Diagnostic>;

/// What a `diagnostic` filter can make of a rule, from the least to the most severe.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString, strum::VariantNames,
)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Severity {
    Off,
    Info,
    Warning,
    Error,
}

#[derive(Debug)]
struct Details {
    severity: Severity,
    kind: ErrorKind,
    span: Span,
    message: String,
    labels: Vec<(Span, String)>,
    notes: Vec<String>,
}

/// It is boxed because it is the error of every deeply recursive function.
#[derive(Debug)]
#[must_use]
pub(crate) struct Diagnostic(Box<Details>);

/// The source is not valid.
pub(crate) fn error(span: Span, message: impl Into<String>) -> Diagnostic {
    Diagnostic(Box::new(Details {
        severity: Severity::Error,
        kind: ErrorKind::InvalidProgram,
        span,
        message: message.into(),
        labels: Vec::new(),
        notes: Vec::new(),
    }))
}

/// The source passes one of the compiler's limits.
pub(crate) fn over_limit(span: Span, message: impl Into<String>) -> Diagnostic {
    error(span, message).with_kind(ErrorKind::ResourceLimit)
}

/// Gives an error unless a rule holds.
pub(crate) fn ensure(holds: bool, span: Span, message: &str) -> Checked {
    if holds { Ok(()) } else { Err(error(span, message)) }
}

impl Diagnostic {
    /// A failure that only follows from an error that has been reported, and so is not shown.
    pub(crate) fn follow_up() -> Self {
        error(Span::default(), "").with_severity(Severity::Off)
    }

    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    pub(crate) fn with_severity(mut self, severity: Severity) -> Self {
        self.0.severity = severity;
        self
    }

    pub(crate) fn label(mut self, span: Span, text: impl Into<String>) -> Self {
        self.0.labels.push((span, text.into()));
        self
    }

    pub(crate) fn help(mut self, text: impl AsRef<str>) -> Self {
        self.0.notes.push(format!("help: {}", text.as_ref()));
        self
    }

    /// Suggests the candidate that `name` is most likely a misspelling of, if any is near enough.
    pub(crate) fn suggest<'a>(
        self,
        name: &str,
        candidates: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        if name.len() > MAX_SUGGESTED_BYTES {
            return self;
        }
        let max_edits = (name.len() / 3).max(1);
        let lower_case = name.to_lowercase();
        let nearest = candidates
            .into_iter()
            .filter(|&it| it != name && it.len().abs_diff(name.len()) <= max_edits)
            .map(|it| (strsim::osa_distance(&lower_case, &it.to_lowercase()), it))
            .filter(|&(edits, _)| edits <= max_edits && edits < name.len())
            .min_by_key(|&(edits, _)| edits);
        match nearest {
            Some((_, nearest)) => self.help(format!("did you mean `{nearest}`?")),
            None => self,
        }
    }

    fn headline(&self, sources: &Sources) -> String {
        let message = &self.0.message;
        let message = &message[..message.floor_char_boundary(MAX_EXCERPT_BYTES)];
        format!("{}: {message}", sources.place(self.0.span))
    }

    /// The source around it, with its labels and notes.
    fn excerpt(&self, sources: &Sources) -> String {
        let Details { span, labels, notes, .. } = &*self.0;
        let mut files = SimpleFiles::new();
        for file in sources.files() {
            files.add(&file.name, &file.text);
        }
        let mut primary = Label::primary(span.file.index(), span.range());
        let mut secondaries = Vec::new();
        for (place, text) in labels {
            if place == span && primary.message.is_empty() {
                primary.message.clone_from(text);
            } else {
                secondaries
                    .push(Label::secondary(place.file.index(), place.range()).with_message(text));
            }
        }
        let diagnostic = codespan::Diagnostic::error()
            .with_label(primary)
            .with_labels(secondaries)
            .with_notes(notes.clone());
        let config = Config { chars: Chars::ascii(), ..Config::default() };
        let text = term::emit_into_string(&config, &files, &diagnostic).unwrap_or_default();
        // The first line is a heading, which the headline replaces.
        let text = text.split_once('\n').map_or("", |(_, rest)| rest).trim_end();
        text[..text.floor_char_boundary(MAX_EXCERPT_BYTES)].to_owned()
    }

    fn render(&self, sources: &Sources) -> String {
        format!("{}\n{}", self.headline(sources), self.excerpt(sources))
    }

    pub(crate) fn to_error(&self, sources: &Sources) -> BackendError {
        BackendError::new(self.0.kind, self.headline(sources)).with_log(self.excerpt(sources))
    }
}

/// All that has been found wrong with a module.
#[derive(Default)]
pub(crate) struct Diagnostics {
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
}

impl Diagnostics {
    pub(crate) fn report(&mut self, diagnostic: Diagnostic) {
        let list = match diagnostic.0.severity {
            Severity::Error => &mut self.errors,
            Severity::Warning | Severity::Info => &mut self.warnings,
            Severity::Off => return,
        };
        if list.len() < MAX_DIAGNOSTICS {
            list.push(diagnostic);
        }
    }

    /// Reports a failure, so that the work can go on and find further ones.
    pub(crate) fn recover<T>(&mut self, outcome: Checked<T>) -> Option<T> {
        outcome.map_err(|diagnostic| self.report(diagnostic)).ok()
    }

    /// Whether looking for further errors is pointless, because there are enough or a limit was passed.
    pub(crate) fn is_full(&self) -> bool {
        self.errors.len() == MAX_DIAGNOSTICS
            || self.errors.last().is_some_and(|last| last.0.kind == ErrorKind::ResourceLimit)
    }

    /// Fails if there are errors. The message is that of the first in the source, and the log shows them all.
    pub(crate) fn check(&mut self, sources: &Sources) -> hal_core::Result<()> {
        self.errors.sort_by_key(|error| (error.0.span.file.0, error.0.span.start));
        let Some((first, others)) = self.errors.split_first() else { return Ok(()) };
        let mut log = first.excerpt(sources);
        for other in others {
            log += &format!("\n\nerror: {}", other.render(sources));
        }
        Err(first.to_error(sources).with_log(log))
    }

    pub(crate) fn warnings(&self, sources: &Sources) -> Vec<String> {
        self.warnings.iter().map(|warning| warning.render(sources)).collect()
    }
}
