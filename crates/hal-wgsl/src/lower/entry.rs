//! The entry point: its bindings, module variables and built-in arguments.

use std::mem;
use std::rc::Rc;

use hal_core::{
    AccessMode, BackendError, Format, Param, ParamKind, Result, Signature, SlotValue, Target,
    Variant,
};
use naga::{AddressSpace, BuiltIn, MemoryDecorations, StorageAccess, TypeInner};

use super::Lowering;
use super::item::{Item, Numbers, Pointer};
use crate::front::Resource;
use crate::ir::{
    Address, Binding, BindingKind, Builtin, Function, Memory, MemoryId, Op, Scalar, Space,
    Statement, Storage, Value,
};
use crate::types::{Type, Types};

pub(super) fn public_scalar(scalar: Scalar) -> Option<hal_core::Scalar> {
    use hal_core::Scalar as Public;
    Some(match scalar {
        Scalar::Bool => return None,
        Scalar::I32 => Public::I32,
        Scalar::U32 => Public::U32,
        Scalar::I64 => Public::I64,
        Scalar::U64 => Public::U64,
        Scalar::F16 => Public::F16,
        Scalar::F32 => Public::F32,
        Scalar::F64 => Public::F64,
    })
}

impl Lowering<'_> {
    pub(super) fn entry_point(&mut self, target: &Target, variant: Variant) -> Result<Signature> {
        let entry = &self.module.entry_points[self.instance.entry_index];
        self.builder.kernel.block = entry.workgroup_size;
        self.builder.kernel.may_overlap = variant == Variant::General;
        let threads =
            hal_core::numeric::checked_dim_product_u64(entry.workgroup_size).unwrap_or(u64::MAX);
        let allowed = target.limits.max_block_threads.into();
        if threads > allowed {
            return Err(BackendError::over_limit(
                "the number of threads in the block",
                "max_block_threads",
                threads,
                allowed,
            ));
        }

        let signature = self.bindings(target)?;
        let grid = (variant == Variant::General).then(|| {
            self.bind_hidden("grid", SlotValue::Grid, &Type::matrix(Scalar::U32, 2, 4), target)
        });
        self.begin_images(target);
        self.module_variables(target, threads as u32)?;
        let mut arguments = Vec::new();
        for argument in &entry.function.arguments {
            arguments.push(self.argument(
                argument.ty,
                argument.binding.as_ref(),
                argument.name.as_deref(),
                grid.as_ref(),
            )?);
        }
        self.body(&entry.function, arguments, None)?;
        self.visit(self.builder.span)?;
        self.end_images(target);

        let builder = &mut self.builder;
        builder.locals.append(&mut self.kernel_locals);
        let (locals, body) = (mem::take(&mut builder.locals), mem::take(&mut builder.block));
        builder.kernel.functions.push(Function {
            name: entry.name.clone(),
            locals,
            body,
            ..Function::default()
        });
        Ok(signature)
    }

    pub(super) fn bind_hidden(
        &mut self,
        name: &str,
        supply: SlotValue,
        ty: &Rc<Type>,
        target: &Target,
    ) -> Pointer {
        // Vulkan has one block of push constants, which is the kernel's own.
        let kind = if target.format == Format::SpirV {
            BindingKind::Uniform
        } else {
            BindingKind::Immediate
        };
        self.bind(name, kind, supply, ty, false)
    }

    fn bind(
        &mut self,
        name: &str,
        kind: BindingKind,
        supply: SlotValue,
        ty: &Rc<Type>,
        coherent: bool,
    ) -> Pointer {
        let has_vectors =
            matches!(ty.lanes, 2 | 4) && ty.only_scalar.is_some_and(|scalar| scalar.bytes() == 4);
        let binding = Binding {
            kind,
            supply,
            bytes: ty.size,
            runtime_stride: ty.runtime_stride(),
            only_scalar: ty.only_scalar,
            lanes: if has_vectors { ty.lanes } else { 1 },
            coherent,
        };
        let memories = &mut self.builder.kernel.memories;
        memories.push(Memory { name: name.to_owned(), storage: Storage::Binding(binding) });
        Pointer { ty: ty.clone(), address: Address::start_of(MemoryId(memories.len() - 1)) }
    }

    fn bindings(&mut self, target: &Target) -> Result<Signature> {
        let instance = self.instance;
        // A binding is a parameter even if resolving the overrides has dropped it and its type.
        let declared_types = Types::new(instance.declared, &instance.parsed.layouts);
        let mut params = Vec::new();
        for &Resource { variable, span, is_uniform } in &instance.resources {
            self.visit(span)?;
            let name = variable.name.as_deref().unwrap_or_default();
            let kept =
                self.module.global_variables.iter().find(|(_, kept)| kept.name == variable.name);
            if variable.space == AddressSpace::Handle {
                self.globals.extend(kept.map(|(handle, _)| (handle, Item::Handle(params.len()))));
                params.push(self.handle(
                    name,
                    &instance.declared.types[variable.ty].inner,
                    params.len(),
                )?);
                continue;
            }
            let ty = declared_types.get(variable.ty).map_err(|things| self.unsupported(things))?;
            let writable = variable.space.access().contains(StorageAccess::STORE);
            let (kind, public) = match variable.space {
                AddressSpace::Immediate => (BindingKind::Immediate, ParamKind::Value),
                _ if is_uniform => (BindingKind::Uniform, ParamKind::Uniform),
                _ => (BindingKind::Storage { writable }, ParamKind::Buffer),
            };
            let allowed = target.limits.max_immediate_bytes;
            if kind == BindingKind::Immediate && ty.size > allowed {
                return Err(BackendError::over_limit(
                    &format!("the size of `{name}`"),
                    "max_immediate_bytes",
                    ty.size,
                    allowed,
                ));
            }
            let coherent = variable
                .memory_decorations
                .intersects(MemoryDecorations::COHERENT | MemoryDecorations::VOLATILE);
            let pointer = self.bind(name, kind, SlotValue::Argument(params.len()), &ty, coherent);
            self.globals.extend(kept.map(|(handle, _)| (handle, Item::Pointer(pointer))));

            let mut param = Param::new(name, public);
            param.access = if writable { AccessMode::ReadWrite } else { AccessMode::Read };
            (param.bytes, param.scalar) = (Some(ty.size), ty.only_scalar.and_then(public_scalar));
            params.push(param);
        }
        Ok(Signature::new(params))
    }

    /// Declares and initialises the private and workgroup variables that the kernel uses.
    fn module_variables(&mut self, target: &Target, threads: u32) -> Result<()> {
        let module = self.module;
        let used = crate::front::globals_used(
            module,
            &module.entry_points[self.instance.entry_index].function,
        );
        let mut shared_bytes = 0u64;
        for handle in used {
            let variable = &module.global_variables[handle];
            if !matches!(variable.space, AddressSpace::Private | AddressSpace::WorkGroup) {
                continue;
            }
            self.visit(module.global_variables.get_span(handle))?;
            let (name, ty) = (variable.name.as_deref().unwrap_or_default(), self.ty(variable.ty)?);
            let pointer = if variable.space == AddressSpace::Private {
                let initial = variable
                    .init
                    .map_or(Ok(Item::Zeros(ty.clone())), |value| self.constant(value))?;
                let pointer = self.private(name, &ty)?;
                self.store(&pointer, &initial).map(|()| pointer)?
            } else {
                shared_bytes = shared_bytes.saturating_add(ty.size);
                let (what, allowed) = (
                    "the kernel's workgroup memory in bytes",
                    target.limits.max_shared_bytes.min(1 << 30),
                );
                if shared_bytes > allowed {
                    return Err(BackendError::over_limit(
                        what,
                        "max_shared_bytes",
                        shared_bytes,
                        allowed,
                    ));
                }
                self.builder.declare(name, Space::Workgroup, &ty)
            };
            self.globals.insert(handle, Item::Pointer(pointer));
        }
        if shared_bytes > 0 {
            self.clear_workgroup_memory(threads);
        }
        Ok(())
    }

    /// Spreads the clearing over the block's threads.
    fn clear_workgroup_memory(&mut self, threads: u32) {
        let thread = self.local_index();
        for index in 0..self.builder.kernel.memories.len() {
            let Some(variable) = self.builder.kernel.memories[index]
                .variable()
                .filter(|v| v.space == Space::Workgroup)
            else {
                continue;
            };
            let (length, zero) = (variable.length as u32, Value::zero(variable.scalar));
            self.builder.for_each_index(thread, length, threads, |builder, element| {
                let mut address = Address::start_of(MemoryId(index));
                if length > 1 {
                    address.terms.push((element, 1));
                }
                builder.push(Statement::Store { address, values: vec![zero] });
            });
        }
        self.barrier(true, naga::Barrier::WORK_GROUP);
    }

    fn local_id(&mut self, axis: u32) -> Value {
        match self.builder.kernel.block[axis as usize] {
            1 => Value::uint(0),
            size => {
                let id = self.builder.builtin(Builtin::LocalId(axis));
                self.builder.at_most(id, size - 1)
            }
        }
    }

    fn local_index(&mut self) -> Value {
        (0..3).rev().fold(Value::uint(0), |outer, axis| {
            let (id, size) =
                (self.local_id(axis), Value::uint(self.builder.kernel.block[axis as usize]));
            let rows = self.builder.mul(outer, size);
            self.builder.add(rows, id)
        })
    }

    /// One number of the hidden grid: row 0 is the first group of this launch, row 1 the whole count.
    fn grid_number(&mut self, grid: &Pointer, row: u32, axis: u32) -> Value {
        let row = self.builder.part(grid, row);
        let number = self.builder.part(&row, axis);
        self.builder.load_numbers(&number).component(0)
    }

    fn group_id(&mut self, axis: u32, grid: Option<&Pointer>) -> Value {
        let first = grid.map_or(Value::uint(0), |grid| self.grid_number(grid, 0, axis));
        let native = self.builder.builtin(Builtin::GroupId(axis));
        self.builder.add(first, native)
    }

    fn built_in(&mut self, built_in: BuiltIn, grid: Option<&Pointer>) -> Result<Vec<Value>> {
        let axes = [0, 1, 2];
        let single = match built_in {
            BuiltIn::LocalInvocationId => return Ok(axes.map(|axis| self.local_id(axis)).into()),
            BuiltIn::LocalInvocationIndex => return Ok(vec![self.local_index()]),
            BuiltIn::WorkGroupId => return Ok(axes.map(|axis| self.group_id(axis, grid)).into()),
            BuiltIn::WorkGroupSize => return Ok(self.builder.kernel.block.map(Value::uint).into()),
            BuiltIn::GlobalInvocationId => {
                let id = |axis: u32| {
                    let (group, local) = (self.group_id(axis, grid), self.local_id(axis));
                    let first = self
                        .builder
                        .mul(group, Value::uint(self.builder.kernel.block[axis as usize]));
                    self.builder.binary(Op::Add, first, local)
                };
                return Ok(axes.map(id).into());
            }
            BuiltIn::NumWorkGroups => {
                let count = |axis| match grid {
                    Some(grid) => self.grid_number(grid, 1, axis),
                    None => self.builder.builtin(Builtin::GroupCount(axis)),
                };
                return Ok(axes.map(count).into());
            }
            BuiltIn::SubgroupSize => Builtin::SubgroupSize,
            BuiltIn::SubgroupInvocationId => Builtin::SubgroupLane,
            BuiltIn::SubgroupId => Builtin::SubgroupId,
            BuiltIn::NumSubgroups => Builtin::SubgroupCount,
            _ => return Err(self.invalid()),
        };
        Ok(vec![self.builder.builtin(single)])
    }

    /// A built-in argument, or a struct of them.
    fn argument(
        &mut self,
        ty: naga::Handle<naga::Type>,
        binding: Option<&naga::Binding>,
        name: Option<&str>,
        grid: Option<&Pointer>,
    ) -> Result<Item> {
        let module = self.module;
        let item = match (binding, &module.types[ty].inner) {
            (Some(&naga::Binding::BuiltIn(built_in)), _) => {
                Item::Numbers(Numbers::vector(self.built_in(built_in, grid)?))
            }
            (None, TypeInner::Struct { members, .. }) => {
                let members = members.iter().map(|member| {
                    self.argument(member.ty, member.binding.as_ref(), member.name.as_deref(), grid)
                });
                let members: Vec<_> = members.collect::<Result<_>>()?;
                self.compose(self.ty(ty)?, &members)?
            }
            _ => return Err(self.invalid()),
        };
        self.name(&item, name.unwrap_or("id"));
        Ok(item)
    }
}
