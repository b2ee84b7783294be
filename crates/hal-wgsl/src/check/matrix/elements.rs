//! What is done to each element of a matrix: constructors, operators, and the user's own functions.

use hal_ir::{Fragment, Scope, Value};

use super::{Applied, fragment_in};
use crate::builtin::TextureFunction;
use crate::check::Checker;
use crate::check::call::Call;
use crate::check::conversion::mismatch;
use crate::check::meaning::Meaning;
use crate::diagnostic::{Checked, Diagnostic, Severity, error};
use crate::operation::{BinaryOperator, Numbers, NumericFunction, Operation};
use crate::source::Span;
use crate::tree::{
    Block, Expression, ExpressionKind as Kind, MatrixOperation, Root, Stage, StatementKind,
};
use crate::types::{Contents, ScalarType, Type};

fn size(fragment: Fragment) -> (Scope, u16, u16) {
    (fragment.scope, fragment.rows, fragment.columns)
}

/// The first matrix among some operands, if there is one. The others must have its kind and its size.
fn first_matrix(operands: &[Expression]) -> Checked<Option<Fragment>> {
    let mut matrices = operands.iter().filter_map(|it| Some((it, it.ty.fragment()?)));
    let Some((_, first)) = matrices.next() else { return Ok(None) };
    match matrices.find(|&(_, it)| size(it) != size(first) || it.role != first.role) {
        Some((other, _)) => Err(mismatch(
            other,
            &format!("a matrix of the kind and the size of `{}`", Type::Fragment(first)),
        )),
        None => Ok(Some(first)),
    }
}

/// A matrix like `like` of the scalars that something gives.
fn matrix_of(like: Fragment, element: &Type, span: Span) -> Checked<Type> {
    match *element {
        Type::Scalar(scalar)
            if !matches!(scalar, ScalarType::Bool | ScalarType::I64 | ScalarType::U64) =>
        {
            Ok(Type::Fragment(Fragment { scalar: scalar.ir(), ..like }))
        }
        _ => Err(error(
            span,
            format!("this gives a `{element}` for each element, which a matrix cannot hold"),
        )),
    }
}

impl Checker<'_> {
    /// Checks an operation with `apply`. If any operands are matrices, that sees an element of each.
    pub(in crate::check) fn on_elements(
        &mut self,
        operands: Vec<Expression>,
        span: Span,
        apply: impl FnOnce(&mut Self, Vec<Expression>) -> Checked<Expression>,
    ) -> Checked<Expression> {
        let Some(first) = first_matrix(&operands)? else { return apply(self, operands) };
        // Each element wraps its matrix, which is taken out again once the other operands have been converted.
        let element = |operand: Expression| match operand.ty.fragment() {
            Some(matrix) => {
                let span = operand.span;
                Ok(Expression::runtime(
                    Kind::Load,
                    vec![operand],
                    Type::Scalar(matrix.scalar.into()),
                    span,
                ))
            }
            None if matches!(operand.ty, Type::Scalar(_)) => Ok(operand),
            None => Err(mismatch(&operand, "a scalar, or a matrix that threads hold together")),
        };
        let elements = operands.into_iter().map(element).collect::<Checked<_>>()?;
        let mut applied = apply(self, elements)?;
        let Kind::Operation(operation) = applied.kind else { return Err(Diagnostic::follow_up()) };
        let unwrap = |mut element: Expression| match &element.operands[..] {
            [matrix]
                if matrix.ty.fragment().is_some()
                    && matches!(element.ty, Type::Scalar(_))
                    && matches!(element.kind, Kind::Load) =>
            {
                element.operands.remove(0)
            }
            _ => element,
        };
        let operands = applied.operands.drain(..).map(unwrap).collect();
        let ty = matrix_of(first, &applied.ty, span)?;
        Ok(self.together(
            first.scope,
            Severity::Off,
            (MatrixOperation::Each(operation), operands, ty),
            span,
        ))
    }

    /// A constructor with an argument: one number for all elements, or a matrix to convert.
    pub(in crate::check) fn construct_fragment(
        &mut self,
        fragment: Fragment,
        call: &Call<'_>,
    ) -> Checked<Expression> {
        let argument = self.arguments(call, 1)?.remove(0);
        let (operation, operand) = match argument.ty.fragment() {
            Some(from) if from == fragment => return Ok(argument),
            Some(from) if size(from) == size(fragment) => {
                (MatrixOperation::Each(Operation::Convert), argument)
            }
            Some(_) => {
                return Err(mismatch(
                    &argument,
                    &format!("a matrix of the size of `{}`", Type::Fragment(fragment)),
                ));
            }
            None => (MatrixOperation::Splat, self.element_value(argument, fragment.scalar.into())?),
        };
        let applied = (operation, vec![operand], Type::Fragment(fragment));
        Ok(self.together(fragment.scope, call.severities.matrix, applied, call.span))
    }

    /// A number for the elements of a matrix. For narrow integers it is a wide one, and is clamped to their range.
    fn element_value(&mut self, value: Expression, scalar: ScalarType) -> Checked<Expression> {
        if value.ty == Type::Scalar(scalar) {
            return Ok(value);
        }
        let wide = Type::Scalar(scalar.computed());
        let value = self.convert(value, &wide)?;
        if !scalar.is_narrow() || scalar.is_float() {
            return Ok(value);
        }
        let span = value.span;
        let [least, most] = [scalar.ir().min_value(), scalar.ir().max_value()].map(|bound| {
            Expression::constant(
                Numbers::vector(vec![Value::int(scalar.computed().ir(), bound)]),
                Stage::Const,
                span,
            )
        });
        self.apply(
            Operation::Function(NumericFunction::Clamp),
            vec![value, least, most],
            wide,
            span,
        )
    }

    pub(super) fn with_scalar(
        &mut self,
        operator: BinaryOperator,
        call: &Call<'_>,
    ) -> Checked<Applied> {
        self.no_template(call.callee)?;
        let mut operands = self.arguments(call, 2)?;
        let matrix = fragment_in(Scope::Subgroup, &operands[0])?;
        let value = self.element_value(operands.remove(1), matrix.scalar.into())?;
        operands.push(value);
        Ok((MatrixOperation::Each(Operation::Binary(operator)), operands, Type::Fragment(matrix)))
    }

    pub(super) fn map(&mut self, scope: Scope, call: &Call<'_>) -> Checked<Applied> {
        self.no_template(call.callee)?;
        let [name, arguments @ ..] = call.arguments else {
            return Err(error(
                call.span,
                "this takes a function, and then the matrices and scalars for it",
            ));
        };
        let id = match self.meaning(name)? {
            Meaning::Function(id) => id,
            other => return Err(self.misplaced(&other, name.span, "one of your functions")),
        };
        let arguments = self.values(arguments)?;
        let first = first_matrix(&arguments)?.filter(|it| it.scope == scope);
        let first = first.ok_or_else(|| {
            error(call.span, "no argument is a matrix of the kind that this maps")
        })?;
        let function = self.program.function(id).ok_or_else(Diagnostic::follow_up)?;
        if let Some(effect) = function.side_effect.or(function.needs_fragment) {
            let impure = error(name.span, "a function on elements can only compute and read");
            return Err(impure
                .label(effect, "it does this")
                .help("any thread may run it, and any number of times"));
        }
        let types: Vec<_> =
            function.parameters.iter().map(|parameter| parameter.ty.clone()).collect();
        let suits = function.entry_point.is_none()
            && types.len() == arguments.len() + 2
            && types[..2] == [Type::U32, Type::U32]
            && types.iter().all(|ty| matches!(ty, Type::Scalar(_)));
        if !suits {
            let message = "this must take a row and a column as `u32`, and then one scalar for each further argument";
            return Err(error(name.span, message).label(function.name, "it is declared here"));
        }
        let ty = matrix_of(first, &function.result, name.span)?;
        let operand = |(argument, ty): (Expression, &Type)| match argument.ty.fragment() {
            Some(matrix) if Type::Scalar(matrix.scalar.into()) == *ty => Ok(argument),
            Some(_) => Err(mismatch(&argument, &format!("a matrix of `{ty}`"))),
            None => self.convert(argument, ty),
        };
        let operands =
            arguments.into_iter().zip(&types[2..]).map(operand).collect::<Checked<_>>()?;
        Ok((MatrixOperation::Map(id), operands, ty))
    }

    /// The first thing in the open function's body that other code could notice.
    pub(in crate::check) fn side_effect_in(&self, body: &Block) -> Option<Span> {
        let locals = &self.body.locals;
        let mut found = None;
        body.walk(&mut |statement| {
            if let StatementKind::Assign { target, .. } = &statement.kind
                && target.origin(locals).is_some_and(|it| matches!(it.root, Root::Global(_)))
            {
                found.get_or_insert(target.span);
            }
            statement.walk_expressions(&mut |expression| {
                let is_global = |it: &Expression| {
                    it.origin(locals).is_some_and(|it| matches!(it.root, Root::Global(_)))
                };
                let effect = match expression.kind {
                    Kind::Call(_) if expression.operands.iter().any(is_global) => {
                        Some(expression.span)
                    }
                    Kind::Call(callee) => {
                        self.program.function(callee).and_then(|it| it.side_effect)
                    }
                    Kind::Matrix(MatrixOperation::LoadElement, ..) => None,
                    Kind::Atomic(..)
                    | Kind::Barrier(_)
                    | Kind::WorkgroupUniformLoad
                    | Kind::Subgroup(..)
                    | Kind::Matrix(..)
                    | Kind::Texture(TextureFunction::TextureStore, _)
                    | Kind::Print(_) => Some(expression.span),
                    _ => expression.ty.has(Contents::FRAGMENT).then_some(expression.span),
                };
                found = found.or(effect);
            });
        });
        found
    }
}
