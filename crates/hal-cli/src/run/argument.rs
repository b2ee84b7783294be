//! The forms of an `ARG`.

use std::io::{self, Write};
use std::path::Path;

use hal_core::Scalar;

use super::array::{Array, SCALARS, is_npy};
use super::image::Canvas;
use super::texture::TextureFile;
use crate::failure::{Failure, Result};
use crate::output::Destination;
use crate::source::constant;

pub(super) struct Argument {
    /// As it was typed.
    pub(super) text: String,
    pub(super) data: Data,
}

pub(super) enum Data {
    /// It is zeros if it has no contents.
    Buffer {
        array: Array,
        contents: Option<Vec<u8>>,
        output: Option<Output>,
    },
    Value(Option<Scalar>, Vec<u8>),
    Local(u64),
    Texture(TextureFile),
    /// That of the texture with this number.
    Sampler(usize),
    Image(Canvas, Output),
}

pub(super) struct Output {
    pub(super) destination: Destination,
    is_npy: bool,
}

impl Output {
    fn new(path: &str) -> Result<Self> {
        Ok(Self {
            destination: Destination::new(Path::new(path))?,
            is_npy: is_npy(Path::new(path)),
        })
    }

    pub(super) fn write_array(
        &self,
        array: &Array,
        bytes: &[u8],
        file: &mut dyn Write,
    ) -> io::Result<()> {
        if self.is_npy { array.write_npy(bytes, file) } else { file.write_all(bytes) }
    }
}

pub(super) fn parse_all(texts: &[String]) -> Result<Vec<Argument>> {
    let arguments: Vec<_> = texts
        .iter()
        .map(|text| Ok(Argument { text: text.clone(), data: parse(text)? }))
        .collect::<Result<_>>()?;
    let textures = arguments.iter().filter(|it| matches!(it.data, Data::Texture(_))).count();
    let mut files = Vec::new();
    for Argument { text, data } in &arguments {
        if matches!(*data, Data::Sampler(number) if number >= textures) {
            return Err(Failure::usage(format_args!(
                "`{text}`: there are {textures} tex= arguments, counted from 0"
            )));
        }
        if let Data::Buffer { output: Some(Output { destination, .. }), .. }
        | Data::Image(_, Output { destination, .. }) = data
        {
            if files.contains(&destination) && !destination.is_stream() {
                return Err(Failure::usage(format_args!(
                    "`{text}`: an earlier argument is saved to the same file"
                )));
            }
            files.push(destination);
        }
    }
    Ok(arguments)
}

fn parse(text: &str) -> Result<Data> {
    let wrong = |problem: &str| Failure::usage(format_args!("`{text}`: {problem}"));
    let scalar = |name: &str| SCALARS.into_iter().find(|scalar| scalar.to_string() == name);
    let output = |path: &str| Output::new(path).map(Some);
    let input = |path: &str, output| {
        Array::read(Path::new(path)).map(|(array, bytes)| Data::Buffer {
            array,
            contents: Some(bytes),
            output,
        })
    };
    let unknown = || {
        wrong(
            "an argument is in=, out=, inout=, value=, local=, tex=, sampler=, image= or a type such as f32=; see `hal run --help`",
        )
    };
    match text.split_once('=').ok_or_else(unknown)? {
        (_, "") => Err(wrong("nothing follows the `=`")),
        ("in", path) => input(path, None),
        ("inout", paths) => {
            // A name may have a comma in it.
            let splits: Vec<_> =
                paths.match_indices(',').map(|(at, _)| (&paths[..at], &paths[at + 1..])).collect();
            let split =
                splits.iter().find(|(from, _)| Path::new(from).is_file()).or(splits.first());
            let (from, to) = split
                .filter(|(from, to)| !from.is_empty() && !to.is_empty())
                .ok_or_else(|| wrong("the form is inout=FILE,FILE"))?;
            input(from, output(to)?)
        }
        ("out", parts) => {
            let [name, shape, path] =
                three_parts(parts).ok_or_else(|| wrong("the form is out=TYPE:COUNT:FILE"))?;
            let scalar = scalar(name)
                .ok_or_else(|| wrong("the type is i8 to i64, u8 to u64, f16, f32 or f64"))?;
            let shape = shape
                .split('x')
                .map(str::parse)
                .collect::<Result<_, _>>()
                .map_err(|_| wrong("the count is a number, or a shape such as 480x640"))?;
            Ok(Data::Buffer {
                array: Array::new(scalar, shape).map_err(|problem| wrong(&problem))?,
                contents: None,
                output: output(path)?,
            })
        }
        ("value", path) => Ok(Data::Value(None, Array::read(Path::new(path))?.1)),
        ("local", bytes) => {
            bytes.parse().map(Data::Local).map_err(|_| wrong("the size is a number of bytes"))
        }
        ("tex", file) => TextureFile::read(file, &wrong).map(Data::Texture),
        ("sampler", number) => number
            .parse()
            .map(Data::Sampler)
            .map_err(|_| wrong("it takes the number of a tex= argument, counted from 0")),
        ("image", parts) => {
            let [format, size, path] =
                three_parts(parts).ok_or_else(|| wrong("the form is image=FORMAT:WxH:FILE"))?;
            let canvas =
                Canvas::new(format, size, Path::new(path)).map_err(|problem| wrong(&problem))?;
            Ok(Data::Image(canvas, Output::new(path)?))
        }
        (name, numbers) => {
            let scalar = scalar(name).ok_or_else(unknown)?;
            let encode = |number| {
                encode(scalar, number)
                    .ok_or_else(|| wrong(&format!("`{number}` is not a number of type {scalar}")))
            };
            Ok(Data::Value(
                Some(scalar),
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
    use hal_test_support::{damage, seeds};

    use super::*;

    #[test]
    fn a_damaged_argument_is_taken_or_refused_with_a_reason() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let (input, output) = (folder.path().join("in.npy"), folder.path().join("out.npy"));
        Array::new(Scalar::U8, vec![2, 2])
            .unwrap()
            .write_npy(&[1; 4], &mut std::fs::File::create(&input)?)?;
        // The paths stay whole, so that nothing outside the folder is named.
        let forms = [
            ("", "f32=2.5,-0,1e39,0x10,nan", ""),
            ("", "i8=-128,0x7f,3u", ""),
            ("", "local=18446744073709551615", ""),
            ("out=", "f16:480x640x3", &*format!(":{}", output.display())),
            ("image=", "rgba8unorm:64x32x2", &format!(":{}", output.display())),
            (
                &format!("tex={},", input.display()),
                "address=wrap:clamp,border=0:1:0:1,levels=all,bias=-2,kind=2d",
                "",
            ),
        ];
        let mut taken = 0;
        for seed in seeds(0..6000) {
            let (before, text, after) = forms[seed as usize % forms.len()];
            let text = damage(text.as_bytes(), &mut fastrand::Rng::with_seed(seed));
            match parse(&format!("{before}{}{after}", String::from_utf8_lossy(&text))) {
                Ok(_) => taken += 1,
                Err(failure) => assert!(failure.to_string().len() > 20, "seed {seed}: {failure}"),
            }
        }
        assert!(taken > 0);
        Ok(())
    }
}
