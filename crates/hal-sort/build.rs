//! Translates the kernels for every backend.

use hal_wgsl::Bundler;
use hal_wgsl::hal_core::{KernelOptions, Result};

fn main() -> Result<()> {
    let variants = [false, true].map(|is_on| KernelOptions::new().set("SUBGROUPS", is_on));
    Bundler::open("src/sort.wgsl")?.variants(variants).write("sort")
}
