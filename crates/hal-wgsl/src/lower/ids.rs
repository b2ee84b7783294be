//! The entry point's built-in arguments.

use hal_core::Result;
use hal_ir::{Axis, Builtin, Compute, Emit, MemoryId, Scalar, Statement, Value};

use super::Lowering;
use super::item::{Item, Pointer};
use crate::operation::Numbers;
use crate::tree::Function;
use crate::types::{BuiltinValue, Type};

const AXES: [u32; 3] = [0, 1, 2];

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

    fn block_side(&self, axis: u32) -> Value {
        Value::uint(self.builder.kernel.block[axis as usize])
    }

    /// The position of a point in a box, counted along x first. `along` gives a coordinate and the side there.
    fn linear(&mut self, mut along: impl FnMut(&mut Self, u32) -> (Value, Value)) -> Value {
        AXES.into_iter().rev().fold(Value::uint(0), |outer, axis| {
            let (id, side) = along(self, axis);
            let rows = self.builder.mul(outer, side);
            self.builder.add(rows, id)
        })
    }

    pub(super) fn local_index(&mut self) -> Value {
        self.linear(|lowering, axis| (lowering.local_id(axis), lowering.block_side(axis)))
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

    fn global_id(&mut self, axis: u32, grid: Option<&HiddenGrid>) -> Value {
        let group = self.group_id(axis, grid);
        let local = self.local_id(axis);
        let first = self.builder.mul(group, self.block_side(axis));
        self.builder.add(first, local)
    }

    fn group_count(&mut self, axis: u32, grid: Option<&HiddenGrid>) -> Value {
        let Some(grid) = grid else {
            return self.builder.builtin(Builtin::GroupCount(Axis::ALL[axis as usize]));
        };
        let most = self.grid_number(&grid.hidden, 1, axis);
        let Some(counts) = &grid.counts else { return most };
        let count = self.builder.part(counts, axis);
        let count = self.builder.load_numbers(&count).component(0);
        self.builder.min(count, most)
    }

    pub(super) fn end_surplus_groups(&mut self, grid: &HiddenGrid) {
        let condition = AXES.into_iter().fold(Value::bool(true), |all, axis| {
            let id = self.group_id(axis, Some(grid));
            let count = self.group_count(axis, Some(grid));
            let is_wanted = self.builder.less(id, count);
            self.builder.and(all, is_wanted)
        });
        self.builder.push(Statement::If {
            condition,
            accept: Vec::new(),
            reject: vec![Statement::Return(Vec::new())],
        });
    }

    /// A variable that says whether the launch asked for this thread, given the `last` one that it asked for.
    pub(super) fn note_if_asked_for(
        &mut self,
        last: &Pointer,
        grid: Option<&HiddenGrid>,
    ) -> MemoryId {
        let is_asked_for = AXES.into_iter().fold(Value::bool(true), |all, axis| {
            let id = self.global_id(axis, grid);
            let last = self.grid_number(last, 0, axis);
            let is_within = self.builder.less_equal(id, last);
            self.builder.and(all, is_within)
        });
        let variable = self.builder.local("is_asked_for", Scalar::Bool);
        self.builder.assign(variable, is_asked_for);
        variable
    }

    fn builtin_value(
        &mut self,
        builtin: Option<BuiltinValue>,
        grid: Option<&HiddenGrid>,
    ) -> Result<Vec<Value>> {
        use BuiltinValue::*;
        Ok(match builtin.ok_or_else(|| self.invalid())? {
            LocalInvocationId => AXES.map(|axis| self.local_id(axis)).into(),
            GlobalInvocationId => AXES.map(|axis| self.global_id(axis, grid)).into(),
            WorkgroupId => AXES.map(|axis| self.group_id(axis, grid)).into(),
            NumWorkgroups => AXES.map(|axis| self.group_count(axis, grid)).into(),
            LocalInvocationIndex => vec![self.local_index()],
            WorkgroupIndex => {
                vec![self.linear(|it, axis| (it.group_id(axis, grid), it.group_count(axis, grid)))]
            }
            GlobalInvocationIndex => vec![self.linear(|it, axis| {
                let groups = it.group_count(axis, grid);
                (it.global_id(axis, grid), it.builder.mul(groups, it.block_side(axis)))
            })],
            SubgroupSize => vec![self.builder.builtin(Builtin::SubgroupSize)],
            SubgroupInvocationId => vec![self.builder.builtin(Builtin::SubgroupLane)],
            SubgroupId => vec![self.builder.builtin(Builtin::SubgroupId)],
            NumSubgroups => vec![self.builder.builtin(Builtin::SubgroupCount)],
            _ => return Err(self.invalid()),
        })
    }

    /// The arguments of the entry point. Each is a built-in value, or a struct of those.
    pub(super) fn inputs(
        &mut self,
        entry: &Function,
        grid: Option<&HiddenGrid>,
    ) -> Result<Vec<Item>> {
        let mut inputs = Vec::new();
        for (parameter, local) in entry.parameters.iter().zip(&entry.locals) {
            let parts = match &parameter.ty {
                Type::Struct(all) => all.members.iter().map(|it| (it.builtin, &*it.name)).collect(),
                _ => vec![(parameter.builtin, self.sources.text(local.name))],
            };
            let mut values = Vec::new();
            for (builtin, name) in parts {
                let part = self.builtin_value(builtin, grid)?;
                values.extend(&part);
                self.name(&Item::Numbers(Numbers::vector(part)), name);
            }
            inputs.push(Item::Numbers(Numbers::new(&parameter.ty, values)));
        }
        Ok(inputs)
    }
}
