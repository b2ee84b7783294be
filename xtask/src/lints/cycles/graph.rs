//! Which modules depend on which of their siblings, and the cycles among them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::iter::successors;

use super::resolve::{Definition, resolve};
use super::tree::{ModuleId, ModuleTree};

/// A report shows this many of the paths behind each dependency.
const MAX_EXAMPLES: usize = 6;

/// Sibling modules of which each depends, directly or not, on all the others.
pub(super) struct Cycle {
    pub(super) dependencies: Vec<Dependency>,
}

pub(super) struct Dependency {
    pub(super) from: String,
    pub(super) to: String,
    /// The paths that make it, each with the module where it is written.
    paths: BTreeSet<String>,
}

type Edges = BTreeMap<(ModuleId, ModuleId), BTreeSet<String>>;

/// The two siblings whose subtrees hold `a` and `b`. There are none if one contains the other.
fn siblings_above(tree: &ModuleTree, a: ModuleId, b: ModuleId) -> Option<(ModuleId, ModuleId)> {
    let from_root = |module: ModuleId| {
        let chain: Vec<_> = successors(Some(module), |&it| tree.modules[it].parent).collect();
        chain.into_iter().rev()
    };
    from_root(a).zip(from_root(b)).find(|(a, b)| a != b)
}

/// The segment that names an item, such as `Queue` in `queue::Queue::new`, or else the last one.
fn item_name<'a>(tree: &ModuleTree, module: ModuleId, path: &'a [String]) -> &'a str {
    let is_item = |&index: &usize| {
        matches!(resolve(tree, module, &path[..=index]), Some(Definition::ItemOf(_)))
    };
    let segment = (0..path.len()).find(is_item).map(|index| &path[index]).or(path.last());
    segment.map_or("", String::as_str)
}

fn edges(tree: &ModuleTree) -> Edges {
    let mut edges = Edges::new();
    for (id, module) in tree.modules.iter().enumerate() {
        for path in &module.paths {
            let Some(definition) = resolve(tree, id, path) else { continue };
            // A lone name is never a module in code, though a variable may be called after one.
            if path.len() == 1 && matches!(definition, Definition::Module(_)) {
                continue;
            }
            if let Some(edge) = siblings_above(tree, id, definition.module()) {
                let name = item_name(tree, id, path);
                let user = module.name.trim_start_matches("crate::");
                let example = if id == edge.0 { name.into() } else { format!("{name} in {user}") };
                edges.entry(edge).or_default().insert(example);
            }
        }
    }
    edges
}

/// The modules that `start` depends on, directly or not.
fn reachable(edges: &Edges, start: ModuleId) -> BTreeSet<ModuleId> {
    let mut reached = BTreeSet::new();
    let mut pending = vec![start];
    while let Some(module) = pending.pop() {
        for &(from, to) in edges.keys() {
            if from == module && reached.insert(to) {
                pending.push(to);
            }
        }
    }
    reached
}

/// The strongly connected components of more than one module.
pub(super) fn cycles(tree: &ModuleTree) -> Vec<Cycle> {
    let edges = edges(tree);
    let reached: Vec<_> = (0..tree.modules.len()).map(|id| reachable(&edges, id)).collect();
    let mut by_first_member = BTreeMap::<_, Vec<_>>::new();
    for ((from, to), paths) in edges {
        if reached[to].contains(&from) {
            let first_member = reached[from].iter().find(|&&it| reached[it].contains(&from));
            by_first_member.entry(first_member).or_default().push(Dependency {
                from: tree.modules[from].name.clone(),
                to: tree.modules[to].name.clone(),
                paths,
            });
        }
    }
    by_first_member.into_values().map(|dependencies| Cycle { dependencies }).collect()
}

impl fmt::Display for Cycle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Dependency { from, to, paths } in &self.dependencies {
            let shown: Vec<_> = paths.iter().take(MAX_EXAMPLES).map(String::as_str).collect();
            let more = if paths.len() > MAX_EXAMPLES { ", …" } else { "" };
            writeln!(formatter, "  {from} -> {to}: {}{more}", shown.join(", "))?;
        }
        Ok(())
    }
}
