//! The published crates, and what each may depend on.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::shell::{cargo, output, run};

pub(crate) struct Crate {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) folder: PathBuf,
    pub(crate) is_library: bool,
    features: Vec<String>,
}

pub(crate) fn published() -> Result<Vec<Crate>> {
    let metadata: Value =
        serde_json::from_str(&output(&mut cargo("metadata --no-deps --format-version 1"))?)?;
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let describe = |package: Value| {
        let text = |key: &str| package[key].as_str().unwrap_or_default().to_owned();
        let (name, folder) =
            (text("name"), PathBuf::from(text("manifest_path")).with_file_name(""));
        for key in ["description", "license", "readme", "rust_version"] {
            ensure!(!text(key).is_empty(), "{name} has no {key}");
        }
        for file in ["CHANGELOG.md", "LICENSE-MIT", "LICENSE-APACHE"] {
            ensure!(folder.join(file).exists(), "{name} has no {file}");
        }
        let features =
            package["features"].as_object().into_iter().flat_map(|all| all.keys().cloned());
        let features = features.filter(|feature| feature != "default").collect();
        let is_library = list(&package["targets"]).iter().any(|target| target["kind"][0] == "lib");
        Ok(Crate { name, version: text("version"), folder, is_library, features })
    };
    list(&metadata["packages"])
        .into_iter()
        .filter(|it| it["publish"].is_null())
        .map(describe)
        .collect()
}

pub(crate) fn lint_each_feature_alone() -> Result<()> {
    let crates = published()?;
    let all = crates.iter().flat_map(|it| it.features.iter().map(|feature| (&it.name, feature)));
    for (package, feature) in all {
        run(&mut cargo(&format!(
            "clippy --quiet --locked --package {package} --no-default-features --features {feature} -- -D warnings"
        )))?;
    }
    Ok(())
}

/// The crates that a package brings into a user's build, itself included.
fn tree(package: &str, edges: &str) -> Result<BTreeSet<String>> {
    let text = output(&mut cargo(&format!(
        "tree --locked --prefix none --edges {edges} --package {package}"
    )))?;
    Ok(text.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect())
}

/// Users take only the crates that they need.
pub(crate) fn check_trees() -> Result<()> {
    const HEAVY: [(&str, &str); 6] = [
        ("hal-core", "bytemuck"),
        ("hal-vulkan", "ash"),
        ("hal-opencl", "opencl3"),
        ("hal-cuda", "cudarc"),
        ("hal-hip", "cubecl-hip-sys"),
        ("hal-wgsl", "naga"),
    ];
    const PTX: [&str; 3] = ["hal-ptx", "hal-ptx-ir", "hal-ptx-sim"];
    for package in HEAVY.map(|it| it.0).into_iter().chain(PTX).chain(["hal-sort"]) {
        // The sort compiles its kernels when it is built.
        let crates = tree(package, if package == "hal-sort" { "normal" } else { "normal,build" })?;
        for (owner, binding) in HEAVY {
            let is_wanted = owner == package || owner == "hal-core";
            let found = [owner, binding].map(|name| crates.contains(name));
            ensure!(
                found == [is_wanted; 2],
                "{package} is wrong about {owner} and {binding}: {crates:?}"
            );
        }
        if PTX.contains(&package) {
            // The analyzer and the embedded device share the IR, and know nothing of each other.
            for other in PTX {
                let is_wanted = other == package || other == "hal-ptx-ir";
                ensure!(
                    crates.contains(other) == is_wanted,
                    "{package} is wrong about {other}: {crates:?}"
                );
            }
        }
        ensure!(
            package != "hal-vulkan" || crates.len() <= 20,
            "hal-vulkan takes more than 20 crates: {crates:?}"
        );
    }
    Ok(())
}

/// The root file of each library and program, the benchmark's too, with the name of its package.
pub(crate) fn crate_roots() -> Result<Vec<(String, PathBuf)>> {
    let mut roots = Vec::new();
    for manifest in ["Cargo.toml", "benches/Cargo.toml"] {
        let mut command = cargo("metadata --no-deps --format-version 1 --manifest-path");
        let metadata: Value = serde_json::from_str(&output(command.arg(manifest))?)?;
        for package in metadata["packages"].as_array().into_iter().flatten() {
            let name = package["name"].as_str().unwrap_or_default();
            for target in package["targets"].as_array().into_iter().flatten() {
                if matches!(target["kind"][0].as_str(), Some("lib" | "cdylib" | "bin")) {
                    roots.push((name.into(), target["src_path"].as_str().unwrap_or("").into()));
                }
            }
        }
    }
    Ok(roots)
}
