//! The entry point: its bindings and module variables.

use std::mem;
use std::rc::Rc;

use hal_core::translate::{SlotValue, Variant};
use hal_core::{AccessMode, BackendError, Param, ParamKind, Result, Signature};
use hal_ir::{Binding, BindingKind, Emit, Function, Scalar, Scope, Space, Storage, Term, Value};
use naga::{AddressSpace, MemoryDecorations, StorageAccess};

use super::Lowering;
use super::ids::HiddenGrid;
use super::item::{Item, Pointer};
use super::path::Path;
use crate::front::Resource;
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
    pub(super) fn entry_point(&mut self, variant: Variant) -> Result<Signature> {
        let entry = &self.module.entry_points[self.instance.entry_index];
        self.builder.kernel.block = entry.workgroup_size;
        self.builder.kernel.may_overlap = variant != Variant::Fast;
        let threads =
            hal_core::numeric::checked_dim_product_u64(entry.workgroup_size).unwrap_or(u64::MAX);
        let allowed = self.limits.max_block_threads.into();
        if threads > allowed {
            return Err(BackendError::over_limit(
                "the number of threads in the block",
                "max_block_threads",
                threads,
                allowed,
            ));
        }

        let mut signature = self.bindings()?;
        let counts = (variant == Variant::Indirect).then(|| self.bind_counts(&mut signature));
        let grid = (variant != Variant::Fast).then(|| {
            let hidden =
                self.bind_hidden("grid", SlotValue::Grid, &Type::matrix(Scalar::U32, 2, 4));
            HiddenGrid { hidden, counts }
        });
        if variant != Variant::Fast && self.builder.target.rounds_lengths {
            self.bind_sizes(signature.params.len());
        }
        self.begin_images();
        if let Some(grid @ HiddenGrid { counts: Some(_), .. }) = &grid {
            self.end_surplus_groups(grid);
        }
        self.module_variables(threads as u32)?;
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
        self.visit(naga::Span::UNDEFINED)?;
        self.end_images();

        let builder = &mut self.builder;
        builder.locals.append(&mut self.kernel_locals);
        let locals = builder.locals.drain(..).collect();
        let body = mem::take(&mut builder.block);
        builder.kernel.functions.push(Function {
            name: entry.name.clone(),
            locals,
            body,
            ..Function::default()
        });
        Ok(signature)
    }

    pub(super) fn bind_hidden(&mut self, name: &str, supply: SlotValue, ty: &Rc<Type>) -> Pointer {
        let is_immediate = self.builder.target.has_many_immediates;
        let kind = if is_immediate { BindingKind::Immediate } else { BindingKind::Uniform };
        self.bind(name, kind, supply, ty, false)
    }

    fn bind_sizes(&mut self, params: usize) {
        if self.builder.kernel.bindings().any(|(_, binding)| binding.runtime_stride.is_some()) {
            let rows = Type::matrix(Scalar::U32, params.div_ceil(4), 4);
            self.builder.sizes =
                Some(self.bind_hidden("sizes", SlotValue::Sizes, &rows).address.memory);
        }
    }

    /// The last parameter of the indirect variant.
    fn bind_counts(&mut self, signature: &mut Signature) -> Pointer {
        let (supply, ty) =
            (SlotValue::Argument(signature.params.len()), Type::vector(Scalar::U32, 3));
        let param = signature.params.push_mut(Param::new("counts", ParamKind::Buffer));
        (param.access, param.bytes) = (AccessMode::Read, Some(ty.size));
        self.bind("counts", BindingKind::Storage { writable: false }, supply, &ty, false)
    }

    fn bind(
        &mut self,
        name: &str,
        kind: BindingKind,
        supply: SlotValue,
        ty: &Rc<Type>,
        coherent: bool,
    ) -> Pointer {
        let binding = Binding {
            kind,
            supply,
            bytes: ty.size,
            runtime_stride: ty.runtime_stride(),
            element: ty.element(),
            coherent,
        };
        let memory = self.builder.kernel.add_memory(name, Storage::Binding(binding));
        Pointer { ty: ty.clone(), address: Path::at(memory, 0) }
    }

    fn bindings(&mut self) -> Result<Signature> {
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
            let allowed = self.limits.max_immediate_bytes;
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
            param.bytes = Some(ty.size);
            param.scalar = ty.only_scalar.and_then(public_scalar);
            param.stride = ty.stride();
            param.padded_vec3 = ty.is_padded_vec3();
            params.push(param);
        }
        Ok(Signature::new(params))
    }

    /// Declares and initialises the private and workgroup variables that the kernel uses.
    fn module_variables(&mut self, threads: u32) -> Result<()> {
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
                self.initialized(name, &ty, &initial)?
            } else {
                shared_bytes = shared_bytes.saturating_add(ty.size);
                let (what, allowed) = (
                    "the kernel's workgroup memory in bytes",
                    self.limits.max_shared_bytes.min(1 << 30),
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
        let shared = self.builder.kernel.memories().filter(|(_, memory)| memory.is_workgroup());
        let shared: Vec<_> =
            shared.filter_map(|(id, it)| Some((id, it.variable()?.clone()))).collect();
        for (memory, variable) in shared {
            let lanes = u64::from(variable.element.components());
            let length = variable.length as u32;
            self.builder.for_each_index(thread, length, threads, lanes, |builder, index| {
                let mut path = Path::at(memory, 0);
                if length > 1 {
                    path.terms.push(Term { index, stride: lanes });
                }
                let zeros =
                    builder.construct(&vec![Value::zero(variable.scalar()); lanes as usize]);
                builder.store_at(path, zeros);
            });
        }
        self.barrier(Scope::Workgroup, naga::Barrier::WORK_GROUP);
    }
}
