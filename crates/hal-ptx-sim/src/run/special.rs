//! The special registers, and the kernel's parameters.

use hal_ptx_ir::ir::{Special, Type};
use hal_ptx_ir::semantics::Mask;

use super::context::position;
use super::executor::Executor;
use crate::row::{Row, Slot};

/// What `%nwarpid` says: the warps that one multiprocessor of a recent GPU holds.
const MAX_RESIDENT_WARPS: u64 = 64;

impl Executor<'_> {
    /// Loads from an offset of the parameters that the decoder has checked.
    pub(super) fn load_parameter(&mut self, to: Slot, ty: Type, offset: u32, active: Mask) {
        let stored = &self.context.parameters.as_slice()[offset as usize..][..ty.bytes() as usize];
        let mut word = [0; 8];
        word[..stored.len()].copy_from_slice(stored);
        self.set(to, active, &Row::splat(ty.extend(u64::from_le_bytes(word))));
    }

    pub(super) fn read_special(&mut self, to: Slot, special: Special, component: u8, active: Mask) {
        use Special::*;
        let axis = usize::from(component);
        let values = match special {
            Tid => {
                self.context.thread_ids[self.warp_in_block()].get(axis).copied().unwrap_or_default()
            }
            Laneid => Row::from_fn(|lane| lane as u64),
            LanemaskEq => Row::from_fn(|lane| 1 << lane),
            LanemaskLt => Row::from_fn(|lane| (1 << lane) - 1),
            LanemaskLe => Row::from_fn(|lane| (2 << lane) - 1),
            LanemaskGe => Row::from_fn(|lane| u64::MAX << lane),
            LanemaskGt => Row::from_fn(|lane| u64::MAX << lane << 1),
            _ => Row::splat(self.uniform_special(special, axis)),
        };
        self.set(to, active, &values);
    }

    fn warp_in_block(&self) -> usize {
        self.warp.index - self.warp.rank * self.context.thread_ids.len()
    }

    /// The value of a special register that is the same for the whole warp.
    fn uniform_special(&self, special: Special, axis: usize) -> u64 {
        use Special::*;
        let context = self.context;
        // The fourth component of a vector reads as zero.
        let component = |vector: [u64; 3]| vector.get(axis).copied().unwrap_or(0);
        // The clock ticks at a gigahertz.
        let nanoseconds = || context.machine.opened.elapsed().as_nanos() as u64;
        match special {
            Ntid => component(context.block.map(u64::from)),
            Nctaid => component(context.groups.map(u64::from)),
            Ctaid => component(context.block_position(self.cluster.number, self.warp.rank)),
            IsExplicitCluster => context.has_explicit_clusters.into(),
            Clusterid => component(position(self.cluster.number, context.clusters())),
            Nclusterid => component(context.clusters().map(u64::from)),
            ClusterCtaid => component(position(self.warp.rank as u64, context.cluster)),
            ClusterNctaid => component(context.cluster.map(u64::from)),
            ClusterCtarank => self.warp.rank as u64,
            ClusterNctarank => context.geometry.blocks as u64,
            Warpid => self.warp_in_block() as u64,
            Nwarpid => MAX_RESIDENT_WARPS,
            Nsmid => 1,
            Clock | Clock64 | Globaltimer | GlobaltimerLo => nanoseconds(),
            ClockHi | GlobaltimerHi => nanoseconds() >> 32,
            DynamicSmemSize => context.dynamic_bytes,
            TotalSmemSize | AggrSmemSize => context.shared_bytes,
            _ => 0,
        }
    }
}
