//! Kernels from NVRTC and from clang, against the same source compiled for the host.

use std::process::Command;
use std::{env, fs};

use hal_core::Grid;
use hal_test_support::{found, succeed, tool};

use crate::{both, data, launch, load, nvrtc};

const CLANG: &str = "clang++-15";

/// What the host's program prints: the input, and each case's name, allowed error and output.
struct Expected(String);

fn numbers<'a>(words: impl Iterator<Item = &'a str>) -> Vec<u32> {
    words.map(|word| word.parse().unwrap()).collect()
}

impl Expected {
    fn of(file: &str, includes: &[String]) -> Option<Self> {
        let folder = tempfile::tempdir().unwrap();
        let (mut clang, program) = (tool(CLANG)?, folder.path().join("host"));
        clang.args("-x c++ -std=c++17 -w -ffp-contract=off -frounding-math -o".split(' '));
        succeed(clang.arg(&program).args(includes).arg(data(file)));
        Some(Self(succeed(&mut Command::new(program))))
    }

    fn check(&self, ptx: &str, how: &str) {
        let (input, cases) = self.0.split_once('\n').unwrap();
        assert_eq!(cases.lines().count(), ptx.matches(".entry").count());
        for (case, device) in cases.lines().flat_map(|case| both().map(|device| (case, device))) {
            let (name, rest) = case.split_once(' ').unwrap();
            let [ulps, expected @ ..] = &numbers(rest.split(' '))[..] else { panic!("{case}") };
            let input = device.upload(&numbers(input.split_whitespace())).unwrap();
            let output = device.zeros::<u32>(expected.len()).unwrap();
            let found = load(&device, ptx, name)
                .and_then(|kernel| {
                    launch(&kernel, Grid::groups(4).block(64).shared_bytes(8), (&input, &output))
                })
                .and_then(|()| device.queue().read(&output))
                .unwrap_or_else(|error| panic!("{name}, {how}: {error}"));
            for (thread, (found, expected)) in found.iter().zip(expected).enumerate() {
                assert!(
                    found.abs_diff(*expected) <= *ulps,
                    "{name}, {how}: word {thread} is {found:#x}, not {expected:#x}"
                );
            }
        }
    }
}

#[test]
fn what_clang_compiles() {
    let Some(expected) = Expected::of("language.cu", &[]) else { return };
    for level in ["-O0", "-O2"] {
        let mut clang = Command::new(CLANG);
        clang.args(
            "-x cuda -std=c++17 -w --cuda-device-only --cuda-gpu-arch=sm_80 -nocudainc -nocudalib"
                .split(' '),
        );
        clang.args("-Xclang -target-feature -Xclang +ptx70 -ffp-contract=off -S -o -".split(' '));
        expected.check(&succeed(clang.arg(level).arg(data("language.cu"))), level);
    }
}

fn through_nvrtc(file: &str, variants: &[&str]) {
    let variable = |name| found(name, env::var_os(name).ok_or("`cargo xtask test` sets it"));
    let Some((folder, headers)) = variable("HAL_NVRTC").zip(variable("HAL_CUDA_INCLUDE")) else {
        return;
    };
    let folders = env::split_paths(&headers).chain([data("")]);
    let includes: Vec<_> = folders.map(|folder| format!("-I{}", folder.display())).collect();
    let Some(expected) = Expected::of(file, &includes) else { return };
    for variant in variants {
        let flags = format!("--fmad=false --device-int128 -w {variant}");
        let options: Vec<_> = flags.split(' ').map(str::to_owned).chain(includes.clone()).collect();
        let source = fs::read_to_string(data(file)).unwrap();
        expected.check(&nvrtc::compile(folder.as_ref(), &source, &options), variant);
    }
}

#[test]
fn what_nvrtc_compiles() {
    through_nvrtc("language.cu", &["-arch=compute_80", "-arch=compute_80 -G", "-arch=compute_120"]);
}

#[test]
fn nvidias_libraries() {
    through_nvrtc("library.cu", &["-arch=compute_80", "-arch=compute_90 -G", "-arch=compute_100a"]);
}
