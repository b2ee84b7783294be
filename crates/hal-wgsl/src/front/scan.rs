//! One pass over the tokens before naga sees them.
//!
//! It enforces the limits that bound naga's recursion and time, hides `enable subgroups;`, which naga
//! refuses although it has the built-ins, and finds `@align` and `@size`, which naga's IR forgets.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::Range;

use hal_core::{ErrorKind, Result};

use super::source::{PRELUDE, Source};

/// Tokens in one chain of operators, with those of the chains around it.
const MAX_EXPRESSION_TOKENS: usize = 8192;
/// `else` clauses in one chain, with those of the chains around it.
const MAX_ELSE_CLAUSES: usize = 512;
/// Tokens in one function, and outside all functions. naga's time grows with the square of each.
const MAX_SCOPE_TOKENS: usize = 1 << 17;
/// The start of the names of the constants that are appended to evaluate attributes.
const PROBE: &str = "hal_layout_probe_";
/// A built-in that naga lacks.
const ELECT: &str = "\nfn subgroupElect() -> bool { return subgroupExclusiveAdd(1u) == 0u; }";

/// The `@align` and `@size` of struct members, by struct name, member name and attribute name.
#[derive(Default)]
pub(crate) struct MemberLayouts(HashMap<[String; 3], u64>);

impl MemberLayouts {
    pub(crate) fn get(&self, structure: &str, member: &str, attribute: &str) -> Option<u64> {
        self.0.get(&[structure, member, attribute].map(str::to_owned)).copied()
    }
}

pub(super) struct Scanned {
    /// What naga is to parse: the prelude, the user's text at its own length, and the probes.
    pub(super) text: String,
    pub(super) probes_start: usize,
    probes: Vec<[String; 3]>,
}

impl Scanned {
    pub(super) fn layouts(&self, module: &naga::Module) -> MemberLayouts {
        let probe = |(_, constant): (_, &naga::Constant)| {
            let index: usize = constant.name.as_ref()?.strip_prefix(PROBE)?.parse().ok()?;
            let value = super::constant_u32(module, constant.init)?;
            Some((self.probes.get(index)?.clone(), value.into()))
        };
        MemberLayouts(module.constants.iter().filter_map(probe).collect())
    }
}

/// Words and single marks, without blanks or comments.
fn tokens(text: &str) -> Vec<(&str, Range<usize>)> {
    let is_blank =
        |letter: char| letter.is_whitespace() || matches!(letter, '\u{200e}' | '\u{200f}');
    let is_word = |letter: char| {
        letter.is_alphanumeric() || letter == '_' || !(letter.is_ascii() || is_blank(letter))
    };
    let ends_line = |letter| matches!(letter, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let (mut tokens, mut at, mut open_comments) = (Vec::new(), 0, 0usize);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        at += if rest.starts_with("/*") {
            open_comments += 1;
            2
        } else if open_comments > 0 && rest.starts_with("*/") {
            open_comments -= 1;
            2
        } else if open_comments > 0 || is_blank(first) {
            first.len_utf8()
        } else if rest.starts_with("//") {
            rest.find(ends_line).unwrap_or(rest.len())
        } else {
            let length =
                rest.find(|letter| !is_word(letter)).unwrap_or(rest.len()).max(first.len_utf8());
            tokens.push((&rest[..length], at..at + length));
            length
        };
    }
    tokens
}

fn check_limits(source: &Source, tokens: &[(&str, Range<usize>)]) -> Result<()> {
    /// How deep the syntax tree may be at a point, and may have been within the current bracket.
    #[derive(Clone, Copy, Default)]
    struct Depth {
        tokens: usize,
        elses: usize,
    }

    let (mut depth, mut outer, mut deepest_inside) =
        (Depth::default(), Vec::<(Depth, usize)>::new(), 0);
    let (mut open_braces, mut in_body, mut outside_bodies) = (0usize, 0, 0);
    for (index, (token, range)) in tokens.iter().enumerate() {
        open_braces =
            (open_braces + usize::from(*token == "{")).saturating_sub((*token == "}").into());
        match open_braces {
            0 => (in_body, outside_bodies) = (0, outside_bodies + 1),
            _ => in_body += 1,
        }
        let base = outer.last().map_or(Depth::default(), |&(depth, _)| depth);
        depth.tokens += 1;
        match *token {
            "(" | "[" | "{" => outer.push((depth, std::mem::take(&mut deepest_inside))),
            // What follows a bracket sits above all that was in it.
            ")" | "]" => {
                let (before, deepest_before) = outer.pop().unwrap_or_default();
                depth = Depth { tokens: depth.tokens.max(deepest_inside), ..before };
                deepest_inside = deepest_before;
            }
            "}" => {
                let (before, deepest_before) = outer.pop().unwrap_or_default();
                let base = outer.last().map_or(Depth::default(), |&(depth, _)| depth);
                let goes_on = tokens.get(index + 1).is_some_and(|(next, _)| *next == "else");
                depth =
                    Depth { elses: if goes_on { before.elses + 1 } else { base.elses }, ..base };
                deepest_inside = deepest_before;
            }
            "," | ";" => {
                deepest_inside = deepest_inside.max(depth.tokens);
                depth.tokens = base.tokens;
            }
            _ => {}
        }
        let message = if depth.tokens > MAX_EXPRESSION_TOKENS {
            format!(
                "an expression is longer or deeper than the limit of {MAX_EXPRESSION_TOKENS} tokens; split it"
            )
        } else if depth.elses > MAX_ELSE_CLAUSES {
            format!(
                "a chain has more than the limit of {MAX_ELSE_CLAUSES} `else` clauses; use `switch`"
            )
        } else if in_body > MAX_SCOPE_TOKENS {
            format!("a function has more than the limit of {MAX_SCOPE_TOKENS} tokens; split it")
        } else if outside_bodies > MAX_SCOPE_TOKENS {
            format!(
                "more than the limit of {MAX_SCOPE_TOKENS} tokens are outside functions; pass tables in a buffer"
            )
        } else {
            continue;
        };
        return Err(source.report(
            ErrorKind::ResourceLimit,
            &message,
            [(range.clone(), String::new())],
            Vec::new(),
        ));
    }
    Ok(())
}

/// Overwrites `subgroups` in the directives, keeping every position.
fn hide_subgroups(text: &mut String, tokens: &[(&str, Range<usize>)]) {
    let directives = tokens.split_inclusive(|(token, _)| *token == ";");
    for directive in
        directives.take_while(|tokens| matches!(tokens[0].0, "enable" | "requires" | "diagnostic"))
    {
        for (_, range) in directive
            .iter()
            .filter(|(token, _)| *token == "subgroups" && directive[0].0 == "enable")
        {
            // It is enabled already, so naming it again changes nothing.
            text.replace_range(range.clone(), "wgpu_f64 ");
        }
    }
}

/// Each `@align` and `@size`, as its struct, member and name, and its argument list.
fn member_attributes(tokens: &[(&str, Range<usize>)]) -> Vec<([String; 3], Range<usize>)> {
    let word = |index: usize| tokens.get(index).map_or("", |(token, _)| token);
    let (mut found, mut pending, mut structure, mut index) = (Vec::new(), Vec::new(), "", 0);
    while index < tokens.len() {
        match (word(index), word(index + 1)) {
            ("struct", name) => structure = name,
            ("@", attribute @ ("align" | "size")) if word(index + 2) == "(" => {
                let (start, mut open) = (tokens[index + 2].1.start, 0);
                let closes = |(token, _): &(&str, _)| {
                    open += i32::from(*token == "(") - i32::from(*token == ")");
                    open == 0
                };
                let Some(length) = tokens[index + 2..].iter().position(closes) else { break };
                index += 2 + length;
                pending.push((attribute, start..tokens[index].1.end));
            }
            (member, ":") => {
                found.extend(
                    pending
                        .drain(..)
                        .map(|(name, range)| ([structure, member, name].map(str::to_owned), range)),
                );
            }
            _ => {}
        }
        index += 1;
    }
    found
}

pub(super) fn scan(source: &Source) -> Result<Scanned> {
    let tokens = tokens(&source.text);
    check_limits(source, &tokens)?;
    let mut text = source.text.clone();
    hide_subgroups(&mut text, &tokens);
    text.insert_str(0, PRELUDE);
    let is_elect = |pair: &&[(&str, _)]| pair[1].0 == "subgroupElect";
    let elects: Vec<_> = tokens.windows(2).filter(is_elect).map(|pair| pair[0].0).collect();
    if !elects.is_empty() && !elects.contains(&"fn") {
        text += ELECT;
    }
    let (probes_start, mut probes) = (text.len(), Vec::new());
    for (key, arguments) in member_attributes(&tokens) {
        let _ = write!(text, "\nconst {PROBE}{} = u32{};", probes.len(), &source.text[arguments]);
        probes.push(key);
    }
    Ok(Scanned { text, probes_start, probes })
}
