//! Reads the `.forms` files, an instruction at a time as it is first met.
//!
//! A line is a comment (`#`), a definition, or a row:
//!
//! ```text
//! let NAME = TEXT
//! HEAD MODIFIER… : OPERAND…
//! ```
//!
//! `$NAME` stands for its text. A name defined several times makes a row for each definition.
//! `HEAD` is the words that must come first. A modifier is `a|b`, or `[a|b]` if it is optional; a
//! word ending in `*` stands for all that start so, and `...` admits any others. `@VERSION/TARGETS`
//! is a [`Requirement`] of the word it is attached to, or of the row if it stands alone. Operands
//! are described with [`Slot`](super::Slot).

use std::sync::{LazyLock, OnceLock};

use foldhash::HashMap;

use super::Requirement;
use super::row::{Choice, Row, Word};

const FILES: [&str; 4] = [
    include_str!("arithmetic.forms"),
    include_str!("memory.forms"),
    include_str!("control.forms"),
    include_str!("matrix.forms"),
];

type Definitions = HashMap<&'static str, Vec<&'static str>>;

#[derive(Default)]
struct Entry {
    /// With the index of their file.
    lines: Vec<(usize, &'static str)>,
    rows: OnceLock<Vec<Row>>,
}

#[derive(Default)]
struct Table {
    definitions: [Definitions; FILES.len()],
    by_first_word: HashMap<&'static str, Entry>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table::default();
    for (file, text) in FILES.into_iter().enumerate() {
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            if let Some((name, text)) =
                line.strip_prefix("let ").and_then(|rest| rest.split_once(" ="))
            {
                table.definitions[file].entry(name).or_default().push(text.trim_start());
                continue;
            }
            let heads = line.split(' ').take(1).flat_map(|heads| heads.split('|'));
            for word in heads.filter_map(|head| head.split(['.', '@']).next()) {
                let lines = &mut table.by_first_word.entry(word).or_default().lines;
                if lines.last() != Some(&(file, line)) {
                    lines.push((file, line));
                }
            }
        }
    }
    table
});

/// The rows of all instructions whose mnemonic starts with `word`.
pub(super) fn rows(word: &str) -> &'static [Row] {
    let Some(entry) = TABLE.by_first_word.get(word) else { return &[] };
    entry.rows.get_or_init(|| expanded(entry).filter_map(|line| parse_row(&line)).collect())
}

pub(super) fn first_words() -> impl Iterator<Item = &'static str> {
    TABLE.by_first_word.keys().copied()
}

fn expanded(entry: &Entry) -> impl Iterator<Item = String> {
    entry.lines.iter().flat_map(|&(file, line)| expand(line.to_owned(), &TABLE.definitions[file]))
}

fn expand(line: String, definitions: &Definitions) -> Vec<String> {
    let Some((before, rest)) = line.split_once('$') else { return vec![line] };
    let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len());
    let (name, after) = rest.split_at(end);
    // An unknown name is left in a form that no row parses.
    let texts = definitions.get(name).map_or(&["@?"][..], Vec::as_slice);
    texts.iter().flat_map(|text| expand(format!("{before}{text}{after}"), definitions)).collect()
}

fn parse_words(text: &str) -> Option<Vec<Word>> {
    let word = |text: &str| {
        let (text, requirement) = text.split_once('@').unwrap_or((text, ""));
        Some(Word { text: text.to_owned(), requirement: Requirement::parse(requirement)? })
    };
    text.split('|').map(word).collect()
}

fn parse_row(line: &str) -> Option<Row> {
    let mut tokens = line.split_whitespace();
    let mut row = Row { heads: parse_words(tokens.next()?)?, ..Row::default() };
    let mut in_operands = false;
    for token in tokens {
        if let Some(requirement) = token.strip_prefix('@') {
            row.requirements.push(Requirement::parse(requirement)?);
        } else if token == ":" {
            in_operands = true;
        } else if in_operands {
            row.operands.push(token.to_owned());
        } else if token == "..." {
            row.is_open = true;
        } else {
            let optional = token.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
            let words = parse_words(optional.unwrap_or(token))?;
            row.choices.push(Choice { words, is_optional: optional.is_some() });
        }
    }
    in_operands.then_some(row)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forms::slot;
    use crate::ir::Form;

    #[test]
    fn every_row_is_well_formed_and_matches_its_own_first_spelling() {
        for line in TABLE.by_first_word.values().flat_map(expanded) {
            let row = parse_row(&line).unwrap_or_else(|| panic!("cannot read `{line}`"));
            let words = row.choices.iter().map(|choice| &choice.words[0]);
            let words: Vec<_> =
                [&row.heads[0]].into_iter().chain(words).map(|word| &*word.text).collect();
            let mnemonic = words.join(".").replace("nNk", "n8k");
            assert!(
                row.fit(&mnemonic).is_some_and(|fit| fit.is_exact()),
                "{mnemonic} against `{line}`"
            );
            assert!(slot::layouts(&row.operands, &Form::new(&mnemonic)).is_some(), "`{line}`");
        }
    }
}
