//! The matrix instructions.

use std::slice;
use std::sync::Arc;

use hal_ptx_ir::ir::{Form, Opcode, Operand, Special};
use hal_ptx_ir::semantics::Mask;
use hal_ptx_ir::semantics::matrix::{Fragment, Lines, Movement, Product, WarpgroupOperands};

use super::op::{Access, Address, Collective, Factor, Kind, Multiply, Rearrange};
use super::operand::immediate;
use super::{Decoded, FunctionDecoder};
use crate::row::{Slot, Slots};

impl FunctionDecoder<'_, '_> {
    pub(super) fn matrix(&mut self, form: &Form, operands: &[Operand]) -> Decoded {
        use Opcode::*;

        self.converge();
        let kind = match (form.opcode, operands) {
            (Mma | WmmaMma, [d, a, b, c, ..]) => Kind::Multiply(Box::new(Multiply {
                product: self.product(form)?,
                factors: [
                    Factor::Registers(self.slots_of(a)?),
                    Factor::Registers(self.slots_of(b)?),
                ],
                addend: self.slots_of(c)?,
                results: self.slots_of(d)?,
                accumulates: self.kernel.constant(1),
                negates: false,
            })),
            (WgmmaMma, _) => Kind::Multiply(self.warpgroup_product(form, operands)?.into()),
            (WgmmaCommit, _) => Kind::CommitProducts,
            (WgmmaWait, [newest]) => Kind::WaitProducts(immediate(newest) as u32),
            (WgmmaFence, _) => return Ok(()),
            (Movmatrix, [to, from]) => Kind::Rearrange(Box::new(Rearrange {
                fragments: [false, true].map(|transposed| Fragment::of_tiles(1, transposed)),
                from: self.slots_of(from)?,
                to: self.slots_of(to)?,
            })),
            (Ldmatrix | WmmaLoad, [registers, address, stride @ ..])
            | (Stmatrix | WmmaStore, [address, registers, stride @ ..]) => {
                return self.move_matrix(form, registers, address, stride.first());
            }
            _ => return Err(self.unsupported()),
        };
        self.emit(kind);
        Ok(())
    }

    /// Makes the lanes of a warp wait for each other, as an instruction with `.sync.aligned` does.
    pub(super) fn converge(&mut self) {
        let members = Some(self.kernel.constant(Mask::MAX.into()));
        let form = Form::new("bar.warp.sync");
        let (outputs, inputs) = Default::default();
        self.emit(Kind::Collective(
            Collective { form, outputs, inputs, members, update: None }.into(),
        ));
    }

    fn slots_of(&mut self, operand: &Operand) -> Decoded<Slots> {
        self.slots(slice::from_ref(operand))
    }

    fn product(&mut self, form: &Form) -> Decoded<Arc<Product>> {
        if let Some(known) = self.kernel.products.get(&form.mnemonic) {
            return Ok(known.clone());
        }
        let product = Arc::new(Product::of(form).ok_or_else(|| self.unsupported())?);
        self.kernel.products.insert(form.mnemonic.clone(), product.clone());
        Ok(product)
    }

    fn warpgroup_product(&mut self, form: &Form, operands: &[Operand]) -> Decoded<Multiply> {
        let product = self.product(form)?;
        let operands = WarpgroupOperands::of(operands).ok_or_else(|| self.unsupported())?;
        let mut factor = |index: usize| -> Decoded<Factor> {
            Ok(match operands.factors[index] {
                registers @ Operand::Vector(_) => Factor::Registers(self.slots_of(registers)?),
                descriptor => Factor::Shared {
                    descriptor: self.source(descriptor)?,
                    is_transposed: operands.are_transposed[index],
                },
            })
        };
        let factors = [factor(0)?, factor(1)?];
        let results = self.slots_of(operands.accumulators)?;
        let accumulates = self.source(operands.accumulates)?;
        Ok(Multiply {
            product,
            factors,
            addend: results.clone(),
            results,
            accumulates,
            negates: operands.negates,
        })
    }

    /// Decodes a load or a store into an ordinary one for each pass, and a rearrangement of registers.
    fn move_matrix(
        &mut self,
        form: &Form,
        registers: &Operand,
        address: &Operand,
        stride: Option<&Operand>,
    ) -> Decoded {
        let movement = Movement::of(form).ok_or_else(|| self.unsupported())?;
        let passes: Vec<_> = movement.passes().collect();
        let Movement { fragment, pieces, word, piece_words, lines, .. } = movement;
        let registers = self.slots_of(registers)?;
        let words: Slots = (0..passes.len() * piece_words).map(|_| self.frame.scratch()).collect();
        let address = self.address(form.space(), address)?;
        let mut accesses = Vec::new();
        for (pass, values) in words.chunks(piece_words).enumerate() {
            let address = match lines {
                Some(lines) => self.piece_address(address, lines, pass, stride)?,
                None => address,
            };
            accesses.push(Box::new(Access::new(form, address, word, values.into())));
        }
        let is_load = matches!(form.opcode, Opcode::Ldmatrix | Opcode::WmmaLoad);
        let accesses = passes.into_iter().zip(accesses);
        if is_load {
            for (lanes, access) in accesses {
                self.emit_for_lanes(lanes, Kind::Load(access))?;
            }
            let fragments = [pieces, fragment];
            self.emit(Kind::Rearrange(Rearrange { fragments, from: words, to: registers }.into()));
        } else {
            let fragments = [fragment, pieces];
            self.emit(Kind::Rearrange(Rearrange { fragments, from: registers, to: words }.into()));
            for (lanes, access) in accesses {
                self.emit_for_lanes(lanes, Kind::Store(access))?;
            }
        }
        // The accesses are the whole warp's, whichever lane has made each.
        self.converge();
        Ok(())
    }

    fn piece_address(
        &mut self,
        matrix: Address,
        lines: Lines,
        pass: usize,
        stride: Option<&Operand>,
    ) -> Decoded<Address> {
        let stride = match stride {
            Some(stride) => self.source(stride)?,
            None => self.kernel.constant(lines.length as u64),
        };
        let lane = self.source(&Operand::Special(Special::Laneid, 0))?;
        let base = self.temporary([matrix.base, lane, stride], move |[base, lane, stride, _]| {
            base.wrapping_add(lines.offset(pass, lane as u8 as usize, stride as u32))
        });
        Ok(Address { base, ..matrix })
    }

    /// Emits an operation that only some lanes take, where the instruction's guard lets them.
    pub(super) fn emit_for_lanes(&mut self, lanes: Mask, kind: Kind) -> Decoded {
        let guard = self.guard;
        if lanes != Mask::MAX {
            let (predicate, is_negated) = self.guard.take().unwrap_or((Slot::ZERO, true));
            let own_bit = self.source(&Operand::Special(Special::LanemaskEq, 0))?;
            let takes = self.temporary([predicate, own_bit], move |[predicate, own_bit, ..]| {
                ((predicate & 1 != 0) != is_negated && own_bit as Mask & lanes != 0).into()
            });
            self.guard = Some((takes, false));
        }
        self.emit(kind);
        self.guard = guard;
        Ok(())
    }
}
