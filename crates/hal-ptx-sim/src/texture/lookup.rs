//! Addressing and filtering.

use hal_core::{AddressMode, FilterMode, TextureDesc};

use super::object::{SimTexture, Texel};

/// One lane's lookup in a texture.
#[derive(Clone, Copy)]
pub(crate) struct Lookup<'a> {
    pub(crate) texture: &'a SimTexture,
    pub(crate) sampler: &'a TextureDesc,
    /// The coordinates, which count texels unless the sampler says that they are normalised.
    pub(crate) position: [f32; 3],
    pub(crate) layer: u32,
    /// What is added to the position, in texels.
    pub(crate) offset: [i32; 3],
}

/// The texels that a linear filter blends: two along each axis.
struct Footprint {
    /// The indices of the one nearest to the origin.
    first: [i64; 3],
    /// The weight of the second one along each axis.
    weights: [f32; 3],
}

impl Lookup<'_> {
    /// Samples at a level of detail, before the sampler's bias and clamps.
    pub(crate) fn at_level(&self, level: f32) -> Texel {
        let sampler = self.sampler;
        let last_level = (self.texture.levels() - 1) as f32;
        // Unlike `clamp`, these turn a NaN into a bound.
        let level = (level + sampler.mipmap_level_bias)
            .max(sampler.min_mipmap_level_clamp)
            .min(sampler.max_mipmap_level_clamp)
            .max(0.0)
            .min(last_level);
        if sampler.mipmap_filter_mode == FilterMode::Point {
            return self.sample_level((level - 0.5).ceil() as u32);
        }
        let finer = level as u32;
        let weight = quantize_weight(level.fract().into());
        lerp(|| self.sample_level(finer), || self.sample_level(finer + 1), weight)
    }

    /// Samples at the level of detail that two gradients give. With anisotropy, the result is the mean
    /// of several samples along the longer gradient.
    pub(crate) fn with_gradients(&self, [dx, dy]: [[f32; 3]; 2]) -> Texel {
        let (major_axis, minor_axis) =
            if self.length_in_texels(dx) > self.length_in_texels(dy) { (dx, dy) } else { (dy, dx) };
        let major_length = self.length_in_texels(major_axis);
        let max_anisotropy = self.sampler.max_anisotropy.max(1) as f32;
        let anisotropy =
            (major_length / self.length_in_texels(minor_axis)).max(1.0).min(max_anisotropy);
        let level = (major_length / anisotropy).log2();
        let sample_count = anisotropy.ceil() as u32;
        if sample_count == 1 {
            return self.at_level(level);
        }
        let mut mean = [0; 4];
        for index in 0..sample_count {
            let along = (index as f32 + 0.5) / sample_count as f32 - 0.5;
            let position = [0, 1, 2].map(|axis| self.position[axis] + along * major_axis[axis]);
            let sample = Self { position, ..*self };
            mean = lerp(|| mean, || sample.at_level(level), 1.0 / (index + 1) as f32);
        }
        mean
    }

    /// One channel of each of the four texels that a linear filter would blend, as `tld4` gives them:
    /// counter-clockwise from the lower left, where y grows downwards.
    pub(crate) fn gathered(&self, channel: usize) -> Texel {
        let [x, y, z] = self.footprint(0).first;
        [[x, y + 1], [x + 1, y + 1], [x + 1, y], [x, y]]
            .map(|[x, y]| self.fetch([x, y, z], 0)[channel])
    }

    fn axes(&self) -> usize {
        self.texture.image.desc.kind.axes()
    }

    /// How many texels of a level one unit of the coordinates spans along each axis.
    fn texels_per_unit(&self, level: u32) -> [u32; 3] {
        if self.sampler.normalized_coords { self.texture.size(level) } else { [1; 3] }
    }

    fn length_in_texels(&self, gradient: [f32; 3]) -> f32 {
        let scale = self.texels_per_unit(0);
        let squares = (0..self.axes()).map(|axis| (gradient[axis] * scale[axis] as f32).powi(2));
        squares.sum::<f32>().sqrt()
    }

    fn position_in_texels(&self, level: u32) -> [f64; 3] {
        // Clamping to this keeps the indices of neighbouring texels from overflowing.
        const MAX_DISTANCE: f64 = (1u64 << 50) as f64;

        let scale = self.texels_per_unit(level);
        [0, 1, 2].map(|axis| {
            let texels = f64::from(self.position[axis]) * f64::from(scale[axis]);
            let texels =
                if texels.is_nan() { 0.0 } else { texels.clamp(-MAX_DISTANCE, MAX_DISTANCE) };
            texels + f64::from(self.offset[axis])
        })
    }

    fn footprint(&self, level: u32) -> Footprint {
        // A texel's centre is half a texel past its index.
        let from_centres = self.position_in_texels(level).map(|texels| texels - 0.5);
        Footprint {
            first: from_centres.map(|texels| texels.floor() as i64),
            weights: from_centres.map(|texels| quantize_weight(texels - texels.floor())),
        }
    }

    fn sample_level(&self, level: u32) -> Texel {
        if self.sampler.filter_mode == FilterMode::Point {
            let indices = self.position_in_texels(level).map(|texels| texels.floor() as i64);
            return self.fetch(indices, level);
        }
        let Footprint { first, weights } = self.footprint(level);
        self.filter(first, &weights[..self.axes()], level)
    }

    /// Filters linearly along as many axes as there are weights, from the last to the first.
    fn filter(&self, first: [i64; 3], weights: &[f32], level: u32) -> Texel {
        let Some((&weight, inner)) = weights.split_last() else { return self.fetch(first, level) };
        let mut second = first;
        second[inner.len()] += 1;
        lerp(|| self.filter(first, inner, level), || self.filter(second, inner, level), weight)
    }

    /// Reads the texel at indices that may be outside the level, as the address modes say.
    fn fetch(&self, indices: [i64; 3], level: u32) -> Texel {
        let size = self.texture.size(level);
        let mut inside = [0, 0, self.layer.min(size[2] - 1)];
        for axis in 0..self.axes() {
            let index = indices[axis];
            let side = i64::from(size[axis]);
            inside[axis] = match self.sampler.address_mode[axis] {
                AddressMode::Wrap => index.rem_euclid(side),
                AddressMode::Mirror if index.div_euclid(side) % 2 == 0 => index.rem_euclid(side),
                AddressMode::Mirror => side - 1 - index.rem_euclid(side),
                AddressMode::Border if !(0..side).contains(&index) => {
                    return self.sampler.border_words(self.texture.image.desc.format);
                }
                _ => index.clamp(0, side - 1),
            } as u32;
        }
        self.texture.texel(inside, level)
    }
}

/// A texture unit's weights are fixed-point numbers with eight fractional bits.
fn quantize_weight(weight: f64) -> f32 {
    ((weight * 256.0).round() / 256.0) as f32
}

/// Interpolates linearly. A texel with no weight is not read, so a NaN in it does not spread.
fn lerp(first: impl FnOnce() -> Texel, second: impl FnOnce() -> Texel, weight: f32) -> Texel {
    if weight == 0.0 {
        return first();
    }
    if weight == 1.0 {
        return second();
    }
    let first = first().map(f32::from_bits);
    let second = second().map(f32::from_bits);
    [0, 1, 2, 3]
        .map(|channel| ((1.0 - weight) * first[channel] + weight * second[channel]).to_bits())
}
