// A workgroup's share of the input, in which each thread has a run of items.

import package::items::{read, result_of, write};
import package::job::{HAS_HEADS, HAS_VALUES, job};
import package::monoid::Value;
import package::partial::{Partial, join, neutral};

override THREADS: u32;
// An odd number keeps neighbouring threads in different banks.
override ITEMS: u32;
override TILE = THREADS * ITEMS;
// Several threads read and write neighbours, and find their own runs in workgroup memory. A single one has its cache.
override IS_STAGED = THREADS > 1;

// The threads' folds are joined in teams, and then those of the teams.
override TEAM = min(THREADS, 16u);
override TEAMS = THREADS / TEAM;

var<workgroup> staged_values: array<Value, TILE>;
var<workgroup> staged_heads: array<u32, TILE>;
var<workgroup> in_team: array<Partial, TEAMS * (TEAM + 1)>;
var<workgroup> before_team: array<Partial, TEAMS + 1>;

fn stage(place: u32, item: Partial) {
    if HAS_VALUES { staged_values[place] = item.value; }
    if HAS_HEADS { staged_heads[place] = item.heads; }
}

fn staged(place: u32) -> Partial {
    var item = neutral();
    if HAS_VALUES { item.value = staged_values[place]; }
    if HAS_HEADS { item.heads = staged_heads[place]; }
    return item;
}

// The fold of a thread's run, straight from the input. It has the same bits as that of `load_run`.
fn fold_run(thread: u32, tile: u32) -> Partial {
    let first = tile * TILE + thread * ITEMS;
    let end = min(first + ITEMS, job.length);
    var fold = neutral();
    for (var index = first; index < end; index++) {
        fold = join(fold, read(index));
    }
    return fold;
}

// Stages the workgroup's own tile, and gives the fold of a thread's run.
fn load_run(thread: u32, tile: u32) -> Partial {
    // Past the end it reads the last item again, since reads with no branch between them start together.
    let last = max(job.length, 1) - 1;
    for (var step = 0u; step < ITEMS; step++) {
        let place = step * THREADS + thread;
        var item = read(min(tile * TILE + place, last));
        if tile * TILE + place >= job.length { item = neutral(); }
        stage(place, item);
    }
    workgroupBarrier();
    var fold = neutral();
    for (var step = 0u; step < ITEMS; step++) {
        fold = join(fold, staged(thread * ITEMS + step));
    }
    return fold;
}

struct Folds {
    // That of the threads before this one.
    before: Partial,
    all: Partial,
}

fn scan_threads(thread: u32, own: Partial) -> Folds {
    // A gap after each team keeps the teams in different banks.
    let slot = thread + thread / TEAM;
    in_team[slot] = own;
    workgroupBarrier();
    if thread < TEAMS {
        var fold = neutral();
        for (var member = 0u; member < TEAM; member++) {
            let next = join(fold, in_team[thread * (TEAM + 1) + member]);
            in_team[thread * (TEAM + 1) + member] = fold;
            fold = next;
        }
        before_team[thread] = fold;
    }
    workgroupBarrier();
    if thread == 0 {
        var fold = neutral();
        for (var team = 0u; team < TEAMS; team++) {
            let next = join(fold, before_team[team]);
            before_team[team] = fold;
            fold = next;
        }
        before_team[TEAMS] = fold;
    }
    workgroupBarrier();
    return Folds(join(before_team[thread / TEAM], in_team[slot]), before_team[TEAMS]);
}

// Writes the results of the only thread's run, given the fold of all that comes before it.
fn store_directly(tile: u32, start: Partial) {
    var before = start;
    let end = min(tile * TILE + TILE, job.length);
    for (var index = tile * TILE; index < end; index++) {
        let item = read(index);
        let after = join(before, item);
        write(index, result_of(before, item, after));
        before = after;
    }
}

// The same for one thread's run in a staged tile.
fn store_run(thread: u32, tile: u32, start: Partial) {
    var before = start;
    for (var step = 0u; step < ITEMS; step++) {
        let item = staged(thread * ITEMS + step);
        let after = join(before, item);
        stage(thread * ITEMS + step, result_of(before, item, after));
        before = after;
    }
    workgroupBarrier();
    for (var step = 0u; step < ITEMS; step++) {
        let place = step * THREADS + thread;
        if tile * TILE + place < job.length {
            write(tile * TILE + place, staged(place));
        }
    }
}
