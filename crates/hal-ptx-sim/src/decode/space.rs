//! Instructions that compute with addresses: between state spaces, and between the blocks of a cluster.

use hal_ptx_ir::ir::{Form, Opcode, Operand, Space, Special};

use super::statics::{is_in_window, split_rank, window, with_rank};
use super::{Decoded, FunctionDecoder};

impl FunctionDecoder<'_, '_> {
    pub(super) fn convert_address(
        &mut self,
        form: &Form,
        outputs: &[Operand],
        inputs: &[Operand],
    ) -> Decoded {
        let ([to], [address, rest @ ..]) = (outputs, inputs) else {
            return Err(self.unsupported());
        };
        let from = self.source(address)?;
        let to = self.destination(to)?;
        let space = form.space();
        let base = window(space);
        let has_ranks = self.kernel.executable.shared.has_ranks;
        let own_rank = &Operand::Special(Special::ClusterCtarank, 0);
        let rank_of = move |address: u64, own: u64| {
            split_rank(address).0.filter(|_| has_ranks).unwrap_or(own)
        };
        match (form.opcode, rest) {
            (Opcode::Cvta, _) => {
                self.assign(to, [from], move |[address, ..]| address.wrapping_add(base))
            }
            (Opcode::CvtaTo, _) => {
                self.assign(to, [from], move |[generic, ..]| generic.wrapping_sub(base))
            }
            (Opcode::Mapa, [rank]) => {
                let rank = self.source(rank)?;
                self.assign(to, [from, rank], |[address, rank, ..]| {
                    with_rank(address, rank as u32)
                });
            }
            (Opcode::Getctarank, _) => {
                let own = self.source(own_rank)?;
                self.assign(to, [from, own], move |[address, own, ..]| rank_of(address, own));
            }
            _ if space == Space::Shared && has_ranks => {
                let own = self.source(own_rank)?;
                self.assign(to, [from, own], move |[generic, own, ..]| {
                    (is_in_window(space, generic) && rank_of(generic, own) == own).into()
                });
            }
            _ => self.assign(to, [from], move |[generic, ..]| is_in_window(space, generic).into()),
        }
        Ok(())
    }
}
