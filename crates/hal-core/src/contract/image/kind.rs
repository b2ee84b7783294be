//! How an image's texels are arranged.

use std::fmt;

/// How an image's texels are arranged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ImageKind {
    /// A row.
    D1,
    /// A picture.
    D2,
    /// A volume.
    D3,
    /// Pictures of one size, called layers. Nothing is filtered across them.
    D2Array,
}

impl ImageKind {
    /// The number of axes that are filtered, and that halve from one level to the next.
    pub const fn axes(self) -> usize {
        match self {
            Self::D1 => 1,
            Self::D2 | Self::D2Array => 2,
            Self::D3 => 3,
        }
    }
}

impl fmt::Display for ImageKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}D{}", self.axes(), if *self == Self::D2Array { " array" } else { "" })
    }
}
