//! Reading and writing memory.
//!
//! A binding that is made of one scalar is a pointer to that, and any other a pointer to bytes. An
//! `f16` is stored as its bits in a binding, and as a `float` in a variable.

use super::expression::literal;
use super::{Region, Text, Writer};
use crate::ir::{Address, AtomicOp, Binding, BindingKind, MemoryId, Scalar, Space, Storage, Value};

impl Writer<'_> {
    /// The type of a scalar in a binding.
    pub(super) fn stored_type(&mut self, scalar: Scalar) -> &'static str {
        if scalar == Scalar::F16 { "ushort" } else { self.ty(scalar) }
    }

    /// The qualifiers of a pointer into a binding. `volatile` keeps the order of accesses that may
    /// overlap even when their types differ.
    pub(super) fn qualifiers(&self, binding: &Binding) -> String {
        let constness =
            if binding.kind == (BindingKind::Storage { writable: true }) { "" } else { "const " };
        format!(
            "{}{constness}{}",
            self.dialect.pointer_to(Region::Global),
            if self.kernel.may_overlap { "volatile " } else { "" }
        )
    }

    pub(super) fn region(&self, memory: MemoryId) -> Region {
        match self.kernel.memory(memory).variable().map(|variable| &variable.space) {
            None => Region::Global,
            Some(Space::Workgroup) => Region::Workgroup,
            Some(Space::Constant(_)) => Region::Constant,
            Some(Space::Private) => Region::Private,
        }
    }

    /// An address in units of `unit`. Products in a binding may pass 32 bits.
    fn index(&mut self, address: &Address, unit: u64, is_wide: bool) -> String {
        let (offset, mut terms) = (address.offset / unit, Vec::new());
        for &(index, stride) in &address.terms {
            let (index, stride) = (self.value(index), stride / unit);
            terms.push(match (stride, is_wide) {
                (1, _) if address.terms.len() == 1 && offset == 0 => index.code,
                (1, false) => index.enclosed(),
                (1, true) => format!("(size_t){}", index.enclosed()),
                (_, false) => format!("{} * {stride}", index.enclosed()),
                (_, true) => format!("(size_t){} * {stride}", index.enclosed()),
            });
        }
        terms.extend((offset > 0 || terms.is_empty()).then(|| offset.to_string()));
        terms.join(" + ")
    }

    /// An lvalue for one scalar, or for a vector of `lanes` in a binding.
    fn place(&mut self, address: &Address, scalar: Scalar, lanes: usize) -> String {
        let name = self.memories[address.memory.0].clone();
        match &self.kernel.memory(address.memory).storage {
            Storage::Variable(variable) if variable.length > 1 => {
                format!("{name}[{}]", self.index(address, 1, false))
            }
            Storage::Variable(_) => {
                // Where the guard holds, every index is zero.
                address.terms.iter().for_each(|&(index, _)| drop(self.value(index)));
                if self.is_passed_by_pointer(address.memory) { format!("{name}[0]") } else { name }
            }
            Storage::Image(_) => name,
            Storage::Binding(Binding { kind: BindingKind::Immediate, .. }) => {
                format!("{name}.at{}", address.offset)
            }
            Storage::Binding(binding) => {
                let index = self.index(address, binding.only_scalar.map_or(1, Scalar::bytes), true);
                let (qualifiers, ty) = (self.qualifiers(binding), self.stored_type(scalar));
                match (binding.only_scalar, lanes) {
                    (Some(_), 1) => format!("{name}[{index}]"),
                    (None, 1) => format!("*({qualifiers}{ty}*)&{name}[{index}]"),
                    _ => format!("*({qualifiers}{ty}{lanes}*)&{name}[{index}]"),
                }
            }
        }
    }

    fn holds_half_bits(&self, address: &Address, scalar: Scalar) -> bool {
        scalar == Scalar::F16 && self.kernel.memory(address.memory).binding().is_some()
    }

    /// Whether the scalars are a vector whose alignment every binding offset keeps.
    fn is_native_vector(&self, address: &Address, values: &[Value]) -> bool {
        let binding = self.kernel.memory(address.memory).binding();
        matches!(values.len(), 2 | 4)
            && values[0].ty.bytes() == 4
            && (!self.kernel.may_overlap || self.dialect.has_volatile_vectors())
            && binding.is_some_and(|binding| binding.kind != BindingKind::Immediate)
    }

    fn or_zero(&mut self, address: &Address, access: Text, zero: &str) -> Text {
        match address.guard {
            Some(guard) => {
                Text::loose(format!("{} ? {} : {zero}", self.value(guard).enclosed(), access.code))
            }
            None => access,
        }
    }

    /// Writes statements that happen only where an address exists.
    fn guarded(&mut self, address: &Address, statements: &[String]) {
        let guard = address.guard.map(|guard| self.value(guard).code);
        self.settle();
        match (guard, statements) {
            (Some(guard), [only]) => self.line(format!("if ({guard}) {only};")),
            (Some(guard), _) => self.braced(&format!("if ({guard}) "), |writer| {
                statements.iter().for_each(|one| writer.line(format!("{one};")))
            }),
            (None, _) => statements.iter().for_each(|statement| self.line(format!("{statement};"))),
        }
    }

    /// The address of each of several scalars. Their common parts get names, to be used repeatedly.
    fn lanes(&mut self, address: &Address, values: &[Value]) -> Vec<Address> {
        if values.len() > 1 && (address.guard.is_some() || !address.terms.is_empty()) {
            self.settle();
        }
        (0..).zip(values).map(|(lane, value)| self.kernel.lane(address, lane, value.ty)).collect()
    }

    pub(super) fn load(&mut self, results: &[Value], address: &Address) {
        let scalar = results[0].ty;
        let zero = literal(self.dialect, scalar, 0).code;
        if self.is_native_vector(address, results) {
            let ty = format!("{}{}", self.ty(scalar), results.len());
            let access = Text::tight(self.place(address, scalar, results.len()));
            let text = self.or_zero(
                address,
                access,
                &self.dialect.vector(&ty, &vec![zero; results.len()].join(", ")),
            );
            return self.declare_vector(results, &ty, &text.code);
        }
        for (&result, address) in results.iter().zip(self.lanes(address, results)) {
            let mut access = Text::tight(self.place(&address, scalar, 1));
            if self.holds_half_bits(&address, scalar) {
                access = self.half_helper("value", &access.code);
            }
            let text = self.or_zero(&address, access, &zero);
            self.define(result, text);
        }
    }

    /// Declares a vector whose components are the results.
    pub(super) fn declare_vector(&mut self, results: &[Value], ty: &str, code: &str) {
        let name = format!("t{}", results[0].index().unwrap_or(0));
        self.line(format!("const {ty} {name} = {code};"));
        for (index, component) in
            results.iter().filter_map(|result| result.index()).zip(['x', 'y', 'z', 'w'])
        {
            self.values[index] = format!("{name}.{component}");
        }
    }

    pub(super) fn store(&mut self, address: &Address, values: &[Value]) {
        let scalar = values[0].ty;
        let statements = if self.is_native_vector(address, values) {
            let (ty, components) =
                (format!("{}{}", self.ty(scalar), values.len()), self.list(values).join(", "));
            vec![format!(
                "{} = {}",
                self.place(address, scalar, values.len()),
                self.dialect.vector(&ty, &components)
            )]
        } else {
            // A lane must not be read from a place that an earlier lane has just changed.
            if values.len() > 1 {
                self.settle();
            }
            let places = self.lanes(address, values);
            let assign = |(address, &value): (Address, &Value)| {
                let text = self.value(value).code;
                let text = if self.holds_half_bits(&address, scalar) {
                    self.half_helper("bits", &text).code
                } else {
                    text
                };
                format!("{} = {text}", self.place(&address, scalar, 1))
            };
            places.into_iter().zip(values).map(assign).collect()
        };
        self.guarded(address, &statements);
    }

    pub(super) fn atomic(
        &mut self,
        result: Value,
        op: AtomicOp,
        address: &Address,
        operands: &[Value],
    ) {
        let (pointer, operands) =
            (format!("&{}", self.place(address, result.ty, 1)), self.list(operands));
        let call = self.dialect.atomic(
            op,
            result.ty,
            self.region(address.memory),
            pointer.trim_start_matches("&*"),
            &operands,
            self.needs,
        );
        if !self.is_used(result) {
            return self.guarded(address, &[call]);
        }
        let text =
            self.or_zero(address, Text::tight(call), &literal(self.dialect, result.ty, 0).code);
        self.settle();
        self.declare(result, text);
    }
}
