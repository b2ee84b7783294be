//! Textures and copies of texels, in CUDA's structures.

use std::ffi::{c_int, c_uint};

use cudarc::driver::sys;
use hal_core::{ImageFormat, TextureDesc};
use hal_streams::{Handle, MemoryKind, Side, TexelCopy};

/// `CUDA_TEXTURE_DESC`. Its modes have the numbers of ours.
#[repr(C)]
pub(crate) struct Sampling {
    address_mode: [c_uint; 3],
    filter_mode: c_uint,
    flags: c_uint,
    max_anisotropy: c_uint,
    mipmap_filter_mode: c_uint,
    bias: f32,
    level_clamp: [f32; 2],
    /// These are the bits of floats or of integers, as the texture is read.
    border: [u32; 4],
    reserved: [c_int; 12],
}

impl Sampling {
    pub(crate) fn new(desc: &TextureDesc, format: ImageFormat) -> Self {
        let flags = [
            (sys::CU_TRSF_READ_AS_INTEGER, !desc.read_mode.result(format).is_float()),
            (sys::CU_TRSF_NORMALIZED_COORDINATES, desc.normalized_coords),
            (sys::CU_TRSF_SRGB, desc.srgb),
            // Otherwise the sampler would leave out the second level wherever that weighs little.
            (sys::CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION, true),
        ];
        Self {
            address_mode: desc.address_mode.map(|mode| mode as c_uint),
            filter_mode: desc.filter_mode as c_uint,
            flags: flags.into_iter().map(|(flag, is_set)| flag * c_uint::from(is_set)).sum(),
            max_anisotropy: desc.max_anisotropy,
            mipmap_filter_mode: desc.mipmap_filter_mode as c_uint,
            bias: desc.mipmap_level_bias,
            level_clamp: [desc.min_mipmap_level_clamp, desc.max_mipmap_level_clamp],
            border: desc.border_words(format),
            reserved: [0; 12],
        }
    }
}

/// Either half of `CUDA_MEMCPY3D`.
#[derive(Default)]
#[repr(C)]
struct Half {
    /// Along the first axis this counts bytes, and along the others texels.
    origin: [usize; 3],
    level: usize,
    memory_type: c_uint,
    host: Handle,
    address: u64,
    array: Handle,
    reserved: Handle,
    row_pitch: usize,
    rows: usize,
}

/// `CUDA_MEMCPY3D`.
#[repr(C)]
pub(crate) struct Copy3d {
    halves: [Half; 2],
    /// Along the first axis this counts bytes, and along the others texels.
    size: [usize; 3],
}

impl Copy3d {
    pub(crate) fn new(copy: &TexelCopy) -> Self {
        use sys::CUmemorytype::{CU_MEMORYTYPE_ARRAY, CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_UNIFIED};
        let in_bytes = |[x, y, z]: [usize; 3]| [x * copy.texel_bytes, y, z];
        let halves = [copy.from, copy.to].map(|side| match side {
            Side::Array(array, origin) => Half {
                memory_type: CU_MEMORYTYPE_ARRAY as c_uint,
                array,
                origin: in_bytes(origin),
                ..Half::default()
            },
            Side::Linear { address, kind, row_pitch, rows } => Half {
                // In a graph, managed memory may be "unified" only if every GPU has concurrent access to it.
                memory_type: match kind {
                    MemoryKind::Device | MemoryKind::Managed => CU_MEMORYTYPE_DEVICE as c_uint,
                    MemoryKind::Pinned => CU_MEMORYTYPE_UNIFIED as c_uint,
                },
                address,
                row_pitch,
                rows,
                ..Half::default()
            },
        });
        Self { halves, size: in_bytes(copy.size) }
    }
}

const _: () = {
    use std::mem::offset_of;

    use hal_streams::{ArrayDesc, ResourceDesc};
    use sys::{CUDA_MEMCPY3D, CUDA_TEXTURE_DESC};

    assert!(size_of::<ArrayDesc>() == size_of::<sys::CUDA_ARRAY3D_DESCRIPTOR>());
    assert!(size_of::<ResourceDesc>() >= size_of::<sys::CUDA_RESOURCE_DESC>());
    assert!(size_of::<Sampling>() == size_of::<CUDA_TEXTURE_DESC>());
    assert!(offset_of!(Sampling, flags) == offset_of!(CUDA_TEXTURE_DESC, flags));
    assert!(offset_of!(Sampling, bias) == offset_of!(CUDA_TEXTURE_DESC, mipmapLevelBias));
    assert!(offset_of!(Sampling, border) == offset_of!(CUDA_TEXTURE_DESC, borderColor));
    assert!(size_of::<Copy3d>() == size_of::<CUDA_MEMCPY3D>());
    assert!(size_of::<Half>() == offset_of!(CUDA_MEMCPY3D, dstXInBytes));
    assert!(offset_of!(Half, address) == offset_of!(CUDA_MEMCPY3D, srcDevice));
    assert!(offset_of!(Half, array) == offset_of!(CUDA_MEMCPY3D, srcArray));
    assert!(offset_of!(Half, row_pitch) == offset_of!(CUDA_MEMCPY3D, srcPitch));
};
