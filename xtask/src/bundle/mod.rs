//! `cargo xtask bundle`: the programs and the script that make a report on a GPU machine with no Rust.

mod check;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

pub(crate) use self::check::{check_archive, check_script};
use crate::peers;
use crate::shell::{cargo, output, root, run, target_dir};

/// The limit of the unpacked files, and so of the archive too.
const MAX_BYTES: u64 = 50_000_000;
const PROGRAMS: [&str; 5] = ["hal", "matmul", "sort", "cg", "peers"];

fn archive() -> PathBuf {
    target_dir().join("bundle.tar.xz")
}

/// Adds the script, and the line that its report names the build by.
fn add_script(folder: &Path) -> Result<()> {
    fs::copy(root().join("xtask/src/bundle/run.sh"), folder.join("run.sh"))?;
    let commit =
        output(Command::new("git").args(["describe", "--always", "--dirty"]).current_dir(root()));
    let commit = commit.as_deref().map_or("an unknown commit", str::trim);
    Ok(fs::write(folder.join("VERSION"), format!("built from {commit}\n"))?)
}

pub(crate) fn make() -> Result<()> {
    // With the default packages and no test, the dependencies have the features that a plain
    // `cargo build --release` gives them, and are not built again.
    let programs = PROGRAMS.map(|name| format!("--bin {name}")).join(" ");
    run(&mut cargo(&format!("build --release --locked --features hal-cli/hip {programs}")))?;

    let folder = target_dir().join("bundle");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    for name in PROGRAMS {
        let built = target_dir().join("release").join(name);
        run(Command::new("strip").arg(built).arg("-o").arg(folder.join(name)))?;
    }
    if let Some(cub) = peers::cub_for_gpus()? {
        run(Command::new("strip").arg(cub).arg("-o").arg(folder.join("libcub_peer.so")))?;
    }
    add_script(&folder)?;
    let mut unpacked = 0;
    for entry in fs::read_dir(&folder)? {
        unpacked += entry?.metadata()?.len();
    }
    ensure!(
        unpacked < MAX_BYTES,
        "the bundle has {unpacked} bytes, above the limit of {MAX_BYTES}"
    );

    let archive = archive();
    run(Command::new("tar").arg("-cJf").arg(&archive).arg("-C").arg(target_dir()).arg("bundle"))?;
    println!(
        "{} ({:.1} MB, and {:.1} MB unpacked): unpack it on the machine, and run bundle/run.sh",
        archive.display(),
        fs::metadata(&archive)?.len() as f64 / 1e6,
        unpacked as f64 / 1e6,
    );
    Ok(())
}
