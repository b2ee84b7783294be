//! Counting machine instructions in `nvdisasm`'s listing.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result, ensure};

pub struct Instruction<'a> {
    pub opcode: &'a str,
    /// The position that it may branch to.
    target: Option<usize>,
    /// Whether it is a branch that is always taken.
    is_jump: bool,
}

/// A kernel's instructions, up to its last `EXIT`.
pub struct Kernel<'a>(Vec<Instruction<'a>>);

impl<'a> Kernel<'a> {
    pub fn parse(listing: &'a str, name: &str) -> Result<Self> {
        let (_, text) =
            listing.split_once(&format!("\n.text.{name}")).context("it is not listed")?;
        let mut lines = Vec::new();
        let mut labels = HashMap::new();
        for line in text.lines().take_while(|line| !line.starts_with("//")) {
            if let Some(label) = line.strip_suffix(':') {
                labels.insert(label, lines.len());
            } else if let Some((_, instruction)) = line.split_once("*/") {
                lines.push(instruction.trim());
            }
        }
        let instruction = |line: &'a str| {
            let opcode = line
                .split([' ', ';'])
                .find(|it| !it.is_empty() && !it.starts_with('@'))
                .unwrap_or_default();
            let label = line.split(['(', ')']).nth(1).filter(|_| opcode.starts_with("BRA"));
            Instruction {
                opcode,
                target: label.and_then(|it| labels.get(it)).copied(),
                is_jump: line.starts_with("BRA `"),
            }
        };
        let mut instructions = Vec::from_iter(lines.into_iter().map(instruction));
        instructions.truncate(
            instructions.iter().rposition(|it| it.opcode == "EXIT").context("it has no end")? + 1,
        );
        Ok(Self(instructions))
    }

    fn loops(&self) -> Vec<Range<usize>> {
        let back_edge = |(at, it): (usize, &Instruction<'_>)| {
            Some(it.target.filter(|&head| head <= at)?..at + 1)
        };
        self.0.iter().enumerate().filter_map(back_edge).collect()
    }

    fn count(&self, range: &Range<usize>, counts: impl Fn(&Instruction<'_>) -> bool) -> usize {
        self.0[range.clone()].iter().filter(|it| counts(it)).count()
    }

    /// The instructions for each element. The hot loop is the innermost one with the most markers, or all of a kernel
    /// that has no such loop. Dividing by the markers makes up for unrolling.
    pub fn per_element(&self, (marker, each): (&str, f64)) -> Result<f64> {
        let loops = self.loops();
        let markers = |range: &Range<usize>| self.count(range, |it| it.opcode.starts_with(marker));
        let inner = |outer: &Range<usize>| {
            let outer = outer.clone();
            loops
                .iter()
                .filter(move |it| **it != outer && outer.start <= it.start && it.end <= outer.end)
        };
        let marked =
            loops.iter().filter(|it| markers(it) > 0 && inner(it).all(|it| markers(it) == 0));
        let hot = marked.min_by(|a, b| (markers(b), a.len()).cmp(&(markers(a), b.len())));
        let hot = hot.cloned().unwrap_or(0..self.0.len());
        ensure!(markers(&hot) > 0, "it has no {marker}");
        ensure!(inner(&hot).next().is_none(), "it has a loop of unknown length in its hot part");
        Ok(hot.len() as f64 / (markers(&hot) as f64 / each))
    }

    /// What one trip of the loop with the most products runs, away from the edges. That is the shortest way through it
    /// of those that pass the most products and copies.
    pub fn usual_trip(
        &self,
        is_product: impl Fn(&Instruction<'_>) -> bool,
        is_copy: impl Fn(&Instruction<'_>) -> bool,
    ) -> Result<Vec<&Instruction<'a>>> {
        let main =
            self.loops().into_iter().max_by_key(|it| (self.count(it, &is_product), it.start));
        let main =
            main.filter(|it| self.count(it, &is_product) > 0).context("no loop has a product")?;
        let merit = |way: &[&Instruction<'_>]| {
            (
                way.iter().filter(|it| is_product(it) || is_copy(it)).count(),
                std::cmp::Reverse(way.len()),
            )
        };
        // The best way to each position, which holds the instructions before it.
        let mut ways = HashMap::from([(main.start, Vec::new())]);
        for at in main.clone() {
            let Some(mut way) = ways.remove(&at) else { continue };
            let instruction = *way.push_mut(&self.0[at]);
            let following = (!instruction.is_jump || at + 1 == main.end).then_some(at + 1);
            for next in following
                .into_iter()
                .chain(instruction.target.filter(|&it| at < it && it < main.end))
            {
                if ways.get(&next).is_none_or(|known| merit(known) < merit(&way)) {
                    ways.insert(next, way.clone());
                }
            }
        }
        ways.remove(&main.end).context("no way leads through the loop")
    }
}
