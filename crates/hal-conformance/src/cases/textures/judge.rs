//! Asking a device's sampler, and holding its answers to the oracle's.

use hal_core::{
    AddressMode, FilterMode, Grid, Image, ImageKind, Kernel, ReadMode, Result, Scalar, Texture,
    TextureDesc,
};

use super::oracle::{Colour, Picture, Probe};
use crate::check::Checked;
use crate::context::Context;

/// A weight has 8 bits, so a position may be off by this much of a texel.
const WEIGHT: f64 = 1.0 / 256.0;
/// Vulkan lets a level have 4.
const LEVEL_WEIGHT: f64 = 1.0 / 16.0;

/// A WGSL function that reads a texture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Call {
    Level,
    Gradients,
    Gather(usize),
}

/// How WGSL names a kind of image, and the components of a `vec3` that are its coordinates.
pub(super) fn spelling(kind: ImageKind) -> (&'static str, &'static str) {
    match kind {
        ImageKind::D1 => ("1d", "x"),
        ImageKind::D2 => ("2d", "xy"),
        ImageKind::D3 => ("3d", "xyz"),
        _ => ("2d_array", "xy"),
    }
}

pub(super) fn number(word: u32, ty: Scalar) -> f64 {
    match ty {
        Scalar::U32 => word.into(),
        Scalar::I32 => word.cast_signed().into(),
        _ => f32::from_bits(word).into(),
    }
}

/// How far a value may be from the exact one, apart from where it was sampled. A unit may blend in
/// the format's own precision, and may round once for each axis and once between levels.
pub(super) fn slack(picture: &Picture, how: &TextureDesc, blends: bool) -> f64 {
    let scalar = picture.desc.format.scalar();
    let roundings = picture.desc.kind.axes() as f64 + 1.0;
    let step = match (scalar, how.read_mode) {
        (Scalar::F32, _) => 1e-6,
        (Scalar::F16, _) => 2e-3,
        (_, ReadMode::ElementType) => return 0.0,
        (Scalar::U8, _) => 1.0 / 255.0,
        (Scalar::I8, _) => 1.0 / 127.0,
        _ => 1.0 / 16_384.0,
    };
    let has_border = how.border_color != [0.0; 4];
    2e-6 + step * if blends { roundings } else { f64::from(how.srgb || has_border) }
}

/// Positions inside, on and beyond the edges.
pub(super) fn probes(picture: &Picture, how: &TextureDesc, count: usize) -> Vec<Probe> {
    let mut random = fastrand::Rng::with_seed(count as u64);
    let size = picture.desc.size.map(|side| side as f32);
    let edges = |side: f32| [0.0, side, -0.25, side + 0.25, side - 0.5, 1.0, -side, 2.0 * side];
    let probe = |index: usize| {
        let mut texels = size.map(|side| (random.f32() * 5.0 - 2.0) * side);
        for (axis, texels) in texels.iter_mut().enumerate() {
            *texels = match index % 4 {
                0 => edges(size[axis])[if axis == 0 { index / 4 % 8 } else { random.usize(..8) }],
                1 => (*texels * 4.0).round() / 4.0,
                2 => random.f32() * size[axis],
                _ => *texels,
            };
        }
        let unit = size.map(|side| if how.normalized_coords { side } else { 1.0 });
        let in_units = |texels: [f32; 3]| [0, 1, 2].map(|axis| texels[axis] / unit[axis]);
        let scale = (random.f32() * 6.0 - 2.0).exp2();
        let gradients = [1.0, 0.3]
            .map(|part| in_units([(); 3].map(|()| (2.0 * random.f32() - 1.0) * scale * part)));
        Probe {
            position: in_units(texels),
            layer: random.i32(-1..=size[2] as i32),
            level: random.i32(-16..16 * picture.desc.levels as i32) as f32 / 16.0,
            gradients: if index.is_multiple_of(2) {
                gradients
            } else {
                [gradients[1], gradients[0]]
            },
            offset: [0; 3],
        }
    };
    (0..count).map(probe).collect()
}

/// What the oracle gives within the tolerance of a probe. A position that floats hold exactly has none
/// if it only picks texels.
fn candidates(
    picture: &Picture,
    how: &TextureDesc,
    probe: &Probe,
    call: Call,
    picks: bool,
) -> Vec<Colour> {
    let axes = picture.desc.kind.axes() as u32;
    let is_exact = |axis: usize| {
        let side = if how.normalized_coords { picture.desc.size[axis] } else { 1 };
        // In a reflection, the specifications differ on which texel a boundary belongs to.
        let is_reflected = how.address_mode[axis] == AddressMode::Mirror
            && (probe.offset[axis] != 0 || !(0.0..1.0).contains(&probe.position[axis]));
        picks
            && !is_reflected
            && call != Call::Gradients
            && side.is_power_of_two()
            && (probe.position[axis] * 4.0 * side as f32).fract() == 0.0
    };
    let nudges = (0..3u32.pow(axes)).map(|number| {
        [0, 1, 2].map(|axis| {
            if is_exact(axis) {
                0.0
            } else {
                [0.0, -WEIGHT, WEIGHT][(number / 3u32.pow(axis as u32) % 3) as usize]
            }
        })
    });
    let shifts: &[f64] = match (call, how.mipmap_filter_mode) {
        _ if picture.desc.levels == 1 => &[0.0],
        (Call::Gradients, _) => &[0.0, -LEVEL_WEIGHT, LEVEL_WEIGHT],
        (_, FilterMode::Linear) => &[0.0, -WEIGHT, WEIGHT],
        _ => &[0.0],
    };
    let answer = |(nudge, &shift)| match call {
        Call::Level => picture.sample(how, probe, f64::from(probe.level) + shift, nudge),
        Call::Gradients => picture.sample_gradients(how, probe, shift, nudge),
        Call::Gather(channel) => picture.gather(how, probe, channel, nudge),
    };
    let pairs = nudges.flat_map(|nudge| shifts.iter().map(move |shift| (nudge, shift)));
    pairs.map(answer).collect()
}

/// Each answer must be one of the oracle's, or lie between them where something is blended.
#[track_caller]
pub(super) fn judge(
    picture: &Picture,
    how: &TextureDesc,
    call: Call,
    probes: &[Probe],
    found: &[[u32; 4]],
) -> Checked {
    let filters = [
        how.filter_mode,
        if picture.desc.levels > 1 { how.mipmap_filter_mode } else { FilterMode::Point },
    ];
    let is_gather = matches!(call, Call::Gather(_));
    let blends = !is_gather && (filters.contains(&FilterMode::Linear) || how.max_anisotropy > 1);
    // Each level and each of the spread samples rounds its own weights, which no one nudge imitates.
    let rounds_apart = blends && (filters[1] == FilterMode::Linear || how.max_anisotropy > 1);
    let slack = slack(picture, how, blends) + if rounds_apart { 2.0 * WEIGHT } else { 0.0 };
    let ty = how.read_mode.result(picture.desc.format);
    check!(found.len() == probes.len());
    for (probe, words) in probes.iter().zip(found) {
        let found = words.map(|word| number(word, ty));
        let allowed = candidates(
            picture,
            how,
            probe,
            call,
            is_gather || how.filter_mode == FilterMode::Point,
        );
        let is_within = |these: &[Colour]| {
            (0..4).all(|at| {
                these.iter().any(|it| it[at] - slack <= found[at])
                    && these.iter().any(|it| it[at] + slack >= found[at])
            })
        };
        check!(
            if blends { is_within(&allowed) } else { allowed.chunks(1).any(is_within) },
            "{call:?} of a {} and the size {:?} gives {found:?}, not {:?}, for {probe:?} with {how:?}",
            picture.desc,
            picture.desc.size,
            allowed[0]
        );
    }
    Ok(())
}

/// A kernel that answers probes with one WGSL function.
pub(super) struct Prober {
    kernel: Kernel,
    call: Call,
    offset: [i32; 3],
}

impl Prober {
    pub(super) fn new(cx: &Context, kind: ImageKind, ty: Scalar, call: Call) -> Result<Self> {
        Self::with_offset(cx, kind, ty, call, [0; 3])
    }

    pub(super) fn with_offset(
        cx: &Context,
        kind: ImageKind,
        ty: Scalar,
        call: Call,
        offset: [i32; 3],
    ) -> Result<Self> {
        let (shape, axes) = spelling(kind);
        let [x, y, z] = offset;
        let place = format!(
            "picture, how, probe.position.{axes}{}",
            if kind == ImageKind::D2Array { ", probe.layer" } else { "" }
        );
        let moved =
            if offset == [0; 3] { String::new() } else { format!(", vec3({x}, {y}, {z}).{axes}") };
        let answer = match call {
            Call::Level => format!("textureSampleLevel({place}, probe.level{moved})"),
            Call::Gradients => {
                format!("textureSampleGrad({place}, probe.dx.{axes}, probe.dy.{axes}{moved})")
            }
            Call::Gather(channel) => format!("textureGather({channel}, {place}{moved})"),
        };
        let kernel = cx.kernel(&format!(
            "struct Probe {{ position: vec3f, level: f32, dx: vec3f, layer: i32, dy: vec3f }}
             @group(0) @binding(0) var picture: texture_{shape}<{ty}>;
             @group(0) @binding(1) var how: sampler;
             @group(0) @binding(2) var<storage> probes: array<Probe>;
             @group(0) @binding(3) var<storage, read_write> answers: array<vec4u>;
             @compute @workgroup_size(32)
             fn main(@builtin(global_invocation_id) id: vec3u) {{
                 let probe = probes[id.x];
                 answers[id.x] = bitcast<vec4u>({answer});
             }}"
        ))?;
        Ok(Self { kernel, call, offset })
    }

    pub(super) fn ask(
        &self,
        cx: &Context,
        image: &Texture,
        sampler: &Texture,
        probes: &[Probe],
    ) -> Result<Vec<[u32; 4]>> {
        let questions = cx.device.upload(&words(probes))?;
        let answers = cx.device.zeros::<[u32; 4]>(probes.len())?;
        cx.queue.launch(
            &self.kernel,
            Grid::threads(probes.len()),
            (image, sampler, &questions.as_bytes(), &answers),
        )?;
        cx.queue.read(&answers)
    }

    #[track_caller]
    pub(super) fn check_at(
        &self,
        cx: &Context,
        picture: &Picture,
        image: &Image,
        how: TextureDesc,
        probes: &[Probe],
    ) -> Checked {
        let texture = image.texture(how)?;
        let probes =
            probes.iter().map(|&it| Probe { offset: self.offset, ..it }).collect::<Vec<_>>();
        judge(picture, &how, self.call, &probes, &self.ask(cx, &texture, &texture, &probes)?)
    }

    #[track_caller]
    pub(super) fn check(
        &self,
        cx: &Context,
        picture: &Picture,
        image: &Image,
        how: TextureDesc,
    ) -> Checked {
        self.check_at(cx, picture, image, how, &probes(picture, &how, cx.size(96, 32)))
    }
}

/// Probes as the kernels have them: the position and level, one gradient and the layer, and the other.
pub(super) fn words(probes: &[Probe]) -> Vec<[[u32; 4]; 3]> {
    let row = |[x, y, z]: [f32; 3], last: u32| [x.to_bits(), y.to_bits(), z.to_bits(), last];
    let rows = |it: &Probe| {
        [
            row(it.position, it.level.to_bits()),
            row(it.gradients[0], it.layer as u32),
            row(it.gradients[1], 0),
        ]
    };
    probes.iter().map(rows).collect()
}
