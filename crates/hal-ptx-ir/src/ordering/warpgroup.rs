//! The groups of `wgmma`.
//!
//! Each warp starts and commits its own part of a product, and the four parts complete together. A warp that
//! has waited therefore knows that its whole warpgroup has done with the factors, and CUTLASS lets one
//! thread hand their memory back on the strength of that.

use std::collections::VecDeque;
use std::ops::Range;

use foldhash::HashMap;

use super::clock::Clock;
use super::registers::Hold;
use super::transfer::Transfer;
use super::{Cluster, Tool};
use crate::semantics::matrix::WARPGROUP_WARPS;
use crate::semantics::{Mask, WARP_SIZE};

/// The products of one warp. Its groups are numbered from 0.
#[derive(Debug, Default)]
pub(super) struct Products<T: Tool> {
    pub(super) committed: u64,
    pub(super) completed: u64,
    /// By the id of each register. A hold ends with its group, and is not removed then.
    pub(super) holds: HashMap<u32, Hold<T>>,
}

impl<T: Tool> Products<T> {
    pub(super) fn clear(&mut self) {
        self.committed = 0;
        self.completed = 0;
        self.holds.clear();
    }
}

#[derive(Debug, Default)]
struct Group<T: Tool> {
    /// What its products read of shared memory.
    reads: Vec<Transfer<T, ()>>,
    /// What the warps had done when they committed it.
    released: Clock,
}

#[derive(Debug, Default)]
pub(super) struct Warpgroup<T: Tool> {
    /// How many groups have landed, and those that follow them.
    landed: u64,
    in_flight: VecDeque<Group<T>>,
    /// What the groups that have landed release.
    completed: Clock,
}

impl<T: Tool> Warpgroup<T> {
    pub(super) fn transfers(&self) -> impl Iterator<Item = &Transfer<T, ()>> {
        self.in_flight.iter().flat_map(|group| &group.reads)
    }

    fn group(&mut self, number: u64) -> &mut Group<T> {
        let index = number.saturating_sub(self.landed) as usize;
        self.in_flight.resize_with(self.in_flight.len().max(index + 1), Group::default);
        &mut self.in_flight[index]
    }
}

impl<T: Tool> Cluster<T> {
    /// The warps that run a `wgmma` together with this one.
    pub fn warpgroup_of(&self, warp: usize) -> Range<usize> {
        let block = self.geometry.warps_of(self.geometry.block_of(warp));
        let first = warp - (warp - block.start) % WARPGROUP_WARPS;
        first..block.end.min(first + WARPGROUP_WARPS)
    }

    /// Adds the reading of a factor in shared memory to its warp's open group.
    pub fn start_product(&mut self, read: Transfer<T, ()>) {
        /// The warps all read the right factor, and this many reads are searched for another's.
        const RECENT: usize = 64;

        let warp = read.actor.thread / WARP_SIZE;
        let first = self.warpgroup_of(warp).start;
        let group =
            self.warpgroups.entry(first).or_default().group(self.warps[warp].products.committed);
        if group.reads.iter().rev().take(RECENT).all(|other| other.sources != read.sources) {
            let sources = read.sources.clone();
            group.reads.push(read);
            self.pin(&sources);
        }
    }

    /// How many of its groups a warp has waited for.
    pub fn completed_products(&self, warp: usize) -> u64 {
        self.warps[warp].products.completed
    }

    /// How many groups a warp has committed, which is also the number of its open group.
    pub fn committed_products(&self, warp: usize) -> u64 {
        self.warps[warp].products.committed
    }

    /// Runs `wgmma.commit_group`.
    pub fn commit_products(&mut self, warp: usize) {
        let first = self.warpgroup_of(warp).start;
        let committed = &mut self.warps[warp].products.committed;
        let group = self.warpgroups.entry(first).or_default().group(*committed);
        self.order.release(warp, Mask::MAX, &mut group.released);
        *committed += 1;
        self.progress += 1;
    }

    /// Runs `wgmma.wait_group`, if the whole warpgroup has committed the groups that it waits for. Otherwise
    /// it returns false, and the warp tries again after some [progress](Self::progress).
    pub fn wait_for_products(&mut self, warp: usize, newest: u32) -> bool {
        let due = self.warps[warp].products.committed.saturating_sub(newest.into());
        let members = self.warpgroup_of(warp);
        if self.warps[members.clone()].iter().any(|it| it.live != 0 && it.products.committed < due)
        {
            return false;
        }
        let completed = &mut self.warps[warp].products.completed;
        *completed = due.max(*completed);

        let mut warpgroup = self.warpgroups.remove(&members.start).unwrap_or_default();
        while warpgroup.landed < due {
            let Group { reads, released } = warpgroup.in_flight.pop_front().unwrap_or_default();
            warpgroup.landed += 1;
            warpgroup.completed.join(&released);
            for mut read in reads {
                self.unpin(&mut read, warp * WARP_SIZE);
            }
            // The reads are now this warp's, which the other three must acquire too.
            self.order.release(warp, 1, &mut warpgroup.completed);
        }
        self.order.acquire(warp, &warpgroup.completed);
        self.warpgroups.insert(members.start, warpgroup);
        true
    }
}
