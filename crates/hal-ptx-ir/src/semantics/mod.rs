//! What instructions compute, written once for the analyzer and for the embedded device.
//!
//! A value is a `u64`. The bits above those of its type may hold anything, and a predicate is bit 0.
//!
//! An operation is a closure from four sources to one result. It is chosen once for each form, with
//! all that the modifiers decide captured in it, and is then inlined into the caller's [`LaneLoop`].
//! A closure that has no branch therefore becomes vector code, and the common instructions avoid
//! branches for that reason. Whatever they call must be generic or `#[inline]`, because those loops
//! are compiled in other crates.
//!
//! ```
//! use hal_ptx_ir::ir::Form;
//! use hal_ptx_ir::semantics::{Lanewise, computation};
//!
//! let add = computation::<Lanewise>(&Form::new("add.sat.s32")).unwrap().result;
//! let a = [1, 0x7fff_ffff];
//! let b = [2, 1];
//! let mut sums = [0; 2];
//! add(&mut sums, [&a, &b, &a, &a]);
//! assert_eq!(sums, [3, 0x7fff_ffff]);
//! ```

mod bitwise;
pub mod bulk;
mod compare;
mod convert;
mod dispatch;
mod float;
mod format;
mod integer;
mod lanewise;
pub mod matrix;
mod narrow;
pub mod tensor_map;
pub mod traffic;
pub mod video;
mod warp;

pub use dispatch::{atomic_operation, computation};
pub use integer::reads_carry;
pub use lanewise::{Computation, LaneLoop, Lanewise};
pub use warp::{Mask, WARP_SIZE, first_lane, lanes, lanes_where, lanes_with, shuffle_source, vote};
