//! What instructions compute, at the edges that the PTX ISA spells out.

use hal_ptx::ir::Form;
use hal_ptx::semantics::{meaning, shuffle_source};

const ONE: u64 = 0x3f80_0000;
const NAN: u64 = 0x7fff_ffff;
const MINUS: u64 = 0x8000_0000;

#[test]
fn results() {
    // A spelling, its sources, and the low 32 bits of its result.
    let cases: &[(&str, &[u64], u64)] = &[
        ("add.sat.s32", &[0x7fff_ffff, 1], 0x7fff_ffff),
        ("add.u16x2", &[0x0001_ffff, 0x0001_0001], 0x0002_0000),
        ("mul.hi.s32", &[0xffff_ffff, 2], 0xffff_ffff),
        ("mul.hi.u64", &[u64::MAX, 4], 3),
        ("mul24.hi.u32", &[0xff80_0000, 0x400], 0x2_0000),
        ("div.s32", &[MINUS, 0xffff_ffff], MINUS),
        ("rem.s32", &[-7i64 as u64, 2], 0xffff_ffff),
        ("min.u32", &[0xdead_0000_0005, 6], 5),
        ("max.relu.s32", &[-3i64 as u64, -2i64 as u64], 0),
        ("dp4a.s32.u32", &[0x01ff_0203, 0x0102_0304, 10], 27),
        ("shl.b32", &[1, 32], 0),
        ("shr.s32", &[MINUS, 99], 0xffff_ffff),
        ("shr.u16", &[0xff_8000, 15], 1),
        ("shf.l.wrap.b32", &[MINUS, 1, 33], 3),
        ("shf.r.clamp.b32", &[1, 2, 99], 2),
        ("bfe.s32", &[0xf0, 4, 4], 0xffff_ffff),
        ("bfe.u32", &[0xffff_ffff, 30, 8], 3),
        ("bfi.b32", &[0xff, 0, 28, 8], 0xf000_0000),
        ("bfind.s32", &[0xffff_ffff], 0xffff_ffff),
        ("bfind.shiftamt.u32", &[1], 31),
        ("clz.b32", &[0], 32),
        ("brev.b32", &[1], MINUS),
        ("fns.b32", &[0xaaaa_aaaa, 2, -1i64 as u64], 1),
        ("szext.wrap.s32", &[0x80, 8], 0xffff_ff80),
        ("bmsk.wrap.b32", &[1, 2], 6),
        ("lop3.b32", &[0xf0, 0xcc, 0xaa, 0x96], 0x96),
        ("prmt.b32", &[0x0403_8001, 0x0807_0605, 0x7940], 0x08ff_0501),
        ("prmt.b32.b4e", &[0x0302_0100, 0x0706_0504, 1], 0x0607_0001),
        ("setp.lt.s32", &[0xffff_ffff, 0], 1),
        ("setp.lo.u32", &[0xffff_ffff, 0], 0),
        ("setp.ne.f32", &[NAN, ONE], 0),
        ("setp.neu.and.f32", &[NAN, ONE, 1], 1),
        ("set.eq.f32.s32", &[3, 3], ONE),
        ("slct.u32.f32", &[1, 2, MINUS], 1),
        ("add.rp.f32", &[ONE, 1], ONE + 1),
        ("add.rm.f32", &[ONE, ONE | MINUS], MINUS),
        ("add.ftz.f32", &[1, 1], 0),
        ("add.sat.f32", &[NAN, ONE], 0),
        ("fma.rz.f32", &[ONE + 1, ONE + 1, 0], ONE + 2),
        ("fma.rp.f32", &[ONE + 1, ONE + 1, 0], ONE + 3),
        ("sqrt.rp.f32", &[0x4000_0000], 0x3fb5_04f4),
        ("sqrt.rz.f32", &[0x4000_0000], 0x3fb5_04f3),
        ("min.f32", &[NAN, ONE], ONE),
        ("min.NaN.f32", &[ONE, NAN], NAN),
        ("max.f32", &[MINUS, 0], 0),
        ("add.f16x2", &[0x3c00_4000, 0x3c00_4000], 0x4000_4400),
        ("testp.subnormal.f32", &[1], 1),
        ("cvt.s32.s8", &[0x80], 0xffff_ff80),
        ("cvt.sat.u8.s32", &[-1i64 as u64], 0),
        ("cvt.rni.s32.f32", &[0x4020_0000], 2),
        ("cvt.rzi.u32.f32", &[0x7f80_0000], 0xffff_ffff),
        ("cvt.rzi.s32.f32", &[NAN], 0),
        ("cvt.rz.f32.u32", &[0xffff_ffff], 0x4f7f_ffff),
        ("cvt.rn.satfinite.f16.f32", &[0x7f80_0000], 0x7bff),
        ("cvt.rn.bf16x2.f32", &[ONE, 0x4000_0000], 0x3f80_4000),
        ("cvt.pack.sat.s16.s32", &[70_000, -70_000i64 as u64], 0x7fff_8000),
    ];
    for &(spelling, sources, expected) in cases {
        let (sources, mut result) =
            ([0, 1, 2, 3].map(|index| [*sources.get(index).unwrap_or(&sources[0])]), [0]);
        (meaning(&Form::new(spelling)).unwrap().result)(
            &mut result,
            sources.each_ref().map(|source| &source[..]),
        );
        assert_eq!(result[0] & 0xffff_ffff, expected, "{spelling}: {:#x}", result[0]);
    }
}

#[test]
fn carries() {
    for (spelling, sources, expected) in [
        ("add.cc.u32", [0xffff_ffff, 1, 0], 1),
        ("addc.cc.u32", [0xffff_fffe, 0, 1], 0),
        ("subc.cc.u32", [1, 1, 1], 1),
    ] {
        let mut carry = [0];
        meaning(&Form::new(spelling)).unwrap().second.unwrap()(
            &mut carry,
            [&sources[0..1], &sources[1..2], &sources[2..3], &[0]],
        );
        assert_eq!(carry, [expected], "{spelling}");
    }
}

#[test]
fn shuffles_stay_within_their_segment() {
    let source = |mode: &str, lane, b, c| {
        shuffle_source(&Form::new(&format!("shfl.sync.{mode}.b32")), lane, b, c)
    };
    assert_eq!([source("up", 9, 1, 0x1800), source("up", 8, 1, 0x1800)], [Some(8), None]);
    assert_eq!([source("down", 14, 1, 0x181f), source("down", 15, 1, 0x181f)], [Some(15), None]);
    assert_eq!([source("idx", 20, 3, 0x101f), source("bfly", 5, 16, 0x1f)], [Some(19), Some(21)]);
}
