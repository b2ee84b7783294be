//! The subgroup functions of the HIP dialect at both widths. No stand-in runs a wavefront of 64, so
//! they are compiled for the host, over a model of AMD's built-ins.

#![allow(clippy::unwrap_used)]
#![cfg(feature = "hip")]

use std::fs;
use std::process::Command;

use hal_core::{Features, Format, KernelOptions, Target};
use hal_test_support::{succeed, tool};

const SOURCE: &str = "
    enable subgroups;
    override PERIOD: u32;
    @group(0) @binding(0) var<storage, read_write> out: array<array<u32, 8>>;
    @compute @workgroup_size(64)
    fn lanes(@builtin(subgroup_invocation_id) lane: u32) {
        if lane % PERIOD == 1 { return; }
        let ballot = subgroupBallot(lane % 2 == 0);
        let value = lane + 1;
        out[lane] = array(
            subgroupAdd(value), subgroupInclusiveAdd(value), subgroupExclusiveAdd(value), ballot.x, ballot.y,
            subgroupBroadcastFirst(value), u32(subgroupMax(u64(value) << 32) >> 32),
            subgroupShuffle(value, (63 - lane) / 3 * 3 % subgroupMax(lane / 30 * 30)));
    }";

fn expected(width: u32, period: u32) -> Vec<u32> {
    let active = || (0..width).filter(|lane| lane % period != 1);
    let sum_below = |end| active().filter(|&lane| lane < end).map(|lane| lane + 1).sum::<u32>();
    let ballot: u64 = active().filter(|lane| lane % 2 == 0).map(|lane| 1 << lane).sum();
    let words = |lane| {
        let (sums, ballot) =
            ([width, lane + 1, lane].map(sum_below), [ballot as u32, (ballot >> 32) as u32]);
        let (highest, shuffled) =
            (active().max().unwrap() + 1, (63 - lane) / 3 * 3 % (width / 30 * 30) + 1);
        if lane % period == 1 {
            vec![0; 8]
        } else {
            [&sums[..], &ballot, &[1, highest, shuffled]].concat()
        }
    };
    (0..width).flat_map(words).collect()
}

#[test]
fn full_and_sparse_wavefronts_of_32_and_64_give_the_right_answers() {
    let (folder, module) =
        (tempfile::tempdir().unwrap(), hal_wgsl::Module::parse("", SOURCE).unwrap());
    fs::write(folder.path().join("main.cpp"), include_str!("wavefront.cpp")).unwrap();
    let target = Target::new(Format::HipCpp, Features::all(), Default::default());
    for (width, period) in [(64, 1), (64, 3), (32, 3)] {
        let Some(mut clang) = tool("clang++-15") else { return };
        let code = module.to_code(&target, &["lanes"], &KernelOptions::new().set("PERIOD", period));
        fs::write(folder.path().join("kernel.hip"), code.unwrap().bytes).unwrap();
        clang.args(["-std=c++20", "-w", "-pthread", "main.cpp", &format!("-DWIDTH={width}")]);
        succeed(clang.current_dir(&folder));
        let words = succeed(&mut Command::new(folder.path().join("a.out")));
        let words: Vec<u32> = words.lines().map(|line| line.parse().unwrap()).collect();
        assert_eq!(words, expected(width, period), "{width} lanes, period {period}");
    }
}
