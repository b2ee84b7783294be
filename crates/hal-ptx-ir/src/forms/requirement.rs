//! The version and the target that a feature needs.

use smallvec::SmallVec;

use crate::ir::{Architecture, FeatureSet, Version};

/// A condition on a module's `.version` and `.target`, written `VERSION/TARGETS`.
///
/// Either half may be missing, or may be an upper bound after `<`. So `7.8/90` needs PTX 7.8 and
/// sm_90 or later, `/90a,100f` needs one of two targets, and `<2.1` was removed in PTX 2.1.
#[derive(Clone, Debug, Default)]
pub(crate) struct Requirement {
    min_version: Version,
    /// The first version that no longer has the feature.
    removed_in_version: Option<Version>,
    /// Any one of these targets will do, and so will any target if there are none.
    targets: SmallVec<[Architecture; 4]>,
    /// The number of the first architecture that no longer has the feature.
    removed_in_architecture: Option<u16>,
}

impl Requirement {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (version, targets) = text.split_once('/').unwrap_or((text, ""));
        let mut requirement = Self::default();
        if let Some(bound) = version.strip_prefix('<') {
            requirement.removed_in_version = Some(Version::parse(bound)?);
        } else if !version.is_empty() {
            requirement.min_version = Version::parse(version)?;
        }
        if let Some(bound) = targets.strip_prefix('<') {
            requirement.removed_in_architecture = Some(bound.parse().ok()?);
        } else {
            let targets = targets.split_terminator(',').map(Architecture::parse);
            requirement.targets = targets.collect::<Option<_>>()?;
        }
        Some(requirement)
    }

    /// Says why a module with this version and target cannot use `feature`, if it cannot.
    pub(crate) fn why_unmet(
        &self,
        feature: impl std::fmt::Display,
        version: Version,
        target: Architecture,
    ) -> Option<String> {
        if !self.targets.is_empty() && !self.targets.iter().any(|&needed| target.includes(needed)) {
            let names = self.targets.iter().map(|needed| match needed.features {
                FeatureSet::Baseline => format!("{needed} or later"),
                FeatureSet::Family => format!("{needed} or an `a` or `f` target of its family"),
                FeatureSet::Architecture => needed.to_string(),
            });
            let names = names.collect::<Vec<_>>().join(", or ");
            return Some(format!("`{feature}` needs .target {names}, and this file has {target}"));
        }
        let needed = self.min_version;
        if version < needed {
            return Some(format!(
                "`{feature}` needs .version {needed} or later, and this file has {version}"
            ));
        }
        let is_removed = self.removed_in_version.is_some_and(|bound| version >= bound)
            || self.removed_in_architecture.is_some_and(|bound| target.number >= bound);
        is_removed
            .then(|| format!("`{feature}` no longer exists in .version {version} for {target}"))
    }
}
