//! Joining the algorithm and an operator into one module. The build script reads this file too.

use hal_wgsl::hal_core::Result;
use hal_wgsl::{Linker, Module};

const MODULES: [(&str, &str); 6] = [
    ("package::items", include_str!("../kernels/items.wgsl")),
    ("package::job", include_str!("../kernels/job.wgsl")),
    ("package::look_back", include_str!("../kernels/look_back.wgsl")),
    ("package::partial", include_str!("../kernels/partial.wgsl")),
    ("package::states", include_str!("../kernels/states.wgsl")),
    ("package::tile", include_str!("../kernels/tile.wgsl")),
];

/// `monoid` declares `Value`, which has so many words, and `identity` and `combine`.
pub(crate) fn link(monoid: &str, value_words: u32) -> Result<Module> {
    let linker =
        MODULES.iter().fold(Linker::new(), |linker, (name, text)| linker.source(name, *text));
    linker
        .source("package::monoid", monoid)
        .source("package::size", format!("const VALUE_WORDS = {value_words}u;"))
        .parse("scan.wgsl", include_str!("../kernels/scan.wgsl"))
}
