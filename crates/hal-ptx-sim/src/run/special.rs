//! The special registers, and the kernel's parameters.

use hal_ptx_ir::ir::Special::{self, *};
use hal_ptx_ir::ir::Type;
use hal_ptx_ir::semantics::{Mask, WARP_SIZE};

use super::Run;
use super::context::position;
use crate::row::{Row, Slot};

impl Run<'_> {
    pub(super) fn parameter(&mut self, to: Slot, ty: Type, offset: u32, active: Mask) {
        let mut word = [0; 8];
        let stored = &self.context.parameters.as_slice()[offset as usize..][..ty.bytes() as usize];
        word[..stored.len()].copy_from_slice(stored);
        self.set(to, active, &Row::splat(ty.extend(u64::from_le_bytes(word))));
    }

    pub(super) fn special(&mut self, to: Slot, special: Special, component: u8, active: Mask) {
        let (context, axis) = (self.context, usize::from(component));
        let along = |sizes: [u32; 3]| sizes.get(axis).map_or(0, |&size| size.into());
        let nanoseconds = || context.machine.opened.elapsed().as_nanos() as u64;
        let values = match special {
            Tid => context.thread_ids[self.warp.index].get(axis).copied().unwrap_or_default(),
            Laneid => Row::from_fn(|lane| lane as u64),
            LanemaskEq => Row::from_fn(|lane| 1 << lane),
            LanemaskLt => Row::from_fn(|lane| (1 << lane) - 1),
            LanemaskLe => Row::from_fn(|lane| (2 << lane) - 1),
            LanemaskGe => Row::from_fn(|lane| u64::MAX << lane),
            LanemaskGt => Row::from_fn(|lane| u64::MAX << lane << 1),
            _ => Row::splat(match special {
                Ntid => along(context.block),
                Nctaid => along(context.groups),
                Ctaid => {
                    position(self.commons.number, context.groups).get(axis).copied().unwrap_or(0)
                }
                Warpid => self.warp.index as u64,
                Nwarpid => 2 * WARP_SIZE as u64,
                Nsmid => 1,
                // The clock ticks at a gigahertz.
                Clock | Clock64 | Globaltimer | GlobaltimerLo => nanoseconds(),
                ClockHi | GlobaltimerHi => nanoseconds() >> 32,
                DynamicSmemSize => context.dynamic_bytes,
                TotalSmemSize | AggrSmemSize => context.shared_bytes,
                _ => 0,
            }),
        };
        self.set(to, active, &values);
    }
}
