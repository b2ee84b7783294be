//! One row of the table, and how a mnemonic compares with it.

use smallvec::SmallVec;

use super::requirement::Requirement;
use crate::ir::{Architecture, Space, Type, Version};

/// The assembler lets a mnemonic have these modifiers twice.
const REPEATABLE: &[&str] =
    &["approx", "cc", "NaN", "relu", "sat", "satfinite", "shiftamt", "sync", "uni"];

/// The assembler ignores these modifiers on any instruction that has no use for them.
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

/// What a mnemonic's head or one of its modifiers may be.
#[derive(Debug)]
pub(super) struct Pattern {
    pub(super) text: String,
    /// What a module needs to use a mnemonic that matches.
    pub(super) requirement: Requirement,
}

impl Pattern {
    fn matches(&self, modifier: &str) -> bool {
        let text = self.text.as_str();
        if text.as_bytes().first() != modifier.as_bytes().first() {
            return false;
        }
        // In the shapes of `wgmma`, such as `m64nNk16`, N is any multiple of 8 up to 256.
        if let Some(depth) = text.strip_prefix("m64nN") {
            let width = modifier.strip_prefix("m64n").and_then(|rest| rest.strip_suffix(depth));
            let width = width.and_then(|digits| digits.parse::<u32>().ok());
            return width.is_some_and(|width| (8..=256).contains(&width) && width % 8 == 0);
        }
        text == modifier
            || text.strip_suffix('*').is_some_and(|prefix| modifier.starts_with(prefix))
    }
}

/// A place for one modifier, which must match one of the patterns.
#[derive(Debug)]
pub(super) struct Choice {
    pub(super) patterns: Vec<Pattern>,
    pub(super) is_optional: bool,
}

/// A set of mnemonics that take the same operands.
#[derive(Debug, Default)]
pub(super) struct Row {
    /// What a mnemonic may start with. Where one head is a prefix of another, the longer is later.
    pub(super) heads: Vec<Pattern>,
    pub(super) choices: Vec<Choice>,
    /// Whether it admits modifiers that it does not list.
    pub(super) is_open: bool,
    /// The operands as the table writes them. What they stand for depends on the mnemonic's types.
    pub(super) operands: Vec<String>,
    pub(super) requirements: Vec<Requirement>,
}

/// How a mnemonic compares with a row whose head it has.
pub(super) struct Comparison<'r, 'm> {
    row: &'r Row,
    mnemonic: &'m str,
    head: &'r Pattern,
    /// The modifiers that the row has a place for, each with the pattern that it matches.
    matched: SmallVec<[(&'m str, &'r Pattern); 8]>,
    /// The modifiers that the row has no place for.
    pub(super) surplus: SmallVec<[&'m str; 4]>,
    /// The places that the mnemonic must fill, and does not.
    pub(super) missing: SmallVec<[&'r Choice; 4]>,
}

impl Comparison<'_, '_> {
    pub(super) fn is_exact(&self) -> bool {
        self.surplus.is_empty() && self.missing.is_empty()
    }

    /// The first reason why a module with this version and target cannot use the mnemonic.
    pub(super) fn unmet_requirement(
        &self,
        version: Version,
        target: Architecture,
    ) -> Option<String> {
        let mut of_instruction = self.row.requirements.iter().chain([&self.head.requirement]);
        of_instruction.find_map(|it| it.why_unmet(self.mnemonic, version, target)).or_else(|| {
            self.matched.iter().find_map(|(modifier, pattern)| {
                pattern.requirement.why_unmet(format_args!(".{modifier}"), version, target)
            })
        })
    }

    fn repeats(&self, modifier: &str) -> bool {
        self.matched.iter().any(|(earlier, _)| *earlier == modifier)
    }
}

/// Modifiers may come in any order, except that those of one group keep theirs: `cvt.f32.s32` is not
/// `cvt.s32.f32`.
#[derive(Clone, Copy)]
enum OrderedGroup {
    Types,
    Spaces,
    MatrixLayouts,
}

impl OrderedGroup {
    const COUNT: usize = 3;

    fn of(modifier: &str) -> Option<Self> {
        if Type::from_keyword(modifier).is_some() {
            Some(Self::Types)
        } else if Space::from_modifier(modifier).is_some() {
            Some(Self::Spaces)
        } else {
            matches!(modifier, "row" | "col").then_some(Self::MatrixLayouts)
        }
    }
}

impl Row {
    /// Gives each modifier the first free place that takes it. It is `None` if no head matches.
    pub(super) fn compare<'m>(&self, mnemonic: &'m str) -> Option<Comparison<'_, 'm>> {
        let (head, modifiers) = self.heads.iter().rev().find_map(|head| {
            let rest = mnemonic.strip_prefix(head.text.as_str())?;
            (rest.is_empty() || rest.starts_with('.')).then_some((head, rest))
        })?;
        let mut comparison = Comparison {
            row: self,
            mnemonic,
            head,
            matched: SmallVec::new(),
            surplus: SmallVec::new(),
            missing: SmallVec::new(),
        };
        // This has a bit for each choice that a modifier has filled.
        let mut filled = 0u64;
        let mut next_choice_of_group = [0; OrderedGroup::COUNT];
        for modifier in modifiers.split('.').skip(1) {
            let group = OrderedGroup::of(modifier);
            let first = group.map_or(0, |group| next_choice_of_group[group as usize]);
            let mut free = (first..self.choices.len()).filter(|index| filled & (1 << index) == 0);
            let place = free.find_map(|index| {
                let pattern =
                    self.choices[index].patterns.iter().find(|it| it.matches(modifier))?;
                Some((index, pattern))
            });
            if let Some((index, pattern)) = place {
                filled |= 1 << index;
                if let Some(group) = group {
                    next_choice_of_group[group as usize] = index + 1;
                }
                comparison.matched.push((modifier, pattern));
                continue;
            }
            let is_tolerated = self.is_open
                || IGNORED.contains(&modifier)
                || (REPEATABLE.contains(&modifier) && comparison.repeats(modifier));
            if !is_tolerated {
                comparison.surplus.push(modifier);
            }
        }
        for (index, choice) in self.choices.iter().enumerate() {
            if filled & (1 << index) == 0 && !choice.is_optional {
                comparison.missing.push(choice);
            }
        }
        Some(comparison)
    }
}
