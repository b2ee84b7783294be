//! Where variables live, and the addresses that kernels know them by.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use hal_core::{BackendError, ErrorKind, Result};
use hal_ptx_ir::finding::quoted;
use hal_ptx_ir::ir::{
    Class, FunctionId, Linkage, Module, Opcode, Operand, Space, Symbol, VariableId,
};

use crate::memory::{Allocation, Bytes, Heap};

/// A kernel's parameters lie among the local addresses, from here on, as `ld.param` reads both.
pub(crate) const PARAMETERS: u64 = 1 << 31;
pub(crate) const SHARED_ADDRESSES: u64 = 1 << 31;
pub(crate) const FUNCTIONS: u64 = 4 << 32;

/// The generic address of a space's address 0.
pub(crate) const fn window(space: Space) -> u64 {
    match space {
        Space::Generic | Space::Global => 0,
        Space::Local | Space::Param => 1 << 32,
        // Cutting a generic address to 32 bits must not make it a shared one.
        Space::Shared | Space::SharedCluster => (2 << 32) + SHARED_ADDRESSES,
        Space::Const => 3 << 32,
    }
}

/// One variable in a [`Bank`].
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub(crate) offset: u64,
    /// `None` for the shared memory that the launch sizes. It comes after all the rest.
    pub(crate) bytes: Option<u64>,
    /// `None` for what the driver reserves.
    pub(crate) variable: Option<VariableId>,
}

/// The shared or the constant variables. Each has addresses of its own, far from the next one's.
/// The addresses from 0 reach all of them, as code that counts on its one array being there expects.
#[derive(Default)]
pub(crate) struct Bank {
    pub(crate) extents: Vec<Extent>,
    pub(crate) fixed_bytes: u64,
    addresses: HashMap<Option<VariableId>, u64>,
    dynamic: Option<u64>,
}

impl Bank {
    pub(crate) const SPACING_BITS: u32 = 20;
    const MOST_EXTENTS: usize = 2000;

    /// Places a variable, unless it has a place, and gives its address.
    pub(crate) fn place(&mut self, id: Option<VariableId>, bytes: Option<u64>) -> u64 {
        let known = self.dynamic.filter(|_| bytes.is_none());
        if let Some(address) = known.or_else(|| self.addresses.get(&id).copied()) {
            return address;
        }
        let offset = self.fixed_bytes.next_multiple_of(16);
        self.fixed_bytes = bytes.map_or(self.fixed_bytes, |bytes| offset + bytes.min(1 << 32));
        let mut address = offset;
        if self.extents.len() < Self::MOST_EXTENTS || bytes.is_none() {
            self.extents.push(Extent { offset, bytes, variable: id });
            address = (self.extents.len() as u64) << Self::SPACING_BITS;
        }
        self.dynamic = self.dynamic.or(bytes.is_none().then_some(address));
        self.addresses.insert(id, address);
        address
    }

    /// The offset and the size of what the `index`th stretch of addresses reaches, of `total` bytes.
    #[inline(always)]
    pub(crate) fn window(&self, index: usize, total: u64) -> Option<(u64, u64)> {
        let Some(index) = index.checked_sub(1) else { return Some((0, total)) };
        let (extent, dynamic) = (self.extents.get(index)?, self.dynamic_offset().min(total));
        Some(extent.bytes.map_or((dynamic, total - dynamic), |bytes| (extent.offset, bytes)))
    }

    pub(crate) fn dynamic_offset(&self) -> u64 {
        self.fixed_bytes.next_multiple_of(16)
    }
}

/// A module's global and constant variables.
pub(crate) struct Statics {
    pub(crate) constants: Bank,
    pub(crate) constant_bytes: Bytes,
    globals: HashMap<VariableId, Arc<Allocation>>,
    /// The functions whose address is taken anywhere, and so what an indirect call may reach.
    pub(crate) pointed_to: Vec<FunctionId>,
}

impl Statics {
    pub(crate) fn new(module: &Module, heap: &Arc<Heap>) -> Result<Self> {
        if module.address_bits == Some(32) {
            let message = "it has 32-bit addresses; compile it for 64";
            return Err(BackendError::new(ErrorKind::Unsupported, message));
        }
        let defined = (0..).map(VariableId).zip(&module.variables).filter(|(_, variable)| {
            variable.linkage != Linkage::Extern && variable.ty.class() != Class::Opaque
        });
        let (mut constants, mut globals) = (Bank::default(), HashMap::default());
        for (id, variable) in defined.clone() {
            match (variable.space, variable.bytes) {
                (Space::Const, Some(_)) => _ = constants.place(Some(id), variable.bytes),
                (Space::Global, Some(len)) => {
                    let (bytes, name) = (Bytes::zeroed(len, 16)?, quoted(&variable.name));
                    globals.insert(id, heap.allocate(bytes, len, Some(name), false)?);
                }
                _ => {}
            }
        }
        let constant_bytes = Bytes::zeroed(constants.fixed_bytes, 16)?;
        let statics = Self { constants, constant_bytes, globals, pointed_to: pointed_to(module) };
        defined.for_each(|(id, _)| statics.initialise(module, id));
        Ok(statics)
    }

    /// In its own space. `None` if the module does not define it.
    pub(crate) fn address(&self, id: VariableId) -> Option<u64> {
        let global = self.globals.get(&id).map(|allocation| allocation.address);
        global.or_else(|| self.constants.addresses.get(&Some(id)).copied())
    }

    fn initialise(&self, module: &Module, id: VariableId) {
        let variable = module.variable(id);
        let host = match (self.globals.get(&id), self.constants.addresses.get(&Some(id))) {
            (Some(allocation), _) => allocation.bytes.host(),
            (_, Some(&address)) => {
                let extent = (address >> Bank::SPACING_BITS).checked_sub(1);
                let offset =
                    extent.map_or(address, |at| self.constants.extents[at as usize].offset);
                self.constant_bytes.host().wrapping_add(offset as usize)
            }
            _ => return,
        };
        // SAFETY: these are the variable's own bytes, and no kernel of the module has run yet.
        let bytes =
            unsafe { std::slice::from_raw_parts_mut(host, variable.bytes.unwrap_or(0) as usize) };
        let mut write = |offset: u64, data: &[u8]| {
            bytes.iter_mut().skip(offset as usize).zip(data).for_each(|(to, from)| *to = *from)
        };
        variable.initializer.runs.iter().for_each(|(offset, data)| write(*offset, data));
        for stored in &variable.initializer.addresses {
            let address = match stored.symbol {
                Symbol::Function(id) => function_address(module, id),
                Symbol::Variable(id) => self.address(id).map_or(0, |address| {
                    address + if stored.is_generic { window(module.variable(id).space) } else { 0 }
                }),
            };
            let word = address.wrapping_add_signed(stored.addend).unbounded_shr(stored.shift);
            write(stored.offset, &word.to_le_bytes()[..variable.ty.bytes().min(8) as usize]);
        }
    }
}

pub(crate) fn function_address(module: &Module, id: FunctionId) -> u64 {
    FUNCTIONS + u64::from(module.definition(id).0)
}

fn pointed_to(module: &Module) -> Vec<FunctionId> {
    let stored = module.variables.iter().flat_map(|variable| &variable.initializer.addresses);
    let stored = stored.filter_map(|stored| match stored.symbol {
        Symbol::Function(id) => Some(id),
        Symbol::Variable(_) => None,
    });
    let moved = module.functions.iter().flat_map(|function| {
        let instructions = function.instructions.iter();
        let others = instructions.filter(|it| module.form(it).opcode != Opcode::Call);
        others.flat_map(|instruction| function.operands_of(instruction))
    });
    let moved = moved.filter_map(|operand| match *operand {
        Operand::Function(id) => Some(id),
        _ => None,
    });
    let mut seen = HashSet::default();
    let definitions = stored.chain(moved).map(|id| module.definition(id));
    definitions.filter(|&id| !module.function(id).is_kernel && seen.insert(id)).collect()
}
