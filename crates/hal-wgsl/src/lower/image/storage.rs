//! Storage images. The kernel rounds and clamps what it writes, since devices differ in both.

use hal_core::{ImageFormat, ReadMode};
use hal_ir::{
    Compute, Emit, ImageOp, Math, Op, Scalar, Statement, StorageImage, Texels, Type, Value,
};

use super::site::{Site, float};
use crate::lower::builder::Builder;
use crate::operation::Arithmetic;

/// What a channel is read as, unless it stands for a fraction.
pub(super) fn whole_type(format: ImageFormat) -> Scalar {
    match ReadMode::ElementType.result(format) {
        hal_core::Scalar::U32 => Scalar::U32,
        hal_core::Scalar::I32 => Scalar::I32,
        _ => Scalar::F32,
    }
}

fn channel_bits(format: ImageFormat) -> u32 {
    8 * format.scalar().bytes() as u32
}

/// The greatest value of a channel of integers.
fn greatest(format: ImageFormat) -> f64 {
    2f64.powi((channel_bits(format) - u32::from(whole_type(format).is_signed())) as i32) - 1.0
}

impl Site {
    /// Whether the device gives and takes integers where the kernel has fractions.
    fn scales(self, format: ImageFormat) -> bool {
        self.image.result != whole_type(format) && self.native.texels != Texels::Converted
    }

    fn native_texel(
        self,
        builder: &mut Builder,
        mut texel: Vec<Value>,
        format: ImageFormat,
    ) -> Vec<Value> {
        self.unpack(builder, &mut texel, Value::uint(0));
        if self.native.texels == Texels::Raw {
            texel[0] = builder.mul(texel[0], Value::uint(format.bytes() as u32));
        }
        texel
    }

    /// A texel within the image.
    pub(super) fn read(
        self,
        builder: &mut Builder,
        texel: Vec<Value>,
        format: ImageFormat,
    ) -> Vec<Value> {
        let operands = self.native_texel(builder, texel, format);
        let count = format.channels();
        let mut channels = if self.native.texels == Texels::Raw {
            let words = Type::with_lanes(Scalar::U32, format.bytes().div_ceil(4) as u8);
            let words = builder.read_image(ImageOp::Read, self.alone, operands, words);
            (0..count).map(|channel| extract(builder, &words, channel, format)).collect()
        } else {
            let ty = if self.scales(format) { whole_type(format) } else { self.image.result };
            builder.read_image(ImageOp::Read, self.alone, operands, Type::Vector(ty, 4))
        };
        channels.truncate(count as usize);
        for channel in channels.iter_mut().filter(|_| self.scales(format)) {
            let whole = builder.convert(*channel, Scalar::F32);
            let fraction = builder.divide(whole, float(greatest(format)));
            *channel = builder.max(fraction, float(-1.0));
        }
        channels.into_iter().chain((count..4).map(|channel| self.absent(channel))).collect()
    }

    /// The nearest value that a channel holds, as the device takes it.
    fn rounded(self, builder: &mut Builder, value: Value, format: ImageFormat) -> Value {
        let whole = whole_type(format);
        let most = greatest(format);
        let least = if whole.is_signed() { -1.0 } else { 0.0 };
        match (channel_bits(format), whole, self.image.result) {
            (32, ..) => value,
            (_, Scalar::F32, _) if self.native.texels == Texels::Raw => {
                builder.compute(Op::PackHalves, Scalar::U32, &[value, float(0.0)])
            }
            (_, Scalar::F32, _) => {
                let word = builder.compute(Op::PackHalves, Scalar::U32, &[value, float(0.0)]);
                builder.compute(Op::UnpackLowHalf, Scalar::F32, &[word])
            }
            (.., Scalar::F32) => {
                let fraction = builder.clamp_to(value, least, 1.0);
                let scaled = builder.mul(fraction, float(most));
                let steps = builder.math(Math::RoundEven, scaled);
                if self.scales(format) {
                    builder.compute(Op::Convert, whole, &[steps])
                } else {
                    builder.divide(steps, float(most))
                }
            }
            _ => builder.clamp_to(value, least * (most + 1.0), most),
        }
    }

    /// `textureStore`, which is dropped outside the image.
    pub(super) fn store(self, builder: &mut Builder, texel: &[Value], channels: &[Value]) {
        let Some(StorageImage { format, .. }) = self.image.storage else { return };
        let (texel, condition) = self.check(builder, texel, Value::uint(0));
        let accept = builder.nested(|builder| {
            let mut operands = self.native_texel(builder, texel, format);
            let count = format.channels();
            let held =
                channels[..count as usize].iter().map(|&it| self.rounded(builder, it, format));
            let held: Vec<_> = held.collect();
            if self.native.texels == Texels::Raw {
                let words = held.chunks(32 / channel_bits(format) as usize);
                operands
                    .extend(words.map(|channels| pack(builder, channels, channel_bits(format))));
            } else {
                let absent = (count..4)
                    .map(|channel| Value::number(held[0].scalar(), f64::from(channel / 3)));
                operands.extend(held.iter().copied().chain(absent));
            }
            builder.push(Statement::Image {
                result: None,
                op: ImageOp::Write,
                image: self.alone,
                operands,
            });
        });
        builder.push(Statement::If { condition, accept, reject: Vec::new() });
    }
}

fn pack(builder: &mut Builder, channels: &[Value], bits: u32) -> Value {
    (0..).zip(channels).fold(Value::uint(0), |word, (index, &channel)| {
        let channel = builder.bitcast(channel, Scalar::U32);
        let low = builder.and(channel, Value::uint(u32::MAX >> (32 - bits)));
        let placed = builder.shift_by(Op::ShiftLeft, low, index * bits);
        builder.or(word, placed)
    })
}

fn extract(builder: &mut Builder, words: &[Value], channel: u32, format: ImageFormat) -> Value {
    let bits = channel_bits(format);
    let whole = whole_type(format);
    let word = words[(channel * bits / 32) as usize];
    let start = channel * bits % 32;
    match (bits, whole) {
        (32, _) => builder.bitcast(word, whole),
        (_, Scalar::F32) => builder.unpack_halves(word, whole)[(start / 16) as usize],
        _ => {
            let highest = builder.shift_by(Op::ShiftLeft, word, 32 - bits - start);
            let highest = builder.bitcast(highest, whole);
            builder.shift_by(Op::ShiftRight, highest, 32 - bits)
        }
    }
}
