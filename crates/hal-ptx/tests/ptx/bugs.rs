//! The `bug` and `speed` rules.

use hal_ptx::{Category, PtxAnalyzer, PtxBugClass, PtxOptions, Severity};

use crate::{HEADER, modules, read, strict};

#[test]
fn annotated_modules_have_their_marked_findings_and_no_others() {
    for (name, text) in modules("annotated") {
        let marks = (1..).zip(text.lines()).flat_map(|(line, text)| {
            text.split("//~").skip(1).map(move |mark| format!("{line}: {}", mark.trim()))
        });
        let result = strict(&text);
        let found = result
            .bugs
            .iter()
            .map(|bug| format!("{}: {} {}", bug.line, bug.severity, bug.class.rule()));
        assert_eq!(
            found.collect::<Vec<_>>(),
            marks.collect::<Vec<_>>(),
            "{name}: {:#?}",
            result.bugs
        );
    }
}

#[test]
fn each_faulty_twin_is_caught_and_each_mended_one_is_clean() {
    let (source, faulty, mended) =
        (read("twins/twins.cu"), read("twins/faulty.ptx"), read("twins/mended.ptx"));
    let lines: Vec<_> = source.lines().collect();
    let mut twins: Vec<([u32; 3], &str, PtxBugClass)> = (lines.windows(2))
        .filter_map(|pair| {
            let (name, _) = pair[1].strip_prefix("KERNEL(")?.split_once(',')?;
            let (rule, block) = pair[0].strip_prefix("// ").unwrap().split_once(' ').unwrap();
            let block: Vec<_> = block.split(',').map(|size| size.parse().unwrap()).collect();
            Some((block.try_into().unwrap(), name, rule.parse().unwrap()))
        })
        .collect();
    assert_eq!(twins.len(), faulty.matches(".entry").count());
    twins.sort();
    for alike in twins.chunk_by(|a, b| a.0 == b.0) {
        let [faulty, mended] = [&faulty, &mended].map(|ptx| {
            // The twins are written for one block, and in more they would all store to the same words.
            let options = PtxOptions::new().block(alike[0].0).allow(PtxBugClass::GlobalRace);
            PtxAnalyzer::strict().analyze_with(ptx, &options)
        });
        for &(_, name, class) in alike {
            let is_own = |bug: &&hal_ptx::PtxBug| bug.kernel.as_deref() == Some(name);
            assert!(
                faulty.bugs.iter().filter(is_own).any(|bug| bug.class == class),
                "{name} is missed"
            );
            let alarm = mended
                .bugs
                .iter()
                .filter(is_own)
                .find(|bug| bug.class == class || bug.class.category() == Category::Bug);
            assert_eq!(alarm, None, "{name}");
            assert_eq!(
                mended.kernels.iter().find(|kernel| kernel.name == name).unwrap().not_analysed,
                None,
                "{name}"
            );
        }
    }
}

#[test]
fn correct_kernels_have_no_error_even_with_a_guessed_block() {
    let labels = read("labelled/labels.tsv");
    let clean = modules("labelled").into_iter().filter(|(name, _)| {
        labels.lines().any(|row| row.starts_with(name) && row.contains("\tclean\t"))
    });
    for (name, text) in modules("compiled")
        .into_iter()
        .chain(clean)
        .chain([("mended".to_owned(), read("twins/mended.ptx"))])
    {
        let undeclared: Vec<_> =
            text.lines().filter(|line| !line.starts_with(".maxntid")).collect();
        assert_eq!(PtxAnalyzer::new().analyze(&undeclared.join("\n")).bugs, [], "{name}");
    }
}

#[test]
fn a_finding_that_depends_on_the_guess_is_a_warning() {
    let severity = |file: &str, block: Option<[u32; 3]>| {
        let mut options = PtxOptions::new();
        options.block = block;
        let text = read(file).replace(".maxntid", "//");
        let result = PtxAnalyzer::strict().analyze_with(text, &options);
        assert_eq!(result.kernels[0].is_block_guessed, block.is_none());
        result.bugs.iter().map(|bug| bug.severity).max()
    };
    // The last of 256 threads overruns the array.
    assert_eq!(severity("labelled/k102.ptx", Some([256, 1, 1])), Some(Severity::Error));
    assert_eq!(severity("labelled/k102.ptx", Some([128, 1, 1])), None);
    assert_eq!(severity("labelled/k102.ptx", None), Some(Severity::Warning));
    // All threads read what the first one writes, however many they are.
    assert_eq!(severity("labelled/k100.ptx", None), Some(Severity::Error));
}

#[test]
fn a_lock_in_global_memory_makes_a_race_only_a_warning() {
    let ptx = format!(
        "{HEADER}.global .u32 lock;
        .entry k() .reqntid 32 {{
            .shared .u32 owner; .reg .u32 t, old; .reg .pred is_held;
            mov.u32 t, %tid.x;
        spin:
            atom.global.cas.b32 old, [lock], 0, 1; setp.ne.u32 is_held, old, 0; @is_held bra spin;
            membar.gl;
            st.shared.u32 [owner], t;
            membar.gl;
            atom.global.exch.b32 old, [lock], 0;
        }}"
    );
    let found: Vec<_> = strict(&ptx).bugs.iter().map(|bug| (bug.class, bug.severity)).collect();
    assert_eq!(found, [(PtxBugClass::MissingBarrierSync, Severity::Warning)]);
}

#[test]
fn a_race_comes_with_its_witness() {
    let ptx = format!(
        "{HEADER}.file 1 \"rotate.cu\"
        .entry k() .reqntid 2, 2 {{
            .shared .u32 s[4]; .reg .u32 t, a;
            mov.u32 t, %tid.y; mov.u32 a, %tid.x; mad.lo.u32 t, t, 2, a; mov.u32 a, s; mad.lo.u32 a, t, 4, a;
            .loc 1 20 0
            st.shared.u32 [a], t;
            .loc 1 21 0
            ld.shared.u32 t, [s+12];
        }}"
    );
    let bug = &strict(&ptx).bugs[0];
    assert_eq!(
        bug.message,
        "thread (0,0) reads offset 12 of `s` at line 11, and thread (1,1) writes it at line 9, with nothing to order them"
    );
    assert_eq!(
        (bug.line, bug.column, bug.source.as_ref().unwrap().to_string()),
        (11, 13, "rotate.cu:21".to_owned())
    );
    assert_eq!((bug.related[0].line, bug.related[0].source.as_ref().unwrap().line), (9, 20));
}

#[test]
fn what_is_not_followed_is_not_called_clean() {
    let why = |declarations: &str, body: &str| {
        let result = strict(&format!(
            "{HEADER}{declarations}\n.entry k(.param .u64 p) .reqntid 64 {{ .reg .u32 t; .reg .u64 a; .reg .pred q; mov.u32 t, %tid.x;\n{body}\n}}"
        ));
        assert_eq!(result.bugs, []);
        result.kernels[0].not_analysed.clone().unwrap_or_default()
    };
    assert_eq!(why("", "bar.sync 0;"), "");
    assert!(why("", "again: bra again;").contains("longer"));
    assert!(why(".extern .func elsewhere();", "call elsewhere;").contains("`elsewhere`"));
    assert!(why(".func endless() { call endless; }", "call endless;").contains("deeper"));
    assert!(why("", "trap;").contains("trap"));
    let rare = "ld.param.u64 a, [p]; mad.wide.u32 a, t, 4, a; ld.global.u32 t, [a]; setp.ne.u32 q, t, 123456; @q ret;\nbar.sync 0;";
    assert_eq!(why("", rare), "no trial reaches line 7");
}

#[test]
fn options_narrow_what_is_reported() {
    let text = read("labelled/k009.ptx");
    let count =
        |options: PtxOptions| PtxAnalyzer::strict().analyze_with(&text, &options).bugs.len();
    assert_eq!(count(PtxOptions::new().only(Category::Bug)), 1);
    assert_eq!(count(PtxOptions::new().only(Category::Speed)), 0);
    assert_eq!(count(PtxOptions::new().only(Category::Invalid)), 0);
    assert_eq!(count(PtxOptions::new().allow(PtxBugClass::MissingBarrierSync)), 0);
    // Warnings and notes need `strict`.
    for file in ["labelled/k108.ptx", "labelled/k048.ptx"] {
        assert!(
            PtxAnalyzer::new().analyze(&read(file)).bugs.is_empty()
                && !strict(&read(file)).bugs.is_empty()
        );
    }
}

/// The rules of the `bug` findings in a module, with their severities.
fn bugs_in(ptx: &str) -> Vec<(&'static str, Severity)> {
    let result = PtxAnalyzer::strict().analyze_with(ptx, &PtxOptions::new().only(Category::Bug));
    result.bugs.iter().map(|bug| (bug.class.rule(), bug.severity)).collect()
}

#[test]
fn a_variable_that_the_host_may_set_is_not_taken_for_its_initial_value() {
    let stores_product_with = |declaration: &str, load: &str| {
        bugs_in(&format!(
            "{HEADER}{declaration}
            .entry k() .reqntid 64 {{
                .shared .u32 last; .reg .u32 t, factor;
                mov.u32 t, %tid.x; {load} mul.lo.u32 t, t, factor; st.shared.u32 [last], t;
            }}"
        ))
    };
    let race = [("shared-race", Severity::Error)];
    assert_eq!(stores_product_with(".global .u32 scale;", "ld.global.u32 factor, [scale];"), race);
    assert_eq!(
        stores_product_with(".const .u32 scale = 0;", "ld.const.u32 factor, [scale];"),
        race
    );
    assert_eq!(stores_product_with("", "mov.u32 factor, 0;"), []);
}

#[test]
fn a_kernel_that_tests_its_shape_is_tried_with_each_answer() {
    let skips_barrier_if = |test: &str| {
        bugs_in(&format!(
            "{HEADER}.entry k(.param .u64 out) {{
                .shared .u32 first; .reg .u32 t, row, size; .reg .u64 at; .reg .pred is_first, skips;
                mov.u32 t, %tid.x; mov.u32 row, %tid.y; mov.u32 size, %ntid.x; mad.lo.u32 t, row, size, t;
                setp.eq.u32 is_first, t, 0; @is_first st.shared.u32 [first], 5;
                {test} @skips bra read; bar.sync 0;
            read:
                ld.shared.u32 row, [first]; ld.param.u64 at, [out]; mad.wide.u32 at, t, 4, at;
                st.global.u32 [at], row;
            }}"
        ))
    };
    let race = [("shared-race", Severity::Warning)];
    assert_eq!(skips_barrier_if("setp.eq.u32 skips, size, 96;"), race);
    assert_eq!(skips_barrier_if("setp.gt.u32 skips, size, 512;"), race);
    assert_eq!(skips_barrier_if("mov.u32 size, %ntid.y; setp.eq.u32 skips, size, 1;"), race);
    assert_eq!(skips_barrier_if("setp.eq.u32 skips, size, 0;"), []);
}

#[test]
fn before_volta_a_trap_in_a_callee_keeps_threads_from_a_barrier() {
    let on = |target: &str, call: &str| {
        bugs_in(&format!(
            ".version 6.0 .target {target} .address_size 64
            .func stop() {{ trap; }}
            .func fail() {{ call stop; }}
            .entry k() .reqntid 64 {{
                .reg .u32 t; .reg .pred is_odd;
                mov.u32 t, %tid.x; and.b32 t, t, 1; setp.eq.u32 is_odd, t, 1;
                {call} bar.sync 0;
            }}"
        ))
    };
    for call in ["@is_odd call stop;", "@is_odd call fail;", "@!is_odd bra on; call fail; on:"] {
        assert_eq!(on("sm_60", call), [("divergent-barrier", Severity::Warning)], "{call}");
        assert_eq!(on("sm_70", call), [], "{call}");
    }
}
