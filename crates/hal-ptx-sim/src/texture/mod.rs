//! Texture and surface objects, and a texture unit as CUDA's programming guide describes one.

mod lookup;
mod object;

use hal_core::NativeSampling;

pub(crate) use self::lookup::Lookup;
pub(crate) use self::object::{SimTexture, Texel, Textures};

/// What the embedded device's samplers do by themselves.
pub const NATIVE_SAMPLING: NativeSampling = NativeSampling::all();
