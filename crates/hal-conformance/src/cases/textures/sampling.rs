//! The sweep: every field, format and kind of image, at positions inside, on and beyond the edges.

use hal_core::AddressMode::{self, Border, Clamp, Mirror, Wrap};
use hal_core::FilterMode::{Linear, Point};
use hal_core::ImageKind::{D1, D2, D2Array, D3};
use hal_core::{Arg, Grid, ImageDesc, ImageFormat, ImageKind, ReadMode, Scalar, TextureDesc};

use super::judge::{Call, Prober, judge, probes};
use super::oracle::{Picture, Probe};
use super::{TEXTURES, small};
use crate::check::Checked;
use crate::context::Context;

const MODES: [AddressMode; 4] = [Wrap, Clamp, Mirror, Border];
const COLOUR: [f32; 4] = [0.2, 0.4, 1.0, 0.6];

cases! {
    every_mode_of_a_row if TEXTURES;
    every_mode_of_a_picture if TEXTURES;
    every_mode_of_a_volume if TEXTURES;
    every_mode_of_an_array if TEXTURES;
    every_format_of_a_row if TEXTURES;
    every_format_of_a_picture if TEXTURES;
    every_format_of_a_volume if TEXTURES;
    every_format_of_an_array if TEXTURES;
    every_choice_of_level_in_a_row if TEXTURES;
    every_choice_of_level_in_a_picture if TEXTURES;
    every_choice_of_level_in_a_volume if TEXTURES;
    every_choice_of_level_in_an_array if TEXTURES;
    gradients_pick_the_level_and_spread_samples if TEXTURES;
    floats_are_gathered if TEXTURES;
    integers_are_gathered if TEXTURES;
    offsets_count_texels_of_each_level if TEXTURES;
    far_positions_keep_their_meaning if TEXTURES;
    positions_that_are_no_numbers_do_no_harm if TEXTURES;
    images_of_one_texel_and_of_the_greatest_width if TEXTURES;
    the_image_and_the_sampler_come_from_two_textures if TEXTURES;
    one_level_is_a_texture_of_its_own if TEXTURES;
    many_textures_pass_through_functions if TEXTURES;
    more_descriptors_than_are_cached if TEXTURES;
}

macro_rules! of_each_kind {
    ($($sweep:ident: $row:ident $picture:ident $volume:ident $array:ident;)*) => {$(
        fn $row(cx: &Context) -> Checked { $sweep(cx, D1) }
        fn $picture(cx: &Context) -> Checked { $sweep(cx, D2) }
        fn $volume(cx: &Context) -> Checked { $sweep(cx, D3) }
        fn $array(cx: &Context) -> Checked { $sweep(cx, D2Array) }
    )*};
}

of_each_kind! {
    every_mode: every_mode_of_a_row every_mode_of_a_picture every_mode_of_a_volume every_mode_of_an_array;
    every_format: every_format_of_a_row every_format_of_a_picture every_format_of_a_volume every_format_of_an_array;
    every_level: every_choice_of_level_in_a_row every_choice_of_level_in_a_picture
        every_choice_of_level_in_a_volume every_choice_of_level_in_an_array;
}

/// Each mode on every axis and, if `mixed`, on each axis by itself; with both filters, both kinds of
/// coordinates, and a border of zeros and of a colour.
pub(super) fn addressings(desc: &ImageDesc, mixed: bool) -> Vec<TextureDesc> {
    let axes = if mixed { desc.kind.axes() as u32 } else { 1 };
    let modes = (0..4usize.pow(axes))
        .map(|number| [0, 1, 2].map(|axis: u32| MODES[number >> (2 * axis.min(axes - 1)) & 3]));
    let plain = TextureDesc::new().read(ReadMode::floats_of(desc.format));
    let mut all: Vec<_> = modes
        .flat_map(|modes| [plain.address_per_axis(modes), plain.address_per_axis(modes).linear()])
        .collect();
    let with_border = all.iter().filter(|how| how.address_mode.contains(&Border));
    all.extend(
        with_border
            .map(|how| how.border(COLOUR).address_per_axis(how.address_mode))
            .collect::<Vec<_>>(),
    );
    let in_texels = all
        .iter()
        .filter(|how| desc.levels == 1 && !how.address_mode.iter().any(|mode| mode.repeats()));
    all.extend(in_texels.map(|how| how.texel_coords()).collect::<Vec<_>>());
    all
}

#[track_caller]
fn sweep(
    cx: &Context,
    prober: &Prober,
    desc: ImageDesc,
    all: impl IntoIterator<Item = TextureDesc>,
) -> Checked {
    let picture = Picture::random(desc, desc.bytes());
    let image = picture.upload(&cx.device)?;
    for how in all {
        prober.check(cx, &picture, &image, how)?;
    }
    Ok(())
}

fn every_mode(cx: &Context, kind: ImageKind) -> Checked {
    let prober = Prober::new(cx, kind, Scalar::F32, Call::Level)?;
    let desc = small(ImageFormat::RGBA_F32, kind);
    sweep(cx, &prober, desc, addressings(&desc, true))
}

fn every_format(cx: &Context, kind: ImageKind) -> Checked {
    let prober = Prober::new(cx, kind, Scalar::F32, Call::Level)?;
    for &format in
        ImageFormat::ALL.iter().filter(|&&it| ReadMode::floats_of(it).result(it).is_float())
    {
        let desc = small(format, kind);
        let mut all = addressings(&desc, false);
        all.retain(|how| how.normalized_coords || how.address_mode[0] == Border);
        all.extend(
            all.clone()
                .into_iter()
                .map(TextureDesc::srgb)
                .filter(|_| format == ImageFormat::RGBA_U8),
        );
        sweep(cx, &prober, desc, all)?;
    }
    Ok(())
}

pub(super) fn choices_of_level(format: ImageFormat) -> Vec<TextureDesc> {
    let plain = TextureDesc::new().read(ReadMode::floats_of(format)).address(Wrap);
    let filters = [Point, Linear]
        .into_iter()
        .flat_map(|it| [Point, Linear].map(|between| plain.filter(it).mipmap_filter(between)));
    let ranges = [
        (0.0, 0.0, 32.0),
        (0.75, 0.0, 32.0),
        (-1.25, -3.0, 1.75),
        (0.0, 1.25, 2.0),
        (0.5, 9.0, 10.0),
    ];
    filters
        .flat_map(|how| ranges.map(|(bias, min, max)| how.level_bias(bias).level_clamp(min, max)))
        .collect()
}

/// Sides of which one reaches 1 before the last level.
pub(super) fn mipmapped(format: ImageFormat, kind: ImageKind) -> ImageDesc {
    let [_, height, third] = small(format, kind).size;
    ImageDesc::new(format, kind, [13, height, if kind == D3 { 6 } else { third }]).mipmapped()
}

fn every_level(cx: &Context, kind: ImageKind) -> Checked {
    let prober = Prober::new(cx, kind, Scalar::F32, Call::Level)?;
    let desc = mipmapped(ImageFormat::RG_F32, kind);
    sweep(cx, &prober, desc, choices_of_level(desc.format))?;
    let desc = mipmapped(ImageFormat::RGBA_U8, kind);
    let blended = addressings(&desc, false).into_iter().map(|how| how.mipmap_filter(Linear));
    sweep(cx, &prober, desc, blended.chain([TextureDesc::new().srgb().trilinear()]))?;
    sweep(cx, &prober, desc.levels(2), choices_of_level(desc.format).into_iter().step_by(3))
}

fn gradients_pick_the_level_and_spread_samples(cx: &Context) -> Checked {
    for kind in [D2, D3, D2Array] {
        let prober = Prober::new(cx, kind, Scalar::F32, Call::Gradients)?;
        let desc = mipmapped(ImageFormat::R_F32, kind);
        let smooth = TextureDesc::new().trilinear().address(Mirror);
        let spread = [smooth.anisotropy(2), smooth.anisotropy(16).level_bias(0.5)];
        sweep(
            cx,
            &prober,
            desc,
            choices_of_level(desc.format).into_iter().step_by(3).chain(spread),
        )?;
        sweep(
            cx,
            &prober,
            desc.levels(1),
            [smooth.anisotropy(4), smooth.address(Clamp).texel_coords()],
        )?;
    }
    Ok(())
}

fn floats_are_gathered(cx: &Context) -> Checked {
    for (kind, channel) in [(D2, 0), (D2, 3), (D2Array, 1)] {
        let prober = Prober::new(cx, kind, Scalar::F32, Call::Gather(channel))?;
        for format in [ImageFormat::RGBA_U8, ImageFormat::RG_F32] {
            let desc = small(format, kind);
            sweep(cx, &prober, desc, addressings(&desc, channel == 0))?;
        }
        sweep(
            cx,
            &prober,
            mipmapped(ImageFormat::RGBA_U8, kind),
            [TextureDesc::new().srgb().level_clamp(1.0, 2.0)],
        )?;
    }
    Ok(())
}

fn integers_are_gathered(cx: &Context) -> Checked {
    let signed = [ImageFormat::RG_I8, ImageFormat::RGBA_I16, ImageFormat::RG_I32];
    let unsigned = [ImageFormat::RGBA_U8, ImageFormat::R_U16, ImageFormat::RGBA_U32];
    for (ty, formats, edge) in [(Scalar::I32, signed, -77.0), (Scalar::U32, unsigned, 200.0)] {
        let prober = Prober::new(cx, D2, ty, Call::Gather(1))?;
        let plain = TextureDesc::new();
        let all = MODES
            .map(|mode| plain.address(mode))
            .into_iter()
            .chain([plain.texel_coords(), plain.border([1.0, edge, 2.0, 3.0])]);
        formats
            .into_iter()
            .try_for_each(|format| sweep(cx, &prober, small(format, D2), all.clone()))?;
    }
    Ok(())
}

fn offsets_count_texels_of_each_level(cx: &Context) -> Checked {
    for (kind, call, offset) in [
        (D2, Call::Level, [-8, 1, 0]),
        (D3, Call::Level, [2, 7, -1]),
        (D2, Call::Gather(2), [3, -2, 0]),
    ] {
        let prober = Prober::with_offset(cx, kind, Scalar::F32, call, offset)?;
        let desc = small(ImageFormat::RGBA_F32, kind);
        sweep(cx, &prober, desc, addressings(&desc, false))?;
        sweep(
            cx,
            &prober,
            mipmapped(desc.format, kind),
            choices_of_level(desc.format).into_iter().step_by(5),
        )?;
    }
    Ok(())
}

fn far_positions_keep_their_meaning(cx: &Context) -> Checked {
    let prober = Prober::new(cx, D2, Scalar::F32, Call::Level)?;
    for format in [ImageFormat::RGBA_F32, ImageFormat::RGBA_U8] {
        let picture = Picture::random(small(format, D2), 1);
        let image = picture.upload(&cx.device)?;
        for how in addressings(&picture.desc, false) {
            let far = if how.address_mode[0].repeats() {
                [100.375, 1001.375, 333.125]
            } else {
                [100.375, 1e10, 1e30]
            };
            let positions = far.into_iter().flat_map(|far| {
                [[far, 0.3, 0.0], [-far, 0.6, 0.0], [0.4, far, 0.0], [far, -far, 0.0]]
            });
            let probes: Vec<_> =
                positions.map(|position| Probe { position, ..Probe::default() }).collect();
            prober.check_at(cx, &picture, &image, how, &probes)?;
        }
    }
    Ok(())
}

fn positions_that_are_no_numbers_do_no_harm(cx: &Context) -> Checked {
    let wild = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, f32::MIN, 3e9, 0.5];
    let probe = |index: usize| {
        let pick = |step: usize| wild[index / step % wild.len()];
        let position = [pick(1), pick(7), pick(3)];
        let gradients = [[pick(2); 3], [pick(5); 3]];
        Probe {
            position,
            gradients,
            level: pick(4),
            layer: [i32::MIN, i32::MAX][index % 2],
            offset: [0; 3],
        }
    };
    let mut all: Vec<_> = (0..49).map(probe).collect();
    all.push(Probe::default());
    for (kind, call, levels) in
        [(D3, Call::Level, 1), (D2Array, Call::Gradients, 3), (D2, Call::Gather(0), 1)]
    {
        let prober = Prober::new(cx, kind, Scalar::F32, call)?;
        let picture = Picture::random(small(ImageFormat::RGBA_U8, kind).levels(levels), 2);
        let image = picture.upload(&cx.device)?;
        for how in addressings(&picture.desc, false) {
            let texture = image.texture(how)?;
            judge(
                &picture,
                &how,
                call,
                &all[49..],
                &prober.ask(cx, &texture, &texture, &all)?[49..],
            )?;
        }
    }
    Ok(())
}

fn images_of_one_texel_and_of_the_greatest_width(cx: &Context) -> Checked {
    let prober = Prober::new(cx, D2, Scalar::F32, Call::Level)?;
    let widest = cx.device.image_limits().max_image_2d[0];
    for [width, height] in [[1, 1], [1, 3], [widest, 1]] {
        let desc = ImageDesc::new_2d(ImageFormat::R_U16, width, height);
        let mut all = addressings(&desc, false);
        // Beyond the first repeat, a float does not tell so many texels apart to 8 bits.
        all.retain(|how| width == 1 || !how.normalized_coords);
        sweep(cx, &prober, desc, all)?;
    }
    Ok(())
}

fn the_image_and_the_sampler_come_from_two_textures(cx: &Context) -> Checked {
    let prober = Prober::new(cx, D2, Scalar::F32, Call::Level)?;
    let picture = Picture::random(small(ImageFormat::RGBA_U8, D2), 3);
    let image = picture.upload(&cx.device)?;
    let other = cx.device.create_image(small(ImageFormat::R_F32, D1))?;
    let mirrored = TextureDesc::new().address_per_axis([Mirror, Wrap, Clamp]).linear();
    for sampler in [mirrored, mirrored.border(COLOUR).texel_coords()] {
        let merged = sampler.srgb();
        let textures = [image.texture(TextureDesc::new().srgb())?, other.texture(sampler)?];
        let probes = probes(&picture, &merged, 64);
        judge(
            &picture,
            &merged,
            Call::Level,
            &probes,
            &prober.ask(cx, &textures[0], &textures[1], &probes)?,
        )?;
    }
    Ok(())
}

fn one_level_is_a_texture_of_its_own(cx: &Context) -> Checked {
    let prober = Prober::new(cx, D2, Scalar::F32, Call::Level)?;
    let picture = Picture::random(mipmapped(ImageFormat::RGBA_F16, D2), 4);
    let image = picture.upload(&cx.device)?;
    for level in [1, 0, 3] {
        let picture = picture.level(level);
        let image = image.level(level)?;
        addressings(&picture.desc, false)
            .into_iter()
            .try_for_each(|how| prober.check(cx, &picture, &image, how))?;
    }
    Ok(())
}

/// Their state is more than a device takes among a kernel's values.
fn many_textures_pass_through_functions(cx: &Context) -> Checked {
    let declare =
        |index| format!("@group(1) @binding({index}) var picture{index}: texture_2d<f32>;\n");
    let add = |index| format!("sums[{index}] = both(picture{index}); ");
    let kernel = cx.kernel(&format!(
        "@group(0) @binding(0) var<storage, read_write> sums: array<f32>;
         @group(0) @binding(1) var nearest: sampler;
         @group(0) @binding(2) var blending: sampler;
         {}
         var<private> place: vec2f;
         fn red(picture: texture_2d<f32>, how: sampler) -> f32 {{ return textureSampleLevel(picture, how, place, 0).r; }}
         fn both(picture: texture_2d<f32>) -> f32 {{ return red(picture, nearest) + 100 * red(picture, blending); }}
         @compute @workgroup_size(1)
         fn main(@builtin(global_invocation_id) id: vec3u) {{ place = vec2(0.625, 0.5) + vec2f(id.xy); {} }}",
        (0..7).map(declare).collect::<String>(),
        (0..7).map(add).collect::<String>()
    ))?;
    let upload = |index: u8| {
        cx.device.upload_image(
            ImageDesc::new_2d(ImageFormat::R_F32, 2, 1),
            &[0.0, 4.0 * f32::from(index)],
        )
    };
    let images = (1..8).map(upload).collect::<Result<Vec<_>, _>>()?;
    let sums = cx.device.zeros::<f32>(7)?;
    for blending in [TextureDesc::new().linear(), TextureDesc::new().linear().border(COLOUR)] {
        let samplers = [images[0].texture(TextureDesc::new())?, images[1].texture(blending)?];
        let mut args = vec![Arg::buffer(&sums)];
        args.extend(samplers.iter().map(Arg::sampler).chain(images.iter().map(Arg::image)));
        cx.queue.fill(&sums, 0.0)?;
        cx.queue.launch(&kernel, Grid::groups(1), args)?;
        cx.expect(&sums, &[304.0, 608.0, 912.0, 1216.0, 1520.0, 1824.0, 2128.0])?;
    }
    Ok(())
}

fn more_descriptors_than_are_cached(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "@group(0) @binding(0) var picture: texture_2d<f32>;
         @group(0) @binding(1) var how: sampler;
         @group(0) @binding(2) var<storage, read_write> borders: array<f32>;
         var<immediate> index: u32;
         @compute @workgroup_size(1) fn main() { borders[index] = textureSampleLevel(picture, how, vec2(9), 0).r; }",
    )?;
    let image = cx.device.create_image(small(ImageFormat::R_F32, D2))?;
    let count = cx.size(200, 80);
    let borders = cx.device.zeros::<f32>(count)?;
    let expected = (0..count).map(|it| it as f32).collect::<Vec<_>>();
    for (index, &border) in (0u32..).zip(&expected) {
        let texture = image.texture(TextureDesc::new().border([border; 4]))?;
        cx.queue.launch(&kernel, Grid::groups(1), (&texture, &texture, &borders, index))?;
    }
    drop(image);
    cx.expect(&borders, &expected)
}
