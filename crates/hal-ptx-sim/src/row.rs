//! A value for each lane of a warp, and loops over those that the compiler vectorises.

use std::hint::select_unpredictable;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use hal_ptx_ir::semantics::{LaneLoop, Mask, WARP_SIZE, lanes};

/// A row of the running function's frame, or of the kernel's constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot(u32);

impl Slot {
    const CONSTANT: u32 = 1 << 31;

    /// Takes what is written to `_`.
    pub(crate) const SINK: Self = Self(0);
    pub(crate) const CARRY: Self = Self(1);
    /// The call that a lane returns to.
    pub(crate) const CALLER: Self = Self(2);
    /// The local address of a lane's frame.
    pub(crate) const FRAME: Self = Self(3);
    pub(crate) const RESERVED: u32 = 4;
    pub(crate) const ZERO: Self = Self(Self::CONSTANT);

    pub(crate) fn register(index: u32) -> Self {
        Self(index)
    }

    pub(crate) fn constant(index: usize) -> Self {
        Self(index as u32 | Self::CONSTANT)
    }

    #[inline(always)]
    pub(crate) fn is_constant(self) -> bool {
        self.0 & Self::CONSTANT != 0
    }

    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        (self.0 & !Self::CONSTANT) as usize
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Operands {
    pub(crate) to: Slot,
    /// Those that the instruction lacks repeat the first.
    pub(crate) from: [Slot; 4],
}

#[derive(Clone, Copy, Default, Hash)]
#[repr(align(32))]
pub(crate) struct Row([u64; WARP_SIZE]);

impl Deref for Row {
    type Target = [u64; WARP_SIZE];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Row {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl Row {
    pub(crate) fn splat(value: u64) -> Self {
        Self([value; WARP_SIZE])
    }

    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    pub(crate) fn from_fn(mut each: impl FnMut(usize) -> u64) -> Self {
        let mut values = [0; WARP_SIZE];
        for lane in 0..WARP_SIZE {
            values[lane] = each(lane);
        }
        Self(values)
    }

    /// The lanes where bit 0 is set.
    #[inline(always)]
    pub(crate) fn truths(&self) -> Mask {
        self.which(|value| value & 1 != 0)
    }

    /// `test` is cheap, and harmless whatever a lane holds.
    #[inline(always)]
    pub(crate) fn which(&self, test: impl Fn(u64) -> bool) -> Mask {
        let mut mask = 0u64;
        for lane in 0..WARP_SIZE {
            mask |= u64::from(test(self[lane])).wrapping_neg() & 1 << lane;
        }
        mask as Mask
    }

    #[inline(always)]
    pub(crate) fn assign(&mut self, mask: Mask, from: &Self) {
        if mask == Mask::MAX {
            *self = *from;
            return;
        }
        for lane in 0..WARP_SIZE {
            let is_kept = u64::from(mask) & 1 << lane == 0;
            self[lane] = select_unpredictable(is_kept, self[lane], from[lane]);
        }
    }
}

#[inline(always)]
pub(crate) fn row<'a>(frame: &'a [Row], constants: &'a [Row], slot: Slot) -> &'a Row {
    &select_unpredictable(slot.is_constant(), constants, frame)[slot.index()]
}

/// Runs `work`, which is inlined, with the widest vectors and the fused multiply-add of this processor.
#[inline(always)]
pub(crate) fn widest<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        fn wide<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the processor has both features.
        return unsafe { wide(work) };
    }
    #[inline(never)]
    fn plain<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    plain(work)
}

/// Takes a frame and the constants, and writes the lanes of the mask.
type OverRows = dyn Fn(&mut [Row], &[Row], &Operands, Mask) + Send + Sync;

/// An instruction's meaning, over rows.
#[derive(Clone)]
pub(crate) struct Compute(pub(crate) Arc<OverRows>);

impl LaneLoop for Compute {
    fn from_operation(operation: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> Self {
        Self(Arc::new(move |frame, constants, operands, mask| {
            widest(
                #[inline(always)]
                || apply(&operation, frame, constants, operands, mask),
            )
        }))
    }
}

#[inline(always)]
fn apply(
    operation: &impl Fn([u64; 4]) -> u64,
    frame: &mut [Row],
    constants: &[Row],
    &Operands { to, from: [a, b, c, d] }: &Operands,
    mask: Mask,
) {
    let (a, b) = (row(frame, constants, a), row(frame, constants, b));
    let (c, d) = (row(frame, constants, c), row(frame, constants, d));
    if mask & mask.wrapping_sub(1) == 0 {
        if let Some(lane) = lanes(mask).next() {
            frame[to.index()][lane] = operation([a[lane], b[lane], c[lane], d[lane]]);
        }
        return;
    }
    let results = Row::from_fn(|lane| operation([a[lane], b[lane], c[lane], d[lane]]));
    frame[to.index()].assign(mask, &results);
}
