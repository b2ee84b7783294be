//! Choosing cases and running them.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use hal_core::driver::Backend;
use hal_core::{Adapter, Backends, Description, Device, Result};

use crate::cases::{self, Case, Need};
use crate::check::Failure;
use crate::context::{Context, Spin};
use crate::{CaseResult, Outcome, Report};

/// The cases to run, and how long each may take.
#[derive(Clone, Debug)]
pub struct Suite {
    /// Texts that a name must have, or must lack.
    filters: Vec<(String, bool)>,
    /// The whole names of cases that are left out.
    exceptions: Vec<String>,
    time_limit: Duration,
}

impl Default for Suite {
    fn default() -> Self {
        Self { filters: Vec::new(), exceptions: Vec::new(), time_limit: Duration::from_secs(180) }
    }
}

impl Suite {
    /// Every case, with three minutes for each.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps only the cases with `text` in their name.
    #[must_use]
    pub fn filter(mut self, text: impl Into<String>) -> Self {
        self.filters.push((text.into(), true));
        self
    }

    /// Leaves out the cases with `text` in their name.
    #[must_use]
    pub fn without(mut self, text: impl Into<String>) -> Self {
        self.filters.push((text.into(), false));
        self
    }

    /// Leaves out the cases with exactly these names.
    #[must_use]
    pub fn except(mut self, names: impl IntoIterator<Item = String>) -> Self {
        self.exceptions.extend(names);
        self
    }

    /// Fails a case that takes longer. Its thread cannot be stopped, and is left behind.
    #[must_use]
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    fn cases(&self) -> impl Iterator<Item = (String, &'static Case)> {
        cases::all()
            .filter(|(name, _)| self.filters.iter().all(|(text, has)| name.contains(text) == *has))
            .filter(|(name, _)| !self.exceptions.contains(name))
    }

    /// The names of its cases, each `group.case`.
    pub fn case_names(&self) -> Vec<String> {
        self.cases().map(|(name, _)| name).collect()
    }

    /// Runs on each device of a backend. If there is none, the error says why.
    pub fn run_backend(&self, backend: impl Backend) -> Result<Vec<Report>> {
        let survey = Backends::new().with(backend).survey();
        match survey.unavailable.into_iter().next() {
            Some(unavailable) => Err(unavailable.reason),
            None => Ok(survey.adapters.iter().map(|adapter| self.run(adapter)).collect()),
        }
    }

    /// Runs on one device.
    pub fn run(&self, adapter: &Adapter) -> Report {
        self.run_with(adapter, |_| {})
    }

    /// Like [`run`](Self::run), and tells `starting` the name of each case before it runs.
    pub fn run_with(&self, adapter: &Adapter, starting: impl FnMut(&str)) -> Report {
        self.run_observed(adapter, starting, |_| {})
    }

    /// Like [`run_with`](Self::run_with), and gives `ended` each result at once, so that a later crash
    /// of the driver need not lose it.
    pub fn run_observed(
        &self,
        adapter: &Adapter,
        mut starting: impl FnMut(&str),
        mut ended: impl FnMut(&CaseResult),
    ) -> Report {
        let description = adapter.description();
        let spin = Arc::default();
        // A GPU's driver is slow to start again once its last device has closed, so each case's
        // stays open through the next. A failed one does not, since a CUDA context keeps its fault.
        let mut last_device = None;
        let mut attempt = |case| {
            last_device = Some(self.attempt(adapter, case, &spin, last_device.take())?);
            Ok(())
        };
        let run = |(name, case): (String, &'static Case)| {
            starting(&name);
            let start = Instant::now();
            let fault = description.known_faults.iter().find(|fault| fault.case == name);
            let skipped = |lack: &str| Outcome::Skipped {
                reason: format!("the device does not advertise {lack}"),
            };
            let outcome = match case.needs.iter().find_map(|need| lacks(description, need)) {
                Some(lack) => skipped(&lack),
                None => match (attempt(case), fault) {
                    (Ok(()), None) => Outcome::Passed,
                    (Ok(()), Some(fault)) => Outcome::Failed {
                        reason: format!("it passed, but is listed as a fault: {}", fault.reason),
                    },
                    // Core says so only of a device that has no format.
                    (Err(Failure(reason)), _) if reason.contains("loads no kernels") => {
                        skipped("any kernels")
                    }
                    (Err(Failure(reason)), None) => Outcome::Failed { reason },
                    (Err(_), Some(fault)) => {
                        Outcome::ExpectedFailure { reason: fault.reason.to_owned() }
                    }
                },
            };
            let result = CaseResult { name, outcome, duration: start.elapsed() };
            ended(&result);
            result
        };
        Report { adapter: adapter.clone(), cases: self.cases().map(run).collect() }
    }

    fn attempt(
        &self,
        adapter: &Adapter,
        case: &'static Case,
        spin: &Arc<OnceLock<Spin>>,
        last_device: Option<Device>,
    ) -> Result<Device, Failure> {
        let adapter = adapter.clone();
        let spin = spin.clone();
        let (sender, receiver) = mpsc::channel();
        let run = move || {
            let result = Context::run(&adapter, spin, case.run);
            drop(last_device);
            let _ = sender.send(result);
        };
        let thread = thread::Builder::new()
            .name(case.name.into())
            .spawn(run)
            .map_err(|error| Failure(format!("no thread: {error}")))?;
        match receiver.recv_timeout(self.time_limit) {
            Ok(result) => thread.join().map_or(Err(Failure("it panicked".into())), |_| result),
            Err(RecvTimeoutError::Timeout) => {
                Err(Failure(format!("it did not end within {:?}", self.time_limit)))
            }
            Err(RecvTimeoutError::Disconnected) => Err(Failure("it panicked".into())),
        }
    }
}

fn lacks(device: &Description, need: &Need) -> Option<String> {
    match *need {
        Need::Features(features) => {
            Some((features - device.target.features).names().collect::<Vec<_>>().join(" or "))
                .filter(|names| !names.is_empty())
        }
        Need::Capability(capability) => (!device.info.capabilities.contains(capability))
            .then(|| capability.iter_names().map(|(name, _)| name).collect()),
        Need::Format(format) => (!device.formats.contains(&format)).then(|| format.to_string()),
        Need::AnyFormat(formats) => (!formats.iter().any(|format| device.formats.contains(format)))
            .then(|| formats.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ")),
    }
}
