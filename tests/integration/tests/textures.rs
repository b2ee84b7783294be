//! The manual's table of textures is what the backends say.

use hal_core::AddressMode::{Clamp, Mirror, Wrap};
use hal_core::{ImageDesc, ImageFormat, NativeSampling, TextureDesc};

#[test]
fn the_table_of_fields_by_backend_is_current() {
    let backends = [
        ("CUDA", hal_cuda::NATIVE_SAMPLING),
        ("HIP", hal_hip::NATIVE_SAMPLING),
        ("Vulkan", hal_vulkan::NATIVE_SAMPLING),
        ("OpenCL", hal_opencl::NATIVE_SAMPLING),
        ("`sim`", hal_ptx_sim::NATIVE_SAMPLING),
    ];
    let format = ImageFormat::RGBA_U8;
    let plain = TextureDesc::new().normalized_floats();
    let picture = ImageDesc::new_2d(format, 8, 8);
    let volume = ImageDesc::new_3d(format, 8, 8, 8);
    let levels = picture.mipmapped();
    let requests = [
        ("`address_mode`, one for all axes", picture, plain.address(Mirror)),
        (
            "`address_mode`, one for each axis",
            picture,
            plain.address_per_axis([Wrap, Clamp, Clamp]),
        ),
        ("`filter_mode`", volume, plain.linear()),
        ("`read_mode`", picture, plain),
        ("`srgb`", picture, plain.srgb()),
        ("`border_color` other than zero", picture, plain.border([1.0; 4])),
        ("`normalized_coords` off", picture, plain.texel_coords()),
        ("The same, in a volume or an array", volume, plain.texel_coords()),
        ("`max_anisotropy`", picture, plain.linear().anisotropy(4)),
        ("`mipmap_filter_mode`", levels, plain.trilinear()),
        ("`mipmap_level_bias`", levels, plain.level_bias(1.0)),
        ("`min_mipmap_level_clamp`, `max_mipmap_level_clamp`", levels, plain.level_clamp(1.0, 2.0)),
    ];
    let row = |first: &str, rest: [&str; 5]| format!("| {first} | {} |\n", rest.join(" | "));
    let mut table = row("Field", backends.map(|it| it.0)) + "|---|---|---|---|---|---|\n";
    for (request, image, desc) in requests {
        let needed = NativeSampling::needed(&image, &desc);
        table += &row(
            request,
            backends.map(|it| if it.1.contains(needed) { "native" } else { "emulated" }),
        );
    }
    let manual = include_str!("../../../docs/textures.md");
    assert!(manual.contains(&table), "docs/textures.md should have:\n{table}");
}
