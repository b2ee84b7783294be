//! Every handle works from any thread.

use std::thread;
use std::time::Duration;

use hal_core::{EventState, Grid, MemoryDomain};

use super::HOST;
use crate::check::{Checked, Failure, equal, same};
use crate::context::Context;

cases! {
    one_kernel_with_different_values;
    one_queue_from_many_threads;
    one_buffer_from_many_queues;
    two_buffers_crossing_between_queues;
    reads_are_whole_among_writers;
    maps_exclude_racing_commands if HOST;
    allocating_and_freeing_at_once;
    compiling_at_once;
    many_waiters_on_one_event;
    objects_move_between_threads_and_devices;
}

const THREADS: u32 = 8;

/// Runs `work` on several threads at once, each with its number.
pub(super) fn in_parallel(work: impl Fn(u32) -> Checked + Sync) -> Checked {
    thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..THREADS).map(|index| scope.spawn(move || work(index))).collect();
        let results: Vec<_> = threads
            .into_iter()
            .map(|thread| {
                thread.join().unwrap_or_else(|_| Err(Failure("a thread panicked".into())))
            })
            .collect();
        results.into_iter().collect()
    })
}

fn rounds(cx: &Context) -> u32 {
    cx.size(300, 15) as u32
}

fn one_kernel_with_different_values(cx: &Context) -> Checked {
    cx.affine_kernel()?;
    in_parallel(|index| {
        let queue = cx.device.create_queue()?;
        let x = cx.zeros(1)?;
        (0..rounds(cx)).try_for_each(|_| cx.affine(&queue, &x, 1, index))?;
        same(&queue.read(&x)?, &[index * rounds(cx)])
    })
}

fn one_queue_from_many_threads(cx: &Context) -> Checked {
    let total = cx.zeros(1)?;
    in_parallel(|_| Ok((0..rounds(cx)).try_for_each(|_| cx.affine(&cx.queue, &total, 1, 1))?))?;
    cx.expect(&total, &[THREADS * rounds(cx)])
}

fn one_buffer_from_many_queues(cx: &Context) -> Checked {
    let total = cx.zeros(1)?;
    in_parallel(|_| {
        let queue = cx.device.create_queue()?;
        Ok((0..rounds(cx)).try_for_each(|_| cx.affine(&queue, &total, 1, 1))?)
    })?;
    cx.expect(&total, &[THREADS * rounds(cx)])
}

/// Threads take the same two buffers in opposite orders, which invites a deadlock.
fn two_buffers_crossing_between_queues(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "@group(0) @binding(0) var<storage, read_write> giver: u32;
         @group(0) @binding(1) var<storage, read_write> taker: u32;
         @compute @workgroup_size(1) fn main() { giver -= 1; taker += 2; }",
    )?;
    let pair = [cx.zeros(1)?, cx.zeros(1)?];
    in_parallel(|index| {
        let queue = cx.device.create_queue()?;
        let first = index as usize % 2;
        Ok((0..rounds(cx)).try_for_each(|_| {
            queue.launch(&kernel, Grid::groups(1), (&pair[first], &pair[1 - first]))
        })?)
    })?;
    pair.iter().try_for_each(|buffer| cx.expect(buffer, &[THREADS / 2 * rounds(cx)]))
}

fn reads_are_whole_among_writers(cx: &Context) -> Checked {
    let buffer = cx.zeros(cx.size(20_000, 100))?;
    in_parallel(|index| {
        let queue = cx.device.create_queue()?;
        (0..rounds(cx) / 5).try_for_each(|round| match (index + round) % 3 {
            0 => Ok(queue.fill(&buffer, round)?),
            1 => Ok(queue.write(&buffer, &vec![index; buffer.len()])?),
            _ => queue.read(&buffer).map(|seen| same(&seen, &vec![seen[0]; seen.len()]))?,
        })
    })
}

fn maps_exclude_racing_commands(cx: &Context) -> Checked {
    let total = cx.device.zeros_in::<u32>(MemoryDomain::Host, 1)?;
    in_parallel(|index| {
        let queue = cx.device.create_queue()?;
        let mut done = 0;
        while done < rounds(cx) / 5 {
            match if index % 2 == 0 {
                total.map_mut().map(|mut guard| guard[0] += 1)
            } else {
                cx.affine(&queue, &total, 1, 1)
            } {
                Err(error) if error.kind() == hal_core::ErrorKind::Busy => thread::yield_now(),
                result => result.map(|()| done += 1)?,
            }
        }
        Ok(())
    })?;
    cx.expect(&total, &[THREADS * (rounds(cx) / 5)])
}

fn allocating_and_freeing_at_once(cx: &Context) -> Checked {
    in_parallel(|index| {
        (0..rounds(cx)).try_for_each(|round| {
            let data = vec![index * 1000 + round; 1 + (round * 61 % 900) as usize];
            cx.expect(&cx.device.upload(&data)?, &data)
        })
    })
}

fn compiling_at_once(cx: &Context) -> Checked {
    let source = "override N: u32; @group(0) @binding(0) var<storage, read_write> x: u32; @compute @workgroup_size(1) fn main() { x = N; }";
    let program = hal_wgsl::compile(&cx.device, source)?;
    in_parallel(|index| {
        let x = cx.zeros(1)?;
        let kernel =
            program.kernel_with("main", &hal_core::KernelOptions::new().set("N", index % 2 + 1))?;
        cx.queue.launch(&kernel, Grid::groups(1), &x)?;
        cx.expect(&x, &[index % 2 + 1])
    })
}

fn many_waiters_on_one_event(cx: &Context) -> Checked {
    let sink = cx.zeros(1)?;
    cx.slow_increment(&cx.queue, &cx.counting(1)?, &sink)?;
    let event = cx.queue.event()?;
    in_parallel(|index| {
        match index % 3 {
            0 => event.wait()?,
            1 => pollster::block_on(event.clone().into_future())?,
            _ => equal(event.wait_timeout(Duration::from_secs(100))?, EventState::Complete)?,
        }
        cx.expect(&sink, &[2])
    })
}

/// Created on one thread, launched on a second and dropped on a third, with two devices taking turns.
fn objects_move_between_threads_and_devices(cx: &Context) -> Checked {
    fn elsewhere<T: Send>(work: impl FnOnce() -> Checked<T> + Send) -> Checked<T> {
        thread::scope(|scope| {
            scope.spawn(work).join().unwrap_or_else(|_| Err(Failure("a thread panicked".into())))
        })
    }

    let second = cx.reopened()?;
    let (a, b) = elsewhere(|| Ok((cx.counting(1)?, second.counting(1)?)))?;
    elsewhere(|| {
        Ok((0..5).try_for_each(|_| {
            cx.affine(&cx.queue, &a, 2, 0).and_then(|()| second.affine(&second.queue, &b, 3, 0))
        })?)
    })?;
    elsewhere(move || {
        cx.expect(&a, &[32])?;
        second.expect(&b, &[243])
    })
}
