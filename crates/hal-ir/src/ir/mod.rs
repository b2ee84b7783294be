//! The data structures of the IR. The crate's front page defines their terms.

mod address;
mod effects;
mod function_id;
mod image;
mod intrinsic;
mod kernel;
mod memory;
mod op;
mod statement;
mod types;
mod value;
mod walk;

pub use self::address::{Address, Location, Term};
pub use self::effects::{Effects, Footprint, Wait};
pub use self::function_id::FunctionId;
pub use self::image::{Image, ImageOp, StorageImage};
pub use self::intrinsic::{Intrinsic, IntrinsicOp, Shape, Window};
pub use self::kernel::{Function, Kernel, MAX_INLINED_STATEMENTS};
pub use self::memory::{Binding, BindingKind, Memory, MemoryId, Space, Storage, Variable};
pub use self::op::{AtomicOp, Axis, Builtin, Combiner, Math, Op, Ordering, Scan, SubgroupOp};
pub use self::statement::{Barrier, Block, BoundsReport, Case, Loop, Statement};
pub use self::types::Scope;
pub use self::types::{Fragment, Role, Scalar, Type};
pub use self::value::{Source, Value};
pub use self::walk::{
    any, continues, jumps_out, leaves_loop, size, walk, walk_blocks_mut, walk_mut,
};
