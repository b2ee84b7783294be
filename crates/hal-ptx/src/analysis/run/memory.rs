//! Loads, stores and atomics.

use hal_ptx_ir::ir::{Modifier, Opcode, Role, Space, Symbol, Type, Variable};

use super::access::{Access, Part, Purpose};
use super::shadow::Strength;
use super::state::{Group, Op};
use super::value::{Marks, Origin, Taint, Value, first_lane, lanes, lanes_where};
use super::{Progress, Run};
use crate::analysis::routine::{Slot, Uses};
use crate::analysis::trial::POINTER_SHIFT;

impl<'a> Op<'a> {
    pub(super) fn narrowed(&self, part: &Part) -> Self {
        Self { group: Group { mask: part.mask, ..self.group }, ..*self }
    }
}

impl Access {
    /// The offsets in its area of a vector's element.
    pub(super) fn offsets(&self, part: &Part, element: usize, ty: Type) -> Value {
        let skipped = element as u64 * u64::from(ty.bytes());
        self.address.map(|address| address.wrapping_sub(part.base).wrapping_add(skipped))
    }
}

impl<'a> Run<'a> {
    /// The space and variable that a part reaches.
    pub(super) fn target(&self, part: &Part) -> (Space, Option<&'a Variable>) {
        let area = part.area.map(|index| &self.layout.areas[index]);
        (
            area.map_or(Space::Global, |area| area.space),
            area.and_then(|area| Some(self.library.module.variable(area.variable?))),
        )
    }

    fn private_address(&self, part: &Part, offsets: &Value) -> Value {
        let start = part.area.map_or(0, |index| self.layout.areas[index].start);
        offsets.map(|offset| offset.wrapping_add(start))
    }

    /// Whether the value is tested, as a flag or a lock is.
    fn is_poll(&self, op: &Op) -> bool {
        let uses = &self.frames[op.group.frame].routine.uses;
        op.step.form.ty().is_integer()
            && op.outputs.iter().any(|&slot| uses[slot as usize].contains(Uses::COMPARED))
    }

    /// Threads that spin on global memory may be waiting for each other, which is not followed.
    fn suspect_global_signal(&mut self, op: &Op) {
        let block = self.frames[op.group.frame].routine.flow.block(op.group.block);
        if block.innermost_loop.is_some() && self.is_poll(op) {
            self.doubts.skipped_synchronisation = Some(self.order.now());
        }
    }

    fn strength(&self, op: &Op) -> Strength {
        match op.step.form.which(&[
            Modifier::Volatile,
            Modifier::Relaxed,
            Modifier::Acquire,
            Modifier::Release,
        ]) {
            Some(Modifier::Volatile) if !self.is_poll(op) => Strength::Volatile,
            Some(_) => Strength::Atomic,
            None => Strength::Plain,
        }
    }

    pub(super) fn load(&mut self, op: &Op<'a>) -> Progress<bool> {
        let ty = op.step.form.ty();
        let access = self.resolve(op, &op.inputs[0], Purpose::of(op, "reads"));
        let (strength, mut has_polled) = (self.strength(op), false);
        for part in access.parts.iter().filter(|part| part.mask != 0) {
            let (op, (space, variable)) = (op.narrowed(part), self.target(part));
            if space == Space::Global && strength == Strength::Atomic {
                self.suspect_global_signal(&op);
            }
            if space == Space::Global && !op.step.is_needed {
                self.write_marks(
                    &op,
                    Marks::tainted(Taint::DATA | access.address.marks.taint & Taint::THREAD),
                );
                continue;
            }
            let bytes = op.step.form.access_bytes();
            let is_skimmed = !op.step.is_needed
                && space == Space::Shared
                && self.skim_shared(&op, &access.address, part, bytes, strength);
            if is_skimmed {
                self.write_marks(&op, Marks::tainted(Taint::DATA));
            }
            for (element, &slot) in op.outputs.iter().enumerate().filter(|_| !is_skimmed) {
                let offsets = access.offsets(part, element, ty);
                let mut value = match (space, variable, part.area) {
                    (Space::Shared, _, Some(area)) => self
                        .read_shared(&op, area, &offsets, ty.bytes(), strength)
                        .map(|bits| ty.extend(bits)),
                    (_, Some(variable), _) if variable.role == Role::KernelInput => {
                        self.argument(&op, slot, part, &offsets)
                    }
                    (_, Some(variable), _)
                        if variable.role == Role::Input
                            && variable.owner == Some(self.kernel.id) =>
                    {
                        let mut argument = self.argument(&op, slot, part, &offsets);
                        argument.marks.taint |= Taint::FROM_CALLER;
                        argument
                    }
                    (Space::Local | Space::Param, ..) => {
                        self.read_private(&op, &self.private_address(part, &offsets), ty)
                    }
                    _ => self.global(variable, &offsets, ty),
                };
                value.marks.taint |=
                    offsets.marks.taint & (Taint::GUESSED | Taint::THREAD | Taint::BLOCK);
                value
                    .marks
                    .taint
                    .set(Taint::DATA, value.marks.taint.contains(Taint::DATA) || ty == Type::B128);
                self.write(&op, slot, &value);
            }
            if let (Space::Shared, Some(area)) = (space, part.area) {
                self.check_banks(&op, &access.address, area, bytes);
                if strength == Strength::Atomic {
                    self.pass_flag(&op, &access.address, true, false);
                    has_polled = true;
                }
            }
            self.charge(op.outputs.len() as u64)?;
        }
        Ok(!(has_polled && self.give_way(op)))
    }

    /// A kernel's argument. One that is as wide as an address is taken for a pointer, unless it
    /// is used as a number.
    fn argument(&self, op: &Op, slot: Slot, part: &Part, offsets: &Value) -> Value {
        let (ty, uses) =
            (op.step.form.ty(), self.frames[op.group.frame].routine.uses[slot as usize]);
        if ty.is_integer()
            && ty.bits() == 64
            && (uses.contains(Uses::AS_ADDRESS) || !uses.contains(Uses::AS_NUMBER))
        {
            let area = part.area.unwrap_or(0) as u64;
            let pointer =
                offsets.map(|offset| (1 + (area * 61 + offset / 8) % 63) << POINTER_SHIFT);
            return Value { marks: Marks::tainted(Taint::POINTER), ..pointer };
        }
        Value::uniform(
            self.plan.trial.argument(ty, self.threads as u32),
            Marks::tainted(Taint::ARGUMENT),
        )
    }

    /// The host may have changed a variable, so even its initial value counts as data.
    fn global(&mut self, variable: Option<&Variable>, offsets: &Value, ty: Type) -> Value {
        let (trial, marks) = (self.plan.trial, Marks::tainted(Taint::DATA));
        let Some(contents) = variable
            .map(|variable| &variable.initializer)
            .filter(|contents| contents.runs.len() + contents.addresses.len() > 0)
        else {
            return Value { marks, ..offsets.map(|offset| trial.data(offset, ty)) };
        };
        self.work += 4;
        let initial = offsets.map(|offset| {
            let stored = contents
                .addresses
                .binary_search_by_key(&offset, |stored| stored.offset)
                .map(|index| contents.addresses[index].symbol);
            let run = contents.runs[..contents.runs.partition_point(|(start, _)| *start <= offset)]
                .last();
            let bytes = run
                .and_then(|(start, bytes)| bytes.get((offset - start) as usize..))
                .unwrap_or_default();
            match stored {
                Ok(Symbol::Function(id)) => super::layout::FUNCTIONS + u64::from(id.0),
                _ => ty.extend(
                    bytes
                        .iter()
                        .take(ty.bytes().min(8) as usize)
                        .rev()
                        .fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
                ),
            }
        });
        Value { marks, ..initial }
    }

    pub(super) fn store(&mut self, op: &Op<'a>) -> Progress {
        let (ty, count) = (op.step.form.ty(), op.step.form.vector as usize);
        let access = self.resolve(op, &op.inputs[0], Purpose::of(op, "writes"));
        let strength = self.strength(op);
        for part in access.parts.iter().filter(|part| part.mask != 0) {
            let (op, (space, _)) = (op.narrowed(part), self.target(part));
            for (element, input) in op.inputs.iter().skip(1).take(count).enumerate() {
                match (space, part.area) {
                    (Space::Shared, Some(area)) => {
                        let value = self.read(&op, input);
                        self.write_shared(
                            &op,
                            area,
                            &access.offsets(part, element, ty),
                            ty.bytes(),
                            &value,
                            strength,
                        );
                    }
                    (Space::Local | Space::Param, _) => {
                        let value = self.read(&op, input);
                        self.write_private(
                            &op,
                            &self.private_address(part, &access.offsets(part, element, ty)),
                            ty,
                            &value,
                        );
                    }
                    _ => {
                        // Compilers pad vectors with registers that hold nothing.
                        let marks = self.marks(&op, input);
                        let is_padding = count > 1
                            && matches!(marks.origin, Origin::Register(..))
                            && !self.is_ever_written(marks.origin);
                        let is_global =
                            matches!(op.step.form.space(), Space::Global | Space::Generic)
                                && access.parts.len() == 1;
                        if marks.undefined != 0 && !is_padding && is_global {
                            self.report_undefined(&op, marks, "global memory");
                        }
                    }
                }
            }
            if let (Space::Shared, Some(area)) = (space, part.area) {
                self.check_banks(&op, &access.address, area, op.step.form.access_bytes());
                if strength != Strength::Plain {
                    self.pass_flag(&op, &access.address, false, true);
                }
            }
            if !matches!(space, Space::Local | Space::Param) {
                self.note_effect(&op);
            }
            self.charge(count as u64)?;
        }
        Ok(())
    }

    pub(super) fn atomic(&mut self, op: &Op<'a>) -> Progress<bool> {
        let access = self.resolve(op, &op.inputs[0], Purpose::of(op, "updates"));
        let mut has_polled = false;
        for part in access.parts.iter().filter(|part| part.mask != 0) {
            let op = op.narrowed(part);
            self.note_effect(&op);
            let (Space::Shared, Some(area), Some(update), 1) =
                (self.target(part).0, part.area, op.step.update, op.step.form.vector)
            else {
                self.consume(&op, &op.inputs[1], "global memory");
                self.suspect_global_signal(&op);
                // Threads that count together each get another ticket.
                let tickets = Value::each(Marks::tainted(Taint::DATA | Taint::THREAD), |lane| {
                    op.thread(lane) as u64
                });
                op.outputs.iter().for_each(|&slot| self.write(&op, slot, &tickets));
                continue;
            };
            let (ty, offsets) = (op.step.form.ty(), access.offsets(part, 0, Type::B8));
            let (b, c) = (
                self.read(&op, &op.inputs[1]),
                self.read(&op, op.inputs.get(2).unwrap_or(&op.inputs[1])),
            );
            for lane in lanes(part.mask) {
                let op = op.narrowed(&Part { mask: 1 << lane, ..*part });
                let mut old = self.read_shared(&op, area, &offsets, ty.bytes(), Strength::Atomic);
                old.marks.taint |=
                    Taint::THREAD | offsets.marks.taint & Taint::GUESSED | op.group.control.taint;
                let mut new = [0];
                update(&mut new, [&old, &b, &c, &c].map(|value| &value.lanes[lane..=lane]));
                let overwrites = op.step.form.has(Modifier::Exch);
                let marks = if overwrites { b.marks } else { old.marks.and(b.marks) };
                self.write_shared(
                    &op,
                    area,
                    &offsets,
                    ty.bytes(),
                    &Value::uniform(new[0], marks),
                    Strength::Atomic,
                );
                op.outputs.first().inspect(|&&slot| self.write(&op, slot, &old));
            }
            self.pass_flag(&op, &access.address, op.step.form.opcode == Opcode::Atom, true);
            has_polled |= op.step.form.has(Modifier::Cas) || self.is_poll(&op);
            self.charge(2 * u64::from(part.mask.count_ones()))?;
        }
        Ok(!(has_polled && self.give_way(op)))
    }

    /// Orders threads that signal through a word of shared memory. A relaxed or volatile access
    /// counts once its thread has used a fence; a lock's exchange always does.
    fn pass_flag(&mut self, op: &Op, address: &Value, reads: bool, writes: bool) {
        let (form, warp) = (op.step.form, op.group.warp);
        let is_strong = form
            .which(&[Modifier::Release, Modifier::AcqRel, Modifier::Cas, Modifier::Exch])
            .is_some();
        let releasing = if !writes {
            0
        } else if is_strong {
            op.mask()
        } else {
            op.mask() & self.warps[warp].fenced
        };
        let mut rest = if reads && !self.flags.is_empty() { op.mask() } else { releasing };
        while rest != 0 {
            let word = address.lanes[first_lane(rest)];
            let same = lanes_where(rest, |lane| address.lanes[lane] == word);
            rest &= !same;
            let key = word % (1 << 30);
            if let Some(clock) = self.flags.get(&key).filter(|_| reads) {
                self.order.acquire(warp, clock);
            }
            if same & releasing != 0 {
                self.order.release(warp, same & releasing, self.flags.entry(key).or_default());
            }
            self.work += self.warps.len() as u64 / 2;
        }
    }
}
