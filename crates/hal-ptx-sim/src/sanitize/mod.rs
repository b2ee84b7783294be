//! The sanitizer. It watches one launch, whose blocks all run on one core.

mod defined;
mod memory;
mod race;
mod shadow;
mod skim;
mod synchronisation;

use std::ops::Range;

use foldhash::HashMap;
use hal_ptx_ir::PtxBugClass::{self, MissingBarrierSync, UninitShared};
use hal_ptx_ir::semantics::order::{Clock, Order};
use hal_ptx_ir::semantics::{Mask, WARP_SIZE};

use self::defined::{Cause, Source};
pub(crate) use self::defined::{Origin, Undefined};
use self::shadow::Shadow;
use self::skim::Skim;
use self::synchronisation::{Copy, Published};
use crate::row::Slot;
use crate::run::Finding;

const MOST_FINDINGS: usize = 16;

#[derive(Default)]
pub(crate) struct Sanitizer {
    /// Each with the address of the variable that it is about, if there is one.
    findings: Vec<(Finding, Option<u64>)>,
    /// Whether threads have lost each other, so that whatever follows is only a consequence.
    is_derailed: bool,
    /// How often memory has changed.
    pub(crate) changes: u64,
    global: Shadow,
    /// By block.
    published: HashMap<u32, Published>,
    sources: Vec<Source>,
    origins: HashMap<(u32, Cause), Origin>,
    /// Whether the second operation comes after the first, and cannot lead back to it.
    follows: HashMap<(u32, u32), bool>,
}

impl Sanitizer {
    pub(crate) fn has_findings(&self) -> bool {
        !self.findings.is_empty()
    }

    /// Whether a finding would be news, and so is worth wording.
    fn wants(&self, class: PtxBugClass, pc: u32, other: u32) -> bool {
        let is_known = |(it, _): &(Finding, _)| {
            let related = it.related.as_ref().map_or(it.pc, |(pc, _)| *pc);
            it.class == class && [(pc, other), (other, pc)].contains(&(it.pc, related))
        };
        !self.is_derailed
            && self.findings.len() < MOST_FINDINGS
            && !self.findings.iter().any(is_known)
    }

    /// Threads that have skipped a barrier race only for that reason, even before it is noticed.
    pub(crate) fn derail(&mut self, finding: Finding) {
        if !std::mem::replace(&mut self.is_derailed, true) {
            self.findings.insert(0, (finding, None));
        }
    }

    /// Leaves out reads that found nothing written only because they lost a race.
    pub(crate) fn into_findings(mut self) -> Vec<Finding> {
        let races = self.findings.iter().filter(|(it, _)| it.class == MissingBarrierSync);
        let raced: Vec<_> = races.map(|&(_, subject)| subject).collect();
        self.findings.retain(|(it, subject)| it.class != UninitShared || !raced.contains(subject));
        self.findings.into_iter().map(|(finding, _)| finding).collect()
    }
}

/// What is remembered of a block.
pub(crate) struct BlockShadow {
    warps: usize,
    pub(crate) order: Order,
    shared: Shadow,
    /// When shared memory was last written, how many words of copies into it are in flight, and how
    /// many of its bytes are defined.
    last_write: u32,
    in_flight: usize,
    defined_bytes: u64,
    /// Reads that the cells do not know of yet. A barrier puts most behind before the next write.
    skims: Vec<Skim>,
    /// What has come before a fence, and so is passed on by the next strong write.
    fenced: Clock,
    /// The same for other blocks, until it has been passed on.
    fenced_for_all: Option<Published>,
    /// A bit for each warp that has read what another block passed on.
    acquired: u32,
    /// What has been released into each `mbarrier`, by its place.
    mbarriers: HashMap<u64, Clock>,
}

impl BlockShadow {
    pub(crate) fn new(warps: usize) -> Self {
        Self {
            warps,
            order: Order::new(warps),
            shared: Shadow::default(),
            last_write: 0,
            in_flight: 0,
            defined_bytes: 0,
            skims: Vec::new(),
            fenced: Clock::new(),
            fenced_for_all: None,
            acquired: 0,
            mbarriers: HashMap::default(),
        }
    }

    /// The cells stay: each says which block it is from.
    pub(crate) fn restart(&mut self) {
        self.skims.clear();
        let (shared, skims) = (std::mem::take(&mut self.shared), std::mem::take(&mut self.skims));
        *self = Self { shared, skims, ..Self::new(self.warps) };
    }

    pub(crate) fn share_acquired(&mut self) {
        self.acquired = if self.acquired == 0 { 0 } else { u32::MAX };
    }
}

/// What is remembered of a warp.
#[derive(Default)]
pub(crate) struct WarpShadow {
    /// By row.
    undefined: Vec<Undefined>,
    /// The lanes that have stored since they were at a barrier, and where each last did.
    has_stored: Mask,
    last_stores: [u32; WARP_SIZE],
    /// For each lane, the copies in flight, and how many groups of them it has committed.
    copies: [(Vec<Copy>, u32); WARP_SIZE],
}

impl WarpShadow {
    pub(crate) fn restart(&mut self) {
        self.has_stored = 0;
        self.copies.iter_mut().for_each(|(copies, _)| copies.clear());
    }

    pub(crate) fn open_frame(&mut self, rows: Range<usize>, mask: Mask) {
        self.undefined.resize(self.undefined.len().max(rows.end), Undefined::default());
        let frame = &mut self.undefined[rows];
        frame.iter_mut().for_each(|row| row.assign(mask, Undefined::unwritten(mask)));
        frame[Slot::FRAME.index()].assign(mask, Undefined::default());
    }

    pub(crate) fn note_arrival(&mut self, mask: Mask) {
        self.has_stored &= !mask;
    }
}
