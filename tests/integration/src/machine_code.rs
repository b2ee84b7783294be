//! What `ptxas` makes of PTX.

#![allow(clippy::unwrap_used)]

use std::process::Command;
use std::{env, fs};

use hal_test_support::{found, succeed};

/// The instructions of a module's one kernel, or a notice that the test is skipped.
pub fn disassemble(ptx: &[u8], machine: &str) -> Option<Vec<String>> {
    let [ptxas, nvdisasm] = ["HAL_PTXAS", "HAL_NVDISASM"]
        .map(|name| found(name, env::var_os(name).ok_or("`cargo xtask test` sets it")));
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("k.ptx"), ptx).unwrap();
    succeed(
        Command::new(ptxas?).args(["-arch", machine, "-o", "k.o", "k.ptx"]).current_dir(&folder),
    );
    let listing = succeed(Command::new(nvdisasm?).args(["-c", "k.o"]).current_dir(&folder));
    let instructions = listing.lines().filter_map(|line| line.split_once("*/")?.1.split_once(';'));
    Some(instructions.map(|(instruction, _)| instruction.trim().to_owned()).collect())
}

/// How many of them have an opcode that starts so.
pub fn count(instructions: &[String], opcode: &str) -> usize {
    instructions.iter().filter(|it| it.split(' ').any(|word| word.starts_with(opcode))).count()
}
