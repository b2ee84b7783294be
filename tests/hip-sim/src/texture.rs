//! Arrays, textures and surfaces, with the habits of AMD's runtime.

use std::ffi::{c_int, c_uint};

use cubecl_hip_sys::{hipMemcpy3DParms, hipPitchedPtr, hipPos, hipTextureDesc};

use crate::device::{version, within};
use crate::libraries::{Handle, INVALID_VALUE, Outcome, complain};
use crate::memory::start_of;

const NOT_SUPPORTED: c_int = 801;
/// A kernel has only the handle, so that of a surface has its format above these bits.
const HANDLE_BITS: u32 = 48;

/// `CUDA_ARRAY3D_DESCRIPTOR`.
#[derive(Default)]
#[repr(C)]
struct Descriptor {
    size: [usize; 3],
    format: c_uint,
    channels: c_uint,
    flags: c_uint,
}

impl Descriptor {
    fn of(array: Handle) -> Outcome<Self> {
        let mut descriptor = Self::default();
        // SAFETY: the call is as `cuda.h` has it.
        within(|| unsafe {
            call!(CUDA.cuArray3DGetDescriptor_v2(&mut descriptor => *mut Descriptor, array => Handle))
        })?;
        Ok(descriptor)
    }

    fn channel_bytes(&self) -> c_uint {
        match self.format {
            1 | 8 => 1,
            2 | 9 | 16 => 2,
            _ => 4,
        }
    }
}

/// The start of `hipResourceDesc`.
#[repr(C)]
struct Resource {
    kind: c_uint,
    array: Handle,
}

impl Resource {
    /// As `CUDA_RESOURCE_DESC`.
    fn for_cuda(&self) -> Outcome<[usize; 18]> {
        let mut words = [0; 18];
        words[1] = self.array.expose_provenance();
        if self.kind == 0 { Ok(words) } else { Err(NOT_SUPPORTED) }
    }
}

/// As `CUDA_TEXTURE_DESC`. Every axis gets the first one's mode, and the border colour is dropped.
fn sampling(desc: &hipTextureDesc, array: &Descriptor) -> Outcome<[c_uint; 26]> {
    let levels = [desc.mipmapLevelBias, desc.minMipmapLevelClamp, desc.maxMipmapLevelClamp];
    if desc.maxAnisotropy != 0 || levels != [0.0; 3] {
        return Err(NOT_SUPPORTED);
    }
    let is_whole = array.format < 16 && (desc.readMode == 0 || array.channel_bytes() == 4);
    let flags = c_uint::from(is_whole)
        | c_uint::from(desc.normalizedCoords != 0) << 1
        | c_uint::from(desc.sRGB == 1) << 4;
    let mut words = [0; 26];
    let mode = desc.addressMode[0];
    words[..5].copy_from_slice(&[mode, mode, mode, desc.filterMode, flags]);
    Ok(words)
}

/// As a half of `CUDA_MEMCPY3D`, where an array's position counts bytes too.
fn half(array: Handle, at: hipPos, linear: hipPitchedPtr, texel_bytes: usize) -> [usize; 11] {
    let (memory_type, unit) = if array.is_null() { (4, 1) } else { (3, texel_bytes) };
    let mut address = linear.ptr.expose_provenance();
    // That release drops the pointer's offset in its allocation.
    if version() == (6, 0) {
        address = start_of(address as u64) as usize;
    }
    let array = array.expose_provenance();
    [at.x * unit, at.y, at.z, 0, memory_type, 0, address, array, 0, linear.pitch, linear.ysize]
}

exports!(
    fn hipCreateTextureObject(
        out: *mut u64,
        resource: &Resource,
        desc: &hipTextureDesc,
        view: Handle,
    ) {
        let native = resource.for_cuda()?;
        let sampling = sampling(desc, &Descriptor::of(resource.array)?)?;
        within(|| {
            call!(CUDA.cuTexObjectCreate(
                out => *mut u64, native.as_ptr() => *const usize, sampling.as_ptr() => *const c_uint, view => Handle
            ))
        })
    }

    fn hipCreateSurfaceObject(out: *mut u64, resource: &Resource) {
        let native = resource.for_cuda()?;
        let array = Descriptor::of(resource.array)?;
        within(
            || call!(CUDA.cuSurfObjectCreate(out => *mut u64, native.as_ptr() => *const usize)),
        )?;
        *out |= u64::from(array.format | array.channels << 8 | array.channel_bytes() << 12)
            << HANDLE_BITS;
        Ok(())
    }

    fn hipDestroySurfaceObject(surface: u64) {
        within(|| call!(CUDA.cuSurfObjectDestroy(surface % (1 << HANDLE_BITS) => u64)))
    }

    fn hipMemcpy3DAsync(copy: &hipMemcpy3DParms, stream: Handle) {
        let [from, to]: [Handle; 2] = [copy.srcArray.cast(), copy.dstArray.cast()];
        if from.is_null() == copy.srcPtr.ptr.is_null() || to.is_null() == copy.dstPtr.ptr.is_null()
        {
            return Err(complain(
                INVALID_VALUE,
                "each side of a copy is either an array or a pointer",
            ));
        }
        let array = Descriptor::of(if from.is_null() { to } else { from })?;
        let texel_bytes = (array.channel_bytes() * array.channels) as usize;
        let words = [
            &half(from, copy.srcPos, copy.srcPtr, texel_bytes)[..],
            &half(to, copy.dstPos, copy.dstPtr, texel_bytes),
            &[copy.extent.width * texel_bytes, copy.extent.height, copy.extent.depth],
        ];
        let words = words.concat();
        within(|| call!(CUDA.cuMemcpy3DAsync_v2(words.as_ptr() => *const usize, stream => Handle)))
    }
);
