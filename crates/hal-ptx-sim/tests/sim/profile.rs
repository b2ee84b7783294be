//! Profiles of kernels whose counts can be worked out on paper.

use hal_core::{Backends, Device, Grid};
use hal_ptx_sim::{Counts, Line, Profile, SimOptions, take_profiles};

use crate::{module, run};

fn profiler() -> Device {
    Backends::new().with(SimOptions::new().profile()).open("sim").unwrap()
}

fn only_profile(device: &Device) -> Profile {
    device.wait().unwrap();
    let [profile] = take_profiles(device).unwrap().try_into().unwrap();
    profile
}

/// The counts of `line` alone, which one block runs after `setup`.
fn counts_of(threads: u32, setup: &str, line: &str) -> Counts {
    let device = profiler();
    let shared = ".shared .align 1024 .u32 tile[2048]; .shared .b64 gate;";
    let ptx = module(shared, &format!("{setup}\n{line}\n")).replace("sm_100a", "sm_90a");
    run(&device, &ptx, [1, threads], 4096).unwrap();
    only_profile(&device).lines[&Line::Ptx(5)]
}

#[test]
fn a_warp_moves_the_sectors_that_its_lanes_touch() {
    // Each has the bytes between lanes, the access, and then the bytes and the sectors.
    let cases = [
        (4, "ld.global.u32 r, [d];", 128, 4),
        (4, "ld.global.u32 r, [d+4];", 128, 5),
        (8, "ld.u32 r, [d];", 128, 8),
        (128, "ld.global.u32 r, [d];", 128, 32),
        (0, "ld.global.u32 r, [d];", 4, 1),
        (1, "st.global.u8 [d], t;", 32, 1),
        (16, "st.global.v4.u32 [d], {t, t, t, t};", 512, 16),
        (4, "setp.lt.u32 p, t, 9; @p red.global.add.u32 [d], 1;", 36, 2),
        (
            16,
            "mov.u32 s, tile; mad.lo.u32 s, t, 16, s; cp.async.cg.shared.global [s], [d], 16;",
            512,
            16,
        ),
    ];
    for (stride, access, bytes, sectors) in cases {
        let traffic = counts_of(32, &format!("mad.wide.u32 d, t, {stride}, out;"), access).global();
        assert_eq!(
            (traffic.requests.total(), traffic.bytes, traffic.sectors),
            (1, bytes, sectors),
            "{access}"
        );
    }
}

#[test]
fn requests_are_told_apart_by_direction_and_width() {
    let line = "ld.global.u16 r, [d]; ld.global.v2.u32 {r, s}, [d]; st.global.v4.u32 [d], {t, t, t, t}; \
                atom.global.add.u32 r, [d], 1; st.local.u32 [own], t;";
    let counts = counts_of(64, ".local .u32 own; mad.wide.u32 d, t, 16, out;", line);
    let loads = counts.global_loads.requests;
    assert_eq!((loads.narrow, loads.double, loads.total()), (2, 2, 4));
    assert_eq!(
        (counts.global_stores.requests.quad, counts.global_stores.used_share()),
        (2, Some(1.0))
    );
    assert_eq!(
        (counts.global_atomics.requests.word, counts.global_atomics.used_share()),
        (2, Some(0.25))
    );
    assert_eq!(counts.local_requests, 2);
}

#[test]
fn a_bulk_copy_is_one_request() {
    let setup = "mbarrier.init.shared.b64 [gate], 1;";
    let copy = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [out+16], 1024, [gate];";
    let counts = counts_of(1, setup, copy);
    let loads = counts.global_loads;
    assert_eq!((loads.requests.bulk, loads.bytes, loads.sectors), (1, 1024, 33));
    assert_eq!(counts.shared.requests.bulk, 1);
}

#[test]
fn lanes_conflict_on_different_words_of_one_bank() {
    let word = "ld.shared.u32 r, [s];";
    let matrices = "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {r, b, x, y}, [s];";
    let cases = [
        (4, word, 0),
        (0, word, 0),
        (8, word, 1),
        (128, word, 31),
        (132, word, 0),
        (1, "st.shared.u8 [s], t;", 0),
        // A wide access is served half or a quarter of a warp at a time.
        (8, "ld.shared.u64 d, [s];", 0),
        (16, "ld.shared.v4.u32 {r, b, x, y}, [s];", 0),
        (32, "ld.shared.v4.u32 {r, b, x, y}, [s];", 4),
        (128, matrices, 28),
        (144, matrices, 0),
    ];
    for (stride, access, conflicts) in cases {
        let setup = format!(".reg .b32 x, y; mov.u32 s, tile; mad.lo.u32 s, t, {stride}, s;");
        let shared = counts_of(32, &setup, access).shared;
        assert_eq!(
            (shared.requests.total(), shared.bank_conflicts),
            (1, conflicts),
            "{stride}: {access}"
        );
    }
}

#[test]
fn only_a_branch_that_splits_a_warp_diverges() {
    let line = "@p bra end; add.u32 r, t, 1; add.u32 r, r, 1; end: bar.sync 0;";
    for (limit, splits, diverged, instructions) in [(32, 0, 0, 6), (40, 1, 2, 6), (8, 1, 2, 8)] {
        let counts = counts_of(64, &format!("setp.lt.u32 p, t, {limit};"), line);
        let found = (counts.divergent_branches, counts.divergent_instructions, counts.instructions);
        assert_eq!(found, (splits, diverged, instructions), "{limit}");
        assert_eq!((counts.barriers, counts.integer_operations), (2, 2 * (64 - limit)));
    }
}

#[test]
fn operations_are_counted_on_matrix_units_and_off_them() {
    let setup = ".reg .f32 x<4>; mov.u64 e, tile; bfe.u64 e, e, 4, 14;";
    let cases = [
        ("fma.rn.f32 x0, x0, x0, x0; mul.f32 x1, x0, x0;", 0, 3 * 128),
        ("fma.rn.f16x2 r, t, t, t;", 0, 4 * 128),
        (
            "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {x0, x1, x2, x3}, {t, t, t, t}, {t, t}, {x0, x1, x2, x3};",
            4 * 2 * 16 * 8 * 16,
            0,
        ),
        (
            "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {x0, x1, x2, x3}, e, e, 0, 1, 1, 0, 0;",
            2 * 64 * 8 * 16,
            0,
        ),
    ];
    for (line, matrix, float) in cases {
        let counts = counts_of(128, setup, line);
        assert_eq!((counts.matrix_operations, counts.float_operations), (matrix, float), "{line}");
    }
}

#[test]
fn wgsl_is_counted_by_its_own_lines_and_launches_add_up() {
    let source = "@group(0) @binding(0) var<storage, read_write> x: array<f32>;
        var<workgroup> tile: array<f32, 1024>;
        @compute @workgroup_size(32) fn main(@builtin(local_invocation_index) t: u32) {
            tile[32 * t] = x[t];
            workgroupBarrier();
            x[2 * t] = tile[t] * 3;
        }";
    let device = profiler();
    let kernel = hal_wgsl::compile(&device, source).unwrap().kernel("main").unwrap();
    let x = device.zeros::<f32>(64).unwrap();
    for _ in 0..2 {
        device.queue().launch(&kernel, Grid::groups(1), &x).unwrap();
    }
    let profile = only_profile(&device);
    let line = |number| {
        let is_it = |line: &Line| matches!(line, Line::Source(source) if source.line == number);
        *profile.lines.iter().find(|(line, _)| is_it(line)).unwrap().1
    };
    assert_eq!((&*profile.kernel, profile.launches), ("main", 2));
    assert_eq!((line(4).global_loads.sectors, line(4).shared.bank_conflicts), (2 * 4, 2 * 31));
    assert_eq!(line(5).barriers, 2);
    assert_eq!((line(6).global_stores.sectors, line(6).float_operations), (2 * 8, 2 * 32));
    assert_eq!(profile.total.global().bytes, 2 * 256);
    assert_eq!(take_profiles(&device).unwrap(), []);
}
