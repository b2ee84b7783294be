//! Reading and writing memory.
//!
//! A binding that is made of one scalar is a pointer to that, and any other is a pointer to bytes. An `f16` is
//! stored as its bits where threads share it, and as a `float` elsewhere.

use super::dialect::{AddressSpace, AtomicCall};
use super::{Expression, Writer};
use crate::ir::{
    Address, AtomicOp, Binding, BindingKind, MemoryId, Ordering, Scalar, Space, Storage, Type,
    Value,
};

impl Writer<'_> {
    /// The type of a scalar or a vector in a binding.
    pub(super) fn stored_type(&mut self, ty: Type) -> String {
        if ty == Scalar::F16 { "ushort".into() } else { self.ty(ty) }
    }

    /// The qualifiers of a pointer into a binding. `volatile` keeps the order of accesses that may overlap, even
    /// when their types differ.
    pub(super) fn qualifiers(&self, binding: &Binding) -> String {
        let space = self.dialect.pointer_qualifier(AddressSpace::Global);
        let constness = if binding.is_writable() { "" } else { "const " };
        let is_published =
            binding.coherent && self.has_orderings && self.dialect.caches_across_fences();
        let volatility = if self.kernel.may_overlap || is_published { "volatile " } else { "" };
        format!("{space}{constness}{volatility}")
    }

    pub(super) fn address_space(&self, memory: MemoryId) -> AddressSpace {
        match self.kernel.memory(memory).variable().map(|variable| &variable.space) {
            None => AddressSpace::Global,
            Some(Space::Workgroup) => AddressSpace::Workgroup,
            Some(Space::Constant(_)) => AddressSpace::Constant,
            Some(Space::Private) => AddressSpace::Private,
        }
    }

    /// An address in units of so many bytes. Products in a binding may pass 32 bits, so they are widened first.
    fn index(&mut self, address: &Address, unit: u64) -> String {
        let offset = address.offset / unit;
        if let [only] = address.terms[..]
            && only.stride == unit
            && offset == 0
        {
            return self.value(only.index).code;
        }
        let widening = if self.address_space(address.memory) == AddressSpace::Global {
            "(size_t)"
        } else {
            ""
        };
        let mut parts = Vec::new();
        for term in &address.terms {
            let index = self.value(term.index).as_operand();
            parts.push(match term.stride / unit {
                1 => format!("{widening}{index}"),
                stride => format!("{widening}{index} * {stride}"),
            });
        }
        if offset > 0 || parts.is_empty() {
            parts.push(offset.to_string());
        }
        parts.join(" + ")
    }

    fn lvalue(&mut self, address: &Address, ty: Type) -> String {
        let name = self.memories[address.memory.0].clone();
        match &self.kernel.memory(address.memory).storage {
            Storage::Variable(variable) if variable.scalars() > 1 => {
                format!("{name}[{}]", self.index(address, ty.bytes()))
            }
            Storage::Variable(_) | Storage::Image(_) => {
                // Where the guard holds every index is zero, but one that waits for its use must still be taken.
                for term in &address.terms {
                    self.value(term.index);
                }
                if self.is_passed_by_pointer(address.memory) { format!("{name}[0]") } else { name }
            }
            Storage::Binding(binding) if binding.kind == BindingKind::Immediate => {
                format!("{name}.at{}", address.offset)
            }
            Storage::Binding(binding) => {
                let only_scalar = binding.only_scalar();
                let index = self.index(address, only_scalar.map_or(1, Scalar::bytes));
                let stored = self.stored_type(ty);
                if only_scalar.is_some() && ty.is_scalar() {
                    format!("{name}[{index}]")
                } else {
                    format!("*({}{stored}*)&{name}[{index}]", self.qualifiers(binding))
                }
            }
        }
    }

    fn holds_half_bits(&self, memory: MemoryId, ty: Type) -> bool {
        let is_shared =
            matches!(self.address_space(memory), AddressSpace::Global | AddressSpace::Workgroup);
        ty == Scalar::F16 && is_shared
    }

    /// The type of each number of a variable.
    pub(super) fn element_type(&mut self, memory: MemoryId, scalar: Scalar) -> String {
        if self.holds_half_bits(memory, scalar.into()) { "ushort".into() } else { self.ty(scalar) }
    }

    pub(super) fn fence(&mut self, ordering: Ordering, address: &Address) {
        self.flush_pending();
        let fence =
            self.dialect.fence(ordering, self.address_space(address.memory), &mut self.unit.needs);
        self.line(fence);
    }

    /// An expression that reads memory only where an address exists, and is zero elsewhere.
    fn or_zero(&mut self, address: &Address, ty: Type, access: Expression) -> Expression {
        let Some(guard) = address.guard else { return access };
        let mut zero = self.literal(ty.scalar(), 0).code;
        if !ty.is_scalar() {
            zero = self.dialect.vector(&self.ty(ty), &vec![zero; ty.components() as usize]);
        }
        Expression::loose(format!("{} ? {} : {zero}", self.value(guard).as_operand(), access.code))
    }

    /// Writes a statement that changes memory only where an address exists.
    fn guarded(&mut self, address: &Address, statement: &str) {
        let guard = address.guard.map(|guard| self.value(guard).code);
        self.flush_pending();
        match guard {
            Some(guard) => self.line(format!("if ({guard}) {statement};")),
            None => self.line(format!("{statement};")),
        }
    }

    pub(super) fn load(&mut self, result: Value, address: &Address) {
        let mut access = Expression::tight(self.lvalue(address, result.ty));
        if self.holds_half_bits(address.memory, result.ty) {
            access = self.half_helper("value", &access.code);
        }
        let loaded = self.or_zero(address, result.ty, access);
        if result.ty.is_scalar() {
            self.define(result, loaded)
        } else {
            self.declare(result, &loaded.code)
        }
    }

    pub(super) fn store(&mut self, address: &Address, value: Value) {
        let mut data = self.value(value);
        if self.holds_half_bits(address.memory, value.ty) {
            data = self.half_helper("bits", &data.code);
        }
        let assignment = format!("{} = {}", self.lvalue(address, value.ty), data.code);
        self.guarded(address, &assignment);
    }

    pub(super) fn atomic(
        &mut self,
        result: Value,
        op: AtomicOp,
        address: &Address,
        operands: &[Value],
    ) {
        let lvalue = self.lvalue(address, result.ty);
        let pointer = lvalue.strip_prefix('*').map_or_else(|| format!("&{lvalue}"), str::to_owned);
        let call = AtomicCall {
            op,
            scalar: result.scalar(),
            space: self.address_space(address.memory),
            pointer: &pointer,
            operands: &self.list(operands),
        };
        let call = self.dialect.atomic(&call, &mut self.unit.needs);
        if self.use_count(result) == 0 {
            return self.guarded(address, &call);
        }
        let old = self.or_zero(address, result.ty, Expression::tight(call));
        self.flush_pending();
        self.declare(result, &old.code);
    }
}
