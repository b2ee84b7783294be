#![doc = include_str!("../IR.md")]
#![forbid(unsafe_code)]
#![cfg_attr(
    not(all(feature = "spirv", feature = "opencl", feature = "ptx", feature = "hip")),
    allow(dead_code, unused)
)]

mod analysis;
mod capabilities;
mod compile;
mod compute;
mod control;
mod emit;
mod error;
mod fold;
mod ir;
mod passes;
mod rewrite;
mod text;
mod tiers;
mod tile_layout;
mod verify;
mod write;

pub use capabilities::{
    Capabilities, Consumer, Coordinates, Gather, ImageCapabilities, MatrixUnits, Texels,
    VectorAccess, VectorAccesses,
};
pub use compile::{to_artifact, to_code};
pub use compute::Compute;
pub use control::Control;
pub use emit::Emit;
pub use error::Error;
pub use fold::fold;
pub use ir::*;
pub use text::ParseError;
pub use tiers::{Tier, oldest_native_tier, tiers};
pub use tile_layout::{Index, TileLayout};
pub use verify::{Violation, verify};
