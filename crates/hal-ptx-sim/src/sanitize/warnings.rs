//! The findings that do not end a launch, since the kernel's language defines what happens.

use std::collections::HashSet;

use crate::finding::Finding;

/// How many a launch keeps, and how many a device does.
pub(crate) const MAX_WARNINGS: usize = 16;

pub(crate) struct Warning {
    /// The source text that it is about, and where that is. Only the first warning about each is kept.
    pub(crate) subject: String,
    pub(crate) finding: Finding,
}

#[derive(Default)]
pub(crate) struct Warnings {
    pub(crate) list: Vec<Warning>,
    seen: HashSet<u32>,
}

impl Warnings {
    /// Whether a warning about an operation is still worth wording. It is only once.
    pub(crate) fn is_first_at(&mut self, pc: u32) -> bool {
        self.list.len() < MAX_WARNINGS && self.seen.insert(pc)
    }

    pub(crate) fn add(&mut self, subject: String, finding: Finding) {
        if self.list.iter().all(|known| known.subject != subject) {
            self.list.push(Warning { subject, finding });
        }
    }
}
