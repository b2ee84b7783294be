use std::fs;

use super::graph::cycles;
use super::tree::ModuleTree;

/// Each cycle as its dependencies, such as `a>b b>a`. The first file is the crate's root.
fn cycles_in_files(files: &[(&str, &str)]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let tree = ModuleTree::read(&folder.path().join(files[0].0)).unwrap();
    let mut found = Vec::new();
    for cycle in cycles(&tree) {
        let pairs = cycle.dependencies.iter().map(|it| format!("{}>{}", it.from, it.to));
        found.push(pairs.collect::<Vec<_>>().join(" ").replace("crate::", ""));
    }
    found
}

fn cycles_in(source: &str) -> Vec<String> {
    cycles_in_files(&[("lib.rs", source)])
}

/// A crate where `b` depends on `a`, and `a` has this code.
fn with_a(code: &str) -> String {
    format!(
        "pub use b::B as Renamed; pub use b::*; pub struct Own;
         mod a {{ pub struct A; {code} }}
         mod b {{
             use crate::a::A;
             pub struct B;
             pub fn b() {{}}
             #[macro_export] macro_rules! exported {{ () => {{}} }}
             pub mod inner {{ pub struct Inner; }}
         }}"
    )
}

#[test]
fn each_way_of_naming_a_sibling_closes_the_circle() {
    let ways = [
        "use crate::b::B;",
        "use super::b::{self, inner::Inner};",
        "use crate::b::*;",
        "use crate::Renamed;",
        "use crate::B;",
        "use super::*; fn f(_: B) {}",
        "fn f() { crate::b::b() }",
        "fn f() { use crate::b::B; }",
        "fn f(_: Vec<super::b::inner::Inner>) {}",
        "fn f() { println!(\"{:?}\", [crate::b::B]) }",
        "fn f() { crate::exported!() }",
        "macro_rules! m { () => { $crate::b::B } }",
        "use crate::b::MadeByAMacro;",
        "mod deep { use super::super::b::B; }",
        "#[cfg(not(test))] use crate::b::B;",
    ];
    for code in ways {
        assert_eq!(cycles_in(&with_a(code)), ["a>b b>a"], "{code}");
    }
}

#[test]
fn what_is_no_dependency_closes_no_circle() {
    let harmless = [
        "",
        "use crate::Own;",
        "use other_crate::b::B;",
        "fn f(_: ::b::B) {}",
        "use super::*; struct B; fn f(_: B, inner: u8) -> u8 { inner }",
        "use super::*; use other_crate::B; fn f(_: B) {}",
        "/// See [`crate::b::B`].\n fn f() -> &'static str { \"crate::b::B\" }",
        "#[cfg(test)] use crate::b::B;",
        "#[cfg(all(test, unix))] mod tests { use crate::b::B; }",
        "impl A { #[cfg(test)] fn f(_: crate::b::B) {} }",
    ];
    for code in harmless {
        assert_eq!(cycles_in(&with_a(code)), [""; 0], "{code}");
    }
}

#[test]
fn a_long_circle_is_reported_without_the_modules_that_only_use_it() {
    let source = "mod a { use crate::b::B; } mod b { use crate::c::C; } mod c { use crate::a::A; }
                  mod d { use crate::a::A; }";
    assert_eq!(cycles_in(source), ["a>b b>c c>a"]);
}

#[test]
fn a_parent_and_its_child_may_use_each_other() {
    let source = "mod a { use self::b::B; pub struct A; mod b { use super::A; pub struct B; } }";
    assert_eq!(cycles_in(source), [""; 0]);
}

#[test]
fn globs_that_import_each_other_are_a_circle_and_not_a_hang() {
    let source =
        "mod a { pub use crate::b::*; fn f(_: Unknown) {} } mod b { pub use crate::a::*; }";
    assert_eq!(cycles_in(source), ["a>b b>a"]);
}

#[test]
fn circles_are_found_at_each_level_and_in_each_layout_of_files() {
    let files = [
        ("lib.rs", "mod a; mod b; #[path = \"elsewhere/file.rs\"] mod c;"),
        ("a.rs", "mod x; mod y; use self::y::Y;"),
        ("a/x.rs", "use super::Y; pub struct X;"),
        ("a/y/mod.rs", "use crate::a::x::X; pub struct Y;"),
        ("b/mod.rs", "use crate::c::C;"),
        ("elsewhere/file.rs", "use crate::b::B;"),
    ];
    assert_eq!(cycles_in_files(&files), ["a::x>a::y a::y>a::x", "b>c c>b"]);
}
