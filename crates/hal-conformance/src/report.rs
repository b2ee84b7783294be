//! What a run found.

use std::fmt;
use std::time::Duration;

use hal_core::Adapter;

/// How one case ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The device did as promised.
    Passed,
    /// It did not, or it passed a case that is listed as a known fault.
    #[non_exhaustive]
    Failed {
        /// What went wrong.
        reason: String,
    },
    /// It does not advertise what the case needs.
    #[non_exhaustive]
    Skipped {
        /// What it lacks.
        reason: String,
    },
    /// It failed, for this known fault of its driver.
    #[non_exhaustive]
    ExpectedFailure {
        /// The fault.
        reason: String,
    },
}

/// One case of a [`Report`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CaseResult {
    /// `group.case`.
    pub name: String,
    /// How it ended.
    pub outcome: Outcome,
    /// How long it ran.
    pub duration: Duration,
}

/// The results on one device. It prints as a summary with every case that did not pass.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The device.
    pub adapter: Adapter,
    /// The cases, in the order that they ran.
    pub cases: Vec<CaseResult>,
}

impl Report {
    fn count(&self, is_meant: fn(&Outcome) -> bool) -> usize {
        self.cases.iter().filter(|case| is_meant(&case.outcome)).count()
    }

    /// How many cases passed.
    pub fn passed(&self) -> usize {
        self.count(|outcome| *outcome == Outcome::Passed)
    }

    /// How many failed, apart from the expected failures.
    pub fn failed(&self) -> usize {
        self.count(|outcome| matches!(outcome, Outcome::Failed { .. }))
    }

    /// How many were skipped.
    pub fn skipped(&self) -> usize {
        self.count(|outcome| matches!(outcome, Outcome::Skipped { .. }))
    }

    /// How many failed for a known fault of the driver.
    pub fn expected_failures(&self) -> usize {
        self.count(|outcome| matches!(outcome, Outcome::ExpectedFailure { .. }))
    }

    /// Whether some case ran, and none failed.
    pub fn is_success(&self) -> bool {
        !self.cases.is_empty() && self.failed() == 0
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let description = self.adapter.description();
        writeln!(f, "hal-conformance {} on {}", env!("CARGO_PKG_VERSION"), self.adapter.id())?;
        writeln!(
            f,
            "device: {} ({})\ndriver: {}",
            description.name,
            description.class.name(),
            description.driver
        )?;
        writeln!(
            f,
            "features: {}\n",
            description.target.features.names().collect::<Vec<_>>().join(" ")
        )?;
        for CaseResult { name, outcome, .. } in &self.cases {
            match outcome {
                Outcome::Passed => {}
                Outcome::Failed { reason: message, .. } => writeln!(f, "FAILED {name}: {message}")?,
                Outcome::Skipped { reason, .. } => writeln!(f, "skipped {name}: {reason}")?,
                Outcome::ExpectedFailure { reason, .. } => {
                    writeln!(f, "driver fault {name}: {reason}")?
                }
            }
        }
        write!(
            f,
            "{} passed, {} failed, {} skipped",
            self.passed(),
            self.failed(),
            self.skipped()
        )?;
        match self.expected_failures() {
            0 => Ok(()),
            count => write!(f, ", {count} failed as expected"),
        }
    }
}
