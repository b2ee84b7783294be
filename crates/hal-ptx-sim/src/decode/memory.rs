//! Instructions that use memory or addresses.

use hal_ptx_ir::ir::{Form, Modifier, Opcode, Operand, Register, Space, Type};
use hal_ptx_ir::semantics;

use super::op::{Access, AsyncCopy, Atomic, Kind, Mbarrier, Strength};
use super::operand::Slots;
use super::statics::{FUNCTIONS, PARAMETERS, SHARED_ADDRESSES, window};
use super::{Body, Decoded};
use crate::row::Slot;

fn has_word(form: &Form, words: &[&str]) -> bool {
    form.mnemonic.split('.').any(|word| words.contains(&word))
}

fn strength(form: &Form) -> Strength {
    use Modifier::*;
    match form.opcode {
        _ if form.has(Cas) => Strength::Swap,
        Opcode::Atom | Opcode::Red => Strength::Atomic,
        _ if form.which(&[Relaxed, Acquire, Release]).is_some() => Strength::Atomic,
        // Older code passes the first cache by to talk to other blocks.
        _ if has_word(form, &["volatile", "cg", "cv", "wt"]) => Strength::Volatile,
        _ => Strength::Plain,
    }
}

fn fence(form: &Form) -> Kind {
    Kind::Fence { is_device_wide: !has_word(form, &["cta"]) }
}

fn is_in(space: Space, address: u64) -> bool {
    let own = address.wrapping_sub(window(space));
    match space {
        Space::Local => own < PARAMETERS,
        Space::Param => (PARAMETERS..1 << 32).contains(&own),
        Space::Generic | Space::Global => !(window(Space::Local)..FUNCTIONS).contains(&address),
        Space::Shared | Space::SharedCluster => own < SHARED_ADDRESSES,
        Space::Const => own < 1 << 32,
    }
}

impl Body<'_, '_> {
    fn access(&mut self, form: &Form, address: &Operand, values: Slots) -> Decoded<Access> {
        let ty = if form.ty() == Type::B128 { Type::B64 } else { form.ty() };
        let address = self.address(form.space(), address)?;
        if !values.len().is_power_of_two() {
            return Err(self.left_out());
        }
        let (strength, is_word) = (strength(form), ty.bits() == 32 && !ty.is_signed());
        let is_shared_word =
            is_word && (address.space, strength) == (Space::Shared, Strength::Plain);
        Ok(Access {
            address,
            ty,
            values,
            strength,
            is_shared_word,
            is_non_coherent: has_word(form, &["nc"]),
        })
    }

    fn parameter(&self, access: &Access) -> Option<Kind> {
        let (address, bytes) = (access.address, access.bytes());
        let offset = address.offset.checked_sub(PARAMETERS).filter(|offset| {
            (address.space, address.base) == (Space::Param, Slot::ZERO)
                && offset.is_multiple_of(bytes)
                && offset + bytes <= self.decoder.parameter_bytes
        })?;
        let [to] = access.values[..] else { return None };
        Some(Kind::Parameter { to, ty: access.ty, offset: offset as u32 })
    }

    pub(super) fn memory(
        &mut self,
        form: &Form,
        outputs: &[Operand],
        inputs: &[Operand],
    ) -> Decoded {
        use Opcode::*;
        let (space, base) = (form.space(), window(form.space()));
        if form.spaces.contains(&Space::SharedCluster) || has_word(form, &["expect_tx"]) {
            return Err(self.left_out());
        }
        if matches!(form.opcode, St | Atom | Red)
            && form.which(&[Modifier::Release, Modifier::AcqRel]).is_some()
        {
            self.push(fence(form));
        }
        let kind = match (form.opcode, inputs) {
            (Ld | Ldu, [address, ..]) => {
                let values = self.rows(outputs)?;
                let access = self.access(form, address, values)?;
                self.parameter(&access).unwrap_or_else(|| Kind::Load(access.into()))
            }
            (St, [address, values, ..]) => {
                let values = self.rows(std::slice::from_ref(values))?;
                Kind::Store(self.access(form, address, values)?.into())
            }
            (Atom | Red, [address, operands @ ..]) => {
                self.atomic(form, outputs, address, operands)?
            }
            (Cvta | CvtaTo | Isspacep, [from]) => {
                let (from, to) = (self.source(from)?, self.target(&outputs[0])?);
                match form.opcode {
                    Cvta => self.assign(to, [from], move |[own, ..]| own.wrapping_add(base)),
                    CvtaTo => self.assign(to, [from], move |[any, ..]| any.wrapping_sub(base)),
                    _ => self.assign(to, [from], move |[any, ..]| is_in(space, any).into()),
                }
                return Ok(());
            }
            (Alloca, [size, rest @ ..]) => {
                let (ty, size) = (form.ty(), self.source(size)?);
                let size = self.derive([size], move |[size, ..]| size & ty.mask());
                Kind::Alloca {
                    to: self.target(&outputs[0])?,
                    size,
                    align: number(rest.first()).max(16),
                }
            }
            (Fence | Membar, _) => fence(form),
            (CpAsync, [to, from, bytes, rest @ ..]) => {
                let rest =
                    &rest[..rest.len().saturating_sub(has_word(form, &["L2::cache_hint"]).into())];
                self.async_copy([to, from], number(Some(bytes)), rest.first())?
            }
            (CpAsyncCommit, _) => Kind::CommitCopies,
            (CpAsyncWait, [count]) => Kind::WaitCopies(number(Some(count)) as u32),
            (CpAsyncWaitAll, _) => {
                self.push(Kind::CommitCopies);
                Kind::WaitCopies(0)
            }
            (_, [address, rest @ ..]) if !form.mnemonic.contains("::v1") && outputs.len() < 2 => {
                let address = self.address(space, address)?;
                let operand = match rest.first() {
                    Some(operand) => self.source(operand)?,
                    None => self.constant(1),
                };
                let result = self.rows(outputs)?.first().copied().unwrap_or(Slot::SINK);
                Kind::Mbarrier(Mbarrier { form: form.clone(), address, result, operand }.into())
            }
            _ => return Err(self.left_out()),
        };
        self.push(kind);
        Ok(())
    }

    fn atomic(
        &mut self,
        form: &Form,
        outputs: &[Operand],
        address: &Operand,
        operands: &[Operand],
    ) -> Decoded<Kind> {
        let mut form = form.clone();
        if form.ty() == Type::F32 && form.space() != Space::Shared {
            form.modifiers.insert(Modifier::Ftz);
        }
        let update = semantics::atomic_operation(&form).filter(|_| form.ty() != Type::B128);
        let update = update.ok_or_else(|| self.left_out())?;
        let count = if form.has(Modifier::Cas) { 2 } else { 1 };
        let rows = self.rows(operands.get(..count).unwrap_or_default())?;
        let operands: smallvec::SmallVec<_> =
            rows.chunks(count).map(|rows| [rows[0], rows[rows.len() - 1]]).collect();
        let mut values = self.rows(outputs)?;
        values.resize(operands.len(), Slot::SINK);
        let access = self.access(&form, address, values)?;
        Ok(Kind::Atomic(
            Atomic { access, operands, update, is_exchange: form.has(Modifier::Exch) }.into(),
        ))
    }

    /// `limit` is how many bytes to read, or whether to read none.
    fn async_copy(
        &mut self,
        [to, from]: [&Operand; 2],
        bytes: u64,
        limit: Option<&Operand>,
    ) -> Decoded<Kind> {
        let (to, from) = (self.address(Space::Shared, to)?, self.address(Space::Global, from)?);
        let read = match limit {
            Some(
                ignores @ (Operand::Not(_) | Operand::Register(Register { ty: Type::Pred, .. })),
            ) => {
                let ignores = self.source(ignores)?;
                self.derive([ignores], move |[ignores, ..]| (!ignores & 1) * bytes)
            }
            Some(count) => self.source(count)?,
            None => self.constant(bytes),
        };
        Ok(Kind::Copy(AsyncCopy { to, from, bytes, read }.into()))
    }
}

fn number(operand: Option<&Operand>) -> u64 {
    match operand {
        Some(Operand::Constant(constant)) => constant.bits(),
        _ => 0,
    }
}
