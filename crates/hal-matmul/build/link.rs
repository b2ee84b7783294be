//! Joining the kernels and a type of factor into modules. The build script reads this file, and so do those that
//! look at the machine code.

use std::path::Path;

use hal_wgsl::hal_core::Result;
use hal_wgsl::{Linker, Module};

/// The tanh approximation, written as `x / (1 + exp(-2u))`. Below -10 that is zero, and its power would overflow.
const GELU: &str = "
    let power = exp(-1.5957691216057308 * max(x + 0.044715 * x * x * x, -55));
    return select(x / (1 + power), 0, x < -10);";

#[derive(Clone, Copy, Debug)]
pub(crate) struct Types {
    pub(crate) factor: &'static str,
    pub(crate) factor_bytes: u32,
    sum: &'static str,
}

pub(crate) const TYPES: [Types; 5] = [
    Types { factor: "f16", factor_bytes: 2, sum: "f32" },
    Types { factor: "f32", factor_bytes: 4, sum: "f32" },
    Types { factor: "bf16", factor_bytes: 2, sum: "f32" },
    Types { factor: "i8", factor_bytes: 1, sum: "i32" },
    Types { factor: "f64", factor_bytes: 8, sum: "f64" },
];

impl Types {
    pub(crate) fn sum_bytes(self) -> u32 {
        self.factor_bytes.max(4)
    }

    /// The module of a file in `kernels`.
    pub(crate) fn link(self, path: impl AsRef<Path>) -> Result<Module> {
        let Self { factor, sum, .. } = self;
        let has_narrow_results = self.factor_bytes == 2;
        let narrow = if has_narrow_results { factor } else { sum };
        let words = if self.sum_bytes() == 8 { "words" } else { "words.x" };
        let gelu = if sum == "i32" { "return x;" } else { GELU };
        let types = format!(
            "enable f16, narrow_types;
            alias Factor = {factor};
            alias Sum = {sum};
            alias Narrow = {narrow};
            const HAS_NARROW_RESULTS = {has_narrow_results};
            fn from_words(words: vec2u) -> Sum {{ return bitcast<Sum>({words}); }}
            fn gelu(x: Sum) -> Sum {{ {gelu} }}"
        );
        Linker::new().source("package::types", types).open(path)
    }
}
