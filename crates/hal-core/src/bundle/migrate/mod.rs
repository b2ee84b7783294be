//! Mending the artifacts of a version 1 bundle as they are loaded.
//!
//! Each file here reads only what the translator of that version wrote, which can no longer change.

mod opencl;
mod ptx;
mod spirv;

use crate::translate::{Artifact, SlotValue};
use crate::{Format, Result};

/// `siblings` are the same kernel's artifacts in all formats.
pub(super) fn from_version_1<'a>(
    mut artifact: Artifact,
    siblings: impl Iterator<Item = &'a Artifact>,
    fast_math: bool,
) -> Result<Artifact> {
    // The stride of a runtime-sized array was stored only where a format passes its length.
    for slot in siblings.flat_map(|sibling| &sibling.slots) {
        if let SlotValue::Length(index, _, stride) = slot.value
            && let Some(param) = artifact.signature.params.get_mut(index)
        {
            param.stride = Some(stride);
        }
    }
    artifact.needs_whole_words = artifact.code.format == Format::SpirV;
    let code = &mut artifact.code;
    match code.format {
        Format::Ptx => code.bytes = ptx::mend(code.text()?, fast_math).into_bytes(),
        Format::SpirV if !fast_math => code.bytes = spirv::forbid_reassociation(&code.bytes),
        Format::OpenClC => artifact.private_bytes = opencl::private_bytes(code.text()?),
        Format::HipCpp if !fast_math => code.options.push("-ffp-contract=on".into()),
        _ => {}
    }
    Ok(artifact)
}
