//! Findings while they are gathered from several runs.

use hal_ptx_ir::ir::Site;
use hal_ptx_ir::{Category, PtxBugClass};

/// One mistake often shows at many instructions, so a kernel reports only so many of a rule.
const MOST_OF_A_RULE: usize = 4;

/// What makes two findings the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Subject {
    Instruction(Site),
    Variable(u32),
    Kernel,
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) class: PtxBugClass,
    pub(super) subject: Subject,
    pub(super) site: Site,
    pub(super) message: String,
    pub(super) related: Option<(Site, String)>,
    /// Whether it happens whatever the arguments and data are.
    pub(super) is_certain: bool,
    /// Whether it rests on the values that the trial chose.
    pub(super) rests_on_inputs: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Log {
    pub(super) entries: Vec<Entry>,
}

impl Log {
    /// Whether such an entry would tell anything new.
    pub(super) fn wants(&self, class: PtxBugClass, subject: Subject, is_certain: bool) -> bool {
        let rivals = self
            .entries
            .iter()
            .filter(|entry| entry.class == class && entry.is_certain >= is_certain);
        rivals.clone().count() < MOST_OF_A_RULE
            && rivals.into_iter().all(|entry| entry.subject != subject)
    }

    pub(super) fn add(&mut self, entry: Entry) {
        if self.wants(entry.class, entry.subject, entry.is_certain) {
            self.entries.retain(|old| (old.class, old.subject) != (entry.class, entry.subject));
            self.entries.push(entry);
        }
    }

    pub(super) fn bugs(&self) -> usize {
        self.entries.iter().filter(|entry| entry.class.category() == Category::Bug).count()
    }

    /// The findings that the wrong block would cause too.
    pub(super) fn misfits(&self) -> usize {
        self.entries
            .iter()
            .filter(|entry| {
                matches!(entry.class, PtxBugClass::OutOfBounds | PtxBugClass::UninitShared)
            })
            .count()
    }

    pub(super) fn proves(&self, class: PtxBugClass, subject: Subject) -> bool {
        self.entries
            .iter()
            .any(|entry| (entry.class, entry.subject, entry.is_certain) == (class, subject, true))
    }
}
