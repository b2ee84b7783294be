//! A backend's memory, with what core tracks about it.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use super::latch::{Latch, Latched};
use super::uses::Stamp;
use super::{Ticket, Uses};
use crate::contract::error::bail;
use crate::driver::{Command, Image, Memory, MemoryTraits, Region};
use crate::{
    BufferDesc, BufferInfo, BufferProperties, BufferUsage, ImageDesc, MemoryDomain, Result,
};

pub(crate) struct Allocation {
    pub(crate) memory: Arc<dyn Memory>,
    pub(crate) traits: MemoryTraits,
    /// The size that users see. An image is ordered by its levels, so for one it is their number.
    pub(crate) bytes: u64,
    state: Latch<State>,
    _tickets: [Ticket; 2],
}

pub(super) struct State {
    pub(super) uses: Uses,
    /// The mapped ranges, and whether each is writable.
    maps: Vec<(Range<u64>, bool)>,
    /// The contents stand for zeros but have not been cleared. Clearing at first use saves it where
    /// that use overwrites everything, and ties the buffer to no queue.
    pub(super) owes_zeros: bool,
    /// The batch that last took a reference, so that a batch takes just one.
    pub(super) kept_by: u64,
    streak: Streak,
}

/// Uses of a whole allocation by the one lane that has used it, which `uses` does not have yet.
#[derive(Default)]
struct Streak {
    /// The open batch that may add to it: it keeps the allocation, which is not mapped and owes no zeros.
    /// No batch is zero.
    batch: u64,
    stamp: Stamp,
}

/// An image in the place of a buffer's memory. No driver is given it.
struct ImageMemory(Arc<dyn Image>, BufferInfo);

// SAFETY: it offers no way to reach a byte.
unsafe impl Memory for ImageMemory {
    fn info(&self) -> BufferInfo {
        self.1
    }

    fn traits(&self) -> MemoryTraits {
        self.0.traits() & (MemoryTraits::INDIVISIBLE | MemoryTraits::EXCLUSIVE)
    }
}

impl Allocation {
    pub(crate) fn of_image(
        image: Arc<dyn Image>,
        desc: &ImageDesc,
        tickets: [Ticket; 2],
    ) -> Result<Self> {
        let whole = BufferDesc::new(desc.bytes(), 1, MemoryDomain::Device, BufferUsage::all())?;
        let place = BufferProperties::DEVICE_LOCAL | BufferProperties::DIRECT_BINDING;
        let memory = ImageMemory(image, BufferInfo::new(whole, whole.bytes(), 1, place)?);
        Ok(Self::new(Arc::new(memory), desc.levels.into(), true, tickets))
    }

    /// The command that makes all of it zeros.
    pub(super) fn clearing(&self) -> Command<'_> {
        match (&*self.memory as &dyn Any).downcast_ref() {
            Some(ImageMemory(image, _)) => Command::ClearImage(image),
            None => Command::Fill(self.whole(), 0),
        }
    }

    pub(crate) fn new(
        memory: Arc<dyn Memory>,
        bytes: u64,
        owes_zeros: bool,
        tickets: [Ticket; 2],
    ) -> Self {
        let uses = Uses::new(bytes);
        let state = Latch::new(State {
            uses,
            maps: Vec::new(),
            owes_zeros,
            kept_by: 0,
            streak: Streak::default(),
        });
        Self { traits: memory.traits(), memory, bytes, state, _tickets: tickets }
    }

    /// Ends a streak, so that the state is complete and may be changed.
    pub(super) fn lock(&self) -> Latched<'_, State> {
        let mut state = self.state.lock();
        if std::mem::take(&mut state.streak.batch) != 0 {
            let stamp = state.streak.stamp;
            state.uses.record_whole(stamp);
        }
        state
    }

    /// Stamps a use of all of it, if `batch` has a streak, and returns the tick that the use must follow.
    #[inline(always)]
    pub(super) fn extend_streak(&self, batch: u64, write: bool, tick: u64) -> Option<u64> {
        let Streak { batch: owner, stamp } = &mut self.state.lock().streak;
        (*owner == batch).then(|| stamp.take(write, tick))
    }

    /// The size asked of the driver: whole words, so that one fill clears it.
    pub(crate) fn padded(bytes: u64) -> u64 {
        bytes.saturating_add(3) & !3
    }

    pub(crate) fn whole(&self) -> Region<'_> {
        // Adopted memory has no padding.
        let bytes = Self::padded(self.bytes).min(self.memory.info().allocation_bytes());
        Region { memory: &self.memory, offset: 0, bytes }
    }
}

/// One command's use of a nonempty range.
#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    pub(crate) allocation: &'a Arc<Allocation>,
    pub(crate) offset: u64,
    pub(crate) bytes: u64,
    pub(crate) write: bool,
    /// Every byte is replaced. Only a command's last access may say so.
    pub(crate) overwrites: bool,
    /// It serves the map that holds the range, so that map is no conflict.
    pub(crate) for_map: bool,
}

impl<'a> Access<'a> {
    #[inline]
    pub(crate) fn new(allocation: &'a Arc<Allocation>, range: Range<u64>, write: bool) -> Self {
        let (offset, bytes) = (range.start, range.end - range.start);
        Self { allocation, offset, bytes, write, overwrites: false, for_map: false }
    }

    #[inline]
    pub(crate) fn range(&self) -> Range<u64> {
        self.offset..self.offset + self.bytes
    }

    #[inline]
    pub(crate) fn region(&self) -> Region<'a> {
        Region { memory: &self.allocation.memory, offset: self.offset, bytes: self.bytes }
    }

    /// `bytes` of the range, starting `offset` into it.
    pub(crate) fn part(&self, offset: u64, bytes: u64) -> Self {
        Self { offset: self.offset + offset, bytes, ..*self }
    }

    #[inline]
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        Arc::ptr_eq(self.allocation, other.allocation) && overlap(&self.range(), &other.range())
    }

    pub(super) fn overwrites_allocation(&self) -> bool {
        self.overwrites && self.bytes == self.allocation.bytes
    }
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

impl State {
    pub(super) fn start_streak(&mut self, batch: u64, lane: u32) {
        if let Some(stamp) =
            self.uses.only_stamp().filter(|it| it.lane == lane && self.maps.is_empty())
        {
            self.streak = Streak { batch, stamp };
        }
    }

    /// The range and mode that an access is ordered by, which may be more than it asks for.
    #[inline]
    pub(super) fn footprint(&self, access: &Access<'_>) -> (Range<u64>, bool) {
        let allocation = access.allocation;
        if self.owes_zeros || allocation.traits.contains(MemoryTraits::EXCLUSIVE) {
            (0..allocation.bytes, true)
        } else if allocation.traits.contains(MemoryTraits::INDIVISIBLE) {
            (0..allocation.bytes, access.write)
        } else {
            (access.range(), access.write)
        }
    }

    #[inline]
    pub(super) fn check_unmapped(&self, access: &Access<'_>) -> Result<()> {
        for (range, writable) in &self.maps {
            if !access.for_map && (*writable || access.write) && overlap(range, &access.range()) {
                bail!(Busy, "bytes {range:?} of the buffer are mapped; drop the guard first");
            }
        }
        Ok(())
    }
}

/// Holds a range for the host: until it is dropped, whatever conflicts gives `Busy`.
pub(crate) struct MapClaim {
    allocation: Arc<Allocation>,
    entry: (Range<u64>, bool),
}

impl MapClaim {
    pub(crate) fn new(access: &Access<'_>) -> Result<Self> {
        let mut state = access.allocation.lock();
        state.check_unmapped(access)?;
        let entry = (access.range(), access.write);
        state.maps.push(entry.clone());
        Ok(Self { allocation: access.allocation.clone(), entry })
    }

    pub(crate) fn access(&self) -> Access<'_> {
        let (range, write) = self.entry.clone();
        Access { for_map: true, ..Access::new(&self.allocation, range, write) }
    }
}

impl Drop for MapClaim {
    fn drop(&mut self) {
        let maps = &mut self.allocation.lock().maps;
        if let Some(index) = maps.iter().position(|entry| *entry == self.entry) {
            maps.swap_remove(index);
        }
    }
}
