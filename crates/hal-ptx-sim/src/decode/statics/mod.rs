//! Where variables live, and the addresses by which kernels know them.

mod address_map;
mod bank;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use hal_core::{BackendError, ErrorKind, Result};
use hal_ptx_ir::finding::quoted;
use hal_ptx_ir::ir::{
    Class, FunctionId, Linkage, Module, Opcode, Operand, Space, StoredAddress, Symbol, Variable,
    VariableId,
};

pub(crate) use self::address_map::{
    FUNCTIONS, PARAMETERS, SHARED_ADDRESSES, function_address, is_in_window, split_rank, window,
    with_rank,
};
pub(crate) use self::bank::{Bank, Placement};
use crate::memory::{Allocation, Bytes, Heap};

/// A module's global and constant variables, which live as long as it is loaded.
pub(crate) struct Statics {
    pub(crate) constants: Bank,
    pub(crate) constant_bytes: Bytes,
    globals: HashMap<VariableId, Arc<Allocation>>,
    /// The device functions whose address is taken anywhere. An indirect call reaches no other.
    pub(crate) address_taken: Vec<FunctionId>,
}

impl Statics {
    /// Allocates the variables that the module defines, and gives them their initial values.
    pub(crate) fn new(module: &Module, heap: &Arc<Heap>) -> Result<Self> {
        if module.address_bits == Some(32) {
            let message = "it has 32-bit addresses; compile it for 64";
            return Err(BackendError::new(ErrorKind::Unsupported, message));
        }
        let mut constants = Bank::default();
        let mut globals = HashMap::default();
        for (id, variable) in defined_variables(module) {
            let Some(len) = variable.bytes else { continue };
            if variable.space == Space::Const {
                constants.place(Some(id), Some(len), variable.align);
            } else if variable.space == Space::Global {
                let name = Some(quoted(&variable.name));
                globals.insert(id, heap.allocate(Bytes::zeroed(len, 16)?, len, name, false)?);
            }
        }
        let constant_bytes = Bytes::zeroed(constants.fixed_bytes, 16)?;
        let address_taken = address_taken_functions(module);
        let statics = Self { constants, constant_bytes, globals, address_taken };
        // An initial value may be the address of any variable, so all are placed first.
        for (id, _) in defined_variables(module) {
            statics.initialise(module, id);
        }
        Ok(statics)
    }

    /// A variable's address in its own state space, or `None` if the module does not define it.
    pub(crate) fn address(&self, id: VariableId) -> Option<u64> {
        match self.globals.get(&id) {
            Some(allocation) => Some(allocation.address),
            None => self.constants.address(id),
        }
    }

    fn initialise(&self, module: &Module, id: VariableId) {
        let variable = module.variable(id);
        let start = if let Some(allocation) = self.globals.get(&id) {
            allocation.bytes.host()
        } else if let Some(offset) = self.constants.offset(id) {
            self.constant_bytes.host().wrapping_add(offset as usize)
        } else {
            return;
        };
        let len = variable.bytes.unwrap_or(0) as usize;
        // SAFETY: these are the variable's own bytes, and no kernel of the module has run yet.
        let bytes = unsafe { std::slice::from_raw_parts_mut(start, len) };
        let mut write = |offset: u64, data: &[u8]| {
            for (to, from) in bytes.iter_mut().skip(offset as usize).zip(data) {
                *to = *from;
            }
        };
        for (offset, data) in &variable.initializer.runs {
            write(*offset, data);
        }
        let width = variable.ty.bytes().min(8) as usize;
        for stored in &variable.initializer.addresses {
            write(stored.offset, &self.relocate(module, stored).to_le_bytes()[..width]);
        }
    }

    /// The value of an address in an initializer. A variable that is not defined is at address 0.
    fn relocate(&self, module: &Module, stored: &StoredAddress) -> u64 {
        let address = match stored.symbol {
            Symbol::Function(id) => function_address(module, id),
            Symbol::Variable(id) => match self.address(id) {
                Some(address) if stored.is_generic => address + window(module.variable(id).space),
                Some(address) => address,
                None => 0,
            },
        };
        address.wrapping_add_signed(stored.addend).unbounded_shr(stored.shift)
    }
}

/// The variables that are neither `.extern` nor textures, samplers or surfaces.
fn defined_variables(module: &Module) -> impl Iterator<Item = (VariableId, &Variable)> {
    (0..).map(VariableId).zip(&module.variables).filter(|(_, variable)| {
        variable.linkage != Linkage::Extern && variable.ty.class() != Class::Opaque
    })
}

/// The device functions that an initializer has, or that an instruction other than `call` names.
fn address_taken_functions(module: &Module) -> Vec<FunctionId> {
    let mut functions = Vec::new();
    let mut seen = HashSet::default();
    let mut add = |id| {
        let id = module.definition(id);
        if !module.function(id).is_kernel && seen.insert(id) {
            functions.push(id);
        }
    };
    for stored in module.variables.iter().flat_map(|variable| &variable.initializer.addresses) {
        if let Symbol::Function(id) = stored.symbol {
            add(id);
        }
    }
    for function in &module.functions {
        let instructions = function.instructions.iter();
        let not_calls = instructions.filter(|it| module.form(it).opcode != Opcode::Call);
        for operand in not_calls.flat_map(|instruction| function.operands_of(instruction)) {
            if let Operand::Function(id) = *operand {
                add(id);
            }
        }
    }
    functions
}
