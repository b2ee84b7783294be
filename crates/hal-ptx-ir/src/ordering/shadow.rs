//! Shadow memory: a cell for each word that has been accessed.

use foldhash::HashMap;

use super::Tool;
use super::access::{Access, Marks, Stamp};
use crate::semantics::{Mask, WARP_SIZE, first_lane};

/// A cell starts as a word, which has 2² bytes.
const WORD_SHIFT: u32 = 2;
const PAGE_SHIFT: u32 = 12;
const SPARSE_PAGE_SHIFT: u32 = 7;

/// The reads or the writes of a cell.
///
/// Two stamps find most races, because any thread differs from one of two threads.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct History<T: Tool> {
    pub(super) latest: Stamp<T>,
    /// The earlier access that is likeliest to race with an access that `latest` does not.
    pub(super) runner_up: Stamp<T>,
}

impl<T: Tool> History<T> {
    /// Adds an access. `can_race` says whether an earlier one is still worth keeping.
    #[inline(always)]
    pub(super) fn push(&mut self, stamp: Stamp<T>, can_race: impl Fn(&Stamp<T>) -> bool) {
        // The further apart two threads are, the less can order them. Before that comes a weak
        // access under a strong one, since the next strong access races only with the former.
        let rank = |earlier: &Stamp<T>| {
            let differing_bits = usize::from(earlier.thread ^ stamp.thread);
            let distance = if earlier.cluster == stamp.cluster {
                u8::from(differing_bits != 0) + u8::from(differing_bits >= WARP_SIZE)
            } else {
                3
            };
            let is_weaker = stamp.strength.is_strong() && !earlier.strength.is_strong();
            4 * u8::from(is_weaker) + distance
        };
        if can_race(&self.latest) {
            let rank_to_beat = if can_race(&self.runner_up) { rank(&self.runner_up) } else { 0 };
            if rank(&self.latest) >= rank_to_beat.max(1) {
                self.runner_up = self.latest;
            }
        }
        self.latest = stamp;
    }
}

/// What is remembered of a word, or of a part of one where accesses are narrower.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cell<T: Tool> {
    pub(super) writes: History<T>,
    pub(super) reads: History<T>,
    /// What the latest write stored, if the tool knew.
    pub(super) value: u32,
    /// The lanes of the latest writer's warp that have stored that value.
    pub(super) writers: Mask,
    /// What the tool knows about the value.
    pub data: T::CellData,
}

impl<T: Tool> Cell<T> {
    /// Whether a cluster has written it. Cells of shared memory are reused from one to the next.
    #[inline(always)]
    pub fn is_written_by(&self, cluster: u32) -> bool {
        self.writes.latest.cluster == cluster && self.writes.latest.time != 0
    }

    /// Whether a cluster has read it.
    pub fn is_read_by(&self, cluster: u32) -> bool {
        self.reads.latest.cluster == cluster && self.reads.latest.time != 0
    }

    /// If a copy to it is in flight, makes that a store by `waiter` at this time, and returns true.
    pub(super) fn land(&mut self, waiter: usize, time: u32) -> bool {
        let stamp = &mut self.writes.latest;
        if !stamp.is_in_flight() {
            return false;
        }
        if stamp.warp() != waiter / WARP_SIZE {
            self.writers = 0;
        }
        stamp.thread = waiter as u16;
        stamp.time = time;
        stamp.marks = (stamp.marks & (Marks::HAS_VALUE | Marks::ASYNC_PROXY)) | Marks::LANDED;
        true
    }

    /// Makes the reduction that `now` names one that `waiter` has made at that stamp's time.
    /// A reduction is never in flight, since others may go to the same cell meanwhile.
    pub(super) fn land_reduction(&mut self, now: &Stamp<T>, waiter: usize) {
        for stamp in [&mut self.writes.latest, &mut self.writes.runner_up] {
            let is_own = stamp.cluster == now.cluster && stamp.thread == now.thread;
            if is_own && stamp.site == now.site && stamp.strength.is_atomic() {
                stamp.thread = waiter as u16;
                stamp.time = now.time;
            }
        }
    }

    /// Whether a cluster has written a defined value to it, which is no longer in flight.
    #[inline(always)]
    pub(super) fn is_clean(&self, cluster: u32) -> bool {
        self.is_written_by(cluster)
            && !self.writes.latest.is_in_flight()
            && T::is_defined(&self.data)
    }
}

/// The cells that one lane accesses.
#[derive(Clone, Copy, Debug)]
pub struct Span<'a, T: Tool> {
    pub(super) cells: &'a [Cell<T>],
    pub(super) cell_bits: u32,
    pub(super) cluster: u32,
}

impl<'a, T: Tool> Span<'a, T> {
    /// The tool's data for each cell, or `None` for one that this cluster has not written.
    #[inline(always)]
    pub fn data(self) -> impl Iterator<Item = Option<&'a T::CellData>> {
        self.cells.iter().map(move |cell| cell.is_written_by(self.cluster).then_some(&cell.data))
    }

    /// The same for a cell that any cluster has written, as global memory keeps those.
    pub fn lasting_data(self) -> impl Iterator<Item = Option<&'a T::CellData>> {
        self.cells.iter().map(|cell| (cell.writes.latest.time != 0).then_some(&cell.data))
    }

    /// The first eight bytes that the cells hold.
    #[inline]
    pub fn value(self) -> u64 {
        let mut value = 0;
        let mut shift = 0;
        for cell in self.cells {
            value |= u64::from(cell.value).checked_shl(shift).unwrap_or(0);
            shift += self.cell_bits;
        }
        value
    }
}

/// Neighbouring cells of one size. An access that is narrower than they are splits them all.
#[derive(Debug)]
pub(super) struct Page<T: Tool> {
    pub(super) cells: Vec<Cell<T>>,
    /// The base-2 logarithm of a cell's bytes.
    cell_shift: u32,
}

impl<T: Tool> Page<T> {
    fn new(words: usize) -> Self {
        Self { cells: [Cell::default()].repeat(words), cell_shift: WORD_SHIFT }
    }

    #[inline(always)]
    pub(super) fn cell_bytes(&self) -> u32 {
        1 << self.cell_shift
    }

    /// Whether it has cells for so many bytes at an offset, and they are narrow enough.
    #[inline(always)]
    fn fits(&self, offset: u64, bytes: u32) -> bool {
        let end = (offset + u64::from(bytes)) >> self.cell_shift;
        bytes & (self.cell_bytes() - 1) == 0 && end <= self.cells.len() as u64
    }

    /// Splits and adds cells, so that accesses of `bytes` fit up to the offset `end`.
    #[inline(never)]
    pub(super) fn reserve(&mut self, bytes: u32, end: u64) {
        while !bytes.is_multiple_of(self.cell_bytes()) {
            self.split();
        }
        let needed = end.div_ceil(self.cell_bytes().into()) as usize;
        if needed > self.cells.len() {
            self.cells.resize(needed, Cell::default());
        }
    }

    #[cold]
    fn split(&mut self) {
        self.cell_shift -= 1;
        let bits = 8 * self.cell_bytes();
        let halves = |cell: &Cell<T>| {
            let low = cell.value & ((1 << bits) - 1);
            let high = cell.value >> bits;
            [low, high].map(|value| Cell { value, ..*cell })
        };
        self.cells = self.cells.iter().flat_map(halves).collect();
    }
}

/// The cells of one address space.
#[derive(Debug)]
pub(super) struct Shadow<T: Tool> {
    /// The base-2 logarithm of the bytes that a page spans. No access crosses into the next page.
    page_shift: u32,
    /// Page 0 is always the first.
    pages: Vec<Page<T>>,
    /// The index of each later page, by its number.
    indices: HashMap<u64, usize>,
    /// The number and the index of the page that was used last. The next lane nearly always uses it too.
    last_used: (u64, usize),
}

impl<T: Tool> Shadow<T> {
    /// A shadow for scattered addresses, which takes memory a page at a time.
    pub(super) fn paged() -> Self {
        Self::new(PAGE_SHIFT)
    }

    /// The same with small pages, for accesses of at most 128 bytes that have few neighbours.
    pub(super) fn sparse() -> Self {
        Self::new(SPARSE_PAGE_SHIFT)
    }

    /// A shadow for small addresses and accesses of any size. Its one page grows as it is used.
    pub(super) fn contiguous() -> Self {
        Self::new(u32::BITS)
    }

    fn new(page_shift: u32) -> Self {
        Self {
            page_shift,
            pages: vec![Page::new(0)],
            indices: HashMap::default(),
            last_used: (0, 0),
        }
    }

    pub(super) fn page_count(&self) -> usize {
        self.pages.len()
    }

    pub(super) fn first_page(&self) -> &Page<T> {
        &self.pages[0]
    }

    pub(super) fn first_page_mut(&mut self) -> &mut Page<T> {
        &mut self.pages[0]
    }

    #[inline(never)]
    fn find_page(&mut self, number: u64) -> usize {
        if number == 0 {
            return 0;
        }
        *self.indices.entry(number).or_insert_with(|| {
            self.pages.push(Page::new(1 << (self.page_shift.min(PAGE_SHIFT) - WORD_SHIFT)));
            self.pages.len() - 1
        })
    }

    /// The page of an address, and the offset in it.
    #[inline(always)]
    fn locate(&mut self, address: u64) -> (&mut Page<T>, u64) {
        let number = address >> self.page_shift;
        if number != self.last_used.0 {
            self.last_used = (number, self.find_page(number));
        }
        (&mut self.pages[self.last_used.1], address - (number << self.page_shift))
    }

    /// The cells of so many bytes at an address, which are made if need be, and the bits of each.
    #[inline(always)]
    pub(super) fn cells(&mut self, address: u64, bytes: u32) -> (&mut [Cell<T>], u32) {
        let (page, offset) = self.locate(address);
        if !page.fits(offset, bytes) {
            page.reserve(bytes, offset + u64::from(bytes));
        }
        let cell_bits = 8 * page.cell_bytes();
        let cells = &mut page.cells[(offset >> page.cell_shift) as usize..];
        (&mut cells[..(bytes >> page.cell_shift) as usize], cell_bits)
    }

    /// Calls `visit` with the address, the cell and the bytes of each cell in a range of any length.
    #[inline]
    pub(super) fn for_each_cell(
        &mut self,
        mut address: u64,
        bytes: u32,
        mut visit: impl FnMut(u64, &mut Cell<T>, u32),
    ) {
        let end = address + u64::from(bytes);
        while address < end {
            let page_end = ((address >> self.page_shift) + 1) << self.page_shift;
            let (cells, cell_bits) = self.cells(address, (end.min(page_end) - address) as u32);
            for cell in cells {
                visit(address, cell, cell_bits / 8);
                address += u64::from(cell_bits / 8);
            }
        }
    }

    /// Calls `visit` with each lane of an access, its cells, and the bits of each cell.
    ///
    /// This is the hottest loop of both tools. So it looks a page up once for all the lanes that follow
    /// each other in it, and is compiled apart for an access that is one whole cell.
    #[inline(always)]
    pub(super) fn for_each_lane(
        &mut self,
        access: &Access<'_, T>,
        mut visit: impl FnMut(usize, &mut [Cell<T>], u32),
    ) {
        let mut remaining = access.lanes;
        while remaining != 0 {
            let address = access.address(first_lane(remaining));
            let (page, offset) = self.locate(address);
            if !page.fits(offset, access.bytes) {
                page.reserve(access.bytes, offset + u64::from(access.bytes));
            }
            let base = access.base.wrapping_sub(address - offset);
            let mut visit_lanes_in_page = {
                let cells = &mut page.cells[..];
                #[inline(always)]
                |cell_shift: u32, count: usize| {
                    while remaining != 0 {
                        let lane = first_lane(remaining);
                        let index = base.wrapping_add(access.offsets[lane]) >> cell_shift;
                        let from_index =
                            usize::try_from(index).ok().and_then(|it| cells.get_mut(it..));
                        let Some(span) = from_index.and_then(|it| it.get_mut(..count)) else {
                            break;
                        };
                        visit(lane, span, 8 << cell_shift);
                        remaining &= remaining - 1;
                    }
                }
            };
            if access.bytes == 4 && page.cell_shift == WORD_SHIFT {
                visit_lanes_in_page(WORD_SHIFT, 1);
            } else {
                visit_lanes_in_page(page.cell_shift, (access.bytes >> page.cell_shift) as usize);
            }
        }
    }

    /// The cells of so many bytes at an address, unless some would have to be made or split.
    #[inline(always)]
    pub(super) fn existing_cells(&mut self, address: u64, bytes: u32) -> Option<&[Cell<T>]> {
        let (page, offset) = self.locate(address);
        if bytes & (page.cell_bytes() - 1) != 0 {
            return None;
        }
        let first = (offset >> page.cell_shift) as usize;
        page.cells.get(first..first + (bytes >> page.cell_shift) as usize)
    }
}
