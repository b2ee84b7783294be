// A matrix times one column, which is as fast as the matrix can be read. Each order of A has a kernel.

import package::job::{Part, a, b, job, part_of};
import package::output::write;
import package::types::{Factor, Sum};

enable override_sized_arrays;

// The threads that read neighbours in A, and how many such teams a workgroup has.
override LANES: u32;
override TEAMS: u32;
// A thread reads a run of so many neighbours at a time, and has a sum for each. They are a multiple of four.
override RUN: u32;
override QUADS = RUN / 4;
override THREADS = LANES * TEAMS;

// The same buffers again, for runs that start at a multiple of their length.
@group(0) @binding(5) var<storage> a_quads: array<vec4<Factor>>;
@group(0) @binding(6) var<storage> b_quads: array<vec4<Factor>>;

var<workgroup> shares: array<Sum, THREADS>;
var<workgroup> runs: array<array<Sum, LANES * RUN>, TEAMS>;

// A thread's share of the product of the row at `start` with the column.
fn share_of_row(lane: u32, start: u32, part: Part) -> Sum {
    var sums: array<vec4<Sum>, QUADS>;
    // Whole runs are read from a column whose numbers are neighbours. What is left goes number by number.
    let whole = select(0, part.depth / RUN, job.b_row == 1);
    if (start | part.b) % RUN == 0 {
        let in_a = start / RUN;
        let in_b = part.b / RUN;
        for (var run = lane; run < whole; run += LANES) {
            for (var quad = 0u; quad < QUADS; quad++) {
                let left = vec4<Sum>(a_quads[(in_a + run) * QUADS + quad]);
                sums[quad] += left * vec4<Sum>(b_quads[(in_b + run) * QUADS + quad]);
            }
        }
    } else {
        for (var run = lane; run < whole; run += LANES) {
            for (var step = 0u; step < RUN; step++) {
                sums[step / 4][step % 4] += Sum(a[start + run * RUN + step]) * Sum(b[part.b + run * RUN + step]);
            }
        }
    }
    var sum = Sum();
    for (var step = 0u; step < RUN; step++) {
        sum += sums[step / 4][step % 4];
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
    // Both kernels take the same arguments.
    _ = &b_quads;
    let part = part_of(group.y);
    let first = (group.x * LANES + thread % LANES) * RUN;
    var sums: array<vec4<Sum>, QUADS>;
    if (part.a | job.a_column) % RUN == 0 && first + RUN <= job.m {
        let start = (part.a + first) / RUN;
        let stride = job.a_column / RUN;
        for (var along = thread / LANES; along < part.depth; along += TEAMS) {
            let factor = Sum(b[part.b + along * job.b_row]);
            for (var quad = 0u; quad < QUADS; quad++) {
                sums[quad] += vec4<Sum>(a_quads[(start + along * stride) * QUADS + quad]) * factor;
            }
        }
    } else if first < job.m {
        for (var along = thread / LANES; along < part.depth; along += TEAMS) {
            let start = part.a + along * job.a_column;
            let factor = Sum(b[part.b + along * job.b_row]);
            for (var step = 0u; step < RUN; step++) {
                sums[step / 4][step % 4] += Sum(a[start + min(first + step, job.m - 1)]) * factor;
            }
        }
    }
    for (var step = 0u; step < RUN; step++) {
        runs[thread / LANES][thread % LANES * RUN + step] = sums[step / 4][step % 4];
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
