//! The `misaligned` rule.

use hal_ptx_ir::PtxBugClass::Misaligned;
use hal_ptx_ir::ir::Site;

use super::Run;
use super::access::{Part, Purpose};
use super::report::{Claim, Sureness};
use super::state::Op;
use super::value::{Mask, Taint, Value, first_lane, lanes, lanes_where, lanes_with};
use crate::analysis::log::Subject;
use crate::analysis::trial::{POINTER_SHIFT, Trial};

/// The first wide access through a pointer argument.
#[derive(Clone, Copy)]
pub(super) struct Pointer {
    site: Site,
    thread: usize,
    offset: i64,
    bytes: i64,
}

/// How far an address is from the pointer argument that it is nearest to.
fn offset_of(address: u64) -> i64 {
    (address << (64 - POINTER_SHIFT)) as i64 >> (64 - POINTER_SHIFT)
}

/// Which pointer argument that is.
pub(super) fn pointer_of(address: u64) -> u64 {
    address.wrapping_sub(offset_of(address) as u64) >> POINTER_SHIFT
}

impl Run<'_> {
    pub(super) fn report_misalignment(
        &mut self,
        op: &Op,
        address: &Value,
        purpose: Purpose,
        Part { mask, area, base }: Part,
        crooked: Mask,
    ) {
        let (Some(index), Some(sureness)) = (area, self.sureness_of_address(op, address.marks))
        else {
            return;
        };
        let offset = |lane: usize| address.lanes[lane].wrapping_sub(base);
        // Wherever the variable lies, lanes that differ like this cannot both be aligned.
        let uneven = lanes_where(mask, |lane| {
            offset(lane).wrapping_sub(offset(first_lane(mask))) % purpose.align != 0
        });
        let wrong = if crooked != 0 {
            crooked
        } else {
            lanes_where(uneven | 1 << first_lane(mask), |lane| offset(lane) % purpose.align != 0)
        };
        let is_shown = crooked != 0 || uneven != 0;
        let sureness = sureness.min(if is_shown {
            self.unless_block_decides(op.thread(first_lane(crooked)) != 0 || crooked == 0)
        } else {
            Sureness::Possible
        });
        let align = self.layout.areas[index].align;
        self.report(
            Claim {
                class: Misaligned,
                subject: Subject::Variable(self.area_key(index)),
                site: op.site,
                sureness,
            },
            |run| {
                let lane = first_lane(if wrong != 0 { wrong } else { mask });
                let access = format!(
                    "{} {} {} bytes at offset {} of {}",
                    run.thread_name(op.thread(lane)),
                    purpose.verb,
                    purpose.bytes,
                    offset(lane),
                    run.area_name(index)
                );
                let why = match is_shown {
                    true => format!("which is not a multiple of {}", purpose.align),
                    false => format!(
                        "whose `.align {align}` does not promise a multiple of {}",
                        purpose.align
                    ),
                };
                (format!("{access}, {why}"), None)
            },
        );
    }

    /// A pointer may have any alignment, but only one.
    pub(super) fn check_pointer_alignment(&mut self, op: &Op, address: &Value, purpose: Purpose) {
        let (taint, bytes, pointer) = (
            address.marks.taint,
            purpose.align as i64,
            pointer_of(address.lanes[first_lane(op.mask())]),
        );
        // Arguments are round only in a large trial, and a steered one may go against a test of the pointer.
        if bytes == 1
            || taint.contains(Taint::DATA)
            || self.plan.trial != Trial::Large
            || self.doubts.has_steered
        {
            return;
        }
        let of = |lane: usize| Pointer {
            site: op.site,
            thread: op.thread(lane),
            offset: offset_of(address.lanes[lane]),
            bytes,
        };
        let crooked = op.mask()
            & !lanes_with(op.mask(), &address.lanes, |address| address & (purpose.align - 1) == 0);
        let is_exact = !taint.is_guessed() && !op.group.control.selects;
        let leader = of(first_lane(op.mask()));
        let mut earlier = leader;
        if is_exact {
            let widest = self.pointers.entry(pointer).or_insert(leader);
            earlier =
                if widest.bytes < bytes { std::mem::replace(widest, leader) } else { *widest };
        }
        if crooked == 0 && earlier.offset & (earlier.bytes - 1) == 0 {
            return;
        }
        let clashes = |a: Pointer, b: Pointer| {
            a.offset.wrapping_sub(b.offset) & (a.bytes.min(b.bytes) - 1) != 0
        };
        let clash = [earlier, leader].into_iter().find_map(|other| {
            Some((lanes(op.mask()).map(of).find(|&this| clashes(this, other))?, other))
        });
        let (this, sureness) = match clash {
            Some((this, other)) if is_exact => {
                (this, self.unless_block_decides(this.thread + other.thread != 0))
            }
            _ if crooked == 0 => return,
            _ => (
                of(first_lane(crooked)),
                if is_exact { Sureness::Possible } else { Sureness::OnInputs },
            ),
        };
        let subject = Subject::Variable(u32::MAX - pointer as u32);
        self.report(Claim { class: Misaligned, subject, site: op.site, sureness }, |run| {
            let access = format!(
                "{} {} {bytes} bytes at offset {} from a pointer argument",
                run.thread_name(this.thread),
                purpose.verb,
                this.offset
            );
            let Some((_, other)) = clash.filter(|_| is_exact) else {
                return (format!("{access}, which is aligned only if the pointer is not"), None);
            };
            let rival = format!(
                "{} uses {} bytes at offset {}",
                run.thread_name(other.thread),
                other.bytes,
                other.offset
            );
            let message = format!(
                "{access}, and at line {} {rival}: they cannot both be aligned",
                run.library.line(other.site)
            );
            (message, (other.site != op.site).then_some((other.site, rival)))
        });
    }
}
