//! Sampling. The texture unit filters; the kernel picks the level, since units disagree on that.

use std::mem::offset_of;

use hal_core::translate::SamplerState;
use hal_core::{AddressMode, ImageKind};
use hal_ir::{Compute, Control, Coordinates, Gather, ImageOp, Math, Op, Scalar, Value};

use super::site::{Site, float};
use crate::lower::builder::Builder;
use crate::operation::Arithmetic;

/// Where a texture is sampled.
#[derive(Clone)]
pub(super) struct Place {
    pub(super) position: Vec<Value>,
    /// Within the array.
    pub(super) layer: Option<Value>,
    /// In texels, for each axis or for none.
    pub(super) offset: Vec<Value>,
}

impl Site {
    pub(super) fn place(
        self,
        builder: &mut Builder,
        position: Vec<Value>,
        layer: Option<Value>,
        mut offset: Vec<Value>,
    ) -> Place {
        let layer = layer.map(|layer| {
            let layer = if layer.scalar().is_signed() {
                builder.max(layer, Value::zero(layer.scalar()))
            } else {
                layer
            };
            let layer = builder.index(layer);
            let layers = self.side(builder, 2);
            let last = builder.sub(layers, Value::uint(1));
            builder.min(layer, last)
        });
        if offset.iter().all(|texels| texels.as_int() == Some(0)) {
            offset.clear();
        }
        Place { position, layer, offset }
    }

    fn float_side(self, builder: &mut Builder, axis: usize) -> Value {
        let side = self.side(builder, axis);
        builder.convert(side, Scalar::F32)
    }

    /// How many texels one unit of the kernel's coordinates is, along a side of so many.
    pub(super) fn texels_per_unit(self, builder: &mut Builder, side: Value) -> Value {
        let in_texels = self.flag(builder, SamplerState::TEXEL_COORDS);
        builder.select(in_texels, float(1.0), side)
    }

    /// The size of a texel of the first level in the kernel's coordinates, and that of the image.
    fn texel_and_whole(self, builder: &mut Builder, axis: usize) -> [Value; 2] {
        let side = self.float_side(builder, axis);
        let texels = self.texels_per_unit(builder, side);
        [float(1.0), side].map(|count| builder.divide(count, texels))
    }

    /// For `textureSampleBaseClampToEdge`.
    pub(super) fn keep_inside(self, builder: &mut Builder, place: &mut Place) {
        for (axis, coordinate) in place.position.iter_mut().enumerate() {
            let [texel, whole] = self.texel_and_whole(builder, axis);
            let first = builder.mul(texel, float(0.5));
            let last = builder.sub(whole, first);
            *coordinate = builder.clamp(*coordinate, first, last);
        }
    }

    /// A coordinate near the image that samples the same, whatever the offset. A NaN becomes a number.
    pub(super) fn tamed(self, builder: &mut Builder, coordinate: Value, axis: usize) -> Value {
        const MARGIN: f64 = 16.0;
        /// Every float beyond is even.
        const FAR: f64 = (1 << 24) as f64;

        let finite = builder.clamp_to(coordinate, -FAR, FAR);
        let half = builder.mul(finite, float(0.5));
        let periods = builder.math(Math::Trunc, half);
        let passed = builder.mul(periods, float(2.0));
        let rest = builder.sub(finite, passed);
        let [_, whole] = self.texel_and_whole(builder, axis);
        let end = builder.add(whole, float(MARGIN));
        let near = builder.clamp(finite, float(-MARGIN), end);
        let repeats = self.has_mode(builder, axis, &[AddressMode::Wrap, AddressMode::Mirror]);
        builder.select(repeats, rest, near)
    }

    /// A coordinate that samples the same, and that is not far beyond the edge unless it repeats.
    fn bounded(self, builder: &mut Builder, coordinate: Value, axis: usize) -> Value {
        let in_texels = self.flag(builder, SamplerState::TEXEL_COORDS);
        let beyond_the_edge = builder.select(in_texels, float(f64::from(1 << 22)), float(2.0));
        let repeats = self.has_mode(builder, axis, &[AddressMode::Wrap, AddressMode::Mirror]);
        let most = builder.select(repeats, float(f32::MAX.into()), beyond_the_edge);
        let least = builder.sub(float(0.0), most);
        builder.clamp(coordinate, least, most)
    }

    /// The coordinates and layer for the native sampler.
    fn native_operands(self, builder: &mut Builder, place: &Place, gathers: bool) -> Vec<Value> {
        let mut operands = place.position.clone();
        for (axis, coordinate) in operands.iter_mut().enumerate() {
            if let Some(&texels) = place.offset.get(axis) {
                let texels = builder.convert(texels, Scalar::F32);
                let [texel, _] = self.texel_and_whole(builder, axis);
                let step = builder.mul(texels, texel);
                *coordinate = builder.add(*coordinate, step);
            }
            *coordinate = match self.native.coordinates {
                Coordinates::Near => self.tamed(builder, *coordinate, axis),
                Coordinates::Bounded => self.bounded(builder, *coordinate, axis),
                Coordinates::Any => *coordinate,
            };
            if self.is_general && matches!(self.image.kind, ImageKind::D3 | ImageKind::D2Array) {
                let normalized = self.normalized(builder, *coordinate, axis, gathers);
                let normalizes = self.flag(builder, SamplerState::NORMALIZES);
                *coordinate = builder.select(normalizes, normalized, *coordinate);
            }
        }
        operands.extend(place.layer);
        operands
    }

    /// Where only the choice of texels counts, it moves away from where rounding could change that.
    fn normalized(self, builder: &mut Builder, texels: Value, axis: usize, gathers: bool) -> Value {
        let shift = if gathers { 0.5 } else { 0.0 };
        let shifted = builder.sub(texels, float(shift));
        let first = builder.math(Math::Floor, shifted);
        let middle = builder.add(first, float(0.5 + shift));
        let blends =
            if gathers { Value::bool(false) } else { self.flag(builder, SamplerState::LINEAR) };
        let texels = builder.select(blends, texels, middle);
        let side = self.float_side(builder, axis);
        builder.divide(texels, side)
    }

    /// `textureSampleLevel`.
    pub(super) fn sample(self, builder: &mut Builder, place: &Place, level: Value) -> Vec<Value> {
        let clamp = offset_of!(SamplerState, level_clamp);
        let [bias, least, most] = [offset_of!(SamplerState, bias), clamp, clamp + 4]
            .map(|at| self.sampler_word(builder, at, Scalar::F32));
        let biased = builder.add(level, bias);
        let level = builder.clamp(biased, least, most);
        let lowered = builder.sub(level, float(0.5));
        let rounded = builder.math(Math::Ceil, lowered);
        let nearest = builder.math(Math::Abs, rounded);
        let blends = self.flag(builder, SamplerState::LINEAR_LEVELS);
        let level = builder.select(blends, level, nearest);
        self.sample_at(builder, place, level)
    }

    /// At a level within the image, which is whole unless levels are blended.
    pub(super) fn sample_at(
        self,
        builder: &mut Builder,
        place: &Place,
        level: Value,
    ) -> Vec<Value> {
        let mut emulates = self.flag(builder, SamplerState::EMULATED);
        // An offset is another distance in each level.
        if !place.offset.is_empty() && self.native.has_levels {
            let is_deeper = builder.less(float(0.0), level);
            emulates = builder.or(emulates, is_deeper);
        }
        let natively = |builder: &mut Builder| {
            let mut operands = self.native_operands(builder, place, false);
            if self.native.has_levels {
                operands.push(level);
            }
            self.run(builder, ImageOp::Sample, self.paired, operands)
        };
        let texel = builder.choose(
            emulates,
            |builder| self.emulate_sample(builder, place, level),
            natively,
        );
        self.completed(builder, texel)
    }

    /// `textureSampleGrad`: evenly spaced samples along the longer gradient, as many as it is times
    /// longer than the other, at the level that fits their spacing.
    pub(super) fn sample_gradients(
        self,
        builder: &mut Builder,
        place: &Place,
        gradients: &[Value],
    ) -> Vec<Value> {
        let (along_x, along_y) = gradients.split_at(self.axes());
        let [x_squared, y_squared] = [along_x, along_y].map(|gradient| {
            let in_texels = |(axis, &units)| {
                let side = self.float_side(builder, axis);
                let texels = self.texels_per_unit(builder, side);
                builder.mul(units, texels)
            };
            let texels: Vec<_> = gradient.iter().enumerate().map(in_texels).collect();
            let squared = builder.dot(&texels, &texels);
            builder.clamp_to(squared, 1e-18, 1e18)
        });
        let longer = builder.max(x_squared, y_squared);
        let shorter = builder.min(x_squared, y_squared);
        let ratio_squared = builder.divide(longer, shorter);
        let most = self.sampler_bits(builder, 0xff << 24);
        let ratio = builder.math(Math::Sqrt, ratio_squared);
        let most = builder.convert(most, Scalar::F32);
        let ratio = builder.clamp(ratio, float(1.0), most);
        let length = builder.math(Math::Sqrt, longer);
        let spacing = builder.divide(length, ratio);
        // Rounding must not add a sample to a ratio that is whole.
        let level = builder.math(Math::Log2, spacing);
        let nearly = builder.sub(ratio, float(1.0 / 256.0));
        let count = builder.math(Math::Ceil, nearly);
        let y_is_longer = builder.less(x_squared, y_squared);
        let weight = builder.divide(float(1.0), count);
        let samples = builder.compute(Op::Convert, Scalar::U32, &[count]);
        builder.sum(samples, |builder, index| {
            let index = builder.convert(index, Scalar::F32);
            let middle = builder.add(index, float(0.5));
            let part = builder.mul(middle, weight);
            let along = builder.sub(part, float(0.5));
            let mut place = place.clone();
            for (axis, coordinate) in place.position.iter_mut().enumerate() {
                let gradient = builder.select(y_is_longer, along_y[axis], along_x[axis]);
                let step = builder.mul(gradient, along);
                *coordinate = builder.add(*coordinate, step);
            }
            (weight, self.sample(builder, &place, level))
        })
    }

    /// `textureGather`, which reads the first level.
    pub(super) fn gather(self, builder: &mut Builder, place: &Place, channel: u32) -> Vec<Value> {
        let is_native = match self.native.gather {
            Gather::All => true,
            Gather::Unlayered => !self.image.is_array(),
            Gather::None => false,
        };
        let emulates =
            if is_native { self.flag(builder, SamplerState::EMULATED) } else { Value::bool(true) };
        let natively = |builder: &mut Builder| {
            let operands = self.native_operands(builder, place, true);
            self.run(builder, ImageOp::Gather(channel as u8), self.paired, operands)
        };
        let four = builder.choose(
            emulates,
            |builder| self.emulate_gather(builder, place, channel),
            natively,
        );
        let is_there = self.has_channel(builder, channel);
        four.into_iter()
            .map(|value| builder.select(is_there, value, self.absent(channel)))
            .collect()
    }
}
