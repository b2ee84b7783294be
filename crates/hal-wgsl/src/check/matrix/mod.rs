//! The matrices that threads hold together: their types, and their products.

mod elements;
mod memory;

use hal_ir::{Combiner, Fragment, Role, Scalar, Scope};

use super::Checker;
use super::call::Call;
use super::conversion::mismatch;
use crate::builtin::MatrixFunction;
use crate::diagnostic::{Checked, Severity, ensure, error};
use crate::operation::BinaryOperator;
use crate::source::Span;
use crate::syntax::ast::{self, Extension};
use crate::tree::{Expression, ExpressionKind as Kind, MatrixOperation, Stage};
use crate::types::{FRAGMENT_KINDS, Majorness, ScalarType, Tile, Type};

/// No matrix or tile has a longer side.
const MAX_SIDE: u32 = 1024;
/// No wait for copies leaves more groups unfinished.
const MAX_PENDING_GROUPS: u32 = 15;

/// An operation, with its operands and the type of its result.
type Applied = (MatrixOperation, Vec<Expression>, Type);

#[derive(strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
enum Byte {
    I8,
    U8,
}

fn extension_for(scope: Scope) -> Extension {
    if scope == Scope::Subgroup { Extension::SubgroupMatrix } else { Extension::WorkgroupMatrix }
}

/// The fragment that an argument is, which threads of this scope must hold.
fn fragment_in(scope: Scope, argument: &Expression) -> Checked<Fragment> {
    let wanted =
        if scope == Scope::Subgroup { "a subgroup matrix" } else { "a `workgroup_matrix`" };
    argument.ty.fragment().filter(|it| it.scope == scope).ok_or_else(|| mismatch(argument, wanted))
}

fn fragment_as(role: Role, argument: &Expression) -> Checked<Fragment> {
    let kind = FRAGMENT_KINDS.into_iter().find(|kind| kind.2 == role).map_or("", |kind| kind.0);
    let fragment =
        argument.ty.fragment().filter(|it| (it.scope, it.role) == (Scope::Subgroup, role));
    fragment.ok_or_else(|| mismatch(argument, &format!("a `{kind}`")))
}

/// The type of the numbers of a factor, and its rows and columns.
type Factor = (Scalar, [u32; 2]);

/// Refuses factors that have no product, or not one that can be added to `sum`.
fn check_product(
    (scalar, [rows, depth]): Factor,
    right: Factor,
    sum: Fragment,
    span: Span,
) -> Checked {
    let (right_scalar, [right_rows, columns]) = right;
    let [left_name, right_name, sum_name] =
        [scalar, right_scalar, sum.scalar].map(ScalarType::from);
    let widens = scalar.is_float() == sum.scalar.is_float() && scalar.bytes() < sum.scalar.bytes();
    let differ = |a: u32, b: u32| a != b && a != 0 && b != 0;
    let problem = if scalar != right_scalar {
        format!("the factors must have one type, but have `{left_name}` and `{right_name}`")
    } else if differ(depth, right_rows) {
        format!("the left factor has {depth} columns, but the right one has {right_rows} rows")
    } else if differ(rows, sum.rows.into()) || differ(columns, sum.columns.into()) {
        format!(
            "the product has {columns} columns and {rows} rows, and is no `{}`",
            Type::Fragment(sum)
        )
    } else if scalar != sum.scalar && !widens {
        format!("a product of `{left_name}` cannot be summed in `{sum_name}`")
    } else {
        return Ok(());
    };
    Err(error(span, problem))
}

impl Checker<'_> {
    /// What `name` means if its `word` is that of a fragment or of a tile.
    pub(super) fn matrix_type(
        &mut self,
        word: Span,
        name: &ast::Expression,
    ) -> Checked<Option<Type>> {
        let text = self.text(word);
        let kind = FRAGMENT_KINDS.into_iter().find(|kind| kind.0 == text);
        if kind.is_none() && text != "workgroup_tile" {
            return Ok(None);
        }
        self.require(extension_for(kind.map_or(Scope::Workgroup, |kind| kind.1)), word)?;
        let arguments = self.template(name, 3..=3)?;
        let scalar = self.component(&arguments[0])?;
        let columns = self.number_within(&arguments[1], 1, MAX_SIDE)?;
        let rows = self.number_within(&arguments[2], 1, MAX_SIDE)?;
        let require_multiple = |side: u32, of: u32, argument: &ast::Expression| {
            ensure(
                side.is_multiple_of(of),
                argument.span,
                &format!("this must be a multiple of {of}, but is {side}"),
            )
        };
        let Some((_, scope, role)) = kind else {
            require_multiple(columns, 32 / scalar.ir().bytes() as u32, &arguments[1])?;
            require_multiple(rows, 8, &arguments[2])?;
            return Ok(Some(Type::Tile(Tile { scalar, rows, columns })));
        };
        if scope == Scope::Workgroup {
            require_multiple(columns, 16, &arguments[1])?;
            require_multiple(rows, 16, &arguments[2])?;
        }
        let [rows, columns] = [rows, columns].map(|side| side as u16);
        Ok(Some(Type::Fragment(Fragment { scope, role, scalar: scalar.ir(), rows, columns })))
    }

    /// The proposal has `i8` and `u8` as components, with no further extension.
    fn component(&mut self, written: &ast::Expression) -> Checked<ScalarType> {
        match self.enumerant(written, "a type") {
            Ok(Byte::I8) => return Ok(ScalarType::I8),
            Ok(Byte::U8) => return Ok(ScalarType::U8),
            Err(_) => {}
        }
        match self.ty(written)? {
            Type::Scalar(scalar)
                if !matches!(scalar, ScalarType::Bool | ScalarType::I64 | ScalarType::U64) =>
            {
                Ok(scalar)
            }
            other => Err(error(written.span, format!("a matrix cannot hold `{other}`"))),
        }
    }

    /// A template argument that is an integer. It is zero until the overrides that it depends on are known.
    fn number_within(&mut self, written: &ast::Expression, least: u32, most: u32) -> Checked<u32> {
        let Some(known) = self.early_integer(written, Stage::Override)?.as_int() else {
            return Ok(0);
        };
        let within = u32::try_from(known).ok().filter(|it| (least..=most).contains(it));
        within.ok_or_else(|| {
            error(written.span, format!("this must be from {least} to {most}, but is {known}"))
        })
    }

    pub(super) fn matrix_call(
        &mut self,
        function: MatrixFunction,
        call: &Call<'_>,
    ) -> Checked<Expression> {
        use MatrixFunction::*;
        let scope = function.scope();
        self.require(extension_for(scope), call.callee.span)?;
        let (operation, operands, ty) = match function {
            SubgroupMatrixLoad | WorkgroupMatrixLoad => self.load_matrix(scope, call)?,
            SubgroupMatrixStore | WorkgroupMatrixStore => self.store_matrix(scope, call)?,
            SubgroupMatrixMultiply => self.multiply(call)?,
            SubgroupMatrixMultiplyAccumulate => {
                self.no_template(call.callee)?;
                multiply_add(self.arguments(call, 3)?, call.span)?
            }
            SubgroupMatrixScalarAdd => self.with_scalar(BinaryOperator::Add, call)?,
            SubgroupMatrixScalarSubtract => self.with_scalar(BinaryOperator::Subtract, call)?,
            SubgroupMatrixScalarMultiply => self.with_scalar(BinaryOperator::Multiply, call)?,
            SubgroupMatrixMap | WorkgroupMatrixMap => self.map(scope, call)?,
            SubgroupMatrixRowAdd => self.reduce_rows(Combiner::Add, call)?,
            SubgroupMatrixRowMin => self.reduce_rows(Combiner::Min, call)?,
            SubgroupMatrixRowMax => self.reduce_rows(Combiner::Max, call)?,
            WorkgroupMatrixMultiplyAccumulate => self.multiply_tiles(call)?,
            WorkgroupTileLoad => self.tile_element(MatrixOperation::LoadElement, call)?,
            WorkgroupTileStore => self.tile_element(MatrixOperation::StoreElement, call)?,
            WorkgroupCopy => self.copy(call)?,
            WorkgroupCopyCommit => {
                self.no_template(call.callee)?;
                (MatrixOperation::CommitCopies, self.arguments(call, 0)?, Type::Void)
            }
            WorkgroupCopyWait => {
                let groups = self.template(call.callee, 0..=1)?.first();
                let groups =
                    groups.map_or(Ok(0), |it| self.number_within(it, 0, MAX_PENDING_GROUPS))?;
                (MatrixOperation::WaitForCopies(groups), self.arguments(call, 0)?, Type::Void)
            }
        };
        Ok(self.together(scope, call.severities.matrix, (operation, operands, ty), call.span))
    }

    /// An operation that the threads of a scope do together. No filter excuses a workgroup from that.
    fn together(
        &mut self,
        scope: Scope,
        severity: Severity,
        (operation, operands, ty): Applied,
        span: Span,
    ) -> Expression {
        self.program.uses_subgroups |= scope == Scope::Subgroup;
        let severity = if scope == Scope::Subgroup { severity } else { Severity::Error };
        Expression::runtime(Kind::Matrix(operation, scope, severity), operands, ty, span)
    }

    fn multiply(&mut self, call: &Call<'_>) -> Checked<Applied> {
        let scalar = self.component(&self.template(call.callee, 1..=1)?[0])?.ir();
        let mut operands = self.arguments(call, 2)?;
        let left = fragment_as(Role::Left, &operands[0])?;
        let right = fragment_as(Role::Right, &operands[1])?;
        let sum = Fragment { role: Role::Accumulator, scalar, columns: right.columns, ..left };
        operands.push(self.zero(&Type::Fragment(sum), call.span));
        multiply_add(operands, call.span)
    }

    fn multiply_tiles(&mut self, call: &Call<'_>) -> Checked<Applied> {
        let mut orders = [Majorness::RowMajor; 2];
        if !call.callee.operands.is_empty() {
            for (order, written) in orders.iter_mut().zip(self.template(call.callee, 2..=2)?) {
                *order = self.enumerant(written, "an order")?;
            }
        }
        let operands = self.arguments(call, 3)?;
        let factor = |position: usize| -> Checked<Factor> {
            let tile = memory::tile_behind(&operands[position])?;
            Ok((tile.scalar.ir(), orders[position].in_lines([tile.rows, tile.columns])))
        };
        let sum = fragment_in(Scope::Workgroup, &operands[2])?;
        check_product(factor(0)?, factor(1)?, sum, call.span)?;
        Ok((MatrixOperation::MultiplyTiles(orders), operands, Type::Fragment(sum)))
    }

    fn reduce_rows(&mut self, combiner: Combiner, call: &Call<'_>) -> Checked<Applied> {
        let columns = self.template(call.callee, 0..=1)?.first();
        let columns = columns.map(|it| self.number_within(it, 1, MAX_SIDE)).transpose()?;
        let operands = self.arguments(call, 1)?;
        let matrix = fragment_as(Role::Accumulator, &operands[0])?;
        ensure(
            !matrix.scalar.is_narrow(),
            call.span,
            "the rows of a matrix of a narrow type cannot be reduced",
        )?;
        let result = Fragment { columns: columns.map_or(matrix.columns, |it| it as u16), ..matrix };
        Ok((MatrixOperation::ReduceRows(combiner), operands, Type::Fragment(result)))
    }
}

fn multiply_add(operands: Vec<Expression>, span: Span) -> Checked<Applied> {
    let factor = |it: Fragment| (it.scalar, [it.rows, it.columns].map(u32::from));
    let left = fragment_as(Role::Left, &operands[0])?;
    let right = fragment_as(Role::Right, &operands[1])?;
    let sum = fragment_as(Role::Accumulator, &operands[2])?;
    check_product(factor(left), factor(right), sum, span)?;
    Ok((MatrixOperation::MultiplyAdd, operands, Type::Fragment(sum)))
}
