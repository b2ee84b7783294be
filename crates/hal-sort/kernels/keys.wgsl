// Keys, and the digits that order them.

const DIGIT_BITS = 8u;
const DIGITS = 1u << DIGIT_BITS;

// Whether a key has two words.
override IS_WIDE: bool;

struct Job {
    length: u32,
    tiles: u32,
    // The bits that are compared. Pass 0 takes the lowest eight of those.
    first_bit: u32,
    end_bit: u32,
    // With these bits flipped, keys are in the order of unsigned numbers. The second word is the high one.
    flips: vec2u,
    // It has all bits set for floats, of which the negative ones are in the reverse order.
    float_mask: u32,
    value_words: u32,
    current_pass: u32,
}

@group(0) @binding(0) var<storage> keys: array<u32>;
var<immediate> job: Job;

// A key that has one word has it as the high one. Past the end this reads the last key again, since reads with no
// branch between them start together.
fn read_key(index: u32) -> vec2u {
    let existing = min(index, job.length - 1);
    if IS_WIDE {
        return vec2(keys[2 * existing], keys[2 * existing + 1]);
    }
    return vec2(0, keys[existing]);
}

fn digit_of(key: vec2u, of_pass: u32) -> u32 {
    let reversal = u32(i32(key.y) >> 31) & job.float_mask;
    let ordered = key ^ job.flips ^ vec2(reversal, reversal >> 1);
    let shift = job.first_bit + DIGIT_BITS * of_pass;
    var bits = ordered.y >> shift;
    if IS_WIDE && shift < 32 {
        bits = (ordered.x >> shift) | ((ordered.y << 1) << (31 - shift));
    }
    return bits & ((1u << min(DIGIT_BITS, job.end_bit - shift)) - 1);
}
