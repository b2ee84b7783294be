//! Reading and writing memory.

use std::collections::HashMap;

use super::{Writer, bits, literal, moved, typed};
use crate::ir::{Address, AtomicOp, Binding, BindingKind, MemoryId, Op, Scalar, Value};

/// Where a memory is kept.
pub(super) enum Home {
    /// A register for each element that is used, as nothing indexes it dynamically.
    Registers(HashMap<u64, String>),
    Parameter(String),
    /// The register with a texture or surface object.
    Object(String),
    Buffer {
        base: String,
        length: String,
    },
    /// Part of a variable. A `bool` there is a word.
    Array {
        space: &'static str,
        name: String,
        offset: u64,
    },
}

/// A place in a state space.
struct Place {
    space: &'static str,
    base: String,
    offset: u64,
    guard: Option<String>,
}

impl Place {
    fn at(&self, further: u64) -> String {
        match self.offset + further {
            0 => format!("[{}]", self.base),
            offset => format!("[{}+{offset}]", self.base),
        }
    }

    /// Splits the operands for a vector into those of single instructions, each with its type and
    /// its place. A vector in a buffer is aligned as WGSL lays it out, up to 16 bytes.
    fn pieces(&self, ty: Scalar, mut operands: &[String]) -> Vec<[String; 3]> {
        let (mut pieces, mut done) = (Vec::new(), 0);
        let most = (16 / ty.bytes() as usize).min(4);
        while let Some(count) = operands.len().min(most).checked_ilog2().map(|power| 1 << power) {
            let taken = operands.split_off(..count).unwrap_or_default().join(", ");
            pieces.push(match count {
                1 => [moved(ty).to_owned(), taken, self.at(done)],
                _ => [format!("v{count}.{}", moved(ty)), format!("{{{taken}}}"), self.at(done)],
            });
            done += count as u64 * ty.bytes();
        }
        pieces
    }
}

impl Writer<'_, '_> {
    pub(super) fn length_of(&self, memory: MemoryId) -> String {
        match &self.homes[memory.0] {
            Home::Buffer { length, .. } => length.clone(),
            _ => "0".to_owned(),
        }
    }

    fn guard(&mut self, address: &Address) -> Option<String> {
        address.guard.map(|guard| self.value(guard))
    }

    /// The register that is an element of a private variable, if it has one.
    fn element(&mut self, address: &Address, ty: Scalar) -> Option<String> {
        let Home::Registers(elements) = &self.homes[address.memory.0] else { return None };
        let register = elements.get(&address.offset).cloned().unwrap_or_else(|| self.register(ty));
        if let Home::Registers(elements) = &mut self.homes[address.memory.0] {
            elements.insert(address.offset, register.clone());
        }
        Some(register)
    }

    /// What a variable's register holds now, in an operand that keeps it.
    fn value_of(&mut self, element: String, ty: Scalar) -> String {
        if let Some(value) = self.held.get(&element) {
            return value.clone();
        }
        let copy = self.fresh(ty, &format!("mov.{}", moved(ty)), &[&element]);
        self.held.insert(element, copy.clone());
        copy
    }

    /// Brings the variables' registers up to date, before control flow parts or meets.
    pub(super) fn write_back(&mut self) {
        for (element, ty) in std::mem::take(&mut self.unsaved) {
            self.emit(format!("mov.{} {element}, {}", moved(ty), self.held[&element]));
        }
    }

    fn place(&mut self, address: &Address, ty: Scalar) -> Place {
        self.locate(address.span);
        let (space, mut base, start, unit) = match &self.homes[address.memory.0] {
            Home::Array { space, name, offset } => (*space, name.clone(), *offset, ty.bytes()),
            Home::Buffer { base, .. } => ("global", base.clone(), 0, 1),
            Home::Parameter(name) => ("param", name.clone(), 0, 1),
            Home::Registers(_) | Home::Object(_) => ("", String::new(), 0, 1),
        };
        let width = if space == "shared" { Scalar::U32 } else { Scalar::U64 };
        if !address.terms.is_empty() && !base.starts_with('%') {
            base = self.pure(width, &format!("mov.{}", typed(width)), &[&base]);
        }
        for &(index, stride) in &address.terms {
            let (index, stride) = (self.value(index), (stride * unit).to_string());
            base = match width {
                Scalar::U32 => self.pure(width, "mad.lo.u32", &[&index, &stride, &base]),
                // `ptxas` makes one instruction of these two, but two of a `mad.wide`.
                _ => {
                    let bytes = self.pure(width, "mul.wide.u32", &[&index, &stride]);
                    self.pure(width, "add.s64", &[&base, &bytes])
                }
            };
        }
        let mut offset = start + address.offset * unit;
        // An instruction's own offset is a signed word.
        if offset >= 1 << 30 {
            base = self.pure(width, "add.u64", &[&base, &std::mem::take(&mut offset).to_string()]);
        }
        Place { space, base, offset, guard: self.guard(address) }
    }

    /// A register for a result, which is zero unless `guard` lets an instruction write it.
    fn zero_unless(&mut self, guard: Option<&str>, ty: Scalar) -> String {
        match guard {
            Some(_) => self.fresh(ty, &format!("mov.{}", moved(ty)), &[&literal(ty, 0)]),
            None => self.register(ty),
        }
    }

    pub(super) fn load(&mut self, results: &[Value], address: &Address) {
        let ty = results[0].ty;
        if let Some(element) = self.element(address, ty) {
            let mut value = self.value_of(element, ty);
            if let Some(guard) = self.guard(address) {
                let zero = self.value(Value::zero(ty));
                value = self.compute(Op::Select, Scalar::Bool, ty, &[&guard, &value, &zero]);
            }
            return self.define(results[0], value);
        }
        let stored = if ty == Scalar::Bool { Scalar::U32 } else { ty };
        let place = self.place(address, stored);
        if place.space == "param" {
            for (&result, skip) in results.iter().zip((0..).step_by(ty.bytes() as usize)) {
                let value = self.pure(ty, &format!("ld.param.{}", moved(ty)), &[&place.at(skip)]);
                self.define(result, value);
            }
            return;
        }
        let binding = self.kernel.memory(address.memory).binding();
        let is_written = |it: &Binding| it.kind == BindingKind::Storage { writable: true };
        let cache = match binding.map(|binding| (is_written(binding), binding.coherent)) {
            Some((true, true)) => ".cg",
            // Nothing may write what is read through the read-only cache.
            Some((false, _)) if !self.kernel.may_overlap => ".nc",
            _ => "",
        };
        let guard = place.guard.as_deref();
        let registers: Vec<_> = results.iter().map(|_| self.zero_unless(guard, stored)).collect();
        for [ty, operands, at] in place.pieces(stored, &registers) {
            self.emit_if(guard, format!("ld.{}{cache}.{ty} {operands}, {at}", place.space));
        }
        for (&result, mut register) in results.iter().zip(registers) {
            if ty == Scalar::Bool {
                register = self.pure(ty, "setp.ne.u32", &[&register, "0"]);
            }
            self.define(result, register);
        }
    }

    pub(super) fn store(&mut self, address: &Address, values: &[Value]) {
        let (mut ty, mut operands) = (values[0].ty, self.list(values));
        if let Some(element) = self.element(address, ty) {
            let mut value = operands.remove(0);
            if let Some(guard) = self.guard(address) {
                let old = self.value_of(element.clone(), ty);
                value = self.compute(Op::Select, Scalar::Bool, ty, &[&guard, &value, &old]);
            }
            self.unsaved.insert(element.clone(), ty);
            self.held.insert(element, value);
            return;
        }
        if ty == Scalar::Bool {
            ty = Scalar::U32;
            operands = vec![self.pure(ty, "selp.u32", &["1", "0", &operands[0]])];
        }
        let place = self.place(address, ty);
        for [ty, operands, at] in place.pieces(ty, &operands) {
            self.emit_if(
                place.guard.as_deref(),
                format!("st.{}.{ty} {at}, {operands}", place.space),
            );
        }
    }

    pub(super) fn atomic(
        &mut self,
        result: Value,
        op: AtomicOp,
        address: &Address,
        operands: &[Value],
    ) {
        let (ty, mut operands) = (result.ty, self.list(operands));
        let place = self.place(address, ty);
        let (space, guard) = (place.space, place.guard.as_deref());
        // `volatile` is the relaxed access that every target has. But in shared
        // memory, checkers take it for code that relies on a warp running in step.
        let (operation, operand_type) = match op {
            AtomicOp::Load if space == "global" => ("ld.volatile", typed(ty)),
            AtomicOp::Store if space == "global" => ("st.volatile", typed(ty)),
            AtomicOp::Load => {
                operands.push("0".to_owned());
                ("or", bits(ty))
            }
            AtomicOp::Store | AtomicOp::Exchange => ("exch", bits(ty)),
            AtomicOp::CompareExchange => ("cas", bits(ty)),
            AtomicOp::Add => ("add", typed(if ty.is_float() { ty } else { ty.unsigned() })),
            AtomicOp::And => ("and", bits(ty)),
            AtomicOp::Or => ("or", bits(ty)),
            AtomicOp::Xor => ("xor", bits(ty)),
            AtomicOp::Min => ("min", typed(ty)),
            AtomicOp::Max => ("max", typed(ty)),
        };
        let needs_result = self.is_used.contains(&result) || matches!(operation, "exch" | "cas");
        let (opcode, has_result) = match operation {
            "ld.volatile" | "st.volatile" => (format!("{operation}.{space}"), op == AtomicOp::Load),
            _ if needs_result => (format!("atom.{space}.{operation}"), true),
            _ => (format!("red.{space}.{operation}"), false),
        };
        operands.insert(0, place.at(0));
        if has_result {
            let register = self.zero_unless(guard, ty);
            operands.insert(0, register.clone());
            self.define(result, register);
        }
        self.emit_if(guard, format!("{opcode}.{operand_type} {}", operands.join(", ")));
    }
}
