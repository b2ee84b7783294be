//! `hal-matmul`, `hal-scan` and `hal-sort` beside the vendors' libraries, and beside what the memory allows.

pub mod machine_code;
pub mod opencl;
pub mod traffic;

use anyhow::Result;
use hal_peers::{Race, Races, is_stand_in};

use crate::report::{Report, skip};

/// The stand-in runs each race at a small size, which checks it and gives no figure.
fn on_cuda(report: &mut Report, run: fn(&Races) -> Result<Vec<Race>>) -> Result<()> {
    let Some(device) = report.device("cuda") else { return Ok(()) };
    for Race { name, times } in run(&Races::on(&device))? {
        if is_stand_in(&device) {
            skip(format_args!("{name} needs a GPU; on the stand-in, both sides are right"));
        } else {
            report.add_times(&name, times, 1);
        }
    }
    Ok(())
}

pub fn matmul_on_cuda(report: &mut Report) -> Result<()> {
    on_cuda(report, Races::matmul)
}

pub fn scan_on_cuda(report: &mut Report) -> Result<()> {
    on_cuda(report, Races::scan)
}

pub fn sort_on_cuda(report: &mut Report) -> Result<()> {
    on_cuda(report, Races::sort)
}
