//! Calls, returns and exits.

use hal_ptx_ir::ir::FunctionId;

use super::layout::FUNCTIONS;
use super::state::{Frame, Group, Op, Status};
use super::value::{Marks, Mask, Register, Taint, Value, WARP_SIZE, first_lane, lanes_where};
use super::{Ending, Progress, Run};
use crate::analysis::routine::{Home, Input, Routine, Term};
use crate::analysis::why_unfit;

const MAX_CALL_DEPTH: u32 = 64;

/// The driver's own functions, which neither synchronise nor write shared memory.
const HARMLESS: [&str; 3] = ["vprintf", "malloc", "free"];

impl<'a> Run<'a> {
    pub(super) fn open_frame(
        &mut self,
        routine: &'a Routine<'a>,
        caller: Option<Group>,
        lanes: Mask,
    ) -> Progress<usize> {
        self.charge(2 + (routine.uses.len() + routine.flow.blocks.len()) as u64 / 8)?;
        let frame = Frame {
            routine,
            caller,
            depth: caller.map_or(0, |caller| self.frames[caller.frame].depth + 1),
            lanes,
            registers: vec![Register::default(); routine.uses.len()],
            aliases: Default::default(),
            regions: Vec::new(),
            journal: Vec::new(),
            trips: vec![[0; WARP_SIZE]; routine.flow.loops.len()],
        };
        let index = self.free_frames.pop().unwrap_or(self.frames.len());
        match self.frames.get_mut(index) {
            Some(free) => *free = frame,
            None => self.frames.push(frame),
        }
        Ok(index)
    }

    pub(super) fn call(&mut self, op: &Op<'a>) -> Progress<bool> {
        let (_, target, _) = self.frames[op.group.frame].routine.call_operands(op.group.index);
        let target = self.consume(op, &target, "the target of a call");
        let mut rest = op.mask();
        while rest != 0 {
            let address = target.lanes[first_lane(rest)];
            let mask = lanes_where(rest, |lane| target.lanes[lane] == address);
            rest &= !mask;
            let index = address.wrapping_sub(FUNCTIONS);
            let callee = (index < self.library.module.functions.len() as u64)
                .then_some(FunctionId(index as u32));
            let mut op = Op { group: Group { mask, ..op.group }, ..*op };
            if target.marks.taint.is_guessed() {
                op.group.control.taint |= target.marks.taint & Taint::GUESSED;
                op.group.control.selects |= target.marks.taint.contains(Taint::THREAD);
                op.group.control.singles_out |= op.group.control.selects;
            }
            self.call_one(&op, callee)?;
        }
        Ok(false)
    }

    fn call_one(&mut self, op: &Op<'a>, callee: Option<FunctionId>) -> Progress {
        let library = self.library;
        let (results, _, arguments) =
            self.frames[op.group.frame].routine.call_operands(op.group.index);
        self.charge((results.len() + arguments.len()) as u64)?;
        let fits = |routine: &&Routine| {
            (routine.results.len(), routine.parameters.len()) == (results.len(), arguments.len())
        };
        let routine = callee.and_then(|id| library.routine(id)).filter(fits);
        let Some(routine) = routine.filter(|_| self.frames[op.group.frame].depth < MAX_CALL_DEPTH)
        else {
            return self.skip_call(op, callee, results);
        };
        let frame = self.open_frame(routine, Some(op.group), op.mask())?;
        let inside = Op { group: Group { frame, ..op.group }, guard: Taint::empty(), ..*op };
        let formals =
            routine.parameters.iter().zip(arguments).map(|(formal, actual)| (formal, actual, true));
        for (&formal, actual, is_input) in formals.chain(
            routine.results.iter().zip(results).map(|(formal, actual)| (formal, actual, false)),
        ) {
            match (formal, actual.term) {
                (Home::Variable(formal), Term::Variable(actual)) => {
                    let address = self.address_of(op.group.frame, actual);
                    self.frames[frame].aliases.insert(formal, address);
                }
                _ if is_input => {
                    let value = self.fetch(op, actual);
                    self.deposit(&inside, formal, &value);
                }
                _ => {}
            }
        }
        self.enter(inside.group, None, 0);
        Ok(())
    }

    /// Goes on as if the function had returned something arbitrary.
    fn skip_call(&mut self, op: &Op, callee: Option<FunctionId>, results: &[Input]) -> Progress {
        let name = callee.map(|id| self.library.module.function(id).name.as_str());
        if name == Some("__assertfail") {
            return Err(Ending::Trapped(op.site));
        }
        if !name.is_some_and(|name| HARMLESS.contains(&name)) {
            (self.doubts.has_unseen_writes, self.doubts.skipped_synchronisation) =
                (true, Some(self.order.now()));
            match callee {
                Some(id) if self.library.routine(id).is_none() => {
                    self.gap.get_or_insert_with(|| why_unfit(self.library, id));
                }
                Some(_) => self.leave_gap(op, "nests deeper than is followed"),
                None => self.leave_gap(op, "calls a function that is not known"),
            }
        }
        for home in results.iter().filter_map(home_of) {
            self.deposit(op, home, &Value::uniform(1 << 48, Marks::tainted(Taint::DATA)));
        }
        self.resume(op.group);
        Ok(())
    }

    /// The value of a scalar argument or result, wherever it lives.
    fn fetch(&mut self, op: &Op, input: &Input) -> Value {
        let value = self.read(op, input);
        match input.term {
            Term::Variable(id) => {
                self.read_private(op, &value, self.library.module.variable(id).ty)
            }
            _ => value,
        }
    }

    fn deposit(&mut self, op: &Op, home: Home, value: &Value) {
        match home {
            Home::Register(slot) => self.write(op, slot, value),
            Home::Variable(id) => {
                let address = Value::uniform(self.address_of(op.group.frame, id), Marks::default());
                self.write_private(op, &address, self.library.module.variable(id).ty, value);
            }
        }
    }

    /// Returns from a function, or exits if it is the kernel.
    pub(super) fn leave_frame(&mut self, group: Group) -> Progress {
        let Frame { routine, caller, .. } = self.frames[group.frame];
        let Some(caller) = caller else {
            self.exit(group);
            return Ok(());
        };
        let outside = self.op(Group { mask: group.mask, ..caller });
        let inside = Op { group, ..outside };
        let (results, ..) = self.frames[caller.frame].routine.call_operands(caller.index);
        for (&formal, actual) in routine.results.iter().zip(results) {
            let term = match formal {
                Home::Variable(id) if self.frames[group.frame].aliases.contains_key(&id) => {
                    continue;
                }
                Home::Variable(id) => Term::Variable(id),
                Home::Register(slot) => Term::Register(slot),
            };
            let value = self.fetch(&inside, &Input { term, offset: 0, bits: 64 });
            home_of(actual).inspect(|&home| self.deposit(&outside, home, &value));
        }
        self.release_lanes(group.frame, group.mask);
        self.resume(outside.group);
        self.charge(results.len() as u64)
    }

    fn release_lanes(&mut self, frame: usize, mask: Mask) {
        self.frames[frame].lanes &= !mask;
        if self.frames[frame].lanes == 0 {
            self.free_frames.push(frame);
        }
    }

    pub(super) fn exit(&mut self, group: Group) {
        if group.mask == 0 {
            return;
        }
        let mut frame = Some(group.frame);
        while let Some(index) = frame {
            self.release_lanes(index, group.mask);
            frame = self.frames[index].caller.map(|caller| caller.frame);
        }
        let warp = &mut self.warps[group.warp];
        (warp.living, warp.exits) = (warp.living & !group.mask, warp.exits.and(group.control));
        self.changes += 1;
        if warp.groups.iter().any(|group| group.status == Status::Collective) {
            self.resolve_collectives(group.warp);
        }
    }
}

fn home_of(input: &Input) -> Option<Home> {
    match input.term {
        Term::Register(slot) => Some(Home::Register(slot)),
        Term::Variable(id) => Some(Home::Variable(id)),
        _ => None,
    }
}
