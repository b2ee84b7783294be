//! What the warps of a cluster have in common. In most launches, a cluster is one block.

use std::sync::Arc;

use foldhash::HashMap;
use hal_ptx_ir::ordering::{self, SharedMemory};

use super::context::Context;
use crate::finding::RunResult;
use crate::memory::{Allocation, Bytes, HostRange};
use crate::sanitize::Simulator;

/// What shared memory starts as. A GPU leaves the last block's data there, and never zeros.
const POISON: u8 = 0xcd;

/// What a `wgmma` in flight has read of shared memory.
pub(super) struct ReadFactor {
    pub(super) warp: usize,
    /// The number of its group.
    pub(super) group: u64,
    pub(super) pc: u32,
    pub(super) ranges: Vec<HostRange>,
    pub(super) bytes: Vec<u8>,
}

impl ReadFactor {
    pub(super) fn has_changed(&self) -> bool {
        self.ranges.iter().flat_map(HostRange::bytes).ne(self.bytes.iter().copied())
    }
}

pub(super) struct ClusterState {
    /// Its number in the grid, where x runs fastest.
    pub(super) number: u64,
    /// The shared memory of each of its blocks, by rank.
    pub(super) shared: Vec<Bytes>,
    /// The allocations that it has reached and so keeps alive, by their region of the heap.
    pub(super) allocations: HashMap<usize, Arc<Allocation>>,
    /// Its barriers and its copies. Each block's shared memory is one region, whose index is the rank.
    pub(super) ordering: ordering::Cluster<Simulator>,
    /// The sanitizer needs none of these, since it sees every write.
    pub(super) factors: Vec<ReadFactor>,
}

impl ClusterState {
    pub(super) fn new(context: &Context<'_>) -> RunResult<Self> {
        let ranks = 0..context.geometry.blocks;
        let ordering = if context.machine.options.sanitize {
            let mut ordering = ordering::Cluster::new(context.geometry);
            for rank in ranks.clone() {
                *ordering.shared(rank) = SharedMemory::paged(context.shared_bytes).of_block(rank);
            }
            ordering
        } else {
            ordering::Cluster::without_race_detection(context.geometry)
        };
        let shared =
            ranks.map(|_| Bytes::zeroed(context.shared_bytes, 16)).collect::<Result<_, _>>()?;
        Ok(Self {
            number: 0,
            shared,
            allocations: HashMap::default(),
            ordering,
            factors: Vec::new(),
        })
    }

    pub(super) fn restart(&mut self, number: u64) {
        self.number = number;
        for shared in &mut self.shared {
            shared.as_mut_slice().fill(POISON);
        }
        // Only buffers are sure to outlive the launch. Another block may free what `malloc` gave.
        self.allocations.retain(|_, allocation| allocation.name.is_none());
        self.ordering.restart(number as u32);
        self.factors.clear();
    }
}
