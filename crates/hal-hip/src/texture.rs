//! Textures and copies of texels, in HIP's structures.

use std::ffi::{c_int, c_uint};
use std::ptr;

use cubecl_hip_sys::{self as sys, hipTextureDesc};
use hal_core::{
    AddressMode, BackendError, ErrorKind, FilterMode, ImageLimits, NativeSampling, ReadMode,
    Result, TextureDesc,
};
use hal_streams::{MAX_WIDTH, Side, TexelCopy};

/// What the samplers of a HIP device do by themselves. A gfx90a filters no volume.
///
/// ROCm ignores a border colour, refuses a bias and anisotropy, and has no mip levels. Its older
/// releases give every axis the address mode of the first.
pub const NATIVE_SAMPLING: NativeSampling =
    NativeSampling::SRGB.union(NativeSampling::DEEP_TEXEL_COORDS).union(NativeSampling::LINEAR_3D);

/// For a device that has images.
pub(crate) fn image_limits(device: &sys::hipDeviceProp_tR0600, architecture: &str) -> ImageLimits {
    let mut limits = ImageLimits::default();
    let limit = |side: c_int| side.cast_unsigned().min(MAX_WIDTH);
    limits.max_image_1d = limit(device.maxTexture1D).min(limit(device.maxTexture2D[0]));
    limits.max_image_2d = device.maxTexture2D.map(limit);
    limits.max_image_3d = device.maxTexture3D.map(limit);
    limits.max_image_2d_array = device.maxTexture2DLayered.map(limit);
    limits.native = NATIVE_SAMPLING;
    limits.native.set(NativeSampling::LINEAR_3D, !architecture.starts_with("gfx90a"));
    limits
}

/// A descriptor as HIP has it. "No anisotropy" becomes 0, since AMD's runtime refuses even 1.
///
/// ```
/// use hal_hip::hal_core::{AddressMode, TextureDesc};
///
/// let ours = TextureDesc::new().address(AddressMode::Mirror).linear();
/// let theirs = hal_hip::to_hip_texture_desc(&ours);
/// assert_eq!((theirs.addressMode, theirs.filterMode, theirs.maxAnisotropy), ([2; 3], 1, 0));
/// assert_eq!(hal_hip::from_hip_texture_desc(&theirs)?, ours);
/// # Ok::<(), hal_hip::hal_core::BackendError>(())
/// ```
pub fn to_hip_texture_desc(desc: &TextureDesc) -> hipTextureDesc {
    hipTextureDesc {
        addressMode: desc.address_mode.map(|mode| mode as _),
        filterMode: desc.filter_mode as _,
        readMode: desc.read_mode as _,
        sRGB: desc.srgb.into(),
        borderColor: desc.border_color,
        normalizedCoords: desc.normalized_coords.into(),
        maxAnisotropy: if desc.max_anisotropy == 1 { 0 } else { desc.max_anisotropy },
        mipmapFilterMode: desc.mipmap_filter_mode as _,
        mipmapLevelBias: desc.mipmap_level_bias,
        minMipmapLevelClamp: desc.min_mipmap_level_clamp,
        maxMipmapLevelClamp: desc.max_mipmap_level_clamp,
    }
}

/// A descriptor from HIP's, which is still to be validated with an image. The border colour is taken
/// as numbers, not as the bits of integers.
///
/// # Errors
///
/// `InvalidArgument`, naming the field, for a mode that HIP does not have, and for an `sRGB` other than
/// 0 and 1, which AMD's runtime takes as off and NVIDIA's as on.
pub fn from_hip_texture_desc(native: &hipTextureDesc) -> Result<TextureDesc> {
    fn one_of<T: Copy>(field: &str, number: impl Into<i64>, choices: &[T]) -> Result<T> {
        let number = number.into();
        usize::try_from(number).ok().and_then(|index| choices.get(index).copied()).ok_or_else(
            || {
                let message =
                    format!("`{field}` is {number}, and must be from 0 to {}", choices.len() - 1);
                BackendError::new(ErrorKind::InvalidArgument, message)
            },
        )
    }

    let modes = [AddressMode::Wrap, AddressMode::Clamp, AddressMode::Mirror, AddressMode::Border];
    let mut desc = TextureDesc::new();
    let filters = [FilterMode::Point, FilterMode::Linear];
    for (axis, mode) in desc.address_mode.iter_mut().enumerate() {
        *mode = one_of(&format!("addressMode[{axis}]"), native.addressMode[axis], &modes)?;
    }
    desc.filter_mode = one_of("filterMode", native.filterMode, &filters)?;
    desc.read_mode =
        one_of("readMode", native.readMode, &[ReadMode::ElementType, ReadMode::NormalizedFloat])?;
    desc.srgb = one_of("sRGB", native.sRGB, &[false, true])?;
    desc.border_color = native.borderColor;
    desc.normalized_coords = native.normalizedCoords != 0;
    Ok(desc
        .anisotropy(native.maxAnisotropy.max(1))
        .mipmap_filter(one_of("mipmapFilterMode", native.mipmapFilterMode, &filters)?)
        .level_bias(native.mipmapLevelBias)
        .level_clamp(native.minMipmapLevelClamp, native.maxMipmapLevelClamp))
}

/// For `hipMemcpy3DAsync`.
pub(crate) fn copy_parameters(copy: &TexelCopy) -> sys::hipMemcpy3DParms {
    let [width, height, depth] = copy.size;
    let nowhere = sys::hipPitchedPtr { ptr: ptr::null_mut(), pitch: 0, xsize: 0, ysize: 0 };
    let [from, to] = [copy.from, copy.to].map(|side| match side {
        Side::Array(array, [x, y, z]) => (array.0.cast(), sys::hipPos { x, y, z }, nowhere),
        Side::Linear { address, row_pitch: pitch, rows: ysize, .. } => {
            let ptr = ptr::with_exposed_provenance_mut(address as usize);
            (
                ptr::null_mut(),
                sys::hipPos { x: 0, y: 0, z: 0 },
                sys::hipPitchedPtr { ptr, pitch, xsize: width, ysize },
            )
        }
    });
    sys::hipMemcpy3DParms {
        srcArray: from.0,
        srcPos: from.1,
        srcPtr: from.2,
        dstArray: to.0,
        dstPos: to.1,
        dstPtr: to.2,
        extent: sys::hipExtent { width, height, depth },
        kind: sys::hipMemcpyKind_hipMemcpyDefault,
    }
}

pub(crate) const IMAGE_SUPPORT: c_uint =
    sys::hipDeviceAttribute_t_hipDeviceAttributeImageSupport as c_uint;

const _: () = {
    assert!(size_of::<hal_streams::ArrayDesc>() == size_of::<sys::HIP_ARRAY3D_DESCRIPTOR>());
    assert!(size_of::<hal_streams::ResourceDesc>() >= size_of::<sys::hipResourceDesc>());
};

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;

    fn words(desc: hipTextureDesc) -> [u32; 16] {
        // SAFETY: it is sixteen numbers of 32 bits, with no padding.
        unsafe { std::mem::transmute(desc) }
    }

    fn from_words(words: [u32; 16]) -> hipTextureDesc {
        // SAFETY: any bits are valid in each field.
        unsafe { std::mem::transmute(words) }
    }

    #[test]
    fn each_field_lands_at_its_offset() {
        macro_rules! offsets {
            ($($field:ident)*) => { [$(offset_of!(hipTextureDesc, $field)),*] };
        }
        let offsets = offsets!(
            addressMode filterMode readMode sRGB borderColor normalizedCoords maxAnisotropy
            mipmapFilterMode mipmapLevelBias minMipmapLevelClamp maxMipmapLevelClamp
        );
        assert_eq!(offsets, [0, 12, 16, 20, 24, 40, 44, 48, 52, 56, 60]);
        assert_eq!((size_of::<hipTextureDesc>(), align_of::<hipTextureDesc>()), (64, 4));

        let desc = TextureDesc::new().border([0.25, 0.5, 0.75, 1.0]).linear().srgb().anisotropy(8);
        let desc =
            desc.address_per_axis([AddressMode::Mirror, AddressMode::Wrap, AddressMode::Border]);
        let [r, g, b, a, bias, min, max] = [0.25, 0.5, 0.75, 1.0, -1.5, 2.0, 3.0].map(f32::to_bits);
        let expected = [2, 0, 3, 1, 1, 1, r, g, b, a, 1, 8, 0, bias, min, max];
        assert_eq!(
            words(to_hip_texture_desc(&desc.level_bias(-1.5).level_clamp(2.0, 3.0))),
            expected
        );
    }

    #[test]
    fn the_modes_have_hips_numbers() {
        use sys::*;
        let ours =
            [AddressMode::Wrap, AddressMode::Clamp, AddressMode::Mirror, AddressMode::Border];
        let theirs = [
            hipTextureAddressMode_hipAddressModeWrap,
            hipTextureAddressMode_hipAddressModeClamp,
            hipTextureAddressMode_hipAddressModeMirror,
            hipTextureAddressMode_hipAddressModeBorder,
        ];
        assert_eq!(
            ours.map(|mode| to_hip_texture_desc(&TextureDesc::new().address(mode)).addressMode[2]),
            theirs
        );
        let native = to_hip_texture_desc(&TextureDesc::new().linear().normalized_floats());
        assert_eq!(native.filterMode, hipTextureFilterMode_hipFilterModeLinear);
        assert_eq!(native.mipmapFilterMode, hipTextureFilterMode_hipFilterModePoint);
        assert_eq!(native.readMode, hipTextureReadMode_hipReadModeNormalizedFloat);
    }

    #[test]
    fn any_descriptor_comes_back_bit_for_bit_or_is_refused_by_its_field() -> Result<()> {
        let modes = [
            (0, 4, "addressMode[0]"),
            (1, 4, "addressMode[1]"),
            (2, 4, "addressMode[2]"),
            (3, 2, "filterMode"),
            (4, 2, "readMode"),
            (5, 2, "sRGB"),
            (12, 2, "mipmapFilterMode"),
        ];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..10_000 {
            let mut given = [(); 16].map(|()| random.u32(..));
            modes.iter().for_each(|&(word, count, _)| given[word] %= count);
            given[10] %= 2;
            given[11] = [0, 2, 16, given[11].max(2)][random.usize(..4)];
            assert_eq!(
                words(to_hip_texture_desc(&from_hip_texture_desc(&from_words(given))?)),
                given
            );

            let (word, count, field) = modes[random.usize(..modes.len())];
            given[word] = random.u32(count..);
            let refusal =
                from_hip_texture_desc(&from_words(given)).err().map(|error| error.to_string());
            assert!(refusal.is_some_and(|text| text.contains(&format!("`{field}`"))), "{given:?}");
        }
        Ok(())
    }

    #[test]
    fn a_zeroed_descriptor_is_not_taken_to_clamp() -> Result<()> {
        let row = hal_core::ImageDesc::new_1d(hal_core::ImageFormat::R_F32, 4);
        let refusal = from_hip_texture_desc(&from_words([0; 16]))?.validate(&row);
        assert!(
            refusal.is_err_and(|error| error.to_string().contains("`address_mode[0]` is Wrap"))
        );
        Ok(())
    }
}
