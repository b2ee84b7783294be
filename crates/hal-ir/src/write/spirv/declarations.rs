//! Declaring memory.
//!
//! A storage binding is declared as a runtime array, once for each width that is accessed in it. Only one of
//! vectors reaches the same bytes as another of those *views*. A uniform is a struct of just the scalars that
//! are read, or rows of four words if it is indexed dynamically. Both forms are valid under Vulkan's strictest
//! layout rules, whatever the source's type is.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;
use spirv::{Capability, Decoration, Op, StorageClass, Word};

use super::Writer;
use super::module::Member;
use crate::analysis::captures::Captures;
use crate::ir::{
    Binding, BindingKind, Kernel, MemoryId, Scalar, Space, Statement, Storage, Type, Variable,
};

/// The most members that SPIR-V promises a struct.
const MAX_MEMBERS: usize = 16_383;

/// How a memory is declared.
#[derive(Clone)]
pub(super) enum Declaration {
    /// It is a variable or an image.
    Variable { id: Word, class: StorageClass },
    /// It is a storage binding, with the variable of each view so far.
    Views(Vec<(Type, Word)>),
    /// It is a struct whose members are at these offsets.
    Members { id: Word, class: StorageClass, offsets: Rc<[u64]> },
    /// It is a uniform array of `uvec4`.
    Rows(Word),
}

/// How a uniform or an immediate is read.
enum Reads {
    /// These scalars are read, each at a fixed offset.
    Fixed(BTreeMap<u64, Scalar>),
    Indexed,
}

fn reads_of_invariant_bindings(kernel: &Kernel) -> HashMap<MemoryId, Reads> {
    let mut all = HashMap::default();
    kernel.walk(|statement| {
        if let Statement::Load { result, address } = statement
            && kernel.memory(address.memory).is_invariant_binding()
        {
            let reads = all.entry(address.memory).or_insert(Reads::Fixed(BTreeMap::new()));
            match reads {
                // One member is kept free for the word that gives the block its size.
                Reads::Fixed(members)
                    if address.terms.is_empty() && members.len() + 1 < MAX_MEMBERS =>
                {
                    members.insert(address.offset, result.scalar());
                }
                _ => *reads = Reads::Indexed,
            }
        }
    });
    all
}

impl Writer<'_> {
    /// Declares what is not local to one function.
    pub(super) fn declare_memories(&mut self) {
        let mut reads = reads_of_invariant_bindings(self.kernel);
        let captured = Captures::new(self.kernel).all();
        for (id, memory) in self.kernel.memories() {
            let declaration = match (&memory.storage, reads.remove(&id)) {
                (Storage::Binding(Binding { kind: BindingKind::Storage { .. }, .. }), _) => {
                    Declaration::Views(Vec::new())
                }
                (Storage::Binding(binding), Some(Reads::Fixed(members))) => {
                    self.declare_members(id, binding, members)
                }
                (Storage::Binding(binding), Some(Reads::Indexed)) => self.declare_rows(id, binding),
                (Storage::Variable(variable), _) if captured.contains(&id) => {
                    self.declare_global(&memory.name, variable)
                }
                _ => continue,
            };
            self.declarations.insert(id, declaration);
        }
    }

    /// A variable of one scalar or fragment is not an array.
    fn variable_type(&mut self, variable: &Variable) -> Word {
        let element = self.module.value_type(variable.element);
        if variable.is_single() {
            return element;
        }
        let length = self.module.uint(variable.length as Word);
        self.module.shared_type(Op::TypeArray, &[element, length])
    }

    fn declare_global(&mut self, name: &str, variable: &Variable) -> Declaration {
        let ty = self.variable_type(variable);
        let class = if variable.space == Space::Workgroup {
            StorageClass::Workgroup
        } else {
            StorageClass::Private
        };
        let initializer = match &variable.space {
            Space::Workgroup | Space::Private => None,
            Space::Constant(data) => Some(match self.values(data)[..] {
                [only] => only,
                ref several => self.module.constant_of(Op::ConstantComposite, ty, several),
            }),
        };
        let id = self.module.variable(class, ty, initializer);
        self.module.name(id, name);
        Declaration::Variable { id, class }
    }

    /// Declares a local in the open function, unless a callee captures it and it is therefore global.
    pub(super) fn declare_local(&mut self, local: MemoryId) {
        let memory = self.kernel.memory(local);
        if let Some(variable) = memory.variable()
            && !self.declarations.contains_key(&local)
        {
            let class = StorageClass::Function;
            let ty = self.variable_type(variable);
            let pointer = self.module.pointer_type(class, ty);
            let id = self.module.op(Op::Variable, pointer, &[class as Word]);
            self.module.name(id, &memory.name);
            self.declarations.insert(local, Declaration::Variable { id, class });
        }
    }

    /// Slot N is binding N of set 0.
    pub(super) fn decorate_slot(&mut self, id: Word, slot: Word) {
        self.module.decorate(id, Decoration::DescriptorSet, &[0]);
        self.module.decorate(id, Decoration::Binding, &[slot]);
    }

    fn declare_block(&mut self, memory: MemoryId, class: StorageClass, members: &[Member]) -> Word {
        let block = self.module.block_type(members);
        let id = self.module.variable(class, block, None);
        self.module.name(id, &self.kernel.memory(memory).name);
        if class != StorageClass::PushConstant {
            self.decorate_slot(id, memory.0 as Word);
        }
        id
    }

    fn declare_members(
        &mut self,
        memory: MemoryId,
        binding: &Binding,
        mut members: BTreeMap<u64, Scalar>,
    ) -> Declaration {
        let is_immediate = binding.kind == BindingKind::Immediate;
        let class = if is_immediate { StorageClass::PushConstant } else { StorageClass::Uniform };
        for scalar in members.values() {
            match (scalar.bytes(), is_immediate) {
                (1, true) => self.module.require(Capability::StoragePushConstant8),
                (1, false) => self.module.require(Capability::UniformAndStorageBuffer8BitAccess),
                (2, true) => self.module.require(Capability::StoragePushConstant16),
                (2, false) => self.module.require(Capability::UniformAndStorageBuffer16BitAccess),
                _ => {}
            }
        }
        // A last word gives the block its true size, for whoever reflects the module.
        let end = members.last_key_value().map_or(0, |(offset, scalar)| offset + scalar.bytes());
        if binding.bytes >= end + 4 && binding.bytes.is_multiple_of(4) {
            let word =
                binding.only_scalar().filter(|scalar| scalar.bytes() == 4).unwrap_or(Scalar::U32);
            members.insert(binding.bytes - 4, word);
        }
        let member = |(&offset, &scalar): (&u64, &Scalar)| Member {
            ty: self.module.value_type(scalar),
            offset: offset as Word,
        };
        let typed: Vec<_> = members.iter().map(member).collect();
        let id = self.declare_block(memory, class, &typed);
        Declaration::Members { id, class, offsets: members.into_keys().collect() }
    }

    fn declare_rows(&mut self, memory: MemoryId, binding: &Binding) -> Declaration {
        let row = self.module.value_type(Type::Vector(Scalar::U32, 4));
        let rows = self.module.uint(binding.bytes.div_ceil(16) as Word);
        let array = self.module.new_type(Op::TypeArray, &[row, rows]);
        self.module.decorate(array, Decoration::ArrayStride, &[16]);
        Declaration::Rows(self.declare_block(
            memory,
            StorageClass::Uniform,
            &[Member { ty: array, offset: 0 }],
        ))
    }

    /// The view of a storage binding as an array of `element`, which is declared when it is first needed.
    pub(super) fn view(&mut self, memory: MemoryId, binding: &Binding, element: Type) -> Word {
        if let Some(Declaration::Views(views)) = self.declarations.get(&memory)
            && let Some(&(_, view)) = views.iter().find(|(of, _)| *of == element)
        {
            return view;
        }
        match element.scalar().bytes() {
            1 => self.module.require(Capability::StorageBuffer8BitAccess),
            2 => self.module.require(Capability::StorageBuffer16BitAccess),
            _ => {}
        }
        let element_type = self.module.value_type(element);
        let array = self.module.new_type(Op::TypeRuntimeArray, &[element_type]);
        self.module.decorate(array, Decoration::ArrayStride, &[element.bytes() as Word]);
        let view = self.declare_block(
            memory,
            StorageClass::StorageBuffer,
            &[Member { ty: array, offset: 0 }],
        );
        let may_change = binding.is_writable() || self.kernel.may_overlap;
        if !may_change {
            self.module.decorate(view, Decoration::NonWritable, &[]);
        } else if binding.coherent && !self.module.has_vulkan_model() {
            self.module.decorate(view, Decoration::Coherent, &[]);
        }
        if let Some(Declaration::Views(views)) = self.declarations.get_mut(&memory) {
            views.push((element, view));
        }
        view
    }

    /// Says which views may reach the same bytes as others, once all are known.
    pub(super) fn decorate_aliased_views(&mut self) {
        for (memory, _) in self.kernel.bindings() {
            let Some(Declaration::Views(views)) = self.declarations.get(&memory) else { continue };
            let overlap = views.len() > 1 && views.iter().any(|(element, _)| !element.is_scalar());
            if overlap || self.kernel.may_overlap {
                for &(_, view) in views {
                    self.module.decorate(view, Decoration::Aliased, &[]);
                }
            }
        }
    }
}
