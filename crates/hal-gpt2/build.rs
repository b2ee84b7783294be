//! Translates the kernels for every backend.

use hal_wgsl::Bundler;
use hal_wgsl::hal_core::{KernelOptions, Result};

fn main() -> Result<()> {
    let variants = [1, 32].map(|lanes| KernelOptions::new().set("LANES", lanes));
    Bundler::open("src/gpt2.wgsl")?.variants(variants).write("gpt2")
}
