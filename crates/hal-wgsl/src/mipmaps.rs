//! Generating mip levels, with one kernel on every backend.

use std::collections::HashMap;
use std::sync::Mutex;

use hal_core::driver::lock;
use hal_core::{
    Arg, Commands, Device, Grid, Image, ImageDesc, ImageKind, Kernel, ReadMode, Result, Scalar,
    Texture, TextureDesc,
};

/// Fills the smaller levels of images from their first. It keeps the kernels that it has needed.
///
/// Each texel is the mean of the area that it covers in the level before, also where a side is odd.
/// The image need not have been created with `storage`.
///
/// ```
/// use hal_core::{ImageDesc, ImageFormat};
///
/// # let device = hal_core::Backends::new().with(hal_ptx_sim::Sim).open_best()?;
/// let desc = ImageDesc::new_2d(ImageFormat::R_F32, 2, 2).mipmapped();
/// let image = device.upload_image(desc, &[1.0f32, 2.0, 3.0, 6.0])?;
/// hal_wgsl::Mipmaps::new(&device).generate(&device.queue(), &image)?;
/// assert_eq!(device.queue().read_image::<f32>(&image.level(1)?)?, [3.0]);
/// # Ok::<(), hal_core::BackendError>(())
/// ```
#[derive(Debug)]
pub struct Mipmaps {
    device: Device,
    /// The key is the WGSL source.
    kernels: Mutex<HashMap<String, Kernel>>,
}

impl Mipmaps {
    /// For the images of a device.
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), kernels: Mutex::default() }
    }

    /// Issues the commands that replace every level but the first.
    pub fn generate(&self, commands: &Commands, image: &Image) -> Result<()> {
        self.generate_as(
            commands,
            image,
            TextureDesc::new().read(ReadMode::floats_of(image.format())),
        )
    }

    /// The same for a picture in sRGB, whose colours are decoded to be averaged.
    pub fn generate_srgb(&self, commands: &Commands, image: &Image) -> Result<()> {
        self.generate_as(commands, image, TextureDesc::new().srgb())
    }

    fn generate_as(&self, commands: &Commands, image: &Image, reading: TextureDesc) -> Result<()> {
        let desc = image.desc();
        reading.validate(&desc)?;
        for level in 1..desc.levels {
            let kernel = self.kernel(source(&desc, &reading))?;
            self.halve(
                commands,
                &kernel,
                &image.level(level - 1)?.texture(reading)?,
                &image.level(level)?,
            )?;
        }
        Ok(())
    }

    fn kernel(&self, source: String) -> Result<Kernel> {
        let mut kernels = lock(&self.kernels);
        if let Some(kernel) = kernels.get(&source) {
            return Ok(kernel.clone());
        }
        let kernel = crate::compile(&self.device, &source)?.kernel("halve")?;
        Ok(kernels.entry(source).or_insert(kernel).clone())
    }

    /// It writes to a buffer, since not every format and image can be a storage image.
    fn halve(
        &self,
        commands: &Commands,
        kernel: &Kernel,
        before: &Texture,
        after: &Image,
    ) -> Result<()> {
        /// One launch writes at most so much, which every device can bind.
        const LAUNCH_BYTES: usize = 64 << 20;

        let format = after.format();
        let bytes = after.desc().bytes() as usize;
        let texels = self.device.zeros::<u8>(bytes.next_multiple_of(4))?;
        // Each thread writes one texel, or as many small ones as fill a word.
        let piece_bytes = format.bytes().max(4) as usize;
        let bits = 8 * format.scalar().bytes() as u32;
        for start in (0..bytes).step_by(LAUNCH_BYTES) {
            let words = texels.slice(start..texels.len().min(start + LAUNCH_BYTES))?;
            let [a, b, c] = before.image().size();
            let [x, y, z] = after.size();
            let job =
                [a, b, c, (start / piece_bytes) as u32, x, y, z, format.channels(), bits, 0, 0, 0];
            commands.launch(
                kernel,
                Grid::threads(words.len() / piece_bytes),
                (before, &words, Arg::value(&job)),
            )?;
        }
        commands.copy_buffer_to_image(&texels.slice(..bytes)?, after)
    }
}

/// Integers of 32 bits are averaged as distances from one of them, which floats hold better.
fn source(image: &ImageDesc, reading: &TextureDesc) -> String {
    let ty = reading.read_mode.result(image.format);
    let (shape, place) = match image.kind {
        ImageKind::D1 => ("1d", "at.x"),
        ImageKind::D2 => ("2d", "at.xy"),
        ImageKind::D3 => ("3d", "at"),
        _ => ("2d_array", "at.xy, at.z"),
    };
    let distance = match ty {
        Scalar::F32 => "texel",
        _ => "select(vec4f(vec4u(texel - base)), -vec4f(vec4u(base - texel)), texel < base)",
    };
    let steps = |max: u32| format!("vec4u(vec4i(round(mean * {max})))");
    let encoded = match image.format.scalar() {
        Scalar::U8 if reading.srgb => "vec4u(round(255 * vec4(select(12.92 * mean.rgb, \
            1.055 * pow(mean.rgb, vec3(1 / 2.4)) - 0.055, mean.rgb > vec3(0.0031308)), mean.a)))".into(),
        Scalar::U8 => steps(255),
        Scalar::I8 => steps(127),
        Scalar::U16 => steps(65_535),
        Scalar::I16 => steps(32_767),
        Scalar::F16 => "vec4(pack2x16float(mean.xx), pack2x16float(mean.yy), pack2x16float(mean.zz), pack2x16float(mean.ww))".into(),
        Scalar::F32 => "bitcast<vec4u>(mean)".into(),
        _ => "vec4u(base) + select(vec4u(round(mean)), 0 - vec4u(round(-mean)), mean < vec4(0))".into(),
    };
    format!(
        "@group(0) @binding(0) var source: texture_{shape}<{ty}>;
         fn load(at: vec3u) -> vec4<{ty}> {{ return textureLoad(source, {place}, 0); }}
         fn distance_from(base: vec4<{ty}>, texel: vec4<{ty}>) -> vec4f {{ return {distance}; }}
         fn encode(base: vec4<{ty}>, mean: vec4f) -> vec4u {{ return {encoded}; }}\n{}",
        include_str!("mipmaps.wgsl")
    )
}
