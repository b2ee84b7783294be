//! The signatures of the texture functions, which follow from the texture that they are given.

use crate::types::{Access, Dimension, ScalarType, Texture, TextureClass, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "camelCase")]
#[allow(clippy::enum_variant_names)]
pub(crate) enum TextureFunction {
    TextureDimensions,
    TextureNumLayers,
    TextureNumLevels,
    TextureNumSamples,
    TextureLoad,
    TextureStore,
    TextureGather,
    TextureGatherCompare,
    TextureSample,
    TextureSampleBias,
    TextureSampleCompare,
    TextureSampleCompareLevel,
    TextureSampleGrad,
    TextureSampleLevel,
    TextureSampleBaseClampToEdge,
}

/// What an argument is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Role {
    Component,
    Texture,
    Sampler,
    Coords,
    ArrayIndex,
    Level,
    SampleIndex,
    Bias,
    DepthRef,
    Gradient,
    Offset,
    Value,
}

pub(crate) struct TextureSignature {
    /// A parameter of `i32`, other than an offset, takes `u32` too.
    pub(crate) parameters: Vec<(Role, Type)>,
    /// Whether the last parameter can be left out.
    pub(crate) ends_optional: bool,
    pub(crate) result: Type,
}

const INDEX: Type = Type::Scalar(ScalarType::I32);
const FLOAT: Type = Type::Scalar(ScalarType::F32);

impl TextureFunction {
    /// Whether it takes derivatives, which only a fragment shader has.
    pub(crate) fn needs_fragment(self) -> bool {
        matches!(self, Self::TextureSample | Self::TextureSampleBias | Self::TextureSampleCompare)
    }

    fn takes(self, Texture { dimension, class }: Texture) -> bool {
        use TextureClass::*;
        let is_float = class == Sampled(ScalarType::F32);
        match self {
            Self::TextureDimensions => true,
            Self::TextureNumLayers => dimension.is_array(),
            Self::TextureNumLevels => matches!(class, Sampled(_) | Depth),
            Self::TextureNumSamples => matches!(class, Multisampled(_) | DepthMultisampled),
            Self::TextureLoad => {
                !dimension.is_cube() && !matches!(class, Storage(_, Access::Write))
            }
            Self::TextureStore => matches!(class, Storage(_, Access::Write | Access::ReadWrite)),
            Self::TextureGather => {
                matches!(class, Sampled(_) | Depth)
                    && !matches!(dimension, Dimension::D1 | Dimension::D3)
            }
            Self::TextureGatherCompare
            | Self::TextureSampleCompare
            | Self::TextureSampleCompareLevel => class == Depth,
            Self::TextureSample | Self::TextureSampleLevel => is_float || class == Depth,
            Self::TextureSampleBias | Self::TextureSampleGrad => {
                is_float && dimension != Dimension::D1
            }
            Self::TextureSampleBaseClampToEdge => {
                class == External || (is_float && dimension == Dimension::D2)
            }
        }
    }

    /// Its signature for a texture, or `None` if it takes no such texture.
    pub(crate) fn signature(self, texture: Texture) -> Option<TextureSignature> {
        if !self.takes(texture) {
            return None;
        }
        let parameters = vec![(Role::Texture, Type::Texture(texture))];
        let mut signature =
            TextureSignature { parameters, ends_optional: false, result: Type::U32 };
        match self {
            Self::TextureNumLayers | Self::TextureNumLevels | Self::TextureNumSamples => {}
            Self::TextureDimensions => {
                let dimension = texture.dimension;
                let sides = if dimension.is_cube() { 2 } else { dimension.coordinates() };
                signature.result = Type::with_lanes(ScalarType::U32, sides);
                if Self::TextureNumLevels.takes(texture) {
                    signature.parameters.push((Role::Level, INDEX));
                    signature.ends_optional = true;
                }
            }
            Self::TextureLoad | Self::TextureStore => {
                self.add_texel_access(texture, &mut signature)
            }
            _ => self.add_sampling(texture, &mut signature),
        }
        Some(signature)
    }

    fn add_texel_access(self, texture: Texture, signature: &mut TextureSignature) {
        let parameters = &mut signature.parameters;
        add_position(parameters, texture, ScalarType::I32);
        signature.result = texel(texture);
        if self == Self::TextureStore {
            parameters.push((Role::Value, texel(texture)));
            signature.result = Type::Void;
        } else if Self::TextureNumLevels.takes(texture) {
            parameters.push((Role::Level, INDEX));
        } else if Self::TextureNumSamples.takes(texture) {
            parameters.push((Role::SampleIndex, INDEX));
        }
    }

    fn add_sampling(self, texture: Texture, signature: &mut TextureSignature) {
        use TextureFunction::*;
        let Texture { dimension, class } = texture;
        let is_depth = class == TextureClass::Depth;
        let is_comparison =
            matches!(self, TextureGatherCompare | TextureSampleCompare | TextureSampleCompareLevel);
        let parameters = &mut signature.parameters;
        parameters.push((Role::Sampler, Type::Sampler { is_comparison }));
        add_position(parameters, texture, ScalarType::F32);
        let gradient = (Role::Gradient, Type::with_lanes(ScalarType::F32, dimension.coordinates()));
        match self {
            _ if is_comparison => parameters.push((Role::DepthRef, FLOAT)),
            TextureGather if !is_depth => parameters.insert(0, (Role::Component, INDEX)),
            TextureSampleBias => parameters.push((Role::Bias, FLOAT)),
            TextureSampleGrad => parameters.extend([gradient.clone(), gradient]),
            TextureSampleLevel => {
                parameters.push((Role::Level, if is_depth { INDEX } else { FLOAT }))
            }
            _ => {}
        }
        if self != TextureSampleBaseClampToEdge
            && dimension != Dimension::D1
            && !dimension.is_cube()
        {
            parameters.push((Role::Offset, Type::Vector(ScalarType::I32, dimension.coordinates())));
            signature.ends_optional = true;
        }
        let gathers = matches!(self, TextureGather | TextureGatherCompare);
        signature.result =
            if gathers { Type::Vector(texture.channel(), 4) } else { texel(texture) };
    }
}

fn add_position(parameters: &mut Vec<(Role, Type)>, texture: Texture, coordinate: ScalarType) {
    parameters.push((Role::Coords, Type::with_lanes(coordinate, texture.dimension.coordinates())));
    if texture.dimension.is_array() {
        parameters.push((Role::ArrayIndex, INDEX));
    }
}

fn texel(texture: Texture) -> Type {
    let is_depth = matches!(texture.class, TextureClass::Depth | TextureClass::DepthMultisampled);
    Type::with_lanes(texture.channel(), if is_depth { 1 } else { 4 })
}
