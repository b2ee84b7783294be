//! The overrides of a module as the host sees them, and the values that it gives them.

use std::collections::{HashMap, HashSet};

use hal_core::{BackendError, Constant, ErrorKind, KernelOptions, Result};
use hal_ir::{Scalar, Value};

use crate::check::OverrideValues;
use crate::link::{DeclarationId, Linked};
use crate::syntax::ast::Visibility;
use crate::tree::{Declaration, Program};

pub(crate) struct Override {
    pub(crate) name: String,
    pub(crate) id: Option<u32>,
    /// Its default, if that is a constant.
    pub(crate) default: Option<f64>,
    has_default: bool,
    scalar: Scalar,
    declaration: DeclarationId,
}

pub(crate) struct Overrides {
    pub(crate) list: Vec<Override>,
    /// The position of each, by its name and by its decimal id.
    positions: HashMap<String, usize>,
}

fn invalid(message: String) -> BackendError {
    BackendError::new(ErrorKind::InvalidArgument, message)
}

/// A number as it was written, and not as it was rounded.
fn as_written(value: Value) -> Option<f64> {
    match value.scalar() {
        Scalar::F32 => (value.as_float()? as f32).to_string().parse().ok(),
        Scalar::F64 => value.as_float(),
        Scalar::Bool | Scalar::I32 | Scalar::U32 => value.as_int().map(|number| number as f64),
        _ => None,
    }
}

fn convert(given: Constant, scalar: Scalar) -> Result<Value> {
    if scalar == Scalar::Bool {
        return given.to_bool().map(Value::bool);
    }
    if scalar.is_integer() {
        return Ok(Value::int(scalar, given.to_int(scalar.bits(), scalar.is_signed())?));
    }
    let value = Value::number(scalar, given.to_float()?);
    if !value.as_float().is_some_and(f64::is_finite) {
        return Err(invalid(format!("{given} is not a finite f{}", scalar.bits())));
    }
    Ok(value)
}

impl Overrides {
    /// An override goes by the name that the root gives it, or else by its own. Where two would share a name, those
    /// that the root does not name go by their whole paths.
    pub(crate) fn new(linked: &Linked, program: &Program) -> Self {
        let exported: HashMap<_, _> =
            linked.exports.iter().map(|(name, id)| (*id, name.as_str())).collect();
        let short_name = |id| exported.get(&id).copied().unwrap_or_else(|| linked.name(id));
        let mut declared: Vec<_> = (program.declarations.iter())
            .filter_map(|(&id, declaration)| match declaration {
                Declaration::Override(declared) => Some((id, declared)),
                _ => None,
            })
            .collect();
        declared.sort_by_key(|&(id, _)| id);
        let mut uses = HashMap::<&str, usize>::new();
        for &(id, _) in &declared {
            *uses.entry(short_name(id)).or_default() += 1;
        }

        let mut overrides = Self { list: Vec::new(), positions: HashMap::new() };
        for (declaration, declared) in declared {
            let has_default = declared.value.is_some();
            if has_default && linked.declaration(declaration).visibility == Visibility::Private {
                continue;
            }
            let mut name = short_name(declaration).to_owned();
            if uses[&*name] > 1 && !exported.contains_key(&declaration) {
                name = format!("{}::{name}", linked.unit(declaration.file()).path.join("::"));
            }
            let keys = declared.id.map(|id| id.to_string()).into_iter().chain([name.clone()]);
            overrides.positions.extend(keys.map(|key| (key, overrides.list.len())));
            let default =
                declared.value.as_ref().and_then(|value| as_written(value.numbers()?.component(0)));
            let scalar = declared.ty.leaf().map_or(Scalar::Bool, |scalar| scalar.ir());
            overrides.list.push(Override {
                name,
                id: declared.id,
                default,
                has_default,
                scalar,
                declaration,
            });
        }
        overrides
    }

    /// Checks the values in `options`, and that a kernel which has `used` these declarations needs no others.
    pub(crate) fn values(
        &self,
        options: &KernelOptions,
        used: &[DeclarationId],
    ) -> Result<OverrideValues> {
        let mut values = OverrideValues::new();
        for (name, &given) in &options.overrides {
            let Some(meant) = self.positions.get(name).map(|&position| &self.list[position]) else {
                let known: Vec<_> = self.list.iter().map(|known| known.name.as_str()).collect();
                let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
                return Err(invalid(format!(
                    "there is no override `{name}`; the module has: {known}"
                )));
            };
            let value = convert(given, meant.scalar)
                .map_err(|error| error.about(format_args!("override `{name}`")))?;
            values.insert(meant.declaration, value);
        }
        let used: HashSet<_> = used.iter().collect();
        let lacks_value = |it: &&Override| {
            !it.has_default
                && used.contains(&it.declaration)
                && !values.contains_key(&it.declaration)
        };
        match self.list.iter().find(lacks_value) {
            Some(Override { name, .. }) => {
                Err(invalid(format!("override `{name}` has no default, so it needs a value")))
            }
            None => Ok(values),
        }
    }
}
