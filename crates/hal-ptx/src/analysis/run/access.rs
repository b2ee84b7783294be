//! Resolves addresses to variables, and checks their space and bounds.

use std::fmt;

use hal_ptx_ir::PtxBugClass::{AddressSpace, OutOfBounds};
use hal_ptx_ir::ir::{Opcode, Space};
use hal_ptx_ir::semantics::{Mask, first_lane, lanes, lanes_where, lanes_with};
use smallvec::SmallVec;

use super::Run;
use super::layout::{Area, Hit, MAX_SHARED_BYTES, WINDOW, window_of};
use super::report::{Candidate, Confidence, Message};
use super::state::Op;
use super::value::{Taint, Value};
use crate::analysis::log::Subject;
use crate::analysis::routine::{Input, Term};
use crate::analysis::trial::{POINTER_SHIFT, Trial};

/// What an instruction does to memory, in the words of a message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verb {
    Reads,
    Writes,
    Updates,
    Copies,
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Reads => "reads",
            Self::Writes => "writes",
            Self::Updates => "updates",
            Self::Copies => "copies",
        })
    }
}

/// What an instruction means to do with an address.
#[derive(Clone, Copy)]
pub(super) struct Intent {
    pub(super) space: Space,
    pub(super) bytes: u64,
    pub(super) align: u64,
    pub(super) verb: Verb,
}

impl Intent {
    /// That of a load, a store or an atomic.
    pub(super) fn of(op: &Op, verb: Verb) -> Self {
        let bytes = op.step.form.access_bytes().into();
        Self { space: op.step.form.space(), bytes, align: bytes, verb }
    }

    fn writes(self) -> bool {
        self.verb != Verb::Reads
    }
}

/// Lanes of an instruction whose addresses are in the same area.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub(super) mask: Mask,
    /// `None` for global memory behind a pointer, and for lanes whose access is not followed.
    pub(super) area: Option<usize>,
    /// The address at which the area starts, as these lanes see it.
    pub(super) base: u64,
}

impl Part {
    fn outside_areas(mask: Mask) -> Self {
        Self { mask, area: None, base: 0 }
    }
}

/// An instruction's addresses, with its lanes grouped by what they reach.
pub(super) struct Resolved {
    pub(super) address: Value,
    pub(super) parts: SmallVec<[Part; 2]>,
}

impl Resolved {
    /// The offsets in a part's area of what lies `skip` bytes into the access.
    pub(super) fn offsets(&self, part: &Part, skip: u64) -> Value {
        self.address.map(|address| address.wrapping_sub(part.base).wrapping_add(skip))
    }
}

/// An access by some lanes to one area, as the checks take it.
#[derive(Clone, Copy)]
pub(super) struct AreaAccess<'a> {
    pub(super) address: &'a Value,
    pub(super) intent: Intent,
    pub(super) area: usize,
    pub(super) base: u64,
}

impl AreaAccess<'_> {
    pub(super) fn offset(&self, lane: usize) -> u64 {
        self.address.lanes[lane].wrapping_sub(self.base)
    }
}

/// Says what is wrong with using an address of a variable in `actual` as one in `wanted`, if anything.
fn space_mismatch(wanted: Space, actual: Space, windows: u64) -> Option<String> {
    // A function's parameter whose address is taken is copied to local memory.
    let is_own_space =
        actual == wanted.storage() || (actual, wanted) == (Space::Param, Space::Local);
    Some(match (wanted, windows) {
        (Space::Generic, 1) => return None,
        (Space::Generic, 0) if actual == Space::Global => return None,
        (_, 0) if is_own_space => return None,
        (Space::Generic, 0) => {
            format!("by its {actual} address, as if that were generic: `cvta{actual}` converts it")
        }
        (_, 0) => format!("by its {actual} address, as if that were {wanted}"),
        (_, 1) => {
            format!(
                "by its generic address, as if that were {wanted}: `cvta.to{actual}` converts it"
            )
        }
        (_, 2) => "by an address that was made generic twice".to_owned(),
        _ => "by an address that `cvta.to` converted, though it was not generic".to_owned(),
    })
}

impl Run<'_> {
    /// Runs `cvta`, `cvta.to` or `isspacep`.
    pub(super) fn convert_address(&mut self, op: &Op) {
        let mut address = self.read(op, &op.inputs[0]);
        let space = op.step.form.space().storage();
        let result = match op.step.form.opcode {
            Opcode::Isspacep => {
                let own_bits = u64::MAX >> (64 - op.inputs[0].bits);
                address.map(|address| {
                    let hit = self.layout.find(address & own_bits).filter(|hit| hit.windows == 1);
                    let area = hit.map(|hit| &self.layout.areas[hit.area]);
                    let is_remote =
                        area.is_some_and(|area| self.is_remote(op, area, op.step.form.space()));
                    u64::from(area.map_or(Space::Global, |area| area.space) == space && !is_remote)
                })
            }
            // A global address is generic as it is, but a pointer is now known to be one.
            _ if space == Space::Global => {
                if address.taint().contains(Taint::POINTER) {
                    address.provenance.taint |= Taint::ADDRESS;
                }
                address
            }
            Opcode::Cvta => address.map(|address| address.wrapping_add(WINDOW)),
            _ => address.map(|address| address.wrapping_sub(WINDOW)),
        };
        self.write(op, op.outputs[0], &result);
    }

    /// Reads an operand that is an address in a state space.
    pub(super) fn read_address(&mut self, op: &Op, input: &Input, space: Space) -> Value {
        let address = self.read_defined(op, input, "an address");
        // In an instruction that names no space, a variable's name stands for its generic address.
        if space == Space::Generic
            && let Term::Variable(id) = input.term
            && self.program.module.variable(id).space != Space::Global
        {
            return address.map(|address| address.wrapping_add(WINDOW));
        }
        address
    }

    /// Reads such an operand, and resolves it.
    pub(super) fn resolve(&mut self, op: &Op, input: &Input, intent: Intent) -> Resolved {
        let address = self.read_address(op, input, intent.space);
        self.resolve_value(op, address, intent)
    }

    /// Groups the lanes by what they reach, and reports those whose address is wrong.
    pub(super) fn resolve_value(&mut self, op: &Op, address: Value, intent: Intent) -> Resolved {
        let is_from_variable = address.taint().contains(Taint::ADDRESS);
        let mut parts = SmallVec::new();
        let mut remaining = op.mask();
        while remaining != 0 {
            let leader = address.lanes[first_lane(remaining)];
            let hit = if is_from_variable { self.layout.find(leader) } else { None };
            let mask = if address.is_uniform || !is_from_variable {
                remaining
            } else {
                self.lanes_beside(remaining, &address, hit) | 1 << first_lane(remaining)
            };
            remaining &= !mask;
            let op = op.with_mask(mask);
            let part = match hit {
                Some(hit) => self.check_in_area(&op, &address, intent, hit),
                None => self.check_outside_areas(&op, &address, intent),
            };
            parts.push(part);
            if part.mask != mask {
                parts.push(Part::outside_areas(mask & !part.mask));
            }
            self.work += 1;
        }
        Resolved { address, parts }
    }

    /// The lanes of `mask` that reach the same area as the first of them, or that reach none either.
    #[inline]
    fn lanes_beside(&self, mask: Mask, address: &Value, hit: Option<Hit>) -> Mask {
        let leader = address.lanes[first_lane(mask)];
        let Some(hit) = hit else {
            // An address that is close to a pointer argument needs no search.
            let is_pointer = leader >> POINTER_SHIFT != 0;
            return lanes_with(mask, &address.lanes, |address| {
                (is_pointer && window_of(address) == window_of(leader))
                    || self.layout.find(address).is_none()
            });
        };
        let vicinity = &self.layout.areas[hit.area].vicinity;
        let start = window_of(leader) + vicinity.start;
        let length = vicinity.end - vicinity.start;
        lanes_with(mask, &address.lanes, |address| address.wrapping_sub(start) < length)
    }

    /// Whether an area is in another block, although `space` reaches only an instruction's own.
    fn is_remote(&self, op: &Op, area: &Area, space: Space) -> bool {
        space == Space::Shared && area.space == Space::Shared && area.rank != self.rank(op)
    }

    /// The area of a part, if it is in shared memory.
    pub(super) fn shared_area(&self, part: &Part) -> Option<usize> {
        part.area.filter(|&area| self.layout.areas[area].space == Space::Shared)
    }

    /// How sure a fault is that lies in an address alone. `None` if the trial is to blame.
    pub(super) fn confidence_of_address(&self, op: &Op, taint: Taint) -> Option<Confidence> {
        if taint.contains(Taint::DATA) {
            None
        } else if taint.contains(Taint::ARGUMENT) {
            // Arguments as small as these are ones that nearly any kernel must take.
            (self.config.trial == Trial::Small).then_some(Confidence::InputDependent)
        } else {
            Some(Confidence::Certain.under(op.group.control))
        }
    }

    fn check_outside_areas(&mut self, op: &Op, address: &Value, intent: Intent) -> Part {
        let taint = address.taint();
        let leader = address.lanes[op.first_lane()];
        let is_pointer = taint.contains(Taint::POINTER) && leader >> POINTER_SHIFT != 0;
        if self.is_lone_function()
            && taint.contains(Taint::ARGUMENT)
            && !taint.contains(Taint::ADDRESS)
            && matches!(intent.space.storage(), Space::Generic | Space::Shared)
        {
            self.note_not_modelled(
                op,
                "goes through an argument, which may point to shared memory",
            );
        }
        // Masking or truncating a made-up address may lead anywhere, but adding to one may not.
        let is_plain_sum = taint - Taint::THREAD - Taint::BLOCK - Taint::SHAPE == Taint::ADDRESS;
        match intent.space {
            Space::Generic | Space::Global if is_pointer => {
                self.check_pointer_alignment(op, address, intent);
                self.check_coalescing(op, address, intent);
            }
            Space::Shared | Space::Local | Space::Const
                if is_pointer && taint.contains(Taint::ADDRESS) =>
            {
                let fault = format!("{} a global address as a {} one", intent.verb, intent.space);
                self.report_wrong_space(op, taint, fault);
            }
            _ if is_plain_sum
                && self.layout.has_overshot(leader)
                && !op.group.control.taint.is_guessed() =>
            {
                self.report_far_overrun(op, intent);
            }
            Space::Shared if !taint.contains(Taint::ADDRESS) && !taint.is_guessed() => {
                let base = leader >> POINTER_SHIFT << POINTER_SHIFT;
                let mask = lanes_where(op.mask(), |lane| {
                    address.lanes[lane].wrapping_sub(base) < MAX_SHARED_BYTES
                });
                // It may be another name for some variable's memory.
                self.caveats.has_unseen_writes = true;
                return Part { mask, area: self.unnamed_shared(base, self.rank(op)), base };
            }
            _ => {}
        }
        let may_be_shared = intent.space.storage() == Space::Shared
            || (intent.space == Space::Generic && leader >> 32 == WINDOW >> 32);
        if may_be_shared {
            self.caveats.influences |= taint;
            self.caveats.has_unseen_writes |= intent.writes();
            self.caveats.has_implausible_inputs |=
                taint.contains(Taint::ARGUMENT) && !taint.contains(Taint::DATA);
        }
        Part::outside_areas(op.mask())
    }

    /// Returns the lanes whose access is inside the area and aligned. What any other does is undefined.
    fn check_in_area(&mut self, op: &Op, address: &Value, intent: Intent, hit: Hit) -> Part {
        let area = &self.layout.areas[hit.area];
        let space = area.space;
        let last_offset = area.bytes.unwrap_or(MAX_SHARED_BYTES).checked_sub(intent.bytes);
        let base = window_of(address.lanes[op.first_lane()]) + area.start;
        let access = AreaAccess { address, intent, area: hit.area, base };
        self.caveats.influences |= address.taint();

        let is_remote = self.is_remote(op, &self.layout.areas[hit.area], intent.space);
        let remoteness =
            is_remote.then(|| "in another block, which only `.shared::cluster` reaches".to_owned());
        if let Some(how) = space_mismatch(intent.space, space, hit.windows).or(remoteness) {
            let fault = format!("{} {} {how}", intent.verb, self.area_name(hit.area));
            self.report_wrong_space(op, address.taint(), fault);
        }
        let inside = last_offset.map_or(0, |last| {
            lanes_with(op.mask(), &address.lanes, |address| address.wrapping_sub(base) <= last)
        });
        let outside = op.mask() & !inside;
        if space == Space::Shared {
            self.fit.accesses += u64::from(op.mask().count_ones());
            if !address.taint().is_guessed() {
                self.fit.has_overrun |= outside != 0;
                self.fit.bad_accesses += u64::from(outside.count_ones());
            }
        }
        if outside != 0 {
            self.report_overrun(op, access, first_lane(outside));
        }
        let aligned = self.check_variable_alignment(op, access, inside);
        if space == Space::Local {
            self.check_local_index(op, address, hit.area);
        }
        Part { mask: aligned, area: Some(hit.area), base }
    }

    fn report_wrong_space(&mut self, op: &Op, taint: Taint, fault: String) {
        if let Some(confidence) = self.confidence_of_address(op, taint) {
            self.report(Candidate::at(AddressSpace, op.site, confidence), |run| {
                Message::new(format!("{} {fault}", run.thread_name(op.thread(op.first_lane()))))
            });
        }
    }

    fn report_far_overrun(&mut self, op: &Op, Intent { verb, bytes, .. }: Intent) {
        let thread = op.thread(op.first_lane());
        let confidence = self.certain_unless_shape(thread != 0);
        let candidate =
            Candidate { class: OutOfBounds, subject: Subject::Kernel, site: op.site, confidence };
        self.report(candidate, |run| {
            let thread = run.thread_name(thread);
            Message::new(format!(
                "{thread} {verb} {bytes} bytes far outside the variable that the address comes from"
            ))
        });
    }

    /// How sure it is that a lane overruns an area. `None` if the trial is to blame.
    fn confidence_of_overrun(
        &self,
        op: &Op,
        access: AreaAccess,
        lane: usize,
    ) -> Option<Confidence> {
        let taint = access.address.taint();
        let control = op.group.control;
        if taint.contains(Taint::DATA) {
            // Random data that always lands this near the variable has been masked, but too loosely.
            let size = self.layout.areas[access.area].bytes?;
            let is_loosely_masked = taint.contains(Taint::THREAD)
                && self.config.trial.is_large()
                && op.mask() == Mask::MAX
                && lanes(op.mask()).all(|lane| access.offset(lane) < 4 * size);
            is_loosely_masked.then_some(Confidence::InputDependent)
        } else if taint.contains(Taint::ARGUMENT) || control.extends_loop {
            (self.config.trial == Trial::Small).then_some(Confidence::InputDependent)
        } else if control.taint.is_guessed() {
            Some(Confidence::InputDependent)
        } else {
            Some(self.certain_unless_shape(op.thread(lane) != 0))
        }
    }

    fn report_overrun(&mut self, op: &Op, access: AreaAccess, lane: usize) {
        let taint = access.address.taint();
        let subject = self.area_subject(access.area);
        self.caveats.has_unseen_writes |= access.intent.writes() && taint.is_guessed();
        // A guessed shape was not chosen to suit the code that only later runs reach.
        let is_due_to_shape = self.config.is_shape_guessed
            && !self.proves_errors()
            && !taint.is_guessed()
            && !op.group.control.extends_loop
            && op.thread(lane) != 0;
        if is_due_to_shape {
            self.caveats.has_implausible_inputs = true;
            return;
        }
        let Some(confidence) = self.confidence_of_overrun(op, access, lane) else {
            self.caveats.has_implausible_inputs |=
                !taint.contains(Taint::DATA) && self.log.accepts(OutOfBounds, subject, false);
            return;
        };
        self.report(Candidate { class: OutOfBounds, subject, site: op.site, confidence }, |run| {
            let thread = run.thread_name(op.thread(lane));
            let Intent { verb, bytes, .. } = access.intent;
            let offset = access.offset(lane) as i64;
            let name = run.area_name(access.area);
            let mut text = format!("{thread} {verb} {bytes} bytes at offset {offset} of {name}");
            if let Some(size) = run.layout.areas[access.area].bytes {
                text += &format!(", which has {size} bytes");
            }
            Message::new(text)
        });
    }
}
