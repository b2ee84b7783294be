//! Loading, storing and copying matrices, through windows into arrays.

use hal_ir::{Fragment, Scope, Value};

use super::{Applied, MAX_SIDE, fragment_in};
use crate::check::Checker;
use crate::check::builtin::pointee;
use crate::check::call::Call;
use crate::check::conversion::mismatch;
use crate::diagnostic::{Checked, ensure, error};
use crate::operation::{BinaryOperator, Numbers};
use crate::source::Span;
use crate::tree::{Expression, MatrixOperation, Stage};
use crate::types::{Access, AddressSpace, Majorness, ScalarType, Tile, Type};

/// A copy to an array may have longer rows than a matrix, so that it can fill the whole array as one.
const MAX_COPIED_COLUMNS: u32 = 1 << 15;

pub(super) fn tile_behind(pointer: &Expression) -> Checked<Tile> {
    match pointee(pointer) {
        Some(&Type::Tile(tile)) => Ok(tile),
        _ => Err(mismatch(pointer, "a pointer to a `workgroup_tile`")),
    }
}

/// What a window shows.
#[derive(Clone, Copy)]
struct Shown {
    scalar: ScalarType,
    line_length: u32,
    /// Whether the array may be of another type, whose bits are then read as numbers of this one.
    may_reinterpret: bool,
}

impl Shown {
    fn of(matrix: Fragment, order: Majorness) -> Self {
        let line_length = order.in_lines([matrix.rows, matrix.columns])[1].into();
        Self {
            scalar: matrix.scalar.into(),
            line_length,
            may_reinterpret: matrix.scope == Scope::Subgroup,
        }
    }

    /// How many of its numbers an element of an array holds.
    fn numbers_in_element(self, pointer: &Expression) -> Checked<u32> {
        let view = pointer
            .ty
            .view()
            .filter(|it| matches!(it.space, AddressSpace::Storage | AddressSpace::Workgroup));
        let element = match view.map(|view| &view.store) {
            Some(Type::Array(array)) => array
                .element
                .lanes()
                .filter(|&(scalar, lanes)| scalar != ScalarType::Bool && lanes != 3),
            _ => None,
        };
        let wanted = "a pointer to an array of numbers, `vec2` or `vec4`, in `storage` or `workgroup` memory";
        let (held, lanes) = element.ok_or_else(|| mismatch(pointer, wanted))?;
        let [held_bytes, own_bytes] = [held, self.scalar].map(|it| it.ir().bytes() as u32);
        let count = held_bytes * u32::from(lanes) / own_bytes;
        if held != self.scalar
            && (!self.may_reinterpret || held_bytes.max(own_bytes) > 4 || count == 0)
        {
            return Err(mismatch(
                pointer,
                &format!("a pointer to an array that can hold `{}`", self.scalar),
            ));
        }
        Ok(count)
    }
}

fn constant(values: &[u32], span: Span) -> Expression {
    Expression::constant(
        Numbers::vector(values.iter().map(|&it| Value::uint(it)).collect()),
        Stage::Const,
        span,
    )
}

impl Checker<'_> {
    /// The arguments of a call that takes so many and then perhaps an extent, which is filled in if it is absent.
    fn with_extent(&mut self, call: &Call<'_>, count: usize) -> Checked<Vec<Expression>> {
        let has_extent = call.arguments.len() == count + 1;
        let mut operands = self.arguments(call, count + usize::from(has_extent))?;
        let extent = match operands.split_off(count).pop() {
            Some(given) => self.convert(given, &Type::Vector(ScalarType::U32, 2))?,
            None => constant(&[u32::MAX; 2], call.span),
        };
        operands.push(extent);
        Ok(operands)
    }

    /// Checks the window whose pointer, offset and stride are at these positions.
    fn window(
        &mut self,
        operands: &mut [Expression],
        [pointer, offset, stride]: [usize; 3],
        shown: Shown,
    ) -> Checked {
        let least = shown.line_length.div_ceil(shown.numbers_in_element(&operands[pointer])?);
        for position in [offset, stride] {
            operands[position] = self.index_type(operands[position].clone())?;
        }
        match operands[stride].as_int().filter(|&known| known < least.into()) {
            Some(known) => Err(error(
                operands[stride].span,
                format!("a line takes {least} elements of the array, but the stride is {known}"),
            )),
            None => Ok(()),
        }
    }

    /// Takes the constant that says whether lines are columns, which the earlier spelling has among the arguments.
    fn order_argument(
        &mut self,
        operands: &mut Vec<Expression>,
        position: usize,
    ) -> Checked<Majorness> {
        let is_column_major = self.convert(operands.remove(position), &Type::BOOL)?;
        self.require_stage(&is_column_major, Stage::Const)?;
        Ok(if is_column_major.as_int() == Some(1) {
            Majorness::ColMajor
        } else {
            Majorness::RowMajor
        })
    }

    /// The earlier spelling counts its offset and its stride in numbers of the matrix.
    fn count_in_elements(
        &mut self,
        operands: &mut [Expression],
        positions: [usize; 3],
        shown: Shown,
    ) -> Checked {
        let count = shown.numbers_in_element(&operands[positions[0]])?;
        for &position in positions[1..].iter().filter(|_| count > 1) {
            let span = operands[position].span;
            let numbers = self.convert(operands[position].clone(), &Type::U32)?;
            operands[position] =
                self.binary(BinaryOperator::Divide, numbers, constant(&[count], span), span)?;
        }
        Ok(())
    }

    pub(super) fn load_matrix(&mut self, scope: Scope, call: &Call<'_>) -> Checked<Applied> {
        let is_earlier = scope == Scope::Subgroup
            && call.callee.operands.len() == 1
            && call.arguments.len() == 4;
        let template = self.template(call.callee, if is_earlier { 1..=1 } else { 2..=2 })?;
        let ty = self.ty(&template[0])?;
        let matrix = fragment_in(scope, &self.zero(&ty, template[0].span))?;
        let mut operands = self.with_extent(call, 3 + usize::from(is_earlier))?;
        let order = if is_earlier {
            self.order_argument(&mut operands, 2)?
        } else {
            self.enumerant(&template[1], "an order")?
        };
        let shown = Shown::of(matrix, order);
        if is_earlier {
            self.count_in_elements(&mut operands, [0, 1, 2], shown)?;
        }
        self.window(&mut operands, [0, 1, 2], shown)?;
        Ok((MatrixOperation::Load(order), operands, ty))
    }

    pub(super) fn store_matrix(&mut self, scope: Scope, call: &Call<'_>) -> Checked<Applied> {
        let is_earlier = scope == Scope::Subgroup
            && call.callee.operands.is_empty()
            && call.arguments.len() == 5;
        let mut operands = self.with_extent(call, 4 + usize::from(is_earlier))?;
        let order = if is_earlier {
            self.order_argument(&mut operands, 3)?
        } else {
            self.enumerant(&self.template(call.callee, 1..=1)?[0], "an order")?
        };
        let shown = Shown::of(fragment_in(scope, &operands[2])?, order);
        if is_earlier {
            self.count_in_elements(&mut operands, [0, 1, 3], shown)?;
        }
        self.window(&mut operands, [0, 1, 3], shown)?;
        let is_writable =
            operands[0].ty.view().is_some_and(|view| view.access == Access::ReadWrite);
        ensure(is_writable, operands[0].span, "this array can only be read")?;
        Ok((MatrixOperation::Store(order), operands, Type::Void))
    }

    pub(super) fn tile_element(
        &mut self,
        operation: MatrixOperation,
        call: &Call<'_>,
    ) -> Checked<Applied> {
        self.no_template(call.callee)?;
        let is_store = operation.writes_first_operand();
        let mut arguments = self.arguments(call, 3 + usize::from(is_store))?.into_iter();
        let mut operands = Vec::from_iter(arguments.next());
        let element = Type::Scalar(tile_behind(&operands[0])?.scalar);
        for (position, argument) in arguments.enumerate() {
            operands.push(if position < 2 {
                self.index_type(argument)?
            } else {
                self.convert(argument, &element)?
            });
        }
        Ok((operation, operands, if is_store { Type::Void } else { element }))
    }

    /// With no template this fills a tile, and otherwise so many columns and rows of an array.
    pub(super) fn copy(&mut self, call: &Call<'_>) -> Checked<Applied> {
        let is_to_tile = call.callee.operands.is_empty();
        let source = if is_to_tile { 1 } else { 3 };
        let mut operands = self.with_extent(call, source + 3)?;
        let Tile { scalar, rows, columns } = if is_to_tile {
            tile_behind(&operands[0])?
        } else {
            let template = self.template(call.callee, 2..=2)?;
            let target = operands[0].ty.view().filter(|view| view.space == AddressSpace::Workgroup);
            let scalar = target.and_then(|view| view.store.leaf());
            Tile {
                scalar: scalar.ok_or_else(|| {
                    mismatch(&operands[0], "a pointer to an array in `workgroup` memory")
                })?,
                columns: self.number_within(&template[0], 1, MAX_COPIED_COLUMNS)?,
                rows: self.number_within(&template[1], 1, MAX_SIDE)?,
            }
        };
        let shown = Shown { scalar, line_length: columns, may_reinterpret: false };
        if !is_to_tile {
            self.window(&mut operands, [0, 1, 2], shown)?;
        }
        self.window(&mut operands, [source, source + 1, source + 2], shown)?;
        let is_in_storage =
            operands[source].ty.view().is_some_and(|view| view.space == AddressSpace::Storage);
        ensure(is_in_storage, operands[source].span, "a copy reads `storage` memory")?;
        Ok((MatrixOperation::Copy { rows, columns }, operands, Type::Void))
    }
}
