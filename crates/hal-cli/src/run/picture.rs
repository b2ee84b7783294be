//! PNG files.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::Path;

use hal_core::{ImageDesc, Scalar};
use png::{BitDepth, ColorType, Decoder, DecodingError, Encoder, Transformations};

use super::array::Array;
use crate::failure::{Failure, Result};

/// A few bytes of PNG can promise any size.
const MAX_PIXELS: u64 = 1 << 28;
const MAX_SIDE: u32 = 1 << 20;

pub(super) fn is_png(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png"))
}

/// Always with four channels, so that a picture reads the same however it was saved.
pub(super) fn read(path: &Path) -> Result<(Array, Vec<u8>)> {
    let file = File::open(path).map_err(|error| Failure::file(path, error))?;
    let mut decoder = Decoder::new(BufReader::new(file));
    decoder.set_transformations(Transformations::EXPAND | Transformations::ALPHA);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let unreadable = |error: DecodingError| {
        Failure::file(path, format_args!("it is neither named .npy nor a whole PNG: {error}"))
    };
    let (width, height) = decoder.read_header_info().map_err(unreadable)?.size();
    let too_large = || {
        let limits = format!("{MAX_SIDE} pixels on a side and {MAX_PIXELS} in all");
        Failure::file(path, format_args!("{width}x{height} is over the limits of {limits}"))
    };
    if width.max(height) > MAX_SIDE || u64::from(width) * u64::from(height) > MAX_PIXELS {
        return Err(too_large());
    }
    let mut reader = decoder.read_info().map_err(unreadable)?;
    let bytes = reader.output_buffer_size().ok_or_else(too_large)?;
    let mut pixels = vec![0; bytes];
    let frame = reader.next_frame(&mut pixels).map_err(unreadable)?;
    let scalar = if frame.bit_depth == BitDepth::Sixteen { Scalar::U16 } else { Scalar::U8 };
    let each = scalar.bytes() as usize;
    pixels.chunks_exact_mut(each).for_each(<[u8]>::reverse);
    if frame.color_type == ColorType::GrayscaleAlpha {
        let coloured = pixels.chunks_exact(2 * each).flat_map(|it| [&it[..each], &it[..each], it]);
        pixels = coloured.flatten().copied().collect();
    }
    let array = Array::new(scalar, vec![height.into(), width.into(), 4]);
    Ok((array.map_err(|problem| Failure::file(path, problem))?, pixels))
}

pub(super) fn can_hold(scalar: Scalar) -> bool {
    matches!(scalar, Scalar::U8 | Scalar::U16 | Scalar::F16 | Scalar::F32)
}

/// Floats become 16 bits for the range from 0 to 1. Gives how many were outside that.
pub(super) fn write(desc: &ImageDesc, texels: &[u8], file: &mut dyn Write) -> io::Result<usize> {
    let (scalar, channels) = (desc.format.scalar(), desc.format.channels());
    let (mut pixels, mut outside) = (Vec::new(), 0);
    let mut fraction = |number: f32| {
        outside += usize::from(!(0.0..=1.0).contains(&number));
        ((number * 65_535.0).round() as u16).to_be_bytes()
    };
    for texel in texels.chunks_exact(desc.format.bytes() as usize) {
        for channel in texel.chunks_exact(scalar.bytes() as usize) {
            match *channel {
                [a, b, c, d] => pixels.extend(fraction(f32::from_le_bytes([a, b, c, d]))),
                [a, b] if scalar.is_float() => {
                    pixels.extend(fraction(half::f16::from_le_bytes([a, b]).into()))
                }
                _ => pixels.extend(channel.iter().rev()),
            }
        }
        // PNG's two channels would mean grey and alpha, so blue is added.
        if channels == 2 {
            pixels.resize(pixels.len() + scalar.bytes().min(2) as usize, 0);
        }
    }
    let mut encoder = Encoder::new(file, desc.size[0], desc.size[1]);
    encoder
        .set_color([ColorType::Grayscale, ColorType::Rgb, ColorType::Rgba][channels as usize / 2]);
    encoder.set_depth(if scalar == Scalar::U8 { BitDepth::Eight } else { BitDepth::Sixteen });
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish()?;
    Ok(outside)
}
