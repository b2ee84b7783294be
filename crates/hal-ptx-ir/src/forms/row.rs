//! Matches a mnemonic against one row of the table.

use smallvec::SmallVec;

use super::Requirement;
use crate::ir::{Space, Type};

/// The assembler lets these be said twice.
const REPEATABLE: &[&str] =
    &["approx", "cc", "NaN", "relu", "sat", "satfinite", "shiftamt", "sync", "uni"];

/// It passes over these on any instruction.
const IGNORED: &[&str] = &[
    "pred",
    "texref",
    "samplerref",
    "surfref",
    "finite",
    "infinite",
    "number",
    "notanumber",
    "normal",
    "subnormal",
    "acc::f16",
    "acc::f32",
    "b8x16",
    "b6x16_p32",
    "b4x16_p64",
    "L1::32B",
    "global_address",
    "rank",
    "box_dim",
    "global_dim",
    "global_stride",
    "element_stride",
    "elemtype",
    "interleave_layout",
    "swizzle_mode",
    "swizzle_atomicity",
    "fill_mode",
];

#[derive(Debug)]
pub(super) struct Word {
    pub(super) text: String,
    pub(super) requirement: Requirement,
}

impl Word {
    fn matches(&self, word: &str) -> bool {
        let text = self.text.as_str();
        if text.as_bytes().first() != word.as_bytes().first() {
            return false;
        }
        if let Some(depth) = text.strip_prefix("m64nN") {
            let width = word.strip_prefix("m64n").and_then(|rest| rest.strip_suffix(depth));
            let width = width.and_then(|digits| digits.parse::<u32>().ok());
            return width.is_some_and(|width| (8..=256).contains(&width) && width % 8 == 0);
        }
        text == word || text.strip_suffix('*').is_some_and(|stem| word.starts_with(stem))
    }
}

/// A place for one modifier.
#[derive(Debug)]
pub(super) struct Choice {
    pub(super) words: Vec<Word>,
    pub(super) is_optional: bool,
}

#[derive(Debug, Default)]
pub(super) struct Row {
    /// Of two where one starts with the other, the longer comes later.
    pub(super) heads: Vec<Word>,
    pub(super) choices: Vec<Choice>,
    /// Whether it admits modifiers that it does not list.
    pub(super) is_open: bool,
    pub(super) operands: Vec<String>,
    pub(super) requirements: Vec<Requirement>,
}

/// How a mnemonic compares with a row whose head it has.
pub(super) struct Fit<'r, 's> {
    pub(super) head: &'r Word,
    pub(super) found: SmallVec<[(&'s str, &'r Word); 8]>,
    pub(super) surplus: SmallVec<[&'s str; 4]>,
    pub(super) missing: SmallVec<[&'r Choice; 4]>,
}

impl Fit<'_, '_> {
    pub(super) fn is_exact(&self) -> bool {
        self.surplus.is_empty() && self.missing.is_empty()
    }
}

/// Modifiers come in any order, except among types, among spaces and among layouts.
fn ordered_kind(word: &str) -> Option<usize> {
    let kinds = [
        Type::from_word(word).is_some(),
        Space::from_modifier(word).is_some(),
        word == "row" || word == "col",
    ];
    kinds.iter().position(|&is| is)
}

impl Row {
    pub(super) fn fit<'s>(&self, mnemonic: &'s str) -> Option<Fit<'_, 's>> {
        let (head, rest) = self.heads.iter().rev().find_map(|head| {
            let rest = mnemonic.strip_prefix(head.text.as_str())?;
            (rest.is_empty() || rest.starts_with('.')).then_some((head, rest))
        })?;
        let mut fit = Fit {
            head,
            found: SmallVec::new(),
            surplus: SmallVec::new(),
            missing: SmallVec::new(),
        };
        let mut taken = 0u64;
        let mut first_free = [0; 3];
        for word in rest.split('.').skip(1) {
            let kind = ordered_kind(word);
            let mut free =
                (self.choices.iter().enumerate().skip(kind.map_or(0, |kind| first_free[kind])))
                    .filter(|(index, _)| taken & 1 << index == 0);
            let place = free.find_map(|(index, choice)| {
                Some((index, choice.words.iter().find(|known| known.matches(word))?))
            });
            match place {
                Some((index, known)) => {
                    taken |= 1 << index;
                    kind.inspect(|&kind| first_free[kind] = index + 1);
                    fit.found.push((word, known));
                }
                None if self.is_open || IGNORED.contains(&word) => {}
                None if REPEATABLE.contains(&word)
                    && fit.found.iter().any(|(found, _)| *found == word) => {}
                None => fit.surplus.push(word),
            }
        }
        let unfilled = self.choices.iter().enumerate().filter(|(index, _)| taken & 1 << index == 0);
        fit.missing.extend(unfilled.map(|(_, choice)| choice).filter(|choice| !choice.is_optional));
        Some(fit)
    }
}
