//! Textures, samplers and their built-in functions.

mod emulate;
mod sample;
mod site;
mod storage;

use std::collections::HashMap;

use hal_core::translate::{ImageState, SamplerState, SlotValue};
use hal_core::{AccessMode, ImageFormat, ImageKind, Param, ParamKind, Result};
use hal_ir::{BindingKind, Image, MemoryId, Scalar, Storage, StorageImage, Value};

use self::site::Site;
use super::Lowering;
use super::item::Item;
use crate::builtin::{Role, TextureFunction};
use crate::operation::Numbers;
use crate::types::{
    Access, Dimension, ScalarType, StructKind, TexelFormat, Texture, TextureClass, Type,
};

/// What a kernel cannot use, in the plural.
type Unsupported = &'static str;

/// The arguments of a texture function.
struct Arguments<'a> {
    roles: &'a [Role],
    items: &'a [Item],
}

impl Arguments<'_> {
    fn all(&self, role: Role) -> impl Iterator<Item = &Item> {
        self.roles
            .iter()
            .zip(self.items)
            .filter(move |&(&own, _)| own == role)
            .map(|(_, item)| item)
    }

    /// The components of those that have some roles, one after another.
    fn components(&self, roles: &[Role]) -> Vec<Value> {
        let mut values = Vec::new();
        for item in roles.iter().flat_map(|&role| self.all(role)) {
            if let Item::Numbers(numbers) = item {
                values.extend(&*numbers.values);
            }
        }
        values
    }

    fn scalar(&self, role: Role) -> Option<Value> {
        self.components(&[role]).pop()
    }

    /// The parameter that a texture or a sampler is.
    fn handle(&self, role: Role) -> Option<usize> {
        self.all(role)
            .find_map(|item| if let Item::Handle(param) = *item { Some(param) } else { None })
    }
}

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

fn storage_format(format: TexelFormat) -> Result<ImageFormat, Unsupported> {
    macro_rules! formats {
        ($($ours:ident: $($theirs:ident)*;)*) => {
            match format {
                $($(TexelFormat::$theirs)|* => Ok(ImageFormat::$ours),)*
                _ => Err("packed and reordered texel formats"),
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
fn image_type(ty: &Type, param: usize) -> Result<Option<Image>, Unsupported> {
    let texture @ Texture { dimension, class } = match *ty {
        Type::Texture(texture) => texture,
        Type::Sampler { is_comparison: true } => return Err("comparison samplers"),
        _ => return Ok(None),
    };
    let kind = match dimension {
        Dimension::D1 => ImageKind::D1,
        Dimension::D2 => ImageKind::D2,
        Dimension::D2Array => ImageKind::D2Array,
        Dimension::D3 => ImageKind::D3,
        Dimension::Cube | Dimension::CubeArray => return Err("cube textures"),
    };
    let storage = match class {
        TextureClass::Sampled(_) => None,
        TextureClass::Storage(format, access) => {
            let access = match access {
                Access::Read => AccessMode::Read,
                Access::Write => AccessMode::Write,
                Access::ReadWrite => AccessMode::ReadWrite,
            };
            Some(StorageImage { format: storage_format(format)?, access })
        }
        _ => return Err("depth, multisampled and external textures"),
    };
    Ok(Some(Image {
        supply: SlotValue::Argument(param),
        kind,
        result: texture.channel().ir(),
        storage,
    }))
}

impl Lowering<'_> {
    /// Declares the parameter at `index` as a texture or a sampler.
    pub(super) fn handle(&mut self, name: &str, ty: &Type, index: usize) -> Result<Param> {
        let image = image_type(ty, index).map_err(|things| self.unsupported(things))?;
        let images = &mut self.images;
        images.params.insert(index, (name.to_owned(), image.map(|it| (it, images.image_bytes))));
        let Some(image) = image else { return Ok(Param::new(name, ParamKind::Sampler)) };
        images.image_bytes += size_of::<ImageState>() as u64;
        let mut param = Param::new(name, image.slot().kind);
        param.image_kind = Some(image.kind);
        param.scalar = ScalarType::from(image.result).for_host();
        if let Some(StorageImage { format, access }) = image.storage {
            param.image_format = Some(format);
            param.access = access;
        }
        Ok(param)
    }

    /// Adds the hidden binding, whose size is known only when [`end_images`](Self::end_images) is.
    pub(super) fn begin_images(&mut self) {
        if self.images.image_bytes > 0 {
            // Any type of both floats and integers will do.
            let mixed = Type::builtin_result(StructKind::Frexp, &Type::Scalar(Scalar::F32.into()));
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

    fn site(&mut self, arguments: &Arguments<'_>) -> Result<Site> {
        let param = |role| {
            let index = arguments.handle(role)?;
            Some((index, self.images.params.get(&index)?.clone()))
        };
        let sampler = param(Role::Sampler);
        let (Some((index, (name, Some((image, image_at))))), Some(state)) =
            (param(Role::Texture), self.images.state)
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

    pub(super) fn texture_function(
        &mut self,
        function: TextureFunction,
        roles: &[Role],
        items: &[Item],
    ) -> Result<Item> {
        use TextureFunction::*;
        let arguments = Arguments { roles, items };
        let site = self.site(&arguments)?;
        let builder = &mut self.builder;
        let texel = arguments.components(&[Role::Coords, Role::ArrayIndex]);
        let level = arguments.scalar(Role::Level).unwrap_or(Value::uint(0));
        let result = match function {
            TextureNumLevels => vec![site.levels(builder)],
            TextureNumLayers => vec![site.side(builder, 2)],
            TextureDimensions => {
                let level = builder.index(level);
                site.level_size(builder, level)
            }
            TextureLoad => {
                let level = builder.index(level);
                site.load(builder, &texel, level)
            }
            TextureStore => {
                site.store(builder, &texel, &arguments.components(&[Role::Value]));
                return Ok(Item::Nothing);
            }
            _ => self.sample(site, function, &arguments)?,
        };
        Ok(Item::Numbers(Numbers::vector(result)))
    }

    fn sample(
        &mut self,
        site: Site,
        function: TextureFunction,
        arguments: &Arguments<'_>,
    ) -> Result<Vec<Value>> {
        use TextureFunction::*;
        let builder = &mut self.builder;
        let [position, offset, gradients] =
            [Role::Coords, Role::Offset, Role::Gradient].map(|role| arguments.components(&[role]));
        let mut place = site.place(builder, position, arguments.scalar(Role::ArrayIndex), offset);
        let base_level = Value::zero(Scalar::F32);
        Ok(match function {
            TextureGather => {
                let channel = arguments.scalar(Role::Component).and_then(Value::bits).unwrap_or(0);
                site.gather(builder, &place, channel as u32)
            }
            TextureSampleGrad => site.sample_gradients(builder, &place, &gradients),
            TextureSampleLevel => {
                site.sample(builder, &place, arguments.scalar(Role::Level).unwrap_or(base_level))
            }
            TextureSampleBaseClampToEdge => {
                site.keep_inside(builder, &mut place);
                site.sample_at(builder, &place, base_level)
            }
            _ => return Err(self.invalid()),
        })
    }
}
