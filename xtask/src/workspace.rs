//! The workspace's packages, as cargo describes them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use crate::shell::{cargo, output};

/// The fields that we read of a package in `cargo metadata`.
#[derive(Deserialize)]
pub(crate) struct Package {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) description: Option<String>,
    pub(crate) license: Option<String>,
    pub(crate) readme: Option<String>,
    pub(crate) rust_version: Option<String>,
    pub(crate) repository: Option<String>,
    pub(crate) features: BTreeMap<String, Vec<String>>,
    manifest_path: PathBuf,
    /// The registries that it may go to. `None` allows all of them.
    publish: Option<Vec<String>>,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    kind: Vec<String>,
    src_path: PathBuf,
}

impl Target {
    fn is_any_of(&self, kinds: &[&str]) -> bool {
        self.kind.iter().any(|kind| kinds.contains(&kind.as_str()))
    }
}

impl Package {
    pub(crate) fn folder(&self) -> &Path {
        self.manifest_path.parent().unwrap_or(&self.manifest_path)
    }

    pub(crate) fn is_library(&self) -> bool {
        self.targets.iter().any(|target| target.is_any_of(&["lib"]))
    }
}

fn packages(manifest: &str) -> Result<Vec<Package>> {
    #[derive(Deserialize)]
    struct Metadata {
        packages: Vec<Package>,
    }
    let mut command = cargo("metadata --no-deps --format-version 1 --manifest-path");
    let metadata: Metadata = serde_json::from_str(&output(command.arg(manifest))?)?;
    Ok(metadata.packages)
}

/// The packages that go to crates.io.
pub(crate) fn published() -> Result<Vec<Package>> {
    let mut packages = packages("Cargo.toml")?;
    packages.retain(|package| package.publish.is_none());
    Ok(packages)
}

/// The root file of each library and program, the benchmark's too, with the name of its package.
pub(crate) fn crate_roots() -> Result<Vec<(String, PathBuf)>> {
    let mut roots = Vec::new();
    for package in packages("Cargo.toml")?.into_iter().chain(packages("benches/Cargo.toml")?) {
        for target in package.targets {
            if target.is_any_of(&["lib", "cdylib", "bin"]) {
                roots.push((package.name.clone(), target.src_path));
            }
        }
    }
    Ok(roots)
}
