//! `tex=`, `sampler=` and `image=`.

use hal_test_support::succeed;
use png::{BitDepth, ColorType};

use crate::numpy::python;
use crate::{Folder, fail};

fn folder() -> Folder {
    let folder = Folder::new();
    let kernel = |texture: &str, format: &str, texel: &str| {
        format!(
            "@group(0) @binding(0) var source: {texture};
             @group(0) @binding(1) var how: sampler;
             @group(0) @binding(2) var sink: texture_storage_2d<{format}, write>;
             @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {{
                 _ = how;
                 textureStore(sink, id.xy, {texel});
             }}"
        )
    };
    let sample = "textureSampleLevel(source, how, (vec2f(id.xy) + 0.5) / vec2f(textureDimensions(source)), 0)";
    folder.write("bytes.wgsl", kernel("texture_2d<f32>", "rgba8unorm", sample));
    folder.write("floats.wgsl", kernel("texture_2d<f32>", "rgba32float", sample));
    folder.write(
        "volume.wgsl",
        kernel("texture_3d<i32>", "rg16sint", "textureLoad(source, id + vec3(0, 0, 1), 0)"),
    );
    folder.write("grey.png", png(ColorType::Grayscale, BitDepth::Eight, &[0, 85, 255], |_| ()));
    folder
}

/// One row of three pixels.
fn png(
    colour: ColorType,
    depth: BitDepth,
    row: &[u8],
    more: fn(&mut png::Encoder<'_, &mut Vec<u8>>),
) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, 3, 1);
    encoder.set_color(colour);
    encoder.set_depth(depth);
    more(&mut encoder);
    encoder.write_header().unwrap().write_image_data(row).unwrap();
    file
}

/// The bytes of a row of texels that `bytes.wgsl` makes of a `tex=`.
fn sampled(folder: &Folder, texture: &str, width: u32) -> Vec<u8> {
    let run = format!(
        "run bytes.wgsl --device sim --threads {width} tex={texture} sampler=0 image=rgba8unorm:{width}x1:out"
    );
    succeed(&mut folder.hal(&run));
    folder.read("out")
}

const GREYS: [u8; 12] = [0, 0, 0, 255, 85, 85, 85, 255, 255, 255, 255, 255];

#[test]
fn every_way_of_saving_gives_the_same_picture() {
    use BitDepth::*;
    use ColorType::*;

    let folder = folder();
    let wide = GREYS.map(|byte| [byte; 2]).concat();
    let palette = |it: &mut png::Encoder<'_, &mut Vec<u8>>| {
        it.set_palette(&[85, 85, 85, 0, 0, 0, 255, 255, 255][..])
    };
    for file in [
        png(Rgba, Eight, &GREYS, |_| ()),
        png(Rgba, Sixteen, &wide, |_| ()),
        png(Rgb, Eight, &[0, 0, 0, 85, 85, 85, 255, 255, 255], |_| ()),
        png(Grayscale, Two, &[0b00_01_11_00], |_| ()),
        png(Grayscale, Sixteen, &[0, 0, 0x55, 0x20, 255, 255], |_| ()),
        png(GrayscaleAlpha, Eight, &[0, 255, 85, 255, 255, 255], |_| ()),
        png(Indexed, Four, &[0x10, 0x20], palette),
    ] {
        folder.write("a,b=c.PNG", &file);
        assert_eq!(sampled(&folder, "a,b=c.PNG,filter=point", 3), GREYS);
    }
    folder.write("clear.png", png(Grayscale, Eight, &[0, 85, 255], |it| it.set_trns(&[0, 85][..])));
    assert_eq!(sampled(&folder, "clear.png", 3)[4..8], [85, 85, 85, 0]);
}

#[test]
fn a_texture_comes_from_any_format_by_any_name() {
    let folder = folder();
    folder.write("picture", folder.read("grey.png"));
    assert_eq!(sampled(&folder, "picture", 3), GREYS);
    folder.write("grey.csv", "0,1,0\n1,1,1\n");
    assert_eq!(sampled(&folder, "grey.csv,filter=point", 2), [0, 0, 0, 255, 255, 0, 0, 255]);
}

#[test]
fn each_key_has_its_effect() {
    let folder = folder();
    for (keys, reds) in [
        ("", [0, 85, 255, 255, 255]),
        (",address=wrap", [0, 85, 255, 0, 85]),
        (",address_mode=mirror:clamp", [0, 85, 255, 255, 85]),
        (",address=border", [0, 85, 255, 0, 0]),
        (",address=border,border=0.2:0:0:1", [0, 85, 255, 51, 51]),
        (",srgb=true", [0, 23, 255, 255, 255]),
        (",normalized=false", [0, 0, 0, 85, 85]),
        (",min_level=1", [113; 5]),
        (",bias=1,max_level=0", [0, 85, 255, 255, 255]),
        (",bias=0.25,mipmap_filter=linear", [28, 92, 220, 220, 220]),
    ] {
        let found: Vec<_> =
            sampled(&folder, &format!("grey.png{keys}"), 5).into_iter().step_by(4).collect();
        assert_eq!(found, reds, "{keys}");
    }
}

#[test]
fn a_saved_png_reads_back_the_same() {
    let folder = folder();
    for (kernel, format) in [("bytes", "rgba8"), ("floats", "rgba32f")] {
        let run = format!(
            "run {kernel}.wgsl --device sim --threads 3 tex=grey.png sampler=0 image={format}:3x1:saved.png"
        );
        succeed(&mut folder.hal(&run));
        assert_eq!(sampled(&folder, "saved.png", 3), GREYS, "{format}");
    }
}

#[test]
fn numpys_arrays_are_pictures_and_volumes() {
    let folder = folder();
    let save = "a = np.arange(18).reshape(2, 3, 3)\nnp.save('rgb', np.asfortranarray(a / 4))\nnp.save('volume', -a.astype('>i2'))";
    if python(&folder, save).is_none() {
        return;
    }
    for run in [
        "floats.wgsl --threads 3,2 tex=rgb.npy sampler=0 image=rgba32float:3x2:rgba.npy",
        "volume.wgsl --threads 3,3 tex=volume.npy sampler=0 image=rg_i16:3x3:slice.npy",
    ] {
        succeed(&mut folder.hal(&format!("run --device sim {run}")));
    }
    let judge = "a, b = np.load('rgba.npy'), np.load('slice.npy')
print(a.dtype, a.shape, (a[..., :3] == np.load('rgb.npy')).all(), a[..., 3].min(), b.dtype, (b[..., 0] == np.load('volume.npy')[1]).all())";
    assert_eq!(python(&folder, judge).unwrap(), "float32 (2, 3, 4) True 1.0 int16 True\n");
}

#[test]
fn what_is_wrong_is_named_and_nothing_is_written() {
    let folder = folder();
    let grey = folder.read("grey.png");
    folder.write("short.png", &grey[..grey.len() - 20]);
    let mut huge = Vec::new();
    png::Encoder::new(&mut huge, 20_000, 20_000).write_header().unwrap();
    folder.write("huge.png", huge);
    folder.write("photo.png", b"\xff\xd8\xff\xe0 a JPEG by another name");
    for (arguments, cause) in [
        ("tex=absent.png,filter=linear sampler=0 image=rgba8:3x1:o.png", "absent.png:"),
        ("tex=short.png sampler=0 image=rgba8:3x1:o.png", "whole PNG"),
        ("tex=huge.png sampler=0 image=rgba8:3x1:o.png", "20000x20000 is over the limits"),
        ("tex=photo.png sampler=0 image=rgba8:3x1:o.png", "a JPEG picture"),
        ("tex=grey.png,filter=cubic sampler=0 image=rgba8:3x1:o.png", "none of point, linear"),
        ("tex=grey.png,colour=1 sampler=0 image=rgba8:3x1:o.png", "`colour`: there is no such key"),
        (
            "tex=grey.png,address=wrap,normalized=false sampler=0 image=rgba8:3x1:o.png",
            "`address_mode[0]`",
        ),
        ("tex=grey.png,anisotropy=17 sampler=0 image=rgba8:3x1:o.png", "`max_anisotropy`"),
        ("tex=grey.png sampler=1 image=rgba8:3x1:o.png", "counted from 0"),
        ("tex=grey.png sampler=0 image=rgb8:3x1:o.png", "1, 2 or 4 channels"),
        ("tex=grey.png sampler=0 image=r32sint:3x1:o.png", "save it as .npy"),
        ("tex=grey.png sampler=0 image=r32float:3x1:o.png", "rgba_u8"),
        ("tex=grey.png sampler=0 image=rgba8:9999999x1:o.png", "max_image_2d"),
        ("tex=grey.png sampler=0 image=rgba8:0x1:o.png", "size"),
    ] {
        fail(
            &mut folder.hal(&format!("run bytes.wgsl --device sim --threads 3 {arguments}")),
            2,
            cause,
        );
        assert!(!folder.path("o.png").exists());
    }
}
