//! Images and samplers as parameters.

use hal_core::{ImageFormat, ImageKind, Param, ParamKind, Scalar};
use spirv::{Dim, Op, Word};

use super::globals::Globals;

/// `None` if the type is none that can be passed.
pub(super) fn param(globals: &Globals<'_>, name: &str, ty: Word) -> Option<Param> {
    let ty = globals.definition(ty)?;
    let (image, is_combined) = match ty.op {
        Op::TypeSampler => return Some(Param::new(name, ParamKind::Sampler)),
        Op::TypeSampledImage => (globals.definition(ty.operand(0)?)?, true),
        _ => (ty, false),
    };
    let (Op::TypeImage, &[scalar, dim, 0 | 2, arrayed, 0, usage, format, ..]) =
        (image.op, &image.operands[..])
    else {
        return None;
    };
    let dim = Dim::from_u32(dim)?;
    let format = spirv::ImageFormat::from_u32(format)?;
    let kind = if usage == 2 { ParamKind::StorageImage } else { ParamKind::Image };
    let mut param = Param::new(name, if is_combined { ParamKind::Texture } else { kind });
    param.image_kind = Some(match (dim, arrayed) {
        (Dim::Dim1D, 0) => ImageKind::D1,
        (Dim::Dim2D, 0) => ImageKind::D2,
        (Dim::Dim2D, _) => ImageKind::D2Array,
        (Dim::Dim3D, 0) => ImageKind::D3,
        _ => return None,
    });
    param.scalar = Some(globals.scalar(scalar).filter(|scalar| scalar.bytes() == 4)?);
    if usage == 2 && format != spirv::ImageFormat::Unknown {
        param.image_format = Some(stored_format(format)?);
    }
    Some(param)
}

/// The names follow a pattern, such as `Rg16Snorm` and `Rgba8ui`.
fn stored_format(format: spirv::ImageFormat) -> Option<ImageFormat> {
    let name = format!("{format:?}");
    let (channels, rest) = name.split_at(name.find(|letter: char| letter.is_ascii_digit())?);
    let scalar = match rest {
        "8" | "8ui" => Scalar::U8,
        "8Snorm" | "8i" => Scalar::I8,
        "16" | "16ui" => Scalar::U16,
        "16Snorm" | "16i" => Scalar::I16,
        "32ui" => Scalar::U32,
        "32i" => Scalar::I32,
        "16f" => Scalar::F16,
        "32f" => Scalar::F32,
        _ => return None,
    };
    ImageFormat::new(scalar, channels.len() as u32).ok()
}
