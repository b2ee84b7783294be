//! Texture and surface objects, and a texture unit as CUDA's programming guide describes one.

use std::any::Any;
use std::sync::{Arc, Mutex, Weak};

use foldhash::HashMap;
use hal_core::driver::{self, ViewDesc, lock};
use hal_core::{
    AddressMode, BackendError, ErrorKind, FilterMode, NativeSampling, ReadMode, Result, Scalar,
    TextureDesc,
};

use crate::image::{self, SimImage};

/// What the embedded device's samplers do by themselves.
pub const NATIVE_SAMPLING: NativeSampling = NativeSampling::all();

/// A device's live objects, and the last handle. None is given out twice.
#[derive(Default)]
pub(crate) struct Textures(Mutex<(HashMap<u64, Weak<SimTexture>>, u64)>);

impl Textures {
    pub(crate) fn create(
        self: &Arc<Self>,
        image: &Arc<dyn driver::Image>,
        view: &ViewDesc,
    ) -> Result<Arc<SimTexture>> {
        let image = (image.clone() as Arc<dyn Any + Send + Sync>).downcast().map_err(|_| {
            BackendError::new(ErrorKind::InvalidArgument, "the image is another backend's")
        })?;
        let (live, last) = &mut *lock(&self.0);
        *last += 1;
        let texture =
            Arc::new(SimTexture { image, view: *view, handle: *last, table: self.clone() });
        live.insert(*last, Arc::downgrade(&texture));
        Ok(texture)
    }

    pub(crate) fn find(&self, handle: u64) -> Option<Arc<SimTexture>> {
        lock(&self.0).0.get(&handle)?.upgrade()
    }
}

pub(crate) struct SimTexture {
    pub(crate) image: Arc<SimImage>,
    pub(crate) view: ViewDesc,
    handle: u64,
    table: Arc<Textures>,
}

impl Drop for SimTexture {
    fn drop(&mut self) {
        lock(&self.table.0).0.remove(&self.handle);
    }
}

// SAFETY: every level that it is asked for is held to those of its view.
unsafe impl driver::Texture for SimTexture {
    fn handle(&self) -> Option<u64> {
        Some(self.handle)
    }
}

/// Four channels, as the bits of floats or of integers.
pub(crate) type Texel = [u32; 4];

impl SimTexture {
    pub(crate) fn levels(&self) -> u32 {
        if self.view.level.is_some() { 1 } else { self.image.desc.levels }
    }

    /// The image's number for the nearest level that the view has.
    pub(crate) fn level(&self, level: u32) -> u32 {
        self.view.level.unwrap_or(0) + level.min(self.levels() - 1)
    }

    pub(crate) fn size(&self, level: u32) -> [u32; 3] {
        self.image.desc.level_size(self.level(level))
    }

    /// Channels that the image lacks are zero, as is all of a texel outside it.
    pub(crate) fn texel(&self, [x, y, z]: [u32; 3], level: u32) -> Texel {
        let (format, reading) = (self.image.desc.format, &self.view.sampling);
        let (scalar, bytes) = (format.scalar(), format.bytes() as usize);
        let stored = self
            .image
            .row(self.level(level), y, z)
            .chunks(bytes)
            .nth(x as usize)
            .unwrap_or_default();
        let mut texel = [0; 4];
        for (channel, stored) in stored.chunks(scalar.bytes() as usize).enumerate() {
            let bits = image::read(stored) as u32;
            let (number, most) = match scalar {
                Scalar::I8 => (bits as i8 as i32, 127.0),
                Scalar::I16 => (bits as i16 as i32, 32_767.0),
                Scalar::U8 => (bits as i32, 255.0),
                _ => (bits as i32, 65_535.0),
            };
            let fraction = (number as f32 / most).max(-1.0);
            texel[channel] = match reading.read_mode {
                _ if scalar == Scalar::F16 => half::f16::from_bits(bits as u16).to_f32().to_bits(),
                ReadMode::ElementType => number as u32,
                _ if !reading.srgb || channel == 3 => fraction.to_bits(),
                _ if fraction <= 0.04045 => (fraction / 12.92).to_bits(),
                _ => ((fraction + 0.055) / 1.055).powf(2.4).to_bits(),
            };
        }
        texel
    }
}

/// Weights have eight fractional bits.
fn fixed_point(weight: f64) -> f32 {
    ((weight * 256.0).round() / 256.0) as f32
}

fn blend(first: impl FnOnce() -> Texel, second: impl FnOnce() -> Texel, weight: f32) -> Texel {
    match weight {
        0.0 => first(),
        1.0 => second(),
        _ => {
            let [first, second] = [first(), second()].map(|texel| texel.map(f32::from_bits));
            [0, 1, 2, 3].map(|channel| {
                ((1.0 - weight) * first[channel] + weight * second[channel]).to_bits()
            })
        }
    }
}

/// One lane's question to a texture.
#[derive(Clone, Copy)]
pub(crate) struct Lookup<'a> {
    pub(crate) texture: &'a SimTexture,
    pub(crate) sampler: &'a TextureDesc,
    pub(crate) position: [f32; 3],
    pub(crate) layer: u32,
    pub(crate) offset: [i32; 3],
}

impl Lookup<'_> {
    fn axes(&self) -> usize {
        self.texture.image.desc.kind.axes()
    }

    /// The position in texels of a level.
    fn scaled(&self, level: u32) -> [f64; 3] {
        const FAR: f64 = (1u64 << 50) as f64;

        let size = self.texture.size(level);
        [0, 1, 2].map(|axis| {
            let unit = if self.sampler.normalized_coords { size[axis].into() } else { 1.0 };
            let texels = (f64::from(self.position[axis]) * unit).clamp(-FAR, FAR);
            (if texels.is_nan() { 0.0 } else { texels }) + f64::from(self.offset[axis])
        })
    }

    /// The texel at indices that may be outside the level.
    pub(crate) fn addressed(&self, indices: [i64; 3], level: u32) -> Texel {
        let size = self.texture.size(level);
        let mut place = [0, 0, self.layer.min(size[2] - 1)];
        for axis in 0..self.axes() {
            let (index, side) = (indices[axis], i64::from(size[axis]));
            place[axis] = match self.sampler.address_mode[axis] {
                AddressMode::Wrap => index.rem_euclid(side),
                AddressMode::Mirror if index.div_euclid(side) % 2 == 0 => index.rem_euclid(side),
                AddressMode::Mirror => side - 1 - index.rem_euclid(side),
                AddressMode::Border if !(0..side).contains(&index) => {
                    return self.sampler.border_words(self.texture.image.desc.format);
                }
                _ => index.clamp(0, side - 1),
            } as u32;
        }
        self.texture.texel(place, level)
    }

    /// The first of the texels around the position, and the weight of the second along each axis.
    fn footprint(&self, level: u32) -> ([i64; 3], [f32; 3]) {
        let centres = self.scaled(level).map(|texels| texels - 0.5);
        (centres.map(|it| it.floor() as i64), centres.map(|it| fixed_point(it - it.floor())))
    }

    fn blended(&self, first: [i64; 3], weights: &[f32], level: u32) -> Texel {
        let Some((&weight, inner)) = weights.split_last() else {
            return self.addressed(first, level);
        };
        let mut second = first;
        second[inner.len()] += 1;
        blend(|| self.blended(first, inner, level), || self.blended(second, inner, level), weight)
    }

    fn in_level(&self, level: u32) -> Texel {
        if self.sampler.filter_mode == FilterMode::Point {
            return self.addressed(self.scaled(level).map(|texels| texels.floor() as i64), level);
        }
        let (first, weights) = self.footprint(level);
        self.blended(first, &weights[..self.axes()], level)
    }

    pub(crate) fn at_level(&self, level: f32) -> Texel {
        let TextureDesc {
            mipmap_level_bias, min_mipmap_level_clamp, max_mipmap_level_clamp, ..
        } = *self.sampler;
        let level =
            (level + mipmap_level_bias).max(min_mipmap_level_clamp).min(max_mipmap_level_clamp);
        let level = level.max(0.0).min((self.texture.levels() - 1) as f32);
        if self.sampler.mipmap_filter_mode == FilterMode::Point {
            return self.in_level((level - 0.5).ceil() as u32);
        }
        let first = level as u32;
        blend(
            || self.in_level(first),
            || self.in_level(first + 1),
            fixed_point(level.fract().into()),
        )
    }

    /// With anisotropy, the mean of samples along the longer gradient.
    pub(crate) fn with_gradients(&self, gradients: [[f32; 3]; 2]) -> Texel {
        let size = self
            .texture
            .size(0)
            .map(|side| if self.sampler.normalized_coords { side as f32 } else { 1.0 });
        let length = |gradient: &[f32; 3]| {
            (0..self.axes()).map(|axis| (gradient[axis] * size[axis]).powi(2)).sum::<f32>().sqrt()
        };
        let [shorter, longer] = if length(&gradients[0]) > length(&gradients[1]) {
            [gradients[1], gradients[0]]
        } else {
            gradients
        };
        let ratio = (length(&longer) / length(&shorter))
            .max(1.0)
            .min(self.sampler.max_anisotropy.max(1) as f32);
        let (level, count) = ((length(&longer) / ratio).log2(), ratio.ceil() as u32);
        if count == 1 {
            return self.at_level(level);
        }
        (0..count).fold([0; 4], |mean, index| {
            let along = (index as f32 + 0.5) / count as f32 - 0.5;
            let position = [0, 1, 2].map(|axis| self.position[axis] + along * longer[axis]);
            blend(|| mean, || Self { position, ..*self }.at_level(level), 1.0 / (index + 1) as f32)
        })
    }

    /// Counter-clockwise from the lower left, where y grows downwards.
    pub(crate) fn gathered(&self, channel: usize) -> Texel {
        let ([x, y, z], _) = self.footprint(0);
        [[x, y + 1], [x + 1, y + 1], [x + 1, y], [x, y]]
            .map(|[x, y]| self.addressed([x, y, z], 0)[channel])
    }
}
