//! What the tests of the passes share.

use hal_core::{ComputeLimits, Features, Format, Target};

use crate::capabilities::Capabilities;
use crate::ir::Kernel;
use crate::verify::verify;

pub(super) fn capabilities(format: Format) -> Capabilities {
    Capabilities::of(&Target::new(format, Features::all(), ComputeLimits::default())).unwrap()
}

/// Checks that `pass` turns the kernel `before` into a valid kernel that prints as `after`.
#[track_caller]
pub(super) fn check<T>(pass: impl FnOnce(&mut Kernel) -> T, before: &str, after: &str) {
    let mut kernel: Kernel = before.parse().unwrap();
    verify(&kernel).unwrap();
    pass(&mut kernel);
    verify(&kernel).unwrap();
    let printed = kernel.to_string();
    assert!(lines(&printed) == lines(after), "the pass gave:\n{printed}");
}

/// Checks that `pass` leaves a kernel as it is.
#[track_caller]
pub(super) fn check_unchanged<T>(pass: impl FnOnce(&mut Kernel) -> T, text: &str) {
    check(pass, text, &text.parse::<Kernel>().unwrap().to_string());
}

fn lines(text: &str) -> Vec<&str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect()
}
