//! Seeded damage to real modules. Whatever comes of it, there is a well-formed result.

use fastrand::Rng;
use hal_ptx::{Category, PtxAnalyzer, PtxOptions, PtxValidationResult};
use hal_test_support::mutate::mutate;
use hal_test_support::{Tally, seeds};

use crate::modules;

fn originals() -> Vec<String> {
    let mut all: Vec<_> = ["labelled", "reported", "compiled", "annotated"]
        .into_iter()
        .flat_map(modules)
        .map(|(_, text)| text)
        .collect();
    // The twins come as one large module, whose kernels are used one at a time.
    for (_, text) in modules("twins") {
        let mut parts = text.split(".visible .entry");
        let head = parts.next().unwrap();
        all.extend(parts.map(|kernel| format!("{head}.entry{kernel}")));
    }
    all
}

fn analyse(bytes: &[u8], rng: &mut Rng, seed: u64) -> PtxValidationResult {
    let mut options = PtxOptions::new();
    options.block = rng.bool().then(|| [rng.u32(0..70), rng.u32(1..3), 1]);
    let result = std::panic::catch_unwind(|| PtxAnalyzer::strict().analyze_with(bytes, &options));
    assert!(result.is_ok(), "seed {seed}, {options:?}:\n{}", String::from_utf8_lossy(bytes));
    let result = result.unwrap();
    for bug in &result.bugs {
        assert!(
            bug.instruction.get(bug.highlight.clone()).is_some()
                && bug.line <= result.lines_analyzed + 1,
            "seed {seed}: {bug:?}"
        );
    }
    result
}

/// Truncates a file, inserts a byte, or replaces some bytes with a piece of `donor`.
fn damage(bytes: &mut Vec<u8>, donor: &[u8], rng: &mut Rng) {
    let at = rng.usize(..=bytes.len());
    match rng.u8(..8) {
        0 => bytes.truncate(at),
        1 => bytes.insert(at, rng.u8(..)),
        2..5 => bytes.insert(at, *rng.choice(b"{}[]()<>|,;:.+-!@%$_\"/*#=0x9e\n").unwrap()),
        _ => {
            let end = (at + rng.usize(..20)).min(bytes.len());
            let piece = donor.iter().copied().skip(rng.usize(..donor.len())).take(rng.usize(..60));
            bytes.splice(at..end, piece);
        }
    }
}

#[test]
fn damaged_bytes() {
    let originals = originals();
    let mut valid = Tally::default();
    for seed in seeds(0..3000) {
        let mut rng = Rng::with_seed(seed);
        let mut bytes = rng.choice(&originals).unwrap().clone().into_bytes();
        for _ in 0..rng.usize(1..6) {
            let donor = rng.choice(&originals).unwrap();
            damage(&mut bytes, donor.as_bytes(), &mut rng);
        }
        let result = analyse(&bytes, &mut rng, seed);
        valid.record(result.bugs.iter().all(|bug| bug.class.category() != Category::Invalid));
    }
    valid.assert_at_least_percent(6.0);
}

/// Swaps two lines, repeats one, or inserts one of `donor`.
fn move_line(text: &str, donor: &str, rng: &mut Rng) -> String {
    let mut lines: Vec<_> = text.lines().collect();
    let from = rng.usize(..lines.len());
    let to = rng.usize(..lines.len());
    match rng.u8(..4) {
        0 => lines.swap(from, to),
        1 => lines.insert(to, lines[from]),
        _ => lines.insert(to, rng.choice(donor.lines().collect::<Vec<_>>()).unwrap()),
    }
    lines.join("\n")
}

/// Only changes that leave the module valid are kept, so the analyses see ever stranger kernels.
#[test]
fn valid_but_senseless_kernels() {
    let originals = originals();
    let only_validity = PtxOptions::new().only(Category::Invalid);
    let mut kept = Tally::default();
    let mut analysed = Tally::default();
    for seed in seeds(0..200) {
        let mut rng = Rng::with_seed(seed);
        let mut text = rng.choice(&originals).unwrap().clone();
        for round in 1..=60 {
            let changed = if rng.bool() {
                mutate(&text, &mut rng).unwrap().text
            } else {
                move_line(&text, rng.choice(&originals).unwrap(), &mut rng)
            };
            let is_valid = PtxAnalyzer::new().analyze_with(&changed, &only_validity).is_valid();
            kept.record(is_valid);
            if is_valid {
                text = changed;
            }
            if round % 20 == 0 {
                let result = analyse(text.as_bytes(), &mut rng, seed);
                analysed.record(result.kernels.iter().any(|kernel| kernel.block.is_some()));
            }
        }
    }
    kept.assert_at_least_percent(20.0);
    analysed.assert_at_least_percent(50.0);
}
