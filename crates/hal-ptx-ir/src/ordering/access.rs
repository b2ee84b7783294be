//! Accesses to memory: what an instruction promises about one, and what is remembered of it.

use super::Tool;
use crate::ir::{Form, Modifier, Opcode};
use crate::semantics::{Mask, WARP_SIZE, first_lane, lanes};

/// What an access promises to threads that use the same memory at the same time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strength {
    /// It promises nothing, as a plain `ld` or `st` does.
    #[default]
    Weak,
    /// It is `volatile`, or bypasses the L1 cache.
    Volatile,
    /// It is `atom` or `red`, or has `.relaxed`, `.acquire` or `.release`.
    Atomic,
    /// This is atomic too, but has a kind of race of its own.
    CompareAndSwap,
}

impl Strength {
    /// The strength of a load, a store or an atomic.
    pub fn of(form: &Form) -> Self {
        if form.has(Modifier::Cas) {
            Self::CompareAndSwap
        } else if matches!(form.opcode, Opcode::Atom | Opcode::Red)
            || form.which(&[Modifier::Relaxed, Modifier::Acquire, Modifier::Release]).is_some()
        {
            Self::Atomic
        } else if ["volatile", "cg", "cv", "wt"].iter().any(|it| form.has_component(it)) {
            // Code from before the memory model bypasses the L1 cache to talk to other blocks.
            Self::Volatile
        } else {
            Self::Weak
        }
    }

    /// Whether it is anything but weak.
    #[inline]
    pub fn is_strong(self) -> bool {
        self != Self::Weak
    }

    /// Whether it is strong, and not merely `volatile`.
    #[inline]
    pub fn is_atomic(self) -> bool {
        matches!(self, Self::Atomic | Self::CompareAndSwap)
    }
}

/// Which way an instruction moves data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// `ld` or `ldu`.
    Load,
    /// `st`.
    Store,
    /// `atom`, which returns the old value.
    ReadModifyWrite,
    /// `red`, which does not. It therefore cannot acquire anything.
    Reduction,
}

impl Operation {
    /// The operation of a load, a store or an atomic.
    pub fn of(form: &Form) -> Self {
        match form.opcode {
            Opcode::St => Self::Store,
            Opcode::Atom => Self::ReadModifyWrite,
            Opcode::Red => Self::Reduction,
            _ => Self::Load,
        }
    }
}

/// The threads for which a fence orders accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// `.cta`, which reaches no other block.
    Block,
    /// Any scope that reaches other blocks.
    Device,
}

impl Scope {
    /// The scope that an instruction names.
    pub fn of(form: &Form) -> Self {
        if form.has_component("cta") { Self::Block } else { Self::Device }
    }

    /// The scope of the fence that a store or an atomic implies, if it has release semantics.
    pub fn of_release(form: &Form) -> Option<Self> {
        let writes = matches!(form.opcode, Opcode::St | Opcode::Atom | Opcode::Red);
        let releases = form.has(Modifier::Release) || form.has(Modifier::AcqRel);
        (writes && releases).then(|| Self::of(form))
    }
}

/// One instruction's access, by some lanes of a warp.
#[derive(Clone, Copy, Debug)]
pub struct Access<'a, T: Tool> {
    /// The warp's index in its block.
    pub warp: usize,
    /// The lanes that make the access.
    pub lanes: Mask,
    /// A lane's address is this plus its offset. The sum may wrap.
    pub base: u64,
    /// Each lane's offset from `base`.
    pub offsets: &'a [u64; WARP_SIZE],
    /// How many bytes each lane accesses. Its address is aligned to that, or at least to a word.
    pub bytes: u32,
    /// What the instruction promises.
    pub strength: Strength,
    /// The instruction.
    pub site: T::Site,
    /// What the tool wants back with any race that this is in.
    pub data: T::AccessData,
}

impl<T: Tool> Access<'_, T> {
    #[inline(always)]
    pub(super) fn address(&self, lane: usize) -> u64 {
        self.base.wrapping_add(self.offsets[lane])
    }

    /// Whether the lanes use more than one address.
    pub(super) fn is_indexed(&self) -> bool {
        let first = self.offsets[first_lane(self.lanes)];
        lanes(self.lanes).any(|lane| self.offsets[lane] != first)
    }

    /// The stamp of lane 0.
    #[inline(always)]
    pub(super) fn stamp(&self, block: u32, time: u32) -> Stamp<T> {
        Stamp {
            block,
            time,
            site: self.site,
            data: self.data,
            thread: (self.warp * WARP_SIZE) as u16,
            strength: self.strength,
            marks: WriteMarks::empty(),
        }
    }
}

bitflags::bitflags! {
    /// What is particular about a write.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(super) struct WriteMarks: u8 {
        /// The tool knew the value that it stored.
        const HAS_VALUE = 1;
        /// It stored the value that was there already, and so did not need to be ordered.
        const REDUNDANT = 2;
        /// It is an asynchronous copy that no thread has waited for.
        const IN_FLIGHT = 4;
        /// It is an asynchronous copy that some thread has waited for.
        const LANDED = 8;
    }
}

/// What shadow memory keeps of one thread's access. The default, at time 0, stands for none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stamp<T: Tool> {
    /// The id of the thread's block.
    pub block: u32,
    /// That block's time at the access.
    pub time: u32,
    /// The instruction.
    pub site: T::Site,
    /// What the tool gave with the access.
    pub data: T::AccessData,
    /// The thread's index in its block.
    pub thread: u16,
    /// What the instruction promised.
    pub strength: Strength,
    pub(super) marks: WriteMarks,
}

impl<T: Tool> Stamp<T> {
    /// Whether it is an asynchronous copy that no thread has waited for.
    #[inline(always)]
    pub fn is_in_flight(&self) -> bool {
        self.marks.contains(WriteMarks::IN_FLIGHT)
    }

    /// Whether it is an asynchronous copy that some thread has waited for.
    #[inline(always)]
    pub fn is_landed_copy(&self) -> bool {
        self.marks.contains(WriteMarks::LANDED)
    }

    /// Whether one warp of one block made both accesses.
    #[inline(always)]
    pub fn is_in_same_warp(&self, other: &Self) -> bool {
        self.block == other.block && self.warp() == other.warp()
    }

    #[inline(always)]
    pub(super) fn warp(&self) -> usize {
        usize::from(self.thread) / WARP_SIZE
    }

    /// The thread's index in its warp.
    #[inline(always)]
    pub fn lane(&self) -> usize {
        usize::from(self.thread) % WARP_SIZE
    }

    /// The stamp of another lane, given that of lane 0.
    #[inline(always)]
    pub(super) fn for_lane(&self, lane: usize) -> Self {
        Self { thread: self.thread + lane as u16, ..*self }
    }
}
