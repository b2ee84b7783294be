//! Refusals that several backends make.

use crate::contract::driver::Adapter;
use crate::contract::error::bail;
use crate::{Code, KernelOptions, Result};

/// The adapters that could be described. One that could not hides no other, but is the error if
/// there is no other.
pub fn usable_adapters<T: Adapter>(
    found: impl IntoIterator<Item = Result<T>>,
) -> Result<Vec<Box<dyn Adapter>>> {
    let mut adapters = Vec::<Box<dyn Adapter>>::new();
    let mut refusal = None;
    for adapter in found {
        match adapter {
            Ok(adapter) => adapters.push(Box::new(adapter)),
            Err(error) => refusal = Some(error),
        }
    }
    match refusal {
        Some(error) if adapters.is_empty() => Err(error),
        _ => Ok(adapters),
    }
}

/// Refuses macros and compiler options, for code that no C compiler sees and that would ignore them.
pub fn refuse_options(code: &Code) -> Result<()> {
    if !code.defines.is_empty() || !code.options.is_empty() {
        let format = code.format;
        bail!(InvalidArgument, "{format} takes no macros or compiler options");
    }
    Ok(())
}

/// Refuses overrides and a subgroup size, for a program that can take neither. The error calls it `what`.
pub fn refuse_overrides(what: &str, options: &KernelOptions) -> Result<()> {
    if let Some(name) = options.overrides.keys().next() {
        bail!(InvalidArgument, "{what} has no overrides, so `{name}` cannot be set");
    }
    if options.subgroup_size.is_some() {
        bail!(Unsupported, "{what} must require its `subgroup_size` in its own code");
    }
    Ok(())
}
