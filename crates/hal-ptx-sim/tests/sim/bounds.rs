//! The sanitizer's warnings about WGSL's indices.

use hal_core::{Backends, Device, ErrorKind, Grid, Result};
use hal_ptx_sim::{Severity, SimOptions, findings};

use crate::open;

/// Runs `body` on line 4, where `x` has 10 elements, `i` is the thread, and a block has 8 threads.
fn run(device: &Device, body: &str, grid: Grid) -> Result<Vec<u32>> {
    let source = format!(
        "@group(0) @binding(0) var<storage, read_write> x: array<u32>; var<workgroup> counts: array<atomic<u32>, 4>;
         fn first(row: ptr<function, vec2u>) -> u32 {{ return row[0]; }}
         @compute @workgroup_size(8) fn main(@builtin(global_invocation_index) i: u32) {{
             _ = &x; {body}
         }}"
    );
    let kernel = hal_wgsl::Module::parse("é.wgsl", &source)?.program(device).kernel("main")?;
    let x = device.zeros::<u32>(10)?;
    device.queue().launch(&kernel, grid, &x)?;
    device.queue().read(&x)
}

fn warnings(body: &str, grid: Grid) -> Vec<String> {
    let device = open(true);
    // The results are the usual ones, and a second launch repeats no warning.
    for _ in 0..2 {
        assert_eq!(run(&device, body, grid).unwrap(), run(&open(false), body, grid).unwrap());
    }
    let found = findings(&device).unwrap();
    assert!(
        found
            .iter()
            .all(|it| it.severity == Severity::Warning && it.class.rule() == "out-of-bounds")
    );
    found.into_iter().map(|it| it.message).collect()
}

#[test]
fn a_warning_has_the_line_the_index_and_the_length() {
    let table = [
        (
            "x[i + 1] = 1;",
            "thread 1 of block 1 writes `x[i + 1]` at é.wgsl:4",
            "10 and the length 10",
        ),
        ("x[i + 1] += 1;", "thread 1 of block 1 reads `x[i + 1]`", "10 and the length 10"),
        ("x[i32(i) - 1] = 1;", "thread 0 of block 0 writes", "4294967295 (-1) and the length 10"),
        (
            "atomicAdd(&counts[i], 1);",
            "thread 4 of block 0 evaluates `atomicAdd(",
            "4 and the length 4",
        ),
        ("x[i] = vec3(1u, 2, 3)[i];", "thread 3 of block 0 evaluates `vec3(", "3 and the length 3"),
        (
            "var m: array<vec2u, 9>; x[i] = first(&m[i]);",
            "thread 1 of block 1 reads `row[0]` at é.wgsl:2",
            "9 and the length 9",
        ),
        (
            "var m: array<array<u32, 5>, 20>; x[i] = m[i][i];",
            "thread 5 of block 0 reads `m[i][i]`",
            "5 and the length 5",
        ),
        (
            "var m: array<array<u32, 20>, 5>; x[i] = m[i][i];",
            "thread 5 of block 0 reads `m[i][i]`",
            "5 and the length 5",
        ),
    ];
    for (body, start, end) in table {
        let found = warnings(body, Grid::threads(10));
        assert!(
            matches!(&found[..], [only] if only.starts_with(start) && only.ends_with(end)),
            "{body}: {found:?}"
        );
    }
}

#[test]
fn only_threads_that_were_asked_for_and_real_accesses_count() {
    assert_eq!(warnings("x[i] = 1;", Grid::threads(10)), [""; 0]);
    assert_eq!(warnings("x[i] = 1;", Grid::threads(11)).len(), 1);
    assert_eq!(warnings("x[i] = 1;", Grid::groups(2)).len(), 1);
    assert_eq!(warnings("let p = &x[i]; if i < 10 { *p = 1; }", Grid::groups(2)), [""; 0]);
}

#[test]
fn a_strict_sanitizer_fails_the_launch() {
    let device = Backends::new().with(SimOptions::new().strict()).open("sim").unwrap();
    run(&device, "x[i] = 1;", Grid::threads(10)).unwrap();
    let error = run(&device, "x[i] = 1;", Grid::threads(11)).unwrap_err();
    assert!(
        error.kind() == ErrorKind::DeviceLost && error.to_string().contains("out-of-bounds"),
        "{error}"
    );
    assert_eq!(findings(&device).unwrap()[0].severity, Severity::Error);
}
