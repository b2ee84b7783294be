//! Texture types.

use std::fmt;

use super::scalar::ScalarType;
use super::view::Access;

/// How a texture's texels are arranged. Each is named as it is at the end of a type's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
pub(crate) enum Dimension {
    #[strum(serialize = "1d")]
    D1,
    #[strum(serialize = "2d")]
    D2,
    #[strum(serialize = "2d_array")]
    D2Array,
    #[strum(serialize = "3d")]
    D3,
    #[strum(serialize = "cube")]
    Cube,
    #[strum(serialize = "cube_array")]
    CubeArray,
}

impl Dimension {
    /// How many coordinates say where a sample is, apart from its layer.
    pub(crate) fn coordinates(self) -> u8 {
        match self {
            Self::D1 => 1,
            Self::D2 | Self::D2Array => 2,
            Self::D3 | Self::Cube | Self::CubeArray => 3,
        }
    }

    pub(crate) fn is_array(self) -> bool {
        matches!(self, Self::D2Array | Self::CubeArray)
    }

    pub(crate) fn is_cube(self) -> bool {
        matches!(self, Self::Cube | Self::CubeArray)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[derive(strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
#[rustfmt::skip]
pub(crate) enum TexelFormat {
    R8Unorm, R8Snorm, R8Uint, R8Sint,
    Rg8Unorm, Rg8Snorm, Rg8Uint, Rg8Sint,
    Rgba8Unorm, Rgba8Snorm, Rgba8Uint, Rgba8Sint,
    R16Unorm, R16Snorm, R16Uint, R16Sint, R16Float,
    Rg16Unorm, Rg16Snorm, Rg16Uint, Rg16Sint, Rg16Float,
    Rgba16Unorm, Rgba16Snorm, Rgba16Uint, Rgba16Sint, Rgba16Float,
    R32Uint, R32Sint, R32Float,
    Rg32Uint, Rg32Sint, Rg32Float,
    Rgba32Uint, Rgba32Sint, Rgba32Float,
    Bgra8Unorm, Rgb10A2Unorm, Rgb10A2Uint, Rg11B10Ufloat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TextureClass {
    Sampled(ScalarType),
    Multisampled(ScalarType),
    Depth,
    DepthMultisampled,
    Storage(TexelFormat, Access),
    External,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Texture {
    pub(crate) dimension: Dimension,
    pub(crate) class: TextureClass,
}

impl Texture {
    /// The type that its channels are read and written as.
    pub(crate) fn channel(self) -> ScalarType {
        match self.class {
            TextureClass::Sampled(scalar) | TextureClass::Multisampled(scalar) => scalar,
            TextureClass::Storage(format, _) => match <&str>::from(format) {
                name if name.ends_with("uint") => ScalarType::U32,
                name if name.ends_with("sint") => ScalarType::I32,
                _ => ScalarType::F32,
            },
            TextureClass::Depth | TextureClass::DepthMultisampled | TextureClass::External => {
                ScalarType::F32
            }
        }
    }
}

impl fmt::Display for Texture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dimension = self.dimension;
        match self.class {
            TextureClass::Sampled(scalar) => write!(f, "texture_{dimension}<{scalar}>"),
            TextureClass::Multisampled(scalar) => write!(f, "texture_multisampled_2d<{scalar}>"),
            TextureClass::Depth => write!(f, "texture_depth_{dimension}"),
            TextureClass::DepthMultisampled => f.write_str("texture_depth_multisampled_2d"),
            TextureClass::Storage(format, access) => {
                write!(f, "texture_storage_{dimension}<{}, {access}>", <&str>::from(format))
            }
            TextureClass::External => f.write_str("texture_external"),
        }
    }
}
