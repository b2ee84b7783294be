//! The tile sizes, by kind of device. The build script reads this file too.

use hal_library::hal_core::{Device, Features, KernelOptions};
use hal_library::{Variant, is_gpu};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes {
    threads: u32,
    keys_each: u32,
    /// The threads that rank their keys together.
    pub(crate) lanes: u32,
    /// Whether they do that by votes, for which a subgroup must be made of whole teams.
    pub(crate) subgroups: bool,
    /// How often a thread looks for a count before its workgroup makes that itself.
    patience: u32,
}

/// What a pass moves. Each has a kernel of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Payload {
    Keys,
    Pairs,
    /// Keys of two words, with or without values.
    Wide,
}

fn has_subgroups_of(device: &Device, lanes: u32) -> bool {
    device.features().contains(Features::SUBGROUPS) && device.limits().min_subgroup_size >= lanes
}

const GPU: Sizes = Sizes { threads: 256, keys_each: 15, lanes: 32, subgroups: true, patience: 64 };

pub(crate) const TABLE: [Variant<Sizes>; 5] = [
    Variant::new(
        "large",
        |it| is_gpu(it) && has_subgroups_of(it, 32) && it.limits().max_shared_bytes >= 48 << 10,
        Sizes { threads: 384, keys_each: 20, ..GPU },
    ),
    Variant::new("medium", |it| is_gpu(it) && has_subgroups_of(it, 32), GPU),
    Variant::cpu(Sizes { threads: 1, keys_each: 8192, lanes: 1, subgroups: false, patience: 4096 }),
    Variant::new(
        "narrow",
        |it| has_subgroups_of(it, 8),
        Sizes { threads: 128, keys_each: 16, lanes: 8, ..GPU },
    ),
    Variant::plain(Sizes { threads: 128, keys_each: 12, subgroups: false, ..GPU }),
];

impl Payload {
    pub(crate) const ALL: [Self; 3] = [Self::Keys, Self::Pairs, Self::Wide];
}

impl Sizes {
    /// The keys of a workgroup in a pass.
    pub(crate) fn tile(self) -> u32 {
        self.threads * self.keys_each
    }

    /// The keys of a workgroup that counts. They are many, since it ends by adding to every total.
    pub(crate) fn share(self) -> u32 {
        (4 * self.tile()).next_multiple_of(8 * self.threads)
    }

    pub(crate) fn count_options(self, is_wide: bool) -> KernelOptions {
        KernelOptions::new()
            .set("THREADS", self.threads)
            .set("SHARE", self.share())
            .set("IS_WIDE", is_wide)
    }

    pub(crate) fn scatter_options(self, payload: Payload) -> KernelOptions {
        KernelOptions::new()
            .set("THREADS", self.threads)
            .set("KEYS_EACH", self.keys_each)
            .set("LANES", self.lanes)
            .set("SUBGROUPS", self.subgroups)
            .set("PATIENCE", self.patience)
            .set("IS_WIDE", payload == Payload::Wide)
            .set("HAS_VALUES", payload != Payload::Keys)
    }
}
