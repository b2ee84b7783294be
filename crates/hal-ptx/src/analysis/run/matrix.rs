//! Instructions that move whole rows of memory: `ldmatrix`, `stmatrix`, `wmma.load`, `wmma.store` and
//! `st.bulk`. Each lane stands for one row, whose values are not followed.

use hal_ptx_ir::ir::{Modifier, Opcode};
use hal_ptx_ir::ordering::{Strength, Write};
use hal_ptx_ir::semantics::{Mask, WARP_SIZE};

use super::access::{Intent, Resolved, Verb};
use super::layout::MAX_SHARED_BYTES;
use super::shared::SharedAccess;
use super::state::Op;
use super::value::{Taint, Value};
use super::{Run, StepResult};

/// The rows of one instruction.
struct Rows {
    resolved: Resolved,
    bytes: u64,
}

/// The instruction for only so many of the first lanes.
fn with_first_lanes<'a>(op: &Op<'a>, count: u32) -> Op<'a> {
    op.with_mask(op.mask() & Mask::MAX >> (WARP_SIZE as u32).saturating_sub(count.max(1)))
}

impl<'a> Run<'a> {
    pub(super) fn move_rows(&mut self, op: &Op<'a>) -> StepResult {
        let opcode = op.step.form.opcode;
        let is_store = matches!(opcode, Opcode::Stmatrix | Opcode::WmmaStore | Opcode::StBulk);
        let is_matrix = matches!(opcode, Opcode::Ldmatrix | Opcode::Stmatrix);
        let verb = if is_store { Verb::Writes } else { Verb::Reads };
        let rows = match opcode {
            _ if is_matrix => self.matrix_rows(op, verb),
            Opcode::StBulk => self.bulk_rows(op),
            _ => self.fragment_rows(op, verb),
        };
        // The warp moves a matrix together, so any lane may use what any other gave or got.
        let is_collective = opcode != Opcode::StBulk;
        if is_collective {
            self.ordering.synchronise_lanes(op.group.warp, op.mask());
        }
        for part in &rows.resolved.parts {
            let Some(area) = self.shared_area(part) else { continue };
            self.charge(rows.bytes * u64::from(part.mask.count_ones()) / 64)?;
            let op = &op.with_mask(part.mask);
            let address = &rows.resolved.address;
            let bytes = rows.bytes as u32;
            let by_address =
                SharedAccess { area, offsets: address, bytes, strength: Strength::Weak };
            if is_store || !self.try_defer_load(op, by_address, part.base) {
                let access =
                    SharedAccess { offsets: &rows.resolved.offsets(part, 0), ..by_address };
                if is_store {
                    let data = self.unknown_data(op);
                    self.write_shared(op, access, Write::Store(&data.lanes), data.provenance);
                } else {
                    self.load_shared(op, access);
                }
            }
            if is_matrix {
                self.check_banks(op, address, area, bytes);
            }
        }
        if is_collective {
            self.ordering.synchronise_lanes(op.group.warp, op.mask());
        }
        self.invent_results(op, true);
        Ok(())
    }

    /// For `ldmatrix` and `stmatrix`, the first lanes each give the address of 16 bytes.
    fn matrix_rows(&mut self, op: &Op, verb: Verb) -> Rows {
        let form = op.step.form;
        let rows_per_matrix = if form.shape.m == 16 && verb == Verb::Reads { 16 } else { 8 };
        let op = with_first_lanes(op, form.repeat * rows_per_matrix);
        let intent = Intent { space: form.space(), bytes: 16, align: 16, verb };
        Rows { resolved: self.resolve(&op, &op.inputs[0], intent), bytes: intent.bytes }
    }

    fn bulk_rows(&mut self, op: &Op) -> Rows {
        let size = self.read_defined(op, &op.inputs[1], "a size");
        let bytes = size.lanes[op.first_lane()].min(MAX_SHARED_BYTES);
        let mut address = self.read_defined(op, &op.inputs[0], "an address");
        address.provenance.taint |= size.taint() & Taint::GUESSED;
        let intent = Intent { space: op.step.form.space(), bytes, align: 8, verb: Verb::Writes };
        Rows { resolved: self.resolve_value(op, address, intent), bytes }
    }

    /// For `wmma`, each lane stands for one row of the matrix, or one column if it is stored by columns.
    fn fragment_rows(&mut self, op: &Op, verb: Verb) -> Rows {
        let form = op.step.form;
        let shape = form.shape;
        let [rows, columns] = match form.which(&[Modifier::A, Modifier::B]) {
            Some(Modifier::A) => [shape.m, shape.k],
            Some(_) => [shape.k, shape.n],
            None => [shape.m, shape.n],
        };
        let [count, length] =
            if form.has(Modifier::Col) { [columns, rows] } else { [rows, columns] };

        // The operands are the fragment, the address, and perhaps a stride.
        let instruction = &self.routine(op.group).function.instructions[op.group.index as usize];
        let stride = op.inputs.last().filter(|_| instruction.operands.len == 3);
        let stride = stride.map(|stride| self.read_defined(op, stride, "an address"));
        let start = self.read_defined(op, &op.inputs[0], "an address");
        let provenance = stride.map_or(start.provenance, |it| start.provenance.join(it.provenance));
        let stride = stride.map_or(length, |stride| stride.lanes[op.first_lane()] as u32);

        let bytes_of = |elements: u32| u64::from(elements) * u64::from(form.ty().bits()) / 8;
        let first_row = start.lanes[op.first_lane()];
        let address =
            Value::from_fn(provenance, |row| first_row.wrapping_add(row as u64 * bytes_of(stride)));
        let intent = Intent { space: form.space(), bytes: bytes_of(length), align: 4, verb };
        let resolved = self.resolve_value(&with_first_lanes(op, count), address, intent);
        Rows { resolved, bytes: intent.bytes }
    }
}
