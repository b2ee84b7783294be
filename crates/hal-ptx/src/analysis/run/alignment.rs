//! The `misaligned` rule.

use hal_ptx_ir::PtxBugClass::Misaligned;
use hal_ptx_ir::ir::{Site, Space};
use hal_ptx_ir::semantics::{Mask, first_lane, lanes, lanes_where, lanes_with};

use super::Run;
use super::access::{AreaAccess, Intent, Verb};
use super::report::{Candidate, Confidence, Message};
use super::state::Op;
use super::value::{Taint, Value};
use crate::analysis::log::Subject;
use crate::analysis::trial::POINTER_SHIFT;

/// One thread's access through a pointer argument.
#[derive(Clone, Copy)]
pub(super) struct PointerAccess {
    site: Site,
    thread: usize,
    offset: i64,
    /// A power of two, to which it must be aligned.
    bytes: i64,
}

impl PointerAccess {
    /// Whether no value of the pointer aligns both accesses.
    fn contradicts(self, other: Self) -> bool {
        self.offset.wrapping_sub(other.offset) & (self.bytes.min(other.bytes) - 1) != 0
    }
}

/// How far an address is from the pointer argument that it is nearest to.
pub(super) fn offset_from_pointer(address: u64) -> i64 {
    (address << (64 - POINTER_SHIFT)) as i64 >> (64 - POINTER_SHIFT)
}

/// The number of that argument.
pub(super) fn nearest_pointer(address: u64) -> u64 {
    address.wrapping_sub(offset_from_pointer(address) as u64) >> POINTER_SHIFT
}

impl Run<'_> {
    /// Checks the lanes that are `inside` a variable, and returns those whose offset is aligned.
    #[inline]
    pub(super) fn check_variable_alignment(
        &mut self,
        op: &Op,
        access: AreaAccess,
        inside: Mask,
    ) -> Mask {
        let area = &self.layout.areas[access.area];
        let needed = access.intent.align;
        let aligned_to = |align: u64| {
            lanes_with(inside, &access.address.lanes, |address| {
                address.wrapping_sub(access.base) & (align - 1) == 0
            })
        };
        let aligned = aligned_to(needed);
        // These are misaligned wherever the variable lies.
        let misaligned =
            if aligned == inside { 0 } else { inside & !aligned_to(needed.min(area.align)) };
        let exceeds_declaration = needed > area.align
            && inside != 0
            && area.space != Space::Param
            && !access.address.taint().contains(Taint::MASKED);
        if misaligned != 0 || exceeds_declaration {
            self.report_misaligned_variable(op, access, inside, misaligned);
        }
        aligned
    }

    #[cold]
    fn report_misaligned_variable(
        &mut self,
        op: &Op,
        access: AreaAccess,
        inside: Mask,
        misaligned: Mask,
    ) {
        let Some(confidence) = self.confidence_of_address(op, access.address.taint()) else {
            return;
        };
        let Intent { verb, bytes, align: needed, .. } = access.intent;
        let leader = first_lane(inside);
        // Wherever the variable lies, these lanes and the leader cannot all be aligned.
        let out_of_step = lanes_where(inside, |lane| {
            !access.offset(lane).wrapping_sub(access.offset(leader)).is_multiple_of(needed)
        });
        let is_proved = misaligned != 0 || out_of_step != 0;
        let is_first_thread = misaligned != 0 && op.thread(first_lane(misaligned)) == 0;
        let limit = if is_proved {
            self.certain_unless_shape(!is_first_thread)
        } else {
            Confidence::Possible
        };
        let candidate = Candidate {
            class: Misaligned,
            subject: self.area_subject(access.area),
            site: op.site,
            confidence: confidence.min(limit),
        };
        self.report(candidate, |run| {
            let odd_lane = lanes(out_of_step | 1 << leader)
                .find(|&lane| !access.offset(lane).is_multiple_of(needed));
            let lane = lanes(misaligned).next().or(odd_lane).unwrap_or(leader);
            let thread = run.thread_name(op.thread(lane));
            let offset = access.offset(lane);
            let name = run.area_name(access.area);
            let why = if is_proved {
                format!("which is not a multiple of {needed}")
            } else {
                let declared = run.layout.areas[access.area].align;
                format!("whose `.align {declared}` does not promise a multiple of {needed}")
            };
            Message::new(format!(
                "{thread} {verb} {bytes} bytes at offset {offset} of {name}, {why}"
            ))
        });
    }

    /// A pointer argument may have any alignment, but only one. So 16 bytes at offset 4 from it are
    /// only suspect, and 16 bytes at both offsets 0 and 4 are an error.
    pub(super) fn check_pointer_alignment(&mut self, op: &Op, address: &Value, intent: Intent) {
        let taint = address.taint();
        // Arguments are round only in the large trial, and a steered run may ignore a test of the pointer.
        if intent.align == 1 || taint.contains(Taint::DATA) || !self.proves_errors() {
            return;
        }
        let pointer = nearest_pointer(address.lanes[op.first_lane()]);
        let access_of = |lane: usize| PointerAccess {
            site: op.site,
            thread: op.thread(lane),
            offset: offset_from_pointer(address.lanes[lane]),
            bytes: intent.align as i64,
        };
        let aligned =
            lanes_with(op.mask(), &address.lanes, |address| address & (intent.align - 1) == 0);
        let misaligned = op.mask() & !aligned;
        let is_exact = !taint.is_guessed() && !op.group.control.selects_threads;
        let leader = access_of(op.first_lane());
        let mut earlier = leader;
        if is_exact {
            let widest = self.widest_accesses.entry(pointer).or_insert(leader);
            earlier = *widest;
            if widest.bytes < leader.bytes {
                *widest = leader;
            }
        }
        if misaligned == 0 && earlier.offset & (earlier.bytes - 1) == 0 {
            return;
        }

        let contradiction = [earlier, leader].into_iter().find_map(|other| {
            let this = lanes(op.mask()).map(access_of).find(|this| this.contradicts(other))?;
            Some((this, other))
        });
        let subject = Subject::Pointer(pointer as u32);
        let candidate =
            |confidence| Candidate { class: Misaligned, subject, site: op.site, confidence };
        if is_exact && let Some((this, other)) = contradiction {
            let confidence = self.certain_unless_shape(this.thread != 0 || other.thread != 0);
            self.report(candidate(confidence), |run| {
                let access = run.describe_pointer_access(this, intent.verb);
                let PointerAccess { site, thread, offset, bytes } = other;
                let other =
                    format!("{} uses {bytes} bytes at offset {offset}", run.thread_name(thread));
                let line = run.program.line(site);
                Message::new(format!(
                    "{access}, and at line {line} {other}: they cannot both be aligned"
                ))
                .with_related_unless(site, op.site, other)
            });
        } else if misaligned != 0 {
            let confidence =
                if is_exact { Confidence::Possible } else { Confidence::InputDependent };
            self.report(candidate(confidence), |run| {
                let access =
                    run.describe_pointer_access(access_of(first_lane(misaligned)), intent.verb);
                Message::new(format!("{access}, which is aligned only if the pointer is not"))
            });
        }
    }

    fn describe_pointer_access(&self, access: PointerAccess, verb: Verb) -> String {
        let PointerAccess { thread, offset, bytes, .. } = access;
        let thread = self.thread_name(thread);
        format!("{thread} {verb} {bytes} bytes at offset {offset} from a pointer argument")
    }
}
