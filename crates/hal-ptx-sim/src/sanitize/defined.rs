//! Undefined values. Compilers move them about freely, so one is a finding only where it decides
//! something or reaches global memory.

use hal_ptx_ir::PtxBugClass::{self, UninitRegister, UninitShared, WarpMask};
use hal_ptx_ir::finding::quoted;
use hal_ptx_ir::semantics::{Mask, first_lane, lanes_where};

use crate::decode::op::{Propagation, Storage};
use crate::row::{Operands, Slot};
use crate::run::{Finding, Run};

/// Why a value is undefined: an index into the sanitizer's sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Origin(u32);

impl Origin {
    pub(crate) const DEFINED: Self = Self(u32::MAX);
    /// Nothing has written it, nor read it yet.
    pub(crate) const UNWRITTEN: Self = Self(u32::MAX - 1);
}

impl Default for Origin {
    fn default() -> Self {
        Self::DEFINED
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Cause {
    Register(usize),
    Local,
    /// Shared or global memory, by the address of its variable.
    Memory(u64),
    AbsentLane,
}

/// The first time that an operation read something undefined.
pub(super) struct Source {
    pc: u32,
    cause: Cause,
    deed: String,
}

/// The lanes of a row that are undefined, and why the latest of them are.
#[derive(Clone, Copy, Default)]
pub(crate) struct Undefined {
    pub(crate) lanes: Mask,
    pub(super) origin: Origin,
}

impl Undefined {
    pub(super) fn unwritten(lanes: Mask) -> Self {
        Self { lanes, origin: Origin::UNWRITTEN }
    }

    pub(super) fn of_lane(lane: usize, origin: Origin) -> Self {
        Self { lanes: Mask::from(origin != Origin::DEFINED) << lane, origin }
    }

    #[inline]
    pub(super) fn at(self, lane: usize) -> Origin {
        if self.lanes >> lane & 1 != 0 { self.origin } else { Origin::DEFINED }
    }

    #[inline]
    pub(super) fn within(self, mask: Mask) -> Self {
        Self { lanes: self.lanes & mask, ..self }
    }

    #[inline]
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            lanes: self.lanes | other.lanes,
            origin: if self.lanes != 0 { self.origin } else { other.origin },
        }
    }

    #[inline]
    pub(super) fn assign(&mut self, mask: Mask, from: Self) {
        *self = from.within(mask).or(self.within(!mask));
    }
}

impl Run<'_> {
    /// The origin for what this operation reads. `deed` is asked only the first time.
    #[cold]
    pub(super) fn originate(
        &mut self,
        cause: Cause,
        deed: impl FnOnce(&mut Self) -> String,
    ) -> Origin {
        let pc = self.pc;
        if let Some(&known) = self.sanitizer.as_ref().and_then(|it| it.origins.get(&(pc, cause))) {
            return known;
        }
        let deed = deed(self);
        let Some(sanitizer) = &mut self.sanitizer else { return Origin::DEFINED };
        let origin = Origin(sanitizer.sources.len() as u32);
        sanitizer.sources.push(Source { pc, cause, deed });
        sanitizer.origins.insert((pc, cause), origin);
        origin
    }

    #[inline(always)]
    fn undefined_lanes(&self, slot: Slot) -> Undefined {
        match &self.warp.shadow {
            Some(shadow) if !slot.is_constant() => {
                shadow.undefined[self.frame as usize + slot.index()]
            }
            _ => Undefined::default(),
        }
    }

    /// Which of some lanes read an undefined value from a row.
    #[inline(always)]
    pub(crate) fn undefined(&mut self, slot: Slot, mask: Mask) -> Undefined {
        let mut undefined = self.undefined_lanes(slot).within(mask);
        if undefined.lanes != 0 && undefined.origin == Origin::UNWRITTEN {
            undefined.origin = self.unwritten_register(slot, first_lane(undefined.lanes));
        }
        undefined
    }

    #[cold]
    fn unwritten_register(&mut self, slot: Slot, lane: usize) -> Origin {
        self.originate(Cause::Register(slot.index()), |run| {
            let routine = run.context.code.routine_at(run.pc);
            let function = run.context.kernel.loaded.listing.module.function(routine.function);
            let name = match routine.register_of_row.get(&slot.index()) {
                Some(&id) => quoted(&function.register_name(id)),
                None if slot == Slot::CARRY => "the carry flag".to_owned(),
                None => "a register".to_owned(),
            };
            format!("{} reads {name} at {} before writing it", run.thread_name(lane), run.place())
        })
    }

    #[inline(always)]
    pub(crate) fn mark(&mut self, slot: Slot, mask: Mask, undefined: Undefined) {
        if let Some(shadow) = &mut self.warp.shadow {
            shadow.undefined[self.frame as usize + slot.index()].assign(mask, undefined);
        }
    }

    /// Before an operation computes: marks its result.
    #[inline(always)]
    pub(crate) fn spread(&mut self, operands: &Operands, spread: Propagation, active: Mask) {
        if self.warp.shadow.is_some() {
            let any =
                operands.from.iter().fold(0, |any, &slot| any | self.undefined_lanes(slot).lanes);
            let undefined = if any & active == 0 {
                Undefined::default()
            } else {
                self.result(operands, spread, active)
            };
            self.mark(operands.to, active, undefined);
        }
    }

    #[inline(never)]
    fn result(
        &mut self,
        &Operands { from, .. }: &Operands,
        spread: Propagation,
        active: Mask,
    ) -> Undefined {
        let [a, b, c, d] = from.map(|slot| self.undefined(slot, active));
        let any = a.or(b).or(c).or(d);
        match spread {
            Propagation::Any => any,
            Propagation::All => {
                let registers =
                    from.iter().zip([a, b, c, d]).filter(|(slot, _)| !slot.is_constant());
                registers.fold(any, |all, (_, each)| all.within(each.lanes))
            }
            Propagation::Select => {
                let takes_first = self.row(from[2]).truths();
                c.or(a.within(takes_first)).or(b.within(!takes_first))
            }
            Propagation::ShortCircuit(by) => {
                let decides = |slot: Slot, undefined: Undefined| {
                    (self.row(slot).truths() ^ Mask::from(!by).wrapping_neg()) & !undefined.lanes
                };
                any.within(!(decides(from[0], a) | decides(from[1], b)))
            }
        }
    }

    /// What a shuffle gives, when each of the lanes that are `present` reads its `source`.
    pub(crate) fn shuffled(
        &mut self,
        values: Undefined,
        present: Mask,
        source: impl Fn(usize) -> usize,
    ) -> Undefined {
        if self.sanitizer.is_none() {
            return values;
        }
        let lanes = lanes_where(present, |lane| values.lanes >> source(lane) & 1 != 0);
        let absent = lanes_where(present, |lane| present >> source(lane) & 1 == 0);
        if absent == 0 {
            return Undefined { lanes, ..values };
        }
        let origin = self.originate(Cause::AbsentLane, |run| {
            let (thread, source) =
                (run.thread_name(first_lane(absent)), source(first_lane(absent)));
            format!("{thread} reads lane {source} at {}, which takes no part", run.place())
        });
        Undefined { lanes: absent, origin }.or(Undefined { lanes, ..values })
    }

    /// Some lanes use a row in a way that needs its value.
    #[inline(always)]
    pub(crate) fn consume(&mut self, slot: Slot, mask: Mask, use_: &str) {
        let undefined = self.undefined(slot, mask);
        if undefined.lanes != 0 {
            self.report_undefined(undefined, use_);
        }
    }

    pub(super) fn is_from_memory(&self, origin: Origin) -> bool {
        let source = self.sanitizer.as_ref().and_then(|it| it.sources.get(origin.0 as usize));
        source.is_some_and(|source| matches!(source.cause, Cause::Memory(_)))
    }

    #[cold]
    pub(super) fn report_undefined(&mut self, undefined: Undefined, use_: &str) {
        let Some(sanitizer) = &self.sanitizer else { return };
        let Some(Source { pc, cause, deed }) = sanitizer.sources.get(undefined.origin.0 as usize)
        else {
            return;
        };
        let (class, subject): (PtxBugClass, _) = match *cause {
            Cause::Register(_) | Cause::Local => (UninitRegister, None),
            Cause::Memory(address) => (UninitShared, Some(address)),
            Cause::AbsentLane => (WarpMask, None),
        };
        let is_known = sanitizer.findings.iter().any(|(it, _)| (it.class, it.pc) == (class, *pc));
        if is_known || !sanitizer.wants(class, *pc, self.pc) {
            return;
        }
        let thread = self.thread_name(first_lane(undefined.lanes));
        let message =
            format!("{deed}, and such a value reaches {use_} in {thread} at {}", self.place());
        let finding =
            Finding::new(class, *pc, message).with(self.pc, format!("it reaches {use_} here"));
        self.record(finding, subject);
    }

    /// Of an argument or a result, which counts as defined if any of it is.
    pub(crate) fn origin_at(&mut self, home: Storage, lane: usize) -> Origin {
        match (home, &self.warp.stacks.origins) {
            (Storage::Local { offset, bytes }, Some(origins)) => common_origin(
                origins[self.local_index(self.frame, lane, offset)..][..bytes as usize]
                    .iter()
                    .copied(),
            ),
            (Storage::Row(slot), _) => self.undefined(slot, 1 << lane).at(lane),
            _ => Origin::DEFINED,
        }
    }

    pub(crate) fn mark_home(&mut self, home: Storage, lane: usize, origin: Origin) {
        match home {
            Storage::Row(slot) => self.mark(slot, 1 << lane, Undefined::of_lane(lane, origin)),
            Storage::Local { offset, bytes } => {
                let at = self.local_index(self.frame, lane, offset);
                self.warp
                    .stacks
                    .origins
                    .iter_mut()
                    .for_each(|origins| origins[at..][..bytes as usize].fill(origin));
            }
        }
    }
}

/// A word with padding in it counts as defined.
#[inline]
pub(super) fn common_origin(parts: impl Iterator<Item = Origin>) -> Origin {
    parts.max_by_key(|origin| origin.0).unwrap_or_default()
}
