//! The contract: what a backend implements, and what it is handed.
//!
//! Read it in this order:
//!
//! | Module | What it has |
//! |---|---|
//! | `error` | The one error type |
//! | `descriptors`, `info` | Requests, and the validators that each passes before a backend sees it |
//! | `description` | What a device says of itself |
//! | `scalar`, `signature`, `code` | What a kernel takes, and the code that it comes from |
//! | `driver` | The traits that a backend implements |
//! | `artifact` | What a translator of a portable language gives a backend |
//! | `image` | Images and sampling, for a device that has them |
//! | `numeric` | Arithmetic on sizes, grids and times |
//!
//! Nothing here starts a thread, uses the runtime, or treats one code format differently from another.

pub(crate) mod artifact;
pub(crate) mod code;
pub(crate) mod description;
pub(crate) mod descriptors;
pub(crate) mod driver;
pub(crate) mod error;
pub(crate) mod image;
pub(crate) mod info;
pub mod numeric;
pub(crate) mod scalar;
pub(crate) mod signature;
pub(crate) mod tensor_map;
