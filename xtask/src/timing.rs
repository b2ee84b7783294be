//! Running tiers, and the table of how long each took.

use std::fmt;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

struct Row {
    tier: String,
    /// Since the whole run began.
    start: Duration,
    duration: Duration,
    error: Option<String>,
}

/// The record of a run. Tiers may run at once, on several threads.
pub(crate) struct Timetable {
    start: Instant,
    rows: Mutex<Vec<Row>>,
}

impl Timetable {
    pub(crate) fn new() -> Self {
        Self { start: Instant::now(), rows: Mutex::default() }
    }

    /// Runs a tier. A failure is recorded and gives `None`, so that one run finds every failing tier.
    pub(crate) fn run<T>(&self, tier: &str, work: impl FnOnce() -> Result<T>) -> Option<T> {
        let start = self.start.elapsed();
        eprintln!("== {tier}");
        let outcome = work();
        let duration = self.start.elapsed() - start;
        let error = outcome.as_ref().err().map(|error| format!("{error:#}"));
        if let Some(error) = &error {
            eprintln!("== {tier} FAILED: {error}");
        }
        let row = Row { tier: tier.to_owned(), start, duration, error };
        self.rows.lock().unwrap_or_else(PoisonError::into_inner).push(row);
        outcome.ok()
    }

    /// Prints the table, and fails if any tier did.
    pub(crate) fn finish(self) -> Result<()> {
        let mut rows = self.rows.into_inner().unwrap_or_else(PoisonError::into_inner);
        rows.sort_by_key(|row| row.start);
        println!("\n{}", Table { rows: &rows, total: self.start.elapsed() });
        let failure = |row: &Row| Some(format!("\n{}: {}", row.tier, row.error.as_ref()?));
        let failures: String = rows.iter().filter_map(failure).collect();
        ensure!(failures.is_empty(), "these tiers failed:{failures}");
        Ok(())
    }
}

struct Table<'a> {
    rows: &'a [Row],
    total: Duration,
}

impl fmt::Display for Table<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = |tier: &str, start: &str, time: &str, result: &str| {
            writeln!(formatter, "| {tier:<16} | {start:>6} | {time:>6} | {result:<6} |")
        };
        let result = |has_failed| if has_failed { "FAILED" } else { "ok" };
        line("Tier", "Start", "Time", "Result")?;
        line("---", "---", "---", "---")?;
        for Row { tier, start, duration, error } in self.rows {
            line(tier, &minutes(*start), &minutes(*duration), result(error.is_some()))?;
        }
        let has_failed = self.rows.iter().any(|row| row.error.is_some());
        line("total", "", &minutes(self.total), result(has_failed))
    }
}

/// As `12:05`.
fn minutes(duration: Duration) -> String {
    let seconds = duration.as_secs_f64().round() as u64;
    format!("{}:{:02}", seconds / 60, seconds % 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_tier_fails_the_run_and_stops_no_other() {
        let timetable = Timetable::new();
        assert_eq!(timetable.run("first", || Err::<u8, _>(anyhow::anyhow!("the cause"))), None);
        assert_eq!(timetable.run("second", || Ok(2)), Some(2));
        let error = timetable.finish().unwrap_err();
        assert_eq!(error.to_string(), "these tiers failed:\nfirst: the cause");
    }

    #[test]
    fn the_table_has_each_tier_and_the_total() {
        let seconds = Duration::from_secs;
        let error = Some(String::new());
        let rows = [Row { tier: "clippy".into(), start: seconds(5), duration: seconds(61), error }];
        let table = Table { rows: &rows, total: seconds(600) }.to_string();
        let lines: Vec<_> = table.lines().skip(2).map(|line| line.replace(' ', "")).collect();
        assert_eq!(lines, ["|clippy|0:05|1:01|FAILED|", "|total||10:00|FAILED|"]);
    }
}
