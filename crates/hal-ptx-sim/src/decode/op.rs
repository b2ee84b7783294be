//! What a kernel is decoded into. An instruction becomes one operation, or a few.

use hal_ptx_ir::ir::{Form, Space, Special, Type};
use hal_ptx_ir::ordering::{Operation, Scope, Strength};
use hal_ptx_ir::semantics::Lanewise;
use smallvec::SmallVec;

use super::texture::TextureAccess;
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
    Fence(Scope),
    Barrier(Box<Barrier>),
    Collective(Box<Collective>),
    /// Starts a `cp.async`.
    Copy(Box<AsyncCopy>),
    /// Makes a group of the copies since the last one.
    CommitCopies,
    /// Waits until at most this many groups of copies are pending.
    WaitCopies(u32),
    Mbarrier(Box<Mbarrier>),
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

/// A load or a store of a scalar or a vector.
pub(crate) struct Access {
    pub(crate) address: Address,
    /// The type of each element, which has at most 64 bits.
    pub(crate) ty: Type,
    /// The slot of each element. Their number is a power of two.
    pub(crate) values: Slots,
    pub(crate) operation: Operation,
    pub(crate) strength: Strength,
    /// Whether it is a weak access to 32-bit elements of shared memory that need no sign extension.
    /// Such a load has a fast path.
    pub(crate) is_shared_word: bool,
    /// Whether it has `.nc`, by which the kernel promises that nothing writes that memory meanwhile.
    pub(crate) is_non_coherent: bool,
}

impl Access {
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

/// An instruction on an mbarrier object.
pub(crate) struct Mbarrier {
    pub(crate) form: Form,
    pub(crate) address: Address,
    /// Where the state or the predicate goes. It is the sink if the instruction gives neither.
    pub(crate) result: Slot,
    /// The count, state or parity after the address. It is 1 if the instruction has none.
    pub(crate) operand: Slot,
}
