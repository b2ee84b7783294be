//! Expressions.

use hal_core::{ErrorKind, Result};
use hal_ir::{Emit, Op, Scalar, Value};
use naga::{BinaryOperator, Expression, Handle, Literal, RelationalFunction, UnaryOperator};

use super::item::{Item, Numbers, Pointer};
use super::{Frame, Lowering, math};
use crate::types::{self, Type};

type Operand = Handle<Expression>;

impl Lowering<'_> {
    /// An expression of the module's own arena, which is constant.
    pub(super) fn constant(&mut self, handle: Operand) -> Result<Item> {
        if let Some(known) = self.constants.get(&handle) {
            return Ok(known.clone());
        }
        let module = self.module;
        let item = self.evaluate(&module.global_expressions[handle], None)?;
        self.constants.insert(handle, item.clone());
        Ok(item)
    }

    /// An operand: from its `Emit`, or evaluated here if it is of a kind that needs none.
    pub(super) fn item(&mut self, frame: Option<&Frame<'_>>, handle: Operand) -> Result<Item> {
        let Some(frame) = frame else { return self.constant(handle) };
        match &frame.emitted[handle.index()] {
            Some(item) => Ok(item.clone()),
            None => self.evaluate(&frame.function.expressions[handle], Some(frame)),
        }
    }

    pub(super) fn numbers(
        &mut self,
        frame: Option<&Frame<'_>>,
        handle: Operand,
    ) -> Result<Numbers> {
        match self.item(frame, handle)? {
            Item::Numbers(numbers) => Ok(numbers),
            _ => Err(self.invalid()),
        }
    }

    pub(super) fn scalar(&mut self, frame: &Frame<'_>, handle: Operand) -> Result<Value> {
        Ok(self.numbers(Some(frame), handle)?.component(0))
    }

    pub(super) fn pointer(
        &mut self,
        frame: Option<&Frame<'_>>,
        handle: Operand,
    ) -> Result<Pointer> {
        match self.item(frame, handle)? {
            Item::Pointer(pointer) => Ok(pointer),
            _ => Err(self.invalid()),
        }
    }

    /// Evaluates an expression of a function, or of the module if there is no frame.
    pub(super) fn evaluate(
        &mut self,
        expression: &Expression,
        frame: Option<&Frame<'_>>,
    ) -> Result<Item> {
        Ok(match (expression, frame) {
            (&Expression::Literal(literal), _) => Item::scalar(self.literal(literal)?),
            (&Expression::Constant(constant), _) => {
                self.constant(self.module.constants[constant].init)?
            }
            (&Expression::ZeroValue(ty), _) => Item::zeros(&self.ty(ty)?),
            (Expression::Compose { ty, components }, _) => {
                let components: Vec<_> =
                    components.iter().map(|&part| self.item(frame, part)).collect::<Result<_>>()?;
                self.compose(self.ty(*ty)?, &components)?
            }
            (&Expression::Access { base, index }, _) => {
                let (base, index) = (self.item(frame, base)?, self.numbers(frame, index)?);
                self.access(&base, index.component(0))?
            }
            (&Expression::AccessIndex { base, index }, _) => {
                let base = self.item(frame, base)?;
                self.access(&base, Value::uint(index))?
            }
            (&Expression::FunctionArgument(index), Some(frame)) => {
                frame.arguments[index as usize].clone()
            }
            (&Expression::LocalVariable(local), Some(frame)) => {
                Item::Pointer(frame.locals[local.index()].clone())
            }
            (Expression::GlobalVariable(global), _) => {
                self.globals.get(global).ok_or_else(|| self.invalid())?.clone()
            }
            (&Expression::Load { pointer }, _) => {
                let pointer = self.pointer(frame, pointer)?;
                self.load(&pointer)?
            }
            (&Expression::ArrayLength(array), _) => {
                let array = self.pointer(frame, array)?;
                Item::scalar(self.builder.length_at(&array))
            }
            (
                Expression::ImageSample { .. }
                | Expression::ImageLoad { .. }
                | Expression::ImageQuery { .. },
                Some(frame),
            ) => Item::Numbers(self.image_expression(expression, frame)?),
            _ => Item::Numbers(self.calculate(expression, frame)?),
        })
    }

    fn literal(&self, literal: Literal) -> Result<Value> {
        Ok(match literal {
            Literal::Bool(value) => Value::bool(value),
            Literal::I32(value) => Value::int(Scalar::I32, value.into()),
            Literal::U32(value) => Value::uint(value),
            Literal::I64(value) | Literal::AbstractInt(value) => {
                Value::int(Scalar::I64, value.into())
            }
            Literal::U64(value) => Value::int(Scalar::U64, value.into()),
            Literal::F16(value) => Value::number(Scalar::F16, value.into()),
            Literal::F32(value) => Value::number(Scalar::F32, value.into()),
            Literal::F64(value) | Literal::AbstractFloat(value) => {
                Value::number(Scalar::F64, value)
            }
            Literal::I16(_) | Literal::U16(_) => return Err(self.unsupported("16-bit integers")),
        })
    }

    /// An expression from scalars, vectors and matrices to one of those.
    fn calculate(&mut self, expression: &Expression, frame: Option<&Frame<'_>>) -> Result<Numbers> {
        Ok(match *expression {
            Expression::Splat { size, value } => {
                Numbers::vector(vec![self.numbers(frame, value)?.component(0); size as usize])
            }
            Expression::Swizzle { size, vector, pattern } => {
                let vector = self.numbers(frame, vector)?;
                Numbers::vector(
                    pattern[..size as usize]
                        .iter()
                        .map(|&pick| vector.component(pick as usize))
                        .collect(),
                )
            }
            Expression::Unary { op, expr } => {
                let op = if op == UnaryOperator::Negate { Op::Negate } else { Op::Not };
                let operand = self.numbers(frame, expr)?;
                self.map(&[&operand], |lowering, values| lowering.builder.unary(op, values[0]))
            }
            Expression::Binary { op, left, right } => {
                let (left, right) = (self.numbers(frame, left)?, self.numbers(frame, right)?);
                let product = (op == BinaryOperator::Multiply)
                    .then(|| self.builder.matrix_product(&left, &right))
                    .flatten();
                product.unwrap_or_else(|| {
                    self.map(&[&left, &right], |lowering, values| {
                        lowering.builder.operator(op, values[0], values[1])
                    })
                })
            }
            Expression::Select { condition, accept, reject } => {
                let operands = [
                    &self.numbers(frame, accept)?,
                    &self.numbers(frame, reject)?,
                    &self.numbers(frame, condition)?,
                ];
                self.map(&operands, |lowering, values| {
                    lowering.builder.select(values[2], values[0], values[1])
                })
            }
            Expression::Relational {
                fun: fun @ (RelationalFunction::All | RelationalFunction::Any),
                argument,
            } => {
                let op = if fun == RelationalFunction::All { Op::And } else { Op::Or };
                let flags = self.numbers(frame, argument)?;
                Numbers::vector(vec![
                    flags.values[1..]
                        .iter()
                        .fold(flags.values[0], |all, &flag| self.builder.binary(op, all, flag)),
                ])
            }
            Expression::As { expr, target } => {
                let (operand, to) = (
                    self.numbers(frame, expr)?,
                    types::scalar(target).map_err(|things| self.unsupported(things))?,
                );
                self.map(&[&operand], |lowering, values| lowering.builder.convert(values[0], to))
            }
            Expression::Bitcast { expr, ty } => {
                let (operand, ty) = (self.numbers(frame, expr)?, self.ty(ty)?);
                let values = self
                    .builder
                    .reinterpret(&operand.values, ty.only_scalar.ok_or_else(|| self.invalid())?);
                Numbers { ty, values: values.into() }
            }
            Expression::Math { fun, arg, arg1, arg2, arg3 } => {
                let arguments = [Some(arg), arg1, arg2, arg3].into_iter().flatten();
                let arguments: Vec<_> = arguments
                    .map(|argument| self.numbers(frame, argument))
                    .collect::<Result<_>>()?;
                if math::transcendental(fun).is_some() && arguments[0].scalar() == Scalar::F64 {
                    let name = format!("{fun:?}").to_lowercase();
                    return Err(self.error(
                        ErrorKind::InvalidProgram,
                        &format!("`{name}` has no f64 form; convert to f32 first"),
                    ));
                }
                self.builder.math_function(fun, &arguments).ok_or_else(|| self.invalid())?
            }
            _ => return Err(self.invalid()),
        })
    }

    /// Applies `apply` to each component. The result has the shape of the largest operand.
    pub(super) fn map(
        &mut self,
        operands: &[&Numbers],
        mut apply: impl FnMut(&mut Self, &[Value]) -> Value,
    ) -> Numbers {
        let largest =
            operands.iter().max_by_key(|operand| operand.values.len()).unwrap_or(&operands[0]);
        let component = |index| {
            apply(
                self,
                &operands.iter().map(|operand| operand.component(index)).collect::<Vec<_>>(),
            )
        };
        let values: Vec<_> = (0..largest.values.len()).map(component).collect();
        match largest.ty.matrix_size() {
            Some((columns, rows)) => Numbers {
                ty: Type::matrix(values[0].scalar(), columns, rows),
                values: values.into(),
            },
            None => Numbers::vector(values),
        }
    }
}
