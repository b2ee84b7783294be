//! What is remembered of each word of memory that a launch touches.

use foldhash::HashMap;
use hal_ptx_ir::semantics::{Mask, WARP_SIZE};

use super::Origin;
use crate::decode::op::Strength;

const PAGE_BITS: u32 = 12;

/// One access. One at time 0 never happened.
#[derive(Clone, Copy, Default)]
pub(super) struct Stamp {
    pub(super) block: u32,
    pub(super) time: u32,
    pub(super) pc: u32,
    pub(super) thread: u16,
    pub(super) strength: Strength,
    /// Whether a strong read of this write learns of all that came before a fence.
    pub(super) publishes: bool,
}

impl Stamp {
    #[inline(always)]
    pub(super) fn warp(&self) -> (u32, usize) {
        (self.block, usize::from(self.thread) / WARP_SIZE)
    }

    /// The further apart two threads are, the less can order them.
    #[inline(always)]
    fn distance(&self, other: &Self) -> u8 {
        match () {
            () if self.block != other.block => 3,
            () if self.warp() != other.warp() => 2,
            () => u8::from(self.thread != other.thread),
        }
    }
}

/// The latest access of a kind, and the earlier one that is likeliest to be in a race with the next.
#[derive(Clone, Copy, Default)]
pub(super) struct Recent(pub(super) [Stamp; 2]);

impl Recent {
    /// `matters` is whether an access may yet be found to race.
    #[inline(always)]
    pub(super) fn add(&mut self, stamp: Stamp, matters: impl Fn(&Stamp) -> bool) {
        let [latest, other] = &mut self.0;
        // A strong access races with a plain one, and not with another strong one.
        let is_weaker = |it: &Stamp| stamp.strength.is_strong() && !it.strength.is_strong();
        let rank = |it: &Stamp| {
            if matters(it) { 4 * u8::from(is_weaker(it)) + it.distance(&stamp) } else { 0 }
        };
        if rank(latest) > rank(other) {
            *other = *latest;
        }
        *latest = stamp;
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    pub(super) writes: Recent,
    pub(super) reads: Recent,
    /// What the latest write stored, and the lanes of its warp that stored the same.
    pub(super) value: u32,
    pub(super) writers: Mask,
    pub(super) origin: Origin,
}

impl Cell {
    /// Of shared memory, which each block finds unwritten.
    #[inline(always)]
    pub(super) fn origin_in(&self, block: u32) -> Origin {
        let latest = &self.writes.0[0];
        if latest.block == block && latest.time != 0 { self.origin } else { Origin::UNWRITTEN }
    }
}

/// A cell is four bytes, until a narrower access splits all those of its page.
struct Page {
    cells: Vec<Cell>,
    cell_bits: u32,
}

impl Page {
    #[cold]
    fn split(&mut self) {
        self.cell_bits -= 1;
        let bits = 8 << self.cell_bits;
        let halves = |cell: &Cell| {
            [cell.value & ((1 << bits) - 1), cell.value >> bits]
                .map(|value| Cell { value, ..*cell })
        };
        self.cells = self.cells.iter().flat_map(halves).collect();
    }
}

#[derive(Default)]
pub(super) struct Shadow {
    pages: Vec<Page>,
    indices: HashMap<u64, usize>,
    /// The last page that was used: its number, and its index.
    last: Option<(u64, usize)>,
}

impl Shadow {
    #[inline(never)]
    fn find(&mut self, number: u64) -> usize {
        let index = *self.indices.entry(number).or_insert_with(|| {
            self.pages
                .push(Page { cells: vec![Cell::default(); 1 << (PAGE_BITS - 2)], cell_bits: 2 });
            self.pages.len() - 1
        });
        self.last.insert((number, index)).1
    }

    /// The cells of an aligned access.
    #[inline(always)]
    pub(super) fn cells(&mut self, address: u64, bytes: u32) -> &mut [Cell] {
        let index = match self.last {
            Some((number, index)) if number == address >> PAGE_BITS => index,
            _ => self.find(address >> PAGE_BITS),
        };
        let page = &mut self.pages[index];
        while bytes < 1 << page.cell_bits {
            page.split();
        }
        let start = (address % (1 << PAGE_BITS)) >> page.cell_bits;
        &mut page.cells[start as usize..][..(bytes >> page.cell_bits) as usize]
    }
}
