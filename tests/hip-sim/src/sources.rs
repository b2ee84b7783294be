//! The map from a code object to its source. It is on disk, since a code object may be loaded by
//! another process than the one that compiled it.

use std::io::{self, Write};
use std::path::PathBuf;
use std::{env, fs};

use sha2::{Digest, Sha256};

pub(crate) struct Source {
    pub(crate) text: String,
    pub(crate) options: Vec<String>,
}

fn folder() -> io::Result<PathBuf> {
    let folder = env::var_os("HAL_STAND_IN_SOURCES");
    folder.map(Into::into).ok_or_else(|| io::Error::other("HAL_STAND_IN_SOURCES is not set"))
}

fn path(key: &[u8], extension: &str) -> io::Result<PathBuf> {
    Ok(folder()?.join(format!("{:x}.{extension}", Sha256::digest(key))))
}

pub(crate) fn read(key: &[u8], extension: &str) -> io::Result<Vec<u8>> {
    fs::read(path(key, extension)?)
}

/// Another process sees all of the file, or none.
pub(crate) fn write(key: &[u8], extension: &str, bytes: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder()?)?;
    let mut file = tempfile::NamedTempFile::new_in(folder()?)?;
    file.write_all(bytes)?;
    file.persist(path(key, extension)?)?;
    Ok(())
}

impl Source {
    /// Whether it reads no file that may have changed since it was last compiled.
    pub(crate) fn stands_alone(&self) -> bool {
        !self.text.contains("include \"") && !self.options.iter().any(|it| it.starts_with("-I"))
    }

    pub(crate) fn remember(&self, code_object: &[u8]) -> io::Result<()> {
        write(code_object, "json", &serde_json::to_vec(&(&self.text, &self.options))?)
    }

    pub(crate) fn of(code_object: &[u8]) -> io::Result<Self> {
        let (text, options) = serde_json::from_slice(&read(code_object, "json")?)?;
        Ok(Self { text, options })
    }
}
