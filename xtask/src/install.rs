//! Installing drivers and tools. Progress goes to standard error.

use std::io::{IsTerminal, stderr, stdin};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell::{cargo, is_ci, run, target_dir};

#[derive(Clone, Copy)]
pub(crate) enum Package {
    /// From Debian or a relative, system-wide.
    Apt(&'static str),
    /// From conda-forge, into a folder of its own under `target`.
    Conda(&'static str),
    /// A program's own wheel from PyPI, likewise.
    Pip(&'static str),
    /// Several wheels, into one folder of this name.
    Wheels(&'static str, &'static [&'static str]),
    /// A program built from crates.io, likewise.
    Crate(&'static str),
}

/// Where a package that is not from apt is installed.
pub(crate) fn prefix(package: &str) -> PathBuf {
    target_dir().join("tools").join(package.replace('=', "-"))
}

impl Package {
    fn is_installed(self) -> bool {
        match self {
            Self::Apt(name) => {
                let status = Command::new("dpkg-query")
                    .args(["--show", "--showformat=${db:Status-Status}", name])
                    .output();
                status.is_ok_and(|status| status.stdout.starts_with(b"installed"))
            }
            Self::Conda(name) | Self::Crate(name) | Self::Pip(name) | Self::Wheels(name, _) => {
                prefix(name).join(".installed").exists()
            }
        }
    }
}

fn apt_get(arguments: &[&str]) -> Result<()> {
    let apt_get = which::which("apt-get").context("there is no apt-get")?;
    let is_root =
        Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout.trim_ascii() == b"0");
    let mut command = Command::new("env");
    if !is_root {
        command =
            Command::new(which::which("sudo").context("apt-get needs root, and there is no sudo")?);
        if !stdin().is_terminal() {
            command.arg("--non-interactive");
        }
        command.arg("env");
    }
    run(command.arg("DEBIAN_FRONTEND=noninteractive").arg(apt_get).args(arguments).stdout(stderr()))
}

fn micromamba(name: &str) -> Result<()> {
    let mut command = Command::new(which::which("micromamba").context("there is no micromamba")?);
    command.args([
        "create",
        "--yes",
        "--quiet",
        "--override-channels",
        "--channel",
        "conda-forge",
        "--prefix",
    ]);
    install_into_prefix(command, name, &[name])
}

fn pip(name: &str, wheels: &[&str]) -> Result<()> {
    eprintln!("installing {name} from PyPI");
    let mut command = Command::new("python3");
    command.args(["-m", "pip", "install", "--quiet", "--no-deps", "--upgrade", "--target"]);
    install_into_prefix(command, name, wheels).with_context(|| format!("cannot install {name}"))
}

/// Runs a command that takes a folder and then packages.
fn install_into_prefix(mut command: Command, name: &str, packages: &[&str]) -> Result<()> {
    run(command.arg(prefix(name)).args(packages).stdout(stderr()))?;
    Ok(std::fs::write(prefix(name).join(".installed"), "")?)
}

/// Installs those of the packages that are missing.
pub(crate) fn require(packages: &[Package]) -> Result<()> {
    let mut from_apt = Vec::new();
    for &package in packages.iter().filter(|package| !package.is_installed()) {
        match package {
            Package::Apt(name) => from_apt.push(name),
            Package::Pip(name) => pip(name, &[name])?,
            Package::Wheels(name, wheels) => pip(name, wheels)?,
            Package::Crate(name) => {
                install_into_prefix(cargo("install --locked --root"), name, &[name])?
            }
            Package::Conda(name) => {
                eprintln!("installing {name} from conda-forge");
                micromamba(name).with_context(|| format!("cannot install {name}"))?;
            }
        }
    }
    if !from_apt.is_empty() {
        let names = from_apt.join(" ");
        eprintln!("installing with apt: {names}");
        let install =
            [&["install", "--yes", "--quiet", "--no-install-recommends"], &from_apt[..]].concat();
        apt_get(&["update", "--quiet"])
            .and_then(|()| apt_get(&install))
            .with_context(|| format!("cannot install {names}"))?;
    }
    Ok(())
}

/// Whether a tier can run. Outside CI, one whose packages cannot be had is skipped with a notice.
pub(crate) fn or_skip(tier: &str, packages: &[Package]) -> Result<bool> {
    let Err(error) = require(packages) else { return Ok(true) };
    ensure!(!is_ci(), "{tier} is required in CI: {error:#}");
    eprintln!("SKIPPED: {tier}: {error:#}");
    Ok(false)
}
