//! Instructions that only compute.

use hal_ptx_ir::ir::{Form, Modifier, Opcode, Operand, Selector, Type};
use hal_ptx_ir::semantics::{self, LaneLoop};

use super::op::{Kind, Propagation};
use super::{Body, Decoded};
use crate::row::{Compute, Operands, Slot};

fn spread(form: &Form) -> Propagation {
    match form.opcode {
        Opcode::Selp => Propagation::Select,
        Opcode::And | Opcode::Or if form.ty() == Type::Pred => {
            Propagation::ShortCircuit(form.opcode == Opcode::Or)
        }
        Opcode::And
        | Opcode::Or
        | Opcode::Prmt
        | Opcode::Bfi
        | Opcode::Lop3
        | Opcode::Shf
        | Opcode::Cvt
        | Opcode::CvtPack => Propagation::All,
        _ => Propagation::Any,
    }
}

impl Body<'_, '_> {
    fn apply(&mut self, compute: Compute, to: Slot, from: &[Slot], spread: Propagation) {
        let from = std::array::from_fn(|index| *from.get(index).or(from.first()).unwrap_or(&to));
        self.push(Kind::Compute { compute, operands: Operands { to, from }, propagation: spread });
    }

    pub(super) fn assign<const N: usize>(
        &mut self,
        to: Slot,
        from: [Slot; N],
        operation: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static,
    ) {
        self.apply(Compute::from_operation(operation), to, &from, Propagation::Any);
    }

    /// The same into a row of the instruction's own.
    pub(super) fn derive<const N: usize>(
        &mut self,
        from: [Slot; N],
        operation: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static,
    ) -> Slot {
        let to = self.frame.scratch();
        self.assign(to, from, operation);
        to
    }

    fn copy(&mut self, to: Slot, from: Slot) {
        self.assign(to, [from], |[value, ..]| value);
    }

    /// An instruction of several operations may write its own guard before the last of them.
    fn keep_guard(&mut self) {
        if let Some((predicate, is_negated)) = self.guard.take() {
            self.guard = Some((self.derive([predicate], |[value, ..]| value), is_negated));
        }
    }

    fn meaning(&mut self, form: &Form) -> Decoded<(Compute, Option<Compute>)> {
        if let Some(known) = self.decoder.meanings.get(&form.mnemonic) {
            return Ok(known.clone());
        }
        let meaning = semantics::computation::<Compute>(form).ok_or_else(|| self.left_out())?;
        let pair = (meaning.result, meaning.second);
        self.decoder.meanings.insert(form.mnemonic.clone(), pair.clone());
        Ok(pair)
    }

    pub(super) fn compute(
        &mut self,
        form: &Form,
        outputs: &[Operand],
        inputs: &[Operand],
    ) -> Decoded {
        match (form.opcode, outputs, inputs) {
            (Opcode::Mov, [to @ Operand::Register(_)], &[Operand::Special(special, component)]) => {
                let to = self.target(to)?;
                return self.special(to, special, component);
            }
            (Opcode::Mov, ..) => return self.mov(form, outputs, inputs),
            (Opcode::Lop3, ..) if inputs.len() > 4 => {
                return self.tested_logic(form, outputs, inputs);
            }
            _ => {}
        }
        let (result, second) = self.meaning(form)?;
        let (mut from, mut to) = (self.rows(inputs)?, self.rows(outputs)?);
        from.extend(semantics::reads_carry(form).then_some(Slot::CARRY));
        to.extend(form.has(Modifier::Cc).then_some(Slot::CARRY));
        match (&to[..], second) {
            (&[to], _) => self.apply(result, to, &from, spread(form)),
            // Either result may replace a source of the other.
            (&[to, other], Some(second)) => {
                self.keep_guard();
                let kept = self.frame.scratch();
                self.apply(second, kept, &from, Propagation::Any);
                self.apply(result, to, &from, Propagation::Any);
                self.copy(other, kept);
            }
            _ => return Err(self.left_out()),
        }
        Ok(())
    }

    /// Copies, packs or unpacks.
    fn mov(&mut self, form: &Form, outputs: &[Operand], inputs: &[Operand]) -> Decoded {
        let (mut from, to) = (self.rows(inputs)?, self.rows(outputs)?);
        if from.len() == to.len() && to.len() > 1 {
            from = from.iter().map(|&row| self.derive([row], |[value, ..]| value)).collect();
        }
        let parts = (from.len() / to.len()).max(to.len() / from.len());
        let bits = form.ty().bits().min(64) / parts as u32;
        if parts == 1 {
            to.iter().zip(from).for_each(|(&to, from)| self.copy(to, from));
        } else if from.len() > to.len() {
            for (&to, from) in to.iter().zip(from.chunks(parts)) {
                let pack = move |sources: [u64; 4]| {
                    let each = sources[..parts].iter().rev();
                    each.fold(0, |all, part| all << bits | part & ((1 << bits) - 1))
                };
                self.apply(Compute::from_operation(pack), to, from, Propagation::All);
            }
        } else {
            for (to, from) in to.chunks(parts).zip(from) {
                for (&to, shift) in to.iter().zip((0..).step_by(bits as usize)) {
                    self.assign(to, [from], move |[whole, ..]| whole >> shift);
                }
            }
        }
        Ok(())
    }

    /// The `lop3` that also combines whether its result is zero with a predicate.
    fn tested_logic(&mut self, form: &Form, outputs: &[Operand], inputs: &[Operand]) -> Decoded {
        let (from, to) = (self.rows(inputs)?, self.rows(outputs)?);
        let (&[word, predicate], Some(&other)) = (&to[..], from.get(4)) else {
            return Err(self.left_out());
        };
        let (logic, kept) = (self.meaning(&Form::new("lop3.b32"))?.0, self.frame.scratch());
        self.apply(logic, kept, &from, Propagation::All);
        self.copy(word, kept);
        let is_and = form.has(Modifier::And);
        self.assign(predicate, [kept, other], move |[word, other, ..]| {
            let is_set = u64::from(word as u32 != 0);
            if is_and { is_set & other } else { is_set | other }
        });
        Ok(())
    }

    pub(super) fn video(
        &mut self,
        form: &Form,
        outputs: &[Operand],
        inputs: &[Operand],
    ) -> Decoded {
        let mut selectors = [Selector::default(); 4];
        for (selector, operand) in selectors.iter_mut().zip(outputs.iter().chain(inputs)) {
            if let Operand::Selection(_, parts) = *operand {
                *selector = parts;
            }
        }
        let (Some(compute), [to]) = (semantics::video::computation(form, selectors), outputs)
        else {
            return Err(self.left_out());
        };
        let (from, to) = (self.rows(inputs)?, self.target(to)?);
        self.apply(compute, to, &from, Propagation::All);
        Ok(())
    }
}
