//! The entry point's built-in arguments.

use hal_core::Result;
use hal_ir::{Axis, Builtin, Emit, Op, Statement, Value};
use naga::{BuiltIn, TypeInner};

use super::Lowering;
use super::item::{Item, Numbers, Pointer};

/// Where a launch lies in its grid, for the variants that do not take that from the device.
pub(super) struct HiddenGrid {
    pub(super) hidden: Pointer,
    /// The counts of an indirect launch.
    pub(super) counts: Option<Pointer>,
}

impl Lowering<'_> {
    fn local_id(&mut self, axis: u32) -> Value {
        match self.builder.kernel.block[axis as usize] {
            1 => Value::uint(0),
            _ => self.builder.builtin(Builtin::LocalId(Axis::ALL[axis as usize])),
        }
    }

    pub(super) fn local_index(&mut self) -> Value {
        (0..3).rev().fold(Value::uint(0), |outer, axis| {
            let (id, size) =
                (self.local_id(axis), Value::uint(self.builder.kernel.block[axis as usize]));
            let rows = self.builder.mul(outer, size);
            self.builder.add(rows, id)
        })
    }

    /// One number of the hidden grid: row 0 is the first group of this launch, row 1 the whole count.
    fn grid_number(&mut self, grid: &Pointer, row: u32, axis: u32) -> Value {
        let row = self.builder.part(grid, row);
        let number = self.builder.part(&row, axis);
        self.builder.load_numbers(&number).component(0)
    }

    fn group_id(&mut self, axis: u32, grid: Option<&HiddenGrid>) -> Value {
        let first = grid.map_or(Value::uint(0), |grid| self.grid_number(&grid.hidden, 0, axis));
        let native = self.builder.builtin(Builtin::GroupId(Axis::ALL[axis as usize]));
        self.builder.add(first, native)
    }

    fn group_count(&mut self, axis: u32, grid: &HiddenGrid) -> Value {
        let most = self.grid_number(&grid.hidden, 1, axis);
        let Some(counts) = &grid.counts else { return most };
        let count = self.builder.part(counts, axis);
        let count = self.builder.load_numbers(&count).component(0);
        self.builder.min(count, most)
    }

    pub(super) fn end_surplus_groups(&mut self, grid: &HiddenGrid) {
        let condition = (0..3).fold(Value::bool(true), |all, axis| {
            let (id, count) = (self.group_id(axis, Some(grid)), self.group_count(axis, grid));
            let is_wanted = self.builder.less(id, count);
            self.builder.and(all, is_wanted)
        });
        self.builder.push(Statement::If {
            condition,
            accept: Vec::new(),
            reject: vec![Statement::Return(Vec::new())],
        });
    }

    fn built_in(&mut self, built_in: BuiltIn, grid: Option<&HiddenGrid>) -> Result<Vec<Value>> {
        let axes = [0, 1, 2];
        let single = match built_in {
            BuiltIn::LocalInvocationId => return Ok(axes.map(|axis| self.local_id(axis)).into()),
            BuiltIn::LocalInvocationIndex => return Ok(vec![self.local_index()]),
            BuiltIn::WorkGroupId => return Ok(axes.map(|axis| self.group_id(axis, grid)).into()),
            BuiltIn::WorkGroupSize => return Ok(self.builder.kernel.block.map(Value::uint).into()),
            BuiltIn::GlobalInvocationId => {
                let id = |axis: u32| {
                    let (group, local) = (self.group_id(axis, grid), self.local_id(axis));
                    let first = self
                        .builder
                        .mul(group, Value::uint(self.builder.kernel.block[axis as usize]));
                    self.builder.binary(Op::Add, first, local)
                };
                return Ok(axes.map(id).into());
            }
            BuiltIn::NumWorkGroups => {
                let count = |axis| match grid {
                    Some(grid) => self.group_count(axis, grid),
                    None => self.builder.builtin(Builtin::GroupCount(Axis::ALL[axis as usize])),
                };
                return Ok(axes.map(count).into());
            }
            BuiltIn::SubgroupSize => Builtin::SubgroupSize,
            BuiltIn::SubgroupInvocationId => Builtin::SubgroupLane,
            BuiltIn::SubgroupId => Builtin::SubgroupId,
            BuiltIn::NumSubgroups => Builtin::SubgroupCount,
            _ => return Err(self.invalid()),
        };
        Ok(vec![self.builder.builtin(single)])
    }

    /// A built-in argument, or a struct of them.
    pub(super) fn argument(
        &mut self,
        ty: naga::Handle<naga::Type>,
        binding: Option<&naga::Binding>,
        name: Option<&str>,
        grid: Option<&HiddenGrid>,
    ) -> Result<Item> {
        let module = self.module;
        let item = match (binding, &module.types[ty].inner) {
            (Some(&naga::Binding::BuiltIn(built_in)), _) => {
                Item::Numbers(Numbers::vector(self.built_in(built_in, grid)?))
            }
            (None, TypeInner::Struct { members, .. }) => {
                let members = members.iter().map(|member| {
                    self.argument(member.ty, member.binding.as_ref(), member.name.as_deref(), grid)
                });
                let members: Vec<_> = members.collect::<Result<_>>()?;
                self.compose(self.ty(ty)?, &members)?
            }
            _ => return Err(self.invalid()),
        };
        self.name(&item, name.unwrap_or("id"));
        Ok(item)
    }
}
