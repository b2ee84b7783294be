//! `cargo xtask package`: the packages, and each way in which a user gets the crates.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::shell::{cargo, output, root, run, target_dir};
use crate::workspace::{Package, published};

const PROGRAM: &str = include_str!("../../tests/user/src/main.rs");

/// Builds and runs the program, with each library taken as `source` says.
fn run_program(
    folder: &Path,
    crates: &[Package],
    source: impl Fn(&Package) -> String,
) -> Result<()> {
    let libraries = crates.iter().filter(|it| it.is_library());
    let dependencies: String =
        libraries.map(|it| format!("{} = {}\n", it.name, source(it))).collect();
    let manifest = format!(
        "[package]\nname = 'user'\nedition = '2024'\n[workspace]\n[dependencies]\n{dependencies}"
    );
    fs::create_dir_all(folder.join("src"))?;
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::write(folder.join("src/main.rs"), PROGRAM)?;
    fs::write(folder.join("src/toy.rs"), include_str!("../../tests/user/src/toy.rs"))?;
    run(&mut as_user("run --quiet", folder))
}

/// Cargo outside the checkout, so with none of its settings. What it builds is kept for the next run.
fn as_user(arguments: &str, folder: &Path) -> Command {
    let mut command = cargo(arguments);
    command
        .current_dir(folder)
        .env("CARGO_TARGET_DIR", target_dir().join("user"))
        .env("CARGO_PROFILE_DEV_DEBUG", "false");
    command
}

/// Cargo puts them in the order of their dependencies, and resolves each against those before it.
pub(crate) fn make_packages() -> Result<Vec<Package>> {
    let crates = published()?;
    let mut package = cargo("package --quiet --locked --no-verify --allow-dirty");
    run(package.args(crates.iter().flat_map(|it| ["--package", &it.name])))?;
    Ok(crates)
}

pub(crate) fn check() -> Result<()> {
    let crates = make_packages()?;
    let scratch = tempfile::tempdir()?;
    let packaged = scratch.path().join("packaged");
    let from_git = scratch.path().join("from-git");
    let unpacked = |it: &Package| packaged.join(format!("{}-{}", it.name, it.version));

    // The unpacked packages stand in for the registry.
    fs::create_dir_all(packaged.join(".cargo"))?;
    let mut patches = "[patch.crates-io]\n".to_owned();
    for it in &crates {
        let file = target_dir().join(format!("package/{}-{}.crate", it.name, it.version));
        run(Command::new("tar").arg("-xzf").arg(file).current_dir(&packaged))?;
        if it.is_library() {
            patches += &format!("{}.path = {}\n", it.name, json!(unpacked(it)));
        }
    }
    fs::write(packaged.join(".cargo/config.toml"), patches)?;
    run_program(&packaged.join("user"), &crates, |it| format!("'={}'", it.version))?;

    for program in crates.iter().filter(|it| !it.is_library()) {
        run(as_user("install --quiet --debug --path . --root", &unpacked(program))
            .arg(scratch.path()))?;
    }
    let devices = output(Command::new(scratch.path().join("bin/hal")).arg("devices"))?;
    ensure!(devices.contains("sim:0"), "the installed `hal` lists:\n{devices}");

    // This takes the last commit, and not the files as they are.
    let url = json!(format!("file://{}", root().display()));
    run_program(&from_git, &crates, |_| format!("{{ git = {url} }}"))?;
    println!("{} packages are in {}", crates.len(), target_dir().join("package").display());
    Ok(())
}
