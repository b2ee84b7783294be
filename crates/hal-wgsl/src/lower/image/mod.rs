//! Textures, samplers and their built-in functions.

mod emulate;
mod sample;
mod site;
mod storage;

use std::collections::HashMap;

use hal_core::translate::{ImageState, SamplerState, SlotValue};
use hal_core::{AccessMode, ImageFormat, ImageKind, Param, ParamKind, Result};
use hal_ir::{BindingKind, Image, MemoryId, Scalar, Storage, StorageImage, Value};
use naga::{
    Expression, Handle, ImageClass, ImageDimension, ImageQuery, SampleLevel, StorageAccess,
    TypeInner,
};

use self::site::Site;
use super::item::{Item, Numbers};
use super::{Frame, Lowering};
use crate::types::{self, Type, Unrepresentable};

type Operand = Handle<Expression>;

/// The kernel's images, and the slots that they have needed so far.
#[derive(Default)]
pub(super) struct Images {
    /// By parameter: its name, and unless it is a sampler, itself and where its state starts.
    params: HashMap<usize, (String, Option<(Image, u64)>)>,
    slots: HashMap<SlotValue, MemoryId>,
    /// The hidden binding with the state.
    state: Option<MemoryId>,
    /// The parameters of each image and sampler that are used together.
    pub(super) pairs: Vec<(usize, usize)>,
    image_bytes: u64,
}

/// The format, and whether its integers stand for fractions.
fn storage_format(format: naga::StorageFormat) -> Result<(ImageFormat, bool), Unrepresentable> {
    macro_rules! formats {
        ($($ours:ident: $whole:ident $($fraction:ident)?;)*) => {
            match format {
                $(naga::StorageFormat::$whole => Ok((ImageFormat::$ours, false)),
                $(naga::StorageFormat::$fraction => Ok((ImageFormat::$ours, true)),)?)*
                _ => Err("packed, reordered and 64-bit texel formats"),
            }
        };
    }
    formats! {
        R_U8: R8Uint R8Unorm; RG_U8: Rg8Uint Rg8Unorm; RGBA_U8: Rgba8Uint Rgba8Unorm;
        R_I8: R8Sint R8Snorm; RG_I8: Rg8Sint Rg8Snorm; RGBA_I8: Rgba8Sint Rgba8Snorm;
        R_U16: R16Uint R16Unorm; RG_U16: Rg16Uint Rg16Unorm; RGBA_U16: Rgba16Uint Rgba16Unorm;
        R_I16: R16Sint R16Snorm; RG_I16: Rg16Sint Rg16Snorm; RGBA_I16: Rgba16Sint Rgba16Snorm;
        R_U32: R32Uint; RG_U32: Rg32Uint; RGBA_U32: Rgba32Uint;
        R_I32: R32Sint; RG_I32: Rg32Sint; RGBA_I32: Rgba32Sint;
        R_F16: R16Float; RG_F16: Rg16Float; RGBA_F16: Rgba16Float;
        R_F32: R32Float; RG_F32: Rg32Float; RGBA_F32: Rgba32Float;
    }
}

/// `None` for a sampler.
fn image_type(ty: &TypeInner, param: usize) -> Result<Option<Image>, Unrepresentable> {
    let (dim, arrayed, class) = match *ty {
        TypeInner::Image { dim, arrayed, class } => (dim, arrayed, class),
        TypeInner::Sampler { comparison: false } => return Ok(None),
        TypeInner::Sampler { .. } => return Err("comparison samplers"),
        TypeInner::BindingArray { .. } => return Err("binding arrays"),
        _ => return Err("ray tracing types"),
    };
    let kind = match (dim, arrayed) {
        (ImageDimension::D1, false) => ImageKind::D1,
        (ImageDimension::D2, false) => ImageKind::D2,
        (ImageDimension::D2, true) => ImageKind::D2Array,
        (ImageDimension::D3, false) => ImageKind::D3,
        _ => return Err("cube textures and arrays of rows"),
    };
    let (result, storage) = match class {
        ImageClass::Sampled { kind, multi: false } => {
            (types::scalar(naga::Scalar { kind, width: 4 })?, None)
        }
        ImageClass::Storage { access, .. } if access.contains(StorageAccess::ATOMIC) => {
            return Err("atomic textures");
        }
        ImageClass::Storage { format, access } => {
            let access = match access {
                StorageAccess::LOAD => AccessMode::Read,
                StorageAccess::STORE => AccessMode::Write,
                _ => AccessMode::ReadWrite,
            };
            let (ours, is_fraction) = storage_format(format)?;
            (
                if is_fraction { Scalar::F32 } else { storage::whole_type(ours) },
                Some(StorageImage { format: ours, access }),
            )
        }
        _ => return Err("depth, multisampled and external textures"),
    };
    Ok(Some(Image { supply: SlotValue::Argument(param), kind, result, storage }))
}

impl Lowering<'_> {
    /// Declares the parameter at `index` as a texture or a sampler.
    pub(super) fn handle(&mut self, name: &str, ty: &TypeInner, index: usize) -> Result<Param> {
        let image = image_type(ty, index).map_err(|things| self.unsupported(things))?;
        let images = &mut self.images;
        images.params.insert(index, (name.to_owned(), image.map(|it| (it, images.image_bytes))));
        let Some(image) = image else { return Ok(Param::new(name, ParamKind::Sampler)) };
        images.image_bytes += size_of::<ImageState>() as u64;
        let mut param = Param::new(name, image.slot().kind);
        (param.image_kind, param.scalar) =
            (Some(image.kind), super::entry::public_scalar(image.result));
        if let Some(StorageImage { format, access }) = image.storage {
            (param.image_format, param.access) = (Some(format), access);
        }
        Ok(param)
    }

    /// Adds the hidden binding, whose size is known only when [`end_images`](Self::end_images) is.
    pub(super) fn begin_images(&mut self) {
        if self.images.image_bytes > 0 {
            let mixed = Type::pair(Type::scalar(Scalar::U32), Type::scalar(Scalar::F32));
            let state = self.bind_hidden("sampling", SlotValue::Sampling, &mixed);
            self.images.state = Some(state.address.memory);
        }
    }

    pub(super) fn end_images(&mut self) {
        let (Some(state), kernel) = (self.images.state, &mut self.builder.kernel) else {
            return;
        };
        let bytes = self.images.image_bytes
            + size_of::<SamplerState>() as u64 * self.images.pairs.len() as u64;
        if let Storage::Binding(binding) = &mut kernel.memories[state.0].storage {
            binding.bytes = bytes;
            // The room for values is mostly the kernel's own.
            if bytes > self.limits.max_immediate_bytes / 2 {
                binding.kind = BindingKind::Uniform;
            }
        }
    }

    fn slot(&mut self, name: String, image: Image) -> MemoryId {
        let add = || self.builder.kernel.add_memory(&name, Storage::Image(image));
        *self.images.slots.entry(image.supply).or_insert_with(add)
    }

    fn site(
        &mut self,
        frame: &Frame<'_>,
        image: Operand,
        sampler: Option<Operand>,
    ) -> Result<Site> {
        let mut param = |handle| match self.item(Some(frame), handle)? {
            Item::Handle(index) => Ok((index, self.images.params[&index].clone())),
            _ => Err(self.invalid()),
        };
        let (image, sampler) = (param(image)?, sampler.map(param).transpose()?);
        let ((index, (name, Some((image, image_at)))), Some(state)) = (image, self.images.state)
        else {
            return Err(self.invalid());
        };
        let alone = self.slot(name.clone(), image);
        let is_general = self.builder.kernel.may_overlap;
        let mut site = Site {
            image,
            native: self.builder.target.images,
            is_general,
            alone,
            paired: alone,
            state,
            image_at,
            sampler_at: 0,
        };
        if let Some((sampler, (sampler_name, _))) = sampler {
            let pairs = &mut self.images.pairs;
            let position =
                pairs.iter().position(|&pair| pair == (index, sampler)).unwrap_or_else(|| {
                    pairs.push((index, sampler));
                    pairs.len() - 1
                });
            site.sampler_at =
                self.images.image_bytes + (position * size_of::<SamplerState>()) as u64;
            let paired = Image { supply: SlotValue::Pair(index, sampler), ..image };
            site.paired = self.slot(format!("{name}_{sampler_name}"), paired);
        }
        Ok(site)
    }

    /// The components of some operands, one after another.
    fn components(
        &mut self,
        frame: &Frame<'_>,
        operands: &[Option<Operand>],
    ) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        for &operand in operands.iter().flatten() {
            values.extend(&*self.numbers(Some(frame), operand)?.values);
        }
        Ok(values)
    }

    fn level(&mut self, frame: &Frame<'_>, level: Option<Operand>) -> Result<Value> {
        let level = level.map_or(Ok(Value::uint(0)), |level| self.scalar(frame, level))?;
        Ok(self.builder.index(level))
    }

    pub(super) fn image_expression(
        &mut self,
        expression: &Expression,
        frame: &Frame<'_>,
    ) -> Result<Numbers> {
        Ok(Numbers::vector(match *expression {
            Expression::ImageSample {
                image,
                sampler,
                gather,
                coordinate,
                array_index,
                offset,
                level,
                depth_ref: None,
                clamp_to_edge,
            } => {
                let site = self.site(frame, image, Some(sampler))?;
                let (position, offset) = (
                    self.components(frame, &[Some(coordinate)])?,
                    self.components(frame, &[offset])?,
                );
                let layer = array_index.map(|layer| self.scalar(frame, layer)).transpose()?;
                let level_operands = match level {
                    SampleLevel::Zero => [None; 2],
                    SampleLevel::Exact(level) => [Some(level), None],
                    SampleLevel::Gradient { x, y } => [Some(x), Some(y)],
                    _ => return Err(self.invalid()),
                };
                let (numbers, builder) =
                    (self.components(frame, &level_operands)?, &mut self.builder);
                let mut place = site.place(builder, position, layer, offset);
                if clamp_to_edge {
                    site.keep_inside(builder, &mut place);
                }
                match (gather, level) {
                    (Some(channel), _) => site.gather(builder, &place, channel as u32),
                    (_, SampleLevel::Gradient { .. }) => {
                        site.sample_gradients(builder, &place, &numbers)
                    }
                    (_, SampleLevel::Zero) if clamp_to_edge => {
                        site.sample_at(builder, &place, Value::zero(Scalar::F32))
                    }
                    _ => site.sample(
                        builder,
                        &place,
                        numbers.first().copied().unwrap_or(Value::zero(Scalar::F32)),
                    ),
                }
            }
            Expression::ImageLoad { image, coordinate, array_index, sample: None, level } => {
                let (site, level) = (self.site(frame, image, None)?, self.level(frame, level)?);
                let texel = self.components(frame, &[Some(coordinate), array_index])?;
                site.load(&mut self.builder, &texel, level)
            }
            Expression::ImageQuery { image, query } => {
                let site = self.site(frame, image, None)?;
                match query {
                    ImageQuery::Size { level } => {
                        let level = self.level(frame, level)?;
                        site.level_size(&mut self.builder, level)
                    }
                    ImageQuery::NumLevels => vec![site.levels(&mut self.builder)],
                    ImageQuery::NumLayers => vec![site.side(&mut self.builder, 2)],
                    ImageQuery::NumSamples => return Err(self.invalid()),
                }
            }
            _ => return Err(self.invalid()),
        }))
    }

    pub(super) fn image_store(
        &mut self,
        frame: &Frame<'_>,
        image: Operand,
        place: [Option<Operand>; 2],
        value: Operand,
    ) -> Result<()> {
        let site = self.site(frame, image, None)?;
        let (texel, channels) =
            (self.components(frame, &place)?, self.components(frame, &[Some(value)])?);
        site.store(&mut self.builder, &texel, &channels);
        Ok(())
    }
}
