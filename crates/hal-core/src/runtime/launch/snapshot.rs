//! Copies of what a launch must see unchanged while it runs.

use bytemuck::Pod;

use crate::driver::Command;
use crate::runtime::engine::Access;
use crate::{Arg, Buffer, BufferOptions, Commands, Param, ParamKind, Result};

impl Commands {
    /// A new buffer that gets the contents of `source` at this point in the order of commands.
    pub(crate) fn snapshot<T: Pod>(&self, source: Access<'_>) -> Result<Buffer<T>> {
        let length = source.bytes / size_of::<T>() as u64;
        // SAFETY: the copy writes all of it.
        let copy = unsafe { self.device().uninit_in::<T>(BufferOptions::default(), length as _) }?;
        if let Some(target) = copy.view.access(true) {
            let command = Command::Copy(source.region(), target.region());
            // SAFETY: both regions are declared, of one size, and disjoint.
            self.issue(&[source, target], |sink| unsafe { sink.encode(&command) })?;
        }
        Ok(copy)
    }
}

/// The index of the first uniform that a written argument overlaps, and a copy to pass in its place.
///
/// Drivers cache a uniform or not as they please, so only a copy gives one result everywhere. It also
/// keeps a barrier safe that depends on the uniform's value. The arguments have been checked.
#[cold]
pub(super) fn overwritten_uniform(
    commands: &Commands,
    params: &[Param],
    args: &[Arg<'_>],
) -> Result<Option<(usize, Buffer<u8>)>> {
    let buffers = params
        .iter()
        .zip(args)
        .enumerate()
        .filter_map(|(index, (param, arg))| Some((index, param, arg.view()?.access(false)?)));
    let is_written = |range: &Access<'_>| {
        buffers.clone().any(|(_, param, other)| param.access.writes() && other.overlaps(range))
    };
    for (index, param, buffer) in buffers.clone() {
        let uniform = buffer.part(0, param.bytes.unwrap_or(buffer.bytes));
        if param.kind == ParamKind::Uniform && is_written(&uniform) {
            return Ok(Some((index, commands.snapshot(uniform)?)));
        }
    }
    Ok(None)
}
