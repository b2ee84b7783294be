//! Writing SPIR-V for Vulkan.

mod flow;
mod image;
mod memory;
mod module;
mod ops;

use std::collections::{BTreeMap, HashMap};

use hal_core::translate::Slot;
use hal_core::{Code, Format, ParamKind};
use spirv::{BuiltIn, ExecutionMode, ExecutionModel, FunctionControl, Op, Word};

use self::memory::Declared;
use self::module::{MAX_NAME_BYTES, Module, string};
use crate::ir::{Binding, BindingKind, Function, Kernel, MemoryId, Scalar, Value};
use crate::module::Entry;

/// Writes one kernel into a module.
struct Writer<'a> {
    module: &'a mut Module,
    kernel: &'a Kernel,
    values: Vec<Word>,
    functions: Vec<Word>,
    memories: HashMap<MemoryId, Declared>,
    inputs: BTreeMap<BuiltIn, Word>,
    /// The open block; zero after a branch.
    label: Word,
    break_target: Word,
    continue_target: Word,
}

pub(crate) fn write(kernels: &[Kernel]) -> (Code, Vec<Entry>) {
    let mut module = Module::new();
    let write_kernel = |kernel: &Kernel| {
        let writer = Writer {
            module: &mut module,
            kernel,
            values: vec![0; kernel.value_names.len()],
            functions: Vec::new(),
            memories: HashMap::new(),
            inputs: BTreeMap::new(),
            label: 0,
            break_target: 0,
            continue_target: 0,
        };
        writer.kernel()
    };
    let entries = kernels.iter().map(write_kernel).collect();
    (Code::new(Format::SpirV, module.finish()), entries)
}

fn slot(binding: &Binding) -> Slot {
    let kind = match binding.kind {
        BindingKind::Storage { .. } => ParamKind::Buffer,
        BindingKind::Uniform => ParamKind::Uniform,
        BindingKind::Immediate => ParamKind::Value,
    };
    Slot::new(kind, binding.bytes, binding.supply)
}

impl Writer<'_> {
    fn kernel(mut self) -> Entry {
        let kernel = self.kernel;
        self.declare_memories();
        self.declare_images();
        kernel.functions.iter().for_each(|function| self.function(function));
        let entry = self.functions.last().copied().unwrap_or(0);
        let name = &kernel.name()[..kernel.name().floor_char_boundary(MAX_NAME_BYTES)];
        let inputs = self.inputs.into_values().collect();
        self.module.entry_points.emit(
            Op::EntryPoint,
            &[vec![ExecutionModel::GLCompute as Word, entry], string(name), inputs].concat(),
        );
        let [x, y, z] = kernel.block;
        self.module
            .execution_modes
            .emit(Op::ExecutionMode, &[entry, ExecutionMode::LocalSize as Word, x, y, z]);
        let slots = kernel.bindings().map(|(_, binding)| slot(binding));
        let slots = slots.chain(kernel.images().map(|(_, image)| image.slot())).collect();
        Entry { name: name.to_owned(), slots, shared_bytes: kernel.shared_bytes(Scalar::bytes) }
    }

    fn value(&mut self, value: Value) -> Word {
        value.index().map_or_else(|| self.module.constant(value), |index| self.values[index])
    }

    fn values(&mut self, values: &[Value]) -> Vec<Word> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    fn define(&mut self, result: Value, id: Word) {
        result.index().into_iter().for_each(|index| self.values[index] = id);
    }

    /// An instruction whose result is a scalar.
    fn op(&mut self, op: Op, scalar: Scalar, operands: &[Word]) -> Word {
        let ty = self.module.scalar(scalar);
        self.module.op(op, ty, operands)
    }

    /// Nothing, one scalar, or a struct of several.
    fn result_type(&mut self, scalars: &[Scalar]) -> Word {
        match scalars.iter().map(|&scalar| self.module.scalar(scalar)).collect::<Vec<_>>()[..] {
            [] => self.module.ty(Op::TypeVoid, &[]),
            [only] => only,
            ref several => self.module.ty(Op::TypeStruct, several),
        }
    }

    /// Defines results from a scalar or from the parts of a composite.
    fn unpack(&mut self, results: &[Value], whole: Word) {
        for (index, &result) in (0..).zip(results) {
            let id = if results.len() == 1 {
                whole
            } else {
                self.op(Op::CompositeExtract, result.ty, &[whole, index])
            };
            self.define(result, id);
        }
    }

    fn function(&mut self, function: &Function) {
        let result = self.result_type(&function.results);
        let params = function.params.iter().map(|param| self.module.scalar(param.ty));
        let signature: Vec<_> = [result].into_iter().chain(params).collect();
        let signature = self.module.ty(Op::TypeFunction, &signature);
        let id = self.module.op(Op::Function, result, &[FunctionControl::NONE.bits(), signature]);
        self.module.name(id, &function.name);
        self.functions.push(id);
        for &param in &function.params {
            let id = self.op(Op::FunctionParameter, param.ty, &[]);
            self.define(param, id);
        }
        let start = self.module.id();
        self.open(start);
        function.locals.iter().for_each(|&local| self.declare_local(local));
        self.block(&function.body);
        self.close(Op::Return, &[]);
        self.module.code.emit(Op::FunctionEnd, &[]);
    }
}
