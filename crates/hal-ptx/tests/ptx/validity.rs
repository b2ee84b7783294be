//! The `invalid` rules, and what is built on a valid module.

use hal_ptx::hal_core::{ErrorKind, ParamKind};
use hal_ptx::{Category, PtxAnalyzer, PtxBugClass, PtxOptions, signatures};
use hal_test_support::verdicts;

use crate::{HEADER, read, strict};

#[test]
fn each_piece_gets_the_assemblers_verdict() {
    let table = read("verdicts.tsv");
    assert_eq!(verdicts::cases(&table).count(), table.lines().count());
    for case in verdicts::cases(&table) {
        let result = PtxAnalyzer::new()
            .analyze_with(&case.module, &PtxOptions::new().only(Category::Invalid));
        let rule = result.bugs.first().map_or("valid", |bug| bug.class.rule());
        assert_eq!(rule, case.rule, "{:?}\n{}", result.bugs, case.module);
    }
}

#[test]
fn each_rules_example_breaks_just_that_rule_until_it_is_mended() {
    let options = PtxOptions::new().require_kernel();
    for &class in PtxBugClass::ALL {
        let page = class.explain();
        let mut found: Vec<_> = PtxAnalyzer::strict()
            .analyze_with(&page.faulty, &options)
            .bugs
            .iter()
            .map(|bug| bug.class)
            .collect();
        found.dedup();
        assert_eq!(found, [class], "{}", page.faulty);
        assert_eq!(
            PtxAnalyzer::strict().analyze_with(&page.mended, &options).bugs,
            [],
            "{}",
            page.mended
        );
        assert_eq!(class.rule().parse::<PtxBugClass>().unwrap(), class);
    }
}

#[test]
fn the_result_has_the_specified_surface() {
    let result = PtxAnalyzer { strict: false }
        .analyze(&format!("{HEADER}.entry a() {{}}\n.entry b() {{\n  frob;\n}}"));
    assert_eq!((result.kernel_names.join(" "), result.lines_analyzed), ("a b".to_owned(), 7));
    assert_eq!((result.bugs[0].line, result.bugs[0].instruction.as_str()), (6, "frob;"));
    assert_eq!(result.bug_count(&PtxBugClass::UnknownInstruction), 1);
    assert!(!result.is_valid() && !result.has_bug(&PtxBugClass::MissingEntryPoint));
    let classes = [
        PtxBugClass::InvalidSyntax,
        PtxBugClass::MissingBarrierSync,
        PtxBugClass::MissingEntryPoint,
    ];
    assert_eq!(
        classes.map(|class| class.to_string()),
        ["invalid_syntax", "missing_barrier", "missing_entry"]
    );
    assert!(strict(&format!("{HEADER}.func f() {{}}")).is_valid());
}

#[test]
fn what_a_newer_version_may_have_is_not_analysed() {
    let module = |version: &str, line: &str| {
        strict(&format!(
            ".version {version}\n.target sm_90\n.entry old() {{}}\n.entry new() {{\n.reg .u32 a;\n{line}\nret;\n}}"
        ))
    };
    for line in [
        "warp.teleport.u32 a, [a], {a, a};",
        "add.quantum.u32 a, a, a;",
        "cvt.pack.sat.s32.s32 a, a, a;",
        "mov.u32 a, %galaxy;",
        ".hint 3;",
    ] {
        let newer = module("10.0", line);
        assert_eq!(newer.bugs, [], "{line}");
        assert_eq!(newer.kernels[0].not_analysed, None);
        assert!(
            newer.kernels[1].not_analysed.as_ref().unwrap().contains("line 6"),
            "{:?}",
            newer.kernels
        );
        assert!(!module("9.5", line).is_valid(), "{line}");
    }
    assert!(module("10.0", "add.f32 a, a, a;").has_bug(&PtxBugClass::TypeMismatch));
}

#[test]
fn signatures_give_kinds_offsets_and_limits() {
    let ptx = format!(
        "{HEADER}.shared .align 8 .b8 pool[100];
        .func helper() {{ .reg .u64 a; mov.u64 a, pool; }}
        .entry k(.param .u8 flag, .param .u64 any, .param .u64 .ptr .global .align 16 data, .param .align 16 .b8 blob[20],
                 .param .u32 .ptr .shared scratch) .reqntid 8, 4 {{ .shared .u32 own; call helper; }}
        .entry bounded() .maxntid 128 {{}}"
    );
    let kernels = signatures("k.ptx", &ptx).unwrap();
    let params: Vec<_> =
        kernels[0].signature.params.iter().map(|param| (param.kind, param.bytes)).collect();
    use ParamKind::*;
    assert_eq!(
        params,
        [(Value, Some(1)), (Unknown, Some(8)), (Buffer, None), (Value, Some(20)), (Local, None)]
    );
    assert_eq!(
        (&kernels[0].offsets[..], kernels[0].parameter_bytes),
        (&[0, 8, 16, 32, 52][..], 56)
    );
    let limits = kernels.iter().map(|kernel| {
        (kernel.limits.block, kernel.limits.max_block_threads, kernel.limits.shared_bytes)
    });
    assert_eq!(limits.collect::<Vec<_>>(), [(Some([8, 4, 1]), 32, 108), (None, 128, 0)]);

    let error = signatures("<ptx>", format!("{HEADER}.entry k() {{ frob; }}")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidProgram);
    assert!(error.to_string().contains("4:14"), "{error}");
}
