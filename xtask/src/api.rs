//! `cargo xtask api`: each published library's public items, as `api.txt` beside its manifest.
//!
//! The file shows each change of the API in review. It is no promise: `docs/guide.md` has those.

use std::collections::BTreeSet;
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Result, ensure};

use crate::shell::{cargo, exit_code, is_ci, run, target_dir};
use crate::workspace::{Package, published};

/// Set when cargo runs this program in the place of rustdoc.
pub(crate) const AS_RUSTDOC: &str = "HAL_XTASK_AS_RUSTDOC";

/// The published crates that promise no stable interface.
const NOT_FOR_USERS: &[&str] = &["hal-ir", "hal-ptx-ir", "hal-streams"];

/// Rustdoc's JSON is unstable. Allowing it to cargo as a whole would build everything again.
pub(crate) fn rustdoc() -> Result<ExitCode> {
    let mut rustdoc = Command::new("rustdoc");
    Ok(exit_code(rustdoc.args(env::args_os().skip(1)).env("RUSTC_BOOTSTRAP", "1").status()?))
}

/// Traits that the compiler gives to nearly every type, and that nobody relies on here.
fn is_noise(item: &str) -> bool {
    ["Freeze for", "UnsafeUnpin for", "StructuralPartialEq for", "UnwindSafe for", "::Unpin for"]
        .iter()
        .any(|name| item.contains(name))
}

/// This is also the run of rustdoc that lints the documentation.
fn listings() -> Result<Option<Vec<(Package, String)>>> {
    // Naming examples gives dependencies the features that the tests do, so clippy has checked them already.
    let mut doc =
        cargo("doc --quiet --workspace --no-deps --locked --all-features --lib --bins --examples");
    // `current_exe` would name a deleted file once a build of the workspace has replaced this program.
    let xtask = target_dir().join("debug/xtask").with_extension(env::consts::EXE_EXTENSION);
    doc.env("RUSTDOC", xtask).env(AS_RUSTDOC, "1");
    run(doc.env("RUSTDOCFLAGS", "-D warnings -Zunstable-options --output-format=json"))?;
    let mut all = Vec::new();
    for library in published()?.into_iter().filter(|it| it.is_library()) {
        if NOT_FOR_USERS.contains(&library.name.as_str()) {
            continue;
        }
        let Some(mut items) = public_items(&library.name)? else { return Ok(None) };
        if library.name == "hal-ptx" {
            let Some(lent) = public_items("hal-ptx-ir")? else { return Ok(None) };
            items = expand_reexports(&items, "hal_ptx::", &lent, "hal_ptx_ir::");
        }
        all.push((library, items.concat()));
    }
    Ok(Some(all))
}

/// A line for each public item of a documented crate. `None` if rustdoc's output is not understood.
fn public_items(name: &str) -> Result<Option<Vec<String>>> {
    let json = target_dir().join("doc").join(name.replace('-', "_") + ".json");
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build();
    let api = match api {
        Err(error) if !is_ci() => {
            eprintln!("SKIPPED: the public API: this Rust's rustdoc is not understood: {error}");
            return Ok(None);
        }
        api => api?,
    };
    // What a trait's methods are is said where it is defined.
    let is_derived = |item: &str| {
        ["::clone(", "::fmt(", "::eq(", "::hash<", "::cmp(", "::partial_cmp("]
            .iter()
            .any(|it| item.contains(it))
    };
    let items = api.items().map(|item| format!("{item}\n"));
    Ok(Some(items.filter(|it| !is_noise(it) && !is_derived(it)).collect()))
}

/// Replaces each `pub use` of another crate's item by that item with its fields and methods, which
/// rustdoc leaves out. The item must have the same name at the root of both crates.
fn expand_reexports(own: &[String], prefix: &str, lent: &[String], lender: &str) -> Vec<String> {
    // A line is about the first of the lender's items that it names.
    let subject = |line: &str| {
        let path = line.split_once(lender)?.1;
        path.split(|c: char| !c.is_alphanumeric() && c != '_').next().map(str::to_owned)
    };
    let mut expanded = Vec::new();
    for line in own {
        let name = line.trim_end().strip_prefix("pub use ").and_then(|it| it.strip_prefix(prefix));
        let parts = lent.iter().filter(|it| name.is_some() && subject(it).as_deref() == name);
        let parts: Vec<_> = parts.map(|it| it.replace(lender, prefix)).collect();
        if parts.is_empty() {
            expanded.push(line.clone());
        }
        expanded.extend(parts);
    }
    expanded
}

pub(crate) fn write() -> Result<()> {
    listings()?
        .into_iter()
        .flatten()
        .try_for_each(|(library, items)| Ok(fs::write(library.folder().join("api.txt"), items)?))
}

pub(crate) fn check() -> Result<()> {
    for (library, items) in listings()?.into_iter().flatten() {
        let recorded = fs::read_to_string(library.folder().join("api.txt"))?;
        let [old, new] = [&recorded, &items].map(|text| text.lines().collect::<BTreeSet<_>>());
        let gone = old.difference(&new).map(|item| format!("- {item}\n"));
        let changes: String =
            gone.chain(new.difference(&old).map(|item| format!("+ {item}\n"))).collect();
        ensure!(
            changes.is_empty(),
            "the API of {} has changed. A program that follows the released user docs must keep working, \
             unless users gain by the break and the changelog has the upgrade step. Anything else may \
             change. Record it with `cargo xtask api`:\n{changes}",
            library.name
        );
    }
    Ok(())
}
