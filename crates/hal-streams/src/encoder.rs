//! Commands as calls on a stream. A stream is in order, so it needs no barriers.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use hal_core::driver::{Argument, Command, Launch, StagingRange, downcast};
use hal_core::{BackendError, Result};

use crate::graph::Graph;
use crate::memory::{StreamMemory, address_of};
use crate::program::StreamKernel;
use crate::values::{Values, padded};
use crate::{Api, Context, Handle, unsupported};

pub(crate) struct Stream<A: Api> {
    pub(crate) handle: Handle,
    /// A launch's addresses and numbers, and a pointer to each of its arguments.
    words: Vec<u64>,
    pointers: Vec<*const c_void>,
    pub(crate) context: Arc<Context<A>>,
}

// SAFETY: the pointers mean nothing outside the launch that sets them.
unsafe impl<A: Api> Send for Stream<A> {}

impl<A: Api> Stream<A> {
    pub(crate) fn new(context: &Arc<Context<A>>) -> Result<Self> {
        Ok(Self::on(context, context.create_stream()?))
    }

    pub(crate) fn on(context: &Arc<Context<A>>, handle: Handle) -> Self {
        Self { handle, words: Vec::new(), pointers: Vec::new(), context: context.clone() }
    }

    /// # Safety
    ///
    /// As for `Encoder::encode`.
    #[inline]
    pub(crate) unsafe fn issue(
        &mut self,
        command: &Command<'_>,
        values: &mut Values<A>,
    ) -> Result<()> {
        let (context, stream) = (&*self.context, self.handle);
        let _entered = context.enter()?;
        let host = |range: &StagingRange<'_>| {
            (range.staging.pointer().as_ptr().expose_provenance() + range.offset) as u64
        };
        // SAFETY: the device is current, and the caller vouches for the objects and the ranges.
        unsafe {
            let copy = |to, from, bytes: u64| context.api.copy(to, from, bytes as usize, stream);
            match command {
                Command::Launch(launch) => {
                    let kernel = downcast::<StreamKernel<A>>(&**launch.kernel);
                    self.words.resize(launch.arguments.len(), 0);
                    self.pointers.resize(launch.arguments.len(), ptr::null());
                    point_to_arguments(
                        launch,
                        kernel,
                        values,
                        &mut self.words,
                        &mut self.pointers,
                    )?;
                    start(launch, kernel, context, stream, &mut self.pointers)
                }
                Command::Copy(from, to) => {
                    copy(address_of::<A>(to), address_of::<A>(from), to.bytes)
                }
                Command::CopyFromPeer(from, to) => {
                    let peer = downcast::<StreamMemory<A>>(&**from.memory).context();
                    peer.offer_pool(context.api.ordinal());
                    let (bytes, from) = (to.bytes as usize, (&peer.api, address_of::<A>(from)));
                    context.api.copy_from_peer(address_of::<A>(to), from, bytes, stream)
                }
                Command::Upload(from, to) => copy(address_of::<A>(to), host(from), to.bytes),
                Command::Download(from, to) => copy(host(to), address_of::<A>(from), from.bytes),
                Command::Fill(to, word) => {
                    context.calls.fill(address_of::<A>(to), *word, to.bytes as usize / 4, stream)
                }
                Command::Replay(graph) => downcast::<Graph<A>>(*graph).launch(stream),
                _ => crate::image::issue(&context.api, command, stream),
            }
        }
    }
}

impl<A: Api> Drop for Stream<A> {
    fn drop(&mut self) {
        // SAFETY: the stream is ours.
        unsafe { self.context.destroy_stream(self.handle) }
    }
}

/// # Safety
///
/// The arguments fit the kernel, and the device is current.
#[inline]
unsafe fn point_to_arguments<A: Api>(
    launch: &Launch<'_>,
    kernel: &StreamKernel<A>,
    values: &mut Values<A>,
    words: &mut [u64],
    pointers: &mut [*const c_void],
) -> Result<()> {
    let uniform_value = |(argument, &is_uniform): (&Argument<'_>, &bool)| match argument {
        Argument::Value(value) if is_uniform => padded(value),
        _ => 0,
    };
    let arguments = launch.arguments.iter().zip(&kernel.is_uniform);
    let value_bytes = arguments.clone().map(uniform_value).sum();
    if value_bytes > 0 {
        values.reserve(value_bytes)?;
    }
    for ((argument, &is_uniform), (word, pointer)) in arguments.zip(words.iter_mut().zip(pointers))
    {
        *word = match *argument {
            // SAFETY: core gives a device only its own memory.
            Argument::Buffer(ref region) => unsafe { address_of::<A>(region) },
            Argument::Number(number) => number,
            Argument::Empty => 0,
            Argument::Texture(texture) | Argument::Sampler(texture) => {
                texture.handle().unwrap_or(0)
            }
            // SAFETY: there is room for all such values.
            Argument::Value(value) if is_uniform => unsafe { values.place(value) },
            Argument::Value(value) => {
                *pointer = value.as_ptr().cast();
                continue;
            }
            _ => {
                let message = "local arguments are OpenCL's; use `Grid::shared_bytes` instead";
                return Err(unsupported(message));
            }
        };
        *pointer = ptr::from_ref(word).cast();
    }
    if value_bytes > 0 { values.send() } else { Ok(()) }
}

/// # Safety
///
/// The launch fits the kernel, each pointer leads to its argument, and the device is current.
#[inline]
unsafe fn start<A: Api>(
    launch: &Launch<'_>,
    kernel: &StreamKernel<A>,
    context: &Context<A>,
    stream: Handle,
    pointers: &mut [*const c_void],
) -> Result<()> {
    for axis in 0..3 {
        let threads = u64::from(launch.groups[axis]) * u64::from(launch.block[axis]);
        if threads > A::MAX_AXIS_THREADS {
            let (what, name) = ("the number of threads along an axis", "32-bit grid sizes");
            return Err(BackendError::over_limit(what, name, threads, A::MAX_AXIS_THREADS));
        }
    }
    let ([x, y, z], [width, height, depth]) = (launch.groups, launch.block);
    // Core has held this to the device's limit.
    let shared_bytes = (launch.shared_bytes + kernel.pooled_bytes) as u32;
    let arguments = if pointers.is_empty() { ptr::null_mut() } else { pointers.as_mut_ptr() };
    let (function, extra) = (kernel.function, ptr::null_mut());
    // SAFETY: the caller vouches for the launch, and the driver copies the arguments at once.
    unsafe {
        context.calls.launch(
            function,
            x,
            y,
            z,
            width,
            height,
            depth,
            shared_bytes,
            stream,
            arguments,
            extra,
        )
    }
}
