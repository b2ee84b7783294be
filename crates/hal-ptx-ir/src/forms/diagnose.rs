//! What to say about a mnemonic that no row of the table has.

use super::row::{Comparison, Row};
use super::table;
use crate::finding::{Diagnostic, quoted};
use crate::ir::{Form, Space, Type};
use crate::report::PtxBugClass;

/// Says how the mnemonic differs from the rows that it comes nearest to.
pub(super) fn invalid_mnemonic(form: &Form) -> Diagnostic {
    if let Some(diagnostic) = incomplete_head(form) {
        return diagnostic;
    }
    let mut nearest: Vec<_> =
        closed_rows(form).filter_map(|row| row.compare(&form.mnemonic)).collect();
    let Some(least) = nearest.iter().map(distance).min() else { return unknown_instruction(form) };
    nearest.retain(|comparison| distance(comparison) == least);
    wrong_modifier(form, &nearest)
}

/// Says that there is no such instruction, and names those that start alike.
pub(super) fn unknown_instruction(form: &Form) -> Diagnostic {
    let stem = form.stem();
    let heads = table::rows(stem).iter().flat_map(|row| &row.heads).map(|head| head.text.as_str());
    let mut similar: Vec<_> = heads.filter(|head| head.split('.').next() == Some(stem)).collect();
    if similar.is_empty() {
        similar.extend(table::stems().filter(|known| known.eq_ignore_ascii_case(stem)));
    }
    let mut message = format!("{} is not an instruction", quoted(&form.mnemonic));
    if !similar.is_empty() {
        message += &format!("; there is {}", alternatives("", &similar));
    }
    Diagnostic::new(PtxBugClass::UnknownInstruction, message)
}

/// The rows of the mnemonic's stem that list all their modifiers, and so can be held up as a model.
fn closed_rows(form: &Form) -> impl Iterator<Item = &'static Row> + use<> {
    table::rows(form.stem()).iter().filter(|row| !row.is_open)
}

/// How far a mnemonic is from a row. A wrong type counts for more than another wrong modifier.
fn distance(comparison: &Comparison) -> usize {
    let missing = comparison.missing.iter().map(|choice| choice.patterns[0].text.as_str());
    let differences = comparison.surplus.iter().copied().chain(missing);
    differences.map(|component| if Type::from_keyword(component).is_some() { 3 } else { 2 }).sum()
}

/// Finds a mnemonic that only lacks a component right after its stem, as `mul.u32` lacks `.lo`.
fn incomplete_head(form: &Form) -> Option<Diagnostic> {
    let stem = form.stem();
    let rest = form.mnemonic.strip_prefix(stem)?;
    let mut completions = Vec::new();
    for row in closed_rows(form) {
        for head in &row.heads {
            let completion = head.text.strip_prefix(stem).and_then(|tail| tail.strip_prefix('.'));
            if let Some(completion) = completion
                && row.compare(&format!("{}{rest}", head.text)).is_some_and(|it| it.is_exact())
            {
                completions.push(completion);
            }
        }
    }
    if completions.is_empty() {
        return None;
    }
    let wanted = alternatives(".", &completions);
    let message = format!("{} needs {wanted} right after `{stem}`", quoted(&form.mnemonic));
    Some(Diagnostic::new(PtxBugClass::Modifier, message))
}

/// Names the first modifier that the nearest row cannot have, and the first that it still needs.
fn wrong_modifier(form: &Form, nearest: &[Comparison]) -> Diagnostic {
    let surplus = nearest[0].surplus.first().copied();
    let wanted: Vec<_> = nearest
        .iter()
        .filter(|comparison| comparison.surplus.first().copied() == surplus)
        .filter_map(|comparison| comparison.missing.first())
        .flat_map(|choice| &choice.patterns)
        .map(|pattern| pattern.text.as_str())
        .collect();
    let culprit = surplus.or(wanted.first().copied()).unwrap_or_default();
    let class = if Type::from_keyword(culprit).is_some() {
        PtxBugClass::TypeMismatch
    } else if Space::from_modifier(culprit).is_some() {
        PtxBugClass::StateSpace
    } else {
        PtxBugClass::Modifier
    };
    let mnemonic = quoted(&form.mnemonic);
    let choices = alternatives(".", &wanted);
    let message = match surplus {
        Some(surplus) if wanted.is_empty() => format!("{mnemonic} cannot have `.{surplus}`"),
        Some(surplus) => format!("{mnemonic} cannot have `.{surplus}`; it takes {choices}"),
        None => format!("{mnemonic} also needs {choices}"),
    };
    Diagnostic::new(class, message)
}

/// Lists the distinct names in prose, each after `prefix`: "`.a`, `.b` or `.c`".
fn alternatives(prefix: &str, names: &[&str]) -> String {
    const MAX_SHOWN: usize = 12;

    let mut distinct = Vec::new();
    for name in names.iter().map(|name| format!("`{prefix}{name}`")) {
        if !distinct.contains(&name) {
            distinct.push(name);
        }
    }
    if distinct.len() > MAX_SHOWN {
        distinct.truncate(MAX_SHOWN);
        distinct.push("another".to_owned());
    }
    match distinct.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        _ => distinct.concat(),
    }
}
