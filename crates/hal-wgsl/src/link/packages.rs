//! Where the text of each module is found.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{ErrorKind as IoErrorKind, Read};
use std::path::{self, Path, PathBuf};

use hal_core::{BackendError, ErrorKind, Result};

use crate::source::MAX_SOURCE_BYTES;

/// What the root module calls its own package.
pub(crate) const OWN_PACKAGE: &str = "package";

/// The name of a package, and then the names that lead to one of its modules.
pub(crate) type ModulePath = Vec<String>;

/// A module's text, and where it comes from.
pub(crate) struct Text {
    /// What messages call it.
    pub(crate) name: String,
    pub(crate) text: String,
    pub(crate) file: Option<PathBuf>,
}

impl Text {
    pub(crate) fn new(name: &str, text: &str) -> Self {
        Self { name: name.to_owned(), text: text.to_owned(), file: None }
    }

    pub(crate) fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        // One byte more than the limit is enough to be refused for it.
        File::open(path)
            .and_then(|file| file.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|why| {
                BackendError::new(ErrorKind::InvalidArgument, format!("{name}: {why}"))
            })?;
        if bytes.len() > MAX_SOURCE_BYTES {
            let message =
                format!("{name} passes the limit of {MAX_SOURCE_BYTES} bytes of WGSL source");
            return Err(BackendError::new(ErrorKind::ResourceLimit, message));
        }
        let text = String::from_utf8(bytes).map_err(|why| {
            BackendError::invalid_program(format!("{name}: {why}"), "save it as UTF-8")
        })?;
        Ok(Self { name, text, file: Some(path.to_owned()) })
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Packages {
    pub(crate) sources: BTreeMap<ModulePath, String>,
    pub(crate) folders: BTreeMap<String, PathBuf>,
}

impl Packages {
    /// The path of the root module. The folder of a root that is a file becomes that of its package, unless that
    /// has one.
    pub(super) fn place_root(&mut self, root: &Text) -> ModulePath {
        /// This stands for a root that is not in its package's folder. No import can spell it.
        const UNNAMED: &str = "-";

        let mut path = vec![OWN_PACKAGE.to_owned()];
        let Some(file) = &root.file else {
            path.push(UNNAMED.to_owned());
            return path;
        };
        let parent = || file.parent().unwrap_or(Path::new("")).to_owned();
        let folder = self.folders.entry(OWN_PACKAGE.to_owned()).or_insert_with(parent);
        let [file, folder] =
            [file, &Path::new(".").join(folder)].map(|it| path::absolute(it).unwrap_or_default());
        let within = file.strip_prefix(folder).unwrap_or(Path::new(UNNAMED)).with_extension("");
        if within != Path::new(OWN_PACKAGE) {
            path.extend(within.iter().map(|segment| segment.to_string_lossy().into_owned()));
        }
        path
    }

    /// Finds a module. One that was given as a string hides a file.
    pub(super) fn find(&self, module: &[String]) -> Result<Text> {
        let name = module.join("::");
        if let Some(text) = self.sources.get(module) {
            return Ok(Text::new(&name, text));
        }
        let missing = |why: String| {
            BackendError::new(
                ErrorKind::InvalidProgram,
                format!("there is no module `{name}`; {why}"),
            )
        };
        let (package, within) = module.split_first().ok_or_else(|| missing(String::new()))?;
        let Some(folder) = self.folders.get(package) else {
            return Err(missing(self.describe(package)));
        };
        let stem = match within {
            [] => folder.join(OWN_PACKAGE),
            _ => within.iter().fold(folder.clone(), |path, segment| path.join(segment)),
        };
        let [wesl, wgsl] = ["wesl", "wgsl"].map(|extension| stem.with_extension(extension));
        let is_there = |path: &&PathBuf| {
            !path.metadata().is_err_and(|why| why.kind() == IoErrorKind::NotFound)
        };
        match [&wesl, &wgsl].into_iter().find(is_there) {
            Some(path) => Text::read(path),
            None => {
                Err(missing(format!("neither {} nor {} exists", wgsl.display(), wesl.display())))
            }
        }
    }

    /// Says what there is instead of a module of `package`, which has no folder.
    fn describe(&self, package: &str) -> String {
        let modules = self.sources.keys();
        let siblings: Vec<_> =
            modules.clone().filter(|path| path[0] == package).map(|path| path.join("::")).collect();
        if !siblings.is_empty() {
            return format!("that package has: {}", siblings.join(", "));
        }
        if package == OWN_PACKAGE {
            return "a module that is parsed from a string imports only what its `Linker` is given"
                .into();
        }
        let mut known: Vec<_> =
            modules.map(|path| &path[0]).chain(self.folders.keys()).map(String::as_str).collect();
        known.sort_unstable();
        known.dedup();
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        format!("no package is named `{package}`, and those that are known are: {known}")
    }
}
