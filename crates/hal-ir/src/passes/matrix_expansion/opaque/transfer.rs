//! Loading and storing a driver's fragments: whole where a window allows that, and otherwise through scratch memory.

use super::Opaque;
use super::scratch::Scratch;
use crate::compute::Compute;
use crate::control::Control;
use crate::emit::Emit;
use crate::ir::{Address, Builtin, Fragment, IntrinsicOp, Op, Scope, SubgroupOp, Value};
use crate::passes::lines::{Line, Lines};
use crate::passes::matrix_expansion::layout::COLUMNS;
use crate::passes::matrix_expansion::{Matrix, in_lines, size_of, subgroup_barrier};
use crate::rewrite::Rewriter;
use crate::tile_layout::Index;

impl Opaque<'_> {
    /// The same window with the offset, the stride and the extent of the first lane, since the driver takes only one.
    fn made_uniform(&self, code: &mut Rewriter<'_>, lines: &Lines) -> Lines {
        let mut window = lines.window.clone();
        let indices = window.array.terms.iter_mut().map(|term| &mut term.index);
        for value in indices
            .chain([&mut window.offset, &mut window.stride, &mut window.length])
            .chain(&mut window.extent)
        {
            *value = code.subgroup(SubgroupOp::BroadcastFirst, &[*value]);
        }
        window.array.guard =
            window.array.guard.map(|guard| code.subgroup(SubgroupOp::All, &[guard]));
        Lines { window, ..*lines }
    }

    /// Whether the driver can move all the parts of a window itself.
    fn test(&self, code: &mut Rewriter<'_>, part: Fragment, lines: &Lines) -> Value {
        let line_bytes = lines.bytes_of(in_lines(lines.window.is_column_major, size_of(part))[1]);
        let element = code.kernel.memory(lines.window.array.memory).element();
        if element.is_none_or(|it| !line_bytes.is_multiple_of(it.bytes())) {
            return Value::bool(false);
        }
        let is_aligned = lines.test_alignment(code, self.context, line_bytes.min(16));
        let is_inside = lines.test_bounds(code);
        code.and(is_aligned, is_inside)
    }

    /// The address and the operands with which the driver moves one part of a window.
    fn block(
        &self,
        code: &mut Rewriter<'_>,
        lines: &Lines,
        corner: [Index; 2],
    ) -> (Vec<Address>, Vec<Value>) {
        let [line, along] = in_lines(lines.window.is_column_major, corner);
        let address = lines.place(code, line, along, lines.window.scalar.bytes());
        let stride = match lines.tile {
            Some(tile) => Value::uint(tile.panel_bytes),
            None => code.mul(lines.window.stride, Value::uint(lines.window.element_bytes() as u32)),
        };
        (vec![address], vec![stride, Value::bool(lines.window.is_column_major)])
    }

    pub(super) fn load_part(
        &self,
        code: &mut Rewriter<'_>,
        part: Fragment,
        lines: &Lines,
        corner: [Index; 2],
    ) -> Value {
        let (addresses, operands) = self.block(code, lines, corner);
        code.intrinsic(IntrinsicOp::LoadFragment, &[part.into()], addresses, operands)[0]
    }

    /// Calls `visit` with the line, the position and the index in scratch memory of each run of a part's numbers.
    fn for_each_run(
        &self,
        code: &mut Rewriter<'_>,
        (lines, corner, size): (&Lines, [Index; 2], [u32; 2]),
        run: u32,
        visit: impl FnOnce(&mut Rewriter<'_>, Line, Value, Vec<Index>),
    ) {
        let is_column_major = lines.window.is_column_major;
        let [count, length] = in_lines(is_column_major, size);
        let [line_step, step] = in_lines(is_column_major, [size[COLUMNS], 1]);
        self.among_lanes(code, count * length / run, |code, job| {
            let first = code.mul(job, Value::uint(run));
            let own =
                [Op::Divide, Op::Remainder].map(|op| code.binary(op, first, Value::uint(length)));
            let corner = in_lines(is_column_major, corner).map(|it| it.value(code));
            let [number, along] = [0, 1].map(|it| code.add(corner[it], own[it]));
            let across = code.mul(own[0], Value::uint(line_step));
            let further = code.mul(own[1], Value::uint(step));
            let index = Index::from(code.add(across, further));
            let line = lines.line(code, number);
            visit(
                code,
                line,
                along,
                (0..run).map(|position| index.plus(position * step)).collect(),
            );
        });
    }

    pub(super) fn load_checked(
        &mut self,
        code: &mut Rewriter<'_>,
        ty: Fragment,
        lines: &Lines,
    ) -> Vec<Value> {
        let lines = &self.made_uniform(code, lines);
        let part = self.part_type(ty);
        let corners = self.own_corners(code, ty);
        let is_whole = self.test(code, part, lines);
        let scratch = (is_whole != Value::bool(true))
            .then(|| self.scratch(code, ty.scalar, 0, size_of(part)));
        let through_scratch = |code: &mut Rewriter<'_>, scratch: Scratch, corner| {
            self.for_each_run(
                code,
                (lines, corner, scratch.size),
                1,
                |code, line, along, indices| {
                    let number = lines.read_guarded(code, line, along);
                    code.store(scratch.at(indices[0]), number);
                },
            );
            let loaded = scratch.load(code, part, [0; 2]);
            code.push(subgroup_barrier(false));
            loaded
        };
        code.choose(
            is_whole,
            |code| {
                corners.iter().map(|&corner| self.load_part(code, part, lines, corner)).collect()
            },
            |code| {
                corners
                    .iter()
                    .filter_map(|&corner| Some(through_scratch(code, scratch?, corner)))
                    .collect()
            },
        )
    }

    pub(super) fn store_checked(
        &mut self,
        code: &mut Rewriter<'_>,
        matrix: &Matrix,
        lines: &Lines,
    ) {
        let lines = &self.made_uniform(code, lines);
        let part = self.part_type(matrix.ty);
        let parts: Vec<_> = self
            .own_corners(code, matrix.ty)
            .into_iter()
            .zip(matrix.parts.iter().copied())
            .collect();
        let is_whole = self.test(code, part, lines);
        let scratch = (is_whole != Value::bool(true))
            .then(|| self.scratch(code, part.scalar, 0, size_of(part)));
        let store_whole = |code: &mut Rewriter<'_>| {
            for &(corner, value) in &parts {
                let (addresses, operands) = self.block(code, lines, corner);
                code.intrinsic(
                    IntrinsicOp::StoreFragment,
                    &[],
                    addresses,
                    [operands, vec![value]].concat(),
                );
            }
        };
        let through_scratch = |code: &mut Rewriter<'_>| {
            let Some(scratch) = scratch else { return };
            for &(corner, value) in &parts {
                scratch.store(code, value, [0; 2]);
                self.for_each_run(
                    code,
                    (lines, corner, scratch.size),
                    lines.numbers_in_scalar(),
                    |code, line, along, indices| {
                        let numbers: Vec<_> = indices
                            .into_iter()
                            .map(|it| code.load(part.scalar, scratch.at(it)))
                            .collect();
                        lines.write_guarded(code, line, along, &numbers);
                    },
                );
            }
        };
        // Where there are more subgroups than were counted on, the others hold copies.
        let subgroup = code.builtin(Builtin::SubgroupId);
        let copy_mask = if matrix.ty.scope == Scope::Workgroup {
            !self.layout(matrix.ty).owner_mask()
        } else {
            0
        };
        let copy = code.and(subgroup, Value::uint(copy_mask));
        let is_owner = code.equal(copy, Value::uint(0));
        code.when(is_owner, |code| code.either(is_whole, store_whole, through_scratch));
    }
}
