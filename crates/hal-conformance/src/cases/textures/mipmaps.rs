//! Generating mip levels.

use hal_core::ImageKind::D2;
use hal_core::{Image, ImageDesc, ImageFormat, ReadMode, Scalar, TextureDesc};
use hal_wgsl::Mipmaps;

use super::oracle::{Colour, Picture, decode, mix};
use super::sampling::mipmapped;
use super::{KINDS, TEXTURES};
use crate::check::{Checked, same};
use crate::context::Context;

cases! {
    every_format_is_averaged if TEXTURES;
    every_kind_is_averaged if TEXTURES;
    srgb_is_averaged_as_light if TEXTURES;
    a_constant_stays_and_a_recording_generates if TEXTURES;
}

/// The mean of the area that a texel covers in the level before.
fn mean(picture: &Picture, how: &TextureDesc, texel: [u32; 3], level: u32) -> Colour {
    let [before @ [width, height, depth], after] =
        [level - 1, level].map(|level| picture.desc.level_size(level));
    mix((0..width * height * depth).map(|at| {
        let source = [at % width, at / width % height, at / width / height];
        let share = |axis: usize| {
            let span = f64::from(before[axis]) / f64::from(after[axis]);
            let start = f64::from(texel[axis]) * span;
            let own = f64::from(source[axis]);
            ((start + span).min(own + 1.0) - start.max(own)).max(0.0) / span
        };
        ((0..3).map(share).product(), picture.texel(how, source, level - 1))
    }))
}

#[track_caller]
fn expect_means(cx: &Context, image: &Image, first: &[u8], how: TextureDesc) -> Checked {
    let desc = image.desc();
    let scalar = image.format().scalar();
    let levels = (0..desc.levels).map(|level| cx.queue.read_image(&image.level(level)?));
    let picture = Picture { desc, levels: levels.collect::<Result<_, _>>()? };
    same(&picture.levels[0], first)?;
    let half_a_step = match scalar {
        Scalar::F32 => 1e-6,
        Scalar::F16 => 1e-3,
        Scalar::U32 | Scalar::I32 => 2048.0,
        // The steps of sRGB are longest near white.
        _ => {
            (if how.srgb { 1.5 } else { 0.52 })
                / decode(scalar, &[0; 2][..scalar.bytes() as usize]).1
        }
    };
    for level in 1..desc.levels {
        let [width, height, depth] = desc.level_size(level);
        for texel in (0..width * height * depth)
            .map(|at| [at % width, at / width % height, at / width / height])
        {
            let found = picture.texel(&how, texel, level);
            let expected = mean(&picture, &how, texel, level);
            let is_right = (0..4).all(|at| (found[at] - expected[at]).abs() <= half_a_step);
            check!(
                is_right,
                "{texel:?} of level {level} of a {desc} is {found:?}, not {expected:?}"
            );
        }
    }
    Ok(())
}

fn generate(cx: &Context, all: impl IntoIterator<Item = ImageDesc>) -> Checked {
    let mipmaps = Mipmaps::new(&cx.device);
    all.into_iter().try_for_each(|desc| {
        let picture = Picture::random(desc, 19);
        let image = picture.upload(&cx.device)?;
        mipmaps.generate(&cx.queue, &image)?;
        expect_means(
            cx,
            &image,
            &picture.levels[0],
            TextureDesc::new().read(ReadMode::floats_of(desc.format)),
        )
    })
}

fn every_format_is_averaged(cx: &Context) -> Checked {
    generate(
        cx,
        ImageFormat::ALL.iter().map(|&format| ImageDesc::new_2d(format, 11, 6).mipmapped()),
    )
}

fn every_kind_is_averaged(cx: &Context) -> Checked {
    generate(cx, KINDS.map(|kind| mipmapped(ImageFormat::R_U8, kind)))
}

fn srgb_is_averaged_as_light(cx: &Context) -> Checked {
    let picture = Picture::random(mipmapped(ImageFormat::RGBA_U8, D2), 20);
    let image = picture.upload(&cx.device)?;
    Mipmaps::new(&cx.device).generate_srgb(&cx.queue, &image)?;
    expect_means(cx, &image, &picture.levels[0], TextureDesc::new().srgb())
}

fn a_constant_stays_and_a_recording_generates(cx: &Context) -> Checked {
    let image = cx.device.create_image(ImageDesc::new_2d(ImageFormat::R_U32, 7, 5).mipmapped())?;
    let recording =
        cx.device.record(|commands| Mipmaps::new(&cx.device).generate(commands, &image))?;
    for constant in [u32::MAX, 0x89ab_cdef] {
        cx.queue.write_image(&image, &[constant; 35])?;
        cx.queue.replay(&recording)?;
        same(&cx.queue.read_image::<u32>(&image.level(2)?)?, &[constant])?;
    }
    Ok(())
}
