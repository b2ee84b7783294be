//! What is refused, and with which words.

use hal_core::AddressMode::{Clamp, Mirror, Wrap};
use hal_core::ErrorKind::{
    Incompatible, InvalidArgument, OutOfBounds, PermissionDenied, ResourceLimit,
};
use hal_core::ImageKind::{D1, D2, D3};
use hal_core::{Args, FilterMode, Grid, ImageDesc, ImageFormat, TextureDesc};

use super::{TEXTURES, small};
use crate::check::{Checked, equal, refused, same};
use crate::context::Context;

cases! {
    a_descriptor_is_refused_by_its_field if TEXTURES;
    a_shape_is_refused_by_its_field_or_limit if TEXTURES;
    wrong_transfers_are_refused if TEXTURES;
    wrong_arguments_are_refused if TEXTURES;
    a_sampler_must_suit_the_image_that_it_meets if TEXTURES;
}

fn a_descriptor_is_refused_by_its_field(cx: &Context) -> Checked {
    use ImageFormat as F;
    let plain = TextureDesc::new();
    let floats = TextureDesc::new().normalized_floats();
    let table = [
        (F::R_F32, plain.address(Wrap).texel_coords(), "`address_mode[0]`"),
        (
            F::R_F32,
            plain.address_per_axis([Clamp, Mirror, Clamp]).texel_coords(),
            "`address_mode[1]`",
        ),
        (F::R_U8, plain.linear(), "`filter_mode`"),
        (F::R_I32, plain.mipmap_filter(FilterMode::Linear), "`mipmap_filter_mode`"),
        (F::R_U32, floats, "`read_mode`"),
        (F::RG_F16, floats, "`read_mode`"),
        (F::RG_U8, plain.srgb(), "`srgb`"),
        (F::RGBA_I8, plain.srgb(), "`srgb`"),
        (F::RGBA_U8, plain.srgb().read(Default::default()), "`srgb`"),
        (F::RG_U8, floats.border([0.0, 1.5, 0.0, 0.0]), "`border_color[1]`"),
        (F::R_U16, floats.border([-0.5; 4]), "`border_color[0]`"),
        (F::R_U8, plain.border([0.5; 4]), "`border_color[0]`"),
        (F::R_I8, plain.border([128.0; 4]), "`border_color[0]`"),
        (F::R_F16, plain.border([1e5; 4]), "`border_color[0]`"),
        (F::R_F32, plain.border([f32::NAN; 4]), "`border_color[0]`"),
        (F::R_F32, plain.anisotropy(0), "`max_anisotropy`"),
        (F::R_F32, plain.anisotropy(17), "`max_anisotropy`"),
        (F::R_F32, plain.linear().anisotropy(2).texel_coords(), "`max_anisotropy`"),
        (F::R_F32, plain.level_bias(f32::NAN), "`mipmap_level_bias`"),
        (F::R_F32, plain.level_clamp(f32::NEG_INFINITY, 1.0), "`min_mipmap_level_clamp`"),
        (F::R_F32, plain.level_clamp(0.0, f32::INFINITY), "`max_mipmap_level_clamp`"),
        (F::R_F32, plain.level_clamp(2.0, 1.0), "`min_mipmap_level_clamp`"),
    ];
    for (format, how, field) in table {
        refused(cx.device.create_image(small(format, D2))?.texture(how), InvalidArgument, field)?;
    }
    let image = cx.device.create_image(small(F::R_F32, D2).mipmapped())?;
    refused(image.texture(plain.texel_coords()), InvalidArgument, "`normalized_coords`")?;
    // Neither an axis nor a channel that the image lacks counts.
    let idle = plain.border([0.0, f32::NAN, 0.0, 0.0]).address_per_axis([
        hal_core::AddressMode::Border,
        Clamp,
        Wrap,
    ]);
    image.level(1)?.texture(idle.texel_coords())?;
    Ok(())
}

fn a_shape_is_refused_by_its_field_or_limit(cx: &Context) -> Checked {
    let format = ImageFormat::R_U8;
    let limits = *cx.device.image_limits();
    let table = [
        (ImageDesc::new_2d(format, 0, 4), InvalidArgument, "`size`"),
        (ImageDesc::new(format, D1, [4, 2, 1]), InvalidArgument, "`size`"),
        (ImageDesc::new_2d(format, 7, 4).levels(4), InvalidArgument, "`levels`"),
        (ImageDesc::new_2d_array(format, 1, 1, 8).levels(2), InvalidArgument, "`levels`"),
        (ImageDesc::new_1d(format, 4).levels(0), InvalidArgument, "`levels`"),
        (ImageDesc::new_1d(format, limits.max_image_1d + 1), ResourceLimit, "max_image_1d"),
        (ImageDesc::new_2d(format, 1, limits.max_image_2d[1] + 1), ResourceLimit, "max_image_2d"),
        (
            ImageDesc::new_3d(format, u32::MAX, u32::MAX, u32::MAX).mipmapped(),
            ResourceLimit,
            "max_image_3d",
        ),
        (
            ImageDesc::new_2d_array(format, 1, 1, limits.max_image_2d_array[2] + 1),
            ResourceLimit,
            "max_image_2d_array",
        ),
    ];
    table
        .into_iter()
        .try_for_each(|(desc, kind, cause)| refused(cx.device.create_image(desc), kind, cause))?;
    let [width, height, depth] = limits.max_image_3d;
    let huge = cx
        .device
        .create_image(ImageDesc::new_3d(ImageFormat::RGBA_F32, width, height, depth))
        .map(drop);
    check!(
        huge.clone()
            .is_err_and(|it| matches!(it.kind(), ResourceLimit | hal_core::ErrorKind::OutOfMemory)),
        "{huge:?}"
    );
    cx.still_works()
}

fn wrong_transfers_are_refused(cx: &Context) -> Checked {
    let desc = ImageDesc::new_2d(ImageFormat::R_F32, 2, 2);
    let queue = &cx.queue;
    let image = cx.device.upload_image(desc, &[1.0f32; 4])?;
    let other = cx.device.create_image(small(ImageFormat::R_U32, D2))?;
    refused(image.region([1, 0], [2, 1]), OutOfBounds, "not within")?;
    refused(image.region([0, 0, u32::MAX], [1, 1, 2]), OutOfBounds, "not within")?;
    refused(image.level(1), OutOfBounds, "no level 1")?;
    refused(queue.write_image(&image, &[0.0f32; 5]), OutOfBounds, "take 16 bytes")?;
    refused(queue.write_image(&image, &[0u32; 4]), Incompatible, "r_f32")?;
    refused(queue.write_image(image.row_pitch(4), &[0u8; 64]), InvalidArgument, "row pitch")?;
    refused(
        queue.write_image(image.row_pitch(8).slice_pitch(15), &[0u8; 64]),
        InvalidArgument,
        "slice pitch",
    )?;
    refused(queue.write_image(image.row_pitch(u64::MAX), &[0u8; 64]), OutOfBounds, "there are 64")?;
    refused(
        queue.copy_buffer_to_image(&cx.device.zeros::<u8>(19)?, image.row_pitch(12)),
        OutOfBounds,
        "take 20 bytes",
    )?;
    refused(queue.read_image::<[u8; 3]>(&image), InvalidArgument, "whole number")?;
    refused(queue.copy_image(&image, other.region([0, 0], [2, 2])?), Incompatible, "r_u32")?;
    refused(queue.copy_image(&image, image.region([0], [1])?), OutOfBounds, "texels")?;
    refused(
        queue.copy_image(other.region([0, 0], [2, 2])?, other.region([1, 1], [2, 2])?),
        InvalidArgument,
        "overlap",
    )?;
    refused(cx.reopened()?.queue.read_image::<f32>(&image), InvalidArgument, "another device")?;
    same(&queue.read_image::<f32>(&image)?, &[1.0; 4])
}

fn wrong_arguments_are_refused(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "@group(0) @binding(0) var picture: texture_2d<f32>;
         @group(0) @binding(1) var how: sampler;
         @group(0) @binding(2) var stored: texture_storage_2d<rgba8unorm, write>;
         @compute @workgroup_size(1) fn main() { textureStore(stored, vec2(0), textureSampleLevel(picture, how, vec2(0), 0)); }",
    )?;
    equal(
        &*kernel.signature().to_string(),
        "(picture: 2D image of f32, how: sampler, stored: 2D storage image [rgba_u8] of f32)",
    )?;
    fn launch(cx: &Context, kernel: &hal_core::Kernel, args: impl Args) -> hal_core::Result<()> {
        cx.queue.launch(kernel, Grid::groups(1), args)
    }
    let desc = small(ImageFormat::RGBA_U8, D2);
    let image = cx.device.create_image(desc)?;
    let stored = cx.device.create_image(desc.storage())?;
    let whole = image.texture(TextureDesc::new())?;
    let volume = cx.device.create_image(small(desc.format, D3))?;
    let floats = cx.device.create_image(small(ImageFormat::RGBA_F32, D2).storage())?;
    let encoded = stored.texture(TextureDesc::new().srgb())?;
    refused(
        launch(cx, &kernel, (&whole, &whole, &stored)),
        Incompatible,
        "set `read_mode` to NormalizedFloat",
    )?;
    refused(launch(cx, &kernel, (&volume, &whole, &stored)), Incompatible, "3D image")?;
    refused(launch(cx, &kernel, (&cx.zeros(4)?, &whole, &stored)), Incompatible, "argument 0")?;
    refused(launch(cx, &kernel, (&image, &image, &stored)), Incompatible, "make a texture")?;
    refused(launch(cx, &kernel, (&stored, &whole, &image)), PermissionDenied, "`storage`")?;
    refused(launch(cx, &kernel, (&image, &whole, &floats)), Incompatible, "rgba_f32")?;
    refused(launch(cx, &kernel, (&image, &whole, &encoded)), Incompatible, "`srgb`")?;
    refused(launch(cx, &kernel, (&stored, &whole, &stored)), InvalidArgument, "arguments 0 and 2")?;
    refused(
        launch(cx, &kernel, (&cx.reopened()?.device.create_image(desc)?, &whole, &stored)),
        InvalidArgument,
        "another device",
    )?;
    refused(launch(cx, cx.affine_kernel()?, (&image, [1u32, 1])), Incompatible, "argument 0")?;
    // A sampler is no use of its own image.
    launch(cx, &kernel, (&image, &encoded, &stored))?;
    Ok(cx.queue.wait()?)
}

fn a_sampler_must_suit_the_image_that_it_meets(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "@group(0) @binding(0) var picture: texture_2d<u32>;
         @group(0) @binding(1) var how: sampler;
         @group(0) @binding(2) var<storage, read_write> four: vec4u;
         @compute @workgroup_size(1) fn main() { four = textureGather(0, picture, how, vec2(0)); }",
    )?;
    let picture = cx.device.create_image(small(ImageFormat::R_U8, D2).mipmapped())?;
    let row = cx.device.create_image(small(ImageFormat::R_F32, D1))?;
    let plain = TextureDesc::new();
    let table = [
        (plain.linear(), "`filter_mode`"),
        (plain.texel_coords(), "`normalized_coords`"),
        (plain.border([0.5; 4]), "`border_color[0]`"),
    ];
    table.into_iter().try_for_each(|(how, field)| {
        refused(
            cx.queue.launch(
                &kernel,
                Grid::groups(1),
                (&picture, &row.texture(how)?, &cx.zeros(4)?),
            ),
            InvalidArgument,
            field,
        )
    })
}
