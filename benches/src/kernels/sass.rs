//! The machine instructions that a kernel spends on each element, read from `nvdisasm`'s listing.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result, ensure};

/// A kernel's opcodes up to its last `EXIT`, and its loops.
fn parse<'a>(listing: &'a str, kernel: &str) -> Result<(Vec<&'a str>, Vec<Range<usize>>)> {
    let (_, text) = listing.split_once(&format!("\n.text.{kernel}")).context("it is not listed")?;
    let mut opcodes = Vec::new();
    let mut labels = HashMap::new();
    let mut loops = Vec::new();
    for line in text.lines().take_while(|line| !line.starts_with("//")) {
        if let Some(label) = line.strip_suffix(':') {
            labels.insert(label, opcodes.len());
        } else if let Some((_, instruction)) = line.split_once("*/") {
            let opcode =
                instruction.split([' ', ';']).find(|it| !it.is_empty() && !it.starts_with('@'));
            opcodes.extend(opcode);
            // Only the labels above are known so far.
            let target = instruction.split(['(', ')']).nth(1).and_then(|label| labels.get(label));
            loops.extend(target.filter(|_| opcode == Some("BRA")).map(|&at| at..opcodes.len()));
        }
    }
    opcodes.truncate(opcodes.iter().rposition(|&it| it == "EXIT").context("it has no end")? + 1);
    loops.retain(|it| it.end <= opcodes.len());
    Ok((opcodes, loops))
}

/// The hot loop is the innermost one with the most markers, or all of a kernel that has no such loop.
/// Dividing by the markers makes up for unrolling.
pub fn per_element(listing: &str, kernel: &str, (marker, each): (&str, f64)) -> Result<f64> {
    let (opcodes, loops) = parse(listing, kernel)?;
    let markers = |range: &Range<usize>| {
        opcodes[range.clone()].iter().filter(|opcode| opcode.starts_with(marker)).count()
    };
    let inner = |outer: &Range<usize>| {
        let outer = outer.clone();
        loops
            .iter()
            .filter(move |it| **it != outer && outer.start <= it.start && it.end <= outer.end)
    };
    let marked = loops.iter().filter(|it| markers(it) > 0 && inner(it).all(|it| markers(it) == 0));
    let hot = marked.min_by(|a, b| (markers(b), a.len()).cmp(&(markers(a), b.len())));
    let hot = hot.cloned().unwrap_or(0..opcodes.len());
    ensure!(markers(&hot) > 0, "{kernel} has no {marker}");
    ensure!(inner(&hot).next().is_none(), "{kernel} has a loop of unknown length in its hot part");
    Ok(hot.len() as f64 / (markers(&hot) as f64 / each))
}
