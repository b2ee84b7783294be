//! `cargo xtask mutants`: how often `hal-ptx` and `ptxas` agree on whether a module is valid.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use hal_ptx::{Category, PtxAnalyzer, PtxBugClass, PtxOptions};
use hal_test_support::mutate::mutate;
use hal_test_support::verdicts;
use walkdir::WalkDir;

use super::{assembler_error, fixtures, is_refused};

/// Larger files only make the assembler slow.
const MAX_BYTES: usize = 48 << 10;
const MIN_AGREEMENT: f64 = 0.98;

/// Agreement means something only if this share of the mutants is valid, and this share is not.
const MIN_SHARE_OF_EACH_VERDICT: f64 = 0.1;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The .ptx files to start from [default: the project's own]
    folder: Option<PathBuf>,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long, default_value_t = 1000)]
    count: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { folder: None, seed: 1, count: 1000 }
    }
}

/// Our first error for a module.
fn our_error(ptx: &str) -> Option<String> {
    let result = PtxAnalyzer::new().analyze_with(ptx, &PtxOptions::new().only(Category::Invalid));
    is_refused(&result).then(|| result.bugs[0].to_string())
}

/// The small files that the assembler accepts. We must accept each.
fn originals(folder: &Path, scratch: &Path) -> Result<Vec<(PathBuf, String)>> {
    let mut originals = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "ptx") {
            let text = String::from_utf8_lossy(&std::fs::read(&path)?).into_owned();
            if text.len() <= MAX_BYTES && assembler_error(&text, scratch)?.is_none() {
                let error = our_error(&text);
                ensure!(
                    error.is_none(),
                    "{}:{}, but ptxas accepts it",
                    path.display(),
                    error.unwrap_or_default()
                );
                originals.push((path, text));
            }
        }
    }
    ensure!(
        !originals.is_empty(),
        "{} has no small .ptx file that ptxas accepts",
        folder.display()
    );
    Ok(originals)
}

/// The verdicts that the tests expect, and the rules' examples, must be the assembler's too.
pub(crate) fn confirm_expectations() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let table = std::fs::read_to_string(fixtures().join("verdicts.tsv"))?;
    let recorded = verdicts::cases(&table).map(|case| (case.module, case.rule == "valid"));
    let examples = PtxBugClass::ALL
        .iter()
        .filter(|&&class| class != PtxBugClass::MissingEntryPoint)
        .flat_map(|class| {
            let page = class.explain();
            [(page.faulty, class.category() != Category::Invalid), (page.mended, true)]
        });
    let mut count = 0;
    let mut differing = 0;
    for (module, is_valid) in recorded.chain(examples) {
        let error = assembler_error(&module, scratch.path())?;
        if error.is_none() != is_valid {
            println!("ptxas says {}, of\n{module}", error.as_deref().unwrap_or("nothing"));
            differing += 1;
        }
        count += 1;
    }
    ensure!(differing == 0, "ptxas contradicts {differing} of {count} expected verdicts");
    println!("ptxas confirms {count} expected verdicts");
    Ok(())
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let originals = originals(&options.folder.clone().unwrap_or_else(fixtures), scratch.path())?;
    let mut rng = fastrand::Rng::with_seed(options.seed);
    let mut total = 0;
    let mut invalid = 0;
    let mut missed = 0;
    let mut refused = 0;
    for _ in 0..options.count {
        let (path, text) = &originals[rng.usize(..originals.len())];
        let Some(mutant) = mutate(text, &mut rng) else { continue };
        let theirs = assembler_error(&mutant.text, scratch.path())?;
        total += 1;
        invalid += u32::from(theirs.is_some());
        let (count, verdict) = match (our_error(&mutant.text), theirs) {
            (None, Some(error)) => (&mut missed, format!("only ptxas refuses it: {error}")),
            (Some(error), None) => (&mut refused, format!("only we refuse it: {error}")),
            _ => continue,
        };
        *count += 1;
        println!(
            "{}:{}: `{}` -> `{}`\n  {verdict}",
            path.display(),
            mutant.line,
            mutant.before.trim(),
            mutant.after.trim()
        );
    }
    let agreement = 1.0 - f64::from(missed + refused) / f64::from(total);
    println!(
        "{total} mutants of {} files, {invalid} invalid: {:.2}% agree, {missed} missed, {refused} wrongly refused",
        originals.len(),
        100.0 * agreement
    );
    ensure!(agreement >= MIN_AGREEMENT && refused == 0, "hal-ptx and ptxas disagree too much");
    let rarer_verdict = invalid.min(total - invalid);
    ensure!(
        f64::from(rarer_verdict) >= (options.count as f64 * MIN_SHARE_OF_EACH_VERDICT).floor(),
        "too few of the mutants are valid, or too few invalid, for their agreement to mean anything"
    );
    Ok(())
}
