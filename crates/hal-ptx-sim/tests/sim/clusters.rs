//! Clusters, and the shared memory that their blocks lend each other.

use hal_core::{Device, ErrorKind, Grid, Result};

use crate::{both, launch, load, module, open};

const SHARED: &str = ".shared .align 16 .u32 inbox[4], outbox[4]; .shared .b64 gate;";
const SYNC: &str = "barrier.cluster.arrive; barrier.cluster.wait;";

/// Runs one thread in each block, and gives each block's `r`.
fn results(device: &Device, body: &str, groups: [u32; 2], cluster: [u32; 2]) -> Result<Vec<u32>> {
    let body = format!(
        ".reg .b32 next, there, signal; mov.u32 next, %cluster_ctarank; mov.u32 s, %cluster_nctarank;
         add.u32 next, next, 1; rem.u32 next, next, s;
         mapa.shared::cluster.u32 there, inbox, next; mapa.shared::cluster.u32 signal, gate, next;
         {body}
         mov.u32 s, %ctaid.y; mad.lo.u32 s, s, {}, b; mad.wide.u32 d, s, 4, out; st.u32 [d], r;",
        groups[0]
    );
    let out = device.zeros::<u32>((groups[0] * groups[1]) as usize)?;
    let grid = Grid::groups(groups).block(1).cluster(cluster);
    launch(&load(device, &module(SHARED, &body), "k")?, grid, &out)?;
    device.queue().read(&out)
}

#[test]
fn a_block_knows_its_place() {
    let cases = [
        ("%cluster_ctarank", [0, 1, 0, 1, 2, 3, 2, 3]),
        ("%cluster_ctaid.y", [0, 0, 0, 0, 1, 1, 1, 1]),
        ("%clusterid.x", [0, 0, 1, 1, 0, 0, 1, 1]),
        ("%nclusterid.x", [2; 8]),
        ("%cluster_nctaid.y", [2; 8]),
        ("%cluster_nctarank", [4; 8]),
    ];
    for (register, expected) in cases {
        let found = results(&open(false), &format!("mov.u32 r, {register};"), [4, 2], [2, 2]);
        assert_eq!(found.unwrap(), expected, "{register}");
    }
}

#[test]
fn each_way_of_sending_reaches_the_next_block() {
    let signalled = |bytes: u32, send: &str| {
        format!(
            "st.shared.u32 [inbox], 0; st.shared.v4.u32 [outbox], {{b, b, b, b}};
             mbarrier.init.shared.b64 [gate], 1; fence.proxy.async;
             mbarrier.arrive.expect_tx.shared.b64 e, [gate], {bytes}; {SYNC} {send}
             wait: mbarrier.try_wait.parity.acquire.cluster.shared.b64 q, [gate], 0; @!q bra wait;
             ld.shared.u32 r, [inbox]; {SYNC}"
        )
    };
    let plain = |send: &str| {
        format!("st.shared.u32 [inbox], 0; {SYNC} {send} {SYNC} ld.shared.u32 r, [inbox];")
    };
    let complete = "mbarrier::complete_tx::bytes";
    let bodies = [
        plain("st.shared::cluster.u32 [there], b;"),
        plain("red.shared::cluster.add.u32 [there], b;"),
        plain("atom.shared::cluster.exch.b32 r, [there], b;"),
        plain("cvta.shared.u64 d, inbox; mapa.u64 d, d, next; st.u32 [d], b;"),
        signalled(4, &format!("st.async.weak.shared::cluster.{complete}.u32 [there], b, [signal];")),
        signalled(4, &format!("red.async.relaxed.cluster.shared::cluster.{complete}.add.u32 [there], b, [signal];")),
        signalled(16, &format!("cp.async.bulk.shared::cluster.shared::cta.{complete} [there], [outbox], 16, [signal];")),
        signalled(16, &format!("cp.reduce.async.bulk.shared::cluster.shared::cta.{complete}.or.b32 [there], [outbox], 16, [signal];"))
            .replace("st.shared.u32 [inbox], 0;", "st.shared.v4.u32 [inbox], {0, 0, 0, 0};"),
    ];
    for body in bodies {
        for device in both() {
            let found = results(&device, &body, [6, 1], [3, 1]);
            assert_eq!(found.map_err(|it| it.to_string()), Ok(vec![2, 0, 1, 5, 3, 4]), "{body}");
        }
    }
}

#[test]
fn a_block_reads_the_next_and_finds_its_rank() {
    let body = format!(
        "st.shared.u32 [inbox], b; {SYNC} ld.shared::cluster.u32 r, [there]; {SYNC}
         getctarank.shared::cluster.u32 s, there; mad.lo.u32 r, r, 10, s;"
    );
    for device in both() {
        assert_eq!(results(&device, &body, [4, 1], [2, 1]).unwrap(), [11, 0, 31, 20]);
    }
}

#[test]
fn a_cluster_must_fit_its_grid_and_the_device() {
    let cases = [
        ([3, 1], [2, 1], ErrorKind::InvalidArgument),
        ([2, 1], [0, 1], ErrorKind::InvalidArgument),
        ([32, 1], [32, 1], ErrorKind::ResourceLimit),
    ];
    for (groups, cluster, kind) in cases {
        let error = results(&open(false), "mov.u32 r, 0;", groups, cluster).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains("cluster"), "{error}");
    }
}
