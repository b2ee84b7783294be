//! What the front end says of a source that is wrong.

#![allow(clippy::unwrap_used)]

use hal_core::ErrorKind::InvalidProgram;
use hal_wgsl::Module;

fn complaint(source: &str) -> String {
    let error = Module::parse("k.wgsl", source).unwrap_err();
    assert_eq!(error.kind(), InvalidProgram, "{error}");
    error.to_string()
}

#[test]
fn all_the_type_errors_of_a_file_are_shown() {
    insta::assert_snapshot!(complaint(
        "struct Particle { position: vec3f, mass: f32 }
@group(0) @binding(0) var<storage> particles: array<Particle>;
fn weigh(index: u32) -> f32 { return particles[index].mas; }
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) thread: u32) {
    let scaled = thread * 0.5;
    let size: vec2u = vec2f(1, 2);
    particles[0].mass = weigh(thraed);
    let longest = lenght(particles[0].position) + weigh(-1i);
}"
    ));
}

#[test]
fn the_parser_goes_on_after_an_error() {
    insta::assert_snapshot!(complaint(
        "fn a() {\n    let x = 1\n    let y = 2;\n}\nfn b( { }\nconst filter = 3;\n"
    ));
}

#[test]
fn a_barrier_comes_with_the_chain_that_makes_it_not_uniform() {
    insta::assert_snapshot!(complaint(
        "fn sync() { workgroupBarrier(); }
fn step(count: u32) {
    if count > 0 { sync(); }
}
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) thread: u32) {
    var half = 0u;
    half = thread / 2;
    step(half);
}"
    ));
}

#[test]
fn what_the_standard_refuses_is_refused() {
    let table = [
        ("const x = acosh(-2207528.25f);", "not a number"),
        ("enable f16; const x = length(vec2(300h));", "infinite in f16"),
        ("const x = pack2x16float(vec2(65505.0));", "range of f16"),
        ("enable f16; const x = normalize(vec2(1e-5h));", "too short"),
        ("const x = 1 / 0;", "divides by zero"),
        ("const x: u32 = -1;", "does not fit in `u32`"),
        ("const x = 1e38f * 10;", "infinite"),
        ("const x = array(1, 2)[2];", "outside"),
        ("const_assert 1 > 2;", "false"),
        ("fn f() { f(); }", "itself"),
        (
            "fn f(a: ptr<function, u32>, b: ptr<function, u32>) { *a = *b; } fn g() { var x = 0u; f(&x, &x); }",
            "two names",
        ),
        ("override N = 2; fn f() { var a: array<u32, N>; }", "override_sized_arrays"),
        ("fn f() { debugPrintf(\"x\"); }", "debug_printf"),
        ("enable debug_printf; fn f() { debugPrintf(\"%d\", 1.5); }", "integer"),
        ("enable debug_printf; fn f() { debugPrintf(\"%s\", 1); }", "no conversion"),
        ("enable debug_printf; fn f() { debugPrintf(\"%d %d\", 1); }", "more conversions"),
    ];
    for (source, cause) in table {
        let complaint = complaint(source);
        assert!(complaint.contains(cause), "{complaint}");
    }
}

#[test]
fn what_the_standard_allows_is_accepted() {
    let sources = [
        "@diagnostic(off, derivative_uniformity) fn f() { @diagnostic(info, a.b) { } }",
        "override TILE = 0u; override IS_TILED = TILE != 0 && 64 / TILE > 2;",
        "const_assert all(refract(vec2(3e38f, 0), vec2(0f, 8), 10) == vec2f());",
        "fn f(a: ptr<function, u32>, b: ptr<function, u32>) { *a = 1; } fn g() { var x = 0u; f(&x, &x); }",
        "const x = false && 1 / 0 == 1;",
        "fn f() -> u32 { let zero = 0u; return 9 / zero; }",
        "const_assert determinant(mat2x2(4, 1, 2, 4)) == 14 && mix(10, 20, 0.5) == 15;",
        "const_assert transpose(mat2x2(1, 2, 3, 4))[0].y == 3 && vec3u()[1] == 0;",
        "const_assert frexp(12.0).exp == 4 && modf(6.25).whole == 6 && ldexp(3, 4) == 48;",
        "const_assert bitcast<u32>(1.5f) == 0x3fc00000 && unpack4xU8(pack4xU8(vec4u(1, 2, 3, 4))).w == 4;",
        "const_assert quantizeToF16(1030.4) == 1030 && smoothstep(0, 2, 1) == 0.5;",
    ];
    for source in sources {
        assert!(Module::parse("k.wgsl", source).unwrap().warnings().is_empty(), "{source}");
    }
}
