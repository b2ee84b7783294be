//! Following a path through imports, modules and re-exports to a declaration.

use std::collections::HashMap;

use hal_core::Result;

use super::packages::{ModulePath, Packages, Text};
use super::{DeclarationId, Linked, Unit};
use crate::diagnostic::{Checked, Diagnostic, Diagnostics, error, over_limit};
use crate::source::{FileId, Span};
use crate::syntax::ast::{DeclarationKind, Path, Visibility};
use crate::syntax::parse;

/// Every name that a file does not declare is looked for in each of its wildcards.
const MAX_WILDCARDS: usize = 64;
/// A longer chain of `public import` is taken for a cycle.
const MAX_REEXPORTS: usize = 64;

/// The names at module scope of one file.
#[derive(Default)]
struct Scope {
    declared: HashMap<String, usize>,
    /// The position of the import that binds each name.
    imported: HashMap<String, usize>,
    wildcards: Vec<Path>,
    /// A module that marks nothing `public` is plain WGSL, and other packages may use all of it.
    marks_public: bool,
    /// What the names with no module before them have turned out to mean.
    resolved: HashMap<String, Option<DeclarationId>>,
}

pub(super) struct Resolver<'a> {
    packages: &'a Packages,
    pub(super) diagnostics: &'a mut Diagnostics,
    pub(super) linked: Linked,
    scopes: Vec<Scope>,
    /// A module that failed to load has no file.
    modules: HashMap<ModulePath, Option<FileId>>,
}

impl<'a> Resolver<'a> {
    pub(super) fn new(packages: &'a Packages, diagnostics: &'a mut Diagnostics) -> Self {
        let linked = Linked::default();
        Self { packages, diagnostics, linked, scopes: Vec::new(), modules: HashMap::new() }
    }

    pub(super) fn check(&mut self) -> Result<()> {
        self.diagnostics.check(&self.linked.sources)
    }

    fn text(&self, span: Span) -> &str {
        self.linked.sources.text(span)
    }

    pub(super) fn add(&mut self, source: Text, path: ModulePath) -> Result<FileId> {
        let file = self.linked.sources.add(&source.name, &source.text)?;
        let syntax = parse(&self.linked.sources, file, self.diagnostics);
        self.modules.insert(path.clone(), Some(file));
        self.linked.files.extend(source.file);
        self.linked.units.push(Unit { path, targets: vec![None; syntax.paths.len()], syntax });
        let scope = self.scope(file);
        self.scopes.push(scope);
        Ok(file)
    }

    fn scope(&mut self, file: FileId) -> Scope {
        let Linked { sources, units, .. } = &self.linked;
        let syntax = &units[file.index()].syntax;
        let mut scope = Scope::default();
        let mut places = HashMap::new();
        let mut claim = |name: Span, diagnostics: &mut Diagnostics| {
            let text = sources.text(name);
            if let Some(earlier) = places.insert(text, name) {
                let twice = error(name, format!("`{text}` is declared twice"));
                diagnostics.report(twice.label(earlier, "it is first declared here"));
            }
            text.to_owned()
        };
        for (index, import) in syntax.imports.iter().enumerate() {
            scope.marks_public |= import.is_public;
            match import.alias {
                Some(alias) => _ = scope.imported.insert(claim(alias, self.diagnostics), index),
                None if scope.wildcards.len() < MAX_WILDCARDS => {
                    scope.wildcards.push(import.path.clone())
                }
                None => {
                    let message =
                        format!("a file passes the limit of {MAX_WILDCARDS} wildcard imports");
                    self.diagnostics.report(over_limit(import.path.name, message));
                }
            }
        }
        for (index, declaration) in syntax.declarations.iter().enumerate() {
            scope.marks_public |= declaration.visibility == Visibility::Public;
            if !matches!(declaration.kind, DeclarationKind::Assertion(_)) {
                scope.declared.insert(claim(declaration.name, self.diagnostics), index);
            }
        }
        scope
    }

    pub(super) fn exports(&mut self) -> Vec<(String, DeclarationId)> {
        let root = &self.linked.unit(FileId::ROOT).syntax;
        let mut exports = Vec::new();
        for (index, declaration) in root.declarations.iter().enumerate() {
            if declaration.visibility != Visibility::Private {
                let name = self.text(declaration.name).to_owned();
                exports.push((name, DeclarationId::new(FileId::ROOT, index)));
            }
        }
        let public = root.imports.iter().filter(|import| import.is_public);
        let public: Vec<_> = public.filter_map(|it| Some((it.alias?, it.path.clone()))).collect();
        for (alias, path) in public {
            let found = self.follow_import(&path, 0);
            let id = self.diagnostics.recover(found);
            exports.extend(id.map(|id| (self.text(alias).to_owned(), id)));
        }
        exports
    }

    /// Finds and records what a path of a file means.
    pub(super) fn resolve(&mut self, file: FileId, index: usize) -> Option<DeclarationId> {
        let path = self.linked.unit(file).syntax.paths[index].clone();
        let target = if !path.modules.is_empty() {
            let found = self.find_qualified(&path);
            self.diagnostics.recover(found)
        } else if let Some(&known) = self.scopes[file.index()].resolved.get(self.text(path.name)) {
            known
        } else {
            let found = self.find_bare(path.name);
            let target = self.diagnostics.recover(found).flatten();
            let name = self.text(path.name).to_owned();
            self.scopes[file.index()].resolved.insert(name, target);
            target
        };
        self.linked.units[file.index()].targets[index] = target;
        target
    }

    /// The path of the import that binds a name in its own file.
    fn import_of(&self, name: Span) -> Option<Path> {
        let index = *self.scopes[name.file.index()].imported.get(self.text(name))?;
        Some(self.linked.unit(name.file).syntax.imports[index].path.clone())
    }

    fn find_bare(&mut self, name: Span) -> Checked<Option<DeclarationId>> {
        let scope = &self.scopes[name.file.index()];
        if let Some(&index) = scope.declared.get(self.text(name)) {
            return Ok(Some(DeclarationId::new(name.file, index)));
        }
        // `import noise;` binds a package, and no declaration.
        if let Some(path) = self.import_of(name).filter(|path| !path.modules.is_empty()) {
            return self.follow_import(&path, 0).map(Some);
        }
        let mut found: Option<(DeclarationId, Span)> = None;
        for wildcard in scope.wildcards.clone() {
            let module = self.load(&wildcard.modules)?;
            let Some(id) = self.member(module, name, 0)? else { continue };
            match found {
                _ if !self.is_visible(id, name.file) => {}
                Some((other, star)) if other != id => {
                    return Err(error(name, format!("`{}` is ambiguous", self.text(name)))
                        .label(star, "this imports one")
                        .label(wildcard.name, "this imports another")
                        .help("import the one that is meant by its name"));
                }
                _ => found = Some((id, wildcard.name)),
            }
        }
        Ok(found.map(|(id, _)| id))
    }

    /// Resolves a path in the code, whose first module may be one that an import binds.
    fn find_qualified(&mut self, path: &Path) -> Checked<DeclarationId> {
        let Some(bound) = self.import_of(path.modules[0]) else {
            return self.follow_import(path, 0);
        };
        let modules = [&bound.modules[..], &[bound.name], &path.modules[1..]].concat();
        self.follow_import(&Path { modules, name: path.name }, 0)
    }

    /// Resolves a path that starts at a package.
    fn follow_import(&mut self, path: &Path, reexports: usize) -> Checked<DeclarationId> {
        let name = path.name;
        if path.modules.is_empty() {
            return Err(error(name, "only a declaration can be imported as `public`"));
        }
        let module = self.load(&path.modules)?;
        let found = self.member(module, name, reexports)?;
        let text = self.text(name);
        let Some(id) = found else {
            let unit = self.linked.unit(module);
            let names = unit.syntax.declarations.iter().map(|it| self.text(it.name));
            let missing = error(name, format!("`{}` has no `{text}`", unit.path.join("::")));
            return Err(missing.suggest(text, names));
        };
        if !self.is_visible(id, name.file) {
            let declaration = self.linked.declaration(id);
            let is_private = declaration.visibility == Visibility::Private;
            let why = if is_private { "is `private`" } else { "is not `public`" };
            return Err(error(name, format!("`{text}` {why}"))
                .label(declaration.name, "it is declared here"));
        }
        Ok(id)
    }

    /// What a module declares or re-exports under a name.
    fn member(
        &mut self,
        module: FileId,
        name: Span,
        reexports: usize,
    ) -> Checked<Option<DeclarationId>> {
        let scope = &self.scopes[module.index()];
        if let Some(&index) = scope.declared.get(self.text(name)) {
            return Ok(Some(DeclarationId::new(module, index)));
        }
        let imports = &self.linked.unit(module).syntax.imports;
        let import = scope.imported.get(self.text(name)).map(|&index| &imports[index]);
        let Some(path) = import.filter(|it| it.is_public).map(|it| it.path.clone()) else {
            return Ok(None);
        };
        if reexports == MAX_REEXPORTS {
            let message = format!(
                "`{}` is re-exported in a cycle, or more than {MAX_REEXPORTS} times",
                self.text(name)
            );
            return Err(error(name, message));
        }
        self.follow_import(&path, reexports + 1).map(Some)
    }

    fn is_visible(&self, id: DeclarationId, from: FileId) -> bool {
        let package = |file: FileId| &self.linked.unit(file).path[0];
        match self.linked.declaration(id).visibility {
            Visibility::Public => true,
            Visibility::Private => id.file() == from,
            Visibility::Package => {
                package(id.file()) == package(from) || !self.scopes[id.file().index()].marks_public
            }
        }
    }

    /// The module that some segments name, which are one or more and start at a package.
    fn load(&mut self, segments: &[Span]) -> Checked<FileId> {
        let own = &self.linked.unit(segments[0].file).path;
        let mut path = match self.text(segments[0]) {
            "package" => own[..1].to_vec(),
            "super" => own.clone(),
            _ => Vec::new(),
        };
        for &segment in segments {
            match self.text(segment) {
                "package" => {}
                "super" if path.len() > 1 => _ = path.pop(),
                "super" => {
                    return Err(error(segment, "`super` goes above the root of the package"));
                }
                name => path.push(name.to_owned()),
            }
        }
        if let Some(&known) = self.modules.get(&path) {
            return known.ok_or_else(Diagnostic::follow_up);
        }
        self.modules.insert(path.clone(), None);
        let loaded = self.packages.find(&path).and_then(|source| self.add(source, path));
        loaded.map_err(|why| {
            error(segments[segments.len() - 1], &why.detail().message).with_kind(why.kind())
        })
    }
}
