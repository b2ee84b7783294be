//! A file's text: how it is normalised before parsing, and the lines and columns in it.

use std::borrow::Cow;
use std::sync::OnceLock;

use crate::finding::{Diagnostic, Finding, Location};
use crate::ir::{Module, Span};
use crate::limits::MAX_SOURCE_BYTES;
use crate::report::PtxBugClass::{InvalidSyntax, Limit};
use crate::report::{PtxBug, Related};

/// How much of a long line is quoted on each side of a finding's start.
const EXCERPT_BYTES: usize = 240;

/// The text of a PTX file.
#[derive(Debug)]
pub struct Source<'a> {
    /// The normalised text, which every [`Span`] refers to.
    pub text: Cow<'a, str>,
    /// The offset of each line feed. Only a file with findings needs them.
    line_ends: OnceLock<Vec<u32>>,
}

impl<'a> Source<'a> {
    /// Drops a byte-order mark and final NULs, and takes a lone carriage return for a line's end.
    ///
    /// # Errors
    ///
    /// The file is too large, or is not text.
    pub fn new(bytes: &'a [u8]) -> Result<Self, Diagnostic> {
        if bytes.len() > MAX_SOURCE_BYTES {
            let message = format!("the file is above the limit of {MAX_SOURCE_BYTES} bytes");
            return Err(Diagnostic::new(Limit, message));
        }
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let bytes = without_final_nuls(bytes);
        if let Some(nul) = memchr::memchr(0, bytes) {
            return Err(Diagnostic::new(InvalidSyntax, describe_binary(bytes, nul)));
        }
        // `from_utf8` checks valid text many times faster than `from_utf8_lossy` does.
        let mut text = match str::from_utf8(bytes) {
            Ok(text) => Cow::Borrowed(text),
            Err(_) => String::from_utf8_lossy(bytes),
        };
        if has_lone_carriage_return(text.as_bytes()) {
            text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n").into();
        }
        Ok(Self { text, line_ends: OnceLock::new() })
    }

    /// The same source, with its own copy of the text.
    pub fn into_owned(self) -> Source<'static> {
        Source { text: self.text.into_owned().into(), line_ends: self.line_ends }
    }

    /// How many lines there are. The last one counts even if no line feed ends it.
    pub fn line_count(&self) -> usize {
        let is_last_unterminated = self.text.bytes().last().is_some_and(|last| last != b'\n');
        memchr::memchr_iter(b'\n', self.text.as_bytes()).count() + usize::from(is_last_unterminated)
    }

    /// The line that `span` starts on, from 1.
    pub fn line(&self, span: Span) -> usize {
        self.line_ends().partition_point(|&end| end < span.start) + 1
    }

    /// The text of `span`.
    pub fn slice(&self, span: Span) -> &str {
        &self.text[span.range()]
    }

    /// Gives a finding its line, its column and an excerpt.
    pub fn to_bug(&self, module: &Module, finding: Finding) -> PtxBug {
        let Diagnostic { class, message } = finding.diagnostic;
        let Related { message, line, column, instruction, highlight, source } =
            self.excerpt(module, finding.location, message);
        // A function has no name if the error is in its head.
        let function_name = finding.function.map(|id| &module.function(id).name);
        let related = finding.related.map(|(location, part)| self.excerpt(module, location, part));
        PtxBug {
            class,
            severity: finding.severity,
            message,
            kernel: function_name.filter(|name| !name.is_empty()).cloned(),
            line,
            column,
            instruction,
            highlight,
            source,
            related: related.into_iter().collect(),
        }
    }

    fn line_ends(&self) -> &[u32] {
        self.line_ends.get_or_init(|| {
            memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|end| end as u32).collect()
        })
    }

    fn excerpt(&self, module: &Module, location: Location, message: String) -> Related {
        let text = &*self.text;
        let span = location.span.range();
        let line = self.line(location.span);
        let line_ends = self.line_ends();
        let line_start = if line == 1 { 0 } else { line_ends[line - 2] as usize + 1 };
        let line_end = line_ends.get(line - 1).map_or(text.len(), |&end| end as usize);

        let start = line_start.max(span.start.saturating_sub(EXCERPT_BYTES));
        let start = text.ceil_char_boundary(start);
        let end = text.floor_char_boundary(line_end.min(span.start + EXCERPT_BYTES));
        let before = &text[start..span.start];
        // Characters are counted only within the excerpt. Before it, each byte counts as one.
        let column = start - line_start + before.chars().count() + 1;

        let before = before.trim_start();
        let instruction = format!("{before}{}", &text[span.start..end]).trim_end().to_owned();
        let highlight_start = instruction.floor_char_boundary(before.len());
        let highlight_end = instruction.floor_char_boundary(before.len() + span.len());
        Related {
            message,
            line,
            column,
            instruction,
            highlight: highlight_start..highlight_end,
            source: location.source_line(module),
        }
    }
}

/// Cuts a C string at its terminator, if only NULs and white space follow that.
fn without_final_nuls(bytes: &[u8]) -> &[u8] {
    let is_content = |&byte: &u8| byte != 0 && !byte.is_ascii_whitespace();
    let content_end = bytes.iter().rposition(is_content).map_or(0, |last| last + 1);
    match memchr::memchr(0, &bytes[content_end..]) {
        Some(nul) => &bytes[..content_end + nul],
        None => bytes,
    }
}

/// Says what a file with a NUL at offset `nul` probably is.
fn describe_binary(bytes: &[u8], nul: usize) -> String {
    match bytes {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=255, 0, 1..=255, 0, ..] => {
            "the file is UTF-16: save it as ASCII or UTF-8".to_owned()
        }
        // These are the magic numbers of a cubin and of a fat binary.
        [0x7f, b'E', b'L', b'F', ..] | [0x50, 0xed, 0x55, 0xba, ..] => {
            "the file is a compiled binary, not PTX: `cuobjdump -ptx` shows any PTX in it"
                .to_owned()
        }
        _ => format!("the file is binary, not PTX text: byte {nul} is NUL"),
    }
}

/// Whether some CR is neither part of a CR LF nor of the CR CR LF that converting twice leaves.
fn has_lone_carriage_return(bytes: &[u8]) -> bool {
    memchr::memchr_iter(b'\r', bytes)
        .any(|at| !matches!(bytes[at + 1..], [b'\n', ..] | [b'\r', b'\n', ..]))
}
