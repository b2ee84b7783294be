//! Writing SPIR-V for Vulkan.

mod declarations;
mod flow;
mod image;
mod matrix;
mod memory;
mod module;
mod ops;
mod subgroup;

use std::collections::BTreeMap;

use foldhash::HashMap;
use hal_core::{Code, Format};
use spirv::{BuiltIn, ExecutionMode, ExecutionModel, FunctionControl, Op, Word};

use self::declarations::Declaration;
use self::module::{MAX_NAME_BYTES, Module, string};
use super::{ANY_ARCHITECTURE, Entry, Output, Unwritable};
use crate::analysis::features::has_fragments;
use crate::analysis::resources::shared_bytes;
use crate::ir::{Function, Kernel, MemoryId, Scalar, Source, Type, Value};

/// Writes one kernel into a module.
struct Writer<'a> {
    module: &'a mut Module,
    kernel: &'a Kernel,
    /// The id of each result, by its number.
    values: Vec<Word>,
    functions: Vec<Word>,
    declarations: HashMap<MemoryId, Declaration>,
    inputs: BTreeMap<BuiltIn, Word>,
    /// The label of the open block. There is none just after a branch.
    label: Option<Word>,
    break_target: Word,
    continue_target: Word,
    unwritable: Option<Unwritable>,
}

pub(super) fn write(kernels: &[Kernel]) -> Result<Output, Unwritable> {
    let mut module = Module::new(kernels.iter().any(has_fragments));
    let mut entries = Vec::new();
    for kernel in kernels {
        let writer = Writer {
            module: &mut module,
            kernel,
            values: vec![0; kernel.value_count()],
            functions: Vec::new(),
            declarations: HashMap::default(),
            inputs: BTreeMap::new(),
            label: None,
            break_target: 0,
            continue_target: 0,
            unwritable: None,
        };
        entries.push(writer.kernel()?);
    }
    Ok(Output {
        code: Code::new(Format::SpirV, module.finish()),
        entries,
        architectures: ANY_ARCHITECTURE,
    })
}

impl Writer<'_> {
    fn kernel(mut self) -> Result<Entry, Unwritable> {
        let kernel = self.kernel;
        self.declare_memories();
        self.declare_images();
        for function in &kernel.functions {
            self.function(function);
        }
        if let Some(unwritable) = self.unwritable {
            return Err(unwritable);
        }
        self.decorate_aliased_views();
        let entry = self.functions.last().copied().unwrap_or(0);
        let name = &kernel.name()[..kernel.name().floor_char_boundary(MAX_NAME_BYTES)];
        let mut entry_point = vec![ExecutionModel::GLCompute as Word, entry];
        entry_point.extend(string(name));
        entry_point.extend(self.inputs.values());
        self.module.entry_points.emit(Op::EntryPoint, &entry_point);
        let [x, y, z] = kernel.block;
        self.module
            .execution_modes
            .emit(Op::ExecutionMode, &[entry, ExecutionMode::LocalSize as Word, x, y, z]);

        let mut slots: Vec<_> = kernel.bindings().map(|(_, binding)| binding.slot()).collect();
        slots.extend(kernel.images().into_iter().map(|(_, image)| image.slot()));
        Ok(Entry { name: name.to_owned(), slots, shared_bytes: shared_bytes(kernel) })
    }

    fn value(&mut self, value: Value) -> Word {
        match value.source {
            Source::Constant(bits) => self.module.splat(value.ty, bits),
            Source::Result(index) => self.values[index as usize],
        }
    }

    fn values(&mut self, values: &[Value]) -> Vec<Word> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    fn define(&mut self, result: Value, id: Word) {
        if let Some(index) = result.index() {
            self.values[index] = id;
        }
    }

    /// Emits an instruction whose result is a value of the IR.
    fn op(&mut self, op: Op, ty: impl Into<Type>, operands: &[Word]) -> Word {
        let ty = self.module.value_type(ty);
        self.module.op(op, ty, operands)
    }

    /// The type of what a function returns: nothing, one scalar, or a struct of several.
    fn result_type(&mut self, scalars: &[Scalar]) -> Word {
        let members: Vec<_> =
            scalars.iter().map(|&scalar| self.module.value_type(scalar)).collect();
        match members[..] {
            [] => self.module.shared_type(Op::TypeVoid, &[]),
            [only] => only,
            _ => self.module.shared_type(Op::TypeStruct, &members),
        }
    }

    fn function(&mut self, function: &Function) {
        let result = self.result_type(&function.results);
        let mut signature = vec![result];
        signature.extend(function.params.iter().map(|param| self.module.value_type(param.ty)));
        let signature = self.module.shared_type(Op::TypeFunction, &signature);
        let id = self.module.op(Op::Function, result, &[FunctionControl::NONE.bits(), signature]);
        self.module.name(id, &function.name);
        self.functions.push(id);
        for &param in &function.params {
            let id = self.op(Op::FunctionParameter, param.ty, &[]);
            self.define(param, id);
        }
        let start = self.module.new_id();
        self.open(start);
        for &local in &function.locals {
            self.declare_local(local);
        }
        self.block(&function.body);
        self.close(Op::Return, &[]);
        self.module.code.emit(Op::FunctionEnd, &[]);
    }
}
