//! Whatever is valid PTX runs, fails with a message, or is refused. It never crashes the simulator.

use std::time::Duration;

use hal_core::{Backends, Grid};
use hal_ptx_sim::SimOptions;
use hal_test_support::{mutate::mutate, seeds};

use crate::{fixture, launch, load};

#[test]
fn kernels_with_lines_changed() {
    let labels = fixture("labelled/labels.tsv");
    let files: Vec<_> = labels.lines().skip(1).map(|row| &row[..4]).collect();
    let mut launched = 0;
    for seed in seeds(0..300) {
        let mut random = fastrand::Rng::with_seed(seed);
        let name = files[random.usize(..files.len())];
        let mut options = SimOptions::new().time_limit(Duration::from_millis(50));
        options.sanitize = random.bool();
        let device = Backends::new().with(options).open("sim").unwrap();
        let (mut ptx, mut kernel) = (fixture(&format!("labelled/{name}.ptx")), None);
        for _ in 0..random.usize(4..60) {
            let Some(mutant) = mutate(&ptx, &mut random) else { continue };
            if let Ok(loaded) = load(&device, &mutant.text, name) {
                (ptx, kernel) = (mutant.text, Some(loaded));
            }
        }
        let buffer = || device.upload(&vec![random.clone().u32(..); 1024]).unwrap();
        let grid = Grid::groups(2).block([random.clone().u32(1..=32), 1 + seed as u32 % 2]);
        if kernel.is_some_and(|kernel| launch(&kernel, grid, (&buffer(), &buffer(), 5)).is_ok()) {
            launched += 1;
            let crashed = device.wait().is_err_and(|error| error.to_string().contains("crashed"));
            assert!(!crashed, "seed {seed}:\n{ptx}");
        }
    }
    assert!(launched > 0);
}
