//! The user's text, and errors that point into it.

use std::error::Error;
use std::ops::Range;

use codespan_reporting::diagnostic::{Diagnostic, Label};
use codespan_reporting::files::SimpleFile;
use codespan_reporting::term::{self, Chars, Config};
use hal_core::{BackendError, ErrorKind, Result};
use hal_ir::Location;
use naga::valid::ValidationError;
use naga::{Span, WithSpan};

const MAX_SOURCE_BYTES: usize = 4 << 20;

/// What naga reads before the user's text, so that `f64` needs no directive of naga's own.
pub(super) const PRELUDE: &str = "enable wgpu_f64;";

pub(crate) struct Source {
    pub(crate) name: String,
    pub(super) text: String,
}

/// Finds the line of a span.
pub(crate) struct Lines<'a> {
    source: &'a Source,
    ends: Vec<usize>,
}

impl Lines<'_> {
    pub(crate) fn locate(&self, span: Span) -> Option<Location> {
        let Range { start, end } = span.to_range()?;
        let in_text = self.source.range(span)?.start;
        let line = self.ends.partition_point(|&end| end < in_text) + 1;
        Some(Location { line: line as u32, start: start as u32, end: end as u32 })
    }
}

impl Source {
    pub(super) fn new(name: &str, text: &str) -> Result<Self> {
        if text.len() > MAX_SOURCE_BYTES {
            let what = format!("the size of {name} in bytes");
            return Err(BackendError::over_limit(
                &what,
                "WGSL source",
                text.len() as u64,
                MAX_SOURCE_BYTES as u64,
            ));
        }
        // A lone CR ends a line in WGSL, so it must in the line numbers too.
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        Ok(Self { name: name.to_owned(), text })
    }

    pub(crate) fn lines(&self) -> Lines<'_> {
        Lines { source: self, ends: self.text.match_indices('\n').map(|(end, _)| end).collect() }
    }

    /// The part of the user's text that a span of naga's covers.
    fn range(&self, span: Span) -> Option<Range<usize>> {
        let range = span.to_range()?;
        let in_text = |at: usize| self.text.floor_char_boundary(at.saturating_sub(PRELUDE.len()));
        Some(in_text(range.start)..in_text(range.end))
    }

    /// An error at a span of naga's.
    pub(crate) fn error(&self, kind: ErrorKind, span: Span, message: &str) -> BackendError {
        self.report(kind, message, self.range(span).map(|range| (range, String::new())), Vec::new())
    }

    /// An error at a place that [`Lines::locate`] gave.
    pub(crate) fn error_at(
        &self,
        kind: ErrorKind,
        location: Location,
        message: &str,
    ) -> BackendError {
        self.error(kind, Span::new(location.start, location.end), message)
    }

    /// An error whose message starts with the place of its first label.
    pub(super) fn report(
        &self,
        kind: ErrorKind,
        message: &str,
        labels: impl IntoIterator<Item = (Range<usize>, String)>,
        notes: Vec<String>,
    ) -> BackendError {
        /// Quoting a generated line of any length would bury the message.
        const MAX_LOG_BYTES: usize = 4096;

        let labels: Vec<_> = labels
            .into_iter()
            .map(|(range, text)| Label::primary((), range).with_message(text))
            .collect();
        let place = labels.first().map_or(String::new(), |label| {
            let before = &self.text[..label.range.start];
            let column = before.chars().rev().take_while(|&letter| letter != '\n').count() + 1;
            format!(":{}:{column}", before.matches('\n').count() + 1)
        });
        let diagnostic =
            Diagnostic::error().with_message(message).with_labels(labels).with_notes(notes);
        let config = Config { chars: Chars::ascii(), ..Config::default() };
        let mut log =
            term::emit_into_string(&config, &SimpleFile::new(&self.name, &self.text), &diagnostic)
                .unwrap_or_default();
        log.truncate(log.floor_char_boundary(MAX_LOG_BYTES));
        // The log's first line only repeats the message.
        let log = log.split_once('\n').map_or("", |(_, rest)| rest);
        BackendError::new(kind, format!("{}{place}: {message}", self.name)).with_log(log)
    }

    pub(super) fn parse_error(&self, error: &naga::front::wgsl::ParseError) -> BackendError {
        let labels =
            error.labels().filter_map(|(span, text)| Some((self.range(span)?, text.to_owned())));
        self.report(
            ErrorKind::InvalidProgram,
            error.message(),
            labels,
            error.notes().map(str::to_owned).collect(),
        )
    }

    /// naga goes from the function to the fault; people want the fault first.
    pub(super) fn validation_error(&self, error: &WithSpan<ValidationError>) -> BackendError {
        let outermost: &dyn Error = error.as_inner();
        let mut causes: Vec<_> = std::iter::successors(Some(outermost), |&cause| cause.source())
            .map(ToString::to_string)
            .collect();
        let message = causes.pop().unwrap_or_default();
        causes.reverse();
        let ranges = error.spans().filter_map(|(span, _)| self.range(*span));
        let narrowest = ranges.min_by_key(|range| range.len()).map(|range| (range, String::new()));
        self.report(ErrorKind::InvalidProgram, &message, narrowest, causes)
    }
}
