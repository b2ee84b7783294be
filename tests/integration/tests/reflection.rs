//! SPIR-V from glslang is understood, and damaged SPIR-V never causes a panic.

#![allow(clippy::unwrap_used)]

use hal_core::{Code, Device, ErrorKind, Format, Grid, KernelOptions, NativeKernel, Result};
use hal_test_support::{Tally, succeed, tool};

fn compile(glsl: &str, environment: &str) -> Option<Vec<u8>> {
    compile_with(glsl, environment, &[])
}

fn compile_with(glsl: &str, environment: &str, options: &[&str]) -> Option<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.comp"), format!("#version 450\n{glsl}")).unwrap();
    succeed(
        tool("glslangValidator")?
            .args(["-V", "--target-env", environment, "k.comp", "-o", "k.spv"])
            .args(options)
            .current_dir(&folder),
    );
    Some(std::fs::read(folder.path().join("k.spv")).unwrap())
}

fn kernel(device: &Device, spirv: &[u8], options: &KernelOptions) -> Result<NativeKernel> {
    // SAFETY: the modules are glslang's.
    unsafe { device.load(&Code::new(Format::SpirV, spirv)) }?.kernel_with("main", options)
}

const MIXED: &str = "
    layout(local_size_x_id = 3, local_size_y = 2) in;
    layout(constant_id = 0) const int ROWS = 2;
    layout(binding = 1) buffer Floats { vec4 header; float floats[]; } list;
    layout(binding = 1) buffer Words { uint words[]; } same_list;
    layout(binding = 0) uniform Camera { mat3 view; layout(row_major) mat2x4 lens; } camera;
    layout(push_constant) uniform Push { layout(offset = 16) ivec3 at; } push;
    shared float tile[ROWS * 8 + 1];
    float helper() { return camera.view[1].x + camera.lens[0].x; }
    void main() { tile[push.at.x] = helper(); list.floats[0] = tile[0]; same_list.words[9] = 1; }";

#[test]
fn every_version_gives_the_same_interface() -> Result<()> {
    let Some(device) = hal_tests::device("vulkan") else { return Ok(()) };
    for environment in ["vulkan1.0", "vulkan1.1", "vulkan1.2"] {
        let Some(spirv) = compile(MIXED, environment) else { return Ok(()) };
        let swapped: Vec<_> =
            spirv.as_chunks::<4>().0.iter().flat_map(|word| word.iter().rev()).copied().collect();
        for spirv in [spirv, swapped] {
            let kernel = kernel(&device, &spirv, &KernelOptions::new().set("3", 5).set("ROWS", 4))?;
            let expected =
                "(camera: uniform of f32 [112 bytes], list: buffer, push: value of i32 [28 bytes])";
            assert_eq!(kernel.signature().to_string(), expected, "{environment}");
            assert_eq!(
                (
                    kernel.signature().params[1].bytes,
                    kernel.limits().block,
                    kernel.limits().shared_bytes
                ),
                (Some(16), Some([5, 2, 1]), 132)
            );
        }
    }
    Ok(())
}

#[test]
fn what_cannot_be_passed_is_refused_by_name() {
    let Some(device) = hal_tests::device("vulkan") else { return };
    let table = [
        (
            "layout(binding = 0, r32f) uniform imageCube picture; void main() { imageStore(picture, ivec3(0), vec4(1)); }",
            ErrorKind::Unsupported,
            "picture",
        ),
        (
            "layout(binding = 0) buffer B { uint x; } several[2]; void main() { several[1].x = 1; }",
            ErrorKind::Unsupported,
            "several",
        ),
        (
            "layout(set = 60, binding = 0) buffer B { uint x; }; void main() { x = 1; }",
            ErrorKind::ResourceLimit,
            "maxBoundDescriptorSets",
        ),
        (
            "shared uint all[1 << 22]; void main() { all[0] = 1; }",
            ErrorKind::ResourceLimit,
            "max_shared_bytes",
        ),
    ];
    for (glsl, kind, cause) in table {
        let Some(spirv) = compile(glsl, "vulkan1.1") else { return };
        let error = kernel(&device, &spirv, &KernelOptions::new()).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(cause), "{error:?}");
    }
}

#[test]
fn an_array_is_measured_as_it_is_specialized_and_padded() -> Result<()> {
    let glsl =
        "layout(constant_id = 0) const int N = 2; shared vec3 a[N]; void main() { a[0] = a[1]; }";
    let Some((device, spirv)) = hal_tests::device("vulkan").zip(compile(glsl, "vulkan1.2")) else {
        return Ok(());
    };
    let with = |length: i32| kernel(&device, &spirv, &KernelOptions::new().set("N", length));
    assert_eq!(with(10)?.limits().shared_bytes, 160);
    assert_eq!(
        [0, -1].map(|length| with(length).unwrap_err().kind()),
        [ErrorKind::InvalidArgument; 2]
    );
    Ok(())
}

/// An unknown constant stops each kernel after reflection, so no driver sees a damaged module.
#[test]
fn damage_is_an_error_and_never_a_panic() {
    let Some((device, spirv)) = hal_tests::device("vulkan").zip(compile(MIXED, "vulkan1.2")) else {
        return;
    };
    let options = KernelOptions::new().set("no such constant", 1);
    let mut reflected = Tally::default();
    for seed in hal_test_support::seeds(0..6000) {
        let damaged = hal_test_support::damage(&spirv, &mut fastrand::Rng::with_seed(seed));
        let refusal = kernel(&device, &damaged, &options).unwrap_err();
        reflected.record(refusal.to_string().contains("`no such constant`"));
    }
    reflected.assert_at_least_percent(15.0);
}

/// lavapipe would mis-run these without help. The optimizer gives them `OpPhi`, which our own code lacks.
#[test]
fn deep_branches_and_long_loops_are_never_silently_wrong() -> Result<()> {
    let exits: String =
        (0..100).map(|k| format!("if (key == {k}) return sum; sum += {k};")).collect();
    let glsl = format!(
        "layout(local_size_x = 64) in;
         layout(binding = 0) buffer Words {{ uint words[]; }};
         uint find(uint key) {{ uint sum = 0; {exits} return sum; }}
         void main() {{
             uint thread = gl_LocalInvocationIndex, a = 0, b = 1;
             for (uint trip = 0; trip < words[thread]; trip++) {{
                 switch (trip % 4) {{ case 0: continue; case 1: a++; default: b += a; }}
                 if (b == 7 && thread == 20) break;
             }}
             words[thread] = find(2 * thread) + 10000 * b;
         }}"
    );
    let expected = |thread: u32| {
        let mut a = 0;
        let mut b = 1;
        for trip in (0..thread).filter(|trip| trip % 4 != 0) {
            a += u32::from(trip % 4 == 1);
            b += a;
            if b == 7 && thread == 20 {
                break;
            }
        }
        (0..(2 * thread).min(100)).sum::<u32>() + 10_000 * b
    };
    for (environment, options) in [("vulkan1.0", &["-g"]), ("vulkan1.2", &["-Os"])] {
        let Some(device) = hal_tests::device("vulkan") else { break };
        let Some(spirv) = compile_with(&glsl, environment, options) else { break };
        let kernel = kernel(&device, &spirv, &KernelOptions::new())?;
        let run = |trips: &[u32]| {
            let words = device.upload(trips)?;
            // SAFETY: there is a word for each thread.
            unsafe { device.queue().launch_native(&kernel, Grid::groups(1), &words) }?;
            device.queue().read(&words)
        };
        assert_eq!(run(&Vec::from_iter(0..64))?, Vec::from_iter((0..64).map(expected)));
        if let Some(limit) = device.limits().max_loop_trips {
            assert!(run(&[limit + 1; 64]).unwrap_err().to_string().contains("max_loop_trips"));
        }
    }
    Ok(())
}
