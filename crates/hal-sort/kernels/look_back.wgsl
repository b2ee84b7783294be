// Finding how many keys of each digit the earlier tiles have, while those are being worked on.
//
// A tile tells first its own count of a digit, and then that of all tiles up to its end. A count that is long in
// coming is made by whoever needs it, so nothing waits without bound.

import package::keys::{DIGITS, digit_of, job, read_key};
import package::tile::{SLOTS, THREADS, TILE};

enable override_sized_arrays;

// How many looks may find a count missing before the workgroup makes that itself.
override PATIENCE: u32;

// A state is zero, or a tile's own count plus `OWN`, or the count up to its end plus `RUNNING`. So it only grows, and
// one word has both a count and its meaning.
const OWN = 1u;
override RUNNING = OWN + TILE + 1;

struct States {
    // It has a sector to itself.
    @size(32) next_tile: atomic<u32>,
    // By tile, and then by digit.
    counts: array<atomic<u32>>,
}

@group(0) @binding(2) var<storage, read_write> states: States;

// The last tile whose count some thread has given up on, counted from one.
var<workgroup> awaited: atomic<u32>;
var<workgroup> tally: array<atomic<u32>, DIGITS>;

fn publish_own(tile: u32, digit: u32, count: u32) {
    atomicMax(&states.counts[tile * DIGITS + digit], OWN + count);
}

fn publish_running(tile: u32, digit: u32, count: u32) {
    atomicStore(&states.counts[tile * DIGITS + digit], RUNNING + count);
}

// One digit's way back: the tiles that are still to be added, and the sum so far.
struct Walk { left: u32, sum: u32 }

fn advance(digit: u32, start: Walk) -> Walk {
    var walk = start;
    var waits = 0u;
    while walk.left > 0 && waits < PATIENCE {
        let state = atomicLoad(&states.counts[(walk.left - 1) * DIGITS + digit]);
        if state >= RUNNING {
            walk = Walk(0, walk.sum + state - RUNNING);
        } else if state >= OWN {
            walk = Walk(walk.left - 1, walk.sum + state - OWN);
        } else {
            waits++;
        }
    }
    return walk;
}

// Counts the digits of an earlier tile. Each is stored by the thread that looks for it, which is thus sure to find it.
fn count_for(thread: u32, tile: u32) {
    for (var index = thread; index < TILE; index += THREADS) {
        atomicAdd(&tally[digit_of(read_key(tile * TILE + index), job.current_pass)], 1);
    }
    if thread == 0 { atomicStore(&awaited, 0); }
    workgroupBarrier();
    for (var digit = thread; digit < DIGITS; digit += THREADS) {
        publish_own(tile, digit, atomicExchange(&tally[digit], 0));
    }
}

// For each of a thread's digits, a walk that has ended.
fn look_back(thread: u32, tile: u32) -> array<Walk, SLOTS> {
    var walks: array<Walk, SLOTS>;
    for (var slot = 0u; slot < SLOTS; slot++) {
        walks[slot].left = select(0, tile, slot * THREADS + thread < DIGITS);
    }
    loop {
        for (var slot = 0u; slot < SLOTS; slot++) {
            walks[slot] = advance(slot * THREADS + thread, walks[slot]);
            if walks[slot].left > 0 { atomicMax(&awaited, walks[slot].left); }
        }
        let late = workgroupUniformLoad(&awaited);
        if late == 0 { break; }
        count_for(thread, late - 1);
    }
    return walks;
}
