//! Native kernels take textures in their own language's way, and get no emulation.

use hal_core::ErrorKind::Unsupported;
use hal_core::ImageKind::{D2, D2Array, D3};
use hal_core::{
    Arg, Code, Format, Grid, ImageFormat, ImageKind, NativeKernel, NativeProgram, NativeSampling,
    Result, TextureDesc,
};

use super::judge::{Call, judge, probes, words};
use super::oracle::Picture;
use super::sampling::{addressings, choices_of_level, mipmapped};
use super::{TEXTURES, small};
use crate::cases::Need;
use crate::check::{Checked, equal, refused, same};
use crate::context::Context;

cases! {
    spirv_takes_combined_and_separate_samplers if TEXTURES, Need::Format(Format::SpirV);
    opencl_c_takes_images_and_samplers if TEXTURES, Need::Format(Format::OpenClC);
    ptx_takes_objects if TEXTURES, Need::Format(Format::Ptx);
    cpp_takes_objects if TEXTURES, Need::AnyFormat(&[Format::CudaCpp, Format::HipCpp]);
}

fn load(cx: &Context, format: Format, code: &[u8]) -> Result<NativeProgram> {
    // SAFETY: it is source, or a valid module.
    unsafe { cx.device.load(&Code::new(format, code)) }
}

/// A kernel answers probes with a texture that it takes so many times. It must agree with the oracle
/// wherever the device advertises that, and be refused by the field elsewhere.
fn sweep(
    cx: &Context,
    kernel: &NativeKernel,
    times: usize,
    kind: ImageKind,
    call: Call,
) -> Checked {
    let native = cx.device.image_limits().native;
    for desc in [small(ImageFormat::RGBA_U8, kind), mipmapped(ImageFormat::RGBA_F32, kind)] {
        let picture = Picture::random(desc, 21);
        let image = picture.upload(&cx.device)?;
        let srgb = TextureDesc::new().srgb().linear();
        let mut all = if desc.levels > 1 {
            choices_of_level(desc.format)
        } else {
            [addressings(&desc, kind == D2), vec![srgb]].concat()
        };
        // Units differ in whether they bias a level that is given, and in which they take at a tie.
        all.retain(|how| how.mipmap_level_bias == 0.0);
        for how in all {
            let texture = image.texture(how)?;
            let mut probes = probes(&picture, &how, 32);
            probes.retain(|probe| probe.level.fract() != 0.5);
            probes.iter_mut().for_each(|probe| probe.layer = probe.layer.clamp(0, 2));
            let questions = cx.device.upload(&words(&probes))?.as_bytes();
            let answers = cx.device.zeros::<[u32; 4]>(probes.len())?;
            let bytes = answers.as_bytes();
            let mut args = vec![Arg::texture(&texture); times];
            args.extend([Arg::read_only(&questions), Arg::buffer(&bytes)]);
            // SAFETY: each thread reads a probe and writes an answer.
            let launched = unsafe {
                cx.queue.launch_native(kernel, Grid::groups(probes.len()).block(1), args)
            };
            if let Err(refusal) = texture.check_native() {
                // A driver may have reasons of its own, but not with the most common images.
                let is_common = kind != D2Array && desc.format == ImageFormat::RGBA_U8;
                let is_expected =
                    !is_common || !native.contains(NativeSampling::needed(&desc, &how));
                check!(is_expected, "{refusal}");
                refused(launched, Unsupported, "`")?;
            } else {
                launched?;
                judge(&picture, &how, call, &probes, &cx.queue.read(&answers)?)?;
            }
        }
    }
    Ok(())
}

/// A kernel stores each texel of one image of integers into another, with its channels reversed.
fn reverses(cx: &Context, kernel: &NativeKernel) -> Checked {
    let mut picture = Picture::random(small(ImageFormat::RGBA_U8, D2).storage(), 22);
    let source = picture.upload(&cx.device)?;
    let sink = cx.device.create_image(picture.desc)?;
    // OpenCL C's types do not show that the integers are meant, and in CUDA and HIP a texture is no surface.
    let whole = [source.texture(TextureDesc::new())?, sink.texture(TextureDesc::new())?];
    let is_opencl = cx.device.description().target.format == Format::OpenClC;
    let args = if is_opencl {
        whole.each_ref().map(Arg::texture)
    } else {
        [&source, &sink].map(Arg::image)
    };
    // SAFETY: there is a thread for each texel.
    unsafe { cx.queue.launch_native(kernel, Grid::groups([7, 4]).block(1), args) }?;
    picture.levels[0].chunks_mut(4).for_each(<[u8]>::reverse);
    same(&cx.queue.read_image(&sink)?, &picture.levels[0])
}

fn spirv_takes_combined_and_separate_samplers(cx: &Context) -> Checked {
    let kernel = |code: &[u8]| load(cx, Format::SpirV, code)?.kernel("main");
    let combined = kernel(include_bytes!("../../../kernels/textures/picture.spv"))?;
    equal(&*combined.signature().params[0].to_string(), "picture: 2D texture of f32")?;
    sweep(cx, &combined, 1, D2, Call::Level)?;
    sweep(
        cx,
        &kernel(include_bytes!("../../../kernels/textures/volume.spv"))?,
        2,
        D3,
        Call::Level,
    )?;
    reverses(cx, &kernel(include_bytes!("../../../kernels/textures/reverse.spv"))?)
}

fn common(cx: &Context, program: &NativeProgram, times: usize) -> Checked {
    for (name, kind) in [("picture", D2), ("volume", D3), ("layers", D2Array)] {
        sweep(cx, &program.kernel(name)?, times, kind, Call::Level)?;
    }
    reverses(cx, &program.kernel("reverse")?)
}

fn opencl_c_takes_images_and_samplers(cx: &Context) -> Checked {
    common(
        cx,
        &load(cx, Format::OpenClC, include_bytes!("../../../kernels/textures/native.cl"))?,
        2,
    )
}

fn ptx_takes_objects(cx: &Context) -> Checked {
    let program = load(cx, Format::Ptx, include_bytes!("../../../kernels/textures/native.ptx"))?;
    sweep(cx, &program.kernel("picture")?, 1, D2, Call::Level)?;
    sweep(cx, &program.kernel("gather")?, 1, D2, Call::Gather(1))?;
    reverses(cx, &program.kernel("reverse")?)?;
    let image = cx.device.create_image(mipmapped(ImageFormat::R_F32, D3).storage())?;
    let sizes = cx.zeros(4)?;
    // SAFETY: it writes four words.
    unsafe {
        cx.queue.launch_native(
            &program.kernel("measure")?,
            Grid::threads(1),
            (&image.level(0)?.texture(TextureDesc::new())?, &image.level(1)?, &sizes),
        )
    }?;
    cx.expect(&sizes, &[13, 4, 6, 2])
}

fn cpp_takes_objects(cx: &Context) -> Checked {
    let format = if cx.device.description().formats.contains(&Format::CudaCpp) {
        Format::CudaCpp
    } else {
        Format::HipCpp
    };
    common(cx, &load(cx, format, include_bytes!("../../../kernels/textures/native.cu"))?, 1)
}
