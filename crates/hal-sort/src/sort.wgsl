// One pass orders the keys by four bits: `count` tallies each tile, `offset` sums the tallies of
// earlier tiles, and a scatter sorts each tile in workgroup memory and writes its runs out.

enable subgroups;

override SUBGROUPS: bool;

const THREADS = 128u;
const KEYS_EACH = 16u;
const TILE = THREADS * KEYS_EACH;
const DIGITS = 16u;

// The flips make the order of a key's bits that of its type.
struct Round { shift: u32, flip: u32, flip_negative: u32, tiles: u32 }

@group(0) @binding(0) var<storage> keys: array<u32>;
// By digit and then by tile. The totals of the digits follow.
@group(0) @binding(1) var<storage, read_write> tallies: array<u32>;
@group(0) @binding(2) var<storage> offsets: array<u32>;
@group(0) @binding(3) var<storage, read_write> sorted_keys: array<u32>;
@group(0) @binding(4) var<storage> values: array<u32>;
@group(0) @binding(5) var<storage, read_write> sorted_values: array<u32>;
var<immediate> current: Round;

var<workgroup> partial: array<vec4u, THREADS>;
var<workgroup> tile: array<u32, TILE + THREADS>;
// For each thread, sixteen counts of 16 bits.
var<workgroup> ranks: array<array<u32, THREADS>, 8>;
var<workgroup> tally: array<atomic<u32>, 8>;
// What takes a digit's keys from their place in the sorted tile to that in the result.
var<workgroup> distances: array<u32, DIGITS>;

// A thread's index in the order that `scan` sums in. Threads lie in subgroups as the device likes.
var<private> thread: u32;
var<private> subgroup: u32;
var<private> subgroups: u32;

struct Ids {
    @builtin(local_invocation_index) local: u32,
    @builtin(workgroup_id) group: vec3u,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(num_subgroups) subgroups: u32,
}

struct Sums { before: vec4u, all: vec4u }

fn scan(value: vec4u) -> Sums {
    var sums: Sums;
    workgroupBarrier();
    if SUBGROUPS {
        sums.before = subgroupExclusiveAdd(value);
        let own = subgroupAdd(value);
        if subgroupElect() { partial[subgroup] = own; }
        workgroupBarrier();
        for (var other = 0u; other < subgroups; other++) {
            sums.before += select(vec4u(), partial[other], other < subgroup);
            sums.all += partial[other];
        }
    } else {
        // Sixteen threads each sum a row of eight in place, and then all add up the rows.
        partial[thread] = value;
        workgroupBarrier();
        if thread < THREADS / 8 {
            for (var index = 1u; index < 8; index++) { partial[8 * thread + index] += partial[8 * thread + index - 1]; }
        }
        workgroupBarrier();
        sums.before = partial[thread] - value;
        for (var row = 0u; row < THREADS / 8; row++) {
            sums.before += select(vec4u(), partial[8 * row + 7], row < thread / 8);
            sums.all += partial[8 * row + 7];
        }
    }
    return sums;
}

fn begin(ids: Ids) {
    thread = ids.local;
    if SUBGROUPS {
        subgroup = ids.subgroup;
        subgroups = ids.subgroups;
        thread = scan(vec4(1u)).before.x;
    }
}

fn digit_of(key: u32) -> u32 {
    let flip = current.flip | select(0u, current.flip_negative, key >= 1u << 31);
    return ((key ^ flip) >> current.shift) % DIGITS;
}

fn keys_in(tile: u32) -> u32 {
    return min(arrayLength(&keys) - tile * TILE, TILE);
}

// A gap after each thread's keys keeps neighbours in different banks.
fn slot(index: u32) -> u32 {
    return index + index / KEYS_EACH;
}

@compute @workgroup_size(THREADS)
fn count(@builtin(local_invocation_index) local: u32, @builtin(workgroup_id) group: vec3u) {
    // Sixteen counts of 8 bits.
    var own = vec4u();
    for (var step = 0u; step < KEYS_EACH; step++) {
        let index = step * THREADS + local;
        let digit = digit_of(keys[group.x * TILE + index]);
        let one = u32(index < keys_in(group.x)) << (8 * (digit / 4));
        own += select(vec4u(), vec4(one), vec4(digit % 4) == vec4(0u, 1, 2, 3));
    }
    for (var word = 0u; word < 8; word++) {
        atomicAdd(&tally[word], (own[word % 4] >> (8 * (word / 4))) & 0xff00ff);
    }
    workgroupBarrier();
    if local < DIGITS {
        tallies[local * current.tiles + group.x] = extractBits(atomicLoad(&tally[local % 8]), 16 * (local / 8), 16);
    }
}

// Each group takes one digit.
@compute @workgroup_size(THREADS)
fn offset(ids: Ids) {
    begin(ids);
    let each = (current.tiles + THREADS - 1) / THREADS;
    let first = ids.group.x * current.tiles + thread * each;
    let end = min(first + each, (ids.group.x + 1) * current.tiles);
    var sum = 0u;
    for (var index = first; index < end; index++) { sum += tallies[index]; }
    let sums = scan(vec4(sum));
    sum = sums.before.x;
    for (var index = first; index < end; index++) {
        let keys = tallies[index];
        tallies[index] = sum;
        sum += keys;
    }
    if thread == 0 { tallies[DIGITS * current.tiles + ids.group.x] = sums.all.x; }
}

// Where this thread's own keys go in the sorted tile, and where those that it writes go in the result.
var<private> places: array<u32, KEYS_EACH>;
var<private> targets: array<u32, KEYS_EACH>;

// Moves a tile that was loaded in order to its sorted order.
fn permute() {
    var own: array<u32, KEYS_EACH>;
    for (var step = 0u; step < KEYS_EACH; step++) { own[step] = tile[slot(thread * KEYS_EACH + step)]; }
    workgroupBarrier();
    for (var step = 0u; step < KEYS_EACH; step++) { tile[slot(places[step])] = own[step]; }
    workgroupBarrier();
}

// Past the end are keys of the last digit, so they stay last.
fn own_digit(step: u32, present: u32) -> u32 {
    let index = thread * KEYS_EACH + step;
    return select(DIGITS - 1, digit_of(tile[slot(index)]), index < present);
}

fn rank(group: u32) {
    for (var step = 0u; step < KEYS_EACH; step++) {
        let digit = own_digit(step, keys_in(group));
        let counts = ranks[digit % 8][thread];
        places[step] = extractBits(counts, 16 * (digit / 8), 16);
        ranks[digit % 8][thread] = counts + (1u << (16 * (digit / 8)));
    }
    let low = scan(vec4(ranks[0][thread], ranks[1][thread], ranks[2][thread], ranks[3][thread]));
    let high = scan(vec4(ranks[4][thread], ranks[5][thread], ranks[6][thread], ranks[7][thread]));
    // Digits 8 to 15 are the upper halves, and start after all of the lower ones.
    var start = dot(low.all + high.all, vec4(1u)) << 16;
    var own_start = 0u;
    var before = array(low.before, high.before);
    var all = array(low.all, high.all);
    for (var word = 0u; word < 8; word++) {
        ranks[word][thread] = start + before[word / 4][word % 4];
        own_start = select(own_start, start, word == thread % 8);
        start += all[word / 4][word % 4];
    }
    if thread < DIGITS {
        var first = offsets[thread * current.tiles + group];
        for (var digit = 0u; digit < thread; digit++) { first += offsets[DIGITS * current.tiles + digit]; }
        distances[thread] = first - extractBits(own_start, 16 * (thread / 8), 16);
    }
    for (var step = 0u; step < KEYS_EACH; step++) {
        let digit = own_digit(step, keys_in(group));
        places[step] += extractBits(ranks[digit % 8][thread], 16 * (digit / 8), 16);
    }
}

fn move_keys(ids: Ids) {
    begin(ids);
    for (var step = 0u; step < KEYS_EACH; step++) {
        let index = step * THREADS + thread;
        tile[slot(index)] = keys[ids.group.x * TILE + index];
    }
    workgroupBarrier();
    rank(ids.group.x);
    permute();
    for (var step = 0u; step < KEYS_EACH; step++) {
        let index = step * THREADS + thread;
        let key = tile[slot(index)];
        // A write past the end is dropped.
        targets[step] = select(0xffffffff, index + distances[digit_of(key)], index < keys_in(ids.group.x));
        sorted_keys[targets[step]] = key;
    }
}

@compute @workgroup_size(THREADS)
fn scatter_keys(ids: Ids) {
    move_keys(ids);
}

@compute @workgroup_size(THREADS)
fn scatter_pairs(ids: Ids) {
    move_keys(ids);
    for (var step = 0u; step < KEYS_EACH; step++) {
        let index = step * THREADS + thread;
        tile[slot(index)] = values[ids.group.x * TILE + index];
    }
    workgroupBarrier();
    permute();
    for (var step = 0u; step < KEYS_EACH; step++) {
        sorted_values[targets[step]] = tile[slot(step * THREADS + thread)];
    }
}
