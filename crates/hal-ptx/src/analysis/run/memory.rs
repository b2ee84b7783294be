//! Loads, stores and atomics, in every state space.

use hal_ptx_ir::ir::{Initializer, Modifier, Role, Space, Symbol, Type, Variable};
use hal_ptx_ir::ordering::{Scope, Strength, Write};
use hal_ptx_ir::semantics::{Lanewise, lanes};

use super::access::{Intent, Part, Resolved, Verb};
use super::layout::FUNCTIONS;
use super::shared::SharedAccess;
use super::state::{Flow, Op};
use super::value::{Provenance, Taint, Value};
use super::{Run, StepResult};
use crate::analysis::routine::{Input, Slot, Uses};
use crate::analysis::trial::POINTER_SHIFT;

/// The value at an offset of a variable, as its initializer has it.
fn initial_value(initializer: &Initializer, offset: u64, ty: Type) -> u64 {
    if let Ok(index) = initializer.addresses.binary_search_by_key(&offset, |stored| stored.offset)
        && let Symbol::Function(id) = initializer.addresses[index].symbol
    {
        return FUNCTIONS + u64::from(id.0);
    }
    let runs_before = initializer.runs.partition_point(|(start, _)| *start <= offset);
    let run = initializer.runs[..runs_before].last();
    let stored = run.and_then(|(start, bytes)| bytes.get((offset - start) as usize..));
    let mut bytes = [0; 8];
    for (byte, &stored) in
        bytes.iter_mut().zip(stored.unwrap_or_default()).take(ty.bytes() as usize)
    {
        *byte = stored;
    }
    ty.extend(u64::from_le_bytes(bytes))
}

/// How far into an access an element of its vector lies.
fn element_offset(element: usize, ty: Type) -> u64 {
    element as u64 * u64::from(ty.bytes())
}

impl<'a> Run<'a> {
    fn space_of(&self, part: &Part) -> Space {
        part.area.map_or(Space::Global, |area| self.layout.areas[area].space)
    }

    fn variable_of(&self, part: &Part) -> Option<&'a Variable> {
        Some(self.program.module.variable(self.layout.areas[part.area?].variable?))
    }

    /// The addresses of private memory that have these offsets in a part's area.
    fn private_address(&self, part: &Part, offsets: &Value) -> Value {
        let start = part.area.map_or(0, |area| self.layout.areas[area].start);
        offsets.map(|offset| offset.wrapping_add(start))
    }

    /// Whether an instruction's result is tested, as that of a flag or a lock is.
    fn is_poll(&self, op: &Op) -> bool {
        let routine = self.routine(op.group);
        op.step.form.ty().is_integer()
            && op.outputs.iter().any(|&slot| routine.uses(slot).contains(Uses::COMPARED))
    }

    /// Threads that spin on global memory may be synchronising through it, which is not followed.
    fn note_possible_global_wait(&mut self, op: &Op) {
        let is_in_loop = self.routine(op.group).cfg.block(op.group.block).innermost_loop.is_some();
        if is_in_loop && self.is_poll(op) {
            self.caveats.skipped_synchronisation = Some(self.ordering.now());
        }
    }

    pub(super) fn load(&mut self, op: &Op<'a>) -> StepResult<Flow> {
        let resolved = self.resolve(op, &op.inputs[0], Intent::of(op, Verb::Reads));
        // A `volatile` word that is tested is a flag, and is meant as an atomic.
        let is_flag = op.step.form.has(Modifier::Volatile) && self.is_poll(op);
        let strength = if is_flag { Strength::Atomic } else { op.step.strength };
        let mut has_polled = false;
        for part in resolved.parts.iter().filter(|part| part.mask != 0) {
            let op = &op.with_mask(part.mask);
            let is_global = self.space_of(part) == Space::Global;
            if is_global && strength.is_atomic() {
                self.note_possible_global_wait(op);
            }
            if is_global && !op.step.is_needed {
                let taint = Taint::DATA | (resolved.address.taint() & Taint::THREAD);
                self.write_provenance(op, Provenance::tainted(taint));
                continue;
            }
            if let Some(area) = self.shared_area(part) {
                self.load_shared_part(op, &resolved, part, area, strength);
                has_polled |= strength.is_atomic();
            } else {
                self.load_elements(op, &resolved, part, strength);
            }
            self.charge(op.outputs.len() as u64)?;
        }
        Ok(if has_polled { self.yield_in_loop(op) } else { Flow::Continue })
    }

    fn load_shared_part(
        &mut self,
        op: &Op,
        resolved: &Resolved,
        part: &Part,
        area: usize,
        strength: Strength,
    ) {
        let bytes = op.step.form.access_bytes();
        let whole = SharedAccess { area, offsets: &resolved.address, bytes, strength };
        if !op.step.is_needed && self.try_defer_load(op, whole, part.base) {
            self.write_provenance(op, Provenance::tainted(Taint::DATA));
        } else {
            self.load_elements(op, resolved, part, strength);
        }
        self.check_banks(op, &resolved.address, area, bytes);
        if strength.is_atomic() {
            self.use_flags(
                op,
                SharedAccess { offsets: &resolved.offsets(part, 0), ..whole },
                false,
            );
        }
    }

    fn load_elements(&mut self, op: &Op, resolved: &Resolved, part: &Part, strength: Strength) {
        let ty = op.step.form.ty();
        let variable = self.variable_of(part);
        let is_kernel_argument = variable.is_some_and(|it| it.role == Role::KernelInput);
        let is_callers_argument =
            variable.is_some_and(|it| it.role == Role::Input && it.owner == Some(self.kernel.id));
        for (element, &slot) in op.outputs.iter().enumerate() {
            let offsets = &resolved.offsets(part, element_offset(element, ty));
            let mut value = if let Some(area) = self.shared_area(part) {
                let access = SharedAccess { area, offsets, bytes: ty.bytes(), strength };
                self.load_shared(op, access).map(|bits| ty.extend(bits))
            } else if is_kernel_argument || is_callers_argument {
                self.load_argument(op, slot, part, offsets)
            } else if matches!(self.space_of(part), Space::Local | Space::Param) {
                self.load_private(op, &self.private_address(part, offsets), ty)
            } else {
                self.load_global(variable, offsets, ty)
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

    /// Makes up an argument for the register in `slot`. One that is as wide as an address is taken for
    /// a pointer, unless the register is used as a number.
    fn load_argument(&self, op: &Op, slot: Slot, part: &Part, offsets: &Value) -> Value {
        let ty = op.step.form.ty();
        let uses = self.routine(op.group).uses(slot);
        let may_be_address = uses.contains(Uses::AS_ADDRESS) || !uses.contains(Uses::AS_NUMBER);
        if ty.is_integer() && ty.bits() == 64 && may_be_address {
            // There are 63 pointers, which are spread over the parameters and the fields of each.
            let area = part.area.unwrap_or(0) as u64;
            let pointer =
                offsets.map(|offset| (1 + (area * 61 + offset / 8) % 63) << POINTER_SHIFT);
            return Value { provenance: Provenance::tainted(Taint::POINTER), ..pointer };
        }
        let number = self.config.trial.argument(ty, self.threads as u32);
        Value::uniform(number, Provenance::tainted(Taint::ARGUMENT))
    }

    /// Loads from global or constant memory. The host may have changed a variable, so even its initial
    /// value counts as data.
    fn load_global(&mut self, variable: Option<&Variable>, offsets: &Value, ty: Type) -> Value {
        let value = match variable.map(|variable| &variable.initializer) {
            Some(initializer)
                if !initializer.runs.is_empty() || !initializer.addresses.is_empty() =>
            {
                self.work += 4;
                offsets.map(|offset| initial_value(initializer, offset, ty))
            }
            _ => offsets.map(|offset| self.config.trial.data(offset, ty)),
        };
        Value { provenance: Provenance::tainted(Taint::DATA), ..value }
    }

    pub(super) fn store(&mut self, op: &Op<'a>) -> StepResult {
        let form = op.step.form;
        let ty = form.ty();
        let resolved = self.resolve(op, &op.inputs[0], Intent::of(op, Verb::Writes));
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
                    self.store_private(op, &self.private_address(part, &offsets), ty, &value);
                }
            } else {
                // With several parts, this one may have lanes that missed a variable of another space.
                let is_surely_global = matches!(form.space(), Space::Global | Space::Generic)
                    && resolved.parts.len() == 1;
                for input in elements.clone() {
                    self.store_global(op, input, is_surely_global);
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
        let strength = op.step.strength;
        for (element, input) in op.inputs.iter().skip(1).take(form.vector as usize).enumerate() {
            let value = self.read(op, input);
            let offsets = &resolved.offsets(part, element_offset(element, ty));
            let access = SharedAccess { area, offsets, bytes: ty.bytes(), strength };
            self.write_shared(op, access, Write::Store(&value.lanes), value.provenance);
        }
        let bytes = form.access_bytes();
        self.check_banks(op, &resolved.address, area, bytes);
        if strength.is_strong() {
            let access =
                SharedAccess { area, offsets: &resolved.offsets(part, 0), bytes, strength };
            self.use_flags(op, access, Scope::of_release(form).is_some());
        }
    }

    /// Global memory is not kept, so all that matters is whether the value is defined.
    fn store_global(&mut self, op: &Op, input: &Input, is_surely_global: bool) {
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

    pub(super) fn atomic(&mut self, op: &Op<'a>) -> StepResult<Flow> {
        let form = op.step.form;
        let resolved = self.resolve(op, &op.inputs[0], Intent::of(op, Verb::Updates));
        let mut has_polled = false;
        for part in resolved.parts.iter().filter(|part| part.mask != 0) {
            let op = &op.with_mask(part.mask);
            self.note_store(op);
            if let Some(area) = self.shared_area(part)
                && let Some(combine) = op.step.combine
                && form.vector == 1
            {
                let offsets = &resolved.offsets(part, 0);
                let access = SharedAccess {
                    area,
                    offsets,
                    bytes: form.ty().bytes(),
                    strength: op.step.strength,
                };
                self.update_shared(op, access, combine);
                has_polled |= form.has(Modifier::Cas) || self.is_poll(op);
                self.charge(2 * u64::from(part.mask.count_ones()))?;
            } else {
                self.update_global(op);
            }
        }
        Ok(if has_polled { self.yield_in_loop(op) } else { Flow::Continue })
    }

    fn update_global(&mut self, op: &Op) {
        self.read_defined(op, &op.inputs[1], "global memory");
        self.note_possible_global_wait(op);
        // Threads that count together each get a different number.
        let provenance = Provenance::tainted(Taint::DATA | Taint::THREAD);
        let tickets = Value::from_fn(provenance, |lane| op.thread(lane) as u64);
        for &slot in op.outputs {
            self.write(op, slot, &tickets);
        }
    }

    /// Runs an atomic on shared memory, one lane after another.
    fn update_shared(&mut self, op: &Op, access: SharedAccess, combine: &Lanewise) {
        let form = op.step.form;
        let first = self.read(op, &op.inputs[1]);
        let second = self.read(op, op.inputs.get(2).unwrap_or(&op.inputs[1]));
        // What a lane finds depends on which lanes came before it.
        let order =
            Taint::THREAD | (access.offsets.taint() & Taint::GUESSED) | op.group.control.taint;
        for lane in lanes(op.mask()) {
            let op = &op.with_mask(1 << lane);
            let mut old = self.load_shared(op, access);
            old.provenance.taint |= order;
            let mut new = old.lanes;
            let operands = [&old, &first, &second, &second].map(|value| &value.lanes[lane..=lane]);
            combine(&mut new[lane..=lane], operands);
            let provenance = if form.has(Modifier::Exch) {
                first.provenance
            } else {
                old.provenance.join(first.provenance)
            };
            self.write_shared(op, access, Write::Update(Some(&new)), provenance);
            if let Some(&slot) = op.outputs.first() {
                self.write(op, slot, &old);
            }
        }
        // Locks in shared memory often have no fence and work on the hardware, so the analyzer lets a
        // lock's exchange or compare-and-swap stand for one.
        let is_lock = form.has(Modifier::Cas) || form.has(Modifier::Exch);
        self.use_flags(op, access, is_lock || Scope::of_release(form).is_some());
    }
}
