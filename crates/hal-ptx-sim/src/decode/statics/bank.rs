//! The layout of shared or constant variables.

use foldhash::HashMap;
use hal_ptx_ir::ir::{Module, Opcode, VariableId};
use hal_ptx_ir::semantics::matrix::DescriptorSpace;

use super::address_map::RANK_SHIFT;

/// Each variable starts at a multiple of the size of the widest access.
const ALIGN: u64 = 16;

/// This many windows fit in the addresses of shared memory. Later variables have none of their own.
const MAX_EXTENTS: usize = 2000;
const MAX_EXTENTS_WITH_RANKS: usize = (1 << (RANK_SHIFT - Bank::SPACING_BITS)) - 2;

/// What one window of a [`Bank`] shows.
#[derive(Clone, Copy)]
pub(crate) struct Placement {
    pub(crate) address: u64,
    /// Where its bytes start in the bank.
    pub(crate) offset: u64,
    pub(crate) bytes: u64,
}

/// The bytes of one variable in a [`Bank`].
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    address: u64,
    pub(crate) offset: u64,
    /// This is `None` for the shared memory that the launch sizes, which comes after all the rest.
    pub(crate) bytes: Option<u64>,
    /// This is `None` for the shared memory that the driver reserves.
    pub(crate) variable: Option<VariableId>,
}

/// The shared variables of a kernel, or the constant variables of a module.
///
/// Their bytes are packed, but their addresses are far apart: the Nth variable is seen through a
/// window at `N << SPACING_BITS`, so that running off its end is a fault. The window at address 0
/// shows the whole bank, for code that counts on its one array being there.
///
/// A matrix descriptor keeps only the low bits of an address. In a module that has any, each variable lies
/// so far into its window that those bits still tell it from the others.
#[derive(Default)]
pub(crate) struct Bank {
    /// The variable in each window after the first.
    pub(crate) extents: Vec<Extent>,
    /// The size of the variables whose size is known before the launch.
    pub(crate) fixed_bytes: u64,
    addresses: HashMap<Option<VariableId>, u64>,
    /// The one address that all the `.extern .shared` arrays have.
    dynamic_address: Option<u64>,
    /// Whether an address can name another block of the cluster.
    pub(crate) has_ranks: bool,
    descriptors: Option<DescriptorSpace>,
}

impl Bank {
    pub(crate) const SPACING_BITS: u32 = 20;

    pub(crate) fn for_shared_memory(module: &Module) -> Self {
        let has_multicast = module.forms.iter().any(|form| form.mnemonic.contains("multicast"));
        Self {
            has_ranks: has_multicast || module.has_opcode(Opcode::Mapa),
            descriptors: module.has_opcode(Opcode::WgmmaMma).then(DescriptorSpace::default),
            ..Self::default()
        }
    }

    /// Gives a variable's address, after placing it if this is its first use.
    ///
    /// `variable` and `bytes` mean what they do in an [`Extent`].
    pub(crate) fn place(
        &mut self,
        variable: Option<VariableId>,
        bytes: Option<u64>,
        align: u64,
    ) -> u64 {
        let is_dynamic = bytes.is_none();
        if is_dynamic && let Some(address) = self.dynamic_address {
            return address;
        }
        if let Some(&address) = self.addresses.get(&variable) {
            return address;
        }
        let offset = self.fixed_bytes.next_multiple_of(ALIGN);
        if let Some(bytes) = bytes {
            // A larger size is refused anyway. Capping it keeps the sum from overflowing.
            self.fixed_bytes = offset + bytes.min(1 << 32);
        }
        let max_extents = if self.has_ranks { MAX_EXTENTS_WITH_RANKS } else { MAX_EXTENTS };
        let address = if is_dynamic || self.extents.len() < max_extents {
            let low_bits = bytes
                .zip(self.descriptors.as_mut())
                .map_or(0, |(bytes, it)| it.place(bytes, align));
            let address = ((self.extents.len() as u64 + 1) << Self::SPACING_BITS) + low_bits;
            self.extents.push(Extent { address, offset, bytes, variable });
            address
        } else {
            offset
        };
        if is_dynamic {
            self.dynamic_address = Some(address);
        }
        self.addresses.insert(variable, address);
        address
    }

    /// The address of a variable that has been placed.
    pub(super) fn address(&self, variable: VariableId) -> Option<u64> {
        self.addresses.get(&Some(variable)).copied()
    }

    /// Where the bytes of a variable that has been placed start in the bank.
    pub(super) fn offset(&self, variable: VariableId) -> Option<u64> {
        let address = self.address(variable)?;
        match (address >> Self::SPACING_BITS).checked_sub(1) {
            Some(index) => Some(self.extents[index as usize].offset),
            None => Some(address),
        }
    }

    /// What the window with this index shows, in a bank of `total_bytes`.
    #[inline(always)]
    pub(crate) fn window(&self, index: usize, total_bytes: u64) -> Option<Placement> {
        let Some(index) = index.checked_sub(1) else {
            return Some(Placement { address: 0, offset: 0, bytes: total_bytes });
        };
        let &Extent { address, offset, bytes, .. } = self.extents.get(index)?;
        if let Some(bytes) = bytes {
            return Some(Placement { address, offset, bytes });
        }
        let offset = self.dynamic_offset().min(total_bytes);
        Some(Placement { address, offset, bytes: total_bytes - offset })
    }

    /// Where the shared memory that the launch sizes starts.
    pub(crate) fn dynamic_offset(&self) -> u64 {
        self.fixed_bytes.next_multiple_of(ALIGN)
    }
}
