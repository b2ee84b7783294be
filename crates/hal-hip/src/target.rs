//! Which code runs on which device, by the target ids of LLVM's AMDGPU user guide.

/// How well code suits a device. A better fit compares as less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    Exact,
    Generic,
}

/// How code for `target` suits `device`, if it does. Each is a processor and then features, such as
/// `gfx90a:xnack-`. A feature that the code does not name may be either way.
pub(crate) fn fit(target: &str, device: &str) -> Option<Fit> {
    let mut wanted = target.split(':');
    let mut offered = device.split(':');
    let built_for = wanted.next()?;
    let processor = offered.next()?;
    if !wanted.all(|feature| offered.clone().any(|has| has == feature)) {
        None
    } else if built_for == processor {
        Some(Fit::Exact)
    } else {
        (generic_target(processor)? == built_for).then_some(Fit::Generic)
    }
}

/// The one generic target that covers a processor. Its name ends with a digit each for the minor version
/// and the stepping.
fn generic_target(processor: &str) -> Option<String> {
    let version = processor.strip_prefix("gfx")?;
    let (major, rest) = version.split_at_checked(version.len().checked_sub(2)?)?;
    let family = match (major.parse::<u32>().ok()?, rest.split_at_checked(1)?) {
        (9, ("0", "0" | "2" | "4" | "6" | "9" | "c")) => "9".into(),
        (9, ("4", "2") | ("5", "0")) => "9-4".into(),
        // No generic target covers gfx908 or gfx90a.
        (..=9, _) => return None,
        (11, ("0" | "5", _)) => "11".into(),
        (12, ("0", _)) => "12".into(),
        // Any other is named for its minor version, as `gfx10-3-generic` is.
        (_, (minor, _)) => format!("{major}-{minor}"),
    };
    Some(format!("gfx{family}-generic"))
}
