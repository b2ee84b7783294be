//! Which bounds checks and which zeros the translation leaves out. `random_wgsl` runs the results.

#![allow(clippy::unwrap_used)]

use hal_core::{ComputeLimits, Features, Format, KernelOptions, Target};
use hal_wgsl::Module;

/// The OpenCL C of a kernel with `t` the thread, `n` any number, and arrays `x`, `tile` and `out`.
fn opencl(body: &str) -> String {
    let source = format!(
        "@group(0) @binding(0) var<storage> x: array<u32>;
         @group(0) @binding(1) var<storage, read_write> out: u32;
         var<immediate> n: u32;
         var<workgroup> tile: array<u32, 64>;
         fn at(i: u32) -> u32 {{ return tile[i]; }}
         @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) t: u32) {{ {body} }}"
    );
    let target = Target::new(Format::OpenClC, Features::all(), ComputeLimits::default());
    let code = Module::parse("k.wgsl", &source).unwrap().to_code(
        &target,
        &["main"],
        &KernelOptions::new(),
    );
    code.unwrap().text().unwrap().to_owned()
}

/// How many reads of `x` and `tile` have a check, and how many have none.
fn reads(body: &str) -> (usize, usize) {
    let code = opencl(body);
    let count =
        |prefix: &str| ["x_[", "tile_["].map(|it| code.matches(&format!("{prefix}{it}")).count());
    let [checked, plain] = [count("? "), count("+ ")].map(|counts| counts.iter().sum());
    (checked, plain)
}

#[test]
fn a_check_goes_only_where_the_code_shows_it_to_hold() {
    let table = [
        ("out += tile[t];", false),
        ("out += tile[t + 1];", true),
        ("out += tile[n & 63];", false),
        ("out += tile[n % 65];", true),
        ("out += at(63 - t);", false),
        ("if t > 0 { out += tile[t - 1]; }", false),
        ("if t >= n { out += tile[t - n]; }", false),
        ("if t <= n { out += tile[t - n]; }", true),
        ("if n < 64 && t != 3 { out += tile[n]; }", false),
        ("if n < 64 || t != 3 { out += tile[n]; }", true),
        ("if i32(n) < 64 { out += tile[i32(n)]; }", true),
        ("if i32(n) < 64 && i32(n) >= 0 { out += tile[i32(n)]; }", false),
        ("if t >= arrayLength(&x) { return; } out += x[t];", false),
        ("if t > arrayLength(&x) { return; } out += x[t];", true),
        ("if t < min(n, arrayLength(&x)) { out += x[t]; }", false),
        ("var i = n; if i < 64 { i++; out += tile[i]; }", true),
        ("var i = t; if n == 0 { i = 64; } out += tile[i];", true),
        ("if out < 64 { out += tile[out]; }", true),
        ("for (var i = t; i < arrayLength(&x); i += n) { out += x[i]; }", false),
        ("for (var i = 0; i < i32(arrayLength(&x)); i++) { out += x[i]; }", false),
        ("for (var i = i32(t); i >= 0; i--) { out += tile[i]; }", false),
        ("for (var i = i32(t); i < 64; i -= i32(n)) { out += tile[i]; }", true),
        ("var i = n; while i >= 64 { i -= 64; } out += tile[i];", true),
    ];
    for (body, is_checked) in table {
        assert_eq!(
            reads(body),
            if is_checked { (1, 0) } else { (0, 1) },
            "{body}\n{}",
            opencl(body)
        );
    }
}

#[test]
fn a_loop_gets_a_copy_without_checks_where_its_indices_have_a_ceiling() {
    let table = [
        ("for (var i = t; i < n; i += 64) { out += x[i]; }", true),
        ("for (var i = 0u; i < n; i++) { out += x[i * n + t]; }", true),
        ("for (var i = 1; i < i32(n); i++) { out += tile[i - 1]; }", true),
        ("for (var i = 0u; i < n; i++) { out += x[out]; }", false),
        ("for (var i = 0u; i < n; i++) { out += x[i - 1]; }", false),
        (
            "let f = f32(n); for (var i = 0u; i < n; i++) { out += x[bitcast<u32>(f * f + f)]; }",
            false,
        ),
        ("for (var i = 0u; i < n; i++) { out += x[i]; workgroupBarrier(); }", false),
    ];
    for (body, is_hoisted) in table {
        assert_eq!(reads(body), (1, usize::from(is_hoisted)), "{body}\n{}", opencl(body));
    }
}

#[test]
fn workgroup_memory_is_cleared_unless_all_of_it_is_replaced_before_any_read() {
    let table = [
        ("tile[t] = n; workgroupBarrier(); out = tile[63 - t];", false),
        ("tile[t] = n; out = tile[63 - t]; workgroupBarrier();", true),
        ("tile[t] = n; out = at(n); workgroupBarrier();", true),
        ("tile[t] += n; workgroupBarrier(); out = tile[0];", true),
        ("tile[t / 2] = n; workgroupBarrier(); out = tile[t];", true),
        ("if t < n { tile[t] = n; } workgroupBarrier(); out = tile[t];", true),
        ("tile[t] = n; out = tile[0];", true),
    ];
    for (body, is_cleared) in table {
        assert_eq!(opencl(body).contains("] = 0u;"), is_cleared, "{body}\n{}", opencl(body));
    }
}
