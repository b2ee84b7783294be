//! What several backends need besides the contract. `hal_core::driver` exports all of it, and none of it
//! uses the rest of the runtime.

pub mod background;
mod bands;
mod c_source;
#[cfg(feature = "cache")]
mod cache;
mod lock;
mod matrix_shapes;
mod refusal;
mod tape;

pub use bands::bands;
pub use c_source::c_source;
#[cfg(feature = "cache")]
pub use cache::{Cache, CacheKey};
pub use lock::lock;
pub use matrix_shapes::{amd_matrix_shapes, nvidia_matrix_shapes};
pub use refusal::{refuse_options, refuse_overrides, usable_adapters};
pub use tape::Tape;
