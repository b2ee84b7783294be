//! Matrices that threads hold together, tiles, and copies to workgroup memory.

use hal_core::Result;
use hal_ir::{
    Compute, Emit, Fragment, Intrinsic, IntrinsicOp, Op, Scalar, Statement, TileLayout, Value,
    Window,
};

use super::Lowering;
use super::builder::Builder;
use super::item::{Item, Pointer};
use super::path::{Bounds, MAX_ALIGN, Path};
use super::report::Verb;
use crate::builtin::BarrierFunction;
use crate::operation::{Arithmetic, Numbers, Operation};
use crate::tree::MatrixOperation;
use crate::types::{Majorness, Tile, Type};

const NO_EXTENT: [Value; 2] = [Value::uint(u32::MAX); 2];

impl Builder {
    /// Emits an intrinsic, and gives its result if it has one.
    pub(super) fn intrinsic(
        &mut self,
        op: IntrinsicOp,
        result: Option<Fragment>,
        windows: &[Window],
        rest: &[Value],
    ) -> Option<Value> {
        let result = result.map(|ty| self.fresh(ty));
        self.push(Statement::Intrinsic(Intrinsic::over(op, result.as_slice(), windows, rest)));
        result
    }

    /// The path to the first scalar of an array or a tile.
    fn first_scalar(&self, pointer: &Pointer) -> Path {
        let mut path = pointer.address.clone();
        if !self.has_byte_layout(path.memory) {
            path.scale(pointer.ty.scalars());
        }
        path
    }

    /// A window that shows a whole array of `length` elements as one line.
    fn whole_window(
        &self,
        pointer: &Pointer,
        (scalar, lanes): (Scalar, u8),
        length: Value,
    ) -> Window {
        let mut array = self.address(self.first_scalar(pointer), scalar.into());
        let base = self
            .kernel
            .memory(array.memory)
            .variable()
            .map_or(MAX_ALIGN, |it| it.alignment().min(MAX_ALIGN));
        array.align = 1
            << array
                .terms
                .iter()
                .fold(base | array.offset, |bits, term| bits | term.stride)
                .trailing_zeros();
        let offset = Value::uint(0);
        Window {
            array,
            scalar,
            lanes: lanes.into(),
            is_column_major: false,
            is_tile: false,
            length,
            offset,
            stride: length,
            extent: NO_EXTENT,
        }
    }

    fn tile_element(&mut self, pointer: &Pointer, tile: Tile, [row, column]: [Value; 2]) -> Path {
        let mut path = self.first_scalar(pointer);
        let [row, column] = [(row, tile.rows), (column, tile.columns)].map(|(index, length)| {
            let bounds = Bounds { index: self.index(index), length: Value::uint(length) };
            let is_inside = self.less(bounds.index, bounds.length);
            path.require(self, is_inside, bounds);
            bounds.index
        });
        let layout = TileLayout::of(&self.target, tile.scalar.ir(), tile.rows, tile.columns);
        let position = layout.position(self, row.into(), column.into()).value(self);
        path.advance(position, 1);
        path
    }
}

impl Lowering<'_> {
    pub(super) fn matrix(
        &mut self,
        operation: MatrixOperation,
        operands: &[Item],
        ty: &Type,
    ) -> Result<Item> {
        use MatrixOperation::*;
        let fragment = ty.fragment();
        let result = match (operation, fragment, operands) {
            (Splat, Some(ty), [value]) => {
                let value = self.builder.convert(self.only(value)?, ty.scalar);
                Some(if value.is_constant() {
                    Value { ty: ty.into(), ..value }
                } else {
                    self.builder.compute(Op::Splat, ty, &[value])
                })
            }
            (Each(operation), Some(ty), _) => self.map(ty, operands, |lowering, params| {
                lowering.on_element(operation, ty.scalar, &params[2..])
            })?,
            (Map(function), Some(ty), _) => self.map(ty, operands, |lowering, params| {
                let arguments: Vec<_> = params.iter().copied().map(Item::scalar).collect();
                let result = lowering.call(function, &arguments)?;
                lowering.only(&result)
            })?,
            (MultiplyAdd, Some(ty), _) => {
                Some(self.builder.compute(Op::MatrixMultiplyAdd, ty, &self.each_only(operands)?))
            }
            (ReduceRows(combiner), _, _) => self.builder.intrinsic(
                IntrinsicOp::ReduceRows(combiner),
                fragment,
                &[],
                &self.each_only(operands)?,
            ),
            (Load(order), _, [array, offset, stride, extent]) => {
                let window =
                    self.window(Verb::Reads, order, [array, offset, stride], Some(extent))?;
                self.builder.intrinsic(IntrinsicOp::LoadMatrix, fragment, &[window], &[])
            }
            (Store(order), _, [array, offset, matrix, stride, extent]) => {
                let window =
                    self.window(Verb::Writes, order, [array, offset, stride], Some(extent))?;
                self.builder.intrinsic(
                    IntrinsicOp::StoreMatrix,
                    None,
                    &[window],
                    &[self.only(matrix)?],
                )
            }
            (MultiplyTiles(orders), _, [left, right, sum]) => {
                let windows = [
                    self.tile_window(Verb::Reads, orders[0], left)?,
                    self.tile_window(Verb::Reads, orders[1], right)?,
                ];
                let (_, tile) = self.tile(left)?;
                let depth = Value::uint(orders[0].in_lines([tile.rows, tile.columns])[1]);
                self.builder.intrinsic(
                    IntrinsicOp::MultiplyTiles,
                    fragment,
                    &windows,
                    &[depth, self.only(sum)?],
                )
            }
            (LoadElement | StoreElement, _, [tile, rest @ ..]) => {
                return self.tile_element(tile, &self.each_only(rest)?);
            }
            (Copy { rows, columns }, _, [target @ .., array, offset, stride, extent]) => {
                let order = Majorness::RowMajor;
                let to = match target {
                    [array, offset, stride] => {
                        self.window(Verb::Writes, order, [array, offset, stride], None)?
                    }
                    _ => self.tile_window(Verb::Writes, order, &operands[0])?,
                };
                let from =
                    self.window(Verb::Reads, order, [array, offset, stride], Some(extent))?;
                self.builder.intrinsic(
                    IntrinsicOp::CopyWindow,
                    None,
                    &[to, from],
                    &[rows, columns].map(Value::uint),
                )
            }
            (CommitCopies, ..) => self.builder.intrinsic(IntrinsicOp::CommitCopies, None, &[], &[]),
            (WaitForCopies(groups), ..) => {
                // With none left unfinished it also waits for those that are in no group yet.
                let groups = (groups > 0).then_some(Value::uint(groups));
                self.builder.intrinsic(IntrinsicOp::WaitForCopies, None, &[], groups.as_slice());
                self.barrier(BarrierFunction::WorkgroupBarrier);
                None
            }
            _ => return Err(self.invalid()),
        };
        Ok(result.map_or(Item::Nothing, |value| Item::Numbers(Numbers::new(ty, [value]))))
    }

    /// The scalar or the fragment that an item is.
    fn only(&self, item: &Item) -> Result<Value> {
        Ok(self.each_only(std::slice::from_ref(item))?[0])
    }

    fn each_only(&self, items: &[Item]) -> Result<Vec<Value>> {
        Ok(self.all_numbers(items)?.iter().map(|numbers| numbers.component(0)).collect())
    }

    /// `element` gets the row, the column, and a scalar for each operand.
    fn map(
        &mut self,
        ty: Fragment,
        operands: &[Item],
        element: impl FnOnce(&mut Self, &[Value]) -> Result<Value>,
    ) -> Result<Option<Value>> {
        let operands = self.each_only(operands)?;
        let scalars = [Scalar::U32; 2].into_iter().chain(operands.iter().map(|it| it.scalar()));
        let params = scalars.map(|scalar| self.builder.fresh(scalar)).collect();
        let function = self.synthesize(params, element)?;
        Ok(self.builder.intrinsic(IntrinsicOp::MapElements(function), Some(ty), &[], &operands))
    }

    /// Narrow numbers are computed with in their wide type.
    fn on_element(
        &mut self,
        operation: Operation,
        result: Scalar,
        operands: &[Value],
    ) -> Result<Value> {
        if operation == Operation::Convert {
            return Ok(self.builder.convert(operands[0], result));
        }
        let computed = |scalar: Scalar| if scalar.is_narrow() { scalar.widened() } else { scalar };
        let wide =
            |&it: &Value| Numbers::vector(vec![self.builder.convert(it, computed(it.scalar()))]);
        let operands: Vec<_> = operands.iter().map(wide).collect();
        let applied =
            operation.apply(&mut self.builder, &operands, &Type::Scalar(computed(result).into()));
        let applied = applied.ok_or_else(|| self.invalid())?;
        Ok(self.builder.convert(applied.component(0), result))
    }

    fn window(
        &mut self,
        verb: Verb,
        order: Majorness,
        [array, offset, stride]: [&Item; 3],
        extent: Option<&Item>,
    ) -> Result<Window> {
        let Item::Pointer(pointer) = array else { return Err(self.invalid()) };
        if self.builder.untyped.contains(&pointer.address.memory) {
            return Err(self.unsupported("matrices in a view of a `buffer`"));
        }
        self.report_path(verb, &pointer.address);
        let element = pointer.ty.sequence().and_then(|it| it.element.lanes());
        let (scalar, lanes) = element.ok_or_else(|| self.invalid())?;
        let length = self.builder.length_at(pointer);
        let extent = match extent {
            Some(Item::Numbers(extent)) => {
                order.in_lines([0, 1].map(|axis| extent.component(axis)))
            }
            _ => NO_EXTENT,
        };
        Ok(Window {
            is_column_major: order == Majorness::ColMajor,
            offset: self.builder.index(self.only(offset)?),
            stride: self.builder.index(self.only(stride)?),
            extent,
            ..self.builder.whole_window(pointer, (scalar.ir(), lanes), length)
        })
    }

    fn tile<'i>(&self, item: &'i Item) -> Result<(&'i Pointer, Tile)> {
        match item {
            Item::Pointer(pointer @ Pointer { ty: Type::Tile(tile), .. }) => Ok((pointer, *tile)),
            _ => Err(self.invalid()),
        }
    }

    fn tile_window(&mut self, verb: Verb, order: Majorness, item: &Item) -> Result<Window> {
        let (pointer, tile) = self.tile(item)?;
        self.report_path(verb, &pointer.address);
        let whole = self.builder.whole_window(
            pointer,
            (tile.scalar.ir(), 1),
            Value::uint(tile.rows * tile.columns),
        );
        Ok(Window {
            is_tile: true,
            is_column_major: order == Majorness::ColMajor,
            stride: Value::uint(tile.columns),
            ..whole
        })
    }

    /// The `operands` are a row and a column, and for a store the number.
    fn tile_element(&mut self, item: &Item, operands: &[Value]) -> Result<Item> {
        let (pointer, tile) = self.tile(item)?;
        let address = self.builder.tile_element(pointer, tile, [operands[0], operands[1]]);
        let element = Pointer { ty: Type::Scalar(tile.scalar), address };
        let Some(&number) = operands.get(2) else {
            self.report_path(Verb::Reads, &element.address);
            return self.load(&element);
        };
        self.report_path(Verb::Writes, &element.address);
        self.builder.store_numbers(&element, &[number]);
        Ok(Item::Nothing)
    }
}
