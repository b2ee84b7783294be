//! Declaring memory, and reaching into it.
//!
//! A storage binding is declared as a runtime array, once for each width that is accessed in it.
//! No byte is reached through two of those, so they do not alias. A uniform is a struct of just the
//! scalars that are read, or rows of four words if it is indexed dynamically. Both forms are valid
//! under Vulkan's strictest layout rules, whatever the WGSL type is.

use std::collections::{BTreeMap, HashMap, HashSet};

use spirv::{Capability, Decoration, MemorySemantics, Op, Scope, StorageClass, Word};

use super::Writer;
use crate::ir::{
    self, Address, AtomicOp, Binding, BindingKind, MemoryId, Scalar, Space, Statement, Storage,
    Value, Variable,
};

#[derive(Clone)]
pub(super) enum Declared {
    Variable(Word, StorageClass),
    /// By the scalar of each view.
    Views(BTreeMap<Scalar, Word>),
    /// With the offset of each member.
    Members(Word, StorageClass, std::rc::Rc<[u64]>),
    Rows(Word),
}

/// The scalar of the view through which `scalar` is reached in a storage binding.
fn view_of(binding: &Binding, scalar: Scalar, is_atomic: bool) -> Scalar {
    let is_plain_word = scalar.bytes() == 4 && !(is_atomic && scalar.is_float());
    binding.only_scalar.unwrap_or(if is_plain_word { Scalar::U32 } else { scalar })
}

impl Writer<'_> {
    pub(super) fn declare_memories(&mut self) {
        /// The most members that SPIR-V promises a struct.
        const MAX_MEMBERS: usize = 16_383;

        let kernel = self.kernel;
        // What is read of each memory, by offset; `None` if it is indexed dynamically.
        let mut reads = HashMap::<MemoryId, Option<BTreeMap<u64, Scalar>>>::new();
        kernel.walk(|statement| {
            let Statement::Load { results, address } = statement else { return };
            let known = reads.entry(address.memory).or_insert_with(|| Some(BTreeMap::new()));
            known.take_if(|known| {
                !address.terms.is_empty() || known.len() + results.len() >= MAX_MEMBERS
            });
            known.iter_mut().for_each(|known| {
                known.extend(
                    (0..).zip(results).map(|(lane, result)| {
                        (address.offset + lane * result.ty.bytes(), result.ty)
                    }),
                );
            });
        });
        let captured: HashSet<_> =
            kernel.functions.iter().flat_map(|function| &function.captures).collect();
        for (index, memory) in kernel.memories.iter().enumerate() {
            let id = MemoryId(index);
            let declared = match (&memory.storage, reads.remove(&id)) {
                (Storage::Binding(Binding { kind: BindingKind::Storage { .. }, .. }), _) => {
                    Declared::Views(BTreeMap::new())
                }
                (Storage::Binding(binding), Some(Some(members))) => {
                    self.declare_members(id, binding, members)
                }
                (Storage::Binding(binding), Some(None)) => self.declare_rows(id, binding),
                (Storage::Variable(variable), _) if captured.contains(&id) => {
                    self.declare_global(&memory.name, variable)
                }
                _ => continue,
            };
            self.memories.insert(id, declared);
        }
    }

    fn variable_type(&mut self, variable: &Variable) -> Word {
        let element = self.module.vector(variable.scalar, variable.lanes);
        if variable.length == 1 {
            return element;
        }
        let length = self.module.uint(variable.length as Word / variable.lanes);
        self.module.ty(Op::TypeArray, &[element, length])
    }

    fn declare_global(&mut self, name: &str, variable: &Variable) -> Declared {
        let ty = self.variable_type(variable);
        let (class, initializer) = match &variable.space {
            Space::Workgroup => (StorageClass::Workgroup, None),
            Space::Private => (StorageClass::Private, None),
            Space::Constant(data) => match self.values(data)[..] {
                [only] => (StorageClass::Private, Some(only)),
                ref several => (
                    StorageClass::Private,
                    Some(self.module.constant_of(Op::ConstantComposite, ty, several)),
                ),
            },
        };
        let id = self.module.variable(class, ty, initializer);
        self.module.name(id, name);
        Declared::Variable(id, class)
    }

    /// Declares a variable that no other function sees.
    pub(super) fn declare_local(&mut self, local: MemoryId) {
        let memory = self.kernel.memory(local);
        if let Some(variable) = memory.variable().filter(|_| !self.memories.contains_key(&local)) {
            let (ty, class) = (self.variable_type(variable), StorageClass::Function);
            let pointer = self.module.pointer(class, ty);
            let id = self.module.op(Op::Variable, pointer, &[class as Word]);
            self.module.name(id, &memory.name);
            self.memories.insert(local, Declared::Variable(id, class));
        }
    }

    fn declare_block(
        &mut self,
        memory: MemoryId,
        class: StorageClass,
        members: &[(Word, Word)],
    ) -> Word {
        let block = self.module.block_type(members);
        let id = self.module.variable(class, block, None);
        self.module.name(id, &self.kernel.memory(memory).name);
        if class != StorageClass::PushConstant {
            self.module.decorate(id, Decoration::DescriptorSet, &[0]);
            self.module.decorate(id, Decoration::Binding, &[memory.0 as Word]);
        }
        id
    }

    fn declare_members(
        &mut self,
        memory: MemoryId,
        binding: &Binding,
        mut members: BTreeMap<u64, Scalar>,
    ) -> Declared {
        let (class, for_halves) = match binding.kind {
            BindingKind::Immediate => {
                (StorageClass::PushConstant, Capability::StoragePushConstant16)
            }
            _ => (StorageClass::Uniform, Capability::UniformAndStorageBuffer16BitAccess),
        };
        if members.values().any(|&scalar| scalar == Scalar::F16) {
            self.module.require(for_halves);
        }
        // A last word gives the block its true size, for whoever reflects the module.
        let end = members.last_key_value().map_or(0, |(offset, scalar)| offset + scalar.bytes());
        if binding.bytes >= end + 4 && binding.bytes.is_multiple_of(4) {
            members.insert(
                binding.bytes - 4,
                binding.only_scalar.filter(|scalar| scalar.bytes() == 4).unwrap_or(Scalar::U32),
            );
        }
        let typed: Vec<_> = members
            .iter()
            .map(|(&offset, &scalar)| (self.module.scalar(scalar), offset as Word))
            .collect();
        Declared::Members(
            self.declare_block(memory, class, &typed),
            class,
            members.into_keys().collect(),
        )
    }

    fn declare_rows(&mut self, memory: MemoryId, binding: &Binding) -> Declared {
        let (row, rows) = (
            self.module.vector(Scalar::U32, 4),
            self.module.uint(binding.bytes.div_ceil(16) as Word),
        );
        let array = self.module.new_type(Op::TypeArray, &[row, rows]);
        self.module.decorate(array, Decoration::ArrayStride, &[16]);
        Declared::Rows(self.declare_block(memory, StorageClass::Uniform, &[(array, 0)]))
    }

    /// The view of a storage binding as an array of `scalar`, or of vectors of it.
    fn view(&mut self, memory: MemoryId, binding: &Binding, scalar: Scalar) -> Word {
        if let Some(Declared::Views(views)) = self.memories.get(&memory)
            && let Some(&view) = views.get(&scalar)
        {
            return view;
        }
        if scalar == Scalar::F16 {
            self.module.require(Capability::StorageBuffer16BitAccess);
        }
        let element = self.module.vector(scalar, binding.lanes);
        let array = self.module.new_type(Op::TypeRuntimeArray, &[element]);
        self.module.decorate(
            array,
            Decoration::ArrayStride,
            &[scalar.bytes() as Word * binding.lanes],
        );
        let view = self.declare_block(memory, StorageClass::StorageBuffer, &[(array, 0)]);
        let (is_written, may_overlap) =
            (binding.kind == BindingKind::Storage { writable: true }, self.kernel.may_overlap);
        let decorations = [
            (Decoration::Aliased, may_overlap),
            (Decoration::NonWritable, !is_written && !may_overlap),
            (Decoration::Coherent, binding.coherent && (is_written || may_overlap)),
        ];
        decorations
            .into_iter()
            .filter(|&(_, applies)| applies)
            .for_each(|(decoration, _)| self.module.decorate(view, decoration, &[]));
        if let Some(Declared::Views(views)) = self.memories.get_mut(&memory) {
            views.insert(scalar, view);
        }
        view
    }

    fn with_constant(&mut self, op: Op, value: Word, constant: u64) -> Word {
        match (op, constant) {
            (Op::IMul | Op::UDiv, 1) | (Op::IAdd | Op::ISub, 0) => value,
            _ => {
                let constant = self.module.uint(constant as Word);
                self.op(op, Scalar::U32, &[value, constant])
            }
        }
    }

    /// An address in units that divide its strides, rounded down. No binding is above 4 GiB.
    fn index(&mut self, address: &Address, unit: u64) -> Word {
        let mut sum = None;
        for &(index, stride) in &address.terms {
            let index = self.value(index);
            let term = self.with_constant(Op::IMul, index, stride / unit);
            sum = Some(sum.map_or(term, |sum| self.op(Op::IAdd, Scalar::U32, &[sum, term])));
        }
        match sum {
            Some(sum) => self.with_constant(Op::IAdd, sum, address.offset / unit),
            None => self.module.uint((address.offset / unit) as Word),
        }
    }

    /// An address as a row of `lanes` words and a word in that row. A word is `unit` in the address.
    fn row_and_lane(&mut self, address: &Address, lanes: u64, unit: u64) -> [Word; 2] {
        let row = unit * lanes;
        if address.terms.iter().all(|(_, stride)| stride.is_multiple_of(row)) {
            return [
                self.index(address, row),
                self.module.uint((address.offset % row / unit) as Word),
            ];
        }
        let whole = self.index(address, 1);
        let word = self.with_constant(Op::UDiv, whole, unit);
        [Op::UDiv, Op::UMod].map(|op| self.with_constant(op, word, lanes))
    }

    fn chain(&mut self, class: StorageClass, pointee: Word, base: Word, path: &[Word]) -> Word {
        let pointer = self.module.pointer(class, pointee);
        self.module.op(Op::AccessChain, pointer, &[&[base], path].concat())
    }

    /// A pointer to `lanes` scalars, and the type that they are stored as.
    fn locate(
        &mut self,
        address: &Address,
        scalar: Scalar,
        lanes: u32,
        is_atomic: bool,
    ) -> (Word, Scalar) {
        let (memory, zero) = (self.kernel.memory(address.memory), self.module.uint(0));
        let (base, class, stored, path) =
            match (&memory.storage, self.memories.get(&address.memory).cloned()) {
                (Storage::Variable(variable), Some(Declared::Variable(id, _)))
                    if variable.length == 1 =>
                {
                    return (id, scalar);
                }
                (Storage::Variable(variable), Some(Declared::Variable(id, class))) => {
                    let path = match variable.lanes {
                        whole if whole == lanes => vec![self.index(address, whole.into())],
                        wider => self.row_and_lane(address, wider.into(), 1).into(),
                    };
                    (id, class, scalar, path)
                }
                (_, Some(Declared::Members(id, class, offsets))) => {
                    (
                        id,
                        class,
                        scalar,
                        vec![self.module.uint(
                            offsets.partition_point(|&offset| offset < address.offset) as Word,
                        )],
                    )
                }
                (_, Some(Declared::Rows(id))) => {
                    let [row, lane] = self.row_and_lane(address, 4, 4);
                    (id, StorageClass::Uniform, Scalar::U32, vec![zero, row, lane])
                }
                (Storage::Binding(binding), _) => {
                    let stored = view_of(binding, scalar, is_atomic);
                    let path = match binding.lanes {
                        whole if whole == lanes => {
                            vec![zero, self.index(address, stored.bytes() * u64::from(whole))]
                        }
                        wider => {
                            [&[zero], &self.row_and_lane(address, wider.into(), 4)[..]].concat()
                        }
                    };
                    (
                        self.view(address.memory, binding, stored),
                        StorageClass::StorageBuffer,
                        stored,
                        path,
                    )
                }
                _ => return (zero, scalar),
            };
        let pointee = self.module.vector(stored, lanes);
        (self.chain(class, pointee, base, &path), stored)
    }

    /// Whether so many scalars at an address are one element of its view.
    fn is_whole_vector(&self, address: &Address, count: usize) -> bool {
        let binding = self.kernel.memory(address.memory).binding();
        count > 1
            && binding.is_none_or(|binding| {
                matches!(binding.kind, BindingKind::Storage { .. })
                    && binding.lanes as usize == count
            })
    }

    fn recast(&mut self, id: Word, from: Scalar, to: Scalar) -> Word {
        if from == to { id } else { self.op(Op::Bitcast, to, &[id]) }
    }

    fn load_scalar(&mut self, address: &Address, scalar: Scalar) -> Word {
        let (pointer, stored) = self.locate(address, scalar, 1, false);
        let id = self.op(Op::Load, stored, &[pointer]);
        match (stored.bytes(), scalar.bytes()) {
            (4, 8) => {
                let high = self.load_scalar(&shifted(address, 4), Scalar::U32);
                let pair = self.module.vector(Scalar::U32, 2);
                let pair = self.module.op(Op::CompositeConstruct, pair, &[id, high]);
                self.op(Op::Bitcast, scalar, &[pair])
            }
            (4, 2) => {
                let (pair, half) = (self.module.vector(scalar, 2), self.index(address, 2));
                let (pair, lane) = (
                    self.module.op(Op::Bitcast, pair, &[id]),
                    self.with_constant(Op::UMod, half, 2),
                );
                self.op(Op::VectorExtractDynamic, scalar, &[pair, lane])
            }
            _ => self.recast(id, stored, scalar),
        }
    }

    pub(super) fn load(&mut self, address: &Address, results: &[Value]) -> Vec<Word> {
        let (scalar, lanes) = (results[0].ty, results.len() as u32);
        if !self.is_whole_vector(address, results.len()) {
            return (0..lanes)
                .map(|lane| {
                    self.load_scalar(&shifted(address, u64::from(lane) * scalar.bytes()), scalar)
                })
                .collect();
        }
        let (ty, (pointer, _)) =
            (self.module.vector(scalar, lanes), self.locate(address, scalar, lanes, false));
        let vector = self.module.op(Op::Load, ty, &[pointer]);
        (0..lanes).map(|lane| self.op(Op::CompositeExtract, scalar, &[vector, lane])).collect()
    }

    pub(super) fn store(&mut self, address: &Address, values: &[Value]) {
        let (scalar, ids) = (values[0].ty, self.values(values));
        if self.is_whole_vector(address, ids.len()) {
            let lanes = ids.len() as u32;
            let (ty, (pointer, _)) =
                (self.module.vector(scalar, lanes), self.locate(address, scalar, lanes, false));
            let vector = self.module.op(Op::CompositeConstruct, ty, &ids);
            return self.module.code.emit(Op::Store, &[pointer, vector]);
        }
        for (lane, id) in (0..).zip(ids) {
            let (pointer, stored) =
                self.locate(&shifted(address, lane * scalar.bytes()), scalar, 1, false);
            let id = self.recast(id, scalar, stored);
            self.module.code.emit(Op::Store, &[pointer, id]);
        }
    }

    pub(super) fn length(&mut self, memory: MemoryId) -> Word {
        let Some(binding @ &ir::Binding { runtime_stride: Some(stride), .. }) =
            self.kernel.memory(memory).binding()
        else {
            return self.module.uint(0);
        };
        let narrowest =
            if (binding.bytes | stride).is_multiple_of(4) { Scalar::U32 } else { Scalar::F16 };
        let scalar = view_of(binding, narrowest, false);
        let (view, unit) =
            (self.view(memory, binding, scalar), scalar.bytes() * u64::from(binding.lanes));
        let all = self.op(Op::ArrayLength, Scalar::U32, &[view, 0]);
        // Core refuses a buffer that is smaller than the fixed part.
        let after_header = self.with_constant(Op::ISub, all, binding.bytes / unit);
        self.with_constant(Op::UDiv, after_header, stride / unit)
    }

    pub(super) fn atomic(
        &mut self,
        op: AtomicOp,
        address: &Address,
        scalar: Scalar,
        operands: &[Value],
    ) -> Word {
        let (pointer, stored) = self.locate(address, scalar, 1, true);
        let scope = if self.kernel.memory(address.memory).binding().is_some() {
            Scope::Device
        } else {
            Scope::Workgroup
        };
        let (scope, relaxed) =
            (self.module.uint(scope as Word), self.module.uint(MemorySemantics::RELAXED.bits()));
        if scalar.bytes() == 8 {
            self.module.require(Capability::Int64Atomics);
        }
        let instruction = match (op, scalar.is_signed()) {
            (AtomicOp::Load, _) => Op::AtomicLoad,
            (AtomicOp::Store, _) => Op::AtomicStore,
            (AtomicOp::Exchange, _) => Op::AtomicExchange,
            (AtomicOp::CompareExchange, _) => Op::AtomicCompareExchange,
            (AtomicOp::Add, _) if scalar.is_float() => {
                self.module.require(Capability::AtomicFloat32AddEXT);
                Op::AtomicFAddEXT
            }
            (AtomicOp::Add, _) => Op::AtomicIAdd,
            (AtomicOp::And, _) => Op::AtomicAnd,
            (AtomicOp::Or, _) => Op::AtomicOr,
            (AtomicOp::Xor, _) => Op::AtomicXor,
            (AtomicOp::Min, true) => Op::AtomicSMin,
            (AtomicOp::Min, false) => Op::AtomicUMin,
            (AtomicOp::Max, true) => Op::AtomicSMax,
            (AtomicOp::Max, false) => Op::AtomicUMax,
        };
        let mut all = vec![pointer, scope, relaxed];
        all.extend((op == AtomicOp::CompareExchange).then_some(relaxed));
        // The new value comes before the expected one.
        for id in self.values(operands).into_iter().rev() {
            all.push(self.recast(id, scalar, stored));
        }
        if op == AtomicOp::Store {
            self.module.code.emit(instruction, &all);
            return self.module.constant(Value::zero(scalar));
        }
        let old = self.op(instruction, stored, &all);
        self.recast(old, stored, scalar)
    }
}

fn shifted(address: &Address, bytes: u64) -> Address {
    Address { offset: address.offset + bytes, ..address.clone() }
}
