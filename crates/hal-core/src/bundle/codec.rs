//! A bundle's bytes: little-endian numbers, lists after their length, and fields in order. A change
//! to any of this, or to what core puts into a slot, needs a new [`Bundle::VERSION`](super::Bundle).

use super::{BundleWriter, Entry, Override};
use crate::translate::{Artifact, Slot, SlotValue, Variant};
use crate::{
    AccessMode, Code, Features, Format, ImageFormat, ImageKind, Param, ParamKind, Scalar, Signature,
};

pub(super) struct Reader<'a> {
    pub(super) rest: &'a [u8],
    /// The format version of the bytes. A field that was added later is not in them.
    pub(super) version: u32,
}

pub(super) trait Codec: Sized {
    fn write(&self, out: &mut Vec<u8>);

    fn read(reader: &mut Reader<'_>) -> Option<Self>;

    fn read_many(reader: &mut Reader<'_>, count: usize) -> Option<Vec<Self>> {
        (0..count).map(|_| Self::read(reader)).collect()
    }
}

impl Codec for u8 {
    fn write(&self, out: &mut Vec<u8>) {
        out.push(*self);
    }

    fn read(reader: &mut Reader<'_>) -> Option<Self> {
        reader.rest.split_off_first().copied()
    }

    fn read_many(reader: &mut Reader<'_>, count: usize) -> Option<Vec<Self>> {
        reader.rest.split_off(..count).map(<[u8]>::to_vec)
    }
}

impl<T: Codec> Codec for Vec<T> {
    fn write(&self, out: &mut Vec<u8>) {
        self.len().write(out);
        self.iter().for_each(|item| item.write(out));
    }

    fn read(reader: &mut Reader<'_>) -> Option<Self> {
        let count = usize::read(reader)?;
        T::read_many(reader, count)
    }
}

impl<T: Codec, const N: usize> Codec for [T; N] {
    fn write(&self, out: &mut Vec<u8>) {
        self.iter().for_each(|item| item.write(out));
    }

    fn read(reader: &mut Reader<'_>) -> Option<Self> {
        T::read_many(reader, N)?.try_into().ok()
    }
}

impl<T: Codec> Codec for Option<T> {
    fn write(&self, out: &mut Vec<u8>) {
        self.is_some().write(out);
        self.iter().for_each(|item| item.write(out));
    }

    fn read(reader: &mut Reader<'_>) -> Option<Self> {
        if bool::read(reader)? { T::read(reader).map(Some) } else { Some(None) }
    }
}

impl<A: Codec, B: Codec> Codec for (A, B) {
    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out);
        self.1.write(out);
    }

    fn read(reader: &mut Reader<'_>) -> Option<Self> {
        Some((A::read(reader)?, B::read(reader)?))
    }
}

/// Types that are stored as another.
macro_rules! converted {
    ($($type:ty: |$value:ident| $to:expr, |$stored:ident: $as:ty| $from:expr;)*) => {$(
        impl Codec for $type {
            fn write(&self, out: &mut Vec<u8>) {
                let $value = self;
                <$as>::write(&$to, out);
            }

            fn read(reader: &mut Reader<'_>) -> Option<Self> {
                let $stored = <$as>::read(reader)?;
                $from
            }
        }
    )*};
}

const FORMATS: [Format; 8] = {
    use Format::*;
    [SpirV, OpenClC, OpenClBinary, Ptx, Cubin, CudaCpp, HipCpp, HsaCodeObject]
};

converted! {
    bool: |it| u8::from(*it), |byte: u8| Some(byte != 0);
    u32: |it| it.to_le_bytes(), |bytes: [u8; 4]| Some(u32::from_le_bytes(bytes));
    u64: |it| it.to_le_bytes(), |bytes: [u8; 8]| Some(u64::from_le_bytes(bytes));
    usize: |it| (*it as u64), |number: u64| number.try_into().ok();
    f64: |it| it.to_bits(), |bits: u64| Some(f64::from_bits(bits));
    String: |it| it.clone().into_bytes(), |bytes: Vec<u8>| String::from_utf8(bytes).ok();
    Format: |it| FORMATS.iter().position(|known| known == it).map_or(u8::MAX, |at| at as u8), |tag: u8| FORMATS.get(usize::from(tag)).copied();
    Features: |it| it.bits(), |bits: u64| Features::from_bits(bits);
    ImageFormat: |it| (it.scalar(), it.channels()), |parts: (Scalar, u32)| ImageFormat::new(parts.0, parts.1).ok();
}

macro_rules! enums {
    ($($type:ident { $($tag:literal $variant:ident $(($($field:ident),*))?),* })*) => {$(
        impl Codec for $type {
            fn write(&self, out: &mut Vec<u8>) {
                match self {$(Self::$variant $(($($field),*))? => {
                    out.push($tag);
                    $($($field.write(out);)*)?
                })*}
            }

            fn read(reader: &mut Reader<'_>) -> Option<Self> {
                match u8::read(reader)? {
                    $($tag => {
                        $($(let $field = Codec::read(reader)?;)*)?
                        Some(Self::$variant $(($($field),*))?)
                    })*
                    _ => None,
                }
            }
        }
    )*};
}

enums! {
    AccessMode { 0 Read, 1 Write, 2 ReadWrite }
    ImageKind { 0 D1, 1 D2, 2 D3, 3 D2Array }
    ParamKind { 0 Buffer, 1 Uniform, 2 Value, 3 Local, 4 Unknown, 5 Image, 6 Sampler, 7 Texture, 8 StorageImage }
    Scalar { 0 I8, 1 I16, 2 I32, 3 I64, 4 U8, 5 U16, 6 U32, 7 U64, 8 F16, 9 F32, 10 F64 }
    SlotValue { 0 Argument(it), 1 Allocation(it), 2 Offset(it), 3 Length(it, header, stride), 4 Grid, 5 Pair(image, sampler), 6 Sampling, 7 Sizes }
    Variant { 0 Fast, 1 General, 2 Indirect }
}

macro_rules! structs {
    ($($type:ident { $($field:ident),* $(; since $version:literal: $($added:ident),*)? })*) => {$(
        impl Codec for $type {
            fn write(&self, out: &mut Vec<u8>) {
                $(self.$field.write(out);)*
                $($(self.$added.write(out);)*)?
            }

            fn read(reader: &mut Reader<'_>) -> Option<Self> {
                Some(Self {
                    $($field: Codec::read(reader)?,)*
                    $($($added: if reader.version >= $version { Codec::read(reader)? } else { Default::default() },)*)?
                })
            }
        }
    )*};
}

structs! {
    Artifact { code, entry, signature, slots, pairs, block, shared_bytes, features, subgroup_size, variant; since 2: private_bytes, needs_whole_words }
    BundleWriter { overrides, entries, artifacts }
    Code { format, bytes, name, defines, options }
    Entry { kernel, choice, artifact; since 2: spares_trips }
    Override { name, id, default }
    Param { name, kind, access, bytes, scalar, image_kind, image_format; since 2: stride, padded_vec3 }
    Signature { params }
    Slot { kind, bytes, value }
}
