//! The version and target that a feature needs.

use smallvec::SmallVec;

use crate::ir::{Architecture, FeatureSet, Version};

/// Written `VERSION/TARGETS`. Either half may be missing, or be an upper bound after `<`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Requirement {
    since: Version,
    before: Option<Version>,
    /// Any one of these will do.
    targets: SmallVec<[Architecture; 4]>,
    below: Option<u16>,
}

impl Requirement {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (version, targets) = text.split_once('/').unwrap_or((text, ""));
        let mut requirement = Self::default();
        match version.strip_prefix('<') {
            Some(bound) => requirement.before = Some(Version::parse(bound)?),
            None if version.is_empty() => {}
            None => requirement.since = Version::parse(version)?,
        }
        match targets.strip_prefix('<') {
            Some(bound) => requirement.below = Some(bound.parse().ok()?),
            None => {
                let targets = targets.split_terminator(',').map(Architecture::parse);
                requirement.targets = targets.collect::<Option<_>>()?;
            }
        }
        Some(requirement)
    }

    /// Why `subject` cannot be used, if it cannot.
    pub(crate) fn unmet(
        &self,
        subject: &str,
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
            return Some(format!("`{subject}` needs .target {names}, and this file has {target}"));
        }
        if version < self.since {
            let since = self.since;
            return Some(format!(
                "`{subject}` needs .version {since} or later, and this file has {version}"
            ));
        }
        let is_gone = self.before.is_some_and(|bound| version >= bound)
            || self.below.is_some_and(|bound| target.number >= bound);
        is_gone.then(|| format!("`{subject}` no longer exists in .version {version} for {target}"))
    }
}
