//! The `hal` command, as a user runs it.

#![allow(clippy::unwrap_used)]
#![cfg(all(feature = "opencl", feature = "sim", feature = "vulkan"))]

mod check;
mod conversions;
mod destinations;
mod devices;
mod formats;
mod hopper;
mod modules;
mod numpy;
mod others;
mod run;
mod sim;
mod textures;
mod vendors;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use hal_core::Backends;
use hal_test_support::found;

const KERNELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../hal-examples/kernels");

fn has(backend: &str) -> bool {
    found(
        backend,
        Backends::new().with(hal_vulkan::Vulkan).with(hal_opencl::OpenCl).adapter(backend),
    )
    .is_some()
}

/// A folder to work in, with the example kernels in it.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for kernel in fs::read_dir(KERNELS).unwrap().map(Result::unwrap) {
            fs::copy(kernel.path(), folder.0.path().join(kernel.file_name())).unwrap();
        }
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// All that it holds, in order.
    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap().map(Result::unwrap);
        let mut names: Vec<_> = entries.map(|it| it.file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// `hal` with arguments that have no space in them.
    fn hal(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hal"));
        command.args(arguments.split_whitespace()).current_dir(&self.0).env_remove("HAL_DEVICE");
        // `vendors` has the tests of these.
        command.envs(["HAL_CUDA_LIBRARY", "HAL_HIP_LIBRARY"].map(|name| (name, "/nonexistent")));
        command
    }
}

/// Expects an exit status, nothing on standard output, and `cause` on standard error.
#[track_caller]
fn fail(command: &mut Command, status: i32, cause: &str) {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(status) && message.contains(cause) && output.stdout.is_empty(),
        "{command:?}: {}\n{message}",
        output.status
    );
}
