//! Tells a loop that waits for another thread from one that works.
//!
//! Lanes that spin must let the rest of their warp run, or a lock inside a warp would never be given
//! back. But yielding parts the lanes and so makes them slower, and a loop that works should not.

use hal_ptx_ir::ir::Space;

use crate::decode::statics::is_in_window;

/// A warp's turn ends after this many loop iterations and calls.
const ITERATIONS_PER_TURN: u16 = 1024;
/// A loop that polls the same addresses and changes nothing yields after this many iterations.
const MAX_IDLE_ITERATIONS: u8 = 2;
/// A loop that polls but also changes memory may be waiting too, and yields once in this many turns.
const TURNS_PER_DOUBTFUL_YIELD: u8 = 16;

/// What lanes are to do at the end of an iteration.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Advice {
    Continue,
    /// The warp has run for long enough. The same lanes run first in its next turn.
    EndTurn,
    /// They let the warp's other lanes run.
    Yield,
    /// They do that because they seem to be waiting, perhaps for another cluster.
    Wait,
}

#[derive(Clone, Copy, Default, Hash)]
pub(super) struct SpinDetector {
    /// A hash of the addresses that have been polled in this iteration, which is 0 if none has.
    polled: u64,
    /// The same for the last iteration that polled any.
    polled_before: u64,
    /// Whether memory has been changed since then.
    has_changed_memory: bool,
    has_polled_this_turn: bool,
    /// Whether global memory has been polled since the last advice to wait. Other clusters reach no other.
    has_polled_global: bool,
    idle_iterations: u8,
    iterations: u16,
    /// How many turns have used up their iterations. The count wraps.
    full_turns: u8,
}

impl SpinDetector {
    /// Notes a strong read, with which a thread may be waiting for another.
    #[inline]
    pub(super) fn note_poll(&mut self, address: u64) {
        self.polled = (self.polled.rotate_left(7) ^ address) | 1;
        self.has_polled_global |= is_in_window(Space::Global, address);
    }

    #[inline]
    pub(super) fn note_change(&mut self) {
        self.has_changed_memory = true;
    }

    /// Counts a backward branch or a call.
    #[inline]
    pub(super) fn end_iteration(&mut self) -> Advice {
        let is_spinning = self.polled != 0 && self.end_polling_iteration();
        self.iterations += 1;
        let advice =
            if self.iterations == ITERATIONS_PER_TURN { self.end_turn() } else { Advice::Continue };
        if is_spinning { self.wait() } else { advice }
    }

    fn wait(&mut self) -> Advice {
        if std::mem::take(&mut self.has_polled_global) { Advice::Wait } else { Advice::Yield }
    }

    /// Returns whether the loop has been idle for long enough.
    fn end_polling_iteration(&mut self) -> bool {
        let is_idle = self.polled == self.polled_before && !self.has_changed_memory;
        self.idle_iterations =
            if is_idle { self.idle_iterations % MAX_IDLE_ITERATIONS + 1 } else { 0 };
        self.polled_before = std::mem::take(&mut self.polled);
        self.has_changed_memory = false;
        self.has_polled_this_turn = true;
        self.idle_iterations == MAX_IDLE_ITERATIONS
    }

    #[cold]
    fn end_turn(&mut self) -> Advice {
        self.iterations = 0;
        self.full_turns = self.full_turns.wrapping_add(1);
        let has_polled = std::mem::take(&mut self.has_polled_this_turn);
        if has_polled && self.full_turns.is_multiple_of(TURNS_PER_DOUBTFUL_YIELD) {
            self.wait()
        } else if self.full_turns == 0 {
            // Even a loop with no poll yields now and then, so that every lane makes progress.
            Advice::Yield
        } else {
            Advice::EndTurn
        }
    }
}
