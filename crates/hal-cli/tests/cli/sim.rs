//! The embedded device, on a machine with no driver.

use hal_test_support::{succeed, without_drivers};

use crate::{Folder, fail};

const RACY: &str = "@group(0) @binding(0) var<storage, read_write> out: array<u32>;\r
@compute @workgroup_size(4) fn main(@builtin(local_invocation_index) t: u32) {\r
    out[t] = t + 1;\r
    out[t + 4] = out[t ^ 1];\r
}";

#[test]
fn wgsl_and_its_ptx_run_with_no_driver() {
    let folder = Folder::new();
    folder.write("x.bin", [1f32, 2.0].map(f32::to_le_bytes).concat());
    folder.write("a.bin", 3f32.to_le_bytes());
    succeed(without_drivers(
        &mut folder.hal("run saxpy.wgsl --threads 2 f32=3 in=x.bin inout=x.bin,y.bin"),
    ));
    assert_eq!(folder.read("y.bin"), [4f32, 8.0].map(f32::to_le_bytes).concat());
    succeed(&mut folder.hal("translate saxpy.wgsl --to ptx -o saxpy.ptx"));
    succeed(&mut folder.hal("check saxpy.ptx"));
    succeed(without_drivers(
        &mut folder
            .hal("run saxpy.ptx --threads 2 in=a.bin in=x.bin u64=2 inout=x.bin,z.bin u64=2"),
    ));
    assert_eq!(folder.read("z.bin"), folder.read("y.bin"));
}

#[test]
fn a_finding_names_its_rule_shows_its_lines_and_saves_nothing() {
    let folder = Folder::new();
    folder.write("racy.wgsl", RACY);
    let command = "run racy.wgsl --groups 1 out=u32:8:out.bin";
    for part in [
        "error[global-race]: thread 0 reads offset 4 of `out`",
        "--> racy.wgsl:4:5",
        "3 |     out[t] = t + 1;",
    ] {
        fail(&mut folder.hal(&format!("{command} --sanitize")), 1, part);
    }
    assert!(!folder.path("out.bin").exists());
    fail(&mut folder.hal(&format!("{command} --sanitize --device opencl")), 2, "--device sim");
    succeed(&mut folder.hal(&format!("{command} --device sim")));
}

#[test]
fn a_bad_address_is_an_error_without_the_sanitizer_too() {
    let folder = Folder::new();
    folder.write(
        "wild.ptx",
        ".version 8.0\n.target sm_80\n.entry wild() {\n.reg .u64 a; mov.u64 a, 8; st.global.u32 [a], 1;\n}",
    );
    fail(
        &mut folder.hal("run wild.ptx --threads 1 --device sim"),
        1,
        "error[out-of-bounds]: thread 0 writes 4 bytes",
    );
}

#[test]
fn printf_writes_to_standard_output() {
    let folder = Folder::new();
    let bytes = |text: &str| {
        format!("{:?}", format!("{text}\0").as_bytes()).replace('[', "{").replace(']', "}")
    };
    let format = bytes("%d|%5.2f|%-4s|%llx|%c|%+*hd|%u%%|%g|%s|%y\n");
    folder.write(
        "say.ptx",
        format!(
            ".version 8.0 .target sm_80 .address_size 64
             .extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);
             .global .b8 format[] = {format}; .const .b8 word[] = {};
             .entry say() {{
                 .reg .b32 t; .reg .b64 at; .local .align 8 .b8 list[64]; .param .b64 first, second; .param .b32 count;
                 mov.u32 t, %tid.x; neg.s32 t, t; st.local.u32 [list], t; st.local.f64 [list+8], 3.14159;
                 cvta.const.u64 at, word; st.local.u64 [list+16], at; st.local.u64 [list+24], -2;
                 st.local.v2.u32 [list+32], {{65, 4}}; st.local.v2.u32 [list+40], {{0x10007, -1}};
                 st.local.f64 [list+48], 1e-5; st.local.u64 [list+56], 0;
                 cvta.global.u64 at, format; st.param.b64 [first], at; cvta.local.u64 at, list; st.param.b64 [second], at;
                 call (count), vprintf, (first, second);
             }}",
            bytes("hi")
        ),
    );
    let rest = "| 3.14|hi  |fffffffffffffffe|A|  +7|4294967295%|1e-05|(null)|%y\n";
    assert_eq!(
        succeed(&mut folder.hal("run say.ptx --threads 2 --sanitize")),
        format!("0{rest}-1{rest}")
    );
}

const STRIDED: &str = "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
@compute @workgroup_size(32) fn main(@builtin(local_invocation_index) t: u32) {
    out[2 * t] = t;
}";

#[test]
fn a_profile_is_a_table_or_json() {
    let folder = Folder::new();
    folder.write("strided.wgsl", STRIDED);
    let command = "run strided.wgsl --groups 1 out=u32:64:out.bin";
    let table = succeed(&mut folder.hal(&format!("{command} --profile")));
    let row = table.lines().find(|row| row.starts_with("strided.wgsl:3")).unwrap();
    let cells: Vec<_> = row.split_whitespace().collect();
    assert!(cells.ends_with(&["1×4", "128", "8", "50%"]), "{table}");
    assert!(table.starts_with("line ") && table.contains("\ntotal "), "{table}");

    let json = succeed(&mut folder.hal(&format!("{command} --profile=json --sanitize")));
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json["total"]["global_stores"]["used_share"], 0.5);
    let line = json["lines"].as_array().unwrap().iter().find(|it| it["line"] == 3).unwrap();
    assert_eq!(line["counts"]["global_stores"]["sectors"], 8);
    fail(&mut folder.hal(&format!("{command} --profile --device opencl")), 2, "--device sim");
}
