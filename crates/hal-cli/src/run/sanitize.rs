//! What is particular to the embedded device: its sanitizer, and showing what it found.

use std::fs;
use std::io::stderr;
use std::ops::Range;
use std::path::Path;

use hal_core::{Adapter, BackendError, Backends, Device};
use hal_ptx::{PtxBug, Severity, SourceLine};
use hal_ptx_sim::SimOptions;

use crate::check::{counted, render};
use crate::failure::{Failure, Result};
use crate::output::note;
use crate::source::Source;

/// The embedded device with some options, which `flag` has asked for.
pub(super) fn adapter(id: Option<&str>, options: SimOptions, flag: &str) -> Result<Adapter> {
    Backends::new().with(options).adapter(id.unwrap_or("sim")).map_err(|_| {
        Failure::usage(format_args!(
            "{flag} runs on the embedded device; give --device sim, or none"
        ))
    })
}

/// The line of WGSL that some PTX came from, as a finding's line, column, text and highlight.
fn in_wgsl(source: Option<&SourceLine>) -> (usize, usize, String, Range<usize>) {
    let Some(SourceLine { file, line: number, .. }) = source else { return Default::default() };
    // Reading a pipe again would wait for ever.
    let text = Path::new(file).is_file().then(|| fs::read_to_string(file).ok()).flatten();
    let text = text.unwrap_or_default().replace("\r\n", "\n");
    let line = text.split(['\n', '\r']).nth(number.wrapping_sub(1)).unwrap_or_default();
    let indent = line.chars().take_while(|letter| letter.is_whitespace()).count();
    (*number, indent + 1, line.trim().to_owned(), 0..line.trim().len())
}

/// Moves a finding from the PTX to the WGSL, and returns the file that it is in. A related place in another
/// file is left to the message, which names it.
fn move_to_wgsl(bug: &mut PtxBug) -> Option<String> {
    let source = bug.source.take();
    let file = source.as_ref().map(|source| source.file.to_string());
    (bug.line, bug.column, bug.instruction, bug.highlight) = in_wgsl(source.as_ref());
    bug.related.retain(|it| it.source.as_ref().map(|source| &*source.file) == file.as_deref());
    for it in &mut bug.related {
        (it.line, it.column, it.instruction, it.highlight) = in_wgsl(it.source.take().as_ref());
    }
    file
}

/// Shows the device's findings as `hal check` does, and returns how many are errors.
pub(super) fn show_findings(device: &Device, source: &Source) -> usize {
    let mut bugs = hal_ptx_sim::findings(device).unwrap_or_default();
    let is_wgsl = matches!(source.format(), Ok(None));
    for bug in &mut bugs {
        let file = is_wgsl.then(|| move_to_wgsl(bug)).flatten();
        let file = file.unwrap_or_else(|| source.file.display().to_string());
        note(format_args!("{}\n", render(&stderr(), &file, bug)));
    }
    bugs.iter().filter(|bug| bug.severity == Severity::Error).count()
}

/// Shows the findings behind an error, if there are any.
pub(super) fn explain(error: BackendError, device: &Device, source: &Source) -> Failure {
    match show_findings(device, source) {
        0 => Failure::of_request(error),
        faults => Failure::fault(format_args!("the kernel has {}", counted(faults, "fault"))),
    }
}
