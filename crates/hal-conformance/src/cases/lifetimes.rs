//! Anything may be dropped at any time, and memory comes back.

use std::any::Any;
use std::thread;
use std::time::{Duration, Instant};

use hal_core::Grid;

use crate::check::{Checked, equal, same};
use crate::context::Context;

cases! {
    work_keeps_a_dropped_buffer;
    work_on_another_queue_keeps_a_dropped_buffer;
    work_keeps_a_dropped_kernel;
    a_buffer_outlives_its_device_handle;
    a_read_outlives_everything;
    handles_drop_in_any_order;
    memory_comes_back_with_no_further_call;
    create_write_and_drop_stays_flat;
    launches_with_no_wait_stay_flat;
    flushes_with_no_wait_stay_flat;
    kernels_are_freed;
    queues_and_events_are_freed;
    devices_open_and_close_many_times;
}

/// Waits, without calling the device, for something that must happen by itself.
#[track_caller]
fn eventually(what: &str, has_happened: impl Fn() -> bool) -> Checked {
    let start = Instant::now();
    while !has_happened() {
        check!(start.elapsed() < Duration::from_secs(30), "waited in vain for {what}");
        thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

fn keeps_a_dropped_buffer(cx: &Context, queue: &hal_core::Queue) -> Checked {
    let source = cx.counting(64)?;
    let sink = cx.zeros(64)?;
    cx.slow_increment(queue, &source, &sink)?;
    queue.flush()?;
    drop(source);
    let successors: Vec<_> =
        (0..4).map(|_| cx.device.upload(&[900u32; 64])).collect::<Result<_, _>>()?;
    successors.iter().try_for_each(|successor| cx.expect(successor, &[900; 64]))?;
    cx.expect(&sink, &(2..66).collect::<Vec<_>>())
}

fn work_keeps_a_dropped_buffer(cx: &Context) -> Checked {
    keeps_a_dropped_buffer(cx, &cx.queue)
}

fn work_on_another_queue_keeps_a_dropped_buffer(cx: &Context) -> Checked {
    keeps_a_dropped_buffer(cx, &cx.device.create_queue()?)
}

const INCREMENT: &str = "@group(0) @binding(0) var<storage, read_write> x: u32; @compute @workgroup_size(1) fn main() { x++; }";

fn work_keeps_a_dropped_kernel(cx: &Context) -> Checked {
    let x = cx.zeros(1)?;
    let kernel = cx.kernel(INCREMENT)?;
    cx.slow_increment(&cx.queue, &cx.zeros(1)?, &x)?;
    cx.queue.launch(&kernel, Grid::groups(1), &x)?;
    drop(kernel);
    cx.expect(&x, &[2])
}

fn a_buffer_outlives_its_device_handle(cx: &Context) -> Checked {
    let buffer = cx.reopened()?.counting(2)?;
    same(&buffer.device().queue().read(&buffer)?, &[1, 2])
}

fn a_read_outlives_everything(cx: &Context) -> Checked {
    let read = cx.reopened().and_then(|cx| {
        let queue = cx.device.create_queue()?;
        let sink = cx.zeros(1)?;
        cx.slow_increment(&queue, &cx.counting(1)?, &sink)?;
        queue.read_async(&sink)
    })?;
    same(&read.wait()?, &[2])
}

fn handles_drop_in_any_order(cx: &Context) -> Checked {
    let mut random = fastrand::Rng::with_seed(11);
    for _ in 0..8 {
        let own = cx.reopened()?;
        let queue = own.device.create_queue()?;
        let x = own.zeros(1)?;
        let kernel = own.affine_kernel()?.clone();
        let recording = own.device.record(|commands| own.affine(commands, &x, 1, 1))?;
        (0..200).try_for_each(|_| queue.replay(&recording))?;
        let event = queue.event()?;
        let read = queue.read_async(&x)?;
        own.affine(&own.queue, &x, 2, 0)?;
        let mut handles: Vec<Box<dyn Any>> = vec![
            Box::new(own),
            Box::new(queue),
            Box::new(x),
            Box::new(kernel),
            Box::new(recording),
            Box::new(event),
        ];
        random.shuffle(&mut handles);
        handles.truncate(random.usize(..handles.len()));
        same(&read.wait()?, &[200])?;
    }
    cx.still_works()
}

fn memory_comes_back_with_no_further_call(cx: &Context) -> Checked {
    cx.slow_increment(&cx.queue, &cx.counting(1000)?, &cx.zeros(1000)?)?;
    eventually("the buffers to be freed", || cx.device.resource_usage().used_bytes == 0)
}

/// Repeats `step`, and checks that the device never reserves more than `max_bytes`.
fn stays_flat(
    cx: &Context,
    count: usize,
    max_bytes: u64,
    step: impl Fn(u32) -> hal_core::Result<()>,
) -> Checked {
    for index in 0..count as u32 {
        step(index)?;
        if index.is_multiple_of(16) {
            let reserved = cx.device.resource_usage().reserved_bytes;
            check!(reserved <= max_bytes, "{reserved} bytes are reserved after {index} rounds");
        }
    }
    Ok(())
}

fn create_write_and_drop_stays_flat(cx: &Context) -> Checked {
    let data = vec![1u8; cx.size(4 << 20, 4 << 10)];
    stays_flat(cx, 300, 600 << 20, |_| {
        let buffer = cx.device.zeros(data.len())?;
        cx.queue.fill(&buffer, 2)?;
        cx.queue.write(&buffer, &data)
    })
}

const ADD_UNIFORM: &str = "
    @group(0) @binding(0) var<storage, read_write> x: u32;
    @group(0) @binding(1) var<uniform> addend: u32;
    @compute @workgroup_size(1) fn main() { x += addend; }";

fn launches_with_no_wait_stay_flat(cx: &Context) -> Checked {
    let x = cx.zeros(1)?;
    let kernel = cx.kernel(ADD_UNIFORM)?;
    let count = cx.size(100_000, 1500);
    stays_flat(cx, count, 64 << 20, |_| cx.queue.launch(&kernel, Grid::groups(1), (&x, 1u32)))?;
    cx.expect(&x, &[count as u32])
}

fn flushes_with_no_wait_stay_flat(cx: &Context) -> Checked {
    let x = cx.zeros(1)?;
    let count = cx.size(10_000, 300);
    stays_flat(cx, count, 16 << 20, |index| {
        cx.affine(&cx.queue, &x, 1, 1)?;
        cx.queue.write(&x, &[index])?;
        cx.queue.flush()
    })?;
    cx.expect(&x, &[count as u32 - 1])
}

fn kernels_are_freed(cx: &Context) -> Checked {
    let x = cx.zeros(1)?;
    let program = hal_wgsl::compile(&cx.device, INCREMENT)?;
    (0..20).try_for_each(|_| cx.queue.launch(&program.kernel("main")?, Grid::groups(1), &x))?;
    cx.expect(&x, &[20])?;
    eventually("the kernels to be freed", || cx.device.resource_usage().kernels == 0)
}

fn queues_and_events_are_freed(cx: &Context) -> Checked {
    let x = cx.zeros(1)?;
    let count = cx.size(2000, 100) as u32;
    for _ in 0..count {
        let queue = cx.device.create_queue()?;
        cx.affine(&queue, &x, 1, 1)?;
        queue.event()?;
    }
    equal((cx.device.resource_usage().queues, cx.device.resource_usage().events), (1, 0))?;
    cx.expect(&x, &[count])
}

fn devices_open_and_close_many_times(cx: &Context) -> Checked {
    // Together these are more than a small device has.
    let bytes = cx.size(64 << 20, 64 << 10);
    (0..50).try_for_each(|round| {
        let own = cx.reopened()?;
        // SAFETY: only the byte that is written is read.
        let last = unsafe { own.device.uninit_in::<u8>(hal_core::MemoryDomain::Device, bytes) }?
            .slice(bytes - 1..)?;
        own.queue.fill(&last, round)?;
        own.expect(&last, &[round])
    })
}
