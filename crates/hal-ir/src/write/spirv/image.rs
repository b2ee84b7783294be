//! Images. One with a sampler is a combined image sampler.

use hal_core::{AccessMode, ImageFormat, ImageKind};
use spirv::{
    Capability, Decoration, Dim, ImageFormat as Texels, ImageOperands, Op, StorageClass, Word,
};

use super::Writer;
use super::declarations::Declaration;
use crate::ir::{Image, ImageOp, MemoryId, Scalar, Type, Value};

/// Returns SPIR-V's name for a format, and whether every device has that format.
fn texel_format(format: ImageFormat, result: Scalar) -> (Texels, bool) {
    macro_rules! formats {
        ($($ours:ident: $whole:ident $fraction:ident;)*) => {
            match format {
                $(ImageFormat::$ours => if result.is_float() { Texels::$fraction } else { Texels::$whole },)*
                _ => Texels::Unknown,
            }
        };
    }
    let texels = formats! {
        R_U8: R8ui R8; RG_U8: Rg8ui Rg8; RGBA_U8: Rgba8ui Rgba8;
        R_I8: R8i R8Snorm; RG_I8: Rg8i Rg8Snorm; RGBA_I8: Rgba8i Rgba8Snorm;
        R_U16: R16ui R16; RG_U16: Rg16ui Rg16; RGBA_U16: Rgba16ui Rgba16;
        R_I16: R16i R16Snorm; RG_I16: Rg16i Rg16Snorm; RGBA_I16: Rgba16i Rgba16Snorm;
        R_U32: R32ui R32ui; RG_U32: Rg32ui Rg32ui; RGBA_U32: Rgba32ui Rgba32ui;
        R_I32: R32i R32i; RG_I32: Rg32i Rg32i; RGBA_I32: Rgba32i Rgba32i;
        R_F16: R16f R16f; RG_F16: Rg16f Rg16f; RGBA_F16: Rgba16f Rgba16f;
        R_F32: R32f R32f; RG_F32: Rg32f Rg32f; RGBA_F32: Rgba32f Rgba32f;
    };
    let is_one_word = format.channels() == 1 && format.bytes() == 4;
    let has_four =
        format.channels() == 4 && !matches!(texels, Texels::Rgba16 | Texels::Rgba16Snorm);
    (texels, is_one_word || has_four)
}

impl Writer<'_> {
    fn image_type(&mut self, image: &Image) -> Word {
        let is_storage = image.storage.is_some();
        let (format, is_basic) = match image.storage {
            Some(storage) => texel_format(storage.format, image.result),
            None => (Texels::Unknown, true),
        };
        if !is_basic {
            self.module.require(Capability::StorageImageExtendedFormats);
        }
        if image.kind == ImageKind::D1 {
            self.module.require(if is_storage {
                Capability::Image1D
            } else {
                Capability::Sampled1D
            });
        }
        let channel = self.module.value_type(image.result);
        let dim = [Dim::Dim1D, Dim::Dim2D, Dim::Dim3D][image.kind.axes() - 1];
        let usage = if is_storage { 2 } else { 1 };
        // The two zeros say that it has no depth and is not multisampled.
        let operands = [channel, dim as Word, 0, image.is_array().into(), 0, usage, format as Word];
        let ty = self.module.shared_type(Op::TypeImage, &operands);
        if image.has_sampler() { self.module.shared_type(Op::TypeSampledImage, &[ty]) } else { ty }
    }

    pub(super) fn declare_images(&mut self) {
        let kernel = self.kernel;
        let class = StorageClass::UniformConstant;
        let first_slot = kernel.bindings().count() as Word;
        for (slot, (memory, image)) in (first_slot..).zip(kernel.images()) {
            let ty = self.image_type(image);
            let id = self.module.variable(class, ty, None);
            self.module.name(id, &kernel.memory(memory).name);
            self.decorate_slot(id, slot);
            if let Some(storage) = image.storage {
                let decoration = match storage.access {
                    AccessMode::Read => Decoration::NonWritable,
                    AccessMode::Write => Decoration::NonReadable,
                    _ => Decoration::Coherent,
                };
                self.module.decorate(id, decoration, &[]);
            }
            self.declarations.insert(memory, Declaration::Variable { id, class });
        }
    }

    /// A vector of some scalars, or the only one itself.
    fn composite(&mut self, scalar: Scalar, ids: &[Word]) -> Word {
        match *ids {
            [only] => only,
            _ => self.op(Op::CompositeConstruct, Type::Vector(scalar, ids.len() as u8), ids),
        }
    }

    pub(super) fn image(
        &mut self,
        result: Option<Value>,
        op: ImageOp,
        memory: MemoryId,
        operands: &[Value],
    ) {
        let Some(image) = self.kernel.memory(memory).image() else { return };
        let Some(&Declaration::Variable { id, .. }) = self.declarations.get(&memory) else {
            return;
        };
        let axis = operands[0].scalar();
        let mut coordinates = self.values(operands);
        let rest = coordinates.split_off(image.coordinates());
        // A layer has the type of the other coordinates.
        if image.is_array() && axis.is_float() {
            coordinates[2] = self.op(Op::ConvertUToF, Scalar::F32, &coordinates[2..]);
        }
        let ty = self.image_type(image);
        let mut all = vec![self.module.op(Op::Load, ty, &[id]), self.composite(axis, &coordinates)];
        let at_level = || [&[ImageOperands::LOD.bits()], &rest[..]].concat();
        let (instruction, further) = match op {
            ImageOp::Sample => (Op::ImageSampleExplicitLod, at_level()),
            ImageOp::Gather(channel) => (Op::ImageGather, vec![self.module.uint(channel.into())]),
            ImageOp::Fetch => (Op::ImageFetch, at_level()),
            ImageOp::Read => (Op::ImageRead, Vec::new()),
            ImageOp::Write => (Op::ImageWrite, vec![self.composite(image.result, &rest)]),
        };
        all.extend(further);
        match result {
            Some(result) => {
                let texel = self.op(instruction, result.ty, &all);
                self.define(result, texel);
            }
            None => self.module.code.emit(instruction, &all),
        }
    }
}
