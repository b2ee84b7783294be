//! Polls, waits, timeouts, futures and timestamps.
//!
//! No case needs work to be still pending, since a driver may finish at any time. Each checks that
//! whatever is reported is true.

use std::pin::pin;
use std::task::{self, Waker};
use std::time::{Duration, Instant};

use hal_core::ErrorKind::{Busy, InvalidArgument, Unsupported};
use hal_core::EventState::{Cancelled, Complete, Pending};
use hal_core::{Buffer, Capabilities, Event, Features};

use super::Need;
use crate::check::{Checked, equal, refused, same};
use crate::context::Context;

const TIMESTAMPS: Need = Need::Features(Features::TIMESTAMPS);

cases! {
    an_idle_queue_gives_a_complete_event;
    polling_ends_in_a_true_and_stable_completion;
    a_wait_returns_after_the_work;
    a_timeout_is_not_completion;
    extreme_timeouts_work;
    events_complete_in_order;
    an_event_can_be_awaited;
    futures_of_several_queues_all_wake;
    a_dropped_future_disturbs_no_other;
    dropping_or_forgetting_changes_no_result;
    a_queue_may_wait_for_its_own_event;
    cancelling_is_refused_unless_advertised;
    cancelling_races_with_completion if Need::Capability(Capabilities::EVENT_CANCELLATION);
    timestamps_span_the_work if TIMESTAMPS;
    timestamps_add_up if TIMESTAMPS;
    only_timestamps_of_one_queue_compare if TIMESTAMPS;
}

/// An event after slow work, and the buffer that will then hold 2.
fn after_slow_work(cx: &Context) -> Checked<(Event, Buffer<u32>)> {
    let sink = cx.zeros(1)?;
    cx.slow_increment(&cx.queue, &cx.counting(1)?, &sink)?;
    Ok((cx.queue.event()?, sink))
}

/// Reads on a queue that, once an event has completed, has no reason to wait.
fn expect_done(cx: &Context, sink: &Buffer<u32>) -> Checked {
    same(&cx.device.create_queue()?.read(sink)?, &[2])
}

fn an_idle_queue_gives_a_complete_event(cx: &Context) -> Checked {
    equal(cx.queue.event()?.poll()?, Complete)
}

fn polling_ends_in_a_true_and_stable_completion(cx: &Context) -> Checked {
    let (event, sink) = after_slow_work(cx)?;
    while event.poll()? == Pending {
        std::thread::yield_now();
    }
    expect_done(cx, &sink)?;
    equal([event.poll()?, event.clone().poll()?], [Complete; 2])
}

fn a_wait_returns_after_the_work(cx: &Context) -> Checked {
    let (event, sink) = after_slow_work(cx)?;
    event.wait()?;
    expect_done(cx, &sink)?;
    equal(event.poll()?, Complete)
}

fn a_timeout_is_not_completion(cx: &Context) -> Checked {
    let (event, sink) = after_slow_work(cx)?;
    let timeout = Duration::from_millis(1);
    let mut start = Instant::now();
    while event.wait_timeout(timeout)? == Pending {
        check!(start.elapsed() >= timeout, "a timed wait gave up after {:?}", start.elapsed());
        start = Instant::now();
    }
    expect_done(cx, &sink)
}

fn extreme_timeouts_work(cx: &Context) -> Checked {
    let (event, sink) = after_slow_work(cx)?;
    for timeout in [Duration::ZERO, Duration::from_nanos(1)] {
        if event.wait_timeout(timeout)? == Complete {
            expect_done(cx, &sink)?;
        }
    }
    equal(event.wait_timeout(Duration::MAX)?, Complete)?;
    expect_done(cx, &sink)
}

fn events_complete_in_order(cx: &Context) -> Checked {
    let (first, sink) = after_slow_work(cx)?;
    cx.queue.fill(&cx.zeros(1)?, 1)?;
    cx.queue.event()?.wait()?;
    equal(first.poll()?, Complete)?;
    expect_done(cx, &sink)
}

fn an_event_can_be_awaited(cx: &Context) -> Checked {
    let (event, sink) = after_slow_work(cx)?;
    pollster::block_on(event.into_future())?;
    expect_done(cx, &sink)
}

fn futures_of_several_queues_all_wake(cx: &Context) -> Checked {
    let start = |number| {
        let queue = cx.device.create_queue()?;
        let sink = cx.zeros(1)?;
        cx.slow_increment(&queue, &cx.device.upload(&[number])?, &sink)?;
        queue.read_async(&sink)
    };
    let first = start(10)?;
    let second = start(20)?;
    let both = pollster::block_on(async {
        hal_core::Result::<_>::Ok([second.await?, first.await?].concat())
    })?;
    same(&both, &[21, 11])
}

fn a_dropped_future_disturbs_no_other(cx: &Context) -> Checked {
    let (event, sink) = after_slow_work(cx)?;
    let mut kept = pin!(event.clone().into_future());
    let context = &mut task::Context::from_waker(Waker::noop());
    // The second poll of this future comes with another waker, which is the one to wake.
    let is_ready = kept.as_mut().poll(context).is_ready();
    drop(pin!(event.into_future()).poll(context));
    if !is_ready {
        pollster::block_on(kept)?;
    }
    expect_done(cx, &sink)
}

fn dropping_or_forgetting_changes_no_result(cx: &Context) -> Checked {
    let (event, sink) = after_slow_work(cx)?;
    drop(event);
    // As good as forgotten until the end, where a driver may count what is left.
    let _forgotten = (cx.queue.event()?, cx.queue.read_async(&sink)?);
    drop(cx.queue.read_async(&sink)?);
    cx.affine(&cx.queue, &sink, 5, 0)?;
    cx.expect(&sink, &[10])
}

fn a_queue_may_wait_for_its_own_event(cx: &Context) -> Checked {
    let (event, sink) = after_slow_work(cx)?;
    cx.queue.wait_for(&event)?;
    cx.expect(&sink, &[2])
}

fn cancelling_is_refused_unless_advertised(cx: &Context) -> Checked {
    let event = cx.queue.event()?;
    if cx.device.info().capabilities.contains(Capabilities::EVENT_CANCELLATION) {
        refused(event.cancel(), Busy, "")
    } else {
        refused(event.cancel(), Unsupported, "cancel")
    }
}

fn cancelling_races_with_completion(cx: &Context) -> Checked {
    let (event, _sink) = after_slow_work(cx)?;
    let ending = match event.cancel() {
        Ok(()) => Cancelled,
        late => refused(late, Busy, "").map(|()| Complete)?,
    };
    event.wait()?;
    refused(event.cancel(), Busy, "")?;
    equal([event.poll()?, event.poll()?], [ending; 2])?;
    cx.still_works()
}

fn timestamps_span_the_work(cx: &Context) -> Checked {
    after_slow_work(cx)?.0.wait()?;
    let host_start = Instant::now();
    let start = cx.queue.timestamp()?;
    after_slow_work(cx)?;
    let elapsed = cx.queue.timestamp()?.duration_since(&start)?;
    // The two clocks may differ a little in rate, and the work was sized at tens of milliseconds.
    let upper_bound = host_start.elapsed().mul_f64(1.1) + Duration::from_millis(1);
    check!(
        (Duration::from_micros(100)..=upper_bound).contains(&elapsed),
        "the device says {elapsed:?}, and the host at most {upper_bound:?}"
    );
    Ok(())
}

fn timestamps_add_up(cx: &Context) -> Checked {
    let stamp = || after_slow_work(cx).and_then(|_| Ok(cx.queue.timestamp()?));
    let first = stamp()?;
    let second = stamp()?;
    let third = stamp()?;
    let parts = second.duration_since(&first)? + third.duration_since(&second)?;
    let whole = third.duration_since(&first)?;
    check!(parts.abs_diff(whole) < Duration::from_micros(10), "{parts:?} is not {whole:?}");
    equal(first.duration_since(&third)?, Duration::ZERO)
}

fn only_timestamps_of_one_queue_compare(cx: &Context) -> Checked {
    let stamp = cx.queue.timestamp()?;
    let other = cx.device.create_queue()?;
    refused(stamp.duration_since(&cx.queue.event()?), InvalidArgument, "timestamp")?;
    refused(other.timestamp()?.duration_since(&stamp), InvalidArgument, "different queues")
}
