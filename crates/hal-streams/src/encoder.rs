//! Commands as calls on a stream. A stream is in order, so it needs no barriers.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::Arc;

use hal_core::driver::{Argument, Command, Launch, StagingRange, downcast};
use hal_core::{BackendError, Result};
use smallvec::SmallVec;

use crate::graph::Graph;
use crate::memory::{StreamMemory, address_of};
use crate::program::StreamKernel;
use crate::values::{Values, padded};
use crate::{Api, Context, Handle, unsupported};

/// A launch with at most so many arguments allocates nothing.
const FEW: usize = 64;

pub(crate) struct Stream<A: Api> {
    pub(crate) handle: Handle,
    pub(crate) context: Arc<Context<A>>,
}

impl<A: Api> Stream<A> {
    pub(crate) fn new(context: &Arc<Context<A>>) -> Result<Self> {
        Ok(Self::on(context, context.create_stream()?))
    }

    pub(crate) fn on(context: &Arc<Context<A>>, handle: Handle) -> Self {
        Self { handle, context: context.clone() }
    }

    /// # Safety
    ///
    /// As for `Encoder::encode`.
    #[inline(always)]
    pub(crate) unsafe fn issue(&self, command: &Command<'_>, values: &mut Values<A>) -> Result<()> {
        // SAFETY: the caller vouches for the command, and so for the kernel's type.
        unsafe {
            let Command::Launch(launch) = command else { return self.transfer(command) };
            let kernel = downcast::<StreamKernel<A>>(&**launch.kernel);
            if !kernel.is_simple || launch.arguments.len() > FEW {
                return self.launch_generally(launch, kernel, values);
            }
            let mut words = [MaybeUninit::uninit(); FEW];
            let mut pointers = [MaybeUninit::uninit(); FEW];
            for (argument, (word, pointer)) in
                launch.arguments.iter().zip(words.iter_mut().zip(&mut pointers))
            {
                pointer.write(point_to::<A>(argument, word)?);
            }
            let _entered = self.context.enter()?;
            start(launch, kernel, &self.context, self.handle, pointers.as_mut_ptr().cast())
        }
    }

    /// A launch with any number of arguments, whose uniform values are first copied to the device.
    #[inline(never)]
    unsafe fn launch_generally(
        &self,
        launch: &Launch<'_>,
        kernel: &StreamKernel<A>,
        values: &mut Values<A>,
    ) -> Result<()> {
        let _entered = self.context.enter()?;
        let uniform_value = |index: usize| match launch.arguments[index] {
            Argument::Value(value) if kernel.is_uniform[index] => Some(value),
            _ => None,
        };
        let count = launch.arguments.len();
        let value_bytes = (0..count).filter_map(uniform_value).map(padded).sum();
        if value_bytes > 0 {
            values.reserve(value_bytes)?;
        }
        let mut words = SmallVec::<[_; FEW]>::from_elem(MaybeUninit::uninit(), count);
        let mut pointers = SmallVec::<[_; FEW]>::with_capacity(count);
        // SAFETY: there is room for all the values, the device is current, and the caller vouches for the
        // rest. The words stay where they are until the launch has taken them.
        unsafe {
            for (index, word) in words.iter_mut().enumerate() {
                pointers.push(match uniform_value(index) {
                    Some(value) => ptr::from_ref(word.write(values.place(value))).cast(),
                    None => point_to::<A>(&launch.arguments[index], word)?,
                });
            }
            values.send()?;
            let pointers = if count == 0 { ptr::null_mut() } else { pointers.as_mut_ptr() };
            start(launch, kernel, &self.context, self.handle, pointers)
        }
    }

    #[inline(never)]
    unsafe fn transfer(&self, command: &Command<'_>) -> Result<()> {
        let (context, stream) = (&*self.context, self.handle);
        let _entered = context.enter()?;
        let host = |range: &StagingRange<'_>| {
            (range.staging.pointer().as_ptr().expose_provenance() + range.offset) as u64
        };
        // SAFETY: the device is current, and the caller vouches for the objects and the ranges.
        unsafe {
            let copy = |to, from, bytes: u64| context.api.copy(to, from, bytes as usize, stream);
            match command {
                Command::Copy(from, to) => {
                    copy(address_of::<A>(to), address_of::<A>(from), to.bytes)
                }
                Command::CopyFromPeer(from, to) => {
                    let peer = from.memory_as::<StreamMemory<A>>().context();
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

/// Where the driver finds an argument, which is in `word` unless it is a value.
///
/// # Safety
///
/// The argument's objects come from a device of this API.
#[inline(always)]
unsafe fn point_to<A: Api>(
    argument: &Argument<'_>,
    word: &mut MaybeUninit<u64>,
) -> Result<*const c_void> {
    #[cold]
    fn rare_word(argument: &Argument<'_>) -> Result<u64> {
        match *argument {
            Argument::Empty => Ok(0),
            Argument::Texture(texture) | Argument::Sampler(texture) => {
                Ok(texture.handle().unwrap_or(0))
            }
            _ => Err(unsupported("local arguments are OpenCL's; use `Grid::shared_bytes` instead")),
        }
    }
    let word = word.write(match *argument {
        // SAFETY: the caller guarantees the type.
        Argument::Buffer(ref region) => unsafe { address_of::<A>(region) },
        Argument::Number(number) => number,
        Argument::Value(value) => return Ok(value.as_ptr().cast()),
        _ => rare_word(argument)?,
    });
    Ok(ptr::from_ref(word).cast())
}

/// # Safety
///
/// The launch fits the kernel, each pointer leads to its argument, and the device is current.
#[inline(always)]
unsafe fn start<A: Api>(
    launch: &Launch<'_>,
    kernel: &StreamKernel<A>,
    context: &Context<A>,
    stream: Handle,
    arguments: *mut *const c_void,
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
