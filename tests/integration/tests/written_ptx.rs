//! NVIDIA's assembler and our analyzer accept all the PTX that WGSL becomes: that of each kernel in
//! the conformance suite, of the examples, and of random programs.

#![allow(clippy::unwrap_used)]

#[allow(dead_code)]
#[path = "random_wgsl/generate.rs"]
mod generate;

use std::process::Command;
use std::{env, fs};

use hal_conformance::Suite;
use hal_core::{Backends, Capabilities};
use hal_ptx::PtxAnalyzer;
use hal_ptx_sim::SimOptions;
use hal_test_support::{found, seeds, succeed};
use hal_tests::wrapper::Wrapper;

#[test]
fn every_output_for_sm_75_is_accepted() {
    check_outputs(75);
}

#[test]
fn every_output_for_sm_90_is_accepted() {
    check_outputs(90);
}

fn check_outputs(architecture: u32) {
    let mut wrapper = Wrapper::new(SimOptions::new().architecture(architecture));
    wrapper.describe = |it| it.info.capabilities.remove(Capabilities::EVENT_CANCELLATION);
    let controls = wrapper.controls.clone();
    let backends = Backends::new().with(wrapper);
    let report = Suite::new().run(&backends.adapter("wrapper").unwrap());
    assert!(report.is_success(), "{report}");

    let examples =
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../crates/hal-examples/kernels"));
    let examples = examples.unwrap().map(|entry| entry.unwrap().path());
    let examples =
        examples.filter(|path| path.extension().is_some_and(|extension| extension == "wgsl"));
    let device = backends.open_best().unwrap();
    for source in examples
        .map(|path| fs::read_to_string(path).unwrap())
        .chain(seeds(0..8).map(generate::program))
    {
        let program = hal_wgsl::compile(&device, &source).unwrap();
        program.kernel_names().iter().for_each(|name| drop(program.kernel(name).unwrap()));
    }

    let ptxas = found("ptxas", env::var_os("HAL_PTXAS").ok_or("`cargo xtask test` sets HAL_PTXAS"));
    let folder = tempfile::tempdir().unwrap();
    let outputs = controls.translations.lock().unwrap();
    assert!(outputs.len() > 150, "{}", outputs.len());
    for ptx in outputs.iter() {
        let result = PtxAnalyzer::new().analyze_with(ptx, &Default::default());
        assert!(result.is_valid(), "{}\n{}", result.bugs[0], String::from_utf8_lossy(ptx));
        if let Some(ptxas) = &ptxas {
            fs::write(folder.path().join("k.ptx"), ptx).unwrap();
            let is_specific = String::from_utf8_lossy(ptx).contains(".target sm_90a");
            let machine = format!("sm_{architecture}{}", if is_specific { "a" } else { "" });
            let arguments = ["-O1", "-arch", &machine, "-o", "k.o", "k.ptx"];
            succeed(Command::new(ptxas).args(arguments).current_dir(&folder));
        }
    }
}
