//! `mbarrier` objects.
//!
//! A phase completes once all its arrivals have been made and all its expected bytes have been copied.
//! A thread that then waits for it acquires what the arrivals released, and the phase's copies land.
//! The 64 bits of an object are opaque in PTX, so its state is kept here and not in shared memory.

use super::clock::Clock;
use super::copy::{InFlight, Transfer};
use super::{Block, Tool};
use crate::ir::{Form, Modifier, Opcode};
use crate::semantics::{Mask, WARP_SIZE, first_lane, lanes, lanes_where};

/// An instruction that changes an `mbarrier`. Each lane has one operand, which is 1 if it is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MbarrierOp {
    /// The operand is how many arrivals each phase expects.
    Init,
    /// The operand counts arrivals.
    Arrive {
        /// Whether later phases expect that many arrivals fewer.
        drops: bool,
        /// Whether the operand instead counts the bytes that a single arrival announces.
        expects_bytes: bool,
    },
    /// The operand counts bytes that the phase must wait for.
    ExpectBytes,
    /// The operand counts bytes that have been copied.
    CompleteBytes,
    /// A copy whose size the tool does not know, which is taken to bring all the expected bytes.
    CompleteUnknownBytes,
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
        Some(match form.opcode {
            Opcode::MbarrierInit => Self::Init,
            Opcode::MbarrierArrive => Self::Arrive { drops: false, expects_bytes },
            Opcode::MbarrierArriveDrop => Self::Arrive { drops: true, expects_bytes },
            Opcode::MbarrierExpectTx => Self::ExpectBytes,
            Opcode::MbarrierCompleteTx => Self::CompleteBytes,
            Opcode::CpAsyncMbarrier => Self::TrackCopies { arrives: form.has(Modifier::Noinc) },
            _ => return None,
        })
    }
}

/// The result of `mbarrier.test_wait` or `mbarrier.try_wait`.
#[derive(Debug, Default)]
pub struct PhaseTest {
    /// The lanes whose phase is complete.
    pub passed: Mask,
    /// The copies that this wait was the first to see complete.
    pub landed: Vec<Transfer>,
}

#[derive(Debug, Default)]
pub(super) struct Mbarrier {
    /// How many phases have completed.
    phase: u64,
    expected_arrivals: i64,
    pending_arrivals: i64,
    /// This is negative while copies are ahead of the instruction that announces them.
    pending_bytes: i64,
    /// Whether a copy of unknown size stands for all of those bytes.
    has_unknown_copy: bool,
    /// What has been released so far, and what of that was in phases that have completed.
    released: Clock,
    completed: Clock,
    /// The copies of this phase, and those of earlier ones that no thread has waited for.
    copies: Vec<InFlight>,
    completed_copies: Vec<InFlight>,
}

impl Mbarrier {
    fn new(arrivals: i64) -> Self {
        Self { expected_arrivals: arrivals, pending_arrivals: arrivals, ..Self::default() }
    }

    pub(super) fn copy_lists(&mut self) -> [&mut Vec<InFlight>; 2] {
        [&mut self.copies, &mut self.completed_copies]
    }

    /// Applies one lane's operation.
    fn apply(&mut self, op: MbarrierOp, operand: i64) {
        match op {
            MbarrierOp::Init => *self = Self::new(operand),
            MbarrierOp::Arrive { drops, expects_bytes } => {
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
            // If the phase expects nothing, an earlier copy has completed the one that this belongs to.
            MbarrierOp::CompleteUnknownBytes => self.has_unknown_copy |= self.pending_bytes > 0,
            MbarrierOp::TrackCopies { arrives } => self.pending_arrivals -= i64::from(arrives),
        }
    }

    /// Starts the next phase if this one is complete, and returns whether it was.
    fn try_advance(&mut self) -> bool {
        let has_all_bytes = self.pending_bytes == 0 || self.has_unknown_copy;
        if self.pending_arrivals > 0 || !has_all_bytes {
            return false;
        }
        self.phase += 1;
        self.pending_arrivals = self.expected_arrivals;
        self.pending_bytes = 0;
        self.has_unknown_copy = false;
        self.completed.join(&self.released);
        self.completed_copies.append(&mut self.copies);
        true
    }
}

impl<T: Tool> Block<T> {
    /// Changes the `mbarrier` at an address, lane by lane, and gives each lane the token with which
    /// it can wait for the phase that it took part in. One that is not initialised ignores this.
    pub fn update_mbarrier(
        &mut self,
        warp: usize,
        mask: Mask,
        address: u64,
        op: MbarrierOp,
        operands: &[u64; WARP_SIZE],
        tokens: &mut [u64; WARP_SIZE],
    ) {
        let operand = |lane: usize| i64::from(operands[lane] as u32);
        if op == MbarrierOp::Init {
            self.mbarriers.insert(address, Mbarrier::new(operand(first_lane(mask))));
            return;
        }
        let Some(mbarrier) = self.mbarriers.get_mut(&address) else { return };
        if matches!(op, MbarrierOp::TrackCopies { .. }) {
            mbarrier.copies.extend(self.warps[warp].copies.take(mask));
        }
        self.order.release(warp, mask, &mut mbarrier.released);
        for lane in lanes(mask) {
            tokens[lane] = mbarrier.phase;
            mbarrier.apply(op, operand(lane));
            mbarrier.try_advance();
        }
    }

    /// Starts one thread's bulk copy, which counts `bytes` towards the phase of the `mbarrier` at an
    /// address. Returns whether that completed the phase.
    pub fn start_bulk_copy(
        &mut self,
        transfer: Option<Transfer>,
        address: u64,
        bytes: u32,
    ) -> bool {
        let Some(mbarrier) = self.mbarriers.get_mut(&address) else { return false };
        if let Some(transfer) = transfer {
            mbarrier.copies.push(InFlight { transfer, group: None });
        }
        mbarrier.apply(MbarrierOp::CompleteBytes, bytes.into());
        mbarrier.try_advance()
    }

    /// Tests whether a phase of the `mbarrier` at an address is complete, and acquires it if so. Each
    /// lane names the phase by a token, or by its parity if the instruction has `.parity`.
    pub fn test_mbarrier(
        &mut self,
        warp: usize,
        mask: Mask,
        address: u64,
        form: &Form,
        phases: &[u64; WARP_SIZE],
    ) -> PhaseTest {
        let Some(mbarrier) = self.mbarriers.get_mut(&address) else { return PhaseTest::default() };
        let passed = if form.has(Modifier::Parity) {
            lanes_where(mask, |lane| (mbarrier.phase ^ phases[lane]) & 1 != 0)
        } else {
            lanes_where(mask, |lane| mbarrier.phase > phases[lane])
        };
        if passed == 0 {
            return PhaseTest::default();
        }
        let landed: Vec<_> =
            mbarrier.completed_copies.drain(..).map(|copy| copy.transfer).collect();
        let waiter = first_lane(passed);
        for &transfer in &landed {
            self.land(transfer, warp * WARP_SIZE + waiter);
        }
        if let Some(mbarrier) = self.mbarriers.get_mut(&address) {
            if !landed.is_empty() {
                // The copies are now the waiter's stores, which later waiters must acquire too.
                self.order.release(warp, 1 << waiter, &mut mbarrier.completed);
            }
            self.order.acquire(warp, &mbarrier.completed);
        }
        PhaseTest { passed, landed }
    }
}
