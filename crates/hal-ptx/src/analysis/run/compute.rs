//! Reading and writing registers, and the instructions that do nothing else.

use hal_ptx_ir::ir::{Opcode, Space, Special, Type};

use super::Run;
use super::layout::FUNCTIONS;
use super::state::{Group, Op, Written};
use super::value::{Marks, Mask, Origin, Register, Taint, Value, WARP_SIZE};
use crate::analysis::routine::{Input, Slot, Term};
use crate::analysis::trial::{Trial, scramble};

impl<'a> Run<'a> {
    fn register(&self, group: Group, slot: Slot) -> &Register {
        &self.frames[group.frame].registers[slot as usize]
    }

    /// A register's marks, as the executing lanes see them.
    #[inline]
    fn register_marks(&self, op: &Op, slot: Slot) -> Marks {
        let mut marks = self.register(op.group, slot).marks;
        marks.undefined &= op.mask();
        if marks.undefined != 0 && marks.origin == Origin::Here {
            marks.origin = Origin::Register(op.site, slot);
        }
        marks
    }

    #[inline]
    pub(super) fn marks(&mut self, op: &Op, input: &Input) -> Marks {
        match input.term {
            Term::Zero => Marks::default(),
            Term::Register(slot) | Term::Not(slot) => self.register_marks(op, slot),
            _ => self.read(op, input).marks,
        }
    }

    /// An input that is the same in all lanes, if it is cheap to tell.
    #[inline]
    fn scalar(&self, op: &Op, input: &Input) -> Option<u64> {
        match input.term {
            Term::Zero => Some(input.offset),
            Term::Register(slot) => {
                Some(self.register(op.group, slot).scalar()?.wrapping_add(input.offset))
            }
            _ => None,
        }
    }

    #[inline]
    pub(super) fn read(&mut self, op: &Op, input: &Input) -> Value {
        let address = |address: u64| Value::uniform(address, Marks::tainted(Taint::ADDRESS));
        let mut value = match input.term {
            Term::Zero => return Value::uniform(input.offset, Marks::default()),
            Term::Register(slot) => {
                self.register(op.group, slot).get(self.register_marks(op, slot))
            }
            Term::Not(slot) => {
                self.register(op.group, slot).get(self.register_marks(op, slot)).map(|bits| !bits)
            }
            Term::Special(special, axis) => self.special(op.group.warp, special, axis),
            Term::Variable(id) => address(self.address_of(op.group.frame, id)),
            Term::Function(id) => address(FUNCTIONS + u64::from(id.0)),
            Term::Unknown => Value::uniform(0, Marks::tainted(Taint::DATA)),
        };
        if input.offset != 0 {
            value.lanes.iter_mut().for_each(|bits| *bits = bits.wrapping_add(input.offset));
        }
        value
    }

    /// The lanes in which a guard is true, and its taint.
    #[inline]
    pub(super) fn truths(&mut self, op: &Op, guard: &Input) -> (Mask, Taint) {
        let Some(slot) = guard.slot() else { return (op.mask(), Taint::empty()) };
        let (mut marks, truths) =
            (self.register_marks(op, slot), self.register(op.group, slot).truths());
        if marks.undefined != 0 {
            self.report_undefined(op, marks, "a condition");
            marks.taint |= Taint::DATA;
        }
        (op.mask() & if matches!(guard.term, Term::Not(_)) { !truths } else { truths }, marks.taint)
    }

    /// Reads an input whose value has an effect, so must be defined. Only its own bits are set.
    pub(super) fn consume(&mut self, op: &Op, input: &Input, purpose: &str) -> Value {
        let mut value = self.read(op, input);
        if input.bits < 64 {
            value.lanes.iter_mut().for_each(|bits| *bits &= (1 << input.bits) - 1);
        }
        if value.marks.undefined != 0 {
            self.report_undefined(op, value.marks, purpose);
            value.marks = Marks::tainted(value.marks.taint | Taint::DATA);
        }
        value
    }

    #[inline]
    fn destination(&mut self, op: &Op, slot: Slot) -> (&mut Register, Mask) {
        let frame = &mut self.frames[op.group.frame];
        if !frame.regions.is_empty() {
            frame.journal.push(Written::Register(slot));
        }
        (&mut frame.registers[slot as usize], frame.lanes)
    }

    #[inline]
    pub(super) fn write(&mut self, op: &Op, slot: Slot, value: &Value) {
        let (register, living) = self.destination(op, slot);
        register.set(value, op.mask(), living);
        register.marks.taint |= op.guard;
    }

    /// Writes results whose bits nothing needs.
    #[inline]
    pub(super) fn write_marks(&mut self, op: &Op, marks: Marks) {
        for &slot in op.outputs {
            let (register, living) = self.destination(op, slot);
            register.mark(Marks { taint: marks.taint | op.guard, ..marks }, op.mask(), living);
        }
    }

    fn special(&self, warp: usize, special: Special, axis: u8) -> Value {
        use Special::*;
        let (trial, shape) = (self.plan.trial, self.plan.shape.map(u64::from));
        let size = shape.get(usize::from(axis)).copied().unwrap_or(0);
        let by_lane = |of: &dyn Fn(u64) -> u64| {
            Value::each(Marks::tainted(Taint::THREAD), |lane| of(lane as u64))
        };
        let (value, taint) = match special {
            Tid if size > 1 => {
                let stride: u64 = shape[..usize::from(axis)].iter().product();
                let value = by_lane(&|lane| ((warp * WARP_SIZE) as u64 + lane) / stride % size);
                return Value {
                    is_uniform: value.lanes.iter().all(|&index| index == value.lanes[0]),
                    ..value
                };
            }
            Tid => (0, Taint::empty()),
            Laneid => return by_lane(&|lane| lane),
            LanemaskEq => return by_lane(&|lane| 1 << lane),
            LanemaskLt => return by_lane(&|lane| (1 << lane) - 1),
            LanemaskLe => return by_lane(&|lane| (2 << lane) - 1),
            LanemaskGe => return by_lane(&|lane| 0xffff_ffff << lane),
            LanemaskGt => return by_lane(&|lane| 0xffff_fffe << lane),
            Ntid => (size, Taint::empty()),
            Warpid => (warp as u64, Taint::THREAD),
            Ctaid | Clusterid if trial == Trial::Later => {
                (trial.block_index(), Taint::BLOCK | Taint::ARGUMENT)
            }
            Ctaid | Clusterid | ClusterCtaid | ClusterCtarank => (0, Taint::BLOCK),
            Nctaid | Nclusterid => (trial.grid_size(), Taint::ARGUMENT),
            ClusterNctaid | ClusterNctarank => (1, Taint::ARGUMENT),
            DynamicSmemSize | TotalSmemSize | AggrSmemSize => (48 << 10, Taint::ARGUMENT),
            Clock | Clock64 | Globaltimer | GlobaltimerLo => {
                (self.work, Taint::DATA | Taint::THREAD)
            }
            _ => (1, Taint::DATA),
        };
        Value::uniform(value, Marks::tainted(taint))
    }

    /// The marks of a result. A lane is undefined only if that can show in the result.
    #[inline]
    fn result_marks(&mut self, op: &Op) -> Marks {
        use Opcode::*;
        let mut marks = op
            .inputs
            .iter()
            .fold(Marks::default(), |marks, input| marks.and(self.marks(op, input)));
        let opcode = op.step.form.opcode;
        marks.taint.set(
            Taint::MASKED,
            marks.taint.contains(Taint::ADDRESS)
                && (opcode == And || marks.taint.contains(Taint::MASKED)),
        );
        if marks.undefined == 0 {
            return marks;
        }
        if let (Selp, [a, b, condition]) = (opcode, op.inputs) {
            let (a, b, condition) =
                (self.marks(op, a), self.marks(op, b), self.read(op, condition));
            let a = Marks { undefined: a.undefined & condition.truths(), ..a };
            return a
                .and(Marks { undefined: b.undefined & !condition.truths(), ..b })
                .and(condition.marks);
        }
        // These may drop or overrule the undefined part, and so may a `mov` that packs.
        if matches!(opcode, And | Or | Bfi | Prmt | Lop3 | Shf | Mov | Slct | CvtPack)
            || op.step.form.ty() == Type::F16x2
        {
            for slot in op.inputs.iter().filter_map(Input::slot) {
                marks.undefined &= self.register_marks(op, slot).undefined;
            }
        }
        marks
    }

    #[inline]
    pub(super) fn compute(&mut self, op: &Op) {
        let marks = self.result_marks(op);
        let (Some(meaning), true, [first, ..]) = (op.step.meaning, op.step.is_needed, op.inputs)
        else {
            return self.write_marks(op, marks);
        };
        let functions = op.outputs.iter().zip([&meaning.result].into_iter().chain(&meaning.second));
        let input = |index: usize| op.inputs.get(index).unwrap_or(first);
        let scalar = |index| self.scalar(op, input(index));
        if let Some(a) = scalar(0)
            && let Some(b) = scalar(1)
            && let Some(c) = scalar(2)
            && let Some(d) = scalar(3)
        {
            for (&slot, function) in functions {
                let mut result = [0];
                function(&mut result, [&[a], &[b], &[c], &[d]]);
                let (register, living) = self.destination(op, slot);
                register.set_scalar(
                    result[0],
                    Marks { taint: marks.taint | op.guard, ..marks },
                    op.mask(),
                    living,
                );
            }
            return;
        }
        self.work +=
            1 + 8 * u64::from(!op.step.form.ty().is_integer() && op.step.form.ty().bits() == 16);
        // Registers with lanes of their own are read in place.
        let is_in_place = |run: &Self, input: &Input| matches!(input.term, Term::Register(slot) if input.offset == 0 && run.register(op.group, slot).lanes().is_some());
        for (index, input) in op.inputs.iter().enumerate().take(4) {
            if let Some(scalar) = self.scalar(op, input) {
                self.sources[index].fill(scalar);
            } else if meaning.second.is_some() || !is_in_place(self, input) {
                self.sources[index] = self.read(op, input).lanes;
            }
        }
        let mut result = Value::uniform(0, marks);
        for (&slot, function) in functions {
            let source = |index: usize| {
                let index = if index < op.inputs.len() { index } else { 0 };
                let own = op.inputs[index]
                    .slot()
                    .filter(|_| meaning.second.is_none() && is_in_place(self, &op.inputs[index]));
                &own.and_then(|slot| self.register(op.group, slot).lanes())
                    .unwrap_or(&self.sources[index])[..]
            };
            function(&mut result.lanes, [source(0), source(1), source(2), source(3)]);
            result.is_uniform = result.lanes[0] == result.lanes[WARP_SIZE - 1]
                && result.lanes.iter().all(|&bits| bits == result.lanes[0]);
            self.write(op, slot, &result);
        }
    }

    /// A `mov` with a vector on either side.
    pub(super) fn move_parts(&mut self, op: &Op) {
        let bits = op.step.form.ty().bits();
        if let ([whole], 2..) = (op.inputs, op.outputs.len()) {
            let (whole, width) = (self.read(op, whole), bits as usize / op.outputs.len());
            return op.outputs.iter().enumerate().for_each(|(index, &slot)| {
                self.write(op, slot, &whole.map(|bits| bits >> (index * width)))
            });
        }
        let parts: Vec<_> = op.inputs.iter().map(|input| self.read(op, input)).collect();
        if let [slot] = *op.outputs {
            let width = bits as usize / parts.len();
            let pack = |lane: usize| {
                parts
                    .iter()
                    .rev()
                    .fold(0, |all: u64, part| all << width | part.lanes[lane] & ((1 << width) - 1))
            };
            let whole = Value {
                is_uniform: parts.iter().all(|part| part.is_uniform),
                ..Value::each(self.result_marks(op), pack)
            };
            return self.write(op, slot, &whole);
        }
        op.outputs.iter().zip(&parts).for_each(|(&slot, part)| self.write(op, slot, part));
    }

    /// Gives results that are as good as data: arbitrary, but equal for equal inputs.
    pub(super) fn invent_results(&mut self, op: &Op, differ_by_lane: bool) {
        self.work += (op.inputs.len() + op.outputs.len()) as u64 / 4;
        let taint =
            op.inputs.iter().fold(Taint::DATA, |taint, input| taint | self.marks(op, input).taint);
        let marks = Marks::tainted(
            (taint - Taint::ADDRESS) | if differ_by_lane { Taint::THREAD } else { Taint::empty() },
        );
        if !op.step.is_needed {
            return self.write_marks(op, marks);
        }
        let mut seed = Value::each(marks, |lane| if differ_by_lane { lane as u64 } else { 0 });
        for input in op.inputs.iter().take(8).chain(op.inputs.last()) {
            let value = self.read(op, input);
            seed.lanes
                .iter_mut()
                .zip(value.lanes)
                .for_each(|(seed, bits)| *seed = scramble(*seed ^ bits << (64 - input.bits)));
        }
        self.work += 2 * op.outputs.len() as u64;
        for (index, &slot) in (0..).zip(op.outputs) {
            self.write(op, slot, &seed.map(|seed| scramble(seed.wrapping_add(index))));
        }
    }

    pub(super) fn unmodelled(&mut self, op: &Op) {
        use Opcode::*;
        let form = op.step.form;
        let is_matrix = matches!(form.opcode, Mma | WmmaMma | WgmmaMma | Tcgen05);
        if is_matrix && form.has(hal_ptx_ir::ir::Modifier::Aligned) {
            self.order.synchronise_lanes(op.group.warp, op.mask());
        }
        let uses_shared = form.spaces.iter().any(|space| space.storage() == Space::Shared);
        if matches!(form.opcode, Mapa | StAsync | RedAsync | WgmmaMma | Tcgen05 | Alloca)
            || (uses_shared && form.opcode != MbarrierInval)
        {
            self.doubts.has_unseen_writes |= form.opcode != WgmmaMma;
            self.leave_gap(op, "uses memory in a way that is not modelled");
        }
        self.invent_results(op, is_matrix);
    }
}
