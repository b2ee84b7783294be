//! `cp.async` and `mbarrier`. A copy is done at once; the sanitizer sees to it that none counts on that.

use hal_ptx_ir::ir::{Modifier, Opcode, Space};
use hal_ptx_ir::semantics::{Mask, first_lane, lanes};

use super::Run;
use super::report::Ran;
use super::window::Use;
use crate::decode::op::{AsyncCopy, Mbarrier};
use crate::row::Row;

/// An `mbarrier` object, as its 64 bits hold it.
#[derive(Clone, Copy)]
struct Counter {
    phase: u64,
    expected: u64,
    pending: u64,
}

impl Counter {
    const COUNT: u64 = (1 << 24) - 1;

    fn from_bits(bits: u64) -> Self {
        Self { phase: bits >> 48, expected: bits >> 24 & Self::COUNT, pending: bits & Self::COUNT }
    }

    fn bits(self) -> u64 {
        self.phase << 48 | (self.expected & Self::COUNT) << 24 | self.pending & Self::COUNT
    }

    fn after(self, arrivals: u64) -> Self {
        match self.pending.saturating_sub(arrivals) {
            0 => Self { phase: self.phase + 1, pending: self.expected, ..self },
            pending => Self { pending, ..self },
        }
    }
}

impl Run<'_> {
    pub(super) fn copy(&mut self, copy: &AsyncCopy, active: Mask) -> Ran {
        self.consume(copy.read, active, "a copy's size");
        let counts = self.row(copy.read);
        let counts = Row::from_fn(|lane| u64::from(counts[lane] as u32).min(copy.bytes));
        let mut words = [Row::default(); 4];
        self.for_each_value(counts, active, |run, bytes, mask| {
            let usage = Use { space: Space::Global, bytes, align: copy.bytes, writes: false };
            let (mut piece, mut part) = (run.begin(&copy.from, mask), Row::default());
            while bytes > 0 && run.advance(&mut piece, usage)? {
                let size = if bytes % 4 == 0 { 4 } else { 1 };
                for skip in (0..bytes).step_by(size as usize) {
                    piece.gather(skip, size, &mut part);
                    let word = &mut words[skip as usize / 4];
                    lanes(piece.lanes).for_each(|lane| word[lane] |= part[lane] << (skip % 4 * 8));
                }
                run.check_copy_source(&piece, bytes);
            }
            Ok(())
        })?;
        let mut piece = self.begin(&copy.to, active);
        while self.advance(&mut piece, Use::aligned(Space::Shared, copy.bytes, true))? {
            for (skip, word) in (0..copy.bytes).step_by(4).zip(&words) {
                self.check_copy_target(&piece, skip, word);
                piece.scatter(skip, 4, word);
            }
            self.note_change(&piece);
        }
        Ok(())
    }

    pub(super) fn mbarrier(&mut self, mbarrier: &Mbarrier, active: Mask) -> Ran {
        use Opcode::*;
        let (mut piece, operands) =
            (self.begin(&mbarrier.address, active), *self.row(mbarrier.operand));
        let (form, opcode) = (&mbarrier.form, mbarrier.form.opcode);
        let waits = matches!(opcode, MbarrierTestWait | MbarrierTryWait);
        if opcode == CpAsyncMbarrier {
            self.await_copies(None, active);
        }
        if waits {
            self.warp.pace.note_poll(piece.address(first_lane(active)));
        }
        while self.advance(&mut piece, Use::aligned(mbarrier.address.space, 8, true))? {
            let (olds, has_changed) = piece.update(0, 8, |lane, bits| {
                let (counter, count) = (Counter::from_bits(bits), operands[lane] & Counter::COUNT);
                let expected = counter.expected.saturating_sub(count);
                match opcode {
                    MbarrierInit => Counter { phase: 0, expected: count, pending: count },
                    MbarrierArrive => counter.after(count),
                    MbarrierArriveDrop => Counter { expected, ..counter }.after(count),
                    // Without `.noinc`, it adds an arrival that it then makes.
                    CpAsyncMbarrier if form.has(Modifier::Noinc) => counter.after(1),
                    _ => counter,
                }
                .bits()
            });
            let phase = |bits: u64| Counter::from_bits(bits).phase;
            let results = Row::from_fn(|lane| match (waits, form.has(Modifier::Parity)) {
                (true, true) => phase(olds[lane]) ^ operands[lane],
                (true, false) => (phase(olds[lane]) != phase(operands[lane])).into(),
                (false, _) => olds[lane],
            });
            self.set(mbarrier.result, piece.lanes, &results);
            if has_changed {
                self.note_change(&piece);
            }
            self.note_mbarrier(&piece, waits.then(|| results.truths()));
        }
        Ok(())
    }
}
