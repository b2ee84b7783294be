//! A SPIR-V module being assembled: its sections, types and constants.

use std::collections::BTreeSet;

use foldhash::HashMap;
use spirv::{
    AddressingModel, Capability, CooperativeMatrixUse, Decoration, MemoryModel, Op, StorageClass,
    Word,
};

use crate::ir::{Role, Scalar, Type};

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
    /// Cooperative matrices exist only under Vulkan's memory model.
    pub(super) fn new(has_matrices: bool) -> Self {
        let mut module =
            Self { last_id: GLSL, capabilities: [Capability::Shader].into(), ..Self::default() };
        if has_matrices {
            module.require(Capability::CooperativeMatrixKHR);
            module.require(Capability::VulkanMemoryModel);
        }
        module
    }

    pub(super) fn has_vulkan_model(&self) -> bool {
        self.capabilities.contains(&Capability::VulkanMemoryModel)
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
            // Only its bits are ever used.
            Scalar::Bf16 => return self.scalar_type(Scalar::U16),
            Scalar::I8 | Scalar::U8 => self.require(Capability::Int8),
            Scalar::I16 | Scalar::U16 => self.require(Capability::Int16),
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

    pub(super) fn value_type(&mut self, ty: impl Into<Type>) -> Word {
        let ty = ty.into();
        let scalar = self.scalar_type(ty.scalar());
        match ty {
            Type::Scalar(_) => scalar,
            Type::Vector(_, lanes) => self.shared_type(Op::TypeVector, &[scalar, lanes.into()]),
            Type::Fragment(fragment) => {
                let usage = match fragment.role {
                    Role::Left => CooperativeMatrixUse::MatrixAKHR,
                    Role::Right => CooperativeMatrixUse::MatrixBKHR,
                    Role::Accumulator => CooperativeMatrixUse::MatrixAccumulatorKHR,
                };
                let numbers = [
                    spirv::Scope::Subgroup as Word,
                    fragment.rows.into(),
                    fragment.columns.into(),
                    usage as Word,
                ];
                let constants = numbers.map(|number| self.uint(number));
                self.shared_type(
                    Op::TypeCooperativeMatrixKHR,
                    &[&[scalar], &constants[..]].concat(),
                )
            }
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
            // A narrow literal is extended to its word.
            Scalar::I8 => self.constant_of(Op::Constant, ty, &[bits as i8 as Word]),
            Scalar::I16 => self.constant_of(Op::Constant, ty, &[bits as i16 as Word]),
            _ => self.constant_of(Op::Constant, ty, &[bits as Word]),
        }
    }

    pub(super) fn uint(&mut self, value: Word) -> Word {
        self.constant(Scalar::U32, value.into())
    }

    /// The constant each of whose components has these bits.
    pub(super) fn splat(&mut self, ty: Type, bits: u64) -> Word {
        let component = self.constant(ty.scalar(), bits);
        let constituents = match ty {
            Type::Scalar(_) => return component,
            Type::Vector(_, lanes) => lanes.into(),
            Type::Fragment(_) => 1,
        };
        let composite = self.value_type(ty);
        self.constant_of(Op::ConstantComposite, composite, &vec![component; constituents])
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
        let extensions: BTreeSet<_> =
            self.capabilities.iter().filter_map(|&it| extension_of(it)).collect();
        for extension in extensions {
            head.emit(Op::Extension, &string(extension));
        }
        let model =
            if self.has_vulkan_model() { MemoryModel::Vulkan } else { MemoryModel::GLSL450 };
        head.emit(Op::ExtInstImport, &[vec![GLSL], string("GLSL.std.450")].concat());
        head.emit(Op::MemoryModel, &[AddressingModel::Logical as Word, model as Word]);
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

fn extension_of(capability: Capability) -> Option<&'static str> {
    use Capability::*;
    Some(match capability {
        AtomicFloat32AddEXT => "SPV_EXT_shader_atomic_float_add",
        CooperativeMatrixKHR => "SPV_KHR_cooperative_matrix",
        VulkanMemoryModel => "SPV_KHR_vulkan_memory_model",
        StorageBuffer8BitAccess | UniformAndStorageBuffer8BitAccess | StoragePushConstant8 => {
            "SPV_KHR_8bit_storage"
        }
        _ => return None,
    })
}
