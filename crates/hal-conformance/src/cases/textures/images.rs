//! Transfers of texels, and the order and lifetimes of images.

use hal_core::ImageKind::{D1, D2, D2Array, D3};
use hal_core::{
    Commands, Grid, Image, ImageDesc, ImageFormat, ImageRegion, Kernel, MemoryDomain, Result,
    TextureDesc,
};

use super::oracle::Picture;
use super::sampling::mipmapped;
use super::{KINDS, TEXTURES, small};
use crate::cases::HOST;
use crate::check::{Checked, equal, same};
use crate::context::{Context, noise};

cases! {
    every_format_and_kind_keeps_its_bytes if TEXTURES;
    a_new_image_is_zeros_in_every_level if TEXTURES;
    regions_and_pitches_of_the_host if TEXTURES;
    regions_and_pitches_of_buffers if TEXTURES;
    regions_are_copied_between_kinds_and_levels if TEXTURES;
    a_large_image_passes_in_pieces if TEXTURES;
    empty_regions_move_nothing if TEXTURES;
    a_mappable_buffer_gets_texels if TEXTURES, HOST;
    an_image_is_ordered_across_queues if TEXTURES;
    a_read_in_flight_has_the_texels_of_its_time if TEXTURES;
    work_in_flight_keeps_a_dropped_image if TEXTURES;
    a_recording_sees_current_texels if TEXTURES;
    a_recording_keeps_its_images if TEXTURES;
    images_come_and_go_without_growing if TEXTURES;
}

#[track_caller]
fn expect(cx: &Context, image: &Image, picture: &Picture) -> Checked {
    for (level, bytes) in (0..).zip(&picture.levels) {
        same(&cx.queue.read_image(&image.level(level)?)?, bytes)?;
    }
    Ok(())
}

fn every_format_and_kind_keeps_its_bytes(cx: &Context) -> Checked {
    for (&format, kind) in
        ImageFormat::ALL.iter().flat_map(|format| KINDS.map(|kind| (format, kind)))
    {
        let desc = if kind == D2 { small(format, kind).storage() } else { mipmapped(format, kind) };
        // Any bits, such as those of a NaN.
        let levels =
            (0..desc.levels).map(|level| noise(desc.level_bytes(level) as usize, level.into()));
        let picture = Picture { desc, levels: levels.collect() };
        expect(cx, &picture.upload(&cx.device)?, &picture)?;
    }
    Ok(())
}

fn a_new_image_is_zeros_in_every_level(cx: &Context) -> Checked {
    let large = ImageDesc::new_2d(ImageFormat::RGBA_U8, 1500, cx.size(500, 400) as u32);
    for desc in KINDS.map(|kind| mipmapped(ImageFormat::RG_F16, kind)).into_iter().chain([large]) {
        let mut picture = Picture {
            desc,
            levels: (0..desc.levels)
                .map(|level| noise(desc.level_bytes(level) as usize, 1))
                .collect(),
        };
        drop(picture.upload(&cx.device)?);
        cx.device.wait()?;
        picture.levels.iter_mut().for_each(|bytes| bytes.fill(0));
        expect(cx, &cx.device.create_image(desc)?, &picture)?;
    }
    Ok(())
}

/// A random box of a random level, with some pitches.
struct Part {
    region: ImageRegion,
    level: usize,
    /// Where each of its rows starts: in the level, and in linear memory.
    rows: Vec<(usize, usize)>,
    row_bytes: usize,
}

impl Part {
    fn random(
        random: &mut fastrand::Rng,
        picture: &Picture,
        image: &Image,
        size: Option<[u32; 3]>,
    ) -> Result<Self> {
        let level = if size.is_some() { 0 } else { random.u32(..picture.desc.levels) };
        let whole = picture.desc.level_size(level);
        let texel = picture.desc.format.bytes() as usize;
        let size @ [width, height, depth] =
            size.unwrap_or_else(|| whole.map(|side| random.u32(1..=side)));
        let origin @ [x, y, z] = [0, 1, 2].map(|axis| random.u32(..=whole[axis] - size[axis]));
        let row_bytes = width as usize * texel;
        let row_pitch = row_bytes + [0, 0, 1, 3, texel, 256][random.usize(..6)];
        let slice_pitch = row_pitch * height as usize + [0, 0, 2 * row_pitch, 5][random.usize(..4)];
        let row = |index: u32| {
            let row = index % height;
            let slice = index / height;
            (
                picture.start([x, y + row, z + slice], level),
                slice as usize * slice_pitch + row as usize * row_pitch,
            )
        };
        let region = image
            .level(level)?
            .region(origin, size)?
            .row_pitch(row_pitch as u64)
            .slice_pitch(slice_pitch as u64);
        Ok(Self {
            region,
            level: level as usize,
            rows: (0..height * depth).map(row).collect(),
            row_bytes,
        })
    }

    fn span(&self) -> usize {
        self.rows.last().map_or(0, |row| row.1 + self.row_bytes)
    }

    fn put(&self, picture: &mut Picture, linear: &[u8]) {
        for &(own, other) in &self.rows {
            picture.levels[self.level][own..][..self.row_bytes]
                .copy_from_slice(&linear[other..][..self.row_bytes]);
        }
    }

    fn taken(&self, picture: &Picture, mut linear: Vec<u8>) -> Vec<u8> {
        for &(own, other) in &self.rows {
            linear[other..][..self.row_bytes]
                .copy_from_slice(&picture.levels[self.level][own..][..self.row_bytes]);
        }
        linear
    }
}

/// Writes and reads random parts of several images.
fn random_parts(
    cx: &Context,
    write: impl Fn(&Part, &[u8]) -> Result<()>,
    read: impl Fn(&Part, Vec<u8>) -> Result<Vec<u8>>,
) -> Checked {
    let mut random = fastrand::Rng::with_seed(12);
    let formats =
        [ImageFormat::R_U8, ImageFormat::RG_U8, ImageFormat::RG_F32, ImageFormat::RGBA_I16];
    for (format, kind) in formats.into_iter().flat_map(|format| KINDS.map(|kind| (format, kind))) {
        let mut picture = Picture::random(mipmapped(format, kind).levels(2), 13);
        let image = picture.upload(&cx.device)?;
        for seed in 0..6 {
            let [written, taken] =
                [(); 2].map(|()| Part::random(&mut random, &picture, &image, None));
            let written = written?;
            let taken = taken?;
            let data = noise(written.span(), seed);
            let before = noise(taken.span() + seed as usize, 99);
            write(&written, &data)?;
            written.put(&mut picture, &data);
            same(&read(&taken, before.clone())?, &taken.taken(&picture, before))?;
        }
        expect(cx, &image, &picture)?;
    }
    Ok(())
}

fn regions_and_pitches_of_the_host(cx: &Context) -> Checked {
    let read = |part: &Part, mut out: Vec<u8>| {
        cx.queue.read_image_into(&part.region, &mut out).map(|()| out)
    };
    random_parts(cx, |part, data| cx.queue.write_image(&part.region, data), read)?;
    let image =
        cx.device.upload_image(ImageDesc::new_2d(ImageFormat::R_U16, 2, 2), &[1u16, 2, 3, 4])?;
    same(&cx.queue.read_image::<u16>(image.row_pitch(6))?, &[1, 2, 0, 3, 4, 0])?;
    same(
        &cx.queue.read_image_async::<u16>(image.region([1], [1])?.row_pitch(4))?.wait()?,
        &[2, 0, 4, 0],
    )
}

fn regions_and_pitches_of_buffers(cx: &Context) -> Checked {
    let at_some_offset = |data: &[u8]| {
        let skipped = [0, 16, 1, 6][data.len() % 7 % 4];
        cx.device.upload(&[&[0; 16][..skipped], data].concat())?.slice(skipped..)
    };
    let read = |part: &Part, before: Vec<u8>| {
        let buffer = at_some_offset(&before)?;
        cx.queue.copy_image_to_buffer(&part.region, &buffer).and_then(|()| cx.queue.read(&buffer))
    };
    random_parts(
        cx,
        |part, data| cx.queue.copy_buffer_to_image(&at_some_offset(data)?, &part.region),
        read,
    )
}

fn regions_are_copied_between_kinds_and_levels(cx: &Context) -> Checked {
    let mut random = fastrand::Rng::with_seed(14);
    for (from, to) in
        [(D1, D1), (D2, D2), (D3, D3), (D2Array, D2Array), (D1, D2), (D2, D2Array), (D2Array, D3)]
    {
        let [source, mut target] = [(from, 15), (to, 16)]
            .map(|(kind, seed)| Picture::random(mipmapped(ImageFormat::RG_U8, kind), seed));
        let images = [source.upload(&cx.device)?, target.upload(&cx.device)?];
        for _ in 0..6 {
            let taken = Part::random(&mut random, &source, &images[0], None)?;
            let written =
                Part::random(&mut random, &target, &images[1], Some(taken.region.size()))?;
            cx.queue.copy_image(&taken.region, &written.region)?;
            for (&(from, _), &(to, _)) in taken.rows.iter().zip(&written.rows) {
                target.levels[0][to..][..taken.row_bytes]
                    .copy_from_slice(&source.levels[taken.level][from..][..taken.row_bytes]);
            }
        }
        expect(cx, &images[1], &target)?;
    }
    let image = cx
        .device
        .upload_image(ImageDesc::new_2d(ImageFormat::R_U8, 4, 1).levels(2), &[1u8, 2, 3, 4])?;
    cx.queue.copy_image(image.region([0], [2])?, &image.level(1)?)?;
    cx.queue.copy_image(image.region([2], [2])?, image.region([0], [2])?)?;
    equal(
        [cx.queue.read_image::<u8>(&image)?, cx.queue.read_image(&image.level(1)?)?],
        [vec![3, 4, 3, 4], vec![1, 2]],
    )
}

fn a_large_image_passes_in_pieces(cx: &Context) -> Checked {
    let [picture, volume] = [
        ImageDesc::new_2d(ImageFormat::RGBA_F32, 2000, 1100),
        ImageDesc::new_3d(ImageFormat::RGBA_U32, 300, 100, 75),
    ];
    for desc in [picture, volume] {
        let data = noise(desc.bytes() as usize, 17);
        same(&cx.queue.read_image(&cx.device.upload_image(desc, &data)?)?, &data)?;
    }
    Ok(())
}

fn empty_regions_move_nothing(cx: &Context) -> Checked {
    let picture = Picture::random(small(ImageFormat::R_U8, D3), 18);
    let image = picture.upload(&cx.device)?;
    let nothing = cx.device.zeros::<u8>(0)?;
    for size in [[0, 1, 1], [1, 0, 1], [1, 1, 0]] {
        let region = image.region([6, 3, 2], size)?;
        cx.queue.write_image::<u8>(&region, &[])?;
        cx.queue.copy_buffer_to_image(&nothing, &region)?;
        cx.queue.copy_image_to_buffer(&region, &nothing)?;
        cx.queue.copy_image(&region, &region)?;
        check!(
            cx.queue.read_image::<u8>(&region)?.is_empty()
                && cx.queue.read_image_async::<u8>(&region)?.wait()?.is_empty()
        );
    }
    expect(cx, &image, &picture)
}

fn a_mappable_buffer_gets_texels(cx: &Context) -> Checked {
    let [from, to] = [
        cx.device.upload_in(MemoryDomain::Host, &[1u32, 2, 3, 4])?,
        cx.device.zeros_in(MemoryDomain::Host, 5)?,
    ];
    let image = words(cx, 2, 2)?;
    cx.queue.copy_buffer_to_image(&from, &image)?;
    cx.queue.copy_image_to_buffer(image.row_pitch(12), &to)?;
    same(&to.map()?, &[1, 2, 0, 3, 4])
}

fn words(cx: &Context, width: u32, height: u32) -> Result<Image> {
    cx.device.create_image(ImageDesc::new_2d(ImageFormat::R_U32, width, height).storage())
}

/// `sink = 2 * source + 1`.
fn doubler(cx: &Context) -> Result<Kernel> {
    cx.kernel(
        "@group(0) @binding(0) var source: texture_2d<u32>;
         @group(0) @binding(1) var sink: texture_storage_2d<r32uint, write>;
         @compute @workgroup_size(4)
         fn main(@builtin(global_invocation_id) id: vec3u) { textureStore(sink, id.xy, 2 * textureLoad(source, id.xy, 0) + 1); }",
    )
}

/// Fills an image of four texels with 2 to 5, but only after a while.
fn write_slowly(cx: &Context, commands: &Commands, image: &Image) -> Result<()> {
    let late = cx.zeros(4)?;
    cx.slow_increment(commands, &cx.counting(4)?, &late)?;
    commands.copy_buffer_to_image(&late, image)
}

fn an_image_is_ordered_across_queues(cx: &Context) -> Checked {
    let double = doubler(cx)?;
    let other = cx.device.create_queue()?;
    let [first, second] = [words(cx, 4, 1)?, words(cx, 4, 1)?];
    write_slowly(cx, &other, &first)?;
    cx.queue.launch(&double, Grid::threads(4), (&first, &second))?;
    // It must wait for the read that waits for the first write.
    cx.device.create_queue()?.write_image(&first, &[7u32; 4])?;
    same(&other.read_image::<u32>(&second)?, &[5, 7, 9, 11])?;
    same(&cx.queue.read_image::<u32>(&first)?, &[7; 4])
}

fn a_read_in_flight_has_the_texels_of_its_time(cx: &Context) -> Checked {
    let image = words(cx, 4, 1)?;
    write_slowly(cx, &cx.queue, &image)?;
    let read = cx.queue.read_image_async::<u32>(&image)?;
    cx.queue.write_image(&image, &[0u32; 4])?;
    same(&read.wait()?, &[2, 3, 4, 5])
}

fn work_in_flight_keeps_a_dropped_image(cx: &Context) -> Checked {
    let double = doubler(cx)?;
    let other = cx.device.create_queue()?;
    let [source, sink] = [words(cx, 4, 1)?, words(cx, 4, 1)?];
    write_slowly(cx, &other, &source)?;
    other.launch(&double, Grid::threads(4), (&source.texture(TextureDesc::new())?, &sink))?;
    other.flush()?;
    drop((source, double));
    let successor = cx.device.upload_image(sink.desc(), &[99u32; 4])?;
    same(&cx.queue.read_image::<u32>(&successor)?, &[99; 4])?;
    same(&cx.queue.read_image::<u32>(&sink)?, &[5, 7, 9, 11])
}

fn a_recording_sees_current_texels(cx: &Context) -> Checked {
    let double = doubler(cx)?;
    let [first, second] = [words(cx, 2, 2)?, words(cx, 2, 2)?];
    let given = cx.zeros(2)?;
    let results = cx.device.zeros::<u8>(17)?;
    let recording = cx.device.record(|commands| {
        commands.copy_buffer_to_image(&given, first.region([0, 0], [2, 1])?)?;
        commands.write_image(first.region([0, 1], [1, 1])?, &[10u32])?;
        commands.launch(&double, Grid::threads([2, 2]), (&first, &second))?;
        commands.copy_image(second.region([1, 1], [1, 1])?, first.region([1, 1], [1, 1])?)?;
        commands.copy_image_to_buffer(second.row_pitch(9), &results)
    })?;
    same(&cx.queue.read_image::<u32>(&second)?, &[0; 4])?;
    for (queue, round, last) in
        [(cx.queue.clone(), 1u8, 1), (cx.device.create_queue()?, 2, 3), (cx.queue.clone(), 3, 7)]
    {
        cx.queue.write(&given, &[round.into(), 50])?;
        queue.replay(&recording)?;
        cx.expect(
            &results,
            &[2 * round + 1, 0, 0, 0, 101, 0, 0, 0, 0, 21, 0, 0, 0, last, 0, 0, 0],
        )?;
    }
    Ok(())
}

fn a_recording_keeps_its_images(cx: &Context) -> Checked {
    let sink = words(cx, 4, 1)?;
    let recording = cx.device.record(|commands| {
        let source = cx.device.upload_image(sink.desc().levels(2), &[1u32, 2, 3, 4])?;
        commands.launch(
            &doubler(cx)?,
            Grid::threads(4),
            (&source.texture(TextureDesc::new())?, &sink),
        )
    })?;
    cx.device.trim()?;
    cx.queue.replay(&recording)?;
    drop(recording);
    same(&cx.queue.read_image::<u32>(&sink)?, &[3, 5, 7, 9])
}

fn images_come_and_go_without_growing(cx: &Context) -> Checked {
    let double = doubler(cx)?;
    let sink = words(cx, 4, 1)?;
    let before = cx.device.resource_usage();
    for round in 0..cx.size(300, 40) as u32 {
        let source = cx.device.upload_image(sink.desc(), &[round; 4])?;
        cx.queue.launch(&double, Grid::threads(4), (&source, &sink))?;
        if round % 13 == 0 {
            same(&cx.queue.read_image::<u32>(&sink)?, &[2 * round + 1; 4])?;
        }
    }
    cx.device.wait()?;
    equal(
        (cx.device.resource_usage().images, cx.device.resource_usage().used_bytes),
        (1, before.used_bytes),
    )
}
