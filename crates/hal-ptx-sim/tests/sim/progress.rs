//! Threads that wait for each other, and kernels that never end.

use std::time::Duration;

use hal_core::EventState::{Cancelled, Complete, Pending};
use hal_core::{Backends, Grid};
use hal_ptx_sim::SimOptions;

use crate::{both, launch, load, module, open, rules, run};

#[test]
fn every_thread_gets_its_turn_at_a_lock() {
    let body = "spin: atom.acquire.gpu.cas.b32 r, [out], 0, 1; setp.ne.u32 p, r, 0; @p bra spin;
         ld.u32 r, [out+4]; add.u32 r, r, 1; st.u32 [out+4], r; st.release.gpu.u32 [out], 0;";
    for device in both() {
        assert_eq!(run(&device, &module("", body), [20, 96], 2).unwrap(), [0, 1920]);
    }
}

#[test]
fn a_lane_may_wait_for_one_that_comes_later_in_the_code() {
    for poll in ["ld.volatile.u32 r, [out];", "ld.volatile.u32 r, [out]; red.add.u32 [out+8], 1;"] {
        let body = format!(
            "setp.eq.u32 p, t, 31; @p bra give;
             wait: {poll} setp.eq.u32 q, r, 0; @q bra wait; red.add.u32 [out+4], r; ret;
             give: st.volatile.u32 [out], 2;"
        );
        for device in both() {
            assert_eq!(run(&device, &module("", &body), [1, 32], 3).unwrap()[1], 62);
        }
    }
}

#[test]
fn blocks_may_wait_for_all_the_others() {
    let body = "mad.wide.u32 d, b, 4, out; setp.ne.u32 p, t, 0; @p bra met;
         st.u32 [d+8], b; membar.gl; red.add.u32 [out], 1;
         wait: ld.volatile.u32 r, [out]; setp.lt.u32 q, r, 40; @q bra wait; membar.gl;
         met: bar.sync 0; setp.lt.u32 p, t, 40; mad.wide.u32 d, t, 4, out; @p ld.u32 r, [d+8]; @p red.add.u32 [out+4], r;";
    for device in both() {
        assert_eq!(run(&device, &module("", body), [40, 64], 42).unwrap()[1], 40 * 780);
    }
}

#[test]
fn lanes_may_shuffle_at_different_instructions() {
    let body = "and.b32 s, t, 1; setp.eq.u32 p, s, 0; @p bra even;
         add.u32 s, t, 100; shfl.sync.bfly.b32 r, s, 1, 31, -1; bra end;
         even: shfl.sync.bfly.b32 r, t, 1, 31, -1;
         end: mad.wide.u32 d, t, 4, out; st.u32 [d], r;";
    for device in both() {
        assert_eq!(run(&device, &module("", body), [1, 4], 4).unwrap(), [101, 0, 103, 2]);
    }
}

#[test]
fn an_endless_kernel_can_be_cancelled_and_the_device_goes_on() {
    let endless = ["again: bra again;", "again: bar.sync 0; ld.volatile.u32 r, [out]; bra again;"];
    for body in endless {
        let device = open(false);
        let (queue, out) = (device.queue(), device.zeros::<u32>(2).unwrap());
        launch(
            &load(&device, &module("", body), "k").unwrap(),
            Grid::groups(1 << 30).block(64),
            &out,
        )
        .unwrap();
        let first = queue.event().unwrap();
        queue.write(&out, &[3, 4]).unwrap();
        let second = queue.event().unwrap();
        // Another queue is not held up, and neither is the host.
        let other = device.create_queue().unwrap();
        assert_eq!(other.read(&device.upload(&[1u8]).unwrap()).unwrap(), [1]);
        assert_eq!(first.wait_timeout(Duration::from_millis(20)), Ok(Pending));

        second.cancel().unwrap();
        second.wait().unwrap();
        assert_eq!([first.poll(), second.poll()], [Ok(Cancelled), Ok(Cancelled)]);
        assert_eq!(queue.read(&out).unwrap(), [3, 4]);
        assert_eq!(run(&device, &module("", "st.u32 [out], 7;"), [1, 1], 1).unwrap(), [7]);
        assert_eq!(queue.event().unwrap().poll(), Ok(Complete));
    }
}

#[test]
fn a_time_limit_ends_an_endless_kernel() {
    let options = SimOptions::new().time_limit(Duration::from_millis(30));
    let device = Backends::new().with(options).open("sim").unwrap();
    let error = run(&device, &module("", "again: bra again;"), [4, 32], 1).unwrap_err();
    assert!(
        error.to_string().contains("time limit of 30ms") && error.to_string().contains("line 4"),
        "{error}"
    );
}

#[test]
fn the_sanitizer_finds_a_wait_that_nothing_will_end() {
    let bodies = [
        "spin: atom.cas.b32 r, [out], 0, 1; setp.ne.u32 p, r, 0; @p bra spin; bar.sync 0; st.volatile.u32 [out], 0;",
        "wait: ld.volatile.u32 r, [out]; setp.eq.u32 p, r, 0; @p bra wait;",
        "again: bra again;",
    ];
    for body in bodies {
        let device = open(true);
        let error = run(&device, &module("", body), [3, 64], 1).unwrap_err();
        assert!(
            error.to_string().contains("deadlock") && rules(&device) == ["divergent-barrier"],
            "{error}"
        );
    }
    let long = "mov.u32 r, 0; again: add.u32 r, r, 1; setp.lt.u32 p, r, 2000000; @p bra again; st.u32 [out], r;";
    assert_eq!(run(&open(true), &module("", long), [1, 1], 1).unwrap(), [2_000_000]);
}
