//! Deciding how sure a finding is, and putting it into words.

use hal_ptx_ir::finding::quoted;
use hal_ptx_ir::ir::Site;
use hal_ptx_ir::{Category, PtxBugClass};

use super::Run;
use super::state::{ControlDependence, Op};
use crate::analysis::log::{Entry, Subject};
use crate::analysis::shape::position;
use crate::analysis::trial::Trial;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Confidence {
    /// It happens with this trial's inputs, which a real launch may never have.
    InputDependent,
    /// It happens whatever the inputs, but may do no harm.
    Possible,
    Certain,
}

impl Confidence {
    /// Lowers it if the trial's values chose the threads that are involved.
    pub(super) fn under(self, control: ControlDependence) -> Self {
        if control.selects_threads { Self::InputDependent } else { self }
    }
}

/// A finding that has not been worded yet, since most are repeats and never need to be.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub(super) class: PtxBugClass,
    pub(super) subject: Subject,
    pub(super) site: Site,
    pub(super) confidence: Confidence,
}

impl Candidate {
    /// A finding whose subject is its own instruction.
    pub(super) fn at(class: PtxBugClass, site: Site, confidence: Confidence) -> Self {
        Self { class, subject: Subject::Instruction(site), site, confidence }
    }
}

/// The words of a finding.
pub(super) struct Message {
    text: String,
    related: Option<(Site, String)>,
}

impl Message {
    pub(super) fn new(text: String) -> Self {
        Self { text, related: None }
    }

    /// Points to another instruction that is involved, and says what it does.
    pub(super) fn with_related(self, site: Site, label: String) -> Self {
        Self { related: Some((site, label)), ..self }
    }

    /// The same, unless that instruction is the finding's `own`.
    pub(super) fn with_related_unless(self, site: Site, own: Site, label: String) -> Self {
        if site == own { self } else { self.with_related(site, label) }
    }
}

/// Leaves out the axes that are not used.
fn coordinates([x, y, z]: [u32; 3], size: [u32; 3]) -> String {
    match size {
        [_, 1, 1] => x.to_string(),
        [_, _, 1] => format!("({x},{y})"),
        _ => format!("({x},{y},{z})"),
    }
}

impl Run<'_> {
    /// Adds a finding if it is new. It is an error if it is certain and this run can prove errors.
    pub(super) fn report(&mut self, candidate: Candidate, word: impl FnOnce(&Self) -> Message) {
        let is_certain = self.proves_errors() && candidate.confidence == Confidence::Certain;
        self.report_as(candidate, is_certain, word);
    }

    /// The same for a finding about global memory, which is all that the trial of a grid reports.
    pub(super) fn report_global(
        &mut self,
        candidate: Candidate,
        word: impl FnOnce(&Self) -> Message,
    ) {
        self.add_entry(candidate, candidate.confidence == Confidence::Certain, word);
    }

    /// Whether this run takes the course that a real launch is expected to.
    pub(super) fn proves_errors(&self) -> bool {
        self.config.trial == Trial::Large && !self.caveats.has_steered
    }

    /// Certain, unless the shape of the block is a guess and the fault `depends_on_shape`.
    pub(super) fn certain_unless_shape(&self, depends_on_shape: bool) -> Confidence {
        if depends_on_shape && self.config.is_shape_guessed {
            Confidence::Possible
        } else {
            Confidence::Certain
        }
    }

    /// Adds a finding if it is new, as an error or not.
    pub(super) fn report_as(
        &mut self,
        candidate: Candidate,
        is_certain: bool,
        word: impl FnOnce(&Self) -> Message,
    ) {
        if !self.follows_global_memory() {
            self.add_entry(candidate, is_certain, word);
        }
    }

    fn add_entry(
        &mut self,
        candidate: Candidate,
        is_certain: bool,
        word: impl FnOnce(&Self) -> Message,
    ) {
        let Candidate { class, subject, site, confidence } = candidate;
        if !self.log.accepts(class, subject, is_certain) {
            return;
        }
        let Message { text: mut message, related } = word(self);
        let depends_on_inputs =
            !is_certain && (confidence != Confidence::Possible || self.caveats.has_steered);
        if depends_on_inputs && class.category() == Category::Bug {
            message += &self.describe_inputs();
        }
        self.log.add(Entry {
            class,
            subject,
            site,
            message,
            related,
            is_certain,
            depends_on_inputs,
            block: self.config.shape,
        });
    }

    fn describe_inputs(&self) -> String {
        if self.caveats.has_steered {
            return " (on a path that the arguments may rule out)".to_owned();
        }
        if self.config.trial == Trial::SetVariables {
            return " (once the host has set the module's variables)".to_owned();
        }
        let [block, ..] = self.block_position(self.ordering.id(), 0);
        let size = self.config.size();
        format!(" (in block {block}, with made-up data and each integer argument {size})")
    }

    /// Drops what only follows from another finding, or from arguments that the kernel cannot take.
    pub(super) fn discard_spurious_findings(&mut self) {
        let races =
            self.log.entries.iter().filter(|it| it.class == PtxBugClass::MissingBarrierSync);
        let raced: Vec<_> = races.map(|entry| entry.subject).collect();
        self.log.entries.retain(|entry| {
            let lost_a_race =
                entry.class == PtxBugClass::UninitShared && raced.contains(&entry.subject);
            let is_far_fetched =
                entry.is_bug() && entry.depends_on_inputs && self.caveats.has_implausible_inputs;
            !lost_a_race && !is_far_fetched
        });
    }

    /// Notes that the kernel is not fully analysed because of an instruction. `why` continues a sentence
    /// that has the instruction as its subject.
    pub(super) fn note_not_modelled(&mut self, op: &Op, why: &str) {
        self.not_modelled.get_or_insert_with(|| {
            let mnemonic = quoted(&op.step.form.mnemonic);
            format!("{mnemonic} at line {} {why}", self.program.line(op.site))
        });
    }

    pub(super) fn thread_name(&self, thread: usize) -> String {
        self.thread_name_in(self.ordering.id(), thread)
    }

    /// The name of a thread of the cluster that has an id in the model of ordering.
    pub(super) fn thread_name_in(&self, cluster: u32, thread: usize) -> String {
        let (rank, thread) = self.geometry.locate(thread);
        let thread = coordinates(position(thread as u32, self.config.shape), self.config.shape);
        let clusters = if self.follows_global_memory() { self.config.grid_size() } else { [1; 3] };
        match [0, 1, 2].map(|axis| clusters[axis] * self.config.cluster[axis]) {
            [1, 1, 1] => format!("thread {thread}"),
            blocks => format!(
                "thread {thread} of block {}",
                coordinates(self.block_position(cluster, rank), blocks)
            ),
        }
    }

    /// The name of the memory behind the pointer argument with this number.
    pub(super) fn pointer_name(&self, pointer: u64) -> String {
        match self.pointers.get((pointer as usize).wrapping_sub(1)) {
            Some(&(area, 0)) => format!("what {} points to", self.area_name(area)),
            Some(&(area, offset)) => {
                format!("what byte {offset} of {} points to", self.area_name(area))
            }
            None => "global memory".to_owned(),
        }
    }

    pub(super) fn area_name(&self, area: usize) -> String {
        match self.layout.areas[area].variable {
            Some(id) => quoted(&self.program.module.variable(id).name),
            None => "shared memory".to_owned(),
        }
    }

    /// Identifies an area in a way that is the same in all runs.
    pub(super) fn area_subject(&self, area: usize) -> Subject {
        self.layout.areas[area].variable.map_or(Subject::UnnamedMemory, Subject::Variable)
    }
}
