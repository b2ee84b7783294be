//! Reading and writing shared memory, and noticing what nothing orders.

use hal_ptx_ir::ir::Space;

use super::Run;
use super::access::Part;
use super::race::Conflict;
use super::report::Undefined;
use super::shadow::{Cell, Skim, Stamp, State, Strength};
use super::state::Op;
use super::value::{Marks, Origin, Taint, Value, WARP_SIZE, lanes};
use crate::analysis::trial::scramble;

impl Run<'_> {
    /// The stamp of lane 0, and room in the shadow.
    fn begin_access(
        &mut self,
        op: &Op,
        area: usize,
        offsets: &Value,
        bytes: u64,
        strength: Strength,
    ) -> Stamp {
        let end = lanes(op.mask()).map(|lane| offsets.lanes[lane] + bytes).max().unwrap_or(0);
        self.work +=
            2 + self.layout.areas[area].shadow.prepare(1 << bytes.trailing_zeros().min(2), end) / 2;
        self.work += bytes / u64::from(self.layout.areas[area].shadow.cell_bytes());
        self.stamp(op, offsets, strength)
    }

    fn stamp(&self, op: &Op, address: &Value, strength: Strength) -> Stamp {
        let chosen = if op.group.control.singles_out { Taint::THREAD } else { Taint::empty() };
        let (doubt, is_indexed) = (
            chosen | address.marks.taint & Taint::GUESSED,
            address.marks.taint.contains(Taint::THREAD),
        );
        Stamp {
            time: self.order.now(),
            site: op.site,
            thread: op.thread(0) as u16,
            strength,
            doubt,
            is_indexed,
            is_copy: false,
        }
    }

    /// Reads without the values. Gives whether it could, or whether `read_shared` must look closer.
    pub(super) fn skim_shared(
        &mut self,
        op: &Op,
        address: &Value,
        part: &Part,
        bytes: u32,
        strength: Strength,
    ) -> bool {
        let mut skim = Skim {
            stamp: self.stamp(op, address, strength),
            mask: part.mask,
            bytes,
            offsets: [0; WARP_SIZE],
        };
        skim.offsets
            .iter_mut()
            .zip(&address.lanes)
            .for_each(|(offset, address)| *offset = address.wrapping_sub(part.base) as u32);
        self.work += 2;
        part.area.is_some_and(|area| self.layout.areas[area].shadow.skim(skim, self.order.floor()))
    }

    /// Loads up to 8 bytes, though it checks all of a wider access.
    pub(super) fn read_shared(
        &mut self,
        op: &Op,
        area: usize,
        offsets: &Value,
        bytes: u32,
        strength: Strength,
    ) -> Value {
        let first_stamp = self.begin_access(op, area, offsets, bytes.into(), strength);
        let (shadow, order) = (&mut self.layout.areas[area].shadow, &self.order);
        let (cell_bits, floor) = (8 * shadow.cell_bytes(), order.floor());
        let mut value = Value { is_uniform: false, ..Value::uniform(0, Marks::default()) };
        let (mut conflict, mut unwritten) = (None, 0);
        for lane in lanes(op.mask()) {
            let stamp = Stamp { thread: first_stamp.thread + lane as u16, ..first_stamp };
            // A value that is partly written may be a struct with padding.
            let (mut is_written, mut undefined) = (false, None);
            for (shift, cell) in (0..)
                .step_by(cell_bits as usize)
                .zip(shadow.span(offsets.lanes[lane], bytes.into()))
            {
                for earlier in cell.writes.0.into_iter().filter(|_| cell.state != State::Agreed) {
                    let is_in_flight = cell.state == State::InFlight;
                    if is_in_flight
                        || (!order.precedes(
                            earlier.thread.into(),
                            earlier.time,
                            stamp.thread.into(),
                        ) && !are_atomic(earlier, stamp))
                    {
                        Conflict { earlier, earlier_writes: true, is_in_flight, lane }
                            .offer(&mut conflict, stamp);
                        break;
                    }
                }
                cell.reads.add(stamp, floor);
                value.lanes[lane] |= u64::from(cell.value).checked_shl(shift).unwrap_or(0);
                value.marks.taint |=
                    if cell.state == State::Unwritten { Taint::DATA } else { cell.taint };
                is_written |= cell.state != State::Unwritten && cell.undefined.is_none();
                undefined = undefined.or(cell.undefined);
            }
            match undefined {
                _ if is_written => {}
                Some(origin) => {
                    value.marks =
                        value.marks.and(Marks { undefined: 1 << lane, origin, ..value.marks })
                }
                None => unwritten |= 1 << lane,
            }
        }
        conflict.inspect(|&conflict| {
            self.report_conflict(op, area, offsets, first_stamp, false, conflict)
        });
        // A made-up index may pick what real ones never do, but any bin of a histogram can be hit.
        let is_meant = !offsets.marks.taint.is_guessed() || strength == Strength::Atomic;
        if unwritten != 0 && !self.doubts.has_unseen_writes && is_meant {
            self.doubts.has_decided |= offsets.marks.taint.is_guessed();
            let origin = self.list_undefined(
                op,
                unwritten,
                offsets.lanes.map(|offset| offset as u32),
                Some(area),
            );
            value.marks = value.marks.and(Marks { undefined: unwritten, origin, ..value.marks });
        }
        // Whoever stored it, all threads that load from one address get the same.
        value.marks.taint -= Taint::THREAD;
        if offsets.is_uniform {
            Value::uniform(value.lanes[super::value::first_lane(op.mask())], value.marks)
        } else {
            value
        }
    }

    pub(super) fn write_shared(
        &mut self,
        op: &Op,
        area: usize,
        offsets: &Value,
        bytes: u32,
        value: &Value,
        strength: Strength,
    ) {
        let first_stamp = self.begin_access(op, area, offsets, bytes.into(), strength);
        let taint = value.marks.taint | op.group.control.taint & Taint::GUESSED | first_stamp.doubt;
        let (shadow, order) = (&mut self.layout.areas[area].shadow, &self.order);
        let (cell_bits, floor) = (8 * shadow.cell_bytes(), order.floor());
        let (mut conflict, mut collisions) = (None, 0);
        shadow.enter_skims(floor);
        shadow.last_write = first_stamp.time;
        for lane in lanes(op.mask()) {
            let stamp = Stamp { thread: first_stamp.thread + lane as u16, ..first_stamp };
            let is_unordered = |earlier: &Stamp| {
                !order.precedes(earlier.thread.into(), earlier.time, stamp.thread.into())
                    && !are_atomic(*earlier, stamp)
            };
            let undefined = (value.marks.undefined >> lane & 1 != 0).then_some(value.marks.origin);
            for (shift, cell) in (0..)
                .step_by(cell_bits as usize)
                .zip(shadow.span(offsets.lanes[lane], bytes.into()))
            {
                let bits = (value.lanes[lane].rotate_right(shift) & ((1 << cell_bits) - 1)) as u32;
                let is_in_flight = cell.state == State::InFlight;
                let writer =
                    cell.writes.0.into_iter().find(|earlier| is_in_flight || is_unordered(earlier));
                let changes =
                    cell.value != bits || matches!(cell.state, State::Unwritten | State::InFlight);
                if changes {
                    self.changes += 1;
                    collisions += u64::from(writer.is_some() && shift == 0);
                    let reader =
                        cell.reads.0.into_iter().find(is_unordered).map(|earlier| (earlier, false));
                    for (earlier, earlier_writes) in
                        reader.into_iter().chain(writer.map(|earlier| (earlier, true)))
                    {
                        Conflict {
                            earlier,
                            earlier_writes,
                            is_in_flight: is_in_flight && earlier_writes,
                            lane,
                        }
                        .offer(&mut conflict, stamp);
                    }
                    (cell.state, cell.taint) = (State::Written, taint);
                } else if writer.is_some() {
                    (cell.state, cell.taint) = (State::Agreed, cell.taint | taint);
                } else if cell.writes.0[0].time < floor && strength == Strength::Plain {
                    // Storing what is there already disturbs no reader.
                    (cell.state, cell.taint) = (State::Agreed, taint);
                }
                (cell.value, cell.undefined) = (bits, undefined);
                cell.writes.add(stamp, floor);
            }
        }
        self.fit.strays += if first_stamp.doubt.is_guessed() { 0 } else { collisions / 4 };
        self.doubts.has_unseen_writes |=
            first_stamp.doubt.is_guessed() && strength != Strength::Atomic;
        conflict.inspect(|&conflict| {
            self.report_conflict(op, area, offsets, first_stamp, true, conflict)
        });
    }

    /// Reads or writes `bytes` for each lane, whose values are not followed.
    pub(super) fn touch_shared(
        &mut self,
        op: &Op,
        area: usize,
        offsets: &Value,
        bytes: u64,
        writes: bool,
    ) {
        if writes {
            let salt = self.work;
            let noise = Value::each(Marks::tainted(Taint::DATA), |lane| {
                scramble(salt << 16 | op.thread(lane) as u64)
            });
            self.write_shared(op, area, offsets, bytes as u32, &noise, Strength::Plain);
        } else {
            self.read_shared(op, area, offsets, bytes as u32, Strength::Plain);
        }
    }

    pub(super) fn list_undefined(
        &mut self,
        op: &Op,
        lanes: u32,
        details: [u32; WARP_SIZE],
        area: Option<usize>,
    ) -> Origin {
        self.undefined.push(Undefined {
            site: op.site,
            warp: op.group.warp,
            lanes,
            details,
            area,
            control: op.group.control,
        });
        Origin::Listed(self.undefined.len() as u32 - 1)
    }

    /// Adds up how well the block used its arrays.
    pub(super) fn measure_fit(&mut self) {
        for area in self.layout.areas.iter().filter(|area| area.space == Space::Shared) {
            let words = |test: fn(&&Cell) -> bool| {
                area.shadow.cells.iter().filter(test).count() as u64
                    * u64::from(area.shadow.cell_bytes())
                    / 4
            };
            self.fit.strays += if self.doubts.has_unseen_writes {
                0
            } else {
                words(|cell| cell.state == State::Unwritten && cell.reads.0[0].time != 0)
            };
            if let Some(bytes) = area.bytes {
                self.fit.declared += bytes / 4;
                self.fit.written += words(|cell| cell.state != State::Unwritten);
            }
        }
    }
}

fn are_atomic(a: Stamp, b: Stamp) -> bool {
    a.strength.max(b.strength) == Strength::Atomic && a.strength.min(b.strength) != Strength::Plain
}
