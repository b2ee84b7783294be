//! Reads the `.forms` files. The rows of an instruction are parsed when a module first uses it.
//!
//! A line is a comment (`#`), a definition, or a row:
//!
//! ```text
//! let NAME = TEXT
//! HEAD MODIFIER… : OPERAND…
//! ```
//!
//! - `$NAME` stands for its text. A name that is defined several times makes a row for each text.
//! - `HEAD` is the components that must come first, with `|` between alternatives.
//! - A modifier is `a|b`, or `[a|b]` if it is optional. One that ends in `*` stands for all that
//!   start so, and `...` admits any others.
//! - `@VERSION/TARGETS` is a [`Requirement`] of what it is attached to, or of the whole row if it
//!   stands alone.
//! - Each operand is a [`Slot`](super::slot::Slot).
//!
//! For example, this row admits `bfind.shiftamt.s64` from PTX 2.0 and sm_20 on, with a `.u32`
//! destination and one `.s64` source:
//!
//! ```text
//! bfind [shiftamt] u32|u64|s32|s64 : d:u32 a @2.0/20
//! ```

use std::sync::{LazyLock, OnceLock};

use foldhash::HashMap;

use super::requirement::Requirement;
use super::row::{Choice, Pattern, Row};

const FILES: [&str; 4] = [
    include_str!("arithmetic.forms"),
    include_str!("memory.forms"),
    include_str!("control.forms"),
    include_str!("matrix.forms"),
];

/// The texts of each name that one file defines.
type Definitions = HashMap<&'static str, Vec<&'static str>>;

#[derive(Clone, Copy, PartialEq)]
struct Line {
    /// An index into [`FILES`].
    file: usize,
    text: &'static str,
}

/// The lines whose heads have one stem.
#[derive(Default)]
struct Entry {
    lines: Vec<Line>,
    rows: OnceLock<Vec<Row>>,
}

#[derive(Default)]
struct Table {
    definitions: [Definitions; FILES.len()],
    by_stem: HashMap<&'static str, Entry>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table::default();
    for (file, contents) in FILES.into_iter().enumerate() {
        for text in contents.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            table.add(Line { file, text });
        }
    }
    table
});

impl Table {
    fn add(&mut self, line: Line) {
        let definition = line.text.strip_prefix("let ").and_then(|rest| rest.split_once(" ="));
        if let Some((name, text)) = definition {
            self.definitions[line.file].entry(name).or_default().push(text.trim_start());
            return;
        }
        let heads = line.text.split(' ').next().unwrap_or_default();
        for stem in heads.split('|').filter_map(|head| head.split(['.', '@']).next()) {
            let lines = &mut self.by_stem.entry(stem).or_default().lines;
            if lines.last() != Some(&line) {
                lines.push(line);
            }
        }
    }
}

/// The rows of all the instructions whose mnemonics start with the component `stem`.
pub(super) fn rows(stem: &str) -> &'static [Row] {
    let Some(entry) = TABLE.by_stem.get(stem) else { return &[] };
    entry.rows.get_or_init(|| expanded_lines(entry).filter_map(|line| parse_row(&line)).collect())
}

/// Every stem that has rows.
pub(super) fn stems() -> impl Iterator<Item = &'static str> {
    TABLE.by_stem.keys().copied()
}

fn expanded_lines(entry: &Entry) -> impl Iterator<Item = String> {
    entry.lines.iter().flat_map(|line| expand(line.text.to_owned(), &TABLE.definitions[line.file]))
}

/// Replaces each `$NAME`, and gives one line for each combination of their texts.
fn expand(line: String, definitions: &Definitions) -> Vec<String> {
    let Some((before, rest)) = line.split_once('$') else { return vec![line] };
    let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len());
    let (name, after) = rest.split_at(end);
    // An unknown name becomes a malformed requirement, so that the test below fails on its line.
    let texts = definitions.get(name).map_or(&["@?"][..], Vec::as_slice);
    texts.iter().flat_map(|text| expand(format!("{before}{text}{after}"), definitions)).collect()
}

fn parse_patterns(alternatives: &str) -> Option<Vec<Pattern>> {
    let parse = |alternative: &str| {
        let (text, requirement) = alternative.split_once('@').unwrap_or((alternative, ""));
        Some(Pattern { text: text.to_owned(), requirement: Requirement::parse(requirement)? })
    };
    alternatives.split('|').map(parse).collect()
}

fn parse_row(line: &str) -> Option<Row> {
    let mut tokens = line.split_whitespace();
    let mut row = Row { heads: parse_patterns(tokens.next()?)?, ..Row::default() };
    let mut is_in_operands = false;
    for token in tokens {
        if let Some(requirement) = token.strip_prefix('@') {
            row.requirements.push(Requirement::parse(requirement)?);
        } else if token == ":" {
            is_in_operands = true;
        } else if is_in_operands {
            row.operands.push(token.to_owned());
        } else if token == "..." {
            row.is_open = true;
        } else {
            let optional = token.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
            let patterns = parse_patterns(optional.unwrap_or(token))?;
            row.choices.push(Choice { patterns, is_optional: optional.is_some() });
        }
    }
    is_in_operands.then_some(row)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forms::slot::operand_lists;
    use crate::ir::Form;

    #[test]
    fn every_row_is_well_formed_and_matches_its_own_first_mnemonic() {
        for line in TABLE.by_stem.values().flat_map(expanded_lines) {
            let row = parse_row(&line).unwrap_or_else(|| panic!("cannot read `{line}`"));
            let mut mnemonic = row.heads[0].text.clone();
            for choice in &row.choices {
                mnemonic += ".";
                mnemonic += &choice.patterns[0].text.replace("nNk", "n8k");
            }
            let is_exact = row.compare(&mnemonic).is_some_and(|comparison| comparison.is_exact());
            assert!(is_exact, "{mnemonic} against `{line}`");
            assert!(operand_lists(&row.operands, &Form::new(&mnemonic)).is_some(), "`{line}`");
        }
    }
}
