//! Core's promises where they need a backend that can be held, failed or misdescribed at will.

#![allow(clippy::unwrap_used)]

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use hal_core::ErrorKind::{Busy, DeviceLost, ResourceLimit, Unsupported};
use hal_core::EventState::{Complete, Pending};
use hal_core::{
    BackendError, Backends, Capabilities, Description, Device, DeviceClass, Grid, MemoryDomain,
    Result,
};
use hal_test_support::{found, within};
use hal_tests::affine;
use hal_tests::wrapper::{Controls, Fault, Wrapper};
use hal_vulkan::Vulkan;

fn open(describe: fn(&mut Description)) -> Option<(Device, Arc<Controls>)> {
    let wrapper = Wrapper { describe, ..Wrapper::new(Vulkan) };
    let controls = wrapper.controls.clone();
    Some((found("vulkan", Backends::new().with(wrapper).open("wrapper"))?, controls))
}

#[test]
fn held_work_stays_pending_and_keeps_its_memory() -> Result<()> {
    let Some((device, controls)) = open(|_| {}) else { return Ok(()) };
    let queue = device.queue();
    let x = device.zeros::<u32>(4)?;
    controls.held.store(true, SeqCst);
    queue.fill(&x, 7)?;
    // A small write must not wait for that.
    queue.write(&x.slice(..1)?, &[1])?;
    let read = queue.read_async(&x)?;
    drop(x);
    assert_eq!(
        [read.event().poll()?, read.event().wait_timeout(Duration::from_millis(30))?],
        [Pending; 2]
    );
    assert_eq!(device.resource_usage().buffers, 1);
    controls.held.store(false, SeqCst);
    assert_eq!(read.event().wait_timeout(Duration::MAX)?, Complete);
    assert_eq!((device.resource_usage().buffers, read.wait()?), (0, vec![1, 7, 7, 7]));
    Ok(())
}

#[test]
fn work_that_outlasts_the_last_handle_keeps_its_memory_and_then_frees_it() -> Result<()> {
    let Some((device, controls)) = open(|_| {}) else { return Ok(()) };
    controls.held.store(true, SeqCst);
    device.queue().fill(&device.zeros::<u32>(4)?, 7)?;
    within(Duration::from_secs(60), || {
        drop(device);
        assert_eq!(controls.live(), [1, 1]);
        controls.held.store(false, SeqCst);
        while controls.live() != [0, 0] {
            thread::sleep(Duration::from_millis(1));
        }
    });
    Ok(())
}

#[test]
fn work_in_flight_is_bounded() -> Result<()> {
    let Some((device, controls)) = open(|_| {}) else { return Ok(()) };
    let queue = device.queue();
    let x = device.zeros::<u32>(1)?;
    let (sender, flushed) = mpsc::channel();
    controls.held.store(true, SeqCst);
    let issuer = thread::spawn(move || {
        (0..500).try_for_each(|round| {
            queue.fill(&x, round).and_then(|()| queue.flush()).map(|()| sender.send(round).unwrap())
        })
    });
    let while_held =
        std::iter::from_fn(|| flushed.recv_timeout(Duration::from_millis(300)).ok()).count();
    controls.held.store(false, SeqCst);
    issuer.join().unwrap()?;
    assert!(while_held <= 64, "{while_held} batches were in flight");
    Ok(())
}

#[test]
fn a_queue_that_is_blocked_holds_up_no_other() -> Result<()> {
    let Some((device, controls)) = open(|_| {}) else { return Ok(()) };
    let kernel = affine(&device)?;
    let blocked = device.create_queue()?;
    let free = device.create_queue()?;
    let x = device.zeros::<u32>(4)?;
    let y = device.zeros::<u32>(4)?;
    let add = |queue: &hal_core::Queue, buffer| {
        queue.launch(&kernel, Grid::groups(1), (buffer, [1u32, 1])).and_then(|()| queue.flush())
    };
    controls.held.store(true, SeqCst);
    let (sender, done) = mpsc::channel();
    let in_time = thread::scope(|scope| {
        scope.spawn(|| (0..100).try_for_each(|_| add(&blocked, &x)).unwrap());
        // At this many batches it waits, inside its own lock.
        while controls.signals.load(SeqCst) < 64 {
            thread::yield_now();
        }
        scope.spawn(|| {
            sender.send(
                free.write(&y, &[5; 4]).and_then(|()| (0..30).try_for_each(|_| add(&free, &y))),
            )
        });
        let in_time = done.recv_timeout(Duration::from_secs(60));
        controls.held.store(false, SeqCst);
        in_time
    });
    assert_eq!((in_time, free.read(&x)?, free.read(&y)?), (Ok(Ok(())), vec![100; 4], vec![35; 4]));
    Ok(())
}

#[test]
fn a_staged_transfer_starts_its_parts_as_it_goes() -> Result<()> {
    let Some((device, controls)) = open(|_| {}) else { return Ok(()) };
    let data: Vec<u32> = (0..6 << 20).collect();
    let queue = device.queue();
    let buffer = device.zeros(data.len())?;
    queue.write(&buffer, &data)?;
    assert_eq!(controls.signals.swap(0, SeqCst), 5, "all but the last 4 MiB are under way");
    assert!(queue.read(&buffer)? == data);
    assert!(
        controls.signals.load(SeqCst) >= 12,
        "each 2 MiB can be taken while the next is copied"
    );
    Ok(())
}

#[test]
fn only_hazards_are_ordered() -> Result<()> {
    let Some((device, controls)) = open(|_| {}) else { return Ok(()) };
    let queue = device.queue();
    let other = device.create_queue()?;
    let kernel = affine(&device)?;
    let arena = device.upload(&[1u32; 256])?;
    let copies = device.upload(&[0u32; 256])?;
    let part = |index: usize| arena.slice(64 * index..64 * index + 64);
    let mut seen = [0; 2];
    let mut asked = || {
        let now = [&controls.barriers, &controls.waits].map(|count| count.load(SeqCst));
        let before = std::mem::replace(&mut seen, now);
        [now[0] - before[0], now[1] - before[1]]
    };
    queue.launch(&kernel, Grid::groups(2), (&part(0)?, [2u32, 0]))?;
    device.wait()?;
    asked();

    queue.launch(&kernel, Grid::groups(2), (&part(1)?, [3u32, 0]))?;
    queue.launch(&kernel, Grid::groups(2), (&part(2)?, [4u32, 0]))?;
    other.launch(&kernel, Grid::groups(2), (&part(3)?, [5u32, 0]))?;
    assert_eq!(asked(), [0, 0], "disjoint views");
    queue.copy(&part(1)?, &copies.slice(..64)?)?;
    assert_eq!(asked(), [1, 0], "a read after a write");
    queue.copy(&part(1)?, &copies.slice(64..128)?)?;
    queue.copy(&part(2)?, &copies.slice(128..192)?)?;
    assert_eq!(asked(), [0, 0], "reads behind the same barrier");
    queue.copy(&part(3)?, &copies.slice(192..)?)?;
    assert_eq!(asked(), [0, 1], "a read after another queue's write");
    assert_eq!(queue.read(&copies)?, [[3; 64], [3; 64], [4; 64], [5; 64]].concat());
    Ok(())
}

#[test]
fn losing_the_device_wakes_its_waiters() -> Result<()> {
    let Some((device, controls)) = open(|_| {}) else { return Ok(()) };
    let queue = device.queue();
    let x = device.zeros::<u32>(1)?;
    queue.fill(&x, 1)?;
    let event = queue.event()?;
    // The future's own poll is the next call, and the watcher's wait the one after.
    *controls.fault.lock().unwrap() = Some((
        controls.calls.load(SeqCst) + 1,
        Fault::Error(BackendError::new(DeviceLost, "injected")),
    ));
    assert_eq!(
        pollster::block_on(event.clone().into_future()).map_err(|error| error.kind()),
        Err(DeviceLost)
    );
    assert_eq!(event.wait_timeout(Duration::MAX).map_err(|error| error.kind()), Err(DeviceLost));
    Ok(())
}

#[test]
fn advertised_counts_are_enforced() -> Result<()> {
    let Some((device, _)) = open(|description| {
        let limits = &mut description.info.limits;
        limits.max_contexts = 1;
        limits.max_buffers_per_context = 1;
        limits.max_programs_per_context = 1;
        limits.max_queues_per_context = 2;
        limits.max_events_per_context = 1;
        limits.max_bindings_per_submission = 2;
        description.info.capabilities = Capabilities::DEVICE_LOCAL_MEMORY;
    }) else {
        return Ok(());
    };
    fn only_one<T>(name: &str, create: impl Fn() -> Result<T>) -> Result<()> {
        let first = create()?;
        assert_eq!(
            create()
                .err()
                .and_then(|error| Some((error.kind(), error.detail().limit.as_ref()?.name))),
            Some((ResourceLimit, name))
        );
        drop(first);
        create().map(drop)
    }
    only_one("max_buffers_per_context", || device.zeros::<u8>(1))?;
    only_one("max_programs_per_context", || affine(&device))?;
    only_one("max_queues_per_context", || device.create_queue())?;
    only_one("max_events_per_context", || device.queue().event())?;
    assert_eq!(device.zeros_in::<u8>(MemoryDomain::Host, 1).unwrap_err().kind(), Unsupported);
    let adapter = device.adapter().clone();
    drop(device);
    only_one("max_contexts", || adapter.open())
}

#[test]
fn devices_are_ranked_and_wrong_ones_left_out() {
    let named = |name, describe| Wrapper { name, describe, ..Wrapper::new(hal_ptx_sim::Sim) };
    let backends = Backends::new()
        .with(named("limited", |device| {
            device.class = DeviceClass::DiscreteGpu;
            device.target.limits.max_loop_trips = Some(1000);
        }))
        .with(named("embedded", |device| device.class = DeviceClass::Embedded))
        .with(named("cpu", |device| device.class = DeviceClass::Cpu))
        .with(named("integrated", |device| device.class = DeviceClass::IntegratedGpu))
        .with(named("portable", |device| device.class = DeviceClass::DiscreteGpu))
        .with(named("vendor", |device| {
            (device.class, device.vendor_api) = (DeviceClass::DiscreteGpu, true)
        }))
        .with(named("wrong", |device| device.info.limits.max_buffer_bytes = 0));
    let survey = backends.survey();
    let ids: Vec<_> = survey.adapters.iter().map(|adapter| adapter.id()).collect();
    assert_eq!(ids, ["vendor:0", "portable:0", "integrated:0", "cpu:0", "embedded:0", "limited:0"]);
    assert!(survey.unavailable[0].reason.to_string().contains("a limit of zero"));
    let error = backends.open("cpu:1").unwrap_err().to_string();
    assert!(
        error.contains("no device `cpu:1`")
            && error.contains("vendor:0")
            && error.contains("wrong is unavailable"),
        "{error}"
    );
}

#[test]
fn a_waker_may_drop_the_last_handle() -> Result<()> {
    struct Task(std::sync::Mutex<Option<hal_core::EventFuture>>, mpsc::Sender<()>);
    impl std::task::Wake for Task {
        fn wake(self: Arc<Self>) {
            drop(self.0.lock().unwrap().take());
            self.1.send(()).unwrap();
        }
    }

    let Some((device, controls)) = open(|_| {}) else { return Ok(()) };
    controls.held.store(true, SeqCst);
    device.queue().fill(&device.zeros::<u32>(1)?, 1)?;
    let mut future = device.queue().event()?.into_future();
    let (sender, woken) = mpsc::channel();
    let task = Arc::new(Task(Default::default(), sender));
    assert!(
        std::pin::Pin::new(&mut future)
            .poll(&mut std::task::Context::from_waker(&task.clone().into()))
            .is_pending()
    );
    *task.0.lock().unwrap() = Some(future);
    drop(device);
    controls.held.store(false, SeqCst);
    woken.recv_timeout(Duration::from_secs(60)).unwrap();
    // The watcher does not wait for the device to close, since that joins it.
    let is_closed = |_| {
        thread::sleep(Duration::from_millis(10));
        controls.devices.load(SeqCst) == 0
    };
    assert!((0..6000).any(is_closed));
    Ok(())
}

/// Repeated uses of a buffer within a batch skip its lock. Each step here follows such a run.
#[test]
fn a_run_of_uses_on_one_queue_hides_nothing_from_others() -> Result<()> {
    for device in hal_tests::devices() {
        let first = device.create_queue()?;
        let second = device.create_queue()?;
        let x = device.upload_in(MemoryDomain::Host, &[1u32; 4])?;
        let y = device.zeros::<u32>(4)?;
        let z = device.zeros::<u32>(4)?;
        device.wait()?;

        // A write after a run of reads must still follow the other queue's read.
        first.copy(&x, &y)?;
        first.copy(&x, &y)?;
        second.copy(&x, &z)?;
        first.fill(&x, 2)?;
        first.wait()?;
        assert_eq!(second.read(&z)?, [1; 4], "{}", device.id());

        // The other queue sees the last write of a run.
        let w = device.zeros::<u32>(4)?;
        for value in 3..9 {
            first.fill(&w, value)?;
        }
        assert_eq!(second.read(&w)?, [8; 4], "{}", device.id());

        // A map for reading waits for no read, so the run's batch is still open while it lives.
        let host = device.upload_in(MemoryDomain::Host, &[9u32; 4])?;
        first.copy(&host, &y)?;
        first.copy(&host, &y)?;
        let guard = host.map()?;
        assert_eq!(first.fill(&host, 0).map_err(|error| error.kind()), Err(Busy));
        assert_eq!(*guard, [9; 4]);
    }
    Ok(())
}
