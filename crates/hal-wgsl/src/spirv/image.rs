//! Images. One with a sampler is a combined image sampler.

use hal_core::{AccessMode, ImageFormat, ImageKind};
use spirv::{
    Capability, Decoration, Dim, ImageFormat as Texels, ImageOperands, Op, StorageClass, Word,
};

use super::Writer;
use super::memory::Declared;
use crate::ir::{Image, ImageOp, MemoryId, Scalar, Value};

/// SPIR-V's name for a format, and whether every device has it.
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
        let (format, is_basic) = image
            .storage
            .map_or((Texels::Unknown, true), |(format, _)| texel_format(format, image.result));
        if !is_basic {
            self.module.require(Capability::StorageImageExtendedFormats);
        }
        let (dim, is_storage) =
            ([Dim::Dim1D, Dim::Dim2D, Dim::Dim3D][image.kind.axes() - 1], image.storage.is_some());
        if image.kind == ImageKind::D1 {
            self.module.require(if is_storage {
                Capability::Image1D
            } else {
                Capability::Sampled1D
            });
        }
        let (scalar, usage) = (self.module.scalar(image.result), 1 + Word::from(is_storage));
        let operands = [scalar, dim as Word, 0, image.is_array().into(), 0, usage, format as Word];
        let ty = self.module.ty(Op::TypeImage, &operands);
        if image.has_sampler() { self.module.ty(Op::TypeSampledImage, &[ty]) } else { ty }
    }

    /// Their slots follow those of the bindings.
    pub(super) fn declare_images(&mut self) {
        let (kernel, class) = (self.kernel, StorageClass::UniformConstant);
        for (binding, (memory, image)) in (kernel.bindings().count() as Word..).zip(kernel.images())
        {
            let ty = self.image_type(image);
            let id = self.module.variable(class, ty, None);
            self.module.name(id, &kernel.memory(memory).name);
            self.module.decorate(id, Decoration::DescriptorSet, &[0]);
            self.module.decorate(id, Decoration::Binding, &[binding]);
            let access = image.storage.map(|(_, access)| match access {
                AccessMode::Read => Decoration::NonWritable,
                AccessMode::Write => Decoration::NonReadable,
                _ => Decoration::Coherent,
            });
            access.into_iter().for_each(|decoration| self.module.decorate(id, decoration, &[]));
            self.memories.insert(memory, Declared::Variable(id, class));
        }
    }

    fn composite(&mut self, scalar: Scalar, ids: &[Word]) -> Word {
        let [only] = *ids else {
            let ty = self.module.vector(scalar, ids.len() as u32);
            return self.module.op(Op::CompositeConstruct, ty, ids);
        };
        only
    }

    pub(super) fn image(
        &mut self,
        results: &[Value],
        op: ImageOp,
        memory: MemoryId,
        operands: &[Value],
    ) {
        let (Some(image), Some(&Declared::Variable(variable, _))) =
            (self.kernel.memory(memory).image(), self.memories.get(&memory))
        else {
            return;
        };
        let (place, rest) = image.split(operands);
        let (mut coordinates, rest) = (self.values(place), self.values(rest));
        if image.is_array() && place[0].ty.is_float() {
            coordinates[2] = self.op(Op::ConvertUToF, Scalar::F32, &coordinates[2..]);
        }
        let ty = self.image_type(image);
        let mut all = vec![
            self.module.op(Op::Load, ty, &[variable]),
            self.composite(place[0].ty, &coordinates),
        ];
        let at_level = || [&[ImageOperands::LOD.bits()], &rest[..]].concat();
        let (instruction, further) = match op {
            ImageOp::Sample => (Op::ImageSampleExplicitLod, at_level()),
            ImageOp::Gather(channel) => (Op::ImageGather, vec![self.module.uint(channel)]),
            ImageOp::Fetch => (Op::ImageFetch, at_level()),
            ImageOp::Read => (Op::ImageRead, Vec::new()),
            ImageOp::Write => {
                all.push(self.composite(image.result, &rest));
                return self.module.code.emit(Op::ImageWrite, &all);
            }
        };
        all.extend(further);
        let texel = self.module.vector(image.result, 4);
        let texel = self.module.op(instruction, texel, &all);
        self.unpack(results, texel);
    }
}
