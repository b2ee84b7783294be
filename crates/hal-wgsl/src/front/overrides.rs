//! Checking the values given for overrides, and putting them in.

use std::borrow::Cow;

use hal_core::{BackendError, Constant, ErrorKind, KernelOptions, Result};
use naga::back::PipelineConstants;
use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::{Expression, Literal, Override, ScalarKind, ShaderStage};

use super::Parsed;

/// naga knows an override by its id if it has one, and otherwise by its name.
fn key(declaration: &Override) -> Option<String> {
    declaration.id.map(|id| id.to_string()).or_else(|| declaration.name.clone())
}

fn number(module: &naga::Module, declaration: &Override, value: Constant) -> Result<f64> {
    let scalar = module.types[declaration.ty].inner.scalar().unwrap_or(naga::Scalar::F64);
    let invalid =
        |why: &str| Err(BackendError::new(ErrorKind::InvalidArgument, format!("{value} {why}")));
    match scalar.kind {
        ScalarKind::Bool => Ok(u8::from(value.to_bool()?).into()),
        ScalarKind::Sint | ScalarKind::Uint => {
            let exact =
                value.to_int(8 * u32::from(scalar.width), scalar.kind == ScalarKind::Sint)?;
            if exact as f64 as i128 == exact {
                Ok(exact as f64)
            } else {
                invalid("needs more than the 53 bits that an override can carry")
            }
        }
        _ => {
            let largest = match scalar.width {
                2 => half::f16::MAX.into(),
                4 => f32::MAX.into(),
                _ => f64::MAX,
            };
            let float = value.to_float()?;
            if float.abs() <= largest {
                Ok(float)
            } else {
                invalid(&format!("is not a finite f{}", 8 * scalar.width))
            }
        }
    }
}

pub(super) fn resolve<'a>(
    parsed: &'a Parsed,
    kernel: &str,
    options: &KernelOptions,
) -> Result<Cow<'a, naga::Module>> {
    let module = &parsed.module;
    let declarations = || module.overrides.iter().map(|(_, declaration)| declaration);
    let mut constants = PipelineConstants::default();
    for (name, &value) in &options.overrides {
        let is_meant = |declaration: &&Override| {
            [declaration.name.as_ref(), key(declaration).as_ref()].contains(&Some(name))
        };
        let Some(declaration) = declarations().find(is_meant) else {
            let known: Vec<_> =
                declarations().filter_map(|declaration| declaration.name.as_deref()).collect();
            let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            let message = format!("there is no override `{name}`; the module has: {known}");
            return Err(BackendError::new(ErrorKind::InvalidArgument, message));
        };
        let value = number(module, declaration, value)
            .map_err(|error| error.about(format_args!("override `{name}`")))?;
        constants.extend(key(declaration).map(|key| (key, value)));
    }
    match process_overrides(module, &parsed.info, Some((ShaderStage::Compute, kernel)), &constants)
    {
        Ok((module, _)) => Ok(module),
        Err(PipelineConstantError::MissingValue(missing)) => {
            let declaration =
                declarations().find(|declaration| key(declaration).as_ref() == Some(&missing));
            let name =
                declaration.and_then(|declaration| declaration.name.as_ref()).unwrap_or(&missing);
            Err(BackendError::new(
                ErrorKind::InvalidArgument,
                format!("override `{name}` has no default, so it needs a value"),
            ))
        }
        Err(PipelineConstantError::ValidationError(error)) => {
            Err(parsed.source.validation_error(&error))
        }
        Err(error) => {
            let message = format!(
                "{}: with these overrides, `{kernel}` is invalid: {error}",
                parsed.source.name
            );
            Err(BackendError::new(ErrorKind::InvalidProgram, message))
        }
    }
}

impl Parsed {
    /// The name, the id and the default of each override, if that is a plain number.
    pub(crate) fn overrides(&self) -> impl Iterator<Item = (&str, Option<u32>, Option<f64>)> {
        let number = |value| match self.module.global_expressions[value] {
            Expression::Literal(Literal::Bool(truth)) => Some(truth.into()),
            Expression::Literal(Literal::I32(number)) => Some(number.into()),
            Expression::Literal(Literal::U32(number)) => Some(number.into()),
            // As it was written, and not as it was rounded.
            Expression::Literal(Literal::F32(number)) => number.to_string().parse().ok(),
            Expression::Literal(Literal::F64(number)) => Some(number),
            _ => None,
        };
        self.module.overrides.iter().map(move |(_, it)| {
            (it.name.as_deref().unwrap_or_default(), it.id.map(u32::from), it.init.and_then(number))
        })
    }
}
