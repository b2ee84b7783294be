//! What is remembered about each word or byte of a shared variable.

use hal_ptx_ir::ir::Site;

use super::value::{Mask, Origin, Taint, WARP_SIZE, lanes};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Strength {
    #[default]
    Plain,
    Volatile,
    Atomic,
}

/// One access. One at time 0 never happened.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Stamp {
    pub(super) time: u32,
    pub(super) site: Site,
    pub(super) thread: u16,
    pub(super) strength: Strength,
    /// Of its address, and `THREAD` if inputs chose the thread.
    pub(super) doubt: Taint,
    /// Whether its address depends on the thread.
    pub(super) is_indexed: bool,
    /// Whether it is an asynchronous copy that has been waited for.
    pub(super) is_copy: bool,
}

/// The latest access of a kind, and one before it by another thread: any thread differs from one
/// of the two.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Recent(pub(super) [Stamp; 2]);

impl Recent {
    /// `floor` is the time before which all is ordered.
    #[inline]
    pub(super) fn add(&mut self, stamp: Stamp, floor: u32) {
        let [latest, other] = &mut self.0;
        let warp = |stamp: &Stamp| usize::from(stamp.thread) / WARP_SIZE;
        // A thread of another warp is the better witness, as less can order it.
        let keeps_other =
            other.time >= floor && warp(other) != warp(&stamp) && warp(latest) == warp(&stamp);
        if latest.thread != stamp.thread && !keeps_other {
            *other = *latest;
        }
        *latest = stamp;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum State {
    #[default]
    Unwritten,
    Written,
    /// Several threads have stored this same value.
    Agreed,
    /// A copy into it has not been waited for.
    InFlight,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cell {
    pub(super) value: u32,
    pub(super) taint: Taint,
    pub(super) state: State,
    /// Where the value came from, if it is undefined.
    pub(super) undefined: Option<Origin>,
    pub(super) writes: Recent,
    pub(super) reads: Recent,
}

/// It grows as it is used. A cell is four bytes, until a narrower access splits them all.
#[derive(Default)]
pub(super) struct Shadow {
    pub(super) cells: Vec<Cell>,
    /// How often the cells have been halved.
    splits: u32,
    /// When it was last written.
    pub(super) last_write: u32,
    /// Reads that the cells do not know of yet. Most are ordered before the next write, and are
    /// never entered.
    skims: Vec<Skim>,
}

/// A warp's read that has been found harmless so far.
pub(super) struct Skim {
    /// That of lane 0.
    pub(super) stamp: Stamp,
    pub(super) mask: Mask,
    pub(super) bytes: u32,
    pub(super) offsets: [u32; WARP_SIZE],
}

impl Shadow {
    pub(super) fn cell_bytes(&self) -> u32 {
        4 >> self.splits
    }

    pub(super) fn is_written(&self) -> bool {
        self.cells.iter().any(|cell| cell.state != State::Unwritten)
    }

    /// Notes a read without its values, if all that it reads is settled and defined.
    #[inline]
    pub(super) fn skim(&mut self, skim: Skim, floor: u32) -> bool {
        let (shift, bytes) = (2 - self.splits, skim.bytes as usize);
        let is_sound = |lane: usize| {
            let offset = skim.offsets[lane] as usize;
            let cells = self.cells.get(offset >> shift..(offset + bytes) >> shift);
            cells.is_some_and(|cells| {
                cells.iter().all(|cell| {
                    matches!(cell.state, State::Written | State::Agreed) && cell.undefined.is_none()
                })
            })
        };
        let is_harmless = self.last_write < floor
            && skim.bytes.is_multiple_of(self.cell_bytes())
            && lanes(skim.mask).all(is_sound);
        if is_harmless {
            if self.skims.last().is_some_and(|last| last.stamp.time < floor) {
                self.skims.clear();
            }
            self.skims.push(skim);
        }
        is_harmless
    }

    /// Enters the reads that a write could still race with.
    pub(super) fn enter_skims(&mut self, floor: u32) {
        let mut skims = std::mem::take(&mut self.skims);
        for Skim { stamp, mask, bytes, offsets } in
            skims.drain(..).filter(|skim| skim.stamp.time >= floor)
        {
            for lane in lanes(mask) {
                let stamp = Stamp { thread: stamp.thread + lane as u16, ..stamp };
                self.span(offsets[lane].into(), bytes.into())
                    .iter_mut()
                    .for_each(|cell| cell.reads.add(stamp, floor));
            }
        }
        self.skims = skims;
    }

    /// Makes room for accesses of `bytes` up to `end`. Gives how many cells that took.
    #[inline]
    pub(super) fn prepare(&mut self, bytes: u32, end: u64) -> u64 {
        let before = self.cells.len();
        while bytes < self.cell_bytes() {
            self.splits += 1;
            let bits = 8 * self.cell_bytes();
            let halves = |cell: &Cell| {
                [cell.value & ((1 << bits) - 1), cell.value >> bits]
                    .map(|value| Cell { value, ..*cell })
            };
            self.cells = self.cells.iter().flat_map(halves).collect();
        }
        let needed = end.div_ceil(self.cell_bytes().into()) as usize;
        if needed > self.cells.len() {
            self.cells.resize(needed, Cell::default());
        }
        (self.cells.len() - before) as u64
    }

    /// The cells of an access that has been prepared for.
    #[inline]
    pub(super) fn span(&mut self, offset: u64, bytes: u64) -> &mut [Cell] {
        let shift = 2 - self.splits;
        self.cells
            .get_mut((offset >> shift) as usize..((offset + bytes) >> shift) as usize)
            .unwrap_or_default()
    }
}
