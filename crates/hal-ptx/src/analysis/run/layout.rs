//! Made-up addresses, chosen so that an address tells which variable it came from.
//!
//! Variables of all spaces lie in the low 30 bits, each with a wide margin on both sides. Converting
//! to a generic address adds [`WINDOW`], which shows in the next two bits even after truncation to 32.
//! So those bits count conversions: 0 for an address in its own space, 1 for a generic one, 2 after
//! `cvta` twice, and 3 after a wrong `cvta.to`. Pointer arguments lie far above.

use std::ops::Range;

use foldhash::HashMap;
use hal_ptx_ir::ir::{Module, Role, Space, VariableId};
use hal_ptx_ir::ordering::SharedMemory;
use hal_ptx_ir::semantics::matrix::{DESCRIPTOR_SPAN, DescriptorSpace};

use super::Run;
use super::state::Group;

/// All variables lie below this.
const SPACE_BYTES: u64 = 1 << 30;
/// What `cvta` adds.
pub(super) const WINDOW: u64 = 0x7f00_0000_0000 + SPACE_BYTES;
/// The address of a function is this plus its id.
pub(super) const FUNCTIONS: u64 = 0xe000_0000;
/// The address of every variable that has found no room.
pub(super) const NOWHERE: u64 = 0x6000 << 32;
/// Addresses below this are left free, for shared memory that is reached by a constant address.
const FIRST_ADDRESS: u64 = 1 << 20;
const MARGIN: u64 = 1 << 18;
/// The parameters of calls are many and have constant offsets, so they get a small margin.
const PARAMETER_MARGIN: u64 = 1 << 8;

/// This is more shared memory than any block has.
pub(super) const MAX_SHARED_BYTES: u64 = 1 << 19;

/// The address in its own space of what an address of any space points to.
#[inline]
pub(super) fn without_window(address: u64) -> u64 {
    address % SPACE_BYTES
}

/// What conversions have added to an address.
#[inline]
pub(super) fn window_of(address: u64) -> u64 {
    address - without_window(address)
}

/// The memory of one variable.
pub(super) struct Area {
    /// `None` for shared memory that is reached through no variable.
    pub(super) variable: Option<VariableId>,
    pub(super) space: Space,
    /// For shared memory, the rank of its block.
    pub(super) rank: usize,
    pub(super) start: u64,
    /// `None` if only the launch knows.
    pub(super) bytes: Option<u64>,
    pub(super) align: u64,
    /// Its addresses together with both margins.
    pub(super) vicinity: Range<u64>,
}

/// What a new area is to be.
struct Request {
    variable: Option<VariableId>,
    space: Space,
    rank: usize,
    bytes: Option<u64>,
    align: u64,
    margin: u64,
}

/// The area that an address is in or near.
#[derive(Clone, Copy)]
pub(super) struct Hit {
    pub(super) area: usize,
    /// How many windows have been added to the address, modulo 4.
    pub(super) windows: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    /// A variable, with the depth of the call if each call has its own.
    Variable(VariableId, u32),
    /// All `.extern .shared` arrays are names for one memory.
    Dynamic,
    /// Shared memory behind this pointer.
    Unnamed(u64),
}

pub(super) struct Layout {
    /// In the order of their addresses.
    pub(super) areas: Vec<Area>,
    /// By key and rank.
    indices: HashMap<(Key, usize), usize>,
    /// If the module has matrix descriptors: what is left of their addresses in each block, by rank.
    descriptors: Option<HashMap<usize, DescriptorSpace>>,
    /// Whether some variable has found no room.
    is_full: bool,
}

impl Layout {
    pub(super) fn new(has_descriptors: bool) -> Self {
        let descriptors = has_descriptors.then(HashMap::default);
        Self { areas: Vec::new(), indices: HashMap::default(), descriptors, is_full: false }
    }

    /// Returns the index of the area for a key, or `None` if it is new and there is no room.
    fn allocate(&mut self, key: Key, request: Request) -> Option<usize> {
        if let Some(&index) = self.indices.get(&(key, request.rank)) {
            return Some(index);
        }
        let Request { variable, space, rank, bytes, align, margin } = request;
        let first_free = self.areas.last().map_or(FIRST_ADDRESS, |last| last.vicinity.end);
        let mut start = (first_free + margin).next_multiple_of(margin);
        if let (Space::Shared, Some(bytes), Some(descriptors)) =
            (space, bytes, &mut self.descriptors)
        {
            start += descriptors.entry(rank).or_default().place(bytes, align);
        }
        let end = bytes.unwrap_or(MAX_SHARED_BYTES).checked_add(start + margin)?;
        // No single variable may crowd out the others.
        if end > SPACE_BYTES || end - start >= SPACE_BYTES / 16 {
            return None;
        }
        let index = self.areas.len();
        self.areas.push(Area {
            variable,
            space,
            rank,
            start,
            bytes,
            align,
            vicinity: start - margin..end,
        });
        self.indices.insert((key, rank), index);
        Some(index)
    }

    /// The area of a variable, as a call at this depth sees it in the block with a rank.
    fn area_of(
        &mut self,
        module: &Module,
        id: VariableId,
        depth: u32,
        rank: usize,
    ) -> Option<usize> {
        let variable = module.variable(id);
        let is_call_parameter =
            variable.space == Space::Param && variable.role != Role::KernelInput;
        let is_on_stack = variable.space == Space::Local && variable.owner.is_some();
        let key = if variable.is_dynamic_shared() {
            Key::Dynamic
        } else if is_call_parameter || is_on_stack {
            Key::Variable(id, depth)
        } else {
            Key::Variable(id, 0)
        };
        let request = Request {
            variable: Some(id),
            space: variable.space,
            rank: if variable.space == Space::Shared { rank } else { 0 },
            bytes: variable.bytes,
            align: variable.align,
            margin: if is_call_parameter { PARAMETER_MARGIN } else { MARGIN },
        };
        let index = self.allocate(key, request)?;
        // All names of the dynamic memory start together, so it has the alignment of the strictest.
        let area = &mut self.areas[index];
        area.align = area.align.max(variable.align);
        Some(index)
    }

    /// The area of shared memory at an absolute address, or behind a pointer argument as in OpenCL.
    fn unnamed_shared(&mut self, pointer: u64, rank: usize) -> Option<usize> {
        let request = Request {
            variable: None,
            space: Space::Shared,
            rank,
            bytes: None,
            align: 16,
            margin: MARGIN,
        };
        self.allocate(Key::Unnamed(pointer), request)
    }

    /// The area of a block that the start of a matrix descriptor is in, and the offset there.
    pub(super) fn find_descriptor(&self, start: u64, rank: usize) -> Option<(usize, u64)> {
        let is_candidate = |area: &Area| {
            area.space == Space::Shared && area.rank == rank && area.variable.is_some()
        };
        let candidates = self.areas.iter().enumerate().filter(|(_, area)| is_candidate(area));
        let offsets = candidates.filter_map(|(index, area)| {
            Some((index, start.checked_sub(area.start % DESCRIPTOR_SPAN)?))
        });
        offsets.min_by_key(|&(_, offset)| offset)
    }

    /// Whether an address that is near no area can only have overshot one.
    pub(super) fn has_overshot(&self, address: u64) -> bool {
        !self.is_full && address >= FIRST_ADDRESS
    }

    #[inline]
    pub(super) fn find(&self, address: u64) -> Option<Hit> {
        let windows = address / SPACE_BYTES % 4;
        let expected_window = if windows == 3 { WINDOW.wrapping_neg() } else { WINDOW * windows };
        let is_truncated = address >> 32 == 0;
        if !is_truncated && window_of(address) != expected_window {
            return None;
        }
        let address = without_window(address);
        let area = self.areas.partition_point(|area| area.vicinity.end <= address);
        self.areas.get(area)?.vicinity.contains(&address).then_some(Hit { area, windows })
    }
}

impl Run<'_> {
    /// Calls `place`, and gives a shadow to the area of shared memory that it may add.
    fn with_shadow(&mut self, place: impl FnOnce(&mut Layout) -> Option<usize>) -> Option<usize> {
        let known_areas = self.layout.areas.len();
        let index = place(&mut self.layout)?;
        let area = &self.layout.areas[index];
        if index == known_areas && area.space == Space::Shared {
            *self.ordering.shared(index) = SharedMemory::contiguous(area.bytes).of_block(area.rank);
        }
        Some(index)
    }

    /// The area of shared memory at an absolute address, or behind a pointer argument.
    pub(super) fn unnamed_shared(&mut self, pointer: u64, rank: usize) -> Option<usize> {
        self.with_shadow(|layout| layout.unnamed_shared(pointer, rank))
    }

    /// The area that the same variable has in the block with a rank.
    pub(super) fn area_in_block(&mut self, area: usize, rank: usize) -> Option<usize> {
        let module = self.program.module;
        let id = self.layout.areas[area].variable?;
        let align = self.layout.areas[area].align;
        let peer = self.with_shadow(|layout| layout.area_of(module, id, 0, rank))?;
        self.layout.areas[peer].align = self.layout.areas[peer].align.max(align);
        Some(peer)
    }

    /// A variable's address in its own space, for a group.
    pub(super) fn address_of(&mut self, group: Group, id: VariableId) -> u64 {
        let frame = &self.frames[group.frame];
        if let Some(&address) = frame.aliases.get(&id) {
            return address;
        }
        let module = self.program.module;
        let depth = frame.depth;
        let rank = self.geometry.block_of(group.warp);
        if let Some(index) = self.with_shadow(|layout| layout.area_of(module, id, depth, rank)) {
            return self.layout.areas[index].start;
        }
        self.layout.is_full = true;
        if module.variable(id).space != Space::Global {
            self.caveats.has_unseen_writes = true;
            self.not_modelled.get_or_insert_with(|| {
                "it has more variables, or larger ones, than are followed".to_owned()
            });
        }
        NOWHERE
    }
}
