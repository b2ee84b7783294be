//! Counting instructions with callgrind, which gives the same number whatever else the machine does.

use std::ffi::OsStr;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{Child, output_of};

/// Callgrind counts what the calling thread does in here, and writes a file as it returns.
#[inline(never)]
#[unsafe(no_mangle)]
pub fn counted_work(work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
    // It must not become a jump to `work`.
    std::hint::black_box(work())
}

/// The instructions of one call of [`counted_work`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Count {
    pub all: u64,
    /// Those in calls from this program to a function of CUDA's driver.
    pub in_cuda: u64,
}

/// Runs a child that calls [`counted_work`] `N` times.
pub fn count<const N: usize>(valgrind: &OsStr, child: Child) -> Result<[Count; N]> {
    let folder = tempfile::tempdir()?;
    let mut callgrind = Command::new(valgrind);
    callgrind.args(["--tool=callgrind", "--compress-strings=no", "--compress-pos=no"]);
    callgrind.args(["--toggle-collect=counted_work", "--dump-after=counted_work"]);
    callgrind.arg(format!("--callgrind-out-file={}/part", folder.path().display()));
    output_of(&mut child.command(Some(callgrind))?)?;
    let program = std::env::current_exe()?;
    let mut counts = [Count::default(); N];
    for (index, count) in counts.iter_mut().enumerate() {
        let profile = std::fs::read_to_string(folder.path().join(format!("part.{}", index + 1)))?;
        *count = parse(&profile, &program.to_string_lossy())?;
        ensure!(count.all > count.in_cuda, "callgrind counted nothing");
    }
    Ok(counts)
}

fn parse(profile: &str, program: &str) -> Result<Count> {
    let mut count = Count::default();
    let mut object = "";
    let mut callee = "";
    let last_number = |line: &str| line.rsplit(' ').next()?.parse::<u64>().ok();
    let mut lines = profile.lines();
    while let Some(line) = lines.next() {
        match line.split_once(['=', ':']) {
            Some(("ob", name)) => object = name,
            Some(("cfn", name)) => callee = name,
            Some(("totals", _)) => count.all = last_number(line).context("a bad total")?,
            // The next line has all that the calls cost.
            Some(("calls", _)) if object == program && is_of_cuda(callee) => {
                count.in_cuda += lines.next().and_then(last_number).context("a bad call")?;
            }
            _ => {}
        }
    }
    Ok(count)
}

fn is_of_cuda(function: &str) -> bool {
    function.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase))
}
