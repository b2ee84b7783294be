//! The forms of an `ARG`.

use std::ops::Range;

use hal_core::{Param, ParamKind, Scalar, Signature, TensorMapDesc};

use super::buffer::BufferData;
use super::image::Canvas;
use super::kernel::Typing;
use super::map;
use super::texture::TextureFile;
use crate::data::{Array, DecimalMark, Inputs, Output, UsedFile, scalar_named};
use crate::failure::{Failure, Result};
use crate::source::constant;

pub(super) struct Argument {
    /// As it was typed.
    pub(super) text: String,
    pub(super) data: Data,
    /// For a buffer that is passed as a tensor map.
    pub(super) map: Option<TensorMapDesc>,
    /// For a buffer or a map that fills no parameter: where it goes in the last `value=` before it.
    pub(super) field: Option<usize>,
}

impl Argument {
    fn read(text: &str, inputs: &mut Inputs) -> Result<Self> {
        let wrong = |problem: &str| Failure::usage(format_args!("`{text}`: {problem}"));
        let mut rest = text;
        let mut field = None;
        if let Some(parts) = rest.strip_prefix("field=") {
            let parts = parts
                .split_once(',')
                .and_then(|(offset, rest)| Some((Some(offset.parse().ok()?), rest)));
            (field, rest) = parts.ok_or_else(|| wrong("the form is field=OFFSET,ARG"))?;
        }
        let mut map = None;
        if let Some(parts) = rest.strip_prefix("map=") {
            (map, rest) = map::parse(parts)
                .map(|(desc, rest)| (Some(desc), rest))
                .map_err(|it| wrong(&it))?;
        }
        if rest != text && !["in=", "out=", "inout="].iter().any(|it| rest.starts_with(it)) {
            return Err(wrong(&format!(
                "it must end with in=, out= or inout=, and not with `{rest}`"
            )));
        }
        Ok(Self { text: text.to_owned(), data: parse(rest, inputs)?, map, field })
    }

    /// The bytes that it takes as a field.
    fn field_bytes(&self) -> usize {
        if self.map.is_some() { size_of::<hal_core::TensorMap>() } else { size_of::<u64>() }
    }
}

pub(super) enum Data {
    Buffer(BufferData),
    /// A value from a file.
    Value(BufferData),
    /// A value from the command line.
    Scalars(Scalar, Vec<u8>),
    Local(u64),
    Texture(TextureFile),
    /// That of the texture with this number.
    Sampler(usize),
    Image(Canvas),
}

pub(super) struct Arguments {
    pub(super) list: Vec<Argument>,
    /// The files that they have read.
    pub(super) files: Vec<UsedFile>,
}

impl Arguments {
    pub(super) fn read(texts: &[String], decimal_mark: Option<DecimalMark>) -> Result<Self> {
        let mut inputs = Inputs::new(decimal_mark);
        let list: Vec<_> =
            texts.iter().map(|text| Argument::read(text, &mut inputs)).collect::<Result<_>>()?;
        let textures = list.iter().filter(|it| matches!(it.data, Data::Texture(_))).count();
        for Argument { text, data, .. } in &list {
            if matches!(*data, Data::Sampler(number) if number >= textures) {
                return Err(Failure::usage(format_args!(
                    "`{text}`: there are {textures} tex= arguments, counted from 0"
                )));
            }
        }
        Ok(Self { list, files: inputs.into_used() })
    }

    /// Each output, with the text of its argument.
    pub(super) fn outputs(&self) -> impl Iterator<Item = (&str, &Output)> {
        self.list.iter().filter_map(|Argument { text, data, .. }| match data {
            Data::Buffer(buffer) => Some((&**text, buffer.output.as_ref()?)),
            Data::Image(canvas) => Some((&**text, &canvas.output)),
            _ => None,
        })
    }

    /// Fits each argument's data to its parameter.
    pub(super) fn bind(
        &mut self,
        kernel: &str,
        signature: &Signature,
        typing: Typing,
    ) -> Result<()> {
        let wanted = signature.params.len();
        let given = self.list.iter().filter(|argument| argument.field.is_none()).count();
        if given != wanted {
            return Err(Failure::usage(format_args!(
                "kernel `{kernel}`: it takes {wanted} arguments, not {given}: {signature}"
            )));
        }
        let mut params = signature.params.iter();
        for Argument { text, data, map, field } in &mut self.list {
            // The kernel tells nothing of a buffer that it reaches through a map or a field.
            let reached = Param::new(text.as_str(), ParamKind::Buffer);
            let own = if field.is_none() { params.next() } else { None };
            let (param, typing) = own
                .filter(|_| map.is_none())
                .map_or((&reached, Typing::Unknown), |it| (it, typing));
            let bound = match data {
                Data::Buffer(data) | Data::Value(data) => data.bind(text, param, typing),
                Data::Texture(texture) => texture.bind(param),
                _ => Ok(()),
            };
            bound.map_err(|problem| Failure::usage(format_args!("`{text}`: {problem}")))?;
        }
        self.check_fields()
    }

    /// Checks that each field has room of its own in a value.
    fn check_fields(&self) -> Result<()> {
        let mut value_bytes = None;
        let mut taken: Vec<Range<usize>> = Vec::new();
        for argument in &self.list {
            let Some(offset) = argument.field else {
                value_bytes = if let Data::Value(value) = &argument.data {
                    Some(value.bytes())
                } else {
                    None
                };
                taken.clear();
                continue;
            };
            let bytes = offset..offset.saturating_add(argument.field_bytes());
            let problem = match value_bytes {
                None => "a field follows a value=, or another field".to_owned(),
                Some(room) if bytes.end > room => {
                    format!("it ends at byte {}, and the value has {room}", bytes.end)
                }
                _ if taken.iter().any(|it| it.start < bytes.end && bytes.start < it.end) => {
                    "it overlaps an earlier field".to_owned()
                }
                _ => {
                    taken.push(bytes);
                    continue;
                }
            };
            return Err(Failure::usage(format_args!("`{}`: {problem}", argument.text)));
        }
        Ok(())
    }
}

fn parse(text: &str, inputs: &mut Inputs) -> Result<Data> {
    let wrong = |problem: &str| Failure::usage(format_args!("`{text}`: {problem}"));
    let buffer = |input, output| BufferData::read(input, output).map_err(|problem| wrong(&problem));
    let unknown = || {
        wrong(
            "an argument is in=, out=, inout=, value=, local=, tex=, sampler=, image=, map=, field= or a type such as f32=; see `hal run --help`",
        )
    };
    match text.split_once('=').ok_or_else(unknown)? {
        (_, "") => Err(wrong("nothing follows the `=`")),
        ("in", file) => buffer(inputs.read(file)?, None).map(Data::Buffer),
        ("inout", files) => {
            let last_comma = files.rfind(',').unwrap_or(0);
            let comma = Inputs::reference_end(&files[..last_comma]).or(files.find(','));
            let (from, to) = comma
                .map(|comma| (&files[..comma], &files[comma + 1..]))
                .filter(|(from, to)| !from.is_empty() && !to.is_empty())
                .ok_or_else(|| wrong("the form is inout=FILE,FILE"))?;
            let mut input = inputs.read(from)?;
            let output = Output::new(to, input.archive.take())?;
            buffer(input, Some(output)).map(Data::Buffer)
        }
        ("out", parts) => {
            let after_raw = parts.strip_prefix("raw:");
            let [name, shape, file] = three_parts(after_raw.unwrap_or(parts))
                .ok_or_else(|| wrong("the form is out=TYPE:COUNT:FILE"))?;
            let scalar = scalar_named(name)
                .ok_or_else(|| wrong("the type is i8 to i64, u8 to u64, f16, f32 or f64"))?;
            let shape = shape
                .split('x')
                .map(str::parse)
                .collect::<Result<_, _>>()
                .map_err(|_| wrong("the count is a number, or a shape such as 480x640"))?;
            let array = Array::new(scalar, shape).map_err(|problem| wrong(&problem))?;
            Ok(Data::Buffer(BufferData::zeros(
                array,
                after_raw.is_some(),
                Output::new(file, None)?,
            )))
        }
        ("value", file) => buffer(inputs.read(file)?, None).map(Data::Value),
        ("local", bytes) => {
            bytes.parse().map(Data::Local).map_err(|_| wrong("the size is a number of bytes"))
        }
        ("tex", file) => TextureFile::read(file, inputs, &wrong).map(Data::Texture),
        ("sampler", number) => number
            .parse()
            .map(Data::Sampler)
            .map_err(|_| wrong("it takes the number of a tex= argument, counted from 0")),
        ("image", parts) => {
            let [format, size, file] =
                three_parts(parts).ok_or_else(|| wrong("the form is image=FORMAT:WxH:FILE"))?;
            let canvas = Canvas::new(format, size, Output::new(file, None)?);
            canvas.map(Data::Image).map_err(|problem| wrong(&problem))
        }
        (name, numbers) => {
            let scalar = scalar_named(name).ok_or_else(unknown)?;
            let encode = |number| {
                encode(scalar, number)
                    .ok_or_else(|| wrong(&format!("`{number}` is not a number of type {scalar}")))
            };
            Ok(Data::Scalars(
                scalar,
                numbers.split(',').map(encode).collect::<Result<Vec<_>>>()?.concat(),
            ))
        }
    }
}

fn three_parts(text: &str) -> Option<[&str; 3]> {
    text.splitn(3, ':').filter(|part| !part.is_empty()).collect::<Vec<_>>().try_into().ok()
}

/// A number's little-endian bytes, if the type can hold it.
fn encode(scalar: Scalar, text: &str) -> Option<Vec<u8>> {
    use Scalar::*;
    let value = constant(text)?;
    let (bits, overflows) = match scalar {
        F16 => Some(half::f16::from_f64(value.to_float().ok()?))
            .map(|half| (half.to_bits().into(), half.is_infinite()))?,
        Bf16 => Some(half::bf16::from_f64(value.to_float().ok()?))
            .map(|short| (short.to_bits().into(), short.is_infinite()))?,
        F32 => Some(value.to_float().ok()? as f32)
            .map(|single| (single.to_bits().into(), single.is_infinite()))?,
        F64 => value.to_float().ok().map(|double| (double.to_bits(), double.is_infinite()))?,
        _ => (
            value.to_int(8 * scalar.bytes() as u32, matches!(scalar, I8 | I16 | I32 | I64)).ok()?
                as u64,
            false,
        ),
    };
    (!overflows || text.to_ascii_lowercase().contains("inf"))
        .then(|| bits.to_le_bytes()[..scalar.bytes() as usize].to_vec())
}

#[cfg(test)]
mod tests {
    use std::io;

    use hal_test_support::{Tally, damage, seeds};

    use super::*;

    #[test]
    fn a_damaged_argument_is_taken_or_refused_with_a_reason() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let input = folder.path().join("in.csv");
        let output = folder.path().join("out.npy");
        std::fs::write(&input, "1,2\n3,4\n")?;
        // The paths stay whole, so that nothing outside the folder is named.
        let forms = [
            ("", "f32=2.5,-0,1e39,0x10,nan", ""),
            ("", "i8=-128,0x7f,3u", ""),
            ("", "local=18446744073709551615", ""),
            (
                "",
                "field=64,map=f16:2x64x128:1x8x64,strides=0x256,steps=1x2x1,swizzle=128,fill=nan",
                &*format!(",in={}", input.display()),
            ),
            ("out=", "f16:480x640x3", &format!(":{}", output.display())),
            ("image=", "rgba8unorm:64x32x2", &format!(":{}", output.display())),
            (
                &format!("tex={},", input.display()),
                "address=wrap:clamp,border=0:1:0:1,levels=all,bias=-2,kind=2d",
                "",
            ),
        ];

        let mut tally = Tally::default();
        for seed in seeds(0..6000) {
            let (before, text, after) = forms[seed as usize % forms.len()];
            let text = damage(text.as_bytes(), &mut fastrand::Rng::with_seed(seed));
            let text = format!("{before}{}{after}", String::from_utf8_lossy(&text));
            let parsed = Argument::read(&text, &mut Inputs::default());
            tally.record(parsed.is_ok());
            if let Err(failure) = parsed {
                assert!(failure.to_string().len() > 20, "seed {seed}: {failure}");
            }
        }
        tally.assert_at_least_percent(5.0);
        Ok(())
    }
}
