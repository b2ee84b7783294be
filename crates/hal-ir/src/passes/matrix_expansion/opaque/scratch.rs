//! The workgroup memory in which a subgroup's lanes reach the elements of a driver's fragments.

use super::Opaque;
use crate::compute::Compute;
use crate::control::Control;
use crate::emit::Emit;
use crate::ir::{
    Address, Builtin, Fragment, IntrinsicOp, MemoryId, Scalar, Space, Storage, Term, Value,
};
use crate::passes::matrix_expansion::layout::{COLUMNS, ROWS};
use crate::passes::matrix_expansion::{Matrix, subgroup_barrier};
use crate::rewrite::Rewriter;
use crate::tile_layout::Index;

/// A subgroup's scratch memory for one native fragment, or for several side by side.
#[derive(Clone, Copy)]
pub(super) struct Scratch {
    memory: MemoryId,
    pub(super) scalar: Scalar,
    pub(super) size: [u32; 2],
    subgroup: Value,
}

impl Scratch {
    /// The address of an element, which is counted row by row.
    pub(super) fn at(self, index: Index) -> Address {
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

    pub(super) fn load(self, code: &mut Rewriter<'_>, ty: Fragment, corner: [u32; 2]) -> Value {
        let (addresses, operands) = self.block(corner);
        code.intrinsic(IntrinsicOp::LoadFragment, &[ty.into()], addresses, operands)[0]
    }

    pub(super) fn store(self, code: &mut Rewriter<'_>, part: Value, corner: [u32; 2]) {
        let (addresses, operands) = self.block(corner);
        code.intrinsic(IntrinsicOp::StoreFragment, &[], addresses, [operands, vec![part]].concat());
    }
}

impl Opaque<'_> {
    pub(super) fn scratch(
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
    pub(super) fn among_lanes(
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

    /// Puts those parts of a matrix into scratch memory that lie in the block with this corner.
    pub(super) fn spill(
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
