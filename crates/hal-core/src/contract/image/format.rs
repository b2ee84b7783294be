//! What a texel is made of.

use std::fmt;

use crate::contract::error::{Result, bail};
use crate::contract::scalar::Scalar;

/// How a texel is stored: one, two or four channels of one number type.
///
/// Whether integers are read as such or as fractions is not part of it: see
/// [`ReadMode`](crate::ReadMode).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ImageFormat {
    scalar: Scalar,
    channels: u32,
}

macro_rules! formats {
    ($($scalar:ident: $one:ident $two:ident $four:ident;)*) => {
        #[allow(missing_docs)]
        impl ImageFormat {
            $(
                pub const $one: Self = Self { scalar: Scalar::$scalar, channels: 1 };
                pub const $two: Self = Self { scalar: Scalar::$scalar, channels: 2 };
                pub const $four: Self = Self { scalar: Scalar::$scalar, channels: 4 };
            )*

            /// Every format.
            pub const ALL: &[Self] = &[$(Self::$one, Self::$two, Self::$four),*];
        }
    };
}

formats! {
    U8: R_U8 RG_U8 RGBA_U8;
    I8: R_I8 RG_I8 RGBA_I8;
    U16: R_U16 RG_U16 RGBA_U16;
    I16: R_I16 RG_I16 RGBA_I16;
    U32: R_U32 RG_U32 RGBA_U32;
    I32: R_I32 RG_I32 RGBA_I32;
    F16: R_F16 RG_F16 RGBA_F16;
    F32: R_F32 RG_F32 RGBA_F32;
}

impl ImageFormat {
    /// The format with so many channels of `scalar`.
    pub fn new(scalar: Scalar, channels: u32) -> Result<Self> {
        if scalar.bytes() > 4 {
            bail!(InvalidArgument, "a channel has at most 32 bits, so it cannot be {scalar}");
        }
        if !matches!(channels, 1 | 2 | 4) {
            bail!(InvalidArgument, "a texel has 1, 2 or 4 channels, not {channels}");
        }
        Ok(Self { scalar, channels })
    }

    /// The type of each channel.
    pub const fn scalar(self) -> Scalar {
        self.scalar
    }

    /// The number of channels.
    pub const fn channels(self) -> u32 {
        self.channels
    }

    /// The size of a texel.
    pub const fn bytes(self) -> u64 {
        self.scalar.bytes() * self.channels as u64
    }

    /// Whether it can be read as [`NormalizedFloat`](crate::ReadMode::NormalizedFloat): its channels
    /// are integers of 8 or 16 bits.
    pub const fn is_normalizable(self) -> bool {
        !self.scalar.is_float() && self.scalar.bytes() < 4
    }
}

/// As its constant is named, in lower case: `rgba_u8`.
impl fmt::Display for ImageFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", &"rgba"[..self.channels as usize], self.scalar)
    }
}

impl fmt::Debug for ImageFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
