//! The special registers.

use hal_ptx_ir::ir::Special;
use hal_ptx_ir::semantics::WARP_SIZE;

use super::Run;
use super::value::{Provenance, Taint, Value};
use crate::analysis::shape::position;
use crate::analysis::trial::Trial;

/// What the special registers for the size of shared memory say.
const SHARED_MEMORY_BYTES: u64 = 48 << 10;

impl Run<'_> {
    /// The coordinates of the cluster that has an id in the model of ordering.
    fn cluster_position(&self, id: u32) -> [u32; 3] {
        match self.config.trial {
            Trial::Grid(grid) => position(id, grid.clusters),
            Trial::SecondBlock => [1; 3],
            _ => [0; 3],
        }
    }

    /// The coordinates of a block of that cluster.
    pub(super) fn block_position(&self, id: u32, rank: usize) -> [u32; 3] {
        let size = self.config.cluster;
        let [outer, inner] = [self.cluster_position(id), position(rank as u32, size)];
        [0, 1, 2].map(|axis| outer[axis] * size[axis] + inner[axis])
    }

    pub(super) fn read_special(&self, warp: usize, special: Special, axis: usize) -> Value {
        use Special::*;

        let config = &self.config;
        let (rank, first_thread) = self.geometry.locate(warp * WARP_SIZE);
        // The fourth component of a vector reads as zero.
        let along = |vector: [u32; 3]| vector.get(axis).map_or(0, |&it| u64::from(it));
        let by_lane = |bits_of: &dyn Fn(u64) -> u64| {
            Value::from_fn(Provenance::tainted(Taint::THREAD), |lane| bits_of(lane as u64))
        };
        let uniform = |bits: u64, taint: Taint| Value::uniform(bits, Provenance::tainted(taint));
        let of_rank = if self.geometry.blocks > 1 { Taint::THREAD } else { Taint::empty() };
        let (of_index, of_grid) = match config.trial {
            Trial::Grid(_) => (Taint::BLOCK, Taint::BLOCK),
            // A launch need not have a second block, so its index is as made up as an argument.
            Trial::SecondBlock => (Taint::BLOCK | Taint::ARGUMENT, Taint::ARGUMENT | Taint::GRID),
            _ => (Taint::BLOCK, Taint::ARGUMENT | Taint::GRID),
        };
        match special {
            Tid if along(config.shape) > 1 => {
                let ids = by_lane(&|lane| {
                    along(position(first_thread as u32 + lane as u32, config.shape))
                });
                Value { is_uniform: ids.lanes.iter().all(|&id| id == ids.lanes[0]), ..ids }
            }
            Tid => uniform(0, Taint::empty()),
            Laneid => by_lane(&|lane| lane),
            LanemaskEq => by_lane(&|lane| 1 << lane),
            LanemaskLt => by_lane(&|lane| (1 << lane) - 1),
            LanemaskLe => by_lane(&|lane| (2 << lane) - 1),
            LanemaskGe => by_lane(&|lane| 0xffff_ffff << lane),
            LanemaskGt => by_lane(&|lane| 0xffff_fffe << lane),
            Ntid => uniform(along(config.shape), Taint::SHAPE),
            Warpid => uniform((first_thread / WARP_SIZE) as u64, Taint::THREAD),
            Ctaid => uniform(along(self.block_position(self.ordering.id(), rank)), of_index),
            Clusterid => uniform(along(self.cluster_position(self.ordering.id())), of_index),
            Nctaid => uniform(along(config.grid_size()) * along(config.cluster), of_grid),
            Nclusterid => uniform(along(config.grid_size()), of_grid),
            ClusterCtaid => uniform(along(position(rank as u32, config.cluster)), of_rank),
            ClusterCtarank => uniform(rank as u64, of_rank),
            ClusterNctaid => uniform(along(config.cluster), Taint::empty()),
            ClusterNctarank => uniform(self.geometry.blocks as u64, Taint::empty()),
            DynamicSmemSize | TotalSmemSize | AggrSmemSize => {
                uniform(SHARED_MEMORY_BYTES, Taint::ARGUMENT)
            }
            Clock | Clock64 | Globaltimer | GlobaltimerLo => {
                uniform(self.work, Taint::DATA | Taint::THREAD)
            }
            _ => uniform(1, Taint::DATA),
        }
    }
}
