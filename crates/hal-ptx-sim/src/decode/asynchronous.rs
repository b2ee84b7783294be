//! Asynchronous copies, tensor maps, and the `mbarrier` objects that copies signal.

use std::slice;

use hal_ptx_ir::ir::{Form, Opcode, Operand, Space, Type};
use hal_ptx_ir::ordering::ProxyFence;
use hal_ptx_ir::semantics::bulk::{BulkOperands, BulkSize};
use hal_ptx_ir::semantics::tensor_map::{Field, MAP_BYTES};
use smallvec::smallvec;

use super::op::{Access, Address, AsyncCopy, BulkCopy, BulkSource, Kind, Mbarrier};
use super::operand::immediate;
use super::{Decoded, FunctionDecoder};
use crate::row::Slot;

impl FunctionDecoder<'_, '_> {
    pub(super) fn asynchronous(
        &mut self,
        form: &Form,
        outputs: &[Operand],
        inputs: &[Operand],
    ) -> Decoded {
        use Opcode::*;

        let kind = match (form.opcode, inputs) {
            (CpAsync, [to, from, sizes @ ..]) => {
                Kind::Copy(self.async_copy(form, to, from, sizes)?.into())
            }
            (CpAsyncCommit, _) => Kind::CommitCopies,
            (CpAsyncWait, [newest]) => Kind::WaitCopies(immediate(newest) as u32),
            (CpAsyncWaitAll, _) => {
                self.emit(Kind::CommitCopies);
                Kind::WaitCopies(0)
            }
            (CpAsyncBulk | CpAsyncBulkTensor | CpReduceBulk | CpReduceBulkTensor, _) => {
                Kind::BulkCopy(self.bulk_copy(form, inputs)?.into())
            }
            (StAsync | RedAsync, [to, values, mbarrier]) => {
                Kind::BulkCopy(self.async_store(form, to, values, mbarrier)?.into())
            }
            (StAsync | RedAsync, _) => return Err(self.unsupported()),
            (CpAsyncBulkCommit, _) => Kind::CommitBulkStores,
            (CpAsyncBulkWait, [newest]) => Kind::WaitBulkStores {
                newest: immediate(newest) as u32,
                only_reads: form.has_component("read"),
            },
            (FenceProxy | MembarProxy, _) => match (ProxyFence::of(form), inputs) {
                (ProxyFence::Async(space), _) => Kind::FenceAsyncProxy(space),
                (ProxyFence::AcquireTensorMap, [map, ..]) => {
                    Kind::AcquireTensorMap(self.address(Space::Generic, map)?)
                }
                _ => return Ok(()),
            },
            (TensormapReplace, [map, rest @ ..]) => {
                Kind::Store(self.replace_field(form, map, rest)?.into())
            }
            (TensormapCopy, [to, from, _]) => return self.copy_tensor_map(form, to, from),
            // All that is left takes an mbarrier, of which only the first layout is modelled.
            (_, [address, rest @ ..]) if is_plain_mbarrier(form) && outputs.len() < 2 => {
                Kind::Mbarrier(self.mbarrier(form, outputs, address, rest.first())?.into())
            }
            _ => return Err(self.unsupported()),
        };
        self.emit(kind);
        Ok(())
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

    fn bulk_copy(&mut self, form: &Form, operands: &[Operand]) -> Decoded<BulkCopy> {
        let BulkOperands { to, from, size, mbarrier, ranks } =
            BulkOperands::of(form, self.function, operands).ok_or_else(|| self.unsupported())?;
        let from = self.address(from.0, &from.1)?;
        let source = match size {
            BulkSize::Bytes(bytes) => BulkSource::Memory { from, bytes: self.source(bytes)? },
            BulkSize::Box(coordinates) => {
                BulkSource::Tensor { from, coordinates: self.slots(coordinates)? }
            }
        };
        Ok(BulkCopy {
            to: self.address(to.0, &to.1)?,
            source,
            mbarrier: mbarrier.map(|it| self.address(to.0, it)).transpose()?,
            ranks: ranks.map(|it| self.source(it)).transpose()?,
            reduction: form.has_component("reduce").then(|| form.clone()),
        })
    }

    /// Decodes `st.async` or `red.async`, which is a small bulk copy from registers.
    fn async_store(
        &mut self,
        form: &Form,
        to: &Operand,
        values: &Operand,
        mbarrier: &Operand,
    ) -> Decoded<BulkCopy> {
        let space = if form.spaces.is_empty() { Space::Generic } else { Space::SharedCluster };
        let values = self.slots(slice::from_ref(values))?;
        Ok(BulkCopy {
            to: self.address(space, to)?,
            source: BulkSource::Registers {
                values,
                element_bytes: form.ty().bytes().min(8) as usize,
            },
            mbarrier: Some(self.address(space, mbarrier)?),
            ranks: None,
            reduction: (form.opcode == Opcode::RedAsync).then(|| form.clone()),
        })
    }

    /// Decodes `tensormap.replace` into a store. An axis comes before the value, if the field has several.
    fn replace_field(&mut self, form: &Form, map: &Operand, rest: &[Operand]) -> Decoded<Access> {
        let [axis @ .., value] = rest else { return Err(self.unsupported()) };
        let field = Field::of(form, axis.first().map_or(0, immediate) as usize);
        let field = field.ok_or_else(|| self.unsupported())?;
        let address = self.address(form.space(), map)?.plus(field.offset as u64);
        Ok(Access::new(form, address, field.ty(), smallvec![self.source(value)?]))
    }

    /// Decodes `tensormap.cp_fenceproxy` into loads and stores by a warp's first lane.
    fn copy_tensor_map(&mut self, form: &Form, to: &Operand, from: &Operand) -> Decoded {
        let to = self.address(Space::Global, to)?;
        let from = self.address(Space::Shared, from)?;
        let words = [self.frame.scratch(), self.frame.scratch()];
        let access = |address: Address| {
            Access::new(form, address, Type::B64, words[..].into()).weak().into()
        };
        self.converge();
        for offset in (0..MAP_BYTES as u64).step_by(16) {
            self.emit_for_lanes(1, Kind::Load(access(from.plus(offset))))?;
            self.emit_for_lanes(1, Kind::Store(access(to.plus(offset))))?;
        }
        // It has finished with the map in shared memory, whichever proxy writes there next.
        self.converge();
        self.emit(Kind::FenceAsyncProxy(Some(Space::Shared)));
        Ok(())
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

fn is_plain_mbarrier(form: &Form) -> bool {
    !form.mnemonic.contains("::v1") && !form.mnemonic.contains("multicast")
}
