//! Single texels in WGSL: loads, stores, and the size queries.

use hal_core::ImageKind::{D1, D2, D2Array, D3};
use hal_core::{
    Features, Grid, Image, ImageDesc, ImageFormat, ImageKind, Kernel, ReadMode, Result, Scalar,
    TextureDesc,
};
use half::f16;

use super::judge::{number, slack, spelling};
use super::oracle::{Picture, decode};
use super::sampling::mipmapped;
use super::{KINDS, TEXTURES, small};
use crate::cases::Need;
use crate::check::{Checked, equal, same};
use crate::context::Context;

const READ_WRITE: Need = Need::Features(Features::READ_WRITE_IMAGES);

cases! {
    every_format_is_loaded if TEXTURES;
    every_kind_and_level_is_loaded_and_measured if TEXTURES;
    bytes_are_stored if TEXTURES;
    shorts_are_stored if TEXTURES;
    words_and_floats_are_stored if TEXTURES;
    stores_keep_to_their_level_and_its_edges if TEXTURES;
    volumes_are_stored if Need::Features(Features::STORAGE_IMAGES_3D);
    one_level_is_written_from_another if TEXTURES;
    both_read_modes_see_every_write if TEXTURES;
    a_thread_sees_its_own_stores if READ_WRITE;
    a_barrier_shares_stores if READ_WRITE;
    the_base_level_is_sampled_inside_its_edges if TEXTURES;
}

/// The arguments that follow a texture, for the texel that a `vec3` or `vec4` called `at` names.
fn place(kind: ImageKind) -> String {
    format!("at.{}{}", spelling(kind).1, if kind == D2Array { ", at.z" } else { "" })
}

fn loader(cx: &Context, kind: ImageKind, ty: Scalar) -> Result<Kernel> {
    cx.kernel(&format!(
        "@group(0) @binding(0) var picture: texture_{}<{ty}>;
         @group(0) @binding(1) var<storage, read_write> words: array<vec4i>;
         @compute @workgroup_size(32)
         fn main(@builtin(global_invocation_id) id: vec3u) {{
             let at = words[id.x];
             words[id.x] = bitcast<vec4i>(textureLoad(picture, {}, at.w));
         }}",
        spelling(kind).0,
        place(kind)
    ))
}

/// Every texel, and then some around the image and some very far from it, which are zeros.
#[track_caller]
fn expect_loads(
    cx: &Context,
    loader: &Kernel,
    picture: &Picture,
    image: &Image,
    how: TextureDesc,
) -> Checked {
    let desc = picture.desc;
    let used = picture.desc.kind.axes() + usize::from(picture.desc.kind == D2Array);
    let mut places = Vec::new();
    for level in 0..desc.levels as i32 {
        let size @ [width, height, depth] = desc.level_size(level as u32).map(|side| side as i32);
        places.extend(
            (0..width * height * depth)
                .map(|at| [at % width, at / width % height, at / width / height, level]),
        );
        for (axis, outside) in
            (0..used).flat_map(|axis| [-1, size[axis], i32::MIN, 1 << 30].map(|it| (axis, it)))
        {
            places.push_mut([0, 0, 0, level])[axis] = outside;
        }
    }
    places.extend([-1, desc.levels as i32, 32, i32::MAX].map(|level| [0, 0, 0, level]));
    let words = cx.device.upload(&places)?;
    cx.queue.launch(loader, Grid::threads(places.len()), (&image.texture(how)?, &words))?;
    for (place @ [x, y, z, level], found) in
        places.iter().map(|it| it.map(i32::cast_unsigned)).zip(cx.queue.read(&words)?)
    {
        let is_inside =
            level < desc.levels && (0..3).all(|axis| place[axis] < desc.level_size(level)[axis]);
        let expected = if is_inside { picture.texel(&how, [x, y, z], level) } else { [0.0; 4] };
        let found =
            found.map(|word| number(word.cast_unsigned(), how.read_mode.result(desc.format)));
        let is_right =
            (0..4).all(|at| (found[at] - expected[at]).abs() <= slack(picture, &how, false));
        check!(
            is_right,
            "{place:?} of a {desc} is {found:?}, not {expected:?}, as {:?}",
            how.read_mode
        );
    }
    Ok(())
}

fn every_format_is_loaded(cx: &Context) -> Checked {
    let readings =
        [TextureDesc::new(), TextureDesc::new().normalized_floats(), TextureDesc::new().srgb()];
    for ty in [Scalar::F32, Scalar::U32, Scalar::I32] {
        let loader = loader(cx, D2, ty)?;
        for (&format, how) in
            ImageFormat::ALL.iter().flat_map(|format| readings.map(|how| (format, how)))
        {
            if how.validate(&small(format, D2)).is_ok() && how.read_mode.result(format) == ty {
                let picture = Picture::random(small(format, D2), 5);
                expect_loads(cx, &loader, &picture, &picture.upload(&cx.device)?, how)?;
            }
        }
    }
    Ok(())
}

fn every_kind_and_level_is_loaded_and_measured(cx: &Context) -> Checked {
    let measure = cx.kernel(
        "@group(0) @binding(0) var row: texture_1d<u32>;
         @group(0) @binding(1) var picture: texture_2d<u32>;
         @group(0) @binding(2) var volume: texture_3d<u32>;
         @group(0) @binding(3) var layers: texture_2d_array<u32>;
         @group(0) @binding(4) var stored: texture_storage_2d_array<rg16uint, write>;
         @group(0) @binding(5) var<storage, read_write> sizes: array<vec4u, 5>;
         @compute @workgroup_size(1) fn main() {
             sizes[0] = vec4(textureDimensions(row), textureDimensions(picture, 2), textureNumLevels(row));
             sizes[1] = vec4(textureDimensions(volume), textureNumLevels(volume));
             sizes[2] = vec4(textureDimensions(volume, sizes[0].w - 1), textureNumLayers(layers));
             sizes[3] = vec4(textureDimensions(layers, 1u), textureDimensions(stored));
             sizes[4] = vec4(textureNumLayers(stored), textureNumLevels(picture), 0, 0);
         }",
    )?;
    let mut images = Vec::new();
    for kind in KINDS {
        let loader = loader(cx, kind, Scalar::U32)?;
        let picture = Picture::random(mipmapped(ImageFormat::RG_U16, kind), 6);
        expect_loads(
            cx,
            &loader,
            &picture,
            images.push_mut(picture.upload(&cx.device)?),
            TextureDesc::new(),
        )?;
        expect_loads(
            cx,
            &loader,
            &picture.level(0),
            &picture.level(0).upload(&cx.device)?,
            TextureDesc::new(),
        )?;
    }
    let stored = cx.device.create_image(mipmapped(ImageFormat::RG_U16, D2Array).storage())?;
    let sizes = cx.zeros(20)?;
    cx.queue.launch(
        &measure,
        Grid::groups(1),
        (&images[0], &images[1], &images[2], &images[3], &stored.level(2)?, &sizes),
    )?;
    cx.expect(&sizes, &[13, 3, 1, 4, 13, 4, 6, 4, 1, 1, 1, 3, 6, 2, 3, 1, 3, 4, 0, 0])
}

/// What a kernel stores to each of three images, and what it loads from a fourth.
fn stores(cx: &Context, scalar: Scalar, mode: ReadMode, name: &str) -> Checked {
    let [one, two, four] = [1, 2, 4].map(|channels| ImageFormat::new(scalar, channels));
    let formats = [one?, two?, four?];
    let ty = mode.result(formats[0]);
    let loaded = formats[name.len() % 3];
    let kernel = cx.kernel(&format!(
        "@group(0) @binding(0) var one: texture_storage_2d<r{name}, write>;
         @group(0) @binding(1) var two: texture_storage_2d<rg{name}, write>;
         @group(0) @binding(2) var four: texture_storage_2d<rgba{name}, write>;
         @group(0) @binding(3) var loaded: texture_storage_2d<{}{name}, read>;
         @group(0) @binding(4) var<storage, read_write> words: array<vec4<{ty}>>;
         @compute @workgroup_size(7, 4)
         fn main(@builtin(local_invocation_id) id: vec3u, @builtin(local_invocation_index) index: u32) {{
             textureStore(one, id.xy, words[index]);
             textureStore(two, id.xy, words[index]);
             textureStore(four, vec2i(id.xy), words[index]);
             words[index] = textureLoad(loaded, id.xy);
         }}",
        &"rgba"[..loaded.channels() as usize]
    ))?;
    let mut random = fastrand::Rng::with_seed(8);
    let max_value = decode(scalar, &[0; 4][..scalar.bytes() as usize]).1;
    let mut word = || match (ty, scalar) {
        (Scalar::F32, Scalar::F16) => {
            f16::from_f32(random.i32(-2000..2000) as f32 / 16.0).to_f32().to_bits()
        }
        // A quarter of a step from the nearest, so that rounding has one right answer.
        (Scalar::F32, _) => {
            ((random.i32(-3 * max_value as i32 / 2..=3 * max_value as i32 / 2) as f32 + 0.25)
                / max_value as f32)
                .to_bits()
        }
        _ => (random.i32(..) >> random.u32(..32)) as u32,
    };
    let given: Vec<_> = (0..28).map(|_| [(); 4].map(|()| word())).collect();
    let images = formats
        .map(|format| cx.device.create_image(small(format, D2).storage()))
        .into_iter()
        .collect::<Result<Vec<_>>>()?;
    let picture = Picture::random(small(loaded, D2).storage(), 9);
    let words = cx.device.upload(&given)?;
    let source = picture.upload(&cx.device)?;
    cx.queue.launch(
        &kernel,
        Grid::groups(1),
        (&images[0], &images[1], &images[2], &source, &words.as_bytes()),
    )?;

    let is_signed = ReadMode::ElementType.result(loaded) == Scalar::I32;
    let held = |word| match (number(word, ty), mode) {
        (value, _) if scalar.is_float() => value,
        (value, ReadMode::ElementType) => {
            value.clamp(if is_signed { -max_value - 1.0 } else { 0.0 }, max_value)
        }
        (value, _) => (value.clamp(if is_signed { -1.0 } else { 0.0 }, 1.0) * max_value).round(),
    };
    for image in &images {
        let bytes = cx.queue.read_image::<u8>(image)?;
        let found: Vec<_> =
            bytes.chunks(scalar.bytes() as usize).map(|it| (name, decode(scalar, it).0)).collect();
        let channels = given.iter().flat_map(|texel| &texel[..image.format().channels() as usize]);
        same(&found, &channels.map(|&word| (name, held(word))).collect::<Vec<_>>())?;
    }
    for (index, found) in (0..).zip(cx.queue.read(&words)?) {
        let found = found.map(|it| number(it, ty));
        let expected = picture.texel(&TextureDesc::new().read(mode), [index % 7, index / 7, 0], 0);
        check!(
            (0..4).all(|at| (found[at] - expected[at]).abs() < 2e-6),
            "texel {index} of {name} is {found:?}, not {expected:?}"
        );
    }
    Ok(())
}

fn integers(cx: &Context, unsigned: Scalar, signed: Scalar) -> Checked {
    let bits = 8 * unsigned.bytes();
    let whole = ReadMode::ElementType;
    let fraction = ReadMode::NormalizedFloat;
    let all = [
        (unsigned, whole, "uint"),
        (signed, whole, "sint"),
        (unsigned, fraction, "unorm"),
        (signed, fraction, "snorm"),
    ];
    all[..if bits == 32 { 2 } else { 4 }]
        .iter()
        .try_for_each(|&(scalar, mode, name)| stores(cx, scalar, mode, &format!("{bits}{name}")))
}

fn bytes_are_stored(cx: &Context) -> Checked {
    integers(cx, Scalar::U8, Scalar::I8)
}

fn shorts_are_stored(cx: &Context) -> Checked {
    integers(cx, Scalar::U16, Scalar::I16)
}

fn words_and_floats_are_stored(cx: &Context) -> Checked {
    integers(cx, Scalar::U32, Scalar::I32)?;
    stores(cx, Scalar::F16, ReadMode::ElementType, "16float")?;
    stores(cx, Scalar::F32, ReadMode::ElementType, "32float")
}

/// Threads all around a level store their own position.
fn stores_around(cx: &Context, kind: ImageKind) -> Checked {
    let used = kind.axes() + usize::from(kind == D2Array);
    let kernel = cx.kernel(&format!(
        "@group(0) @binding(0) var stored: texture_storage_{}<rgba8sint, write>;
         @compute @workgroup_size(16)
         fn main(@builtin(global_invocation_id) id: vec3u) {{
             let at = vec3i(id) - vec3(1, i32({used} > 1), i32({used} > 2));
             textureStore(stored, {}, vec4(at, -7));
         }}",
        spelling(kind).0,
        place(kind)
    ))?;
    for (levels, level) in [(1, 0), (3, 1), (3, 0)] {
        let mut picture =
            Picture::random(mipmapped(ImageFormat::RGBA_I8, kind).levels(levels).storage(), 10);
        let image = picture.upload(&cx.device)?;
        let threads = picture.desc.size.map(|side| if side > 1 { side + 3 } else { 1 });
        cx.queue.launch(
            &kernel,
            Grid::threads(threads),
            &if level == 0 { image.clone() } else { image.level(level)? },
        )?;
        let [width, height, _] = picture.desc.level_size(level);
        for (at, texel) in (0..).zip(picture.levels[level as usize].chunks_mut(4)) {
            texel.copy_from_slice(
                &[at % width, at / width % height, at / width / height, 249].map(|it| it as u8),
            );
        }
        (0..).zip(&picture.levels).try_for_each(|(level, bytes)| {
            same(&cx.queue.read_image(&image.level(level)?)?, bytes)
        })?;
    }
    Ok(())
}

fn stores_keep_to_their_level_and_its_edges(cx: &Context) -> Checked {
    [D1, D2, D2Array].into_iter().try_for_each(|kind| stores_around(cx, kind))
}

fn volumes_are_stored(cx: &Context) -> Checked {
    stores_around(cx, D3)
}

fn one_level_is_written_from_another(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "@group(0) @binding(0) var before: texture_2d<u32>;
         @group(0) @binding(1) var after: texture_storage_2d<r32uint, write>;
         @compute @workgroup_size(4)
         fn main(@builtin(global_invocation_id) id: vec3u) {
             textureStore(after, id.xy, textureLoad(before, 2 * id.xy, 0) + textureLoad(before, 2 * id.xy + vec2(1, 0), 0));
         }",
    )?;
    let desc = ImageDesc::new_2d(ImageFormat::R_U32, 8, 1).mipmapped().storage();
    let image = cx.device.upload_image(desc, &[1u32, 2, 3, 4, 5, 6, 7, 8])?;
    for level in 1..4 {
        cx.queue.launch(
            &kernel,
            Grid::threads(4),
            (&image.level(level - 1)?, &image.level(level)?),
        )?;
    }
    equal(cx.queue.read_image::<u32>(&image.level(2)?)?, vec![10, 26])?;
    equal(cx.queue.read_image::<u32>(&image.level(3)?)?, vec![36])
}

/// Some APIs fix the read mode with the image, and so keep two.
fn both_read_modes_see_every_write(cx: &Context) -> Checked {
    let store = |format, value| {
        cx.kernel(&format!(
            "@group(0) @binding(0) var stored: texture_storage_2d<{format}, write>;
             @compute @workgroup_size(1) fn main() {{ textureStore(stored, vec2(1, 0), {value}); }}"
        ))
    };
    let whole = store("rg8sint", "vec4(-128, 5, 0, 0)")?;
    let fraction = store("rg8snorm", "vec4(1.0, -1.0, 0, 0)")?;
    let loaders = [
        (loader(cx, D2, Scalar::I32)?, TextureDesc::new()),
        (loader(cx, D2, Scalar::F32)?, TextureDesc::new().normalized_floats()),
    ];
    let mut picture = Picture::random(small(ImageFormat::RG_I8, D2).storage(), 11);
    let image = picture.upload(&cx.device)?;
    let other = cx.device.create_queue()?;
    for (step, texel) in (0u32..).zip([[128, 5], [9, 9], [127, 129], [1, 2], [128, 5]]) {
        match texel[0] {
            128 => other.launch(&whole, Grid::groups(1), &image),
            127 => cx.queue.launch(&fraction, Grid::groups(1), &image),
            _ => other.write_image(image.region([1, 0], [1, 1])?, &texel),
        }?;
        picture.levels[0][2..4].copy_from_slice(&texel);
        for (loader, how) in loaders.iter().cycle().skip(step as usize).take(1 + step as usize / 2)
        {
            expect_loads(cx, loader, &picture, &image, *how)?;
        }
        same(&cx.queue.read_image(&image)?, &picture.levels[0])?;
    }
    Ok(())
}

fn a_thread_sees_its_own_stores(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "@group(0) @binding(0) var counts: texture_storage_2d<r32float, read_write>;
         @compute @workgroup_size(4)
         fn main(@builtin(global_invocation_id) id: vec3u) {
             for (var i = 0; i < 3; i++) { textureStore(counts, id.xy, 2 * textureLoad(counts, id.xy) + 1); }
         }",
    )?;
    let image = cx
        .device
        .upload_image(ImageDesc::new_2d(ImageFormat::R_F32, 3, 1).storage(), &[0.0f32, 1.0, 2.0])?;
    cx.queue.launch(&kernel, Grid::threads(3), &image)?;
    same(&cx.queue.read_image::<f32>(&image)?, &[7.0, 15.0, 23.0])
}

fn a_barrier_shares_stores(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "@group(0) @binding(0) var rows: texture_storage_2d<r32uint, read_write>;
         @compute @workgroup_size(64)
         fn main(@builtin(local_invocation_index) x: u32) {
             textureStore(rows, vec2(x, 0), vec4(x));
             textureBarrier();
             textureStore(rows, vec2(x, 1), textureLoad(rows, vec2(63 - x, 0)));
         }",
    )?;
    let image = cx.device.create_image(ImageDesc::new_2d(ImageFormat::R_U32, 64, 2).storage())?;
    cx.queue.launch(&kernel, Grid::groups(1), &image)?;
    same(&cx.queue.read_image::<u32>(&image)?, &(0..64).chain((0..64).rev()).collect::<Vec<_>>())
}

fn the_base_level_is_sampled_inside_its_edges(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "@group(0) @binding(0) var picture: texture_2d<f32>;
         @group(0) @binding(1) var how: sampler;
         @group(0) @binding(2) var<storage, read_write> x: array<f32>;
         @compute @workgroup_size(4)
         fn main(@builtin(local_invocation_index) i: u32) { x[i] = textureSampleBaseClampToEdge(picture, how, vec2(x[i], 0)).r; }",
    )?;
    let image = cx
        .device
        .upload_image(ImageDesc::new_2d(ImageFormat::R_F32, 2, 1).mipmapped(), &[4.0f32, 8.0])?;
    let texture = image.texture(TextureDesc::new().linear().border([100.0; 4]).level_bias(1.0))?;
    let x = cx.device.upload(&[-3.0f32, 0.0, 0.5, 1.0])?;
    cx.queue.launch(&kernel, Grid::groups(1), (&texture, &texture, &x))?;
    cx.expect(&x, &[4.0, 4.0, 6.0, 8.0])
}
