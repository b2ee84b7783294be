//! Samplers, and images as the arguments of a launch.

use std::sync::Arc;

use cl3::sampler::{create_sampler, release_sampler};
use hal_core::driver::{self, Argument, ViewDesc, downcast};
use hal_core::{AddressMode, FilterMode, ImageLimits, NativeSampling, ReadMode, Result};
use opencl3::device::{
    CL_DEVICE_IMAGE_MAX_ARRAY_SIZE, CL_DEVICE_IMAGE2D_MAX_HEIGHT, CL_DEVICE_IMAGE2D_MAX_WIDTH,
    CL_DEVICE_IMAGE3D_MAX_DEPTH, CL_DEVICE_IMAGE3D_MAX_HEIGHT, CL_DEVICE_IMAGE3D_MAX_WIDTH,
};
use opencl3::memory::{
    CL_ADDRESS_CLAMP, CL_ADDRESS_CLAMP_TO_EDGE, CL_ADDRESS_MIRRORED_REPEAT, CL_ADDRESS_REPEAT,
    CL_FILTER_LINEAR, CL_FILTER_NEAREST,
};
use opencl3::types::{cl_command_queue, cl_mem};

use crate::convert::{Checked, narrow, unsupported};
use crate::handle::{Handle, Temporaries};
use crate::image::OpenClImage;
use crate::info::Query;

/// What the samplers of an OpenCL device do by themselves.
pub const NATIVE_SAMPLING: NativeSampling =
    NativeSampling::DEEP_TEXEL_COORDS.union(NativeSampling::LINEAR_3D);

/// The limits of a device that has images.
pub(crate) fn image_limits(query: Query) -> ImageLimits {
    let mut limits = ImageLimits::default();
    let max = |name| query.value(name).map_or(0, narrow);
    let [width, height] = [CL_DEVICE_IMAGE2D_MAX_WIDTH, CL_DEVICE_IMAGE2D_MAX_HEIGHT].map(max);
    limits.max_image_1d = width;
    limits.max_image_2d = [width, height];
    limits.max_image_3d =
        [CL_DEVICE_IMAGE3D_MAX_WIDTH, CL_DEVICE_IMAGE3D_MAX_HEIGHT, CL_DEVICE_IMAGE3D_MAX_DEPTH]
            .map(max);
    limits.max_image_2d_array = [width, height, max(CL_DEVICE_IMAGE_MAX_ARRAY_SIZE)];
    limits.native = NATIVE_SAMPLING;
    limits
}

pub(crate) struct OpenClTexture {
    pub(crate) sampler: Handle,
    image: Arc<dyn driver::Image>,
    mode: ReadMode,
    is_storage: bool,
}

impl OpenClTexture {
    /// # Safety
    ///
    /// As for `driver::Device::create_texture`.
    pub(crate) unsafe fn new(owner: &Arc<dyn driver::Image>, desc: &ViewDesc) -> Result<Self> {
        // SAFETY: the image comes from this device.
        let image = unsafe { downcast::<OpenClImage>(&**owner) };
        let sampling = &desc.sampling;
        image.offer(sampling.read_mode)?;
        let address = match sampling.address_mode[0] {
            AddressMode::Wrap => CL_ADDRESS_REPEAT,
            AddressMode::Mirror => CL_ADDRESS_MIRRORED_REPEAT,
            AddressMode::Border => CL_ADDRESS_CLAMP,
            _ => CL_ADDRESS_CLAMP_TO_EDGE,
        };
        let filter = if sampling.filter_mode == FilterMode::Linear {
            CL_FILTER_LINEAR
        } else {
            CL_FILTER_NEAREST
        };
        let raw = create_sampler(
            image.context.handle.raw(),
            sampling.normalized_coords.into(),
            address,
            filter,
        );
        // SAFETY: the new reference is ours.
        let sampler = unsafe { Handle::new(raw.checked("clCreateSampler")?, release_sampler) };
        Ok(Self {
            sampler,
            image: owner.clone(),
            mode: sampling.read_mode,
            is_storage: desc.storage,
        })
    }

    fn image(&self) -> &OpenClImage {
        // SAFETY: `new` took it to be one.
        unsafe { downcast(&*self.image) }
    }
}

// SAFETY: every image here has one level.
unsafe impl driver::Texture for OpenClTexture {}

/// # Safety
///
/// The arguments come from this device.
unsafe fn textures<'a>(arguments: &[Argument<'a>]) -> impl Iterator<Item = &'a OpenClTexture> {
    arguments.iter().filter_map(|argument| match argument {
        // SAFETY: the caller guarantees the type.
        Argument::Texture(texture) => Some(unsafe { downcast(&***texture) }),
        _ => None,
    })
}

/// The native image for one of a launch's arguments.
///
/// # Safety
///
/// The launch is as `driver::Encoder::encode` requires, and the queue is the context's.
pub(crate) unsafe fn bindable(
    queue: cl_command_queue,
    texture: &OpenClTexture,
    arguments: &[Argument<'_>],
    temporaries: &mut Temporaries,
) -> Result<cl_mem> {
    // SAFETY: core orders the launch against every other use of its images.
    unsafe {
        let image = texture.image();
        let mode = texture.mode;
        let raw = image.read_as(queue, mode)?;
        let mut stored = textures(arguments)
            .filter(|it| it.is_storage && Arc::ptr_eq(&it.image, &texture.image));
        if texture.is_storage && stored.any(|it| it.mode != mode) {
            return Err(unsupported(
                "OpenCL cannot store to one image as both integers and fractions at once",
            ));
        }
        // Levels lie in one native image, and a kernel may not both read and write that.
        if !texture.is_storage && stored.next().is_some() {
            let copy = image.snapshot(queue, mode)?;
            let raw_copy = copy.raw();
            temporaries.push((usize::MAX, copy));
            return Ok(raw_copy);
        }
        Ok(raw)
    }
}

/// Notes which twins a launch has written.
///
/// # Safety
///
/// The arguments come from this device.
pub(crate) unsafe fn note_stores(arguments: &[Argument<'_>]) {
    // SAFETY: the caller guarantees the type.
    for texture in unsafe { textures(arguments) }.filter(|it| it.is_storage) {
        texture.image().note_written(texture.mode);
    }
}
