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
    let (run, results) = (&report["runs"][0], &report["runs"][0]["results"]);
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
