//! How much room variables take, when they are laid out as the assembler does.

use foldhash::HashSet;

use crate::ir::{Function, FunctionId, Module, Parameter, Space, Symbol, Variable};

/// Variables that are placed one after another, each at its own alignment. Sizes saturate.
#[derive(Default)]
pub(crate) struct Packing {
    /// The offset at which the last variable ends.
    pub(crate) bytes: u64,
}

impl Packing {
    /// Places a variable, and gives its offset.
    pub(crate) fn push(&mut self, variable: &Variable) -> u64 {
        let offset = self.bytes.checked_next_multiple_of(variable.align).unwrap_or(u64::MAX);
        self.bytes = offset.saturating_add(variable.bytes.unwrap_or(0));
        offset
    }
}

/// Where a kernel's parameters lie in its parameter space.
pub(crate) struct ParameterLayout {
    pub(crate) offsets: Vec<u64>,
    pub(crate) bytes: u64,
}

pub(crate) fn parameters(module: &Module, kernel: &Function) -> ParameterLayout {
    let mut packing = Packing::default();
    let mut offsets = Vec::new();
    for parameter in &kernel.inputs {
        if let Parameter::Variable(id) = *parameter {
            offsets.push(packing.push(module.variable(id)));
        }
    }
    ParameterLayout { offsets, bytes: packing.bytes }
}

/// The size of the shared variables that a kernel uses, itself or in the functions that it names.
pub(crate) fn static_shared_bytes(module: &Module, kernel: FunctionId) -> u64 {
    // Without a budget, many kernels over one large call graph would take quadratic time.
    let mut budget = 4096 + 4 * module.function(kernel).references.len();
    let mut packing = Packing::default();
    let mut seen = HashSet::default();
    let mut pending = vec![kernel];
    while let Some(function) = pending.pop() {
        let references = &module.function(module.definition(function)).references;
        for &symbol in references.iter().take(budget) {
            if !seen.insert(symbol) {
                continue;
            }
            match symbol {
                Symbol::Function(id) if module.function(id).is_kernel => {}
                Symbol::Function(callee) => pending.push(callee),
                Symbol::Variable(id) => {
                    let variable = module.variable(id);
                    if variable.space == Space::Shared && !variable.is_dynamic_shared() {
                        packing.push(variable);
                    }
                }
            }
        }
        budget = budget.saturating_sub(references.len());
    }
    packing.bytes
}
