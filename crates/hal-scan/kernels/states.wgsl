// What tiles tell each other: first its own fold, the aggregate, and then that of all up to its end, the prefix.
//
// Not every device can order one access after another across workgroups. So each half of each word is stored beside
// a bit that says it is there, and a fold has arrived once all its halves have.

import package::job::{HAS_HEADS, HAS_VALUES, job};
import package::monoid::Value;
import package::partial::{Partial, neutral};
import package::size::VALUE_WORDS;

enable override_sized_arrays;

const AGGREGATE = 0u;
const PREFIX = 1u;
const PRESENT = 1u << 16;

// The most threads that may look at states at once.
const MAX_WINDOW = 64u;

override HEADS_WORD = select(0, VALUE_WORDS, HAS_VALUES);
override STATE_WORDS = HEADS_WORD + u32(HAS_HEADS);

struct States {
    next_tile: atomic<u32>,
    // The number of segments, or of selected records.
    count: u32,
    // By kind, word, half and then tile, so that a window's reads are neighbours.
    halves: array<atomic<u32>>,
}

@group(0) @binding(3) var<storage, read_write> states: States;

// A value of any type is taken apart and put together here, in a slot of its thread's own.
var<workgroup> slots: buffer<MAX_WINDOW * VALUE_WORDS * 4>;

fn place_of(tile: u32, kind: u32, word: u32, half: u32) -> u32 {
    return ((kind * STATE_WORDS + word) * 2 + half) * job.tiles + tile;
}

fn publish(slot: u32, tile: u32, kind: u32, fold: Partial) {
    if HAS_VALUES {
        bufferView<array<Value>>(&slots, 0)[slot] = fold.value;
    }
    for (var word = 0u; word < STATE_WORDS; word++) {
        var bits = fold.heads;
        if word < HEADS_WORD { bits = bufferView<array<u32>>(&slots, 0)[slot * VALUE_WORDS + word]; }
        atomicStore(&states.halves[place_of(tile, kind, word, 0)], PRESENT | (bits & 0xffff));
        atomicStore(&states.halves[place_of(tile, kind, word, 1)], PRESENT | (bits >> 16));
    }
}

struct State {
    has_aggregate: bool,
    has_prefix: bool,
    // The prefix if that is there, and otherwise the aggregate.
    fold: Partial,
}

fn inspect(slot: u32, tile: u32) -> State {
    var present = vec2(PRESENT);
    var words: array<vec2u, STATE_WORDS>;
    for (var word = 0u; word < STATE_WORDS; word++) {
        for (var kind = AGGREGATE; kind <= PREFIX; kind++) {
            let low = atomicLoad(&states.halves[place_of(tile, kind, word, 0)]);
            let high = atomicLoad(&states.halves[place_of(tile, kind, word, 1)]);
            present[kind] &= low & high;
            words[word][kind] = (low & 0xffff) | (high << 16);
        }
    }
    var state = State(present[AGGREGATE] != 0, present[PREFIX] != 0, neutral());
    for (var word = 0u; word < STATE_WORDS; word++) {
        let bits = select(words[word][AGGREGATE], words[word][PREFIX], state.has_prefix);
        if word < HEADS_WORD {
            bufferView<array<u32>>(&slots, 0)[slot * VALUE_WORDS + word] = bits;
        } else {
            state.fold.heads = bits;
        }
    }
    if HAS_VALUES {
        state.fold.value = bufferView<array<Value>>(&slots, 0)[slot];
    }
    return state;
}
