//! Where each state space lies among the generic addresses.
//!
//! | Generic addresses from | Hold |
//! |---|---|
//! | `0x1_0000_0000` | A thread's local memory |
//! | `0x1_8000_0000` | The kernel's parameters |
//! | `0x2_8000_0000` | The block's shared memory, and that of the other blocks of its cluster |
//! | `0x3_0000_0000` | The module's constant memory |
//! | `0x4_0000_0000` | One address for each function |
//! | `0x20_0000_0000` | Global memory, as the [`Heap`](crate::memory::Heap) gives it out |

use hal_ptx_ir::ir::{FunctionId, Module, Space};

/// The local address at which a kernel's parameters start. They lie among the local addresses because
/// `ld.param` reads both them and a device function's parameters, which are on the stack.
pub(crate) const PARAMETERS: u64 = 1 << 31;

/// How many shared addresses there are.
pub(crate) const SHARED_ADDRESSES: u64 = 1 << 31;

/// In a module that reaches other blocks, the bits of a shared address from this one on are a block's rank
/// plus one. They are 0 for the block that uses the address.
pub(super) const RANK_SHIFT: u32 = 26;
const RANK_MASK: u64 = SHARED_ADDRESSES - (1 << RANK_SHIFT);

/// The address of the function with id 0.
pub(crate) const FUNCTIONS: u64 = 4 << 32;

/// The generic address of a state space's address 0.
pub(crate) const fn window(space: Space) -> u64 {
    match space {
        Space::Generic | Space::Global => 0,
        Space::Local | Space::Param => 1 << 32,
        // The offset makes sure that a generic address cut to 32 bits is not a valid shared one.
        Space::Shared | Space::SharedCluster => (2 << 32) + SHARED_ADDRESSES,
        Space::Const => 3 << 32,
    }
}

/// Whether a generic address lies in a state space, as `isspacep` asks.
pub(crate) fn is_in_window(space: Space, generic: u64) -> bool {
    let address = generic.wrapping_sub(window(space));
    match space {
        Space::Local => address < PARAMETERS,
        Space::Param => (PARAMETERS..1 << 32).contains(&address),
        Space::Shared | Space::SharedCluster => address < SHARED_ADDRESSES,
        Space::Const => address < 1 << 32,
        Space::Generic | Space::Global => !(window(Space::Local)..FUNCTIONS).contains(&generic),
    }
}

/// Takes a shared address, or a generic one, to the block with a rank. A rank that is too high stays so.
pub(crate) fn with_rank(address: u64, rank: u32) -> u64 {
    address & !RANK_MASK | ((u64::from(rank) + 1) << RANK_SHIFT).min(RANK_MASK)
}

/// The rank that such an address names, and the address without it.
#[inline(always)]
pub(crate) fn split_rank(address: u64) -> (Option<u64>, u64) {
    (((address & RANK_MASK) >> RANK_SHIFT).checked_sub(1), address & !RANK_MASK)
}

pub(crate) fn function_address(module: &Module, id: FunctionId) -> u64 {
    FUNCTIONS + u64::from(module.definition(id).0)
}
