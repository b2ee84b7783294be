//! Refuses a command line on which one file would overwrite another that is still wanted.

use std::path::PathBuf;

use super::argument::Arguments;
use crate::destination::Destination;
use crate::failure::{Failure, Result};

/// An output may replace an input, which is how data is changed in place, but nothing else.
pub(super) fn check(
    kernel_files: &[PathBuf],
    arguments: &Arguments,
    trace: Option<&Destination>,
) -> Result<()> {
    let mut earlier: Vec<(&str, &Destination)> = Vec::new();
    for (text, output) in arguments.outputs() {
        let destination = &output.destination;
        let refuse = |problem: &str| Err(Failure::usage(format_args!("`{text}`: {problem}")));
        if kernel_files.iter().any(|file| destination.overwrites(file)) {
            return refuse("it is saved to the kernel's own file");
        }
        // A stream takes one output after another.
        let is_spoilt = |other: &Destination| {
            destination.collides_with(other) && !(destination.is_stream() && other.is_stream())
        };
        if earlier.iter().any(|(_, other)| is_spoilt(other)) {
            return refuse("an earlier argument is saved to the same file");
        }
        let mut partial = arguments.files.iter().filter(|file| file.is_partial);
        if partial.any(|file| destination.overwrites(&file.path)) && !output.updates_archive() {
            return refuse(
                "only a part of that file is read, and saving to it would lose the rest",
            );
        }
        earlier.push((text, destination));
    }

    let Some(trace) = trace else { return Ok(()) };
    if let Some((text, _)) = earlier.iter().find(|(_, output)| trace.collides_with(output)) {
        return Err(Failure::usage(format_args!(
            "--trace and `{text}` are saved to the same file"
        )));
    }
    let mut inputs = arguments.files.iter().map(|file| &file.path).chain(kernel_files);
    match inputs.find(|input| trace.overwrites(input)) {
        Some(input) => Err(Failure::file(input, "it is an input, and --trace would overwrite it")),
        None => Ok(()),
    }
}
