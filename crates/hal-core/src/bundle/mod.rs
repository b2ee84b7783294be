//! Kernels that were translated when the program was built.
//!
//! A bundle starts with [`MAGIC`] and its version, as a little-endian `u32`. The rest is for the module of
//! that version to read. Each gives a [`Catalog`] of the kernels, and a [`Store`] that unpacks one artifact
//! when it is asked for.

mod catalog;
mod loaded;
#[cfg(test)]
mod tests;
mod v1;
mod v2;
mod writer;

pub use writer::BundleWriter;

use std::fmt;

use self::catalog::{Catalog, Store};
use self::loaded::Loaded;
use crate::contract::error::bail;
use crate::{BackendError, Device, Program, Result};

const MAGIC: &[u8] = b"hal-bundle\0\0";

/// Embeds the [`Bundle`] that the crate's build script wrote under this name with `hal_wgsl::Bundler`.
/// The name may come in several parts, for a macro of the user's own to put together.
///
/// ```text
/// let saxpy = hal_core::include_bundle!("kernels").program(&device)?.kernel("saxpy")?;
/// ```
#[macro_export]
macro_rules! include_bundle {
    ($($name:literal),+) => {{
        const FILE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/", $($name),+, ".hal-bundle"));
        // The constant itself would be copied into the program once for each unit of code that uses it.
        static BYTES: [u8; FILE.len()] = *FILE.first_chunk().unwrap();
        // SAFETY: only the crate's own build script writes there, and `hal_wgsl` gives files this ending.
        unsafe { $crate::Bundle::from_bytes(&BYTES) }
    }};
}

/// A module's kernels, translated ahead of time for several formats and values of its overrides. They
/// are as safe as any others, and the program needs no WGSL compiler. See [`include_bundle`].
#[derive(Clone, Copy)]
pub struct Bundle<'a>(&'a [u8]);

impl<'a> Bundle<'a> {
    /// The version of the format that is written. Every earlier one is read too.
    pub const VERSION: u32 = 2;

    /// A bundle that is stored in another way than by [`include_bundle`].
    ///
    /// # Safety
    ///
    /// The caller guarantees that the bytes are what a [`BundleWriter`] gave, since drivers trust the
    /// code in them. A later version, another kind of file, and one that is cut short are refused. So is
    /// damage that a checksum shows, which version 1 lacks.
    pub const unsafe fn from_bytes(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// Its kernels for a device. Each is loaded when it is asked for, with one of the bundled options.
    pub fn program(&self, device: &Device) -> Result<Program> {
        device.run("bundle", || {
            let (catalog, store) = self.read()?;
            let wanted = device.shared.target.format.to_string();
            let formats = catalog.formats();
            if !formats.is_empty() && !formats.contains(&&*wanted) {
                let formats = formats.join(", ");
                bail!(
                    Unsupported,
                    "{} needs {wanted}, and the bundle was built for {formats}",
                    device.id()
                );
            }
            Ok(Program::new(device, Loaded { catalog, store }))
        })
    }

    fn read(&self) -> Result<(Catalog, Box<dyn Store>)> {
        let Some(rest) = self.0.strip_prefix(MAGIC) else {
            return Err(unreadable("it is not a kernel bundle"));
        };
        let (version, body) =
            rest.split_first_chunk().ok_or_else(|| damaged("it has no version"))?;
        match u32::from_le_bytes(*version) {
            1 => v1::read(body),
            2 => v2::read(body),
            version => Err(unreadable(format_args!(
                "the bundle has format version {version}, and this hal-core reads 1 to {}",
                Self::VERSION
            ))),
        }
    }
}

fn unreadable(problem: impl fmt::Display) -> BackendError {
    let remedy = "build it again, with the hal-wgsl that goes with this hal-core";
    BackendError::invalid_program(problem.to_string(), remedy)
}

fn damaged(how: impl fmt::Display) -> BackendError {
    unreadable(format_args!("the bundle is damaged: {how}"))
}

impl fmt::Debug for Bundle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Bundle({} bytes)", self.0.len())
    }
}
