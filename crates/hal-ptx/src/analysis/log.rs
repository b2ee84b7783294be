//! Findings while they are gathered from several runs.

use hal_ptx_ir::ir::{Site, VariableId};
use hal_ptx_ir::{Category, PtxBugClass};

/// One mistake often shows at many instructions, so a kernel reports only this many for each rule.
const MAX_FINDINGS_PER_RULE: usize = 4;

/// What a finding is about. Two findings of one rule with the same subject are the same finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Subject {
    Instruction(Site),
    Variable(VariableId),
    /// Shared memory that is reached through no variable.
    UnnamedMemory,
    /// The memory behind the pointer argument with this number.
    Pointer(u32),
    Kernel,
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) class: PtxBugClass,
    pub(super) subject: Subject,
    pub(super) site: Site,
    pub(super) message: String,
    /// The other instruction that is involved, and what it does.
    pub(super) related: Option<(Site, String)>,
    /// Whether it happens whatever the arguments and data are.
    pub(super) is_certain: bool,
    /// Whether it depends on the values that the trial chose.
    pub(super) depends_on_inputs: bool,
    /// The shape of the block that showed it.
    pub(super) block: [u32; 3],
}

impl Entry {
    fn is_about(&self, class: PtxBugClass, subject: Subject) -> bool {
        self.class == class && self.subject == subject
    }

    pub(super) fn is_bug(&self) -> bool {
        self.class.category() == Category::Bug
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Log {
    pub(super) entries: Vec<Entry>,
}

impl Log {
    /// Whether such an entry would tell anything new. A certain one outranks all that are not.
    pub(super) fn accepts(&self, class: PtxBugClass, subject: Subject, is_certain: bool) -> bool {
        let mut peers = self
            .entries
            .iter()
            .filter(|entry| entry.class == class && entry.is_certain >= is_certain);
        peers.clone().count() < MAX_FINDINGS_PER_RULE && peers.all(|entry| entry.subject != subject)
    }

    pub(super) fn add(&mut self, entry: Entry) {
        if self.accepts(entry.class, entry.subject, entry.is_certain) {
            self.entries.retain(|old| !old.is_about(entry.class, entry.subject));
            self.entries.push(entry);
        }
    }

    pub(super) fn has_bugs(&self) -> bool {
        self.entries.iter().any(Entry::is_bug)
    }

    /// How many findings are of the kinds that a block of the wrong shape causes too.
    pub(super) fn shape_symptoms(&self) -> usize {
        let is_symptom = |entry: &&Entry| {
            matches!(entry.class, PtxBugClass::OutOfBounds | PtxBugClass::UninitShared)
        };
        self.entries.iter().filter(is_symptom).count()
    }

    /// Whether it has such a finding, and is certain of it.
    pub(super) fn proves(&self, class: PtxBugClass, subject: Subject) -> bool {
        self.entries.iter().any(|entry| entry.is_certain && entry.is_about(class, subject))
    }
}
