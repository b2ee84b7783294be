//! Images and textures as the arguments of a launch.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::contract::artifact::{Slot, SlotValue};
use crate::contract::driver::{self, Argument};
use crate::contract::error::bail;
use crate::contract::image::SamplerState;
use crate::runtime::args::{Arg, ArgData, ImageArg};
use crate::runtime::engine::{Access, KeepAlive, Sink};
use crate::runtime::image::Image;
use crate::runtime::kernel::{Compiled, KernelShared};
use crate::{Param, ParamKind, ReadMode, Result, Scalar, TextureDesc};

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

    /// What it is passed as. Where the parameter is just a 64-bit handle, the argument decides.
    fn role(self, kernel: &KernelShared, param: &Param) -> Result<ParamKind> {
        use ParamKind::*;
        let is_handle = match param.kind {
            Unknown => param.bytes.is_none_or(|bytes| bytes == 8),
            Buffer => kernel.is_native() && kernel.primary.driver.takes_textures_as_pointers(),
            _ => false,
        };
        Ok(match (self, param.kind) {
            (Self::Image(_), _) if is_handle => StorageImage,
            (Self::Texture(_), _) if is_handle => Texture,
            (Self::Sampler(_), _) if is_handle => Sampler,
            (Self::Image(_) | Self::Texture(_), Image | StorageImage | Texture)
            | (Self::Texture(_) | Self::Sampler(_), Sampler) => param.kind,
            (Self::Image(_), Sampler) => bail!(Incompatible, "got {self:?}; make a texture of it"),
            _ => bail!(Incompatible, "got {self:?}"),
        })
    }

    /// The driver's texture, for the slot that takes the argument as it was given.
    fn bind(self, kernel: &KernelShared, param: &Param, slot: usize) -> Result<BoundTexture> {
        let image = self.image();
        let role = self.role(kernel, param)?;
        let desc = self.desc(param);
        let sampling = if !kernel.is_native() {
            // A safe kernel samples through its pairs, and only loads through this.
            image.for_loads(desc.read_mode, desc.srgb)
        } else if matches!(role, ParamKind::Image | ParamKind::StorageImage) {
            let loads =
                TextureDesc { read_mode: desc.read_mode, srgb: desc.srgb, ..TextureDesc::new() };
            image.for_native(&loads, false)?
        } else {
            image.for_native(&desc, true)?
        };
        let texture = image.view(sampling, role == ParamKind::StorageImage)?;
        Ok(BoundTexture { slot, texture, is_sampler: role == ParamKind::Sampler })
    }
}

/// Checks an argument against its parameter, and gives its use of the image. A sampler makes none.
pub(super) fn check<'a>(
    arg: ImageArg<'a>,
    kernel: &KernelShared,
    param: &Param,
) -> Result<Option<Access<'a>>> {
    let image = arg.image();
    let role = arg.role(kernel, param)?;
    kernel.device.check_owns(image.device(), "image")?;
    if role == ParamKind::Sampler && param.kind == role {
        return Ok(None);
    }
    let shape = image.desc();
    if param.image_kind.is_some_and(|kind| kind != shape.kind)
        || param.image_format.is_some_and(|format| format != shape.format)
    {
        bail!(Incompatible, "got {arg:?}");
    }
    let desc = arg.desc(param);
    let result = desc.read_mode.result(shape.format);
    if let Some(wanted) = param.scalar.filter(|&wanted| wanted != result) {
        let modes = [ReadMode::ElementType, ReadMode::floats_of(shape.format)];
        let remedy = match modes.into_iter().find(|mode| mode.result(shape.format) == wanted) {
            Some(mode) => format!("; set `read_mode` to {mode:?}"),
            None => String::new(),
        };
        bail!(Incompatible, "got {arg:?}, which is read as {result}{remedy}");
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

/// Refuses arguments that share a level which one of them writes. No API keeps its texture caches in step
/// with a kernel's own writes.
fn check_disjoint(kernel: &KernelShared, args: &[Arg<'_>]) -> Result<()> {
    let mut earlier = SmallVec::<[(usize, Access<'_>); 16]>::new();
    for (index, (arg, param)) in args.iter().zip(&kernel.signature.params).enumerate() {
        let ArgData::Image(arg) = arg.data else { continue };
        let Some(access) = check(arg, kernel, param)? else { continue };
        let conflicts =
            |other: &Access<'_>| (access.write || other.write) && access.overlaps(other);
        if let Some(&(other, _)) = earlier.iter().find(|(_, other)| conflicts(other)) {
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

/// What goes into one slot.
struct BoundTexture {
    slot: usize,
    texture: Arc<dyn driver::Texture>,
    is_sampler: bool,
}

/// What a launch's images put into the slots of one variant of its kernel.
#[derive(Default)]
pub(super) struct ImageBindings {
    textures: SmallVec<[BoundTexture; 16]>,
    /// What goes into a [`SlotValue::Sampling`].
    states: SmallVec<[[u32; 8]; 16]>,
    /// The kernel must do something that the device's samplers cannot, which the fast variant does not.
    pub(super) needs_emulation: bool,
}

impl ImageBindings {
    /// The arguments have been checked one by one.
    pub(super) fn new(
        kernel: &KernelShared,
        compiled: &Compiled,
        args: &[Arg<'_>],
    ) -> Result<Self> {
        check_disjoint(kernel, args)?;
        let params = &kernel.signature.params;
        let mut bindings = Self::default();
        for (arg, param) in args.iter().zip(params) {
            if matches!(param.kind, ParamKind::Image | ParamKind::StorageImage) {
                bindings.add_image_state(ImageArg::of(arg)?, param);
            }
        }
        for &pair in &compiled.pairs {
            bindings.add_pair(kernel, &compiled.slots, args, pair)?;
        }
        for (position, slot) in compiled.slots.iter().enumerate() {
            if let SlotValue::Argument(index) = slot.value
                && let ArgData::Image(arg) = args[index].data
            {
                let bound = arg.bind(kernel, &params[index], position);
                bindings
                    .textures
                    .push(bound.map_err(|error| kernel.label_argument_error(index, error))?);
            }
        }
        Ok(bindings)
    }

    fn add_image_state(&mut self, arg: ImageArg<'_>, param: &Param) {
        let is_storage = param.kind == ParamKind::StorageImage;
        let state = arg.image().state(arg.desc(param).srgb, is_storage);
        self.needs_emulation |= state.decodes_srgb != 0 || state.packed_span != 0;
        self.states.push(bytemuck::cast(state));
    }

    fn add_pair(
        &mut self,
        kernel: &KernelShared,
        slots: &[Slot],
        args: &[Arg<'_>],
        (image, sampler): (usize, usize),
    ) -> Result<()> {
        let params = &kernel.signature.params;
        let image_arg = ImageArg::of(&args[image])?;
        let TextureDesc { read_mode, srgb, .. } = image_arg.desc(&params[image]);
        let sampling = ImageArg::of(&args[sampler])?.desc(&params[sampler]);
        let desc = TextureDesc { read_mode, srgb, ..sampling };
        let (texture, state) = image_arg.image().sampler(desc).map_err(|error| {
            let error = error.about(format_args!("with the image `{}`", params[image].name));
            kernel.label_argument_error(sampler, error)
        })?;
        self.needs_emulation |=
            state.bits & (SamplerState::NORMALIZES | SamplerState::EMULATED) != 0;
        self.states.push(bytemuck::cast(state));
        for (position, slot) in slots.iter().enumerate() {
            if slot.value == SlotValue::Pair(image, sampler) {
                let is_sampler = slot.kind == ParamKind::Sampler;
                self.textures.push(BoundTexture {
                    slot: position,
                    texture: texture.clone(),
                    is_sampler,
                });
            }
        }
        Ok(())
    }

    pub(super) fn keep(&self, sink: &mut dyn Sink) {
        for bound in &self.textures {
            sink.keep(&(bound.texture.clone() as KeepAlive));
        }
    }

    /// Puts the textures and their states among the arguments, of which there is one for each slot.
    pub(super) fn fill<'a>(&'a self, slots: &[Slot], arguments: &mut [Argument<'a>]) {
        for BoundTexture { slot, texture, is_sampler } in &self.textures {
            arguments[*slot] =
                if *is_sampler { Argument::Sampler(texture) } else { Argument::Texture(texture) };
        }
        if let Some(position) = slots.iter().position(|slot| slot.value == SlotValue::Sampling) {
            arguments[position] = Argument::Value(bytemuck::cast_slice(&self.states));
        }
    }
}
