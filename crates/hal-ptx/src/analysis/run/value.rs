//! What a register holds for the lanes of a warp, and what is known about where that came from.

use hal_ptx_ir::ir::Site;
use hal_ptx_ir::semantics::{Mask, WARP_SIZE, lanes};

use crate::analysis::routine::Slot;

bitflags::bitflags! {
    /// What a value was computed from.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(super) struct Taint: u16 {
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
        /// A bitwise `and`, which may have aligned an address further than its variable is.
        const MASKED = 64;
        /// The size of the block.
        const SHAPE = 128;
        /// The size of the grid, which is an argument too.
        const GRID = 256;
        /// One of many flags or counters in global memory, which are all taken to start at zero.
        const FLAG = 512;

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
    /// The register that holds it has not been written, and no instruction has read it yet.
    #[default]
    Unread,
    /// This instruction read this register, which had not been written.
    Register(Site, Slot),
    /// It is the result of the load or shuffle with this index in the run's list of undefined reads.
    Read(u32),
}

/// All that is known about a value, apart from its bits.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Provenance {
    pub(super) taint: Taint,
    /// The lanes in which it is undefined, and why one of them is.
    pub(super) undefined: Mask,
    pub(super) origin: Origin,
}

impl Provenance {
    /// That of a value which is defined in all lanes.
    #[inline]
    pub(super) fn tainted(taint: Taint) -> Self {
        Self { taint, ..Self::default() }
    }

    /// That of a value which is computed from both.
    #[inline]
    pub(super) fn join(self, other: Self) -> Self {
        Self {
            taint: self.taint | other.taint,
            undefined: self.undefined | other.undefined,
            origin: if self.undefined != 0 { self.origin } else { other.origin },
        }
    }

    /// The same, but undefined only among some lanes.
    #[inline]
    pub(super) fn within(self, mask: Mask) -> Self {
        Self { undefined: self.undefined & mask, ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Value {
    pub(super) lanes: [u64; WARP_SIZE],
    /// Whether all lanes are known to be equal.
    pub(super) is_uniform: bool,
    pub(super) provenance: Provenance,
}

impl Value {
    #[inline]
    pub(super) fn uniform(bits: u64, provenance: Provenance) -> Self {
        Self { lanes: [bits; WARP_SIZE], is_uniform: true, provenance }
    }

    #[inline]
    pub(super) fn from_fn(provenance: Provenance, mut bits_of: impl FnMut(usize) -> u64) -> Self {
        let mut value = Self { lanes: [0; WARP_SIZE], is_uniform: false, provenance };
        for (lane, bits) in value.lanes.iter_mut().enumerate() {
            *bits = bits_of(lane);
        }
        value
    }

    /// A predicate that is true in the lanes of `mask`.
    pub(super) fn predicate(mask: Mask, provenance: Provenance) -> Self {
        Self::from_fn(provenance, |lane| u64::from(mask >> lane & 1))
    }

    #[inline]
    pub(super) fn taint(&self) -> Taint {
        self.provenance.taint
    }

    #[inline]
    pub(super) fn map(&self, change: impl Fn(u64) -> u64) -> Self {
        if self.is_uniform {
            Self::uniform(change(self.lanes[0]), self.provenance)
        } else {
            Self::from_fn(self.provenance, |lane| change(self.lanes[lane]))
        }
    }

    /// The lanes in which a predicate is true.
    #[inline]
    pub(super) fn true_lanes(&self) -> Mask {
        true_lanes(&self.lanes)
    }
}

#[inline]
fn true_lanes(lanes: &[u64; WARP_SIZE]) -> Mask {
    (0..WARP_SIZE).fold(0, |mask, lane| mask | (lanes[lane] as Mask & 1) << lane)
}

/// A stored value. Most are uniform or are never computed, and those take no room for lanes.
#[derive(Clone, Debug)]
pub(super) struct Register {
    /// The value of every lane, unless there are `lanes`.
    scalar: u64,
    lanes: Option<Box<[u64; WARP_SIZE]>>,
    pub(super) provenance: Provenance,
}

impl Default for Register {
    /// A register that has not been written.
    fn default() -> Self {
        let provenance = Provenance { undefined: Mask::MAX, ..Provenance::default() };
        Self { scalar: 0, lanes: None, provenance }
    }
}

impl Register {
    /// Its bits, with the provenance that they have for the reader.
    #[inline]
    pub(super) fn get(&self, provenance: Provenance) -> Value {
        match &self.lanes {
            Some(lanes) => Value { lanes: **lanes, is_uniform: false, provenance },
            None => Value::uniform(self.scalar, provenance),
        }
    }

    #[inline]
    pub(super) fn true_lanes(&self) -> Mask {
        match self.lanes() {
            Some(lanes) => true_lanes(lanes),
            None if self.scalar & 1 != 0 => Mask::MAX,
            None => 0,
        }
    }

    #[inline]
    pub(super) fn lanes(&self) -> Option<&[u64; WARP_SIZE]> {
        self.lanes.as_deref()
    }

    #[inline]
    pub(super) fn scalar(&self) -> Option<u64> {
        self.lanes.is_none().then_some(self.scalar)
    }

    /// Sets the provenance for the lanes of `mask`, and returns the other `live` lanes that hold a
    /// value. If there are any, the register now depends on the thread.
    #[inline]
    pub(super) fn set_provenance(&mut self, new: Provenance, mask: Mask, live: Mask) -> Mask {
        let old = self.provenance;
        let kept = live & !mask & !old.undefined;
        self.provenance = Provenance {
            taint: if kept == 0 { new.taint } else { new.taint | old.taint | Taint::THREAD },
            undefined: (old.undefined & !mask) | (new.undefined & mask),
            origin: if new.undefined & mask != 0 { new.origin } else { old.origin },
        };
        kept
    }

    #[inline]
    pub(super) fn set_scalar(&mut self, bits: u64, provenance: Provenance, mask: Mask, live: Mask) {
        let kept = self.set_provenance(provenance, mask, live);
        if kept == 0 || self.scalar() == Some(bits) {
            self.scalar = bits;
            self.lanes = None;
        } else {
            self.blend(mask, |_| bits);
        }
    }

    #[inline]
    pub(super) fn set(&mut self, value: &Value, mask: Mask, live: Mask) {
        if value.is_uniform {
            self.set_scalar(value.lanes[0], value.provenance, mask, live);
        } else if self.set_provenance(value.provenance, mask, live) != 0 {
            self.blend(mask, |lane| value.lanes[lane]);
        } else if let Some(lanes) = &mut self.lanes {
            **lanes = value.lanes;
        } else {
            self.lanes = Some(Box::new(value.lanes));
        }
    }

    fn blend(&mut self, mask: Mask, bits_of: impl Fn(usize) -> u64) {
        let held = self.lanes.get_or_insert_with(|| Box::new([self.scalar; WARP_SIZE]));
        for lane in lanes(mask) {
            held[lane] = bits_of(lane);
        }
    }
}
