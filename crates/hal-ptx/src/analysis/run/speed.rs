//! The `speed` rules.

use hal_ptx_ir::PtxBugClass::{self, BankConflict, LocalMemory, Uncoalesced};
use smallvec::SmallVec;

use super::Run;
use super::access::Purpose;
use super::alignment::pointer_of;
use super::report::{Claim, Sureness};
use super::state::Op;
use super::value::{Mask, Taint, Value, WARP_SIZE, first_lane, lanes};
use crate::analysis::log::Subject;
use crate::analysis::trial::Trial;

const BANKS: usize = 32;
const SECTOR_BYTES: u64 = 32;

/// The different values of `of` over some lanes.
fn distinct(mask: Mask, of: impl Fn(usize) -> u64) -> SmallVec<[u64; WARP_SIZE]> {
    let mut values: SmallVec<[u64; WARP_SIZE]> = lanes(mask).map(of).collect();
    values.sort_unstable();
    values.dedup();
    values
}

impl Run<'_> {
    /// A note, if the pattern says something of real launches and is new. Warps are much alike,
    /// so the first two are enough.
    fn note(
        &self,
        op: &Op,
        class: PtxBugClass,
        subject: Subject,
        address: &Value,
    ) -> Option<Claim> {
        let is_telling = op.group.warp < 2
            && !address.is_uniform
            && self.plan.trial == Trial::Large
            && !address.marks.taint.contains(Taint::DATA);
        (is_telling && self.log.wants(class, subject, false)).then_some(Claim {
            class,
            subject,
            site: op.site,
            sureness: Sureness::Possible,
        })
    }

    pub(super) fn check_banks(&mut self, op: &Op, address: &Value, area: usize, bytes: u32) {
        let claim = self.note(op, BankConflict, Subject::Variable(self.area_key(area)), address);
        let Some(claim) = claim.filter(|_| !address.marks.taint.is_guessed()) else { return };
        // Wide accesses are served a half or a quarter of the warp at a time.
        let together = WARP_SIZE / (bytes as usize / 4).clamp(1, 4);
        let phases = (0..WARP_SIZE)
            .step_by(together)
            .map(|start| op.mask() & (Mask::MAX >> (WARP_SIZE - together)) << start);
        let worst = phases.flat_map(|phase| {
            let mut turns = [0; BANKS];
            distinct(phase, |lane| address.lanes[lane] / 4)
                .iter()
                .for_each(|&word| turns[word as usize % BANKS] += 1);
            turns.into_iter().max()
        });
        if let Some(ways @ 2..) = worst.max() {
            self.report(claim, |run| {
                (format!("lanes of warp {} want {ways} different words of one bank of {}: the conflict is {ways}-way", op.group.warp, run.area_name(area)), None)
            });
        }
    }

    pub(super) fn check_coalescing(&mut self, op: &Op, address: &Value, purpose: Purpose) {
        let pointer = pointer_of(address.lanes[first_lane(op.mask())]);
        let claim = self.note(op, Uncoalesced, Subject::Variable(pointer as u32), address);
        let Some(claim) =
            claim.filter(|_| op.mask().count_ones() >= 16 && purpose.bytes <= SECTOR_BYTES)
        else {
            return;
        };
        let sectors = distinct(op.mask(), |lane| address.lanes[lane] / SECTOR_BYTES).len() as u64;
        let needed = (distinct(op.mask(), |lane| address.lanes[lane]).len() as u64 * purpose.bytes)
            .div_ceil(SECTOR_BYTES);
        if sectors >= 8 && sectors >= 4 * needed {
            let message = format!(
                "warp {} {} {sectors} sectors of global memory, for bytes that would fit in {needed}",
                op.group.warp, purpose.verb
            );
            self.report(claim, |_| (message, None));
        }
    }

    /// An instruction that reaches more than one place of a local array has a run-time index.
    pub(super) fn check_local_index(&mut self, op: &Op, address: &Value, area: usize) {
        let start = self.layout.areas[area].start;
        let offset = |lane: usize| (address.lanes[lane] % (1 << 30)).wrapping_sub(start);
        let usual = *self.local_offsets.entry(op.site).or_insert(offset(first_lane(op.mask())));
        if address.marks.taint.is_guessed() || lanes(op.mask()).any(|lane| offset(lane) != usual) {
            let claim = Claim {
                class: LocalMemory,
                subject: Subject::Variable(self.area_key(area)),
                site: op.site,
                sureness: Sureness::Possible,
            };
            let bytes = self.layout.areas[area].bytes.unwrap_or(0);
            self.report(claim, |run| {
                (
                    format!(
                        "a run-time index keeps the {bytes} bytes of {} in local memory",
                        run.area_name(area)
                    ),
                    None,
                )
            });
        }
    }
}
