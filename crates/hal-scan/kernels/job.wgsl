// What a launch is to do.

// The kinds of kernel.
const PLAIN = 0u;
const SEGMENTED = 1u;
const SELECT = 2u;

override KIND = PLAIN;
override HAS_VALUES = KIND != SELECT;
override HAS_HEADS = KIND != PLAIN;

// The forms of result.
const INCLUSIVE = 0u;
const EXCLUSIVE = 1u;
const TOTALS = 2u;

struct Job {
    length: u32,
    tiles: u32,
    form: u32,
    // The words of a record that is selected.
    record_words: u32,
    // The bits of a built-in operator's identity, and its number.
    identity: vec2u,
    operation: u32,
}

var<immediate> job: Job;
