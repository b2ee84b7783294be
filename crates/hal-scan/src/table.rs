//! The tile sizes, by kind of device. The build script reads this file too.

use hal_library::hal_core::KernelOptions;
use hal_library::{Variant, is_gpu};

/// The kinds of kernel, as `job.wgsl` numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Plain,
    Segmented,
    Select,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes {
    threads: u32,
    /// The words of values and flags that a thread has.
    words_each: u32,
    /// How often a workgroup looks for an aggregate before it computes that itself.
    patience: u32,
}

pub(crate) const TABLE: [Variant<Sizes>; 3] = [
    Variant::new("gpu", is_gpu, Sizes { threads: 256, words_each: 31, patience: 32 }),
    Variant::cpu(Sizes { threads: 1, words_each: 65537, patience: 4096 }),
    Variant::plain(Sizes { threads: 128, words_each: 15, patience: 32 }),
];

impl Kind {
    /// The words that stand for an item, or for a run of them.
    pub(crate) fn words(self, value_words: u32) -> u32 {
        match self {
            Self::Plain => value_words,
            Self::Segmented => value_words + 1,
            Self::Select => 1,
        }
    }
}

impl Sizes {
    /// The items of one thread, which is an odd number.
    fn items(self, kind: Kind, value_words: u32) -> u32 {
        (self.words_each / kind.words(value_words)).saturating_sub(1) | 1
    }

    #[allow(dead_code, reason = "the build script has no use for it")]
    pub(crate) fn tile(self, kind: Kind, value_words: u32) -> usize {
        (self.threads * self.items(kind, value_words)) as usize
    }

    pub(crate) fn options(self, kind: Kind, value_words: u32) -> KernelOptions {
        KernelOptions::new()
            .set("KIND", kind as u32)
            .set("THREADS", self.threads)
            .set("ITEMS", self.items(kind, value_words))
            .set("PATIENCE", self.patience)
    }
}
