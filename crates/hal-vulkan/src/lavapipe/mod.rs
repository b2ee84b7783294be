//! Keeping kernels right on lavapipe, which silently mis-runs four kinds of valid SPIR-V.
//!
//! - It ignores branches and loops that nest more than 80 deep, so such a module is [`if_conversion`]ed.
//! - Its older versions end every loop once a subgroup has made 65,535 trips in all. Nothing lifts that
//!   limit, so a [`probe`] reports it in the device's [`LoopStatus`].
//! - Those versions also lose values of a thread that leaves a loop early, unless it has more [`loop_exits`].
//! - It may end a workgroup early unless all its subgroups pass equally many [`subgroup_barriers`].
//!
//! All of this works on the SPIR-V, and so also covers native kernels and those of a stored bundle.

mod editor;
mod flow;
mod if_conversion;
mod loop_exits;
mod nesting;
mod probe;
mod status;
mod subgroup_barriers;

use std::borrow::Cow;

use hal_core::{BackendError, ErrorKind, Result};
use spirv::Word;

use self::editor::Module;
pub(crate) use self::status::LoopStatus;

/// `LP_MAX_TGSI_LOOP_ITERATIONS` in Mesa.
const MAX_LOOP_TRIPS: u32 = 65_535;
/// `LP_MAX_TGSI_NESTING`, which holds for branches and for loops apart.
const MAX_NESTING: u32 = 80;
/// Mesa adds a few branches of its own.
const SAFE_BRANCH_NESTING: u32 = MAX_NESTING - 16;

/// The limit of a lavapipe that describes itself so: `Mesa 22.3.6 (LLVM 15.0.6)`.
pub(crate) fn max_loop_trips(driver_info: &str) -> Option<u32> {
    /// The earliest version that we have seen without it.
    const UNLIMITED: [u32; 3] = [25, 0, 7];

    let numbers = driver_info.split(|letter: char| !letter.is_ascii_digit());
    let version = numbers.filter_map(|digits| digits.parse::<u32>().ok());
    version.lt(UNLIMITED).then_some(MAX_LOOP_TRIPS)
}

pub(crate) struct Legalized<'a> {
    pub(crate) words: Cow<'a, [Word]>,
    /// Whether the kernel now takes the [`LoopStatus`].
    pub(crate) has_probe: bool,
}

/// Rewrites a module into one that lavapipe runs rightly. Most need no change, and are borrowed.
///
/// If the driver is one of the old ones, `status_set` is a descriptor set that the kernel does not use.
pub(crate) fn legalize<'a>(
    words: &'a [Word],
    kernel: &str,
    status_set: Option<u32>,
) -> Result<Legalized<'a>> {
    let invalid =
        || BackendError::invalid_program("the code is not valid SPIR-V", "check it with spirv-val");
    let mut module = Module::parse(words).ok_or_else(invalid)?;
    let entry = module.entry_point(kernel).ok_or_else(invalid)?;
    let depth = nesting::of_function(&module, entry, MAX_NESTING);
    if depth.loops > MAX_NESTING {
        let message = format!(
            "the kernel nests loops more than {MAX_NESTING} deep, which lavapipe cannot run; use another device"
        );
        return Err(BackendError::new(ErrorKind::ResourceLimit, message));
    }
    let is_too_deep = depth.branches > SAFE_BRANCH_NESTING;
    if is_too_deep {
        if_conversion::run(&mut module).ok_or_else(invalid)?;
    }
    let status_set = status_set.filter(|_| depth.loops > 0);
    if let Some(set) = status_set {
        loop_exits::run(&mut module).ok_or_else(invalid)?;
        probe::add(&mut module, entry, set);
    }
    let has_probe = status_set.is_some();
    let had_barriers = subgroup_barriers::remove(&mut module);
    let words = if is_too_deep || has_probe || had_barriers {
        module.to_words().into()
    } else {
        words.into()
    };
    Ok(Legalized { words, has_probe })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_an_old_or_unknown_version_has_the_limit() {
        for (driver_info, limit) in [
            ("Mesa 22.3.6 (LLVM 15.0.6)", Some(65_535)),
            ("Mesa 24.2.8-1ubuntu1~24.04.1 (LLVM 19.1.1)", Some(65_535)),
            ("", Some(65_535)),
            ("Mesa 25.0.7-2~bpo12+1 (LLVM 15.0.6)", None),
            ("Mesa 26.2.1 (LLVM 23.1.1)", None),
        ] {
            assert_eq!(super::max_loop_trips(driver_info), limit, "{driver_info}");
        }
    }
}
