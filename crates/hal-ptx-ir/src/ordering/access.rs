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

/// The threads for which a fence orders accesses, or with which an access is atomic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// `.cta`, which reaches no other block.
    Block,
    /// `.cluster`.
    Cluster,
    /// Any scope that reaches all the blocks of a launch.
    Device,
}

impl Scope {
    /// The scope that an instruction names.
    pub fn of(form: &Form) -> Self {
        if form.has_component("cta") {
            Self::Block
        } else if form.has_component("cluster") {
            Self::Cluster
        } else {
            Self::Device
        }
    }
}

/// All that an instruction says about its access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Promise {
    /// What it promises to threads that use the same memory at the same time.
    pub strength: Strength,
    pub(super) marks: Marks,
}

impl Promise {
    /// That of a plain `ld` or `st`.
    pub const WEAK: Self = Self { strength: Strength::Weak, marks: Marks::empty() };
    /// That of a bulk copy or a `wgmma`.
    pub const ASYNC: Self = Self { strength: Strength::Weak, marks: Marks::ASYNC_PROXY };

    /// The promise of a load, a store or an atomic.
    pub fn of(form: &Form) -> Self {
        let mut marks = match Scope::of(form) {
            Scope::Block => Marks::BLOCK_SCOPE,
            Scope::Cluster => Marks::CLUSTER_SCOPE,
            Scope::Device => Marks::empty(),
        };
        marks.set(Marks::NON_COHERENT, form.has_component("nc") || form.opcode == Opcode::Ldu);
        Self { strength: Strength::of(form), marks }
    }

    /// The same promise with another strength.
    #[must_use]
    pub fn with_strength(self, strength: Strength) -> Self {
        Self { strength, ..self }
    }

    /// Whether the kernel promises that nothing in the launch writes what it reads.
    #[inline]
    pub fn is_non_coherent(self) -> bool {
        self.marks.contains(Marks::NON_COHERENT)
    }

    /// The threads with which it is atomic, if it is atomic at all.
    #[inline]
    pub fn scope(self) -> Scope {
        self.marks.scope()
    }
}

/// One instruction's access, by some lanes of a warp.
#[derive(Clone, Copy, Debug)]
pub struct Access<'a, T: Tool> {
    /// The warp's index in its cluster.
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
    pub promise: Promise,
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
    pub(super) fn stamp(&self, cluster: u32, time: u32) -> Stamp<T> {
        Stamp {
            cluster,
            time,
            site: self.site,
            data: self.data,
            thread: (self.warp * WARP_SIZE) as u16,
            strength: self.promise.strength,
            marks: self.promise.marks,
        }
    }
}

bitflags::bitflags! {
    /// What is particular about an access.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(super) struct Marks: u8 {
        /// The tool knew the value that it stored.
        const HAS_VALUE = 1;
        /// It stored the value that was there already, and so did not need to be ordered.
        const REDUNDANT = 2;
        /// It is an asynchronous copy that no thread has waited for.
        const IN_FLIGHT = 4;
        /// It is an asynchronous copy that some thread has waited for.
        const LANDED = 8;
        /// Its scope is narrower than the device.
        const BLOCK_SCOPE = 16;
        const CLUSTER_SCOPE = 32;
        /// It is a load with `.nc`.
        const NON_COHERENT = 64;
        const ASYNC_PROXY = 128;
    }
}

impl Marks {
    #[inline(always)]
    pub(super) fn scope(self) -> Scope {
        if self.contains(Self::BLOCK_SCOPE) {
            Scope::Block
        } else if self.contains(Self::CLUSTER_SCOPE) {
            Scope::Cluster
        } else {
            Scope::Device
        }
    }
}

/// What shadow memory keeps of one thread's access. The default, at time 0, stands for none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stamp<T: Tool> {
    /// The id of the thread's cluster.
    pub cluster: u32,
    /// That cluster's time at the access.
    pub time: u32,
    /// The instruction.
    pub site: T::Site,
    /// What the tool gave with the access.
    pub data: T::AccessData,
    /// The thread's index in its cluster.
    pub thread: u16,
    /// What the instruction promised.
    pub strength: Strength,
    pub(super) marks: Marks,
}

impl<T: Tool> Stamp<T> {
    /// Whether it is an asynchronous copy that no thread has waited for.
    #[inline(always)]
    pub fn is_in_flight(&self) -> bool {
        self.marks.contains(Marks::IN_FLIGHT)
    }

    /// Whether it is an asynchronous copy that some thread has waited for.
    #[inline(always)]
    pub fn is_landed_copy(&self) -> bool {
        self.marks.contains(Marks::LANDED)
    }

    /// What it did, in the words of a message.
    pub fn verb(&self, writes: bool) -> &'static str {
        match (writes, self.strength.is_atomic()) {
            (true, _) if self.is_in_flight() || self.is_landed_copy() => "starts a copy to",
            (true, true) => "atomically writes",
            (true, false) => "writes",
            (false, _) if self.marks.contains(Marks::ASYNC_PROXY) => "asynchronously reads",
            (false, true) => "atomically reads",
            (false, false) => "reads",
        }
    }

    /// Whether one warp made both accesses.
    #[inline(always)]
    pub fn is_in_same_warp(&self, other: &Self) -> bool {
        self.cluster == other.cluster && self.warp() == other.warp()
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
