//! Findings as rustc shows its own.

use std::io::stdout;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use hal_ptx::{Category, PtxBug, PtxBugClass, Severity};

use super::{Checked, counted, kernels_and_functions, partly_analysed};
use crate::failure::Result;
use crate::output::print;

/// A trimmed line, indented again so that the renderer counts the right column.
fn excerpt(instruction: &str, highlight: &Range<usize>, column: usize) -> (String, Range<usize>) {
    const MAX_INDENT: usize = 1 << 16;
    let indent =
        column.saturating_sub(1 + instruction[..highlight.start].chars().count()).min(MAX_INDENT);
    (" ".repeat(indent) + instruction, indent + highlight.start..indent + highlight.end)
}

/// A finding, in colour if `stream` takes that.
pub(crate) fn render(stream: &impl RawStream, path: &str, bug: &PtxBug) -> String {
    let is_coloured = AutoStream::choice(stream) != ColorChoice::Never;
    let renderer = if is_coloured { Renderer::styled() } else { Renderer::plain() };
    let level = match bug.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        _ => Level::NOTE,
    };
    let mut main = Group::with_title(level.primary_title(&bug.message).id(bug.class.rule()));
    if bug.line == 0 {
        return renderer.render(&[main.element(annotate_snippets::Origin::path(path))]);
    }
    let (text, highlight) = excerpt(&bug.instruction, &bug.highlight, bug.column);
    let source = bug.source.as_ref().map(|source| format!("from {source}"));
    let annotation = AnnotationKind::Primary.span(highlight).label(source);
    main =
        main.element(Snippet::source(text).path(path).line_start(bug.line).annotation(annotation));
    for related in &bug.related {
        let (text, highlight) = excerpt(&related.instruction, &related.highlight, related.column);
        let source =
            related.source.as_ref().map_or(String::new(), |source| format!(", from {source}"));
        let annotation =
            AnnotationKind::Context.span(highlight).label(format!("{}{source}", related.message));
        main = main.element(
            Snippet::source(text).path(path).line_start(related.line).annotation(annotation),
        );
    }
    if let Some(kernel) = bug.kernel.as_ref().filter(|_| bug.class.category() != Category::Invalid)
    {
        main = main.element(Level::NOTE.message(format!("in `{kernel}`")));
    }
    renderer.render(&[main])
}

pub(super) fn print_file(file: &Checked, only: Option<Category>) -> Result<()> {
    for bug in &file.result.bugs {
        print(format_args!("{}\n", render(&stdout(), &file.path, bug)))?;
    }
    let is_invalid = file.result.bugs.iter().any(|bug| bug.class.category() == Category::Invalid);
    for kernel in file.reports().filter(|_| !is_invalid && only != Some(Category::Invalid)) {
        if let Some(why) = &kernel.not_analysed {
            print(format_args!("{}: `{}` was not fully analysed: {why}", file.path, kernel.name))?;
        }
    }
    Ok(())
}

pub(super) fn summary(files: &[Checked], only: Option<Category>) -> String {
    let kernels = || files.iter().flat_map(|file| &file.result.kernels);
    let functions = || files.iter().flat_map(|file| &file.result.functions);
    let mut parts: Vec<_> =
        [(Severity::Error, "error"), (Severity::Warning, "warning"), (Severity::Note, "note")]
            .into_iter()
            .map(|(severity, noun)| {
                (
                    files
                        .iter()
                        .flat_map(|file| &file.result.bugs)
                        .filter(|bug| bug.severity == severity)
                        .count(),
                    noun,
                )
            })
            .filter(|&(count, _)| count > 0)
            .map(|(count, noun)| counted(count, noun))
            .collect();
    if parts.is_empty() {
        parts.push("no findings".to_owned());
    }
    if let Some(partial) = partly_analysed(files).filter(|_| only != Some(Category::Invalid)) {
        parts.push(format!("{partial} not fully analysed"));
    }
    let guessed = kernels().filter(|kernel| kernel.is_block_guessed).count();
    let guessed_functions = functions().filter(|function| function.is_block_guessed).count();
    if guessed + guessed_functions > 0 {
        let guessed = kernels_and_functions(guessed, guessed_functions);
        parts.push(format!("block size guessed for {guessed} (see --block)"));
    }
    format!(
        "checked {} in {}: {}",
        kernels_and_functions(kernels().count(), functions().count()),
        counted(files.len(), "file"),
        parts.join(", ")
    )
}

pub(super) fn explanation(class: PtxBugClass) -> String {
    let page = class.explain();
    format!(
        "{} ({}): {}\n\n{}\n\nFaulty:\n\n```ptx\n{}```\n\nMended:\n\n```ptx\n{}```",
        class.rule(),
        class.category(),
        class.summary(),
        page.text,
        page.faulty,
        page.mended,
    )
}
