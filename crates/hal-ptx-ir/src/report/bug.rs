//! A finding as users see it.

use std::fmt;
use std::ops::Range;

use super::rule::PtxBugClass;

/// How sure and how serious a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Severity {
    /// It works, but slowly.
    Note,
    /// It misbehaves for some arguments, data or block sizes.
    Warning,
    /// The assembler refuses it, or it has been shown to misbehave.
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

/// The line that `.loc` says an instruction was compiled from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct SourceLine {
    /// The name that `.file` gives.
    pub file: String,
    /// The line in that file, from 1.
    pub line: usize,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// One finding.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PtxBug {
    /// The rule that is broken.
    pub class: PtxBugClass,
    /// How sure and how serious it is.
    pub severity: Severity,
    /// What is wrong. For a bug, this names the threads, the address and the lines.
    pub message: String,
    /// The kernel that shows it, or else the function that it is in.
    pub kernel: Option<String>,
    /// Its line, from 1. It is 0 for a finding about the whole file.
    pub line: usize,
    /// Its column in characters, from 1. It is 0 for a finding about the whole file.
    pub column: usize,
    /// The text of the line, trimmed, and cut short around the finding if it is very long.
    pub instruction: String,
    /// The bytes of `instruction` that the finding is about.
    pub highlight: Range<usize>,
    /// Where the instruction was compiled from.
    pub source: Option<SourceLine>,
    /// The other instructions involved, such as the other half of a race.
    pub related: Vec<Related>,
}

impl fmt::Display for PtxBug {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { line, column, severity, message, .. } = self;
        write!(f, "{line}:{column}: {severity}[{}]: {message}", self.class.rule())
    }
}

/// Another instruction that has a part in a [`PtxBug`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Related {
    /// What its part is.
    pub message: String,
    /// Its line, from 1.
    pub line: usize,
    /// Its column in characters, from 1.
    pub column: usize,
    /// The text of the line, trimmed, and cut short around the instruction if it is very long.
    pub instruction: String,
    /// The bytes of `instruction` that are the instruction itself.
    pub highlight: Range<usize>,
    /// Where the instruction was compiled from.
    pub source: Option<SourceLine>,
}
