//! What a register holds for the lanes of a warp, and what is known about where that came from.

use hal_ptx_ir::ir::Site;
pub(super) use hal_ptx_ir::semantics::{
    Mask, WARP_SIZE, first_lane, lanes, lanes_where, lanes_with,
};

use crate::analysis::routine::Slot;

bitflags::bitflags! {
    /// What a value was computed from.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(super) struct Taint: u8 {
        /// A number that the trial chose for an argument or for the grid.
        const ARGUMENT = 1;
        /// Global memory, or an instruction that is not modelled.
        const DATA = 2;
        /// The index of the first block, which exists in every launch.
        const BLOCK = 4;
        /// The thread's index.
        const THREAD = 8;
        /// A pointer argument.
        const POINTER = 16;
        /// The address of a variable, or a pointer that is known to be global.
        const ADDRESS = 32;
        /// Masking, which may have aligned an address further than its variable is.
        const MASKED = 64;

        /// What the trial made up.
        const GUESSED = Self::ARGUMENT.bits() | Self::DATA.bits();
        /// An argument of a function that is run by itself, which may differ between threads.
        const FROM_CALLER = Self::ARGUMENT.bits() | Self::THREAD.bits();
        /// What differs from one launch or block to another.
        const INPUT = Self::GUESSED.bits() | Self::BLOCK.bits() | Self::POINTER.bits();
    }
}

impl Taint {
    pub(super) fn is_guessed(self) -> bool {
        self.intersects(Self::GUESSED)
    }
}

/// Where an undefined value came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Origin {
    /// The register that holds it has not been written.
    #[default]
    Here,
    /// This instruction read a register that had not been written.
    Register(Site, Slot),
    /// An index into the run's list of undefined loads and shuffles.
    Listed(u32),
}

/// All about a value but its bits.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Marks {
    pub(super) taint: Taint,
    pub(super) undefined: Mask,
    pub(super) origin: Origin,
}

impl Marks {
    pub(super) fn tainted(taint: Taint) -> Self {
        Self { taint, ..Self::default() }
    }

    /// Those of a value that is computed from both.
    #[inline]
    pub(super) fn and(self, other: Self) -> Self {
        Self {
            taint: self.taint | other.taint,
            undefined: self.undefined | other.undefined,
            origin: if self.undefined != 0 { self.origin } else { other.origin },
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Value {
    pub(super) lanes: [u64; WARP_SIZE],
    /// Whether all lanes are known to be equal.
    pub(super) is_uniform: bool,
    pub(super) marks: Marks,
}

impl Value {
    #[inline]
    pub(super) fn uniform(value: u64, marks: Marks) -> Self {
        Self { lanes: [value; WARP_SIZE], is_uniform: true, marks }
    }

    #[inline]
    pub(super) fn each(marks: Marks, mut of: impl FnMut(usize) -> u64) -> Self {
        let mut value = Self { lanes: [0; WARP_SIZE], is_uniform: false, marks };
        value.lanes.iter_mut().enumerate().for_each(|(lane, bits)| *bits = of(lane));
        value
    }

    #[inline]
    pub(super) fn map(&self, change: impl Fn(u64) -> u64) -> Self {
        match self.is_uniform {
            true => Self::uniform(change(self.lanes[0]), self.marks),
            false => Self::each(self.marks, |lane| change(self.lanes[lane])),
        }
    }

    /// The lanes in which a predicate is true.
    #[inline]
    pub(super) fn truths(&self) -> Mask {
        truths(&self.lanes)
    }
}

#[inline]
fn truths(lanes: &[u64; WARP_SIZE]) -> Mask {
    (0..WARP_SIZE).fold(0, |mask, lane| mask | (lanes[lane] as Mask & 1) << lane)
}

/// A value at rest. Most are uniform, or are never computed, and take no room for lanes.
#[derive(Clone, Debug)]
pub(super) struct Register {
    scalar: u64,
    lanes: Option<Box<[u64; WARP_SIZE]>>,
    pub(super) marks: Marks,
}

impl Default for Register {
    fn default() -> Self {
        Self { scalar: 0, lanes: None, marks: Marks { undefined: Mask::MAX, ..Marks::default() } }
    }
}

impl Register {
    #[inline]
    pub(super) fn get(&self, marks: Marks) -> Value {
        match &self.lanes {
            Some(lanes) => Value { lanes: **lanes, is_uniform: false, marks },
            None => Value::uniform(self.scalar, marks),
        }
    }

    #[inline]
    pub(super) fn truths(&self) -> Mask {
        self.lanes().map_or((self.scalar as Mask & 1).wrapping_neg(), truths)
    }

    #[inline]
    pub(super) fn lanes(&self) -> Option<&[u64; WARP_SIZE]> {
        self.lanes.as_deref()
    }

    #[inline]
    pub(super) fn scalar(&self) -> Option<u64> {
        self.lanes.is_none().then_some(self.scalar)
    }

    /// Changes the marks of `mask`. Gives the other `living` lanes whose value must stay.
    #[inline]
    pub(super) fn mark(&mut self, marks: Marks, mask: Mask, living: Mask) -> Mask {
        let old = self.marks;
        let kept = living & !mask & !old.undefined;
        self.marks = Marks {
            taint: if kept == 0 { marks.taint } else { marks.taint | old.taint | Taint::THREAD },
            undefined: (old.undefined & !mask) | (marks.undefined & mask),
            origin: if marks.undefined & mask != 0 { marks.origin } else { old.origin },
        };
        kept
    }

    #[inline]
    pub(super) fn set_scalar(&mut self, value: u64, marks: Marks, mask: Mask, living: Mask) {
        if self.mark(marks, mask, living) == 0 || self.scalar() == Some(value) {
            (self.scalar, self.lanes) = (value, None);
        } else {
            self.blend(mask, |_| value);
        }
    }

    #[inline]
    pub(super) fn set(&mut self, value: &Value, mask: Mask, living: Mask) {
        if value.is_uniform {
            return self.set_scalar(value.lanes[0], value.marks, mask, living);
        }
        match (self.mark(value.marks, mask, living), &mut self.lanes) {
            (0, Some(lanes)) => **lanes = value.lanes,
            (0, lanes) => *lanes = Some(Box::new(value.lanes)),
            _ => self.blend(mask, |lane| value.lanes[lane]),
        }
    }

    fn blend(&mut self, mask: Mask, value: impl Fn(usize) -> u64) {
        let held = self.lanes.get_or_insert_with(|| Box::new([self.scalar; WARP_SIZE]));
        lanes(mask).for_each(|lane| held[lane] = value(lane));
    }
}
