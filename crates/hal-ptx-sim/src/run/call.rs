//! Calls, returns, and the stack.

use hal_ptx_ir::PtxBugClass::OutOfBounds;
use hal_ptx_ir::ir::FunctionId;
use hal_ptx_ir::semantics::{Mask, first_lane, lanes};

use super::Run;
use super::report::{Finding, Ran};
use super::warp::{Group, Status};
use crate::decode::op::{Call, Callee, Kind, Storage};
use crate::decode::statics::FUNCTIONS;
use crate::limits::{MAX_LOCAL_BYTES, MAX_ROWS};
use crate::row::{Row, Slot};

impl Run<'_> {
    /// Gives whether the lanes go straight on.
    pub(super) fn call(&mut self, call: &Call, active: Mask) -> Ran<bool> {
        match call.callee {
            Callee::System(function) => {
                return self.system_call(function, call, active).map(|()| true);
            }
            Callee::Routine(routine) => self.enter(call, routine, active)?,
            Callee::Pointer(pointer) => {
                self.consume(pointer, active, "a call");
                self.for_each_value(*self.row(pointer), active, |run, address, mask| {
                    let id = u32::try_from(address.wrapping_sub(FUNCTIONS)).map(FunctionId);
                    let found = id.ok().and_then(|id| run.context.code.routine_of.get(&id));
                    let Some(&routine) = found.filter(|&&routine| routine > 0) else {
                        let (thread, place) = (run.thread_name(first_lane(mask)), run.place());
                        let message = format!(
                            "{thread} calls {address:#x}, which is no such function, at {place}"
                        );
                        return Err(Finding::new(OutOfBounds, run.pc, message).into());
                    };
                    run.enter(call, routine, mask)
                })?
            }
        }
        Ok(false)
    }

    fn grow_stack(&mut self, lane: usize, bytes: u64, align: u64) -> Ran<u64> {
        let address = self.warp.stacks.push(lane, bytes, align)?;
        address.ok_or_else(|| {
            self.stop(lane, format_args!("overflows its stack of {MAX_LOCAL_BYTES} bytes"))
        })
    }

    fn enter(&mut self, call: &Call, routine: u32, mask: Mask) -> Ran {
        let routines = &self.context.code.routines;
        let (callee, outer) = (&routines[routine as usize], self.frame);
        let inner = outer + routines[call.caller as usize].rows;
        if (inner + callee.rows) as usize > MAX_ROWS {
            let deed = format_args!("overflows its stack of {MAX_ROWS} registers");
            return Err(self.stop(first_lane(mask), deed));
        }
        let mut addresses = Row::default();
        for lane in lanes(mask) {
            addresses[lane] = self.grow_stack(lane, callee.local_bytes, callee.local_align)?;
        }
        self.warp.open_frame(inner, callee.rows, mask);
        self.frame = inner;
        self.set(Slot::FRAME, mask, &addresses);
        self.set(Slot::CALLER, mask, &Row::splat(self.pc.into()));
        self.frame = outer;
        for (&from, &to) in call.arguments.iter().zip(&callee.parameters) {
            self.pass((outer, from), (inner, to), mask);
        }
        let status = self.warp.trip();
        self.warp.add(Group { pc: callee.entry, frame: inner, mask, status });
        Ok(())
    }

    pub(super) fn give_back(&mut self, routine: u32, active: Mask) -> Ran {
        let (code, inner) = (self.context.code, self.frame);
        self.for_each_value(*self.row(Slot::CALLER), active, |run, pc, mask| {
            if let Kind::Call(call) = &code.ops[pc as usize].kind {
                let outer = inner - code.routines[call.caller as usize].rows;
                for (&from, &to) in
                    code.routines[routine as usize].results.iter().zip(&call.results)
                {
                    run.pass((inner, from), (outer, to), mask);
                }
                run.warp.resume(Group { pc: pc as u32, frame: outer, mask, status: Status::Ready });
            }
            Ok(())
        })?;
        let starts = *self.row(Slot::FRAME);
        self.warp.stacks.tops.assign(active, &starts);
        Ok(())
    }

    /// Where a lane's local argument or result is among the warp's stacks.
    pub(crate) fn local_index(&self, frame: u32, lane: usize, offset: u64) -> usize {
        let start = self.warp.rows[frame as usize + Slot::FRAME.index()][lane];
        self.warp.stacks.index(lane, start + offset)
    }

    /// The first eight bytes of an argument or a result in this frame.
    pub(super) fn fetch(&mut self, home: Storage, lane: usize) -> u64 {
        match home {
            Storage::Row(slot) => self.row(slot)[lane],
            Storage::Local { offset, bytes } => {
                let (at, mut word) = (self.local_index(self.frame, lane, offset), [0; 8]);
                let stored = &self.warp.stacks.bytes.as_mut_slice()[at..][..bytes as usize];
                word.iter_mut().zip(stored).for_each(|(to, from)| *to = *from);
                u64::from_le_bytes(word)
            }
        }
    }

    pub(super) fn deposit(&mut self, home: Storage, lane: usize, value: u64) {
        match home {
            Storage::Row(slot) => self.row_mut(slot)[lane] = value,
            Storage::Local { offset, bytes } => {
                let at = self.local_index(self.frame, lane, offset);
                let stored = &mut self.warp.stacks.bytes.as_mut_slice()[at..][..bytes as usize];
                stored.iter_mut().zip(value.to_le_bytes()).for_each(|(to, from)| *to = from);
            }
        }
    }

    /// Copies an argument or a result from one frame to another.
    fn pass(&mut self, (source, from): (u32, Storage), (target, to): (u32, Storage), mask: Mask) {
        let own = self.frame;
        for lane in lanes(mask) {
            if let (
                Storage::Local { offset, bytes },
                Storage::Local { offset: place, bytes: room },
            ) = (from, to)
            {
                let (start, place) =
                    (self.local_index(source, lane, offset), self.local_index(target, lane, place));
                let (range, stacks) =
                    (start..start + bytes.min(room) as usize, &mut self.warp.stacks);
                stacks.bytes.as_mut_slice().copy_within(range.clone(), place);
                stacks
                    .origins
                    .iter_mut()
                    .for_each(|origins| origins.copy_within(range.clone(), place));
            } else {
                self.frame = source;
                let (value, origin) = (self.fetch(from, lane), self.origin_at(from, lane));
                self.frame = target;
                self.deposit(to, lane, value);
                self.mark_home(to, lane, origin);
            }
        }
        self.frame = own;
    }

    pub(super) fn alloca(&mut self, to: Slot, size: Slot, align: u64, active: Mask) -> Ran {
        self.consume(size, active, "an allocation's size");
        let mut addresses = Row::default();
        for lane in lanes(active) {
            addresses[lane] = self.grow_stack(lane, self.row(size)[lane], align)?;
        }
        self.set(to, active, &addresses);
        Ok(())
    }

    /// It gives back only what `alloca` took, whatever the register holds.
    pub(super) fn restore_stack(&mut self, from: Slot, active: Mask) {
        let fixed = self.context.code.routine_at(self.pc).local_bytes;
        for lane in lanes(active) {
            let (wanted, least) =
                (self.row(from)[lane] as u32, self.row(Slot::FRAME)[lane] + fixed);
            let top = &mut self.warp.stacks.tops[lane];
            *top = u64::from(wanted).max(least).min(*top);
        }
    }
}
