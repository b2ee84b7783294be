//! Fragments made of a driver's own, whose layouts are not known.
//!
//! The driver loads, stores, multiplies and does simple arithmetic. Whatever needs to know where an element is goes
//! through *scratch* memory, of which each subgroup has its own.

mod elements;
mod scratch;
mod transfer;

use foldhash::HashMap;
use hal_core::MatrixShape;

use super::layout::{COLUMNS, Layout, ROWS};
use super::{Mapping, Matrix, Operand, Representation, depth_of, in_lines, size_of};
use crate::analysis::features::has_read_write_image;
use crate::analysis::products::Product;
use crate::capabilities::MatrixUnits;
use crate::compute::Compute;
use crate::ir::{
    Builtin, Combiner, Fragment, Kernel, MemoryId, Op, Role, Scalar, Scope, Type, Value,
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
        kernel.walk(|statement| products.extend(Product::of(statement)));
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
            for factor in factors.chain(products.iter().map(|product| product.factor)) {
                let suits_all = |&k: &u16| {
                    let mut own = products.iter().filter(|product| product.factor == factor);
                    own.all(|&Product { result, depth, .. }| {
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
        self.load_checked(code, ty, lines)
    }

    fn store(&mut self, code: &mut Rewriter<'_>, matrix: &Matrix, lines: &Lines) {
        self.store_checked(code, matrix, lines);
    }

    fn map(
        &mut self,
        code: &mut Rewriter<'_>,
        ty: Fragment,
        mapping: Mapping,
        operands: &[Operand],
    ) -> Vec<Value> {
        let native = self.map_natively(code, ty, mapping, operands);
        native.unwrap_or_else(|| self.map_in_scratch(code, ty, mapping, operands))
    }

    fn reduce_rows(
        &mut self,
        code: &mut Rewriter<'_>,
        ty: Fragment,
        combiner: Combiner,
        matrix: &Matrix,
    ) -> Vec<Value> {
        self.reduce_rows_in_scratch(code, ty, combiner, matrix)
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
