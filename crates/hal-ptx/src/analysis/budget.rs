//! Bounds on work, so that time grows no faster than the module.
//!
//! The unit is roughly one instruction for one warp.

use hal_ptx_ir::ir::{Function, Module};

/// What a module of one small kernel may take.
const FOR_MODULE: u64 = 1_500_000;
/// What each instruction adds to that.
const FOR_INSTRUCTION: u64 = 600;
/// No kernel takes more, which also bounds its memory.
const MOST_FOR_KERNEL: u64 = 3_000_000;

/// What a module's kernels may still take, beyond the shares of their own instructions.
pub(super) struct Budget {
    common: u64,
    kernels_left: u64,
}

fn share(function: &Function) -> u64 {
    FOR_INSTRUCTION * (1 + function.instructions.len() as u64)
}

impl Budget {
    /// For so many kernels, or functions that are run as kernels.
    pub(super) fn new(module: &Module, kernels: usize) -> Self {
        let functions = module.functions.iter().filter(|function| !function.is_kernel);
        Self {
            common: FOR_MODULE + functions.map(share).sum::<u64>(),
            kernels_left: kernels as u64,
        }
    }

    /// Lends `work` what the kernel may take, and keeps what it leaves for the next ones.
    pub(super) fn spend<T>(&mut self, kernel: &Function, work: impl FnOnce(&mut u64) -> T) -> T {
        let borrowed = self.common / self.kernels_left.clamp(1, 4);
        let mut left = (share(kernel) + borrowed).min(MOST_FOR_KERNEL);
        self.common = self.common + share(kernel) - left;
        self.kernels_left = self.kernels_left.saturating_sub(1);
        let result = work(&mut left);
        self.common += left;
        result
    }
}
