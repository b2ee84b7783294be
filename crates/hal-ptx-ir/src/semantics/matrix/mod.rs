//! The matrix instructions: `mma`, `wmma` and `wgmma`.
//!
//! A warp holds a matrix as a [`Fragment`], which spreads its elements over the registers of all the
//! lanes. An instruction unpacks its fragments into *dense* matrices, which have the bits of each element
//! row by row, computes a [`Product`] of those, and packs the result. `wgmma` can instead find a factor
//! in shared memory, through a [`Descriptor`]. A [`Movement`] loads or stores a fragment.

mod descriptor;
mod fragment;
mod movement;
mod product;

pub use descriptor::{Chunk, DESCRIPTOR_SPAN, Descriptor, DescriptorSpace, WarpgroupOperands};
pub use fragment::Fragment;
pub use movement::{Lines, Movement};
pub use product::{Product, WARPGROUP_WARPS};
