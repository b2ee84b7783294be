//! Commands as the driver's operations, for a stream or a graph. Both are in order, so need no barriers.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;

use hal_core::driver::{Argument, Command, ImageBox, Launch, Rows, StagingRange, bands, downcast};
use hal_core::{BackendError, Result};
use smallvec::SmallVec;

use crate::image::{StreamImage, ZERO_BYTES};
use crate::memory::{Location, address_of, location_of};
use crate::program::StreamKernel;
use crate::values::{Values, padded};
use crate::{Api, Context, MemoryKind, NativeLaunch, Side, TexelCopy, unsupported};

/// A launch with at most this many arguments allocates nothing.
const MAX_INLINE_ARGUMENTS: usize = 64;

/// Where operations go. For each, the device is current and all that it names is valid until it has run.
pub(crate) trait Sink<A: Api> {
    fn context(&self) -> &Context<A>;

    unsafe fn launch(&self, launch: &NativeLaunch) -> Result<()>;

    unsafe fn copy(&self, to: Location, from: Location, bytes: usize) -> Result<()>;

    unsafe fn fill(&self, address: u64, word: u32, count: usize) -> Result<()>;

    unsafe fn copy_texels(&self, copy: &TexelCopy) -> Result<()>;
}

/// Adds any command that a recording can hold, or a download.
///
/// # Safety
///
/// As for `Encoder::encode`.
#[inline(always)]
pub(crate) unsafe fn issue<A: Api>(
    sink: &impl Sink<A>,
    command: &Command<'_>,
    values: &mut Values<A>,
) -> Result<()> {
    // SAFETY: the caller vouches for the command, and so for the kernel's type.
    unsafe {
        let Command::Launch(launch) = command else { return transfer(sink, command) };
        let kernel = downcast::<StreamKernel<A>>(&**launch.kernel);
        if !kernel.is_simple || launch.arguments.len() > MAX_INLINE_ARGUMENTS {
            return launch_generally(sink, launch, kernel, values);
        }
        let mut words = [MaybeUninit::uninit(); MAX_INLINE_ARGUMENTS];
        let mut pointers = [MaybeUninit::uninit(); MAX_INLINE_ARGUMENTS];
        for (argument, (word, pointer)) in
            launch.arguments.iter().zip(words.iter_mut().zip(&mut pointers))
        {
            pointer.write(point_to::<A>(argument, word)?);
        }
        let _entered = sink.context().enter()?;
        start(sink, launch, kernel, pointers.as_mut_ptr().cast())
    }
}

/// A launch with any number of arguments, whose uniform values are first copied to the device.
#[inline(never)]
unsafe fn launch_generally<A: Api>(
    sink: &impl Sink<A>,
    launch: &Launch<'_>,
    kernel: &StreamKernel<A>,
    values: &mut Values<A>,
) -> Result<()> {
    let _entered = sink.context().enter()?;
    let uniform_value = |index: usize| match launch.arguments[index] {
        Argument::Value(value) if kernel.is_uniform[index] => Some(value),
        _ => None,
    };
    let count = launch.arguments.len();
    let value_bytes = (0..count).filter_map(uniform_value).map(padded).sum();
    if value_bytes > 0 {
        values.reserve(value_bytes)?;
    }
    let mut words = SmallVec::<[_; MAX_INLINE_ARGUMENTS]>::from_elem(MaybeUninit::uninit(), count);
    let mut pointers = SmallVec::<[_; MAX_INLINE_ARGUMENTS]>::with_capacity(count);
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
        start(sink, launch, kernel, pointers)
    }
}

#[inline(never)]
unsafe fn transfer<A: Api>(sink: &impl Sink<A>, command: &Command<'_>) -> Result<()> {
    let _entered = sink.context().enter()?;
    let staged = |range: &StagingRange<'_>| Location {
        address: (range.staging.pointer().as_ptr().expose_provenance() + range.offset) as u64,
        kind: MemoryKind::Pinned,
    };
    // SAFETY: the device is current, and the caller vouches for the objects and the ranges.
    unsafe {
        match command {
            Command::Copy(from, to) => {
                sink.copy(location_of::<A>(to), location_of::<A>(from), to.bytes as usize)
            }
            Command::Upload(from, to) => {
                sink.copy(location_of::<A>(to), staged(from), to.bytes as usize)
            }
            Command::Download(from, to) => {
                sink.copy(staged(to), location_of::<A>(from), from.bytes as usize)
            }
            Command::Fill(to, word) => sink.fill(address_of::<A>(to), *word, to.bytes as usize / 4),
            _ => image_transfer(sink, command),
        }
    }
}

/// # Safety
///
/// The device is current, and the command is as `Encoder::encode` requires.
unsafe fn image_transfer<A: Api>(sink: &impl Sink<A>, command: &Command<'_>) -> Result<()> {
    // SAFETY: the objects come from this device, and each side holds the box.
    unsafe {
        let array = |texels: &ImageBox<'_>| {
            let image = downcast::<StreamImage<A>>(&**texels.image);
            Side::Array(image.arrays[texels.level as usize], texels.origin.map(|it| it as usize))
        };
        let linear = |rows: &Rows<'_>| {
            let start = location_of::<A>(&rows.region);
            Side::Linear {
                address: start.address,
                kind: start.kind,
                row_pitch: rows.row_pitch as usize,
                rows: (rows.slice_pitch / rows.row_pitch) as usize,
            }
        };
        let copy = |from, to, texels: &ImageBox<'_>| {
            let format = downcast::<StreamImage<A>>(&**texels.image).desc.format;
            let size = texels.size.map(|it| it as usize);
            sink.copy_texels(&TexelCopy { from, to, size, texel_bytes: format.bytes() as usize })
        };
        match command {
            Command::CopyToImage(from, to) => copy(linear(from), array(to), to),
            Command::CopyFromImage(from, to) => copy(array(from), linear(to), from),
            Command::CopyImage(from, to) => copy(array(from), array(to), to),
            Command::ClearImage(image) => {
                let StreamImage::<A> { desc, zeros, .. } = downcast(&***image);
                let texel_bytes = desc.format.bytes();
                for level in 0..desc.levels {
                    for (origin, size) in bands(desc.level_size(level), texel_bytes, ZERO_BYTES) {
                        let source = Side::Linear {
                            address: zeros.address,
                            kind: MemoryKind::Device,
                            row_pitch: size[0] as usize * texel_bytes as usize,
                            rows: size[1] as usize,
                        };
                        let band = ImageBox { image, level, origin, size };
                        copy(source, array(&band), &band)?;
                    }
                }
                Ok(())
            }
            _ => Err(unsupported(format!("{command:?} is unknown to this backend"))),
        }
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
    sink: &impl Sink<A>,
    launch: &Launch<'_>,
    kernel: &StreamKernel<A>,
    arguments: *mut *const c_void,
) -> Result<()> {
    for axis in 0..3 {
        let threads = u64::from(launch.groups[axis]) * u64::from(launch.block[axis]);
        if threads > A::MAX_AXIS_THREADS {
            let what = "the number of threads along an axis";
            let name = "32-bit grid sizes";
            return Err(BackendError::over_limit(what, name, threads, A::MAX_AXIS_THREADS));
        }
    }
    let native = NativeLaunch {
        function: kernel.function,
        groups: launch.groups,
        block: launch.block,
        cluster: launch.cluster,
        // Core has held this to the device's limit.
        shared_bytes: (launch.shared_bytes + kernel.pooled_bytes) as u32,
        arguments,
    };
    // SAFETY: the caller vouches for the launch.
    unsafe { sink.launch(&native) }
}
