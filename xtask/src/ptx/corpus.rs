//! `cargo xtask corpus`: `hal-ptx` against a folder whose files have known verdicts.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use hal_ptx::{Category, PtxAnalyzer, PtxBug, PtxOptions, PtxValidationResult, Severity};

use super::is_refused;

type Row = HashMap<String, String>;

fn rows(table: &Path) -> Result<Vec<Row>> {
    let mut reader = csv::ReaderBuilder::new().delimiter(b'\t').quoting(false).from_path(table)?;
    reader.deserialize().collect::<Result<_, _>>().with_context(|| table.display().to_string())
}

fn field<'a>(row: &'a Row, name: &str) -> Result<&'a str> {
    row.get(name).map(String::as_str).with_context(|| format!("the table has no column `{name}`"))
}

fn analyse(path: &Path, options: &PtxOptions) -> Result<PtxValidationResult> {
    let bytes = std::fs::read(path).with_context(|| path.display().to_string())?;
    Ok(PtxAnalyzer::strict().analyze_with(bytes, options))
}

fn show<'a>(file: &str, why: &str, bugs: impl IntoIterator<Item = &'a PtxBug>) {
    println!("{file}: {why}");
    for bug in bugs {
        println!("  {bug}");
    }
}

pub(crate) fn run(folder: &Path) -> Result<()> {
    let table = |name: &str| Some(folder.join(name)).filter(|table| table.exists());
    let mut labels = Labels::default();
    if let Some(table) = table("manifest.tsv") {
        return verdicts(folder, &rows(&table)?);
    } else if let Some(table) = table("labels.tsv") {
        for row in rows(&table)? {
            let mut sizes = field(&row, "block")?.split(',').map(str::parse);
            let block = [(); 3].map(|()| sizes.next().unwrap_or(Ok(1)).unwrap_or(0));
            let is_faulty = field(&row, "expected")? != "clean";
            labels.judge(
                folder,
                field(&row, "file")?,
                field(&row, "rule")?,
                is_faulty,
                &PtxOptions::new().block(block),
            )?;
        }
    } else if let Some(table) = table("cases.tsv") {
        for row in rows(&table)? {
            for (suffix, is_faulty) in [("bad", true), ("fixed", false)] {
                let file = format!("{}_{suffix}.ptx", field(&row, "case")?);
                labels.judge(
                    folder,
                    &file,
                    field(&row, "expected")?,
                    is_faulty,
                    &PtxOptions::new(),
                )?;
            }
        }
    } else {
        bail!("{} has no manifest.tsv, labels.tsv or cases.tsv", folder.display());
    }
    labels.conclude()
}

/// Compares our verdicts with what `ptxas` said. That it accepted a file does not make it correct, so errors in the
/// `bug` category are listed to be read, and fail nothing.
fn verdicts(folder: &Path, rows: &[Row]) -> Result<()> {
    let mut accepted = 0;
    let mut refused = 0;
    let mut rejected = 0;
    let mut missed = 0;
    let mut buggy = 0;
    let mut kernels = 0;
    let mut analysed = 0;
    for row in rows {
        let file = field(row, "path")?;
        let result = analyse(&folder.join(file), &PtxOptions::new())?;
        let errors = result.bugs.iter().filter(|bug| bug.severity == Severity::Error);
        if field(row, "ptxas_verdict")? != "accept" {
            rejected += 1;
            if !is_refused(&result) {
                missed += 1;
                show(
                    file,
                    &format!(
                        "only ptxas refuses it: {}",
                        field(row, "first_error").unwrap_or_default()
                    ),
                    [],
                );
            }
            continue;
        }
        accepted += 1;
        kernels += result.kernels.len();
        analysed += result.kernels.iter().filter(|kernel| kernel.not_analysed.is_none()).count();
        if is_refused(&result) {
            refused += 1;
            show(file, "ptxas accepts it", errors);
        } else if !result.is_valid() {
            buggy += 1;
            show(file, "it assembles, but", errors);
        }
    }
    println!(
        "{accepted} valid files: {refused} refused, {buggy} with a bug error; {analysed} of {kernels} kernels fully analysed"
    );
    println!("{rejected} invalid files: {missed} missed");
    ensure!(refused == 0, "valid files were refused");
    Ok(())
}

#[derive(Default)]
struct Labels {
    faulty: usize,
    caught: usize,
    caught_as_errors: usize,
    clean: usize,
    false_errors: usize,
    false_warnings: usize,
}

impl Labels {
    /// `rule` may also be a category.
    fn judge(
        &mut self,
        folder: &Path,
        file: &str,
        rule: &str,
        is_faulty: bool,
        options: &PtxOptions,
    ) -> Result<()> {
        let result = analyse(&folder.join(file), options)?;
        let is_labelled =
            |bug: &&PtxBug| bug.class.rule() == rule || bug.class.category().name() == rule;
        if is_faulty {
            let worst = result.bugs.iter().filter(is_labelled).map(|bug| bug.severity).max();
            self.faulty += 1;
            self.caught += usize::from(worst.is_some());
            self.caught_as_errors += usize::from(worst == Some(Severity::Error));
            if worst.is_none() {
                show(file, &format!("missed {rule}"), &result.bugs);
            }
            return Ok(());
        }
        let alarms: Vec<_> = result
            .bugs
            .iter()
            .filter(|bug| bug.class.category() != Category::Speed || is_labelled(bug))
            .collect();
        self.clean += 1;
        if !alarms.is_empty() {
            if result.is_valid() {
                self.false_warnings += 1;
            } else {
                self.false_errors += 1;
            }
            show(file, "labelled clean, but", alarms);
        }
        Ok(())
    }

    fn conclude(&self) -> Result<()> {
        let Self { faulty, caught, caught_as_errors, clean, false_errors, false_warnings } = *self;
        println!("{faulty} faulty files: {caught} caught, {caught_as_errors} of them as errors");
        println!(
            "{clean} clean files: {false_errors} with an error, {false_warnings} with a warning"
        );
        ensure!(caught * 100 >= faulty * 95, "fewer than 95% were caught");
        ensure!(
            false_errors == 0 && false_warnings * 10 <= clean,
            "there are too many false alarms"
        );
        Ok(())
    }
}
