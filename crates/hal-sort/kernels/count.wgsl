// Counts the keys that have each digit, for all passes at once.

import package::keys::{DIGITS, DIGIT_BITS, IS_WIDE, digit_of, job, read_key};

override THREADS: u32;
// The keys of one workgroup.
override SHARE: u32;
override BINS = select(4u, 8u, IS_WIDE) * DIGITS;

// A thread reads so many keys before it counts any.
const BATCH = 8u;

// By pass, and then by digit.
@group(0) @binding(1) var<storage, read_write> totals: array<atomic<u32>>;

// The last takes what is past the end, which then needs no branch.
var<workgroup> bins: array<atomic<u32>, BINS + 1>;

@compute @workgroup_size(THREADS)
fn count(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) group: vec3u) {
    let passes = (job.end_bit - job.first_bit + DIGIT_BITS - 1) / DIGIT_BITS;
    let end = min(group.x * SHARE + SHARE, job.length);
    for (var first = group.x * SHARE + thread; first < end; first += BATCH * THREADS) {
        var batch: array<vec2u, BATCH>;
        for (var step = 0u; step < BATCH; step++) {
            batch[step] = read_key(first + step * THREADS);
        }
        for (var counted = 0u; counted < passes; counted++) {
            for (var step = 0u; step < BATCH; step++) {
                let bin = (counted * DIGITS + digit_of(batch[step], counted)) % BINS;
                atomicAdd(&bins[select(BINS, bin, first + step * THREADS < end)], 1);
            }
        }
    }
    workgroupBarrier();
    for (var bin = thread; bin < passes * DIGITS; bin += THREADS) {
        let found = atomicLoad(&bins[bin]);
        if found > 0 { atomicAdd(&totals[bin], found); }
    }
}
