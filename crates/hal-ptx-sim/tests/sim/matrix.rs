//! Matrix instructions. `cargo xtask producers` judges the layouts of `mma` and `wgmma` by others' code.

use hal_core::Grid;
use half::{bf16, f16};

use crate::{both, launch, load, module, open, rules, run};

#[test]
fn matrices_of_halves_move_as_the_isa_draws_them() {
    // Each lane has two neighbours of a row. Each element is 256 times its row, plus its column.
    let fill = "shr.u32 r, t, 2; and.b32 s, t, 3; mul.lo.u32 s, s, 0x20002;
                mad.lo.u32 r, r, 0x1000100, s; add.u32 r, r, 0x10000;
                mov.u32 s, tile; mad.lo.u32 own, t, 4, s; mad.lo.u32 row, t, 16, s;";
    let cases = [
        ("movmatrix.sync.aligned.m8n8.trans.b16 r, r;", true),
        (
            "st.shared.u32 [own], r; bar.sync 0; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {r}, [row];",
            false,
        ),
        (
            "st.shared.u32 [own], r; bar.sync 0; ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {r}, [row];",
            true,
        ),
        (
            "stmatrix.sync.aligned.m8n8.x1.shared.b16 [row], {r}; bar.sync 0; ld.shared.u32 r, [own];",
            false,
        ),
        (
            "stmatrix.sync.aligned.m8n8.x1.trans.shared.b16 [row], {r}; bar.sync 0; ld.shared.u32 r, [own];",
            true,
        ),
    ];
    for (movement, transposes) in cases {
        let element =
            |row, column| if transposes { 256 * column + row } else { 256 * row + column };
        let word =
            |lane: u32| element(lane / 4, lane % 4 * 2) | element(lane / 4, lane % 4 * 2 + 1) << 16;
        let body = format!(
            ".reg .b32 own, row; {fill} {movement} mad.wide.u32 d, t, 4, out; st.u32 [d], r;"
        );
        for device in both() {
            let words =
                run(&device, &module(".shared .align 16 .b8 tile[128];", &body), [1, 32], 32);
            assert_eq!(words.unwrap(), (0..32).map(word).collect::<Vec<_>>(), "{movement}");
        }
    }
}

/// The little-endian bits of a small integer as a PTX type, and how many there are.
fn encode(ty: &str, value: i32) -> (u64, usize) {
    match ty {
        "f16" => (f16::from_f32(value as f32).to_bits().into(), 16),
        "bf16" => (bf16::from_f32(value as f32).to_bits().into(), 16),
        "f32" | "tf32" => ((value as f32).to_bits().into(), 32),
        "f64" => (f64::from(value).to_bits(), 64),
        "s32" => (value as u64, 32),
        "s8" | "u8" => (value as u64, 8),
        "s4" | "u4" => (value as u64, 4),
        _ => panic!("{ty}"),
    }
}

/// Stores a matrix with `stride` elements from each row, or each column, to the next.
fn store(ty: &str, matrix: &[Vec<i32>], layout: &str, stride: usize) -> Vec<u8> {
    let mut bytes = vec![0; stride * stride * 8];
    for (row, values) in matrix.iter().enumerate() {
        for (column, &value) in values.iter().enumerate() {
            let (bits, width) = encode(ty, value);
            let index = if layout == "row" { row * stride + column } else { column * stride + row };
            for bit in (0..width).filter(|bit| bits >> bit & 1 != 0) {
                bytes[(index * width + bit) / 8] |= 1 << ((index * width + bit) % 8);
            }
        }
    }
    bytes
}

#[test]
fn wmma_multiplies_each_shape_type_and_layout() {
    const STRIDE: usize = 64;
    // Each has a shape, the factors' type, the sum's type, and the registers of the three fragments.
    let cases = [
        ([16, 16, 16], "f16", "f16", [8, 8, 4]),
        ([16, 16, 16], "f16", "f32", [8, 8, 8]),
        ([32, 8, 16], "f16", "f32", [8, 8, 8]),
        ([8, 32, 16], "f16", "f16", [8, 8, 4]),
        ([16, 16, 16], "bf16", "f32", [4, 4, 8]),
        ([32, 8, 16], "bf16", "f32", [8, 2, 8]),
        ([8, 32, 16], "bf16", "f32", [2, 8, 8]),
        ([16, 16, 8], "tf32", "f32", [4, 4, 8]),
        ([8, 8, 4], "f64", "f64", [1, 1, 2]),
        ([16, 16, 16], "s8", "s32", [2, 2, 8]),
        ([32, 8, 16], "u8", "s32", [4, 1, 8]),
        ([8, 32, 16], "s8", "s32", [1, 4, 8]),
        ([8, 8, 32], "s4", "s32", [1, 1, 2]),
        ([8, 8, 32], "u4", "s32", [1, 1, 2]),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for ([m, n, k], factor, sum, registers) in cases {
        let mut matrix = |rows, columns| {
            let range = if factor.starts_with('u') { 0..16 } else { -8..8 };
            let row = |_| (0..columns).map(|_| random.i32(range.clone())).collect();
            (0..rows).map(row).collect::<Vec<Vec<_>>>()
        };
        let a = matrix(m, k);
        let b = matrix(k, n);
        let c = matrix(m, n);
        let element = |row: usize, column: usize| {
            c[row][column] + (0..k).map(|inner| a[row][inner] * b[inner][column]).sum::<i32>()
        };
        let d: Vec<Vec<_>> =
            (0..m).map(|row| (0..n).map(|column| element(row, column)).collect()).collect();

        let [x, y, z] = [0, 1, 2].map(|which| {
            let names = (0..registers[which]).map(|index| format!("f{}", 8 * which + index));
            format!("{{{}}}", names.collect::<Vec<_>>().join(", "))
        });
        let shape = format!("m{m}n{n}k{k}");
        let types = if factor == "f16" {
            format!("{sum}.{sum}")
        } else {
            format!("{sum}.{factor}.{factor}.{sum}")
        };
        let register = if factor == "f64" { "f64" } else { "b32" };
        let layouts = [["row", "col", "row", "col"], ["col", "row", "col", "row"]];
        // Factors of 4 bits have only the first layout.
        for [la, lb, lc, ld] in &layouts[..if k == 32 { 1 } else { 2 }] {
            let ptx = format!(
                ".version 8.0 .target sm_80 .address_size 64
                 .entry k(.param .u64 a, .param .u64 b, .param .u64 c, .param .u64 d) {{
                     .reg .{register} f<24>; .reg .u64 at;
                     ld.param.u64 at, [a]; wmma.load.a.sync.aligned.{la}.{shape}.{factor} {x}, [at], {STRIDE};
                     ld.param.u64 at, [b]; wmma.load.b.sync.aligned.{lb}.{shape}.{factor} {y}, [at], {STRIDE};
                     ld.param.u64 at, [c]; wmma.load.c.sync.aligned.{lc}.{shape}.{sum} {z}, [at], {STRIDE};
                     wmma.mma.sync.aligned.{la}.{lb}.{shape}.{types} {z}, {x}, {y}, {z};
                     ld.param.u64 at, [d]; wmma.store.d.sync.aligned.{ld}.{shape}.{sum} [at], {z}, {STRIDE};
                 }}"
            );
            for device in both() {
                let inputs = [(factor, &a, la), (factor, &b, lb), (sum, &c, lc)];
                let [a, b, c] = inputs.map(|(ty, matrix, layout)| {
                    device.upload(&store(ty, matrix, layout, STRIDE)).unwrap()
                });
                let result = device.zeros::<u8>(a.len()).unwrap();
                let kernel = load(&device, &ptx, "k").unwrap();
                launch(&kernel, Grid::groups(1).block(32), (&a, &b, &c, &result)).unwrap();
                let result = device.queue().read(&result).unwrap();
                assert!(result == store(sum, &d, ld, STRIDE), "{shape} {types} {la}");
            }
        }
    }
}

#[test]
fn an_integer_sum_wraps_unless_it_saturates() {
    for (option, sum) in [("", 0x8000_000f), (".satfinite", 0x7fff_ffff)] {
        let body = format!(
            "mov.b32 r, 0x7fffffff; mov.b32 s, 0x01010101;
             mma.sync.aligned.m8n8k16.row.col{option}.s32.s8.s8.s32 {{r, b}}, {{s}}, {{s}}, {{r, r}};
             st.u32 [out], b;"
        );
        assert_eq!(run(&open(false), &module("", &body), [1, 32], 1).unwrap(), [sum]);
    }
}

#[test]
fn an_undefined_factor_makes_the_product_undefined() {
    let device = open(true);
    let body = "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {r, b}, {s}, {t}, {t, t};
                mad.wide.u32 d, t, 4, out; st.u32 [d], r;";
    run(&device, &module("", body), [1, 32], 32).unwrap_err();
    assert_eq!(rules(&device), ["uninit-register"]);
}
