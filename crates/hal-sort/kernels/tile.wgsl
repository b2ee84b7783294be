// How a workgroup's threads share out its keys, and the digits.

import package::keys::DIGITS;

override THREADS: u32;
override KEYS_EACH: u32;
override TILE = THREADS * KEYS_EACH;

// A team is so many threads, up to 32, that rank their keys together. It has a run of the tile, and takes that
// a row of neighbours at a time.
override LANES: u32;
override TEAMS = THREADS / LANES;

// A thread answers for the digit `slot * THREADS + thread` in each of so many slots, if there is such a digit.
override SLOTS = (DIGITS + THREADS - 1) / THREADS;

// Where a thread's key of some step lies in the tile.
fn own_position(thread: u32, step: u32) -> u32 {
    return thread / LANES * (KEYS_EACH * LANES) + thread % LANES + step * LANES;
}
