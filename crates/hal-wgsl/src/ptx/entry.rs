//! A kernel's parameters and variables.

use std::cmp::Reverse;

use hal_core::ParamKind;
use hal_core::translate::Slot;

use super::memory::Home;
use super::{BANKS, Needs, Writer};
use crate::ir::{Binding, BindingKind, MemoryId, Scalar, Source, Space, Storage, Variable};
use crate::module::Entry;

/// More shared memory than this must be dynamic, and is then sized by the launch.
const STATIC_SHARED_BYTES: u64 = 48 << 10;
const USUAL_PARAMETER_BYTES: u64 = 4096;

fn size(variable: &Variable) -> u64 {
    (variable.length * variable.scalar.bytes()).next_multiple_of(4)
}

/// The more the better for merging accesses, and with the largest first, nothing needs padding.
fn alignment(variable: &Variable) -> u64 {
    1 << size(variable).trailing_zeros().min(4)
}

impl Writer<'_, '_> {
    pub(super) fn entry(mut self) -> (String, Entry) {
        let kernel = self.kernel;
        let name = self.output.names.unique(kernel.name());
        let (mut params, mut slots) = (Vec::new(), Vec::new());
        for (memory, binding) in kernel.bindings() {
            let home = self.bind(memory, binding, &mut params, &mut slots);
            self.homes.push(home);
        }
        self.homes.resize_with(kernel.memories.len(), || Home::Registers(Default::default()));
        self.bind_images(&mut params, &mut slots);
        let bytes = |slot: &Slot| if slot.kind == ParamKind::Value { slot.bytes + 8 } else { 8 };
        if slots.iter().map(bytes).sum::<u64>() > USUAL_PARAMETER_BYTES {
            self.need(Needs::LARGE_PARAMETERS);
        }
        let shared_bytes = kernel.shared_bytes(Scalar::bytes);
        self.declare_variables(shared_bytes > STATIC_SHARED_BYTES);
        self.kernel_body();

        let banks = BANKS.iter().zip(self.registers).filter(|&(_, count)| count > 0);
        let registers: String =
            banks.map(|((ty, stem), count)| format!("    .reg .{ty} {stem}<{count}>;\n")).collect();
        let params: Vec<_> = params.iter().map(|param| format!("\n    .param {param}")).collect();
        let ([x, y, z], Self { variables, code, .. }) = (kernel.block, self);
        let text = format!(
            "\n.visible .entry {name}({}\n)\n.reqntid {x}, {y}, {z}\n{{\n{registers}{variables}\n{code}}}\n",
            params.join(",")
        );
        (text, Entry { name, slots, shared_bytes })
    }

    /// A buffer is its address, and its length if that is not fixed.
    fn bind(
        &mut self,
        memory: MemoryId,
        binding: &Binding,
        params: &mut Vec<String>,
        slots: &mut Vec<Slot>,
    ) -> Home {
        let name = self.output.names.unique(&self.kernel.memory(memory).name);
        if binding.kind == BindingKind::Immediate {
            slots.push(Slot::new(ParamKind::Value, binding.bytes, binding.supply));
            params.push(format!(".align 8 .b8 {name}[{}]", binding.bytes));
            return Home::Parameter(name);
        }
        let is_uniform = binding.kind == BindingKind::Uniform;
        let kind = if is_uniform { ParamKind::Uniform } else { ParamKind::Buffer };
        slots.push(Slot::new(kind, binding.bytes, binding.supply));
        params.push(format!(".u64 {name}"));
        let generic = self.fresh(Scalar::U64, "ld.param.u64", &[&format!("[{name}]")]);
        let base = self.fresh(Scalar::U64, "cvta.to.global.u64", &[&generic]);
        let length = binding.length_slot().map(|slot| {
            slots.push(slot);
            params.push(format!(".u64 {name}length"));
            self.fresh(Scalar::U32, "ld.param.u32", &[&format!("[{name}length]")])
        });
        Home::Buffer { base, length: length.unwrap_or_default() }
    }

    fn declare_variables(&mut self, is_shared_dynamic: bool) {
        let kernel = self.kernel;
        let (mut is_used, mut is_indexed) =
            (vec![false; kernel.memories.len()], vec![false; kernel.memories.len()]);
        kernel.walk(|statement| {
            statement.address().inspect(|address| {
                is_used[address.memory.0] = true;
                is_indexed[address.memory.0] |= !address.terms.is_empty();
            });
        });
        let mut variables: Vec<_> = (kernel.memories.iter().enumerate())
            .filter_map(|(index, memory)| match &memory.storage {
                Storage::Variable(variable) if is_used[index] => {
                    Some((index, &memory.name, variable))
                }
                _ => None,
            })
            .collect();
        variables.sort_by_key(|(.., variable)| Reverse(alignment(variable)));

        let (mut pool, mut pooled_bytes) = (None, 0);
        for (index, name, variable) in variables {
            if variable.space == Space::Private && (!is_indexed[index] || variable.length == 1) {
                continue;
            }
            let name = self.output.names.unique(name);
            let declared = format!(".align {} .b8 {name}[{}]", alignment(variable), size(variable));
            self.homes[index] = match &variable.space {
                Space::Private => {
                    self.variables += &format!("    .local {declared};\n");
                    Home::Array { space: "local", name, offset: 0 }
                }
                Space::Workgroup if is_shared_dynamic => {
                    let name = pool.get_or_insert_with(|| {
                        self.output.declarations +=
                            &format!(".extern .shared .align 16 .b8 {name}[];\n");
                        name
                    });
                    let offset = pooled_bytes;
                    pooled_bytes += size(variable);
                    Home::Array { space: "shared", name: name.clone(), offset }
                }
                Space::Workgroup => {
                    self.variables += &format!("    .shared {declared};\n");
                    Home::Array { space: "shared", name, offset: 0 }
                }
                // `.const` holds only 64 KiB, and serves a warp one address at a time.
                Space::Constant(data) => {
                    let words = data.iter().map(|value| match value.source {
                        Source::Constant(bits) => format!("{bits:#x}"),
                        Source::Result(_) => "0".to_owned(),
                    });
                    let words: Vec<_> = words.collect();
                    let rows: Vec<_> = words.chunks(8).map(|row| row.join(", ")).collect();
                    self.output.declarations += &format!(
                        ".global .b{} {name}[{}] = {{\n    {}\n}};\n",
                        variable.scalar.bits(),
                        variable.length,
                        rows.join(",\n    ")
                    );
                    Home::Array { space: "global.nc", name, offset: 0 }
                }
            };
        }
    }
}
