//! Running other programs.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result, ensure};

/// Every build for the tests has these packages and features, so that no crate is built twice.
pub(crate) const WORKSPACE: &str = "--workspace --locked --features hal-cli/hip";

pub(crate) fn root() -> &'static Path {
    let own = Path::new(env!("CARGO_MANIFEST_DIR"));
    own.parent().unwrap_or(own)
}

pub(crate) fn target_dir() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// In CI nothing may be skipped.
pub(crate) fn is_ci() -> bool {
    env::var_os("CI").is_some_and(|value| !value.is_empty() && value != "false" && value != "0")
}

/// Cargo in the repository's root, with arguments that have no space in them.
pub(crate) fn cargo(arguments: &str) -> Command {
    in_root(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()), arguments)
}

/// Likewise, for a program that runs cargo itself.
pub(crate) fn in_root(program: impl AsRef<OsStr>, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.args(arguments.split_whitespace()).current_dir(root());
    // Some build scripts watch these, and would rebuild whenever cargo is run from here.
    for (name, _) in
        env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"CARGO_PKG_"))
    {
        command.env_remove(name);
    }
    command
}

/// Builds the programs and the stand-ins. With a test named, dependencies get the features that the
/// tests give them.
pub(crate) fn build_programs() -> Result<()> {
    run(&mut cargo(&format!("build --quiet {WORKSPACE} --lib --bins --test cli")))
}

/// A choice as the command line spells it.
pub(crate) fn name_of(choice: &impl clap::ValueEnum) -> String {
    choice.to_possible_value().map_or(String::new(), |value| value.get_name().to_owned())
}

pub(crate) fn run(command: &mut Command) -> Result<()> {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    let words: Vec<_> = [program]
        .into_iter()
        .chain(command.get_args())
        .map(|word| word.to_string_lossy())
        .collect();
    let line = words.join(" ");
    eprintln!("$ {line}");
    let status = command.status().with_context(|| format!("cannot run `{line}`"))?;
    ensure!(status.success(), "`{line}` ended with {status}");
    Ok(())
}

/// The standard output of a command that must succeed.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command
        .stderr(std::io::stderr())
        .output()
        .with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} ended with {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// The status as a shell would pass it on.
pub(crate) fn exit_code(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return ExitCode::from(128 + signal as u8);
    }
    ExitCode::from(status.code().unwrap_or(1) as u8)
}

/// Runs two pieces of work at once, each to its end even if the other fails.
pub(crate) fn side_by_side<T: Send>(
    first: impl FnOnce() -> Result<T> + Send,
    second: impl FnOnce() -> Result<T>,
) -> Result<[T; 2]> {
    std::thread::scope(|scope| {
        let first = scope.spawn(first);
        let second = second();
        Ok([first.join().ok().context("a worker panicked")??, second?])
    })
}
