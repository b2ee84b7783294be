//! Version 1, which the first release wrote, and which is only read.
//!
//! Its translator left some things out of an artifact and got others wrong, so each is upgraded as it is
//! unpacked. That makes this the one part of the crate that treats code formats differently. It knows only
//! what that translator wrote, which can no longer change, and nothing outside it depends on that.

mod decode;
mod opencl;
mod ptx;
mod spirv;

use super::catalog::{Catalog, Entry, Store};
use super::damaged;
use crate::contract::artifact::{Artifact, SlotValue};
use crate::{Format, Result};

struct Artifacts {
    /// Each has an artifact.
    entries: Vec<Entry>,
    stored: Vec<Artifact>,
}

pub(super) fn read(bytes: &[u8]) -> Result<(Catalog, Box<dyn Store>)> {
    let (catalog, stored) =
        decode::body(bytes).ok_or_else(|| damaged("it does not decode as version 1"))?;
    let entries = catalog.entries.clone();
    Ok((catalog, Box::new(Artifacts { entries, stored })))
}

impl Store for Artifacts {
    fn unpack(&self, entry: &Entry, _format: Format) -> Result<Artifact> {
        let mut artifact = self.stored[entry.artifact].clone();
        self.recover_strides(&entry.kernel, &mut artifact);
        upgrade(&mut artifact, entry.specialization.fast_math)?;
        Ok(artifact)
    }
}

impl Artifacts {
    /// The stride of a runtime-sized array was stored only in the slot that passes its length. Not every
    /// format has such a slot, so it is looked for in all of the kernel's artifacts.
    fn recover_strides(&self, kernel: &str, artifact: &mut Artifact) {
        let siblings = self.entries.iter().filter(|entry| entry.kernel == kernel);
        for slot in siblings.flat_map(|entry| &self.stored[entry.artifact].slots) {
            if let SlotValue::Length(index, _, stride) = slot.value
                && let Some(param) = artifact.signature.params.get_mut(index)
            {
                param.stride = Some(stride);
            }
        }
    }
}

/// Gives the code the repairs that the later translator makes itself.
fn upgrade(artifact: &mut Artifact, fast_math: bool) -> Result<()> {
    let code = &mut artifact.code;
    match code.format {
        Format::Ptx => code.bytes = ptx::upgrade(code.text()?, fast_math).into_bytes(),
        Format::SpirV => {
            artifact.needs_whole_words = true;
            if !fast_math {
                code.bytes = spirv::forbid_reassociation(&code.bytes);
            }
        }
        Format::OpenClC => artifact.private_bytes = opencl::private_bytes(code.text()?),
        Format::HipCpp if !fast_math => code.options.push("-ffp-contract=on".into()),
        _ => {}
    }
    Ok(())
}
