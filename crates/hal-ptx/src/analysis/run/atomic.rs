//! `atom` and `red`.

use hal_ptx_ir::ir::Modifier;
use hal_ptx_ir::ordering::{Fence, FlagUse, Scope, Write};
use hal_ptx_ir::semantics::{Lanewise, WARP_SIZE, lanes};

use super::access::{Intent, Verb};
use super::shared::SharedAccess;
use super::state::{Flow, Op};
use super::value::{Provenance, Taint, Value};
use super::{Run, StepResult};

impl<'a> Run<'a> {
    pub(super) fn atomic(&mut self, op: &Op<'a>) -> StepResult<Flow> {
        let form = op.step.form;
        let promise = op.step.semantics.promise;
        let bytes = form.ty().bytes();
        let combine = op.step.semantics.combine.as_ref().filter(|_| form.vector == 1);
        let resolved = self.resolve(op, &op.inputs[0], Intent::of(op, Verb::Updates));
        if let Some(fence) = Fence::before(form) {
            self.fence(op, fence);
        }
        let is_poll = form.has(Modifier::Cas) || self.is_poll(op);
        let mut has_polled = false;
        let mut is_waiting = false;
        for part in resolved.parts.iter().filter(|part| part.mask != 0) {
            let op = &op.with_mask(part.mask);
            let offsets = &resolved.offsets(part, 0);
            self.note_store(op);
            if let (Some(area), Some(combine)) = (self.shared_area(part), combine) {
                self.update_shared(op, SharedAccess { area, offsets, bytes, promise }, combine);
            } else if let (Some(access), Some(combine)) =
                (self.global_access(&resolved, part, bytes, promise), combine)
            {
                let initial =
                    Self::initial_flag(&access, self.initial_values(part, offsets, form.ty()));
                self.update_global(op, &access, &initial, combine);
                is_waiting |= is_poll && self.repeats_poll(op, &access);
            } else {
                self.update_unfollowed(op);
                continue;
            }
            has_polled |= is_poll;
            self.charge(2 * u64::from(part.mask.count_ones()))?;
        }
        Ok(if has_polled { self.yield_in_loop(op, is_waiting) } else { Flow::Continue })
    }

    fn update_unfollowed(&mut self, op: &Op) {
        self.read_defined(op, &op.inputs[1], "global memory");
        self.note_possible_global_wait(op);
        // Threads that count together each get a different number.
        let provenance = Provenance::tainted(Taint::DATA | Taint::THREAD);
        let tickets = Value::from_fn(provenance, |lane| op.thread(lane) as u64);
        for &slot in op.outputs {
            self.write(op, slot, &tickets);
        }
    }

    /// Gives an instruction's one lane the `old` value, and returns the new one.
    pub(super) fn apply_atomic(
        &mut self,
        op: &Op,
        combine: &Lanewise,
        mut old: Value,
    ) -> ([u64; WARP_SIZE], Provenance) {
        let lane = op.first_lane();
        let first = self.read(op, &op.inputs[1]);
        let second = self.read(op, op.inputs.get(2).unwrap_or(&op.inputs[1]));
        // What a lane finds depends on which lanes came before it.
        old.provenance.taint |= Taint::THREAD | op.group.control.taint;
        let mut new = old.lanes;
        let operands = [&old, &first, &second, &second].map(|value| &value.lanes[lane..=lane]);
        combine(&mut new[lane..=lane], operands);
        if let Some(&slot) = op.outputs.first() {
            self.write(op, slot, &old);
        }
        (
            new,
            if op.step.form.has(Modifier::Exch) {
                first.provenance
            } else {
                old.provenance.join(first.provenance)
            },
        )
    }

    /// Runs an atomic on shared memory, one lane after another.
    fn update_shared(&mut self, op: &Op, access: SharedAccess, combine: &Lanewise) {
        for lane in lanes(op.mask()) {
            let op = &op.with_mask(1 << lane);
            let mut old = self.load_shared(op, access);
            old.provenance.taint |= access.offsets.taint() & Taint::GUESSED;
            let (new, provenance) = self.apply_atomic(op, combine, old);
            self.write_shared(op, access, Write::Update(Some(&new)), provenance);
        }
        // Locks in shared memory often have no fence and work on the hardware, so the analyzer lets a
        // lock's exchange or compare-and-swap stand for one, unless it names its own semantics.
        let form = op.step.form;
        if form.which(&[Modifier::Cas, Modifier::Exch]).is_some() && FlagUse::of(form).is_implied()
        {
            self.fence(op, Fence::release(Scope::Block));
        }
        self.use_flags(op, access);
    }
}
