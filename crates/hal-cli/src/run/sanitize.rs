//! What is particular to the embedded device: its sanitizer, and showing what it found.

use std::io::stderr;
use std::ops::Range;

use hal_core::{Adapter, BackendError, Backends, Device};
use hal_ptx::SourceLine;
use hal_ptx_sim::SimOptions;

use crate::check::{counted, render};
use crate::failure::{Failure, Result};
use crate::output::note;
use crate::source::Source;

pub(super) fn adapter(id: Option<&str>) -> Result<Adapter> {
    let backends = Backends::new().with(SimOptions::new().sanitize());
    backends.adapter(id.unwrap_or("sim")).map_err(|_| {
        Failure::usage("--sanitize runs on the embedded device; give --device sim, or none")
    })
}

/// The line of WGSL that some PTX came from, as a finding's line, column, text and highlight.
fn in_wgsl(text: &str, source: Option<SourceLine>) -> (usize, usize, String, Range<usize>) {
    let number = source.map_or(0, |source| source.line);
    let line = text.split('\n').nth(number.wrapping_sub(1)).unwrap_or_default();
    let indent = line.chars().take_while(|letter| letter.is_whitespace()).count();
    (number, indent + 1, line.trim().to_owned(), 0..line.trim().len())
}

/// Shows the findings behind an error as `hal check` does, if there are any.
pub(super) fn explain(error: BackendError, device: &Device, source: &Source) -> Failure {
    let mut bugs = hal_ptx_sim::findings(device).unwrap_or_default();
    if bugs.is_empty() {
        return Failure::of_request(error);
    }
    if let (Ok(None), Ok(text)) = (source.format(), source.text()) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        for bug in &mut bugs {
            (bug.line, bug.column, bug.instruction, bug.highlight) =
                in_wgsl(&text, bug.source.take());
            for it in &mut bug.related {
                (it.line, it.column, it.instruction, it.highlight) =
                    in_wgsl(&text, it.source.take());
            }
        }
    }
    let path = source.file.display().to_string();
    for bug in &bugs {
        note(format_args!("{}\n", render(&stderr(), &path, bug)));
    }
    Failure::fault(format_args!("the kernel has {}", counted(bugs.len(), "fault")))
}
