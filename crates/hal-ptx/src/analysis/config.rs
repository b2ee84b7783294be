//! All that is chosen for one run.

use hal_ptx_ir::ir::Type;
use hal_ptx_ir::signature::threads_of;

use super::shape::Shape;
use super::trial::{Trial, float_bits, hash};

/// The sizes of the large problem, in the order in which they are tried.
const LARGE_SIZES: [u32; 7] = [16384, 4096, 1024, 512, 256, 64, 16];

/// How large the large problem is.
///
/// Most loops can be left early. One that feeds an `mbarrier` cannot, since its copies would still be in
/// flight and other warps would still count on it. So the problem is made smaller until such loops end.
#[derive(Clone, Copy, Default)]
pub(super) struct Scale {
    /// An index into [`LARGE_SIZES`].
    step: usize,
    /// Whether the grid has a block for about every two tiles, which keeps a persistent kernel short.
    pub(super) has_wide_grid: bool,
}

impl Scale {
    /// The next one to try after a loop was too long, which `is_over_grid` if the grid's size decided that.
    pub(super) fn reduced(self, is_over_grid: bool) -> Option<Self> {
        if is_over_grid && !self.has_wide_grid {
            return Some(Self { has_wide_grid: true, ..self });
        }
        (self.step + 1 < LARGE_SIZES.len()).then_some(Self { step: self.step + 1, ..self })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Config {
    pub(super) shape: Shape,
    pub(super) is_shape_guessed: bool,
    /// The blocks along each axis of a cluster.
    pub(super) cluster: Shape,
    pub(super) is_cluster_guessed: bool,
    pub(super) trial: Trial,
    pub(super) scale: Scale,
    /// Whether even loops that depend on no input are cut short.
    pub(super) cuts_all_loops: bool,
    pub(super) max_work: u64,
}

impl Config {
    /// The value of every integer argument.
    pub(super) fn size(&self) -> u32 {
        let large = LARGE_SIZES[self.scale.step];
        match self.trial {
            Trial::Small => 4,
            Trial::Ragged => (threads_of(self.shape).min(large) * 3 / 4) | 3,
            _ => large,
        }
    }

    /// The value of an argument that is not a pointer. `seed` tells it from the others.
    pub(super) fn argument(&self, ty: Type, seed: u64) -> u64 {
        // An argument of one byte is nearly always a `bool`.
        if ty.bits() == 8 {
            return self.trial.is_large().into();
        }
        let integer = match self.trial {
            // Strides like these have no small common multiples, so rows of different tiles do not meet.
            Trial::Grid(grid) if grid.has_distinct_arguments => {
                16 * ((4096 + hash(seed) % 61440) | 1)
            }
            _ => self.size().into(),
        };
        float_bits(ty, if self.trial == Trial::Small { 0.0 } else { 1.5 }).unwrap_or(integer)
    }

    /// The clusters along each axis of the grid.
    pub(super) fn grid_size(&self) -> [u32; 3] {
        match self.trial {
            Trial::Grid(grid) => grid.clusters,
            _ if self.scale.has_wide_grid => {
                [(self.size() / 2 / threads_of(self.cluster)).max(2), 1, 1]
            }
            _ if self.trial.is_large() => [4; 3],
            _ => [1; 3],
        }
    }
}
