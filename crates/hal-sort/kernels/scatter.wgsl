// One pass of the sort, after OneSweep. A workgroup sorts a tile by one digit in workgroup memory, learns from the
// tiles before it where its run of each digit goes, and writes the runs out.

import package::keys::{DIGITS, IS_WIDE, digit_of, job, keys, read_key};
import package::look_back::{look_back, publish_own, publish_running, states};
import package::ranking::*;
import package::tile::{KEYS_EACH, SLOTS, THREADS, TILE, own_position};

enable override_sized_arrays, subgroups;

override HAS_VALUES: bool;
// For tests: the last tile goes first, so that none finds the work of those before it done.
override IS_REVERSED = false;

// The keys of each digit in the whole input, by pass.
@group(0) @binding(1) var<storage> totals: array<u32>;
@group(0) @binding(3) var<storage> values: array<u32>;
@group(0) @binding(4) var<storage, read_write> sorted_keys: array<u32>;
@group(0) @binding(5) var<storage, read_write> sorted_values: array<u32>;

var<workgroup> ticket: u32;
// One word of each record, in the sorted order.
var<workgroup> exchange: array<u32, TILE>;
// What takes a digit's keys from their places in the sorted tile to those in the result.
var<workgroup> distances: array<u32, DIGITS>;

// Where this thread's own records go in the sorted tile, and where those that it writes go in the result.
var<private> places: array<u32, KEYS_EACH>;
var<private> targets: array<u32, KEYS_EACH>;

struct Ids {
    @builtin(local_invocation_index) local: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_size) subgroup_size: u32,
    @builtin(subgroup_invocation_id) in_subgroup: u32,
}

// Moves one word of each key, or of each value, through the sorted tile. A record has `words` of them.
fn move_word(thread: u32, first: u32, of_keys: bool, word: u32, words: u32) {
    workgroupBarrier();
    for (var step = 0u; step < KEYS_EACH; step++) {
        let index = min(first + own_position(thread, step), job.length - 1) * words + word;
        if of_keys { exchange[places[step]] = keys[index]; } else { exchange[places[step]] = values[index]; }
    }
    workgroupBarrier();
    for (var step = 0u; step < KEYS_EACH; step++) {
        let place = step * THREADS + thread;
        if first + place < job.length {
            let index = targets[step] * words + word;
            if of_keys { sorted_keys[index] = exchange[place]; } else { sorted_values[index] = exchange[place]; }
        }
    }
}

@compute @workgroup_size(THREADS)
fn scatter(ids: Ids) {
    var thread = ids.local;
    var in_subgroup = 0u;
    if SUBGROUPS {
        // Threads lie in subgroups as the device likes.
        thread = (ids.subgroup * ids.subgroup_size + ids.in_subgroup) % THREADS;
        in_subgroup = ids.in_subgroup;
    }
    // Tiles are handed out in order, so all before this one have at least been started.
    if thread == 0 { ticket = atomicAdd(&states.next_tile, 1); }
    let turn = workgroupUniformLoad(&ticket);
    let tile = select(turn, job.tiles - 1 - turn, IS_REVERSED);
    let first = tile * TILE;

    // A key of one word goes through the sorted tile at once. A wide one sends its digit ahead.
    var tokens: array<u32, KEYS_EACH>;
    for (var step = 0u; step < KEYS_EACH; step++) {
        let index = first + own_position(thread, step);
        let key = read_key(index);
        // What is past the end has the last digit, and so stays last.
        places[step] = select(DIGITS - 1, digit_of(key, job.current_pass), index < job.length);
        tokens[step] = select(key.y, places[step], IS_WIDE);
    }
    // Until the teams are added up, a place is a digit in the low byte and a rank above it.
    for (var step = 0u; step < KEYS_EACH; step++) {
        places[step] += rank_in_team(thread, in_subgroup, places[step] % DIGITS) * DIGITS;
    }
    workgroupBarrier();

    var counts: array<u32, SLOTS>;
    for (var slot = 0u; slot < SLOTS; slot++) {
        let digit = slot * THREADS + thread;
        if digit < DIGITS {
            counts[slot] = add_up_teams(digit, totals[job.current_pass * DIGITS + digit]);
            publish_own(tile, digit, counts[slot]);
        }
    }
    scan_digits(thread);
    for (var digit = thread; digit < DIGITS; digit += THREADS) {
        settle(digit);
    }
    workgroupBarrier();
    for (var step = 0u; step < KEYS_EACH; step++) {
        places[step] = place_of(thread, places[step] % DIGITS, places[step] / DIGITS);
        exchange[places[step]] = tokens[step];
    }

    let walks = look_back(thread, tile);
    for (var slot = 0u; slot < SLOTS; slot++) {
        let digit = slot * THREADS + thread;
        if digit < DIGITS {
            publish_running(tile, digit, walks[slot].sum + counts[slot]);
            distances[digit] = starts_of(digit).y + walks[slot].sum - starts_of(digit).x;
        }
    }
    workgroupBarrier();

    for (var step = 0u; step < KEYS_EACH; step++) {
        let place = step * THREADS + thread;
        let token = exchange[place];
        let digit = select(digit_of(vec2(0, token), job.current_pass), token, IS_WIDE);
        targets[step] = place + distances[digit % DIGITS];
        if !IS_WIDE && first + place < job.length { sorted_keys[targets[step]] = token; }
    }
    if IS_WIDE {
        move_word(thread, first, true, 0, 2);
        move_word(thread, first, true, 1, 2);
    }
    if HAS_VALUES {
        for (var word = 0u; word < job.value_words; word++) {
            move_word(thread, first, false, word, job.value_words);
        }
    }
}
