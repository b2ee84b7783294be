// What becomes of a sum: scaling, the old C, the bias and the activation.

import package::job::job;
import package::types::{HAS_NARROW_RESULTS, Narrow, Sum, from_words, gelu};

const RELU = 1u;
const GELU = 2u;

// C is one of these two, and the other is empty.
@group(0) @binding(2) var<storage, read_write> c: array<Sum>;
@group(0) @binding(3) var<storage, read_write> narrow_c: array<Narrow>;
@group(0) @binding(4) var<storage> bias: array<Sum>;

fn is_narrow() -> bool {
    return HAS_NARROW_RESULTS && job.is_narrow != 0;
}

// Whether `finish` does no more than to multiply by alpha.
fn only_scales() -> bool {
    return (job.reads_c | job.bias_row | job.bias_column | job.activation) == 0;
}

fn alpha() -> Sum {
    return from_words(job.alpha);
}

// The result for an element that exists. Its matrix starts at `start`.
fn finish(start: u32, row: u32, column: u32, sum: Sum) -> Sum {
    var result = alpha() * sum;
    if job.reads_c != 0 {
        let index = start + row * job.c_row + column * job.c_column;
        var old: Sum;
        if is_narrow() { old = Sum(narrow_c[index]); } else { old = c[index]; }
        result += from_words(job.beta) * old;
    }
    if (job.bias_row | job.bias_column) != 0 {
        result += bias[row * job.bias_row + column * job.bias_column];
    }
    if job.activation == GELU {
        return gelu(result);
    }
    // Unlike `max`, this keeps a NaN on every device.
    return select(result, Sum(), (job.activation == RELU) & (result < Sum()));
}

// Finishes and stores an element, if it exists.
fn write(start: u32, row: u32, column: u32, sum: Sum) {
    if row < job.m && column < job.n {
        let result = finish(start, row, column, sum);
        let index = start + row * job.c_row + column * job.c_column;
        if is_narrow() { narrow_c[index] = Narrow(result); } else { c[index] = result; }
    }
}
