//! The text of each file, and places in it.

use std::ops::Range;

use hal_core::{BackendError, Result};
use hal_ir::Location;

/// The limit is on all the files of a module together.
pub(crate) const MAX_SOURCE_BYTES: usize = 4 << 20;

/// The position of a file in [`Sources`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct FileId(pub(crate) u32);

impl FileId {
    /// The file that the user named, from which the others are imported.
    pub(crate) const ROOT: Self = Self(0);

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// A range of bytes in a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Span {
    pub(crate) file: FileId,
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Span {
    /// The span from the start of this one to the end of a later one.
    pub(crate) fn to(self, last: Self) -> Self {
        Self { end: last.end, ..self }
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

pub(crate) struct File {
    /// What messages call it.
    pub(crate) name: String,
    pub(crate) text: String,
    line_starts: Vec<u32>,
}

#[derive(Default)]
pub(crate) struct Sources {
    files: Vec<File>,
    bytes: usize,
}

impl Sources {
    pub(crate) fn add(&mut self, name: &str, text: &str) -> Result<FileId> {
        self.bytes += text.len();
        if self.bytes > MAX_SOURCE_BYTES {
            let imports = if self.files.is_empty() { "" } else { " and the files before it" };
            return Err(BackendError::over_limit(
                &format!("the size of {name}{imports} in bytes"),
                "WGSL source",
                self.bytes as u64,
                MAX_SOURCE_BYTES as u64,
            ));
        }
        // A lone CR ends a line in WGSL, so it must in the line numbers too.
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let later_lines = text.match_indices('\n').map(|(end, _)| end as u32 + 1);
        let line_starts = [0].into_iter().chain(later_lines).collect();
        self.files.push(File { name: name.to_owned(), text, line_starts });
        Ok(FileId(self.files.len() as u32 - 1))
    }

    pub(crate) fn files(&self) -> &[File] {
        &self.files
    }

    pub(crate) fn file(&self, id: FileId) -> &File {
        &self.files[id.index()]
    }

    pub(crate) fn text(&self, span: Span) -> &str {
        &self.file(span.file).text[span.range()]
    }

    pub(crate) fn locate(&self, span: Span) -> Location {
        let line = self.file(span.file).line_starts.partition_point(|&start| start <= span.start);
        Location { file: span.file.0, line: line as u32 }
    }

    /// Where a span starts, as `name:line:column`.
    pub(crate) fn place(&self, span: Span) -> String {
        let file = self.file(span.file);
        let line = self.locate(span).line;
        let line_start = file.line_starts[line as usize - 1];
        let column = self.text(Span { start: line_start, end: span.start, ..span }).chars().count();
        format!("{}:{line}:{}", file.name, column + 1)
    }
}
