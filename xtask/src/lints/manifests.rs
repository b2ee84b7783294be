//! What each published package says of itself, and what it brings into a user's build.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use crate::shell::{cargo, output};
use crate::workspace::{Package, published};

/// The crates that have a heavy dependency, each with that dependency. No other crate may take either.
const HEAVY: [(&str, &str); 5] = [
    ("hal-vulkan", "ash"),
    ("hal-opencl", "opencl3"),
    ("hal-cuda", "cudarc"),
    ("hal-hip", "cubecl-hip-sys"),
    ("hal-wgsl", "hal-ir"),
];
/// These take hal-core without its feature `runtime`.
const CONTRACT_ONLY: &[&str] = &["hal-ir", "hal-ptx", "hal-ptx-ir"];
/// These compile their kernels when they are built.
const LIBRARIES: [&str; 3] = ["hal-matmul", "hal-scan", "hal-sort"];
const MAX_VULKAN_CRATES: usize = 20;

pub(super) fn check() -> Result<()> {
    let packages = published()?;
    packages.iter().try_for_each(check_is_complete)?;
    let repositories: Vec<_> =
        packages.iter().map(|package| (&*package.name, package.repository.as_deref())).collect();
    check_repositories(&repositories)?;
    check_dependencies()
}

fn check_is_complete(package: &Package) -> Result<()> {
    let name = &package.name;
    let fields = [
        ("description", &package.description),
        ("license", &package.license),
        ("readme", &package.readme),
        ("rust-version", &package.rust_version),
    ];
    for (key, value) in fields {
        ensure!(value.as_ref().is_some_and(|text| !text.is_empty()), "{name} has no {key}");
    }
    for file in ["CHANGELOG.md", "LICENSE-MIT", "LICENSE-APACHE"] {
        ensure!(package.folder().join(file).exists(), "{name} has no {file}");
    }
    Ok(())
}

/// All packages name the same repository, or none names any.
fn check_repositories(repositories: &[(&str, Option<&str>)]) -> Result<()> {
    for [(first, first_url), (second, second_url)] in repositories.array_windows() {
        ensure!(
            first_url == second_url,
            "the `repository` of {first} is {}, and that of {second} is {}; set it in \
             [workspace.package] and inherit it in every package, or in none",
            first_url.unwrap_or("not set"),
            second_url.unwrap_or("not set"),
        );
    }
    Ok(())
}

/// The crates that a package brings into a user's build, itself included, each with its features.
fn tree(package: &str, edges: &str) -> Result<BTreeMap<String, Vec<String>>> {
    let mut command = cargo("tree --locked --prefix none --no-dedupe --format {p}|{f}");
    let text = output(command.args(["--edges", edges, "--package", package]))?;
    let parse = |line: &str| {
        let (name, _) = line.split_once(' ')?;
        let (_, features) = line.rsplit_once('|')?;
        Some((name.to_owned(), features.split(',').map(str::to_owned).collect()))
    };
    Ok(text.lines().filter_map(parse).collect())
}

/// Users take only the crates that they need.
fn check_dependencies() -> Result<()> {
    let light = ["hal-core", "hal-library", "hal-ptx-sim"]
        .iter()
        .chain(&LIBRARIES)
        .chain(CONTRACT_ONLY)
        .copied();
    for package in HEAVY.map(|(owner, _)| owner).into_iter().chain(light) {
        let crates =
            tree(package, if LIBRARIES.contains(&package) { "normal" } else { "normal,build" })?;
        let names: Vec<_> = crates.keys().collect();
        for name in ["hal-core", "bytemuck"] {
            ensure!(crates.contains_key(name), "{package} does not take {name}: {names:?}");
        }
        for (owner, dependency) in HEAVY {
            let found = [owner, dependency].map(|name| crates.contains_key(name));
            ensure!(
                found == [owner == package, owner == package || dependency == package],
                "{package} is wrong about {owner} and {dependency}: {names:?}"
            );
        }
        let has_runtime = crates["hal-core"].iter().any(|feature| feature == "runtime");
        ensure!(
            has_runtime != CONTRACT_ONLY.contains(&package),
            "{package} is wrong about hal-core's feature `runtime`: {:?}",
            crates["hal-core"]
        );
        ensure!(
            package != "hal-vulkan" || crates.len() <= MAX_VULKAN_CRATES,
            "hal-vulkan takes more than {MAX_VULKAN_CRATES} crates: {names:?}"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::check_repositories;

    #[test]
    fn packages_agree_on_their_repository() {
        let agree = |first, second| check_repositories(&[("a", first), ("b", second)]).is_ok();
        assert!(agree(None, None));
        assert!(agree(Some("here"), Some("here")));
        assert!(!agree(Some("here"), None));
        assert!(!agree(None, Some("here")));
        assert!(!agree(Some("here"), Some("there")));
    }
}
