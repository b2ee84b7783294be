//! Results on standard output, messages on standard error, and files that appear whole or not at all.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::failure::{Failure, Result};

pub(crate) fn print_bytes(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        // Whoever was reading has seen enough.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::usage(format_args!("standard output: {error}")))
        }
        _ => Ok(()),
    }
}

pub(crate) fn print(line: impl Display) -> Result<()> {
    print_bytes(format!("{line}\n").as_bytes())
}

pub(crate) fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// A file that can be written, and has not been touched.
#[derive(PartialEq)]
pub(crate) struct Destination {
    /// With links followed, so that the file is replaced and not a link to it.
    path: PathBuf,
    /// A device or a pipe, which is written as it is.
    is_stream: bool,
}

/// New contents, waiting beside their destination.
pub(crate) struct Written<'a>(Option<NamedTempFile>, &'a Path);

impl Destination {
    /// Finds out now what would stop the file from being written later.
    pub(crate) fn new(path: &Path) -> Result<Self> {
        let check = || {
            let folder = path
                .parent()
                .filter(|folder| !folder.as_os_str().is_empty())
                .unwrap_or(Path::new("."));
            let destination = match (fs::metadata(path), path.file_name()) {
                (Ok(existing), _) if existing.is_dir() => {
                    return Err(ErrorKind::IsADirectory.into());
                }
                (Ok(existing), _) if !existing.is_file() => {
                    return Ok(Self { path: path.into(), is_stream: true });
                }
                (Ok(_), _) => Self { path: path.canonicalize()?, is_stream: false },
                (Err(error), Some(name)) if error.kind() == ErrorKind::NotFound => {
                    Self { path: folder.canonicalize()?.join(name), is_stream: false }
                }
                (Err(error), _) => return Err(error),
            };
            destination.temporary().map(|_| destination)
        };
        check().map_err(|error| Failure::file(path, format_args!("cannot be written: {error}")))
    }

    pub(crate) fn is_stream(&self) -> bool {
        self.is_stream
    }

    /// A file beside this one, with the permissions that it has or would get.
    fn temporary(&self) -> io::Result<NamedTempFile> {
        let folder = self.path.parent().unwrap_or(Path::new("."));
        let file = tempfile::Builder::new()
            .prefix(".hal")
            .make_in(folder, |path| File::create_new(path))?;
        if let Ok(existing) = fs::metadata(&self.path) {
            file.as_file().set_permissions(existing.permissions())?;
        }
        Ok(file)
    }

    pub(crate) fn write(
        &self,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Written<'_>> {
        let attempt = || {
            let temporary = (!self.is_stream).then(|| self.temporary()).transpose()?;
            let file = temporary
                .as_ref()
                .map_or_else(|| File::create(&self.path), |file| file.as_file().try_clone())?;
            let mut writer = BufWriter::new(file);
            contents(&mut writer)?;
            writer.flush()?;
            temporary.iter().try_for_each(|file| file.as_file().sync_all())?;
            io::Result::Ok(Written(temporary, &self.path))
        };
        attempt()
            .map_err(|error| Failure::file(&self.path, format_args!("cannot be written: {error}")))
    }
}

impl Written<'_> {
    /// Puts the contents in place.
    pub(crate) fn commit(self) -> Result<()> {
        let Self(Some(file), path) = self else { return Ok(()) };
        file.persist(path).map(drop).map_err(|error| {
            Failure::file(path, format_args!("cannot be replaced: {}", error.error))
        })
    }
}
