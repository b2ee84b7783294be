//! Bounds on work, so that time grows no faster than the module.
//!
//! The unit of work is roughly one instruction for one warp.

use hal_ptx_ir::ir::{Function, Module};

/// What a module of one small kernel may take.
const WORK_PER_MODULE: u64 = 1_500_000;
/// What each instruction adds to that.
const WORK_PER_INSTRUCTION: u64 = 600;
/// No kernel takes more than this, which also bounds its memory.
const MAX_WORK_PER_KERNEL: u64 = 3_000_000;

/// The work that is left for a module's kernels.
pub(super) struct Budget {
    /// What they may take beyond the shares of their own instructions.
    pool: u64,
    kernels_left: u64,
}

fn own_share(function: &Function) -> u64 {
    WORK_PER_INSTRUCTION * (1 + function.instructions.len() as u64)
}

impl Budget {
    /// The budget for so many kernels, or functions that are run as kernels.
    pub(super) fn new(module: &Module, kernels: usize) -> Self {
        let functions = module.functions.iter().filter(|function| !function.is_kernel);
        Self {
            pool: WORK_PER_MODULE + functions.map(own_share).sum::<u64>(),
            kernels_left: kernels as u64,
        }
    }

    /// Calls `analyse` with the kernel's allowance, and keeps what it leaves for the next kernels.
    pub(super) fn spend<T>(&mut self, kernel: &Function, analyse: impl FnOnce(&mut u64) -> T) -> T {
        // Most kernels need little, so one may borrow a quarter of the pool however many follow it.
        let borrowed = self.pool / self.kernels_left.clamp(1, 4);
        let mut allowance = (own_share(kernel) + borrowed).min(MAX_WORK_PER_KERNEL);
        self.pool = self.pool + own_share(kernel) - allowance;
        self.kernels_left = self.kernels_left.saturating_sub(1);
        let result = analyse(&mut allowance);
        self.pool += allowance;
        result
    }
}
