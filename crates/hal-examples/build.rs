//! Translates the solver's kernels. The other examples translate theirs as they run.

fn main() -> hal_wgsl::hal_core::Result<()> {
    hal_wgsl::Bundler::open("kernels/cg.wgsl")?.write("cg")
}
