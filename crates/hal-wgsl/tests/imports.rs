//! Modules that are made of several.

#![allow(clippy::unwrap_used)]

use std::fs;

use hal_core::{Backends, Bundle, Grid, KernelOptions, Result};
use hal_wgsl::{Bundler, Linker, Module};

/// A root with some imports, whose kernel stores an expression.
fn root(imports: &str, expression: &str) -> String {
    format!(
        "{imports} @group(0) @binding(0) var<storage, read_write> out: u32;
         @compute @workgroup_size(1) fn main() {{ out = {expression}; }}"
    )
}

fn linker() -> Linker {
    Linker::new()
        .source("package::a", "const X = 1u; fn get_x() -> u32 { return X; } override SCALE = 2u;")
        .source(
            "package::deep::b",
            "import super::super::a::get_x; const X = 20u; fn sum() -> u32 { return X + get_x(); }",
        )
        .source(
            "package::ping",
            "import package::pong; const P = 5u; fn f() -> u32 { return pong::Q; }",
        )
        .source("package::pong", "const Q = package::ping::P + 1; fn unused() { nonsense(); }")
        .source("package::broken", "fn f() -> u32 {\n return 1.5; }")
        .package(
            "noise",
            [
                (
                    "hash",
                    "import package::inner::K; public fn h() -> u32 { return K; } fn own() {}",
                ),
                ("inner", "const K = 300u;"),
            ],
        )
}

fn evaluate(module: &Module, options: &KernelOptions) -> Result<u32> {
    let device = Backends::new().with(hal_ptx_sim::Sim).open("sim")?;
    let out = device.zeros::<u32>(1)?;
    let kernel = module.program(&device).kernel_with("main", options)?;
    device.queue().launch(&kernel, Grid::groups(1), &out)?;
    Ok(device.queue().read(&out)?[0])
}

#[test]
fn every_form_of_import_finds_its_declaration() {
    let table = [
        ("import package::a::X;", "X", 1),
        ("import package::{a::X as ONE, deep::b::{X, sum}};", "ONE + X + sum()", 42),
        ("import package::deep::b;", "b::X", 20),
        ("import super::a::get_x; const X = 7u;", "get_x() + X", 8),
        ("import package::a::*;", "X + SCALE", 3),
        ("", "package::ping::f()", 6),
        ("import noise::hash::h;", "h()", 300),
    ];
    for (imports, expression, expected) in table {
        let module = linker().parse("k.wgsl", &root(imports, expression)).unwrap();
        assert_eq!(evaluate(&module, &KernelOptions::new()), Ok(expected), "{imports}");
    }
}

#[test]
fn an_imported_override_is_set_by_its_name() {
    let module = linker().parse("k.wgsl", &root("", "package::a::SCALE")).unwrap();
    assert_eq!(evaluate(&module, &KernelOptions::new().set("SCALE", 9)), Ok(9));
    let module = linker()
        .parse("k.wgsl", &root("override SCALE = 1u;", "package::a::SCALE + SCALE"))
        .unwrap();
    let options = KernelOptions::new().set("SCALE", 10).set("package::a::SCALE", 5);
    assert_eq!(evaluate(&module, &options), Ok(15));
}

#[test]
fn an_error_names_the_file_that_it_is_in() {
    let table = [
        ("import package::broken::f;", "f()", "package::broken:2:9: expected `u32`"),
        ("import package::a::get_y;", "get_y()", "did you mean `get_x`?"),
        ("import package::absent::X;", "X", "k.wgsl:1:17: there is no module `package::absent`"),
        ("import nose::hash::h;", "h()", "no package is named `nose`"),
        ("import noise::hash::own;", "own()", "`own` is not `public`"),
        ("import package::a::X; const X = 1;", "X", "declared twice"),
        ("import super::super::a::X;", "X", "above the root"),
    ];
    for (imports, expression, cause) in table {
        let error = linker().parse("k.wgsl", &root(imports, expression)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_bundle_has_the_files_that_its_root_imports() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::create_dir(path("util")).unwrap();
    fs::write(path("main.wgsl"), root("import package::util::numbers::N;", "N")).unwrap();
    fs::write(path("util/numbers.wesl"), "const N = super::more::M + 1;").unwrap();
    fs::write(path("util/more.wgsl"), "const M = 41u;").unwrap();
    assert_eq!(
        Module::open(path("main.wgsl")).unwrap().files(),
        ["main.wgsl", "util/numbers.wesl", "util/more.wgsl"].map(path)
    );

    let bytes = Bundler::open(path("main.wgsl")).unwrap().to_bytes().unwrap();
    let device = Backends::new().with(hal_ptx_sim::Sim).open("sim").unwrap();
    // SAFETY: it is a bundle.
    let kernel =
        unsafe { Bundle::from_bytes(&bytes) }.program(&device).unwrap().kernel("main").unwrap();
    let out = device.zeros::<u32>(1).unwrap();
    device.queue().launch(&kernel, Grid::groups(1), &out).unwrap();
    assert_eq!(device.queue().read(&out).unwrap(), [42]);
}
