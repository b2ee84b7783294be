//! Instructions that use memory or addresses.

use std::slice;

use hal_ptx_ir::ir::{Form, Modifier, Opcode, Operand, Space, Type};
use hal_ptx_ir::ordering::{Operation, Scope, Strength};
use hal_ptx_ir::semantics;
use smallvec::SmallVec;

use super::op::{Access, AsyncCopy, Atomic, Kind, Mbarrier};
use super::statics::{PARAMETERS, is_in_window, window};
use super::{Decoded, FunctionDecoder};
use crate::row::{Slot, Slots};

/// `alloca` aligns to at least the size of the widest access.
const MIN_ALLOCA_ALIGN: u64 = 16;

/// The value of an operand that validation has found to be a constant.
fn immediate(operand: &Operand) -> u64 {
    match operand {
        Operand::Constant(constant) => constant.bits(),
        _ => 0,
    }
}

impl FunctionDecoder<'_, '_> {
    pub(super) fn memory(
        &mut self,
        form: &Form,
        outputs: &[Operand],
        inputs: &[Operand],
    ) -> Decoded {
        use Opcode::*;

        if form.spaces.contains(&Space::SharedCluster) || form.has_component("expect_tx") {
            return Err(self.unsupported());
        }
        // A releasing write is a fence and then a relaxed write.
        if let Some(scope) = Scope::of_release(form) {
            self.emit(Kind::Fence(scope));
        }
        let kind = match (form.opcode, inputs) {
            (Ld | Ldu, [address, ..]) => {
                let values = self.slots(outputs)?;
                let access = self.access(form, address, values)?;
                self.as_parameter_load(&access).unwrap_or_else(|| Kind::Load(access.into()))
            }
            (St, [address, values, ..]) => {
                let values = self.slots(slice::from_ref(values))?;
                Kind::Store(self.access(form, address, values)?.into())
            }
            (Atom | Red, [address, operands @ ..]) => {
                Kind::Atomic(self.atomic(form, outputs, address, operands)?.into())
            }
            (Cvta | CvtaTo | Isspacep, [from]) => {
                return self.convert_address(form, &outputs[0], from);
            }
            (Alloca, [size, align @ ..]) => self.alloca(form, &outputs[0], size, align.first())?,
            (Fence | Membar, _) => Kind::Fence(Scope::of(form)),
            (CpAsync, [to, from, sizes @ ..]) => {
                Kind::Copy(self.async_copy(form, to, from, sizes)?.into())
            }
            (CpAsyncCommit, _) => Kind::CommitCopies,
            (CpAsyncWait, [pending]) => Kind::WaitCopies(immediate(pending) as u32),
            (CpAsyncWaitAll, _) => {
                self.emit(Kind::CommitCopies);
                Kind::WaitCopies(0)
            }
            // All that is left takes an mbarrier, of which only the first layout is modelled.
            (_, [address, rest @ ..]) if !form.mnemonic.contains("::v1") && outputs.len() < 2 => {
                Kind::Mbarrier(self.mbarrier(form, outputs, address, rest.first())?.into())
            }
            _ => return Err(self.unsupported()),
        };
        self.emit(kind);
        Ok(())
    }

    fn access(&mut self, form: &Form, address: &Operand, values: Slots) -> Decoded<Access> {
        // A `.b128` has two slots, and is accessed as a vector of two.
        let ty = if form.ty() == Type::B128 { Type::B64 } else { form.ty() };
        let address = self.address(form.space(), address)?;
        if !values.len().is_power_of_two() {
            return Err(self.unsupported());
        }
        let strength = Strength::of(form);
        let is_shared_word = address.space == Space::Shared
            && strength == Strength::Weak
            && ty.bits() == 32
            && !ty.is_signed();
        let is_non_coherent = form.has_component("nc");
        let operation = Operation::of(form);
        Ok(Access { address, ty, values, operation, strength, is_shared_word, is_non_coherent })
    }

    /// Recognises a scalar load from the kernel's parameters that is known to be aligned and in bounds.
    fn as_parameter_load(&self, access: &Access) -> Option<Kind> {
        let [to] = access.values[..] else { return None };
        let offset = access.address.offset.checked_sub(PARAMETERS)?;
        let is_valid = access.address.space == Space::Param
            && access.address.base == Slot::ZERO
            && offset.is_multiple_of(access.bytes())
            && offset + access.bytes() <= self.kernel.parameter_bytes;
        is_valid.then_some(Kind::Parameter { to, ty: access.ty, offset: offset as u32 })
    }

    fn atomic(
        &mut self,
        form: &Form,
        outputs: &[Operand],
        address: &Operand,
        operands: &[Operand],
    ) -> Decoded<Atomic> {
        // Outside shared memory, an atomic on `.f32` always flushes subnormals.
        let mut form = form.clone();
        if form.ty() == Type::F32 && form.space() != Space::Shared {
            form.modifiers.insert(Modifier::Ftz);
        }
        let update = semantics::atomic_operation(&form).filter(|_| form.ty() != Type::B128);
        let update = update.ok_or_else(|| self.unsupported())?;
        // A cache policy may follow the operands.
        let per_element = if form.has(Modifier::Cas) { 2 } else { 1 };
        let slots = self.slots(operands.get(..per_element).unwrap_or_default())?;
        let operands: SmallVec<_> =
            slots.chunks(per_element).map(|slots| [slots[0], slots[slots.len() - 1]]).collect();
        // `red` has no destination.
        let mut old_values = self.slots(outputs)?;
        old_values.resize(operands.len(), Slot::SINK);
        let access = self.access(&form, address, old_values)?;
        Ok(Atomic { access, operands, update, is_exchange: form.has(Modifier::Exch) })
    }

    /// Decodes `cvta`, `cvta.to` or `isspacep`, which only compute with the windows' addresses.
    fn convert_address(&mut self, form: &Form, to: &Operand, from: &Operand) -> Decoded {
        let from = self.source(from)?;
        let to = self.destination(to)?;
        let space = form.space();
        let base = window(space);
        match form.opcode {
            Opcode::Cvta => {
                self.assign(to, [from], move |[address, ..]| address.wrapping_add(base))
            }
            Opcode::CvtaTo => {
                self.assign(to, [from], move |[generic, ..]| generic.wrapping_sub(base))
            }
            _ => self.assign(to, [from], move |[generic, ..]| is_in_window(space, generic).into()),
        }
        Ok(())
    }

    fn alloca(
        &mut self,
        form: &Form,
        to: &Operand,
        size: &Operand,
        align: Option<&Operand>,
    ) -> Decoded<Kind> {
        let mask = form.ty().mask();
        let size = self.source(size)?;
        let size = self.temporary([size], move |[size, ..]| size & mask);
        let align = align.map_or(0, immediate).max(MIN_ALLOCA_ALIGN);
        Ok(Kind::Alloca { to: self.destination(to)?, size, align })
    }

    /// Decodes `cp.async`. `sizes` has its size, then perhaps `src-size` or `ignore-src`, and then
    /// perhaps a cache policy.
    fn async_copy(
        &mut self,
        form: &Form,
        to: &Operand,
        from: &Operand,
        sizes: &[Operand],
    ) -> Decoded<AsyncCopy> {
        let [bytes, rest @ ..] = sizes else { return Err(self.unsupported()) };
        let bytes = immediate(bytes);
        let has_policy = form.has_component("L2::cache_hint");
        let limit = if rest.len() > usize::from(has_policy) { rest.first() } else { None };
        let to = self.address(Space::Shared, to)?;
        let from = self.address(Space::Global, from)?;
        let read = match limit {
            None => self.kernel.constant(bytes),
            Some(operand @ (Operand::Register(register) | Operand::Not(register)))
                if register.ty == Type::Pred =>
            {
                let ignores_source = self.source(operand)?;
                self.temporary([ignores_source], move |[ignores, ..]| (!ignores & 1) * bytes)
            }
            Some(source_bytes) => self.source(source_bytes)?,
        };
        Ok(AsyncCopy { to, from, bytes, read })
    }

    fn mbarrier(
        &mut self,
        form: &Form,
        outputs: &[Operand],
        address: &Operand,
        operand: Option<&Operand>,
    ) -> Decoded<Mbarrier> {
        let address = self.address(form.space(), address)?;
        let operand = match operand {
            Some(operand) => self.source(operand)?,
            None => self.kernel.constant(1),
        };
        let result = self.slots(outputs)?.first().copied().unwrap_or(Slot::SINK);
        Ok(Mbarrier { form: form.clone(), address, result, operand })
    }
}
