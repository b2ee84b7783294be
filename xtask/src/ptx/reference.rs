//! `cargo xtask rules`: writes the reference of `hal check`'s rules.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use hal_ptx::PtxBugClass;

use crate::shell::root;

fn path() -> PathBuf {
    root().join("docs/ptx-rules.md")
}

fn page() -> Result<String> {
    let mut page = "# The rules of `hal check`\n\n\
        `cargo xtask rules` writes this page from `crates/hal-ptx-ir/src/report/rules`. `hal check --explain RULE`\n\
        shows each example as two whole modules.\n\n\
        | Rule | Category | Finds |\n|---|---|---|\n"
        .to_owned();
    for class in PtxBugClass::ALL {
        writeln!(
            page,
            "| [`{0}`](#{0}) | {1} | {2} |",
            class.rule(),
            class.category(),
            class.summary()
        )?;
    }
    for class in PtxBugClass::ALL {
        let explanation = class.explain();
        writeln!(page, "\n## {}\n\n{}\n\n```diff", class.rule(), explanation.text)?;
        let difference = similar::TextDiff::from_lines(&explanation.faulty, &explanation.mended);
        // All examples have the same four lines of header.
        for change in difference.iter_all_changes().skip(4) {
            write!(page, "{}{change}", change.tag())?;
        }
        page += "```\n";
    }
    Ok(page)
}

pub(crate) fn write() -> Result<()> {
    Ok(std::fs::write(path(), page()?)?)
}

pub(crate) fn check() -> Result<()> {
    let stored = std::fs::read_to_string(path())?.replace('\r', "");
    ensure!(stored == page()?, "docs/ptx-rules.md is out of date: run `cargo xtask rules`");
    Ok(())
}
