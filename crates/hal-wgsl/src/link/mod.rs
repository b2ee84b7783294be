//! Linking: loading the modules that the root needs, and finding what each name at module scope means.
//!
//! As WESL asks, a declaration of another module counts only if the root reaches it.

mod order;
mod packages;
mod resolve;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use hal_core::Result;

pub(crate) use self::packages::{ModulePath, OWN_PACKAGE, Packages, Text};
use self::resolve::Resolver;
use crate::diagnostic::Diagnostics;
use crate::source::{FileId, Sources};
use crate::syntax::ast;

/// A declaration, by its file and its position there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct DeclarationId {
    file: u32,
    index: u32,
}

impl DeclarationId {
    fn new(file: FileId, index: usize) -> Self {
        Self { file: file.0, index: index as u32 }
    }

    pub(crate) fn file(self) -> FileId {
        FileId(self.file)
    }
}

pub(crate) struct Unit {
    pub(crate) path: ModulePath,
    pub(crate) syntax: ast::Module,
    /// What each of its paths means. One that means no declaration is predeclared, or else unknown.
    pub(crate) targets: Vec<Option<DeclarationId>>,
}

#[derive(Default)]
pub(crate) struct Linked {
    pub(crate) sources: Sources,
    /// There is one for each source.
    pub(crate) units: Vec<Unit>,
    /// The files that were read.
    pub(crate) files: Vec<PathBuf>,
    /// The declarations that count, each after those that it uses.
    pub(crate) order: Vec<DeclarationId>,
    ranks: HashMap<DeclarationId, usize>,
    /// What the root declares or imports as `public`, under the names that the host knows.
    pub(crate) exports: Vec<(String, DeclarationId)>,
}

pub(crate) fn link(
    packages: &Packages,
    root: Text,
    diagnostics: &mut Diagnostics,
) -> Result<Linked> {
    let mut packages = packages.clone();
    let root_path = packages.place_root(&root);
    let mut resolver = Resolver::new(&packages, diagnostics);
    resolver.add(root, root_path)?;
    resolver.check()?;
    let exports = resolver.exports();
    let order = order::dependencies_first(&mut resolver, &exports);
    resolver.check()?;
    let ranks = order.iter().enumerate().map(|(rank, &id)| (id, rank)).collect();
    Ok(Linked { order, ranks, exports, ..resolver.linked })
}

impl Linked {
    pub(crate) fn unit(&self, file: FileId) -> &Unit {
        &self.units[file.index()]
    }

    pub(crate) fn declaration(&self, id: DeclarationId) -> &ast::Declaration {
        &self.unit(id.file()).syntax.declarations[id.index as usize]
    }

    pub(crate) fn name(&self, id: DeclarationId) -> &str {
        self.sources.text(self.declaration(id).name)
    }

    /// The declarations that the text of one names, with repeats.
    pub(crate) fn uses(&self, id: DeclarationId) -> impl Iterator<Item = DeclarationId> {
        self.unit(id.file()).targets[self.declaration(id).paths.clone()].iter().flatten().copied()
    }

    /// A declaration and all that it statically uses, each after those that it uses itself.
    pub(crate) fn closure(&self, start: DeclarationId) -> Vec<DeclarationId> {
        let mut seen = HashSet::from([start]);
        let mut reached = vec![start];
        let mut next = 0;
        while let Some(&id) = reached.get(next) {
            reached.extend(self.uses(id).filter(|&used| seen.insert(used)));
            next += 1;
        }
        reached.sort_by_cached_key(|id| self.ranks.get(id).copied());
        reached
    }
}
