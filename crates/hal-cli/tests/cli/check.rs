//! `hal check`.

use std::fs;
use std::process::{Output, Stdio};

use serde_json::{Value, json};

use crate::Folder;

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../hal-ptx/tests/data");

/// A folder with a race, its mended twin, an invalid module and a bank conflict.
fn kernels() -> Folder {
    let folder = Folder::new();
    fs::create_dir_all(folder.path("ptx/deep")).unwrap();
    let files = [
        ("labelled/k009.ptx", "ptx/race.ptx"),
        ("labelled/k026.ptx", "ptx/deep/clean.ptx"),
        ("reported/r01_bad.ptx", "invalid.ptx"),
        ("labelled/k074.ptx", "slow.ptx"),
    ];
    for (from, to) in files {
        fs::copy(format!("{DATA}/{from}"), folder.path(to)).unwrap();
    }
    folder
}

fn check(folder: &Folder, arguments: &[&str], input: Stdio) -> (i32, String) {
    let Output { status, stdout, .. } =
        folder.hal("check").args(arguments).stdin(input).output().unwrap();
    (status.code().unwrap(), String::from_utf8(stdout).unwrap())
}

fn run(folder: &Folder, arguments: &str) -> (i32, String) {
    check(folder, &arguments.split(' ').collect::<Vec<_>>(), Stdio::null())
}

#[test]
fn findings_are_shown_as_rustc_shows_its_own() {
    let folder = kernels();
    folder.write("empty.ptx", "");
    folder.write("binary.ptx", b"\x7fELF\0\x01");
    folder.write("endless.ptx", ".version 8.0\n.target sm_80\n.entry spin() { again: bra again; }");
    let (status, output) =
        run(&folder, "--strict ptx/race.ptx invalid.ptx slow.ptx empty.ptx binary.ptx endless.ptx");
    assert_eq!(status, 1);
    insta::assert_snapshot!(output);
}

#[test]
fn the_status_tells_errors_from_wrong_usage() {
    let folder = kernels();
    fs::create_dir(folder.path("none")).unwrap();
    for (arguments, expected) in [
        ("ptx/deep", 0),
        ("ptx", 1),
        ("ptx --allow shared-race", 0),
        ("ptx --only invalid", 0),
        ("ptx/deep --block 128", 1),
        ("invalid.ptx --only speed", 1),
        ("slow.ptx --strict", 0),
        ("missing.ptx ptx", 2),
        ("none", 2),
        ("ptx --allow nonsense", 2),
        ("ptx --block 0", 2),
        ("ptx --block 64,64", 2),
        ("--explain nonsense", 2),
        ("--strict", 2),
    ] {
        assert_eq!(run(&folder, arguments).0, expected, "{arguments}");
    }
}

#[test]
fn json_has_every_file_kernel_and_finding() {
    let folder = kernels();
    let input = fs::File::open(folder.path("invalid.ptx")).unwrap();
    let report: Value =
        serde_json::from_str(&check(&folder, &["--format", "json", "ptx", "-"], input.into()).1)
            .unwrap();
    let [clean, race, invalid] = &report["files"].as_array().unwrap()[..] else {
        panic!("{report}")
    };
    assert_eq!(
        [&clean["valid"], &clean["kernels"][0]["analysed"], &clean["findings"]],
        [&json!(true), &json!(true), &json!([])]
    );
    let finding = &race["findings"][0];
    let fields =
        ["rule", "category", "severity", "kernel", "column"].map(|key| finding[key].clone());
    assert_eq!(json!(fields), json!(["shared-race", "bug", "error", "k009", 2]));
    assert!(finding["related"][0]["instruction"].as_str().unwrap().starts_with("ld.shared"));
    assert_eq!(
        json!([
            invalid["path"],
            invalid["valid"],
            invalid["kernels"][0]["analysed"],
            invalid["findings"][0]["line"]
        ]),
        json!(["-", false, false, 19])
    );
}

#[test]
fn sarif_keeps_names_as_text() {
    let folder = kernels();
    folder.write(
        "a #1.ptx",
        ".version 8.0\n.target sm_80\n.entry k() { .reg .u32 a; add.u32 a, {a}, [a]; }",
    );
    let report: Value = serde_json::from_str(
        &check(&folder, &["--format", "sarif", "a #1.ptx", "ptx"], Stdio::null()).1,
    )
    .unwrap();
    let run = &report["runs"][0];
    let results = &report["runs"][0]["results"];
    assert_eq!(report["version"], "2.1.0");
    assert_eq!(
        results[0]["locations"][0]["physicalLocation"],
        json!({"artifactLocation": {"uri": "a%20%231.ptx"}, "region": {"startLine": 3, "startColumn": 38}})
    );
    assert!(results[0]["message"]["text"].as_str().unwrap().ends_with("`{{a}}`"));
    assert_eq!(
        run["tool"]["driver"]["rules"][results[1]["ruleIndex"].as_u64().unwrap() as usize]["id"],
        "shared-race"
    );
    assert_eq!(results[1]["relatedLocations"].as_array().unwrap().len(), 1);
}

#[test]
fn an_explanations_examples_can_be_checked() {
    let folder = Folder::new();
    let page = run(&folder, "--explain shared-race").1;
    let statuses = page.split("```ptx\n").skip(1).map(|example| {
        folder.write("example.ptx", example.split("```").next().unwrap());
        run(&folder, "example.ptx").0
    });
    assert_eq!(statuses.collect::<Vec<_>>(), [1, 0]);
}

#[test]
#[cfg(unix)]
fn linked_folders_are_searched_once() {
    use std::os::unix::fs::symlink;

    let folder = kernels();
    fs::create_dir(folder.path("top")).unwrap();
    for (target, link) in
        [("../ptx", "top/a"), ("../ptx", "top/b"), (".", "top/self"), ("gone", "top/old.so")]
    {
        symlink(target, folder.path(link)).unwrap();
    }
    let (status, output) = run(&folder, "top");
    assert_eq!(status, 1);
    assert!(output.contains("top/a/race.ptx") && output.contains("in 2 files"), "{output}");
    for link in ["ptx/deep/kernels", "ptx/deep/k.ptx"] {
        symlink("gone", folder.path(link)).unwrap();
        let output = folder.hal("check ptx/deep").output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        let message = format!("{link}: it is a link that leads nowhere");
        assert!(String::from_utf8_lossy(&output.stderr).contains(&message), "{output:?}");
    }
}

#[test]
fn a_module_of_functions_and_one_with_cr_line_ends_are_examined() {
    let folder = kernels();
    let (status, output) = run(&folder, &format!("{DATA}/annotated/functions.ptx"));
    assert_eq!(status, 1);
    assert!(output.contains("checked 5 functions in 1 file: 3 errors"), "{output}");

    let race = String::from_utf8(folder.read("ptx/race.ptx")).unwrap();
    folder
        .write("cr.ptx", race.replacen(".visible", "// k\n.visible", 1).replace('\n', "\r") + "\n");
    let output = folder.hal("check cr.ptx").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("error[shared-race]"), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains("only at LF"), "{output:?}");
}

#[test]
fn a_full_analysis_can_be_required() {
    let folder = kernels();
    let header = ".version 8.0\n.target sm_80\n";
    folder.write("endless.ptx", format!("{header}.entry spin() {{ again: bra again; }}"));
    folder.write("pointer.ptx", format!("{header}.func put(.reg .u64 at) {{ st.u32 [at], 1; }}"));
    for (arguments, expected) in [
        ("endless.ptx pointer.ptx", 0),
        ("endless.ptx --require-full-analysis", 1),
        ("pointer.ptx --require-full-analysis --format sarif", 1),
        ("ptx/deep --require-full-analysis", 0),
        ("ptx/deep --require-full-analysis --only invalid", 2),
    ] {
        assert_eq!(run(&folder, arguments).0, expected, "{arguments}");
    }
}
