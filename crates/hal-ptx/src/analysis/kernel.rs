//! Chooses the runs of one kernel, and weighs what they find.

use hal_ptx_ir::finding::{Diagnostic, Finding};
use hal_ptx_ir::{Category, Severity};

use super::coverage::Coverage;
use super::library::Library;
use super::log::Log;
use super::routine::Routine;
use super::run::{Ending, Outcome, Plan, run};
use super::shape::Shape;
use super::trial::Trial;
use crate::KernelReport;

/// How many runs may be steered towards code that the trials do not reach.
const STEERED_RUNS: usize = 8;

struct Examination<'a> {
    library: &'a Library<'a>,
    kernel: &'a Routine<'a>,
    shapes: &'a [Shape],
    budget: &'a mut u64,
    /// Whether loops have proved too long to run in full.
    is_hurried: bool,
}

impl Examination<'_> {
    /// Runs with part of the budget, and if that runs out, again with every loop cut short.
    fn run(&mut self, shape: Shape, trial: Trial, coverage: &mut Coverage) -> Outcome {
        loop {
            let allowance = *self.budget / 2;
            let plan = Plan {
                shape,
                is_shape_guessed: self.shapes.len() > 1,
                trial,
                cuts_all_loops: self.is_hurried,
                allowance,
            };
            let outcome = run(self.library, self.kernel, plan, coverage);
            *self.budget = self.budget.saturating_sub(outcome.work);
            if outcome.ending != Ending::OutOfBudget
                || outcome.log.bugs() > 0
                || std::mem::replace(&mut self.is_hurried, true)
            {
                return outcome;
            }
        }
    }

    /// The shape that suits the kernel best, and its first run. What does not show with every
    /// other shape too is no longer certain.
    fn choose(&mut self) -> Option<(Shape, Outcome, Coverage)> {
        let mut runs = Vec::new();
        for &shape in self.shapes {
            let mut coverage = Coverage::default();
            let outcome = self.run(shape, Trial::Large, &mut coverage);
            let settles = outcome.log.bugs() == 0
                && outcome.fit.strays == 0
                && (outcome.fit.fills_its_arrays() || outcome.ending == Ending::OutOfBudget);
            runs.push((shape, outcome, coverage));
            if settles {
                break;
            }
        }
        let rank = |outcome: &Outcome| {
            (outcome.ending == Ending::OutOfBudget, outcome.fit.rank(outcome.log.misfits()))
        };
        let best = (0..runs.len()).min_by_key(|&index| rank(&runs[index].1))?;
        let mut chosen = runs.swap_remove(best);
        for entry in &mut chosen.1.log.entries {
            entry.is_certain &=
                runs.iter().all(|(_, other, _)| other.log.proves(entry.class, entry.subject));
        }
        Some(chosen)
    }

    /// All findings, the shape, and the first reason why they may not be all there are.
    fn examine(&mut self) -> Option<(Log, Shape, Option<String>)> {
        let (shape, first, mut coverage) = self.choose()?;
        let trials = [
            (Trial::Small, first.heeds_inputs),
            (Trial::Ragged, first.heeds_inputs),
            (Trial::Later, first.heeds_block_index),
        ];
        let mut outcomes = vec![first];
        for (trial, _) in trials.into_iter().filter(|&(_, may_differ)| may_differ) {
            outcomes.push(self.run(shape, trial, &mut coverage));
        }
        for _ in 0..STEERED_RUNS {
            *self.budget = self.budget.saturating_sub(coverage.size());
            if *self.budget == 0 || !coverage.steer(self.library) {
                break;
            }
            outcomes.push(self.run(shape, Trial::Large, &mut coverage));
        }

        // Only the first run has been compared with those of the other shapes.
        if self.shapes.len() > 1 {
            let later = outcomes[1..].iter_mut().flat_map(|outcome| &mut outcome.log.entries);
            later.for_each(|entry| entry.is_certain = false);
        }

        let is_finished = |outcome: &Outcome| outcome.ending == Ending::Finished;
        let gap = (outcomes.iter().find_map(|outcome| outcome.gap.clone()))
            .or_else(|| {
                let is_short = self.is_hurried
                    || outcomes.iter().any(|outcome| outcome.ending == Ending::OutOfBudget);
                is_short.then(|| "it runs for longer than the analysis follows".to_owned())
            })
            .or_else(|| match outcomes[0].ending {
                _ if outcomes.iter().any(is_finished) => None,
                Ending::Trapped(site) => Some(format!(
                    "every trial ends in the trap at line {}",
                    self.library.line(site)
                )),
                _ => Some("its threads wait for something that no trial provides".to_owned()),
            })
            .or_else(|| {
                Some(format!(
                    "no trial reaches line {}",
                    self.library.line(coverage.unreached(self.library)?)
                ))
            });
        let mut log = Log::default();
        outcomes
            .into_iter()
            .flat_map(|outcome| outcome.log.entries)
            .for_each(|entry| log.add(entry));
        Some((log, shape, gap))
    }
}

pub(super) fn analyse<'a>(
    library: &'a Library<'a>,
    kernel: &'a Routine<'a>,
    shapes: &'a [Shape],
    budget: &'a mut u64,
    findings: &mut Vec<Finding>,
) -> KernelReport {
    let name = &kernel.function.name;
    let Some((log, shape, gap)) =
        (Examination { library, kernel, shapes, budget, is_hurried: false }).examine()
    else {
        return KernelReport::skipped(name, "a block has 1 to 1024 threads");
    };
    let is_block_guessed = shapes.len() > 1;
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
            location: library.place(entry.site),
            function: Some(kernel.id),
            related: entry.related.map(|(site, part)| (library.place(site), part)),
        });
    }
    KernelReport { name: name.clone(), not_analysed: gap, block: Some(shape), is_block_guessed }
}

fn describe(shape: Shape) -> String {
    match shape {
        [1, 1, 1] => "1 thread".to_owned(),
        [x, 1, 1] => format!("{x} threads"),
        [x, y, 1] => format!("{x}×{y}"),
        [x, y, z] => format!("{x}×{y}×{z}"),
    }
}
