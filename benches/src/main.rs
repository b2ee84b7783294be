//! Our costs beside our peers', interleaved in one run. `cargo xtask bench` runs this.

mod matmul;
mod measure;
mod ours;
mod ptx_module;
mod ring;
mod with_ash;
mod with_opencl3;
mod with_ptxas;
mod with_wgpu;

use std::hint::black_box;
use std::time::Duration;

use anyhow::{Result, ensure};
use hal_core::{Backends, Device};
use serde_json::{Map, json};

use crate::measure::{cpu_time, interleave, wall_time};
use crate::ours::Ours;
use crate::ring::{LAUNCHES, Ring};

/// One comparison: the least cost of one operation, ours and a peer's.
struct Row {
    name: String,
    ours: Duration,
    theirs: Duration,
}

/// Rows for our cost, which is first, against each of the peers' that follow it.
fn rows(work: &str, peers: &[&str], costs: &[Duration], operations: u32) -> Vec<Row> {
    let row = |(peer, theirs): (&&str, &Duration)| Row {
        name: format!("{work}/{peer}"),
        ours: costs[0] / operations,
        theirs: *theirs / operations,
    };
    peers.iter().zip(&costs[1..]).map(row).collect()
}

fn vulkan(device: &Device) -> Result<Vec<Row>> {
    const ROUND_TRIPS: u32 = 50;
    const ALLOCATIONS: u32 = 200;

    let mut ours = Ring::new(Ours::wgsl(device)?);
    let mut replayed = Ring::new(Ours::wgsl(device)?.recorded()?);
    let mut ash = Ring::new(with_ash::Peer::new(device)?);
    let mut wgpu = Ring::new(with_wgpu::Peer::new(device.name())?);

    let costs = interleave(
        60,
        [&mut || ours.launches(), &mut || ash.launches(), &mut || wgpu.launches(), &mut || {
            replayed.launches()
        }],
    )?;
    let mut all = rows("vulkan.launch", &["ash", "wgpu"], &costs, LAUNCHES);
    all.extend(rows("vulkan.replay", &["wgpu"], &[costs[3], costs[2]], LAUNCHES));

    let costs = interleave(
        40,
        [&mut || ours.round_trips(ROUND_TRIPS), &mut || ash.round_trips(ROUND_TRIPS), &mut || {
            wgpu.round_trips(ROUND_TRIPS)
        }],
    )?;
    all.extend(rows("vulkan.round_trip", &["ash", "wgpu"], &costs, ROUND_TRIPS));

    let mut allocate = || {
        cpu_time(|| {
            (0..ALLOCATIONS).try_for_each(|_| Ok(black_box(device.zeros::<u8>(4096)).map(drop)?))
        })
    };
    let costs = interleave(
        40,
        [&mut allocate, &mut || cpu_time(|| wgpu.peer.create_and_drop(ALLOCATIONS, 4096))],
    )?;
    all.extend(rows("vulkan.alloc", &["wgpu"], &costs, ALLOCATIONS));
    all.extend(transfers(device)?);
    Ok(all)
}

fn transfers(device: &Device) -> Result<Vec<Row>> {
    let data: Vec<u32> = (0..16 << 20).collect();
    let (mut read, mut copied) = (vec![1; data.len()], vec![1; data.len()]);
    let (queue, buffer) = (device.queue(), device.zeros::<u32>(data.len())?);
    let [upload, download, memcpy] = interleave(
        15,
        [
            &mut || wall_time(|| Ok(queue.write(&buffer, &data).and_then(|()| queue.wait())?)),
            &mut || wall_time(|| Ok(queue.read_into(&buffer, &mut read)?)),
            &mut || {
                wall_time(|| {
                    black_box(&mut copied).copy_from_slice(&data);
                    Ok(())
                })
            },
        ],
    )?;
    ensure!(read == data && copied == data, "a transfer changed the data");
    let both = [("vulkan.upload", upload), ("vulkan.download", download)];
    Ok(both
        .into_iter()
        .flat_map(|(work, ours)| rows(work, &["memcpy"], &[ours, memcpy], 1))
        .collect())
}

fn opencl(device: &Device) -> Result<Vec<Row>> {
    const ROUND_TRIPS: u32 = 50;

    let (mut ours, mut opencl3) =
        (Ring::new(Ours::opencl_c(device)?), Ring::new(with_opencl3::Peer::new(device)?));
    let costs = interleave(60, [&mut || ours.launches(), &mut || opencl3.launches()])?;
    let mut all = rows("opencl.launch", &["opencl3"], &costs, LAUNCHES);
    let costs = interleave(
        40,
        [&mut || ours.round_trips(ROUND_TRIPS), &mut || opencl3.round_trips(ROUND_TRIPS)],
    )?;
    all.extend(rows("opencl.round_trip", &["opencl3"], &costs, ROUND_TRIPS));
    Ok(all)
}

fn main() -> Result<()> {
    type Suite = fn(&Device) -> Result<Vec<Row>>;

    let backends = Backends::new().with(hal_vulkan::Vulkan).with(hal_opencl::OpenCl);
    if std::env::args().any(|argument| argument == matmul::CHILD_FLAG) {
        return matmul::as_child(&backends.open("opencl")?);
    }
    let (mut all, mut devices) = (Vec::new(), Map::new());
    for (backend, suite) in [("vulkan", vulkan as Suite), ("opencl", opencl)] {
        match backends.open(backend) {
            Ok(device) => {
                let name = format!("{}; {}", device.name(), device.description().driver);
                eprintln!("{backend}: {name}");
                devices.insert(backend.into(), name.into());
                all.extend(suite(&device)?);
            }
            Err(error) => eprintln!("skipping the {backend} rows: {error}"),
        }
    }
    match backends.open("opencl").ok().filter(|device| device.description().driver.contains("PoCL"))
    {
        Some(pocl) => all.extend(rows("sim.run", &["pocl"], &matmul::beside_pocl(&pocl)?, 1)),
        None => eprintln!("skipping the sim.run row: the OpenCL device is not PoCL"),
    }
    match std::env::var_os("HAL_OCLGRIND") {
        Some(vendors) => {
            all.extend(rows("sim.sanitize", &["oclgrind"], &matmul::beside_oclgrind(&vendors)?, 1))
        }
        None => eprintln!("skipping the sim.sanitize row: HAL_OCLGRIND does not name its folder"),
    }
    match std::env::var_os("HAL_PTXAS") {
        Some(ptxas) => {
            let costs = with_ptxas::costs(ptxas.as_ref())?;
            all.extend(rows("ptx.validate", &["ptxas"], &costs[..2], 1));
            all.extend(rows("ptx.analyse", &["ptxas"], &costs[2..], 1));
        }
        None => eprintln!("skipping the ptx rows: HAL_PTXAS does not name the assembler"),
    }
    ensure!(!all.is_empty(), "there is no device to measure");

    let ratio = |row: &Row| row.ours.as_secs_f64() / row.theirs.as_secs_f64();
    if std::env::args().any(|argument| argument == "--json") {
        let ratios: Map<_, _> = all
            .iter()
            .map(|row| (row.name.clone(), json!((ratio(row) * 1e4).round() / 1e4)))
            .collect();
        let times = all.iter().map(|row| {
            (
                row.name.clone(),
                json!({"ours": row.ours.as_nanos(), "theirs": row.theirs.as_nanos()}),
            )
        });
        println!(
            "{:#}",
            json!({"ratios": ratios, "nanoseconds": times.collect::<Map<_, _>>(), "devices": devices})
        );
    } else {
        println!("{:<28}{:>8}{:>12}{:>12}", "work/peer", "ratio", "ours", "theirs");
        all.iter().for_each(|row| {
            println!("{:<28}{:>8.4}{:>12.2?}{:>12.2?}", row.name, ratio(row), row.ours, row.theirs)
        });
    }
    Ok(())
}
