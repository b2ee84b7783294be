//! How a warp stores its registers, and the loops over its lanes that the compiler vectorises.
//!
//! A [`Row`] is one register in all the lanes. A frame is a slice of rows, and a [`Slot`] is an index
//! into that or into the kernel's constants.

use std::hint::select_unpredictable;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use hal_ptx_ir::semantics::{LaneLoop, Mask, WARP_SIZE, lanes};
use smallvec::SmallVec;

/// The index of a row in the running function's frame, or in the kernel's constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot(u32);

impl Slot {
    /// This bit marks an index into the constants.
    const CONSTANT: u32 = 1 << 31;

    /// This row takes what is written to `_`.
    pub(crate) const SINK: Self = Self(0);
    /// This row has the carry flag.
    pub(crate) const CARRY: Self = Self(1);
    /// This row has the call that each lane returns to.
    pub(crate) const CALLER: Self = Self(2);
    /// This row has the local address of each lane's variables.
    pub(crate) const FRAME: Self = Self(3);
    /// How many rows the slots above take at the start of every frame.
    pub(crate) const RESERVED: u32 = 4;
    /// The first constant of every kernel is 0.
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

/// The slots of a vector, or of a few operands.
pub(crate) type Slots = SmallVec<[Slot; 4]>;

/// The destination and the sources of a [`Compute`].
#[derive(Clone, Copy)]
pub(crate) struct Operands {
    pub(crate) to: Slot,
    /// An instruction with fewer sources repeats its first one.
    pub(crate) from: [Slot; 4],
}

/// One value for each lane of a warp. It is aligned for 256-bit vectors.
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
    /// The row with `value` in every lane.
    pub(crate) fn splat(value: u64) -> Self {
        Self([value; WARP_SIZE])
    }

    /// Does what `array::from_fn` does, as a plain loop that is sure to be inlined.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    pub(crate) fn from_fn(mut each: impl FnMut(usize) -> u64) -> Self {
        let mut values = [0; WARP_SIZE];
        for lane in 0..WARP_SIZE {
            values[lane] = each(lane);
        }
        Self(values)
    }

    /// The lanes in which this row, read as a predicate, is true.
    #[inline(always)]
    pub(crate) fn truths(&self) -> Mask {
        self.which(|value| value & 1 != 0)
    }

    /// The lanes whose value passes a test. It runs on all lanes, so it must be harmless for any value.
    #[inline(always)]
    pub(crate) fn which(&self, test: impl Fn(u64) -> bool) -> Mask {
        let mut mask = 0u64;
        for lane in 0..WARP_SIZE {
            mask |= u64::from(test(self[lane])).wrapping_neg() & (1 << lane);
        }
        mask as Mask
    }

    /// Copies the lanes of `mask` from another row.
    #[inline(always)]
    pub(crate) fn assign(&mut self, mask: Mask, from: &Self) {
        if mask == Mask::MAX {
            *self = *from;
            return;
        }
        for lane in 0..WARP_SIZE {
            let is_kept = u64::from(mask) & (1 << lane) == 0;
            self[lane] = select_unpredictable(is_kept, self[lane], from[lane]);
        }
    }
}

/// The row in a slot. Constants and registers alternate unpredictably, so this does not branch.
#[inline(always)]
pub(crate) fn row<'a>(frame: &'a [Row], constants: &'a [Row], slot: Slot) -> &'a Row {
    &select_unpredictable(slot.is_constant(), constants, frame)[slot.index()]
}

/// Runs `work` as compiled for AVX2 and FMA if the processor has them, and otherwise as usual.
///
/// Only code that is inlined into `work` is compiled twice, so mark it `#[inline(always)]`.
#[inline(always)]
pub(crate) fn widest<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the processor has both features.
        return unsafe { with_avx2(work) };
    }
    #[inline(never)]
    fn portable<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    portable(work)
}

/// This takes a frame and the constants, and writes the destination in the lanes of the mask.
type RowLoop = dyn Fn(&mut [Row], &[Row], &Operands, Mask) + Send + Sync;

/// An operation, compiled into a loop over rows.
#[derive(Clone)]
pub(crate) struct Compute(pub(crate) Arc<RowLoop>);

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
    let a = row(frame, constants, a);
    let b = row(frame, constants, b);
    let c = row(frame, constants, c);
    let d = row(frame, constants, d);
    // A lane that runs by itself, as in a serial section, does not pay for the whole row.
    if mask & mask.wrapping_sub(1) == 0 {
        if let Some(lane) = lanes(mask).next() {
            frame[to.index()][lane] = operation([a[lane], b[lane], c[lane], d[lane]]);
        }
        return;
    }
    let results = Row::from_fn(|lane| operation([a[lane], b[lane], c[lane], d[lane]]));
    frame[to.index()].assign(mask, &results);
}
