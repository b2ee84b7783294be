//! Telling a sanitizer of the accesses that are out of bounds, which are otherwise dropped in silence.

use hal_ir::{BoundsReport, Compute, Control, Emit, Op, Scalar, Statement, Value};

use super::Lowering;
use super::path::{Bounds, Path};

/// A longer expression is cut short in a report.
const MAX_QUOTED_CHARS: usize = 60;

/// What a thread does with a place.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Verb {
    Reads,
    Writes,
    Evaluates,
}

impl Lowering<'_> {
    /// Reports the access that is being lowered, if an index on its path is out of range.
    pub(super) fn report_path(&mut self, verb: Verb, path: &Path) {
        if let Some((guard, bounds)) = path.guard.zip(path.failed) {
            self.report_unless(guard, verb, bounds);
        }
    }

    /// The same for an index into a value that has no path.
    pub(super) fn report_index(&mut self, bounds: Bounds) {
        if self.builder.target.reports_bounds {
            let is_inside = self.builder.less(bounds.index, bounds.length);
            self.report_unless(is_inside, Verb::Evaluates, bounds);
        }
    }

    fn report_unless(&mut self, is_inside: Value, verb: Verb, bounds: Bounds) {
        let Some(is_asked_for) = self.is_asked_for.filter(|_| is_inside != Value::bool(true))
        else {
            return;
        };
        let report = BoundsReport {
            operands: [bounds.index, bounds.length],
            action: format!("{verb} `{}`", excerpt(self.sources.text(self.span))),
            location: self.builder.location,
        };
        let is_outside = self.builder.unary(Op::Not, is_inside);
        let is_asked_for = self.builder.value_of(is_asked_for, Scalar::Bool);
        let condition = self.builder.and(is_outside, is_asked_for);
        self.builder.when(condition, |builder| builder.push(Statement::Report(report)));
    }
}

/// The start of some source, on one line.
fn excerpt(text: &str) -> String {
    let end = text.char_indices().nth(MAX_QUOTED_CHARS).map_or(text.len(), |(end, _)| end);
    let words: Vec<_> = text[..end].split_whitespace().collect();
    words.join(" ") + if end < text.len() { "…" } else { "" }
}
