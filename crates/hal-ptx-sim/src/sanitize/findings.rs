//! The sanitizer's findings, without repeats and without mere consequences.

use hal_ptx_ir::PtxBugClass;

use crate::finding::Finding;

const MAX_FINDINGS: usize = 16;

struct Entry {
    finding: Finding,
    /// The address of the variable or buffer that it is about, if there is one.
    variable: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Findings {
    entries: Vec<Entry>,
    /// Whether threads have diverged at a barrier, so that whatever follows is only a consequence.
    has_divergent_barrier: bool,
}

impl Findings {
    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whether a finding about two operations, in either order, would be new and so worth wording.
    pub(crate) fn accepts(&self, class: PtxBugClass, pc: u32, other_pc: u32) -> bool {
        let is_same = |Entry { finding, .. }: &Entry| {
            let related = finding.related.as_ref().map_or(finding.pc, |(pc, _)| *pc);
            finding.class == class
                && [(pc, other_pc), (other_pc, pc)].contains(&(finding.pc, related))
        };
        !self.has_divergent_barrier
            && self.entries.len() < MAX_FINDINGS
            && !self.entries.iter().any(is_same)
    }

    pub(crate) fn contains(&self, class: PtxBugClass, pc: u32) -> bool {
        self.entries.iter().any(|entry| entry.finding.class == class && entry.finding.pc == pc)
    }

    pub(crate) fn has_class(&self, class: PtxBugClass) -> bool {
        self.entries.iter().any(|entry| entry.finding.class == class)
    }

    pub(crate) fn add(&mut self, finding: Finding, variable: Option<u64>) {
        self.entries.push(Entry { finding, variable });
    }

    /// Adds the first divergent barrier, and puts it first. Threads that skip a barrier race because
    /// of that, and do so before the skip is noticed.
    pub(crate) fn add_divergent_barrier(&mut self, finding: Finding) {
        if !self.has_divergent_barrier {
            self.has_divergent_barrier = true;
            self.entries.insert(0, Entry { finding, variable: None });
        }
    }

    /// Returns them all, but for reads that found nothing written only because they lost a race.
    pub(crate) fn finish(mut self) -> Vec<Finding> {
        use PtxBugClass::{GlobalRace, MissingBarrierSync};

        let races = self
            .entries
            .iter()
            .filter(|it| matches!(it.finding.class, MissingBarrierSync | GlobalRace));
        let raced: Vec<_> = races.map(|entry| entry.variable).collect();
        self.entries.retain(|entry| {
            entry.finding.class != PtxBugClass::UninitShared || !raced.contains(&entry.variable)
        });
        self.entries.into_iter().map(|entry| entry.finding).collect()
    }
}
