//! The matrix instructions, and `st.bulk`. What they access is checked, and their values are not followed.

use hal_ptx_ir::ir::{Opcode, Operand, Space};
use hal_ptx_ir::ordering::{Extent, Promise, Transfer};
use hal_ptx_ir::semantics::matrix::{Descriptor, Movement, Product, WarpgroupOperands};
use hal_ptx_ir::semantics::tensor_map::CHUNK_BYTES;
use hal_ptx_ir::semantics::{Mask, WARP_SIZE};

use super::access::{Intent, Verb};
use super::asynchronous::transfer_work;
use super::layout::MAX_SHARED_BYTES;
use super::state::{Flow, Op, Status};
use super::value::{Provenance, Taint, Value};
use super::{Run, StepResult};

impl<'a> Run<'a> {
    /// Runs an instruction that needs all the lanes of its warp.
    pub(super) fn matrix(&mut self, op: &Op<'a>) -> StepResult<Flow> {
        use Opcode::*;

        let warp = op.group.warp;
        let may_come = |status| matches!(status, Status::Ready | Status::Yielded | Status::Blocked);
        if self.warps[warp].groups.iter().any(|group| may_come(group.status)) {
            self.suspend(op.group, Status::Yielded);
            return Ok(Flow::Suspend);
        }
        self.ordering.synchronise_lanes(warp, op.mask());
        match (op.step.form.opcode, op.step.semantics) {
            (WgmmaCommit, _) => self.ordering.commit_products(warp),
            (WgmmaWait, _) if !self.ordering.wait_for_products(warp, op.pending_groups()) => {
                return Ok(self.block(op));
            }
            (WgmmaWait, _) => {
                self.work += 2 * self.clock_work();
                self.warps[warp].synchronisations += 1;
                self.changes += 1;
            }
            (WgmmaMma, semantics) => match &semantics.product {
                Some(product) => self.read_factors(op, product)?,
                None => self.note_not_modelled(op, "is a sparse product, which is not modelled"),
            },
            (Ldmatrix | Stmatrix, _) => self.move_rows(op)?,
            (WmmaLoad | WmmaStore, semantics) => {
                if let Some(movement) = &semantics.movement {
                    self.move_fragment(op, movement)?;
                }
            }
            _ => {}
        }
        // The warp moves a matrix together, so any lane may use what any other gave or got.
        self.ordering.synchronise_lanes(warp, op.mask());
        self.invent_results(op, true);
        Ok(Flow::Continue)
    }

    /// For `ldmatrix` and `stmatrix`, the first lanes each give the address of 16 bytes.
    fn move_rows(&mut self, op: &Op) -> StepResult {
        let form = op.step.form;
        let verb = if form.opcode == Opcode::Stmatrix { Verb::Writes } else { Verb::Reads };
        let rows = form.repeat * if form.shape.m == 16 && verb == Verb::Reads { 16 } else { 8 };
        let op =
            &op.with_mask(op.mask() & Mask::MAX >> (WARP_SIZE as u32).saturating_sub(rows.max(1)));
        let resolved = self.resolve(
            op,
            &op.inputs[0],
            Intent { space: form.space(), bytes: 16, align: 16, verb },
        );
        for part in &resolved.parts {
            if let Some(area) = self.shared_area(part) {
                self.check_banks(&op.with_mask(part.mask), &resolved.address, area, 16);
            }
        }
        self.access_unfollowed(op, &resolved, 16, verb == Verb::Writes)
    }

    /// Runs `wmma.load` or `wmma.store`, whose operands are the fragment, the address, and perhaps a stride.
    fn move_fragment(&mut self, op: &Op, movement: &Movement) -> StepResult {
        let Some(lines) = movement.lines else { return Ok(()) };
        let form = op.step.form;
        let verb = if form.opcode == Opcode::WmmaStore { Verb::Writes } else { Verb::Reads };
        let instruction = &self.routine(op.group).function.instructions[op.group.index as usize];
        let stride = match op.inputs.last().filter(|_| instruction.operands.len == 3) {
            Some(stride) => self.read_defined(op, stride, "an address"),
            None => Value::uniform(lines.length as u64, Provenance::default()),
        };
        let start = self.read_address(op, &op.inputs[0], form.space());
        let provenance = start.provenance.join(stride.provenance);
        let [start, stride] = [start, stride].map(|value| value.lanes[op.first_lane()]);
        let intent =
            Intent { space: form.space(), bytes: movement.piece_bytes().into(), align: 4, verb };
        for (pass, lanes) in
            movement.passes().enumerate().filter(|(_, lanes)| lanes & op.mask() != 0)
        {
            let op = &op.with_mask(op.mask() & lanes);
            let address = Value::from_fn(provenance, |lane| {
                start.wrapping_add(lines.offset(pass, lane, stride as u32))
            });
            let resolved = self.resolve_value(op, address, intent);
            self.access_unfollowed(op, &resolved, movement.piece_bytes(), verb == Verb::Writes)?;
        }
        Ok(())
    }

    /// Runs `st.bulk`.
    pub(super) fn fill(&mut self, op: &Op) -> StepResult {
        let space = op.step.form.space();
        let size = self.read_defined(op, &op.inputs[1], "a size");
        let bytes = size.lanes[op.first_lane()].min(MAX_SHARED_BYTES);
        let mut address = self.read_address(op, &op.inputs[0], space);
        address.provenance.taint |= size.taint() & Taint::GUESSED;
        let resolved =
            self.resolve_value(op, address, Intent { space, bytes, align: 8, verb: Verb::Writes });
        self.access_unfollowed(op, &resolved, bytes as u32, true)
    }

    /// Checks and pins what a `wgmma` reads of shared memory. Its first inputs are its two descriptors.
    fn read_factors(&mut self, op: &Op, product: &Product) -> StepResult {
        let function = self.routine(op.group).function;
        let operands = function.operands_of(&function.instructions[op.group.index as usize]);
        let Some(operands) = WarpgroupOperands::of(operands) else { return Ok(()) };
        let warp = op.group.warp - self.ordering.warpgroup_of(op.group.warp).start;
        for (index, input) in op.inputs.iter().enumerate().take(2) {
            if matches!(operands.factors[index], Operand::Vector(_)) {
                continue;
            }
            let bits = self.read_defined(op, input, "a matrix descriptor");
            let descriptor = Descriptor::new(bits.lanes[op.first_lane()]);
            let found = self.layout.find_descriptor(descriptor.start, self.rank(op));
            let Some((area, start)) = found.filter(|_| bits.taint().contains(Taint::ADDRESS))
            else {
                self.note_not_modelled(op, "has a descriptor for memory that is not known");
                continue;
            };
            let chunks =
                descriptor.chunks(product.lines(index == 0, warp), operands.are_transposed[index]);
            let offsets: Vec<_> =
                chunks.map(|chunk| start.wrapping_add_signed(chunk.offset)).collect();
            self.charge(offsets.len() as u64 / 8)?;
            self.read_factor(op, area, &offsets, bits.taint())?;
        }
        Ok(())
    }

    /// Reads the chunks at some offsets of an area. `taint` is that of their descriptor.
    fn read_factor(&mut self, op: &Op, area: usize, offsets: &[u64], taint: Taint) -> StepResult {
        let op = &op.with_mask(1 << op.first_lane());
        // The other chunks are in bounds if the furthest is, and one before the area counts as furthest.
        let furthest =
            self.layout.areas[area].start.wrapping_add(offsets.iter().copied().fold(0, u64::max));
        let intent =
            Intent { space: Space::Shared, bytes: CHUNK_BYTES, align: 1, verb: Verb::Reads };
        let resolved =
            self.resolve_value(op, Value::uniform(furthest, Provenance::tainted(taint)), intent);
        if resolved.parts.iter().all(|part| part.mask == 0 || part.area != Some(area)) {
            return Ok(());
        }
        let extent =
            |&address: &u64| Extent { region: Some(area), address, bytes: CHUNK_BYTES as u32 };
        let sources = Extent::merge(offsets.iter().map(extent));
        for &source in &sources {
            self.check_shared_extent(op, source, taint, Promise::ASYNC, false);
        }
        let bytes = sources.iter().map(|source| source.bytes).sum();
        self.ordering.start_product(Transfer {
            actor: op.actor(taint),
            sources,
            destinations: Default::default(),
            payload: (),
        });
        self.charge(transfer_work(bytes))
    }
}
