// Adds up the products of the splits of a long inner side, in their order, and finishes each element.

import package::job::job;
import package::output::write;
import package::types::Sum;

// By matrix of the batch, split, row and column.
@group(0) @binding(0) var<storage> partial: array<Sum>;

@compute @workgroup_size(128)
fn add_splits(@builtin(global_invocation_id) id: vec3u) {
    let elements = job.m * job.n;
    if id.x < elements {
        var sum = Sum();
        for (var split = 0u; split < job.splits; split++) {
            sum += partial[(id.y * job.splits + split) * elements + id.x];
        }
        write(id.y * job.c_batch, id.x / job.n, id.x % job.n, sum);
    }
}
