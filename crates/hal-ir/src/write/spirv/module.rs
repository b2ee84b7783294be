//! A SPIR-V module being assembled: its sections, types and constants.

use std::collections::BTreeSet;

use foldhash::HashMap;
use spirv::{AddressingModel, Capability, Decoration, MemoryModel, Op, StorageClass, Word};

use crate::ir::{Scalar, Type};

#[derive(Default)]
pub(super) struct Section(Vec<Word>);

impl Section {
    pub(super) fn emit(&mut self, op: Op, operands: &[Word]) {
        self.0.push((operands.len() as Word + 1) << 16 | op as Word);
        self.0.extend(operands);
    }
}

/// A literal string, cut to what an instruction can surely hold.
pub(super) fn string(text: &str) -> Vec<Word> {
    let mut bytes = text.as_bytes()[..text.floor_char_boundary(MAX_NAME_BYTES)].to_vec();
    bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
    bytes.as_chunks().0.iter().map(|&word| Word::from_le_bytes(word)).collect()
}

pub(super) const MAX_NAME_BYTES: usize = 255;
/// The id of the imported `GLSL.std.450` instructions.
pub(super) const GLSL: Word = 1;

/// A member of a block.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub(super) ty: Word,
    pub(super) offset: Word,
}

#[derive(Default)]
pub(super) struct Module {
    last_id: Word,
    capabilities: BTreeSet<Capability>,
    pub(super) entry_points: Section,
    pub(super) execution_modes: Section,
    names: Section,
    annotations: Section,
    globals: Section,
    pub(super) code: Section,
    /// The id of each shared type and each constant, by the instruction that declares it.
    declared: HashMap<(Op, Vec<Word>), Word>,
}

impl Module {
    pub(super) fn new() -> Self {
        Self { last_id: GLSL, capabilities: [Capability::Shader].into(), ..Self::default() }
    }

    pub(super) fn new_id(&mut self) -> Word {
        self.last_id += 1;
        self.last_id
    }

    pub(super) fn require(&mut self, capability: Capability) {
        self.capabilities.insert(capability);
    }

    pub(super) fn name(&mut self, id: Word, name: &str) {
        self.names.emit(Op::Name, &[vec![id], string(name)].concat());
    }

    pub(super) fn decorate(&mut self, id: Word, decoration: Decoration, values: &[Word]) {
        self.annotations.emit(Op::Decorate, &[&[id, decoration as Word], values].concat());
    }

    /// A type that is distinct from every other, so that it can be decorated.
    pub(super) fn new_type(&mut self, op: Op, operands: &[Word]) -> Word {
        let id = self.new_id();
        self.globals.emit(op, &[&[id], operands].concat());
        id
    }

    /// A struct that can be the type of a buffer or of the push constants.
    pub(super) fn block_type(&mut self, members: &[Member]) -> Word {
        let types: Vec<_> = members.iter().map(|member| member.ty).collect();
        let id = self.new_type(Op::TypeStruct, &types);
        self.decorate(id, Decoration::Block, &[]);
        for (index, member) in (0..).zip(members) {
            self.annotations
                .emit(Op::MemberDecorate, &[id, index, Decoration::Offset as Word, member.offset]);
        }
        id
    }

    fn once(&mut self, op: Op, operands: &[Word], declare: impl FnOnce(&mut Self) -> Word) -> Word {
        let key = (op, operands.to_vec());
        if let Some(&id) = self.declared.get(&key) {
            return id;
        }
        let id = declare(self);
        *self.declared.entry(key).or_insert(id)
    }

    /// A type that is declared once, however often it is asked for.
    pub(super) fn shared_type(&mut self, op: Op, operands: &[Word]) -> Word {
        self.once(op, operands, |module| module.new_type(op, operands))
    }

    fn scalar_type(&mut self, scalar: Scalar) -> Word {
        match scalar {
            Scalar::F16 => self.require(Capability::Float16),
            Scalar::F64 => self.require(Capability::Float64),
            Scalar::I64 | Scalar::U64 => self.require(Capability::Int64),
            Scalar::Bool | Scalar::I32 | Scalar::U32 | Scalar::F32 => {}
        }
        if scalar == Scalar::Bool {
            self.shared_type(Op::TypeBool, &[])
        } else if scalar.is_float() {
            self.shared_type(Op::TypeFloat, &[scalar.bits()])
        } else {
            self.shared_type(Op::TypeInt, &[scalar.bits(), scalar.is_signed().into()])
        }
    }

    /// The type of a scalar or a vector.
    pub(super) fn value_type(&mut self, ty: impl Into<Type>) -> Word {
        let ty = ty.into();
        let scalar = self.scalar_type(ty.scalar());
        if ty.is_scalar() {
            scalar
        } else {
            self.shared_type(Op::TypeVector, &[scalar, ty.components()])
        }
    }

    pub(super) fn pointer_type(&mut self, class: StorageClass, pointee: Word) -> Word {
        self.shared_type(Op::TypePointer, &[class as Word, pointee])
    }

    fn global(&mut self, op: Op, ty: Word, operands: &[Word]) -> Word {
        let id = self.new_id();
        self.globals.emit(op, &[&[ty, id], operands].concat());
        id
    }

    pub(super) fn constant_of(&mut self, op: Op, ty: Word, operands: &[Word]) -> Word {
        self.once(op, &[&[ty], operands].concat(), |module| module.global(op, ty, operands))
    }

    pub(super) fn constant(&mut self, scalar: Scalar, bits: u64) -> Word {
        let ty = self.scalar_type(scalar);
        match scalar {
            Scalar::Bool if bits == 0 => self.constant_of(Op::ConstantFalse, ty, &[]),
            Scalar::Bool => self.constant_of(Op::ConstantTrue, ty, &[]),
            _ if scalar.bytes() == 8 => {
                self.constant_of(Op::Constant, ty, &[bits as Word, (bits >> 32) as Word])
            }
            _ => self.constant_of(Op::Constant, ty, &[bits as Word]),
        }
    }

    pub(super) fn uint(&mut self, value: Word) -> Word {
        self.constant(Scalar::U32, value.into())
    }

    pub(super) fn zero(&mut self, ty: Type) -> Word {
        let zero = self.constant(ty.scalar(), 0);
        if ty.is_scalar() {
            return zero;
        }
        let vector = self.value_type(ty);
        self.constant_of(Op::ConstantComposite, vector, &vec![zero; ty.components() as usize])
    }

    pub(super) fn variable(
        &mut self,
        class: StorageClass,
        ty: Word,
        initializer: Option<Word>,
    ) -> Word {
        let pointer = self.pointer_type(class, ty);
        self.global(Op::Variable, pointer, &[&[class as Word], initializer.as_slice()].concat())
    }

    /// Adds an instruction with a result to the open function.
    pub(super) fn op(&mut self, op: Op, ty: Word, operands: &[Word]) -> Word {
        let id = self.new_id();
        self.code.emit(op, &[&[ty, id], operands].concat());
        id
    }

    /// The module is SPIR-V 1.3, which has storage buffers and subgroups without extensions.
    pub(super) fn finish(self) -> Vec<u8> {
        let mut head = Section(vec![spirv::MAGIC_NUMBER, 0x0001_0300, 0, self.last_id + 1, 0]);
        for &capability in &self.capabilities {
            head.emit(Op::Capability, &[capability as Word]);
        }
        if self.capabilities.contains(&Capability::AtomicFloat32AddEXT) {
            head.emit(Op::Extension, &string("SPV_EXT_shader_atomic_float_add"));
        }
        head.emit(Op::ExtInstImport, &[vec![GLSL], string("GLSL.std.450")].concat());
        head.emit(
            Op::MemoryModel,
            &[AddressingModel::Logical as Word, MemoryModel::GLSL450 as Word],
        );
        let sections = [
            head,
            self.entry_points,
            self.execution_modes,
            self.names,
            self.annotations,
            self.globals,
            self.code,
        ];
        sections.into_iter().flat_map(|section| section.0).flat_map(Word::to_le_bytes).collect()
    }
}
