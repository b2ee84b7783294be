//! A sampler made of single texels, for what a device's own cannot do.

use std::mem::offset_of;

use hal_core::AddressMode::{Border, Mirror, Wrap};
use hal_core::translate::SamplerState;
use hal_ir::{Compute, Math, Op, Scalar, Value};

use super::sample::Place;
use super::site::{Site, float};
use crate::lower::builder::Builder;
use crate::operation::Arithmetic;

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
        let doubled = builder.add(side, side);
        let mirrors = self.has_mode(builder, axis, &[Mirror]);
        let period = builder.select(mirrors, doubled, side);
        // A tamed coordinate that repeats is at most two sides and nine texels below zero.
        let unsigned = builder.bitcast(index, Scalar::U32);
        let ahead = builder.mul(period, Value::uint(16));
        let positive = builder.add(unsigned, ahead);
        let forward = builder.binary(Op::Remainder, positive, period);
        let beyond = builder.add(forward, Value::uint(1));
        let backward = builder.sub(doubled, beyond);
        let repeated = builder.min(forward, backward);

        let raised = builder.max(index, Value::zero(Scalar::I32));
        let last = builder.sub(side, Value::uint(1));
        let raised = builder.bitcast(raised, Scalar::U32);
        let clamped = builder.min(raised, last);
        let repeats = self.has_mode(builder, axis, &[Wrap, Mirror]);
        let has_border = self.has_mode(builder, axis, &[Border]);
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
        let size = self.level_size(builder, level);
        let centre = builder.select(blends, float(0.5), float(0.0));
        let along = |(axis, side): (usize, Value)| {
            let coordinate = self.tamed(builder, place.position[axis], axis);
            let width = builder.convert(side, Scalar::F32);
            let scale = self.texels_per_unit(builder, width);
            let texels = builder.mul(coordinate, scale);
            let texels = builder.sub(texels, centre);
            let floor = builder.math(Math::Floor, texels);
            let fraction = builder.sub(texels, floor);
            let first = builder.compute(Op::Convert, Scalar::I32, &[floor]);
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
        let mut weight = float(1.0);
        let mut is_border = Value::bool(false);
        let mut texel = Vec::new();
        for (axis, &Neighbours { indices, are_border, fraction }) in around.iter().enumerate() {
            let bit = builder.and(corner, Value::uint(1 << axis));
            let is_second = builder.convert(bit, Scalar::Bool);
            let rest = builder.sub(float(1.0), fraction);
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
        let fraction = builder.sub(level, floor);
        let first = builder.compute(Op::Convert, Scalar::U32, &[floor]);
        let is_between = builder.less(float(0.0), fraction);
        let blends = self.flag(builder, SamplerState::LINEAR);
        let levels = builder.select(is_between, Value::uint(2), Value::uint(1));
        builder.sum(levels, |builder, step| {
            // Fast maths could leave the level anything.
            let level = builder.add(first, step);
            let count = self.levels(builder);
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
            let is_second = builder.convert(step, Scalar::Bool);
            let rest = builder.sub(float(1.0), fraction);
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
