// A matrix times one column, which is as fast as the matrix can be read. Each order of A has a kernel.

import package::job::{Part, a, b, job, part_of};
import package::output::write;
import package::types::Sum;

enable override_sized_arrays;

// The threads that read neighbours in A, and how many such teams a workgroup has.
override LANES: u32;
override TEAMS: u32;
// A thread reads so many neighbours at a time, and has a sum for each.
override RUN: u32;
override THREADS = LANES * TEAMS;

var<workgroup> shares: array<Sum, THREADS>;
var<workgroup> runs: array<array<Sum, LANES * RUN>, TEAMS>;

// A thread's share of the product of the row at `start` with the column.
fn share_of_row(lane: u32, start: u32, part: Part) -> Sum {
    var sums: array<Sum, RUN>;
    // Whole runs are read from a column whose numbers are neighbours. What is left goes number by number.
    let whole = select(0, part.depth / RUN, job.b_row == 1);
    for (var run = lane; run < whole; run += LANES) {
        let in_a = start + run * RUN;
        let in_b = part.b + run * RUN;
        for (var step = 0u; step < RUN; step++) {
            sums[step] += Sum(a[in_a + step]) * Sum(b[in_b + step]);
        }
    }
    var sum = Sum();
    for (var step = 0u; step < RUN; step++) {
        sum += sums[step];
    }
    for (var along = whole * RUN + lane; along < part.depth; along += LANES) {
        sum += Sum(a[start + along]) * Sum(b[part.b + along * job.b_row]);
    }
    return sum;
}

// A team takes one row.
@compute @workgroup_size(THREADS)
fn by_rows(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) group: vec3u) {
    let part = part_of(group.y);
    let row = group.x * TEAMS + thread / LANES;
    var sum = Sum();
    if row < job.m {
        sum = share_of_row(thread % LANES, part.a + row * job.a_row, part);
    }
    if LANES > 1 {
        shares[thread] = sum;
        workgroupBarrier();
        if thread % LANES > 0 { return; }
        for (var lane = 1u; lane < LANES; lane++) {
            sum += shares[thread / LANES * LANES + lane];
        }
    }
    write(part.c, row, 0, sum);
}

// A thread takes a run of rows, and the teams take turns at the columns.
@compute @workgroup_size(THREADS)
fn by_columns(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) group: vec3u) {
    let part = part_of(group.y);
    let first = (group.x * LANES + thread % LANES) * RUN;
    var sums: array<Sum, RUN>;
    if first + RUN <= job.m {
        for (var along = thread / LANES; along < part.depth; along += TEAMS) {
            let start = part.a + along * job.a_column + first;
            let factor = Sum(b[part.b + along * job.b_row]);
            for (var step = 0u; step < RUN; step++) {
                sums[step] += Sum(a[start + step]) * factor;
            }
        }
    } else if first < job.m {
        for (var along = thread / LANES; along < part.depth; along += TEAMS) {
            let start = part.a + along * job.a_column;
            let factor = Sum(b[part.b + along * job.b_row]);
            for (var step = 0u; step < RUN; step++) {
                sums[step] += Sum(a[start + min(first + step, job.m - 1)]) * factor;
            }
        }
    }
    for (var step = 0u; step < RUN; step++) {
        runs[thread / LANES][thread % LANES * RUN + step] = sums[step];
    }
    workgroupBarrier();
    for (var row = thread; row < LANES * RUN; row += THREADS) {
        var sum = Sum();
        for (var team = 0u; team < TEAMS; team++) {
            sum += runs[team][row];
        }
        write(part.c, group.x * LANES * RUN + row, 0, sum);
    }
}
