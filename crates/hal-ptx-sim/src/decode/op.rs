//! What a kernel is decoded into. An instruction becomes one operation, or a few.

use std::sync::Arc;

use hal_ptx_ir::ir::{Form, Space, Special, Type};
use hal_ptx_ir::ordering::{Fence, FlagUse, Promise, RegisterUse};
use hal_ptx_ir::semantics::Lanewise;
use hal_ptx_ir::semantics::matrix::{Fragment, Product};
use smallvec::SmallVec;

use super::texture::TextureAccess;
use crate::profile::Work;
use crate::row::{Compute, Operands, Slot, Slots};

/// One step of a warp.
pub(crate) struct Op {
    /// The predicate that picks the lanes which take the step, and whether it is negated.
    pub(crate) guard: Option<(Slot, bool)>,
    pub(crate) kind: Kind,
}

/// What an operation does. The rarer ones are boxed, so that an [`Op`] stays small.
pub(crate) enum Kind {
    /// Computes one row from others.
    Compute {
        compute: Compute,
        operands: Operands,
        propagation: Propagation,
    },
    /// Reads a special register, or one component of it.
    Special {
        to: Slot,
        special: Special,
        component: u8,
    },
    /// Loads from an offset in the kernel's parameters that is known to be aligned and in bounds.
    Parameter {
        to: Slot,
        ty: Type,
        offset: u32,
    },
    Load(Box<Access>),
    Store(Box<Access>),
    Atomic(Box<Atomic>),
    /// Goes to the operation with this index.
    Branch(u32),
    /// Goes to the one of these operations that the slot's value picks.
    Switch(Slot, Box<[u32]>),
    Call(Box<Call>),
    /// Returns from the routine with this index.
    Return(u32),
    Exit,
    Trap,
    Fence(Fence),
    /// Lets bulk copies and `wgmma` see earlier writes, to one state space or else to all.
    FenceAsyncProxy(Option<Space>),
    AcquireTensorMap(Address),
    ArriveAtCluster(Box<Form>),
    WaitAtCluster,
    Barrier(Box<Barrier>),
    Collective(Box<Collective>),
    /// Starts a `cp.async`.
    Copy(Box<AsyncCopy>),
    /// Makes a group of the copies since the last one.
    CommitCopies,
    /// Waits until at most this many groups of copies are pending.
    WaitCopies(u32),
    BulkCopy(Box<BulkCopy>),
    CommitBulkStores,
    /// Waits for all groups of bulk stores but the `newest` few, or only until they have read their sources.
    WaitBulkStores {
        newest: u32,
        only_reads: bool,
    },
    Mbarrier(Box<Mbarrier>),
    Multiply(Box<Multiply>),
    Rearrange(Box<Rearrange>),
    /// Makes a group of the `wgmma` instructions since the last one.
    CommitProducts,
    /// Waits until at most this many of those groups are pending.
    WaitProducts(u32),
    /// Checks that no `wgmma` holds the registers of the instruction that follows.
    UseRegisters(Box<RegisterUse>),
    /// Tells the sanitizer that the sides of a choice may meet here.
    Join,
    /// Counts the instruction that follows, which has this guard, for a profile.
    Count {
        work: Work,
        guard: Option<(Slot, bool)>,
    },
    /// Allocates `size` bytes on each lane's stack, and gives their local address.
    Alloca {
        to: Slot,
        size: Slot,
        align: u64,
    },
    SaveStack(Slot),
    RestoreStack(Slot),
    Texture(Box<TextureAccess>),
}

/// When the sanitizer takes a result to be undefined, given which of its sources are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Propagation {
    /// It is undefined if any source is.
    Any,
    /// It is undefined only if all its register sources are. This is for instructions with which
    /// compilers put a word together from parts, some of which nothing uses.
    All,
    /// It is undefined if the third source is, or the one that the third selects.
    Select,
    /// Like `Any` for two predicates, unless one of them is defined and has this value, which decides
    /// the result: `false` for `and`, and `true` for `or`.
    ShortCircuit(bool),
}

/// The address `(base + offset) & mask` in a state space.
#[derive(Clone, Copy)]
pub(crate) struct Address {
    pub(crate) space: Space,
    pub(crate) base: Slot,
    pub(crate) offset: u64,
    /// The bits of the base's register, so that a 32-bit address wraps.
    pub(crate) mask: u64,
}

impl Address {
    pub(crate) fn plus(self, bytes: u64) -> Self {
        Self { offset: self.offset.wrapping_add(bytes), ..self }
    }
}

/// A load or a store of a scalar or a vector.
pub(crate) struct Access {
    pub(crate) address: Address,
    /// The type of each element, which has at most 64 bits.
    pub(crate) ty: Type,
    /// The slot of each element. Their number is a power of two.
    pub(crate) values: Slots,
    pub(crate) promise: Promise,
    pub(crate) flags: FlagUse,
    /// Whether it is a weak access to 32-bit elements of shared memory that need no sign extension.
    /// Such a load has a fast path.
    pub(crate) is_shared_word: bool,
}

impl Access {
    pub(crate) fn new(form: &Form, address: Address, ty: Type, values: Slots) -> Self {
        let promise = Promise::of(form);
        let is_shared_word = address.space == Space::Shared
            && !promise.strength.is_strong()
            && ty.bits() == 32
            && !ty.is_signed();
        Self { address, ty, values, promise, flags: FlagUse::of(form), is_shared_word }
    }

    /// Drops what the instruction has promised, where that is not about this access.
    pub(crate) fn weak(self) -> Self {
        Self { promise: Promise::WEAK, ..self }
    }

    /// How many bytes each lane accesses.
    pub(crate) fn bytes(&self) -> u64 {
        u64::from(self.ty.bytes()) * self.values.len() as u64
    }
}

/// An `atom` or a `red`.
pub(crate) struct Atomic {
    /// Its values receive what was in memory.
    pub(crate) access: Access,
    /// The operands for each element. Only `.cas` has two, and the others repeat their one.
    pub(crate) operands: SmallVec<[[Slot; 2]; 1]>,
    /// Computes the new value from the old one and the operands.
    pub(crate) update: Lanewise,
    /// Whether the new value does not depend on the old one.
    pub(crate) is_exchange: bool,
}

/// Where an argument or a result is, in the frame of the caller or of the callee.
#[derive(Clone, Copy)]
pub(crate) enum Storage {
    /// It is a register or a constant.
    Row(Slot),
    /// It is a `.param` variable, in each lane's local memory.
    Local { offset: u64, bytes: u64 },
}

/// A function that the driver provides.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SystemCall {
    Printf,
    Malloc,
    Free,
    AssertFail,
    /// It is how translated code tells the sanitizer of an index that is out of bounds.
    ReportIndex,
}

#[derive(Clone, Copy)]
pub(crate) enum Callee {
    /// The routine with this index.
    Routine(u32),
    /// The function whose address each lane has in this slot.
    Pointer(Slot),
    System(SystemCall),
}

pub(crate) struct Call {
    /// The index of the routine that the call is in.
    pub(crate) caller: u32,
    pub(crate) callee: Callee,
    pub(crate) arguments: Vec<Storage>,
    pub(crate) results: Vec<Storage>,
}

/// A `bar` or a `barrier`.
pub(crate) struct Barrier {
    pub(crate) form: Form,
    pub(crate) id: Slot,
    /// How many threads take part. Without a count, the whole block does.
    pub(crate) count: Option<Slot>,
    /// The result and the predicate of a `.red`.
    pub(crate) reduction: Option<(Slot, Slot)>,
}

/// An instruction that the lanes of a warp run together, such as `shfl` or `vote`.
pub(crate) struct Collective {
    pub(crate) form: Form,
    pub(crate) outputs: SmallVec<[Slot; 2]>,
    /// Its sources, apart from the member mask.
    pub(crate) inputs: Slots,
    /// Its member mask. Without one, it is for the lanes that happen to be there.
    pub(crate) members: Option<Slot>,
    /// How a `redux` combines two values.
    pub(crate) update: Option<Lanewise>,
}

/// A `cp.async` from global to shared memory.
pub(crate) struct AsyncCopy {
    pub(crate) to: Address,
    pub(crate) from: Address,
    /// How many bytes are written.
    pub(crate) bytes: u64,
    /// How many of them are read. The rest are written as zeros.
    pub(crate) read: Slot,
}

/// A bulk copy or a bulk reduction. The address on a tensor's side is that of its map.
pub(crate) struct BulkCopy {
    pub(crate) to: Address,
    pub(crate) source: BulkSource,
    /// The object that it signals. Without one, it writes global memory and joins a group.
    pub(crate) mbarrier: Option<Address>,
    /// For a multicast, the mask of the blocks that it writes to.
    pub(crate) ranks: Option<Slot>,
    /// The instruction, if it is a reduction.
    pub(crate) reduction: Option<Form>,
}

pub(crate) enum BulkSource {
    Memory {
        from: Address,
        bytes: Slot,
    },
    /// A box, whether it is loaded or stored.
    Tensor {
        from: Address,
        coordinates: Slots,
    },
    Registers {
        values: Slots,
        element_bytes: usize,
    },
}

/// An `mma`, a `wmma.mma` or a `wgmma`.
pub(crate) struct Multiply {
    pub(crate) product: Arc<Product>,
    pub(crate) factors: [Factor; 2],
    pub(crate) addend: Slots,
    pub(crate) results: Slots,
    /// The predicate that is false if the addend is left out.
    pub(crate) accumulates: Slot,
    pub(crate) negates: bool,
}

pub(crate) enum Factor {
    Registers(Slots),
    Shared { descriptor: Slot, is_transposed: bool },
}

/// Moves a matrix from the registers of one fragment to those of another.
pub(crate) struct Rearrange {
    pub(crate) fragments: [Fragment; 2],
    pub(crate) from: Slots,
    pub(crate) to: Slots,
}

/// An instruction on an mbarrier object.
pub(crate) struct Mbarrier {
    pub(crate) form: Form,
    pub(crate) address: Address,
    /// Where the state or the predicate goes. It is the sink if the instruction gives neither.
    pub(crate) result: Slot,
    /// The count, state or parity after the address. It is 1 if the instruction has none.
    pub(crate) operand: Slot,
}
