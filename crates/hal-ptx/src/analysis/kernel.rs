//! Chooses the runs of one kernel, and combines what they find.

use hal_ptx_ir::finding::{Diagnostic, Finding};
use hal_ptx_ir::ir::Special;
use hal_ptx_ir::signature::threads_of;
use hal_ptx_ir::{Category, PtxBugClass, Severity};

use super::config::{Config, Scale};
use super::coverage::Coverage;
use super::log::Log;
use super::program::Program;
use super::routine::Routine;
use super::run::{Outcome, Termination, run};
use super::shape::{Candidates, Launch, Shape};
use super::survey::{Does, Traits};
use super::trial::{GridTrial, Trial};
use crate::{KernelReport, PtxOptions};

/// How many runs may be steered towards code that the trials do not reach.
const MAX_STEERED_RUNS: usize = 8;
/// The most clusters along the first axis of the trial of a grid.
const MAX_GRID_WIDTH: u32 = 4;

struct KernelAnalysis<'a> {
    program: &'a Program<'a>,
    kernel: &'a Routine<'a>,
    traits: &'a Traits,
    candidates: Candidates,
    /// The work that is left for this kernel.
    allowance: &'a mut u64,
    scale: Scale,
    /// This is set once the kernel's loops have proved too long to run in full.
    cuts_all_loops: bool,
}

/// The first run with one launch.
struct FirstRun {
    launch: Launch,
    outcome: Outcome,
    coverage: Coverage,
}

/// What all the runs of a kernel come to.
struct Summary {
    launch: Launch,
    log: Log,
    /// The first reason why there may be more to find.
    not_analysed: Option<String>,
}

/// How many times the usual work a cluster may take, since each of its blocks runs the whole kernel.
fn work_factor(cluster: Shape) -> u64 {
    threads_of(cluster).min(4).into()
}

impl KernelAnalysis<'_> {
    fn is_shape_guessed(&self) -> bool {
        self.candidates.blocks.len() > 1
    }

    fn is_cluster_guessed(&self) -> bool {
        self.candidates.clusters.len() > 1
    }

    fn config(&self, launch: Launch, trial: Trial) -> Config {
        Config {
            shape: launch.block,
            is_shape_guessed: self.is_shape_guessed(),
            cluster: launch.cluster,
            is_cluster_guessed: self.is_cluster_guessed(),
            trial,
            scale: self.scale,
            cuts_all_loops: self.cuts_all_loops,
            max_work: *self.allowance / 2 * work_factor(launch.cluster),
        }
    }

    fn run_once(&mut self, config: Config, coverage: &mut Coverage) -> Outcome {
        let outcome = run(self.program, self.kernel, self.traits, config, coverage);
        *self.allowance = self.allowance.saturating_sub(outcome.work / work_factor(config.cluster));
        outcome
    }

    /// Runs with half the allowance. If that is too little, runs again with every loop cut short, or with a
    /// smaller problem if that is what a loop needs.
    fn run(&mut self, launch: Launch, trial: Trial, coverage: &mut Coverage) -> Outcome {
        loop {
            let outcome = self.run_once(self.config(launch, trial), coverage);
            match outcome.termination {
                Termination::PipelineTooLong { is_over_grid } => {
                    match self.scale.reduced(is_over_grid) {
                        Some(scale) => self.scale = scale,
                        None => return outcome,
                    }
                }
                Termination::OutOfBudget if !outcome.log.has_bugs() && !self.cuts_all_loops => {
                    self.cuts_all_loops = true
                }
                _ => return outcome,
            }
        }
    }

    /// Finds the launch that suits the kernel best. A finding of its run stays certain only if every
    /// other launch that was tried shows it too.
    fn choose_launch(&mut self) -> Option<FirstRun> {
        let is_cluster_guessed = self.is_cluster_guessed();
        // The blocks of a cluster that is too large or too small wait for each other in vain.
        let is_stuck =
            |outcome: &Outcome| is_cluster_guessed && outcome.termination == Termination::Stuck;
        let mut runs = Vec::new();
        for launch in self.candidates.launches() {
            let mut coverage = Coverage::default();
            let outcome = self.run(launch, Trial::Large, &mut coverage);
            let fits_block = !self.is_shape_guessed()
                || outcome.fit.fills_its_arrays()
                || outcome.is_out_of_budget();
            let is_good_enough = !outcome.log.has_bugs()
                && !is_stuck(&outcome)
                && outcome.fit.bad_accesses == 0
                && fits_block;
            runs.push(FirstRun { launch, outcome, coverage });
            if is_good_enough {
                break;
            }
        }
        let penalty = |outcome: &Outcome| {
            (
                outcome.is_out_of_budget(),
                is_stuck(outcome),
                outcome.fit.penalty(),
                outcome.log.shape_symptoms(),
            )
        };
        let best = (0..runs.len()).min_by_key(|&index| penalty(&runs[index].outcome))?;
        let mut chosen = runs.swap_remove(best);
        runs.retain(|other| !is_stuck(&other.outcome));
        for entry in &mut chosen.outcome.log.entries {
            entry.is_certain &=
                runs.iter().all(|other| other.outcome.log.proves(entry.class, entry.subject));
        }
        Some(chosen)
    }

    /// `None` if there is no launch to try.
    fn run_all(&mut self) -> Option<Summary> {
        let grid_allowance = *self.allowance;
        let FirstRun { launch, outcome, mut coverage } = self.choose_launch()?;
        let mut trials = Vec::new();
        if outcome.depends_on_inputs {
            trials.extend([Trial::Small, Trial::Ragged]);
        }
        if outcome.depends_on_block_index {
            trials.push(Trial::SecondBlock);
        }
        if outcome.depends_on_initializers {
            trials.push(Trial::SetVariables);
        }
        let mut outcomes = vec![outcome];
        for trial in trials {
            outcomes.push(self.run(launch, trial, &mut coverage));
        }
        for _ in 0..MAX_STEERED_RUNS {
            *self.allowance = self.allowance.saturating_sub(coverage.steering_cost());
            if *self.allowance == 0 || !coverage.steer(self.program) {
                break;
            }
            outcomes.push(self.run(launch, Trial::Large, &mut coverage));
        }

        let mut not_analysed = self.why_incomplete(&outcomes, &coverage);
        let of_other_shapes = self.try_other_shapes(launch, &outcomes[0]);
        let is_guessed = self.is_shape_guessed() || self.is_cluster_guessed();
        let mut log = Log::default();
        for (index, outcome) in outcomes.into_iter().chain(of_other_shapes).enumerate() {
            for mut entry in outcome.log.entries {
                // Only the first run has been compared with those of the other shapes.
                entry.is_certain &= index == 0 || !is_guessed;
                log.add(entry);
            }
        }
        for outcome in self.run_grids(launch, grid_allowance) {
            if outcome.is_out_of_budget() {
                not_analysed.get_or_insert_with(|| {
                    "its grid runs for longer than the analysis follows".into()
                });
            }
            outcome.log.entries.into_iter().for_each(|entry| log.add(entry));
        }
        Some(Summary { launch, log, not_analysed })
    }

    /// Runs a kernel that tests its block's shape with the shapes that answer differently, and keeps their races.
    fn try_other_shapes(&mut self, launch: Launch, first: &Outcome) -> Vec<Outcome> {
        let mut answers = first.shape_tests.clone();
        let mut outcomes = Vec::new();
        for block in self.candidates.alternatives(launch.block, self.kernel.function, self.traits) {
            let is_one_sided =
                answers.iter().any(|&(site, answer)| !answers.contains(&(site, !answer)));
            if !self.is_shape_guessed() || !is_one_sided {
                break;
            }
            let config = self.config(Launch { block, ..launch }, Trial::Large);
            let mut outcome = self.run_once(config, &mut Coverage::default());
            let is_new = !outcome.shape_tests.is_subset(&answers);
            if is_new && !outcome.fit.has_overrun && outcome.termination == Termination::Finished {
                answers.extend(&outcome.shape_tests);
                outcome.log.entries.retain(|entry| entry.class == PtxBugClass::MissingBarrierSync);
                outcomes.push(outcome);
            }
        }
        outcomes
    }

    /// Runs the trials of a grid, each of which has an allowance of its own.
    fn run_grids(&self, launch: Launch, max_work: u64) -> Vec<Outcome> {
        if !self.traits.does.contains(Does::WRITE_GLOBAL) || !self.kernel.function.is_kernel {
            return Vec::new();
        }
        // A kernel that neither asks which block it is in, nor takes a lock, is meant for one block.
        let mut clusters = self.traits.block_axes.map(|is_read| 1 + u32::from(is_read));
        if clusters == [1; 3] && self.traits.does.contains(Does::TAKE_LOCK) {
            clusters[0] = 2;
        }
        for (_, index) in self
            .traits
            .compared_with(Special::Ctaid)
            .filter(|&(axis, it)| axis == 0 && it < MAX_GRID_WIDTH)
        {
            clusters[0] = clusters[0].max(index + 1);
        }
        let run_grid = |grid: GridTrial| {
            let config = Config {
                max_work: max_work * work_factor(launch.cluster),
                ..self.config(launch, Trial::Grid(grid))
            };
            run(self.program, self.kernel, self.traits, config, &mut Coverage::default())
        };
        let forward = GridTrial { clusters, is_reversed: false, has_distinct_arguments: false };
        let first = run_grid(forward);
        let is_reversed = first.termination == Termination::Stuck;
        let has_distinct_arguments = first.has_guessed_global;
        let needs_second = (is_reversed || has_distinct_arguments) && !first.is_out_of_budget();
        let second = needs_second
            .then(|| run_grid(GridTrial { is_reversed, has_distinct_arguments, ..forward }));
        [first].into_iter().chain(second).collect()
    }

    fn why_incomplete(&self, outcomes: &[Outcome], coverage: &Coverage) -> Option<String> {
        if let Some(reason) = outcomes.iter().find_map(|outcome| outcome.not_modelled.clone()) {
            return Some(reason);
        }
        let is_too_long = |it: &Outcome| {
            matches!(it.termination, Termination::OutOfBudget | Termination::PipelineTooLong { .. })
        };
        if self.cuts_all_loops || outcomes.iter().any(is_too_long) {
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
    traits: &'a Traits,
    options: &PtxOptions,
    allowance: &'a mut u64,
    findings: &mut Vec<Finding>,
) -> KernelReport {
    let name = &kernel.function.name;
    let candidates = Candidates::of(kernel.function, traits, options);
    let scale = Scale::default();
    let mut analysis = KernelAnalysis {
        program,
        kernel,
        traits,
        candidates,
        allowance,
        scale,
        cuts_all_loops: false,
    };
    let Some(Summary { launch, log, not_analysed }) = analysis.run_all() else {
        let has_no_block = analysis.candidates.blocks.is_empty();
        let why = if has_no_block {
            "a block has 1 to 1024 threads"
        } else {
            "a cluster has 1 to 16 blocks"
        };
        return KernelReport::skipped(name, why);
    };
    let is_block_guessed = analysis.is_shape_guessed();
    for mut entry in log.entries {
        let severity = match entry.class.category() {
            Category::Speed => Severity::Note,
            _ if entry.is_certain => Severity::Error,
            _ => Severity::Warning,
        };
        if is_block_guessed && severity != Severity::Error {
            entry.message +=
                &format!("; the block is a guess, {}", describe(entry.block, "thread"));
        }
        if analysis.is_cluster_guessed() && severity == Severity::Warning {
            entry.message +=
                &format!("; the cluster is a guess, {}", describe(launch.cluster, "block"));
        }
        findings.push(Finding {
            diagnostic: Diagnostic::new(entry.class, entry.message),
            severity,
            location: program.location(entry.site),
            function: Some(kernel.id),
            related: entry.related.map(|(site, label)| (program.location(site), label)),
        });
    }
    let cluster = traits.does.contains(Does::USE_CLUSTERS).then_some(launch.cluster);
    KernelReport {
        name: name.clone(),
        not_analysed,
        block: Some(launch.block),
        is_block_guessed,
        cluster,
    }
}

fn describe(shape: Shape, unit: &str) -> String {
    match shape {
        [1, 1, 1] => format!("1 {unit}"),
        [x, 1, 1] => format!("{x} {unit}s"),
        [x, y, 1] => format!("{x}×{y}"),
        [x, y, z] => format!("{x}×{y}×{z}"),
    }
}
