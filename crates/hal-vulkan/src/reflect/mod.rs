//! What a SPIR-V entry point takes.

mod globals;
mod image;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Cursor;

use ash::vk;
use hal_core::{BackendError, Code, ErrorKind, KernelOptions, Param, ParamKind, Result};
use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{
    BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass, Word,
};

use self::globals::Globals;
use crate::convert::unsupported;

const HEADER_WORDS: usize = 5;

pub(crate) struct Resource {
    pub(crate) set: u32,
    pub(crate) binding: u32,
    pub(crate) param: Param,
}

#[derive(Default)]
pub(crate) struct Specialization {
    pub(crate) entries: Vec<vk::SpecializationMapEntry>,
    pub(crate) data: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct Interface {
    /// In the order of the kernel's arguments.
    pub(crate) resources: Vec<Resource>,
    pub(crate) block: [u32; 3],
    pub(crate) shared_bytes: u64,
    pub(crate) specialization: Specialization,
    pub(crate) subgroup_size: Option<u32>,
    /// Without this or a size, a kernel is told the usual size, which need not be the one that it runs at.
    pub(crate) subgroups_may_vary: bool,
}

fn malformed(problem: impl Into<String>) -> BackendError {
    BackendError::invalid_program(problem, "check the module with spirv-val")
}

/// The code as words of the host's byte order.
pub(crate) fn words(code: &Code) -> Result<Vec<Word>> {
    ash::util::read_spv(&mut Cursor::new(&code.bytes))
        .map_err(|error| malformed(format!("{} is not SPIR-V: {error}", code.name)))
}

/// Refuses the two things that the parser panics on: an instruction that runs past the end, and a
/// specialization operation with operands of a kind that it cannot have.
fn check_instructions(name: &str, words: &[Word]) -> Result<()> {
    let impossible =
        [Op::Constant, Op::SpecConstant, Op::SpecConstantOp, Op::Switch].map(|op| op as Word);
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    while let Some(&first) = rest.first() {
        rest = match rest.split_at_checked((first as usize >> 16).max(1)) {
            Some((&[_, _, _, inner, ..], _))
                if first & 0xffff == Op::SpecConstantOp as Word
                    && impossible.contains(&(inner & 0xffff)) =>
            {
                None
            }
            other => other.map(|(_, rest)| rest),
        }
        .ok_or_else(|| malformed(format!("{name} is cut short, or is not valid SPIR-V")))?;
    }
    Ok(())
}

/// The capabilities that a module starts with.
pub(crate) fn capabilities(words: &[Word]) -> impl Iterator<Item = Capability> {
    const DECLARATION: Word = 2 << 16 | Op::Capability as Word;
    let pairs = words.get(HEADER_WORDS..).unwrap_or_default().chunks_exact(2);
    pairs.take_while(|pair| pair[0] == DECLARATION).filter_map(|pair| Capability::from_u32(pair[1]))
}

fn id(instruction: &Instruction, index: usize) -> Option<Word> {
    instruction.operands.get(index)?.id_ref_any()
}

fn literal(operand: &Operand) -> Option<u64> {
    match *operand {
        Operand::LiteralBit32(value) => Some(value.into()),
        Operand::LiteralBit64(value) => Some(value),
        Operand::BuiltIn(built_in) => Some(built_in as u64),
        _ => None,
    }
}

pub(crate) struct Module {
    ir: dr::Module,
    names: HashMap<Word, String>,
    /// By target, member and kind, each decoration's first value or else zero.
    decorations: HashMap<(Word, Option<u32>, Decoration), u64>,
}

impl Module {
    pub(crate) fn parse(name: &str, words: &[Word]) -> Result<Self> {
        check_instructions(name, words)?;
        let ir = dr::load_words(words)
            .map_err(|error| malformed(format!("{name} is not valid SPIR-V: {error}")))?;
        let mut names = HashMap::new();
        for instruction in &ir.debug_names {
            if let [Operand::IdRef(target), Operand::LiteralString(name)] =
                &instruction.operands[..]
            {
                names.insert(*target, name.clone());
            }
        }
        let mut decorations = HashMap::new();
        for instruction in &ir.annotations {
            let (key, values) = match instruction.operands[..] {
                [Operand::IdRef(target), Operand::Decoration(kind), ref values @ ..] => {
                    ((target, None, kind), values)
                }
                [
                    Operand::IdRef(target),
                    Operand::LiteralBit32(member),
                    Operand::Decoration(kind),
                    ref values @ ..,
                ] => ((target, Some(member), kind), values),
                _ => continue,
            };
            decorations.insert(key, values.first().and_then(literal).unwrap_or(0));
        }
        let module = Self { ir, names, decorations };
        if module.kernels().next().is_none() {
            let message = format!("{name} has no GLCompute entry point");
            return Err(BackendError::invalid_program(
                message,
                "compile a compute shader for Vulkan",
            ));
        }
        Ok(module)
    }

    pub(crate) fn version(&self) -> (u8, u8) {
        self.ir.header.as_ref().map_or((1, 0), dr::ModuleHeader::version)
    }

    fn decoration(&self, target: Word, member: Option<u32>, kind: Decoration) -> Option<u64> {
        self.decorations.get(&(target, member, kind)).copied()
    }

    fn name(&self, target: Word) -> Option<&str> {
        self.names.get(&target).map(String::as_str).filter(|name| !name.is_empty())
    }

    fn kernels(&self) -> impl Iterator<Item = (Word, &str)> {
        self.ir.entry_points.iter().filter_map(|entry| match &entry.operands[..] {
            [
                Operand::ExecutionModel(ExecutionModel::GLCompute),
                Operand::IdRef(function),
                Operand::LiteralString(name),
                ..,
            ] => Some((*function, name.as_str())),
            _ => None,
        })
    }

    pub(crate) fn kernel_names(&self) -> Vec<String> {
        self.kernels().map(|(_, name)| name.to_owned()).collect()
    }

    /// Every id that `entry` or a function that it reaches mentions.
    fn statically_used(&self, entry: Word) -> Result<HashSet<Word>> {
        let functions: HashMap<_, _> =
            self.ir.functions.iter().filter_map(|f| Some((f.def_id()?, f))).collect();
        if !functions.contains_key(&entry) {
            return Err(malformed("the entry point has no body, so the file may be cut short"));
        }
        let (mut used, mut unvisited) = (HashSet::from([entry]), vec![entry]);
        while let Some(next) = unvisited.pop() {
            for instruction in
                functions.get(&next).into_iter().flat_map(|function| function.all_inst_iter())
            {
                if instruction.class.opcode == Op::FunctionCall
                    && !id(instruction, 0).is_some_and(|f| functions.contains_key(&f))
                {
                    return Err(malformed(
                        "a called function has no body, so the file may be cut short",
                    ));
                }
                let mentioned = instruction.operands.iter().filter_map(Operand::id_ref_any);
                unvisited.extend(mentioned.filter(|&id| used.insert(id)));
            }
        }
        Ok(used)
    }

    fn block(&self, entry: Word, globals: &Globals<'_>) -> Option<[u32; 3]> {
        // A constant decorated as the workgroup size takes precedence over the execution mode.
        let is_size = |id| {
            self.decoration(id, None, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u64)
        };
        let constant =
            self.ir.types_global_values.iter().find(|value| value.result_id.is_some_and(is_size));
        let mode = self.ir.execution_modes.iter().find_map(|mode| match &mode.operands[..] {
            [
                Operand::IdRef(of),
                Operand::ExecutionMode(ExecutionMode::LocalSize | ExecutionMode::LocalSizeId),
                sides @ ..,
            ] if *of == entry => Some(sides),
            _ => None,
        });
        let [x, y, z] = constant.map(|constant| &constant.operands[..]).or(mode)? else {
            return None;
        };
        let side = |operand: &Operand| {
            let value = literal(operand).or_else(|| globals.value(operand.id_ref_any()?))?;
            u32::try_from(value).ok().filter(|&side| side > 0)
        };
        Some([side(x)?, side(y)?, side(z)?])
    }

    pub(crate) fn interface(&self, kernel: &str, options: &KernelOptions) -> Result<Interface> {
        let Some((entry, _)) = self.kernels().find(|&(_, name)| name == kernel) else {
            return Err(BackendError::new(
                ErrorKind::InvalidArgument,
                format!("there is no kernel `{kernel}`"),
            ));
        };
        let used = self.statically_used(entry)?;
        let (globals, specialization) = Globals::evaluate(self, options)?;
        let block = self
            .block(entry, &globals)
            .ok_or_else(|| malformed("the kernel has no workgroup size above zero"))?;

        let mut shared_bytes = 0u64;
        let mut params = BTreeMap::<(bool, u32, u32), Param>::new();
        for variable in
            self.ir.types_global_values.iter().filter(|value| value.class.opcode == Op::Variable)
        {
            let Some(id) = variable.result_id.filter(|id| used.contains(id)) else { continue };
            let (Some(&Operand::StorageClass(class)), Some((type_id, shape))) = (
                variable.operands.first(),
                variable.result_type.and_then(|pointer| globals.pointee(pointer)),
            ) else {
                return Err(malformed(format!("variable %{id} has no pointer type")));
            };
            let name = self.name(id).or(self.name(type_id)).unwrap_or("");
            let is = |kind| self.decoration(type_id, None, kind).is_some();
            let handle = image::param(&globals, name, type_id)
                .filter(|_| class == StorageClass::UniformConstant);
            let kind = match class {
                _ if let Some(handle) = &handle => handle.kind,
                StorageClass::Workgroup => {
                    shared_bytes = shared_bytes.saturating_add(shape.bytes.unwrap_or(0));
                    continue;
                }
                StorageClass::PushConstant if shape.bytes.is_some() => ParamKind::Value,
                StorageClass::StorageBuffer if is(Decoration::Block) => ParamKind::Buffer,
                StorageClass::Uniform if is(Decoration::BufferBlock) => ParamKind::Buffer,
                StorageClass::Uniform if is(Decoration::Block) && shape.bytes.is_some() => {
                    ParamKind::Uniform
                }
                StorageClass::Input | StorageClass::Private => continue,
                _ => {
                    return Err(unsupported(format!(
                        "the {class:?} variable `{name}` is not a single buffer, a value of known size, \
                         a sampler, or a plain image of one, two or three dimensions"
                    )));
                }
            };
            let mut param = Param::new(name, kind);
            (param.bytes, param.scalar) = (shape.bytes, shape.scalar);
            let param = handle.unwrap_or(param);
            let number = |kind| self.decoration(id, None, kind).unwrap_or(0) as u32;
            let key = (
                kind == ParamKind::Value,
                number(Decoration::DescriptorSet),
                number(Decoration::Binding),
            );
            // Several variables may view one binding as different types.
            let known = params.entry(key).or_insert_with(|| param.clone());
            if known.kind != kind {
                return Err(malformed(format!(
                    "`{name}` shares a binding with another sort of resource"
                )));
            }
            known.bytes = known.bytes.max(param.bytes);
            known.scalar = known.scalar.filter(|_| known.scalar == param.scalar);
        }
        let resources =
            params.into_iter().map(|((_, set, binding), param)| Resource { set, binding, param });
        Ok(Interface {
            subgroups_may_vary: false,
            subgroup_size: options.subgroup_size,
            resources: resources.collect(),
            block,
            shared_bytes,
            specialization,
        })
    }
}
