//! Fragments whose elements are ordinary values of the threads, in layouts that are known.

use super::layout::{COLUMNS, Layout, ROWS};
use super::share::{Arrangement, Share, exchange};
use super::{Mapping, Matrix, Operand, Representation, size_of, units};
use crate::capabilities::MatrixUnits;
use crate::compute::Compute;
use crate::ir::{Builtin, Combiner, Fragment, Kernel, Role, Scope, SubgroupOp, Type, Value};
use crate::passes::lines::{Context, Lines};
use crate::rewrite::Rewriter;

/// The side of the blocks that each subgroup has whole, of a workgroup's matrix.
const SUBGROUP_BLOCK: u32 = 16;

pub(super) struct Distributed<'a> {
    pub(super) context: Context<'a>,
    /// The target's units, if the workgroup is made of whole subgroups.
    pub(super) units: MatrixUnits,
    /// How many lanes share a subgroup's matrix. A larger subgroup holds several copies.
    pub(super) team: u32,
    pub(super) threads: u32,
}

impl<'a> Distributed<'a> {
    pub(super) fn new(kernel: &Kernel, context: Context<'a>) -> Self {
        let threads = kernel.threads();
        let least = context.target.subgroup_sizes[0];
        let team = 1 << (least | threads).trailing_zeros();
        let units = context.target.units;
        let has_units = team == least && units::accumulator(units).is_some();
        Self { context, units: if has_units { units } else { MatrixUnits::None }, team, threads }
    }

    /// The thread's number among those that hold a fragment.
    pub(super) fn holder(&self, code: &mut Rewriter<'_>, scope: Scope) -> Value {
        match scope {
            Scope::Subgroup => code.builtin(Builtin::SubgroupLane),
            Scope::Workgroup => code.thread_index(),
        }
    }

    /// How the matrix units take a subgroup's fragment, if they do.
    pub(super) fn native(&self, ty: Fragment) -> Option<Arrangement> {
        let size = size_of(ty);
        let run = units::numbers_in_register(self.units, ty.scalar);
        let (layout, part_size) = match ty.role {
            Role::Left => (units::left_factor(self.units, ty.scalar)?, [1, run]),
            Role::Right => (units::left_factor(self.units, ty.scalar)?.transposed(), [run, 1]),
            Role::Accumulator => {
                (units::accumulator(self.units)?, [1, if run == 2 { 2 } else { 1 }])
            }
        };
        layout.divides(size).then_some(Arrangement { layout, size, scalar: ty.scalar, part_size })
    }

    pub(super) fn arrangement(&self, ty: Fragment) -> Arrangement {
        let size = size_of(ty);
        let bits = if ty.scope == Scope::Subgroup { self.team } else { self.threads }.ilog2();
        match self.native(ty) {
            Some(native) if ty.scope == Scope::Workgroup => {
                let spread = || native.layout.clone().spread(bits, size, [SUBGROUP_BLOCK; 2]);
                Arrangement {
                    layout: self.warpgroup_layout(&native.layout, size).unwrap_or_else(spread),
                    ..native
                }
            }
            Some(native) => native,
            None => {
                Arrangement::plain(Layout::default().spread(bits, size, [1; 2]), size, ty.scalar)
            }
        }
    }

    pub(super) fn share(&self, code: &mut Rewriter<'_>, matrix: &Matrix) -> Share {
        self.arrangement(matrix.ty).unpack(code, &matrix.parts)
    }

    /// The parts of a fragment that has these elements.
    fn parts_of(&self, code: &mut Rewriter<'_>, ty: Fragment, share: Share) -> Vec<Value> {
        let arrangement = self.arrangement(ty);
        let holder = self.holder(code, ty.scope);
        let share = share.moved(code, holder, &arrangement.layout);
        arrangement.pack(code, |_, place| share.elements[&place])
    }
}

impl Representation for Distributed<'_> {
    fn parts(&self, ty: Fragment) -> (Type, usize) {
        let arrangement = self.arrangement(ty);
        (arrangement.part_type(), arrangement.places().len())
    }

    fn splat(&mut self, code: &mut Rewriter<'_>, ty: Fragment, value: Value) -> Vec<Value> {
        self.arrangement(ty).pack(code, |_, _| value)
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
        let matrix_of = |operand: &Operand| {
            if let Operand::Matrix(matrix) = operand { Some(matrix.ty) } else { None }
        };
        // The results are moved and not the operands, since a conversion mostly narrows.
        let layout = self.arrangement(operands.iter().find_map(matrix_of).unwrap_or(ty)).layout;
        let holder = self.holder(code, ty.scope);
        let share_of = |operand: &Operand| match operand {
            Operand::Matrix(matrix) => Ok(self.share(code, matrix).moved(code, holder, &layout)),
            Operand::Scalar(value) => Err(*value),
        };
        let shares: Vec<_> = operands.iter().map(share_of).collect();
        let offsets = [ROWS, COLUMNS].map(|axis| layout.offset(code, holder, axis));
        let size = size_of(ty);
        let mut result = Share { layout: layout.clone(), size, elements: Default::default() };
        for place in Arrangement::plain(layout, size, ty.scalar).places() {
            let element = |share: &Result<Share, Value>| {
                share.as_ref().map_or_else(|it| *it, |it| it.elements[&place])
            };
            let elements: Vec<_> = shares.iter().map(element).collect();
            let own = [ROWS, COLUMNS].map(|axis| code.add(offsets[axis], Value::uint(place[axis])));
            result.elements.insert(place, mapping.apply(code, ty.scalar, own, &elements));
        }
        self.parts_of(code, ty, result)
    }

    fn reduce_rows(
        &mut self,
        code: &mut Rewriter<'_>,
        ty: Fragment,
        combiner: Combiner,
        matrix: &Matrix,
    ) -> Vec<Value> {
        let share = self.share(code, matrix);
        let columns = share.layout.starts(COLUMNS, share.size[COLUMNS], 1);
        let size = [share.size[ROWS], 1];
        let mut totals =
            Share { layout: share.layout.without(COLUMNS), size, elements: Default::default() };
        for row in share.layout.starts(ROWS, size[ROWS], 1) {
            let own: Vec<_> = columns
                .iter()
                .map(|&it| code.cast(share.elements[&[row, it]], ty.scalar.widened()))
                .collect();
            let mut total =
                own[1..].iter().fold(own[0], |total, &it| code.binary(combiner.op(), total, it));
            for (position, _) in share.layout.bits_along(COLUMNS) {
                let other =
                    exchange(code, SubgroupOp::ShuffleXor, total, Value::uint(1 << position));
                total = code.binary(combiner.op(), total, other);
            }
            totals.elements.insert([row, 0], code.cast(total, ty.scalar));
        }
        let arrangement = self.arrangement(ty);
        let lane = self.holder(code, ty.scope);
        let totals = totals.moved(code, lane, &arrangement.layout.without(COLUMNS));
        arrangement.pack(code, |_, [row, _]| totals.elements[&[row, 0]])
    }

    fn multiply_add(
        &mut self,
        code: &mut Rewriter<'_>,
        factors: [&Matrix; 2],
        sum: &Matrix,
    ) -> Vec<Value> {
        self.multiply_fragments(code, factors, sum)
    }

    fn multiply_tiles(
        &mut self,
        code: &mut Rewriter<'_>,
        tiles: [&Lines; 2],
        sum: &Matrix,
    ) -> Vec<Value> {
        self.multiply_tiles_by_warpgroups(code, tiles, sum)
            .or_else(|| self.multiply_tiles_on_units(code, tiles, sum))
            .unwrap_or_else(|| self.multiply_tiles_plainly(code, tiles, sum))
    }
}
