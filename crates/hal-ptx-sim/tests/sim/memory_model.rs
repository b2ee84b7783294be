//! The sanitizer and the analyzer on the same kernels, since they apply the same rules.

use hal_core::Grid;
use hal_ptx::{Category, PtxAnalyzer, PtxOptions};

use crate::{launch, load, module, open, rules};

const DECLARATIONS: &str =
    ".shared .align 1024 .u32 tile[512]; .shared .b64 gate; .global .u32 flag, other;";
const WAIT: &str = "wait: mbarrier.try_wait.parity.shared.b64 q, [gate], 0; @!q bra wait;";

/// The blocks of a launch.
#[derive(Clone, Copy)]
struct Blocks {
    count: u32,
    threads: u32,
    in_cluster: u32,
}

/// Expects each body to break its rule, or none, in both tools.
#[track_caller]
fn check(blocks: Blocks, cases: &[(String, Option<&str>)]) {
    let mut wrong = Vec::new();
    for (body, rule) in cases {
        let ptx = module(DECLARATIONS, body).replace("sm_100a", "sm_90a");
        // The analyzer runs several blocks of a kernel that asks which one it is in.
        let ptx = if blocks.count == 1 { ptx.replace("%ctaid.x", "0") } else { ptx };
        let is_right = |found: &[&str]| rule.map_or(found.is_empty(), |it| found.contains(&it));
        let device = open(true);
        let out = device.zeros::<u32>(1024).unwrap();
        let grid = Grid::groups(blocks.count).block(blocks.threads).cluster(blocks.in_cluster);
        launch(&load(&device, &ptx, "k").unwrap(), grid, &out).unwrap();
        let result = device.wait();
        if !is_right(&rules(&device)) {
            wrong.push(format!("the sanitizer gives {result:?}, not {rule:?}, for {body}"));
        }

        let options = PtxOptions::new().only(Category::Bug).block([blocks.threads, 1, 1]);
        let options = options.cluster([blocks.in_cluster, 1, 1]);
        let analysis = PtxAnalyzer::strict().analyze_with(&ptx, &options);
        let found: Vec<_> = analysis.bugs.iter().map(|bug| bug.class.rule()).collect();
        if !is_right(&found) || (rule.is_none() && analysis.kernels[0].not_analysed.is_some()) {
            let messages: Vec<_> = analysis.bugs.iter().map(|bug| &bug.message).collect();
            let coverage = &analysis.kernels[0].not_analysed;
            wrong.push(format!(
                "the analyzer gives {found:?} {messages:?} {coverage:?}, not {rule:?}, for {body}"
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn a_flag_orders_blocks_only_by_a_release_and_an_acquire_that_reach_both() {
    let handover = |raise: &str, read: &str, after: &str| {
        format!(
            "setp.eq.u32 p, b, 1; @p bra spin; setp.ne.u32 p, b, 0; @p ret;
             st.global.u32 [out], 7; {raise} ret;
             spin: {read} setp.eq.u32 q, r, 0; @q bra spin; {after}
             ld.global.u32 r, [out]; st.global.u32 [out+4], r;"
        )
    };
    let release = "st.release.gpu.global.u32 [flag], 1;";
    let acquire = "ld.acquire.gpu.global.u32 r, [flag];";
    let relaxed_store = "st.relaxed.gpu.global.u32 [flag], 1;";
    let relaxed_load = "ld.relaxed.gpu.global.u32 r, [flag];";
    let race = Some("global-race");
    let cases = [
        (handover(release, acquire, ""), None),
        (handover("red.release.sys.global.add.u32 [flag], 1;", acquire, ""), None),
        (
            handover(
                &format!("fence.acq_rel.gpu; {relaxed_store}"),
                relaxed_load,
                "fence.acq_rel.gpu;",
            ),
            None,
        ),
        (
            handover(
                "membar.gl; st.volatile.global.u32 [flag], 1;",
                "ld.volatile.global.u32 r, [flag];",
                "membar.gl;",
            ),
            None,
        ),
        (handover(relaxed_store, acquire, ""), race),
        (handover(release, relaxed_load, ""), race),
        (handover(release, relaxed_load, "fence.acq_rel.cta;"), race),
        (handover(&format!("fence.acq_rel.cta; {relaxed_store}"), acquire, ""), race),
        (handover(&format!("{relaxed_store} fence.acq_rel.gpu;"), acquire, ""), race),
        (handover(release, "ld.acquire.cta.global.u32 r, [flag];", ""), race),
        // The reader waits on a flag that guards nothing.
        (
            handover(release, "ld.acquire.gpu.global.u32 r, [other];", "").replace(
                "st.global.u32 [out], 7;",
                "st.release.gpu.global.u32 [other], 1; st.global.u32 [out], 7;",
            ),
            race,
        ),
    ];
    check(Blocks { count: 2, threads: 1, in_cluster: 1 }, &cases);
}

#[test]
fn blocks_share_a_word_only_by_atomics_that_reach_them_all() {
    let locked = |take: &str, give: &str| {
        format!(
            "spin: atom.{take}.gpu.global.cas.b32 r, [flag], 0, 1; setp.ne.u32 q, r, 0; @q bra spin;
             ld.global.u32 r, [out]; add.u32 r, r, 1; st.global.u32 [out], r;
             atom.{give}.gpu.global.exch.b32 r, [flag], 0;"
        )
    };
    let own = "mad.wide.u32 d, b, 4, out;";
    let race = Some("global-race");
    let stale = Some("non-coherent-load");
    let cases = [
        ("red.global.add.u32 [out], 1;".into(), None),
        ("red.cta.global.add.u32 [out], 1;".into(), race),
        (format!("{own} red.cta.global.add.u32 [d], 1;"), None),
        ("st.global.u32 [out], b;".into(), race),
        ("st.global.u32 [out], 1;".into(), None),
        (
            format!("{own} st.global.u32 [d], b; ld.global.u32 r, [d+4]; st.global.u32 [d+64], r;"),
            race,
        ),
        (locked("acquire", "release"), None),
        (locked("relaxed", "release"), race),
        (locked("acquire", "relaxed"), race),
        (
            format!(
                "{own} st.global.u32 [d], b; ld.global.nc.u32 r, [d]; st.global.u32 [d+64], r;"
            ),
            stale,
        ),
        (format!("{own} ld.global.nc.u32 r, [d+128]; st.global.u32 [d], r;"), None),
    ];
    check(Blocks { count: 3, threads: 1, in_cluster: 1 }, &cases);
}

#[test]
fn an_mbarrier_is_used_only_during_its_life() {
    let life = |before: &str, after: &str| {
        format!(
            "setp.eq.u32 p, t, 0; @p mbarrier.init.shared.b64 [gate], 64; {before}
             mbarrier.arrive.shared.b64 e, [gate]; {WAIT} {after}"
        )
    };
    let invalidate = "@p mbarrier.inval.shared.b64 [gate];";
    let fault = Some("mbarrier-lifetime");
    let cases = [
        (life("bar.sync 0;", &format!("bar.sync 0; {invalidate}")), None),
        (life("", ""), fault),
        (life("bar.sync 0;", invalidate), fault),
        (life("bar.sync 0;", "@p mbarrier.init.shared.b64 [gate], 1;"), fault),
        (life(&format!("{invalidate} bar.sync 0;"), ""), fault),
        (life("@p st.shared.u64 [gate], 0; bar.sync 0;", ""), fault),
        ("mbarrier.arrive.shared.b64 e, [gate];".into(), fault),
    ];
    check(Blocks { count: 1, threads: 64, in_cluster: 1 }, &cases);
}

#[test]
fn a_bulk_copy_needs_its_wait_and_its_proxy_fence() {
    let fetch = |wait: &str| {
        format!(
            "setp.eq.u32 p, t, 0; @p mbarrier.init.shared.b64 [gate], 1; fence.proxy.async; bar.sync 0;
             @p mbarrier.arrive.expect_tx.shared.b64 e, [gate], 256;
             @p cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [out], 256, [gate];
             {wait} ld.shared.u32 r, [tile+8]; mad.wide.u32 d, t, 4, out; st.global.u32 [d+1024], r;"
        )
    };
    let save = |before: &str, after: &str| {
        format!(
            "setp.eq.u32 p, t, 0; mov.u32 s, tile; mad.lo.u32 s, t, 4, s; st.shared.u32 [s], t; {before}
             @p cp.async.bulk.global.shared::cta.bulk_group [out], [tile], 256;
             cp.async.bulk.commit_group; {after}"
        )
    };
    let publish = "fence.proxy.async; bar.sync 0;";
    let drain = "cp.async.bulk.wait_group.read 0;";
    let overwrite = "bar.sync 0; st.shared.u32 [s], 99;";
    let early = Some("async-copy");
    let cases = [
        (fetch(WAIT), None),
        (fetch("bar.sync 0;"), early),
        (fetch("mbarrier.try_wait.parity.shared.b64 q, [gate], 0;"), early),
        (save(publish, &format!("{drain} {overwrite}")), None),
        (save("bar.sync 0; fence.proxy.async;", drain), None),
        (save("bar.sync 0;", drain), Some("proxy-fence")),
        (save(publish, &format!("{overwrite} {drain}")), early),
        (save(publish, ""), early),
    ];
    check(Blocks { count: 1, threads: 64, in_cluster: 1 }, &cases);
}

#[test]
fn a_wgmma_holds_its_registers_and_its_tiles_until_its_wait() {
    let product = |before: &str, after: &str| {
        format!(
            ".reg .f32 x<4>; mov.u32 s, tile; mad.lo.u32 s, t, 16, s; st.shared.v4.u32 [s], {{t, t, t, t}};
             {before} mov.u64 e, tile; bfe.u64 e, e, 4, 14; or.b64 e, e, 0x1000080000;
             wgmma.fence.sync.aligned;
             wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {{x0, x1, x2, x3}}, e, e, 0, 1, 1, 0, 0;
             {after} mad.wide.u32 d, t, 4, out; st.global.f32 [d], x0;"
        )
    };
    let publish = "fence.proxy.async; bar.sync 0;";
    let commit = "wgmma.commit_group.sync.aligned;";
    let wait = "wgmma.wait_group.sync.aligned 0;";
    let overwrite = "bar.sync 0; st.shared.u32 [s], 999;";
    let cases = [
        (product(publish, &format!("{commit} {wait} {overwrite}")), None),
        (product(publish, commit), Some("wgmma-wait")),
        (product(publish, wait), Some("wgmma-wait")),
        (product(publish, &format!("{commit} add.f32 x1, x1, x1; {wait}")), Some("wgmma-wait")),
        (product(publish, &format!("{commit} {overwrite} {wait}")), Some("async-copy")),
        (product("bar.sync 0;", &format!("{commit} {wait}")), Some("proxy-fence")),
    ];
    check(Blocks { count: 1, threads: 128, in_cluster: 1 }, &cases);
}

#[test]
fn another_block_is_reached_only_while_it_is_known_to_run() {
    let visit = |before: &str, after: &str| {
        format!(
            "mov.u32 r, %cluster_ctarank; xor.b32 r, r, 1; mapa.shared::cluster.u32 s, tile, r;
             {before} st.shared::cluster.u32 [s], r; {after}"
        )
    };
    let sync = "barrier.cluster.arrive; barrier.cluster.wait;";
    let relaxed = "barrier.cluster.arrive.relaxed; barrier.cluster.wait;";
    let read = "ld.shared.u32 r, [tile]; mad.wide.u32 d, b, 4, out; st.global.u32 [d], r;";
    let cases = [
        (visit(sync, &format!("{sync} {read}")), None),
        (visit("", sync), Some("cluster-lifetime")),
        (visit(sync, ""), Some("cluster-lifetime")),
        (visit(sync, &format!("{relaxed} {read} {sync}")), Some("shared-race")),
    ];
    check(Blocks { count: 2, threads: 1, in_cluster: 2 }, &cases);
}
