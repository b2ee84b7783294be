//! Beside CLBlast and Boost.Compute, on the same OpenCL queue.

use std::ffi::{c_int, c_void};

use anyhow::{Result, ensure};
use hal_core::{AccessMode, Buffer, Device, Pod, Queue};
use hal_library::test_words;
use hal_matmul::{Matmul, Matrix};
use hal_peers::exclusive_sums;
use hal_scan::{Operator, Scan};
use hal_sort::Sorter;
use libloading::Library;

use crate::measure::{interleave, wall_time};
use crate::report::{Report, setting};

const WORDS: usize = 10_000_000;
const SIDE: usize = 1024;

/// A function of `opencl_peers.cpp`.
struct Peer {
    device: Device,
    function: unsafe extern "C" fn(*mut c_void, *const *mut c_void, usize) -> c_int,
}

impl Peer {
    fn open(report: &mut Report, name: &str) -> Result<Option<Self>> {
        let Some((device, path)) = report.device("opencl").zip(setting("HAL_OPENCL_PEERS")) else {
            return Ok(None);
        };
        // SAFETY: the library is that of `opencl_peers.cpp`, whose functions have this type. It stays loaded, since
        // both peers keep their programs until the process ends.
        let function = unsafe { *Box::leak(Box::new(Library::new(path)?)).get(name.as_bytes())? };
        Ok(Some(Self { device, function }))
    }

    /// `size` is that which the function takes for these buffers.
    fn run<T: Pod>(&self, queue: &Queue, buffers: &[&Buffer<T>], size: usize) -> Result<()> {
        let bytes = Vec::from_iter(buffers.iter().map(|buffer| buffer.as_bytes()));
        let uses = Vec::from_iter(bytes.iter().map(|buffer| (buffer, AccessMode::ReadWrite)));
        // SAFETY: the function stays within the buffers, which start their allocations, and uses the lent queue.
        let status = unsafe {
            hal_opencl::raw::with_queue(queue, &uses, |raw| {
                assert!(
                    raw.buffers.iter().all(|it| it.offset == 0),
                    "a buffer is part of a larger one"
                );
                let handles = Vec::from_iter(raw.buffers.iter().map(|it| it.buffer));
                (self.function)(raw.queue, handles.as_ptr(), size)
            })
        }?;
        ensure!(status == 0, "the peer failed with {status}");
        Ok(())
    }
}

/// Times our work and the peer's. Before each run `output` is given `before`, and after it it must hold `exact`.
fn race<T: Pod + PartialEq>(
    (report, name): (&mut Report, &str),
    rounds: usize,
    output: &Buffer<T>,
    [before, exact]: [&[T]; 2],
    sides: [&dyn Fn() -> Result<()>; 2],
) -> Result<()> {
    let queue = output.device().queue();
    let timed = |side: usize| {
        queue.write(output, before).and_then(|()| queue.wait())?;
        let time = wall_time(|| sides[side]().and_then(|()| Ok(queue.wait()?)))?;
        ensure!(queue.read(output)? == exact, "side {side} of {name} is wrong");
        Ok(time)
    };
    report.add_times(name, interleave(rounds, [&mut || timed(0), &mut || timed(1)])?, 1);
    Ok(())
}

pub fn matmul(report: &mut Report) -> Result<()> {
    let Some(peer) = Peer::open(report, "peer_matmul")? else { return Ok(()) };
    // Sums of these integers are exact, in any order.
    let [left, right] = [1, 2].map(|seed| {
        Vec::from_iter(test_words(seed).take(SIDE * SIDE).map(|it| (it % 63) as f32 - 31.0))
    });
    let mut exact = vec![0.0; SIDE * SIDE];
    for (sums, factors) in exact.chunks_mut(SIDE).zip(left.chunks(SIDE)) {
        for (factor, row) in factors.iter().zip(right.chunks(SIDE)) {
            sums.iter_mut().zip(row).for_each(|(sum, number)| *sum += factor * number);
        }
    }
    let device = &peer.device;
    let queue = device.queue();
    let matmul = Matmul::<f32>::new(device)?;
    let [a, b, c] = [device.upload(&left)?, device.upload(&right)?, device.zeros(exact.len())?];
    let matrices = [&a, &b, &c].map(|buffer| Matrix::new(buffer, [SIDE; 2]));
    let ours = || Ok(matmul.multiply(&queue, &matrices[0], &matrices[1], &matrices[2])?);
    race(
        (report, "matmul.opencl/clblast"),
        8,
        &c,
        [&left, &exact],
        [&ours, &|| peer.run(&queue, &[&a, &b, &c], SIDE)],
    )
}

pub fn scan(report: &mut Report) -> Result<()> {
    let Some(peer) = Peer::open(report, "peer_scan")? else { return Ok(()) };
    let words = Vec::from_iter(test_words(1).take(WORDS));
    let device = &peer.device;
    let queue = device.queue();
    let scan = Scan::<u32>::new(device, Operator::Sum)?;
    let [input, output] = [device.upload(&words)?, device.zeros(WORDS)?];
    let ours = || Ok(scan.exclusive(&queue, &input, &output)?);
    let theirs = || peer.run(&queue, &[&input, &output], WORDS);
    race(
        (report, "scan.opencl/boost"),
        30,
        &output,
        [&words, &exclusive_sums(&words)],
        [&ours, &theirs],
    )
}

pub fn sort(report: &mut Report) -> Result<()> {
    let Some(peer) = Peer::open(report, "peer_sort")? else { return Ok(()) };
    let words = Vec::from_iter(test_words(1).take(WORDS));
    let mut exact = words.clone();
    exact.sort_unstable();
    let queue = peer.device.queue();
    let sorter = Sorter::new(&peer.device)?;
    let keys = peer.device.zeros(WORDS)?;
    let ours = || Ok(sorter.sort(&queue, &keys)?);
    race(
        (report, "sort.opencl/boost"),
        4,
        &keys,
        [&words, &exact],
        [&ours, &|| peer.run(&queue, &[&keys], WORDS)],
    )
}
