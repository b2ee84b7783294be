//! `hal conform`.

mod journal;

use std::io::{IsTerminal, Write, stderr};
use std::path::PathBuf;

use hal_conformance::{CaseResult, Outcome, Report, Suite};
use hal_core::Adapter;
use serde_json::{Value, json};

use self::journal::Journal;
use crate::destination::Destination;
use crate::devices::{backends, describe};
use crate::failure::{Failure, Result};
use crate::file_format::check_extension;

use crate::output::{note, print};

/// Runs the conformance suite on a device, and prints a report to share.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hal conform --device vulkan transfers")]
pub(crate) struct Options {
    /// BACKEND or BACKEND:INDEX [default: the best device]
    #[arg(long, value_name = "ID")]
    device: Option<String>,
    /// Run only the cases with this in their name
    filter: Option<String>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Also save the report as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Name each case before it runs, to find one that crashes a driver
    #[arg(long)]
    verbose: bool,
    /// Append each case to FILE as it runs, and leave out those already there, to go on after a crash
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,
}

pub(crate) fn conform(options: &Options) -> Result<()> {
    let suite = Suite::new().filter(options.filter.as_deref().unwrap_or(""));
    if suite.case_names().is_empty() {
        let mut groups: Vec<_> = Suite::new()
            .case_names()
            .iter()
            .filter_map(|name| Some(name.split_once('.')?.0.to_owned()))
            .collect();
        groups.dedup();
        return Err(Failure::usage(format_args!(
            "no case has that in its name; the groups are: {}",
            groups.join(", ")
        )));
    }
    if let Some(path) = &options.report {
        check_extension(path, "JSON", "json txt")?;
    }
    let destination = options.report.as_deref().map(Destination::new).transpose()?;
    let journal = options.journal.as_deref().map(Journal::open).transpose()?;
    let suite = suite.except(journal.iter().flat_map(Journal::earlier_cases));
    let total = suite.case_names().len();
    if let Some(journal) = journal.as_ref().filter(|_| total == 0) {
        journal.finish()?;
        return Err(Failure::usage("the journal has every case already; name a new one"));
    }
    let adapter = match &options.device {
        Some(id) => backends().adapter(id),
        None => backends().open_best().map(|device| device.adapter().clone()),
    };
    let adapter = adapter.map_err(Failure::no_device)?;

    let shows_progress = !options.verbose && stderr().is_terminal();
    let mut started = 0;
    let starting = |name: &str| {
        started += 1;
        if let Some(journal) = &journal {
            journal.start(name);
        }
        if options.verbose {
            note(name);
        } else if shows_progress {
            let _ = write!(stderr(), "\r\x1b[K[{started}/{total}] {name}");
        }
    };
    let ended = |result: &CaseResult| {
        if let Some(journal) = &journal {
            journal.end(result);
        }
    };
    let report = suite.run_observed(&adapter, starting, ended);
    if shows_progress {
        let _ = write!(stderr(), "\r\x1b[K");
    }

    let json = to_json(&adapter, &report);
    if let Some(destination) = destination {
        destination.save(|file| writeln!(file, "{json:#}"))?;
    }
    if options.json { print(format_args!("{json:#}")) } else { print(&report) }?;
    if let Some(journal) = &journal {
        journal.finish()?;
    }
    if report.is_success() {
        Ok(())
    } else {
        Err(Failure::fault(format_args!("{} does not conform", adapter.id())))
    }
}

fn label_and_message(outcome: &Outcome) -> (&'static str, &str) {
    match outcome {
        Outcome::Passed => ("passed", ""),
        Outcome::Skipped { reason, .. } => ("skipped", reason),
        Outcome::ExpectedFailure { reason, .. } => ("expected_failure", reason),
        Outcome::Failed { reason: message, .. } => ("failed", message),
        _ => ("failed", ""),
    }
}

fn to_json(adapter: &Adapter, report: &Report) -> Value {
    let case = |CaseResult { name, outcome, duration, .. }: &CaseResult| {
        let (outcome, message) = label_and_message(outcome);
        json!({"name": name, "outcome": outcome, "message": message, "seconds": duration.as_secs_f64()})
    };
    let mut json = describe(adapter);
    json["passed"] = report.passed().into();
    json["failed"] = report.failed().into();
    json["skipped"] = report.skipped().into();
    json["expected_failures"] = report.expected_failures().into();
    json["cases"] = report.cases.iter().map(case).collect();
    json
}
