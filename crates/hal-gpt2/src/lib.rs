//! GPT-2 on any device, through the public API alone. Weights are views into a few arenas, keys and
//! values are cached, and each token is one replay of one recording.

#![forbid(unsafe_code)]

mod arenas;
mod model;
mod reference;
mod weights;

pub use model::Model;
pub use reference::Reference;
pub use weights::{Config, Weights};
