//! What is an error with or without the sanitizer, and what is refused.

use hal_core::ErrorKind::{DeviceLost, InvalidArgument, InvalidProgram, Unsupported};
use hal_core::{Code, Format, Grid};

use crate::{both, launch, load, module, open, rules, run};

const VARIABLES: &str = ".shared .u32 tile[8], next[8]; .extern .shared .u32 pool[]; .const .u32 table[2]; .global .u32 one;";

#[test]
fn a_bad_address_names_the_kernel_the_thread_and_the_line() {
    let host = format!("mov.u64 d, {:p}; @p st.u32 [d], 1;", &0u32);
    let cases = [
        (
            "@p st.global.u32 [out+16], 1;",
            "out-of-bounds",
            "offset 16 of argument 0 (`data`), which has 16 bytes",
        ),
        ("@p ld.global.u8 r, [out+-1];", "out-of-bounds", "offset -1 of argument 0"),
        ("mad.wide.u32 d, 0x7fffffff, 8, out; @p ld.u64 d, [d];", "out-of-bounds", "of argument 0"),
        (
            "mov.u64 d, 0; @p ld.u32 r, [d];",
            "out-of-bounds",
            "address 0x0, where there is no memory",
        ),
        ("mov.u64 d, -4; @p ld.u32 r, [d];", "out-of-bounds", "no memory"),
        (&host, "out-of-bounds", "no memory"),
        (
            "st.shared.u32 [next], 1; @p st.shared.u32 [tile+32], 1;",
            "out-of-bounds",
            "offset 32 of `tile`",
        ),
        ("mov.u32 s, next; @p ld.shared.u32 r, [s+-4];", "out-of-bounds", "offset -4 of `next`"),
        ("@p ld.shared.u32 r, [pool];", "out-of-bounds", "`pool`, which has 0 bytes"),
        ("@p ld.const.u32 r, [table+8];", "out-of-bounds", "offset 8 of `table`"),
        ("@p atom.global.add.u32 r, [one+4], 1;", "out-of-bounds", "offset 4 of `one`"),
        (
            ".local .u32 own[2]; @p st.local.u32 [own+8], 1;",
            "out-of-bounds",
            "offset 8 of local memory",
        ),
        ("mov.u64 d, data; @p ld.param.u32 r, [d+8];", "out-of-bounds", "the parameters"),
        ("@p cp.async.ca.shared.global [tile], [out+16], 4;", "out-of-bounds", "argument 0"),
        ("@p ld.global.v2.u32 {r, s}, [out+4];", "misaligned", "not aligned to 8"),
        ("mov.u32 s, tile; @p ld.shared.u32 r, [s+2];", "misaligned", "offset 2 of `tile`"),
        (
            "cvta.shared.u64 d, tile; @p ld.shared.u32 r, [d];",
            "address-space",
            "generic address of `tile`",
        ),
        (
            "cvta.shared.u64 d, tile; @p ld.global.u32 r, [d];",
            "address-space",
            "generic address of `tile`",
        ),
        ("mov.u64 d, tile; @p ld.u32 r, [d];", "address-space", ".shared address of `tile`"),
        ("@p ld.shared.u32 r, [out];", "address-space", "address of argument 0"),
        ("cvta.const.u64 d, table; @p st.u32 [d], 1;", "address-space", "read-only"),
        ("any: .callprototype _ (); @p call out, (), any;", "out-of-bounds", "no such function"),
        (
            "few: .branchtargets end; @p brx.idx t, few; end:",
            "out-of-bounds",
            "entry 33 of a table of 1",
        ),
        ("@p bar.warp.sync 1;", "warp-mask", "leaves out its own lane"),
    ];
    for (code, rule, cause) in cases {
        let body = format!("mad.lo.u32 r, b, 64, t; setp.eq.u32 p, r, 161; {code}");
        for device in both() {
            let error = run(&device, &module(VARIABLES, &body), [3, 64], 4).unwrap_err();
            let parts = ["kernel `k`", "thread 33 of block 2", "line 4", rule, cause];
            assert!(parts.iter().all(|part| error.to_string().contains(part)), "{code}: {error}");
            assert_eq!((error.kind(), rules(&device)), (DeviceLost, vec![rule]));
        }
    }
}

#[test]
fn the_address_of_a_freed_buffer_is_bad() {
    let device = open(false);
    let stale = device.zeros::<u32>(1).unwrap().device_address().unwrap();
    let _later = device.upload(&[1u32]).unwrap();
    device.wait().unwrap();
    launch(
        &load(&device, &module("", "st.u32 [out], 1;"), "k").unwrap(),
        Grid::threads(1),
        (stale,),
    )
    .unwrap();
    assert!(device.wait().unwrap_err().to_string().contains("no memory"));
}

#[test]
fn a_trap_and_an_overflowing_stack_end_the_launch() {
    let cases = [
        ("", "setp.eq.u32 p, t, 3; @p trap;", "thread 3 traps at line 4"),
        (".func f() { call f; }", "call f;", "overflows its stack of 131072 registers at line 2"),
        (".func f() { .local .b8 large[99999]; call f; }", "call f;", "stack of 524288 bytes"),
        ("", "alloca.u64 d, -1;", "stack of 524288 bytes"),
    ];
    for (functions, body, cause) in cases {
        let error = run(&open(false), &module(functions, body), [1, 4], 1).unwrap_err();
        assert!(error.kind() == DeviceLost && error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_deadlock_at_a_barrier_is_an_error_and_no_hang() {
    let cases = [
        ("setp.lt.u32 p, t, 32; @p bar.sync 1; @!p bar.sync 2;", "divergent-barrier"),
        ("setp.lt.u32 p, t, 7; @p barrier.sync 1; @!p barrier.sync 2;", "divergent-barrier"),
        ("bar.sync 1, 96;", "divergent-barrier"),
        ("setp.lt.u32 p, t, 7; @p bar.warp.sync -1; bar.sync 0;", "warp-mask"),
    ];
    for ((body, rule), device) in
        cases.into_iter().flat_map(|case| both().map(|device| (case, device)))
    {
        let error = run(&device, &module("", body), [1, 64], 1).unwrap_err();
        assert!(error.to_string().contains("deadlock") && rules(&device) == [rule], "{error}");
    }
}

#[test]
fn what_is_left_out_is_refused_by_name_at_load() {
    let cases = [
        ("tcgen05.fence::before_thread_sync;", "`tcgen05.fence::before_thread_sync`"),
        (
            "mma.sp.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {r, s}, {t, t}, {t, t}, {r, s}, t, 0;",
            "`mma.sp.sync",
        ),
        ("call elsewhere;", "`elsewhere`, which the module does not define"),
        ("ld.global.u32 r, [foreign];", "`foreign` is not memory"),
    ];
    let device = open(false);
    // SAFETY: nothing runs.
    let program = |ptx: &str| unsafe { device.load(&Code::new(Format::Ptx, ptx).named("k.ptx")) };
    for (body, cause) in cases {
        let ptx = module(".extern .func elsewhere(); .extern .global .u32 foreign;", body);
        let error = program(&ptx).unwrap_err();
        let says = |part| error.to_string().contains(part);
        assert!(error.kind() == Unsupported && says("k.ptx:4") && says(cause), "{error}");
        // Another kernel of the module still runs.
        let mixed = program(&format!("{ptx} .entry plain() {{}}")).unwrap();
        assert_eq!(mixed.kernel("k").unwrap_err().detail().message, error.detail().message);
        mixed.kernel("plain").unwrap();
    }
    let narrow = program(".version 8.0 .target sm_80 .address_size 32 .entry k() {}").unwrap_err();
    assert!(narrow.kind() == Unsupported && narrow.to_string().contains("32-bit"));
    let invalid = program(&module("", "add.u32 r, d, 1;")).unwrap_err();
    assert!(
        invalid.kind() == InvalidProgram && invalid.to_string().contains("k.ptx:4:"),
        "{invalid}"
    );
    // SAFETY: as above.
    let defined = unsafe { device.load(&Code::new(Format::Ptx, module("", "")).define("N", 1)) };
    assert_eq!(defined.unwrap_err().kind(), InvalidArgument);
    device.wait().unwrap();
}
