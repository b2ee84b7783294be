//! Follows undefined values through registers. Compilers move them about freely, so one is a finding
//! only where it decides something or reaches global memory.

use hal_ptx_ir::PtxBugClass::{UninitRegister, UninitShared, WarpMask};
use hal_ptx_ir::finding::quoted;
use hal_ptx_ir::semantics::{Mask, first_lane, lanes_where};

use crate::decode::ChosenValues;
use crate::decode::op::{Propagation, Storage};
use crate::finding::Finding;
use crate::row::{Operands, Slot};
use crate::run::executor::Executor;
use crate::sanitize::{Cause, OpenChoice, Origin, Undefined};

impl Executor<'_> {
    /// The origin for what this operation reads. `describe` is called only the first time.
    #[cold]
    pub(super) fn origin_here(
        &mut self,
        cause: Cause,
        describe: impl FnOnce(&mut Self) -> String,
    ) -> Origin {
        let pc = self.pc;
        if let Some(known) = self.sanitizer.as_ref().and_then(|it| it.sources.find(pc, cause)) {
            return known;
        }
        let description = describe(self);
        self.sanitizer.as_mut().map_or(Origin::DEFINED, |it| it.sources.add(pc, cause, description))
    }

    #[inline(always)]
    fn shadow_of(&self, slot: Slot) -> Undefined {
        match &self.warp.shadow {
            Some(shadow) if !slot.is_constant() => shadow.rows[self.frame as usize + slot.index()],
            _ => Undefined::NONE,
        }
    }

    /// Those of some lanes that read an undefined value from a row.
    #[inline(always)]
    pub(in crate::run) fn read_undefined(&mut self, slot: Slot, mask: Mask) -> Undefined {
        let mut undefined = self.shadow_of(slot).within(mask);
        if undefined.lanes != 0 && undefined.origin == Origin::UNWRITTEN {
            undefined.origin = self.origin_of_unwritten_register(slot, first_lane(undefined.lanes));
        }
        undefined
    }

    #[cold]
    fn origin_of_unwritten_register(&mut self, slot: Slot, lane: usize) -> Origin {
        self.origin_here(Cause::Register(slot.index()), |executor| {
            let routine = executor.context.code.routine_at(executor.pc);
            let function = executor.context.kernel.loaded.listing.module.function(routine.function);
            let name = match routine.register_of_row.get(&slot.index()) {
                Some(&id) => quoted(&function.register_name(id)),
                None if slot == Slot::CARRY => "the carry flag".to_owned(),
                None => "a register".to_owned(),
            };
            executor.describe(lane, format_args!("reads {name}")) + " before writing it"
        })
    }

    /// Says which lanes of `mask` are undefined in a row that has been written.
    #[inline(always)]
    pub(in crate::run) fn set_undefined(&mut self, slot: Slot, mask: Mask, undefined: Undefined) {
        if let Some(shadow) = &mut self.warp.shadow {
            shadow.rows[self.frame as usize + slot.index()].assign(mask, undefined);
        }
    }

    /// Does that for the result of a computation. It is called before that overwrites any source.
    #[inline(always)]
    pub(in crate::run) fn propagate_undefined(
        &mut self,
        operands: &Operands,
        rule: Propagation,
        active: Mask,
    ) {
        if self.warp.shadow.is_none() {
            return;
        }
        let in_any_source =
            operands.from.iter().fold(0, |lanes, &slot| lanes | self.shadow_of(slot).lanes);
        let undefined = if in_any_source & active == 0 {
            Undefined::NONE
        } else {
            self.undefined_in_result(operands.from, rule, active)
        };
        self.set_undefined(operands.to, active, undefined);
    }

    #[inline(never)]
    fn undefined_in_result(
        &mut self,
        slots: [Slot; 4],
        rule: Propagation,
        active: Mask,
    ) -> Undefined {
        let sources = slots.map(|slot| self.read_undefined(slot, active));
        let in_any = sources.into_iter().fold(Undefined::NONE, Undefined::union);
        match rule {
            Propagation::Any => in_any,
            Propagation::All => {
                let registers = slots.iter().zip(sources).filter(|(slot, _)| !slot.is_constant());
                registers.fold(in_any, |in_all, (_, source)| in_all.within(source.lanes))
            }
            Propagation::Select => {
                let [if_true, if_false, condition, _] = sources;
                let chosen = self.row(slots[2]).truths();
                condition.union(if_true.within(chosen)).union(if_false.within(!chosen))
            }
            Propagation::ShortCircuit(deciding_value) => {
                let decided_by = |index: usize| {
                    let true_lanes = self.row(slots[index]).truths();
                    let deciding = if deciding_value { true_lanes } else { !true_lanes };
                    deciding & !sources[index].lanes
                };
                in_any.within(!(decided_by(0) | decided_by(1)))
            }
        }
    }

    /// The undefined lanes after a shuffle, in which each lane that is `present` reads its `source_of`.
    pub(in crate::run) fn shuffle_undefined(
        &mut self,
        before: Undefined,
        present: Mask,
        source_of: impl Fn(usize) -> usize,
    ) -> Undefined {
        if self.sanitizer.is_none() {
            return Undefined::NONE;
        }
        let reading_from =
            |sources: Mask| lanes_where(present, |lane| sources >> source_of(lane) & 1 != 0);
        let moved = Undefined { lanes: reading_from(before.lanes), ..before };
        let lanes = reading_from(!present);
        if lanes == 0 {
            return moved;
        }
        let lane = first_lane(lanes);
        let origin = self.origin_here(Cause::AbsentLane, |executor| {
            executor.describe(lane, format_args!("reads lane {}", source_of(lane)))
                + ", which takes no part"
        });
        Undefined { lanes, origin }.union(moved)
    }

    /// Reports lanes that use an undefined value of a row for a `sink`, such as "an address".
    #[inline(always)]
    pub(in crate::run) fn require_defined(&mut self, slot: Slot, mask: Mask, sink: &str) {
        let undefined = self.read_undefined(slot, mask);
        if undefined.lanes != 0 {
            self.report_undefined(undefined, sink);
        }
    }

    /// Reports lanes whose guard is undefined, unless it only chooses between values.
    #[inline(always)]
    pub(in crate::run) fn check_guard(&mut self, slot: Slot, mask: Mask) {
        let undefined = self.read_undefined(slot, mask);
        if undefined.lanes != 0 {
            self.open_choice(undefined);
        }
    }

    #[cold]
    fn open_choice(&mut self, condition: Undefined) {
        let site = self.context.code.sites[self.pc as usize];
        match (self.context.code.choices.contains_key(&site), &mut self.warp.shadow) {
            (true, Some(shadow)) => {
                shadow.choices.push(OpenChoice { site, frame: self.frame, condition })
            }
            _ => self.report_undefined(condition, "a condition"),
        }
    }

    /// Makes the values undefined that such guards have chosen for some lanes, which have come to a join.
    pub(in crate::run) fn close_choices(&mut self, mask: Mask) {
        let Some(shadow) = self.warp.shadow.as_deref_mut() else { return };
        let code = self.context.code;
        for OpenChoice { site, frame, condition } in &mut shadow.choices {
            let ChosenValues { join, slots } = &code.choices[site];
            if *frame == self.frame && *join == code.sites[self.pc as usize].index {
                let chosen = condition.within(mask);
                for slot in slots {
                    shadow.rows[*frame as usize + slot.index()].assign(chosen.lanes, chosen);
                }
                condition.lanes &= !mask;
            }
        }
        shadow.choices.retain(|choice| choice.condition.lanes != 0);
    }

    /// Whether a value comes from shared or global memory that nothing had written.
    pub(super) fn is_from_memory(&self, origin: Origin) -> bool {
        let source = self.sanitizer.as_ref().and_then(|it| it.sources.get(origin));
        source.is_some_and(|source| matches!(source.cause, Cause::Memory(_)))
    }

    #[cold]
    pub(super) fn report_undefined(&mut self, undefined: Undefined, sink: &str) {
        let Some(sanitizer) = &self.sanitizer else { return };
        let Some(source) = sanitizer.sources.get(undefined.origin) else { return };
        let (class, variable) = match source.cause {
            Cause::Register(_) | Cause::LocalMemory => (UninitRegister, None),
            Cause::Memory(address) => (UninitShared, Some(address)),
            Cause::AbsentLane => (WarpMask, None),
        };
        // One source is reported once, however many sinks it reaches.
        if sanitizer.findings.contains(class, source.pc) || !self.accepts_finding(class, source.pc)
        {
            return;
        }
        let description = &source.description;
        let thread = self.thread_name(first_lane(undefined.lanes));
        let location = self.location();
        let message =
            format!("{description}, and such a value reaches {sink} in {thread} at {location}");
        let finding = Finding::new(class, source.pc, message);
        self.add_finding(
            finding.with_related(self.pc, format!("it reaches {sink} here")),
            variable,
        );
    }

    /// The origin of a lane's argument or result in this frame.
    pub(in crate::run) fn origin_of_storage(&mut self, storage: Storage, lane: usize) -> Origin {
        match storage {
            Storage::Row(slot) => self.read_undefined(slot, 1 << lane).origin_of(lane),
            Storage::Local { offset, bytes } => {
                let start = self.local_index(self.frame, lane, offset);
                Origin::of_parts(self.warp.stacks.origins(start, bytes as usize).iter().copied())
            }
        }
    }

    pub(in crate::run) fn set_origin_of_storage(
        &mut self,
        storage: Storage,
        lane: usize,
        origin: Origin,
    ) {
        match storage {
            Storage::Row(slot) => {
                self.set_undefined(slot, 1 << lane, Undefined::of_lane(lane, origin))
            }
            Storage::Local { offset, bytes } => {
                let start = self.local_index(self.frame, lane, offset);
                self.warp.stacks.origins(start, bytes as usize).fill(origin);
            }
        }
    }
}
