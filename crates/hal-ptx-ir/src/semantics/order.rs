//! Which accesses of a block's threads happen before which.
//!
//! Time is one counter, which synchronising advances. Each thread knows, for every other, the time
//! before which that one's accesses are ordered before its own next ones.

use super::{Mask, WARP_SIZE, lanes};

/// Such a time for each thread. It is empty until something is released into it.
pub type Clock = Vec<u32>;

#[derive(Clone, Debug, Default)]
struct WarpOrder {
    /// What all its lanes know of each other.
    floor: u32,
    /// What each knows of each, once only some have synchronised.
    pairs: Option<Box<[[u32; WARP_SIZE]; WARP_SIZE]>>,
    /// What any of its lanes has acquired. Crediting all of them can hide a race, but makes none up.
    acquired: Clock,
}

#[derive(Debug)]
pub struct Order {
    now: u32,
    /// What all threads know of each other.
    floor: u32,
    warps: Vec<WarpOrder>,
}

pub fn merge(into: &mut Clock, from: &Clock) {
    into.resize(into.len().max(from.len()), 0);
    into.iter_mut().zip(from).for_each(|(known, &other)| *known = other.max(*known));
}

impl Order {
    pub fn new(warps: usize) -> Self {
        Self { now: 1, floor: 1, warps: vec![WarpOrder::default(); warps] }
    }

    pub fn now(&self) -> u32 {
        self.now
    }

    /// The time before which everything is ordered.
    pub fn floor(&self) -> u32 {
        self.floor
    }

    /// Whether what `earlier` did at `time` happens before what `thread` does now.
    #[inline]
    pub fn precedes(&self, earlier: usize, time: u32, thread: usize) -> bool {
        if time < self.floor || earlier == thread {
            return true;
        }
        let warp = &self.warps[thread / WARP_SIZE];
        let within = || {
            time < warp.floor
                || warp
                    .pairs
                    .as_ref()
                    .is_some_and(|pairs| time < pairs[thread % WARP_SIZE][earlier % WARP_SIZE])
        };
        (earlier / WARP_SIZE == thread / WARP_SIZE && within())
            || warp.acquired.get(earlier).is_some_and(|&known| time < known)
    }

    pub fn synchronise_block(&mut self) {
        self.now += 1;
        self.floor = self.now;
    }

    /// What `mask` knows of each lane of its warp, itself included.
    fn known_to(&mut self, warp: usize, mask: Mask) -> [u32; WARP_SIZE] {
        self.now += 1;
        let warp = &self.warps[warp];
        let mut known = [warp.floor; WARP_SIZE];
        for row in warp.pairs.iter().flat_map(|pairs| lanes(mask).map(|lane| &pairs[lane])) {
            known.iter_mut().zip(row).for_each(|(known, &other)| *known = other.max(*known));
        }
        lanes(mask).for_each(|lane| known[lane] = self.now);
        known
    }

    pub fn synchronise_lanes(&mut self, warp: usize, mask: Mask) {
        if mask == Mask::MAX {
            self.now += 1;
            (self.warps[warp].floor, self.warps[warp].pairs) = (self.now, None);
            return;
        }
        let known = self.known_to(warp, mask);
        let pairs = self.warps[warp].pairs.get_or_insert_default();
        lanes(mask).for_each(|lane| pairs[lane] = known);
    }

    pub fn release(&mut self, warp: usize, mask: Mask, into: &mut Clock) {
        let known = self.known_to(warp, mask);
        into.resize(self.warps.len() * WARP_SIZE, 0);
        merge(into, &self.warps[warp].acquired);
        into[warp * WARP_SIZE..]
            .iter_mut()
            .zip(known)
            .for_each(|(time, known)| *time = known.max(*time));
    }

    pub fn acquire(&mut self, warp: usize, from: &Clock) {
        merge(&mut self.warps[warp].acquired, from);
    }
}
