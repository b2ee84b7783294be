//! Following a path, through imports and re-exports, to the module that defines what it names.

use super::tree::{ModuleId, ModuleTree, ROOT};

/// What a path names.
#[derive(Clone, Copy)]
pub(super) enum Definition {
    Module(ModuleId),
    /// An item of this module, or a part of one, such as a variant or a method.
    ItemOf(ModuleId),
}

impl Definition {
    pub(super) fn module(self) -> ModuleId {
        match self {
            Self::Module(module) | Self::ItemOf(module) => module,
        }
    }
}

/// A module and a function may share a name, so a lookup says which of them it prefers.
#[derive(Clone, Copy, PartialEq)]
enum Prefer {
    Module,
    Item,
}

/// What `path` names when it is written in `module`. Gives `None` for what is not this crate's.
pub(super) fn resolve(tree: &ModuleTree, module: ModuleId, path: &[String]) -> Option<Definition> {
    Resolver { tree, pending: Vec::new() }.path(module, path, Prefer::Item)
}

struct Resolver<'a> {
    tree: &'a ModuleTree,
    /// The lookups under way. Glob imports can lead back to one of them, which then finds nothing.
    pending: Vec<(ModuleId, &'a str)>,
}

impl<'a> Resolver<'a> {
    fn path(&mut self, from: ModuleId, path: &'a [String], prefer: Prefer) -> Option<Definition> {
        let mut module = from;
        for (index, segment) in path.iter().enumerate() {
            let prefer = if index + 1 == path.len() { prefer } else { Prefer::Module };
            let found = match segment.as_str() {
                "crate" => Some(Definition::Module(ROOT)),
                "self" => Some(Definition::Module(module)),
                "super" => Some(Definition::Module(self.tree.modules[module].parent?)),
                name => self.name(module, name, prefer),
            };
            match found {
                Some(Definition::Module(next)) => module = next,
                Some(item) => return Some(item),
                None if index == 0 => return None,
                // The module has it all the same: from another crate, or made by a macro.
                None => return Some(Definition::ItemOf(module)),
            }
        }
        Some(Definition::Module(module))
    }

    fn name(&mut self, module: ModuleId, name: &'a str, prefer: Prefer) -> Option<Definition> {
        let scope = &self.tree.modules[module];
        let child = scope.children.get(name).map(|&child| Definition::Module(child));
        if child.is_some() && prefer == Prefer::Module {
            return child;
        }
        let item = scope.items.contains(name).then_some(Definition::ItemOf(module));
        if item.is_some() && prefer == Prefer::Item {
            return item;
        }
        if self.pending.contains(&(module, name)) {
            return None;
        }
        self.pending.push((module, name));
        let mut imports = scope.imports.iter().filter(|(imported, _)| imported == name).peekable();
        // A name that is imported or defined hides the same name in a glob.
        let found = if imports.peek().is_some() || item.or(child).is_some() {
            imports.find_map(|(_, path)| self.path(module, path, prefer)).or(item).or(child)
        } else {
            scope.globs.iter().find_map(|glob| match self.path(module, glob, Prefer::Module)? {
                Definition::Module(source) => self.name(source, name, prefer),
                Definition::ItemOf(_) => None,
            })
        };
        self.pending.pop();
        found
    }
}
