//! Calls, returns and exits.

use foldhash::HashMap;
use hal_ptx_ir::ir::FunctionId;
use hal_ptx_ir::ordering::partition;
use hal_ptx_ir::semantics::{Mask, WARP_SIZE};

use super::layout::FUNCTIONS;
use super::state::{Flow, Frame, Group, Op, Status};
use super::value::{Provenance, Register, Taint, Value};
use super::{Run, StepResult, Termination};
use crate::analysis::routine::{CallOperands, Input, Routine, Storage, Term};

const MAX_CALL_DEPTH: u32 = 64;

/// The driver's own functions, which neither synchronise nor write shared memory.
const DRIVER_FUNCTIONS: [&str; 3] = ["vprintf", "malloc", "free"];

/// What a function returns that is not followed. As a pointer it is aligned, and far from all others.
const UNKNOWN_RESULT: u64 = 1 << 48;

impl<'a> Run<'a> {
    /// Returns the index of a new frame.
    pub(super) fn open_frame(
        &mut self,
        routine: &'a Routine<'a>,
        caller: Option<Group>,
        lanes: Mask,
    ) -> StepResult<usize> {
        self.charge(2 + (routine.slot_count() + routine.cfg.blocks.len()) as u64 / 8)?;
        let frame = Frame {
            routine,
            caller,
            depth: caller.map_or(0, |caller| self.frames[caller.frame].depth + 1),
            lanes,
            registers: vec![Register::default(); routine.slot_count()],
            aliases: HashMap::default(),
            regions: Vec::new(),
            writes: Vec::new(),
            choices: Vec::new(),
            iterations: vec![[0; WARP_SIZE]; routine.cfg.loops.len()],
        };
        if let Some(index) = self.free_frames.pop() {
            self.frames[index] = frame;
            Ok(index)
        } else {
            self.frames.push(frame);
            Ok(self.frames.len() - 1)
        }
    }

    pub(super) fn call(&mut self, op: &Op<'a>) -> StepResult<Flow> {
        let operands = self.routine(op.group).call_operands(op.group.index);
        let target = self.read_defined(op, &operands.target, "the target of a call");
        let mut op = *op;
        if target.taint().is_guessed() {
            let control = &mut op.group.control;
            control.taint |= target.taint() & Taint::GUESSED;
            control.selects_threads |= target.taint().contains(Taint::THREAD);
            control.singles_out_threads |= control.selects_threads;
        }
        for (address, mask) in partition(op.mask(), |lane| target.lanes[lane]) {
            let index = address.wrapping_sub(FUNCTIONS);
            let is_function = index < self.program.module.functions.len() as u64;
            let callee = is_function.then_some(FunctionId(index as u32));
            self.call_function(&op.with_mask(mask), callee, &operands)?;
        }
        Ok(Flow::Suspend)
    }

    fn call_function(
        &mut self,
        op: &Op<'a>,
        callee: Option<FunctionId>,
        &CallOperands { results, arguments, .. }: &CallOperands,
    ) -> StepResult {
        self.charge((results.len() + arguments.len()) as u64)?;
        let routine = callee.and_then(|id| self.program.routine(id)).filter(|routine| {
            routine.results.len() == results.len()
                && routine.parameters.len() == arguments.len()
                && self.frames[op.group.frame].depth < MAX_CALL_DEPTH
        });
        let Some(routine) = routine else { return self.skip_call(op, callee, results) };

        let frame = self.open_frame(routine, Some(op.group), op.mask())?;
        let in_callee =
            Op { group: Group { frame, ..op.group }, guard_taint: Taint::empty(), ..*op };
        for (&parameter, argument) in routine.parameters.iter().zip(arguments) {
            if !self.try_alias(op, frame, parameter, argument) {
                let value = self.load_argument_or_result(op, argument);
                self.store_argument_or_result(&in_callee, parameter, &value);
            }
        }
        for (&result, destination) in routine.results.iter().zip(results) {
            self.try_alias(op, frame, result, destination);
        }
        self.enter_block(in_callee.group, None, 0);
        Ok(())
    }

    /// If both sides keep an argument or a result in a variable, makes the callee's stand for the
    /// caller's, so that nothing need be copied. Returns whether they do.
    fn try_alias(&mut self, op: &Op, callee_frame: usize, formal: Storage, actual: &Input) -> bool {
        let Storage::Variable(formal) = formal else { return false };
        let Term::Variable(actual) = actual.term else { return false };
        let address = self.address_of(op.group, actual);
        self.frames[callee_frame].aliases.insert(formal, address);
        true
    }

    /// Goes on as if the function had returned something arbitrary.
    fn skip_call(&mut self, op: &Op, callee: Option<FunctionId>, results: &[Input]) -> StepResult {
        let name = callee.map(|id| self.program.module.function(id).name.as_str());
        if name == Some("__assertfail") {
            return Err(Termination::Trapped(op.site));
        }
        if !name.is_some_and(|name| DRIVER_FUNCTIONS.contains(&name)) {
            self.caveats.has_unseen_writes = true;
            self.caveats.skipped_synchronisation = Some(self.ordering.now());
            match callee {
                Some(id) if self.program.routine(id).is_none() => {
                    self.not_modelled.get_or_insert_with(|| self.program.why_not_runnable(id));
                }
                Some(_) => self.note_not_modelled(op, "nests deeper than is followed"),
                None => self.note_not_modelled(op, "calls a function that is not known"),
            }
        }
        let unknown = Value::uniform(UNKNOWN_RESULT, Provenance::tainted(Taint::DATA));
        for storage in results.iter().filter_map(Storage::of) {
            self.store_argument_or_result(op, storage, &unknown);
        }
        self.resume(op.group);
        Ok(())
    }

    /// The value of a scalar that is passed in a register, in a variable or as a constant.
    fn load_argument_or_result(&mut self, op: &Op, input: &Input) -> Value {
        let value = self.read(op, input);
        match input.term {
            Term::Variable(id) => {
                self.load_private(op, &value, self.program.module.variable(id).ty)
            }
            _ => value,
        }
    }

    fn store_argument_or_result(&mut self, op: &Op, storage: Storage, value: &Value) {
        match storage {
            Storage::Register(slot) => self.write(op, slot, value),
            Storage::Variable(id) => {
                let address = Value::uniform(self.address_of(op.group, id), Provenance::default());
                self.store_private(op, &address, self.program.module.variable(id).ty, value);
            }
        }
    }

    /// Returns from a function, or exits if it is the kernel.
    pub(super) fn leave_frame(&mut self, group: Group) -> StepResult {
        let Frame { routine, caller, .. } = self.frames[group.frame];
        let Some(caller) = caller else {
            self.exit(group);
            return Ok(());
        };
        let in_caller = self.op(Group { mask: group.mask, ..caller });
        let in_callee = Op { group, ..in_caller };
        let destinations = self.routine(caller).call_operands(caller.index).results;
        for (&result, destination) in routine.results.iter().zip(destinations) {
            let term = match result {
                Storage::Variable(id) if self.frames[group.frame].aliases.contains_key(&id) => {
                    continue;
                }
                Storage::Variable(id) => Term::Variable(id),
                Storage::Register(slot) => Term::Register(slot),
            };
            let value = self.load_argument_or_result(&in_callee, &Input::wide(term));
            if let Some(storage) = Storage::of(destination) {
                self.store_argument_or_result(&in_caller, storage, &value);
            }
        }
        self.remove_from_frame(group.frame, group.mask);
        self.resume(in_caller.group);
        self.charge(destinations.len() as u64)
    }

    fn remove_from_frame(&mut self, frame: usize, mask: Mask) {
        self.frames[frame].lanes &= !mask;
        if self.frames[frame].lanes == 0 {
            self.free_frames.push(frame);
        }
    }

    pub(super) fn exit(&mut self, group: Group) {
        if group.mask == 0 {
            return;
        }
        let mut next_frame = Some(group.frame);
        while let Some(frame) = next_frame {
            self.remove_from_frame(frame, group.mask);
            next_frame = self.frames[frame].caller.map(|caller| caller.frame);
        }
        self.ordering.exit(group.warp, group.mask);
        self.changes += 1;
        let warp = &mut self.warps[group.warp];
        warp.skips = warp.skips.join(group.control);
        if warp.groups.iter().any(|group| group.status == Status::AtCollective) {
            self.resolve_collectives(group.warp);
        }
    }
}
