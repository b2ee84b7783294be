//! What the sanitizer finds, and what it lets be.

use hal_core::{Grid, MemoryDomain};
use hal_ptx::{PtxAnalyzer, PtxOptions};
use hal_ptx_ir::{Category, PtxBugClass};

use crate::{fixture, launch, load, module, open, rules, run};

/// The rules that a kernel of the form `(const float* in, float* out, int n)` breaks.
fn broken(ptx: &str, name: &str, block: &str, n: i32) -> Vec<&'static str> {
    let (device, mut random) = (open(true), fastrand::Rng::with_seed(1));
    let block: Vec<u32> = block.split(',').map(|size| size.parse().unwrap()).collect();
    // Read as integers, the low bits of any 128 in a row are a permutation.
    let mut number =
        |index: u32| (200.0 * random.f32() - 100.0).to_bits() & !127 | (index * 37 % 128);
    let input: Vec<_> = (0..1 << 16).map(&mut number).collect();
    let (input, output) = (device.upload(&input).unwrap(), device.zeros::<f32>(1 << 14).unwrap());
    let grid = Grid::groups(1).block([block[0], block[1], block[2]]).shared_bytes(8192);
    launch(&load(&device, ptx, name).unwrap(), grid, (&input, &output, n)).unwrap();
    let (result, rules) = (device.wait(), rules(&device));
    assert_eq!(result.is_ok(), rules.is_empty(), "{name}: {result:?}");
    rules
}

fn is_bug(rule: &str) -> bool {
    rule.parse::<PtxBugClass>().unwrap().category() == Category::Bug
}

#[test]
fn every_correctness_label_is_right() {
    for row in fixture("labelled/labels.tsv").lines().skip(1) {
        let [file, rule, expected, block, n, ..] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let found =
            broken(&fixture(&format!("labelled/{file}")), &file[..4], block, n.parse().unwrap());
        assert_eq!(
            found.first().copied(),
            (expected == "finding" && is_bug(rule)).then_some(rule),
            "{row}"
        );
    }
}

#[test]
fn each_faulty_twin_is_caught_and_each_mended_one_is_clean() {
    let [source, faulty, mended] =
        ["twins.cu", "faulty.ptx", "mended.ptx"].map(|file| fixture(&format!("twins/{file}")));
    let (lines, mut wrong) = (source.lines().collect::<Vec<_>>(), Vec::new());
    for pair in lines.windows(2) {
        let Some((name, _)) = pair[1].strip_prefix("KERNEL(").and_then(|rest| rest.split_once(','))
        else {
            continue;
        };
        let (rule, block) = pair[0][3..].split_once(' ').unwrap();
        // What `n` must be for a fault to show differs.
        let found = |ptx: &str| [3, 20, 77, 100].map(|n| broken(ptx, name, block, n)).concat();
        let (caught, alarms) = (found(&faulty), found(&mended));
        // Its threads only exit before the barrier, which PTX allows.
        let is_faulty = is_bug(rule) && name != "strided_loop";
        if caught.contains(&rule) != is_faulty || !alarms.is_empty() {
            wrong.push(format!("{name}, {rule}: {caught:?} and {alarms:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn races_in_global_memory() {
    // The last block to finish adds up what the others have left.
    let last_block = |before: &str, after: &str| {
        format!(
            "mad.wide.u32 d, b, 4, out; setp.ne.u32 p, t, 0; @p ret; st.u32 [d+8], b; {before}
             atom.add.u32 r, [out], 1; setp.ne.u32 p, r, 2; @p ret; {after}
             ld.v2.u32 {{r, s}}, [out+8]; st.u32 [out+4], s;"
        )
    };
    let cases = [
        ("st.u32 [out], t;", true),
        ("st.u32 [out], 7; ld.u32 r, [out];", false),
        ("setp.eq.u32 p, t, 0; @p st.u32 [out], b;", true),
        ("setp.eq.u32 p, t, 0; @p st.u32 [out], 7; @!p ld.u32 r, [out];", true),
        ("mad.lo.u32 r, b, 64, t; cvt.u64.u32 d, r; add.u64 d, d, out; st.u8 [d], t;", false),
        (
            "mad.lo.u32 r, b, 64, t; cvt.u64.u32 d, r; add.u64 d, d, out; st.u8 [d], t; ld.u8 r, [d+1];",
            true,
        ),
        (
            "mad.lo.u32 r, b, 64, t; mad.wide.u32 d, r, 4, out; st.u32 [d], t; bar.sync 0; xor.b64 d, d, 128; ld.u32 r, [d];",
            false,
        ),
        (
            "mad.lo.u32 r, b, 64, t; mad.wide.u32 d, r, 4, out; st.u32 [d], t; bar.sync 0; ld.u32 r, [d+4];",
            true,
        ),
        ("red.add.u32 [out], t; ld.relaxed.gpu.u32 r, [out];", false),
        ("red.add.u32 [out], 1; bar.sync 0; ld.u32 r, [out];", true),
        (
            "ld.u32 r, [out]; again: mov.u32 s, r; add.u32 r, s, 1; atom.cas.b32 r, [out], s, r; setp.ne.u32 p, r, s; @p bra again;",
            false,
        ),
        (&last_block("membar.gl;", "membar.gl;"), false),
        (&last_block("membar.gl;", ""), true),
        (&last_block("membar.cta;", "membar.gl;"), true),
        (&last_block("", "membar.gl;"), true),
    ];
    for (body, races) in cases {
        let device = open(true);
        let result = run(&device, &module("", body), [3, 64], 256).map(drop);
        assert_eq!(rules(&device), ["global-race"][..races.into()], "{body}: {result:?}");
    }
}

#[test]
fn the_sanitizer_and_the_analyzer_agree_on_what_orders_shared_memory() {
    // Thread 0 hands `value` to thread 32. The first block of code is the writer's.
    let spin = |flag: &str| {
        format!("spin: ld.volatile.shared.u32 r, [{flag}]; setp.eq.u32 q, r, 0; @q bra spin;")
    };
    let wait = "wait: mbarrier.try_wait.parity.shared.b64 q, [gate], 0; @!q bra wait;";
    let store = "st.shared.u32 [value], 7;";
    let raise = "st.volatile.shared.u32 [flag], 1;";
    let arrive = "mbarrier.arrive.shared.b64 e, [gate];";
    let copy = "cp.async.ca.shared.global [value], [out+4], 4;";
    let tracked = format!("{copy} cp.async.mbarrier.arrive.noinc.shared.b64 [gate];");
    let race = Some("shared-race");
    let cases = [
        (format!("{store} membar.cta; {raise}"), spin("flag"), None),
        (format!("membar.cta; {store} {raise}"), spin("flag"), race),
        (format!("{store} {raise}"), spin("flag"), race),
        (format!("{store} membar.cta; {raise}"), spin("flag") + "st.shared.u32 [flag], 0;", None),
        (
            format!("st.release.cta.shared.u32 [other], 1; {store} membar.cta; {raise}"),
            spin("other"),
            race,
        ),
        (format!("{store} membar.cta; {raise}"), "red.shared.add.u32 [flag], 1;".into(), race),
        (format!("{store} {arrive}"), wait.into(), None),
        (format!("{arrive} {store}"), wait.into(), race),
        (tracked.clone(), wait.into(), None),
        (format!("{tracked} ld.shared.u32 r, [value];"), wait.into(), Some("async-copy")),
        (format!("{tracked} cp.async.wait_all; ld.shared.u32 r, [value];"), "ret;".into(), None),
        (format!("{store} bar.arrive 1, 64;"), "bar.sync 1, 64;".into(), None),
        (store.into(), "bar.sync 1, 64;".into(), race),
    ];
    for (writer, reader, rule) in cases {
        let body = format!(
            "setp.ne.u32 p, t, 0; @p bra ready;
             st.shared.u32 [flag], 0; st.shared.u32 [other], 0; mbarrier.init.shared.b64 [gate], 1;
             ready: bar.sync 0; setp.eq.u32 q, t, 32; @q bra read; @p ret;
             {writer} ret;
             read: {reader} ld.shared.u32 r, [value]; st.u32 [out], r;"
        );
        let ptx = module(".shared .u32 value, flag, other; .shared .b64 gate;", &body);
        let device = open(true);
        let result = run(&device, &ptx, [1, 64], 2);
        assert_eq!(rules(&device), rule.as_slice(), "{body}: {result:?}");

        let analysis = PtxAnalyzer::new().analyze_with(&ptx, &PtxOptions::new().block([64, 1, 1]));
        let errors: Vec<_> = analysis.bugs.iter().map(|bug| bug.class.rule()).collect();
        assert_eq!(errors, rule.as_slice(), "{body}: {:?}", analysis.bugs);
    }
}

#[test]
fn a_race_names_both_threads_and_both_lines() {
    let device = open(true);
    let body =
        ".loc 1 70 0\nsetp.eq.u32 p, t, 40; setp.eq.and.u32 p, b, 0, p; @p st.u32 [out+8], 1;
         .loc 1 71 0\nsetp.eq.u32 p, t, 5; setp.eq.and.u32 p, b, 1, p; @p ld.u32 r, [out+8];";
    run(&device, &module(".file 1 \"a.cu\"", body), [2, 64], 4).unwrap_err();
    let [race] = &hal_ptx_sim::findings(&device).unwrap()[..] else { panic!() };
    assert_eq!(
        race.message,
        "thread 5 of block 1 reads offset 8 of argument 0 (`data`) at line 7 (a.cu:71), and thread 40 \
         of block 0 writes it at line 5 (a.cu:70), with nothing to order them"
    );
    assert_eq!((race.line, race.related[0].line, race.kernel.as_deref()), (7, 5, Some("k")));
}

#[test]
fn an_undefined_value_is_a_finding_only_once_it_matters() {
    let (register, shared) = (Some("uninit-register"), Some("uninit-shared"));
    let cases = [
        ("add.u32 s, r, 1;", None),
        ("add.u32 s, r, 1; st.u32 [out], s;", register),
        ("setp.eq.u32 p, r, 0; @p ret;", register),
        ("setp.eq.u32 p, t, 0; selp.u32 s, 1, r, p; st.u32 [out], s;", None),
        ("setp.ne.u32 p, t, 0; and.pred p, p, q; @p ret;", None),
        ("setp.eq.u32 p, t, 0; and.pred p, p, q; @p ret;", register),
        ("setp.eq.u32 p, r, 0; mov.u32 s, 1; @p bra on; mov.u32 s, 2; on: st.u32 [out], t;", None),
        (
            "setp.eq.u32 p, r, 0; mov.u32 s, 1; @p bra on; mov.u32 s, 2; on: st.u32 [out], s;",
            register,
        ),
        ("st.v2.u32 [out], {t, r};", None),
        (
            ".local .u32 own[2]; st.local.u32 [own], t; ld.local.u32 r, [own+4]; st.u32 [out], r;",
            register,
        ),
        ("ld.shared.u32 r, [tile];", None),
        ("ld.shared.u32 r, [tile]; st.u32 [out], r;", shared),
        ("st.shared.u32 [tile], r; ld.shared.u32 s, [tile]; st.u32 [out], s;", register),
        ("red.shared.add.u32 [tile], 1;", shared),
        ("atom.shared.exch.b32 r, [tile], 1; ld.shared.u32 r, [tile]; st.u32 [out], r;", None),
        ("call (s), same, (r); st.u32 [out], s;", register),
        ("call (s), same, (t); st.u32 [out], s;", None),
        (
            "{ .param .u64 size, at; st.param.u64 [size], 4; call (at), malloc, (size); ld.param.u64 d, [at]; } ld.u32 r, [d]; st.u32 [out], r;",
            shared,
        ),
    ];
    let declarations = ".shared .u32 tile[2]; .func (.reg .u32 y) same(.reg .u32 x) { mov.u32 y, x; } \
        .extern .func (.param .u64 at) malloc(.param .u64 size);";
    for (body, rule) in cases {
        let device = open(true);
        let result = run(&device, &module(declarations, body), [1, 1], 2);
        assert_eq!(rules(&device), rule.as_slice(), "{body}: {result:?}");
    }
}

#[test]
fn a_buffer_that_nothing_has_written_is_undefined() {
    let device = open(true);
    // SAFETY: the simulator's memory is initialised, whatever the sanitizer makes of it.
    let buffer = unsafe { device.uninit_in::<u32>(MemoryDomain::Device, 2) }.unwrap();
    let kernel = load(&device, &module("", "ld.u32 r, [out+4]; st.u32 [out], r;"), "k").unwrap();
    launch(&kernel, Grid::threads(1), &buffer).unwrap();
    assert!(device.wait().unwrap_err().to_string().contains("offset 4 of argument 0"));
    assert_eq!(rules(&device), ["uninit-shared"]);
}

#[test]
fn a_view_has_its_own_bounds() {
    let device = open(true);
    let arena = device.zeros::<u32>(8).unwrap();
    let kernel = load(&device, &module("", "st.u32 [out+16], 1;"), "k").unwrap();
    launch(&kernel, Grid::threads(1), &arena.slice(..4).unwrap()).unwrap();
    assert!(device.wait().unwrap_err().to_string().contains("which has 16 bytes"));
}
