//! From IR to native code: the passes, and then a writer.

use std::slice;

use hal_core::translate::Artifact;
use hal_core::{Code, Target};

use crate::analysis::{features, resources};
use crate::capabilities::Capabilities;
use crate::error::Error;
use crate::ir::Kernel;
use crate::{passes, write};

/// Compiles some kernels from one source, with one setting of fast maths, into one piece of native code.
pub fn to_code(kernels: Vec<Kernel>, target: &Target) -> Result<Code, Error> {
    let capabilities = Capabilities::of(target)?;
    let kernels = kernels.into_iter().map(|kernel| passes::run(kernel, &capabilities));
    let kernels: Vec<_> = kernels.collect::<Result<_, _>>()?;
    Ok(write::write(target.format, &kernels)?.code)
}

/// Compiles one kernel. What only the front end knows, such as the signature, is left for it to fill in.
pub fn to_artifact(kernel: Kernel, target: &Target) -> Result<Artifact, Error> {
    let capabilities = Capabilities::of(target)?;
    // The passes may give the code another shape of workgroup, with as many threads.
    let block = kernel.block;
    let kernel = passes::run(kernel, &capabilities)?;
    let mut output = write::write(target.format, slice::from_ref(&kernel))?;
    let entry = output.entries.remove(0);

    let mut artifact = Artifact::new(output.code, entry.name, block);
    artifact.slots = entry.slots;
    artifact.shared_bytes = entry.shared_bytes;
    artifact.features = features::needed_by(&kernel);
    artifact.needs_whole_words = capabilities.rounds_lengths;
    artifact.private_bytes = resources::private_bytes(&kernel);
    if capabilities.spills_at_barriers {
        let spilled = resources::bytes_across_barriers(&kernel);
        artifact.private_bytes = artifact.private_bytes.saturating_add(spilled);
    }
    Ok(artifact)
}
