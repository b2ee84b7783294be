//! The `speed` rules.

use hal_ptx_ir::PtxBugClass::{self, BankConflict, LocalMemory, Uncoalesced};
use hal_ptx_ir::semantics::lanes;
use hal_ptx_ir::semantics::traffic::{SECTOR_BYTES, bank_turns, distinct};

use super::Run;
use super::access::Intent;
use super::alignment::nearest_pointer;
use super::layout::without_window;
use super::report::{Candidate, Confidence, Message};
use super::state::Op;
use super::value::{Taint, Value};
use crate::analysis::log::Subject;
use crate::analysis::trial::Trial;

fn note(class: PtxBugClass, subject: Subject, op: &Op) -> Candidate {
    Candidate { class, subject, site: op.site, confidence: Confidence::Possible }
}

impl Run<'_> {
    /// Whether a pattern of addresses says something about real launches, and a note on it would be
    /// new. Warps are much alike, so the first two are enough.
    fn is_worth_measuring(&self, op: &Op, address: &Value, note: Candidate) -> bool {
        op.group.warp < 2
            && !address.is_uniform
            && self.config.trial == Trial::Large
            && !address.taint().contains(Taint::DATA)
            && self.log.accepts(note.class, note.subject, false)
    }

    pub(super) fn check_banks(&mut self, op: &Op, address: &Value, area: usize, bytes: u32) {
        let note = note(BankConflict, self.area_subject(area), op);
        if address.taint().is_guessed() || !self.is_worth_measuring(op, address, note) {
            return;
        }
        if let Some(ways @ 2..) = bank_turns(op.mask(), &address.lanes, bytes).max() {
            self.report(note, |run| {
                let warp = op.group.warp;
                let name = run.area_name(area);
                Message::new(format!(
                    "lanes of warp {warp} want {ways} different words of one bank of {name}: the conflict \
                     is {ways}-way"
                ))
            });
        }
    }

    pub(super) fn check_coalescing(&mut self, op: &Op, address: &Value, intent: Intent) {
        let pointer = nearest_pointer(address.lanes[op.first_lane()]);
        let note = note(Uncoalesced, Subject::Pointer(pointer as u32), op);
        if op.mask().count_ones() < 16
            || intent.bytes > SECTOR_BYTES
            || !self.is_worth_measuring(op, address, note)
        {
            return;
        }
        let sectors = distinct(op.mask(), |lane| address.lanes[lane] / SECTOR_BYTES).len() as u64;
        let elements = distinct(op.mask(), |lane| address.lanes[lane]).len() as u64;
        let needed = (elements * intent.bytes).div_ceil(SECTOR_BYTES);
        if sectors >= 8 && sectors >= 4 * needed {
            self.report(note, |_| {
                let warp = op.group.warp;
                let verb = intent.verb;
                Message::new(format!(
                    "warp {warp} {verb} {sectors} sectors of global memory, for bytes that would \
                     fit in {needed}"
                ))
            });
        }
    }

    /// An instruction that reaches more than one place of a local array has a run-time index, which
    /// keeps the array out of registers.
    pub(super) fn check_local_index(&mut self, op: &Op, address: &Value, area: usize) {
        let start = self.layout.areas[area].start;
        let offset = |lane: usize| without_window(address.lanes[lane]).wrapping_sub(start);
        let first_offset = *self.local_offsets.entry(op.site).or_insert(offset(op.first_lane()));
        if address.taint().is_guessed() || lanes(op.mask()).any(|lane| offset(lane) != first_offset)
        {
            self.report(note(LocalMemory, self.area_subject(area), op), |run| {
                let bytes = run.layout.areas[area].bytes.unwrap_or(0);
                let name = run.area_name(area);
                Message::new(format!(
                    "a run-time index keeps the {bytes} bytes of {name} in local memory"
                ))
            });
        }
    }
}
