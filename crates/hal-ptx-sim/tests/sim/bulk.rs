//! Bulk copies and tensor maps.

use hal_core::{AccessMode, Arg, Device, ErrorKind, Grid, Result, TensorElement, TensorMapDesc};

use crate::{both, launch, load, module, open, rules, run};

const SHARED: &str = ".shared .align 1024 .u32 tile[256]; .shared .b64 gate;";
const INITIALISE: &str = "mbarrier.init.shared.b64 [gate], 1; fence.proxy.async;";
const WAIT: &str = "wait: mbarrier.try_wait.parity.shared.b64 q, [gate], 0; @!q bra wait;";

/// Runs one thread on a buffer that starts as `words`, and gives what it ends as.
fn run_on(device: &Device, body: &str, words: &[u32]) -> Result<Vec<u32>> {
    let buffer = device.upload(words)?;
    launch(&load(device, &module(SHARED, body), "k")?, Grid::threads(1), &buffer)?;
    device.queue().read(&buffer)
}

#[test]
fn a_copy_to_shared_memory_lands_at_its_wait_and_no_sooner() {
    let body = |wait: &str| {
        format!(
            "st.shared.u32 [tile+4], 99; {INITIALISE}
             mbarrier.arrive.expect_tx.shared.b64 e, [gate], 16;
             cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [out], 16, [gate];
             {wait} ld.shared.u32 r, [tile+4]; st.u32 [out+16], r;"
        )
    };
    let words = [1, 2, 3, 4, 0];
    for device in both() {
        assert_eq!(run_on(&device, &body(WAIT), &words).unwrap()[4], 2);
    }
    assert_eq!(run_on(&open(false), &body(""), &words).unwrap()[4], 99);
    let sanitizer = open(true);
    run_on(&sanitizer, &body(""), &words).unwrap_err();
    assert_eq!(rules(&sanitizer), ["async-copy"]);
}

#[test]
fn a_copy_to_global_memory_stores_or_reduces() {
    let one = 1f32.to_bits();
    let cases = [
        ("cp.async.bulk", "", [7, 7, one, 0x3c00_4000]),
        ("cp.reduce.async.bulk", ".add.u32", [12, 6, 2 * one, 0x7800_7c00]),
        ("cp.reduce.async.bulk", ".min.s32", [5, !0, one, 0x3c00_3c00]),
        ("cp.reduce.async.bulk", ".max.u32", [7, !0, one, 0x3c00_4000]),
        ("cp.reduce.async.bulk", ".xor.b64", [2, !7, 0, 0x7c00]),
    ];
    for (copy, operation, expected) in cases {
        let body = format!(
            "st.shared.v4.u32 [tile], {{7, 7, {one}, 0x3c004000}}; fence.proxy.async;
             {copy}.global.shared::cta.bulk_group{operation} [out], [tile], 16;
             cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
        );
        for device in both() {
            let result = run_on(&device, &body, &[5, !0, one, 0x3c00_3c00]);
            assert_eq!(result.unwrap(), expected, "{operation}");
        }
    }
}

#[test]
fn a_copy_that_breaks_the_rules_of_its_size_is_an_error() {
    let cases = [
        ("[out], [tile], 32", "out-of-bounds"),
        ("[out], [tile+4], 16", "misaligned"),
        ("[out], [tile], r", "misaligned"),
    ];
    for (operands, rule) in cases {
        let body = format!("mov.u32 r, 8; cp.async.bulk.global.shared::cta.bulk_group {operands};");
        let device = open(false);
        run(&device, &module(SHARED, &body), [1, 1], 4).unwrap_err();
        assert_eq!(rules(&device), [rule], "{operands}");
    }
}

/// Copies a box of a tensor whose elements count from 1, and gives the `words` that arrive.
fn box_at(device: &Device, desc: &TensorMapDesc, corner: &[i32], words: usize) -> Result<Vec<u32>> {
    let coordinates: Vec<_> = corner.iter().rev().map(i32::to_string).collect();
    let ptx = format!(
        ".version 8.0 .target sm_90 .address_size 64 {SHARED}
         .entry k(.param .align 64 .b8 map[128], .param .u64 data) {{
             .reg .pred q; .reg .b64 at, out, e; ld.param.u64 out, [data];
             mov.u64 at, map; cvta.param.u64 at, at; {INITIALISE}
             mbarrier.arrive.expect_tx.shared.b64 e, [gate], {bytes};
             cp.async.bulk.tensor.{rank}d.shared::cluster.global.mbarrier::complete_tx::bytes
                 [tile], [at, {{{coordinates}}}], [gate];
             {WAIT}
             cp.async.bulk.global.shared::cta.bulk_group [out], [tile], {bytes};
             cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
         }}",
        bytes = 4 * words,
        rank = corner.len(),
        coordinates = coordinates.join(", "),
    );
    let tensor = device.upload(&(1..=512).collect::<Vec<u32>>())?;
    let out = device.zeros::<u32>(words)?;
    let map = tensor.tensor_map(desc)?;
    let args = [Arg::value(&map), Arg::buffer(&out), Arg::reached(&tensor, AccessMode::Read)];
    launch(&load(device, &ptx, "k")?, Grid::threads(1), &args[..])?;
    device.queue().read(&out)
}

#[test]
fn a_tensor_copy_takes_its_box_and_fills_what_is_outside() {
    let of = |axes: &[(u32, u32)]| TensorMapDesc::new(TensorElement::U32, axes);
    let mut every_other_row = of(&[(8, 4), (4, 4)]);
    every_other_row.axes[0].step = 2;
    let mut padded = of(&[(8, 2), (3, 4)]);
    padded.axes[0].stride_bytes = 32;
    // Rows 4 to 7 of a swizzle of 32 bytes have their two halves swapped.
    let swizzled: Vec<_> = (0..64).map(|at| 1 + if at < 32 { at } else { at ^ 4 }).collect();
    let cases = [
        (of(&[(6, 4)]), &[4][..], &[5, 6, 0, 0][..]),
        (of(&[(4, 2), (8, 4)]), &[-1, 4], &[0, 0, 0, 0, 5, 6, 7, 8]),
        (of(&[(3, 2), (2, 1), (4, 4)]), &[1, 1, 0], &[13, 14, 15, 16, 21, 22, 23, 24]),
        (of(&[(2, 1), (2, 1), (2, 1), (2, 1), (4, 4)]), &[1, 0, 1, 0, 0], &[41, 42, 43, 44]),
        (every_other_row, &[1, 0], &[5, 6, 7, 8, 13, 14, 15, 16]),
        (padded, &[0, 0], &[1, 2, 3, 0, 9, 10, 11, 0]),
        (of(&[(8, 8), (8, 8)]).swizzle(32), &[0, 0], &swizzled),
    ];
    for (desc, corner, expected) in cases {
        for device in both() {
            assert_eq!(
                box_at(&device, &desc, corner, expected.len()).unwrap(),
                expected,
                "{desc:?}"
            );
        }
    }

    let mut floats = TensorMapDesc::new(TensorElement::F32, &[(3, 4)]);
    floats.fills_with_nan = true;
    let words = box_at(&open(false), &floats, &[0], 4).unwrap();
    assert!(words[..3] == [1, 2, 3] && f32::from_bits(words[3]).is_nan(), "{words:?}");
}

#[test]
fn a_map_that_a_gpu_would_refuse_is_refused() {
    let of = |axes: &[(u32, u32)]| TensorMapDesc::new(TensorElement::U32, axes);
    let cases = [
        (of(&[]), "1 to 5 axes"),
        (of(&[(0, 4)]), "no elements"),
        (of(&[(512, 260)]), "1 to 256"),
        (of(&[(8, 3)]), "rows have 12 bytes"),
        (of(&[(8, 1), (5, 4)]), "stride of 20 bytes"),
        (of(&[(16, 16)]).swizzle(32), "wider than its swizzle"),
        (of(&[(513, 4)]), "spans 2052 bytes"),
    ];
    let tensor = open(false).zeros::<u32>(512).unwrap();
    for (desc, cause) in cases {
        let error = tensor.tensor_map(&desc).unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidArgument && error.to_string().contains(cause),
            "{error}"
        );
    }
}
