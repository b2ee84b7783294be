//! Images and textures as the arguments of a launch.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::contract::error::bail;
use crate::driver::{self, Argument};
use crate::runtime::args::ArgData;
use crate::runtime::engine::{Access, Keep, Sink};
use crate::runtime::launch::blame_argument;
use crate::runtime::program::{Compiled, KernelShared};
use crate::translate::{ImageState, SamplerState, Slot, SlotValue};
use crate::{
    Arg, ErrorKind, FilterMode, Image, NativeSampling, Param, ParamKind, ReadMode, Result, Scalar,
    Texture, TextureDesc,
};

#[derive(Clone, Copy)]
pub(crate) enum ImageArg<'a> {
    Image(&'a Image),
    Texture(&'a Texture),
    Sampler(&'a Texture),
}

impl fmt::Debug for ImageArg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Image(image) => write!(f, "a {}", image.desc()),
            Self::Texture(texture) => write!(f, "a texture of a {}", texture.image().desc()),
            Self::Sampler(_) => f.write_str("a sampler"),
        }
    }
}

impl<'a> ImageArg<'a> {
    fn of(arg: &Arg<'a>) -> Result<Self> {
        let ArgData::Image(image) = arg.data else {
            bail!(InvalidProgram, "a slot names no image")
        };
        Ok(image)
    }

    fn image(self) -> &'a Image {
        match self {
            Self::Image(image) => image,
            Self::Texture(texture) | Self::Sampler(texture) => texture.image(),
        }
    }

    /// A bare image is read as the parameter's type asks, and as floats if that does not say.
    fn desc(self, param: &Param) -> TextureDesc {
        match (self, param.scalar) {
            (Self::Texture(texture) | Self::Sampler(texture), _) => *texture.desc(),
            (_, Some(Scalar::U32 | Scalar::I32)) => TextureDesc::new(),
            (Self::Image(image), _) => TextureDesc::new().read(ReadMode::floats_of(image.format())),
        }
    }

    /// What it is passed as. In CUDA and HIP each is a word of 64 bits, so the argument decides.
    fn role(self, kernel: &KernelShared, param: &Param) -> Result<ParamKind> {
        use ParamKind::*;
        let takes_pointers =
            kernel.source.is_none() && kernel.usual.driver.takes_textures_as_pointers();
        let is_word = match param.kind {
            Unknown => param.bytes.is_none_or(|bytes| bytes == 8),
            // HIP's objects are pointers.
            kind => kind == Buffer && takes_pointers,
        };
        Ok(match (self, param.kind) {
            (Self::Image(_), _) if is_word => StorageImage,
            (Self::Texture(_), _) if is_word => Texture,
            (Self::Sampler(_), _) if is_word => Sampler,
            (Self::Image(_) | Self::Texture(_), Image | StorageImage | Texture)
            | (Self::Texture(_) | Self::Sampler(_), Sampler) => param.kind,
            (Self::Image(_), Sampler) => bail!(Incompatible, "got {self:?}; make a texture of it"),
            _ => bail!(Incompatible, "got {self:?}"),
        })
    }

    /// Checks it against its parameter, and gives its use of the image.
    #[cold]
    pub(crate) fn check(self, kernel: &KernelShared, param: &Param) -> Result<Option<Access<'a>>> {
        let (image, role, desc) = (self.image(), self.role(kernel, param)?, self.desc(param));
        kernel.device.check_owns(image.device(), "image")?;
        let shape = image.desc();
        if role == ParamKind::Sampler && param.kind == role {
            return Ok(None);
        }
        if param.image_kind.is_some_and(|kind| kind != shape.kind)
            || param.image_format.is_some_and(|format| format != shape.format)
        {
            bail!(Incompatible, "got {self:?}");
        }
        let result = desc.read_mode.result(shape.format);
        if let Some(wanted) = param.scalar.filter(|&wanted| wanted != result) {
            let other = [ReadMode::ElementType, ReadMode::floats_of(shape.format)].into_iter();
            let remedy = other.filter(|mode| mode.result(shape.format) == wanted);
            let remedy: String =
                remedy.map(|mode| format!("; set `read_mode` to {mode:?}")).collect();
            bail!(Incompatible, "got {self:?}, which is read as {result}{remedy}");
        }
        if role != ParamKind::StorageImage {
            return Ok(Some(image.access(shape.levels, false)));
        }
        if !shape.storage {
            bail!(PermissionDenied, "the image was not created with `storage`");
        }
        if desc.srgb {
            bail!(Incompatible, "a storage image cannot have `srgb`");
        }
        Ok(Some(image.access(1, param.access.writes())))
    }

    fn state(self, param: &Param) -> ImageState {
        let (image, shape) = (self.image(), self.image().desc());
        ImageState {
            size: shape.size,
            levels: if param.kind == ParamKind::StorageImage { 1 } else { shape.levels },
            channels: shape.format.channels(),
            decodes_srgb: (self.desc(param).srgb && image.lacks_srgb()).into(),
            packed_span: if image.is_packed() { 2 * image.owner.desc.size[0] } else { 0 },
            first_packed: if image.is_packed() { image.first_level() } else { 0 },
        }
    }

    fn view(self, kernel: &KernelShared, param: &Param) -> Result<View> {
        let (image, role, desc) = (self.image(), self.role(kernel, param)?, self.desc(param));
        let is_storage = role == ParamKind::StorageImage;
        let loads =
            TextureDesc { read_mode: desc.read_mode, srgb: desc.srgb, ..TextureDesc::new() };
        let sampling = match role {
            _ if kernel.source.is_some() => image.for_loads(desc.read_mode, desc.srgb),
            ParamKind::Image | ParamKind::StorageImage => image.for_native(&loads, false)?,
            _ => image.for_native(&desc, true)?,
        };
        Ok((image.view(sampling, is_storage)?, role == ParamKind::Sampler))
    }
}

/// A driver's texture, and whether it is passed as a sampler.
type View = (Arc<dyn driver::Texture>, bool);

/// The native sampling of an image with some texture's sampler, and what is left to the kernel.
fn pair(
    image: &Image,
    own: TextureDesc,
    sampler: TextureDesc,
) -> Result<(Arc<dyn driver::Texture>, SamplerState)> {
    let (shape, desc) =
        (image.desc(), TextureDesc { read_mode: own.read_mode, srgb: own.srgb, ..sampler });
    desc.validate(&shape)?;
    let desc = desc.canonical(&shape);
    let mut native = desc.anisotropy(1).level_bias(0.0).level_clamp(0.0, (shape.levels - 1) as f32);
    let lacks = NativeSampling::needed(&shape, &native) - image.device().image_limits().native;
    let normalizes = lacks.contains(NativeSampling::DEEP_TEXEL_COORDS);
    native.normalized_coords |= normalizes;
    let view = match image.beyond_samplers(&native).is_none().then(|| image.view(native, false)) {
        // Devices have only so many samplers.
        Some(Err(error)) if error.kind() == ErrorKind::ResourceLimit => None,
        view => view.transpose()?,
    };
    let flags = [
        (SamplerState::LINEAR, desc.filter_mode == FilterMode::Linear),
        (SamplerState::LINEAR_LEVELS, desc.mipmap_filter_mode == FilterMode::Linear),
        (SamplerState::TEXEL_COORDS, !desc.normalized_coords),
        (SamplerState::NORMALIZES, normalizes),
        (SamplerState::EMULATED, view.is_none()),
    ];
    let [x, y, z] = desc.address_mode.map(|mode| mode as u32);
    let flags: u32 = flags.into_iter().map(|(flag, is_set)| flag * u32::from(is_set)).sum();
    let state = SamplerState {
        bits: x | y << 2 | z << 4 | flags | desc.max_anisotropy << 24,
        bias: desc.mipmap_level_bias,
        level_clamp: [desc.min_mipmap_level_clamp, desc.max_mipmap_level_clamp],
        border: desc.border_words(shape.format),
    };
    let for_loads = || image.view(image.for_loads(desc.read_mode, desc.srgb), false);
    Ok((view.map_or_else(for_loads, Ok)?, state))
}

/// What a launch's images put into the slots of one variant of its kernel.
#[derive(Default)]
pub(crate) struct Bound {
    /// Each with the index of its slot.
    views: SmallVec<[(usize, View); 16]>,
    state: SmallVec<[[u32; 8]; 16]>,
    pub(crate) needs_general: bool,
}

impl Bound {
    /// The arguments have been checked.
    #[cold]
    pub(crate) fn new(
        kernel: &KernelShared,
        compiled: &Compiled,
        args: &[Arg<'_>],
    ) -> Result<Self> {
        let (params, mut bound) = (&kernel.signature.params, Self::default());
        check_apart(kernel, args)?;
        for (arg, param) in args.iter().zip(params) {
            if matches!(param.kind, ParamKind::Image | ParamKind::StorageImage) {
                let state = ImageArg::of(arg)?.state(param);
                bound.needs_general |= state.decodes_srgb | state.packed_span != 0;
                bound.state.push(bytemuck::cast(state));
            }
        }
        let slots = || compiled.slots.iter().enumerate();
        for &(image, sampler) in &compiled.pairs {
            let desc =
                |index: usize| ImageArg::of(&args[index]).map(|arg| arg.desc(&params[index]));
            let (view, state) =
                pair(ImageArg::of(&args[image])?.image(), desc(image)?, desc(sampler)?)
                    .map_err(|error| {
                        error.about(format_args!("with the image `{}`", params[image].name))
                    })
                    .map_err(|error| blame_argument(sampler, &params[sampler], error))?;
            bound.needs_general |=
                state.bits & (SamplerState::NORMALIZES | SamplerState::EMULATED) != 0;
            bound.state.push(bytemuck::cast(state));
            for (position, slot) in
                slots().filter(|(_, it)| it.value == SlotValue::Pair(image, sampler))
            {
                bound.views.push((position, (view.clone(), slot.kind == ParamKind::Sampler)));
            }
        }
        for (position, slot) in slots() {
            if let SlotValue::Argument(index) = slot.value
                && let ArgData::Image(arg) = args[index].data
            {
                let view = arg.view(kernel, &params[index]);
                bound.views.push((
                    position,
                    view.map_err(|it| blame_argument(index, &params[index], it))?,
                ));
            }
        }
        Ok(bound)
    }

    pub(crate) fn keep(&self, sink: &mut dyn Sink) {
        self.views.iter().for_each(|(_, (view, _))| sink.keep(&(view.clone() as Keep)));
    }

    pub(crate) fn fill<'a>(&'a self, slots: &[Slot], arguments: &mut [Argument<'a>]) {
        for (position, (view, is_sampler)) in &self.views {
            arguments[*position] =
                if *is_sampler { Argument::Sampler(view) } else { Argument::Texture(view) };
        }
        if let Some(position) = slots.iter().position(|slot| slot.value == SlotValue::Sampling) {
            arguments[position] = Argument::Value(bytemuck::cast_slice(&self.state));
        }
    }
}

/// No API keeps its texture caches in step with a kernel's own writes.
fn check_apart(kernel: &KernelShared, args: &[Arg<'_>]) -> Result<()> {
    let mut earlier = SmallVec::<[(usize, Access<'_>); 16]>::new();
    for (index, (arg, param)) in args.iter().zip(&kernel.signature.params).enumerate() {
        let ArgData::Image(arg) = arg.data else { continue };
        let Some(access) = arg.check(kernel, param)? else { continue };
        let clashes =
            |(_, other): &&(_, Access<'_>)| (access.write || other.write) && access.overlaps(other);
        if let Some(&(other, _)) = earlier.iter().find(clashes) {
            bail!(
                InvalidArgument,
                "arguments {other} and {index} share a level of an image that the kernel writes; \
                 use two images, or one parameter that is both read and written"
            );
        }
        earlier.push((index, access));
    }
    Ok(())
}
