//! WGSL in several files, and what is said about it.

use std::fs;

use hal_test_support::succeed;

use crate::{Folder, fail};

const RUN: &str = "run main.wesl --package maths=elsewhere --threads 3";

fn project() -> Folder {
    let folder = Folder::new();
    for name in ["lib", "elsewhere"] {
        fs::create_dir(folder.path(name)).unwrap();
    }
    folder.write(
        "main.wesl",
        "import package::lib::données::{out, put};\nimport maths::powers::square;\nenable debug_printf;\n\
         @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) t: u32) {\n\
         put(t, square(t)); if t == 2 { debugPrintf(\"got %u\", out[0] * 0 + t); } }",
    );
    folder.write("lib/données.wgsl", "\u{feff}@group(0) @binding(0) var<storage, read_write> out: array<u32>;\r\nfn put(at: u32, x: u32) {\r\n  out[at + 1] = x;\r\n}");
    folder.write("elsewhere/powers.wgsl", "fn square(x: u32) -> u32 { return x * x; }");
    folder
}

#[test]
fn imports_come_from_the_kernels_folder_and_from_packages() {
    let folder = project();
    assert_eq!(
        succeed(&mut folder.hal(&format!("{RUN} --device sim out=u32:4:out.bin"))),
        "got 2\n"
    );
    assert_eq!(folder.read("out.bin"), [0u32, 0, 1, 4].map(u32::to_le_bytes).concat());
    fail(&mut folder.hal("translate main.wesl --to ptx"), 1, "no package is named `maths`");
    folder.write("elsewhere/powers.wgsl", "\nfn square(x: u32) -> u32 { return y; }");
    fail(
        &mut folder.hal(&format!("{RUN} out=u32:4:out.bin")),
        1,
        "powers.wgsl:2:35: `y` is not declared",
    );
}

#[test]
fn an_index_out_of_bounds_is_shown_in_its_own_file() {
    let folder = project();
    let command = format!("{RUN} --sanitize out=u32:3:out.bin");
    for part in [
        "error[out-of-bounds]: thread 2 writes `out[at + 1]`",
        "--> lib/données.wgsl:3:3",
        "3 |   out[at + 1] = x;",
    ] {
        fail(&mut folder.hal(&format!("{command} --strict")), 1, part);
    }
    assert!(!folder.path("out.bin").exists());
    let output = folder.hal(&command).output().unwrap();
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && messages.contains("warning[out-of-bounds]"), "{messages}");
    // The fourth thread only fills up the block.
    succeed(&mut folder.hal(&format!("{RUN} --sanitize --strict out=u32:4:out.bin")));
}

#[test]
fn an_imported_file_is_not_overwritten() {
    let folder = project();
    let before = folder.read("elsewhere/powers.wgsl");
    fs::hard_link(folder.path("elsewhere/powers.wgsl"), folder.path("same.txt")).unwrap();
    fail(&mut folder.hal(&format!("{RUN} out=u32:4:same.txt")), 2, "the kernel's own file");
    fail(
        &mut folder.hal("translate main.wesl --package maths=elsewhere --to ptx -o same.txt"),
        2,
        "the kernel's own file",
    );
    assert_eq!(folder.read("elsewhere/powers.wgsl"), before);
}
