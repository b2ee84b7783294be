//! Reading and writing memory. A byte address becomes a chain of indices into whatever its memory is declared as.

use spirv::{Capability, MemoryAccess, MemorySemantics, Op, Scope, StorageClass, Word};

use super::Writer;
use super::declarations::Declaration;
use crate::ir::{
    Address, AtomicOp, Binding, MemoryId, Ordering, Scalar, Statement, Storage, Type, Value,
};

/// The element of the view through which a scalar or a vector is reached in a storage binding.
///
/// In a binding of mixed types all words share one view, but for float atomics, which need a float's pointer.
fn view_element(binding: &Binding, ty: Type, is_atomic: bool) -> Type {
    let scalar = ty.scalar();
    let is_plain_word = scalar.bytes() == 4 && !(is_atomic && scalar.is_float());
    let declared =
        binding.element.unwrap_or(if is_plain_word { Scalar::U32 } else { scalar }.into());
    if ty.is_scalar() { declared } else { ty.with_scalar(declared.scalar()) }
}

/// A pointer, and the scalar that its memory is declared with there.
pub(super) struct Pointer {
    pub(super) id: Word,
    stored: Scalar,
}

impl Writer<'_> {
    /// Applies an operation on `u32` to an id and a constant, unless that would change nothing.
    pub(super) fn with_constant(&mut self, op: Op, value: Word, constant: u64) -> Word {
        match (op, constant) {
            (Op::IMul | Op::UDiv, 1) | (Op::IAdd | Op::ISub, 0) => value,
            _ => {
                let constant = self.module.uint(constant as Word);
                self.op(op, Scalar::U32, &[value, constant])
            }
        }
    }

    /// An address in units of so many bytes, rounded down. No binding is above 4 GiB, so it fits in a word.
    fn index(&mut self, address: &Address, unit: u64) -> Word {
        if !address.terms.iter().all(|term| term.stride.is_multiple_of(unit)) {
            let bytes = self.index(address, 1);
            return self.with_constant(Op::UDiv, bytes, unit);
        }
        let mut sum = None;
        for term in &address.terms {
            let index = self.value(term.index);
            let product = self.with_constant(Op::IMul, index, term.stride / unit);
            sum = Some(sum.map_or(product, |sum| self.op(Op::IAdd, Scalar::U32, &[sum, product])));
        }
        match sum {
            Some(sum) => self.with_constant(Op::IAdd, sum, address.offset / unit),
            None => self.module.uint((address.offset / unit) as Word),
        }
    }

    /// The indices of an access in an array of `element`: that of the element, and then that of a lane if the
    /// access is to just one.
    fn path(&mut self, address: &Address, element: Type, accessed: Type) -> Vec<Word> {
        let row_bytes = element.bytes();
        let lane_bytes = element.scalar().bytes();
        if element.components() == accessed.components() {
            return vec![self.index(address, row_bytes)];
        }
        if address.terms.iter().all(|term| term.stride.is_multiple_of(row_bytes)) {
            let lane = address.offset % row_bytes / lane_bytes;
            return vec![self.index(address, row_bytes), self.module.uint(lane as Word)];
        }
        let scalars = self.index(address, lane_bytes);
        [Op::UDiv, Op::UMod]
            .map(|op| self.with_constant(op, scalars, element.components().into()))
            .into()
    }

    pub(super) fn pointer(&mut self, address: &Address, ty: Type, is_atomic: bool) -> Pointer {
        // A block whose only member is an array is entered by this index.
        let only_member = self.module.uint(0);
        let declaration = self.declarations.get(&address.memory).cloned();
        let mut stored = ty.scalar();
        let (base, class, path) = match (&self.kernel.memory(address.memory).storage, declaration) {
            (Storage::Variable(variable), Some(Declaration::Variable { id, class })) => {
                if variable.is_single() {
                    return Pointer { id, stored };
                }
                (id, class, self.path(address, variable.element, ty))
            }
            (_, Some(Declaration::Members { id, class, offsets })) => {
                let member = offsets.partition_point(|&offset| offset < address.offset);
                (id, class, vec![self.module.uint(member as Word)])
            }
            (_, Some(Declaration::Rows(id))) => {
                stored = Scalar::U32;
                let path = self.path(address, Type::Vector(stored, 4), ty);
                (id, StorageClass::Uniform, [vec![only_member], path].concat())
            }
            (Storage::Binding(binding), _) => {
                let element = view_element(binding, ty, is_atomic);
                stored = element.scalar();
                let path = [vec![only_member], self.path(address, element, ty)].concat();
                (self.view(address.memory, binding, element), StorageClass::StorageBuffer, path)
            }
            // No address names an image, and every variable that one names is declared.
            _ => return Pointer { id: only_member, stored },
        };
        let pointee = self.module.value_type(ty.with_scalar(stored));
        let pointer_type = self.module.pointer_type(class, pointee);
        Pointer {
            id: self.module.op(Op::AccessChain, pointer_type, &[vec![base], path].concat()),
            stored,
        }
    }

    pub(super) fn bitcast(&mut self, id: Word, from: impl Into<Type>, to: impl Into<Type>) -> Word {
        let [from, to] = [from.into(), to.into()].map(|ty| self.module.value_type(ty));
        if from == to { id } else { self.module.op(Op::Bitcast, to, &[id]) }
    }

    /// Under Vulkan's memory model, barriers order only the accesses that have this operand.
    pub(super) fn sharing(&self, address: &Address) -> Option<Word> {
        let memory = self.kernel.memory(address.memory);
        let is_shared =
            memory.is_workgroup() || memory.binding().is_some_and(|binding| binding.coherent);
        (is_shared && self.module.has_vulkan_model())
            .then_some(MemoryAccess::NON_PRIVATE_POINTER.bits())
    }

    /// The semantics that order some kinds of memory.
    pub(super) fn semantics(&mut self, ordering: Ordering, memories: MemorySemantics) -> Word {
        let mut semantics = match ordering {
            Ordering::Relaxed => MemorySemantics::RELAXED,
            Ordering::Acquire => MemorySemantics::ACQUIRE | memories,
            Ordering::Release => MemorySemantics::RELEASE | memories,
            Ordering::AcquireRelease => MemorySemantics::ACQUIRE_RELEASE | memories,
        };
        if self.module.has_vulkan_model() {
            semantics.set(MemorySemantics::MAKE_VISIBLE, ordering.acquires());
            semantics.set(MemorySemantics::MAKE_AVAILABLE, ordering.releases());
        }
        self.module.uint(semantics.bits())
    }

    pub(super) fn load(&mut self, address: &Address, ty: Type) -> Word {
        let scalar = ty.scalar();
        let Pointer { id, stored } = self.pointer(address, ty, false);
        let loaded = self.op(
            Op::Load,
            ty.with_scalar(stored),
            &[&[id], self.sharing(address).as_slice()].concat(),
        );
        // The rows of a uniform are words, whatever is read from them.
        match (stored.bytes(), scalar.bytes()) {
            (4, 8) => {
                let high = self.load(&address.advanced(4), stored.into());
                let words =
                    self.op(Op::CompositeConstruct, Type::Vector(stored, 2), &[loaded, high]);
                self.op(Op::Bitcast, scalar, &[words])
            }
            (4, bytes @ (1 | 2)) => {
                let position = self.index(address, bytes);
                let lanes = self.op(Op::Bitcast, Type::Vector(scalar, 4 / bytes as u8), &[loaded]);
                let lane = self.with_constant(Op::UMod, position, 4 / bytes);
                self.op(Op::VectorExtractDynamic, scalar, &[lanes, lane])
            }
            _ => self.bitcast(loaded, ty.with_scalar(stored), ty),
        }
    }

    pub(super) fn store(&mut self, address: &Address, value: Value) {
        let data = self.value(value);
        let Pointer { id, stored } = self.pointer(address, value.ty, false);
        let data = self.bitcast(data, value.ty, value.ty.with_scalar(stored));
        let sharing = self.sharing(address);
        self.module.code.emit(Op::Store, &[&[id, data], sharing.as_slice()].concat());
    }

    /// The element of a view that the kernel accesses, and that measures `unit` bytes exactly.
    fn accessed_element(&self, memory: MemoryId, binding: &Binding, unit: u64) -> Option<Type> {
        let mut found = None;
        self.kernel.walk(|statement| {
            let (address, value, is_atomic) = match statement {
                Statement::Load { result, address } => (address, result, false),
                Statement::Store { address, value } => (address, value, false),
                Statement::Atomic { result, address, .. } => (address, result, true),
                _ => return,
            };
            let element = view_element(binding, value.ty, is_atomic);
            if address.memory == memory && unit.is_multiple_of(element.bytes()) {
                found.get_or_insert(element);
            }
        });
        found
    }

    pub(super) fn length(&mut self, memory: MemoryId) -> Option<Word> {
        let binding = self.kernel.memory(memory).binding()?;
        let stride = binding.runtime_stride?;
        let unit = 1 << (binding.bytes | stride).trailing_zeros();
        // Khronos's validation layer takes a view that is only measured for an unordered write.
        let element =
            binding.element.or_else(|| self.accessed_element(memory, binding, unit)).unwrap_or(
                match unit {
                    1 => Scalar::U8,
                    2 => Scalar::F16,
                    _ => Scalar::U32,
                }
                .into(),
            );
        let view = self.view(memory, binding, element);
        let all = self.op(Op::ArrayLength, Scalar::U32, &[view, 0]);
        // Core refuses a buffer that is smaller than the fixed part.
        let after_header = self.with_constant(Op::ISub, all, binding.bytes / element.bytes());
        Some(self.with_constant(Op::UDiv, after_header, stride / element.bytes()))
    }

    /// Returns what was there before, unless it only stores.
    pub(super) fn atomic(
        &mut self,
        op: AtomicOp,
        ordering: Ordering,
        address: &Address,
        scalar: Scalar,
        operands: &[Value],
    ) -> Option<Word> {
        let Pointer { id, stored } = self.pointer(address, scalar.into(), true);
        let is_binding = self.kernel.memory(address.memory).binding().is_some();
        // Under Vulkan's memory model the device's scope is a further feature. All our work is in one queue.
        let widest =
            if self.module.has_vulkan_model() { Scope::QueueFamily } else { Scope::Device };
        let scope = self.module.uint(if is_binding { widest } else { Scope::Workgroup } as Word);
        let memories = MemorySemantics::UNIFORM_MEMORY | MemorySemantics::WORKGROUP_MEMORY;
        if scalar.bytes() == 8 {
            self.module.require(Capability::Int64Atomics);
        }
        let instruction = match op {
            AtomicOp::Load => Op::AtomicLoad,
            AtomicOp::Store => Op::AtomicStore,
            AtomicOp::Exchange => Op::AtomicExchange,
            AtomicOp::CompareExchange => Op::AtomicCompareExchange,
            AtomicOp::Add if scalar.is_float() => {
                self.module.require(Capability::AtomicFloat32AddEXT);
                Op::AtomicFAddEXT
            }
            AtomicOp::Add => Op::AtomicIAdd,
            AtomicOp::And => Op::AtomicAnd,
            AtomicOp::Or => Op::AtomicOr,
            AtomicOp::Xor => Op::AtomicXor,
            AtomicOp::Min if scalar.is_signed() => Op::AtomicSMin,
            AtomicOp::Min => Op::AtomicUMin,
            AtomicOp::Max if scalar.is_signed() => Op::AtomicSMax,
            AtomicOp::Max => Op::AtomicUMax,
        };
        let mut all = vec![id, scope, self.semantics(ordering, memories)];
        if op == AtomicOp::CompareExchange {
            // It has a second ordering, for when the comparison fails.
            let on_failure =
                if ordering.acquires() { Ordering::Acquire } else { Ordering::Relaxed };
            all.push(self.semantics(on_failure, memories));
        }
        // The new value comes before the expected one.
        for operand in self.values(operands).into_iter().rev() {
            all.push(self.bitcast(operand, scalar, stored));
        }
        if op == AtomicOp::Store {
            self.module.code.emit(instruction, &all);
            return None;
        }
        let old = self.op(instruction, stored, &all);
        Some(self.bitcast(old, stored, scalar))
    }
}
