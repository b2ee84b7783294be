//! The file of `hal conform --journal`, which keeps the results that a crash would lose.
//!
//! Each case gives the line `running NAME`, and then `OUTCOME NAME MESSAGE`. A run that reaches its end
//! adds `finished`. The bundle's script reads these lines.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use hal_conformance::CaseResult;

use super::label_and_message;
use crate::failure::{Failure, Result};

const RUNNING: &str = "running ";
const FINISHED: &str = "finished";

pub(super) struct Journal {
    path: PathBuf,
    file: File,
    /// What earlier runs wrote.
    earlier: String,
    /// The suite cannot be stopped, so the first failure to write waits for its end.
    error: OnceCell<io::Error>,
}

impl Journal {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let failure = |error| Failure::file(path, error);
        let mut file =
            File::options().read(true).append(true).create(true).open(path).map_err(failure)?;
        // Reading a pipe or a terminal would never end.
        if !file.metadata().map_err(failure)?.is_file() {
            return Err(Failure::file(path, "a journal must be a regular file"));
        }
        let mut earlier = String::new();
        file.read_to_string(&mut earlier).map_err(failure)?;
        if !earlier.is_empty() && !earlier.starts_with(RUNNING) {
            return Err(Failure::file(path, "it is not a journal of `hal conform`"));
        }
        Ok(Self { path: path.to_owned(), file, earlier, error: OnceCell::new() })
    }

    /// The cases that earlier runs started, whether or not they ended.
    pub(super) fn earlier_cases(&self) -> impl Iterator<Item = String> {
        self.earlier.lines().filter_map(|line| line.strip_prefix(RUNNING)).map(str::to_owned)
    }

    pub(super) fn start(&self, name: &str) {
        self.append(&format!("{RUNNING}{name}"));
    }

    pub(super) fn end(&self, result: &CaseResult) {
        let (label, message) = label_and_message(&result.outcome);
        let message = message.replace(char::is_control, " ");
        self.append(format!("{label} {} {message}", result.name).trim_end());
    }

    pub(super) fn finish(&self) -> Result<()> {
        self.append(FINISHED);
        self.error.get().map_or(Ok(()), |error| Err(Failure::file(&self.path, error)))
    }

    /// Each line is one write, so that a crash cannot leave half of it.
    fn append(&self, line: &str) {
        if let Err(error) = (&self.file).write_all(format!("{line}\n").as_bytes()) {
            self.error.get_or_init(|| error);
        }
    }
}
