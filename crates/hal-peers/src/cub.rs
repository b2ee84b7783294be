//! CUB's scan and sort, from the library that `native/cub.cu` is built into.

use std::ffi::{c_int, c_void};
use std::path::PathBuf;
use std::{env, mem};

use anyhow::{Result, ensure};
use hal_core::{AccessMode, Buffer, Queue};
use hal_cuda::raw::with_queue;
use libloading::Library;

/// The scratch memory and its size, two buffers, their length and the stream.
type Function = unsafe extern "C" fn(u64, &mut usize, u64, u64, u32, *mut c_void) -> c_int;

/// One of the functions, ready for two buffers.
pub(crate) struct Cub {
    function: Function,
    buffers: [Buffer<u8>; 2],
    pub(crate) scratch: Buffer<u8>,
}

/// The library is where `HAL_CUB_LIBRARY` says, or else beside the program.
fn path() -> Result<PathBuf> {
    let beside = || Ok(env::current_exe()?.with_file_name("libcub_peer.so"));
    env::var_os("HAL_CUB_LIBRARY").map_or_else(beside, |path| Ok(path.into()))
}

impl Cub {
    /// `None` if there is no library. `name` is `peer_scan` or `peer_sort`.
    pub(crate) fn open(
        queue: &Queue,
        name: &str,
        buffers: [&Buffer<u32>; 2],
    ) -> Result<Option<Self>> {
        ensure!(buffers[0].len() == buffers[1].len(), "the buffers differ in length");
        let path = path()?;
        if !path.exists() {
            eprintln!("SKIPPED: the comparison with CUB, since there is no {}", path.display());
            return Ok(None);
        }
        // SAFETY: the library is that of `cub.cu`, whose functions have this type.
        let (library, function) = unsafe {
            let library = Library::new(path)?;
            let function = *library.get::<Function>(name.as_bytes())?;
            (library, function)
        };
        // CUDA's runtime, which is in it, leaves handlers for the end of the process.
        mem::forget(library);
        let device = queue.device();
        let mut cub =
            Self { function, buffers: buffers.map(Buffer::as_bytes), scratch: device.zeros(0)? };
        cub.scratch = device.zeros(cub.run(queue)?)?;
        Ok(Some(cub))
    }

    /// Issues its work, unless there is no scratch memory yet. Returns the bytes that it needs of that.
    pub(crate) fn run(&self, queue: &Queue) -> Result<usize> {
        let [first, second] = &self.buffers;
        let uses = [&self.scratch, first, second].map(|buffer| (buffer, AccessMode::ReadWrite));
        let length = u32::try_from(first.len() / 4)?;
        let mut bytes = self.scratch.len();
        // SAFETY: it stays within the scratch memory and so many words of each buffer, and works on the lent stream.
        let status = unsafe {
            with_queue(queue, &uses, |raw| {
                let [scratch, first, second] = [0, 1, 2].map(|index| raw.buffers[index].address);
                (self.function)(scratch, &mut bytes, first, second, length, raw.stream)
            })
        }?;
        ensure!(status == 0, "CUB failed with {status}");
        Ok(bytes)
    }
}
