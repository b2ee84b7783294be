//! Made-up addresses, chosen so that an address tells which variable it came from.
//!
//! Variables of all spaces lie in the low 30 bits, each with a wide margin. Converting to a generic
//! address adds [`WINDOW`], which shows in the next two bits even after truncation. Pointer
//! arguments lie far above.

use foldhash::HashMap;
use hal_ptx_ir::ir::{Module, Role, Space, VariableId};

use super::Run;
use super::shadow::Shadow;

pub(super) const WINDOW: u64 = 0x7f00_0000_0000 + (1 << 30);
pub(super) const FUNCTIONS: u64 = 0xe000_0000;
const FIRST: u64 = 1 << 20;
const END: u64 = 1 << 30;
const MARGIN: u64 = 1 << 18;
/// A call's parameters are many, and have constant offsets.
const PARAMETER_MARGIN: u64 = 1 << 8;

/// More shared memory than any block has.
pub(super) const MOST_SHARED: u64 = 1 << 19;

pub(super) struct Area {
    /// `None` for shared memory that is reached with no variable.
    pub(super) variable: Option<VariableId>,
    pub(super) space: Space,
    pub(super) start: u64,
    /// `None` if only the launch knows.
    pub(super) bytes: Option<u64>,
    pub(super) align: u64,
    /// From its margin before to its margin after.
    pub(super) reach: std::ops::Range<u64>,
    pub(super) shadow: Shadow,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    /// With the depth of the call, if each call has its own.
    Variable(VariableId, u32),
    Dynamic,
    Unnamed(u64),
}

#[derive(Default)]
pub(super) struct Layout {
    /// By rising address.
    pub(super) areas: Vec<Area>,
    indices: HashMap<Key, usize>,
    /// Whether some variable has found no room.
    is_full: bool,
}

impl Layout {
    /// `None` if there is no room left.
    fn allocate(
        &mut self,
        key: Key,
        margin: u64,
        describe: impl FnOnce() -> (Option<VariableId>, Space, Option<u64>, u64),
    ) -> Option<usize> {
        if let Some(&index) = self.indices.get(&key) {
            return Some(index);
        }
        let (variable, space, bytes, align) = describe();
        let from = self.areas.last().map_or(FIRST, |last| last.reach.end);
        let start = (from + margin).next_multiple_of(margin);
        let end = bytes
            .unwrap_or(MOST_SHARED)
            .checked_add(start + margin)
            .filter(|&end| end <= END && end - start < END / 16)?;
        self.areas.push(Area {
            variable,
            space,
            start,
            bytes,
            align,
            reach: start - margin..end,
            shadow: Shadow::default(),
        });
        self.indices.insert(key, self.areas.len() - 1);
        Some(self.areas.len() - 1)
    }

    fn of_variable(&mut self, module: &Module, id: VariableId, depth: u32) -> Option<usize> {
        let variable = module.variable(id);
        let (key, margin) = match variable.space {
            _ if variable.is_dynamic_shared() => (Key::Dynamic, MARGIN),
            Space::Param if variable.role == Role::Plain => {
                (Key::Variable(id, depth), PARAMETER_MARGIN)
            }
            Space::Local if variable.owner.is_some() => (Key::Variable(id, depth), MARGIN),
            Space::Param if variable.role != Role::KernelInput => {
                (Key::Variable(id, depth), PARAMETER_MARGIN)
            }
            _ => (Key::Variable(id, 0), MARGIN),
        };
        let index = self
            .allocate(key, margin, || (Some(id), variable.space, variable.bytes, variable.align))?;
        // All names of the dynamic memory start together, so it has the alignment of the strictest.
        self.areas[index].align = self.areas[index].align.max(variable.align);
        Some(index)
    }

    /// Shared memory at an absolute address, or behind a pointer argument, as OpenCL passes it.
    pub(super) fn unnamed_shared(&mut self, pointer: u64) -> Option<usize> {
        self.allocate(Key::Unnamed(pointer), MARGIN, || (None, Space::Shared, None, 16))
    }

    /// Whether an address that is near no area can only have overshot one.
    pub(super) fn is_far(&self, address: u64) -> bool {
        !self.is_full && address >= FIRST
    }

    /// The area that an address is in or near, and how many windows have been added to it.
    #[inline]
    pub(super) fn find(&self, address: u64) -> Option<(usize, u64)> {
        let windows = address >> 30 & 3;
        let is_whole = address >> 32 == 0
            || address.wrapping_sub(address % END)
                == WINDOW.wrapping_mul(if windows == 3 { u64::MAX } else { windows });
        let index = self.areas.partition_point(|area| area.reach.end <= address % END);
        (is_whole && self.areas.get(index)?.reach.contains(&(address % END)))
            .then_some((index, windows))
    }
}

impl Run<'_> {
    /// A variable's address in its own space. One that finds no room gets an address of nothing.
    pub(super) fn address_of(&mut self, frame: usize, id: VariableId) -> u64 {
        let frame = &self.frames[frame];
        if let Some(&address) = frame.aliases.get(&id) {
            return address;
        }
        let module = self.library.module;
        let area = self.layout.of_variable(module, id, frame.depth);
        self.layout.is_full |= area.is_none();
        if area.is_none() && module.variable(id).space != Space::Global {
            self.doubts.has_unseen_writes = true;
            self.gap.get_or_insert_with(|| {
                "it has more variables, or larger ones, than are followed".to_owned()
            });
        }
        area.map_or(0x6000 << 32, |index| self.layout.areas[index].start)
    }
}
