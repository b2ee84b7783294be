//! The analyzer, through its public API.

#![allow(clippy::unwrap_used)]

mod bugs;
mod fuzz;
mod inputs;
mod validity;

use std::fs;
use std::path::{Path, PathBuf};

use hal_ptx::{PtxAnalyzer, PtxValidationResult};

const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

fn data(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(path)
}

fn read(path: &str) -> String {
    fs::read_to_string(data(path)).unwrap()
}

/// The names and texts of a folder's modules, by name.
fn modules(folder: &str) -> Vec<(String, String)> {
    let names = fs::read_dir(data(folder))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| name.ends_with(".ptx")).collect();
    names.sort();
    assert!(!names.is_empty());
    names.into_iter().map(|name| (name.clone(), read(&format!("{folder}/{name}")))).collect()
}

fn strict(ptx: &str) -> PtxValidationResult {
    PtxAnalyzer::strict().analyze(ptx)
}
