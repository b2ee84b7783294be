// A product on the matrix units. A workgroup computes one tile of C, which is row-major, with the copies of
// several steps in flight.

import package::job::{Part, a, b, corner_of, job, part_of};
import package::output::{alpha, c, finish, is_narrow, narrow_c, only_scales};
import package::types::{Factor, Narrow, Sum};

enable workgroup_matrix;

override ROWS: u32;
override COLUMNS: u32;
override DEPTH: u32;
override STAGES: u32;
override THREADS: u32;
// Whether a product runs by itself once it is started, so that the copies are better started after it.
override COPIES_DURING_PRODUCT: bool;
override A_IS_ROW_MAJOR: bool;
override B_IS_ROW_MAJOR: bool;

// A tile lies as its factor does. Of each pair, only one takes memory.
var<workgroup> a_rows: array<workgroup_tile<Factor, DEPTH, ROWS>, STAGES>;
var<workgroup> a_columns: array<workgroup_tile<Factor, ROWS, DEPTH>, STAGES>;
var<workgroup> b_rows: array<workgroup_tile<Factor, COLUMNS, DEPTH>, STAGES>;
var<workgroup> b_columns: array<workgroup_tile<Factor, DEPTH, COLUMNS>, STAGES>;

// Starts to copy the two tiles that begin so far along the inner side. `part` starts at the workgroup's own rows
// and columns, of which so many are `left`.
fn fetch(stage: u32, along: u32, part: Part, left: vec2u) {
    if along < part.depth {
        let depth = part.depth - along;
        if A_IS_ROW_MAJOR {
            workgroupCopy(&a_rows[stage], &a, part.a + along, job.a_row, vec2(left.x, depth));
        } else {
            workgroupCopy(&a_columns[stage], &a, part.a + along * job.a_column, job.a_column, vec2(depth, left.x));
        }
        if B_IS_ROW_MAJOR {
            workgroupCopy(&b_rows[stage], &b, part.b + along * job.b_row, job.b_row, vec2(depth, left.y));
        } else {
            workgroupCopy(&b_columns[stage], &b, part.b + along, job.b_column, vec2(left.y, depth));
        }
    }
    workgroupCopyCommit();
}

// The same stage, in a form that needs no bounds check.
fn known(stage: u32) -> u32 {
    return min(stage, STAGES - 1);
}

fn finish_in_tile(row: u32, column: u32, sum: Sum, start: u32, first_row: u32, first_column: u32) -> Sum {
    if first_row + row >= job.m || first_column + column >= job.n {
        return sum;
    }
    return finish(start, first_row + row, first_column + column, sum);
}

@compute @workgroup_size(THREADS)
fn product(@builtin(workgroup_id) group: vec3u) {
    let corner = corner_of(group.x, vec2(ROWS, COLUMNS));
    let left = vec2(job.m, job.n) - corner;
    var part = part_of(group.y);
    part.a += corner.x * job.a_row;
    part.b += corner.y * job.b_column;

    for (var stage = 0u; stage < STAGES - 1; stage++) {
        fetch(stage, stage * DEPTH, part, left);
    }
    var sum = workgroup_matrix<Sum, COLUMNS, ROWS>();
    var stage = 0u;
    var free = STAGES - 1;
    let depth = part.depth;
    for (var along = 0u; along < depth; along += DEPTH) {
        // Past this barrier no thread still reads the stage that the next copy overwrites.
        workgroupCopyWait<STAGES - 2>();
        let ahead = along + (STAGES - 1) * DEPTH;
        if !COPIES_DURING_PRODUCT { fetch(known(free), ahead, part, left); }
        let now = known(stage);
        if A_IS_ROW_MAJOR && B_IS_ROW_MAJOR {
            sum = workgroupMatrixMultiplyAccumulate<row_major, row_major>(&a_rows[now], &b_rows[now], sum);
        } else if A_IS_ROW_MAJOR {
            sum = workgroupMatrixMultiplyAccumulate<row_major, col_major>(&a_rows[now], &b_columns[now], sum);
        } else if B_IS_ROW_MAJOR {
            sum = workgroupMatrixMultiplyAccumulate<col_major, row_major>(&a_columns[now], &b_rows[now], sum);
        } else {
            sum = workgroupMatrixMultiplyAccumulate<col_major, col_major>(&a_columns[now], &b_columns[now], sum);
        }
        if COPIES_DURING_PRODUCT { fetch(known(free), ahead, part, left); }
        free = stage;
        stage = select(stage + 1, 0, stage + 1 >= STAGES);
    }

    if only_scales() {
        sum *= alpha();
    } else {
        sum = workgroupMatrixMap(finish_in_tile, sum, part.c, corner.x, corner.y);
    }
    let start = part.c + corner.x * job.c_row + corner.y;
    if is_narrow() {
        workgroupMatrixStore<row_major>(&narrow_c, start, workgroup_matrix<Narrow, COLUMNS, ROWS>(sum), job.c_row, left);
    } else {
        workgroupMatrixStore<row_major>(&c, start, sum, job.c_row, left);
    }
}
