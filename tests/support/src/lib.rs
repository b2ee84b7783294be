//! How a test finds what it needs, or says that it is skipped; and inputs that tests share.

#![forbid(unsafe_code)]

pub mod mutate;
mod tally;
pub mod verdicts;

use std::fmt::Display;
use std::fs::File;
use std::io::{Write, stderr};
use std::ops::Range;
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

pub use self::tally::Tally;

/// What was found, or else a notice that the test is skipped.
///
/// The notice goes to standard error, or to the end of the file that `HAL_TEST_SKIP_LOG` names. That is
/// for runners such as nextest, which show nothing of a test that passes.
///
/// # Panics
///
/// With `HAL_TEST_SKIP_NOTHING` set, as it is in CI, a lack fails the test.
pub fn found<T>(what: &str, result: Result<T, impl Display>) -> Option<T> {
    let why = match result {
        Ok(found) => return Some(found),
        Err(why) => why.to_string().replace('\n', " "),
    };
    assert!(env::var_os("HAL_TEST_SKIP_NOTHING").is_none(), "{what} is required: {why}");
    let thread = thread::current();
    let notice = format!("SKIPPED {}: it needs {what}: {why}\n", thread.name().unwrap_or("a test"));
    let log = env::var_os("HAL_TEST_SKIP_LOG").map(|path| File::options().append(true).open(path));
    // One write keeps the line whole among those of other tests. `eprintln!` would be captured.
    let _ = match log {
        Some(Ok(mut log)) => log.write_all(notice.as_bytes()),
        _ => stderr().write_all(notice.as_bytes()),
    };
    None
}

/// The seeds of a property test: those of `HAL_TEST_SEEDS=FIRST..END`, or else the `usual` ones, which
/// go on ten times as long in a soak.
///
/// # Panics
///
/// If the variable is not of that form.
pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = env::var("HAL_TEST_SEEDS") else {
        return usual.start..usual.end + (usual.end - usual.start) * quick_or_long(0, 9);
    };
    let range =
        text.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    assert!(range.is_some(), "HAL_TEST_SEEDS is FIRST..END");
    range.unwrap_or(usual)
}

/// Gives `long` where `cargo xtask soak` has set `HAL_TEST_SOAK`, and otherwise `quick`.
pub fn quick_or_long<T>(quick: T, long: T) -> T {
    if env::var_os("HAL_TEST_SOAK").is_some() { long } else { quick }
}

/// Ends the process if `work` hangs, since a thread cannot be stopped.
pub fn within<T>(limit: Duration, work: impl FnOnce() -> T) -> T {
    let (_working, ended) = mpsc::channel::<()>();
    let name = thread::current().name().unwrap_or("a test").to_owned();
    thread::spawn(move || {
        if ended.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout) {
            let _ = writeln!(stderr(), "{name} has not ended within {limit:?}");
            std::process::abort();
        }
    });
    work()
}

/// Some bytes with a few changed, added, repeated or lost, or made into a number at an edge.
pub fn damage(original: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..=bytes.len());
        let end = (at + random.usize(1..=8)).min(bytes.len());
        match random.u8(..12) {
            0 => bytes.truncate(at),
            1 => bytes.insert(at, random.u8(..)),
            2 => drop(bytes.drain(at..end)),
            3 => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
            4 | 5 => bytes[at..end].fill([0, 0xff, b'9'][random.usize(..3)]),
            _ if at == bytes.len() => {}
            6..9 => bytes[at] ^= 1 << random.u8(..8),
            _ => bytes[at] = original[random.usize(..original.len())],
        }
    }
    bytes
}

/// A program that is on the `PATH`.
pub fn tool(name: &str) -> Option<Command> {
    found(name, Command::new(name).arg("--version").output()).map(|_| Command::new(name))
}

/// A Python that has NumPy. Debian's package serves only the system's own.
pub fn numpy() -> Option<Command> {
    let has_numpy = |python: &&str| {
        Command::new(python)
            .args(["-c", "import numpy"])
            .output()
            .is_ok_and(|output| output.status.success())
    };
    found(
        "NumPy",
        ["/usr/bin/python3", "python3"]
            .into_iter()
            .find(has_numpy)
            .ok_or("no python3 can import it"),
    )
    .map(Command::new)
}

/// Hides every driver from a command.
pub fn without_drivers(command: &mut Command) -> &mut Command {
    let nowhere = [
        "VK_ICD_FILENAMES",
        "VK_DRIVER_FILES",
        "OCL_ICD_VENDORS",
        "HAL_CUDA_LIBRARY",
        "HAL_HIP_LIBRARY",
    ]
    .map(|variable| (variable, "/nonexistent"));
    command.envs(nowhere).env_remove("HAL_DEVICE")
}

/// Runs a command that must succeed, and returns its standard output.
///
/// # Panics
///
/// If it does not.
#[track_caller]
#[allow(clippy::panic)]
pub fn succeed(command: &mut Command) -> String {
    let output = match command.output() {
        Ok(output) => output,
        Err(error) => panic!("{command:?}: {error}"),
    };
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {}\n{stdout}\n{stderr}", output.status);
    stdout
}
