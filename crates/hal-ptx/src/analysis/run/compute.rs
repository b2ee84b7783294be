//! Reading and writing registers, and the instructions that do nothing else.

use hal_ptx_ir::ir::{Modifier, Opcode, Space, Type};
use hal_ptx_ir::semantics::{Computation, Lanewise, Mask, WARP_SIZE};

use super::Run;
use super::layout::FUNCTIONS;
use super::state::{Op, Written};
use super::value::{Origin, Provenance, Register, Taint, Value};
use crate::analysis::routine::{Input, Slot, Term};
use crate::analysis::trial::hash;

/// Pairs each output of an instruction with the function that computes it.
fn results<'a>(
    op: &Op<'a>,
    computation: &'a Computation,
) -> impl Iterator<Item = (Slot, &'a Lanewise)> {
    op.outputs.iter().copied().zip([&computation.result].into_iter().chain(&computation.second))
}

impl<'a> Run<'a> {
    #[inline]
    fn register(&self, op: &Op, slot: Slot) -> &Register {
        &self.frames[op.group.frame].registers[slot as usize]
    }

    /// A register's provenance, as the executing lanes see it.
    #[inline]
    fn register_provenance(&self, op: &Op, slot: Slot) -> Provenance {
        let mut provenance = self.register(op, slot).provenance.within(op.mask());
        if provenance.undefined != 0 && provenance.origin == Origin::Unread {
            provenance.origin = Origin::Register(op.site, slot);
        }
        provenance
    }

    /// Reads an input but for its bits, which is much cheaper.
    #[inline]
    pub(super) fn read_provenance(&mut self, op: &Op, input: &Input) -> Provenance {
        match input.term {
            Term::Zero => Provenance::default(),
            Term::Register(slot) | Term::Not(slot) => self.register_provenance(op, slot),
            _ => self.read(op, input).provenance,
        }
    }

    /// The bits of an input, if it is cheap to tell that they are the same in all lanes.
    #[inline]
    fn read_scalar(&self, op: &Op, input: &Input) -> Option<u64> {
        match input.term {
            Term::Zero => Some(input.offset),
            Term::Register(slot) => {
                Some(self.register(op, slot).scalar()?.wrapping_add(input.offset))
            }
            _ => None,
        }
    }

    #[inline]
    pub(super) fn read(&mut self, op: &Op, input: &Input) -> Value {
        let address = |address: u64| Value::uniform(address, Provenance::tainted(Taint::ADDRESS));
        let mut value = match input.term {
            Term::Zero => return Value::uniform(input.offset, Provenance::default()),
            Term::Register(slot) => self.register(op, slot).get(self.register_provenance(op, slot)),
            Term::Not(slot) => {
                self.register(op, slot).get(self.register_provenance(op, slot)).map(|bits| !bits)
            }
            Term::Special(special, axis) => self.read_special(op.group.warp, special, axis.into()),
            Term::Variable(id) => address(self.address_of(op.group, id)),
            Term::Function(id) => address(FUNCTIONS + u64::from(id.0)),
            Term::Unknown => Value::uniform(0, Provenance::tainted(Taint::DATA)),
        };
        if input.offset != 0 {
            for bits in &mut value.lanes {
                *bits = bits.wrapping_add(input.offset);
            }
        }
        value
    }

    /// Returns the executing lanes in which a guard is true, and its taint.
    #[inline]
    pub(super) fn read_predicate(&mut self, op: &Op, guard: &Input) -> (Mask, Taint) {
        let Some(slot) = guard.slot() else { return (op.mask(), Taint::empty()) };
        let mut provenance = self.register_provenance(op, slot);
        if provenance.undefined != 0 {
            if !self.defer_undefined_condition(op, provenance) {
                self.report_undefined(op, provenance, "a condition");
            }
            provenance.taint |= Taint::DATA;
        }
        let true_lanes = self.register(op, slot).true_lanes();
        let passing = if matches!(guard.term, Term::Not(_)) { !true_lanes } else { true_lanes };
        (op.mask() & passing, provenance.taint)
    }

    /// Reads an input whose value has an effect, and reports it if it is undefined. `sink` says what it
    /// is for, such as "an address". The bits above the input's own are cleared.
    pub(super) fn read_defined(&mut self, op: &Op, input: &Input, sink: &str) -> Value {
        let mut value = self.read(op, input);
        if input.bits < 64 {
            for bits in &mut value.lanes {
                *bits &= (1 << input.bits) - 1;
            }
        }
        if value.provenance.undefined != 0 {
            self.report_undefined(op, value.provenance, sink);
            value.provenance = Provenance::tainted(value.taint() | Taint::DATA);
        }
        value
    }

    /// Returns a register that is about to be written, and the lanes that may still read it.
    #[inline]
    fn destination(&mut self, op: &Op, slot: Slot) -> (&mut Register, Mask) {
        let frame = &mut self.frames[op.group.frame];
        frame.note_write(Written::Register(slot));
        (&mut frame.registers[slot as usize], frame.lanes)
    }

    #[inline]
    pub(super) fn write(&mut self, op: &Op, slot: Slot, value: &Value) {
        let (register, live) = self.destination(op, slot);
        register.set(value, op.mask(), live);
        register.provenance.taint |= op.guard_taint;
    }

    /// Writes all the results of an instruction, whose bits nothing needs.
    #[inline]
    pub(super) fn write_provenance(&mut self, op: &Op, mut provenance: Provenance) {
        provenance.taint |= op.guard_taint;
        for &slot in op.outputs {
            let (register, live) = self.destination(op, slot);
            register.set_provenance(provenance, op.mask(), live);
        }
    }

    /// The provenance of a computed result. A lane is undefined only if that can show in the result.
    #[inline]
    fn result_provenance(&mut self, op: &Op) -> Provenance {
        use Opcode::*;
        let opcode = op.step.form.opcode;
        let mut result = Provenance::default();
        for input in op.inputs {
            result = result.join(self.read_provenance(op, input));
        }
        let is_masked = opcode == And || result.taint.contains(Taint::MASKED);
        result.taint.set(Taint::MASKED, is_masked && result.taint.contains(Taint::ADDRESS));
        if result.undefined == 0 {
            return result;
        }
        if opcode == Selp
            && let [if_true, if_false, condition] = op.inputs
        {
            let if_true = self.read_provenance(op, if_true);
            let if_false = self.read_provenance(op, if_false);
            let condition = self.read(op, condition);
            let chosen = condition.true_lanes();
            return if_true
                .within(chosen)
                .join(if_false.within(!chosen))
                .join(condition.provenance);
        }
        // These may drop or overrule an undefined part, so the result is undefined only if all are.
        if matches!(opcode, And | Or | Bfi | Prmt | Lop3 | Shf | Mov | Slct | CvtPack)
            || op.step.form.ty() == Type::F16x2
        {
            for slot in op.inputs.iter().filter_map(Input::slot) {
                result.undefined &= self.register_provenance(op, slot).undefined;
            }
        }
        result
    }

    /// Runs an instruction that only computes.
    #[inline]
    pub(super) fn compute(&mut self, op: &Op<'a>) {
        let mut provenance = self.result_provenance(op);
        let is_computed = self.is_needed(op) && !op.inputs.is_empty();
        let Some(computation) = op.step.computation.filter(|_| is_computed) else {
            return self.write_provenance(op, provenance);
        };
        if let (Opcode::Setp, &[slot]) = (op.step.form.opcode, op.outputs)
            && let Some(answer) = self.steer_comparison(op, provenance.taint)
        {
            return self.write(op, slot, &Value::uniform(answer.into(), provenance));
        }
        let first = &op.inputs[0];
        // A computation takes four sources, and the first stands in for those that are missing.
        let scalar = |index: usize| self.read_scalar(op, op.inputs.get(index).unwrap_or(first));
        if let Some(a) = scalar(0)
            && let Some(b) = scalar(1)
            && let Some(c) = scalar(2)
            && let Some(d) = scalar(3)
        {
            provenance.taint |= op.guard_taint;
            for (slot, function) in results(op, computation) {
                let mut result = [0];
                function(&mut result, [&[a], &[b], &[c], &[d]]);
                if provenance.taint == Taint::SHAPE
                    && op.step.form.opcode == Opcode::Setp
                    && slot == op.outputs[0]
                {
                    self.shape_tests.insert((op.site, result[0] & 1 != 0));
                }
                let (register, live) = self.destination(op, slot);
                register.set_scalar(result[0], provenance, op.mask(), live);
            }
        } else {
            self.compute_lanes(op, computation, provenance);
        }
    }

    /// The answer that this run is steered to give to a comparison, if some inputs could give it to all lanes.
    fn steer_comparison(&mut self, op: &Op, taint: Taint) -> Option<bool> {
        let form = op.step.form;
        // Integers from memory may be indices, which cannot all be anything.
        let is_free = !taint.contains(Taint::DATA) || !form.ty().is_integer();
        let is_bound = is_free
            && form.which(&[Modifier::Eq, Modifier::Ne, Modifier::Equ, Modifier::Neu]).is_none();
        let may_steer =
            taint.intersects(Taint::INPUT) && (is_bound || !taint.contains(Taint::THREAD));
        let answer = self.coverage.steered_answer(op.site).filter(|_| may_steer)?;
        self.caveats.has_steered = true;
        Some(answer)
    }

    /// The lanes of an input, if they can be read from its register with no copy.
    #[inline]
    fn lanes_in_place(&self, op: &Op, input: &Input) -> Option<&[u64; WARP_SIZE]> {
        match input.term {
            Term::Register(slot) if input.offset == 0 => self.register(op, slot).lanes(),
            _ => None,
        }
    }

    #[inline]
    fn compute_lanes(&mut self, op: &Op<'a>, computation: &'a Computation, provenance: Provenance) {
        // Arithmetic on 16-bit floats is done in software, and costs much more.
        let ty = op.step.form.ty();
        self.work += if !ty.is_integer() && ty.bits() == 16 { 9 } else { 1 };
        // The first of two results may overwrite a source of the second, so then all are copied.
        let may_read_in_place = computation.second.is_none();
        for (index, input) in op.inputs.iter().enumerate().take(4) {
            if let Some(scalar) = self.read_scalar(op, input) {
                self.scratch[index].fill(scalar);
            } else if !may_read_in_place || self.lanes_in_place(op, input).is_none() {
                self.scratch[index] = self.read(op, input).lanes;
            }
        }
        let mut result = Value::uniform(0, provenance);
        for (slot, function) in results(op, computation) {
            let source = |index: usize| -> &[u64] {
                let index = if index < op.inputs.len() { index } else { 0 };
                match self.lanes_in_place(op, &op.inputs[index]) {
                    Some(lanes) if may_read_in_place => lanes,
                    _ => &self.scratch[index],
                }
            };
            function(&mut result.lanes, [source(0), source(1), source(2), source(3)]);
            // Lanes that differ nearly always differ at the ends, which is quick to test.
            result.is_uniform = result.lanes[0] == result.lanes[WARP_SIZE - 1]
                && result.lanes.iter().all(|&bits| bits == result.lanes[0]);
            self.write(op, slot, &result);
        }
    }

    /// Runs a `mov` that packs, unpacks or copies a vector.
    pub(super) fn move_vector(&mut self, op: &Op) {
        let bits = op.step.form.ty().bits() as usize;
        if let [packed] = op.inputs {
            let packed = self.read(op, packed);
            let width = bits / op.outputs.len();
            for (index, &slot) in op.outputs.iter().enumerate() {
                self.write(op, slot, &packed.map(|bits| bits >> (index * width)));
            }
            return;
        }
        let parts: Vec<_> = op.inputs.iter().map(|input| self.read(op, input)).collect();
        if let [slot] = *op.outputs {
            let width = bits / parts.len();
            let mut packed = Value::from_fn(self.result_provenance(op), |lane| {
                let fields = parts.iter().rev().map(|part| part.lanes[lane] & ((1 << width) - 1));
                fields.fold(0, |high, field| high << width | field)
            });
            packed.is_uniform = parts.iter().all(|part| part.is_uniform);
            self.write(op, slot, &packed);
        } else {
            for (&slot, part) in op.outputs.iter().zip(&parts) {
                self.write(op, slot, part);
            }
        }
    }

    /// Gives an instruction results that count as data: arbitrary, but equal for equal inputs.
    pub(super) fn invent_results(&mut self, op: &Op, differ_by_lane: bool) {
        self.work += (op.inputs.len() + op.outputs.len()) as u64 / 4;
        let mut taint = if differ_by_lane { Taint::DATA | Taint::THREAD } else { Taint::DATA };
        for input in op.inputs {
            taint |= self.read_provenance(op, input).taint - Taint::ADDRESS;
        }
        let provenance = Provenance::tainted(taint);
        if !self.is_needed(op) {
            return self.write_provenance(op, provenance);
        }
        let mut seeds =
            Value::from_fn(provenance, |lane| if differ_by_lane { lane as u64 } else { 0 });
        // A matrix instruction has hundreds of inputs, and a few are enough to tell its uses apart.
        for input in op.inputs.iter().take(8).chain(op.inputs.last()) {
            let value = self.read(op, input);
            for (seed, bits) in seeds.lanes.iter_mut().zip(value.lanes) {
                *seed = hash(*seed ^ bits << (64 - input.bits));
            }
        }
        self.work += 2 * op.outputs.len() as u64;
        for (index, &slot) in (0..).zip(op.outputs) {
            self.write(op, slot, &seeds.map(|seed| hash(seed.wrapping_add(index))));
        }
    }

    /// Goes past an instruction whose effect is not modelled.
    pub(super) fn skip_unmodelled(&mut self, op: &Op) {
        use Opcode::*;

        let form = op.step.form;
        if form.opcode == Tcgen05 && form.has(Modifier::Aligned) {
            self.ordering.synchronise_lanes(op.group.warp, op.mask());
        }
        let uses_shared = form.spaces.iter().any(|space| space.storage() == Space::Shared);
        if uses_shared || matches!(form.opcode, StAsync | RedAsync | Tcgen05 | Alloca) {
            self.caveats.has_unseen_writes = true;
            // What it signals is not followed either.
            self.caveats.has_broken_synchronisation |= form.mnemonic.contains("mbarrier");
            self.note_not_modelled(op, "uses memory in a way that is not modelled");
        }
        self.invent_results(op, form.opcode == Tcgen05);
    }
}
