//! Fragments made of a driver's own, whose layouts are not known.
//!
//! The driver loads, stores, multiplies and does simple arithmetic. Whatever needs to know where an element is goes
//! through *scratch* memory, of which each subgroup has its own.

use foldhash::HashMap;
use hal_core::MatrixShape;

use super::layout::{COLUMNS, Layout, ROWS};
use super::{
    Mapping, Matrix, Operand, Representation, depth_of, in_lines, size_of, subgroup_barrier,
};
use crate::analysis::features::has_read_write_image;
use crate::capabilities::MatrixUnits;
use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{
    Address, Builtin, Combiner, Fragment, Function, IntrinsicOp, Kernel, MemoryId, Op, Role,
    Scalar, Scope, Space, Statement, Storage, SubgroupOp, Term, Type, Value,
};
use crate::passes::lines::{Context, Lines};
use crate::rewrite::Rewriter;
use crate::tile_layout::Index;

pub(super) struct Opaque<'a> {
    context: Context<'a>,
    /// The rows and the columns of every native sum.
    sum_size: [u16; 2],
    /// The inner size of the native product of each type of factor.
    depths: HashMap<Scalar, u16>,
    /// The least and the greatest number of subgroups in the workgroup.
    subgroups: [u32; 2],
    /// An operation has as many of these of one type as it needs at once.
    scratch: HashMap<(Scalar, usize), MemoryId>,
}

/// The types of the factors and of the result of a product, and its inner size.
fn product_of(statement: &Statement) -> Option<(Scalar, Scalar, u64)> {
    let result = statement.results().first()?.scalar();
    match statement {
        Statement::Compute { op: Op::MatrixMultiplyAdd, operands, .. } => {
            Some((operands[0].scalar(), result, operands[0].ty.fragment()?.columns.into()))
        }
        Statement::Intrinsic(intrinsic) if intrinsic.op == IntrinsicOp::MultiplyTiles => {
            let (tiles, rest) = intrinsic.windows()?;
            Some((tiles[0].scalar, result, rest[0].bits()?))
        }
        _ => None,
    }
}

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

/// A subgroup's scratch memory for one native fragment, or for several side by side.
#[derive(Clone, Copy)]
struct Scratch {
    memory: MemoryId,
    scalar: Scalar,
    size: [u32; 2],
    subgroup: Value,
}

impl Scratch {
    /// The address of an element, which is counted row by row.
    fn at(self, index: Index) -> Address {
        let bytes = self.scalar.bytes();
        let stride = (u64::from(self.size[ROWS] * self.size[COLUMNS]) * bytes).next_multiple_of(16);
        let terms = vec![
            Term { index: self.subgroup, stride },
            Term { index: index.varying, stride: bytes },
        ];
        Address {
            terms,
            ..Address::fixed(self.memory, u64::from(index.fixed) * bytes, self.scalar)
        }
    }

    /// The address and the operands with which the driver moves the fragment that has its corner at a place.
    fn block(self, [row, column]: [u32; 2]) -> (Vec<Address>, Vec<Value>) {
        let address = self.at(Index::from(Value::uint(0)).plus(row * self.size[COLUMNS] + column));
        (
            vec![address],
            vec![Value::uint(self.size[COLUMNS] * self.scalar.bytes() as u32), Value::bool(false)],
        )
    }

    fn load(self, code: &mut Rewriter<'_>, ty: Fragment, corner: [u32; 2]) -> Value {
        let (addresses, operands) = self.block(corner);
        code.intrinsic(IntrinsicOp::LoadFragment, &[ty.into()], addresses, operands)[0]
    }

    fn store(self, code: &mut Rewriter<'_>, part: Value, corner: [u32; 2]) {
        let (addresses, operands) = self.block(corner);
        code.intrinsic(IntrinsicOp::StoreFragment, &[], addresses, [operands, vec![part]].concat());
    }
}

impl<'a> Opaque<'a> {
    /// `None` unless native shapes with one size of sum make up all of a kernel's fragments and products.
    pub(super) fn new(
        kernel: &Kernel,
        context: Context<'a>,
        fragments: &[Fragment],
    ) -> Option<Self> {
        let MatrixUnits::Opaque(shapes) = context.target.units else { return None };
        let [least, greatest] = context.target.subgroup_sizes;
        let threads = kernel.threads();
        // An image that is read and written would need the operands of the memory model that the driver's matrices bring.
        if has_read_write_image(kernel) || !threads.is_multiple_of(greatest) {
            return None;
        }
        let mut products = Vec::new();
        kernel.walk(|statement| products.extend(product_of(statement)));
        let with_sum_size = |&MatrixShape { m, n, .. }: &MatrixShape| {
            let fitting = shapes.iter().filter(|it| {
                [it.m, it.n] == [m, n] && [m, n, it.k].iter().all(|it| it.is_power_of_two())
            });
            let has = |factor: Scalar, result: Scalar, k| {
                fitting.clone().any(|it| {
                    (Some(it.factor), Some(it.result), it.k)
                        == (factor.for_host(), result.for_host(), k)
                })
            };
            let factors =
                fragments.iter().filter(|it| it.role != Role::Accumulator).map(|it| it.scalar);
            let mut depths = HashMap::default();
            for factor in factors.chain(products.iter().map(|product| product.0)) {
                let suits_all = |&k: &u16| {
                    let mut own = products.iter().filter(|product| product.0 == factor);
                    own.all(|&(_, result, depth)| {
                        has(factor, result, k) && depth.is_multiple_of(k.into())
                    })
                };
                let of_factor = fitting.clone().filter(|it| Some(it.factor) == factor.for_host());
                depths.insert(factor, of_factor.map(|it| it.k).find(suits_all)?);
            }
            let subgroups = [threads / greatest, threads / least];
            let opaque =
                Self { context, sum_size: [m, n], depths, subgroups, scratch: HashMap::default() };
            let is_native = |&ty: &Fragment| {
                let part = opaque.part_type(ty);
                let has_type = ty.role != Role::Accumulator
                    || fitting.clone().any(|it| Some(it.result) == ty.scalar.for_host());
                has_type
                    && ty.rows.is_multiple_of(part.rows)
                    && ty.columns.is_multiple_of(part.columns)
            };
            fragments.iter().all(is_native).then_some(opaque)
        };
        shapes.iter().find_map(with_sum_size)
    }

    fn part_type(&self, ty: Fragment) -> Fragment {
        let [m, n] = self.sum_size;
        let k = self.depths.get(&ty.scalar).copied().unwrap_or(1);
        let [rows, columns] = match ty.role {
            Role::Left => [m, k],
            Role::Right => [k, n],
            Role::Accumulator => [m, n],
        };
        Fragment { scope: Scope::Subgroup, rows, columns, ..ty }
    }

    /// Which subgroup holds which native fragment.
    fn layout(&self, ty: Fragment) -> Layout {
        let bits = if ty.scope == Scope::Workgroup { self.subgroups[0].ilog2() } else { 0 };
        Layout::default().spread(bits, size_of(ty), size_of(self.part_type(ty)))
    }

    /// The corner of each of subgroup 0's parts, row by row.
    fn corners(&self, ty: Fragment) -> Vec<[u32; 2]> {
        let layout = self.layout(ty);
        let [rows, columns] = [ROWS, COLUMNS]
            .map(|it| layout.starts(it, size_of(ty)[it], size_of(self.part_type(ty))[it]));
        rows.into_iter().flat_map(|row| columns.iter().map(move |&column| [row, column])).collect()
    }

    /// The corner of each of this subgroup's parts.
    fn own_corners(&self, code: &mut Rewriter<'_>, ty: Fragment) -> Vec<[Index; 2]> {
        let subgroup = code.builtin(Builtin::SubgroupId);
        let layout = self.layout(ty);
        let origin = [ROWS, COLUMNS].map(|axis| Index::from(layout.offset(code, subgroup, axis)));
        self.corners(ty)
            .into_iter()
            .map(|corner| [ROWS, COLUMNS].map(|it| origin[it].plus(corner[it])))
            .collect()
    }

    fn scratch(
        &mut self,
        code: &mut Rewriter<'_>,
        scalar: Scalar,
        slot: usize,
        size: [u32; 2],
    ) -> Scratch {
        let new = || code.kernel.add_variable("scratch", Space::Workgroup, scalar.into(), 1);
        let memory = *self.scratch.entry((scalar, slot)).or_insert_with(new);
        if let Storage::Variable(variable) = &mut code.kernel.memories[memory.0].storage {
            let each = u64::from(size[ROWS] * size[COLUMNS]).next_multiple_of(16);
            variable.length = variable.length.max(each * u64::from(self.subgroups[1]));
        }
        let subgroup = code.builtin(Builtin::SubgroupId);
        Scratch {
            memory,
            scalar,
            size,
            subgroup: code.min(subgroup, Value::uint(self.subgroups[1] - 1)),
        }
    }

    /// Shares out so many jobs among as many lanes as every subgroup has, between two barriers.
    fn among_lanes(
        &self,
        code: &mut Rewriter<'_>,
        jobs: u32,
        job: impl FnOnce(&mut Rewriter<'_>, Value),
    ) {
        let lanes = self.context.target.subgroup_sizes[0];
        let lane = code.builtin(Builtin::SubgroupLane);
        let has_jobs = code.less(lane, Value::uint(lanes));
        code.push(subgroup_barrier(false));
        code.when(has_jobs, |code| code.count_cold(lane, jobs, lanes, job));
        code.push(subgroup_barrier(false));
    }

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

    fn load_part(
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
        visit: impl FnOnce(&mut Rewriter<'_>, crate::passes::lines::Line, Value, Vec<Index>),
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

    /// The parts of an element-wise operation that the driver has for itself, if this is one.
    fn map_natively(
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
        let keeps_role = |it: &Operand| !matches!(it, Operand::Matrix(it) if self.part_type(it.ty) != Fragment { scalar: it.ty.scalar, ..self.part_type(ty) });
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
        let part = |index: usize| {
            code.compute(
                op,
                self.part_type(ty),
                &operands.iter().map(|it| it[index]).collect::<Vec<_>>(),
            )
        };
        Some((0..operands[0].len()).map(part).collect())
    }

    /// Puts those parts of a matrix into scratch memory that lie in the block with this corner.
    fn spill(
        &mut self,
        code: &mut Rewriter<'_>,
        matrix: &Matrix,
        slot: usize,
        corner: [u32; 2],
        size: [u32; 2],
    ) -> Scratch {
        let scratch = self.scratch(code, matrix.ty.scalar, slot, size);
        for (own, &part) in self.corners(matrix.ty).into_iter().zip(&matrix.parts) {
            let within = [ROWS, COLUMNS].map(|axis| own[axis].wrapping_sub(corner[axis]));
            if within[ROWS] < size[ROWS] && within[COLUMNS] < size[COLUMNS] {
                scratch.store(code, part, within);
            }
        }
        scratch
    }
}

impl Representation for Opaque<'_> {
    fn parts(&self, ty: Fragment) -> (Type, usize) {
        (self.part_type(ty).into(), self.corners(ty).len())
    }

    fn splat(&mut self, code: &mut Rewriter<'_>, ty: Fragment, value: Value) -> Vec<Value> {
        let (part, count) = self.parts(ty);
        let part = if value.is_constant() {
            Value { ty: part, ..value }
        } else {
            code.compute(Op::Splat, part, &[value])
        };
        vec![part; count]
    }

    fn load(&mut self, code: &mut Rewriter<'_>, ty: Fragment, lines: &Lines) -> Vec<Value> {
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

    fn store(&mut self, code: &mut Rewriter<'_>, matrix: &Matrix, lines: &Lines) {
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

    fn map(
        &mut self,
        code: &mut Rewriter<'_>,
        ty: Fragment,
        mapping: Mapping,
        operands: &[Operand],
    ) -> Vec<Value> {
        if let Some(parts) = self.map_natively(code, ty, mapping, operands) {
            return parts;
        }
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

    fn reduce_rows(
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

    fn multiply_add(
        &mut self,
        code: &mut Rewriter<'_>,
        [left, right]: [&Matrix; 2],
        sum: &Matrix,
    ) -> Vec<Value> {
        let steps = usize::from(left.ty.columns / self.part_type(left.ty).columns);
        let across = right.parts.len() / steps;
        let of_part = |(index, &start): (usize, &Value)| {
            (0..steps).fold(start, |total, step| {
                let factors = [
                    left.parts[index / across * steps + step],
                    right.parts[step * across + index % across],
                ];
                code.compute(Op::MatrixMultiplyAdd, total.ty, &[factors[0], factors[1], total])
            })
        };
        sum.parts.iter().enumerate().map(of_part).collect()
    }

    fn multiply_tiles(
        &mut self,
        code: &mut Rewriter<'_>,
        tiles: [&Lines; 2],
        sum: &Matrix,
    ) -> Vec<Value> {
        let types = [Role::Left, Role::Right]
            .map(|role| self.part_type(Fragment { role, scalar: tiles[0].component, ..sum.ty }));
        let corners = self.own_corners(code, sum.ty);
        let mut sums = sum.parts.clone();
        for inner in (0..depth_of(tiles[0])).step_by(types[0].columns.into()) {
            let inner = Index::from(Value::uint(0)).plus(inner);
            let mut loaded = HashMap::default();
            for (total, corner) in sums.iter_mut().zip(&corners) {
                let [left, right] = [ROWS, COLUMNS].map(|axis| {
                    let place = in_lines(axis == COLUMNS, [corner[axis], inner]);
                    let load = || self.load_part(code, types[axis], tiles[axis], place);
                    *loaded.entry((axis, corner[axis].fixed)).or_insert_with(load)
                });
                *total = code.compute(Op::MatrixMultiplyAdd, total.ty, &[left, right, *total]);
            }
        }
        sums
    }
}
