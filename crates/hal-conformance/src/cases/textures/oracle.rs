//! A plain sampler on the CPU, in `f64`, that every device's must agree with.

use hal_core::{
    AddressMode, Device, FilterMode, Image, ImageDesc, ReadMode, Result, Scalar, TextureDesc,
};
use half::f16;

pub(super) type Colour = [f64; 4];

/// The host's copy of an image.
#[derive(Clone)]
pub(super) struct Picture {
    pub(super) desc: ImageDesc,
    pub(super) levels: Vec<Vec<u8>>,
}

/// A question to a sampler.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Probe {
    pub(super) position: [f32; 3],
    pub(super) layer: i32,
    pub(super) level: f32,
    pub(super) gradients: [[f32; 3]; 2],
    pub(super) offset: [i32; 3],
}

pub(super) fn from_srgb(encoded: f64) -> f64 {
    if encoded <= 0.04045 { encoded / 12.92 } else { ((encoded + 0.055) / 1.055).powf(2.4) }
}

/// The number in a channel, and the greatest that an integer there can be.
pub(super) fn decode(scalar: Scalar, bytes: &[u8]) -> (f64, f64) {
    use hal_core::bytemuck::pod_read_unaligned as read;
    match scalar {
        Scalar::U8 => (bytes[0].into(), 255.0),
        Scalar::I8 => (read::<i8>(bytes).into(), 127.0),
        Scalar::U16 => (read::<u16>(bytes).into(), 65_535.0),
        Scalar::I16 => (read::<i16>(bytes).into(), 32_767.0),
        Scalar::U32 => (read::<u32>(bytes).into(), u32::MAX.into()),
        Scalar::I32 => (read::<i32>(bytes).into(), i32::MAX.into()),
        Scalar::F16 => (read::<f16>(bytes).into(), 1.0),
        _ => (read::<f32>(bytes).into(), 1.0),
    }
}

impl Picture {
    /// Each level is noise of its own. Floats lie between -2 and 2, and integers start with their extremes.
    pub(super) fn random(desc: ImageDesc, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let scalar = desc.format.scalar();
        let width = scalar.bytes() as usize;
        let mut channel = |index: u64| -> Vec<u8> {
            let float = 4.0 * random.f32() - 2.0;
            let top = 1u32 << (8 * width - 1);
            let bits = match (scalar, index) {
                (Scalar::F16, _) => f16::from_f32((float * 512.0).round() / 512.0).to_bits().into(),
                (Scalar::F32, _) => float.to_bits(),
                (_, ..3) => [top, top - 1, u32::MAX][index as usize],
                _ => random.u32(..),
            };
            bits.to_le_bytes()[..width].to_vec()
        };
        let level =
            |level| (0..desc.level_bytes(level) / width as u64).flat_map(&mut channel).collect();
        Self { desc, levels: (0..desc.levels).map(level).collect() }
    }

    pub(super) fn upload(&self, device: &Device) -> Result<Image> {
        let image = device.create_image(self.desc)?;
        (0..).zip(&self.levels).try_for_each(|(level, bytes)| {
            device.queue().write_image(&image.level(level)?, bytes)
        })?;
        Ok(image)
    }

    /// One level, as a picture of its own.
    pub(super) fn level(&self, level: u32) -> Self {
        let desc = ImageDesc::new(self.desc.format, self.desc.kind, self.desc.level_size(level));
        Self { desc, levels: vec![self.levels[level as usize].clone()] }
    }

    /// Where a texel starts in its level.
    pub(super) fn start(&self, [x, y, z]: [u32; 3], level: u32) -> usize {
        let [width, height, _] = self.desc.level_size(level);
        ((z * height + y) * width + x) as usize * self.desc.format.bytes() as usize
    }

    fn completed(&self, channel: impl Fn(usize) -> f64) -> Colour {
        [0, 1, 2, 3].map(|index| {
            if index < self.desc.format.channels() as usize {
                channel(index)
            } else {
                (index / 3) as f64
            }
        })
    }

    pub(super) fn texel(&self, how: &TextureDesc, place: [u32; 3], level: u32) -> Colour {
        let scalar = self.desc.format.scalar();
        let bytes = &self.levels[level as usize][self.start(place, level)..];
        self.completed(|index| {
            let (number, max_value) = decode(
                scalar,
                &bytes[index * scalar.bytes() as usize..][..scalar.bytes() as usize],
            );
            match how.read_mode {
                ReadMode::ElementType => number,
                _ if how.srgb && index < 3 => from_srgb(number / max_value),
                _ => (number / max_value).max(-1.0),
            }
        })
    }

    /// The texel at whole numbers, which may be anywhere.
    fn tap(&self, how: &TextureDesc, indices: [f64; 3], layer: i32, level: u32) -> Colour {
        let size = self.desc.level_size(level).map(f64::from);
        let mut place = [0.0, 0.0, f64::from(layer).clamp(0.0, size[2] - 1.0)];
        for axis in 0..self.desc.kind.axes() {
            let index = indices[axis];
            let side = size[axis];
            place[axis] = match how.address_mode[axis] {
                AddressMode::Border if index < 0.0 || index >= side => {
                    return self.completed(|channel| how.border_color[channel].into());
                }
                AddressMode::Wrap => index.rem_euclid(side),
                AddressMode::Mirror => {
                    side - 0.5 - (index.rem_euclid(2.0 * side) + 0.5 - side).abs()
                }
                _ => index.clamp(0.0, side - 1.0),
            };
        }
        self.texel(how, place.map(|index| index as u32), level)
    }

    /// A probe's position in texels of a level, moved by `nudge` of them.
    fn texels(&self, how: &TextureDesc, probe: &Probe, level: u32, nudge: [f64; 3]) -> [f64; 3] {
        let size = self.desc.level_size(level);
        [0, 1, 2].map(|axis| {
            let scale = if how.normalized_coords { size[axis].into() } else { 1.0 };
            // Further away, an `f64` has no room for the weights.
            (f64::from(probe.position[axis]) * scale).clamp(-1e12, 1e12)
                + f64::from(probe.offset[axis])
                + nudge[axis]
        })
    }

    fn filtered(&self, how: &TextureDesc, probe: &Probe, level: u32, nudge: [f64; 3]) -> Colour {
        let at = self.texels(how, probe, level, nudge);
        if how.filter_mode == FilterMode::Point {
            return self.tap(how, at.map(f64::floor), probe.layer, level);
        }
        // A blend is at its extreme on a texel's centre, so a nudge stops there.
        let exact = self.texels(how, probe, level, [0.0; 3]);
        let axes = self.desc.kind.axes();
        let at = [0, 1, 2].map(|axis| {
            let to_centre = exact[axis].floor() + 0.5 - exact[axis];
            if (0.01..1.0).contains(&(to_centre / nudge[axis])) {
                exact[axis] + to_centre
            } else {
                at[axis]
            }
        });
        mix((0..1 << axes).map(|corner: usize| {
            let indices =
                [0, 1, 2].map(|axis| (at[axis] - 0.5).floor() + (corner >> axis & 1) as f64);
            let share = |axis: usize| 1.0 - (indices[axis] + 0.5 - at[axis]).abs().min(1.0);
            ((0..axes).map(share).product(), self.tap(how, indices, probe.layer, level))
        }))
    }

    pub(super) fn sample(
        &self,
        how: &TextureDesc,
        probe: &Probe,
        level: f64,
        nudge: [f64; 3],
    ) -> Colour {
        let clamps = [how.min_mipmap_level_clamp, how.max_mipmap_level_clamp].map(f64::from);
        let level = (level + f64::from(how.mipmap_level_bias)).clamp(clamps[0], clamps[1]);
        let level = level.clamp(0.0, (self.desc.levels - 1).into());
        let shares = match how.mipmap_filter_mode {
            FilterMode::Point => [(1.0, (level + 0.5).ceil() - 1.0), (0.0, 0.0)],
            _ => [(1.0 - level.fract(), level.floor()), (level.fract(), level.ceil())],
        };
        mix(shares
            .into_iter()
            .map(|(share, level)| (share, self.filtered(how, probe, level as u32, nudge))))
    }

    /// At the level of its gradients, moved by `shift`.
    pub(super) fn sample_gradients(
        &self,
        how: &TextureDesc,
        probe: &Probe,
        shift: f64,
        nudge: [f64; 3],
    ) -> Colour {
        let length = |position| {
            let texels = self.texels(how, &Probe { position, ..Probe::default() }, 0, [0.0; 3]);
            texels[..self.desc.kind.axes()].iter().fold(0.0, |length: f64, &it| length.hypot(it))
        };
        let mut gradients = probe.gradients;
        gradients.sort_by(|&a, &b| length(b).total_cmp(&length(a)));
        let ratio =
            (length(gradients[0]) / length(gradients[1])).max(1.0).min(how.max_anisotropy.into());
        let level = (length(gradients[0]) / ratio).log2() + shift;
        let count = ratio.ceil();
        mix((0..count as u32).map(|index| {
            let along = ((f64::from(index) + 0.5) / count - 0.5) as f32;
            let position = [0, 1, 2].map(|axis| probe.position[axis] + along * gradients[0][axis]);
            (1.0 / count, self.sample(how, &Probe { position, ..*probe }, level, nudge))
        }))
    }

    pub(super) fn gather(
        &self,
        how: &TextureDesc,
        probe: &Probe,
        channel: usize,
        nudge: [f64; 3],
    ) -> Colour {
        let [left, top, _] = self.texels(how, probe, 0, nudge).map(|at| (at - 0.5).floor());
        [(0.0, 1.0), (1.0, 1.0), (1.0, 0.0), (0.0, 0.0)]
            .map(|(x, y)| self.tap(how, [left + x, top + y, 0.0], probe.layer, 0)[channel])
    }
}

pub(super) fn mix(parts: impl Iterator<Item = (f64, Colour)>) -> Colour {
    parts.fold([0.0; 4], |sum, (share, colour)| {
        [0, 1, 2, 3].map(|channel| sum[channel] + share * colour[channel])
    })
}
