//! Functions, the kernel, and how memory is handed from one to the next.
//!
//! These dialects have no module variables, so a function takes the memory that it uses as
//! parameters. Several results come back through pointers.

use std::collections::BTreeMap;

use hal_core::ParamKind;
use hal_core::translate::{Slot, SlotValue};

use super::{Region, Text, Writer};
use crate::ir::{
    Binding, BindingKind, Function, MemoryId, Scalar, Space, Statement, Storage, Value,
};
use crate::module::Entry;

impl Writer<'_> {
    pub(super) fn kernel(mut self) -> Entry {
        let kernel = self.kernel;
        for (index, memory) in kernel.memories.iter().enumerate() {
            match &memory.storage {
                Storage::Binding(binding) if binding.kind == BindingKind::Immediate => {
                    self.immediate_type(MemoryId(index), binding)
                }
                Storage::Variable(variable) => {
                    let Space::Constant(data) = &variable.space else { continue };
                    let (head, data) = (self.variable(MemoryId(index)), self.list(data));
                    self.line(format!("{head} = {{"));
                    self.indented(|writer| {
                        data.chunks(8).for_each(|row| writer.line(row.join(", ") + ","))
                    });
                    self.line("};\n");
                }
                Storage::Binding(_) | Storage::Image(_) => {}
            }
        }
        let mut slots = Vec::new();
        for (index, function) in kernel.functions.iter().enumerate() {
            self.function = index;
            if self.is_entry() {
                self.entry(function, &mut slots)
            } else {
                self.helper(function)
            }
            self.line("");
        }
        let shared_bytes = kernel.shared_bytes(|scalar| scalar.bytes().max(4));
        Entry { name: self.functions.pop().unwrap_or_default(), slots, shared_bytes }
    }

    fn is_entry(&self) -> bool {
        self.function + 1 == self.kernel.functions.len()
    }

    pub(super) fn is_passed_by_pointer(&self, memory: MemoryId) -> bool {
        let is_captured =
            self.kernel.functions[self.function].captures.binary_search(&memory).is_ok();
        is_captured && !self.is_entry() && self.region(memory) != Region::Constant
    }

    /// The declaration of a variable, without its semicolon.
    fn variable(&mut self, memory: MemoryId) -> String {
        let Some(variable) = self.kernel.memory(memory).variable() else { return String::new() };
        let length =
            if variable.length > 1 { format!("[{}]", variable.length) } else { String::new() };
        format!(
            "{}{} {}{length}",
            self.dialect.variable_in(self.region(memory)),
            self.ty(variable.scalar),
            self.memories[memory.0]
        )
    }

    /// A struct of the scalars that are read, padded to their offsets and to the binding's size.
    fn immediate_type(&mut self, memory: MemoryId, binding: &Binding) {
        let mut members = BTreeMap::new();
        self.kernel.walk(|statement| match statement {
            Statement::Load { results, address } if address.memory == memory => {
                members.extend((0..).zip(results).map(|(lane, result)| {
                    (address.offset + lane * result.ty.bytes(), Some(result.ty))
                }));
            }
            _ => {}
        });
        members.insert(binding.bytes, None);
        self.line("typedef struct {");
        self.indented(|writer| {
            let mut end = 0;
            for (offset, scalar) in members {
                if offset > end {
                    writer.line(format!("uchar gap{end}[{}];", offset - end));
                }
                let Some(scalar) = scalar else { break };
                let ty = writer.stored_type(scalar);
                writer.line(format!("{ty} at{offset};"));
                end = offset + scalar.bytes();
            }
        });
        self.line(format!("}} {}type;\n", self.memories[memory.0]));
    }

    fn pointer_type(&mut self, binding: &Binding) -> String {
        let element = binding.only_scalar.map_or("uchar", |scalar| self.stored_type(scalar));
        format!("{}{element}*", self.qualifiers(binding))
    }

    /// The parameters through which a function gets a memory, each with the argument for it here.
    fn handover(&mut self, memory: MemoryId) -> Vec<(String, String)> {
        let name = self.memories[memory.0].clone();
        match &self.kernel.memory(memory).storage {
            Storage::Binding(binding) if binding.kind == BindingKind::Immediate => {
                vec![(format!("const {name}type {name}"), name)]
            }
            Storage::Binding(binding) => {
                let length = binding
                    .runtime_stride
                    .map(|_| (format!("const uint {name}length"), format!("{name}length")));
                [(format!("{} {name}", self.pointer_type(binding)), name)]
                    .into_iter()
                    .chain(length)
                    .collect()
            }
            Storage::Image(image) => {
                let params = self.dialect.image_params(image, &name, self.needs).into_iter();
                params.map(|(ty, name, _)| (format!("{ty} {name}"), name)).collect()
            }
            Storage::Variable(_) if self.region(memory) == Region::Constant => Vec::new(),
            Storage::Variable(variable) => {
                let param = format!(
                    "{}{}* {name}",
                    self.dialect.pointer_to(self.region(memory)),
                    self.ty(variable.scalar)
                );
                let is_pointer = variable.length > 1 || self.is_passed_by_pointer(memory);
                vec![(param, if is_pointer { name } else { format!("&{name}") })]
            }
        }
    }

    fn signature(&mut self, head: &str, params: &[String]) {
        const MAX_LINE: usize = 100;

        let name = self.functions[self.function].clone();
        let joined = if params.is_empty() { "void".to_owned() } else { params.join(", ") };
        if head.len() + name.len() + joined.len() <= MAX_LINE {
            return self.line(format!("{head} {name}({joined}) {{"));
        }
        self.line(format!("{head} {name}(\n    {}\n) {{", params.join(",\n    ")));
    }

    fn body(&mut self, function: &Function, variables: impl Iterator<Item = MemoryId>) {
        for variable in variables {
            let declaration = self.variable(variable);
            self.line(declaration + ";");
        }
        self.outermost_block(&function.body);
    }

    fn helper(&mut self, function: &Function) {
        let mut params: Vec<_> = function
            .params
            .iter()
            .map(|&param| format!("const {} {}", self.ty(param.ty), self.name(param)))
            .collect();
        params.extend(
            function
                .captures
                .iter()
                .flat_map(|&memory| self.handover(memory))
                .map(|(param, _)| param)
                .collect::<Vec<_>>(),
        );
        let result = match function.results[..] {
            [only] => self.ty(only),
            ref others => {
                params.extend(
                    others
                        .iter()
                        .enumerate()
                        .map(|(index, &scalar)| format!("{}* result{index}", self.ty(scalar))),
                );
                "void"
            }
        };
        self.signature(&format!("{}{result}", self.dialect.function_prefix()), &params);
        self.indented(|writer| writer.body(function, function.locals.iter().copied()));
        self.line("}");
    }

    /// A buffer comes with its length, and where views cannot be passed, as its whole allocation and
    /// an offset.
    fn entry(&mut self, function: &Function, slots: &mut Vec<Slot>) {
        let (mut params, mut preamble) = (Vec::new(), Vec::new());
        for (memory, binding) in self.kernel.bindings() {
            let name = self.memories[memory.0].clone();
            if binding.kind == BindingKind::Immediate {
                slots.push(Slot::new(ParamKind::Value, binding.bytes, binding.supply));
                params.push(format!("const {name}type {name}"));
                continue;
            }
            let kind = if binding.kind == BindingKind::Uniform {
                ParamKind::Uniform
            } else {
                ParamKind::Buffer
            };
            // On a written buffer, `restrict` would let accesses move across a barrier.
            let is_unchanging =
                binding.kind != BindingKind::Storage { writable: true } && !self.kernel.may_overlap;
            let restrict = if is_unchanging { " __restrict" } else { "" };
            let mut group = format!("{}{restrict} {name}", self.pointer_type(binding));
            if let Some(param) = binding.param().filter(|_| !self.dialect.takes_views()) {
                slots.push(Slot::new(kind, binding.bytes, SlotValue::Allocation(param)));
                slots.push(Slot::new(ParamKind::Value, 8, SlotValue::Offset(param)));
                group += &format!(", const ulong {name}offset");
                preamble.push(match binding.only_scalar.map_or(1, Scalar::bytes) {
                    1 => format!("{name} += {name}offset;"),
                    unit => format!("{name} += {name}offset / {unit};"),
                });
            } else {
                slots.push(Slot::new(kind, binding.bytes, binding.supply));
            }
            if let Some(slot) = binding.length_slot() {
                slots.push(slot);
                group += &format!(", const ulong {name}count");
                preamble.push(format!("const uint {name}length = (uint){name}count;"));
            }
            params.push(group);
        }
        for (memory, image) in self.kernel.images() {
            for (ty, name, kind) in
                self.dialect.image_params(image, &self.memories[memory.0], self.needs)
            {
                slots.push(Slot::new(kind, 0, image.supply));
                params.push(format!("{ty} {name}"));
            }
        }
        self.line(self.dialect.kernel_prefix(self.kernel.block));
        self.signature("void", &params);
        self.indented(|writer| {
            preamble.iter().for_each(|line| writer.line(line));
            let shared: Vec<_> = function
                .captures
                .iter()
                .copied()
                .filter(|&memory| writer.region(memory) == Region::Workgroup)
                .collect();
            writer.body(function, shared.into_iter().chain(function.locals.iter().copied()));
        });
        self.line("}");
    }

    pub(super) fn call(&mut self, results: &[Value], function: usize, arguments: &[Value]) {
        let mut arguments = self.list(arguments);
        for &memory in &self.kernel.functions[function].captures {
            arguments.extend(self.handover(memory).into_iter().map(|(_, argument)| argument));
        }
        self.settle();
        if let [only] = *results {
            return self.declare(
                only,
                Text::tight(format!("{}({})", self.functions[function], arguments.join(", "))),
            );
        }
        for &result in results {
            let (ty, name) = (self.ty(result.ty), self.name(result));
            self.line(format!("{ty} {name};"));
            arguments.push(format!("&{name}"));
        }
        self.line(format!("{}({});", self.functions[function], arguments.join(", ")));
    }
}
