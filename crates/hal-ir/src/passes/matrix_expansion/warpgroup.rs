//! The product of two tiles by `wgmma`, in which four subgroups read them through descriptors.

use super::distributed::Distributed;
use super::layout::{Bit, COLUMNS, Layout, ROWS, column, row};
use super::{Matrix, depth_of, in_lines, size_of, units};
use crate::capabilities::MatrixUnits;
use crate::compute::Compute;
use crate::emit::Emit;
use crate::ir::{Intrinsic, IntrinsicOp, Kernel, Scalar, Scope, Shape, Statement, Value};
use crate::passes::lines::Lines;
use crate::rewrite::{Rewriter, rewrite};
use crate::tile_layout::{Index, TileLayout};

const THREADS: u32 = 128;
/// The rows of one instruction's product, and the most columns.
const ROW_BLOCK: u32 = 64;
const MAX_COLUMNS: u32 = 256;

/// All of a descriptor but its address: the bytes between panels, those between groups of 8 rows, and the swizzle.
fn descriptor(tile: &Lines, is_transposed: bool) -> Option<Value> {
    let layout = tile.tile?;
    let swizzle = [128, 64, 32].iter().position(|&bytes| bytes == layout.panel_bytes)? as u64 + 1;
    let leading = if is_transposed { layout.panel_stride() } else { 16 };
    let [leading, stride] =
        [leading, 8 * layout.panel_bytes].map(|bytes| u64::from(bytes >> 4 & 0x3fff));
    Some(Value::from_bits(Scalar::U64, leading << 16 | stride << 32 | swizzle << 62))
}

impl Distributed<'_> {
    /// The layout of a workgroup's sum, if warpgroups can compute one of that size. They share out the blocks of
    /// rows first, and then halve the columns while those stay whole panels.
    pub(super) fn warpgroup_layout(
        &self,
        lanes: &Layout,
        [rows, mut columns]: [u32; 2],
    ) -> Option<Layout> {
        let has_warpgroups =
            self.units == MatrixUnits::Nvidia(90) && self.threads.is_multiple_of(THREADS);
        if !has_warpgroups || !rows.is_multiple_of(ROW_BLOCK) {
            return None;
        }
        let mut bits = [&lanes.0[..], &[row(16), row(32)]].concat();
        let mut row_bit = ROW_BLOCK;
        for _ in 0..(self.threads / THREADS).ilog2() {
            if rows.is_multiple_of(2 * row_bit) {
                bits.push(row(row_bit));
                row_bit *= 2;
            } else if columns.is_power_of_two() && columns > 64 {
                columns /= 2;
                bits.push(column(columns));
            } else {
                bits.push(Bit::Copy);
            }
        }
        Some(Layout(bits))
    }

    /// `None` if warpgroups cannot compute this product.
    pub(super) fn multiply_tiles_by_warpgroups(
        &self,
        code: &mut Rewriter<'_>,
        tiles: [&Lines; 2],
        sum: &Matrix,
    ) -> Option<Vec<Value>> {
        let size = size_of(sum.ty);
        let layout = self.warpgroup_layout(&self.native(sum.ty)?.layout, size)?;
        let unit = units::shape(self.units, tiles[0].component, Scalar::F32)
            .filter(|it| it.factor.bytes() <= 2)?;
        // A tile counts as transposed unless its lines run along the inner side.
        let are_transposed = [tiles[0].window.is_column_major, !tiles[1].window.is_column_major];
        let depth = depth_of(tiles[0]);
        // Of the columns' bits, each lane has two, and warpgroups have the highest.
        let columns = size[COLUMNS] >> (layout.mask(COLUMNS).count_ones() - 2);
        let is_supported = (unit.factor.bytes() == 2 || are_transposed == [false; 2])
            && sum.ty.scalar.bytes() <= 4
            && depth.is_multiple_of(unit.k.into())
            && columns <= MAX_COLUMNS;
        if !is_supported {
            return None;
        }
        let descriptors =
            [descriptor(tiles[0], are_transposed[0])?, descriptor(tiles[1], are_transposed[1])?];

        let thread = code.thread_index();
        let warpgroup = code.and(thread, Value::uint(!(THREADS - 1)));
        let origin = [ROWS, COLUMNS].map(|axis| Index::from(layout.offset(code, warpgroup, axis)));
        let mut addresses = Vec::new();
        for inner in
            (0..depth).step_by(unit.k.into()).map(|it| Index::from(Value::uint(0)).plus(it))
        {
            for block in layout.starts(ROWS, size[ROWS], ROW_BLOCK) {
                for (tile, corner) in tiles
                    .into_iter()
                    .zip([[origin[ROWS].plus(block), inner], [inner, origin[COLUMNS]]])
                {
                    let [line, along] = in_lines(tile.window.is_column_major, corner);
                    // The instruction applies the swizzle itself. Without it, all steps share one address.
                    let unswizzled = Lines {
                        window: tile.window.clone(),
                        tile: tile.tile.map(TileLayout::unswizzled),
                        ..*tile
                    };
                    addresses.push(unswizzled.place(code, line, along, 16));
                }
            }
        }
        let shape = Shape { m: ROW_BLOCK as u16, n: columns as u16, ..unit };
        Some(self.with_sum_as(code, sum, shape.result, |code, (arrangement, parts)| {
            // The instruction has its registers block of 8 columns by block.
            let mut places = arrangement.places();
            places.sort_by_key(|&[row, column]| (row / ROW_BLOCK, column / 8, row, column));
            let mut sums = arrangement.by_place(parts);
            let mut operands = [descriptors, are_transposed.map(Value::bool)].concat();
            operands.extend(places.iter().map(|place| sums[place]));
            let types = vec![arrangement.part_type(); places.len()];
            let results =
                code.intrinsic(IntrinsicOp::WarpgroupProduct(shape), &types, addresses, operands);
            sums.extend(places.into_iter().zip(results));
            arrangement.places().iter().map(|place| sums[place]).collect()
        }))
    }
}

/// `wgmma` sees only those stores that a fence has followed. A tile is filled before a barrier, so each gets one.
pub(super) fn fence_before_barriers(kernel: &mut Kernel) {
    let mut has_product = false;
    kernel.walk(|statement| {
        has_product |= matches!(
            statement,
            Statement::Intrinsic(Intrinsic { op: IntrinsicOp::WarpgroupProduct(_), .. })
        );
    });
    if has_product {
        rewrite(kernel, |code, statement| {
            if matches!(statement, Statement::Barrier(barrier) if barrier.scope == Scope::Workgroup)
            {
                code.intrinsic(IntrinsicOp::FenceTiles, &[], Vec::new(), Vec::new());
            }
            code.push(statement);
        });
    }
}
