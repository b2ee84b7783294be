//! Prints the time of each library over that of NVIDIA's.

#![forbid(unsafe_code)]

use anyhow::Result;
use hal_peers::{Race, Races, is_stand_in};

fn main() -> Result<()> {
    let races = Races::on(&hal_core::Backends::new().with(hal_cuda::Cuda).open("cuda")?);
    if is_stand_in(races.device()) {
        println!("this is the stand-in, so the sizes are small and the times mean nothing");
    }
    for run in [Races::matmul, Races::scan, Races::sort] {
        for Race { name, times: [ours, theirs] } in run(&races)? {
            let ratio = ours.div_duration_f64(theirs);
            println!("{name:<28}{ratio:>7.2}{ours:>12.1?}{theirs:>12.1?}");
        }
    }
    Ok(())
}
