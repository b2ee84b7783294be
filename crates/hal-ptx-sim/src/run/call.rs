//! Calls, returns, and the stack.

use hal_ptx_ir::PtxBugClass::OutOfBounds;
use hal_ptx_ir::ir::FunctionId;
use hal_ptx_ir::semantics::{Mask, first_lane, lanes};

use super::executor::{Executor, Flow};
use super::warp::{Group, Status};
use crate::decode::op::{Call, Callee, Kind, Storage};
use crate::decode::statics::FUNCTIONS;
use crate::finding::RunResult;
use crate::limits::{MAX_LOCAL_BYTES, MAX_ROWS};
use crate::row::{Row, Slot};

/// An argument or a result, in the frame that starts at a row.
#[derive(Clone, Copy)]
struct Place {
    frame: u32,
    storage: Storage,
}

impl Executor<'_> {
    pub(super) fn call(&mut self, call: &Call, active: Mask) -> RunResult<Flow> {
        match call.callee {
            Callee::System(function) => {
                self.system_call(function, call, active)?;
                return Ok(Flow::Continue);
            }
            Callee::Routine(routine) => self.enter(call, routine, active)?,
            Callee::Pointer(pointer) => {
                self.require_defined(pointer, active, "a call");
                for (address, mask) in self.lanes_by_value(pointer, active) {
                    let Some(routine) = self.routine_at_address(address) else {
                        let does = format_args!("calls {address:#x}, which is no such function,");
                        return Err(self.fault(OutOfBounds, first_lane(mask), does));
                    };
                    self.enter(call, routine, mask)?;
                }
            }
        }
        Ok(Flow::Suspend)
    }

    /// The routine that a function pointer points to. The kernel, which is the first, cannot be called.
    fn routine_at_address(&self, address: u64) -> Option<u32> {
        let id = FunctionId(u32::try_from(address.wrapping_sub(FUNCTIONS)).ok()?);
        self.context.code.routine_of.get(&id).copied().filter(|&routine| routine > 0)
    }

    /// Returns the local address of the new bytes.
    fn grow_stack(&mut self, lane: usize, bytes: u64, align: u64) -> RunResult<u64> {
        let address = self.warp.stacks.push(lane, bytes, align)?;
        address.ok_or_else(|| {
            self.abort(lane, format_args!("overflows its stack of {MAX_LOCAL_BYTES} bytes"))
        })
    }

    fn enter(&mut self, call: &Call, routine: u32, mask: Mask) -> RunResult {
        let routines = &self.context.code.routines;
        let callee = &routines[routine as usize];
        let caller_frame = self.frame;
        let callee_frame = caller_frame + routines[call.caller as usize].rows;
        if (callee_frame + callee.rows) as usize > MAX_ROWS {
            let does = format_args!("overflows its stack of {MAX_ROWS} registers");
            return Err(self.abort(first_lane(mask), does));
        }
        let mut local_addresses = Row::default();
        for lane in lanes(mask) {
            local_addresses[lane] =
                self.grow_stack(lane, callee.local_bytes, callee.local_align)?;
        }
        self.warp.open_frame(callee_frame, callee.rows, mask);
        self.frame = callee_frame;
        self.set(Slot::FRAME, mask, &local_addresses);
        self.set(Slot::CALLER, mask, &Row::splat(self.pc.into()));
        self.frame = caller_frame;
        for (&argument, &parameter) in call.arguments.iter().zip(&callee.parameters) {
            let from = Place { frame: caller_frame, storage: argument };
            self.pass(from, Place { frame: callee_frame, storage: parameter }, mask);
        }
        // Recursion can loop for ever too, so a call counts as an iteration.
        let status = self.warp.end_iteration();
        self.warp.add(Group { pc: callee.entry, frame: callee_frame, mask, status });
        Ok(())
    }

    pub(super) fn return_from(&mut self, routine: u32, active: Mask) {
        let code = self.context.code;
        let callee_frame = self.frame;
        // Lanes that came from different calls may have met in the function.
        for (pc, mask) in self.lanes_by_value(Slot::CALLER, active) {
            let Kind::Call(call) = &code.ops[pc as usize].kind else { continue };
            let caller_frame = callee_frame - code.routines[call.caller as usize].rows;
            for (&result, &destination) in
                code.routines[routine as usize].results.iter().zip(&call.results)
            {
                let from = Place { frame: callee_frame, storage: result };
                self.pass(from, Place { frame: caller_frame, storage: destination }, mask);
            }
            self.warp.resume(Group {
                pc: pc as u32,
                frame: caller_frame,
                mask,
                status: Status::Ready,
            });
        }
        let frame_starts = *self.row(Slot::FRAME);
        self.warp.stacks.tops.assign(active, &frame_starts);
    }

    /// The index among the warp's stacks of the byte at an offset in a lane's frame.
    pub(super) fn local_index(&self, frame: u32, lane: usize, offset: u64) -> usize {
        let start = self.warp.rows[frame as usize + Slot::FRAME.index()][lane];
        self.warp.stacks.index(lane, start + offset)
    }

    /// The first eight bytes of an argument or a result in this frame.
    pub(super) fn read_storage(&mut self, storage: Storage, lane: usize) -> u64 {
        match storage {
            Storage::Row(slot) => self.row(slot)[lane],
            Storage::Local { offset, bytes } => {
                let start = self.local_index(self.frame, lane, offset);
                let len = bytes.min(8) as usize;
                let mut word = [0; 8];
                word[..len].copy_from_slice(&self.warp.stacks.bytes.as_mut_slice()[start..][..len]);
                u64::from_le_bytes(word)
            }
        }
    }

    pub(super) fn write_storage(&mut self, storage: Storage, lane: usize, value: u64) {
        match storage {
            Storage::Row(slot) => self.row_mut(slot)[lane] = value,
            Storage::Local { offset, bytes } => {
                let start = self.local_index(self.frame, lane, offset);
                let len = bytes.min(8) as usize;
                let stored = &mut self.warp.stacks.bytes.as_mut_slice()[start..][..len];
                stored.copy_from_slice(&value.to_le_bytes()[..len]);
            }
        }
    }

    /// Copies an argument or a result from one frame to another.
    fn pass(&mut self, from: Place, to: Place, mask: Mask) {
        if let Storage::Local { offset: from_offset, bytes } = from.storage
            && let Storage::Local { offset: to_offset, bytes: room } = to.storage
        {
            for lane in lanes(mask) {
                let source = self.local_index(from.frame, lane, from_offset);
                let destination = self.local_index(to.frame, lane, to_offset);
                self.warp.stacks.copy(source, destination, bytes.min(room) as usize);
            }
            return;
        }
        let own_frame = self.frame;
        for lane in lanes(mask) {
            self.frame = from.frame;
            let value = self.read_storage(from.storage, lane);
            let origin = self.origin_of_storage(from.storage, lane);
            self.frame = to.frame;
            self.write_storage(to.storage, lane, value);
            self.set_origin_of_storage(to.storage, lane, origin);
        }
        self.frame = own_frame;
    }

    pub(super) fn alloca(&mut self, to: Slot, size: Slot, align: u64, active: Mask) -> RunResult {
        self.require_defined(size, active, "an allocation's size");
        let mut addresses = Row::default();
        for lane in lanes(active) {
            addresses[lane] = self.grow_stack(lane, self.row(size)[lane], align)?;
        }
        self.set(to, active, &addresses);
        Ok(())
    }

    pub(super) fn save_stack(&mut self, to: Slot, active: Mask) {
        let tops = self.warp.stacks.tops;
        self.set(to, active, &tops);
    }

    /// Whatever the register holds, this gives back only memory that `alloca` took in this call.
    pub(super) fn restore_stack(&mut self, from: Slot, active: Mask) {
        let fixed_bytes = self.context.code.routine_at(self.pc).local_bytes;
        for lane in lanes(active) {
            let wanted = u64::from(self.row(from)[lane] as u32);
            let lowest = self.row(Slot::FRAME)[lane] + fixed_bytes;
            let top = &mut self.warp.stacks.tops[lane];
            *top = wanted.max(lowest).min(*top);
        }
    }
}
