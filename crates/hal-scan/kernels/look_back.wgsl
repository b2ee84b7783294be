// Finding the fold of all earlier tiles, which are being worked on at the same time.
//
// A workgroup goes back, a window at a time, to a tile that has its prefix. From there it joins the aggregates in
// their order. Each prefix is thus the same fold from the left, however the workgroups were scheduled, and floats
// get the same bits on every run. An aggregate that is long in coming is computed here, so nothing waits without bound.

import package::partial::{Partial, join, neutral};
import package::states::{AGGREGATE, MAX_WINDOW, inspect, publish};
import package::tile::{THREADS, fold_run, scan_threads};

// How many looks may find an aggregate missing before the workgroup computes those itself.
override PATIENCE: u32;
override WINDOW = min(THREADS, MAX_WINDOW);

var<workgroup> window: array<Partial, WINDOW>;
// The last tile in the window that has a prefix, and the last that has nothing. Both count from one.
var<workgroup> last_prefix: atomic<u32>;
var<workgroup> last_missing: atomic<u32>;
var<workgroup> prefix: Partial;

fn look(thread: u32, first: u32, count: u32) {
    if thread == 0 {
        atomicStore(&last_prefix, 0);
        atomicStore(&last_missing, 0);
    }
    workgroupBarrier();
    if thread < count {
        let state = inspect(thread, first + thread);
        window[thread] = state.fold;
        if state.has_prefix {
            atomicMax(&last_prefix, thread + 1);
        } else if !state.has_aggregate {
            atomicMax(&last_missing, thread + 1);
        }
    }
}

fn look_back(thread: u32, tile: u32) -> Partial {
    if thread == 0 { prefix = neutral(); }
    var first = tile - min(tile, WINDOW);
    // Whether `prefix` is the fold of all tiles before `first`.
    var is_anchored = first == 0;
    var waits = 0u;
    while first < tile {
        let count = min(tile - first, WINDOW);
        look(thread, first, count);
        let anchor = workgroupUniformLoad(&last_prefix);
        let missing = workgroupUniformLoad(&last_missing);
        if anchor == 0 && !is_anchored {
            first -= min(first, WINDOW);
            is_anchored = first == 0;
        } else if missing <= anchor {
            if thread == 0 {
                var fold = prefix;
                if anchor > 0 { fold = window[anchor - 1]; }
                for (var place = anchor; place < count; place++) {
                    fold = join(fold, window[place]);
                }
                prefix = fold;
            }
            first += count;
            is_anchored = true;
        } else if waits < PATIENCE {
            waits++;
        } else {
            let late = first + missing - 1;
            let aggregate = scan_threads(thread, fold_run(thread, late)).all;
            // The thread that will look for it stores it, and so is sure to find it.
            if thread == missing - 1 { publish(thread, late, AGGREGATE, aggregate); }
        }
    }
    workgroupBarrier();
    return prefix;
}
