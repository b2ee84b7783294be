//! Evaluating const-expressions and override-expressions.
//!
//! An evaluation fails where the same one at run time would wrap an abstract integer, or would give an infinity or
//! a NaN. Each failure is the text of its message.

mod domain;
mod interpreter;

use hal_ir::Value;

use self::interpreter::Interpreter;
use crate::operation::{Arithmetic, BinaryOperator, Numbers, NumericFunction, Operation};
use crate::types::{ScalarType, Type};

/// Checks the operands that are known. If they all are, it gives the result too.
pub(crate) fn evaluate(
    operation: Operation,
    operands: &[Option<Numbers>],
    result: &Type,
) -> Result<Option<Numbers>, String> {
    let Some(scalar) = result.leaf() else { return Ok(None) };
    let known = || operands.iter().flatten();
    for index in 0..known().map(|operand| operand.values.len()).max().unwrap_or(0) {
        let components: Vec<_> =
            operands.iter().map(|operand| Some(operand.as_ref()?.component(index))).collect();
        domain::check(operation, scalar, &components)?;
    }
    let Some(mut operands) = operands.iter().cloned().collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };

    let is_abstract = operands.first().is_some_and(|first| first.ty.is_abstract());
    match (operation, &mut operands[..]) {
        (Operation::Convert, [operand])
            if is_abstract && operand.values.len() as u64 == result.scalars() =>
        {
            return convert(operand, result).map(Some);
        }
        // The count of an abstract shift is not taken modulo a width.
        (
            Operation::Binary(BinaryOperator::ShiftLeft | BinaryOperator::ShiftRight),
            [_, counts],
        ) => {
            let limited = |count: &Value| Value::uint(count.as_int().unwrap_or(0).min(63) as u32);
            counts.values = counts.values.iter().map(limited).collect();
        }
        _ => {}
    }
    let mut interpreter = Interpreter { is_abstract, fault: None };
    // A sum of squares must fit its type, though that of `f16` is then computed in `f32`.
    if let (Operation::Function(NumericFunction::Length | NumericFunction::Normalize), [vector]) =
        (operation, &operands[..])
        && vector.values.len() > 1
    {
        let square = interpreter.dot(&vector.values, &vector.values);
        if operation == Operation::Function(NumericFunction::Normalize)
            && square.as_float() == Some(0.0)
        {
            return Err("this vector is too short to have a direction".into());
        }
    }
    let numbers = operation.apply(&mut interpreter, &operands, result);
    interpreter.fault.map_or(Ok(numbers), Err)
}

/// Converts a constant of an abstract type to another type of the same shape, which must hold it.
pub(crate) fn convert(numbers: &Numbers, target: &Type) -> Result<Numbers, String> {
    let mut interpreter = Interpreter { is_abstract: false, fault: None };
    let convert = |(&value, ty): (&Value, hal_ir::Type)| {
        let scalar = ScalarType::from(ty.scalar());
        let converted = interpreter.convert(value, scalar.ir());
        let has_wrapped =
            scalar.is_integer() && value.as_int().is_some_and(|it| converted.as_int() != Some(it));
        if !has_wrapped && interpreter.fault.is_none() {
            return Ok(converted);
        }
        let shown = match value.as_int() {
            Some(integer) => integer.to_string(),
            None => format!("{:?}", value.as_float().unwrap_or_default()),
        };
        Err(format!("{shown} does not fit in `{scalar}`"))
    };
    let values = numbers.values.iter().zip(target.value_types()).map(convert);
    Ok(Numbers { ty: target.clone(), values: values.collect::<Result<_, _>>()? })
}
