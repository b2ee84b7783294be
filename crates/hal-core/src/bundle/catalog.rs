//! Which kernels a bundle has, and with which options.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use crate::contract::artifact::{Artifact, Variant};
use crate::contract::error::bail;
use crate::{Constant, Format, KernelOptions, MatrixShape, Result, Target};

#[derive(Clone, Debug, Default)]
pub(super) struct Catalog {
    pub(super) overrides: Vec<Override>,
    pub(super) entries: Vec<Entry>,
}

/// An override that the module declares.
#[derive(Clone, Debug)]
pub(super) struct Override {
    pub(super) name: String,
    pub(super) id: Option<u32>,
    pub(super) default: Option<f64>,
}

/// [`KernelOptions`] in a form that is equal for all that give the same kernel.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Specialization {
    /// The value of each of the catalog's overrides, where it is known.
    pub(super) values: Vec<Option<f64>>,
    pub(super) fast_math: bool,
}

/// One way to ask for an artifact. Several entries may lead to the same one.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) kernel: String,
    pub(super) specialization: Specialization,
    /// The name that its [`Format`] prints as.
    pub(super) format: String,
    pub(super) variant: Variant,
    /// Whether it was translated for a driver that limits the trips of loops.
    pub(super) limits_loop_trips: bool,
    pub(super) tier: Tier,
    /// The artifact's index in the store.
    pub(super) artifact: usize,
}

/// The devices that an artifact runs on, of those that take its format.
#[derive(Clone, Debug)]
pub(super) struct Tier {
    pub(super) matrix_shapes: Vec<MatrixShape>,
    pub(super) architectures: RangeInclusive<u32>,
    pub(super) subgroup_sizes: RangeInclusive<u32>,
}

impl Tier {
    pub(super) fn of(artifact: &Artifact) -> Self {
        Self {
            matrix_shapes: artifact.matrix_shapes.clone(),
            architectures: artifact.architectures.clone(),
            subgroup_sizes: artifact.subgroup_sizes.clone(),
        }
    }

    pub(super) fn suits(&self, target: &Target) -> bool {
        let sizes = [target.limits.min_subgroup_size, target.limits.max_subgroup_size];
        self.architectures.contains(&target.architecture)
            && sizes.iter().all(|size| self.subgroup_sizes.contains(size))
            && self.matrix_shapes.iter().all(|shape| target.matrix_shapes.contains(shape))
    }
}

/// A bundle's artifacts, as one version stores them.
pub(super) trait Store: Send + Sync {
    /// The artifact of an entry. `format` is the one that the entry names.
    fn unpack(&self, entry: &Entry, format: Format) -> Result<Artifact>;
}

impl Catalog {
    pub(super) fn kernels(&self) -> Vec<&str> {
        distinct(self.entries.iter().map(|entry| &*entry.kernel))
    }

    pub(super) fn formats(&self) -> Vec<&str> {
        distinct(self.entries.iter().map(|entry| &*entry.format))
    }

    pub(super) fn specialize(&self, options: &KernelOptions) -> Result<Specialization> {
        let mut values: Vec<_> = self.overrides.iter().map(|known| known.default).collect();
        for (name, &value) in &options.overrides {
            values[self.find_override(name)?] = Some(match value {
                Constant::Bool(truth) => truth.into(),
                number => number.to_float()?,
            });
        }
        Ok(Specialization { values, fast_math: options.fast_math })
    }

    /// The index of the override with this name or decimal id.
    fn find_override(&self, name: &str) -> Result<usize> {
        let is_meant = |known: &Override| {
            known.name == name || known.id.is_some_and(|id| id.to_string() == name)
        };
        let Some(index) = self.overrides.iter().position(is_meant) else {
            let names: Vec<_> = self.overrides.iter().map(|known| &*known.name).collect();
            let names = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            bail!(InvalidArgument, "there is no override `{name}`; the module has: {names}");
        };
        Ok(index)
    }

    /// A specialization as people read it, such as `[TILE = 16, fast_math]`.
    pub(super) fn describe(&self, specialization: &Specialization) -> String {
        let mut parts = Vec::new();
        for (known, value) in self.overrides.iter().zip(&specialization.values) {
            if let Some(value) = value {
                parts.push(format!("{} = {value}", known.name));
            }
        }
        if specialization.fast_math {
            parts.push("fast_math".to_owned());
        }
        format!("[{}]", parts.join(", "))
    }
}

/// Each name once, in the order in which they first appear.
fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = HashSet::new();
    names.filter(|&name| seen.insert(name)).collect()
}
