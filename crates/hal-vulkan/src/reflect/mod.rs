//! What a SPIR-V entry point takes.

mod globals;
mod image;
mod module;

use std::collections::BTreeMap;

use ash::vk;
use hal_core::{BackendError, ErrorKind, KernelOptions, Param, ParamKind, Result};
use spirv::{BuiltIn, Decoration, Op, StorageClass, Word};

use self::globals::Globals;
use self::module::{Block, malformed};
pub(crate) use self::module::{Module, capabilities, uses_device_scope, words};
use crate::convert::unsupported;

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

impl Module {
    fn block(&self, entry: Word, globals: &Globals<'_>) -> Option<[u32; 3]> {
        // A constant decorated as the workgroup size takes precedence over the execution mode.
        let is_size = |id| {
            self.decoration(id, None, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as Word)
        };
        let block = match self.definitions.iter().find(|constant| is_size(constant.id)) {
            Some(constant) => Block::Constants(constant.operands[..].try_into().ok()?),
            None => self.blocks.iter().find(|(of, _)| *of == entry)?.1,
        };
        let sides = match block {
            Block::Sides(sides) => sides,
            Block::Constants(ids) => {
                ids.map(|id| globals.value(id).and_then(|side| side.try_into().ok()).unwrap_or(0))
            }
        };
        (!sides.contains(&0)).then_some(sides)
    }

    pub(crate) fn interface(&self, kernel: &str, options: &KernelOptions) -> Result<Interface> {
        let Some(&(entry, _)) = self.kernels.iter().find(|(_, name)| name == kernel) else {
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
            self.definitions.iter().filter(|it| it.op == Op::Variable && used.contains(&it.id))
        {
            let id = variable.id;
            let (Some(class), Some((type_id, shape))) = (
                variable.operand(0).and_then(StorageClass::from_u32),
                variable.ty.and_then(|pointer| globals.pointee(pointer)),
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
            param.bytes = shape.bytes;
            param.scalar = shape.scalar;
            param.padded_vec3 = shape.padded_vec3;
            let param = handle.unwrap_or(param);
            let number = |kind| self.decoration(id, None, kind).unwrap_or(0);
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
