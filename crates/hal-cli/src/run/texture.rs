//! `tex=FILE[,KEY=VALUE...]`.

use std::borrow::Cow;
use std::mem;
use std::str::FromStr;

use hal_core::{
    AddressMode, BackendError, Device, ErrorKind, FilterMode, ImageDesc, ImageFormat, ImageKind,
    Param, ParamKind, ReadMode, Scalar, Texture, TextureDesc,
};
use hal_wgsl::Mipmaps;

use crate::data::{Input, Inputs, Numbers, Origin, Rounding};
use crate::failure::{Failure, Result};

/// What the keys say. What they leave open follows from the file and the kernel's parameter.
#[derive(Default)]
struct Keys {
    desc: TextureDesc,
    read_mode: Option<ReadMode>,
    kind: Option<ImageKind>,
    levels: Option<u32>,
    wants_levels: bool,
}

fn choice<T: Copy>(value: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let chosen = choices.iter().find(|(name, _)| *name == value).map(|&(_, it)| it);
    let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
    chosen.ok_or_else(|| format!("`{value}` is none of {}", names.join(", ")))
}

fn number<T: FromStr>(value: &str) -> Result<T, String> {
    value.parse().map_err(|_| format!("`{value}` is not such a number"))
}

/// Values with colons between them. The last one stands for the rest too.
fn several<T: Copy, const N: usize>(
    value: &str,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<[T; N], String> {
    let given: Vec<_> = value.split(':').map(parse).collect::<Result<_, _>>()?;
    if given.len() > N {
        return Err(format!("it takes at most {N} values"));
    }
    Ok(std::array::from_fn(|index| given[index.min(given.len() - 1)]))
}

impl Keys {
    /// A key is a field of `TextureDesc`, or its short name.
    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        use AddressMode::*;
        use ImageKind::*;

        let modes = [("wrap", Wrap), ("clamp", Clamp), ("mirror", Mirror), ("border", Border)];
        let filter =
            || choice(value, &[("point", FilterMode::Point), ("linear", FilterMode::Linear)]);
        let switch =
            || choice(value, &[("true", true), ("false", false), ("1", true), ("0", false)]);
        let desc = &mut self.desc;
        match key {
            "address" | "address_mode" => {
                desc.address_mode = several(value, |it| choice(it, &modes))?
            }
            "filter" | "filter_mode" => desc.filter_mode = filter()?,
            "read" | "read_mode" => {
                let modes =
                    [("element", ReadMode::ElementType), ("normalized", ReadMode::NormalizedFloat)];
                self.read_mode = Some(choice(value, &modes)?);
            }
            "srgb" => desc.srgb = switch()?,
            "border" | "border_color" if matches!(value.split(':').count(), 2 | 3) => {
                return Err("it takes one number, or R:G:B:A".into());
            }
            "border" | "border_color" => desc.border_color = several(value, number)?,
            "normalized" | "normalized_coords" => desc.normalized_coords = switch()?,
            "anisotropy" | "max_anisotropy" => desc.max_anisotropy = number(value)?,
            "mipmap_filter" | "mipmap_filter_mode" => desc.mipmap_filter_mode = filter()?,
            "bias" | "mipmap_level_bias" => desc.mipmap_level_bias = number(value)?,
            "min_level" | "min_mipmap_level_clamp" => desc.min_mipmap_level_clamp = number(value)?,
            "max_level" | "max_mipmap_level_clamp" => desc.max_mipmap_level_clamp = number(value)?,
            "levels" if value == "all" => self.wants_levels = true,
            "levels" => self.levels = Some(number(value)?),
            "kind" => {
                self.kind =
                    Some(choice(value, &[("1d", D1), ("2d", D2), ("3d", D3), ("array", D2Array)])?)
            }
            _ => return Err("there is no such key; see `hal run --help`".into()),
        }
        self.wants_levels |=
            key.contains("mipmap") || matches!(key, "bias" | "min_level" | "max_level");
        Ok(())
    }
}

/// A texture that is read from a file.
pub(super) struct TextureFile {
    scalar: Scalar,
    shape: Vec<u64>,
    texels: Vec<u8>,
    is_picture: bool,
    /// Whether the file gives the texels no type that a texture has.
    needs_type: bool,
    keys: Keys,
}

impl TextureFile {
    pub(super) fn read(
        text: &str,
        inputs: &mut Inputs,
        wrong: &dyn Fn(&str) -> Failure,
    ) -> Result<Self> {
        let end = Inputs::reference_end(text).unwrap_or(text.find(',').unwrap_or(text.len()));
        let Input { array, data: texels, origin, .. } = inputs.read_picture(&text[..end])?;
        let mut keys = Keys::default();
        for setting in text[end..].split(',').skip(1) {
            let (key, value) = setting
                .split_once('=')
                .ok_or_else(|| wrong("the form is tex=FILE[,KEY=VALUE...]"))?;
            keys.set(key, value).map_err(|problem| wrong(&format!("`{key}`: {problem}")))?;
        }
        let Numbers { scalar, shape } = array.numbers().ok_or_else(|| {
            wrong(&format!("a texture holds floats or integers, and not {}", array.type_name()))
        })?;
        let needs_type = scalar.bytes() == 8 || array.is_bool();
        Ok(Self { scalar, shape, texels, is_picture: origin == Origin::Picture, needs_type, keys })
    }

    /// Converts texels of 64 bits, and `bool`, to what the kernel reads.
    pub(super) fn bind(&mut self, param: &Param) -> Result<(), String> {
        if self.needs_type {
            let natural = if self.scalar.is_float() { Scalar::F32 } else { Scalar::I32 };
            let wanted = param.scalar.unwrap_or(natural);
            let given = Numbers { scalar: self.scalar, shape: self.shape.clone() };
            self.texels =
                given.convert(mem::take(&mut self.texels), wanted, Rounding::FloatsOnly)?;
            self.scalar = wanted;
        }
        Ok(())
    }

    /// The image, and how many of its channels the file has.
    fn image(&self, param: Option<&Param>) -> Result<(ImageDesc, u64), String> {
        let by_shape = match self.shape[..] {
            [_] => ImageKind::D1,
            [_, _] | [_, _, 0..=4] => ImageKind::D2,
            _ => ImageKind::D3,
        };
        let kind = self.keys.kind.or(param.and_then(|it| it.image_kind)).unwrap_or(by_shape);
        let (sides, channels) = match (kind, &self.shape[..]) {
            (ImageKind::D1, &[width]) => ([width, 1, 1], 1),
            (ImageKind::D1, &[width, channels @ 1..=4] | &[1, width, channels @ 1..=4]) => {
                ([width, 1, 1], channels)
            }
            (ImageKind::D2, &[height, width]) => ([width, height, 1], 1),
            (ImageKind::D2, &[height, width, channels @ 1..=4]) => ([width, height, 1], channels),
            (ImageKind::D3 | ImageKind::D2Array, shape) => match *shape {
                [depth, height, width] if !self.is_picture => ([width, height, depth], 1),
                [height, width, channels] => ([width, height, 1], channels),
                [depth, height, width, channels @ 1..=4] => ([width, height, depth], channels),
                _ => ([0; 3], 0),
            },
            _ => ([0; 3], 0),
        };
        let format = ImageFormat::new(self.scalar, if channels == 3 { 4 } else { channels as u32 })
            .map_err(|_| {
                format!(
                    "the shape {:?} is not the sides of a {kind} image and then up to 4 channels",
                    self.shape
                )
            })?;
        let mut desc =
            ImageDesc::new(format, kind, sides.map(|side| side.try_into().unwrap_or(u32::MAX)));
        desc.levels =
            self.keys.levels.unwrap_or(if self.keys.wants_levels { desc.max_levels() } else { 1 });
        desc.storage = param.is_some_and(|it| it.kind == ParamKind::StorageImage);
        Ok((desc, channels))
    }

    /// Three channels, with a fourth that reads as one.
    fn made_opaque(&self, read_mode: ReadMode) -> Vec<u8> {
        let each = self.scalar.bytes() as usize;
        let is_fraction = read_mode == ReadMode::NormalizedFloat;
        let one: u32 = match self.scalar {
            Scalar::F16 => half::f16::ONE.to_bits().into(),
            Scalar::F32 => 1f32.to_bits(),
            Scalar::U8 | Scalar::U16 if is_fraction => u32::MAX,
            _ if is_fraction => (1 << (8 * each - 1)) - 1,
            _ => 1,
        };
        let one = &one.to_le_bytes()[..each];
        self.texels
            .chunks_exact(3 * each)
            .flat_map(|colour| [colour, one])
            .flatten()
            .copied()
            .collect()
    }

    pub(super) fn create(
        &self,
        device: &Device,
        param: Option<&Param>,
    ) -> hal_core::Result<Texture> {
        let (shape, channels) = self
            .image(param)
            .map_err(|problem| BackendError::new(ErrorKind::InvalidArgument, problem))?;
        let wants_integers = param.and_then(|it| it.scalar).is_some_and(|it| !it.is_float());
        let natural =
            if wants_integers { ReadMode::ElementType } else { ReadMode::floats_of(shape.format) };
        let desc = self.keys.desc.read(self.keys.read_mode.unwrap_or(natural));
        let texels = if channels == 3 {
            self.made_opaque(desc.read_mode).into()
        } else {
            Cow::from(&self.texels)
        };
        let image = device.upload_image(shape, &texels)?;
        let texture = image.texture(desc)?;
        let generate = if desc.srgb { Mipmaps::generate_srgb } else { Mipmaps::generate };
        generate(&Mipmaps::new(device), &device.queue(), &image).map(|()| texture)
    }
}
