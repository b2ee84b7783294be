//! `cargo xtask cycles`: the modules of a crate do not import each other in a circle.
//!
//! A module depends on the one that defines what it names, in a `use` or in its code, wherever that
//! is re-exported. At each level of the tree, a module stands for all that is below it, and siblings
//! must not depend on each other in a circle. A child may use the items of its ancestors, and they may use its items.
//! Test code does not count. Nor do method calls, since only the compiler knows their receivers' types.

mod graph;
mod resolve;
#[cfg(test)]
mod tests;
mod tree;

use anyhow::{Result, ensure};

use self::tree::ModuleTree;
use crate::workspace;

/// Checks the libraries and programs of one package, or of all.
pub(crate) fn check(only: Option<&str>) -> Result<()> {
    let mut roots = workspace::crate_roots()?;
    roots.retain(|(package, _)| only.is_none_or(|name| name == package));
    ensure!(!roots.is_empty(), "there is no package called {}", only.unwrap_or_default());
    let mut count = 0;
    for (package, root) in &roots {
        for cycle in graph::cycles(&ModuleTree::read(root)?) {
            println!("these modules of {package} import each other in a circle:\n{cycle}");
            count += 1;
        }
    }
    ensure!(count == 0, "there are {count} circles of imports; move what both sides need");
    eprintln!("{} crates have no circle of imports", roots.len());
    Ok(())
}
