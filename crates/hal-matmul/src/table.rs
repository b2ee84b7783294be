//! The tile sizes, by architecture. The build script reads this file too.

use hal_library::hal_core::{Format, KernelOptions, Target};
use hal_library::{Variant, is_cpu, is_gpu};

/// The sizes of a kernel for two matrices.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tiles {
    /// The rows and columns of a workgroup's tile of C.
    pub(crate) size: [u32; 2],
    pub(crate) method: Method,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Method {
    /// `units.wgsl`.
    Units {
        /// The bytes of a factor's line that one step takes.
        depth_bytes: u32,
        stages: u32,
        threads: u32,
        /// Whether the units work by themselves once they are started, as those of `wgmma` do.
        are_asynchronous: bool,
    },
    /// `registers.wgsl`.
    Registers { depth: u32, each: [u32; 2], is_interleaved: bool },
}

/// The sizes of the kernels in `vector.wgsl`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Teams {
    pub(crate) lanes: u32,
    pub(crate) teams: u32,
    run_bytes: u32,
}

fn is_ptx_from(target: &Target, architecture: u32) -> bool {
    target.format == Format::Ptx && target.architecture >= architecture
}

fn is_hopper(target: &Target) -> bool {
    target.format == Format::Ptx && target.architecture == 90
}

/// The code for sm_80 also serves all later ones.
fn has_units(target: &Target) -> bool {
    !is_hopper(target) && (target.architecture != 0 || !target.matrix_shapes.is_empty())
}

const fn units(size: [u32; 2], depth_bytes: u32, stages: u32) -> Tiles {
    Tiles {
        size,
        method: Method::Units { depth_bytes, stages, threads: 128, are_asynchronous: false },
    }
}

const fn warpgroups(size: [u32; 2], stages: u32, threads: u32) -> Tiles {
    Tiles {
        size,
        method: Method::Units { depth_bytes: 128, stages, threads, are_asynchronous: true },
    }
}

const UNITS: Variant<Tiles> = Variant {
    name: "units",
    is_for: |device| !device.matrix_shapes().is_empty(),
    tiers: has_units,
    sizes: units([64, 64], 64, 3),
};

const HOPPER: Variant<Tiles> = Variant {
    name: "hopper",
    is_for: |device| is_hopper(&device.description().target),
    tiers: is_hopper,
    sizes: warpgroups([128, 256], 4, 256),
};

const CPU: Variant<Tiles> = Variant::cpu(Tiles {
    size: [64, 64],
    method: Method::Registers { depth: 64, each: [4, 16], is_interleaved: false },
});

const PLAIN: Variant<Tiles> = Variant::plain(Tiles {
    size: [32, 64],
    method: Method::Registers { depth: 16, each: [4, 4], is_interleaved: true },
});

/// For products that have enough tiles to fill the device.
pub(crate) const LARGE: [Variant<Tiles>; 7] = [
    HOPPER,
    // Two of these workgroups fit a multiprocessor, and each multiplies while the other waits.
    Variant { name: "hopper-square", sizes: warpgroups([128, 128], 3, 128), ..HOPPER },
    Variant {
        name: "ampere",
        is_for: |device| is_ptx_from(&device.description().target, 80),
        tiers: |target| is_ptx_from(target, 80) && !is_hopper(target),
        sizes: units([128, 128], 64, 4),
    },
    UNITS,
    Variant::new(
        "gpu",
        is_gpu,
        Tiles {
            size: [128, 128],
            method: Method::Registers { depth: 8, each: [8, 8], is_interleaved: true },
        },
    ),
    CPU,
    PLAIN,
];

/// For the others. Each is one of the large ones too.
pub(crate) const SMALL: [Variant<Tiles>; 3] = [UNITS, CPU, PLAIN];

pub(crate) const VECTOR: [Variant<Teams>; 2] = [
    Variant::new("cpu", is_cpu, Teams { lanes: 1, teams: 16, run_bytes: 64 }),
    Variant::plain(Teams { lanes: 32, teams: 4, run_bytes: 16 }),
];

impl Tiles {
    pub(crate) fn uses_units(self) -> bool {
        matches!(self.method, Method::Units { .. })
    }

    /// Whether a factor of so many bytes, summed in so many, has this variant.
    pub(crate) fn suits(self, factor_bytes: u32, sum_bytes: u32) -> bool {
        // No unit keeps all bits of an `f32`, and a large tile of 64-bit sums does not fit the registers.
        let lacks_units = factor_bytes == 4 && self.uses_units();
        !lacks_units && (sum_bytes == 4 || self.size[0] <= 64)
    }

    /// The options of its one kernel, or of one for each order of A and then of B, with row-major last.
    pub(crate) fn options(self, factor_bytes: u32) -> Vec<KernelOptions> {
        let sized = KernelOptions::new().set("ROWS", self.size[0]).set("COLUMNS", self.size[1]);
        match self.method {
            Method::Units { depth_bytes, stages, threads, are_asynchronous } => {
                let depth = (depth_bytes / factor_bytes).max(16);
                let staged = sized
                    .set("DEPTH", depth)
                    .set("STAGES", stages)
                    .set("THREADS", threads)
                    .set("COPIES_DURING_PRODUCT", are_asynchronous);
                let orders = [[false, false], [false, true], [true, false], [true, true]];
                orders
                    .map(|[a, b]| staged.clone().set("A_IS_ROW_MAJOR", a).set("B_IS_ROW_MAJOR", b))
                    .into()
            }
            Method::Registers { depth, each: [rows, columns], is_interleaved } => vec![
                sized
                    .set("DEPTH", depth)
                    .set("ROWS_EACH", rows)
                    .set("COLUMNS_EACH", columns)
                    .set("IS_INTERLEAVED", is_interleaved),
            ],
        }
    }
}

impl Teams {
    /// The numbers that a thread reads at a time.
    pub(crate) fn run(self, factor_bytes: u32) -> u32 {
        (self.run_bytes / factor_bytes).clamp(4, 16)
    }

    pub(crate) fn options(self, factor_bytes: u32) -> KernelOptions {
        KernelOptions::new()
            .set("LANES", self.lanes)
            .set("TEAMS", self.teams)
            .set("RUN", self.run(factor_bytes))
    }
}
