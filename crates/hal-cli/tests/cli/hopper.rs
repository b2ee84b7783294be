//! Tensor maps and clusters, on the embedded device and through CUDA.

use hal_test_support::{found, succeed};

use crate::{Folder, fail};

/// Each block fetches its own row of a tensor, and saves that of the other block of its cluster. The
/// struct has the tensor's map, and then the address of the output.
const SWAP_ROWS: &str = ".version 8.0 .target sm_90 .address_size 64
.entry swap_rows(.param .align 64 .b8 params[192]) {
    .shared .align 128 .u32 row[4];
    .shared .b64 gate;
    .reg .u32 block, other, x<4>;
    .reg .u64 map, out;
    .reg .pred has_landed;
    mov.u64 map, params;
    cvta.param.u64 map, map;
    mov.u32 block, %ctaid.x;
    mbarrier.init.shared.b64 [gate], 1;
    fence.proxy.async;
    mbarrier.arrive.expect_tx.shared.b64 _, [gate], 16;
    cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [row], [map, {0, block}], [gate];
wait:
    mbarrier.try_wait.parity.shared.b64 has_landed, [gate], 0;
    @!has_landed bra wait;
    barrier.cluster.arrive;
    barrier.cluster.wait;
    mov.u32 other, %cluster_ctarank;
    xor.b32 other, other, 1;
    mapa.shared::cluster.u32 other, row, other;
    ld.shared::cluster.v4.u32 {x0, x1, x2, x3}, [other];
    barrier.cluster.arrive;
    barrier.cluster.wait;
    ld.param.u64 out, [params+128];
    mad.wide.u32 out, block, 16, out;
    st.global.v4.u32 [out], {x0, x1, x2, x3};
}";

const LAUNCH: &str = "run swap_rows.ptx --groups 4 --block 1 --cluster 2 value=params.bin";
const MAP: &str = "field=0,map=u32:4x4:1x4,in=tensor.bin";
const OUTPUT: &str = "field=128,out=u32:16:out.bin";

fn bytes(words: impl IntoIterator<Item = u32>) -> Vec<u8> {
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("swap_rows.ptx", SWAP_ROWS);
    folder.write("params.bin", [0; 192]);
    folder.write("tensor.bin", bytes(0..16));
    folder
}

fn swapped() -> Vec<u8> {
    bytes((0..16).map(|index| index ^ 4))
}

#[test]
fn a_struct_takes_a_map_and_an_address() {
    let folder = folder();
    succeed(&mut folder.hal(&format!("{LAUNCH} {MAP} {OUTPUT} --sanitize")));
    assert_eq!(folder.read("out.bin"), swapped());
    succeed(&mut folder.hal("check swap_rows.ptx --block 1 --require-full-analysis"));
}

#[test]
fn cuda_makes_maps_and_launches_clusters() {
    let folder = folder();
    let mut command = folder.hal(&format!("{LAUNCH} {MAP} {OUTPUT} --device cuda"));
    match std::env::var_os("HAL_CUDA_LIBRARY") {
        Some(library) => command.env("HAL_CUDA_LIBRARY", library),
        None => command.env_remove("HAL_CUDA_LIBRARY"),
    };
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    if found("cuda", if output.status.code() == Some(3) { Err(&message) } else { Ok(()) }).is_some()
    {
        assert!(output.status.success() && message.is_empty(), "{message}");
        assert_eq!(folder.read("out.bin"), swapped());
    }
}

#[test]
fn a_wrong_map_or_field_names_its_cause() {
    let folder = folder();
    let cases = [
        ("field=0,map=u32:4x4,in=tensor.bin", "the form is map="),
        ("field=0,map=c64:4x4:1x4,in=tensor.bin", "the type is"),
        ("field=0,map=u32:4x4:4,in=tensor.bin", "is not 2 sizes"),
        ("field=0,map=u32:4x4:1x4,fill=ones,in=tensor.bin", "zero or nan"),
        ("field=0,map=u32:4x4:1x4,swizle=32,in=tensor.bin", "must end with in="),
        ("field=0,map=u32:4x4:1x4,swizzle=48,in=tensor.bin", "not 48"),
        ("field=0,map=u32:5x4:1x4,in=tensor.bin", "spans 80 bytes"),
        ("field=96,map=u32:4x4:1x4,in=tensor.bin", "the value has 192"),
        ("field=64,map=u32:4x4:1x4,in=tensor.bin", "overlaps"),
        ("field=x,in=tensor.bin", "the form is field="),
    ];
    for (argument, cause) in cases {
        fail(&mut folder.hal(&format!("{LAUNCH} {argument} {OUTPUT} --device sim")), 2, cause);
    }
    assert!(!folder.path("out.bin").exists());
}
