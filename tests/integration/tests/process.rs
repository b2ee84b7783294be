//! How a process starts with no driver, and how it ends with work in flight.

#![allow(clippy::unwrap_used)]

use std::process::Command;

use hal_test_support::without_drivers;

fn leave() -> Command {
    Command::new(env!("CARGO_BIN_EXE_leave"))
}

#[test]
fn with_no_driver_there_are_reasons_and_no_panic() {
    let output = without_drivers(&mut leave()).arg("survey").output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    for expected in
        ["vulkan is unavailable", "mesa-vulkan-drivers", "opencl is unavailable", "pocl-opencl-icd"]
    {
        assert!(text.contains(expected), "{text}");
    }
}

#[test]
fn a_process_ends_cleanly_with_work_in_flight() {
    for device in hal_tests::devices() {
        for (way, code) in [("return", 0), ("exit", 0), ("panic", 101), ("forget", 0)].repeat(13) {
            let output = leave().args([way, device.id()]).output().unwrap();
            assert_eq!(output.status.code(), Some(code), "{way} on {}: {output:?}", device.id());
        }
    }
}
