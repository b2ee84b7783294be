// Finding where each key goes in the sorted tile.

import package::keys::{DIGITS, DIGIT_BITS};
import package::tile::{LANES, TEAMS, THREADS};

enable subgroups;

// Whether a team lies within one subgroup. Otherwise its threads meet in workgroup memory.
override SUBGROUPS: bool;

// The digits' counts are summed in so many runs, which are as long.
const RUNS = 16u;

// The keys of each digit that a team has seen. Later it is how many of those the teams before it have.
var<workgroup> team_counts: array<array<u32, DIGITS>, TEAMS>;
// The lanes of a team that have each digit in the current row.
var<workgroup> matches: array<atomic<u32>, TEAMS * DIGITS>;
// Pairs of a digit's keys in the tile and in the whole input, and then the sums of those before it in its run.
// A gap after each run keeps the runs in different banks.
var<workgroup> in_run: array<vec2u, DIGITS + RUNS>;
var<workgroup> before_run: array<vec2u, RUNS>;

fn team_barrier() {
    if SUBGROUPS {
        subgroupBarrier();
    } else {
        workgroupBarrier();
    }
}

// The lanes of this thread's team that have the same digit. `in_subgroup` is its place in its subgroup.
fn peers_of(thread: u32, in_subgroup: u32, digit: u32) -> u32 {
    if LANES == 1 {
        return 1;
    }
    if !SUBGROUPS {
        atomicOr(&matches[thread / LANES * DIGITS + digit], 1u << (thread % LANES));
        workgroupBarrier();
        return atomicLoad(&matches[thread / LANES * DIGITS + digit]);
    }
    var differing = vec4u();
    for (var bit = 0u; bit < DIGIT_BITS; bit++) {
        let is_set = (digit & (1u << bit)) != 0;
        differing |= subgroupBallot(is_set) ^ vec4(select(0, 0xffffffffu, is_set));
    }
    let first_lane = in_subgroup / LANES * LANES;
    let half = select(differing.xy, differing.zw, first_lane >= 64);
    let word = select(half.x, half.y, first_lane % 64 >= 32);
    return (~word >> (first_lane % 32)) & (0xffffffffu >> (32 - LANES));
}

// How many keys with a digit come before this thread's in its team's run. All threads call this for each row in turn.
fn rank_in_team(thread: u32, in_subgroup: u32, digit: u32) -> u32 {
    let team = thread / LANES;
    let peers = peers_of(thread, in_subgroup, digit);
    let before = countOneBits(peers & ((1u << (thread % LANES)) - 1));
    let seen = team_counts[team][digit];
    team_barrier();
    if before == 0 {
        team_counts[team][digit] = seen + countOneBits(peers);
        if !SUBGROUPS && LANES > 1 { atomicStore(&matches[team * DIGITS + digit], 0); }
    }
    team_barrier();
    return seen + before;
}

// The keys with a digit in the whole tile, once all are ranked. `in_input` is their number in all tiles.
fn add_up_teams(digit: u32, in_input: u32) -> u32 {
    var total = 0u;
    for (var team = 0u; team < TEAMS; team++) {
        let count = team_counts[team][digit];
        team_counts[team][digit] = total;
        total += count;
    }
    in_run[digit + digit / RUNS] = vec2(total, in_input);
    return total;
}

fn scan_digits(thread: u32) {
    workgroupBarrier();
    for (var run = thread; run < RUNS; run += THREADS) {
        var sum = vec2u();
        for (var member = 0u; member < RUNS; member++) {
            let counts = in_run[run * (RUNS + 1) + member];
            in_run[run * (RUNS + 1) + member] = sum;
            sum += counts;
        }
        before_run[run] = sum;
    }
    workgroupBarrier();
    if thread == 0 {
        var sum = vec2u();
        for (var run = 0u; run < RUNS; run++) {
            let counts = before_run[run];
            before_run[run] = sum;
            sum += counts;
        }
    }
    workgroupBarrier();
}

// Where a digit's keys start in the sorted tile and in the whole result, after `scan_digits`.
fn starts_of(digit: u32) -> vec2u {
    return before_run[digit / RUNS] + in_run[digit + digit / RUNS];
}

// Makes `place_of` ready for one digit.
fn settle(digit: u32) {
    let start = starts_of(digit).x;
    for (var team = 0u; team < TEAMS; team++) {
        team_counts[team][digit] += start;
    }
}

fn place_of(thread: u32, digit: u32, rank: u32) -> u32 {
    return team_counts[thread / LANES][digit] + rank;
}
