//! Instructions that only compute.

use hal_ptx_ir::ir::{Form, Modifier, Opcode, Operand, Selector, Type};
use hal_ptx_ir::semantics::{self, Computation, LaneLoop};

use super::op::{Kind, Propagation};
use super::{Decoded, FunctionDecoder};
use crate::row::{Compute, Operands, Slot};

fn propagation_of(form: &Form) -> Propagation {
    use Opcode::{And, Bfi, Cvt, CvtPack, Lop3, Or, Prmt, Selp, Shf};

    match form.opcode {
        Selp => Propagation::Select,
        And if form.ty() == Type::Pred => Propagation::ShortCircuit(false),
        Or if form.ty() == Type::Pred => Propagation::ShortCircuit(true),
        And | Or | Prmt | Bfi | Lop3 | Shf | Cvt | CvtPack => Propagation::All,
        _ => Propagation::Any,
    }
}

impl FunctionDecoder<'_, '_> {
    pub(super) fn compute(
        &mut self,
        form: &Form,
        outputs: &[Operand],
        inputs: &[Operand],
    ) -> Decoded {
        match (form.opcode, outputs, inputs) {
            (Opcode::Mov, [to @ Operand::Register(_)], &[Operand::Special(special, component)]) => {
                let to = self.destination(to)?;
                self.read_special(to, special, component);
                Ok(())
            }
            (Opcode::Mov, ..) => self.mov(form, outputs, inputs),
            (Opcode::Lop3, ..) if inputs.len() > 4 => {
                self.lop3_with_predicate(form, outputs, inputs)
            }
            _ => self.scalar_instruction(form, outputs, inputs),
        }
    }

    pub(super) fn video(
        &mut self,
        form: &Form,
        outputs: &[Operand],
        inputs: &[Operand],
    ) -> Decoded {
        let mut selectors = [Selector::default(); 4];
        for (selector, operand) in selectors.iter_mut().zip(outputs.iter().chain(inputs)) {
            if let Operand::Selection(_, written) = *operand {
                *selector = written;
            }
        }
        let [output] = outputs else { return Err(self.unsupported()) };
        let compute =
            semantics::video::computation(form, selectors).ok_or_else(|| self.unsupported())?;
        let from = self.slots(inputs)?;
        let to = self.destination(output)?;
        self.emit_compute(compute, to, &from, Propagation::All);
        Ok(())
    }

    /// Emits `to = operation(from)`.
    pub(super) fn assign<const N: usize>(
        &mut self,
        to: Slot,
        from: [Slot; N],
        operation: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static,
    ) {
        self.emit_compute(Compute::from_operation(operation), to, &from, Propagation::Any);
    }

    /// Emits `operation(from)` into a scratch row, and gives that.
    pub(super) fn temporary<const N: usize>(
        &mut self,
        from: [Slot; N],
        operation: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static,
    ) -> Slot {
        let to = self.frame.scratch();
        self.assign(to, from, operation);
        to
    }

    fn emit_compute(
        &mut self,
        compute: Compute,
        to: Slot,
        from: &[Slot],
        propagation: Propagation,
    ) {
        let filler = from.first().copied().unwrap_or(to);
        let from = std::array::from_fn(|index| from.get(index).copied().unwrap_or(filler));
        self.emit(Kind::Compute { compute, operands: Operands { to, from }, propagation });
    }

    fn copy(&mut self, to: Slot, from: Slot) {
        self.assign(to, [from], |[value, ..]| value);
    }

    fn copy_to_scratch(&mut self, from: Slot) -> Slot {
        let to = self.frame.scratch();
        self.copy(to, from);
        to
    }

    /// Saves the guard, for an instruction that may overwrite it before its last operation.
    fn save_guard(&mut self) {
        if let Some((predicate, is_negated)) = self.guard.take() {
            self.guard = Some((self.copy_to_scratch(predicate), is_negated));
        }
    }

    /// The loops of a form. Instructions with the same mnemonic share them.
    fn computation(&mut self, form: &Form) -> Decoded<Computation<Compute>> {
        if let Some(known) = self.kernel.computations.get(&form.mnemonic) {
            return Ok(known.clone());
        }
        let computation = semantics::computation(form).ok_or_else(|| self.unsupported())?;
        self.kernel.computations.insert(form.mnemonic.clone(), computation.clone());
        Ok(computation)
    }

    /// Decodes an instruction that [`semantics::computation`] describes in full.
    fn scalar_instruction(
        &mut self,
        form: &Form,
        outputs: &[Operand],
        inputs: &[Operand],
    ) -> Decoded {
        let Computation { result, second } = self.computation(form)?;
        let mut from = self.slots(inputs)?;
        let mut to = self.slots(outputs)?;
        if semantics::reads_carry(form) {
            from.push(Slot::CARRY);
        }
        if form.has(Modifier::Cc) {
            to.push(Slot::CARRY);
        }
        match (&to[..], second) {
            (&[to], _) => self.emit_compute(result, to, &from, propagation_of(form)),
            (&[first_to, second_to], Some(second)) => {
                // Either destination may be a source too, so the second result waits in a scratch row.
                self.save_guard();
                let scratch = self.frame.scratch();
                self.emit_compute(second, scratch, &from, Propagation::Any);
                self.emit_compute(result, first_to, &from, Propagation::Any);
                self.copy(second_to, scratch);
            }
            _ => return Err(self.unsupported()),
        }
        Ok(())
    }

    /// Decodes a `mov`, which copies, packs a vector into a scalar, or unpacks one.
    fn mov(&mut self, form: &Form, outputs: &[Operand], inputs: &[Operand]) -> Decoded {
        let mut from = self.slots(inputs)?;
        let to = self.slots(outputs)?;
        // A vector may be moved onto a permutation of itself, as in `mov.v2.b32 {a, b}, {b, a}`.
        if from.len() == to.len() && to.len() > 1 {
            from = from.iter().map(|&slot| self.copy_to_scratch(slot)).collect();
        }
        let parts_per_row = from.len().max(to.len()) / from.len().min(to.len());
        let part_bits = form.ty().bits().min(64) / parts_per_row as u32;
        if parts_per_row == 1 {
            for (&to, &from) in to.iter().zip(&from) {
                self.copy(to, from);
            }
        } else if from.len() > to.len() {
            let pack = move |parts: [u64; 4]| {
                let mask = (1 << part_bits) - 1;
                let highest_first = parts[..parts_per_row].iter().rev();
                highest_first.fold(0, |packed, part| (packed << part_bits) | (part & mask))
            };
            for (&to, parts) in to.iter().zip(from.chunks(parts_per_row)) {
                self.emit_compute(Compute::from_operation(pack), to, parts, Propagation::All);
            }
        } else {
            for (parts, &from) in to.chunks(parts_per_row).zip(&from) {
                for (index, &to) in (0..).zip(parts) {
                    let shift: u32 = index * part_bits;
                    self.assign(to, [from], move |[packed, ..]| packed >> shift);
                }
            }
        }
        Ok(())
    }

    /// Decodes `lop3.and d|p, a, b, c, table, q`, or the same with `.or`. It sets `p` to `d != 0`
    /// combined with `q`.
    fn lop3_with_predicate(
        &mut self,
        form: &Form,
        outputs: &[Operand],
        inputs: &[Operand],
    ) -> Decoded {
        let from = self.slots(inputs)?;
        let to = self.slots(outputs)?;
        let [d, p] = to[..] else { return Err(self.unsupported()) };
        let Some(&q) = from.get(4) else { return Err(self.unsupported()) };
        let lop3 = self.computation(&Form::new("lop3.b32"))?.result;
        // `d` may be the sink, which keeps nothing.
        let word = self.frame.scratch();
        self.emit_compute(lop3, word, &from, Propagation::All);
        self.copy(d, word);
        let is_and = form.has(Modifier::And);
        self.assign(p, [word, q], move |[word, q, ..]| {
            let is_nonzero = u64::from(word as u32 != 0);
            if is_and { is_nonzero & q } else { is_nonzero | q }
        });
        Ok(())
    }
}
