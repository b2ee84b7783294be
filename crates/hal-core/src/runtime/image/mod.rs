//! Images, and the textures that read them.

mod emulation;
mod layout;
mod packing;
mod region;
mod texture;
mod transfer;

pub use region::ImageRegion;
pub use texture::Texture;

use std::fmt;
use std::sync::{Arc, Mutex};

use bytemuck::Pod;

use super::device::Device;
use super::engine::{Access, Allocation};
use super::support::lock;
use crate::contract::driver::{self, ViewDesc};
use crate::contract::error::bail;
use crate::{Features, ImageDesc, ImageFormat, ImageKind, ImageLimits, Result, TextureDesc};

/// An image keeps the views that were used last, up to so many.
const MAX_VIEWS: usize = 32;

/// The users' share of an image; work in flight holds the allocation and the views themselves.
struct Owner {
    /// Its ranges count levels, not bytes.
    allocation: Arc<Allocation>,
    driver: Arc<dyn driver::Image>,
    /// The most recently used comes first.
    views: Mutex<Vec<(ViewDesc, Arc<dyn driver::Texture>)>>,
    desc: ImageDesc,
    device: Device,
}

impl Drop for Owner {
    fn drop(&mut self) {
        let has_views_in_use =
            lock(&self.views).iter().any(|(_, view)| Arc::strong_count(view) > 1);
        if has_views_in_use || Arc::strong_count(&self.allocation) > 1 {
            self.device.shared.scheduler.reclaim_soon(self.desc.bytes());
        }
    }
}

/// Texels in a device's memory, laid out as its texture units like. It starts as zeros, and is
/// ordered and kept alive like a [`Buffer`](crate::Buffer).
///
/// ```
/// use hal_core::{Grid, ImageDesc, ImageFormat, TextureDesc};
///
/// # fn main() -> hal_core::Result<()> {
/// # let device = hal_core::Backends::new().with(hal_ptx_sim::Sim).open_best()?;
/// let halve = hal_wgsl::compile(&device, "
///     @group(0) @binding(0) var picture: texture_2d<f32>;
///     @group(0) @binding(1) var how: sampler;
///     @group(0) @binding(2) var half: texture_storage_2d<r8unorm, write>;
///     @compute @workgroup_size(8, 8)
///     fn halve(@builtin(global_invocation_id) id: vec3u) {
///         let centre = (vec2f(id.xy) + 0.5) / vec2f(textureDimensions(half));
///         textureStore(half, id.xy, textureSampleLevel(picture, how, centre, 0));
///     }")?.kernel("halve")?;
/// let texels = [0u8, 20, 100, 100, 40, 60, 200, 200];
/// let image = device.upload_image(ImageDesc::new_2d(ImageFormat::R_U8, 4, 2), &texels)?;
/// let picture = image.texture(TextureDesc::new().linear().normalized_floats())?;
/// let half = device.create_image(ImageDesc::new_2d(ImageFormat::R_U8, 2, 1).storage())?;
/// let queue = device.queue();
/// queue.launch(&halve, Grid::threads([2, 1]), (&picture, &picture, &half))?;
/// assert_eq!(queue.read_image::<u8>(&half)?, [30, 150]);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Image {
    owner: Arc<Owner>,
    /// The one level that this handle stands for, or `None` for all of them.
    level: Option<u32>,
}

impl Image {
    /// Its format and shape. That of a [`level`](Self::level) has the level's size.
    pub fn desc(&self) -> ImageDesc {
        let desc = self.owner.desc;
        self.level.map_or(desc, |level| ImageDesc {
            size: desc.level_size(level),
            levels: 1,
            ..desc
        })
    }

    /// How a texel is stored.
    pub fn format(&self) -> ImageFormat {
        self.owner.desc.format
    }

    /// The width, the height, and the depth or the layers.
    pub fn size(&self) -> [u32; 3] {
        self.desc().size
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.owner.device
    }

    /// One mip level, as an image that shares this one's memory. Transfers and storage parameters
    /// take an image of several levels to mean its first.
    pub fn level(&self, level: u32) -> Result<Self> {
        let levels = self.desc().levels;
        if level >= levels {
            bail!(OutOfBounds, "there is no level {level} in an image of {levels}");
        }
        Ok(Self { owner: self.owner.clone(), level: self.level.or((levels > 1).then_some(level)) })
    }

    fn first_level(&self) -> u32 {
        self.level.unwrap_or(0)
    }

    fn is_packed(&self) -> bool {
        self.owner.desc.is_packed(self.device().image_limits().native)
    }

    /// The use of so many of its levels, from the first.
    pub(crate) fn access(&self, levels: u32, write: bool) -> Access<'_> {
        let first = u64::from(self.first_level());
        Access::new(&self.owner.allocation, first..first + u64::from(levels), write)
    }

    /// The driver's object for a descriptor that its samplers can follow.
    pub(crate) fn view(
        &self,
        sampling: TextureDesc,
        storage: bool,
    ) -> Result<Arc<dyn driver::Texture>> {
        let Owner { views, driver, device, desc, .. } = &*self.owner;
        let level =
            self.level.or(storage.then_some(0)).filter(|_| desc.levels > 1 && !self.is_packed());
        let wanted = ViewDesc::new(level, storage, sampling);
        let mut views = lock(views);
        if let Some(index) = views.iter().position(|(known, _)| *known == wanted) {
            views[..=index].rotate_right(1);
        } else {
            // SAFETY: the image is the device's, has the level, and suits the descriptor.
            let view = unsafe { device.shared.driver.create_texture(driver, &wanted) }?;
            views.truncate(MAX_VIEWS - 1);
            views.insert(0, (wanted, view));
        }
        Ok(views[0].1.clone())
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image({}, {:?}, on {})", self.desc(), self.size(), self.device().id())
    }
}

impl Device {
    /// Its limits on images.
    pub fn image_limits(&self) -> &ImageLimits {
        &self.description().images
    }

    /// An image of zeros.
    pub fn create_image(&self, desc: ImageDesc) -> Result<Image> {
        self.run("image", || {
            let shared = &self.shared;
            let mut needed = Features::TEXTURES;
            needed.set(Features::STORAGE_IMAGES_3D, desc.storage && desc.kind == ImageKind::D3);
            if let Some(name) = (needed - self.features()).names().next() {
                bail!(Unsupported, "the device lacks the feature {name}");
            }
            desc.validate(self.image_limits())?;
            let native = packing::native_desc(&desc, self.image_limits().native);
            let (count, driver) = self.retry_after_trim(|| {
                Ok((shared.images.take(1)?, shared.driver.create_image(&native)?))
            })?;
            let permits = [count, shared.buffer_bytes.take(native.bytes())?];
            let allocation = Arc::new(Allocation::of_image(driver.clone(), &desc, permits)?);
            let owner =
                Owner { allocation, driver, views: Mutex::default(), desc, device: self.clone() };
            Ok(Image { owner: Arc::new(owner), level: None })
        })
    }

    /// An image whose first level is a copy of `data`: its rows in order, with nothing between them.
    pub fn upload_image<T: Pod>(&self, desc: ImageDesc, data: &[T]) -> Result<Image> {
        let image = self.create_image(desc)?;
        self.queue().write_image(&image, data)?;
        Ok(image)
    }
}
