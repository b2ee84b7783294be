//! Products of fragments whose layouts are known: on matrix units, or by plain arithmetic.

use foldhash::HashMap;

use super::distributed::Distributed;
use super::layout::{COLUMNS, Layout, ROWS};
use super::share::Arrangement;
use super::transfer::Transfer;
use super::{Matrix, depth_of, in_lines, size_of, units};
use crate::compute::Compute;
use crate::control::Control;
use crate::emit::Emit;
use crate::ir::{Address, Fragment, IntrinsicOp, Op, Role, Scalar, Scope, Shape, Term, Value};
use crate::passes::lines::Lines;
use crate::rewrite::Rewriter;
use crate::tile_layout::Index;

/// A thread's parts of a matrix, with how they are arranged.
type Held<'a> = (&'a Arrangement, &'a [Value]);

/// The places of the parts that one instruction takes, of the block of a matrix that starts at `corner`.
fn places_in(arrangement: &Arrangement, corner: [u32; 2], size: [u16; 2]) -> Vec<[u32; 2]> {
    let block = Arrangement { size: size.map(u32::from), ..arrangement.clone() };
    block
        .places()
        .into_iter()
        .map(|[row, column]| [corner[ROWS] + row, corner[COLUMNS] + column])
        .collect()
}

/// Adds a product to a sum, block by block. A block that a matrix does not fill is padded with zeros.
fn on_units(
    code: &mut Rewriter<'_>,
    shape: Shape,
    [left, right, sum]: [Held<'_>; 3],
) -> Vec<Value> {
    let Shape { m, n, k, .. } = shape;
    let factors = [left, right].map(|(arrangement, parts)| arrangement.by_place(parts));
    let mut sums = sum.0.by_place(sum.1);
    let gather =
        |arrangement: &Arrangement, parts: &HashMap<_, Value>, places: &[[u32; 2]]| -> Vec<_> {
            let zero = Value::zeros(arrangement.part_type());
            places.iter().map(|place| parts.get(place).copied().unwrap_or(zero)).collect()
        };
    // A factor's registers go down its rows first.
    let of_factor = |arrangement, parts, corner, size| {
        let mut places = places_in(arrangement, corner, size);
        places.sort_by_key(|&[row, column]| (column, row));
        gather(arrangement, parts, &places)
    };
    let corners = |axis: usize, step: u16| sum.0.layout.starts(axis, sum.0.size[axis], step.into());
    for inner in (0..left.0.size[COLUMNS]).step_by(k.into()) {
        for row in corners(ROWS, m) {
            for column in corners(COLUMNS, n) {
                let places = places_in(sum.0, [row, column], [m, n]);
                let operands = [
                    of_factor(left.0, &factors[0], [row, inner], [m, k]),
                    of_factor(right.0, &factors[1], [inner, column], [k, n]),
                    gather(sum.0, &sums, &places),
                ];
                let types = vec![sum.0.part_type(); places.len()];
                let results = code.intrinsic(
                    IntrinsicOp::UnitProduct(shape),
                    &types,
                    Vec::new(),
                    operands.concat(),
                );
                sums.extend(places.into_iter().zip(results));
            }
        }
    }
    gather(sum.0, &sums, &sum.0.places())
}

/// Adds, for each position along the inner side, the outer product of the column and the row that `factors` gives.
fn by_outer_products(
    code: &mut Rewriter<'_>,
    (arrangement, parts): Held<'_>,
    depth: u32,
    factors: impl FnOnce(&mut Rewriter<'_>, Value) -> [Vec<Value>; 2],
) -> Vec<Value> {
    let wide = arrangement.scalar.widened();
    let share = arrangement.unpack(code, parts);
    let places = Arrangement::plain(share.layout.clone(), share.size, wide).places();
    let starts: Vec<_> =
        places.iter().map(|place| code.cast(share.elements[place], wide)).collect();
    let totals = code.keep("sum", &starts);
    code.count(Value::uint(0), Value::uint(depth), 1, |code, inner| {
        let [column, row] = factors(code, inner).map(|numbers| -> Vec<_> {
            numbers.into_iter().map(|number| code.cast(number, wide)).collect()
        });
        let pairs = column.iter().flat_map(|&left| row.iter().map(move |&right| (left, right)));
        let before = code.recall(&totals);
        let add = |((left, right), total)| {
            if wide.is_float() {
                return code.compute(Op::MultiplyAdd, wide, &[left, right, total]);
            }
            let product = code.mul(left, right);
            code.add(total, product)
        };
        let sums: Vec<_> = pairs.zip(before).map(add).collect();
        code.update(&totals, &sums);
    });
    let sums: HashMap<_, _> = places.into_iter().zip(code.recall(&totals)).collect();
    arrangement.pack(code, |code, place| code.cast(sums[&place], arrangement.scalar))
}

impl Distributed<'_> {
    /// Runs a product on a sum of the type that the units give, and converts to and from that.
    pub(super) fn with_sum_as(
        &self,
        code: &mut Rewriter<'_>,
        sum: &Matrix,
        scalar: Scalar,
        multiply: impl FnOnce(&mut Rewriter<'_>, Held<'_>) -> Vec<Value>,
    ) -> Vec<Value> {
        let own = self.arrangement(sum.ty);
        let native = self.arrangement(Fragment { scalar, ..sum.ty });
        let convert =
            |code: &mut Rewriter<'_>, parts: &[Value], from: &Arrangement, to: &Arrangement| {
                if from == to {
                    return parts.to_vec();
                }
                let share = from.unpack(code, parts);
                to.pack(code, |code, place| code.cast(share.elements[&place], to.scalar))
            };
        let before = convert(code, &sum.parts, &own, &native);
        let after = multiply(code, (&native, &before));
        convert(code, &after, &native, &own)
    }

    pub(super) fn multiply_fragments(
        &self,
        code: &mut Rewriter<'_>,
        [left, right]: [&Matrix; 2],
        sum: &Matrix,
    ) -> Vec<Value> {
        if let Some(shape) = units::shape(self.units, left.ty.scalar, sum.ty.scalar)
            && let [Some(a), Some(b), Some(_)] =
                [left, right, sum].map(|matrix| self.native(matrix.ty))
        {
            return self.with_sum_as(code, sum, shape.result, |code, sum| {
                on_units(code, shape, [(&a, &left.parts), (&b, &right.parts), sum])
            });
        }
        // Each lane gathers the whole rows and columns that its sums need, in arrays that a loop can index.
        let arrangement = self.arrangement(sum.ty);
        let lane = self.holder(code, Scope::Subgroup);
        let depth = u32::from(left.ty.columns);
        let scalar = left.ty.scalar.widened();
        let arrays = [(ROWS, left), (COLUMNS, right)].map(|(axis, factor)| {
            let layout = arrangement.layout.without(1 - axis);
            let mut share = self.share(code, factor);
            let places = Arrangement::plain(share.layout.clone(), share.size, scalar).places();
            share.elements =
                places.iter().map(|&it| (it, code.cast(share.elements[&it], scalar))).collect();
            let share = share.moved(code, lane, &layout);
            let keep_line = |start| {
                let array = code.add_array("factors", scalar.into(), depth.into());
                for inner in 0..depth {
                    let element = share.elements[&in_lines(axis == COLUMNS, [start, inner])];
                    code.store(
                        Address::fixed(array, u64::from(inner) * scalar.bytes(), scalar),
                        element,
                    );
                }
                array
            };
            layout.starts(axis, share.size[axis], 1).into_iter().map(keep_line).collect::<Vec<_>>()
        });
        by_outer_products(code, (&arrangement, &sum.parts), depth, |code, index| {
            let terms = vec![Term { index, stride: scalar.bytes() }];
            let mut load = |array| {
                code.load(
                    scalar,
                    Address { terms: terms.clone(), ..Address::fixed(array, 0, scalar) },
                )
            };
            arrays.map(|arrays| arrays.into_iter().map(&mut load).collect())
        })
    }

    /// Each subgroup loads the fragments that its blocks of the sum need. `None` if the units cannot take them.
    pub(super) fn multiply_tiles_on_units(
        &self,
        code: &mut Rewriter<'_>,
        tiles: [&Lines; 2],
        sum: &Matrix,
    ) -> Option<Vec<Value>> {
        let scalar = tiles[0].component;
        let shape = units::shape(self.units, scalar, sum.ty.scalar)?;
        let depth = depth_of(tiles[0]);
        let lanes = self.native(sum.ty)?.layout.0.len();
        let subgroups = Layout(self.arrangement(sum.ty).layout.0.split_off(lanes));
        let factor = |role, rows, columns, other_axis| {
            let mut arrangement =
                self.native(Fragment { role, scalar, rows, columns, scope: Scope::Subgroup })?;
            arrangement.layout.0.extend(subgroups.without(other_axis).0);
            Some(arrangement)
        };
        let left = factor(Role::Left, sum.ty.rows, shape.k, COLUMNS)?;
        let right = factor(Role::Right, shape.k, sum.ty.columns, ROWS)?;
        let thread = code.thread_index();
        let transfers = [(&left, tiles[0]), (&right, tiles[1])]
            .map(|(it, tile)| Transfer::new(code, it, tile, thread));
        let may_load_blocks = self.may_load_blocks(Role::Left, scalar);
        let methods = [
            transfers[0].method(code, may_load_blocks)?,
            transfers[1].method(code, may_load_blocks)?,
        ];
        depth.is_multiple_of(shape.k.into()).then(|| {
            self.with_sum_as(code, sum, shape.result, |code, (arrangement, parts)| {
                (0..depth).step_by(shape.k.into()).fold(parts.to_vec(), |sums, inner| {
                    let a = transfers[0].shifted([0, inner]).load_whole(code, methods[0]);
                    let b = transfers[1].shifted([inner, 0]).load_whole(code, methods[1]);
                    on_units(code, shape, [(&left, &a), (&right, &b), (arrangement, &sums)])
                })
            })
        })
    }

    /// Each thread reads the rows and the columns that its own sums need, so this needs no subgroups.
    pub(super) fn multiply_tiles_plainly(
        &self,
        code: &mut Rewriter<'_>,
        tiles: [&Lines; 2],
        sum: &Matrix,
    ) -> Vec<Value> {
        let arrangement = self.arrangement(sum.ty);
        let thread = code.thread_index();
        let offsets =
            [ROWS, COLUMNS].map(|axis| Index::from(arrangement.layout.offset(code, thread, axis)));
        by_outer_products(code, (&arrangement, &sum.parts), depth_of(tiles[0]), |code, inner| {
            [ROWS, COLUMNS].map(|axis| {
                let tile = tiles[axis];
                let load = |start| {
                    let place =
                        in_lines(axis == COLUMNS, [offsets[axis].plus(start), inner.into()]);
                    let [line, along] = in_lines(tile.window.is_column_major, place);
                    let address = tile.place(code, line, along, tile.component.bytes());
                    code.load(tile.component, address)
                };
                arrangement
                    .layout
                    .starts(axis, size_of(sum.ty)[axis], 1)
                    .into_iter()
                    .map(load)
                    .collect()
            })
        })
    }
}
