//! Images as arrays, and the copies of their texels.

use std::ffi::c_uint;
use std::sync::{Arc, Mutex, Weak};

use hal_core::driver::{self, lock};
use hal_core::{ImageDesc, ImageKind, Result, Scalar};

use crate::memory::OnDevice;
use crate::{Api, ArrayDesc, Context, Handle, MemoryKind, query};

const LAYERED: c_uint = 1;
const SURFACE: c_uint = 2;
const GATHER: c_uint = 8;
/// No API fills an array, so a new one is copied from so many zeros.
pub(crate) const ZERO_BYTES: u64 = 2 << 20;
/// The widest row that the zeros cover in every format.
pub const MAX_WIDTH: u32 = ZERO_BYTES as u32 / 16;

impl ArrayDesc {
    fn new(desc: &ImageDesc, gathers: bool) -> Self {
        let mut size = desc.size.map(|side| side as usize);
        let is_array = desc.kind == ImageKind::D2Array;
        size[desc.kind.axes() + usize::from(is_array)..].fill(0);
        let format = match desc.format.scalar() {
            Scalar::U8 => 1,
            Scalar::U16 => 2,
            Scalar::U32 => 3,
            Scalar::I8 => 8,
            Scalar::I16 => 9,
            Scalar::I32 => 10,
            Scalar::F16 => 16,
            _ => 32,
        };
        let mut flags = 0;
        if is_array {
            flags |= LAYERED;
        }
        if desc.storage {
            flags |= SURFACE;
        }
        if gathers && desc.kind == ImageKind::D2 {
            flags |= GATHER;
        }
        Self { size, format, channels: desc.format.channels(), flags }
    }
}

crate::functions! {
    /// Arrays with mip levels, as documented for CUDA's driver API.
    pub struct MipmapCalls {
        create(mipmap: *mut Handle, desc: *const ArrayDesc, levels: c_uint);
        level(array: *mut Handle, mipmap: Handle, level: c_uint);
        destroy(mipmap: Handle);
    }
}

/// One side of a [`TexelCopy`].
#[derive(Clone, Copy, Debug)]
pub enum Side {
    /// An array, and the first texel in it.
    Array(Handle, [usize; 3]),
    /// Linear memory of any kind.
    Linear {
        /// The address of the first texel.
        address: u64,
        /// What it lies in.
        kind: MemoryKind,
        /// The bytes from one row to the next.
        row_pitch: usize,
        /// The rows from one slice to the next.
        rows: usize,
    },
}

/// A copy of rows of texels. On a stream, one side at least is an array.
#[derive(Clone, Copy, Debug)]
pub struct TexelCopy {
    /// What is read.
    pub from: Side,
    /// What is written.
    pub to: Side,
    /// The texels along each axis.
    pub size: [usize; 3],
    /// The size of one texel.
    pub texel_bytes: usize,
}

pub(crate) struct StreamImage<A: Api> {
    pub(crate) desc: ImageDesc,
    /// This owns the arrays of an image with several levels, and is null for one with a single level.
    pub(crate) mipmap: Handle,
    pub(crate) arrays: Vec<Handle>,
    pub(crate) zeros: Arc<OnDevice<A>>,
    pub(crate) context: Arc<Context<A>>,
}

impl<A: Api> StreamImage<A> {
    pub(crate) fn new(
        context: &Arc<Context<A>>,
        zeros: &SharedZeros<A>,
        desc: &ImageDesc,
    ) -> Result<Self> {
        context.reclaimer.throttle();
        let native = ArrayDesc::new(desc, A::GATHERS);
        let mipmap = Handle::default();
        let zeros = zeros.get(context)?;
        let mut image =
            Self { desc: *desc, mipmap, arrays: Vec::new(), zeros, context: context.clone() };
        let Some(mipmaps) = context.api.mipmaps().filter(|_| desc.levels > 1) else {
            // SAFETY: the device is current.
            let create =
                || context.within(|calls| query(|out| unsafe { calls.array_create(out, &native) }));
            image.arrays.push(context.making_room(create)?);
            return Ok(image);
        };
        // SAFETY: the device is current, and the array has each level. On failure, dropping `image` cleans up.
        unsafe {
            image.mipmap = context.making_room(|| {
                context.within(|_| query(|out| mipmaps.create(out, &native, desc.levels)))
            })?;
            for level in 0..desc.levels {
                image.arrays.push(
                    context.within(|_| query(|out| mipmaps.level(out, image.mipmap, level)))?,
                );
            }
        }
        Ok(image)
    }
}

/// The zeros that a device's images are cleared from. They last for as long as it has any image.
#[derive(Debug)]
pub(crate) struct SharedZeros<A: Api>(Mutex<Weak<OnDevice<A>>>);

impl<A: Api> SharedZeros<A> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    fn get(&self, context: &Arc<Context<A>>) -> Result<Arc<OnDevice<A>>> {
        let mut shared = lock(&self.0);
        if let Some(zeros) = shared.upgrade() {
            return Ok(zeros);
        }
        let zeros = Arc::new(OnDevice::new(context, ZERO_BYTES as usize)?);
        let stream = context.side_stream;
        // SAFETY: the device is current, and the memory is new and that long.
        context.within(|calls| unsafe {
            calls.fill(zeros.address, 0, ZERO_BYTES as usize / 4, stream)?;
            calls.stream_synchronize(stream)
        })?;
        *shared = Arc::downgrade(&zeros);
        Ok(zeros)
    }
}

impl<A: Api> Drop for StreamImage<A> {
    fn drop(&mut self) {
        let mipmap = self.mipmap;
        let mipmaps = self.context.api.mipmaps().filter(|_| mipmap.exists());
        let arrays = std::mem::take(&mut self.arrays);
        // SAFETY: it is ours, core has kept it until its work ended, and its textures were dropped first.
        self.context.free_later(self.desc.bytes(), move |calls| unsafe {
            match mipmaps {
                Some(mipmaps) => mipmaps.destroy(mipmap),
                None => arrays.into_iter().try_for_each(|array| calls.array_destroy(array)),
            }
        });
    }
}

// SAFETY: it is an array of its own.
unsafe impl<A: Api> driver::Image for StreamImage<A> {}
