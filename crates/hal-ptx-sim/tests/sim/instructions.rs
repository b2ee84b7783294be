//! Each instruction at its edges.

use crate::{both, data, module, run};

#[test]
fn each_instruction_gives_what_the_isa_says() {
    let table = std::fs::read_to_string(data("instructions.txt")).unwrap();
    let rows = table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut wrong = Vec::new();
    for row in rows {
        let (code, expected) = row.split_once(" => ").unwrap();
        let (code, threads, reader) =
            code.strip_prefix("warp ").map_or((code, 1, 0), |code| (code, 32, 9));
        let (register, expected) = expected.split_once(' ').unwrap();
        let widen = match register {
            "p" | "q" => format!("selp.u64 d, 1, 0, {register};"),
            "h" => "cvt.u64.u16 d, h;".to_owned(),
            "d" => String::new(),
            _ => format!("cvt.u64.u32 d, {register};"),
        };
        let body = format!(
            ".reg .b8 c; .reg .b16 h, i; .reg .b32 lane; .reg .b128 w; mov.u32 lane, %laneid;
             .shared .align 16 .b8 mem[32]; .local .align 16 .b8 loc[32];
             {code} {widen} setp.eq.u32 p, t, {reader}; @p st.global.u64 [out], d;"
        );
        for device in both() {
            let found = run(&device, &module("", &body), [1, threads], 2)
                .map(|words| u64::from(words[1]) << 32 | u64::from(words[0]));
            if found != Ok(u64::from_str_radix(expected, 16).unwrap()) {
                wrong.push(format!("{row}: {found:x?}"));
            }
        }
    }
    wrong.dedup();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn variables_start_as_they_are_declared_and_last_as_long_as_the_program() {
    let ptx = module(
        ".global .u32 count = 5; .const .u16 table[3] = {1, 2, 3}; .func (.reg .u32 r) seven() { mov.u32 r, 7; } \
         .global .u64 pointers[3] = {generic(table) + 4, count, seven};",
        "atom.global.add.u32 r, [count], 1; st.u32 [out], r;
         ld.global.u64 d, [pointers]; ld.u16 r, [d]; st.u32 [out+4], r;
         ld.global.u64 d, [pointers+8]; ld.global.u32 r, [d]; st.u32 [out+8], r;
         like: .callprototype (.reg .u32 _) _ (); ld.global.u64 d, [pointers+16]; call (r), d, (), like; st.u32 [out+12], r;",
    );
    for device in both() {
        let (kernel, out) =
            (crate::load(&device, &ptx, "k").unwrap(), device.zeros::<u32>(4).unwrap());
        for count in [5, 6] {
            crate::launch(&kernel, hal_core::Grid::threads(1), &out).unwrap();
            assert_eq!(device.queue().read(&out).unwrap(), [count, 3, count + 1, 7]);
        }
    }
}

#[test]
fn a_jump_table_parts_the_lanes_and_they_meet_again() {
    let body = "cases: .branchtargets a, z, a; rem.u32 s, t, 3; brx.idx s, cases;
         z: mov.u32 r, 100; bra end;
         a: mov.u32 r, 1;
         end: activemask.b32 s; popc.b32 s, s; add.u32 r, r, s; mad.wide.u32 d, t, 4, out; st.u32 [d], r;";
    for device in both() {
        assert_eq!(run(&device, &module("", body), [1, 5], 5).unwrap(), [6, 105, 6, 6, 105]);
    }
}
