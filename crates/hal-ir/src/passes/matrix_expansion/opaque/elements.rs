//! Operations on each element or each row of a driver's fragments.

use foldhash::HashMap;

use super::Opaque;
use super::scratch::Scratch;
use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{Combiner, Fragment, Function, Op, Statement, Value};
use crate::passes::matrix_expansion::Representation;
use crate::passes::matrix_expansion::layout::{COLUMNS, ROWS};
use crate::passes::matrix_expansion::{Mapping, Matrix, Operand, size_of, subgroup_barrier};
use crate::rewrite::Rewriter;
use crate::tile_layout::Index;

/// The one operation that a function applies to its operands, with the position of each among those.
fn only_operation(function: &Function) -> Option<(Op, Vec<usize>)> {
    let [Statement::Compute { result, op, operands }, Statement::Return(returned)] =
        &function.body[..]
    else {
        return None;
    };
    let positions =
        operands.iter().map(|operand| function.params[2..].iter().position(|it| it == operand));
    (returned[..] == [*result]).then_some((*op, positions.collect::<Option<_>>()?))
}

impl Opaque<'_> {
    /// The parts of an element-wise operation that the driver has for itself, if this is one.
    pub(super) fn map_natively(
        &mut self,
        code: &mut Rewriter<'_>,
        ty: Fragment,
        mapping: Mapping,
        operands: &[Operand],
    ) -> Option<Vec<Value>> {
        let (op, positions) = match mapping {
            Mapping::Operation(op) => (op, (0..operands.len()).collect()),
            Mapping::Function(function) => only_operation(code.kernel.function(function))?,
        };
        let part = self.part_type(ty);
        let keeps_role = |operand: &Operand| match operand {
            Operand::Matrix(matrix) => {
                self.part_type(matrix.ty) == Fragment { scalar: matrix.ty.scalar, ..part }
            }
            Operand::Scalar(_) => true,
        };
        let is_native = matches!(
            op,
            Op::Negate | Op::Add | Op::Subtract | Op::Multiply | Op::Divide | Op::Convert
        );
        if !is_native || !ty.scalar.is_float() || !operands.iter().all(keeps_role) {
            return None;
        }
        let parts_of = |position: usize| match &operands[position] {
            Operand::Matrix(matrix) => matrix.parts.clone(),
            Operand::Scalar(value) => self.splat(code, ty, *value),
        };
        let operands: Vec<_> = positions.into_iter().map(parts_of).collect();
        let of_part = |index: usize| {
            code.compute(op, part, &operands.iter().map(|it| it[index]).collect::<Vec<_>>())
        };
        Some((0..operands[0].len()).map(of_part).collect())
    }

    pub(super) fn map_in_scratch(
        &mut self,
        code: &mut Rewriter<'_>,
        ty: Fragment,
        mapping: Mapping,
        operands: &[Operand],
    ) -> Vec<Value> {
        // A block is made of whole parts of the result and of each operand.
        let types = operands
            .iter()
            .filter_map(|it| if let Operand::Matrix(it) = it { Some(it.ty) } else { None });
        let part = self.part_type(ty);
        let size = types.fold(size_of(part), |size, ty| {
            [ROWS, COLUMNS].map(|axis| size[axis].max(size_of(self.part_type(ty))[axis]))
        });
        let corners = self.corners(ty);
        let mut parts = HashMap::default();
        for (&corner, own) in corners.iter().zip(self.own_corners(code, ty)) {
            if parts.contains_key(&corner) {
                continue;
            }
            let spill = |(slot, operand): (usize, &Operand)| match operand {
                Operand::Matrix(matrix) => Ok(self.spill(code, matrix, slot, corner, size)),
                Operand::Scalar(value) => Err(*value),
            };
            let inputs: Vec<_> = operands.iter().enumerate().map(spill).collect();
            // Each lane reads its elements before it writes, so the result can replace the first operand.
            let output = self.scratch(code, ty.scalar, 0, size);
            self.among_lanes(code, size[ROWS] * size[COLUMNS], |code, index| {
                let within = [Op::Divide, Op::Remainder]
                    .map(|op| code.binary(op, index, Value::uint(size[COLUMNS])));
                let place = [ROWS, COLUMNS].map(|axis| {
                    let start = own[axis].value(code);
                    code.add(start, within[axis])
                });
                let element = |input: &Result<Scratch, Value>| {
                    input.map_or_else(|it| it, |it| code.load(it.scalar, it.at(index.into())))
                };
                let elements: Vec<_> = inputs.iter().map(element).collect();
                let result = mapping.apply(code, ty.scalar, place, &elements);
                code.store(output.at(index.into()), result);
            });
            for row in (0..size[ROWS]).step_by(part.rows.into()) {
                for column in (0..size[COLUMNS]).step_by(part.columns.into()) {
                    parts.insert(
                        [corner[ROWS] + row, corner[COLUMNS] + column],
                        output.load(code, part, [row, column]),
                    );
                }
            }
            code.push(subgroup_barrier(false));
        }
        corners.iter().map(|corner| parts[corner]).collect()
    }

    pub(super) fn reduce_rows_in_scratch(
        &mut self,
        code: &mut Rewriter<'_>,
        ty: Fragment,
        combiner: Combiner,
        matrix: &Matrix,
    ) -> Vec<Value> {
        let part = self.part_type(ty);
        let size = [part.rows.into(), matrix.ty.columns.into()];
        let wide = ty.scalar.widened();
        let mut parts = Vec::new();
        for first_row in (0..ty.rows.into()).step_by(part.rows.into()) {
            let input = self.spill(code, matrix, 0, [first_row, 0], size);
            let output = self.scratch(code, ty.scalar, 1, size_of(part));
            self.among_lanes(code, size[ROWS], |code, row| {
                let start = Index::from(code.mul(row, Value::uint(size[COLUMNS])));
                let mut element = |column| {
                    let element = code.load(ty.scalar, input.at(start.plus(column)));
                    code.cast(element, wide)
                };
                let elements: Vec<_> = (0..size[COLUMNS]).map(&mut element).collect();
                let total = elements[1..]
                    .iter()
                    .fold(elements[0], |total, &it| code.binary(combiner.op(), total, it));
                let total = code.cast(total, ty.scalar);
                let start = Index::from(code.mul(row, Value::uint(part.columns.into())));
                (0..part.columns.into())
                    .for_each(|column| code.store(output.at(start.plus(column)), total));
            });
            parts.extend(vec![output.load(code, part, [0; 2]); (ty.columns / part.columns).into()]);
            code.push(subgroup_barrier(false));
        }
        parts
    }
}
