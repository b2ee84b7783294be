//! The table of instruction forms: which mnemonics exist, and what each takes and needs.

mod counts;
mod requirement;
mod row;
mod slot;
mod table;

pub(crate) use counts::Count;
pub(crate) use requirement::Requirement;
pub(crate) use slot::{Allows, Kind, Layout, Slot, Values, is_compatible};

use crate::PtxBugClass;
use crate::finding::{Diagnostic, quoted};
use crate::ir::{Architecture, Form, Space, Type, Version};
use row::Fit;

/// No real mnemonic comes near this, and matching is not linear in it.
const MAX_SPELLING_BYTES: usize = 512;

/// A list of operands that a mnemonic may have.
#[derive(Clone, Debug)]
pub(crate) struct Usage {
    pub(crate) layout: Layout,
    /// Why the module's version or target rules it out.
    pub(crate) unmet: Option<String>,
    /// How many of the operands are written.
    pub(crate) written: u8,
}

/// The usages of a mnemonic, with those that the module may have first. There is at least one.
pub(crate) fn usages(
    form: &Form,
    version: Version,
    target: Architecture,
) -> Result<Vec<Usage>, Diagnostic> {
    let mnemonic = form.mnemonic.as_str();
    let first_word = mnemonic.split('.').next().unwrap_or_default();
    let rows = if mnemonic.len() <= MAX_SPELLING_BYTES { table::rows(first_word) } else { &[] };
    let fits = || rows.iter().filter_map(|row| Some((row, row.fit(mnemonic)?)));
    let mut usages = Vec::new();
    for (row, fit) in fits().filter(|(_, fit)| fit.is_exact()) {
        let of_row = row.requirements.iter().chain([&fit.head.requirement]);
        let unmet = (of_row.filter_map(|requirement| requirement.unmet(mnemonic, version, target)))
            .chain(fit.found.iter().filter_map(|(word, known)| {
                known.requirement.unmet(word, version, target).map(|why| why.replacen('`', "`.", 1))
            }))
            .next();
        let layouts = slot::layouts(&row.operands, form).into_iter().flatten();
        usages.extend(layouts.map(|layout| {
            let written = layout
                .slots
                .iter()
                .take_while(|slot| matches!(slot.kind, Kind::Written | Kind::Sink))
                .count() as u8;
            Usage { layout, unmet: unmet.clone(), written }
        }));
    }
    usages.sort_by_key(|usage| usage.unmet.is_some());
    if !usages.is_empty() {
        return Ok(usages);
    }
    if let Some(fault) = lacks_head(mnemonic, first_word) {
        return Err(fault);
    }
    let distance = |fit: &Fit| {
        let weight = |word: &str| if Type::from_word(word).is_some() { 3 } else { 2 };
        let missing = fit.missing.iter().map(|choice| weight(&choice.words[0].text));
        fit.surplus.iter().map(|word| weight(word)).chain(missing).sum::<usize>()
    };
    let mut near: Vec<_> = fits().filter(|(row, _)| !row.is_open).map(|(_, fit)| fit).collect();
    near.sort_by_key(distance);
    let least = near.first().map(distance);
    near.retain(|fit| Some(distance(fit)) == least);
    Err(if near.is_empty() { unknown(mnemonic, first_word) } else { misspelled(mnemonic, &near) })
}

/// A mnemonic such as `mul.u32`, which would do with another word right after its first.
fn lacks_head(mnemonic: &str, first_word: &str) -> Option<Diagnostic> {
    let rest =
        mnemonic.strip_prefix(first_word).filter(|_| mnemonic.len() <= MAX_SPELLING_BYTES)?;
    let mut wanted = Vec::new();
    for row in table::rows(first_word).iter().filter(|row| !row.is_open) {
        let seconds = row
            .heads
            .iter()
            .filter_map(|head| head.text.strip_prefix(first_word)?.strip_prefix('.'));
        wanted.extend(seconds.filter(|second| {
            row.fit(&format!("{first_word}.{second}{rest}")).is_some_and(|fit| fit.is_exact())
        }));
    }
    let message = |wanted| {
        format!(
            "{} needs {} right after `{first_word}`",
            quoted(mnemonic),
            alternatives(".", wanted)
        )
    };
    (!wanted.is_empty()).then(|| Diagnostic::new(PtxBugClass::Modifier, message(wanted)))
}

fn unknown(mnemonic: &str, first_word: &str) -> Diagnostic {
    let heads =
        table::rows(first_word).iter().flat_map(|row| &row.heads).map(|head| head.text.as_str());
    let mut heads: Vec<_> =
        heads.filter(|head| head.split('.').next() == Some(first_word)).collect();
    if heads.is_empty() {
        heads.extend(table::first_words().filter(|word| word.eq_ignore_ascii_case(first_word)));
    }
    let hint = if heads.is_empty() {
        String::new()
    } else {
        format!("; there is {}", alternatives("", heads))
    };
    Diagnostic::new(
        PtxBugClass::UnknownInstruction,
        format!("{} is not an instruction{hint}", quoted(mnemonic)),
    )
}

/// Says how a mnemonic differs from the rows that it comes nearest to.
fn misspelled(mnemonic: &str, near: &[Fit]) -> Diagnostic {
    let surplus = near[0].surplus.first().copied();
    let alike = near.iter().filter(|fit| fit.surplus.first().copied() == surplus);
    let wanted = alike.filter_map(|fit| fit.missing.first()).flat_map(|choice| &choice.words);
    let wanted: Vec<_> = wanted.map(|word| word.text.as_str()).collect();
    let class = match surplus.or(wanted.first().copied()).unwrap_or_default() {
        word if Type::from_word(word).is_some() => PtxBugClass::TypeMismatch,
        word if Space::from_modifier(word).is_some() => PtxBugClass::StateSpace,
        _ => PtxBugClass::Modifier,
    };
    let mnemonic = quoted(mnemonic);
    let message = match (surplus, wanted.is_empty()) {
        (Some(word), true) => format!("{mnemonic} cannot have `.{word}`"),
        (Some(word), false) => {
            format!("{mnemonic} cannot have `.{word}`; it takes {}", alternatives(".", wanted))
        }
        (None, _) => format!("{mnemonic} also needs {}", alternatives(".", wanted)),
    };
    Diagnostic::new(class, message)
}

fn alternatives(prefix: &str, words: Vec<&str>) -> String {
    const SHOWN: usize = 12;
    let mut unique = Vec::new();
    for word in words.into_iter().map(|word| format!("`{prefix}{word}`")) {
        if !unique.contains(&word) {
            unique.push(word);
        }
    }
    if unique.len() > SHOWN {
        unique.truncate(SHOWN);
        unique.push("another".to_owned());
    }
    match unique.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        _ => unique.concat(),
    }
}
