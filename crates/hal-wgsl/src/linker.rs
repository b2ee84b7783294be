//! Saying where the modules that a kernel imports are found.

use std::path::{Path, PathBuf};

use hal_core::Result;

use crate::link::{ModulePath, OWN_PACKAGE, Packages, Text};
use crate::module::Module;

/// The modules that `import` can name, for [`Module`]s that are made of several.
///
/// A module's path starts with its package. The root's own package is called `package`.
///
/// ```
/// // A crate shares its shaders as a list of its modules, usually from `include_str!`.
/// const NOISE: [(&str, &str); 1] = [("hash", "fn scramble(x: u32) -> u32 { return x * 2654435761u; }")];
///
/// let module = hal_wgsl::Linker::new()
///     .package("noise", NOISE)
///     .source("package::settings", "const SEED = 7u;")
///     .parse("fill.wgsl", "
///         import noise::hash::scramble;
///         import package::settings::SEED;
///         @group(0) @binding(0) var<storage, read_write> out: array<u32>;
///         @compute @workgroup_size(64)
///         fn fill(@builtin(global_invocation_id) id: vec3u) { out[id.x] = scramble(id.x ^ SEED); }")?;
/// assert_eq!(module.kernel_names(), ["fill"]);
/// # Ok::<(), hal_core::BackendError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Linker {
    packages: Packages,
}

fn module_path(text: &str) -> ModulePath {
    let mut path: ModulePath = text.split("::").map(str::to_owned).collect();
    // WESL calls the module at the root of a package `package`, and its path is the package's name.
    path.pop_if(|last| text.contains("::") && last == OWN_PACKAGE);
    path
}

impl Linker {
    /// A linker that knows no module yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the text of one module, such as `package::settings` or `noise::hash`.
    pub fn source(mut self, module: &str, text: impl Into<String>) -> Self {
        self.packages.sources.insert(module_path(module), text.into());
        self
    }

    /// Gives the modules of a package, each as its path within the package and its text.
    pub fn package<'a>(
        self,
        name: &str,
        modules: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        modules
            .into_iter()
            .fold(self, |linker, (module, text)| linker.source(&format!("{name}::{module}"), text))
    }

    /// Finds the modules of a package in a folder, so that `name::a::b` is its `a/b.wesl` or `a/b.wgsl`.
    pub fn folder(mut self, name: &str, folder: impl Into<PathBuf>) -> Self {
        self.packages.folders.insert(name.to_owned(), folder.into());
        self
    }

    /// Parses and validates `source` with all that it imports. It counts as a module at the top of `package`.
    pub fn parse(&self, name: &str, source: &str) -> Result<Module> {
        Module::link(&self.packages, Text::new(name, source))
    }

    /// The same for a file. Its folder is that of `package`, unless that has been given another.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Module> {
        Module::link(&self.packages, Text::read(path.as_ref())?)
    }
}
