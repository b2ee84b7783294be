// A product by plain arithmetic. A workgroup computes one tile of C, and each thread a block of that in its registers.

import package::job::{a, b, corner_of, job, part_of};
import package::output::write;
import package::types::{Factor, Sum};

enable override_sized_arrays;

override ROWS: u32;
override COLUMNS: u32;
override DEPTH: u32;
override ROWS_EACH: u32;
override COLUMNS_EACH: u32;
// Whether neighbouring threads run together, and so should touch neighbouring memory. Otherwise each has a run.
override IS_INTERLEAVED: bool;

override ACROSS = COLUMNS / COLUMNS_EACH;
override DOWN = ROWS / ROWS_EACH;
override THREADS = ACROSS * DOWN;
override A_EACH = ROWS * DEPTH / THREADS;
override B_EACH = COLUMNS * DEPTH / THREADS;

// Four numbers are one access. So many between the lines of a tile keep a column's in different banks.
const RUN = 4u;

var<workgroup> a_tile: array<array<Sum, ROWS + RUN>, DEPTH>;
var<workgroup> b_tile: array<array<Sum, COLUMNS + RUN>, DEPTH>;

// A factor, seen as lines that run along the inner side.
struct Lines {
    start: u32,
    line_stride: u32,
    inner_stride: u32,
    // So many exist from the workgroup's first on.
    count: u32,
}

// The line, and the place along it, of a number that a thread copies to a tile of `size` lines. The numbers are
// taken in the order in which they lie in their buffer.
fn element_of(thread: u32, step: u32, size: u32, lines: Lines) -> vec2u {
    let index = select(thread * (size * DEPTH / THREADS) + step, step * THREADS + thread, IS_INTERLEAVED);
    return select(vec2(index % size, index / size), vec2(index / DEPTH, index % DEPTH), lines.inner_stride == 1)
        % vec2(size, DEPTH);
}

fn exists(element: vec2u, lines: Lines, depth_left: u32) -> bool {
    return (element.x < lines.count) & (element.y < depth_left);
}

fn index_of(element: vec2u, lines: Lines, along: u32) -> u32 {
    return lines.start + element.x * lines.line_stride + (along + element.y) * lines.inner_stride;
}

// The place in the tile of a thread's own row or column, among `threads` that have `each` of those.
fn own(thread: u32, threads: u32, each: u32, number: u32) -> u32 {
    return select(thread * each + number, (number / RUN * threads + thread) * RUN + number % RUN, IS_INTERLEAVED);
}

var<private> a_next: array<Factor, A_EACH>;
var<private> b_next: array<Factor, B_EACH>;
var<private> sums: array<array<Sum, COLUMNS_EACH>, ROWS_EACH>;

fn fetch(thread: u32, rows: Lines, columns: Lines, along: u32, depth_left: u32) {
    for (var step = 0u; step < A_EACH; step++) {
        let element = element_of(thread, step, ROWS, rows);
        a_next[step] = Factor();
        if exists(element, rows, depth_left) { a_next[step] = a[index_of(element, rows, along)]; }
    }
    for (var step = 0u; step < B_EACH; step++) {
        let element = element_of(thread, step, COLUMNS, columns);
        b_next[step] = Factor();
        if exists(element, columns, depth_left) { b_next[step] = b[index_of(element, columns, along)]; }
    }
}

fn stage(thread: u32, rows: Lines, columns: Lines) {
    for (var step = 0u; step < A_EACH; step++) {
        let element = element_of(thread, step, ROWS, rows);
        a_tile[element.y][element.x] = Sum(a_next[step]);
    }
    for (var step = 0u; step < B_EACH; step++) {
        let element = element_of(thread, step, COLUMNS, columns);
        b_tile[element.y][element.x] = Sum(b_next[step]);
    }
}

fn accumulate(thread: u32) {
    for (var along = 0u; along < DEPTH; along++) {
        var right: array<Sum, COLUMNS_EACH>;
        for (var column = 0u; column < COLUMNS_EACH; column++) {
            right[column] = b_tile[along][own(thread % ACROSS, ACROSS, COLUMNS_EACH, column)];
        }
        for (var row = 0u; row < ROWS_EACH; row++) {
            let left = a_tile[along][own(thread / ACROSS, DOWN, ROWS_EACH, row)];
            for (var column = 0u; column < COLUMNS_EACH; column++) {
                sums[row][column] += left * right[column];
            }
        }
    }
}

// The rows move up through the first, so that the loop stays short and the sums stay in registers.
fn write_sums(thread: u32, start: u32, corner: vec2u) {
    for (var row = 0u; row < min(ROWS_EACH, job.m); row++) {
        let in_c = corner.x + own(thread / ACROSS, DOWN, ROWS_EACH, row);
        for (var column = 0u; column < COLUMNS_EACH; column++) {
            write(start, in_c, corner.y + own(thread % ACROSS, ACROSS, COLUMNS_EACH, column), sums[0][column]);
        }
        for (var next = 1u; next < ROWS_EACH; next++) {
            sums[next - 1] = sums[next];
        }
    }
}

@compute @workgroup_size(THREADS)
fn product(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) group: vec3u) {
    let corner = corner_of(group.x, vec2(ROWS, COLUMNS));
    let part = part_of(group.y);
    let rows = Lines(part.a + corner.x * job.a_row, job.a_row, job.a_column, job.m - corner.x);
    let columns = Lines(part.b + corner.y * job.b_column, job.b_column, job.b_row, job.n - corner.y);

    fetch(thread, rows, columns, 0, part.depth);
    for (var along = 0u; along < part.depth; along += DEPTH) {
        workgroupBarrier();
        stage(thread, rows, columns);
        workgroupBarrier();
        // The next numbers are on their way while these are multiplied.
        fetch(thread, rows, columns, along + DEPTH, part.depth - min(along + DEPTH, part.depth));
        accumulate(thread);
    }
    write_sums(thread, part.c, corner);
}
