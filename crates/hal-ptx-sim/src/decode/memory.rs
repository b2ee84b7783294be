//! Loads, stores, atomics, fences and the stack.

use std::slice;

use hal_ptx_ir::ir::{Form, Modifier, Opcode, Operand, Space, Type};
use hal_ptx_ir::ordering;
use hal_ptx_ir::semantics;
use smallvec::SmallVec;

use super::op::{Access, Atomic, Kind};
use super::operand::immediate;
use super::statics::PARAMETERS;
use super::{Decoded, FunctionDecoder};
use crate::row::{Slot, Slots};

/// `alloca` aligns to at least the size of the widest access.
const MIN_ALLOCA_ALIGN: u64 = 16;

impl FunctionDecoder<'_, '_> {
    pub(super) fn memory(
        &mut self,
        form: &Form,
        outputs: &[Operand],
        inputs: &[Operand],
    ) -> Decoded {
        use Opcode::*;

        // A releasing write is a fence and then a relaxed write.
        if let Some(fence) = ordering::Fence::before(form) {
            self.emit(Kind::Fence(fence));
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
            (Alloca, [size, align @ ..]) => self.alloca(form, &outputs[0], size, align.first())?,
            (Fence | Membar, _) => Kind::Fence(ordering::Fence::of(form)),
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
        Ok(Access::new(form, address, ty, values))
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
}
