//! The sectors of global memory that a library moves, as the embedded device counts them.

use anyhow::{Result, ensure};
use hal_core::{Backends, Buffer, Device};
use hal_library::{Scratch, test_words};
use hal_peers::exclusive_sums;
use hal_ptx_sim::{SimOptions, take_profiles};
use hal_scan::{Operator, Scan};
use hal_sort::Sorter;

use crate::report::{Report, Unit};

/// There are hundreds of tiles, so that nearly all have a whole window to look back at.
const WORDS: usize = 1 << 22;
const SECTOR_BYTES: u64 = 32;

fn open() -> Result<Device> {
    Ok(Backends::new().with(SimOptions::new().profile()).open("sim")?)
}

/// Adds the sectors of the launches since the last profile, and of `filled` bytes, over those of a copy of `output`.
fn add(
    report: &mut Report,
    name: &str,
    output: &Buffer<u32>,
    exact: &[u32],
    filled: u64,
) -> Result<()> {
    let device = output.device();
    ensure!(device.queue().read(output)? == exact, "{name} is wrong");
    let launched: u64 = take_profiles(device)?.iter().map(|it| it.total.global().sectors).sum();
    let sectors = [launched + filled / SECTOR_BYTES, 2 * output.byte_len() / SECTOR_BYTES];
    report.add(name, Unit::Sectors, sectors.map(|it| it as f64));
    Ok(())
}

/// Forgets the launches and the memory of a library's own check.
fn start(device: &Device, scratch: &Scratch) -> Result<Vec<u32>> {
    scratch.release();
    take_profiles(device)?;
    Ok(test_words(1).take(WORDS).collect())
}

pub fn scan(report: &mut Report) -> Result<()> {
    let device = open()?;
    let scan = Scan::<u32>::new(&device, Operator::Sum)?;
    let words = start(&device, scan.scratch())?;
    let output = device.zeros(WORDS)?;
    scan.exclusive(&device.queue(), &device.upload(&words)?, &output)?;
    // A fill is no launch, so the profile lacks it. All of the scratch memory gets one.
    add(report, "scan.traffic/copy", &output, &exclusive_sums(&words), scan.scratch().bytes())
}

pub fn sort(report: &mut Report) -> Result<()> {
    let device = open()?;
    let sorter = Sorter::new(&device)?;
    let mut words = start(&device, sorter.scratch())?;
    let keys = device.upload(&words)?;
    sorter.sort(&device.queue(), &keys)?;
    words.sort_unstable();
    // All but the second buffer of keys is filled before each of the four passes, at most.
    add(
        report,
        "sort.traffic/copy",
        &keys,
        &words,
        4 * (sorter.scratch().bytes() - keys.byte_len()),
    )
}
