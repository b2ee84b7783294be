//! Reading a crate's source into its tree of modules, with the paths that each one names.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, ExprLit, Ident, ImplItem, Item, ItemMod, Lit, UseTree};

/// An index into [`ModuleTree::modules`].
pub(super) type ModuleId = usize;

/// The segments of a path as it is written, such as `["super", "queue", "Queue"]`.
pub(super) type Segments = Vec<String>;

pub(super) const ROOT: ModuleId = 0;

#[derive(Default)]
pub(super) struct Module {
    /// Its path from the root, which starts with `crate`.
    pub(super) name: String,
    pub(super) parent: Option<ModuleId>,
    pub(super) children: BTreeMap<String, ModuleId>,
    /// The names of the items that it defines.
    pub(super) items: BTreeSet<String>,
    /// Each name that a `use` brings in, with the path that it stands for.
    pub(super) imports: Vec<(String, Segments)>,
    /// What stands before each `::*`.
    pub(super) globs: Vec<Segments>,
    /// Every path in its `use` declarations, in its code and in the arguments of its macros.
    pub(super) paths: BTreeSet<Segments>,
}

/// A crate without its `#[cfg(test)]` code.
pub(super) struct ModuleTree {
    pub(super) modules: Vec<Module>,
}

impl ModuleTree {
    /// `root` is the crate's `lib.rs` or `main.rs`.
    pub(super) fn read(root: &Path) -> Result<Self> {
        let mut tree = Self { modules: vec![Module { name: "crate".into(), ..Module::default() }] };
        tree.add_file(ROOT, root, &root.with_file_name(""))?;
        Ok(tree)
    }

    /// The files of the module's children are in `folder`.
    fn add_file(&mut self, module: ModuleId, file: &Path, folder: &Path) -> Result<()> {
        let text =
            fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
        let syntax =
            syn::parse_file(&text).with_context(|| format!("cannot parse {}", file.display()))?;
        self.add_items(module, &syntax.items, file, folder)
    }

    fn add_items(
        &mut self,
        module: ModuleId,
        items: &[Item],
        file: &Path,
        folder: &Path,
    ) -> Result<()> {
        for item in items {
            let (attributes, name) = attributes_and_name(item);
            if is_test_only(attributes) {
                continue;
            }
            if let Item::Mod(child) = item {
                self.add_child(module, child, file, folder)?;
                continue;
            }
            if let Some(name) = name {
                self.modules[module].items.insert(name.to_string());
                // An exported macro is named at the root, as if the root re-exported it.
                if attributes.iter().any(|attribute| attribute.path().is_ident("macro_export")) {
                    let path = format!("{}::{name}", self.modules[module].name);
                    let path = path.split("::").map(str::to_owned).collect();
                    self.modules[ROOT].imports.push((name.to_string(), path));
                }
            }
            self.modules[module].visit_item(item);
        }
        Ok(())
    }

    fn add_child(
        &mut self,
        parent: ModuleId,
        syntax: &ItemMod,
        file: &Path,
        folder: &Path,
    ) -> Result<()> {
        let name = syntax.ident.to_string();
        let child = self.modules.len();
        self.modules.push(Module {
            name: format!("{}::{name}", self.modules[parent].name),
            parent: Some(parent),
            ..Module::default()
        });
        self.modules[parent].children.insert(name.clone(), child);

        let folder = folder.join(name.trim_start_matches("r#"));
        if let Some((_, items)) = &syntax.content {
            self.add_items(child, items, file, &folder)
        } else if let Some(path) = path_attribute(&syntax.attrs) {
            let file = file.with_file_name(path);
            self.add_file(child, &file, &file.with_file_name(""))
        } else if folder.with_extension("rs").exists() {
            self.add_file(child, &folder.with_extension("rs"), &folder)
        } else {
            self.add_file(child, &folder.join("mod.rs"), &folder)
        }
    }
}

impl Module {
    /// Records what `tree` imports, where `path` is the part of the declaration before it.
    fn add_use(&mut self, mut path: Segments, tree: &UseTree) {
        match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                self.add_use(path, &step.tree);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_use(path.clone(), tree);
                }
            }
            UseTree::Glob(_) => {
                self.paths.insert(path.clone());
                self.globs.push(path);
            }
            UseTree::Name(name) => self.add_import(path, &name.ident, None),
            UseTree::Rename(rename) => self.add_import(path, &rename.ident, Some(&rename.rename)),
        }
    }

    fn add_import(&mut self, mut path: Segments, last: &Ident, alias: Option<&Ident>) {
        if last != "self" {
            path.push(last.to_string());
        }
        if let Some(name) = alias.map(Ident::to_string).or_else(|| path.last().cloned()) {
            self.imports.push((name, path.clone()));
        }
        self.paths.insert(path);
    }

    /// A macro's tokens have no syntax yet, so each run like `a::b::c` in them counts as a path.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let mut path = Segments::new();
        let mut colons = 0;
        for token in tokens {
            if matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':') {
                colons += 1;
                continue;
            }
            let continues_path = colons == 2 && matches!(token, TokenTree::Ident(_));
            if !continues_path {
                self.paths.insert(std::mem::take(&mut path));
            }
            colons = 0;
            match token {
                TokenTree::Ident(name) => path.push(name.to_string()),
                TokenTree::Group(group) => self.add_tokens(group.stream()),
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
        }
        self.paths.insert(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if item.leading_colon.is_none() && !is_test_only(&item.attrs) {
            self.add_use(Segments::new(), &item.tree);
        }
    }

    fn visit_impl_item(&mut self, item: &ImplItem) {
        if !matches!(item, ImplItem::Fn(method) if is_test_only(&method.attrs)) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.leading_colon.is_none() {
            self.paths.insert(path.segments.iter().map(|it| it.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_tokens(call.tokens.clone());
    }

    /// `pub(in crate::a)` says who may use an item, and imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

fn attributes_and_name(item: &Item) -> (&[Attribute], Option<&Ident>) {
    match item {
        Item::Const(item) => (&item.attrs, Some(&item.ident)),
        Item::Enum(item) => (&item.attrs, Some(&item.ident)),
        Item::Fn(item) => (&item.attrs, Some(&item.sig.ident)),
        Item::Impl(item) => (&item.attrs, None),
        Item::Macro(item) => (&item.attrs, item.ident.as_ref()),
        Item::Mod(item) => (&item.attrs, Some(&item.ident)),
        Item::Static(item) => (&item.attrs, Some(&item.ident)),
        Item::Struct(item) => (&item.attrs, Some(&item.ident)),
        Item::Trait(item) => (&item.attrs, Some(&item.ident)),
        Item::Type(item) => (&item.attrs, Some(&item.ident)),
        Item::Union(item) => (&item.attrs, Some(&item.ident)),
        Item::Use(item) => (&item.attrs, None),
        _ => (&[], None),
    }
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    conditions.filter_map(|attribute| attribute.meta.require_list().ok()).any(|condition| {
        let condition = condition.tokens.to_string().replace(' ', "");
        condition == "test" || condition.starts_with("all(test,")
    })
}

/// The file of `#[path = "file.rs"]`.
fn path_attribute(attributes: &[Attribute]) -> Option<String> {
    let attribute = attributes.iter().find(|attribute| attribute.path().is_ident("path"))?;
    match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        _ => None,
    }
}
