//! Chooses the runs of one kernel, and combines what they find.

use hal_ptx_ir::finding::{Diagnostic, Finding};
use hal_ptx_ir::{Category, Severity};

use super::coverage::Coverage;
use super::log::Log;
use super::program::Program;
use super::routine::Routine;
use super::run::{Config, Outcome, Termination, run};
use super::shape::Shape;
use super::trial::Trial;
use crate::KernelReport;

/// How many runs may be steered towards code that the trials do not reach.
const MAX_STEERED_RUNS: usize = 8;

struct KernelAnalysis<'a> {
    program: &'a Program<'a>,
    kernel: &'a Routine<'a>,
    /// The shapes of block to try. With more than one, the block is a guess.
    shapes: &'a [Shape],
    /// The work that is left for this kernel.
    allowance: &'a mut u64,
    /// This is set once the kernel's loops have proved too long to run in full.
    cuts_all_loops: bool,
}

/// The first run with one shape of block.
struct FirstRun {
    shape: Shape,
    outcome: Outcome,
    coverage: Coverage,
}

/// What all the runs of a kernel come to.
struct Summary {
    shape: Shape,
    log: Log,
    /// The first reason why there may be more to find.
    not_analysed: Option<String>,
}

impl KernelAnalysis<'_> {
    fn is_shape_guessed(&self) -> bool {
        self.shapes.len() > 1
    }

    /// Runs with half the allowance. If that is too little, runs again with every loop cut short.
    fn run(&mut self, shape: Shape, trial: Trial, coverage: &mut Coverage) -> Outcome {
        loop {
            let config = Config {
                shape,
                is_shape_guessed: self.is_shape_guessed(),
                trial,
                cuts_all_loops: self.cuts_all_loops,
                max_work: *self.allowance / 2,
            };
            let outcome = run(self.program, self.kernel, config, coverage);
            *self.allowance = self.allowance.saturating_sub(outcome.work);
            if !outcome.is_out_of_budget() || outcome.log.has_bugs() || self.cuts_all_loops {
                return outcome;
            }
            self.cuts_all_loops = true;
        }
    }

    /// Finds the shape that suits the kernel best. A finding of its run stays certain only if every
    /// other shape that was tried shows it too.
    fn choose_shape(&mut self) -> Option<FirstRun> {
        let mut runs = Vec::new();
        for &shape in self.shapes {
            let mut coverage = Coverage::default();
            let outcome = self.run(shape, Trial::Large, &mut coverage);
            let is_good_enough = !outcome.log.has_bugs()
                && outcome.fit.bad_accesses == 0
                && (outcome.fit.fills_its_arrays() || outcome.is_out_of_budget());
            runs.push(FirstRun { shape, outcome, coverage });
            if is_good_enough {
                break;
            }
        }
        let penalty = |outcome: &Outcome| {
            (outcome.is_out_of_budget(), outcome.fit.penalty(), outcome.log.shape_symptoms())
        };
        let best = (0..runs.len()).min_by_key(|&index| penalty(&runs[index].outcome))?;
        let mut chosen = runs.swap_remove(best);
        for entry in &mut chosen.outcome.log.entries {
            entry.is_certain &=
                runs.iter().all(|other| other.outcome.log.proves(entry.class, entry.subject));
        }
        Some(chosen)
    }

    /// `None` if there is no shape to try.
    fn run_all(&mut self) -> Option<Summary> {
        let FirstRun { shape, outcome, mut coverage } = self.choose_shape()?;
        let mut trials = Vec::new();
        if outcome.depends_on_inputs {
            trials.extend([Trial::Small, Trial::Ragged]);
        }
        if outcome.depends_on_block_index {
            trials.push(Trial::SecondBlock);
        }
        let mut outcomes = vec![outcome];
        for trial in trials {
            outcomes.push(self.run(shape, trial, &mut coverage));
        }
        for _ in 0..MAX_STEERED_RUNS {
            *self.allowance = self.allowance.saturating_sub(coverage.steering_cost());
            if *self.allowance == 0 || !coverage.steer(self.program) {
                break;
            }
            outcomes.push(self.run(shape, Trial::Large, &mut coverage));
        }

        let not_analysed = self.why_incomplete(&outcomes, &coverage);
        let mut log = Log::default();
        for (index, outcome) in outcomes.into_iter().enumerate() {
            for mut entry in outcome.log.entries {
                // Only the first run has been compared with those of the other shapes.
                entry.is_certain &= index == 0 || !self.is_shape_guessed();
                log.add(entry);
            }
        }
        Some(Summary { shape, log, not_analysed })
    }

    fn why_incomplete(&self, outcomes: &[Outcome], coverage: &Coverage) -> Option<String> {
        if let Some(reason) = outcomes.iter().find_map(|outcome| outcome.not_modelled.clone()) {
            return Some(reason);
        }
        if self.cuts_all_loops || outcomes.iter().any(Outcome::is_out_of_budget) {
            return Some("it runs for longer than the analysis follows".to_owned());
        }
        if outcomes.iter().all(|outcome| outcome.termination != Termination::Finished) {
            return Some(match outcomes[0].termination {
                Termination::Trapped(site) => {
                    format!("every trial ends in the trap at line {}", self.program.line(site))
                }
                _ => "its threads wait for something that no trial provides".to_owned(),
            });
        }
        let unreached = coverage.first_unreached(self.program)?;
        Some(format!("no trial reaches line {}", self.program.line(unreached)))
    }
}

/// Adds the findings of a kernel, and takes the work that it needed from `allowance`.
pub(super) fn analyse<'a>(
    program: &'a Program<'a>,
    kernel: &'a Routine<'a>,
    shapes: &'a [Shape],
    allowance: &'a mut u64,
    findings: &mut Vec<Finding>,
) -> KernelReport {
    let name = &kernel.function.name;
    let mut analysis = KernelAnalysis { program, kernel, shapes, allowance, cuts_all_loops: false };
    let Some(Summary { shape, log, not_analysed }) = analysis.run_all() else {
        return KernelReport::skipped(name, "a block has 1 to 1024 threads");
    };
    let is_block_guessed = analysis.is_shape_guessed();
    for mut entry in log.entries {
        let severity = match entry.class.category() {
            Category::Speed => Severity::Note,
            _ if entry.is_certain => Severity::Error,
            _ => Severity::Warning,
        };
        if is_block_guessed && severity != Severity::Error {
            entry.message += &format!("; the block is a guess, {}", describe(shape));
        }
        findings.push(Finding {
            diagnostic: Diagnostic::new(entry.class, entry.message),
            severity,
            location: program.location(entry.site),
            function: Some(kernel.id),
            related: entry.related.map(|(site, label)| (program.location(site), label)),
        });
    }
    KernelReport { name: name.clone(), not_analysed, block: Some(shape), is_block_guessed }
}

fn describe(shape: Shape) -> String {
    match shape {
        [1, 1, 1] => "1 thread".to_owned(),
        [x, 1, 1] => format!("{x} threads"),
        [x, y, 1] => format!("{x}×{y}"),
        [x, y, z] => format!("{x}×{y}×{z}"),
    }
}
