//! One use of an image: its hidden state, and its single texels.

use std::mem::offset_of;

use hal_core::AddressMode;
use hal_core::translate::{ImageState, SamplerState};
use hal_ir::{
    Compute, Control, Image, ImageCapabilities, ImageOp, Math, MemoryId, Op, Scalar, Type, Value,
};

use crate::lower::builder::Builder;
use crate::lower::path::Path;
use crate::operation::Arithmetic;

pub(super) fn float(value: f64) -> Value {
    Value::number(Scalar::F32, value)
}

#[derive(Clone, Copy)]
pub(super) struct Site {
    pub(super) image: Image,
    /// What the target's texture units do themselves.
    pub(super) native: ImageCapabilities,
    /// Whether the state can ask for emulation.
    pub(super) is_general: bool,
    /// The slots of the image, and of the image with its sampler.
    pub(super) alone: MemoryId,
    pub(super) paired: MemoryId,
    /// The hidden binding, and where the states of both start in it.
    pub(super) state: MemoryId,
    pub(super) image_at: u64,
    pub(super) sampler_at: u64,
}

impl Site {
    pub(super) fn axes(self) -> usize {
        self.image.kind.axes()
    }

    fn state(self, builder: &mut Builder, offset: u64, ty: Scalar) -> Value {
        builder.load_at(Path::at(self.state, offset), ty)
    }

    fn image_word(self, builder: &mut Builder, offset: usize) -> Value {
        self.state(builder, self.image_at + offset as u64, Scalar::U32)
    }

    pub(super) fn sampler_word(self, builder: &mut Builder, offset: usize, ty: Scalar) -> Value {
        self.state(builder, self.sampler_at + offset as u64, ty)
    }

    /// Some of [`SamplerState::bits`], shifted down.
    pub(super) fn sampler_bits(self, builder: &mut Builder, mask: u32) -> Value {
        let bits = self.sampler_word(builder, offset_of!(SamplerState, bits), Scalar::U32);
        let bits = builder.and(bits, Value::uint(mask));
        builder.shift_by(Op::ShiftRight, bits, mask.trailing_zeros())
    }

    pub(super) fn flag(self, builder: &mut Builder, flag: u32) -> Value {
        if !self.is_general && matches!(flag, SamplerState::EMULATED | SamplerState::NORMALIZES) {
            return Value::bool(false);
        }
        let bit = self.sampler_bits(builder, flag);
        builder.convert(bit, Scalar::Bool)
    }

    pub(super) fn has_mode(
        self,
        builder: &mut Builder,
        axis: usize,
        modes: &[AddressMode],
    ) -> Value {
        let mode = self.sampler_bits(builder, 3 << (2 * axis));
        modes.iter().fold(Value::bool(false), |any, &wanted| {
            let is_so = builder.equal(mode, Value::uint(wanted as u32));
            builder.or(any, is_so)
        })
    }

    /// Of the first level.
    pub(super) fn side(self, builder: &mut Builder, axis: usize) -> Value {
        self.image_word(builder, offset_of!(ImageState, size) + 4 * axis)
    }

    pub(super) fn levels(self, builder: &mut Builder) -> Value {
        self.image_word(builder, offset_of!(ImageState, levels))
    }

    pub(super) fn level_size(self, builder: &mut Builder, level: Value) -> Vec<Value> {
        let level = builder.min(level, Value::uint(31));
        let side = |axis| {
            let side = self.side(builder, axis);
            let halved = builder.binary(Op::ShiftRight, side, level);
            if halved == side { side } else { builder.max(halved, Value::uint(1)) }
        };
        (0..self.axes()).map(side).collect()
    }

    pub(super) fn run(
        self,
        builder: &mut Builder,
        op: ImageOp,
        image: MemoryId,
        operands: Vec<Value>,
    ) -> Vec<Value> {
        builder.read_image(op, image, operands, Type::Vector(self.image.result, 4))
    }

    /// Whether the image has a channel.
    pub(super) fn has_channel(self, builder: &mut Builder, channel: u32) -> Value {
        // Vulkan fills in the others as WGSL does, but its border colours pass through the kernel too.
        if channel == 0 || (self.native.fills_channels && !self.is_general) {
            return Value::bool(true);
        }
        let channels = self.image_word(builder, offset_of!(ImageState, channels));
        builder.less(Value::uint(channel), channels)
    }

    /// What a channel is that the image lacks.
    pub(super) fn absent(self, channel: u32) -> Value {
        Value::number(self.image.result, if channel == 3 { 1.0 } else { 0.0 })
    }

    pub(super) fn completed(self, builder: &mut Builder, texel: Vec<Value>) -> Vec<Value> {
        let complete = |(channel, value)| {
            let is_there = self.has_channel(builder, channel);
            builder.select(is_there, value, self.absent(channel))
        };
        (0..).zip(texel).map(complete).collect()
    }

    /// Moves a texel of a level to where that is in an image whose levels are packed into one, and
    /// gives the native level.
    pub(super) fn unpack(self, builder: &mut Builder, texel: &mut [Value], level: Value) -> Value {
        if !self.is_general || !self.native.may_pack_levels {
            return level;
        }
        let span = self.image_word(builder, offset_of!(ImageState, packed_span));
        let first = self.image_word(builder, offset_of!(ImageState, first_packed));
        let is_packed = builder.convert(span, Scalar::Bool);
        let number = builder.add(first, level);
        let after = builder.shift(Op::ShiftRight, span, number);
        let before = builder.sub(span, after);
        let start = builder.add(before, number);
        let moved = builder.add(texel[0], start);
        texel[0] = builder.select(is_packed, moved, texel[0]);
        builder.select(is_packed, Value::uint(0), level)
    }

    /// A texel within a level that the image has. Its layer is the last of its coordinates.
    pub(super) fn fetch(self, builder: &mut Builder, texel: &[Value], level: Value) -> Vec<Value> {
        let mut operands = texel.to_vec();
        let level = self.unpack(builder, &mut operands, level);
        let stored = if !self.native.has_fetch {
            // A point sampler gives the texel whose centre it is asked for.
            for (coordinate, side) in operands.iter_mut().zip(self.level_size(builder, level)) {
                let [index, side] = [*coordinate, side].map(|it| builder.convert(it, Scalar::F32));
                let centre = builder.add(index, float(0.5));
                let step = builder.divide(float(1.0), side);
                *coordinate = builder.mul(centre, step);
            }
            operands.push(builder.convert(level, Scalar::F32));
            self.run(builder, ImageOp::Sample, self.alone, operands)
        } else {
            if self.native.has_levels {
                operands.push(level);
            }
            self.run(builder, ImageOp::Fetch, self.alone, operands)
        };
        if !self.is_general || self.image.result != Scalar::F32 {
            return stored;
        }
        let decodes = self.image_word(builder, offset_of!(ImageState, decodes_srgb));
        let decodes = builder.convert(decodes, Scalar::Bool);
        let colour = &stored[..3];
        let decode =
            |builder: &mut Builder| colour.iter().map(|&it| from_srgb(builder, it)).collect();
        let mut texel = builder.choose(decodes, decode, |_| colour.to_vec());
        texel.push(stored[3]);
        texel
    }

    /// Coordinates of any integer type as `u32`, and whether they are within a level.
    pub(super) fn check(
        self,
        builder: &mut Builder,
        texel: &[Value],
        level: Value,
    ) -> (Vec<Value>, Value) {
        let mut size = self.level_size(builder, level);
        let mut is_inside = Value::bool(true);
        if self.image.is_array() {
            size.push(self.side(builder, 2));
        }
        let texel: Vec<_> = texel.iter().map(|&index| builder.index(index)).collect();
        let levels = (level != Value::uint(0)).then(|| (level, self.levels(builder)));
        for (index, end) in texel.iter().copied().zip(size).chain(levels) {
            let is_below = builder.less(index, end);
            is_inside = builder.and(is_inside, is_below);
        }
        (texel, is_inside)
    }

    /// `textureLoad`, which gives zeros outside the image.
    pub(super) fn load(self, builder: &mut Builder, texel: &[Value], level: Value) -> Vec<Value> {
        let (texel, is_inside) = self.check(builder, texel, level);
        let or_zero = |builder: &mut Builder, values: &[Value]| -> Vec<_> {
            let keep = |&it: &Value| {
                if it == Value::uint(0) {
                    it
                } else {
                    builder.select(is_inside, it, Value::zero(it.scalar()))
                }
            };
            values.iter().map(keep).collect()
        };
        let texel = or_zero(builder, &texel);
        let level = or_zero(builder, &[level])[0];
        let channels = match self.image.storage {
            Some(storage) => self.read(builder, texel, storage.format),
            None => {
                let stored = self.fetch(builder, &texel, level);
                self.completed(builder, stored)
            }
        };
        or_zero(builder, &channels)
    }
}

fn from_srgb(builder: &mut Builder, encoded: Value) -> Value {
    let is_dark = builder.less(encoded, float(0.04045));
    let dark = builder.mul(encoded, float(1.0 / 12.92));
    let shifted = builder.add(encoded, float(0.055));
    let scaled = builder.mul(shifted, float(1.0 / 1.055));
    let bright = builder.binary(Op::Math(Math::Pow), scaled, float(2.4));
    builder.select(is_dark, dark, bright)
}
