//! From an address to a place: its space, its bounds and its alignment.

use hal_ptx_ir::PtxBugClass::{AddressSpace, OutOfBounds};
use hal_ptx_ir::ir::{Opcode, Space};
use smallvec::SmallVec;

use super::Run;
use super::layout::{MOST_SHARED, WINDOW};
use super::report::{Claim, Sureness};
use super::state::Op;
use super::value::{Marks, Mask, Taint, Value, first_lane, lanes, lanes_where, lanes_with};
use crate::analysis::log::Subject;
use crate::analysis::routine::Input;
use crate::analysis::trial::{POINTER_SHIFT, Trial};

/// What some lanes of an instruction reach.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub(super) mask: Mask,
    /// `None` for global memory behind a pointer, and for nothing that is known.
    pub(super) area: Option<usize>,
    /// What to take from a lane's address to get its offset in the area.
    pub(super) base: u64,
}

pub(super) struct Access {
    pub(super) address: Value,
    pub(super) parts: SmallVec<[Part; 2]>,
}

/// What an instruction does with an address.
#[derive(Clone, Copy)]
pub(super) struct Purpose {
    pub(super) space: Space,
    pub(super) bytes: u64,
    pub(super) align: u64,
    pub(super) verb: &'static str,
}

impl Purpose {
    pub(super) fn of(op: &Op, verb: &'static str) -> Self {
        let bytes = op.step.form.access_bytes().into();
        Self { space: op.step.form.space(), bytes, align: bytes, verb }
    }
}

impl Run<'_> {
    pub(super) fn convert_address(&mut self, op: &Op) {
        let mut address = self.read(op, &op.inputs[0]);
        let (space, narrow) =
            (op.step.form.space().storage(), u64::MAX >> (64 - op.inputs[0].bits));
        let result = match op.step.form.opcode {
            Opcode::Isspacep => address.map(|address| {
                let area = self.layout.find(address & narrow).filter(|&(_, windows)| windows == 1);
                u64::from(
                    area.map_or(Space::Global, |(index, _)| self.layout.areas[index].space)
                        == space,
                )
            }),
            _ if space == Space::Global => {
                address.marks.taint.set(
                    Taint::ADDRESS,
                    address.marks.taint.intersects(Taint::POINTER | Taint::ADDRESS),
                );
                address
            }
            Opcode::Cvta => address.map(|address| address.wrapping_add(WINDOW)),
            _ => address.map(|address| address.wrapping_sub(WINDOW)),
        };
        self.write(op, op.outputs[0], &result);
    }

    pub(super) fn resolve(&mut self, op: &Op, input: &Input, purpose: Purpose) -> Access {
        let mut address = self.consume(op, input, "an address");
        // An instruction with no space makes a variable's name generic by itself.
        if purpose.space == Space::Generic
            && let crate::analysis::routine::Term::Variable(id) = input.term
            && self.library.module.variable(id).space != Space::Global
        {
            address = address.map(|address| address.wrapping_add(WINDOW));
        }
        self.resolve_value(op, address, purpose)
    }

    /// Sorts the lanes by what they reach, and reports those that go astray.
    pub(super) fn resolve_value(&mut self, op: &Op, address: Value, purpose: Purpose) -> Access {
        let (mut parts, mut rest) = (SmallVec::new(), op.mask());
        let is_named = address.marks.taint.contains(Taint::ADDRESS);
        while rest != 0 {
            let leader = address.lanes[first_lane(rest)];
            let found = if is_named { self.layout.find(leader) } else { None };
            let mask = match found {
                _ if address.is_uniform || !is_named => rest,
                None => lanes_with(rest, &address.lanes, |address| {
                    (address >> 30 == leader >> 30 && leader >> POINTER_SHIFT != 0)
                        || self.layout.find(address).is_none()
                }),
                Some((area, _)) => {
                    let reach = &self.layout.areas[area].reach;
                    let (low, width) =
                        (leader - leader % (1 << 30) + reach.start, reach.end - reach.start);
                    lanes_with(rest, &address.lanes, |address| address.wrapping_sub(low) < width)
                }
            } | 1 << first_lane(rest);
            rest &= !mask;
            let op = Op { group: super::state::Group { mask, ..op.group }, ..*op };
            let part = match found {
                Some((area, windows)) => self.in_area(&op, &address, purpose, area, windows),
                None => self.outside_areas(&op, &address, purpose),
            };
            parts.push(part);
            parts.extend((part.mask != mask).then_some(Part {
                mask: mask & !part.mask,
                area: None,
                base: 0,
            }));
            self.work += 1;
        }
        Access { address, parts }
    }

    /// How sure a fault is that lies in an address alone. `None` if the trial is to blame.
    pub(super) fn sureness_of_address(&self, op: &Op, marks: Marks) -> Option<Sureness> {
        let is_small = self.plan.trial == Trial::Small;
        match marks.taint {
            taint if taint.contains(Taint::DATA) => None,
            taint if taint.contains(Taint::ARGUMENT) => is_small.then_some(Sureness::OnInputs),
            _ if op.group.control.selects => Some(Sureness::OnInputs),
            _ => Some(Sureness::Certain),
        }
    }

    fn outside_areas(&mut self, op: &Op, address: &Value, purpose: Purpose) -> Part {
        let (taint, leader) = (address.marks.taint, address.lanes[first_lane(op.mask())]);
        let nothing = Part { mask: op.mask(), area: None, base: 0 };
        let is_pointer = taint.contains(Taint::POINTER) && leader >> POINTER_SHIFT != 0;
        if self.is_lone_function()
            && taint.contains(Taint::ARGUMENT)
            && !taint.contains(Taint::ADDRESS)
            && matches!(purpose.space.storage(), Space::Generic | Space::Shared)
        {
            self.leave_gap(op, "goes through an argument, which may point to shared memory");
        }
        match purpose.space {
            Space::Generic | Space::Global if is_pointer => {
                self.check_pointer_alignment(op, address, purpose);
                self.check_coalescing(op, address, purpose);
            }
            Space::Shared | Space::Local | Space::Const
                if is_pointer && taint.contains(Taint::ADDRESS) =>
            {
                let text = format!("{} a global address as a {} one", purpose.verb, purpose.space);
                self.report_address(op, AddressSpace, address.marks, first_lane(op.mask()), text);
            }
            // Masking or truncating a made-up address may lead anywhere, but adding to one may not.
            _ if taint - Taint::THREAD - Taint::BLOCK == Taint::ADDRESS
                && self.layout.is_far(leader)
                && !op.group.control.taint.is_guessed() =>
            {
                let lane = first_lane(op.mask());
                let sureness = self.unless_block_decides(op.thread(lane) != 0);
                self.report(Claim { class: OutOfBounds, subject: Subject::Kernel, site: op.site, sureness }, |run| {
                    (format!("{} {} {} bytes far outside the variable that the address comes from", run.thread_name(op.thread(lane)), purpose.verb, purpose.bytes), None)
                });
            }
            Space::Shared if !taint.contains(Taint::ADDRESS) && !taint.is_guessed() => {
                let base = leader >> POINTER_SHIFT << POINTER_SHIFT;
                let mask = lanes_where(op.mask(), |lane| {
                    address.lanes[lane].wrapping_sub(base) < MOST_SHARED
                });
                // It may be another name for some variable's memory.
                self.doubts.has_unseen_writes = true;
                return Part { mask, area: self.layout.unnamed_shared(base), base };
            }
            _ => {}
        }
        let may_be_shared = purpose.space.storage() == Space::Shared
            || (purpose.space == Space::Generic && leader >> 32 == WINDOW >> 32);
        if may_be_shared {
            self.doubts.heeded |= taint;
            self.doubts.has_unseen_writes |= purpose.verb != "reads";
            self.doubts.is_implausible |=
                taint.contains(Taint::ARGUMENT) && !taint.contains(Taint::DATA);
        }
        nothing
    }

    fn in_area(
        &mut self,
        op: &Op,
        address: &Value,
        purpose: Purpose,
        index: usize,
        windows: u64,
    ) -> Part {
        let (area, leader) = (&self.layout.areas[index], first_lane(op.mask()));
        let (space, size, align) = (area.space, area.bytes, area.align);
        let base = address.lanes[leader] - address.lanes[leader] % (1 << 30) + area.start;
        self.doubts.heeded |= address.marks.taint;

        // A function's parameter whose address is taken is copied to local memory.
        let is_own_space = space == purpose.space.storage()
            || (space, purpose.space) == (Space::Param, Space::Local);
        let confusion = match (purpose.space, windows) {
            (Space::Generic, 1) => None,
            (Space::Generic, 0) if space == Space::Global => None,
            (_, 0) if is_own_space => None,
            (Space::Generic, 0) => Some(format!(
                "by its {space} address, as if that were generic: `cvta{space}` converts it"
            )),
            (wanted, 0) => Some(format!("by its {space} address, as if that were {wanted}")),
            (wanted, 1) => Some(format!(
                "by its generic address, as if that were {wanted}: `cvta.to{space}` converts it"
            )),
            (_, 2) => Some("by an address that was made generic twice".to_owned()),
            _ => {
                Some("by an address that `cvta.to` converted, though it was not generic".to_owned())
            }
        };
        if let Some(how) = confusion {
            let text = format!("{} {} {how}", purpose.verb, self.area_name(index));
            self.report_address(op, AddressSpace, address.marks, leader, text);
        }

        let room = size.unwrap_or(MOST_SHARED).checked_sub(purpose.bytes);
        let inside = room.map_or(0, |room| {
            lanes_with(op.mask(), &address.lanes, |address| address.wrapping_sub(base) <= room)
        });
        if space == Space::Shared {
            self.fit.accesses += u64::from(op.mask().count_ones());
            self.fit.strays += if address.marks.taint.is_guessed() {
                0
            } else {
                u64::from((op.mask() & !inside).count_ones())
            };
        }
        if inside != op.mask() {
            self.report_overrun(
                op,
                address,
                purpose,
                Part { mask: op.mask() & !inside, area: Some(index), base },
            );
        }

        let aligned_to = |align: u64| {
            lanes_with(inside, &address.lanes, |address| {
                address.wrapping_sub(base) & (align - 1) == 0
            })
        };
        let aligned = aligned_to(purpose.align);
        let crooked =
            if aligned == inside { 0 } else { inside & !aligned_to(purpose.align.min(align)) };
        let is_too_wide = purpose.align > align && inside != 0 && space != Space::Param;
        if crooked != 0 || (is_too_wide && !address.marks.taint.contains(Taint::MASKED)) {
            self.report_misalignment(
                op,
                address,
                purpose,
                Part { mask: inside, area: Some(index), base },
                crooked,
            );
        }
        if space == Space::Local {
            self.check_local_index(op, address, index);
        }
        // Whatever such an access does, it is not what its bytes would say.
        Part { mask: aligned, area: Some(index), base }
    }

    fn report_address(
        &mut self,
        op: &Op,
        class: hal_ptx_ir::PtxBugClass,
        marks: Marks,
        lane: usize,
        text: String,
    ) {
        if let Some(sureness) = self.sureness_of_address(op, marks) {
            let claim =
                Claim { class, subject: Subject::Instruction(op.site), site: op.site, sureness };
            self.report(claim, |run| {
                (format!("{} {text}", run.thread_name(op.thread(lane))), None)
            });
        }
    }

    fn report_overrun(
        &mut self,
        op: &Op,
        address: &Value,
        purpose: Purpose,
        Part { mask, area, base }: Part,
    ) {
        let Some(index) = area else { return };
        let (taint, control, size) =
            (address.marks.taint, op.group.control, self.layout.areas[index].bytes);
        let offset = |lane: usize| address.lanes[lane].wrapping_sub(base) as i64;
        let is_small = self.plan.trial == Trial::Small;
        // Random data that lands this near the variable has been masked, but too loosely.
        let is_near = |lane| size.is_some_and(|size| (0..4 * size as i64).contains(&offset(lane)));
        let is_loose = taint.contains(Taint::THREAD)
            && self.plan.trial.is_large()
            && op.mask() == Mask::MAX
            && lanes(op.mask()).all(is_near);
        let sureness = match () {
            () if taint.contains(Taint::DATA) => is_loose.then_some(Sureness::OnInputs),
            () if taint.contains(Taint::ARGUMENT) || control.repeats => {
                is_small.then_some(Sureness::OnInputs)
            }
            () if control.taint.is_guessed() => Some(Sureness::OnInputs),
            () => Some(self.unless_block_decides(op.thread(first_lane(mask)) != 0)),
        };
        self.doubts.has_unseen_writes |= purpose.verb != "reads" && taint.is_guessed();
        let subject = Subject::Variable(self.area_key(index));
        self.doubts.is_implausible |= sureness.is_none()
            && !taint.contains(Taint::DATA)
            && self.log.wants(OutOfBounds, subject, false);
        // A guessed block was not chosen to suit what only later runs reach.
        let is_misfit = self.plan.is_shape_guessed
            && !self.is_plain_run()
            && !taint.is_guessed()
            && !control.repeats
            && op.thread(first_lane(mask)) != 0;
        self.doubts.is_implausible |= is_misfit;
        let Some(sureness) = sureness.filter(|_| !is_misfit) else { return };
        self.report(Claim { class: OutOfBounds, subject, site: op.site, sureness }, |run| {
            let (thread, lane) = (run.thread_name(op.thread(first_lane(mask))), first_lane(mask));
            let extent = size.map_or(String::new(), |size| format!(", which has {size} bytes"));
            (
                format!(
                    "{thread} {} {} bytes at offset {} of {}{extent}",
                    purpose.verb,
                    purpose.bytes,
                    offset(lane),
                    run.area_name(index)
                ),
                None,
            )
        });
    }
}
