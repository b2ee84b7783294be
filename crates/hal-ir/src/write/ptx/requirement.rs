//! The version of PTX and the architecture that a module asks for.

use std::fmt;

/// The oldest PTX and the oldest architecture that have something.
#[derive(Clone, Copy)]
pub(super) struct Requirement {
    /// The `.version` in tenths, such as 42 for 4.2.
    version: u32,
    /// The number in `sm_NN`.
    architecture: u32,
    /// Whether later architectures lack it, as the `a` in `sm_90a` says.
    pub(super) is_specific: bool,
}

/// Each architecture, with the version that first names it. No driver that is still supported runs an older one.
const ARCHITECTURES: [Requirement; 19] = [
    since(40, 50),
    since(41, 52),
    since(42, 53),
    since(50, 60),
    since(50, 61),
    since(50, 62),
    since(60, 70),
    since(61, 72),
    since(63, 75),
    since(70, 80),
    since(71, 86),
    since(74, 87),
    since(78, 89),
    since(78, 90),
    since(86, 100),
    since(88, 103),
    since(90, 110),
    since(87, 120),
    since(88, 121),
];

const fn since(version: u32, architecture: u32) -> Requirement {
    Requirement { version, architecture, is_specific: false }
}

impl Requirement {
    pub(super) const HALF_ARITHMETIC: Self = since(42, 53);
    pub(super) const DOUBLE_ATOMICS: Self = since(50, 60);
    /// Before sm_70 all lanes of a mask must be at one instruction, which our votes do not ensure.
    pub(super) const MEMBER_MASKS: Self = since(60, 70);
    pub(super) const LARGE_PARAMETERS: Self = since(81, 70);
    pub(super) const MATRIX_UNITS: Self = since(65, 75);
    pub(super) const WARPGROUPS: Self = Self { is_specific: true, ..since(80, 90) };

    /// The newest architecture that a device runs the code of. Any driver for the device knows that version.
    pub(super) fn of_device(architecture: u32) -> Self {
        let known = ARCHITECTURES.into_iter().rfind(|known| known.architecture <= architecture);
        known.unwrap_or(ARCHITECTURES[0])
    }

    pub(super) fn and(self, other: Self) -> Self {
        Self {
            version: self.version.max(other.version),
            architecture: self.architecture.max(other.architecture),
            is_specific: self.is_specific || other.is_specific,
        }
    }
}

/// These are the first lines of a module.
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = if self.is_specific { "a" } else { "" };
        writeln!(f, ".version {}.{}", self.version / 10, self.version % 10)?;
        writeln!(f, ".target sm_{}{suffix}\n.address_size 64", self.architecture)
    }
}
