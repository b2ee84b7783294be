//! What a kernel is decoded into. An instruction becomes one operation, or a few.

use hal_ptx_ir::ir::{Form, Space, Special, Type};
use hal_ptx_ir::semantics::Lanewise;
use smallvec::SmallVec;

use super::texture::TextureAccess;
use crate::row::{Compute, Operands, Slot};

pub(crate) struct Op {
    /// The predicate, and whether it is negated.
    pub(crate) guard: Option<(Slot, bool)>,
    pub(crate) kind: Kind,
}

pub(crate) enum Kind {
    Compute {
        compute: Compute,
        operands: Operands,
        propagation: Propagation,
    },
    Special {
        to: Slot,
        special: Special,
        component: u8,
    },
    /// A load from this offset of the kernel's parameters, which is known to be good.
    Parameter {
        to: Slot,
        ty: Type,
        offset: u32,
    },
    Load(Box<Access>),
    Store(Box<Access>),
    Atomic(Box<Atomic>),
    Branch(u32),
    Switch(Slot, Box<[u32]>),
    Call(Box<Call>),
    /// From the routine with this index.
    Return(u32),
    Exit,
    Trap,
    /// Whether it orders for other blocks too.
    Fence {
        is_device_wide: bool,
    },
    Barrier(Box<Barrier>),
    Collective(Box<Collective>),
    Copy(Box<AsyncCopy>),
    CommitCopies,
    /// Until only so many committed groups are pending.
    WaitCopies(u32),
    Mbarrier(Box<Mbarrier>),
    /// The address, the size, and the alignment.
    Alloca {
        to: Slot,
        size: Slot,
        align: u64,
    },
    SaveStack(Slot),
    RestoreStack(Slot),
    Texture(Box<TextureAccess>),
}

/// When the sanitizer takes a result to be undefined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Propagation {
    /// If any source is.
    Any,
    /// If all its registers are. Compilers put words together with parts that nothing uses.
    All,
    /// If the third source is, or the one that this chooses.
    Select,
    /// Of two predicates: unless one is defined, and has the value that decides.
    ShortCircuit(bool),
}

/// `(base + offset) & mask`, in a state space.
#[derive(Clone, Copy)]
pub(crate) struct Address {
    pub(crate) space: Space,
    pub(crate) base: Slot,
    pub(crate) offset: u64,
    pub(crate) mask: u64,
}

/// What an access promises other threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Strength {
    #[default]
    Plain,
    /// A `cp.async` that has been waited for, and one that has not.
    Copied,
    InFlight,
    Volatile,
    Atomic,
    /// A compare-and-swap.
    Swap,
}

impl Strength {
    pub(crate) fn is_strong(self) -> bool {
        self >= Self::Volatile
    }
}

pub(crate) struct Access {
    pub(crate) address: Address,
    /// Of each element; at most 64 bits.
    pub(crate) ty: Type,
    pub(crate) values: SmallVec<[Slot; 4]>,
    pub(crate) strength: Strength,
    /// Whether it is plain, and of shared words that need no extending.
    pub(crate) is_shared_word: bool,
    /// Whether the kernel promises that nothing writes the memory during the launch.
    pub(crate) is_non_coherent: bool,
}

impl Access {
    pub(crate) fn bytes(&self) -> u64 {
        u64::from(self.ty.bytes()) * self.values.len() as u64
    }
}

pub(crate) struct Atomic {
    /// Its values take what was there.
    pub(crate) access: Access,
    /// For each element.
    pub(crate) operands: SmallVec<[[Slot; 2]; 1]>,
    pub(crate) update: Lanewise,
    /// Whether what it writes does not depend on what was there.
    pub(crate) is_exchange: bool,
}

/// Where an argument or a result is.
#[derive(Clone, Copy)]
pub(crate) enum Storage {
    Row(Slot),
    /// In the lane's frame.
    Local {
        offset: u64,
        bytes: u64,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SystemCall {
    Printf,
    Malloc,
    Free,
    AssertFail,
}

#[derive(Clone, Copy)]
pub(crate) enum Callee {
    Routine(u32),
    Pointer(Slot),
    System(SystemCall),
}

pub(crate) struct Call {
    /// The routine that it is in.
    pub(crate) caller: u32,
    pub(crate) callee: Callee,
    pub(crate) arguments: Vec<Storage>,
    pub(crate) results: Vec<Storage>,
}

pub(crate) struct Barrier {
    pub(crate) form: Form,
    pub(crate) id: Slot,
    pub(crate) count: Option<Slot>,
    /// For `.red`: the result, and the predicate.
    pub(crate) reduction: Option<(Slot, Slot)>,
}

/// What the lanes of a warp do together.
pub(crate) struct Collective {
    pub(crate) form: Form,
    pub(crate) outputs: SmallVec<[Slot; 2]>,
    pub(crate) inputs: SmallVec<[Slot; 4]>,
    /// Without a mask, it is for the lanes that happen to be there.
    pub(crate) members: Option<Slot>,
    pub(crate) update: Option<Lanewise>,
}

pub(crate) struct AsyncCopy {
    pub(crate) to: Address,
    pub(crate) from: Address,
    pub(crate) bytes: u64,
    /// How many of them are read. The rest are zero.
    pub(crate) read: Slot,
}

pub(crate) struct Mbarrier {
    pub(crate) form: Form,
    pub(crate) address: Address,
    pub(crate) result: Slot,
    pub(crate) operand: Slot,
}
