//! For the examples that draw.

use std::fs::File;

use anyhow::Result;
use hal_core::Image;

/// The linear blend of the texels around a position in texels, on the CPU.
pub fn blend<const AXES: usize>(position: [f64; AXES], texel: impl Fn([i64; AXES]) -> f64) -> f64 {
    let corner = |corner: usize| {
        let index: [i64; AXES] = std::array::from_fn(|axis| {
            (position[axis] - 0.5).floor() as i64 + (corner >> axis & 1) as i64
        });
        let share = |axis: usize| 1.0 - (index[axis] as f64 + 0.5 - position[axis]).abs();
        (0..AXES).map(share).product::<f64>() * texel(index)
    };
    (0..1 << AXES).map(corner).sum()
}

/// The channels of an 8-bit picture as fractions. It is saved as the PNG that the first argument names, if any.
pub fn show(image: &Image) -> Result<Vec<f32>> {
    let pixels = image.device().queue().read_image::<u8>(image)?;
    let [width, height, _] = image.size();
    if let Some(path) = std::env::args_os().nth(1) {
        let mut encoder = png::Encoder::new(File::create(path)?, width, height);
        encoder.set_color(png::ColorType::Rgba);
        encoder.write_header()?.write_image_data(&pixels)?;
    }
    Ok(pixels.into_iter().map(|channel| f32::from(channel) / 255.0).collect())
}
