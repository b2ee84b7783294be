//! Which values are undefined, and why.

use foldhash::HashMap;
use hal_ptx_ir::semantics::Mask;

/// Why a value is undefined. All but the two constants are indices into [`Sources`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Origin(u32);

impl Origin {
    pub(crate) const DEFINED: Self = Self(u32::MAX);
    /// Nothing has written the value, and nothing has read it yet.
    pub(crate) const UNWRITTEN: Self = Self(u32::MAX - 1);

    /// The origin of a value that is made of these parts. It is defined if any part is, since the rest
    /// may be padding.
    #[inline]
    pub(crate) fn of_parts(parts: impl Iterator<Item = Self>) -> Self {
        parts.map(|part| part.0).max().map_or(Self::DEFINED, Self)
    }
}

impl Default for Origin {
    fn default() -> Self {
        Self::DEFINED
    }
}

/// The lanes of a row that are undefined, and why one of them is.
#[derive(Clone, Copy)]
pub(crate) struct Undefined {
    pub(crate) lanes: Mask,
    pub(crate) origin: Origin,
}

impl Undefined {
    pub(crate) const NONE: Self = Self { lanes: 0, origin: Origin::DEFINED };

    /// One lane, unless the origin says that it is defined.
    #[inline]
    pub(crate) fn of_lane(lane: usize, origin: Origin) -> Self {
        Self { lanes: Mask::from(origin != Origin::DEFINED) << lane, origin }
    }

    #[inline]
    pub(crate) fn origin_of(self, lane: usize) -> Origin {
        if self.lanes >> lane & 1 != 0 { self.origin } else { Origin::DEFINED }
    }

    #[inline]
    pub(crate) fn within(self, mask: Mask) -> Self {
        Self { lanes: self.lanes & mask, ..self }
    }

    /// The lanes of both, with the first origin that applies.
    #[inline]
    pub(crate) fn union(self, other: Self) -> Self {
        Self {
            lanes: self.lanes | other.lanes,
            origin: if self.lanes != 0 { self.origin } else { other.origin },
        }
    }

    /// Replaces the lanes of `mask`.
    #[inline]
    pub(crate) fn assign(&mut self, mask: Mask, from: Self) {
        *self = from.within(mask).union(self.within(!mask));
    }
}

/// What an operation read an undefined value from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Cause {
    /// The row with this index.
    Register(usize),
    LocalMemory,
    /// The shared variable or the buffer at this address.
    Memory(u64),
    /// A lane that takes no part in a shuffle.
    AbsentLane,
}

/// The first time that an operation read something undefined.
pub(crate) struct Source {
    pub(crate) pc: u32,
    pub(crate) cause: Cause,
    /// The start of a finding's message, which says who read what.
    pub(crate) description: String,
}

#[derive(Default)]
pub(crate) struct Sources {
    all: Vec<Source>,
    origins: HashMap<(u32, Cause), Origin>,
}

impl Sources {
    pub(crate) fn find(&self, pc: u32, cause: Cause) -> Option<Origin> {
        self.origins.get(&(pc, cause)).copied()
    }

    pub(crate) fn add(&mut self, pc: u32, cause: Cause, description: String) -> Origin {
        let origin = Origin(self.all.len() as u32);
        self.all.push(Source { pc, cause, description });
        self.origins.insert((pc, cause), origin);
        origin
    }

    /// `None` for the two constants.
    pub(crate) fn get(&self, origin: Origin) -> Option<&Source> {
        self.all.get(origin.0 as usize)
    }
}
