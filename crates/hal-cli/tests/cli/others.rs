//! `hal translate`, `hal conform` and `hal peak`.

use hal_test_support::{succeed, without_drivers};

use crate::{Folder, fail, has};

#[test]
fn translating_needs_no_device_and_covers_every_kernel() {
    let folder = Folder::new();
    folder.write("two.wgsl", "fn idle() {} @compute @workgroup_size(1) fn first() { idle(); } @compute @workgroup_size(1) fn second() { idle(); }");
    let both = succeed(without_drivers(&mut folder.hal("translate two.wgsl --to opencl")));
    assert!(both.contains("void first_(") && both.contains("void second_("), "{both}");
    assert!(
        !succeed(&mut folder.hal("translate two.wgsl --to opencl --entry first"))
            .contains("second")
    );
    fail(&mut folder.hal("translate matmul.cl --to opencl"), 2, "only .wgsl");
    if has("opencl") {
        folder.write("two.cl", both);
        succeed(&mut folder.hal("run two.cl --entry second_ --groups 1"));
    }
}

#[test]
fn fast_maths_is_for_wgsl_and_only_when_asked() {
    let folder = Folder::new();
    folder.write(
        "ratio.wgsl",
        "@group(0) @binding(0) var<storage, read_write> x: array<f32>;
         @compute @workgroup_size(1) fn main() { x[0] /= x[1]; }",
    );
    let translated =
        |flag: &str| succeed(&mut folder.hal(&format!("translate ratio.wgsl --to ptx {flag}")));
    assert_ne!(translated(""), translated("--fast-math"));
    folder.write("x.csv", "6,2");
    succeed(
        &mut folder.hal("run ratio.wgsl --device sim --groups 1 --fast-math inout=x.csv,x.csv"),
    );
    assert_eq!(folder.read("x.csv"), b"3.0\n2.0\n");
    fail(&mut folder.hal("run matmul.cl --groups 1 --fast-math"), 2, "--fast-math is for WGSL");
}

#[test]
fn conform_reports_on_the_cases_that_are_asked_for() {
    let folder = Folder::new();
    fail(&mut folder.hal("conform nothing-is-called-this"), 2, "transfers");
    if has("vulkan") {
        let report =
            succeed(&mut folder.hal("conform --device vulkan --report r.json info.reserved"));
        assert!(
            report.contains("driver: ") && report.contains("2 passed, 0 failed, 0 skipped"),
            "{report}"
        );
        let saved: serde_json::Value = serde_json::from_slice(&folder.read("r.json")).unwrap();
        assert_eq!(
            (&saved["backend"], &saved["cases"][1]["outcome"]),
            (&"vulkan".into(), &"passed".into())
        );
    }
}

#[test]
fn peak_gives_every_figure_that_the_device_has() {
    let folder = Folder::new();
    fail(&mut folder.hal("peak --device nothing"), 3, "no device");
    if has("opencl") {
        let report = succeed(&mut folder.hal("peak --device opencl --json"));
        let report: serde_json::Map<_, _> = serde_json::from_str(&report).unwrap();
        let figures = report.values().filter_map(serde_json::Value::as_f64);
        assert_eq!(figures.filter(|&figure| figure > 0.0).count(), 8, "{report:?}");
    }
}

#[test]
fn each_command_has_an_example_and_is_completed() {
    let folder = Folder::new();
    let scripts = ["bash", "zsh", "fish", "powershell"]
        .map(|shell| succeed(&mut folder.hal(&format!("completions {shell}"))));
    for command in ["", "devices", "run", "check", "translate", "conform", "peak", "completions"] {
        let help = succeed(&mut folder.hal(&format!("{command} --help")));
        assert!(help.contains(&format!("\n  hal {command}")), "{help}");
        assert!(
            scripts.iter().all(|script| script.contains(command) && script.contains("sanitize"))
        );
    }
}

#[test]
fn translating_takes_the_oldest_architecture_with_the_instructions_or_the_one_named() {
    let folder = Folder::new();
    folder.write("gemm.wgsl", include_str!("../../../hal-examples/kernels/gemm.wgsl"));
    folder.write("idle.wgsl", "@compute @workgroup_size(1) fn idle() {}");
    for (arguments, expected) in [
        ("idle.wgsl --to ptx", ".target sm_50\n"),
        ("idle.wgsl --to ptx --arch sm_86", ".target sm_86\n"),
        ("gemm.wgsl --to ptx", ".target sm_80\n"),
        ("gemm.wgsl --to ptx --arch sm_90a", "wgmma.mma_async"),
        ("gemm.wgsl --to hip", "amdgcn_mfma"),
        ("gemm.wgsl --to hip --arch gfx1201", "w32_gfx12"),
    ] {
        let code = succeed(&mut folder.hal(&format!("translate {arguments}")));
        assert!(code.contains(expected), "{arguments}: {code}");
    }
    fail(&mut folder.hal("translate idle.wgsl --to ptx --arch hopper"), 2, "sm_50 or later");
    fail(&mut folder.hal("translate idle.wgsl --to hip --arch sm_80"), 2, "that processor takes");
}
