//! Images, and the rules for sampling them.

mod desc;
mod format;
mod kind;
mod limits;
mod sampling;
mod state;

pub use desc::ImageDesc;
pub use format::ImageFormat;
pub use kind::ImageKind;
pub use limits::{ImageLimits, NativeSampling};
pub use sampling::{AddressMode, FilterMode, ReadMode, TextureDesc};
pub use state::{ImageState, SamplerState};
