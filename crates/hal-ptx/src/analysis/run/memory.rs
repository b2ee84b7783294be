//! Loads and stores, in every state space.

use hal_ptx_ir::ir::{Modifier, Role, Space, Type, Variable};
use hal_ptx_ir::ordering::{Fence, Promise, Strength, Write};

use super::access::{Intent, Part, Resolved, Verb};
use super::grid::GlobalAccess;
use super::shared::SharedAccess;
use super::state::{Flow, Op};
use super::value::{Provenance, Taint, Value};
use super::{Run, StepResult};
use crate::analysis::routine::{Input, Uses};

/// How far into an access an element of its vector lies.
fn element_offset(element: usize, ty: Type) -> u64 {
    element as u64 * u64::from(ty.bytes())
}

impl<'a> Run<'a> {
    pub(super) fn space_of(&self, part: &Part) -> Space {
        part.area.map_or(Space::Global, |area| self.layout.areas[area].space)
    }

    pub(super) fn variable_of(&self, part: &Part) -> Option<&'a Variable> {
        Some(self.program.module.variable(self.layout.areas[part.area?].variable?))
    }

    /// The addresses, in their own space, that have these offsets in a part's area.
    pub(super) fn own_address(&self, part: &Part, offsets: &Value) -> Value {
        let start = part.area.map_or(0, |area| self.layout.areas[area].start);
        offsets.map(|offset| offset.wrapping_add(start))
    }

    /// Whether an instruction's result is tested, as that of a flag or a lock is.
    pub(super) fn is_poll(&self, op: &Op) -> bool {
        let routine = self.routine(op.group);
        op.step.form.ty().is_integer()
            && op.outputs.iter().any(|&slot| routine.uses(slot).contains(Uses::COMPARED))
    }

    /// Threads that spin on global memory may be synchronising through it, which only the trial of a
    /// grid follows.
    pub(super) fn note_possible_global_wait(&mut self, op: &Op) {
        let is_in_loop = self.routine(op.group).cfg.block(op.group.block).innermost_loop.is_some();
        if is_in_loop && self.is_poll(op) {
            self.caveats.skipped_synchronisation = Some(self.ordering.now());
        }
    }

    /// Notes a poll of global memory that is followed, and returns whether the warp's last was of the same word.
    pub(super) fn repeats_poll(&mut self, op: &Op, access: &GlobalAccess) -> bool {
        let address = access.address.lanes[op.first_lane()];
        let is_repeat = self.warps[op.group.warp].last_poll.replace(address) == Some(address);
        self.idle_polls += u32::from(is_repeat);
        is_repeat
    }

    pub(super) fn load(&mut self, op: &Op<'a>) -> StepResult<Flow> {
        let form = op.step.form;
        let resolved = self.resolve(op, &op.inputs[0], Intent::of(op, Verb::Reads));
        // A `volatile` word that is tested is a flag, and is meant as an atomic.
        let mut promise = op.step.semantics.promise;
        if form.has(Modifier::Volatile) && self.is_poll(op) {
            promise = promise.with_strength(Strength::Atomic);
        }
        let is_flag = promise.strength.is_atomic();
        let mut has_polled = false;
        let mut is_waiting = false;
        for part in resolved.parts.iter().filter(|part| part.mask != 0) {
            let op = &op.with_mask(part.mask);
            if let Some(access) = self.global_access(&resolved, part, form.access_bytes(), promise)
            {
                self.load_followed(op, &resolved, part, &access);
                has_polled |= is_flag;
                is_waiting |= is_flag && self.repeats_poll(op, &access);
                continue;
            }
            let is_global = self.space_of(part) == Space::Global;
            if is_global && is_flag {
                self.note_possible_global_wait(op);
            }
            if is_global && !self.is_needed(op) {
                let taint = Taint::DATA | (resolved.address.taint() & Taint::THREAD);
                self.write_provenance(op, Provenance::tainted(taint));
                continue;
            }
            if let Some(area) = self.shared_area(part) {
                self.load_shared_part(op, &resolved, part, area, promise);
                has_polled |= is_flag;
            } else {
                self.load_elements(op, &resolved, part, promise);
            }
            self.charge(op.outputs.len() as u64)?;
        }
        Ok(if has_polled { self.yield_in_loop(op, is_waiting) } else { Flow::Continue })
    }

    /// Loads from global memory that is followed.
    fn load_followed(&mut self, op: &Op, resolved: &Resolved, part: &Part, access: &GlobalAccess) {
        let ty = op.step.form.ty();
        for (element, &slot) in op.outputs.iter().enumerate() {
            let skip = element_offset(element, ty);
            let offsets = &resolved.offsets(part, skip);
            let initial = if access.promise.strength.is_atomic() && ty.is_integer() {
                Self::initial_flag(access, self.initial_values(part, offsets, ty))
            } else {
                self.load_data(part, offsets, ty)
            };
            let value = self.read_global(op, &access.element(skip, ty.bytes()), &initial);
            self.write(op, slot, &value.map(|bits| ty.extend(bits)));
        }
        self.use_global_flags(op, access);
    }

    fn load_shared_part(
        &mut self,
        op: &Op,
        resolved: &Resolved,
        part: &Part,
        area: usize,
        promise: Promise,
    ) {
        let bytes = op.step.form.access_bytes();
        let whole = SharedAccess { area, offsets: &resolved.address, bytes, promise };
        if !self.is_needed(op) && self.try_defer_load(op, whole, part.base) {
            self.write_provenance(op, Provenance::tainted(Taint::DATA));
        } else {
            self.load_elements(op, resolved, part, promise);
        }
        self.check_banks(op, &resolved.address, area, bytes);
        if promise.strength.is_atomic() {
            self.use_flags(op, SharedAccess { offsets: &resolved.offsets(part, 0), ..whole });
        }
    }

    /// Makes a weak access whose values are not followed.
    pub(super) fn access_unfollowed(
        &mut self,
        op: &Op,
        resolved: &Resolved,
        bytes: u32,
        writes: bool,
    ) -> StepResult {
        for part in resolved.parts.iter().filter(|part| part.mask != 0) {
            let op = &op.with_mask(part.mask);
            self.charge(u64::from(bytes) * u64::from(part.mask.count_ones()) / 64)?;
            if let Some(area) = self.shared_area(part) {
                let by_address = SharedAccess {
                    area,
                    offsets: &resolved.address,
                    bytes,
                    promise: Promise::WEAK,
                };
                let access = SharedAccess { offsets: &resolved.offsets(part, 0), ..by_address };
                if writes {
                    let data = self.unknown_data(op);
                    self.write_shared(op, access, Write::Store(&data.lanes), data.provenance);
                } else if !self.try_defer_load(op, by_address, part.base) {
                    self.load_shared(op, access);
                }
            } else if let Some(access) = self.global_access(resolved, part, bytes, Promise::WEAK) {
                let data = self.unknown_data(op);
                if writes {
                    self.write_global(op, &access, Write::Store(&data.lanes), data.taint());
                } else {
                    self.read_global(op, &access, &data);
                }
            }
        }
        Ok(())
    }

    fn load_elements(&mut self, op: &Op, resolved: &Resolved, part: &Part, promise: Promise) {
        let ty = op.step.form.ty();
        let variable = self.variable_of(part);
        let is_kernel_argument = variable.is_some_and(|it| it.role == Role::KernelInput);
        let is_callers_argument =
            variable.is_some_and(|it| it.role == Role::Input && it.owner == Some(self.kernel.id));
        for (element, &slot) in op.outputs.iter().enumerate() {
            let offsets = &resolved.offsets(part, element_offset(element, ty));
            let mut value = if let Some(area) = self.shared_area(part) {
                let access = SharedAccess { area, offsets, bytes: ty.bytes(), promise };
                self.load_shared(op, access).map(|bits| ty.extend(bits))
            } else if is_kernel_argument || is_callers_argument {
                self.load_argument(op, slot, part, offsets)
            } else if matches!(self.space_of(part), Space::Local | Space::Param) {
                self.load_private(op, &self.own_address(part, offsets), ty)
            } else {
                self.load_data(part, offsets, ty)
            };
            let taint = &mut value.provenance.taint;
            *taint |= offsets.taint() & (Taint::GUESSED | Taint::THREAD | Taint::BLOCK);
            if is_callers_argument {
                *taint |= Taint::FROM_CALLER;
            }
            // Only the low half of such a value is followed.
            if ty == Type::B128 {
                *taint |= Taint::DATA;
            }
            self.write(op, slot, &value);
        }
    }

    pub(super) fn store(&mut self, op: &Op<'a>) -> StepResult {
        let form = op.step.form;
        let ty = form.ty();
        let resolved = self.resolve(op, &op.inputs[0], Intent::of(op, Verb::Writes));
        if let Some(fence) = Fence::before(form) {
            self.fence(op, fence);
        }
        let elements = op.inputs.iter().skip(1).take(form.vector as usize);
        for part in resolved.parts.iter().filter(|part| part.mask != 0) {
            let op = &op.with_mask(part.mask);
            if let Some(area) = self.shared_area(part) {
                self.store_shared_part(op, &resolved, part, area);
                self.note_store(op);
            } else if matches!(self.space_of(part), Space::Local | Space::Param) {
                for (element, input) in elements.clone().enumerate() {
                    let value = self.read(op, input);
                    let offsets = resolved.offsets(part, element_offset(element, ty));
                    self.store_private(op, &self.own_address(part, &offsets), ty, &value);
                }
            } else {
                // With several parts, this one may have lanes that missed a variable of another space.
                let is_surely_global = matches!(form.space(), Space::Global | Space::Generic)
                    && resolved.parts.len() == 1;
                for input in elements.clone() {
                    self.check_stored_value(op, input, is_surely_global);
                }
                if let Some(access) = self.global_access(
                    &resolved,
                    part,
                    form.access_bytes(),
                    op.step.semantics.promise,
                ) {
                    for (element, input) in elements.clone().enumerate() {
                        let value = self.read(op, input);
                        let access = &access.element(element_offset(element, ty), ty.bytes());
                        self.write_global(op, access, Write::Store(&value.lanes), value.taint());
                    }
                    self.use_global_flags(op, &access);
                }
                self.note_store(op);
            }
            self.charge(form.vector.into())?;
        }
        Ok(())
    }

    fn store_shared_part(&mut self, op: &Op, resolved: &Resolved, part: &Part, area: usize) {
        let form = op.step.form;
        let ty = form.ty();
        let promise = op.step.semantics.promise;
        for (element, input) in op.inputs.iter().skip(1).take(form.vector as usize).enumerate() {
            let value = self.read(op, input);
            let offsets = &resolved.offsets(part, element_offset(element, ty));
            let access = SharedAccess { area, offsets, bytes: ty.bytes(), promise };
            self.write_shared(op, access, Write::Store(&value.lanes), value.provenance);
        }
        let bytes = form.access_bytes();
        self.check_banks(op, &resolved.address, area, bytes);
        if promise.strength.is_strong() {
            self.use_flags(
                op,
                SharedAccess { area, offsets: &resolved.offsets(part, 0), bytes, promise },
            );
        }
    }

    /// Reports an undefined value that is stored to global memory.
    fn check_stored_value(&mut self, op: &Op, input: &Input, is_surely_global: bool) {
        let provenance = self.read_provenance(op, input);
        if provenance.undefined == 0 || !is_surely_global {
            return;
        }
        // Compilers pad vectors with registers that hold nothing.
        let is_padding = op.step.form.vector > 1 && self.is_never_written(provenance.origin);
        if !is_padding {
            self.report_undefined(op, provenance, "global memory");
        }
    }
}
