//! The checks that run no code of the product.

pub(crate) mod cycles;
mod manifests;
mod source;

use std::process::Command;

use anyhow::Result;

use crate::install::Package::Conda;
use crate::install::{or_skip, prefix};
use crate::shell::{cargo, root, run};
use crate::workspace::published;

const CARGO_DENY: &str = "cargo-deny";
const BENCHES: &str = "--manifest-path benches/Cargo.toml";

/// Those that only read files, and so take seconds.
pub(crate) fn check_source() -> Result<()> {
    run(&mut cargo("fmt --all --check"))?;
    run(&mut cargo(&format!("fmt --all --check {BENCHES}")))?;
    cycles::check(None)?;
    source::check_contract_size()?;
    source::check_scenarios()?;
    manifests::check()
}

fn clippy(arguments: &str) -> Result<()> {
    run(&mut cargo(&format!("clippy --quiet --locked {arguments} -- -D warnings")))
}

pub(crate) fn check_workspace() -> Result<()> {
    clippy("--workspace --all-targets --all-features")
}

pub(crate) fn check_benches() -> Result<()> {
    clippy(&format!("--workspace --all-targets {BENCHES}"))
}

/// hal-core's contract builds with no feature, and each feature of a package builds without the others.
pub(crate) fn check_each_feature_alone() -> Result<()> {
    clippy("--package hal-core --no-default-features")?;
    for package in published()? {
        let name = &package.name;
        for feature in package.features.keys().filter(|&feature| feature != "default") {
            clippy(&format!("--package {name} --no-default-features --features {feature}"))?;
        }
    }
    Ok(())
}

pub(crate) fn check_licences() -> Result<()> {
    if !or_skip("the licence check", &[Conda(CARGO_DENY)])? {
        return Ok(());
    }
    // The fourth check, of advisories, needs the internet.
    run(Command::new(prefix(CARGO_DENY).join("bin/cargo-deny"))
        .args(["check", "bans", "licenses", "sources"])
        .current_dir(root()))
}
