//! What the front end accepts and refuses of matrices, tiles, narrow types and orderings.

#![allow(clippy::unwrap_used)]

use hal_core::{Features, Format, KernelOptions, Result, Target};
use hal_wgsl::Module;

fn parse(declarations: &str, body: &str) -> Result<Module> {
    let source = format!(
        "enable f16, chromium_experimental_subgroup_matrix, workgroup_matrix, narrow_types, atomic_orderings;
        {declarations}
        @group(0) @binding(0) var<storage> a: array<f16>;
        @group(0) @binding(1) var<storage, read_write> c: array<f32>;
        var<workgroup> tile: workgroup_tile<f16, 32, 16>;
        var<workgroup> count: atomic<u32>;
        alias Left = subgroup_matrix_left<f16, 16, 8>;
        alias Right = subgroup_matrix_right<f16, 8, 16>;
        alias Sum = subgroup_matrix_result<f32, 8, 8>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {{ {body} }}"
    );
    Module::parse("k.wgsl", &source)
}

#[test]
fn each_misuse_is_named() {
    let writes = "fn writes(row: u32, column: u32, x: f32) -> f32 { c[row] = x; return x; }";
    let waits = "fn wait() { workgroupBarrier(); } fn waits(row: u32, column: u32, x: f32) -> f32 { wait(); return x; }";
    for (declarations, body, cause) in [
        (
            "",
            "_ = subgroupMatrixMultiply<f32>(Right(), Left());",
            "expected a `subgroup_matrix_left`",
        ),
        (
            "",
            "_ = subgroupMatrixMultiply<f32>(Left(), subgroup_matrix_right<f16, 8, 8>());",
            "has 16 columns, but the right one has 8 rows",
        ),
        ("", "_ = subgroupMatrixMultiply<i32>(Left(), Right());", "cannot be summed in `i32`"),
        ("", "_ = subgroupMatrixLoad<Left, row_major>(&a, 0, 15);", "a line takes 16 elements"),
        ("", "_ = subgroupMatrixLoad<Sum, row_major>(&a, 0, 16);", "an array that can hold `f32`"),
        ("", "_ = subgroupMatrixLoad<f32, row_major>(&a, 0, 16);", "expected a subgroup matrix"),
        ("", "_ = subgroupMatrixLoad<Left>(&a, 0, i == 0, 16);", "must be a constant"),
        ("", "_ = subgroupMatrixLoad<Left, row_major>(&a, i, 16);", "uniform"),
        ("", "if i < 3 { subgroupMatrixStore<row_major>(&c, 0, Sum(), 8); }", "uniform"),
        ("", "subgroupMatrixStore<row_major>(&a, 0, Left(), 16);", "can only be read"),
        ("", "_ = Sum() + Left();", "of the kind and the size"),
        ("", "_ = Sum() < Sum();", "which a matrix cannot hold"),
        ("", "_ = subgroup_matrix_left<f16, 0, 8>();", "from 1 to 1024"),
        ("var<workgroup> kept: array<Sum, 2>;", "", "spread over threads"),
        (writes, "_ = subgroupMatrixMap(writes, Sum());", "can only compute and read"),
        (waits, "_ = subgroupMatrixMap(waits, Sum());", "can only compute and read"),
        (
            "fn short(x: f32) -> f32 { return x; }",
            "_ = subgroupMatrixMap(short, Sum());",
            "a row and a column",
        ),
        ("var<workgroup> odd: workgroup_tile<f16, 24, 8>;", "", "a multiple of 16"),
        ("var<private> own: workgroup_tile<f16, 16, 8>;", "", "a tile lives in `workgroup`"),
        ("", "let copy = tile;", "a tile lives in `workgroup`"),
        ("", "workgroupCopy(&tile, &c, 0, 32);", "an array that can hold `f16`"),
        (
            "diagnostic(off, subgroup_matrix_uniformity);",
            "workgroupCopy(&tile, &a, i, 32);",
            "uniform",
        ),
        ("", "if i == 0 { workgroupCopyWait(); }", "uniform"),
        (
            "",
            "_ = workgroupMatrixMultiplyAccumulate(&tile, &tile, workgroup_matrix<f32, 16, 16>());",
            "has 32 columns",
        ),
        ("", "_ = u8(1) + u8(i);", "compute in `u32`"),
        ("", "_ = abs(bf16(i));", "compute in `f32`"),
        ("", "_ = u8(256);", "does not fit"),
        ("override small: u8 = 1;", "", "cannot be a `u8`"),
        ("", "_ = atomicLoad<release>(&count);", "a load cannot release"),
        ("", "atomicStore<acq_rel>(&count, 1);", "a store cannot acquire"),
    ] {
        let error = parse(declarations, body).expect_err(body).to_string();
        assert!(error.contains(cause), "{body}: {error}");
    }
}

#[test]
fn each_extension_must_be_enabled() {
    for (source, extension) in [
        ("alias M = subgroup_matrix_left<f32, 8, 8>;", "subgroup_matrix"),
        ("fn f() { workgroupCopyCommit(); }", "workgroup_matrix"),
        (
            "enable subgroup_matrix; alias M = subgroup_matrix_left<i8, 8, 8>; alias B = i8;",
            "narrow_types",
        ),
        (
            "var<workgroup> x: atomic<u32>; fn f() { atomicAdd<release>(&x, 1); }",
            "atomic_orderings",
        ),
    ] {
        let error = Module::parse("k.wgsl", source).unwrap_err().to_string();
        assert!(error.contains(&format!("put `enable {extension};`")), "{error}");
    }
}

#[test]
fn unusual_uses_compile_for_every_target() -> Result<()> {
    let store = |sum: &str| format!("subgroupMatrixStore<col_major>(&c, 0, {sum}, 8);");
    let unchecked = "diagnostic(off, chromium.subgroup_matrix_uniformity);";
    let programs = [
        (unchecked, format!("if i % 3 == 0 {{ {} }}", store("subgroupMatrixMultiply<f32>(subgroupMatrixLoad<Left, col_major>(&a, i, i), Right(1))"))),
        ("const TABLE = array<Sum, 100>();", format!("var all = TABLE; all[u32(c[0])] = TABLE[u32(c[1])] + 1; {}", store("all[u32(c[2])]"))),
        ("fn twice(x: array<Sum, 2>) -> array<Sum, 2> { return array(x[1], -x[0]); }", store("twice(twice(array(Sum(1), Sum())))[1]")),
        ("", store("clamp(Sum(subgroupMatrixScalarAdd(subgroup_matrix_result<u8, 8, 8>(300), 7)), 0, c[0])").replace("c[0]", "f32(a[0])")),
        ("override SIDE = 8;", store("subgroupMatrixRowMin<SIDE>(subgroup_matrix_result<f32, 3 * SIDE, SIDE>(2))")),
    ];
    for (declarations, body) in programs {
        let module = parse(declarations, &body)?;
        let targets = [Format::Ptx, Format::SpirV, Format::OpenClC, Format::HipCpp].map(|format| {
            let mut target = Target::new(format, Features::all(), Default::default());
            target.limits.max_shared_bytes = 1 << 16;
            target
        });
        let options = KernelOptions::new();
        for target in targets {
            module.to_code(&target, &["main"], &options)?;
            module.to_code(
                &module.oldest_native_target(target, &["main"], &options)?,
                &["main"],
                &options,
            )?;
        }
    }
    Ok(())
}
