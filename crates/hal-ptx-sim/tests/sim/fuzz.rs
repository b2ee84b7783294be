//! Whatever is valid PTX runs, fails with a message, or is refused. It never crashes the simulator.

use std::time::Duration;

use hal_core::{Backends, Grid};
use hal_ptx_sim::SimOptions;
use hal_test_support::{Tally, mutate::mutate, seeds};

use crate::{fixture, launch, load};

#[test]
fn kernels_with_lines_changed() {
    let labels = fixture("labelled/labels.tsv");
    let files: Vec<_> = labels.lines().skip(1).map(|row| &row[..4]).collect();
    let mut loaded = Tally::default();
    let mut launched = Tally::default();
    for seed in seeds(0..300) {
        let mut random = fastrand::Rng::with_seed(seed);
        let name = files[random.usize(..files.len())];
        let mut options = SimOptions::new().time_limit(Duration::from_millis(50));
        options.sanitize = random.bool();
        let device = Backends::new().with(options).open("sim").unwrap();
        let mut ptx = fixture(&format!("labelled/{name}.ptx"));
        let mut kernel = None;
        for _ in 0..random.usize(4..60) {
            let Some(mutant) = mutate(&ptx, &mut random) else { continue };
            let attempt = load(&device, &mutant.text, name);
            loaded.record(attempt.is_ok());
            if let Ok(changed) = attempt {
                ptx = mutant.text;
                kernel = Some(changed);
            }
        }
        let buffer = || device.upload(&vec![random.clone().u32(..); 1024]).unwrap();
        let grid = Grid::groups(2).block([random.clone().u32(1..=32), 1 + seed as u32 % 2]);
        let is_launched =
            kernel.is_some_and(|kernel| launch(&kernel, grid, (&buffer(), &buffer(), 5)).is_ok());
        launched.record(is_launched);
        if is_launched {
            let crashed = device.wait().is_err_and(|error| error.to_string().contains("crashed"));
            assert!(!crashed, "seed {seed}:\n{ptx}");
        }
    }
    loaded.assert_at_least_percent(12.0);
    launched.assert_at_least_percent(40.0);
}
