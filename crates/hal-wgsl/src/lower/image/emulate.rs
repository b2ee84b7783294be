//! A sampler made of single texels, for what a device's own cannot do.

use std::mem::offset_of;

use hal_core::AddressMode::{Border, Mirror, Wrap};
use hal_core::translate::SamplerState;

use super::sample::Place;
use super::site::{Site, float};
use crate::ir::{Math, Op, Scalar, Value};
use crate::lower::builder::Builder;

/// The two texels around a coordinate, along one axis.
struct Neighbours {
    /// Within the image.
    indices: [Value; 2],
    /// Whether each is the border instead.
    are_border: [Value; 2],
    /// The weight of the second, if they are blended.
    fraction: Value,
}

impl Site {
    /// The index within a side that an `i32` stands for, and whether it stands for the border instead.
    fn address(
        self,
        builder: &mut Builder,
        index: Value,
        side: Value,
        axis: usize,
    ) -> (Value, Value) {
        let (doubled, mirrors) = (builder.add(side, side), self.has_mode(builder, axis, &[Mirror]));
        let period = builder.select(mirrors, doubled, side);
        // A tamed coordinate that repeats is at most two sides and nine texels below zero.
        let (unsigned, ahead) =
            (builder.bitcast(index, Scalar::U32), builder.mul(period, Value::uint(16)));
        let positive = builder.add(unsigned, ahead);
        let forward = builder.binary(Op::Remainder, positive, period);
        let beyond = builder.add(forward, Value::uint(1));
        let backward = builder.sub(doubled, beyond);
        let repeated = builder.min(forward, backward);

        let (raised, last) =
            (builder.max(index, Value::zero(Scalar::I32)), builder.sub(side, Value::uint(1)));
        let raised = builder.bitcast(raised, Scalar::U32);
        let clamped = builder.min(raised, last);
        let (repeats, has_border) = (
            self.has_mode(builder, axis, &[Wrap, Mirror]),
            self.has_mode(builder, axis, &[Border]),
        );
        let is_outside = builder.binary(Op::NotEqual, clamped, unsigned);
        (builder.select(repeats, repeated, clamped), builder.and(has_border, is_outside))
    }

    /// Unless it `blends`, the first of each two is the texel that the place is in.
    fn neighbours(
        self,
        builder: &mut Builder,
        place: &Place,
        level: Value,
        blends: Value,
    ) -> Vec<Neighbours> {
        let (size, centre) =
            (self.level_size(builder, level), builder.select(blends, float(0.5), float(0.0)));
        let along = |(axis, side): (usize, Value)| {
            let (coordinate, width) = (
                self.tamed(builder, place.position[axis], axis),
                builder.convert(side, Scalar::F32),
            );
            let scale = self.texels_per_unit(builder, width);
            let texels = builder.mul(coordinate, scale);
            let texels = builder.sub(texels, centre);
            let floor = builder.math(Math::Floor, texels);
            let (fraction, first) =
                (builder.sub(texels, floor), builder.emit(Op::Convert, Scalar::I32, &[floor]));
            let first = builder
                .add(first, place.offset.get(axis).copied().unwrap_or(Value::zero(Scalar::I32)));
            let second = builder.add(first, Value::int(Scalar::I32, 1));
            let both = [first, second].map(|index| self.address(builder, index, side, axis));
            let fraction = builder.select(blends, fraction, float(0.0));
            Neighbours { indices: both.map(|it| it.0), are_border: both.map(|it| it.1), fraction }
        };
        size.into_iter().enumerate().map(along).collect()
    }

    /// The texel or the border at one corner, and its weight. Bit N of `corner` is for axis N.
    fn corner(
        self,
        builder: &mut Builder,
        place: &Place,
        level: Value,
        around: &[Neighbours],
        corner: Value,
    ) -> (Value, Vec<Value>) {
        let (mut weight, mut is_border, mut texel) = (float(1.0), Value::bool(false), Vec::new());
        for (axis, &Neighbours { indices, are_border, fraction }) in around.iter().enumerate() {
            let bit = builder.and(corner, Value::uint(1 << axis));
            let (is_second, rest) =
                (builder.convert(bit, Scalar::Bool), builder.sub(float(1.0), fraction));
            let [share, index, is_outside] = [[rest, fraction], indices, are_border]
                .map(|[first, second]| builder.select(is_second, second, first));
            (weight, is_border) = (builder.mul(weight, share), builder.or(is_border, is_outside));
            texel.push(index);
        }
        texel.extend(place.layer);
        let stored = self.fetch(builder, &texel, level);
        let or_border = |(channel, value)| {
            let border = self.sampler_word(
                builder,
                offset_of!(SamplerState, border) + 4 * channel,
                self.image.result,
            );
            builder.select(is_border, border, value)
        };
        (weight, stored.into_iter().enumerate().map(or_border).collect())
    }

    pub(super) fn emulate_sample(
        self,
        builder: &mut Builder,
        place: &Place,
        level: Value,
    ) -> Vec<Value> {
        let floor = builder.math(Math::Floor, level);
        let (fraction, first) =
            (builder.sub(level, floor), builder.emit(Op::Convert, Scalar::U32, &[floor]));
        let (is_between, blends) =
            (builder.less(float(0.0), fraction), self.flag(builder, SamplerState::LINEAR));
        let levels = builder.select(is_between, Value::uint(2), Value::uint(1));
        builder.sum(levels, |builder, step| {
            // Fast maths could leave the level anything.
            let (level, count) = (builder.add(first, step), self.levels(builder));
            let last = builder.sub(count, Value::uint(1));
            let level = builder.min(level, last);
            let around = self.neighbours(builder, place, level, blends);
            // A count that all threads share would have PoCL 7 copy the rest of the kernel for each such loop.
            let greatest =
                around.iter().fold(float(0.0), |most, it| builder.max(most, it.fraction));
            let is_off_centre = builder.less(float(0.0), greatest);
            let corners =
                builder.select(is_off_centre, Value::uint(1 << self.axes()), Value::uint(1));
            let texel = builder.sum(corners, |builder, corner| {
                self.corner(builder, place, level, &around, corner)
            });
            let (is_second, rest) =
                (builder.convert(step, Scalar::Bool), builder.sub(float(1.0), fraction));
            (builder.select(is_second, fraction, rest), texel)
        })
    }

    pub(super) fn emulate_gather(
        self,
        builder: &mut Builder,
        place: &Place,
        channel: u32,
    ) -> Vec<Value> {
        let level = Value::uint(0);
        let around = self.neighbours(builder, place, level, Value::bool(true));
        let pick = |corner| {
            self.corner(builder, place, level, &around, Value::uint(corner)).1[channel as usize]
        };
        [0b10, 0b11, 0b01, 0b00].map(pick).into()
    }
}
