//! Fences, and the flags through which threads signal each other.
//!
//! ```text
//! st [data], 1;                 wait: ld.volatile r, [flag]; ...
//! membar.cta;                   ld r, [data];
//! st.volatile [flag], 1;
//! ```
//!
//! The fence releases the store to `data` into a clock of its warp. The strong write attaches that
//! clock to the flag, and the strong read finds it there. A flag in global memory gets a
//! [`Publication`] in place of the clock, which means something to other clusters too.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::access::{Access, Scope};
use super::clock::Clock;
use super::publication::{GlobalFlag, Publication, Publications, ScopeTimes};
use super::{Cluster, Grid, Memory, Tool};
use crate::ir::{Form, Modifier, Opcode};
use crate::semantics::{Mask, WARP_SIZE, lanes};

/// A cluster tells this many flags in shared memory apart, which bounds the clocks that it keeps.
const MAX_SHARED_FLAGS: usize = 256;

/// A `fence` or a `membar`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fence {
    scope: Scope,
    acquires: bool,
    releases: bool,
}

impl Fence {
    /// The fence that an instruction is.
    pub fn of(form: &Form) -> Self {
        let acquires = !form.has(Modifier::Release);
        Self { scope: Scope::of(form), acquires, releases: !form.has(Modifier::Acquire) }
    }

    /// A fence that only releases.
    pub fn release(scope: Scope) -> Self {
        Self { scope, acquires: false, releases: true }
    }

    /// The fence that comes before a store or an atomic, if that has release semantics.
    pub fn before(form: &Form) -> Option<Self> {
        let writes = matches!(form.opcode, Opcode::St | Opcode::Atom | Opcode::Red);
        let releases = form.has(Modifier::Release) || form.has(Modifier::AcqRel);
        (writes && releases).then(|| Self::release(Scope::of(form)))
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

/// When a strong read acquires what it observes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Acquisition {
    AtOnce(Scope),
    /// It names no semantics, as in code from before the memory model. Within a block that works on any
    /// GPU, and before sm_70 between blocks too.
    Implied,
    AtNextFence,
}

/// How an instruction uses the flags that it accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FlagUse {
    /// Which way it moves data.
    pub operation: Operation,
    acquisition: Acquisition,
}

impl FlagUse {
    /// That of a load, a store or an atomic.
    pub fn of(form: &Form) -> Self {
        use Modifier::{AcqRel, Acquire, Relaxed, Release};

        let operation = match form.opcode {
            Opcode::St => Operation::Store,
            Opcode::Atom => Operation::ReadModifyWrite,
            Opcode::Red => Operation::Reduction,
            _ => Operation::Load,
        };
        let acquisition = match form.which(&[Acquire, AcqRel, Relaxed, Release]) {
            Some(Acquire | AcqRel) => Acquisition::AtOnce(Scope::of(form)),
            Some(_) => Acquisition::AtNextFence,
            None => Acquisition::Implied,
        };
        Self { operation, acquisition }
    }

    /// Whether it names no semantics, as code from before the memory model does.
    pub fn is_implied(self) -> bool {
        self.acquisition == Acquisition::Implied
    }

    fn reads(self) -> bool {
        matches!(self.operation, Operation::Load | Operation::ReadModifyWrite)
    }
}

/// What a warp's fences have released.
#[derive(Clone, Debug, Default)]
struct Fenced {
    /// When the latest was. This is 0 for a warp that has had none.
    time: u32,
    /// Whether any of them reached other blocks.
    reaches_peers: bool,
    /// What has come before them. Flags share the clock, since a copy for each would make every atomic
    /// of a histogram cost as much as a barrier.
    released: Rc<Clock>,
}

/// A warp's latest write to a flag in shared memory.
#[derive(Debug)]
struct Release {
    warp: usize,
    /// The fence that came before the write.
    fence: Fenced,
    /// A time just after the write.
    time: u32,
}

#[derive(Debug, Default)]
struct WarpFences {
    latest: Fenced,
    /// For each warp, the time of the latest of its fences that this warp has observed, and acquired.
    observed: Vec<u32>,
    acquired: Vec<u32>,
}

/// The fences and flags of one cluster.
#[derive(Debug, Default)]
pub(super) struct Flags {
    /// By warp. It is empty until the first fence.
    warps: Vec<WarpFences>,
    /// For each warp, the time before which a fence of any warp has followed its accesses.
    fenced: Vec<ScopeTimes>,
    /// What has been released to each flag in shared memory, by its region and word.
    shared: HashMap<(usize, u64), Vec<Release>>,
    /// The same for all the flags that have found no room there.
    overflow: Vec<Release>,
}

impl Flags {
    fn release_shared(&mut self, warp: usize, flag: (usize, u64), time: u32) {
        let is_full = self.shared.len() == MAX_SHARED_FLAGS;
        let releases = match self.shared.entry(flag) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(_) if is_full => &mut self.overflow,
            Entry::Vacant(entry) => entry.insert(Vec::new()),
        };
        let release = Release { warp, fence: self.warps[warp].latest.clone(), time };
        // A warp mostly writes a flag several times running, so the search starts at the newest.
        match releases.iter_mut().rfind(|earlier| earlier.warp == warp) {
            Some(earlier) => *earlier = release,
            None => releases.push(release),
        }
    }
}

/// The words that the lanes of an access cover, each as its address divided by 4.
fn accessed_words<T: Tool>(access: &Access<'_, T>) -> SmallVec<[u64; WARP_SIZE]> {
    let mut words: SmallVec<_> = lanes(access.lanes)
        .flat_map(|lane| {
            let first = access.address(lane) / 4;
            first..first + u64::from(access.bytes.div_ceil(4))
        })
        .collect();
    // Neighbouring lanes mostly use the same flag.
    words.dedup();
    words
}

impl<T: Tool> Cluster<T> {
    /// Runs a fence.
    pub fn fence(&mut self, warp: usize, lanes: Mask, fence: Fence) {
        if !self.order.is_tracked() {
            return;
        }
        if fence.acquires {
            self.order.acquire_observed(warp, fence.scope);
        }
        if !fence.releases {
            return;
        }
        let flags = &mut self.flags;
        flags.warps.resize_with(self.warps.len(), WarpFences::default);
        flags.fenced.resize(self.warps.len(), ScopeTimes::default());
        let latest = &mut flags.warps[warp].latest;
        latest.time = self.order.now();
        latest.reaches_peers |= fence.scope != Scope::Block;
        self.order.release(warp, lanes, Rc::make_mut(&mut latest.released));
        for (fenced, known) in flags.fenced.iter_mut().zip(self.order.known_times(warp)) {
            for time in &mut fenced[..=fence.scope as usize] {
                *time = known.max(*time);
            }
        }
    }

    /// What a warp's fences have released. A relaxed signal passes on only that.
    pub(super) fn fenced_by(&self, warp: usize) -> Rc<Clock> {
        self.flags.warps.get(warp).map(|it| it.latest.released.clone()).unwrap_or_default()
    }

    /// Observes the flags that an access reads, and releases to those that it writes. A tool calls this
    /// after it has recorded the access; a weak one does neither.
    ///
    /// Returns how many flags it had to look up, as a measure of the work.
    #[inline]
    pub fn use_flags(
        &mut self,
        memory: &mut Memory<'_, T>,
        access: &Access<'_, T>,
        how: FlagUse,
    ) -> usize {
        if !access.promise.strength.is_strong() {
            return 0;
        }
        match memory {
            Memory::Shared(region) => self.use_shared_flags(*region, access, how),
            Memory::Global(grid) => self.use_global_flags(grid, access, how),
        }
    }

    fn use_shared_flags(&mut self, region: usize, access: &Access<'_, T>, how: FlagUse) -> usize {
        let Some(fences) = self.flags.warps.get(access.warp) else { return 0 };
        let observes = how.reads() && !self.flags.shared.is_empty();
        // What came before a fence of an earlier epoch is known to the whole block already.
        let releases = how.operation != Operation::Load && fences.latest.time >= self.order.epoch();
        if !observes && !releases {
            return 0;
        }
        let words = accessed_words(access);
        if observes {
            let acquires = how.acquisition != Acquisition::AtNextFence;
            self.observe_shared_flags(access.warp, region, &words, acquires);
        }
        if releases {
            let time = self.order.tick();
            for &word in &words {
                self.flags.release_shared(access.warp, (region, word), time);
            }
        }
        words.len()
    }

    fn observe_shared_flags(&mut self, warp: usize, region: usize, words: &[u64], acquires: bool) {
        let Flags { warps, shared, overflow, .. } = &mut self.flags;
        let (seen, clock) = if acquires {
            (&mut warps[warp].acquired, self.order.acquired(warp))
        } else {
            (&mut warps[warp].observed, self.order.observed(warp))
        };
        seen.resize(self.warps.len(), 0);
        let block = self.geometry.block_of(warp);
        let is_in_scope = |release: &&Release| {
            release.fence.reaches_peers || self.geometry.block_of(release.warp) == block
        };
        let mut write_times = SmallVec::<[u32; WARP_SIZE]>::from_elem(0, self.warps.len());
        for &word in words {
            for release in
                shared.get(&(region, word)).unwrap_or(overflow).iter().filter(is_in_scope)
            {
                write_times[release.warp] = release.time.max(write_times[release.warp]);
                if seen[release.warp] < release.fence.time {
                    seen[release.warp] = release.fence.time;
                    clock.join(&release.fence.released);
                }
            }
        }
        clock.cover_strong_accesses(&write_times);
    }

    fn use_global_flags(
        &mut self,
        grid: &mut Grid<T>,
        access: &Access<'_, T>,
        how: FlagUse,
    ) -> usize {
        let has_fenced = !self.flags.fenced.is_empty();
        if !has_fenced && grid.flags.is_empty() {
            return 0;
        }
        let words = accessed_words(access);
        if how.reads() {
            for flag in words.iter().filter_map(|word| grid.flags.get(word)) {
                self.observe_global_flag(access.warp, flag, how.acquisition);
            }
        }
        // An atomic passes on what the word carried, and a store does not.
        if how.operation == Operation::Store {
            for word in &words {
                grid.flags.remove(word);
            }
        }
        if how.operation != Operation::Load && has_fenced {
            let released = self.publish(access.warp);
            for &word in &words {
                let new =
                    || GlobalFlag { released: Publications::default(), writer: Some(self.id) };
                let flag = grid.flags.entry(word).or_insert_with(new);
                flag.released.join(&released);
                flag.writer.take_if(|writer| *writer != self.id);
            }
        }
        words.len()
    }

    fn observe_global_flag(&mut self, warp: usize, flag: &GlobalFlag, acquisition: Acquisition) {
        let is_own = flag.writer == Some(self.id);
        let publications = match acquisition {
            Acquisition::AtNextFence if is_own => &mut self.order.observed(warp).published,
            Acquisition::AtOnce(Scope::Device) => &mut self.order.acquired(warp).published,
            _ if is_own || self.geometry.is_lockstep => &mut self.order.acquired(warp).published,
            _ => &mut self.order.acquired(warp).observed,
        };
        publications.join(&flag.released);
    }

    /// What a warp releases by writing a flag: all that it knows of, and that some fence has followed. The
    /// fence may be another warp's, as when every thread fences and one signals after a barrier.
    fn publish(&mut self, warp: usize) -> Publications {
        let strong_time = self.order.tick();
        let both = self.flags.fenced.iter().zip(self.order.known_times(warp));
        let times = both.map(|(fenced, known)| fenced.map(|time| time.min(known))).collect();
        let mut released = Publications::of(Publication { cluster: self.id, times, strong_time });
        released.join(&self.order.acquired(warp).published);
        released
    }
}
