//! Instructions that move whole rows of shared memory.

use hal_ptx_ir::ir::{Modifier, Opcode, Space, Type};

use super::access::Purpose;
use super::shadow::Strength;
use super::state::Op;
use super::value::{Taint, Value, first_lane};
use super::{Progress, Run};

impl<'a> Run<'a> {
    /// `ldmatrix`, `stmatrix`, `wmma.load`, `wmma.store` and `st.bulk`, which move whole rows.
    pub(super) fn move_rows(&mut self, op: &Op<'a>) -> Progress {
        let (form, whole) = (op.step.form, *op);
        let is_store = matches!(form.opcode, Opcode::Stmatrix | Opcode::WmmaStore | Opcode::StBulk);
        let mut purpose = Purpose {
            space: form.space(),
            bytes: 16,
            align: 16,
            verb: if is_store { "writes" } else { "reads" },
        };
        let mut op = *op;
        let access = match form.opcode {
            Opcode::Ldmatrix | Opcode::Stmatrix => {
                let rows = form.repeat * if form.shape.m == 16 && !is_store { 16 } else { 8 };
                op.group.mask &= u32::MAX >> (32 - rows.min(32));
                self.resolve(&op, &op.inputs[0], purpose)
            }
            Opcode::StBulk => {
                let size = self.consume(&op, &op.inputs[1], "a size");
                (purpose.bytes, purpose.align) =
                    (size.lanes[first_lane(op.mask())].min(super::layout::MOST_SHARED), 8);
                let mut address = self.consume(&op, &op.inputs[0], "an address");
                address.marks.taint |= size.marks.taint & Taint::GUESSED;
                self.resolve_value(&op, address, purpose)
            }
            _ => {
                let address = self.fragment_rows(&mut op, &mut purpose);
                self.resolve_value(&op, address, purpose)
            }
        };
        let is_collective = form.opcode != Opcode::StBulk;
        if is_collective {
            self.order.synchronise_lanes(op.group.warp, whole.mask());
        }
        for part in &access.parts {
            if let (Space::Shared, Some(area)) = (self.target(part).0, part.area) {
                self.charge(purpose.bytes * u64::from(part.mask.count_ones()) / 64)?;
                if is_store
                    || !self.skim_shared(
                        &op.narrowed(part),
                        &access.address,
                        part,
                        purpose.bytes as u32,
                        Strength::Plain,
                    )
                {
                    self.touch_shared(
                        &op.narrowed(part),
                        area,
                        &access.offsets(part, 0, Type::B8),
                        purpose.bytes,
                        is_store,
                    );
                }
                if matches!(form.opcode, Opcode::Ldmatrix | Opcode::Stmatrix) {
                    self.check_banks(&op.narrowed(part), &access.address, area, 16);
                }
            }
        }
        if is_collective {
            self.order.synchronise_lanes(op.group.warp, whole.mask());
        }
        self.invent_results(&whole, true);
        Ok(())
    }

    /// Has each lane stand for one row of a `wmma` fragment, or one column if it is stored so.
    fn fragment_rows(&mut self, op: &mut Op, purpose: &mut Purpose) -> Value {
        let (form, shape) = (op.step.form, op.step.form.shape);
        let (rows, columns) = match form.which(&[Modifier::A, Modifier::B]) {
            Some(Modifier::A) => (shape.m, shape.k),
            Some(_) => (shape.k, shape.n),
            None => (shape.m, shape.n),
        };
        let (count, length) =
            if form.has(Modifier::Col) { (columns, rows) } else { (rows, columns) };
        let operands = self.frames[op.group.frame].routine.function.instructions
            [op.group.index as usize]
            .operands
            .len;
        let stride = op
            .inputs
            .last()
            .filter(|_| operands == 3)
            .map(|stride| self.consume(op, stride, "an address"));
        let start = self.consume(op, &op.inputs[0], "an address");
        let (bits, leader) = (u64::from(form.ty().bits()), first_lane(op.mask()));
        let pitch =
            stride.map_or(length.into(), |stride| stride.lanes[leader] % (1 << 32)) * bits / 8;
        (purpose.bytes, purpose.align) = (u64::from(length) * bits / 8, 4);
        op.group.mask &= u32::MAX >> (32 - count.clamp(1, 32));
        let marks = stride.map_or(start.marks, |stride| start.marks.and(stride.marks));
        Value::each(marks, |lane| start.lanes[leader].wrapping_add(lane as u64 * pitch))
    }
}
