//! A file's text: what is done to it before parsing, and the lines and columns in it.

use std::borrow::Cow;
use std::sync::OnceLock;

use crate::PtxBugClass::{InvalidSyntax, Limit};
use crate::finding::{Diagnostic, Finding, Location};
use crate::ir::{Module, Span};
use crate::limits::MAX_SOURCE_BYTES;
use crate::{PtxBug, Related};

/// How much of a line is kept on each side of a finding's start.
const CONTEXT_BYTES: usize = 240;

#[derive(Debug)]
pub struct Source<'a> {
    pub text: Cow<'a, str>,
    line_ends: OnceLock<Vec<u32>>,
}

impl<'a> Source<'a> {
    /// Drops a byte-order mark and final NULs, takes a lone CR for a line end, and refuses what is not text.
    pub fn new(bytes: &'a [u8]) -> Result<Self, Diagnostic> {
        if bytes.len() > MAX_SOURCE_BYTES {
            return Err(Diagnostic::new(
                Limit,
                format!("the file is above the limit of {MAX_SOURCE_BYTES} bytes"),
            ));
        }
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let end = bytes
            .iter()
            .rposition(|&byte| byte != 0 && !byte.is_ascii_whitespace())
            .map_or(0, |last| last + 1);
        let bytes = &bytes[..memchr::memchr(0, &bytes[end..]).map_or(bytes.len(), |nul| end + nul)];
        if let Some(nul) = memchr::memchr(0, bytes) {
            let message = match bytes {
                [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=255, 0, 1..=255, 0, ..] => {
                    "the file is UTF-16: save it as ASCII or UTF-8".to_owned()
                }
                [0x7f, b'E', b'L', b'F', ..] | [0x50, 0xed, 0x55, 0xba, ..] => {
                    "the file is a compiled binary, not PTX: `cuobjdump -ptx` shows any PTX in it"
                        .to_owned()
                }
                _ => format!("the file is binary, not PTX text: byte {nul} is NUL"),
            };
            return Err(Diagnostic::new(InvalidSyntax, message));
        }
        // Checking is many times faster than a lossy copy's search.
        let mut text =
            str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
        // A CR ends a line by itself, unless it belongs to a CRLF or to a doubly converted CR CR LF.
        let is_alone =
            |at: usize| !matches!(text.as_bytes()[at + 1..], [b'\n', ..] | [b'\r', b'\n', ..]);
        if memchr::memchr_iter(b'\r', text.as_bytes()).any(is_alone) {
            text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n").into();
        }
        Ok(Self { text, line_ends: OnceLock::new() })
    }

    pub fn into_owned(self) -> Source<'static> {
        Source { text: self.text.into_owned().into(), line_ends: self.line_ends }
    }

    pub fn line_count(&self) -> usize {
        let unended = self.text.bytes().last().is_some_and(|last| last != b'\n');
        memchr::memchr_iter(b'\n', self.text.as_bytes()).count() + usize::from(unended)
    }

    fn line_ends(&self) -> &[u32] {
        self.line_ends.get_or_init(|| {
            memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|end| end as u32).collect()
        })
    }

    /// The line that `span` starts on, from 1.
    pub fn line(&self, span: Span) -> usize {
        self.line_ends().partition_point(|&end| end < span.start) + 1
    }

    pub fn slice(&self, span: Span) -> &str {
        &self.text[span.start as usize..span.end as usize]
    }

    fn locate(&self, module: &Module, location: Location, message: String) -> Related {
        let (text, ends) = (&*self.text, self.line_ends());
        let (line, at) = (self.line(location.span), location.span.start as usize);
        let line_start = line.checked_sub(2).map_or(0, |before| ends[before] as usize + 1);
        let line_end = ends.get(line - 1).map_or(text.len(), |&end| end as usize);
        let start = text.ceil_char_boundary(line_start.max(at.saturating_sub(CONTEXT_BYTES)));
        let end = text.floor_char_boundary(line_end.min(at + CONTEXT_BYTES));
        let (before, after) = (text[start..at].trim_start(), &text[at..end]);
        let instruction = format!("{before}{after}").trim_end().to_owned();
        let clamped = |offset: usize| instruction.floor_char_boundary(before.len() + offset);
        Related {
            message,
            line,
            // Further back than the excerpt, bytes stand for characters.
            column: start - line_start + text[start..at].chars().count() + 1,
            highlight: clamped(0)..clamped(location.span.end as usize - at),
            instruction,
            source: location.source_line(module),
        }
    }

    pub fn publish(&self, module: &Module, finding: Finding) -> PtxBug {
        let Finding {
            diagnostic: Diagnostic { class, message },
            severity,
            location,
            function,
            related,
        } = finding;
        let Related { message, line, column, instruction, highlight, source } =
            self.locate(module, location, message);
        let kernel =
            function.map(|id| &module.function(id).name).filter(|name| !name.is_empty()).cloned();
        let related = related
            .map(|(location, message)| self.locate(module, location, message))
            .into_iter()
            .collect();
        PtxBug {
            class,
            severity,
            message,
            kernel,
            line,
            column,
            instruction,
            highlight,
            source,
            related,
        }
    }
}
