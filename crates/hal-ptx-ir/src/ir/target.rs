//! PTX versions and target architectures.

use std::fmt;

/// A `.version`, as its major and its minor number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u8, pub u8);

impl Version {
    /// The newest version whose instructions are all in the table of forms.
    pub const NEWEST: Self = Self(9, 5);

    /// Reads a version such as `8.0`.
    pub fn parse(text: &str) -> Option<Self> {
        let (major, minor) = text.split_once('.')?;
        Some(Self(major.parse().ok()?, minor.parse().ok()?))
    }

    /// Whether NVIDIA has released this version, or may do so yet.
    pub fn may_exist(self) -> bool {
        /// The last minor number of each finished major version, from 1.
        const LAST_MINORS: [u8; 8] = [5, 3, 2, 3, 1, 5, 8, 8];

        let Self(major, minor) = self;
        major >= 1 && LAST_MINORS.get(usize::from(major) - 1).is_none_or(|&last| minor <= last)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// Which of an architecture's features a target may use. Each set includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum FeatureSet {
    /// With no suffix, it has the features that all later architectures have too.
    #[default]
    Baseline,
    /// With the suffix `f`, it also has the features that are specific to its family.
    Family,
    /// With the suffix `a`, it also has the features that are specific to its architecture.
    Architecture,
}

/// A target such as `sm_90a`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Architecture {
    /// The number, such as 90.
    pub number: u16,
    /// What the suffix allows.
    pub features: FeatureSet,
}

impl Architecture {
    /// Reads what follows `sm_`, such as `90a`.
    pub fn parse(text: &str) -> Option<Self> {
        let (digits, features) = match (text.strip_suffix('a'), text.strip_suffix('f')) {
            (Some(digits), _) => (digits, FeatureSet::Architecture),
            (_, Some(digits)) => (digits, FeatureSet::Family),
            _ => (text, FeatureSet::Baseline),
        };
        Some(Self { number: digits.parse().ok()?, features })
    }

    /// The first version that has this target, or `None` if the target does not exist.
    pub fn introduced(self) -> Option<Version> {
        let baseline = match self.number {
            10 | 11 => Version(1, 0),
            12 | 13 => Version(1, 2),
            20 | 21 => Version(2, 0),
            30 => Version(3, 0),
            35 => Version(3, 1),
            32 | 50 => Version(4, 0),
            37 | 52 => Version(4, 1),
            53 => Version(4, 2),
            60..=62 => Version(5, 0),
            70 => Version(5, 1),
            72 => Version(6, 1),
            82 => Version(6, 2),
            75 => Version(6, 3),
            80 => Version(7, 0),
            86 => Version(7, 1),
            87 => Version(7, 4),
            89 | 90 => Version(7, 8),
            100 | 101 => Version(8, 6),
            120 => Version(8, 7),
            103 | 121 => Version(8, 8),
            88 | 110 => Version(9, 0),
            107 => Version(9, 4),
            _ => return None,
        };
        match self.features {
            FeatureSet::Baseline => Some(baseline),
            FeatureSet::Architecture => (self.number >= 90).then_some(baseline.max(Version(8, 0))),
            FeatureSet::Family => (self.number >= 100).then_some(baseline.max(Version(8, 8))),
        }
    }

    /// Whether code for this target may use a feature of `other`.
    pub fn includes(self, other: Self) -> bool {
        // sm_101 was renamed to sm_110.
        let number = if self.number == 101 { 110 } else { self.number };
        let is_covered = match other.features {
            FeatureSet::Baseline => number >= other.number,
            FeatureSet::Family => number >= other.number && number / 10 == other.number / 10,
            FeatureSet::Architecture => number == other.number,
        };
        is_covered && self.features >= other.features
    }

    /// Whether the threads of a warp run in lockstep, as they do before Volta.
    pub fn is_lockstep(self) -> bool {
        self.number < 70
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.features {
            FeatureSet::Baseline => "",
            FeatureSet::Family => "f",
            FeatureSet::Architecture => "a",
        };
        write!(f, "sm_{}{suffix}", self.number)
    }
}
