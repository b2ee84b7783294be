//! Seeded one-line changes to PTX, of the kinds that people and code generators make.

use std::ops::Range;

use fastrand::Rng;

const OPCODES: &str = "add sub mul.lo mul.wide mad.lo fma.rn div rem min max neg abs and or xor not shl shr mov \
    ld st ld.global st.shared cvt cvta setp.eq selp bra ret bar.sync atom.add popc sqrt.rn shfl.sync.up frob";
const TYPES: &str =
    "pred b8 b16 b32 b64 u8 u16 u32 u64 s8 s16 s32 s64 f16 f16x2 bf16 f32 f64 b128 u24";
const MODIFIERS: &str = "global shared local const param rn rz rni rzi ftz sat approx full lo hi wide cc eq lt ltu \
    and uni sync aligned volatile relaxed acquire cta gpu nc ca v2 v4 v3 to row col trans reg align bogus";
const OPERANDS: &str =
    "0 1 -1 16 33 4096 1.5 0f3F800000 0d3FF0000000000000 %tid.x %clock64 _ nothing %r99999";
const VERSIONS: &str = "1.4 3.2 5.0 6.0 6.3 6.5 7.0 7.1 7.4 7.8 7.9 8.0 8.3 8.6 8.8 9.0";
const TARGETS: &str = "sm_20 sm_35 sm_52 sm_60 sm_70 sm_75 sm_80 sm_86 sm_89 sm_90 sm_90a sm_91 sm_100 sm_100a sm_120 sm_120f";

/// A module with one line changed.
#[derive(Debug)]
pub struct Mutant {
    /// The whole module.
    pub text: String,
    /// The line's number, from 1.
    pub line: usize,
    /// The line as it was.
    pub before: String,
    /// What took its place.
    pub after: String,
}

fn pick(rng: &mut Rng, words: &'static str) -> &'static str {
    rng.choice(words.split_whitespace().collect::<Vec<_>>()).unwrap_or_default()
}

/// The runs of a line's characters that start with `first` and go on as names do.
fn tokens(line: &str, first: fn(u8) -> bool) -> Vec<Range<usize>> {
    let bytes = line.as_bytes();
    let mut found = Vec::new();
    let mut at = 0;
    while at < bytes.len() {
        let length = bytes[at + 1..]
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric() || b"_$:".contains(byte))
            .count();
        let is_word = bytes[at].is_ascii_alphanumeric() || b"._%$".contains(&bytes[at]);
        let end = at + 1 + if is_word { length } else { 0 };
        if first(bytes[at]) {
            found.push(at..end);
        }
        at = end;
    }
    found
}

fn code(line: &str) -> &str {
    line.split("//").next().unwrap_or_default().trim_end()
}

/// One change to `line`, if this kind applies to it. `other` is a line to borrow names from.
fn change(rng: &mut Rng, line: &str, other: &str) -> Option<String> {
    let is_value = |byte: u8| byte.is_ascii_digit() || byte == b'%' || byte == b'$';
    let replace = |range: Range<usize>, with: &str| {
        Some([&line[..range.start], with, &line[range.end..]].concat())
    };
    let word = rng.choice(tokens(line, |byte| byte == b'.'));
    let value = rng.choice(tokens(line, is_value));
    let name = tokens(line, |byte| byte.is_ascii_alphabetic()).into_iter().next();
    let borrowed = rng.choice(tokens(other, |byte| byte == b'%')).map(|range| &other[range]);
    match (line.split_whitespace().next()?, rng.usize(..16)) {
        (".version", 1..) => Some(format!(".version {}", pick(rng, VERSIONS))),
        (".target", 1..) => Some(format!(".target {}", pick(rng, TARGETS))),
        (_, 0) => Some(String::new()),
        (_, 1) => Some(format!("{line} {line}")),
        (_, 2) => replace(rng.choice(tokens(line, |byte| b",;[]{}()<>+@:".contains(&byte)))?, ""),
        (first, 3) if !first.starts_with('.') => replace(name?, pick(rng, OPCODES)),
        (_, 4 | 5) => {
            let types = tokens(line, |byte| byte == b'.').into_iter();
            let types: Vec<_> = types
                .filter(|word| TYPES.split(' ').any(|ty| ty == &line[word.start + 1..word.end]))
                .collect();
            replace(rng.choice(types)?, &format!(".{}", pick(rng, TYPES)))
        }
        (_, 6) => replace(word?, &format!(".{}", pick(rng, MODIFIERS))),
        (_, 7) => replace(word?, ""),
        (_, 8) => word.and_then(|word| {
            replace(word.start..word.start, &format!(".{}", pick(rng, MODIFIERS)))
        }),
        (_, 9) => replace(
            line.rfind(',')?..line.rfind(';').filter(|&end| Some(end) > line.rfind(','))?,
            "",
        ),
        (_, 10) => line.rfind(';').and_then(|end| replace(end..end, &format!(", {}", borrowed?))),
        (_, 11 | 12) => replace(value?, borrowed?),
        (_, 13) => replace(value?, pick(rng, OPERANDS)),
        (_, 14) => {
            let first = value?;
            let second = rng.choice(tokens(line, is_value))?;
            let between = line.get(first.end..second.start)?;
            replace(first.start..second.end, &[&line[second], between, &line[first]].concat())
        }
        _ => rng
            .choice(tokens(line, |byte| byte.is_ascii_alphabetic() || b"_$".contains(&byte)))
            .and_then(|name| replace(name.start..name.start, "x")),
    }
}

/// Changes one line of code in `ptx`. Gives `None` only if it has hardly any.
pub fn mutate(ptx: &str, rng: &mut Rng) -> Option<Mutant> {
    let mut lines: Vec<_> = ptx.lines().collect();
    // Debug sections are long and all alike, so they are mostly left alone.
    let is_code = |line: &str| !code(line).is_empty() && !line.trim_start().starts_with(".b8");
    let places: Vec<_> = (0..lines.len()).filter(|&index| is_code(lines[index])).collect();
    let (index, after) = (0..100).find_map(|_| {
        // The header is three lines of many, but decides much.
        let among = if rng.u8(..16) == 0 { &places[..places.len().min(3)] } else { &places[..] };
        let index = *rng.choice(among)?;
        let other = *rng.choice(&places)?;
        let line = code(lines[index]);
        Some((index, change(rng, line, code(lines[other])).filter(|after| after != line)?))
    })?;
    let before = std::mem::replace(&mut lines[index], &after).to_owned();
    Some(Mutant { text: lines.join("\n") + "\n", line: index + 1, before, after })
}
