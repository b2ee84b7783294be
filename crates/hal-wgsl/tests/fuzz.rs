//! Damaged sources and bundles give an error or a kernel, and never a crash.

#![allow(clippy::unwrap_used)]

use fastrand::Rng;
use hal_core::{Backends, Bundle, ComputeLimits, Features, Format, KernelOptions, Target};
use hal_test_support::{Tally, damage, seeds};
use hal_wgsl::{Bundler, Linker, Module};

const SOURCES: [&str; 5] = [
    include_str!("inputs/saxpy.wgsl"),
    include_str!("inputs/histogram.wgsl"),
    include_str!("inputs/flow.wgsl"),
    include_str!("inputs/textures.wgsl"),
    include_str!("inputs/language.wgsl"),
];

/// The module that the last of those imports.
const TOOLS: &str = "struct Pair { count: i32, share: f32 }
    fn swap(pair: Pair) -> Pair { return Pair(i32(pair.share), f32(pair.count)); }";

const WORDS: &str = "enable subgroups; f16 /* */ // { } ( ) [ ] < > ; , @ else if loop break continue return \
    0 1 -1 64 4294967295 1e39 override const var let u32 i32 f32 vec4 array @align(16) @size(32) é \u{2028} \r";

/// One word is replaced, by another of the source or by one that the scanner looks for.
fn reworded(source: &str, random: &mut Rng) -> String {
    let mut words: Vec<_> =
        source.split_inclusive(|letter: char| !letter.is_alphanumeric()).collect();
    let at = random.usize(..words.len());
    let like = |word: &&str| word.chars().last() == words[at].chars().last();
    let others: Vec<_> = match random.u8(..3) {
        0 => WORDS.split_inclusive(' ').collect(),
        _ => words.iter().copied().filter(like).collect(),
    };
    words[at] = random.choice(others).unwrap();
    words.concat()
}

#[test]
fn the_sources_are_valid_before_they_are_damaged() {
    for source in SOURCES {
        let module = Linker::new().source("package::tools", TOOLS).parse("k", source).unwrap();
        Bundler::new(module).to_bytes().unwrap();
    }
}

#[test]
fn damaged_sources() {
    let mut parsed = Tally::default();
    let mut translated = Tally::default();
    for seed in seeds(0..3000) {
        let mut random = Rng::with_seed(seed);
        let source = random.choice(SOURCES).unwrap();
        let source = match random.u8(..4) {
            0 => String::from_utf8_lossy(&damage(source.as_bytes(), &mut random)).into_owned(),
            _ => reworded(source, &mut random),
        };
        let format =
            random.choice([Format::SpirV, Format::OpenClC, Format::Ptx, Format::HipCpp]).unwrap();
        let mut target = Target::new(format, Features::all(), ComputeLimits::default());
        target.reports_bounds = format == Format::Ptx && random.bool();
        let module = Linker::new().source("package::tools", TOOLS).parse("k", &source);
        parsed.record(module.is_ok());
        let code = module.and_then(|it| it.to_code(&target, &["main"], &KernelOptions::new()));
        translated.record(code.is_ok());
        if let Err(error) = code {
            assert!(!error.to_string().contains("crashed"), "seed {seed}: {error}\n{source}");
        }
    }
    parsed.assert_at_least_percent(15.0);
    translated.assert_at_least_percent(15.0);
}

#[test]
fn damaged_bundles() {
    let device = Backends::new().with(hal_ptx_sim::Sim).open("sim").unwrap();
    let whole = Bundler::new(Module::parse("k", SOURCES[0]).unwrap())
        .formats([Format::Ptx])
        .to_bytes()
        .unwrap();
    let mut refused = 0;
    let mut opened = Tally::default();
    for seed in seeds(0..3000) {
        let bytes = damage(&whole, &mut Rng::with_seed(seed));
        // SAFETY: the embedded device checks all code, and no kernel is launched.
        let program = unsafe { Bundle::from_bytes(&bytes) }.program(&device);
        opened.record(program.is_ok());
        refused += usize::from(program.and_then(|it| it.kernel("main")).is_err());
    }
    assert!(refused > 0);
    opened.assert_at_least_percent(20.0);
}
