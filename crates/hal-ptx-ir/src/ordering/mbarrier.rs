//! `mbarrier` objects.
//!
//! A phase completes once all its arrivals have been made and all its expected bytes have been copied.
//! A thread that then waits for it acquires what the arrivals released, and the phase's copies land.
//! The 64 bits of an object are opaque in PTX, so its state is kept here and not in shared memory.
//!
//! A bulk copy counts its bytes when it starts. On a GPU it takes a while, so the first test that each warp
//! makes of its phase fails, and only a loop is sure to get past it.

use super::access::{Access, Promise, Stamp};
use super::clock::Clock;
use super::copy::InFlight;
use super::detector::Write;
use super::hazard::{Actor, HazardKind};
use super::transfer::Transfer;
use super::{Cluster, Memory, Tool};
use crate::ir::{Form, Modifier, Opcode};
use crate::semantics::{Mask, WARP_SIZE, first_lane, lanes, lanes_where};

/// The size of an object.
const MBARRIER_BYTES: u32 = 8;

/// An instruction that changes an `mbarrier`. Each lane has one operand, which is 1 if it is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MbarrierOp {
    /// The operand is how many arrivals each phase expects.
    Init,
    /// `mbarrier.inval`, after which its memory may be used otherwise.
    Invalidate,
    /// The operand counts arrivals.
    Arrive {
        /// Whether later phases expect that many arrivals fewer.
        drops: bool,
        /// Whether the operand instead counts the bytes that a single arrival announces.
        expects_bytes: bool,
        /// Whether it is `.relaxed`, and so releases only what a fence has.
        is_relaxed: bool,
    },
    /// The operand counts bytes that the phase must wait for.
    ExpectBytes,
    /// The operand counts bytes that have been copied.
    CompleteBytes,
    /// `cp.async.mbarrier.arrive` makes the phase wait for the lane's copies.
    TrackCopies {
        /// Whether it counts as one of the expected arrivals, which it does with `.noinc`.
        arrives: bool,
    },
}

impl MbarrierOp {
    /// `None` for an instruction that does not change the state of an `mbarrier` in this way.
    pub fn of(form: &Form) -> Option<Self> {
        let expects_bytes = form.has(Modifier::ExpectTx);
        let is_relaxed = form.has(Modifier::Relaxed);
        Some(match form.opcode {
            Opcode::MbarrierInval => Self::Invalidate,
            Opcode::MbarrierInit => Self::Init,
            Opcode::MbarrierArrive => Self::Arrive { drops: false, expects_bytes, is_relaxed },
            Opcode::MbarrierArriveDrop => Self::Arrive { drops: true, expects_bytes, is_relaxed },
            Opcode::MbarrierExpectTx => Self::ExpectBytes,
            Opcode::MbarrierCompleteTx => Self::CompleteBytes,
            Opcode::CpAsyncMbarrier => Self::TrackCopies { arrives: form.has(Modifier::Noinc) },
            _ => return None,
        })
    }
}

/// Some lanes of a warp at an instruction that names one `mbarrier`.
#[derive(Clone, Copy, Debug)]
pub struct MbarrierUse<T: Tool> {
    /// The region of shared memory that the object is in.
    pub region: usize,
    /// Its address in that region.
    pub address: u64,
    /// The first of the lanes.
    pub actor: Actor<T>,
    /// All of them.
    pub lanes: Mask,
}

impl<T: Tool> MbarrierUse<T> {
    fn key(&self) -> (usize, u64) {
        (self.region, self.address)
    }

    fn warp(&self) -> usize {
        self.actor.thread / WARP_SIZE
    }
}

/// The result of `mbarrier.test_wait` or `mbarrier.try_wait`.
#[derive(Debug, Default)]
pub struct PhaseTest<T: Tool> {
    /// The lanes whose phase is complete.
    pub passed: Mask,
    /// The copies that this wait was the first to see complete.
    pub landed: Vec<Transfer<T>>,
}

#[derive(Debug, Default)]
pub(super) struct Mbarrier<T: Tool> {
    initialisation: Stamp<T>,
    invalidation: Option<Actor<T>>,
    /// The latest use by each warp.
    uses: Vec<Stamp<T>>,
    /// How many phases have completed.
    phase: u64,
    expected_arrivals: i64,
    pending_arrivals: i64,
    /// This is negative while copies are ahead of the instruction that announces them.
    pending_bytes: i64,
    /// When this phase got its first copy whose size the tool does not know.
    unsized_since: Option<u32>,
    /// Whether some thread has tested this phase.
    is_awaited: bool,
    /// What has been released so far, and what of that was in phases that have completed.
    released: Clock,
    completed: Clock,
    /// The copies of this phase, and those of earlier ones that no thread has waited for.
    copies: Vec<InFlight<T>>,
    completed_copies: Vec<InFlight<T>>,
    /// The wait that landed the copies of the last phase, if that had any.
    landing: Option<Stamp<T>>,
    /// The warps and the instructions whose test of that phase has been made to fail.
    refusals: Vec<(usize, T::Site)>,
}

impl<T: Tool> Mbarrier<T> {
    pub(super) fn copy_lists(&mut self) -> [&mut Vec<InFlight<T>>; 2] {
        [&mut self.copies, &mut self.completed_copies]
    }

    pub(super) fn transfers(&self) -> impl Iterator<Item = &Transfer<T>> {
        self.copies.iter().chain(&self.completed_copies).map(|copy| &copy.transfer)
    }

    /// Applies one lane's operation.
    fn apply(&mut self, op: MbarrierOp, operand: i64) {
        match op {
            MbarrierOp::Init | MbarrierOp::Invalidate => {}
            MbarrierOp::Arrive { drops, expects_bytes, .. } => {
                let arrivals = if expects_bytes { 1 } else { operand };
                self.pending_arrivals -= arrivals;
                if expects_bytes {
                    self.pending_bytes += operand;
                }
                if drops {
                    self.expected_arrivals -= arrivals;
                }
            }
            MbarrierOp::ExpectBytes => self.pending_bytes += operand,
            MbarrierOp::CompleteBytes => self.pending_bytes -= operand,
            MbarrierOp::TrackCopies { arrives } => self.pending_arrivals -= i64::from(arrives),
        }
        if self.pending_arrivals <= 0 && self.pending_bytes == 0 && self.unsized_since.is_none() {
            self.advance();
        }
    }

    fn advance(&mut self) {
        self.phase += 1;
        self.pending_arrivals = self.expected_arrivals;
        self.pending_bytes = 0;
        self.unsized_since = None;
        self.is_awaited = false;
        self.completed.join(&self.released);
        self.completed_copies.append(&mut self.copies);
        self.landing = None;
        self.refusals.clear();
    }
}

impl<T: Tool> Cluster<T> {
    /// Starts a new life of an object, or ends its life.
    fn reset_mbarrier(&mut self, user: MbarrierUse<T>, arrivals: Option<u32>) {
        let actor = user.actor;
        if arrivals.is_none() && !self.check_mbarrier(user) {
            return;
        }
        let mut mbarrier = self.mbarriers.remove(&user.key()).unwrap_or_default();
        let is_unordered =
            |used: &&Stamp<T>| used.time != 0 && !self.order.precedes(used, actor.thread);
        let mut other = mbarrier.uses.iter().find(is_unordered).map(Stamp::actor);
        // A `cp.async` that the object tracks can still be waited for by its group.
        for copy in mbarrier.copy_lists().into_iter().flat_map(|list| list.drain(..)) {
            match copy.group {
                Some(_) => {
                    self.warps[copy.transfer.actor.thread / WARP_SIZE].copies.give_back(copy)
                }
                None => {
                    other = other.or(Some(copy.transfer.actor).filter(|_| self.order.is_tracked()))
                }
            }
        }
        let mut fresh = Mbarrier { invalidation: Some(actor), ..Mbarrier::default() };
        if let Some(arrivals) = arrivals {
            other = other.or(self.record_initialisation(user, arrivals));
            fresh.invalidation = None;
            fresh.initialisation = self.stamp_of(actor);
            fresh.expected_arrivals = arrivals.into();
            fresh.pending_arrivals = arrivals.into();
        }
        self.mbarriers.insert(user.key(), fresh);
        if other.is_some() {
            self.add_hazard(HazardKind::BusyMbarrier, actor, other);
        }
    }

    /// Shows shadow memory the initialisation as a store, and returns an access that races with it.
    fn record_initialisation(&mut self, user: MbarrierUse<T>, arrivals: u32) -> Option<Actor<T>> {
        if !self.order.is_tracked() {
            return None;
        }
        let access = Access {
            warp: user.warp(),
            lanes: 1 << first_lane(user.lanes),
            base: user.address,
            offsets: &[0; WARP_SIZE],
            bytes: MBARRIER_BYTES,
            promise: Promise::WEAK,
            site: user.actor.site,
            data: user.actor.data,
        };
        let mut race = None;
        let write = Write::Store(&[arrivals.into(); WARP_SIZE]);
        self.write(&mut Memory::Shared(user.region), &access, write, &mut race);
        race.map(|race| race.earlier.actor())
    }

    /// Checks that an object may be used, and returns whether it is alive.
    fn check_mbarrier(&mut self, user: MbarrierUse<T>) -> bool {
        let actor = user.actor;
        let found = self.mbarriers.get(&user.key());
        let Some(&Mbarrier { initialisation, invalidation: None, .. }) = found else {
            self.add_hazard(HazardKind::DeadMbarrier, actor, found.and_then(|it| it.invalidation));
            return false;
        };
        if !self.order.is_tracked() {
            return true;
        }
        self.check_peer(user.region, actor);
        let threads = lanes(user.lanes).map(|lane| user.warp() * WARP_SIZE + lane);
        // The lanes know much the same, so the first and the last stand for all.
        let mut ends = [Some(actor.thread), threads.last()].into_iter().flatten();
        if let Some(thread) = ends.find(|&it| !self.order.precedes(&initialisation, it)) {
            let actor = Actor { thread, ..actor };
            self.add_hazard(HazardKind::EarlyMbarrier, actor, Some(initialisation.actor()));
        }
        let (cells, _) = self.shared(user.region).shadow.cells(user.address, MBARRIER_BYTES);
        let mut writes = cells.iter().map(|cell| cell.writes.latest);
        if let Some(write) = writes.find(|write| write.site != initialisation.site) {
            self.add_hazard(HazardKind::OverwrittenMbarrier, actor, Some(write.actor()));
        }
        true
    }

    /// Does that, and remembers the use for whoever ends the object's life.
    fn use_mbarrier(&mut self, user: MbarrierUse<T>) -> bool {
        let stamp = self.stamp_of(user.actor);
        let is_alive = self.check_mbarrier(user);
        if let Some(mbarrier) = self.mbarriers.get_mut(&user.key()).filter(|_| is_alive) {
            mbarrier.uses.resize(self.warps.len(), Stamp::default());
            mbarrier.uses[user.warp()] = stamp;
        }
        is_alive
    }

    /// Changes an `mbarrier`, lane by lane, and gives each lane the token with which it can wait for the
    /// phase that it took part in.
    pub fn update_mbarrier(
        &mut self,
        user: MbarrierUse<T>,
        op: MbarrierOp,
        operands: &[u64; WARP_SIZE],
        tokens: &mut [u64; WARP_SIZE],
    ) {
        match op {
            MbarrierOp::Init => {
                return self.reset_mbarrier(user, Some(operands[first_lane(user.lanes)] as u32));
            }
            MbarrierOp::Invalidate => return self.reset_mbarrier(user, None),
            _ if !self.use_mbarrier(user) => return,
            _ => {}
        }
        let warp = user.warp();
        let is_relaxed = matches!(op, MbarrierOp::Arrive { is_relaxed: true, .. });
        let fenced = is_relaxed.then(|| self.fenced_by(warp));
        let Some(mbarrier) = self.mbarriers.get_mut(&user.key()) else { return };
        if matches!(op, MbarrierOp::TrackCopies { .. }) {
            mbarrier.copies.extend(self.warps[warp].copies.take(user.lanes));
            // CUTLASS pads such copies with plain stores of zeros, and has no proxy fence for either.
            self.order.fence_proxy(warp, user.lanes, false);
        }
        if let Some(fenced) = fenced {
            mbarrier.released.join(&fenced);
            // Whoever sees the phase complete knows of this arrival, though no clock says so.
            mbarrier.uses[warp] = Stamp::default();
        } else {
            self.order.release(warp, user.lanes, &mut mbarrier.released);
        }
        for lane in lanes(user.lanes) {
            tokens[lane] = mbarrier.phase;
            mbarrier.apply(op, i64::from(operands[lane] as u32));
        }
    }

    /// Starts a copy that counts its `bytes` towards the phase of an `mbarrier`. If those are not known,
    /// only [`Cluster::complete_unsized_phase`] completes the phase.
    pub fn start_signalled_copy(
        &mut self,
        user: MbarrierUse<T>,
        transfer: Transfer<T>,
        bytes: Option<u32>,
    ) {
        if !self.check_mbarrier(user) {
            return;
        }
        self.pin(&transfer.sources);
        let Some(mbarrier) = self.mbarriers.get_mut(&user.key()) else { return };
        mbarrier.copies.push(InFlight { transfer, group: None });
        match bytes {
            Some(bytes) => mbarrier.apply(MbarrierOp::CompleteBytes, bytes.into()),
            None => _ = mbarrier.unsized_since.get_or_insert(self.order.now()),
        }
    }

    /// Completes the oldest phase that some thread waits for, and that lacks only copies of unknown size. A
    /// tool calls this when no thread can get on, since every copy of that phase has been started by then.
    /// Returns whether there was one.
    pub fn complete_unsized_phase(&mut self) -> bool {
        let ready =
            self.mbarriers.iter_mut().filter(|(_, it)| it.is_awaited && it.pending_arrivals <= 0);
        let aged = ready.filter_map(|(&key, it)| Some(((it.unsized_since?, key), it)));
        aged.min_by_key(|&(age, _)| age).map(|(_, mbarrier)| mbarrier.advance()).is_some()
    }

    /// Tests whether a phase of an `mbarrier` is complete, and acquires it if so. Each lane names the phase
    /// by a token, or by its parity if the instruction has `.parity`.
    pub fn test_mbarrier(
        &mut self,
        user: MbarrierUse<T>,
        form: &Form,
        phases: &[u64; WARP_SIZE],
    ) -> PhaseTest<T> {
        let is_alive = self.use_mbarrier(user);
        let Some(mbarrier) = self.mbarriers.get_mut(&user.key()).filter(|_| is_alive) else {
            return PhaseTest::default();
        };
        let passed = if form.has(Modifier::Parity) {
            lanes_where(user.lanes, |lane| (mbarrier.phase ^ phases[lane]) & 1 != 0)
        } else {
            lanes_where(user.lanes, |lane| mbarrier.phase > phases[lane])
        };
        mbarrier.is_awaited |= passed != user.lanes;
        if passed == 0 {
            return PhaseTest::default();
        }
        let warp = user.warp();
        let waiter = Actor { thread: warp * WARP_SIZE + first_lane(passed), ..user.actor };
        let may_be_early = !mbarrier.completed_copies.is_empty()
            || mbarrier
                .landing
                .is_some_and(|landing| !self.order.precedes(&landing, waiter.thread));
        if may_be_early && !mbarrier.refusals.contains(&(warp, waiter.site)) {
            mbarrier.refusals.push((warp, waiter.site));
            return PhaseTest::default();
        }

        let mut landed: Vec<_> =
            mbarrier.completed_copies.drain(..).map(|copy| copy.transfer).collect();
        for transfer in &mut landed {
            self.land(transfer, waiter.thread, None);
        }
        let landing = self.stamp_of(waiter);
        if let Some(mbarrier) = self.mbarriers.get_mut(&user.key()) {
            if !landed.is_empty() {
                // The copies are now the waiter's stores, which later waiters must acquire too.
                mbarrier.landing = Some(landing);
                self.order.release(warp, 1 << first_lane(passed), &mut mbarrier.completed);
            }
            if form.has(Modifier::Relaxed) && self.order.is_tracked() {
                self.order.observed(warp).join(&mbarrier.completed);
            } else {
                self.order.acquire(warp, &mbarrier.completed);
            }
        }
        PhaseTest { passed, landed }
    }
}
