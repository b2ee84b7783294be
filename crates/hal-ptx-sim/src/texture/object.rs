//! Texture and surface objects, which kernels know by their handles.

use std::any::Any;
use std::sync::{Arc, Mutex, Weak};

use foldhash::HashMap;
use hal_core::driver::{self, ViewDesc, lock};
use hal_core::{BackendError, ErrorKind, ReadMode, Result, Scalar};

use crate::image::{self, SimImage};

/// Four channels, as the bits of floats or of integers.
pub(crate) type Texel = [u32; 4];

/// A device's live objects.
#[derive(Default)]
pub(crate) struct Textures(Mutex<HandleTable>);

#[derive(Default)]
struct HandleTable {
    live: HashMap<u64, Weak<SimTexture>>,
    /// No handle is given out twice, so that a stale one stays invalid. None is 0.
    last_handle: u64,
}

impl Textures {
    pub(crate) fn create(
        self: &Arc<Self>,
        image: &Arc<dyn driver::Image>,
        view: &ViewDesc,
    ) -> Result<Arc<SimTexture>> {
        let image = (image.clone() as Arc<dyn Any + Send + Sync>).downcast().map_err(|_| {
            BackendError::new(ErrorKind::InvalidArgument, "the image is another backend's")
        })?;
        let mut table = lock(&self.0);
        table.last_handle += 1;
        let handle = table.last_handle;
        let texture = Arc::new(SimTexture { image, view: *view, handle, owner: self.clone() });
        table.live.insert(handle, Arc::downgrade(&texture));
        Ok(texture)
    }

    pub(crate) fn find(&self, handle: u64) -> Option<Arc<SimTexture>> {
        lock(&self.0).live.get(&handle)?.upgrade()
    }
}

/// A texture or a surface, which is a view of an image.
pub(crate) struct SimTexture {
    pub(crate) image: Arc<SimImage>,
    pub(crate) view: ViewDesc,
    handle: u64,
    owner: Arc<Textures>,
}

impl Drop for SimTexture {
    fn drop(&mut self) {
        lock(&self.owner.0).live.remove(&self.handle);
    }
}

// SAFETY: every level that it is asked for is clamped to those of its view.
unsafe impl driver::Texture for SimTexture {
    fn handle(&self) -> Option<u64> {
        Some(self.handle)
    }
}

impl SimTexture {
    /// How many mipmap levels the view has.
    pub(crate) fn levels(&self) -> u32 {
        if self.view.level.is_some() { 1 } else { self.image.desc.levels }
    }

    /// The image's number for a level of the view, or for its last one if it has fewer.
    pub(crate) fn level(&self, level: u32) -> u32 {
        self.view.level.unwrap_or(0) + level.min(self.levels() - 1)
    }

    /// The size of a level of the view, in texels.
    pub(crate) fn size(&self, level: u32) -> [u32; 3] {
        self.image.desc.level_size(self.level(level))
    }

    /// Reads one texel. The channels that the image lacks are zero, as is all of a texel outside it.
    pub(crate) fn texel(&self, [x, y, z]: [u32; 3], level: u32) -> Texel {
        let format = self.image.desc.format;
        let row = self.image.row(self.level(level), y, z);
        let stored = row.chunks(format.bytes() as usize).nth(x as usize).unwrap_or_default();
        let mut texel = [0; 4];
        for (channel, bytes) in stored.chunks(format.scalar().bytes() as usize).enumerate() {
            texel[channel] = self.convert(image::read(bytes) as u32, channel);
        }
        texel
    }

    /// Converts the stored bits of a channel to 32 bits, as the view's read mode says.
    fn convert(&self, bits: u32, channel: usize) -> u32 {
        const ALPHA: usize = 3;

        let (extended, max) = match self.image.desc.format.scalar() {
            Scalar::F16 => return half::f16::from_bits(bits as u16).to_f32().to_bits(),
            Scalar::I8 => (i32::from(bits as i8), 127.0),
            Scalar::I16 => (i32::from(bits as i16), 32_767.0),
            Scalar::U8 => (bits as i32, 255.0),
            // A channel of 32 bits is never normalised.
            _ => (bits as i32, 65_535.0),
        };
        let sampling = &self.view.sampling;
        if sampling.read_mode == ReadMode::ElementType {
            return extended as u32;
        }
        let normalised = (extended as f32 / max).max(-1.0);
        let is_srgb = sampling.srgb && channel != ALPHA;
        if is_srgb { srgb_to_linear(normalised).to_bits() } else { normalised.to_bits() }
    }
}

fn srgb_to_linear(value: f32) -> f32 {
    if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }
}
